"""Names beside nodes, placed so that none covers another or leaves the axes."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.patheffects import withStroke
from matplotlib.text import Text
from matplotlib.transforms import Bbox, offset_copy
from mpl_toolkits.mplot3d.proj3d import proj_transform

from gsp._util.typing import Array
from gsp.plot._style import GREY, INK, PLAIN

# The places to try around a node, as directions (right, up), and how a text is aligned in each.
_DIRECTIONS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))
_HORIZONTAL = {-1: "right", 0: "center", 1: "left"}
_VERTICAL = {-1: "top", 0: "center", 1: "bottom"}


def write_names(ax: Any, points: Array, names: list[str], gap: float) -> None:
    """Write each name `gap` points from its node. The first names have the first choice."""
    halo = [withStroke(linewidth=2, foreground="white")]
    look = {"size": "x-small", "color": INK, "zorder": 3, "path_effects": halo, "in_layout": False}
    texts = [
        ax.text(*point, name, **look | PLAIN) for point, name in zip(points, names, strict=True)
    ]
    ax.add_artist(_Arrangement(points, texts, gap))


class _Arrangement(Artist):
    """Moves the texts just before they are drawn. Only then is the size of the axes known."""

    zorder = 2.5

    def __init__(self, points: Array, texts: list[Any], gap: float) -> None:
        super().__init__()
        self.set_in_layout(False)
        self._points, self._texts, self._gap = points, texts, gap

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        points = self._points
        if ax.name == "3d":
            points = np.column_stack(proj_transform(*points.T, ax.get_proj())[:2])
        taken: list[Bbox] = []
        n_in_view = 0
        for text, anchor in zip(self._texts, ax.transData.transform(points), strict=True):
            is_in_view = ax.bbox.contains(*anchor)
            n_in_view += is_in_view
            text.set_visible(True)  # or it would have no size
            text.set_visible(is_in_view and self._place(text, anchor, taken, renderer))
        if len(taken) < n_in_view:
            self._note(f"room for {len(taken):,} of {n_in_view:,} names", renderer)

    def _place(self, text: Any, anchor: Array, taken: list[Bbox], renderer: Any) -> bool:
        """Put a text in the first free place, and mark that as taken."""
        ax: Any = self.axes
        size = text.get_window_extent(renderer).size
        gap = renderer.points_to_pixels(self._gap)
        for right, up in _DIRECTIONS:
            direction = np.array([right, up])
            centre = anchor + direction * (gap + size / 2)
            box = Bbox([centre - size / 2, centre + size / 2])
            is_inside = ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
            if is_inside and not box.count_overlaps(taken):
                x, y = direction * self._gap
                shifted = offset_copy(ax.transData, ax.figure, x, y, "points")
                text.set(ha=_HORIZONTAL[right], va=_VERTICAL[up], transform=shifted)
                taken.append(box)
                return True
        return False

    def _note(self, words: str, renderer: Any) -> None:
        ax: Any = self.axes
        note = Text(1, 0, words, ha="right", va="bottom", color=GREY, size="x-small")
        note.set(figure=ax.figure, transform=ax.transAxes)
        note.draw(renderer)
