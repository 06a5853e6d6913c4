"""The faces of a mesh, coloured by a signal on its vertices."""

from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from gsp._util.typing import Array
from gsp.plot._canvas import Canvas
from gsp.plot._style import GREY, MIST, MOST_VECTORS

# A face that is seen edge-on keeps this much of its brightness. With no shading a surface has no
# shape, and with more its colours would no longer match the colour bar.
_DARKEST = 0.7
_SEAM = 0.3  # points. Smoothing leaves a pale line between faces, unless each has its own rim


def draw_faces(
    canvas: Canvas, faces: Array, painting: tuple[Array, ScalarMappable] | None, *, outlined: bool
) -> None:
    """Give each face the colour of the mean of its corners, or grey if one is unknown."""
    ax, corners = canvas.ax, canvas.points[faces]
    colours = np.tile(to_rgba(MIST), (len(faces), 1))
    if painting is not None:
        values, scale = painting
        means = (values[faces] / 3).sum(axis=1)
        known = ~np.isnan(means)
        colours[known] = scale.to_rgba(means[known])

    kind: Any = PolyCollection
    own = canvas.graph.coords
    if ax.name == "3d":
        kind = Poly3DCollection
        colours[:, :3] *= _brightness(corners, _towards_viewer(ax))[:, None]
    elif own is not None and own.shape[1] == 3 and np.array_equal(own[:, :2], canvas.points):
        # A solid on flat axes is seen from above, so the highest faces are drawn last.
        colours[:, :3] *= _brightness(own[faces], np.array([0, 0, 1]))[:, None]
        order = np.argsort(own[faces, 2].sum(axis=1))
        corners, colours = corners[order], colours[order]

    look = {"facecolors": colours, "edgecolors": GREY if outlined else colours, "linewidths": _SEAM}
    polygons = kind(corners, zorder=1, rasterized=len(faces) > MOST_VECTORS, **look)
    ax.add_collection(polygons, autolim=ax.name != "3d")
    if ax.name != "3d":
        ax.autoscale_view()


def _towards_viewer(ax: Any) -> Array:
    elevation, azimuth = np.radians([ax.elev, ax.azim])
    level = np.cos(elevation)
    return np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])


def _brightness(corners: Array, light: Array) -> Array:
    """Lambert's law for both sides of each face."""
    sides = corners[:, 1:] - corners[:, :1]
    sides /= abs(sides).max(initial=0) or 1
    normals = np.cross(sides[:, 0], sides[:, 1])
    lengths = np.maximum(np.linalg.norm(normals, axis=1), np.finfo(float).tiny)
    return _DARKEST + (1 - _DARKEST) * np.minimum(abs(normals @ light) / lengths, 1)
