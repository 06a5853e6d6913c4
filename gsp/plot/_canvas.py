"""A graph or a mesh on a pair of axes, in two or three dimensions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from gsp._util.typing import Array, Node, Signal
from gsp.calculus import Operator, couplings
from gsp.graphs import Graph, check_domain, domain_index, signal_on
from gsp.plot._layout import layout
from gsp.plot._names import write_names
from gsp.plot._style import GREY, MIST, MOST_VECTORS, ORANGE, axes, legend

MOST_EDGES = 30_000  # more would be slow to draw, and lie under the nodes
_MOST_NAMES = 1000
_HIGHLIGHT = "#d62728"  # a red that is in none of the default colour maps
# A face that is seen edge-on keeps this much of its brightness. With no shading a surface has no
# shape, and with more its colours would no longer match the colour bar.
_DARKEST = 0.7
_SEAM = 0.3  # points. Smoothing leaves a pale line between faces, unless each has its own rim


@dataclass(frozen=True)
class Canvas:
    """Axes, and the position of each node on them."""

    ax: Any
    graph: Graph | Operator
    points: Array

    @classmethod
    def of(cls, graph: Graph | Operator, coords: Signal | None, ax: Axes | None) -> Self:
        """Prepare the axes: to scale, and without a frame."""
        points = positions(graph, coords, 3 if getattr(ax, "name", None) == "3d" else 2)
        ax = axes(ax, (5.6, 4.4), "3d" if points.shape[1] == 3 else None)
        points = np.pad(points, [(0, 0), (0, 2)])[:, : 3 if ax.name == "3d" else 2]
        ax.set(xlabel="x", ylabel="y")
        ax.set_axis_off()
        if ax.name == "3d":
            _fit_box(ax, points if len(points) else np.zeros((1, 3)))
        else:
            # Axes that share their limits cannot widen them, and must change shape instead.
            shared = ax in ax.get_shared_x_axes() or ax in ax.get_shared_y_axes()
            ax.set_aspect("equal", adjustable="box" if shared else "datalim")
        return cls(ax, graph, points)

    @property
    def node_size(self) -> float:
        """A marker area, in square points, at which the nodes cover a fair part of the axes."""
        side = min(self.ax.bbox.size) * 72 / self.ax.figure.dpi
        return float(np.clip(0.5 * side**2 / (len(self.points) + 200), 1.2, 130))

    def draw_edges(self) -> None:
        """Draw the edges in grey, the heavier ones wider. Negative ones are orange."""
        if isinstance(self.graph, Operator):
            upper = couplings(self.graph)
        else:
            upper = sp.triu(self.graph.adjacency, 1, format="coo")
        shown = self.at_most(np.random.default_rng(0).permutation(upper.nnz), "edges")
        weights = abs(upper.data[shown])
        widths = self.line_width * (0.3 + 0.7 * np.sqrt(weights / weights.max(initial=0)))
        alpha = np.clip(1.2 * len(self.points) / (len(shown) + 1), 0.3, 0.8)
        is_negative = upper.data[shown] < 0
        for part, colour in [(~is_negative, GREY), (is_negative, ORANGE)]:
            ends = upper.row[shown[part]], upper.col[shown[part]]
            self.draw_lines(*ends, color=colour, alpha=alpha, lw=widths[part])

    @property
    def line_width(self) -> float:
        """A width, in points, that suits the nodes' size."""
        return float(np.clip(np.sqrt(self.node_size) / 8, 0.45, 1.2))

    def at_most(self, edges: Array, what: str) -> Array:
        """Keep the first edges that can be drawn, and say so on the plot if that is not all."""
        if len(edges) > MOST_EDGES:
            note = f"{MOST_EDGES:,} {what} of {len(edges):,} are drawn"
            self.ax.annotate(note, (0, 0), xycoords="axes fraction", color=GREY, size="x-small")
        return edges[:MOST_EDGES]

    def draw_lines(self, tails: Array, heads: Array, **look: Any) -> None:
        """Draw straight lines between pairs of nodes."""
        if len(tails):
            kind: Any = Line3DCollection if self.ax.name == "3d" else LineCollection
            segments = np.stack([self.points[tails], self.points[heads]], axis=1)
            lines = kind(segments, zorder=1, rasterized=len(tails) > MOST_VECTORS, **look)
            self.ax.add_collection(lines, autolim=False)

    def draw_arrows(self, tails: Array, heads: Array, colours: Array) -> None:
        """Put an arrowhead in the middle of each line."""
        if not len(tails):
            return
        start, step = self.points[tails], self.points[heads] - self.points[tails]
        if self.ax.name == "3d":  # its quiver draws all the shafts, then both barbs of each
            barbs = np.concatenate([colours] * 3)
            self.ax.quiver(*start.T, *0.6 * step.T, colors=barbs, lw=self.line_width, zorder=1)
            return
        head = {"headwidth": 4, "headlength": 5, "headaxislength": 4, "width": self.line_width / 45}
        length = {"units": "inches", "scale_units": "inches", "scale": 9 / self.line_width}
        direction = step / np.maximum(np.hypot(*step.T), np.finfo(float).tiny)[:, None]
        self.ax.quiver(
            *(start + step / 2).T, *direction.T, color=colours, pivot="mid", **head | length
        )

    def draw_nodes(self, rows: Any = slice(None), size: Any = None, **look: Any) -> None:
        """Draw some of the nodes. The size is one area, or an area for every node of the graph."""
        points, size = self.points[rows], self.node_size if size is None else size
        size = size[rows] if np.ndim(size) else size
        rim = {"edgecolors": "white", "linewidths": np.where(size > 30, np.sqrt(size) / 16, 0)}
        if self.ax.name == "3d":
            look["depthshade"] = False  # shading would falsify the colours
        rasterized = len(self.points) > MOST_VECTORS
        self.ax.scatter(*points.T, s=size, zorder=2, rasterized=rasterized, **rim | look)

    def draw_rings(self, rows: Array, size: Any) -> None:
        """Put a red ring around some nodes of this size."""
        if len(rows):
            diameter = np.sqrt(self.node_size if size is None else size) + 6
            self.draw_nodes(rows, diameter**2, color="none", edgecolors=_HIGHLIGHT, linewidths=1.5)

    def draw_classes(
        self, classes: Sequence[tuple[Array, Any, object]], size: float | None, *, key: bool = True
    ) -> None:
        """Draw nodes by (mask, colour, name), with a legend below."""
        colours = np.zeros((len(self.points), 4))
        for mask, colour, _ in classes:
            colours[mask] = to_rgba(colour)
        self.draw_nodes(colours[:, 3] > 0, size, c=colours[colours[:, 3] > 0])
        if key:
            dots = [(Line2D([], [], color=c, marker="o", ls=""), name) for _, c, name in classes]
            letters = 14 * self.ax.bbox.width / self.ax.figure.dpi  # that fit across the axes
            columns = max(1, int(letters / (5 + max((len(str(n)) for _, n in dots), default=0))))
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": columns}
            legend(self.ax, dots, handletextpad=0.1, columnspacing=0.8, **place)

    def draw_names(self, names: bool | Iterable[Node]) -> None:
        """Write the ids of all nodes, or of some."""
        if names is False:
            return
        if not (names is True or isinstance(names, Iterable)):
            raise TypeError(f"names must be True, False or a list of node ids, got {names!r}.")
        rows = domain_index(self.graph).select(
            self.graph.nodes if names is True else names, "names"
        )
        if len(rows) > _MOST_NAMES:
            raise ValueError(f"At most {_MOST_NAMES:,} names fit on a plot. Pass a list of ids.")
        texts = [str(self.graph.nodes[row]) for row in rows.tolist()]
        write_names(self.ax, self.points[rows], texts, gap=self.node_size**0.5 / 2)


def positions(graph: Graph | Operator, coords: Signal | None, dim: int = 2) -> Array:
    """The given coords, else the graph's own if they can be drawn, else a layout."""
    if coords is None:
        own = check_domain(graph).coords
        return layout(graph, dim=dim) if own is None or own.shape[1] > 3 else own
    points = np.column_stack([signal_on(graph, coords, "coords")])
    if points.shape[1] > 3:
        raise ValueError(f"coords must have at most 3 columns, got {points.shape[1]}.")
    return points


def _fit_box(ax: Any, points: Array) -> None:
    """Give 3-D axes the shape of the points, which they do not do by themselves."""
    low, high = points.min(axis=0), points.max(axis=0)
    spans = np.maximum(high - low, 0.01 * (high - low).max() or 1)
    x, y, z = np.column_stack([low + high - spans, low + high + spans]) / 2
    ax.set(xlim=x, ylim=y, zlim=z, zlabel="z")
    ax.set_box_aspect(spans, zoom=1.1)
    ax.computed_zorder = False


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
