"""The sparse Cholesky factorisation, attempted only once it is known to fit."""

import numpy as np
import scipy.sparse as sp

from gsp._kernels.cholesky import Factor, Tree
from gsp._limits import memory_budget
from gsp._linalg._krylov import LinearMap
from gsp._linalg._orderings import elimination_order, is_narrow
from gsp._linalg._patterns import on_kernels, permuted
from gsp._typing import Array

_BYTES_PER_ENTRY = 24  # a value and an index, and as much again for the solver's vectors
_MOST_FILL = 50  # entries of the factor per entry of the matrix: memory stays linear in the graph
_SMALL_FILL = 10**7  # entries that the factor of any matrix may have
_COLAMD_EXCESS = 4  # COLAMD's factor can be this many times as large as minimum degree's


class DenseFactorError(MemoryError):
    """The factor of a matrix would have too many entries."""


def factorize(matrix: sp.csr_array, ground: Array | None = None) -> LinearMap:
    """The inverse of a positive definite matrix in `local_order`, or a `DenseFactorError`.

    For a Laplacian plus a diagonal, `ground` is that diagonal. The solution for a b that is nowhere
    negative is then right at every node, relative to its own size.
    """
    limit = max(_MOST_FILL * matrix.nnz, _SMALL_FILL)
    limit = min(limit, memory_budget() // _BYTES_PER_ENTRY)
    if not is_narrow(matrix):
        # Minimum degree is itself slow where the factor is dense, so the quick COLAMD looks first.
        _tree(matrix, elimination_order(matrix, "COLAMD"), _COLAMD_EXCESS * limit)
    order = elimination_order(matrix, "MMD_AT_PLUS_A")
    factor = Factor.of(_tree(matrix, order, limit), None if ground is None else ground[order])
    position = np.argsort(order)
    return lambda b: factor.solve(b[order])[position]


def _tree(matrix: sp.csr_array, order: Array, limit: int) -> Tree:
    """The elimination tree in an order, which must give a factor of at most so many entries."""
    tree = Tree.within(on_kernels(permuted(matrix, order)), limit)
    if tree is None:
        raise DenseFactorError
    return tree
