"""The differentiable calculus: checks, and the choice between an operator's two forms."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from gsp._checks import check_count, check_number, check_p
from gsp._typing import Normalization
from gsp.calculus import check_flow_shape, check_normalization, least_gradient
from gsp.graphs import Graph
from gsp.nonlinear import fidelity
from gsp.torch import _fused, _plain
from gsp.torch._bridge import Fused, run
from gsp.torch._graph import GraphLike, TensorGraph, as_tensor_graph, check_entry_order

_LEAST_EPS = {
    torch.float32: least_gradient(np.dtype("f4")),
    torch.float64: least_gradient(np.dtype("f8")),
}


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
    columns = _columns(x)
    converted = _in_order(graph, len(x), x.device, edge_weight)
    return _like(_apply(_plain.gradient, _fused.gradient, converted, columns, p, normalization), x)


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
    columns = _columns(flow, "flow")
    if n_nodes is None and isinstance(graph, Graph | TensorGraph):
        n_nodes = graph.n_nodes
    elif n_nodes is None:
        n_nodes = int(graph.max()) + 1 if isinstance(graph, Tensor) and graph.numel() else 0
    converted = _in_order(graph, n_nodes, flow.device, edge_weight)
    check_flow_shape(tuple(flow.shape), len(converted.edge_weight))
    outflow = _apply(_plain.divergence, _fused.divergence, converted, columns, p, normalization)
    return _like(outflow, flow)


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
    columns = _columns(x)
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
    columns = _columns(x)
    graph = as_tensor_graph(graph, len(x), x.device, edge_weight)
    return _like(
        _apply(_plain.p_laplacian, _fused.p_laplacian, graph, columns, p, normalization), x
    )


def message_passing(
    graph: GraphLike,
    x: Tensor,
    *,
    p: float,
    mu: float,
    steps: int,
    eps: float = 1e-4,
    edge_weight: Tensor | None = None,
) -> Tensor:
    """The differentiable `gsp.message_passing`: F ← α D^(-1/2) M D^(-1/2) F + β X, from F = X.

    Gradients flow through M, α and β too.

    Parameters
    ----------
    graph, x, edge_weight
        As for `variation`.
    p, mu, steps
        As in the core.
    eps : float
        The smoothing of the gradient norms, in the units of x. Positive if p < 2.

    Returns
    -------
    Tensor of the shape of x

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> edge, x = torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 0.0])
    >>> functional.message_passing(edge, x, p=2, mu=1, steps=1)
    tensor([0.5000, 0.5000])
    """
    p, mu, steps, eps = check_propagation(p, mu, steps, eps)
    columns = _columns(x)
    graph = as_tensor_graph(graph, len(x), x.device, edge_weight)
    return _like(take_steps(graph, columns, columns, p, mu, steps, eps), x)


def check_propagation(
    p: float, mu: float, steps: int, eps: float
) -> tuple[float, float, int, float]:
    """Check the settings of message passing."""
    p, eps = check_p(p), check_number("eps", eps, least=0)
    if eps == 0 and p < 2:
        raise ValueError("eps must be positive for p < 2: equal neighbours would weigh infinitely.")
    return p, check_number("mu", mu, above=0), check_count("steps", steps), eps


def take_steps(
    graph: TensorGraph, f: Tensor, x: Tensor, p: float, mu: float, steps: int, eps: float
) -> Tensor:
    """Message passing from the state f, on checked input. For a gradient, f must be x itself."""
    if not steps:
        return f.clone()
    settings = p, fidelity(p, mu), max(eps, _LEAST_EPS[x.dtype]), steps
    keep = torch.is_grad_enabled() and x.requires_grad
    return run(
        lambda *signals: _plain.message_passing(graph, signals[0], signals[-1], *settings),
        lambda *signals: _fused.message_passing(
            graph.graph, signals[0], signals[-1], *settings, keep
        ),
        *([x] if f is x else [f, x]),
        constant=graph.edge_weight,
    )


def _apply(
    plain: Callable[..., Tensor],
    fused: Callable[..., Fused],
    graph: TensorGraph,
    x: Tensor,
    p: float,
    normalization: Normalization,
) -> Tensor:
    options = check_p(p), check_normalization(normalization)
    return run(
        lambda x: plain(graph, x, *options),
        lambda x: fused(graph.graph, x, *options),
        x,
        constant=graph.edge_weight,
    )


def _in_order(
    graph: GraphLike, n_nodes: int, device: torch.device, edge_weight: Tensor | None
) -> TensorGraph:
    """Convert a graph whose entries must stay in the caller's order."""
    converted = as_tensor_graph(graph, n_nodes, device, edge_weight)
    if edge_weight is not None and not isinstance(graph, Tensor):
        graph = as_tensor_graph(graph, n_nodes, device).edge_index
    check_entry_order(graph, converted, "A flow")
    return converted


def _columns(x: Tensor, name: str = "x") -> Tensor:
    """A checked signal as a dense matrix. Half precision is widened: ε² would underflow in it."""
    if not isinstance(x, Tensor) or not x.is_floating_point():
        kind = x.dtype if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"{name} must be a real floating-point tensor, got {kind}.")
    if x.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions, got shape {tuple(x.shape)}.")
    x = x if x.layout == torch.strided else x.to_dense()
    return (x if x.ndim == 2 else x[:, None]).to(torch.promote_types(x.dtype, torch.float32))


def _like(columns: Tensor, x: Tensor) -> Tensor:
    return (columns if x.ndim == 2 else columns[:, 0]).to(x.dtype)
