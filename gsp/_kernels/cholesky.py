"""The sparse factorisation A = L D Lᵀ, without pivoting and a row of L at a time.

Row i of L holds the paths of the elimination tree from i's earlier neighbours to i, so the size of
the factor is known before any of it is computed. Only the lower triangle of A is read.
"""

from typing import NamedTuple, Self

import numpy as np

from gsp._kernels.jit import kernel
from gsp._kernels.lanes import load, n_blocks, store
from gsp._kernels.layout import pack, unpack
from gsp._kernels.products import Csr
from gsp._typing import Array

_EPS = float(np.finfo(np.float64).eps)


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
    def of(cls, tree: Tree) -> Self:
        """Factorise a matrix that is positive definite, or was so before rounding."""
        n, starts = len(tree.sizes), np.r_[0, tree.sizes.cumsum()].astype(np.uint64)
        rows = np.empty(starts[-1], tree.matrix.indices.dtype)
        factor = cls(starts, rows, np.empty(len(rows)), np.empty(n))
        scratch = starts[:-1].copy(), np.zeros(n), np.full(n, -1), np.empty(n, np.int64)
        _eliminate(*tree.matrix, tree.parents, *factor, *scratch)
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
def _eliminate(
    indptr: Array,
    indices: Array,
    data: Array,
    parents: Array,
    starts: Array,
    rows: Array,
    values: Array,
    pivots: Array,
    ends: Array,
    dense_row: Array,
    seen_by: Array,
    paths: Array,
) -> None:
    for i in range(len(parents)):
        # Each path is traced at the front of `paths`, and then put before those at the back, so
        # that every column comes before its ancestors.
        first = len(paths)
        for k in range(indptr[i], indptr[i + 1]):
            j, length = np.int64(indices[k]), 0
            if j <= i:
                dense_row[j] += data[k]
            while j < i and seen_by[j] != i:
                paths[length], seen_by[j] = j, i
                length, j = length + 1, parents[j]
            while length:
                first, length = first - 1, length - 1
                paths[first] = paths[length]
        pivot = diagonal = dense_row[i]
        dense_row[i] = 0
        for j in paths[first:]:
            entry, dense_row[j], end = dense_row[j], 0, ends[j]
            for k in range(starts[j], end):
                dense_row[rows[k]] -= values[k] * entry
            rows[end], values[end], ends[j] = i, entry / pivots[j], end + np.uint64(1)
            pivot -= values[end] * entry
        pivots[i] = pivot if pivot else _EPS * diagonal  # as if rounding had gone the other way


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
