"""Sparse factorisations, attempted only once they are known to fit."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spilu

from gsp._kernels.cholesky import Factor, Tree
from gsp._limits import memory_budget
from gsp._typing import Array
from gsp.spectral._operator import on_kernels, permuted

Operator: TypeAlias = Callable[[Array], Array]

_BYTES_PER_ENTRY = 24  # a value and an index, and as much again for the solver's vectors
_MOST_FILL = 50  # entries of the factor per entry of the matrix: memory stays linear in the graph
_SMALL_FILL = 10**7  # entries that any matrix may have
_NARROW = 2000  # operations per entry at which a factor and a polynomial cost about the same
_NO_PIVOTING = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}


def is_narrow(matrix: sp.csr_array) -> bool:
    """Whether a matrix in `local_order` has the small separators of a road map or a surface.

    The nodes that reach back across a cut are a separator, and eliminating s of them takes s³
    operations. Every row must have its diagonal entry.
    """
    earliest = np.minimum.reduceat(matrix.indices, matrix.indptr[:-1])
    separators = np.cumsum(np.bincount(earliest, minlength=len(earliest)) - 1)
    return int(separators.max()) ** 3 <= _NARROW * int(matrix.nnz)


def factorize(matrix: sp.csr_array) -> Operator | None:
    """The inverse of a positive definite matrix in `local_order`, unless it fills in too much."""
    limit = min(max(_MOST_FILL * matrix.nnz, _SMALL_FILL), memory_budget() // _BYTES_PER_ENTRY)
    # Minimum degree is itself slow where the factor is dense. COLAMD is quick, but fills in more.
    if not is_narrow(matrix) and _order_within(matrix, "COLAMD", 4 * limit) is None:
        return None
    if (found := _order_within(matrix, "MMD_AT_PLUS_A", limit)) is None:
        return None
    order, tree = found
    factor, position = Factor.of(tree), np.argsort(order)
    return lambda b: factor.solve(b[order])[position]


def _order_within(matrix: sp.csr_array, method: str, limit: int) -> tuple[Array, Tree] | None:
    """An order of elimination with its tree, if it gives a factor of at most so many entries."""
    # SciPy reveals an order only with a factor. One that drops every entry costs next to nothing.
    n, pattern = matrix.shape[0], (np.ones(matrix.nnz), matrix.indices, matrix.indptr)
    dominant = sp.csc_array(pattern, shape=(n, n), copy=True) + sp.eye_array(n, format="csc") * n**2
    empty = spilu(dominant, 1, 1, permc_spec=method, relax=1, panel_size=1, **_NO_PIVOTING)
    order = np.argsort(empty.perm_c)
    tree = Tree.within(on_kernels(permuted(matrix, order)), limit)
    return None if tree is None else (order, tree)
