"""The operators on the core's kernels, each with its pullback. Signals are (n, channels)."""

from itertools import cycle, islice

import numpy as np

from gsp._kernels import message
from gsp._typing import Array, Normalization
from gsp.calculus import fused as core
from gsp.calculus import network_of, node_measure
from gsp.graphs import Graph
from gsp.torch._bridge import Fused


def gradient(graph: Graph, x: Array, p: float, normalization: Normalization) -> Fused:
    def pullback(grad: Array) -> list[Array]:
        return [-_measure(graph, normalization, x) * core.divergence(graph, grad, p, normalization)]

    return core.gradient(graph, x, p, normalization), pullback


def divergence(graph: Graph, flow: Array, p: float, normalization: Normalization) -> Fused:
    def pullback(grad: Array) -> list[Array]:
        return [
            core.gradient(graph, -grad / _measure(graph, normalization, flow), p, normalization)
        ]

    return core.divergence(graph, flow, p, normalization), pullback


def variation(graph: Graph, x: Array, p: float, normalization: Normalization) -> Fused:
    def pullback(grad: Array) -> list[Array]:
        force = _measure(graph, normalization, x) * core.p_laplacian(graph, x, p, normalization)
        return [p * grad * force]

    return np.array(core.variation(graph, x, p, normalization), x.dtype), pullback


def p_laplacian(graph: Graph, x: Array, p: float, normalization: Normalization) -> Fused:
    def pullback(grad: Array) -> list[Array]:
        along = grad / _measure(graph, normalization, x)
        return [core.p_laplacian_derivative(graph, x, along, p, normalization)]

    return core.p_laplacian(graph, x, p, normalization), pullback


def message_passing(
    graph: Graph, f: Array, x: Array, p: float, kappa: float, eps: float, steps: int, keep: bool
) -> Fused:
    """Without `keep`, no state is stored and there is no pullback to call."""
    network, settings = network_of(graph, x.dtype), (p, kappa, eps)
    trail: list[message.Step] = []
    squares = np.empty((steps if keep else 1, len(network.weights)), network.weights.dtype)
    buffers = islice(cycle(squares), steps)
    result = message.forward(network, f, x, *settings, buffers, trail if keep else None)
    return result, lambda grad: [message.backward(network, trail, grad, *settings)]


def _measure(graph: Graph, normalization: Normalization, like: Array) -> Array:
    return node_measure(graph, normalization).astype(like.dtype)[:, None]
