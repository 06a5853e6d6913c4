"""The kernels applied to checked signals: what the public operators and the torch layers share."""

import math

import numpy as np

from gsp._kernels import calculus as kernels
from gsp._kernels.lanes import empty_like, pack, unpack
from gsp._kernels.threads import over_rows
from gsp._util.typing import Array, Normalization
from gsp.calculus._normalization import entry_weights, node_measure, stencil_of
from gsp.graphs import Graph

MODEST_P = 4  # up to here, even a difference in the last digit of 1 has a power that float32 holds


def unit_of(x: Array) -> float:
    """A power of two near the largest entry. Divided by it, x can be squared safely."""
    largest = max(x.max(initial=0), -x.min(initial=0))
    return math.ldexp(1, math.frexp(largest)[1] - 1) if largest else 1.0


def least_gradient(dtype: np.dtype) -> float:
    """The smoothing that keeps ‖∇x‖^(p-2) finite, and is far below rounding if x is near 1."""
    return float(np.finfo(dtype).tiny) ** 0.4


def gradient(graph: Graph, x: Array, p: float, normalization: Normalization) -> Array:
    stencil = stencil_of(graph, normalization, x.dtype)
    weights = entry_weights(graph, normalization, 1 / p)
    out = np.empty((len(stencil.indices), *x.shape[1:]), x.dtype)
    over_rows(kernels.gradient, stencil.indptr, x, stencil, weights, _columns(x), _columns(out))
    return out


def divergence(graph: Graph, flow: Array, p: float, normalization: Normalization) -> Array:
    stencil = stencil_of(graph, normalization, flow.dtype)
    weights = entry_weights(graph, normalization, 1 / p)
    out = np.zeros((graph.n_nodes, *flow.shape[1:]))
    kernels.add_divergence(stencil, weights, _columns(flow), _columns(out))
    return (out.T / node_measure(graph, normalization)).T.astype(flow.dtype, copy=False)


def gradient_norms(graph: Graph, x: Array) -> Array:
    """‖(∇x)[i, j]‖ on each stored entry, in float64, under "symmetric"."""
    return _norms(stencil_of(graph, "symmetric", x.dtype), x)


def variation(graph: Graph, x: Array, p: float, normalization: Normalization) -> float:
    sums, unit = _node_sums(graph, x, p, normalization, entry_weights(graph, normalization))
    half = np.float64(unit) ** (p / 2)  # applied twice, since unit^p alone may overflow
    return float(sums.sum() / 2 * half * half)


def local_variation(graph: Graph, x: Array, p: float, normalization: Normalization) -> Array:
    sums, unit = _node_sums(
        graph, x, 2.0, normalization, entry_weights(graph, normalization, 2 / p)
    )
    return (unit * np.sqrt(sums)).astype(x.dtype, copy=False)


def p_laplacian(graph: Graph, x: Array, p: float, normalization: Normalization) -> Array:
    stencil, weights = (
        stencil_of(graph, normalization, x.dtype),
        entry_weights(graph, normalization),
    )
    unit, eps = _unit_for_powers(stencil, x, p), least_gradient(x.dtype)
    scale = np.float64(unit) ** (p - 1) / node_measure(graph, normalization)
    out = empty_like(packed := pack(x / unit))
    over_rows(kernels.p_laplacian, stencil.indptr, x, stencil, weights, scale, packed, p, eps, out)
    return unpack(out, x)


def _node_sums(
    graph: Graph, x: Array, p: float, normalization: Normalization, weights: Array
) -> tuple[Array, float]:
    """Σ_j weight · ‖difference‖^p at each node for x / unit, and that unit."""
    stencil, sums = stencil_of(graph, normalization, x.dtype), np.empty(len(x))
    unit = _unit_for_powers(stencil, x, p)
    arguments = stencil, weights, pack(x / unit), p, least_gradient(x.dtype), sums
    over_rows(kernels.node_variation, stencil.indptr, x, *arguments)
    return sums, unit


def _norms(stencil: kernels.Stencil, x: Array) -> Array:
    unit, squares = unit_of(x), np.empty(len(stencil.indices), x.dtype)
    over_rows(kernels.squared_differences, stencil.indptr, x, stencil, pack(x / unit), squares)
    return unit * np.sqrt(squares, dtype=np.float64)


def _unit_for_powers(stencil: kernels.Stencil, x: Array, p: float) -> float:
    """That of x, or for a high p that of its differences, which an offset makes far smaller."""
    return unit_of(x if p <= MODEST_P else _norms(stencil, x))


def _columns(x: Array) -> Array:
    return np.require(x if x.ndim == 2 else x[:, None], requirements=("C", "A", "W"))
