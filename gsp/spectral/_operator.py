"""The Laplacian in the form that solvers want: symmetric, and ordered for the cache."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._kernels.products import Csr
from gsp._typing import Array, Normalization
from gsp.calculus import laplacian
from gsp.calculus._normalization import check_normalization
from gsp.graphs._graph import Graph, per_graph

DENSE_NODES = 300  # up to here, dense algebra is quicker than any iteration
_WINDOW = 512  # rows that may be shuffled without hiding how narrow a matrix is
_WIDE_WINDOW = 4096  # rows that may be shuffled without leaving the cache


class Reordered(NamedTuple):
    """A symmetric matrix with its nodes renumbered: row i belongs to node ``order[i]``."""

    matrix: Csr
    order: Array


def symmetric_form(normalization: Normalization) -> Normalization:
    """The normalization whose Laplacian is √ν L / √ν: symmetric, with the same eigenvalues."""
    return "symmetric" if check_normalization(normalization) == "random_walk" else normalization


@per_graph
def reordered_laplacian(graph: Graph, form: Normalization) -> Reordered:
    """The Laplacian of a `symmetric_form`, prepared for many products."""
    matrix = laplacian(graph, normalization=form)
    order = local_order(matrix, _WIDE_WINDOW)
    return Reordered(on_kernels(permuted(matrix, order)), order)


def local_order(matrix: sp.csr_array, window: int = _WINDOW) -> Array:
    """An order of the nodes in which products are quick.

    Reverse Cuthill-McKee puts neighbours close in memory. Each window of rows is then sorted by
    length, so that the processor can predict where they end.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
    return order[np.lexsort((np.diff(matrix.indptr)[order], np.arange(len(order)) // window))]


def permuted(matrix: sp.csr_array, order: Array) -> sp.csr_array:
    """``matrix[order][:, order]`` for a permutation, with one copy."""
    position = np.empty(len(order), matrix.indices.dtype)
    position[order] = np.arange(len(order))
    rows = matrix[order]
    return sp.csr_array((rows.data, position[rows.indices], rows.indptr), shape=matrix.shape)


def on_kernels(matrix: sp.csr_array) -> Csr:
    """The same matrix, with the kernels' product."""
    return Csr.of(matrix.indptr, matrix.indices, matrix.data)
