"""The look that all plots share. It is set on each axes, and never globally."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from gsp._typing import Array

# Blue and orange stay apart for colour-blind readers.
BLUE, ORANGE, GREEN = "#2b6cb0", "#e07b22", "#2f9e77"
INK, GREY, MIST = "#2d3748", "#8b95a3", "#dde2e8"

MOST_VECTORS = 5000  # beyond this, a PDF or SVG holds a picture of the artist

# Users' text is never read as mathematics or TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None, size: tuple[float, float], projection: str | None = None) -> Any:
    """The given axes, or those of a new figure."""
    if ax is None:
        return plt.figure(figsize=size, layout="constrained").add_subplot(projection=projection)
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes, got {type(ax).__name__}.")
    return ax


def chart(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    """Labelled axes with an open frame and a faint grid."""
    ax = axes(ax, (5.6, 3.6))
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=MIST, linewidth=0.5)
    return ax


def second_axis(ax: Axes, label: str, colour: str) -> Axes:
    """Axes over the given ones, with their own scale on the right."""
    right = ax.twinx()
    right.spines[["top", "left"]].set_visible(False)
    right.set_ylabel(label, color=colour, **PLAIN)
    right.grid(False)
    return right


def legend(ax: Axes, entries: Sequence[tuple[Artist, object]], **options: Any) -> None:
    """Add a legend whose labels are shown as they are, even with a $ or a leading underscore."""
    if not entries:
        return
    handles, labels = zip(*entries, strict=True)
    options = {"fontsize": "small", "edgecolor": "none", "framealpha": 0.85, **options}
    box = ax.legend(handles, ["label"] * len(handles), **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=str(label), **PLAIN)


def colour_scale(values: Array, limits: tuple[float, float] | None, cmap: Any) -> ScalarMappable:
    """A diverging map centred on zero for signed values, and a sequential one otherwise."""
    known = values[~np.isnan(values)]
    low, high = limits or ((known.min(), known.max()) if known.size else (0, 1))
    reach = max(-low, high)
    signed = min(-low, high) > 1e-4 * reach  # a filter's error around zero is not a sign
    if signed and limits is None:
        low, high = -reach, reach
    elif high - low <= 1e-12 * reach:  # nor is rounding a pattern
        low, high = low - (reach or 1) / 2, high + (reach or 1) / 2
    colours = plt.get_cmap(cmap or ("coolwarm" if signed and low == -high else "viridis"))
    return ScalarMappable(Normalize(low, high), colours)


def colour_bar(ax: Axes, scale: ScalarMappable, label: object) -> None:
    """Put a slim, labelled colour bar beside the axes."""
    bar = ax.figure.colorbar(scale, ax=ax, shrink=0.7, aspect=24, fraction=0.06, pad=0.02)
    bar.set_label(str(label), **PLAIN)
    bar.ax.spines["outline"].set_visible(False)
    bar.ax.tick_params(labelsize="small", length=2)


def palette(n: int, *, ordered: bool = False) -> list[Any]:
    """Distinct colours, or a gradient for things that have an order."""
    if n <= 3:
        return [BLUE, ORANGE, GREEN][:n]
    if ordered:
        return list(plt.get_cmap("viridis")(np.linspace(0, 0.88, n)))
    if n <= 20:
        return list(plt.get_cmap("tab10" if n <= 10 else "tab20")(np.arange(n)))
    return list(plt.get_cmap("turbo")(np.linspace(0, 1, n)))
