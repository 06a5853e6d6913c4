"""The sparse factorisation A = L D Lᵀ, without pivoting and a column of L at a time.

Row i of L holds the paths of the elimination tree from i's earlier neighbours to i, so the pattern
of the factor is known before any of it is computed.

For a Laplacian plus a diagonal, a pivot is not found by subtracting from the diagonal. It is the
sum of the node's remaining weights and its link to the ground (Grassmann, Taksar and Heyman, 1985).
Every entry of the factor is then right to rounding, for weights of any range.
"""

from typing import NamedTuple, Self

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import load, n_blocks, store
from gsp._kernels.layout import pack, unpack
from gsp._kernels.products import Csr
from gsp._typing import Array

_EPS = float(np.finfo(np.float64).eps)
_ONE = np.uint64(1)  # Numba would add a plain 1 to an unsigned index in floating point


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
    """L in compressed columns, without its diagonal of ones, and the diagonal of D."""

    starts: Array
    rows: Array
    values: Array
    pivots: Array

    @classmethod
    def of(cls, tree: Tree, ground: Array | None = None) -> Self:
        """Factorise a positive definite matrix. For a Laplacian, give its added diagonal."""
        n = len(tree.sizes)
        starts = np.r_[0, tree.sizes.cumsum()].astype(np.uint64)
        rows = np.empty(starts[-1], tree.matrix.indices.dtype)
        indptr, indices, _ = tree.matrix
        _find_rows(indptr, indices, tree.parents, starts[:-1].copy(), np.full(n, -1), rows)
        factor = cls(starts, rows, np.empty(len(rows)), np.empty(n))
        scratch = np.zeros(n), starts[:-1].copy(), np.full(n, -1), np.full(n, -1)
        _eliminate(
            *tree.matrix, np.empty(0) if ground is None else ground.copy(), *factor, *scratch
        )
        return factor

    def solve(self, b: Array) -> Array:
        """A⁻¹ b, for an (n,) or (n, channels) array."""
        x = pack(b.astype(np.float64))
        _substitute(*self, x)
        return unpack(x, b)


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
    indptr: Array, indices: Array, parents: Array, ends: Array, seen_by: Array, rows: Array
) -> None:
    """Append each row i to the columns on its paths, so that every column's rows ascend."""
    for i in range(len(parents)):
        for k in range(indptr[i], indptr[i + 1]):
            j = np.int64(indices[k])
            while j < i and seen_by[j] != i:
                seen_by[j] = i
                rows[ends[j]] = i
                ends[j] += _ONE
                j = parents[j]


@kernel
def _eliminate(
    indptr: Array,
    indices: Array,
    data: Array,
    ground: Array,
    starts: Array,
    rows: Array,
    values: Array,
    pivots: Array,
    column: Array,
    cursors: Array,
    first_waiting: Array,
    next_waiting: Array,
) -> None:
    """Each finished column waits, in a linked list, for the next row in which it has an entry."""
    is_laplacian = len(ground) > 0
    for j in range(len(pivots)):
        for k in range(indptr[j], indptr[j + 1]):
            if indices[k] >= j:
                column[indices[k]] += data[k]
        diagonal = column[j]

        earlier = first_waiting[j]
        while earlier >= 0:
            following = next_waiting[earlier]
            at, end = cursors[earlier], starts[earlier + 1]
            entry = values[at] * pivots[earlier]
            for k in range(at, end):
                column[rows[k]] -= values[k] * entry
            if is_laplacian:
                ground[j] -= values[at] * ground[earlier]  # the entries of L are negative
            cursors[earlier] = at + _ONE
            if at + _ONE < end:
                _wait(earlier, rows[at + _ONE], first_waiting, next_waiting)
            earlier = following

        pivot = column[j]
        if is_laplacian:
            pivot = ground[j]
            for k in range(starts[j], starts[j + 1]):
                pivot -= column[rows[k]]
        pivots[j] = pivot if pivot else _EPS * diagonal  # as if rounding had gone the other way
        for k in range(starts[j], starts[j + 1]):
            values[k] = column[rows[k]] / pivots[j]
            column[rows[k]] = 0
        if starts[j] < starts[j + 1]:
            _wait(j, rows[starts[j]], first_waiting, next_waiting)


@inlined
def _wait(column: int, row: int, first_waiting: Array, next_waiting: Array) -> None:
    next_waiting[column] = first_waiting[row]
    first_waiting[row] = column


@kernel
def _substitute(starts: Array, rows: Array, values: Array, pivots: Array, x: Array) -> None:
    for block in range(n_blocks(x)):
        for j in range(len(x)):
            known = load(x, j, block)
            for k in range(starts[j], starts[j + 1]):
                store(x, rows[k], block, load(x, rows[k], block) - values[k] * known)
        for j in range(len(x) - 1, -1, -1):
            acc = (1 / pivots[j]) * load(x, j, block)
            for k in range(starts[j], starts[j + 1]):
                acc = acc - values[k] * load(x, rows[k], block)
            store(x, j, block, acc)
