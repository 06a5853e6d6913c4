"""LanczosNet, of Liao, Zhao, Urtasun and Zemel (2019)."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast, get_args

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from gsp._util.checks import check_choice, check_count, finite_array
from gsp._util.typing import Array
from gsp.graphs import Graph, Symmetrize
from gsp.torch.models._convolution import (
    FILTER_CHANNELS,
    MultiScale,
    Operators,
    arguments_of_stack,
    count_terms,
)
from gsp.torch.models._modules import (
    check_dropout,
    check_symmetrize,
    given_graph,
    is_batch,
    layer_sizes,
    perceptron,
    through_layers,
)
from gsp.torch.models._standardizing import StandardizingModel
from gsp.torch.operators import (
    GraphLike,
    RitzMethod,
    TensorGraph,
    affinities_by_type,
    affinity_of,
    as_features,
    as_tensor_graph,
    at_least_float32,
    is_differentiated,
    ritz_pairs,
)

_DECAYED = 4.6  # (1 - λ)^t is below 1 % once tλ exceeds this
_ZERO = 1e-5  # a smaller frequency is a zero, rounded to float32


class LanczosConv(MultiScale):
    r"""One multi-scale layer of LanczosNet.

    .. math:: Y = \sum_{t \in \text{short}} S^t X W_t
                + \sum_{t \in \text{long}} V \hat R(t) V^\top X W_t + \sum_b S_b X W_b + c

    S = D^(-1/2) (W + I) D^(-1/2) has self-loops added, so an isolated node has S = 1. (R, V) are
    Ritz pairs of S, taken for each connected component and once per graph. S_b is S for the edges
    of type b alone.

    Parameters
    ----------
    in_channels, out_channels : int
    short_scales : iterable of int
        Powers of S that are applied exactly. Scale 0 is the input itself.
    long_scales : iterable of int
        Powers of S that go through the Ritz pairs.
    n_ritz : int
        The number of pairs of each component. A smaller component has all of its own. If the
        number would cut a repeated eigenvalue, all its copies are left out, since any choice among
        them would depend on the order of the nodes.
    learn_filters : bool
        Whether an MLP maps the long powers of each Ritz value to the gains R̂(t). Otherwise
        R̂(t) = Rᵗ.
    ritz : {"converged", "lanczos"}
        The eigenpairs of S with the largest values, or `n_ritz` Lanczos steps from one random
        vector, as in the paper's Algorithm 1. The second depends on the order of the nodes, and
        warns of that.
    n_edge_types : int
        The number of types b, if edges have types.
    symmetrize : {None, "mean", "max"}
        As for `PLaplacianPropagation`.

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import LanczosConv
    >>> layer = LanczosConv(34, 8, short_scales=[0, 1], long_scales=[10])
    >>> layer(torch.eye(34), gsp.datasets.load("karate").graph).shape
    torch.Size([34, 8])
    """

    symmetrize: Symmetrize = None  # the default for older pickles

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        short_scales: Iterable[int] = (1, 2, 5, 7),
        long_scales: Iterable[int] = (10, 20, 30),
        n_ritz: int = 20,
        learn_filters: bool = True,
        ritz: RitzMethod = "converged",
        n_edge_types: int = 0,
        symmetrize: Symmetrize = None,
    ) -> None:
        super().__init__(in_channels, out_channels, short_scales, long_scales, n_edge_types)
        self.n_ritz = check_count("n_ritz", n_ritz, least=1)
        self.ritz = check_choice("ritz", ritz, get_args(RitzMethod))
        self.symmetrize = check_symmetrize(symmetrize)
        n_long = len(self.long_scales)
        self.filter: nn.Module = nn.Identity()
        if learn_filters and n_long:
            self.filter = perceptron(n_long, FILTER_CHANNELS, n_long)

    def forward(
        self,
        x: Any,
        graph: GraphLike | None = None,
        edge_weight: Tensor | None = None,
        *,
        edge_type: Tensor | None = None,
        edge_index: GraphLike | None = None,
    ) -> Tensor:
        """Return the (n, out_channels) output.

        Parameters
        ----------
        x, graph, edge_index
            As for `PGNN.forward`.
        edge_weight : (entries,) Tensor, optional
            Weights in place of the graph's. With long scales they cannot have a gradient.
        edge_type : (entries,) Tensor of int, optional
            In the order of the ``edge_index``, which must then be sorted.
        """
        graph = given_graph(graph, edge_index)
        if is_batch(x):
            return torch.stack([self(each, graph, edge_weight, edge_type=edge_type) for each in x])
        x = as_features(x, self.weight, self.in_channels, graph)
        prepared = as_tensor_graph(graph, len(x), x.device, edge_weight, self.symmetrize)
        dtype = at_least_float32(x.dtype)
        affinity = affinity_of(prepared, dtype)
        by_type = affinities_by_type(graph, prepared, edge_type, self.n_edge_types, dtype)
        if not self.long_scales:
            return self._convolve(x, Operators(affinity, by_type))
        if is_differentiated(prepared.edge_weight):
            raise ValueError(
                "edge_weight cannot have a gradient here, since Ritz pairs have none. "
                "Detach it, or use AdaLanczosNet."
            )
        values, vectors = ritz_pairs(prepared, self.n_ritz, self.ritz, dtype)
        gains = _gains(self.filter, self.long_scales, values, x.dtype)
        operators = Operators(affinity, by_type, vectors)
        return self._convolve(x, operators, lambda coefficients: gains[:, :, None] * coefficients)

    def response(self, graph: Graph | TensorGraph | None = None) -> dict[int, "_LearnedResponse"]:
        """Return the gain of each long scale, as a function of the frequency λ = 1 - r.

        The functions take and return NumPy arrays, and do not change with further training. They
        serve `gsp.plot.response`, and `Spectrum.filter` with the layer's own eigenpairs: those of
        ``graph.with_self_loops()`` under ``normalization="symmetric"``.

        Parameters
        ----------
        graph : TensorGraph or Graph, optional
            The layer acts only on a graph's Ritz values, which may span as little as [0, 0.03].
            With a graph, a plot ends at the last of those near zero. Otherwise it ends where the
            shortest of the long scales has decayed.

        Examples
        --------
        >>> from gsp.torch import LanczosConv
        >>> LanczosConv(1, 1, long_scales=[2], learn_filters=False).response()[2]([0, 0.5, 1])
        array([1.  , 0.25, 0.  ])
        """
        frozen = copy.deepcopy(self.filter).cpu().double().requires_grad_(False)
        bound = min(_DECAYED / (min(self.long_scales, default=0) or 1), 2)
        if graph is not None and self.long_scales:
            prepared = as_tensor_graph(graph, graph.n_nodes, self.weight.device)
            values, _ = ritz_pairs(prepared, self.n_ritz, self.ritz, torch.float32)
            highest = max((1 - r for r in values.flatten().tolist() if r > 0), default=0)
            bound = highest if highest > _ZERO else bound
        return {t: _LearnedResponse(frozen, self.long_scales, t, bound) for t in self.long_scales}

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that build a layer like this one."""
        return super().arguments() | {
            "n_ritz": self.n_ritz,
            "learn_filters": not isinstance(self.filter, nn.Identity),
            "ritz": self.ritz,
            "symmetrize": self.symmetrize,
        }

    def extra_repr(self) -> str:
        """The settings."""
        return f"{super().extra_repr()}, n_ritz={self.n_ritz}, ritz={self.ritz!r}"


class LanczosNet(StandardizingModel):
    """The LanczosNet of Liao, Zhao, Urtasun and Zemel (2019): their Algorithm 2.

    It stacks `LanczosConv` layers, with a ReLU between them and dropout before each.

    Parameters
    ----------
    in_channels, hidden_channels, out_channels : int
    short_scales, long_scales, n_ritz, learn_filters, ritz, n_edge_types, symmetrize
        As for `LanczosConv`.
    n_layers : int
    dropout : float
        The share of each layer's input that is dropped in training.

    Attributes
    ----------
    layers : ModuleList of LanczosConv

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import LanczosNet
    >>> LanczosNet(34, 16, 2)(torch.eye(34), gsp.datasets.load("karate").graph).shape
    torch.Size([34, 2])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        short_scales: Iterable[int] = (1, 2, 5, 7),
        long_scales: Iterable[int] = (10, 20, 30),
        n_ritz: int = 20,
        n_layers: int = 2,
        dropout: float = 0.5,
        learn_filters: bool = True,
        ritz: RitzMethod = "converged",
        n_edge_types: int = 0,
        symmetrize: Symmetrize = None,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.dropout = check_dropout(dropout)
        short_scales, long_scales = tuple(short_scales), tuple(long_scales)
        n_terms = count_terms(short_scales, long_scales, n_edge_types)
        sizes = layer_sizes(
            in_channels, hidden_channels, out_channels, n_layers, n_matrices=n_terms
        )
        self.layers = nn.ModuleList(
            LanczosConv(
                *size,
                short_scales=short_scales,
                long_scales=long_scales,
                n_ritz=n_ritz,
                learn_filters=learn_filters,
                ritz=ritz,
                n_edge_types=n_edge_types,
                symmetrize=symmetrize,
            )
            for size in sizes
        )

    def forward(
        self,
        x: Any,
        graph: GraphLike | None = None,
        edge_weight: Tensor | None = None,
        *,
        edge_type: Tensor | None = None,
        edge_index: GraphLike | None = None,
    ) -> Tensor:
        """Return the (n, out_channels) logits. The arguments are those of `LanczosConv.forward`."""
        graph = given_graph(graph, edge_index)
        if is_batch(x):
            return torch.stack([self(each, graph, edge_weight, edge_type=edge_type) for each in x])
        x = self._standardized(x, self.in_channels, graph)
        y = through_layers(self.layers, x, self.dropout, graph, edge_weight, edge_type=edge_type)
        return self._with_offset(y)

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that build a model like this one."""
        return arguments_of_stack(self.layers) | {"dropout": self.dropout}

    def extra_repr(self) -> str:
        """The settings."""
        return f"dropout={self.dropout:g}"


@dataclass(frozen=True, repr=False)
class _LearnedResponse:
    """The gain of one of a layer's long scales, as a function of frequency."""

    filter: nn.Module
    scales: tuple[int, ...]
    scale: int
    bound: float = 2  # the end of the frequencies that are worth drawing

    def __call__(self, frequencies: ArrayLike) -> Array:
        values = 1 - finite_array("frequencies", frequencies).astype(np.float64)
        gains = _gains(self.filter, self.scales, torch.tensor(values, device="cpu"), torch.float64)
        return gains[..., self.scales.index(self.scale)].numpy()

    def __repr__(self) -> str:
        return f"scale {self.scale}"


def _gains(
    filter: nn.Module, scales: tuple[int, ...], values: Tensor, dtype: torch.dtype
) -> Tensor:
    """R̂(t) for each Ritz value, with the scales t along a new last axis."""
    powers = (values.flatten() ** values.new_tensor(scales)[:, None]).to(dtype)
    if isinstance(filter, nn.Sequential):
        # With the values along the last axis, these thin products take a third less time.
        first, last = cast(nn.Linear, filter[0]), cast(nn.Linear, filter[-1])
        hidden = torch.addmm(first.bias[:, None], first.weight, powers).relu_()
        powers = torch.addmm(last.bias[:, None], last.weight, hidden)
    return powers.T.reshape(*values.shape, len(scales))


NESTED_CLASSES: list[type] = [_LearnedResponse]
