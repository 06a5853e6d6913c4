"""A graph or a mesh on a pair of axes, in two or three dimensions."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from gsp._util.typing import Array, Node, Signal
from gsp.calculus import Operator, couplings
from gsp.graphs import Graph, check_domain, domain_index, signal_on
from gsp.plot._layout import layout
from gsp.plot._names import write_names
from gsp.plot._style import GREY, MOST_VECTORS, ORANGE, axes, legend

MOST_EDGES = 30_000  # more would be slow to draw, and lie under the nodes
_MOST_NAMES = 1000
_HIGHLIGHT = "#d62728"  # a red that is in none of the default colour maps
# A face that is seen edge-on keeps this much of its brightness. With no shading a surface has no
# shape, and with more its colours would no longer match the colour bar.
_DARKEST = 0.7
_SEAM = 0.3  # points. Smoothing leaves a pale line between faces, unless each has its own rim


class Canvas:
    """Axes that are to scale and have no frame, and the position of each node on them."""

    def __init__(self, graph: Graph | Operator, coords: Signal | None, given: Axes | None) -> None:
        self.graph = graph
        points = positions(graph, coords, 3 if getattr(given, "name", None) == "3d" else 2)
        self.ax = ax = axes(given, (5.6, 4.4), "3d" if points.shape[1] == 3 else None)
        self.is_3d = ax.name == "3d"
        self.points = np.pad(points, [(0, 0), (0, 2)])[:, : 3 if self.is_3d else 2]
        ax.set(xlabel="x", ylabel="y")
        ax.set_axis_off()
        if self.is_3d:
            _fit_box(ax, self.points if len(points) else np.zeros((1, 3)))
        else:
            # Axes that share their limits cannot widen them, and must change shape instead.
            shared = ax in ax.get_shared_x_axes() or ax in ax.get_shared_y_axes()
            ax.set_aspect("equal", adjustable="box" if shared else "datalim")
        # In square points and in points, such that the nodes cover a fair part of the axes.
        side = min(ax.bbox.size) * 72 / ax.figure.dpi
        self.node_size = float(np.clip(0.5 * side**2 / (len(points) + 200), 1.2, 130))
        self.line_width = float(np.clip(np.sqrt(self.node_size) / 8, 0.45, 1.2))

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

    def at_most(self, edges: Array, what: str) -> Array:
        """Keep the first edges that can be drawn, and say so on the plot if that is not all."""
        if len(edges) > MOST_EDGES:
            note = f"{MOST_EDGES:,} {what} of {len(edges):,} are drawn"
            self.ax.annotate(note, (0, 0), xycoords="axes fraction", color=GREY, size="x-small")
        return edges[:MOST_EDGES]

    def draw_lines(self, tails: Array, heads: Array, **look: Any) -> None:
        """Draw straight lines between pairs of nodes."""
        if len(tails):
            kind: Any = Line3DCollection if self.is_3d else LineCollection
            segments = np.stack([self.points[tails], self.points[heads]], axis=1)
            lines = kind(segments, zorder=1, rasterized=len(tails) > MOST_VECTORS, **look)
            self.ax.add_collection(lines, autolim=False)

    def draw_arrows(self, tails: Array, heads: Array, colours: Array) -> None:
        """Put an arrowhead in the middle of each line."""
        if not len(tails):
            return
        start, step = self.points[tails], self.points[heads] - self.points[tails]
        if self.is_3d:  # its quiver draws all the shafts, then both barbs of each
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
        if self.is_3d:
            look["depthshade"] = False  # shading would falsify the colours
        rasterized = len(self.points) > MOST_VECTORS
        self.ax.scatter(*points.T, s=size, zorder=2, rasterized=rasterized, **rim | look)

    def draw_unknown(self, mask: Array, size: Any) -> None:
        """Draw the nodes that have no value as empty rings."""
        if mask.any():
            size = 0.6 * (self.node_size if size is None else size)
            self.draw_nodes(mask, size, color="white", edgecolors=GREY, linewidths=self.line_width)

    def draw_faces(self, faces: Array, colours: Array, *, outlined: bool) -> None:
        """Draw triangles in these colours, which are shaded in place to show the shape."""
        corners, own = self.points[faces], self.graph.coords
        if self.is_3d:
            up, around = np.radians([self.ax.elev, self.ax.azim])
            viewer = np.array(
                [np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
            )
            colours[:, :3] *= _brightness(corners, viewer)[:, None]
        elif own is not None and own.shape[1] == 3 and np.array_equal(own[:, :2], self.points):
            # A solid on flat axes is seen from above, so the highest faces are drawn last.
            colours[:, :3] *= _brightness(own[faces], np.array([0, 0, 1]))[:, None]
            order = np.argsort(own[faces, 2].sum(axis=1))
            corners, colours = corners[order], colours[order]
        kind: Any = Poly3DCollection if self.is_3d else PolyCollection
        look = {"facecolors": colours, "edgecolors": GREY if outlined else colours, "lw": _SEAM}
        polygons = kind(corners, zorder=1, rasterized=len(faces) > MOST_VECTORS, **look)
        self.ax.add_collection(polygons, autolim=not self.is_3d)
        if not self.is_3d:
            self.ax.autoscale_view()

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


def _brightness(corners: Array, light: Array) -> Array:
    """Lambert's law for both sides of each face."""
    sides = corners[:, 1:] - corners[:, :1]
    sides /= abs(sides).max(initial=0) or 1
    normals = np.cross(sides[:, 0], sides[:, 1])
    lengths = np.maximum(np.linalg.norm(normals, axis=1), np.finfo(float).tiny)
    return _DARKEST + (1 - _DARKEST) * np.minimum(abs(normals @ light) / lengths, 1)
