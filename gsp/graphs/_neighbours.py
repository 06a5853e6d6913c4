"""The exact nearest neighbours of points, with accurate distances.

In a few dimensions the search walks scikit-learn's k-d tree. In many, scikit-learn expands
‖x - y‖² into ‖x‖² + ‖y‖² - 2⟨x, y⟩, which is quick. But rounding then hides the distance between
points that are close together and far from the origin, such as Unix times. So the points are
centred, and any distances that are still in doubt are recomputed by subtracting coordinates.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._kernels import neighbours as kernels
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.graphs._adjacency import check_size

_EUCLIDEAN = ("euclidean", "l2", "minkowski", "nan_euclidean", "p")
_FAR = 1000  # a point this many neighbour distances from the origin loses six digits of ‖x - y‖²
_SAFE_EXPONENT = 300  # coordinates within 2^±300 can be squared and summed
_TREE_DIMENSIONS = 15  # in more, a tree visits nearly every point
_SAMPLE = 100  # points whose neighbours are counted first, to estimate the memory
_BATCH = 2**18  # differences of coordinates that are held at once
_FEWEST_POINTS = 2000  # with fewer, our walk of the tree saves less time than it takes to load
_MOST_NEIGHBOURS = 200  # our walk keeps sorted lists, which for more are slower than a heap
_LEAF_SIZE = 30  # that of NearestNeighbors. Ties depend on it
_LEAVES_AT_ONCE = 32  # per call of the kernel, so that Ctrl-C can interrupt


def neighbour_distances(
    points: Any, k: int | None, radius: float | None, metric: str
) -> sp.csr_array:
    """The distance from each of two or more points to its k nearest, or to those within a radius.

    The points are the rows of a dense or sparse matrix. Coincident ones give stored zeros.
    """
    if metric == "sqeuclidean":
        distances = neighbour_distances(points, k, radius and math.sqrt(radius), "euclidean")
        distances.data **= 2
        return distances
    if metric == "nan_euclidean" and not sp.issparse(points) and np.isnan(points).any():
        means = np.ma.masked_invalid(points).mean(axis=0)
        return _search(np.ma.filled(points - means, np.nan), k, radius, metric)
    if not is_euclidean(metric):
        return _search(points, k, radius, metric)

    unit = unit_of_length(points)
    points = points if unit == 1 else points / unit
    n = points.shape[0]
    if k is None:
        assert radius is not None
        distances = _within(points, radius / unit)
    else:
        check_size(n * k, "Lower k.")
        if _uses_a_tree(points, k) and n >= _FEWEST_POINTS and k <= _MOST_NEIGHBOURS:
            distances = _nearest_in_tree(points, k)
        else:
            distances = as_matrix(*exact_neighbours(points, k, np.arange(n)), n)
    distances.data *= unit
    return distances


def nearest_stored(distances: sp.coo_array, k: int | None, radius: float | None) -> sp.csr_array:
    """As `neighbour_distances`, among the pairs that a sparse matrix stores in either direction."""
    n = distances.shape[0]
    rows = np.concatenate([distances.row, distances.col], dtype=np.int64)
    columns = np.concatenate([distances.col, distances.row])
    values = np.tile(distances.data, 2)
    _, first = np.unique(rows * n + columns, return_index=True)
    first = first[rows[first] != columns[first]]
    nearest_first = first[np.lexsort((values[first], rows[first]))]
    rows, columns, values = rows[nearest_first], columns[nearest_first], values[nearest_first]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    near = ranks < k if k else values <= radius
    return sp.csr_array((values[near], (rows[near], columns[near])), shape=(n, n))


def is_euclidean(metric: str) -> bool:
    """Whether this is one of scikit-learn's names for the usual distance."""
    return metric in _EUCLIDEAN


def unit_of_length(points: Any) -> float:
    """A power of two, usually 1, to divide by so that squares neither overflow nor underflow."""
    _, exponent = math.frexp(max(points.max(), -points.min()))
    return 1.0 if abs(exponent) < _SAFE_EXPONENT else math.ldexp(1, exponent - 1)


def _nearest_in_tree(points: Array, k: int) -> sp.csr_array:
    """The distance from each of more than k + 1 points to its k nearest.

    The points of a leaf have much the same neighbours, so sixteen of them walk the tree together,
    one in each lane of a SIMD vector. The distances equal scikit-learn's, which breaks any ties.
    """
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
        distances[tied], neighbours[tied] = _without_selves(tied, *tree.query(points[tied], k + 1))
    return as_matrix(distances, neighbours, n)


def exact_neighbours(points: Any, k: int, rows: Array) -> tuple[Array, Array]:
    """The distances from some points to their k nearest, and those neighbours.

    Search the quick way, and again for any points that were too far from the origin for it.
    """
    moved = points
    distances, neighbours = _quick_neighbours(moved, k, rows)
    if _uses_a_tree(points, k):
        return distances, neighbours
    if _too_far(moved[rows], distances.max(axis=1)).any() and not sp.issparse(points):
        moved = _centred(points)
        distances, neighbours = _quick_neighbours(moved, k, rows)
    for i in np.flatnonzero(_too_far(moved[rows], distances.max(axis=1))).tolist():
        candidates = _candidates(moved, rows[i], distances[i].max())
        exact = exact_distances(points, np.full(len(candidates), rows[i]), candidates)
        nearest = np.argsort(exact, kind="stable")[:k]
        neighbours[i] = candidates[nearest]
        distances[i] = exact[nearest]
    return distances, neighbours


def _quick_neighbours(points: Any, k: int, rows: Array) -> tuple[Array, Array]:
    search = _fitted(points, k, None, "euclidean")
    return _without_selves(rows, *search.kneighbors(points[rows], k + 1))


def _without_selves(rows: Array, distances: Array, neighbours: Array) -> tuple[Array, Array]:
    """Drop each point from its own list. If the list holds only its duplicates, drop the first."""
    is_other = neighbours != rows[:, None]
    is_other[is_other.all(axis=1), 0] = False
    return distances[is_other].reshape(len(rows), -1), neighbours[is_other].reshape(len(rows), -1)


def as_matrix(distances: Array, neighbours: Array, n: int) -> sp.csr_array:
    """Lists of equal length, as the rows of a matrix with a column for each of n points."""
    n_rows, k = distances.shape
    indptr = k * np.arange(n_rows + 1)
    return sp.csr_array((distances.ravel(), neighbours.ravel(), indptr), shape=(n_rows, n))


def _within(points: Any, radius: float) -> sp.csr_array:
    """The pairs within a radius. Where rounding matters, search farther, then measure exactly."""
    if _uses_a_tree(points, None) or not _too_far(points, radius).any():
        return _search(points, None, radius, "euclidean")
    moved = points if sp.issparse(points) else _centred(points)
    widened = _plus_rounding(radius, _norms(moved).max(), moved)
    pairs = _search(moved, None, widened, "euclidean").tocoo()
    exact = exact_distances(points, pairs.row, pairs.col)
    near = exact <= radius
    return sp.csr_array((exact[near], (pairs.row[near], pairs.col[near])), shape=pairs.shape)


def _fitted(points: Any, k: int | None, radius: float | None, metric: str) -> Any:
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=k, radius=radius, metric=metric)
    if metric == "euclidean" and _uses_a_tree(points, k):
        search.set_params(algorithm="kd_tree")
    return search.fit(points)


def _search(points: Any, k: int | None, radius: float | None, metric: str) -> sp.csr_array:
    n = points.shape[0]
    search = _fitted(points, k, radius, metric)
    if k is not None:
        check_size(n * k, "Lower k.")
        return sp.csr_array(search.kneighbors_graph(mode="distance"))
    sample = np.random.default_rng(0).choice(n, min(n, _SAMPLE), replace=False)
    found = search.radius_neighbors(points[sample], return_distance=False)
    check_size(n * np.mean([len(row) for row in found]), "Lower radius, or give k instead.")
    return sp.csr_array(search.radius_neighbors_graph(mode="distance"))


def _uses_a_tree(points: Any, k: int | None) -> bool:
    """scikit-learn's own rule. A tree subtracts coordinates, so its distances are right."""
    n, dimensions = points.shape
    return not sp.issparse(points) and dimensions <= _TREE_DIMENSIONS and (k is None or k < n // 2)


def _candidates(points: Any, row: int, reach: float) -> Array:
    """The other points that may lie within `reach` of one, allowing for rounding errors."""
    from sklearn.metrics import euclidean_distances

    point = points[[row]]
    rough = euclidean_distances(point, points)[0]
    rough[row] = np.inf
    return np.flatnonzero(rough <= _plus_rounding(reach, _norms(point)[0], points))


def _plus_rounding(distance: float, norm: float, points: Any) -> float:
    """A distance plus twice its largest rounding error, for points of this norm."""
    rounding = 8 * np.finfo(float).eps * math.sqrt(points.shape[1])
    return math.hypot(distance, math.sqrt(rounding) * (norm + distance))


def exact_distances(points: Any, rows: Array, columns: Array) -> Array:
    """The distances between some pairs of points, by subtracting their coordinates."""
    entries_per_point = points.size / points.shape[0]  # of a sparse matrix, those that are stored
    n_batches = int(len(rows) * entries_per_point // _BATCH) + 1
    batches = zip(np.array_split(rows, n_batches), np.array_split(columns, n_batches), strict=True)
    return np.concatenate([_norms(points[these] - points[those]) for these, those in batches])


def _too_far(points: Any, reach: Array | float) -> Array:
    """Whether each point is too far from the origin for distances of this size to be accurate."""
    return _norms(points) > _FAR * reach


def _norms(points: Any) -> Array:
    return np.sqrt((points * points).sum(axis=1))


def _centred(points: Array) -> Array:
    return points - np.median(points, axis=0)
