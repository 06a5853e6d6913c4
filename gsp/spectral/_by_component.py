"""Eigenpairs of each connected component: densely in batches, or by iteration if it is large."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._linalg import (
    HALF_PRECISION,
    ROUNDING,
    EdgeList,
    Pairs,
    ScaledMatrix,
    has_wide_range,
    laplacian_pairs,
    lowest_eigenvectors,
    on_kernels,
    permuted,
    refined_eigenvectors,
    rounding_of_entries,
    rows_of_entries,
    semi_definite_pairs,
    within_bounds,
)
from gsp._util.limits import check_memory, warn
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.calculus import Matrix, Operator, is_laplacian, root_masses
from gsp.graphs import Components, Graph, components_of
from gsp.spectral._bound import DENSE_EIGH_NODES

ASK_FOR_FEWER = (
    "Ask for fewer pairs with k, or use apply_filter and spectral_density, which need none."
)

_DENSE_SHARE = 8  # a dense solver is faster when more than one pair in so many is wanted
_BATCH_ENTRIES = 2**20  # in the dense matrices of one batch: enough to amortise a call to LAPACK
_SAME = 1e-14  # the ends of a very heavy edge differ by rounding, which its weight must not magnify
_NEGATIVE = 1e-10  # of the largest eigenvalue: no rounding makes one so negative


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
    maxiter: int = 500,
    report: Callable[[str], None] = warn,
) -> Iterator[Batch]:
    """The pairs of each component that could be among the k wanted of a symmetric form."""
    components = components_of(graph)
    n_components = len(components.sizes)
    if n_components > 1:
        matrix = permuted(matrix, components.order)
    null_vector = root_masses(graph, form) if is_laplacian(graph) else None
    # At the low end of a Laplacian, every other component takes one of the k places for its zero.
    most = k if largest or null_vector is None else max(k - (n_components - 1), 1)
    for start, count, size in progress(_batches(components), "Components"):
        span = slice(start, start + count * size)
        rows = components.order[span].reshape(count, size)
        null = None if null_vector is None else _unit_rows(null_vector[rows])
        wanted = min(most, size)
        if wanted == 1 and not largest and null is not None:
            yield Batch(rows, np.zeros((count, 1)), null[:, :, None], np.zeros((count, 1)))
        elif size <= max(DENSE_EIGH_NODES, _DENSE_SHARE * wanted):
            yield _dense_batch(rows, _block(matrix, span), null, wanted, largest)
        else:
            what = f"{wanted:,} eigenvectors of {size:,} nodes"
            check_memory(80 * size * wanted, what, ASK_FOR_FEWER)
            for i in range(count):
                block = _block(matrix, slice(start + i * size, start + (i + 1) * size))
                own_null = None if null is None else null[i]
                scaled, ceiling = _scaled(block, own_null)
                # The residuals are checked against twice the diagonal, which may be less.
                aim = rtol * min(2 * block.diagonal().max() / ceiling, 1)
                scaled = scaled.reflected() if largest else scaled
                vectors = lowest_eigenvectors(scaled, wanted, aim, maxiter, report)
                if own_null is None:
                    pairs = _semi_definite_quotients(block, vectors, ceiling)
                else:
                    pairs = _laplacian_quotients(block, vectors, ceiling, own_null, largest)
                yield Batch(rows[i, None], *(part[None] for part in pairs))


def at_every_node(
    batch: Batch, graph: Graph | Operator, matrix: Matrix, form: Normalization
) -> Batch:
    """The same pairs, with vectors that stay right when they are divided by the root masses."""
    roots = root_masses(graph, form)[batch.rows]
    wide = has_wide_range(roots).nonzero()[0]
    if not (wide.size and sp.issparse(matrix)):  # teleportation gives every node some mass
        return batch
    vectors = batch.vectors.copy()
    for i in wide:
        block = matrix[batch.rows[i]][:, batch.rows[i]]
        vectors[i] = refined_eigenvectors(block, roots[i], batch.values[i], vectors[i])
    return batch._replace(vectors=vectors)


def _batches(components: Components) -> list[tuple[int, int, int]]:
    """The first row, number and size of runs of equally large components."""
    sizes, starts = components.sizes, components.starts
    if len(sizes) <= 1:
        return [(0, 1, size) for size in sizes.tolist()]
    changes = (sizes[1:] != sizes[:-1]).nonzero()[0] + 1
    batches = []
    for first, last in pairwise([0, *changes.tolist(), len(sizes)]):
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
    stack = _stacked(blocks, size)
    pairs = semi_definite_pairs(stack) if null is None else laplacian_pairs(stack, null)
    kept = slice(size - k, size) if largest else slice(k)
    return Batch(rows, *(np.ascontiguousarray(part[..., kept]) for part in pairs))


def _stacked(blocks: Matrix, size: int) -> Array:
    """The blocks along a matrix's diagonal, as a dense (count, size, size) array."""
    if blocks.shape[0] == size:
        return blocks.toarray()[None]
    stack = np.zeros((blocks.shape[0], size))
    stack[rows_of_entries(blocks.indptr), blocks.indices % size] = blocks.data
    return stack.reshape(-1, size, size)


def _scaled(matrix: Matrix, null: Array | None) -> tuple[ScaledMatrix, float]:
    """The matrix divided by a bound on its eigenvalues, and that bound."""
    ceiling = 2 * matrix.diagonal().max()
    if not sp.issparse(matrix):
        return ScaledMatrix(matrix.sparse / ceiling, matrix.pair / np.sqrt(ceiling)), ceiling
    if null is None:
        ceiling = abs(matrix).sum(axis=1).max()  # by Gershgorin
    return ScaledMatrix(matrix / ceiling, null=null), ceiling


def _laplacian_quotients(
    matrix: sp.csr_array, vectors: Array, ceiling: float, null: Array, largest: bool
) -> Pairs:
    """Eigenvectors of a connected Laplacian, with their Rayleigh quotients as the eigenvalues."""
    values = np.einsum("ij,ij->j", vectors, on_kernels(matrix) @ vectors)
    n_zeros = 0 if largest else 1
    for j in n_zeros + np.flatnonzero(values[n_zeros:] < HALF_PRECISION * ceiling):
        values[j] = _energy_on_edges(matrix, null, vectors[:, j])
    values = within_bounds(values, ceiling)
    values[:n_zeros] = 0
    return Pairs(values, vectors, np.full(len(values), ROUNDING * ceiling))


def _energy_on_edges(matrix: sp.csr_array, null: Array, u: Array) -> float:
    """uᵀAu as a sum of squared differences, which has no cancellation."""
    edges, entries = EdgeList.from_adjacency(matrix)
    balance = np.sqrt(null[edges.tail]) / np.sqrt(null[edges.head])
    at_tail = u[edges.tail] / balance
    differences = at_tail - u[edges.head] * balance
    differences[abs(differences) <= _SAME * abs(at_tail)] = 0
    return np.sum((np.sqrt(-entries) * differences) ** 2)


def _semi_definite_quotients(matrix: Matrix, vectors: Array, ceiling: float) -> Pairs:
    """The same for a matrix that is known only to be semi-definite."""
    values = np.einsum("ij,ij->j", vectors, matrix @ vectors)
    if values.min() < -_NEGATIVE * ceiling:
        raise ValueError(
            f"The Operator is not positive semi-definite: it has the eigenvalue {values.min():.3g}."
        )
    return Pairs(
        values, vectors, rounding_of_entries(matrix.diagonal(), vectors)
    ).with_exact_zeros()
