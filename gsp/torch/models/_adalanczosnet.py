"""AdaLanczosNet, of Liao, Zhao, Urtasun and Zemel (2019)."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from gsp._util.checks import check_count
from gsp.graphs import Graph, Symmetrize, components_of, counted, entry_rows
from gsp.torch.models._convolution import (
    FILTER_CHANNELS,
    MultiScale,
    Operators,
    arguments_of_stack,
    count_terms,
)
from gsp.torch.models._modules import (
    check_dropout,
    check_model_size,
    check_symmetrize,
    given_graph,
    is_batch,
    layer_sizes,
    perceptron,
    through_layers,
)
from gsp.torch.models._standardizing import StandardizingModel
from gsp.torch.operators import (
    Batching,
    GraphLike,
    TensorGraph,
    affinities,
    affinities_by_type,
    as_matrix,
    as_tensor_graph,
    at_least_float32,
    check_host_memory,
    decomposed,
    per_pattern,
    scatter_sum,
    squared_distances,
)

# Buffers that record how the weights are used. Weights that were stored before one was introduced
# lack it, and the model then computes what it did at that time.
_REVISIONS = {
    "least_bandwidth": 1.0,  # of the kernel; any other constant would only rescale f
    "exact_long_scales": 1.0,  # without it, Q Tᵗ Qᵀ stands in for Sᵗ
}
# How far a step of Adam moves the norm of a learned filter, beside its step in one weight. At ten
# times as much, the kernel overfits noisy graphs through the Lanczos basis.
_FILTER_STEP = 0.01
_LEAST_SPREAD = 1e-20  # without a least bandwidth, keeps equal nodes from magnifying their rounding
_POWERS_ON_THE_WAY = 6  # intermediate powers of T, which are needed for the usual long scales
_COPIES_IN_A_LAYER = 3  # of its terms, its gains, and the coefficients that they multiply


class AdaLanczosNet(StandardizingModel):
    r"""The AdaLanczosNet of Liao, Zhao, Urtasun and Zemel (2019), which learns its graph.

    Each edge's weight is multiplied by a learned kernel,

    .. math:: k_{ij} = \exp(-\|f(x_i) - f(x_j)\|^2 / \epsilon),

    where f is an MLP, and ε is 1 plus the mean squared distance over the component's edges. So a
    small f leaves the graph as it is, and a large one cannot erase it. Self-loops are added to
    form S. The Lanczos process gives S ≈ Q T Qᵀ on each component, and gradients flow back through
    it. A layer is

    .. math:: Y = \sum_{t \in \text{short}} S^t X W_t
                + \sum_{t \in \text{long}} \left(S^t - u u^\top + Q \, g_t(T) \, Q^\top\right) X W_t
                + \sum_b S_b X W_b + c,

    where u is the component's eigenvector of S with the eigenvalue 1, and g_t(T) is an MLP of all
    the long powers of T, symmetrised. No eigendecomposition is taken. The S_b of the edge types
    keep the graph's own weights.

    Lanczos starts from the vector of ones. So the output is repeatable, and does not depend on the
    order of the nodes or on the rest of a batch.

    Parameters
    ----------
    in_channels, hidden_channels, out_channels : int
    short_scales, long_scales, n_layers, dropout, n_edge_types, symmetrize
        As for `LanczosNet`.
    n_ritz : int
        The number of Lanczos steps.
    learn_filters : bool
        Otherwise g_t(T) = 0, and the Lanczos process is not run.
    kernel_channels : int
        The width of f.
    n_nodes : int, optional
        If given, each node of one fixed graph has a learned embedding in place of f(x_i).

    Notes
    -----
    The paper has Q Tᵗ Qᵀ in place of Sᵗ - u uᵀ. On a large graph, that keeps little of X but its
    mean, which moves all nodes alike and makes training unstable. Weights from gsp 0.1.0 keep the
    form, and the ε, that they were trained with, until `reset_parameters` is called.

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import AdaLanczosNet
    >>> AdaLanczosNet(34, 16, 2)(torch.eye(34), gsp.datasets.load("karate").graph).shape
    torch.Size([34, 2])
    """

    least_bandwidth: Tensor | None
    exact_long_scales: Tensor | None
    symmetrize: Symmetrize = None  # the default for older pickles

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
        symmetrize: Symmetrize = None,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.n_ritz = check_count("n_ritz", n_ritz, least=1)
        self.dropout = check_dropout(dropout)
        self.symmetrize = check_symmetrize(symmetrize)
        short_scales = tuple(short_scales)
        self.long_scales = tuple(long_scales)
        self.n_edge_types = n_edge_types
        width = check_count("kernel_channels", kernel_channels, least=1)
        filter_size = len(self.long_scales) * self.n_ritz**2 if learn_filters else 0
        n_filter_weights = 2 * FILTER_CHANNELS * filter_size
        check_model_size(n_filter_weights, "Lower n_ritz, or pass learn_filters=False.")
        sizes = layer_sizes(
            in_channels,
            hidden_channels,
            out_channels,
            n_layers,
            n_matrices=count_terms(short_scales, self.long_scales, n_edge_types),
            n_others=n_filter_weights,
        )
        self.layers = nn.ModuleList(
            _AdaConv(*size, short_scales, self.long_scales, n_edge_types, n_ritz, learn_filters)
            for size in sizes
        )
        self.kernel: nn.Module
        if n_nodes is None:
            check_model_size(width * (int(in_channels) + width), "Lower kernel_channels.")
            self.kernel = _FeatureMap(in_channels, width)
        else:
            n_nodes = check_count("n_nodes", n_nodes, least=1)
            check_model_size(width * n_nodes, "Lower kernel_channels, or leave out n_nodes.")
            self.kernel = _Embeddings(n_nodes, width)
        self._reset_revisions(_REVISIONS)

    def forward(
        self,
        x: Any,
        graph: GraphLike | None = None,
        edge_weight: Tensor | None = None,
        *,
        edge_type: Tensor | None = None,
        edge_index: GraphLike | None = None,
    ) -> Tensor:
        """Return the (n, out_channels) logits.

        The arguments are those of `LanczosConv.forward`, but `edge_weight` may have a gradient.
        """
        graph = given_graph(graph, edge_index)
        if is_batch(x):
            return torch.stack([self(each, graph, edge_weight, edge_type=edge_type) for each in x])
        x = self._standardized(x, self.in_channels, graph)
        prepared = as_tensor_graph(graph, len(x), x.device, edge_weight, self.symmetrize)
        self._check_size(_components(prepared).batching, x)
        dtype = at_least_float32(x.dtype)
        by_type = affinities_by_type(graph, prepared, edge_type, self.n_edge_types, dtype)
        weights = self._learned_weights(x, prepared)
        [affinity] = affinities(prepared, weights[:, None], torch.float64)
        basis = powers = mean_of = None
        if self.long_scales and self.exact_long_scales is not None:
            mean_of = _mean_of(prepared, weights)
        if self._runs_lanczos:
            basis, tridiagonals = decomposed(affinity, self.n_ritz, _components(prepared).batching)
            basis = basis.to(x.dtype)
            powers = _powers(tridiagonals, self.long_scales).to(x.dtype)
        operators = Operators(affinity.to(dtype), by_type, basis, mean_of)
        y = through_layers(self.layers, x, self.dropout, operators, powers)
        return self._with_offset(y)

    def learned_graph(self, x: Any, graph: GraphLike, edge_weight: Tensor | None = None) -> Graph:
        """Return the graph that the layers see: each edge's weight times the kernel.

        Examples
        --------
        >>> from gsp.torch import AdaLanczosNet
        >>> AdaLanczosNet(34, 16, 2).learned_graph(np.eye(34), gsp.datasets.load("karate").graph)
        Graph(34 nodes, 78 edges, weighted)
        """
        x = self._standardized(x, self.in_channels, graph)
        prepared = as_tensor_graph(graph, len(x), x.device, edge_weight, self.symmetrize)
        with torch.no_grad():
            weights = self._learned_weights(x, prepared).numpy(force=True)
        given = prepared.graph
        rows, columns = prepared.edge_index.numpy(force=True)
        matrix = sp.coo_array((weights, (rows, columns)), shape=(len(x), len(x)))
        return Graph(matrix, nodes=given.nodes, coords=given.coords)

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that build a model like this one."""
        *_, last_weight = self.kernel.parameters()
        return arguments_of_stack(self.layers) | {
            "n_ritz": self.n_ritz,
            "dropout": self.dropout,
            "kernel_channels": last_weight.shape[1],
            "n_nodes": len(last_weight) if isinstance(self.kernel, _Embeddings) else None,
            "symmetrize": self.symmetrize,
        }

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        super().reset_parameters()
        self._reset_revisions(_REVISIONS)

    def extra_repr(self) -> str:
        """The settings."""
        return f"n_ritz={self.n_ritz}, dropout={self.dropout:g}"

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for name in _REVISIONS:
            self._buffers.setdefault(name, None)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        """Weights bring the revisions that they were trained with."""
        for name in _REVISIONS:
            if prefix + name not in state:
                if any(key.startswith(f"{prefix}kernel.") for key in state):
                    setattr(self, name, None)
            elif getattr(self, name) is None:
                self._reset_revisions([name])  # makes room for the stored one
        super()._load_from_state_dict(state, prefix, *others)

    def _reset_revisions(self, names: Iterable[str]) -> None:
        for name in names:
            self.register_buffer(name, next(self.parameters()).new_tensor(_REVISIONS[name]))

    @property
    def _runs_lanczos(self) -> bool:
        has_filters = isinstance(self.layers[0].filter, _Correction)
        return bool(self.long_scales) and (has_filters or self.exact_long_scales is None)

    def _learned_weights(self, x: Tensor, graph: TensorGraph) -> Tensor:
        """W exp(-d² / ε) on each entry."""
        batching, of_entry, n_entries = _components(graph)
        squares = squared_distances(graph, self.kernel(x))
        spread = scatter_sum(squares, of_entry, batching.n_graphs) + _LEAST_SPREAD
        if self.least_bandwidth is not None:
            spread = spread + n_entries * self.least_bandwidth.double()
        inverse_bandwidth = n_entries / spread
        kernel = torch.exp(-squares * inverse_bandwidth.index_select(0, of_entry))
        return graph.edge_weight * kernel

    def _check_size(self, batching: Batching, x: Tensor) -> None:
        """Each component has k × k matrices of its own, even if it is a single node."""
        if not self.long_scales or torch.compiler.is_compiling():
            return
        k, n_long = self.n_ritz if self._runs_lanczos else 0, len(self.long_scales)
        for_powers = 8 * k**2 * (_POWERS_ON_THE_WAY + 2 * n_long)
        widths = [cast(int, layer.out_channels) for layer in self.layers]
        if not torch.is_grad_enabled():  # each layer then frees what the last one held
            widths = [max(widths)]
        in_layers = _COPIES_IN_A_LAYER * x.element_size()
        per_component = for_powers + in_layers * sum(n_long * k * (k + width) for width in widths)
        n_terms, n_powers = len(cast(Tensor, self.layers[0].weight)), max(self.long_scales)
        per_node = (in_layers * n_terms + x.element_size() * n_powers) * sum(widths)
        check_host_memory(
            batching.n_bytes(k) + len(x) * per_node + batching.n_graphs * per_component,
            x.device,
            f"AdaLanczosNet on {len(x):,} nodes in {counted(batching.n_graphs, 'component')}",
            "Lower n_ritz or long_scales, keep only the large components, or use LanczosNet.",
        )


class _AdaConv(MultiScale):
    """A layer, which is given the learned S, Q and the powers of T that all layers share."""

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
        self.filter = _Correction(size, n_steps) if learn_filters and size else nn.Identity()

    def forward(self, x: Tensor, operators: Operators, powers: Tensor) -> Tensor:
        """`powers` is (components, long scales, k, k)."""

        def filtered(coefficients: Tensor) -> Tensor:
            n_components, _, k, _ = powers.shape
            gains = self.filter(powers.flatten(1)).reshape(powers.shape)
            if operators.mean_of is not None:  # exact powers of S take the place of those of T
                coefficients = _FILTER_STEP * k * coefficients
            elif isinstance(self.filter, _Correction):
                gains = powers + gains
            blocks = coefficients.unflatten(0, (n_components, k)).transpose(1, 2) / 2
            return ((gains + gains.mT) @ blocks).transpose(1, 2).flatten(0, 1)

        return self._convolve(x, operators, filtered)


class _Correction(nn.Sequential):
    """An MLP of the powers of T, scaled down.

    One step of Adam moves all k² entries of a gain alike, and so its norm by k times as much.
    Unscaled, the MLP would outweigh the short scales within an epoch.
    """

    def __init__(self, size: int, k: int) -> None:
        super().__init__(*perceptron(size, FILTER_CHANNELS, size))
        self.scale = 1 / k**2

    def forward(self, input: Tensor) -> Tensor:
        return self.scale * super().forward(input)


class _FeatureMap(nn.Module):
    """f, in float64: rounding differences between equal nodes would hide a Lanczos breakdown."""

    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(in_channels, width)
        self.output = nn.Linear(width, width, bias=False)  # a bias would cancel in the distances

    def forward(self, x: Tensor) -> Tensor:
        hidden = as_matrix(x).to(torch.float64) @ self.hidden.weight.double().T + self.hidden.bias
        return hidden.relu() @ self.output.weight.double().T


class _Embeddings(nn.Embedding):
    """A learned point for each node, in place of f(x_i)."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) != len(self.weight):
            raise ValueError(f"The model has n_nodes={len(self.weight)}, but x has {len(x)} rows.")
        return self.weight.double()


NESTED_CLASSES: list[type] = [_AdaConv, _Correction, _Embeddings, _FeatureMap]


class _Components(NamedTuple):
    """The connected components, each of which is treated as a graph of its own."""

    batching: Batching
    of_entry: Tensor  # the component of each entry
    n_entries: Tensor  # in each component


@per_pattern
def _components(graph: TensorGraph) -> _Components:
    components = components_of(graph.graph)
    count = len(components.sizes)
    of_entry = components.labels[entry_rows(graph.graph)]
    return _Components(
        Batching(torch.tensor(components.labels, device=graph.device), count),
        torch.tensor(of_entry, device=graph.device),
        torch.tensor(np.bincount(of_entry, minlength=count), device=graph.device),
    )


def _mean_of(graph: TensorGraph, weights: Tensor) -> Callable[[Tensor], Tensor]:
    """The map z ↦ u uᵀ z on each component, where u ∝ √degree is the top eigenvector of S."""
    batching = _components(graph).batching
    degrees = 1 + scatter_sum(weights, graph.edge_index[0], graph.n_nodes)
    u = (degrees / batching.spread(batching.total(degrees))).sqrt()[:, None]

    def mean_of(z: Tensor) -> Tensor:
        vector = u.to(at_least_float32(z.dtype))
        return (vector * batching.spread(batching.total(vector * z))).to(z.dtype)

    return mean_of


def _powers(t: Tensor, exponents: Sequence[int]) -> Tensor:
    """The (components, exponents, k, k) powers of T, with few products."""
    known = {0: t.matrix_power(0), 1: t}

    def power(n: int) -> Tensor:
        if n not in known:
            # One product gives Tⁿ if two known exponents add up to n. Otherwise n is halved.
            summands = [m for m in known if n - m in known]
            m = summands[0] if summands else n // 2
            known[n] = power(m) @ power(n - m)
        return known[n]

    return torch.stack([power(n) for n in exponents], 1)
