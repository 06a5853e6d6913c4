"""Differentiable p-Laplacian message passing.

In the variables h = F/√d and y = X/√d, a step is a weighted mean: see `gsp._kernels.message`. The
fused forms take the weights, √d and the *fidelity* κ d as independent inputs. Autograd carries
their gradients on to μ and the graph's weights.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gsp._kernels import message
from gsp._util.checks import check_count, check_number, check_p
from gsp._util.typing import Array
from gsp.calculus import least_gradient, network_of
from gsp.torch.operators._autograd import Fused, Wanted, either_form, kernels_accept
from gsp.torch.operators._calculus import as_columns, as_scalar, shaped_like, value_of
from gsp.torch.operators._conversion import GraphLike, as_tensor_graph
from gsp.torch.operators._differences import coefficients_of, compressed_rows, power
from gsp.torch.operators._gpu import triton_form
from gsp.torch.operators._modes import check_host_memory, is_on_gpu, values_of, widened
from gsp.torch.operators._sparse import scatter_sum
from gsp.torch.operators._tensor_graph import TensorGraph, per_pattern, per_weights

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
    p, mu = as_scalar("p", p), as_scalar("mu", mu)
    _, _, steps, eps = check_propagation(value_of(p), value_of(mu), steps, eps)
    columns = as_columns(x)
    graph = as_tensor_graph(graph, len(x), x.device, edge_weight)
    if not steps:
        return shaped_like(columns.clone(), x)

    coefficients = coefficients_of(graph, columns.dtype)
    weights, root = coefficients.weights, coefficients.of_nodes(0.5)
    fidelity = 2 * mu / p * coefficients.degrees
    exponent = p.to(fidelity) if isinstance(p, Tensor) else fidelity.new_full((), p)
    inputs = [columns.to(weights.dtype), exponent, weights, root, fidelity]
    eps = max(eps, _LEAST_EPS[columns.dtype])
    _check_size(inputs, steps)
    stepwise = partial(_step_by_step, graph, eps, steps)
    at_once = None if is_on_gpu(x) else _Steps(graph, eps, steps)
    return shaped_like(either_form(stepwise, at_once, *inputs), x)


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
    """[F⁰, …, Fᴷ] for checked settings, without gradients."""
    source = values_of(widened(x))
    network = network_of(graph.graph, source.dtype)
    eps = max(eps, least_gradient(source.dtype))
    states = [source]
    for _ in range(steps):
        states.append(message.forward(network, states[-1], source, p, 2 * mu / p, eps, range(1)))
    return [x.new_tensor(state) for state in states]


def _step_by_step(graph: TensorGraph, eps: float, steps: int, *inputs: Tensor) -> Tensor:
    """The form for a GPU, where each step is fused, and for whatever needs the plain one."""
    x, p, weights, root, fidelity = inputs
    h = y = x / root
    fused = triton_form("Step", _plain_step, graph, [h, p, weights, y, fidelity], eps=eps)
    for _ in range(steps):
        h = either_form(partial(_plain_step, graph, eps=eps), fused, h, p, weights, y, fidelity)
    return h * root


def _plain_step(
    graph: TensorGraph,
    h: Tensor,
    p: Tensor,
    weights: Tensor,
    y: Tensor,
    fidelity: Tensor,
    *,
    eps: float,
) -> Tensor:
    tail, head = graph.edge_index
    neighbours = h.index_select(0, head)
    squares = (neighbours - h.index_select(0, tail)).square().sum(1)
    m = (weights * power(weights * squares + eps**2, p / 2 - 1))[:, None]
    phi = fidelity.to(h.dtype)[:, None]
    weighted_sum = scatter_sum(m * neighbours, tail, len(h)) + phi * y
    return weighted_sum / (scatter_sum(m, tail, len(h)) + phi)


def _check_size(inputs: list[Tensor], steps: int) -> None:
    """A step holds its state and two arrays over the entries: of numbers, or if plain of rows."""
    y, _, weights, *_ = inputs
    is_recorded = torch.is_grad_enabled() and any(each.requires_grad for each in inputs)
    per_entry = 1 if kernels_accept(*inputs) else y.shape[1]
    per_step = (y.numel() + 2 * len(weights) * per_entry) * y.element_size()
    n_bytes = per_step * (steps if is_recorded else 1)
    check_host_memory(n_bytes, y.device, "Message passing", "Use fewer steps or channels.")


@dataclass
class _Steps(Fused):
    """All the steps on the CPU, so that the signal is rearranged only once."""

    graph: TensorGraph
    eps: float
    steps: int

    def forward(self, wanted: Wanted, *inputs: Array) -> list[Array]:
        x, p, weights, root, fidelity = inputs
        layout, padded = _layout_of(self.graph), _padded_weights(self.graph, weights)
        step_from = partial(
            message.take_step,
            layout,
            padded,
            fidelity[layout.node_of_row],
            learns_y=any(wanted),
            learns_p=wanted[1],
            learns_weights=wanted[2],
        )
        h = y = layout.enter(x, 1 / root[:, 0])
        kept: list[Array] = []
        for _ in range(self.steps):
            step = step_from(h, y, float(p), self.eps)
            h = step.out
            if any(wanted):
                kept += step
        return [layout.leave(h, x, root[:, 0]), padded, *kept]

    def backward(self, wanted: Wanted, grad: Array, *saved: Array) -> list[Array | None]:
        x, _, _, root, fidelity, padded, *kept = saved
        layout, size = _layout_of(self.graph), len(message.Step._fields)
        steps = [message.Step(*kept[i : i + size]) for i in range(0, len(kept), size)]
        for_h, fidelity = layout.enter(grad, root[:, 0]), fidelity[layout.node_of_row]
        found = message.backward(layout, padded, fidelity, steps, for_h, wanted[2])
        for_x, for_root = layout.leave(found.y, x, 1 / root[:, 0]), None
        if wanted[3]:  # the result is h √d, and y is x / √d
            h = layout.leave(steps[-1].out, x)
            for_root = np.vecdot(grad, h)[:, None] - np.vecdot(for_x, x)[:, None] / root
        return [
            for_x,
            np.array(found.p) if wanted[1] else None,
            layout.unpad(found.weights) if wanted[2] else None,
            for_root,
            found.fidelity[layout.row_of_node] if wanted[4] else None,
        ]


@per_pattern
def _layout_of(graph: TensorGraph) -> message.Layout:
    return message.Layout(*compressed_rows(graph))


def _padded_weights(graph: TensorGraph, weights: Array) -> Array:
    """Those of a graph with fixed weights are padded once."""
    known = _paddings_of(graph)
    if weights.dtype not in known:
        known[weights.dtype] = _layout_of(graph).pad(weights)
    return known[weights.dtype]


@per_weights
def _paddings_of(graph: TensorGraph) -> dict[np.dtype, Array]:
    return {}
