"""The operators on the core's kernels, each with its pullback. Signals are (n, channels).

The pullbacks come from two identities, in which ν is the node measure: the adjoint of the gradient
is -ν div, and the derivative of S_p is p ν Δ_p.
"""

from collections.abc import Callable

import numpy as np

from gsp._kernels import message
from gsp._util.typing import Array, Normalization
from gsp.calculus import fused as core
from gsp.calculus import meaning_of, network_of, node_measure
from gsp.graphs import Graph, per_graph, stored_adjacency
from gsp.torch.operators._autograd import Fused

# Products and ratios of two weights within this range leave float32 room for the signal.
_FLOAT32_WEIGHTS = 1e-10, 1e10


def apply(
    operator: Callable[..., Fused], graph: Graph, x: Array, p: float, normalization: Normalization
) -> Fused:
    """One of the four operators of the calculus, in float64 if float32 cannot hold the weights."""
    weights_cancel = meaning_of(normalization).scales_by_degree  # only w/d enters, in [0, 1]
    if x.dtype == np.float64 or weights_cancel or _fits_float32(graph):
        return operator(graph, x, p, normalization)
    value, wide_pullback = operator(graph, x.astype(np.float64), p, normalization)

    def pullback(grad: Array) -> list[Array]:
        [for_x] = wide_pullback(grad.astype(np.float64))
        return [np.asarray(for_x, x.dtype)]

    return value.astype(x.dtype), pullback


def gradient(graph: Graph, x: Array, p: float, normalization: Normalization) -> Fused:
    def pullback(grad: Array) -> list[Array]:
        return [-_measure(graph, normalization, x) * core.divergence(graph, grad, p, normalization)]

    return core.gradient(graph, x, p, normalization), pullback


def divergence(graph: Graph, flow: Array, p: float, normalization: Normalization) -> Fused:
    def pullback(grad: Array) -> list[Array]:
        potential = -grad / _measure(graph, normalization, flow)
        return [core.gradient(graph, potential, p, normalization)]

    return core.divergence(graph, flow, p, normalization), pullback


def variation(graph: Graph, x: Array, p: float, normalization: Normalization) -> Fused:
    def pullback(grad: Array) -> list[Array]:
        laplacian = core.p_laplacian(graph, x, p, normalization)
        return [p * grad * (_measure(graph, normalization, x) * laplacian)]

    return np.array(core.variation(graph, x, p, normalization), x.dtype), pullback


def p_laplacian(graph: Graph, x: Array, p: float, normalization: Normalization) -> Fused:
    def pullback(grad: Array) -> list[Array]:
        direction = grad / _measure(graph, normalization, x)
        return [core.p_laplacian_derivative(graph, x, direction, p, normalization)]

    return core.p_laplacian(graph, x, p, normalization), pullback


def message_passing(
    graph: Graph, x: Array, p: Array, kappa: Array, *, eps: float, steps: int, learns_p: bool
) -> Fused:
    """Steps from F = X, each of which is kept for the pullback. p and κ are scalars."""
    network = network_of(graph, x.dtype)
    trail: list[message.Step] = []
    result = message.forward(
        network, x, x, float(p), float(kappa), eps, range(steps), trail, learns_p
    )

    def pullback(grad: Array) -> list[Array | None]:
        grads = message.backward(network, trail, grad, float(kappa))
        return [grads.x, np.array(grads.p) if learns_p else None, np.array(grads.kappa)]

    return result, pullback


def steps_without_gradient(
    graph: Graph, f: Array, x: Array, p: float, kappa: float, eps: float, steps: int
) -> Array:
    """Steps from any state, of which nothing is kept."""
    return message.forward(network_of(graph, x.dtype), f, x, p, kappa, eps, range(steps))


def _measure(graph: Graph, normalization: Normalization, like: Array) -> Array:
    return node_measure(graph, normalization).astype(like.dtype)[:, None]


@per_graph
def _fits_float32(graph: Graph) -> bool:
    weights = stored_adjacency(graph).data
    least, most = _FLOAT32_WEIGHTS
    return bool(((least <= weights) & (weights <= most)).all())
