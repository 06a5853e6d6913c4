"""Models that take features, and return predictions, in the units of the data."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from gsp._util.checks import finite_array
from gsp.torch.models._modules import is_batch, reset_all
from gsp.torch.operators import GraphLike, as_features, check_host_memory, widest_float

_UNITS = ("feature_units", "target_offset")


class StandardizingModel(nn.Module):
    """The base of gsp's models. It keeps the units that `fit` measured on the training data.

    The units are in the ``state_dict`` unless they are None. They are not buffers, because they
    must stay in float64 whatever the precision of the weights.

    Attributes
    ----------
    feature_units : (2, features) Tensor or None
        A shift and a factor for each feature: the layers get (x - shift) × factor.
    target_offset : (targets,) Tensor or None
        Added to the outputs, which are then float64. Only targets such as 1.7e9 ± 20 have one.
    is_new : bool
        Whether the weights are initial ones, which do not depend on any units yet.
    """

    # The defaults serve pickles of gsp 0.1.0, which have none of these.
    feature_units: Tensor | None = None
    target_offset: Tensor | None = None
    is_new = False

    def __init__(self) -> None:
        super().__init__()
        self._forget_units()

    def reset_parameters(self) -> None:
        """Draw new initial weights, and forget the units of the data."""
        self._forget_units()
        for child in self.children():
            reset_all(child)

    def _forget_units(self) -> None:
        self.feature_units = self.target_offset = None
        self.is_new = True

    def _standardized(self, x: Any, in_channels: int | None, graph: object) -> Tensor:
        """The features as the first layer gets them."""
        weight = next(self.parameters())
        if self.feature_units is None:
            return as_features(x, weight, in_channels, graph)
        return standardized(x, self.feature_units, weight, graph)

    def _with_offset(self, outputs: Tensor) -> Tensor:
        if self.target_offset is None:
            return outputs
        return outputs + self.target_offset.to(outputs.device, widest_float(outputs.device))

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(state, prefix, keep_vars)
        for name in _UNITS:
            if getattr(self, name) is not None:
                state[prefix + name] = getattr(self, name)
        if hasattr(state, "_metadata"):  # torch's place for facts that are no tensors
            vars(state)["_metadata"][prefix[:-1]]["is_new"] = self.is_new

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: dict[str, Any], *others: Any
    ) -> None:
        """Weights bring the units that they were trained in, and those of gsp 0.1.0 have none."""
        stored = {name: state.pop(prefix + name, None) for name in _UNITS}
        first_weight, _ = next(self.named_parameters())
        if prefix + first_weight in state:
            self.is_new = metadata.get("is_new", False)
            for name, units in stored.items():
                setattr(self, name, None if units is None else units.cpu().double().clone())
        super()._load_from_state_dict(state, prefix, metadata, *others)


def standardized(x: Any, units: Tensor, weight: Tensor, graph: object = None) -> Tensor:
    """(x - shift) × factor, computed in float64 and returned in the precision of a weight.

    A sparse x stays sparse, and only its shifted columns fill up.
    """
    x = wide_features(x, weight, units.shape[1], graph)
    shift, factor = units.to(x.device, x.dtype)
    if x.layout == torch.strided:
        return ((x - shift) * factor).to(weight.dtype)
    [shifted] = shift.nonzero().T
    places = torch.cartesian_prod(torch.arange(len(x), device=x.device), shifted).T
    shifts = torch.sparse_coo_tensor(
        places, shift[shifted].repeat(len(x)), x.shape, device=x.device, check_invariants=False
    )
    x = (x.to_sparse_coo() - shifts).coalesce() * factor
    return as_features(x.to(weight.dtype), weight)


def wide_features(
    x: Any, weight: Tensor, in_channels: int | None = None, graph: object = None
) -> Tensor:
    """`as_features` in float64. In float32, 1,700,000,123 loses the digits that scaling keeps."""
    wide = weight.new_empty(0, dtype=widest_float(weight.device))
    return as_features(x.to(wide) if isinstance(x, Tensor) else x, wide, in_channels, graph)


class Scaled(StandardizingModel):
    """A model of nodes with a scaling of features that you choose, in place of that of `fit`.

    `save` keeps the scaling with the weights, so that new graphs get that of the training data.

    Parameters
    ----------
    model : torch.nn.Module
        One of gsp's, with the attributes ``in_channels`` and ``out_channels``.
    mean, scale : (in_channels,) array, optional
        The features become (x - mean) / scale, which is dense. That is computed in float64.
    normalize : bool
        Then scale each node's features to a sum of absolute values of 1.

    Attributes
    ----------
    model : torch.nn.Module
        Its methods, such as ``verify``, take the features that `features` returns.

    Examples
    --------
    >>> from gsp.torch import PGNN, Scaled
    >>> x = np.array([[280.0], [290.0]])
    >>> model = Scaled(PGNN(1, 4, 2, p=2, mu=1, steps=1), mean=x.mean(0), scale=x.std(0))
    >>> model.features(x)
    tensor([[-1.],
            [ 1.]])
    """

    def __init__(
        self,
        model: Any,
        *,
        mean: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        normalize: bool = False,
    ) -> None:
        super().__init__()
        self.model = model
        self.in_channels = model.in_channels
        self.out_channels = model.out_channels
        # Plain numbers: as buffers, they would be rounded with the weights by .half().
        self.mean = _per_feature("mean", mean, self.in_channels)
        self.scale = _per_feature("scale", scale, self.in_channels)
        if self.scale is not None and min(self.scale) <= 0:
            raise ValueError("scale must be positive. Give a constant feature the scale 1.")
        self.normalize = bool(normalize)

    def forward(self, x: Any, graph: GraphLike | None = None, *args: Any, **options: Any) -> Tensor:
        """Return the output of the model for the scaled features."""
        if is_batch(x):
            return torch.stack([self(each, graph, *args, **options) for each in x])
        return self._with_offset(self.model(self.features(x, graph), graph, *args, **options))

    def features(self, x: Any, graph: GraphLike | None = None) -> Tensor:
        """Return the scaled features. A table is matched to the nodes of `graph` by its labels."""
        weight = next(self.parameters())
        x = wide_features(x, weight, self.in_channels, graph)
        if self.mean is not None or self.scale is not None:
            n_bytes = x.numel() * x.element_size()
            check_host_memory(n_bytes, x.device, "Scaled features", "Scale fewer of them.")
            x = x.to_dense()
            x = (x - x.new_tensor(self.mean or 0)) / x.new_tensor(self.scale or 1)
        if self.normalize:
            x = x if x.layout == torch.strided else x.to_sparse_coo()
            sums = x.abs().sum(1).to_dense()[:, None]
            x = x * (1 / torch.where(sums > 0, sums, 1))
        return as_features(x.to(weight.dtype), weight)

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that build a model like this one."""
        return {name: getattr(self, name) for name in ("model", "mean", "scale", "normalize")}

    def extra_repr(self) -> str:
        """The settings."""
        return f"mean={_short(self.mean)}, scale={_short(self.scale)}, normalize={self.normalize}"


def _per_feature(name: str, values: ArrayLike | None, size: int) -> tuple[float, ...] | None:
    if values is None:
        return None
    array = finite_array(name, values)
    if array.shape != (size,):
        raise ValueError(
            f"{name} must hold a number for each of {size} features, got {array.shape}."
        )
    return tuple(array.tolist())


def _short(values: tuple[float, ...] | None) -> str:
    return "None" if values is None else np.array2string(np.array(values), threshold=8)
