"""The papers' baselines, from PyTorch Geometric's layers, called as our own models are.

The layers run on our sparse product, which changes their speed and nothing else.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import dijkstra
from torch import Tensor, nn
from torch.nn.functional import elu, layer_norm, linear
from torch.overrides import TorchFunctionMode

from gsp._util.checks import check_count, check_number
from gsp._util.extras import require
from gsp.calculus import affinity
from gsp.graphs import component_labels, entry_rows
from gsp.torch import (
    GraphLike,
    LanczosConv,
    Pattern,
    Sparse,
    StandardizingModel,
    TensorGraph,
    as_features,
    as_matrix,
    as_tensor_graph,
    check_dropout,
    check_host_memory,
    check_model_size,
    dropout,
    layer_sizes,
    per_weights,
)

pyg: Any = require("torch_geometric.nn", "experiments")

Form: TypeAlias = Literal["edge_index", "looped", "adjacency", "walk", "affinity"]

_HEAD_CHANNELS = 8  # of each head of attention, as in GAT's paper
_GRU_MATRICES = 6  # for the input and the state, in each of three gates
_LEAST = {"n_layers": 1, "n_parts": 1, "steps": 0, "max_degree": 0, "n_edge_types": 0}


def edges(graph: TensorGraph, form: Form, like: Tensor) -> Tensor:
    """A graph as a layer takes it: prepared once, where the layer would do so on every call."""
    if form == "edge_index":
        return graph.edge_index
    if form == "looped":
        return _looped(graph)
    return _matrix(graph, form, like.dtype)


@per_weights
def _looped(graph: TensorGraph) -> Tensor:
    """An ``edge_index`` with self-loops, sorted by target."""
    return TensorGraph(graph.graph.with_self_loops()).edge_index.flip(0).to(graph.device)


@per_weights
def _matrix(tensor_graph: TensorGraph, form: Form, dtype: torch.dtype) -> Tensor:
    """W, D⁻¹W, or S with self-loops."""
    if tensor_graph.device.type == "mps":
        raise ValueError("This baseline needs CSR tensors, which 'mps' lacks. Run it on the CPU.")
    graph = tensor_graph.graph
    matrix = affinity(graph.with_self_loops()) if form == "affinity" else graph.adjacency
    if form == "walk":
        matrix.data = matrix.data / graph.degrees[entry_rows(graph)]  # 1 / degree may overflow
    return as_features(matrix, torch.empty(0, device=tensor_graph.device, dtype=dtype))


class Attention(pyg.GATConv):
    """``GATConv`` on the "looped" form, without its array of edges by channels."""

    def propagate(self, edge_index: Tensor, x: Any, alpha: Tensor, size: Any) -> Tensor:
        sources, targets = edge_index
        n_nodes, heads = len(x[0]), x[0].unbind(1)
        indptr = torch.searchsorted(targets, torch.arange(n_nodes + 1, device=targets.device))
        pattern = Pattern(indptr, sources, n_nodes)
        sums = [Sparse(pattern, a) @ head for a, head in zip(alpha.unbind(1), heads, strict=True)]
        return torch.stack(sums, 1)


class SparseKernel(TorchFunctionMode):
    """Lends the layers our sparse product. Torch's own sorts the matrix in each backward pass."""

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.sparse.mm and len(args) == 2 and args[0].is_sparse_csr:
            matrix, dense = args
            return as_matrix(matrix) @ dense
        if func is linear and args[0].is_sparse_csr:
            return _sparse_linear(*args, **kwargs or {})
        if func is Tensor.index_copy_ and len(args) == 4:  # MFConv mixes precisions under autocast
            target, dim, index, source = args
            return func(target, dim, index, source.to(target.dtype))
        return func(*args, **kwargs or {})


def _sparse_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result = as_matrix(x) @ weight.T
    return result if bias is None else result + bias


class _Baseline(StandardizingModel):
    """What all baselines share: the checks, the dropout and the sparse kernel."""

    _output: Callable[..., Tensor]

    def __init__(self, *sizes: int, dropout: float, input_dropout: float) -> None:
        super().__init__()
        self.in_channels, self.hidden, self.out_channels = sizes
        self.dropout = check_dropout(dropout)
        self.input_dropout = check_dropout(input_dropout)

    def forward(self, x: Any, graph: GraphLike, **types: Tensor) -> Tensor:
        x = self._standardized(x, self.in_channels, graph)
        n_bytes = len(x) * self.hidden * x.element_size()
        check_host_memory(n_bytes, x.device, "A hidden layer", "Use fewer channels.")
        graph = as_tensor_graph(graph, len(x), x.device)
        with SparseKernel():
            outputs = self._output(dropout(x, self.input_dropout, self.training), graph, **types)
        return self._with_offset(outputs)

    def _drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.dropout, self.training)

    def extra_repr(self) -> str:
        return f"dropout={self.dropout:g}, input_dropout={self.input_dropout:g}"


class _Layer(NamedTuple):
    build: Callable[..., nn.Module]  # from the channels in and out
    form: Form
    # A layer that mixes neighbours before channels would make thousands of sparse features dense.
    needs_encoder: bool = True
    activation: Callable[[Tensor], Tensor] = torch.relu


class Stack(_Baseline):
    """Layers of one kind. As in LanczosNet, each type of edge adds a term of one hop."""

    def __init__(
        self, layer: _Layer, *sizes: int, n_layers: int, n_edge_types: int = 0, **options: Any
    ) -> None:
        rates = {name: options.pop(name) for name in ("dropout", "input_dropout")}
        super().__init__(*sizes, **rates)
        self.form, self.activation = layer.form, layer.activation
        first = self.hidden if layer.needs_encoder else self.in_channels
        self.encoder = nn.Linear(self.in_channels, first) if layer.needs_encoder else nn.Identity()
        widths = layer_sizes(first, self.hidden, self.out_channels, n_layers)
        self.layers = nn.ModuleList(layer.build(*pair, **options) for pair in widths)
        self.by_type = nn.ModuleList(
            _by_type(*pair, n_edge_types) for pair in widths if n_edge_types
        )

    def _output(self, x: Tensor, graph: TensorGraph, edge_type: Tensor | None = None) -> Tensor:
        links = edges(graph, self.form, x)
        x = self.encoder(x)
        for k, layer in enumerate(self.layers):
            inputs = self._drop(self.activation(x)) if k else x
            x = layer(inputs, links)
            if self.by_type:
                x = x + self.by_type[k](inputs, graph, edge_type=edge_type)
                # Left alone, so many terms grow with depth, and shut the readout's gate for good.
                x = layer_norm(x, x.shape[1:])
        return x


class JKNet(_Baseline):
    """GCN layers, whose outputs all reach the classifier (Xu et al. 2018)."""

    def __init__(self, *sizes: int, n_layers: int, **rates: float) -> None:
        super().__init__(*sizes, **rates)
        widths = layer_sizes(self.in_channels, self.hidden, self.hidden, n_layers)
        self.layers = nn.ModuleList(_gcn(*pair) for pair in widths)
        self.jump = pyg.JumpingKnowledge("cat")
        self.decoder = nn.Linear(n_layers * self.hidden, self.out_channels)

    def _output(self, x: Tensor, graph: TensorGraph) -> Tensor:
        states = [x]
        for layer in self.layers:
            states.append(self._drop(layer(states[-1], edges(graph, "affinity", x)).relu()))
        return self.decoder(self.jump(states[1:]))


class SGC(_Baseline):
    """Sᴷ X W + b (Wu et al. 2019). ``SGConv`` would form the dense Sᴷ X, so W goes first here."""

    def __init__(self, *sizes: int, steps: int, **rates: float) -> None:
        super().__init__(*sizes, **rates)
        self.linear = nn.Linear(self.in_channels, self.out_channels)
        self.propagation = _pagerank(steps, alpha=0)

    def _output(self, x: Tensor, graph: TensorGraph) -> Tensor:
        scores = linear(x, self.linear.weight)
        return self.propagation(scores, edges(graph, "affinity", x)) + self.linear.bias


class _Enclosed(_Baseline):
    """A baseline with a linear map to its hidden width, and one from it."""

    def __init__(self, *sizes: int, **rates: float) -> None:
        super().__init__(*sizes, **rates)
        self.encoder = nn.Linear(self.in_channels, self.hidden)
        self.decoder = nn.Linear(self.hidden, self.out_channels)


class Decoupled(_Enclosed):
    """A perceptron, whose predictions are then propagated."""

    def __init__(
        self, propagation: Any, *sizes: int, steps: int, alpha: float, **rates: float
    ) -> None:
        super().__init__(*sizes, **rates)
        self.propagation = propagation(steps, check_number("alpha", alpha, least=0, most=1))

    def _output(self, x: Tensor, graph: TensorGraph) -> Tensor:
        scores = self.decoder(self._drop(self.encoder(x).relu()))
        return self.propagation(scores, edges(graph, "affinity", x))


class _LearnedPageRank(nn.Module):
    """Σ γ_k Sᵏ X, where γ starts as personalised PageRank's (Chien et al. 2021)."""

    def __init__(self, steps: int, alpha: float) -> None:
        super().__init__()
        reach = (1 - alpha) ** torch.arange(steps + 1.0)
        self.gamma = nn.Parameter(torch.cat([alpha * reach[:-1], reach[-1:]]))
        self.hop = pyg.LGConv(normalize=False)

    def forward(self, x: Tensor, matrix: Tensor) -> Tensor:
        total = self.gamma[0] * x
        for weight in self.gamma[1:]:
            x = self.hop(x, matrix)
            total = total + weight * x
        return total


class GGNN(_Enclosed):
    """Summed messages that update a GRU (Li et al. 2016), between two linear maps."""

    def __init__(self, *sizes: int, n_layers: int, n_edge_types: int = 0, **rates: float) -> None:
        super().__init__(*sizes, **rates)
        self.gated = pyg.GatedGraphConv(self.hidden, n_layers)
        self.by_type = _by_type(self.hidden, self.hidden, n_edge_types) if n_edge_types else None

    def _output(self, x: Tensor, graph: TensorGraph, edge_type: Tensor | None = None) -> Tensor:
        state = self.encoder(x)
        if self.by_type:  # the layer knows no types, so the first state tells of them
            state = state + self.by_type(state, graph, edge_type=edge_type)
        return self.decoder(self._drop(self.gated(state, edges(graph, "adjacency", x))))


class MPNN(_Enclosed):
    """An edge network's messages update a GRU, with one set of weights (Gilmer et al. 2017).

    On discrete types that network is a matrix for each type, which ``NNConv`` would store per edge.
    """

    def __init__(self, *sizes: int, n_layers: int, n_edge_types: int = 0, **rates: float) -> None:
        super().__init__(*sizes, **rates)
        n_types = max(n_edge_types, 1)
        self.message = pyg.RGCNConv(
            self.hidden, self.hidden, n_types, root_weight=False, bias=False
        )
        self.update = nn.GRUCell(self.hidden, self.hidden)
        self.n_layers = n_layers

    def _output(self, x: Tensor, graph: TensorGraph, edge_type: Tensor | None = None) -> Tensor:
        types = torch.zeros_like(graph.edge_index[0]) if edge_type is None else edge_type
        state = self.encoder(x)
        for _ in range(self.n_layers):
            state = self.update(self.message(state, graph.edge_index, types), state)
        return self.decoder(self._drop(state))

    def extra_repr(self) -> str:
        return f"n_layers={self.n_layers}, {super().extra_repr()}"


class GPNN(MPNN):
    """Messages pass inside the parts of a partition, and then across its cut (Liao et al. 2018).

    Each of the `n_layers` rounds takes `steps` steps inside the parts, and one on the cut edges,
    which updates only the nodes at their ends. The messages and the GRU are those of `MPNN`.
    """

    def __init__(self, *sizes: int, n_parts: int, steps: int, **options: Any) -> None:
        super().__init__(*sizes, **options)
        self.n_parts = n_parts
        self.steps = check_count("steps", steps, least=1)

    def _output(self, x: Tensor, graph: TensorGraph, edge_type: Tensor | None = None) -> Tensor:
        arcs = graph.edge_index
        types = torch.zeros_like(arcs[0]) if edge_type is None else edge_type
        parts = _flood_fill(graph, self.n_parts)
        is_cut = parts[arcs[0]] != parts[arcs[1]]
        inside = arcs[:, ~is_cut], types[~is_cut]
        across = arcs[:, is_cut], types[is_cut]
        is_on_cut = torch.bincount(arcs[0, is_cut], minlength=len(x)) > 0

        state = self.encoder(x)
        for _ in range(self.n_layers):
            for _ in range(self.steps):
                state = self.update(self.message(state, *inside), state)
            updated = self.update(self.message(state, *across), state)
            state = torch.where(is_on_cut[:, None], updated, state)
        return self.decoder(self._drop(state))

    def extra_repr(self) -> str:
        return f"n_parts={self.n_parts}, steps={self.steps}, {super().extra_repr()}"


@per_weights
def _flood_fill(tensor_graph: TensorGraph, n_parts: int) -> Tensor:
    """The part of each node: that of the nearest seed, or of the first among equally near ones.

    The seeds of a component are its nodes of highest degree. So a molecule is divided in the same
    way in any batch.
    """
    graph = tensor_graph.graph
    components = component_labels(graph)
    order = np.lexsort((-graph.degrees, components))
    rank = np.arange(graph.n_nodes) - components[order].searchsorted(components[order])
    seeds, numbers = order[rank < n_parts], rank[rank < n_parts]

    # An extra node reaches each seed by an edge as long as its number, and all other edges have the
    # length n_parts. The remainder of a distance from that node then names the nearest seed.
    lengths = n_parts * graph.adjacency.sign()
    to_seeds = sp.csr_array((n_parts + numbers, seeds, [0, len(seeds)]), (1, graph.n_nodes))
    extended = sp.block_array([[lengths, sp.csr_array((graph.n_nodes, 1))], [to_seeds, None]])
    distances = dijkstra(extended, indices=graph.n_nodes)[:-1]
    return torch.as_tensor(distances.astype(int) % n_parts, device=tensor_graph.device)


def _gcn(before: int, after: int) -> nn.Module:
    return pyg.GCNConv(before, after, normalize=False)


def _gat(before: int, after: int, *, attention_dropout: float) -> nn.Module:
    heads = after // _HEAD_CHANNELS if after % _HEAD_CHANNELS == 0 else 1
    rate = check_dropout(attention_dropout)
    return Attention(before, after // heads, heads, dropout=rate, add_self_loops=False)


def _sage(before: int, after: int) -> nn.Module:
    return pyg.SAGEConv(before, after, aggr="sum")  # over the walk's weights, that is the mean


def _chebyshev(before: int, after: int, *, steps: int) -> nn.Module:
    return pyg.ChebConv(before, after, steps + 1)


def _by_degree(before: int, after: int, *, max_degree: int = 10) -> nn.Module:
    return pyg.MFConv(before, after, max_degree)  # from that degree on, nodes share their weights


def _diffusion(before: int, after: int, *, steps: int) -> nn.Module:
    return pyg.TAGConv(before, after, steps, normalize=False)


def _pagerank(steps: int, alpha: float) -> nn.Module:
    return pyg.APPNP(steps, alpha, normalize=False)


def _by_type(before: int, after: int, n_types: int) -> nn.Module:
    """Σ_b S_b X W_b, just as LanczosNet treats the types of edges."""
    return LanczosConv(before, after, short_scales=(), long_scales=(), n_edge_types=n_types)


def baseline(name: str, in_channels: int, hidden: int, out_channels: int, **options: Any) -> Any:
    """Build a baseline, after checking its counts and a bound on the number of its weights."""
    hidden = check_count("hidden", hidden, least=1)
    counts = {
        key: check_count(key, options.get(key, least), least=least) for key, least in _LEAST.items()
    }
    # In one layer: a matrix for each power and each type of edge, and two for each degree.
    n_matrices = _GRU_MATRICES + counts["steps"] + counts["n_edge_types"] + 2 * counts["max_degree"]
    layer_sizes(hidden, hidden, hidden, counts["n_layers"], n_matrices=n_matrices)
    check_model_size(hidden * (in_channels + out_channels))
    return _CLASSES[name](in_channels, hidden, out_channels, **options)


_CLASSES: dict[str, Callable[..., nn.Module]] = {
    "gcn": partial(Stack, _Layer(_gcn, "affinity", needs_encoder=False)),
    "gat": partial(Stack, _Layer(_gat, "looped", needs_encoder=False, activation=elu)),
    "chebynet": partial(Stack, _Layer(_chebyshev, "edge_index")),
    "graphsage": partial(Stack, _Layer(_sage, "walk")),
    "gcn-fp": partial(Stack, _Layer(_by_degree, "edge_index")),
    "dcnn": partial(Stack, _Layer(_diffusion, "walk")),
    "appnp": partial(Decoupled, _pagerank),
    "gprgnn": partial(Decoupled, _LearnedPageRank),
    "jknet": JKNet,
    "sgc": SGC,
    "ggnn": GGNN,
    "mpnn": MPNN,
    "gpnn": GPNN,
}
