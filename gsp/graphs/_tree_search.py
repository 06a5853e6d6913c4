"""Exact nearest neighbours in a few dimensions, in scikit-learn's k-d tree.

The points of a leaf have much the same neighbours, so sixteen of them walk the tree together, one
in each lane of a vector. That also keeps the search quick in 10 to 15 dimensions, where most leaves
must be visited. The distances are scikit-learn's to the last bit, and it still breaks the ties.
"""

import numpy as np
import scipy.sparse as sp

from gsp._kernels import neighbours as kernels
from gsp._util.progress import progress
from gsp._util.typing import Array

_FEWEST_POINTS = 2000  # fewer do not repay loading a kernel
_MOST_NEIGHBOURS = 200  # the lists are kept sorted, where scikit-learn has a heap
_LEAF_SIZE = 30  # that of NearestNeighbors. Ties depend on it
_LEAVES_AT_ONCE = 32  # between chances for Ctrl-C


def suits_batches(n: int, k: int) -> bool:
    """Whether `nearest_in_tree` is quicker than scikit-learn's own walk."""
    return n >= _FEWEST_POINTS and k <= _MOST_NEIGHBOURS


def nearest_in_tree(points: Array, k: int) -> sp.csr_array:
    """The distance from each of more than k + 1 points to its k nearest."""
    from sklearn.neighbors import KDTree

    n = len(points)
    tree = KDTree(points, leaf_size=_LEAF_SIZE)
    _, order, nodes, boxes = map(np.array, tree.get_arrays())
    spans = np.column_stack([nodes["idx_start"], nodes["idx_end"]])
    leaves = np.flatnonzero(nodes["is_leaf"])
    in_order = np.ascontiguousarray(points[order])

    squares = np.full((n, k + 1), np.inf)  # one more than is wanted, which shows a tie
    found = np.zeros((n, k + 1), np.intp)
    for start in progress(range(0, len(leaves), _LEAVES_AT_ONCE), "Neighbours"):
        some = leaves[start : start + _LEAVES_AT_ONCE]
        kernels.search_tree(some, in_order, spans, boxes, squares, found)

    distances = np.empty((n, k))
    neighbours = np.empty((n, k), np.intp)
    distances[order] = np.sqrt(squares[:, :k])
    neighbours[order] = order[found[:, :k]]
    tied = order[squares[:, k - 1] == squares[:, k]]
    if len(tied):
        distances[tied], neighbours[tied] = without_selves(tied, *tree.query(points[tied], k + 1))
    return as_matrix(distances, neighbours, n)


def without_selves(rows: Array, distances: Array, neighbours: Array) -> tuple[Array, Array]:
    """Drop each point from its own list. If its copies have crowded it out, drop the first."""
    is_other = neighbours != rows[:, None]
    is_other[is_other.all(axis=1), 0] = False
    return distances[is_other].reshape(len(rows), -1), neighbours[is_other].reshape(len(rows), -1)


def as_matrix(distances: Array, neighbours: Array, n: int) -> sp.csr_array:
    """Lists of equal length, as the rows of a matrix with a column for each of n points."""
    n_rows, k = distances.shape
    indptr = k * np.arange(n_rows + 1)
    return sp.csr_array((distances.ravel(), neighbours.ravel(), indptr), shape=(n_rows, n))
