"""Orders of the rows of a symmetric matrix: for quick products, and for sparse factors."""

from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spilu

from gsp._kernels.products import Csr
from gsp._linalg._patterns import on_kernels, permuted
from gsp._typing import Array

_WINDOW = 512  # rows that may be shuffled without hiding how narrow a matrix is
_CACHE_WINDOW = 4096  # rows that may be shuffled without leaving the cache
_NARROW = 2000  # operations per entry at which a factor and an iteration cost about the same


class Reordered(NamedTuple):
    """A symmetric matrix with its nodes renumbered: row i belongs to node ``order[i]``."""

    matrix: Csr
    order: Array


def reordered(matrix: sp.csr_array) -> Reordered:
    """Prepare a matrix for many products."""
    order = local_order(matrix, _CACHE_WINDOW)
    return Reordered(on_kernels(permuted(matrix, order)), order)


def local_order(matrix: sp.csr_array, window: int = _WINDOW) -> Array:
    """An order of the nodes in which products are quick.

    Reverse Cuthill-McKee puts neighbours close in memory. Each window of rows is then sorted by
    length, so that the processor can predict where they end.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
    lengths = np.diff(matrix.indptr)[order]
    windows = np.arange(len(order)) // window
    return order[np.lexsort((lengths, windows))]


def is_narrow(matrix: sp.csr_array) -> bool:
    """Whether a matrix in `local_order` has the small separators of a road map or a surface.

    The nodes that reach back across a cut are a separator, and eliminating s of them takes s³
    operations. Every row must have its diagonal entry.
    """
    earliest_neighbour = np.minimum.reduceat(matrix.indices, matrix.indptr[:-1])
    # As the cut passes a node, that node leaves the separator, and those that first reach it join.
    joining = np.bincount(earliest_neighbour, minlength=len(earliest_neighbour))
    separator_sizes = np.cumsum(joining - 1)
    return int(separator_sizes.max()) ** 3 <= _NARROW * int(matrix.nnz)


def elimination_order(matrix: sp.csr_array, method: Literal["COLAMD", "MMD_AT_PLUS_A"]) -> Array:
    """One of SuperLU's orders that keep a factor sparse.

    SciPy reveals an order only with a factor. An incomplete one of a matrix with the same pattern
    and a dominant diagonal drops every entry, and so costs next to nothing.
    """
    n = matrix.shape[0]
    ones = np.ones(matrix.nnz)
    pattern = sp.csc_array((ones, matrix.indices, matrix.indptr), shape=(n, n), copy=True)
    empty_factor = spilu(
        pattern + n**2 * sp.eye_array(n, format="csc"),
        drop_tol=1,
        fill_factor=1,
        permc_spec=method,
        diag_pivot_thresh=0,
        relax=1,
        panel_size=1,
        options={"SymmetricMode": True},
    )
    return np.argsort(empty_factor.perm_c)
