"""Eigenpairs of each connected component: densely in batches, or by iteration if it is large."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._linalg import (
    graded_eigenpairs,
    highest_eigenvectors,
    is_uneven,
    lowest_eigenvectors,
    permuted,
    resolve_light_rows,
    rows_of_entries,
)
from gsp._util.limits import check_memory
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.calculus import Matrix, Operator, blocks_of, is_laplacian, root_masses
from gsp.graphs import Components, Graph
from gsp.spectral import _semi_definite
from gsp.spectral._reordered import DENSE_EIGH_NODES
from gsp.spectral._rounding import LOST, ROUNDING, is_graded

ASK_FOR_FEWER = (
    "Ask for fewer pairs with k, or use apply_filter and spectral_density, which need none."
)

_DENSE_SHARE = 8  # a dense solver is quicker when more than one pair in so many is wanted
_BATCH_ENTRIES = 2**20  # in the dense matrices of one batch: enough to amortise a call to LAPACK
_SAME = 1e-14  # the ends of a rigid edge differ by rounding, which its weight must not magnify
_GRADED_ROUNDING = 1e-14  # of the graded solver, relative to each eigenvalue


class Batch(NamedTuple):
    """The j wanted pairs of each of m components that have s nodes."""

    rows: Array  # (m, s)
    values: Array  # (m, j)
    vectors: Array  # (m, s, j)
    rounding: Array  # (m, j): how far rounding may have moved each value


def component_pairs(
    graph: Graph | Operator,
    matrix: Matrix,
    form: Normalization,
    k: int,
    largest: bool = False,
    rtol: float = 1e-10,
    maxiter: int = 1,
) -> Iterator[Batch]:
    """The pairs of each component that could be among the k wanted of a symmetric form."""
    components = blocks_of(graph)
    n_components = len(components.sizes)
    if n_components > 1:
        matrix = permuted(matrix, components.order)
    null_vector = root_masses(graph, form) if is_laplacian(graph) else None
    # At the low end of a Laplacian, every other component takes one of the k places for its zero.
    most = k if largest or null_vector is None else max(k - (n_components - 1), 1)
    for start, count, size in progress(_batches(components), "Components"):
        span = slice(start, start + count * size)
        rows = components.order[span].reshape(count, size)
        null = None if null_vector is None else _unit_rows(null_vector[rows])[:, :, None]
        wanted = min(most, size)
        if wanted == 1 and not largest and null is not None:
            yield Batch(rows, np.zeros((count, 1)), null, np.zeros((count, 1)))
        elif size <= max(DENSE_EIGH_NODES, _DENSE_SHARE * wanted):
            yield _dense_batch(rows, _block(matrix, span), null, wanted, largest)
        else:
            what = f"{wanted:,} eigenvectors of {size:,} nodes"
            check_memory(80 * size * wanted, what, ASK_FOR_FEWER)
            request = wanted, largest, rtol, maxiter
            for i in range(count):
                block = _block(matrix, slice(start + i * size, start + (i + 1) * size))
                if null is None:
                    values, vectors, rounding = _semi_definite.some_pairs(block, *request)
                else:
                    values, vectors, rounding = _some_pairs(block, null[i], *request)
                yield Batch(rows[i, None], values[None], vectors[None], rounding[None])


def at_every_node(
    batch: Batch, graph: Graph | Operator, matrix: Matrix, form: Normalization
) -> Batch:
    """The same pairs, with vectors that stay right when they are divided by the root masses."""
    roots = root_masses(graph, form)[batch.rows]
    uneven = np.flatnonzero(is_uneven(roots))
    if not (uneven.size and sp.issparse(matrix)):  # teleportation gives every node some mass
        return batch
    vectors = batch.vectors.copy()
    for i in uneven:
        block = matrix[batch.rows[i]][:, batch.rows[i]]
        vectors[i] = resolve_light_rows(block, roots[i], batch.values[i], vectors[i])
    return batch._replace(vectors=vectors)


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


def _block(matrix: Matrix, span: slice) -> Matrix:
    is_whole = span.stop - span.start == matrix.shape[0]
    return matrix if is_whole else matrix[span, span]


def _unit_rows(rows: Array) -> Array:
    rows = rows / rows.max(axis=1, keepdims=True)  # so that the squares cannot overflow
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _dense_batch(rows: Array, blocks: Matrix, null: Array | None, k: int, largest: bool) -> Batch:
    count, size = rows.shape
    check_memory(40 * count * size**2, f"The spectrum of {size:,} connected nodes", ASK_FOR_FEWER)
    if null is None:
        values, vectors, rounding = _semi_definite.all_pairs(_stacked(blocks, size))
    else:
        values, vectors, rounding = _all_pairs(blocks, null)
    kept = slice(size - k, size) if largest else slice(k)
    vectors = np.ascontiguousarray(vectors[:, :, kept])
    return Batch(rows, values[:, kept], vectors, rounding[:, kept])


def _stacked(blocks: Matrix, size: int) -> Array:
    """The blocks along a matrix's diagonal, as a dense (count, size, size) array."""
    if blocks.shape[0] == size:
        return blocks.toarray()[None]
    stack = np.zeros((blocks.shape[0], size))
    stack[rows_of_entries(blocks.indptr), blocks.indices % size] = blocks.data
    return stack.reshape(-1, size, size)


def _all_pairs(blocks: sp.csr_array, null: Array) -> tuple[Array, Array, Array]:
    """The values, vectors and the values' rounding, for each block of a scaled Laplacian."""
    size = null.shape[1]
    stack = _stacked(blocks, size)
    # Pushed below zero, the null vector cannot mix with those of tiny eigenvalues.
    highest = stack.max(axis=(1, 2), keepdims=True)
    stack -= highest * null * null.mT
    values, vectors = np.linalg.eigh(stack)
    graded = is_graded(values)
    for i in np.flatnonzero(graded):
        own = _block(blocks, slice(i * size, (i + 1) * size)).toarray()
        values[i, 1:], vectors[i, :, 1:] = graded_eigenpairs(own, null[i, :, 0])
    values = np.minimum(_positive(values), 2 * highest[:, 0])  # Gershgorin's bound
    rounding = np.where(graded[:, None], _GRADED_ROUNDING * values, ROUNDING * values[:, -1:])
    values[:, 0] = rounding[:, 0] = 0  # the null vector is written down
    vectors[:, :, :1] = null
    return values, vectors, rounding


def _some_pairs(
    block: sp.csr_array, null: Array, k: int, largest: bool, rtol: float, maxiter: int
) -> tuple[Array, Array, Array]:
    """The same for k pairs at one end of the spectrum of a large block."""
    ceiling = 2 * block.diagonal().max()
    scaled = block / ceiling  # its spectrum lies in [0, 1]
    rounding = np.full(k, ROUNDING * ceiling)
    if largest:
        vectors = highest_eigenvectors(scaled, k, rtol, maxiter)
        return _rayleigh_quotients(block, null, vectors), vectors, rounding
    vectors = lowest_eigenvectors(scaled, k - 1, null, rtol, maxiter)
    values = np.r_[0, _rayleigh_quotients(block, null, vectors)]
    return values, np.hstack([null, vectors]), rounding


def _rayleigh_quotients(matrix: sp.csr_array, null: Array, vectors: Array) -> Array:
    """uᵀAu. Where that is lost to cancellation, it is summed as squared differences on edges."""
    values = np.einsum("ij,ij->j", vectors, matrix @ vectors)
    ceiling = 2 * matrix.diagonal().max()
    lost = np.flatnonzero(values < LOST * ceiling)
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
