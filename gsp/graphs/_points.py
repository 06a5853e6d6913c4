"""Neighbour graphs of point clouds: Gaussian weights, and the checks of their options."""

from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from gsp._linalg import rows_of_entries
from gsp._util.checks import check_choice, check_count, check_number, checked_sparse, finite_array
from gsp._util.errors import OptionError
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Rng
from gsp.graphs._adjacency import square_entries
from gsp.graphs._approximate_neighbours import approximate_distances
from gsp.graphs._neighbours import nearest_stored, neighbour_distances
from gsp.graphs._node_ids import is_table, labelled

Sigma: TypeAlias = float | Literal["local"] | None
Angles: TypeAlias = Literal["degrees", "radians"] | None

# The largest distance, in units of a σ that gsp chose. Without a limit an outlier's weights are
# tiny, and the lowest eigenvectors describe the outliers instead of the cloud. That still happens
# at 3, and at 1.5 the gaps between clusters start to close.
_FARTHEST = 2
_MOST_DENSE_ENTRIES = 2**25  # sparse points that would have more stay sparse, and give no coords


def checked_points(points: Any, metric: str) -> tuple[Any, Any]:
    """The points as the rows of a new float64 matrix, and their ids if they have any."""
    points = labelled(points)
    if metric == "precomputed":
        return _checked_distances(points)
    if sp.issparse(points) and np.prod(points.shape, dtype=float) > _MOST_DENSE_ENTRIES:
        from sklearn.neighbors import VALID_METRICS_SPARSE

        if metric in VALID_METRICS_SPARSE["brute"]:
            matrix = sp.csr_array(checked_sparse("points", points), dtype=np.float64)
            finite_array("points.data", matrix.data)
            return matrix, None
    coords = finite_array("points", points)
    if coords.ndim != 2:
        raise ValueError(f"points must have shape (n, dimensions), got {coords.shape}.")
    check_memory(16 * coords.size, "The points", "Reduce their dimensions first.")
    return coords.astype(np.float64), points.index if is_table(points) else None


def _checked_distances(distances: Any) -> tuple[Any, Any]:
    """A square matrix of distances, which stays dense or sparse as it came, and its ids."""
    entries, ids = square_entries("points", distances, None)
    if not (valid := np.isfinite(entries.data) & (entries.data >= 0)).all():
        wrong = entries.data[valid.argmin()]
        raise ValueError(f"Distances must be finite and not negative, but points holds {wrong:g}.")
    if sp.issparse(distances):
        return entries.tocoo().astype(np.float64, copy=False), ids
    if 0 < entries.nnz < len(ids) * (len(ids) - 1) / 2:
        raise ValueError(
            "Most of the distances in points are zero. If those pairs were not measured, pass "
            "scipy.sparse.csr_array(points), in which an absent pair counts as far apart."
        )
    return entries.toarray().astype(np.float64, copy=False), ids


def gaussian_neighbours(
    points: Any,
    k: int | None,
    radius: float | None,
    sigma: Sigma,
    metric: str,
    angles: Angles,
    recall: float,
    rng: Rng,
) -> sp.csr_array:
    """Weights exp(-d²/σ²) from each point to its neighbours. Not yet symmetric."""
    n = points.shape[0]
    if (k is None) == (radius is None):
        raise ValueError("Give either k (a number of neighbours) or radius (a distance).")
    if isinstance(sigma, str):
        check_choice("sigma", sigma, ["local"])
    elif sigma is not None:
        sigma = check_number("sigma", sigma, above=0)
    if k is None:
        radius = check_number("radius", radius, above=0)
    elif check_count("k", k, least=1) >= n > 1:
        raise ValueError(f"k must be less than the number of points, {n}; got {k}.")
    check_choice("angles", angles, (None, "degrees", "radians"))
    if angles == "degrees" and metric != "haversine":
        raise ValueError('angles="degrees" is for places on a sphere: pass metric="haversine".')
    recall = check_number("recall", recall, above=0, most=1)
    if recall < 1 and k is None:
        raise ValueError("recall is for the search of k neighbours. Give k, or leave recall out.")
    if n < 2:
        return sp.csr_array((n, n))

    if metric in ("mahalanobis", "seuclidean"):
        points, metric = _whitened(points, decorrelate=metric == "mahalanobis"), "euclidean"
    if metric == "haversine":
        matrix = _great_circles(points, k, radius, angles)
    elif metric == "precomputed" and sp.issparse(points):
        matrix = nearest_stored(points, k, radius)
    elif k is not None and recall < 1:
        matrix = approximate_distances(points, k, metric, recall, np.random.default_rng(rng))
    else:
        matrix = neighbour_distances(points, k, radius, metric)
    matrix.data = _gaussian_weights(matrix, sigma)
    return matrix


def clipped_gaussian(distances: Any) -> Array:
    """exp(-d²) for distances in units of a σ that gsp chose, with those of outliers clipped."""
    weights: Array = np.exp(-(np.minimum(distances, _FARTHEST) ** 2))
    return weights


@np.errstate(over="ignore")
def _gaussian_weights(distances: sp.csr_array, sigma: Sigma) -> Array:
    """exp(-d²/σ²) for each pair of neighbours."""
    d = distances.data
    if not d.any():
        return np.ones(len(d))
    if sigma is None:
        return clipped_gaussian(d / d.mean())
    if sigma == "local":
        root_reach = np.sqrt(distances.max(axis=1).toarray())
        widths = root_reach[rows_of_entries(distances.indptr)] * root_reach[distances.indices]
        return clipped_gaussian(d / np.maximum(widths, np.finfo(float).tiny))
    weights: Array = np.exp(-((d / sigma) ** 2))
    return weights


def _whitened(points: Array, *, decorrelate: bool) -> Array:
    """The points in coordinates of variance 1. A direction without variance becomes 0."""
    deviations = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0, ddof=1), np.inf)
    standardised = (points - points.mean(axis=0)) / deviations
    if not decorrelate:
        return standardised
    left, singular_values, _ = np.linalg.svd(standardised, full_matrices=False)
    varies = singular_values > max(points.shape) * np.finfo(float).eps * singular_values[0]
    return np.sqrt(len(points) - 1) * left * varies


def _great_circles(
    points: Array, k: int | None, radius: float | None, angles: Angles
) -> sp.csr_array:
    """Angular distances between neighbours on a sphere, in the unit of the points."""
    if points.shape[1] != 2:
        raise ValueError(
            f'metric="haversine" needs two columns, latitude and longitude; got {points.shape[1]}.'
        )
    latitude, longitude = abs(points).max(axis=0)
    # The least size of a full turn that fits these angles, with a margin for float32 rounding.
    turn_needed = max(4 * latitude, longitude) / (1 + 1e-6)
    if angles is None and turn_needed <= 2 * np.pi:
        raise OptionError(
            "points are so near (0, 0) that they could be in degrees or in radians.",
            "Pass `angles='degrees'` or `angles='radians'`.",
        )
    radians_per_unit = 1.0 if angles == "radians" else np.pi / 180
    if turn_needed * radians_per_unit > 2 * np.pi:
        raise ValueError(
            f"points cannot be latitudes and longitudes in {angles or 'degrees'}: they reach "
            f"{latitude:.6g} and {longitude:.6g}. The latitude comes first."
        )
    radius = radius and radius * radians_per_unit
    distances = neighbour_distances(points * radians_per_unit, k, radius, "haversine")
    distances.data /= radians_per_unit
    return distances
