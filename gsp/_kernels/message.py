"""p-Laplacian message passing, and its backward pass.

In the variables h = F/√d and y = X/√d, a step is a weighted mean. With r = w ‖h_j - h_i‖² + ε² and
M = w r^((p-2)/2) on the entry from i to j,

    out_i = γ_i (Σ_j M h_j + κ d_i y_i),    γ_i = 1 / (Σ_j M + κ d_i).

Given G = ∂loss/∂out, let t_i = γ_i G_i and q_i = ⟨t_i, out_i⟩. Both directions of an edge share M,
so the backward pass is a gather too. It reuses the step's r and M, and needs no atomic writes:

    ∂loss/∂M   = ⟨t_i, h_j⟩ + ⟨t_j, h_i⟩ - q_i - q_j
    ∂loss/∂h_i = Σ_j M (t_j + (2 - p) (w/r) (∂loss/∂M) (h_j - h_i)),    ∂loss/∂y_i = κ d_i t_i.

The settings get sums over the whole graph, in which each edge appears as two entries:

    ∂loss/∂p = ¼ Σ_ij M (∂loss/∂M) log r,    ∂loss/∂κ = Σ_i d_i ⟨t_i, y_i - out_i⟩.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from gsp._kernels.calculus import run_capacity, run_end
from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import (
    LANES,
    QUAD,
    empty_like,
    four,
    load,
    load_quad,
    n_blocks,
    pack,
    prefetch,
    quads,
    store,
    store_quad,
    total,
    totals,
    unpack,
    zero,
    zero_quad,
)
from gsp._kernels.powers import log2, smoothed_powers
from gsp._kernels.products import Csr, entries, lookahead
from gsp._kernels.threads import over_rows
from gsp._util.typing import Array

_WINDOW = 4096  # nodes
_CACHED = 2**17  # numbers in a signal whose rows arrive in time unasked, four at once


class Network:
    """A graph's weights in compressed rows, zero on self-loops, and its positive degrees.

    Each row is filled up to whole quads with such loops. The nodes are renumbered by a permutation
    Π, which sorts them by the length of their rows: the CPU then predicts where each row ends. It
    sorts within windows, to keep close nodes close.
    """

    def __init__(self, indptr: Array, indices: Array, weights: Array, degrees: Array) -> None:
        n = len(degrees)
        lengths = -(-np.diff(indptr).astype(np.int64) // QUAD) * QUAD
        index = np.int32 if max(n, lengths.sum()) <= np.iinfo(np.int32).max else np.int64
        counting = np.arange(n + 1, dtype=index)
        old: Array = np.lexsort((lengths, counting[:n] // _WINDOW)).astype(index)  # of each row
        new = np.empty_like(old)  # of each node
        new[old] = counting[:n]

        ends = np.append(0, lengths[old].cumsum()).astype(index)
        columns = np.repeat(counting[:n], lengths[old])
        values = np.zeros(len(columns), weights.dtype)
        _renumber(indptr, indices, weights, new, ends, columns, values)
        self.matrix = Csr.of(ends, columns, values)
        self.degrees = degrees[old]

        root = np.sqrt(degrees).astype(weights.dtype)
        self.to_h = Csr.of(counting, old, 1 / root[old])  # Π D^(-1/2)
        self.to_f = Csr.of(counting, new, root)  # its inverse
        self.to_grad_h = Csr.of(counting, old, root[old])  # their transposes
        self.to_grad_f = Csr.of(counting, new, 1 / root)


class Step(NamedTuple):
    """What the backward pass needs of a step. Signals are packed.

    The arrays over the entries are empty where they are not needed: all three at a fixed p = 2.
    """

    h: Array
    out: Array
    gamma: Array
    m: Array
    rate: Array  # (2 - p) w/r
    m_log_r: Array  # M log₂ r, if p is learned


class Gradients(NamedTuple):
    """The result of the backward pass. That for p is at a fixed κ, and needs `learns_p`."""

    x: Array
    p: float
    kappa: float


def forward(
    network: Network,
    f: Array,
    x: Array,
    p: float,
    kappa: float,
    eps: float,
    steps: Iterable[Any],
    trail: list[Step] | None = None,
    learns_p: bool = False,
) -> Array:
    """From the state f, take a step for each item of `steps`. `trail` gets them."""
    matrix = network.matrix
    y = _enter(network.to_h, x)
    h = y if f is x else _enter(network.to_h, f)
    n_kept = len(matrix.data) if trail is not None and (p != 2 or learns_p) else 0
    for _ in steps:
        m, rate = np.empty((2, n_kept), h.dtype)
        m_log_r = np.empty(n_kept if learns_p else 0, h.dtype)
        step = Step(h, empty_like(h), np.empty(len(h), h.dtype), m, rate, m_log_r)
        over_rows(_step, matrix.indptr, h, *matrix, network.degrees, y, p, kappa, eps, *step)
        h = step.out
        if trail is not None:
            trail.append(step)
    return _leave(network.to_f, h, x)


def backward(network: Network, trail: list[Step], grad: Array, kappa: float) -> Gradients:
    """The gradients, given that for the result of `forward` from the state f = x."""
    matrix = network.matrix
    y = trail[0].h
    grad_h = _enter(network.to_grad_h, grad)
    t = empty_like(grad_h)
    q = np.empty(len(grad), grad_h.dtype)
    grad_y = empty_like(grad_h)
    grad_y.fill(0)
    p_terms, kappa_terms = np.zeros((2, len(grad)))  # by node, so that threads share no sum
    for h, out, gamma, m, rate, m_log_r in reversed(trail):
        nodes = network.degrees, y, out, gamma, grad_h, kappa
        over_rows(_backward_nodes, matrix.indptr, h, *nodes, t, q, grad_y, kappa_terms)
        if len(m):
            edges = matrix.indptr, matrix.indices, m, rate, m_log_r
            over_rows(_backward_edges, matrix.indptr, h, *edges, h, t, q, grad_h, p_terms)
        else:  # M = w
            grad_h = matrix.packed_product(t)
    grad_y += grad_h
    grad_x = _leave(network.to_grad_f, grad_y, grad)
    return Gradients(grad_x, math.log(2) / 4 * p_terms.sum(), kappa_terms.sum())


def _enter(change: Csr, x: Array) -> Array:
    """A signal in the kernels' variables, precision and layout."""
    return change.packed_product(pack(x.astype(change.data.dtype, copy=False)))


def _leave(change: Csr, packed: Array, like: Array) -> Array:
    return unpack(change.packed_product(packed), like).astype(like.dtype, copy=False)


@kernel
def _renumber(
    indptr: Array,
    indices: Array,
    weights: Array,
    new: Array,
    ends: Array,
    columns: Array,
    values: Array,
) -> None:
    """Copy each row to the start of its new place."""
    for i in range(len(new)):
        place = ends[new[i]]
        for k in entries(indptr, i):
            columns[place] = new[indices[k]]
            values[place] = weights[k]
            place += 1


@kernel
def _step(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    weights: Array,
    degrees: Array,
    y: Array,
    p: float,
    kappa: float,
    eps: float,
    h: Array,
    out: Array,
    gamma: Array,
    kept_m: Array,
    rate: Array,
    m_log_r: Array,
) -> None:
    """A step for these rows, in runs that stay in cache: r, then M, then the weighted means."""
    keeps = len(kept_m) > 0
    scratch = np.empty((2, 0 if keeps else run_capacity(indptr, start, stop)), h.dtype)
    while start < stop:
        end = run_end(indptr, start, stop)
        first, last = np.intp(indptr[start]), np.intp(indptr[end])
        w = weights[first:last]
        squares, m = (rate[first:], kept_m[first:]) if keeps else (scratch[0], scratch[1])
        if p != 2 or keeps:  # else every power is 1
            _squared_gradients(indptr, indices, weights, h, start, end, squares, m)
        smoothed_powers(squares, len(w), eps, p, m)
        for k in range(len(w)):
            m[k] *= w[k]
        if keeps:
            _prepare_backward(w, m, p, eps, squares, m_log_r[first:last])
        for i in range(start, end):
            fidelity = kappa * degrees[np.uintp(i)]
            for block in range(n_blocks(h)):
                m_sum, h_sum = _sums_around(indptr, indices, m, first, h, i, block)
                gamma_i = 1 / (m_sum + fidelity)
                gamma[np.uintp(i)] = gamma_i
                store(out, i, block, gamma_i * h_sum + gamma_i * fidelity * load(y, i, block))
        start = end


@inlined
def _squared_gradients(
    indptr: Array,
    indices: Array,
    weights: Array,
    h: Array,
    start: int,
    end: int,
    out: Array,
    m: Array,
) -> None:
    """Fill `out` with w ‖h_j - h_i‖², for the entries of a run. `m` is fetched meanwhile."""
    first, ahead = np.intp(indptr[start]), _lookahead(h, indices, indptr[end])
    for i in range(start, end):
        for k in quads(indptr, i):
            if ahead:
                _prefetch_quad(h, indices, k + ahead)
            prefetch(m, k - first, 0)
            a, b, c, d = four(indices, k)
            to_a = to_b = to_c = to_d = zero(h)
            for block in range(n_blocks(h)):
                h_i = load(h, i, block)
                to_a = _plus_square(to_a, load(h, a, block) - h_i)
                to_b = _plus_square(to_b, load(h, b, block) - h_i)
                to_c = _plus_square(to_c, load(h, c, block) - h_i)
                to_d = _plus_square(to_d, load(h, d, block) - h_i)
            store_quad(out, k - first, load_quad(weights, k) * totals(to_a, to_b, to_c, to_d))


@inlined
def _plus_square(acc: Any, g: Any) -> Any:
    return acc + g * g


@inlined
def _prepare_backward(
    w: Array, m: Array, p: float, eps: float, squares: Array, m_log_r: Array
) -> None:
    """For a run: fill `m_log_r` unless it is empty, and put the rates in place of the squares."""
    two_minus_p, eps_squared = m.dtype.type(2 - p), m.dtype.type(eps * eps)
    for k in range(len(m_log_r)):
        m_log_r[k] = m[k] * log2(squares[k] + eps_squared)
    for k in range(len(w)):
        squares[k] = two_minus_p * (w[k] / (squares[k] + eps_squared))


@inlined
def _sums_around(
    indptr: Array, indices: Array, m: Array, first: int, h: Array, i: int, block: int
) -> tuple[float, Any]:
    """Σ_j M, and one block of Σ_j M h_j. Each is four sums, so that no entry waits for the last."""
    m_sum = zero_quad(m)
    from_a = from_b = from_c = from_d = zero(h)
    for k in quads(indptr, i):
        a, b, c, d = four(indices, k)
        m_a, m_b, m_c, m_d = four(m, k - first)
        from_a = from_a + m_a * load(h, a, block)
        from_b = from_b + m_b * load(h, b, block)
        from_c = from_c + m_c * load(h, c, block)
        from_d = from_d + m_d * load(h, d, block)
        m_sum = m_sum + load_quad(m, k - first)
    return total(m_sum), (from_a + from_b) + (from_c + from_d)


@kernel
def _backward_nodes(
    start: int,
    stop: int,
    degrees: Array,
    y: Array,
    out: Array,
    gamma: Array,
    grad_out: Array,
    kappa: float,
    t: Array,
    q: Array,
    grad_y: Array,
    kappa_terms: Array,
) -> None:
    """Set t and q, and add this step's part to ∂loss/∂y and to each node's term of ∂loss/∂κ.

    q is stored as -q_i over the number of lanes. Added to each lane of a product, that costs less
    than to subtract q_i from their total.
    """
    per_lane = q.dtype.type(-1 / LANES if out.ndim > 1 else -1)
    for i in range(start, stop):
        node = np.uintp(i)
        along_out = towards_y = zero(out)
        for block in range(n_blocks(out)):
            t_i, out_i = gamma[node] * load(grad_out, i, block), load(out, i, block)
            store(t, i, block, t_i)
            store(grad_y, i, block, load(grad_y, i, block) + kappa * degrees[node] * t_i)
            along_out = along_out + t_i * out_i
            towards_y = towards_y + t_i * (load(y, i, block) - out_i)
        q[node] = per_lane * total(along_out)
        kappa_terms[node] += degrees[node] * total(towards_y)


@kernel
def _backward_edges(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    m: Array,
    rate: Array,
    m_log_r: Array,
    h: Array,
    t: Array,
    q: Array,
    grad_h: Array,
    p_terms: Array,
) -> None:
    """Set ∂loss/∂h, and add to each node's term of ∂loss/∂p if that is wanted.

    The first block is summed in registers, and any others in `grad_h`.
    """
    slopes = np.empty(QUAD, h.dtype)
    for i in range(start, stop):
        ahead = _lookahead(h, indices, indptr[np.uintp(i + 1)])
        through_p = zero_quad(m)
        h_i, first_block = load(h, i, 0), zero(h)
        for block in range(1, n_blocks(h)):
            store(grad_h, i, block, zero(h))
        for k in quads(indptr, i):
            if ahead:
                _prefetch_quad(h, indices, k + ahead)
                _prefetch_quad(t, indices, k + ahead)
            neighbours = four(indices, k)
            grad_m = _grad_m(h, t, q, i, neighbours)
            if len(m_log_r):
                through_p = through_p + grad_m * load_quad(m_log_r, k)
            # In this order, because M/r alone may overflow.
            store_quad(slopes, 0, load_quad(m, k) * grad_m * load_quad(rate, k))
            m_k, slope = four(m, k), four(slopes, 0)
            through_h = _combined(m_k, t, neighbours, 0, zero(t))
            first_block = first_block + (through_h + _combined(slope, h, neighbours, 0, h_i))
            for block in range(1, n_blocks(h)):
                through_h = _combined(m_k, t, neighbours, block, zero(t))
                through_m = _combined(slope, h, neighbours, block, load(h, i, block))
                store(grad_h, i, block, load(grad_h, i, block) + (through_h + through_m))
        store(grad_h, i, 0, first_block)
        if len(m_log_r):
            p_terms[i] += total(through_p)


@inlined
def _grad_m(h: Array, t: Array, q: Array, i: int, neighbours: Any) -> Any:
    """∂loss/∂M on the entries from i to four neighbours."""
    a, b, c, d = neighbours
    q_i = q[np.uintp(i)] + zero(h)
    to_a, to_b, to_c, to_d = q[a] + q_i, q[b] + q_i, q[c] + q_i, q[d] + q_i
    for block in range(n_blocks(h)):
        h_i, t_i = load(h, i, block), load(t, i, block)
        to_a = to_a + t_i * load(h, a, block) + h_i * load(t, a, block)
        to_b = to_b + t_i * load(h, b, block) + h_i * load(t, b, block)
        to_c = to_c + t_i * load(h, c, block) + h_i * load(t, c, block)
        to_d = to_d + t_i * load(h, d, block) + h_i * load(t, d, block)
    return totals(to_a, to_b, to_c, to_d)


@inlined
def _combined(factors: Any, x: Array, rows: Any, block: int, origin: Any) -> Any:
    """Σ factor · (x[row] - origin) over four rows, for one block."""
    acc = factors[0] * (load(x, rows[0], block) - origin)
    for member in range(1, QUAD):
        acc = acc + factors[member] * (load(x, rows[member], block) - origin)
    return acc


@inlined
def _lookahead(x: Array, indices: Array, end: int) -> int:
    return int(np.intp(lookahead(x, indices, end))) if x.size >= _CACHED else 0


@inlined
def _prefetch_quad(x: Array, indices: Array, k: int) -> None:
    for row in four(indices, k):
        for block in range(n_blocks(x)):
            prefetch(x, row, block)
