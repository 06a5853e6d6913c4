"""The differentiable calculus: checks, and the choice between an operator's two forms."""

from collections.abc import Callable

import torch
from torch import Tensor

from gsp._util.checks import check_p
from gsp._util.typing import Normalization
from gsp.calculus import check_flow_shape, check_normalization
from gsp.graphs import Graph
from gsp.torch.operators import _fused, _plain
from gsp.torch.operators._autograd import Fused, either_form
from gsp.torch.operators._conversion import GraphLike, as_tensor_graph, check_entry_order
from gsp.torch.operators._modes import widened
from gsp.torch.operators._tensor_graph import TensorGraph, has_learned_weights


def gradient(
    graph: GraphLike,
    x: Tensor,
    *,
    p: float = 2,
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
) -> Tensor:
    """The differentiable `gsp.gradient`: (∇x)[i, j] = √w_ij (x_j/√d_j - x_i/√d_i).

    Parameters
    ----------
    graph : TensorGraph, Graph or (2, entries) edge_index
        An ``edge_index`` must be sorted, without repeats, so that rows can follow its order.
    x : (n,) or (n, channels) Tensor
    p, normalization
        As in the core.
    edge_weight : (entries,) Tensor, optional
        Weights in place of the graph's, equal in both directions. They may need a gradient.

    Returns
    -------
    (entries,) or (entries, channels) Tensor

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> functional.gradient(torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 4.0]))
    tensor([ 3., -3.])
    """
    columns = as_columns(x)
    converted = _in_order(graph, len(x), x.device, edge_weight)
    flow = _apply(_plain.gradient, _fused.gradient, converted, columns, p, normalization)
    return shaped_like(flow, x)


def divergence(
    graph: GraphLike,
    flow: Tensor,
    *,
    p: float = 2,
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
    n_nodes: int | None = None,
) -> Tensor:
    """The differentiable `gsp.divergence`: the negative adjoint of `gradient`.

    Parameters
    ----------
    graph, p, normalization, edge_weight
        As for `gradient`.
    flow : (entries,) or (entries, channels) Tensor
    n_nodes : int, optional
        For an ``edge_index``. By default its largest node plus one.

    Returns
    -------
    (n,) or (n, channels) Tensor

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> functional.divergence(torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 0.0]))
    tensor([ 1., -1.])
    """
    columns = as_columns(flow, "flow")
    if n_nodes is None:
        n_nodes = _count_nodes(graph)
    converted = _in_order(graph, n_nodes, flow.device, edge_weight)
    check_flow_shape(tuple(flow.shape), len(converted.edge_weight))
    outflow = _apply(_plain.divergence, _fused.divergence, converted, columns, p, normalization)
    return shaped_like(outflow, flow)


def variation(
    graph: GraphLike,
    x: Tensor,
    *,
    p: float,
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
) -> Tensor:
    """The differentiable `gsp.variation`: S_p(x) = ½ Σ ‖(∇x)[i, j]‖^p.

    Its gradient is p Δ_p x, which is finite where neighbours are equal.

    Parameters
    ----------
    graph, x, p, normalization, edge_weight
        As for `gradient`, but an ``edge_index`` may be in any order.

    Returns
    -------
    scalar Tensor

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> functional.variation(torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 3.0]), p=3)
    tensor(8.)
    """
    columns = as_columns(x)
    graph = as_tensor_graph(graph, len(x), x.device, edge_weight)
    return _apply(_plain.variation, _fused.variation, graph, columns, p, normalization).to(x.dtype)


def p_laplacian(
    graph: GraphLike,
    x: Tensor,
    *,
    p: float,
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
) -> Tensor:
    """The differentiable `gsp.p_laplacian`: Δ_p x = -½ div(‖∇x‖^(p-2) ∇x).

    For p < 2 its slope is infinite along an edge whose gradient is zero. Such an edge adds nothing
    to the derivative.

    Parameters
    ----------
    graph, x, p, normalization, edge_weight
        As for `variation`.

    Returns
    -------
    Tensor of the shape of x

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> functional.p_laplacian(torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 3.0]), p=3)
    tensor([-4.,  4.])
    """
    columns = as_columns(x)
    graph = as_tensor_graph(graph, len(x), x.device, edge_weight)
    result = _apply(_plain.p_laplacian, _fused.p_laplacian, graph, columns, p, normalization)
    return shaped_like(result, x)


def as_columns(x: Tensor, name: str = "x") -> Tensor:
    """A checked signal as a dense matrix. Half precision is widened: ε² would underflow in it."""
    if not isinstance(x, Tensor) or not x.is_floating_point():
        kind = x.dtype if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"{name} must be a real floating-point tensor, got {kind}.")
    if x.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions, got shape {tuple(x.shape)}.")
    dense = x if x.layout == torch.strided else x.to_dense()
    return widened(dense if x.ndim == 2 else dense[:, None])


def shaped_like(columns: Tensor, x: Tensor) -> Tensor:
    """Undo `as_columns` for a result of x."""
    return (columns if x.ndim == 2 else columns[:, 0]).to(x.dtype)


def _apply(
    plain: Callable[..., Tensor],
    fused: Callable[..., Fused],
    graph: TensorGraph,
    x: Tensor,
    p: float,
    normalization: Normalization,
) -> Tensor:
    p = check_p(p)
    normalization = check_normalization(normalization)
    if has_learned_weights(graph):  # the kernels have no derivative for them
        return plain(graph, x, p, normalization)
    return either_form(
        lambda x: plain(graph, x, p, normalization),
        lambda x: _fused.apply(fused, graph.graph, x, p, normalization),
        x,
    )


def _count_nodes(graph: GraphLike) -> int:
    if isinstance(graph, Graph | TensorGraph):
        return graph.n_nodes
    if isinstance(graph, Tensor) and graph.numel():
        return int(graph.max()) + 1
    return 0


def _in_order(
    graph: GraphLike, n_nodes: int, device: torch.device, edge_weight: Tensor | None
) -> TensorGraph:
    """Convert a graph whose entries must stay in the caller's order."""
    converted = as_tensor_graph(graph, n_nodes, device, edge_weight)
    if edge_weight is not None and not isinstance(graph, Tensor):  # a zero would drop an entry
        graph = as_tensor_graph(graph, n_nodes, device).edge_index
    check_entry_order(graph, converted, "A flow")
    return converted
