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
from gsp.torch.operators._modes import is_differentiated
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
    states = [x]
    for _ in range(steps):
        states.append(_take_steps(graph, states[-1], x, p, mu, 1, eps))
    return states


def _take_steps(
    graph: TensorGraph, f: Tensor, x: Tensor, p: float, mu: float, steps: int, eps: float
) -> Tensor:
    """Message passing from the state f. For a gradient, f must be x itself."""
    kappa = fidelity(p, mu)
    eps = max(eps, _LEAST_EPS[x.dtype])
    if has_learned_weights(graph) or not kernels_serve(x):
        return _plain.message_passing(graph, f, x, p, kappa, eps, steps)
    if _needs_derivative(x):
        return either_form(
            lambda x: _plain.message_passing(graph, x, x, p, kappa, eps, steps),
            partial(_fused.message_passing, graph.graph, p=p, kappa=kappa, eps=eps, steps=steps),
            x,
        )
    signal = x.numpy(force=True)
    state = signal if f is x else f.numpy(force=True)
    with as_torch_would():
        result = _fused.steps_without_gradient(graph.graph, state, signal, p, kappa, eps, steps)
    return torch.from_numpy(result)


def _needs_derivative(x: Tensor) -> bool:
    """``no_grad`` switches off reverse mode only."""
    return torch.is_grad_enabled() if x.requires_grad else is_differentiated(x)
