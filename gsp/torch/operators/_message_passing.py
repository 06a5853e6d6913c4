"""Differentiable p-Laplacian message passing."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from gsp._util.checks import check_count, check_number, check_p
from gsp.calculus import least_gradient
from gsp.torch.operators import _fused, _plain
from gsp.torch.operators._autograd import as_torch_would, either_form, kernels_serve
from gsp.torch.operators._calculus import as_columns, shaped_like
from gsp.torch.operators._conversion import GraphLike, as_tensor_graph
from gsp.torch.operators._modes import check_host_memory, has_values, is_traced, uncompiled, widened
from gsp.torch.operators._tensor_graph import TensorGraph, has_learned_weights

_LEAST_EPS = {
    torch.float32: least_gradient(np.dtype(np.float32)),
    torch.float64: least_gradient(np.dtype(np.float64)),
}


def message_passing(
    graph: GraphLike,
    x: Tensor,
    *,
    p: float | Tensor,
    mu: float | Tensor,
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
    p, mu : float or scalar Tensor
        As in the core. A tensor may need a gradient.
    steps : int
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
    >>> mu = torch.tensor(1.0, requires_grad=True)
    >>> functional.message_passing(edge, x, p=2, mu=mu, steps=1)[0].backward()
    >>> mu.grad  # of μ / (1 + μ)
    tensor(0.2500)
    """
    p, mu = _as_scalar("p", p), _as_scalar("mu", mu)
    _, _, steps, eps = check_propagation(_value_of(p), _value_of(mu), steps, eps)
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


def _as_scalar(name: str, setting: float | Tensor) -> float | Tensor:
    """A setting as a Python number, or as a tensor without axes in at least float32."""
    if not isinstance(setting, Tensor):
        return check_number(name, setting)
    if setting.numel() != 1 or setting.is_complex():
        raise ValueError(
            f"{name} must be one real number, got {setting.dtype} of shape {tuple(setting.shape)}."
        )
    return widened(setting.reshape(()) if setting.ndim else setting)


def _value_of(setting: float | Tensor) -> float:
    """Its number. A trace cannot read one, and gets one that passes the checks of p and μ."""
    if not isinstance(setting, Tensor):
        return setting
    return setting.item() if has_values(setting) and not is_traced() else 2.0


def _take_steps(
    graph: TensorGraph,
    f: Tensor,
    x: Tensor,
    p: float | Tensor,
    mu: float | Tensor,
    steps: int,
    eps: float,
) -> Tensor:
    """Message passing from the state f. For a gradient, f must be x itself."""
    kappa = 2 * mu / p
    eps = max(eps, _LEAST_EPS[x.dtype])
    inputs = [each for each in (x, p, kappa) if isinstance(each, Tensor)]
    is_fused = kernels_serve(*inputs) and not has_learned_weights(graph)
    needs_gradient = any(each.requires_grad for each in [*inputs, graph.edge_weight])
    is_recorded = torch.is_grad_enabled() and needs_gradient
    _check_size(graph, x, steps if is_recorded else 1, is_fused)
    if not is_fused:
        return _plain.message_passing(graph, f, x, p, kappa, eps, steps)
    if not is_recorded:
        return _unrecorded_steps(graph, f, x, _value_of(p), _value_of(kappa), eps, steps)
    p, kappa = (torch.as_tensor(each, dtype=torch.float64, device="cpu") for each in (p, kappa))
    return either_form(
        lambda x, p, kappa: _plain.message_passing(graph, x, x, p, kappa, eps, steps),
        partial(
            _fused.message_passing, graph.graph, eps=eps, steps=steps, learns_p=p.requires_grad
        ),
        x,
        p,
        kappa,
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
