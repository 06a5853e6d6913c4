"""The sparse factorisation A = L D Lᵀ, without pivoting and a column of L at a time.

Row i of L holds the paths of the elimination tree from i's earlier neighbours to i, so the pattern
of the factor is known before any of it is computed. A *supernode* is a run of columns that have the
same rows below it. They share one list of those rows, and update a later column together, in dense
loops (Ng and Peyton, 1993).

For a Laplacian plus a diagonal, a pivot is not found by subtracting from the diagonal. It is the
sum of the node's remaining weights and its link to the ground (Grassmann, Taksar and Heyman, 1985).
Every entry of the factor is then right to rounding, for weights of any range.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import load, store, zero
from gsp._kernels.products import Csr
from gsp._util.typing import Array

_EPS = float(np.finfo(np.float64).eps)
_OPERATIONS_PER_CALL = 1e9  # a fraction of a second, after which Ctrl-C is heard


class Tree(NamedTuple):
    """A matrix with its elimination tree, and the size of each column of L below the diagonal."""

    matrix: Csr
    parents: Array
    sizes: Array

    @classmethod
    def within(cls, matrix: Csr, limit: int) -> Self | None:
        """The tree, unless L has more than so many entries. Counting them stops there."""
        parents, sizes = (np.full(len(matrix.indptr) - 1, value, np.int64) for value in (-1, 0))
        fits = _grow(matrix.indptr, matrix.indices, limit, parents, sizes, parents.copy())
        return cls(matrix, parents, sizes) if fits else None


class Factor(NamedTuple):
    """L in compressed columns, without its diagonal of ones, and the diagonal of D.

    The rows of column j are the last ``starts[j + 1] - starts[j]`` of ``rows[: row_ends[j]]``.
    """

    starts: Array
    row_ends: Array
    rows: Array
    values: Array
    pivots: Array

    @classmethod
    def of(
        cls,
        tree: Tree,
        ground: Array | None = None,
        watch: Callable[[list[tuple[int, int]]], Iterable[tuple[int, int]]] = iter,
    ) -> Self:
        """Factorise a positive definite matrix. For a Laplacian, give its added diagonal.

        The Laplacian's own diagonal is then not read. The spans of columns pass through `watch`.
        """
        matrix, parents, sizes = tree
        n = len(sizes)
        continues = np.r_[False, (parents[:-1] == np.arange(1, n)) & (sizes[:-1] == sizes[1:] + 1)]
        firsts = np.maximum.accumulate(np.where(continues[:n], 0, np.arange(n)))
        row_ends = np.cumsum(np.where(continues[:n], 0, sizes))
        rows = np.empty(row_ends.max(initial=0), matrix.indices.dtype)
        lasts = np.cumsum(np.bincount(firsts, minlength=n))[firsts] - 1
        paths = parents, firsts, lasts, np.full(n, -1)
        _find_rows(matrix.indptr, matrix.indices, *paths, row_ends - sizes, rows)

        factor = cls(np.r_[0, sizes.cumsum()], row_ends, rows, np.empty(sizes.sum()), np.empty(n))
        ground = np.empty(0) if ground is None else ground.copy()
        waiting = _Waiting(np.full(n, -1), np.full(n, -1), np.zeros(n, np.int64))
        scratch = np.zeros(n), np.empty(n)
        calls = np.cumsum(np.square(sizes, dtype=float)) // _OPERATIONS_PER_CALL
        limits = [0, *(np.flatnonzero(np.diff(calls)) + 1).tolist(), n]
        for span in watch(list(pairwise(limits))):
            _eliminate(*span, matrix, ground, firsts, lasts, factor, waiting, *scratch)
        return factor

    def substitute(self, packed: Array) -> Array:
        """Overwrite one packed block of channels b with A⁻¹ b, and return it."""
        _substitute(*self, packed)
        return packed


class _Waiting(NamedTuple):
    """Each finished supernode, named by its last column, waits for the next of its rows."""

    first: Array  # for each row, the head of a linked list
    following: Array
    n_rows_left: Array


@kernel
def _grow(
    indptr: Array, indices: Array, limit: int, parents: Array, sizes: Array, seen_by: Array
) -> bool:
    size = 0
    for i in range(len(parents)):
        for k in range(indptr[i], indptr[i + 1]):
            j = np.int64(indices[k])
            while j < i and seen_by[j] != i:
                if parents[j] < 0:
                    parents[j] = i
                seen_by[j] = i
                sizes[j] += 1
                size += 1
                j = parents[j]
        if size > limit:
            return False
    return True


@kernel
def _find_rows(
    indptr: Array,
    indices: Array,
    parents: Array,
    firsts: Array,
    lasts: Array,
    seen_by: Array,
    ends: Array,
    rows: Array,
) -> None:
    """Append each row i to the supernodes on its paths, so that every list of rows ascends."""
    for i in range(len(parents)):
        for k in range(indptr[i], indptr[i + 1]):
            j = np.int64(indices[k])
            while 0 <= j < i and seen_by[firsts[j]] != i:
                first = firsts[j]
                seen_by[first] = i
                rows[ends[first]] = i
                ends[first] += 1
                j = parents[lasts[j]]


@kernel
def _eliminate(
    start: int,
    stop: int,
    matrix: Csr,
    ground: Array,
    firsts: Array,
    lasts: Array,
    factor: Factor,
    waiting: _Waiting,
    column: Array,
    update: Array,
) -> None:
    """Compute some columns, each from the matrix and the earlier columns that have its row."""
    indptr, indices, data = matrix
    starts, row_ends, rows, values, pivots = factor
    is_laplacian = len(ground) > 0
    for j in range(start, stop):
        row_size = 0.0
        for k in range(indptr[j], indptr[j + 1]):
            row_size += abs(data[k])
            if indices[k] >= j:
                column[indices[k]] += data[k]

        size = starts[j + 1] - starts[j]
        if firsts[j] < j:
            _subtract_columns(factor, firsts[j], j, size + 1, column, update)
        last = waiting.first[j]
        while last >= 0:
            following, n_rows = waiting.following[last], waiting.n_rows_left[last]
            _subtract_columns(factor, firsts[last], last + 1, n_rows, column, update)
            _wait(factor, waiting, last, n_rows - 1)
            last = following

        own_rows = rows[row_ends[j] - size : row_ends[j]]
        own_values = values[starts[j] : starts[j + 1]]
        pivot = column[j]
        if is_laplacian:
            pivot = ground[j]
            for i in own_rows:
                pivot -= column[i]  # these entries are negative
        pivots[j] = pivot if pivot else _EPS * row_size  # as if rounding had gone the other way
        for k in range(size):
            own_values[k] = column[own_rows[k]] / pivots[j]
            column[own_rows[k]] = 0
            if is_laplacian:
                ground[own_rows[k]] -= own_values[k] * ground[j]
        if j == lasts[j]:
            _wait(factor, waiting, j, size)


@inlined
def _subtract_columns(
    factor: Factor, first: int, stop: int, n_rows: int, column: Array, update: Array
) -> None:
    """Subtract what the last rows of some columns of a supernode give the topmost row's column."""
    starts, row_ends, rows, values, pivots = factor
    for k in range(n_rows):
        update[k] = 0
    j = first
    while j + 4 <= stop:  # four at a time, to read and write the update less often
        a, b = values[starts[j + 1] - n_rows :], values[starts[j + 2] - n_rows :]
        c, d = values[starts[j + 3] - n_rows :], values[starts[j + 4] - n_rows :]
        by_a, by_b = a[0] * pivots[j], b[0] * pivots[j + 1]
        by_c, by_d = c[0] * pivots[j + 2], d[0] * pivots[j + 3]
        for k in range(n_rows):
            update[k] += (by_a * a[k] + by_b * b[k]) + (by_c * c[k] + by_d * d[k])
        j += 4
    while j < stop:
        a = values[starts[j + 1] - n_rows :]
        by_a = a[0] * pivots[j]
        for k in range(n_rows):
            update[k] += by_a * a[k]
        j += 1
    shared_rows = rows[row_ends[first] - n_rows :]
    for k in range(n_rows):
        column[shared_rows[k]] -= update[k]


@inlined
def _wait(factor: Factor, waiting: _Waiting, last: int, n_rows_left: int) -> None:
    if n_rows_left:
        row = factor.rows[factor.row_ends[last] - n_rows_left]
        waiting.n_rows_left[last] = n_rows_left
        waiting.following[last] = waiting.first[row]
        waiting.first[row] = last


@kernel
def _substitute(
    starts: Array, row_ends: Array, rows: Array, values: Array, pivots: Array, x: Array
) -> None:
    for j in range(len(x)):
        size = starts[j + 1] - starts[j]
        own_rows, own_values = np.uintp(row_ends[j] - size), np.uintp(starts[j])
        known = load(x, j, 0)
        for k in range(np.uintp(size)):
            i = rows[own_rows + k]
            store(x, i, 0, load(x, i, 0) - values[own_values + k] * known)
    for j in range(len(x) - 1, -1, -1):
        size = starts[j + 1] - starts[j]
        own_rows, own_values = np.uintp(row_ends[j] - size), np.uintp(starts[j])
        acc = other = zero(x)  # two sums take turns, so that no entry waits for the last
        for k in range(np.uintp(size)):
            acc, other = other, acc + values[own_values + k] * load(x, rows[own_rows + k], 0)
        store(x, j, 0, (1 / pivots[j]) * load(x, j, 0) - (acc + other))
