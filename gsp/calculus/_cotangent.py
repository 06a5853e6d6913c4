"""The Laplace-Beltrami operator of a triangle mesh, by linear finite elements.

For a function that is linear on each triangle, ∫ ‖∇x‖² = Σ w_ij (x_i - x_j)², where w_ij is half
the sum of the cotangents of the angles that face the edge. An obtuse angle can make a weight
negative, but never the integral.
"""

from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import finite_array
from gsp._util.limits import warn
from gsp._util.typing import Array

Areas: TypeAlias = Literal["barycentric", "voronoi"]

_FLAT = 1e-8  # height over longest side: a flatter triangle has huge, meaningless weights
_NEXT, _LAST = [1, 2, 0], [2, 0, 1]  # the other two corners, for each corner of a triangle


def checked_mesh(vertices: Any, faces: Any) -> tuple[Array, Array]:
    """New arrays of positions, and of the three vertices of each triangle."""
    points = finite_array("vertices", vertices).astype(np.float64)
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise ValueError(f"vertices must have shape (n, 3) or (n, 2), got {points.shape}.")
    corners = finite_array("faces", faces)
    if not corners.size:
        raise ValueError("The mesh has no faces. For a cloud of points, use Graph.from_points.")
    if corners.ndim != 2 or corners.shape[1] != 3:
        raise ValueError(
            f"faces must have shape (triangles, 3), got {corners.shape}. "
            "Split other polygons into triangles."
        )
    n = len(points)
    invalid = (corners < 0) | (corners >= n) | (corners % 1 != 0)
    if invalid.any():
        face, corner = np.argwhere(invalid)[0]
        hint = " Subtract 1." if corners.min() >= 1 and corners.max() == n else ""
        raise ValueError(
            f"Face {face} names vertex {corners[face, corner]:.15g}, but there are {n:,} vertices, "
            f"numbered from 0.{hint}"
        )
    triangles = corners.astype(np.intp)
    _warn_if_unjoined(points, triangles)
    return points, triangles


def stiffness_and_mass(points: Array, faces: Array, areas: Areas) -> tuple[sp.csr_array, Array]:
    """The cotangent matrix, and the area that belongs to each vertex."""
    n = len(points)
    # The faces come last in each array, since NumPy is slow along short axes.
    corners = np.pad(points.T, [(0, 3 - points.shape[1]), (0, 0)]).take(faces.T, axis=1)
    sides = corners[:, _LAST] - corners[:, _NEXT]  # (xyz, 3, faces); side i faces corner i
    squares = np.sum(sides**2, axis=0)
    double_areas = np.hypot.reduce(np.cross(sides[:, 0], sides[:, 1], axis=0))
    has_area = double_areas > _FLAT * squares.max(axis=0)
    if not has_area.any():
        raise ValueError("No face of the mesh has an area: the corners of each lie on a line.")
    products = np.sum(sides[:, _NEXT] * sides[:, _LAST], axis=0)
    faces, products, squares = faces[has_area], products.T[has_area], squares.T[has_area]
    double_areas = double_areas[has_area, None]

    cotangents = -products / double_areas
    ends = faces[:, _NEXT].ravel(), faces[:, _LAST].ravel()
    one_way = sp.csr_array((cotangents.ravel() / 2, ends), shape=(n, n))
    weights = one_way + one_way.T
    stiffness = sp.diags_array(weights.sum(axis=1), format="csr") - weights

    if areas == "voronoi":
        shares = _voronoi_areas(double_areas / 2, squares, cotangents)
    else:
        shares = np.repeat(double_areas / 6, 3, axis=1)
    mass = np.bincount(faces.ravel(), shares.ravel(), n)
    # A vertex without a triangle is joined to nothing, so any positive mass serves.
    return stiffness, np.where(mass > 0, mass, mass[mass > 0].mean())


def _voronoi_areas(areas: Array, squares: Array, cotangents: Array) -> Array:
    """The part of each triangle that is nearest to each corner (Meyer et al., 2003).

    An obtuse corner gets half of its triangle, and the others a quarter.
    """
    by_side = squares * cotangents / 8
    nearest = by_side[:, _NEXT] + by_side[:, _LAST]
    obtuse = cotangents < 0
    return np.where(obtuse.any(axis=1, keepdims=True), areas * (1 + obtuse) / 4, nearest)


def _warn_if_unjoined(points: Array, faces: Array) -> None:
    """Say so if triangles touch but share no vertex, as those of an STL file do."""
    corners = faces.ravel()
    if len(faces) == 1 or np.bincount(corners).max() > 1:
        return
    if len(np.unique(points[corners], axis=0)) < len(corners):
        warn(
            "No two faces share a vertex, so each is a surface of its own. If they should form "
            "one, give the corners that coincide the same index.",
            UserWarning,
        )
