"""Differentiable p-Laplacian message passing."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from gsp._checks import check_count, check_number, check_p
from gsp.calculus import least_gradient
from gsp.nonlinear import fidelity
from gsp.torch.operators import _fused, _plain
from gsp.torch.operators._autograd import as_torch_would, either_form, kernels_serve
from gsp.torch.operators._calculus import as_columns, shaped_like
from gsp.torch.operators._conversion import GraphLike, as_tensor_graph
from gsp.torch.operators._modes import check_host_memory, uncompiled, widened
from gsp.torch.operators._tensor_graph import TensorGraph, has_learned_weights

_LEAST_EPS = {
    torch.float32: least_gradient(np.dtype(np.float32)),
    torch.float64: least_gradient(np.dtype(np.float64)),
}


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
    columns = as_columns(x)
    graph = as_tensor_graph(graph, len(x), x.device, edge_weight)
    if not steps:
        return shaped_like(columns.clone(), x)
    return shaped_like(_take_steps(graph, columns, columns, p, mu, steps, eps), x)


def check_propagation(
    p: float, mu: float, steps: int, eps: float
) -> tuple[float, float, int, float]:
    """Check the settings of message passing."""
    p = check_p(p)
    eps = check_number("eps", eps, least=0)
    if eps == 0 and p < 2:
        raise ValueError("eps must be positive for p < 2: equal neighbours would weigh infinitely.")
    return p, check_number("mu", mu, above=0), check_count("steps", steps), eps


def each_state(
    graph: TensorGraph, x: Tensor, p: float, mu: float, steps: int, eps: float
) -> list[Tensor]:
    """[F⁰, …, Fᴷ] for checked settings, in a block without gradients."""
    source = widened(x)
    states = [source]
    for _ in range(steps):
        states.append(_take_steps(graph, states[-1], source, p, mu, 1, eps))
    return [state.to(x.dtype) for state in states]


def _take_steps(
    graph: TensorGraph, f: Tensor, x: Tensor, p: float, mu: float, steps: int, eps: float
) -> Tensor:
    """Message passing from the state f. For a gradient, f must be x itself."""
    kappa = fidelity(p, mu)
    eps = max(eps, _LEAST_EPS[x.dtype])
    is_fused = kernels_serve(x) and not has_learned_weights(graph)
    is_recorded = torch.is_grad_enabled() and (x.requires_grad or graph.edge_weight.requires_grad)
    _check_size(graph, x, steps if is_recorded else 1, is_fused)
    if not is_fused:
        return _plain.message_passing(graph, f, x, p, kappa, eps, steps)
    if not is_recorded:
        return _unrecorded_steps(graph, f, x, p, kappa, eps, steps)
    return either_form(
        lambda x: _plain.message_passing(graph, x, x, p, kappa, eps, steps),
        partial(_fused.message_passing, graph.graph, p=p, kappa=kappa, eps=eps, steps=steps),
        x,
    )


@uncompiled
def _unrecorded_steps(
    graph: TensorGraph, f: Tensor, x: Tensor, p: float, kappa: float, eps: float, steps: int
) -> Tensor:
    source = x.numpy(force=True)
    state = source if f is x else f.numpy(force=True)
    with as_torch_would():
        result = _fused.steps_without_gradient(graph.graph, state, source, p, kappa, eps, steps)
    return torch.from_numpy(result)


def _check_size(graph: TensorGraph, x: Tensor, kept_steps: int, is_fused: bool) -> None:
    """A step holds its state and two arrays over the entries: of numbers, or if plain of rows."""
    per_entry = 1 if is_fused else x.shape[1]
    per_step = x.numel() + 2 * len(graph.edge_weight) * per_entry
    n_bytes = kept_steps * per_step * x.element_size()
    check_host_memory(n_bytes, x.device, "Message passing", "Use fewer steps or channels.")
