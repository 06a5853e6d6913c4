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
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import load, n_blocks, prefetch, store, total, zero
from gsp._kernels.layout import empty_like, pack, unpack
from gsp._kernels.powers import log2, smoothed_powers
from gsp._kernels.products import Csr, entries, lookahead
from gsp._kernels.stencil import run_capacity, run_end
from gsp._kernels.threads import over_rows
from gsp._typing import Array

_WINDOW = 4096  # nodes


class Network:
    """A graph's weights in compressed rows, zero on self-loops, and its positive degrees.

    The nodes are renumbered by a permutation Π, which sorts them by the length of their rows: the
    CPU then predicts where each row ends. It sorts within windows, to keep close nodes close.
    """

    def __init__(self, indptr: Array, indices: Array, weights: Array, degrees: Array) -> None:
        n = len(degrees)
        signed = f"i{indptr.itemsize}"  # SciPy takes no unsigned indices
        counting = np.arange(n + 1, dtype=signed)
        old = np.lexsort((np.diff(indptr), counting[:n] // _WINDOW)).astype(signed)  # of each row
        new = np.empty_like(old)  # of each node
        new[old] = counting[:n]
        matrix = sp.csr_array((weights, indices.view(signed), indptr.view(signed)), shape=(n, n))
        rows = matrix[old]
        self.matrix = Csr.of(rows.indptr, new[rows.indices], rows.data)
        self.weights = self.matrix.data
        self.degrees = degrees[old]

        root = np.sqrt(degrees).astype(weights.dtype)
        self.to_h = Csr.of(counting, old, 1 / root[old])  # Π D^(-1/2)
        self.to_f = Csr.of(counting, new, root)  # its inverse
        self.to_grad_h = Csr.of(counting, old, root[old])  # their transposes
        self.to_grad_f = Csr.of(counting, new, 1 / root)


class Step(NamedTuple):
    """What the backward pass needs of a step. Signals are packed. A linear step keeps no entry."""

    h: Array
    squares: Array  # w ‖h_j - h_i‖² on each entry
    m: Array  # empty where it is not kept
    gamma: Array
    out: Array


class Gradients(NamedTuple):
    """The result of the backward pass. That for p is taken at a fixed κ."""

    x: Array
    p: float | None
    kappa: float


def forward(
    network: Network,
    f: Array,
    x: Array,
    p: float,
    kappa: float,
    eps: float,
    buffers: Iterable[Array],
    trail: list[Step] | None = None,
    learns_p: bool = False,
) -> Array:
    """From the state f, take a step for each buffer of one number per entry. `trail` gets them."""
    matrix = network.matrix
    y = _enter(network.to_h, x)
    h = y if f is x else _enter(network.to_h, f)
    keeps_m = trail is not None and (p != 2 or learns_p)
    for squares in buffers:
        m = np.empty(len(squares) if keeps_m else 0, h.dtype)
        step = Step(h, squares, m, np.empty(len(h), h.dtype), empty_like(h))
        over_rows(_step, matrix.indptr, h, *matrix, network.degrees, y, p, kappa, eps, *step)
        h = step.out
        if trail is not None:
            trail.append(step)
    return _leave(network.to_f, h, x)


def backward(
    network: Network,
    trail: list[Step],
    grad: Array,
    p: float,
    kappa: float,
    eps: float,
    learns_p: bool = False,
) -> Gradients:
    """The gradients, given that for the result of `forward` from the state f = x."""
    matrix = network.matrix
    y = trail[0].h
    grad_h = _enter(network.to_grad_h, grad)
    t = empty_like(grad_h)
    q = np.empty(len(grad), grad_h.dtype)
    grad_y = empty_like(grad_h)
    grad_y.fill(0)
    kappa_terms = np.zeros(len(grad))
    p_terms = np.empty(len(network.weights) if learns_p else 0, grad_h.dtype)
    grad_p = 0.0
    for h, squares, m, gamma, out in reversed(trail):
        nodes = network.degrees, y, out, gamma, grad_h, kappa
        over_rows(_backward_nodes, matrix.indptr, h, *nodes, t, q, grad_y, kappa_terms)
        if p == 2 and not learns_p:  # M = w
            grad_h = matrix.packed_product(t)
        else:
            edges = *matrix, squares, m
            over_rows(_backward_edges, matrix.indptr, h, *edges, h, t, q, p, eps, grad_h, p_terms)
        if learns_p:
            _times_log2(p_terms, squares, eps)
            grad_p += math.log(2) / 4 * float(p_terms.sum())
    grad_y += grad_h
    grad_x = _leave(network.to_grad_f, grad_y, grad)
    return Gradients(grad_x, grad_p if learns_p else None, float(kappa_terms.sum()))


def _enter(change: Csr, x: Array) -> Array:
    """A signal in the kernels' variables, precision and layout."""
    return change.packed_product(pack(x.astype(change.data.dtype, copy=False)))


def _leave(change: Csr, packed: Array, like: Array) -> Array:
    return unpack(change.packed_product(packed), like).astype(like.dtype, copy=False)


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
    squares: Array,
    kept: Array,
    gamma: Array,
    out: Array,
) -> None:
    """A step for these rows, in runs that stay in cache: r, then M, then the weighted means."""
    scratch = np.empty(run_capacity(indptr, start, stop), h.dtype)
    while start < stop:
        end = run_end(indptr, start, stop)
        first = indptr[start]
        count = np.intp(indptr[end] - first)
        m = kept[first:] if len(kept) else scratch
        if p != 2 or len(kept):  # else every power is 1
            _distances(indptr, indices, h, start, end, squares)
            for k in range(count):
                squares[first + k] *= weights[first + k]
        smoothed_powers(squares[first:], count, eps, p, m)
        for k in range(count):
            m[k] *= weights[first + k]
        for i in range(start, end):
            for block in range(n_blocks(h)):
                # Two sums take turns, as in the sparse product.
                m_sum = m_other = h.dtype.type(0)
                h_sum = h_other = zero(h)
                for k in entries(indptr, i):
                    m_sum, m_other = m_other, m_sum + m[k - first]
                    h_sum, h_other = h_other, h_sum + m[k - first] * load(h, indices[k], block)
                fidelity = kappa * degrees[i]
                gamma_i = 1 / (m_sum + m_other + fidelity)
                gamma[i] = gamma_i
                from_source = gamma_i * fidelity * load(y, i, block)
                store(out, i, block, gamma_i * (h_sum + h_other) + from_source)
        start = end


@inlined
def _distances(indptr: Array, indices: Array, h: Array, start: int, end: int, out: Array) -> None:
    """‖h_j - h_i‖² on each entry of a run."""
    ahead = lookahead(h, indices, indptr[end])
    for i in range(start, end):
        h_i = load(h, i, 0)
        for k in entries(indptr, i):
            for block in range(n_blocks(h) if ahead else 0):
                prefetch(h, indices[np.uintp(k) + ahead], block)
            g = load(h, indices[k], 0) - h_i
            acc = g * g
            for block in range(1, n_blocks(h)):
                g = load(h, indices[k], block) - load(h, i, block)
                acc = acc + g * g
            out[k] = total(acc)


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
    """Set t and q, and add this step's part to ∂loss/∂y and to each node's term of ∂loss/∂κ."""
    for i in range(start, stop):
        along_out = towards_y = zero(out)
        for block in range(n_blocks(out)):
            t_i, out_i = gamma[i] * load(grad_out, i, block), load(out, i, block)
            store(t, i, block, t_i)
            store(grad_y, i, block, load(grad_y, i, block) + kappa * degrees[i] * t_i)
            along_out = along_out + t_i * out_i
            towards_y = towards_y + t_i * (load(y, i, block) - out_i)
        q[i] = total(along_out)
        kappa_terms[i] += degrees[i] * total(towards_y)


@kernel
def _backward_edges(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    weights: Array,
    squares: Array,
    m: Array,
    h: Array,
    t: Array,
    q: Array,
    p: float,
    eps: float,
    grad_h: Array,
    grad_log_m: Array,
) -> None:
    """Set ∂loss/∂h, and M ∂loss/∂M unless its array is empty.

    The first block is summed in registers, and any others in `grad_h`.
    """
    two_minus_p = h.dtype.type(2 - p)
    eps_squared = h.dtype.type(eps * eps)
    for i in range(start, stop):
        h_i, t_i, q_i = load(h, i, 0), load(t, i, 0), q[np.uintp(i)]
        ahead = lookahead(h, indices, indptr[np.uintp(i + 1)])
        through_h = through_m = zero(h)
        for block in range(1, n_blocks(h)):
            store(grad_h, i, block, zero(h))
        for k in entries(indptr, i):
            for block in range(n_blocks(h) if ahead else 0):
                prefetch(h, indices[np.uintp(k) + ahead], block)
                prefetch(t, indices[np.uintp(k) + ahead], block)
            j = indices[k]
            dot = t_i * load(h, j, 0) + h_i * load(t, j, 0)
            for block in range(1, n_blocks(h)):
                dot = dot + load(t, i, block) * load(h, j, block)
                dot = dot + load(h, i, block) * load(t, j, block)
            m_k = m[k]
            grad_m = total(dot) - (q_i + q[j])
            if len(grad_log_m):
                grad_log_m[k] = m_k * grad_m
            # In this order, because M/r alone may overflow.
            slope = two_minus_p * m_k * grad_m * (weights[k] / (squares[k] + eps_squared))
            through_h = through_h + m_k * load(t, j, 0)
            through_m = through_m + slope * (load(h, j, 0) - h_i)
            for block in range(1, n_blocks(h)):
                term = m_k * load(t, j, block) + slope * (load(h, j, block) - load(h, i, block))
                store(grad_h, i, block, load(grad_h, i, block) + term)
        store(grad_h, i, 0, through_h + through_m)


@kernel
def _times_log2(values: Array, squares: Array, eps: float) -> None:
    """Multiply the value on each entry by log₂ r."""
    eps_squared = values.dtype.type(eps * eps)
    for k in range(len(values)):
        values[k] *= log2(squares[k] + eps_squared)
