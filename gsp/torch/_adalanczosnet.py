"""AdaLanczosNet, of Liao, Zhao, Urtasun and Zemel (2019)."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gsp._checks import check_count
from gsp._kernels.distances import add_distance_gradient, squared_distances
from gsp._kernels.layout import empty_like, pack, unpack
from gsp._kernels.products import read_only, unsigned
from gsp._typing import Array
from gsp.graphs import Graph, component_labels, entry_rows, per_graph
from gsp.torch._affinity import affinities, fixed_affinities
from gsp.torch._bridge import Fused, run
from gsp.torch._features import _csr, as_features, product
from gsp.torch._graph import GraphLike, TensorGraph, as_tensor_graph, lasting
from gsp.torch._lanczos import tridiagonalize
from gsp.torch._modules import check_dropout
from gsp.torch._multiscale import MultiScale, layer_sizes, perceptron, reset_all, through_layers
from gsp.torch._plain import scatter_sum
from gsp.torch._sparse import Pattern, Sparse

_FILTER_CHANNELS = 128


class _Components(NamedTuple):
    labels: Tensor
    count: int  # type: ignore[assignment]
    basis: Pattern  # of Q: k columns for each component
    owners: Tensor  # the component of each entry
    n_entries: Tensor  # of each component


class AdaLanczosNet(nn.Module):
    r"""The AdaLanczosNet of Liao, Zhao, Urtasun and Zemel (2019), which learns its graph.

    Each edge's weight is multiplied by a learned kernel,

    .. math:: k_{ij} = \exp(-\|f(x_i) - f(x_j)\|^2 / \epsilon),

    where f is an MLP and ε is the mean squared distance over the component's edges. Self-loops are
    added to form S. The Lanczos process gives S ≈ Q T Qᵀ on each component, and gradients flow
    back through it. A layer is

    .. math:: Y = \sum_{t \in \text{short}} S^t X W_t
                + \sum_{t \in \text{long}} Q \, g_t(T) \, Q^\top X W_t + \sum_b S_b X W_b + c,

    where g_t(T) is Tᵗ plus an MLP of all the long powers of T, symmetrised.
    No eigendecomposition is taken. The
    S_b of the edge types keep the graph's own weights.

    Lanczos starts from the vector of ones. So the output is repeatable, and does not depend on the
    order of the nodes or on the rest of a batch.

    Parameters
    ----------
    in_channels, hidden_channels, out_channels : int
    short_scales, long_scales, n_layers, dropout, n_edge_types
        As for `LanczosNet`.
    n_ritz : int
        The number of Lanczos steps.
    learn_filters : bool
        Otherwise g_t(T) = Tᵗ.
    kernel_channels : int
        The width of f.
    n_nodes : int, optional
        If given, each node of one fixed graph has a learned embedding in place of f(x_i).

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import AdaLanczosNet
    >>> AdaLanczosNet(34, 16, 2)(torch.eye(34), gsp.datasets.load("karate").graph).shape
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
        n_edge_types: int = 0,
        kernel_channels: int = 16,
        n_nodes: int | None = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.n_ritz, self.dropout = check_count("n_ritz", n_ritz, least=1), check_dropout(dropout)
        short_scales, self.long_scales = tuple(short_scales), tuple(long_scales)
        self.n_edge_types = n_edge_types
        self.layers = nn.ModuleList(
            _AdaConv(*sizes, short_scales, self.long_scales, n_edge_types, n_ritz, learn_filters)
            for sizes in layer_sizes(in_channels, hidden_channels, out_channels, n_layers)
        )
        width = check_count("kernel_channels", kernel_channels, least=1)
        self.kernel = (
            _FeatureMap(in_channels, width)
            if n_nodes is None
            else _Embeddings(check_count("n_nodes", n_nodes, least=1), width)
        )

    def forward(
        self,
        x: Any,
        graph: GraphLike,
        edge_weight: Tensor | None = None,
        *,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        """Return the (n, out_channels) logits.

        The arguments are those of `LanczosConv.forward`, but `edge_weight` may have a gradient.
        """
        x = as_features(x, next(self.parameters()), self.in_channels)
        prepared = as_tensor_graph(graph, len(x), x.device, edge_weight)
        components = _components(prepared.graph, self.n_ritz, x.device)
        weights = prepared.edge_weight * _kernel(self.kernel(x), prepared, components)
        _, *typed = fixed_affinities(graph, prepared, edge_type, self.n_edge_types, x.dtype)
        [s] = affinities(prepared, weights[:, None], torch.float64)
        matrices = [s._replace(values=s.values.to(x.dtype)), *typed]

        basis = powers = None
        if self.long_scales:
            start = weights.new_ones(len(x))
            q, t = tridiagonalize(
                lambda v: (s @ v[:, None])[:, 0], start, self.n_ritz, *components[:2]
            )
            basis = Sparse(components.basis, q.flatten().to(x.dtype))
            powers = _powers(t, self.long_scales).to(x.dtype)
        return through_layers(self.layers, x, self.dropout, matrices, basis, powers)

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self.layers)
        reset_all(self.kernel)

    def extra_repr(self) -> str:
        """The settings."""
        return f"n_ritz={self.n_ritz}, dropout={self.dropout:g}"


class _AdaConv(MultiScale):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        short_scales: Iterable[int],
        long_scales: Iterable[int],
        n_edge_types: int,
        n_steps: int,
        learn_filters: bool,
    ) -> None:
        super().__init__(in_channels, out_channels, short_scales, long_scales, n_edge_types)
        size = len(self.long_scales) * n_steps**2
        learned = learn_filters and size
        self.filter = _Correction(size, n_steps) if learned else nn.Identity()

    def forward(
        self, x: Tensor, matrices: list[Sparse], q: Sparse | None, powers: Tensor
    ) -> Tensor:
        """`powers` is (components, long scales, k, k)."""

        def filtered(parts: list[Tensor]) -> Tensor:
            count, _, k, _ = powers.shape
            gains = self.filter(powers.flatten(1)).reshape(powers.shape)
            stacked = torch.cat([part.reshape(count, k, self.out_channels) for part in parts], 1)
            return ((gains + gains.mT).flatten(1, 2).mT / 2 @ stacked).flatten(0, 1)

        return self._convolve(x, matrices, q, filtered)


class _Correction(nn.Sequential):
    """The powers of T, plus a small MLP of them.

    One step of Adam moves all k² entries of a gain alike, and so its norm by k times as much. At
    full size the MLP swamps the short scales within an epoch.
    """

    def __init__(self, size: int, k: int) -> None:
        super().__init__(*perceptron(size, _FILTER_CHANNELS, size))
        self.scale = 1 / k**2

    def forward(self, input: Tensor) -> Tensor:
        return input + self.scale * super().forward(input)


class _FeatureMap(nn.Module):
    """f, in float64: rounding that set equal nodes apart would hide a breakdown of Lanczos."""

    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(in_channels, width)
        self.output = nn.Linear(width, width, bias=False)  # a bias would cancel in the distances

    def forward(self, x: Tensor) -> Tensor:
        if x.layout == torch.sparse_csr:  # x.double() would copy the indices too
            x = _csr(x.crow_indices(), x.col_indices(), x.values().double(), x.shape)
        hidden = product(x.double(), self.hidden.weight.double().T) + self.hidden.bias
        return hidden.relu() @ self.output.weight.double().T


class _Embeddings(nn.Embedding):
    def forward(self, x: Tensor) -> Tensor:
        if len(x) != len(self.weight):
            raise ValueError(f"The model has n_nodes={len(self.weight)}, but x has {len(x)} rows.")
        return self.weight.double()


def _powers(t: Tensor, exponents: Sequence[int]) -> Tensor:
    """The (components, exponents, k, k) powers of T, each from earlier ones where it can be."""
    known = {0: t.matrix_power(0), 1: t}

    def power(n: int) -> Tensor:
        if n not in known:
            m = next((m for m in known if n - m in known), n // 2)
            known[n] = power(m) @ power(n - m)
        return known[n]

    return torch.stack([power(n) for n in exponents], 1)


def _kernel(points: Tensor, graph: TensorGraph, components: _Components) -> Tensor:
    """exp(-d² / ε) on each entry, where ε is the mean of d² over the entry's component."""
    squares, owner = _squared_distances(points, graph), components.owners
    sums = scatter_sum(squares, owner, components.count)
    # The floor keeps rounding from being magnified where all of a component's nodes are equal.
    return torch.exp(squares * (-components.n_entries / (sums + 1e-20)).index_select(0, owner))


def _squared_distances(points: Tensor, graph: TensorGraph) -> Tensor:
    def plain(points: Tensor) -> Tensor:
        tail, head = graph.edge_index
        return (points.index_select(0, tail) - points.index_select(0, head)).square().sum(1)

    def fused(points: Array) -> Fused:
        matrix, packed = graph.graph.adjacency, pack(points)
        entries = unsigned(matrix.indptr), unsigned(matrix.indices)
        squares = np.empty(matrix.nnz, points.dtype)
        squared_distances(*entries, packed, squares)

        def pullback(grad: Array) -> list[Array]:
            out = empty_like(packed)
            out.fill(0)
            add_distance_gradient(*entries, read_only(grad), packed, out)
            return [unpack(out, points)]

        return squares, pullback

    return run(plain, fused, points)


@per_graph
@lasting
def _components(graph: Graph, k: int, device: torch.device) -> _Components:
    labels = component_labels(graph)
    count, columns = int(labels.max(initial=-1)) + 1, labels[:, None] * k + np.arange(k)
    basis = Pattern(np.full(len(labels), k), columns.ravel(), count * k, device)
    owners = torch.tensor(labels[entry_rows(graph)], device=device)
    n_entries = owners.bincount(minlength=count)
    return _Components(torch.tensor(labels, device=device), count, basis, owners, n_entries)
