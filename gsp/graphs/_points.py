"""Neighbour graphs of point clouds: Gaussian weights, and the checks of their options."""

from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from gsp._linalg import rows_of_entries
from gsp._util.checks import check_choice, check_count, check_number, checked_coo, finite_array
from gsp._util.errors import Option, OptionError
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Rng
from gsp.graphs._cell_search import approximate_distances
from gsp.graphs._neighbours import neighbour_distances

Sigma: TypeAlias = float | Literal["local"] | None
Angles: TypeAlias = Literal["radians", "degrees"]

# In units of a σ that gsp chose. Unclipped, an outlier's weights fall to 1e-70 and less, and the
# lowest eigenvectors then describe the outliers instead of the cloud.
_FARTHEST = 3
_MOST_DENSE_ENTRIES = 2**25  # sparse points that would have more stay sparse, and give no coords


def checked_points(points: Any, metric: str) -> Any:
    """The points as the rows of a new float64 matrix, which is sparse only if it has to be."""
    if sp.issparse(points) and np.prod(points.shape, dtype=float) > _MOST_DENSE_ENTRIES:
        from sklearn.neighbors import VALID_METRICS_SPARSE

        if metric in VALID_METRICS_SPARSE["brute"]:
            matrix = sp.csr_array(checked_coo("points", points), dtype=np.float64)
            finite_array("points.data", matrix.data)
            return matrix
    coords = finite_array("points", points)
    if coords.ndim != 2:
        raise ValueError(f"points must have shape (n, dimensions), got {coords.shape}.")
    check_memory(16 * coords.size, "The points", "Reduce their dimensions first.")
    return coords.astype(np.float64)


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
    check_choice("angles", angles, ("radians", "degrees"))
    if angles == "degrees" and metric != "haversine":
        raise ValueError('angles="degrees" is for places on a sphere: pass metric="haversine".')
    recall = check_number("recall", recall, above=0, most=1)
    if recall < 1 and k is None:
        raise ValueError("recall is for the search of k neighbours. Give k, or leave recall out.")
    if n < 2:
        return sp.csr_array((n, n))

    if metric == "haversine":
        matrix = _great_circles(points, k, radius, angles)
    elif k is not None and recall < 1:
        matrix = approximate_distances(points, k, metric, recall, np.random.default_rng(rng))
    else:
        matrix = neighbour_distances(points, k, radius, metric)
    with np.errstate(over="ignore"):
        matrix.data = np.exp(-(_in_units_of_sigma(matrix, sigma) ** 2))
    return matrix


def _in_units_of_sigma(distances: sp.csr_array, sigma: Sigma) -> Array:
    """d/σ for each pair of neighbours."""
    d = distances.data
    if not d.any():
        return d
    if sigma is None:
        return np.minimum(d / d.mean(), _FARTHEST)
    if sigma == "local":
        root_reach = np.sqrt(distances.max(axis=1).toarray())
        widths = root_reach[rows_of_entries(distances.indptr)] * root_reach[distances.indices]
        return np.minimum(d / np.maximum(widths, np.finfo(float).tiny), _FARTHEST)
    return d / sigma


def _great_circles(
    points: Array, k: int | None, radius: float | None, angles: Angles
) -> sp.csr_array:
    """Angular distances between neighbours on a sphere, in the unit of the points."""
    if points.shape[1] != 2:
        raise ValueError(
            f'metric="haversine" needs two columns, latitude and longitude; got {points.shape[1]}.'
        )
    radians_per_unit = np.pi / 180 if angles == "degrees" else 1.0
    latitude, longitude = abs(points).max(axis=0)
    # Rounded to float32, a pole lies a little beyond π/2.
    if max(4 * latitude, longitude) * radians_per_unit > 2 * np.pi * (1 + 1e-6):
        cause = (
            f"points cannot be latitudes and longitudes in {angles}: they reach {latitude:.6g} and "
            f"{longitude:.6g}. The latitude comes first."
        )
        if angles == "degrees":
            raise ValueError(cause)
        raise OptionError(cause, " For degrees, pass ", Option("angles", "degrees"), ".")
    radius = radius and radius * radians_per_unit
    distances = neighbour_distances(points * radians_per_unit, k, radius, "haversine")
    distances.data /= radians_per_unit
    return distances
