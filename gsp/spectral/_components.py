"""Eigenpairs of each connected component: densely in batches, or by iteration if it is large."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._limits import check_memory
from gsp._linalg import (
    graded_eigenpairs,
    highest_eigenvectors,
    is_uneven,
    lowest_eigenvectors,
    permuted,
    resolve_light_rows,
    rows_of_entries,
)
from gsp._progress import progress
from gsp._typing import Array, Normalization
from gsp.calculus import node_scaling
from gsp.graphs import Components, Graph, components_of
from gsp.spectral._reordered import DENSE_EIGH_NODES

ASK_FOR_FEWER = (
    "Ask for fewer pairs with k, or use apply_filter and spectral_density, which need none."
)

_DENSE_SHARE = 8  # a dense solver is quicker when more than one pair in so many is wanted
_BATCH_ENTRIES = 2**20  # in the dense matrices of one batch: enough to amortise a call to LAPACK
_GRADED_NODES = 500  # up to here, eigenvalues can be had to their own precision, in about a second
_LOST = 1e-7  # an eigenvalue below this share of the largest has lost half its digits to rounding
_ROUNDING = 4 * np.finfo(float).eps  # of a dense solver, relative to the largest eigenvalue
_SAME = 1e-14  # the ends of a rigid edge differ by rounding, which its weight must not magnify
_GRADED_ROUNDING = 1e-14  # of the graded solver, relative to each eigenvalue


class Batch(NamedTuple):
    """The j wanted pairs of each of m components that have s nodes."""

    rows: Array  # (m, s)
    values: Array  # (m, j)
    vectors: Array  # (m, s, j)


def component_pairs(
    graph: Graph,
    matrix: sp.csr_array,
    form: Normalization,
    k: int,
    largest: bool = False,
    rtol: float = 1e-10,
    maxiter: int = 1,
) -> Iterator[Batch]:
    """The pairs of each component that could be among the k wanted of the graph's Laplacian."""
    components = components_of(graph)
    n_components = len(components.sizes)
    if n_components > 1:
        matrix = permuted(matrix, components.order)
    null_vector = 1 / node_scaling(graph, form)
    # At the low end, every other component takes one of the k places for its zero.
    most = k if largest else max(k - (n_components - 1), 1)
    for start, count, size in progress(_batches(components), "Components"):
        span = slice(start, start + count * size)
        rows = components.order[span].reshape(count, size)
        null = _unit_rows(null_vector[rows])[:, :, None]
        wanted = min(most, size)
        if wanted == 1 and not largest:
            yield Batch(rows, np.zeros((count, 1)), null)
        elif size <= max(DENSE_EIGH_NODES, _DENSE_SHARE * wanted):
            yield Batch(rows, *_dense_pairs(_block(matrix, span), null, wanted, largest))
        else:
            for i in range(count):
                block = _block(matrix, slice(start + i * size, start + (i + 1) * size))
                values, vectors = _sparse_pairs(block, null[i], wanted, largest, rtol, maxiter)
                yield Batch(rows[i, None], values[None], vectors[None])


def at_every_node(batch: Batch, graph: Graph, matrix: sp.csr_array, form: Normalization) -> Batch:
    """The same pairs, with vectors that stay right when they are divided by the null vector."""
    null = 1 / node_scaling(graph, form)[batch.rows]
    uneven = np.flatnonzero(is_uneven(null))
    if not uneven.size:
        return batch
    vectors = batch.vectors.copy()
    for i in uneven:
        block = matrix[batch.rows[i]][:, batch.rows[i]]
        vectors[i] = resolve_light_rows(block, null[i], batch.values[i], vectors[i])
    return batch._replace(vectors=vectors)


def rounding_of(values: Array) -> Array:
    """How far each value of some components' full spectra, of shape (m, s), may be off."""
    rounding = np.where(
        _is_graded(values)[:, None], _GRADED_ROUNDING * values, _ROUNDING * values[:, -1:]
    )
    rounding[:, 0] = 0  # the null vector was written down
    return rounding


def _is_graded(values: Array) -> Array:
    """Whether each of some full spectra, of shape (m, s), is one for the graded solver."""
    count, size = values.shape
    if not 2 < size <= _GRADED_NODES:
        return np.zeros(count, bool)
    return values[:, 1] < _LOST * values[:, -1]


def _batches(components: Components) -> list[tuple[int, int, int]]:
    """The first row, number and size of runs of equally large components."""
    sizes, starts = components.sizes, components.starts
    new_size = np.flatnonzero(np.diff(sizes, prepend=0)).tolist()
    batches = []
    for first, last in pairwise([*new_size, len(sizes)]):
        size = int(sizes[first])
        most = max(1, _BATCH_ENTRIES // size**2)
        batches += [(int(starts[i]), min(most, last - i), size) for i in range(first, last, most)]
    return batches


def _block(matrix: sp.csr_array, span: slice) -> sp.csr_array:
    is_whole = span.stop - span.start == matrix.shape[0]
    return matrix if is_whole else matrix[span, span]


def _unit_rows(rows: Array) -> Array:
    rows = rows / rows.max(axis=1, keepdims=True)  # so that the squares cannot overflow
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _dense_pairs(block: sp.csr_array, null: Array, k: int, largest: bool) -> tuple[Array, Array]:
    count, size, _ = null.shape
    check_memory(40 * count * size**2, f"The spectrum of {size:,} connected nodes", ASK_FOR_FEWER)
    stack = np.zeros((count, size, size))
    stack.reshape(-1, size)[rows_of_entries(block.indptr), block.indices % size] = block.data
    # Pushed below zero, the null vector cannot mix with those of tiny eigenvalues.
    highest = stack.max(axis=(1, 2), keepdims=True)
    stack -= highest * null * null.mT
    values, vectors = np.linalg.eigh(stack)
    for i in np.flatnonzero(_is_graded(values)):
        own = _block(block, slice(i * size, (i + 1) * size)).toarray()
        values[i, 1:], vectors[i, :, 1:] = graded_eigenpairs(own, null[i, :, 0])
    values = np.minimum(_positive(values), 2 * highest[:, 0])  # Gershgorin's bound
    values[:, 0] = 0
    vectors[:, :, :1] = null
    kept = slice(size - k, size) if largest else slice(k)
    return values[:, kept], np.ascontiguousarray(vectors[:, :, kept])


def _sparse_pairs(
    block: sp.csr_array, null: Array, k: int, largest: bool, rtol: float, maxiter: int
) -> tuple[Array, Array]:
    check_memory(80 * len(null) * k, f"{k:,} eigenvectors of {len(null):,} nodes", ASK_FOR_FEWER)
    scaled = block / (2 * block.diagonal().max())  # its spectrum lies in [0, 1]
    if largest:
        vectors = highest_eigenvectors(scaled, k, rtol, maxiter)
        return _rayleigh_quotients(block, null, vectors), vectors
    vectors = lowest_eigenvectors(scaled, k - 1, null, rtol, maxiter)
    return np.r_[0, _rayleigh_quotients(block, null, vectors)], np.hstack([null, vectors])


def _rayleigh_quotients(matrix: sp.csr_array, null: Array, vectors: Array) -> Array:
    """uᵀAu. Where that is lost to cancellation, it is summed as squared differences on edges."""
    values = np.einsum("ij,ij->j", vectors, matrix @ vectors)
    ceiling = 2 * matrix.diagonal().max()
    lost = np.flatnonzero(values < _LOST * ceiling)
    if lost.size:
        edges = sp.triu(matrix, 1)
        balance = np.sqrt(null[edges.row, 0]) / np.sqrt(null[edges.col, 0])
        for j in lost:
            near = vectors[edges.row, j] / balance
            differences = near - vectors[edges.col, j] * balance
            differences[abs(differences) <= _SAME * abs(near)] = 0
            values[j] = np.sum((np.sqrt(-edges.data) * differences) ** 2)
    return np.minimum(_positive(values), ceiling)


def _positive(values: Array) -> Array:
    """Only null vectors have the eigenvalue zero, whatever rounding says."""
    return np.maximum(values, np.finfo(float).tiny)
