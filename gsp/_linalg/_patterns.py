"""Small operations on the stored entries of a matrix in compressed rows."""

import numpy as np
import scipy.sparse as sp

from gsp._kernels.products import Csr
from gsp._util.typing import Array


def rows_of_entries(indptr: Array) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(len(indptr) - 1, dtype=indptr.dtype), np.diff(indptr))


def mirror_entries(indptr: Array, indices: Array) -> Array:
    """For each entry (i, j) of a symmetric pattern with sorted rows, the place of entry (j, i)."""
    n = len(indptr) - 1
    places = np.arange(len(indices), dtype=indices.dtype)
    return sp.csr_array((places, indices, indptr), shape=(n, n)).tocsc().data


def permuted(matrix: sp.csr_array, order: Array) -> sp.csr_array:
    """``matrix[order][:, order]`` for a permutation, with one copy."""
    position = np.empty(len(order), matrix.indices.dtype)
    position[order] = np.arange(len(order))
    rows = matrix[order]
    return sp.csr_array((rows.data, position[rows.indices], rows.indptr), shape=matrix.shape)


def on_kernels(matrix: sp.csr_array) -> Csr:
    """The same matrix, with the kernels' product."""
    return Csr.of(matrix.indptr, matrix.indices, matrix.data)
