"""A model together with the scaling of its features."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from gsp._util.checks import finite_array
from gsp.torch.models import is_batch
from gsp.torch.operators import GraphLike, as_features, check_host_memory, widest_float
from gsp.torch.storage._arguments import savable


@savable
class Scaled(nn.Module):
    """A model of nodes that scales its features first, so that it takes them as they were measured.

    `save` keeps the scaling with the weights, and new graphs then get that of the training data.

    Parameters
    ----------
    model : torch.nn.Module
        One of gsp's, with the attributes ``in_channels`` and ``out_channels``.
    mean, scale : (in_channels,) array, optional
        The features become (x - mean) / scale, which is dense. That is worked out in float64.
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
        return self.model(self.features(x, graph), graph, *args, **options)

    def features(self, x: Any, graph: GraphLike | None = None) -> Tensor:
        """Return the scaled features. A table is matched to the nodes of `graph` by its labels."""
        weight = next(self.parameters())
        wide = weight.new_empty(0, dtype=widest_float(weight.device))
        x = as_features(x.to(wide) if isinstance(x, Tensor) else x, wide, self.in_channels, graph)
        if self.mean is not None or self.scale is not None:
            n_bytes = x.numel() * x.element_size()
            check_host_memory(n_bytes, x.device, "Scaled features", "Scale fewer of them.")
            x = (x.to_dense() - wide.new_tensor(self.mean or 0)) / wide.new_tensor(self.scale or 1)
        if self.normalize:
            x = x if x.layout == torch.strided else x.to_sparse_coo()
            sums = x.abs().sum(1).to_dense()[:, None]
            x = x * (1 / torch.where(sums > 0, sums, 1))
        return as_features(x.to(weight.dtype), weight)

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
