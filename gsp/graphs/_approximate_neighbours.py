"""Approximate nearest neighbours in many dimensions, by an inverted file index (IVF).

k-means splits the cloud into about 2√n cells, and each point is compared only with the points of
the cells whose centres are nearest to it. The *recall* is the share of the true neighbours that
this finds. A sample of points is searched exactly, which tells how many cells a given recall needs.
A second sample then checks the result. All the heavy work is products of float32 matrices.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from gsp._kernels import neighbours as kernels
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.graphs._adjacency import check_size
from gsp.graphs._neighbours import (
    as_matrix,
    exact_distances,
    exact_neighbours,
    is_euclidean,
    neighbour_distances,
    unit_of_length,
)

# With fewer points or dimensions, the exact search is as fast.
_FEWEST_POINTS = 5000
_FEWEST_DIMENSIONS = 9
_SAMPLE = 500  # points; the standard error of a recall is then below 0.02, and usually 0.005
_MARGIN = 4  # standard errors above the recall asked, so that the second sample seldom falls short
_POINTS_PER_CENTRE = 20  # that k-means is fitted on
_LLOYD_STEPS = 5  # the cells need only be compact
_BLOCK = 2**18  # squared distances that are held at once, so that they stay in the cache
_MOST_VISITS = 2**23  # pairs of a point and a cell that are held at once
_SAME_DISTANCE = 1e-6  # relative. A point that ties with a true neighbour is as good


def approximate_distances(
    points: Array, k: int, metric: str, recall: float, rng: np.random.Generator
) -> sp.csr_array:
    """As `neighbour_distances`, but with only a share of the true neighbours if that is quicker."""
    n, dimensions = points.shape
    is_large = n >= _FEWEST_POINTS and dimensions >= _FEWEST_DIMENSIONS
    mapped = as_euclidean(points, metric) if is_large and not sp.issparse(points) else None
    if mapped is not None:
        check_size(n * k, "Lower k.")
        unit = unit_of_length(mapped)
        mapped = mapped if unit == 1 else mapped / unit
        distances = _search_cells(mapped, k, recall, rng)
        # float32 cannot resolve tight clusters that lie far apart, however many cells are searched.
        if sampled_recall(mapped, distances, k, rng) >= recall:
            distances.data *= unit
            if not is_euclidean(metric):
                distances.data = distances.data**2 / (2 if metric == "cosine" else 1)
            return distances
    return neighbour_distances(points, k, None, metric)


def as_euclidean(points: Array, metric: str) -> Array | None:
    """Points whose Euclidean neighbours are those under the metric, if there are such."""
    if is_euclidean(metric) or metric == "sqeuclidean":
        return points
    if metric != "cosine" or not points.any(axis=1).all():
        return None
    scaled = points / abs(points).max(axis=1, keepdims=True)
    return scaled / np.linalg.norm(scaled, axis=1, keepdims=True)


def sampled_recall(points: Array, joined: sp.csr_array, k: int, rng: np.random.Generator) -> float:
    """The share of the k nearest neighbours that a matrix has entries for, on a sample of rows."""
    rows = _sample(len(points), _SAMPLE, rng)
    reach = exact_neighbours(points, k, rows)[0].max(axis=1) * (1 + _SAME_DISTANCE)
    which, others = joined[rows].tocoo().coords
    is_near = exact_distances(points, rows[which], others) <= reach[which]
    n_found = np.bincount(which[is_near & (others != rows[which])], minlength=len(rows))
    return float(np.minimum(n_found, k).mean() / k)


def _search_cells(points: Array, k: int, recall: float, rng: np.random.Generator) -> sp.csr_array:
    n = len(points)
    points32 = _in_float32(points)
    centres = _centres(points32, rng)
    cells = _nearest_cells(points32, centres, 1)[:, 0]
    members = _grouped(np.arange(n), cells, len(centres))
    rows = _sample(n, _SAMPLE, rng)
    n_visits = _visits_needed(
        points32[rows], centres, cells[exact_neighbours(points, k, rows)[1]], recall
    )

    squares = np.full((n, k), np.inf, np.float32)
    found = np.zeros((n, k), np.intp)
    # In the order of the cells, so that a batch of points visits few of them.
    batches = np.array_split(np.concatenate(members), math.ceil(n * n_visits / _MOST_VISITS))
    for batch in progress(batches, "Neighbours"):
        visits = _nearest_cells(points32[batch], centres, n_visits)
        visitors = _grouped(batch.repeat(n_visits), visits.ravel(), len(centres))
        for queries, targets in progress(list(zip(visitors, members, strict=True)), "Cells"):
            for span, block in _blocks(points32[queries], points32[targets]):
                kernels.offer(queries[span], targets, block, squares, found)

    short = np.flatnonzero(np.isinf(squares[:, -1]))  # their cells hold fewer than k others
    if len(short):
        found[short] = exact_neighbours(points, k, short)[1]
    distances = exact_distances(points, np.arange(n).repeat(k), found.ravel())
    return as_matrix(distances.reshape(n, k), found, n)


def _visits_needed(sample: Array, centres: Array, true_cells: Array, recall: float) -> int:
    """How many cells each point must visit, given those that hold a sample's true neighbours."""
    squares = np.vstack([block for _, block in _blocks(sample, centres)])
    ranks = np.take_along_axis(squares.argsort(axis=1).argsort(axis=1), true_cells, axis=1)
    for n_visits in range(1, len(centres)):
        recalls = (ranks < n_visits).mean(axis=1)
        if recalls.mean() - _MARGIN * recalls.std() / math.sqrt(len(sample)) >= recall:
            return n_visits
    return len(centres)


def _in_float32(points: Array) -> Array:
    """The points, centred and scaled into [-1, 1]."""
    centred = points - np.median(points[:: len(points) // _SAMPLE], axis=0)
    centred /= max(centred.max(), -centred.min()) or 1
    return centred.astype(np.float32)


def _centres(points: Array, rng: np.random.Generator) -> Array:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    n_cells = 2 * math.isqrt(len(points))
    sample = points[_sample(len(points), _POINTS_PER_CENTRE * n_cells, rng)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of empty cells
        means = KMeans(n_cells, init=sample[:n_cells], max_iter=_LLOYD_STEPS).fit(sample)
    return np.unique(means.cluster_centers_, axis=0)


def _nearest_cells(points: Array, centres: Array, count: int) -> Array:
    """For each point, the cells with the nearest centres, in any order."""
    cells = np.empty((len(points), count), np.int32)
    for span, block in _blocks(points, centres):
        cells[span] = block.argpartition(count - 1, axis=1)[:, :count]
    return cells


def _blocks(queries: Array, points: Array) -> Iterator[tuple[slice, Array]]:
    """‖q - x‖² - ‖q‖², which ranks the points for each query, for some queries at a time."""
    norms = np.einsum("ij,ij->i", points, points)
    doubled = -2 * points.T
    height = max(_BLOCK // max(len(points), 1), 1)
    for start in range(0, len(queries), height):
        span = slice(start, start + height)
        block = queries[span] @ doubled
        block += norms
        yield span, block


def _grouped(rows: Array, cells: Array, n_cells: int) -> list[Array]:
    """For each cell, the rows that are listed with it."""
    narrow = cells.astype(np.min_scalar_type(n_cells))  # which NumPy sorts in linear time
    ends = np.bincount(cells, minlength=n_cells).cumsum()
    return np.split(rows[narrow.argsort(kind="stable")], ends[:-1])


def _sample(n: int, size: int, rng: np.random.Generator) -> Array:
    return rng.choice(n, min(n, size), replace=False)
