"""p-Laplacian message passing, and its backward pass.

In the variables h = F/√d and y = X/√d, a step is a weighted mean. With r = w ‖h_j - h_i‖² + ε² and
M = w r^((p-2)/2) on the entry from i to j, and the *fidelity* φ = κ d at each node,

    out_i = γ_i (Σ_j M h_j + φ_i y_i),    γ_i = 1 / (Σ_j M + φ_i).

Given G = ∂loss/∂out, let t_i = γ_i G_i and q_i = ⟨t_i, out_i⟩. Both directions of an edge share M,
so the backward pass is a gather too. It reuses the step's r and M, and needs no atomic writes:

    ∂loss/∂M   = ⟨t_i, h_j⟩ + ⟨t_j, h_i⟩ - q_i - q_j
    ∂loss/∂h_i = Σ_j M (t_j + (2 - p) (w/r) (∂loss/∂M) (h_j - h_i))
    ∂loss/∂y_i = φ_i t_i,    ∂loss/∂φ_i = ⟨t_i, y_i - out_i⟩.

Each edge appears as two entries, which share its gradient for the weight and its term for p:

    ∂loss/∂w = ½ (∂loss/∂M) (∂M/∂w),    ∂loss/∂p = ¼ Σ_ij M (∂loss/∂M) log r.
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
from gsp._kernels.products import Csr, lookahead, read_only
from gsp._kernels.threads import over_rows
from gsp._util.typing import Array

_WINDOW = 4096  # nodes
_CACHED = 2**17  # numbers in a signal whose rows arrive in time unasked, four at once


class Layout:
    """A graph's compressed rows, arranged for these kernels.

    Each row is filled up to whole quads with self-loops of weight zero. The nodes are sorted by the
    length of their rows, so that the CPU can predict where each row ends. They are sorted within
    windows, to keep close nodes close.
    """

    def __init__(self, indptr: Array, indices: Array) -> None:
        n = len(indptr) - 1
        self._lengths = np.diff(indptr).astype(np.int64)
        padded = -(-self._lengths // QUAD) * QUAD
        index = np.uint32 if max(n, padded.sum()) <= np.iinfo(np.int32).max else np.uint64
        self._counting = np.arange(n + 1, dtype=index)
        nodes = self._counting[:n]
        self.node_of_row: Array = np.lexsort((padded, nodes // _WINDOW)).astype(index)
        self.row_of_node = np.empty_like(self.node_of_row)
        self.row_of_node[self.node_of_row] = nodes

        padded = padded[self.node_of_row]
        self.indptr = read_only(np.append(0, padded.cumsum()).astype(index))
        self._given_starts = indptr[:-1].astype(index)
        self._starts = self.indptr[self.row_of_node]
        self.indices = read_only(self._copied(self.row_of_node[indices], np.repeat(nodes, padded)))

    def pad(self, values: Array) -> Array:
        """Values on the graph's entries, moved to those of this layout."""
        return self._copied(values, np.zeros(len(self.indices), values.dtype))

    def unpad(self, padded: Array) -> Array:
        """Undo `pad`."""
        values = np.empty(self._lengths.sum(), padded.dtype)
        _copy_rows(self._lengths, self._starts, read_only(padded), self._given_starts, values)
        return values

    def enter(self, x: Array, scale: Array | float = 1) -> Array:
        """A signal times a factor for each node, packed and in the order of the rows."""
        factors = np.full(len(x), scale, x.dtype)[self.node_of_row]
        return Csr.of(self._counting, self.node_of_row, factors).packed_product(pack(x))

    def leave(self, packed: Array, like: Array, scale: Array | float = 1) -> Array:
        """Undo the order and the packing of `enter`, and multiply by a factor for each node."""
        factors = np.full(len(packed), scale, packed.dtype)
        permutation = Csr.of(self._counting, self.row_of_node, factors)
        return unpack(permutation.packed_product(packed), like)

    def _copied(self, values: Array, padded: Array) -> Array:
        _copy_rows(self._lengths, self._given_starts, read_only(values), self._starts, padded)
        return padded


class PaddedGraph:
    """A graph's padded weights, which are zero on self-loops, and its positive degrees."""

    def __init__(self, indptr: Array, indices: Array, weights: Array, degrees: Array) -> None:
        self.layout = Layout(indptr, indices)
        self.weights = self.layout.pad(weights)
        self.degrees = degrees


class Step(NamedTuple):
    """What the backward pass needs of a step. Signals are packed.

    The arrays over the entries are empty where they are not needed: all four at a fixed p = 2.
    """

    h: Array
    out: Array
    gamma: Array
    m: Array
    rate: Array  # (2 - p) w/r
    m_log_r: Array  # M log₂ r, if p is learned
    m_slope: Array  # ½ ∂M/∂w, if the weights are learned


class Gradients(NamedTuple):
    """The result of the backward pass, in the order of the layout."""

    y: Array
    p: float
    weights: Array
    fidelity: Array


def forward(
    network: PaddedGraph,
    f: Array,
    x: Array,
    p: float,
    kappa: float,
    eps: float,
    steps: Iterable[Any],
) -> Array:
    """From the state f, take a step for each item of `steps`."""
    layout, dtype, root = network.layout, network.weights.dtype, np.sqrt(network.degrees)
    fidelity = kappa * network.degrees[layout.node_of_row]
    y = layout.enter(x.astype(dtype, copy=False), 1 / root)
    h = y if f is x else layout.enter(f.astype(dtype, copy=False), 1 / root)
    for _ in steps:
        h = take_step(layout, network.weights, fidelity, h, y, p, eps).out
    return layout.leave(h, x, root).astype(x.dtype, copy=False)


def take_step(
    layout: Layout,
    weights: Array,
    fidelity: Array,
    h: Array,
    y: Array,
    p: float,
    eps: float,
    *,
    learns_y: bool = False,
    learns_p: bool = False,
    learns_weights: bool = False,
) -> Step:
    """One step, on arrays in the order of the layout. It keeps what those gradients need."""
    keeps = learns_p or (p != 2 and (learns_y or learns_weights))
    are_needed = keeps, keeps, learns_p, keeps and learns_weights
    on_entries = [np.empty(len(weights) if is_needed else 0, h.dtype) for is_needed in are_needed]
    step = Step(h, empty_like(h), np.empty(len(h), h.dtype), *on_entries)
    rows = layout.indptr, layout.indices, weights, fidelity
    over_rows(_step, layout.indptr, h, *rows, y, p, eps, *step)
    return step


def backward(
    layout: Layout,
    weights: Array,
    fidelity: Array,
    steps: list[Step],
    grad_h: Array,
    learns_weights: bool,
) -> Gradients:
    """The gradients of steps from h = y, given that for their result, which is overwritten."""
    indptr, indices, y = layout.indptr, layout.indices, steps[0].h
    t = empty_like(grad_h)
    q = np.empty(len(y), y.dtype)
    grad_y = empty_like(grad_h)
    grad_y.fill(0)
    grad_weights = np.zeros(len(weights) if learns_weights else 0, y.dtype)
    p_terms, grad_fidelity = np.zeros((2, len(y)))  # p by node, so that threads share no sum
    for h, out, gamma, *on_entries in reversed(steps):
        nodes = fidelity, y, out, gamma, grad_h
        over_rows(_backward_nodes, indptr, h, *nodes, t, q, grad_y, grad_fidelity)
        if len(on_entries[0]):
            results = grad_h, p_terms, grad_weights
            over_rows(_backward_edges, indptr, h, indptr, indices, *on_entries, h, t, q, *results)
        elif learns_weights:
            rows = indptr, indices, weights
            over_rows(_backward_linear, indptr, h, *rows, h, t, q, grad_h, grad_weights)
        else:
            grad_h = Csr.of(indptr, indices, weights).packed_product(t)  # M = w
    grad_y += grad_h
    return Gradients(grad_y, math.log(2) / 4 * p_terms.sum(), grad_weights, grad_fidelity)


@kernel
def _copy_rows(lengths: Array, starts: Array, values: Array, places: Array, out: Array) -> None:
    """Copy each row from its start in `values` to its place in `out`."""
    for i in range(len(lengths)):
        for k in range(np.uintp(lengths[i])):
            out[places[i] + k] = values[starts[i] + k]


@kernel
def _step(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    weights: Array,
    fidelity: Array,
    y: Array,
    p: float,
    eps: float,
    h: Array,
    out: Array,
    gamma: Array,
    kept_m: Array,
    rate: Array,
    m_log_r: Array,
    m_slope: Array,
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
        _weight_slopes(m, squares, p, eps, m_slope[first:last])
        for k in range(len(w)):
            m[k] *= w[k]
        if keeps:
            _prepare_backward(w, m, p, eps, squares, m_log_r[first:last])
        for i in range(start, end):
            phi = fidelity[np.uintp(i)]
            for block in range(n_blocks(h)):
                m_sum, h_sum = _sums_around(indptr, indices, m, first, h, i, block)
                gamma_i = 1 / (m_sum + phi)
                gamma[np.uintp(i)] = gamma_i
                store(out, i, block, gamma_i * h_sum + gamma_i * phi * load(y, i, block))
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
def _weight_slopes(powers: Array, squares: Array, p: float, eps: float, out: Array) -> None:
    """Fill `out` with ½ ∂M/∂w, from the powers r^((p-2)/2). It is finite where w is zero."""
    real = out.dtype.type
    half, exponent, eps_squared = real(0.5), real(p / 2 - 1), real(eps * eps)
    for k in range(len(out)):
        share = squares[k] / (squares[k] + eps_squared)
        out[k] = half * (powers[k] + powers[k] * exponent * share)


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
    fidelity: Array,
    y: Array,
    out: Array,
    gamma: Array,
    grad_out: Array,
    t: Array,
    q: Array,
    grad_y: Array,
    grad_fidelity: Array,
) -> None:
    """Set t and q, and add this step's part to ∂loss/∂y and ∂loss/∂φ.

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
            store(grad_y, i, block, load(grad_y, i, block) + fidelity[node] * t_i)
            along_out = along_out + t_i * out_i
            towards_y = towards_y + t_i * (load(y, i, block) - out_i)
        q[node] = per_lane * total(along_out)
        grad_fidelity[node] += total(towards_y)


@kernel
def _backward_edges(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    m: Array,
    rate: Array,
    m_log_r: Array,
    m_slope: Array,
    h: Array,
    t: Array,
    q: Array,
    grad_h: Array,
    p_terms: Array,
    grad_weights: Array,
) -> None:
    """Set ∂loss/∂h, and add to ∂loss/∂w and to each node's term of ∂loss/∂p if they are wanted.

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
            if len(m_slope):
                through_w = grad_m * load_quad(m_slope, k)
                store_quad(grad_weights, k, load_quad(grad_weights, k) + through_w)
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


@kernel
def _backward_linear(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    weights: Array,
    h: Array,
    t: Array,
    q: Array,
    grad_h: Array,
    grad_weights: Array,
) -> None:
    """Set ∂loss/∂h and add to ∂loss/∂w at p = 2, where M = w.

    Only the sum over an edge's two entries counts. So each takes the part ⟨h_i, t_j⟩ - q_i of
    ∂loss/∂M, which needs no more of a neighbour than ∂loss/∂h does. The array `q` holds -q_i.
    """
    for i in range(start, stop):
        ahead = _lookahead(t, indices, indptr[np.uintp(i + 1)])
        for block in range(n_blocks(h)):
            h_i, through_h = load(h, i, block), zero(t)
            q_i = (0 if block else q[np.uintp(i)]) + zero(h)
            for k in quads(indptr, i):
                if ahead:
                    _prefetch_quad(t, indices, k + ahead)
                a, b, c, d = neighbours = four(indices, k)
                through_h = through_h + _combined(four(weights, k), t, neighbours, block, zero(t))
                to_a, to_b = q_i + h_i * load(t, a, block), q_i + h_i * load(t, b, block)
                to_c, to_d = q_i + h_i * load(t, c, block), q_i + h_i * load(t, d, block)
                parts = totals(to_a, to_b, to_c, to_d)
                store_quad(grad_weights, k, load_quad(grad_weights, k) + parts)
            store(grad_h, i, block, through_h)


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
