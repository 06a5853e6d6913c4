"""The look that all plots share. It is set on each axes, and never globally."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LogNorm, Normalize

from gsp._util.checks import check_count
from gsp._util.typing import Array

# Blue and orange stay apart for colour-blind readers.
BLUE, ORANGE, GREEN = "#2b6cb0", "#e07b22", "#2f9e77"
INK, GREY, MIST = "#2d3748", "#8b95a3", "#dde2e8"

MOST_VECTORS = 5000  # more shapes than this are stored in a PDF or SVG as a bitmap
_LAMBDA_BANDS = 60  # the most rows of a picture over eigenvalues

_NARROW = 2.0  # inches: narrower axes get smaller text
_RIPPLE = 1e-4  # smaller values, relative to the largest, count as zero and not as negative
# The rarer sign centres a colour scale if it has this share of the values, or of the largest size.
_SHARE_OF_VALUES, _SHARE_OF_SIZE = 0.2, 0.5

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
    _shrink_labels(ax)
    ax.grid(color=MIST, linewidth=0.5)
    return ax


def panels(
    ax: Axes | None,
    count: int,
    columns: int,
    size: tuple[float, float],
    *,
    margin: float = 0,
    gap: float = 0.02,
    is_3d: bool = False,
) -> tuple[Axes, list[Any]]:
    """Hidden axes, and a grid of titled panels inside.

    Each leaves the share `margin` of its cell for axis labels, and `gap` for a colour bar.
    """
    columns = min(check_count("columns", columns, least=1), count)
    rows = math.ceil(count / columns)
    frame = axes(ax, (size[0] * columns + 0.8, size[1] * rows))
    frame.set_axis_off()
    inner = []
    for place in range(count):
        row, column = divmod(place, columns)
        corner = (column + margin) / columns, (rows - 1 - row + margin) / rows
        extent = (1 - gap - margin) / columns, (0.88 - margin) / rows
        inner.append(frame.inset_axes((*corner, *extent), projection="3d" if is_3d else None))
    return frame, inner


def second_axis(ax: Axes, label: str, colour: str) -> Axes:
    """Axes over the given ones, with their own scale on the right."""
    right = ax.twinx()
    right.spines[["top", "left"]].set_visible(False)
    right.set_ylabel(label, color=colour, **PLAIN)
    right.grid(False)
    _shrink_labels(right)
    return right


def legend(ax: Axes, entries: Sequence[tuple[Artist, object]], **options: Any) -> None:
    """Add a legend whose labels are shown as they are, even with a $ or a leading underscore."""
    if not entries:
        return
    handles, labels = zip(*entries, strict=True)
    look: dict[str, Any] = {"fontsize": "small", "edgecolor": "none", "framealpha": 0.85, **options}
    if _is_narrow(ax):
        look |= {"fontsize": "xx-small", "handlelength": 1.2, "handletextpad": 0.4}
    box = ax.legend(handles, ["label"] * len(handles), **look)
    # A legend that is meant to lie inside would otherwise shrink the axes to make room for itself.
    box.set_in_layout("bbox_to_anchor" in options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=str(label), **PLAIN)


def colour_scale(values: Array, limits: tuple[float, float] | None, cmap: Any) -> ScalarMappable:
    """A diverging map centred on zero if both signs matter, and a sequential one otherwise."""
    known = values[~np.isnan(values)]
    low, high = limits or ((known.min(), known.max()) if known.size else (0, 1))
    reach = max(-low, high)
    if limits is None and _has_both_signs(known, reach):
        low, high = -reach, reach
    is_centred = low == -high and high > 0
    if high - low <= 1e-12 * reach:  # a constant: do not magnify its rounding errors
        low, high = low - (reach or 1) / 2, high + (reach or 1) / 2
    colours = plt.get_cmap(cmap or ("coolwarm" if is_centred else "viridis"))
    return ScalarMappable(Normalize(low, high), colours)


def log_scale(values: Array, limits: tuple[float, float] | None, cmap: Any) -> ScalarMappable:
    """A logarithmic map. Values below its lower end, such as zero, have the colour of that end."""
    positive = values[values > 0]
    if limits is not None and limits[0] <= 0:
        raise ValueError(f"With log=True, limits must be positive, got {limits}.")
    if limits is None and not positive.size:
        raise ValueError("With log=True, x needs a positive value. Plot abs(x).")
    if limits is None and -np.nanmin(values) > _RIPPLE * positive.max():
        raise ValueError(
            f"With log=True, x must not be negative, but reaches {np.nanmin(values):g}. Plot "
            "abs(x), or pass limits."
        )
    low, high = limits or (positive.min(), positive.max())
    if low == high:
        low, high = low / 10, high * 10
    return ScalarMappable(LogNorm(low, high, clip=True), plt.get_cmap(cmap or "viridis"))


def _is_narrow(ax: Axes) -> bool:
    return bool(ax.bbox.width < _NARROW * ax.figure.dpi)


def _shrink_labels(ax: Axes) -> None:
    """Smaller labels on a small panel, which they would overflow."""
    if _is_narrow(ax):
        ax.tick_params(labelsize="x-small")
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set_fontsize("small")


def _has_both_signs(values: Array, reach: float) -> bool:
    signed = values[abs(values) > _RIPPLE * reach]
    if not ((signed < 0).any() and (signed > 0).any()):
        return False
    share_below = np.mean(signed < 0)
    is_common = min(share_below, 1 - share_below) >= _SHARE_OF_VALUES
    is_large = min(-signed.min(), signed.max()) >= _SHARE_OF_SIZE * reach
    return bool(is_common or is_large)


def colour_bar(ax: Axes, scale: ScalarMappable, label: object) -> Colorbar:
    """Put a slim, labelled colour bar beside the axes."""
    if ax.get_axes_locator() is None:
        bar = ax.figure.colorbar(scale, ax=ax, shrink=0.7, aspect=24, fraction=0.06, pad=0.02)
    else:  # one of `panels`, whose place is fixed
        bar = ax.figure.colorbar(scale, cax=ax.inset_axes((1.01, 0.15, 0.03, 0.7)))
    bar.set_label(str(label), size="small", **PLAIN)
    bar.ax.spines["outline"].set_visible(False)
    bar.ax.tick_params(labelsize="x-small" if _is_narrow(ax) else "small", length=2)
    return bar


def palette(n: int, *, ordered: bool = False) -> list[Any]:
    """Distinct colours, or a gradient for things that have an order."""
    if n <= 3:
        return [BLUE, ORANGE, GREEN][:n]
    if ordered:
        return list(plt.get_cmap("viridis")(np.linspace(0, 0.88, n)))
    if n <= 20:
        return list(plt.get_cmap("tab10" if n <= 10 else "tab20")(np.arange(n)))
    return list(plt.get_cmap("turbo")(np.linspace(0, 1, n)))


def in_bands(values: Array, power: Array) -> tuple[Array, Array]:
    """The edges of bands of λ, none of them empty, and the mean of the rows in each."""
    # Rounding to the nearest band keeps the copies of an eigenvalue such as 0 or 1 together.
    bands = np.round(_LAMBDA_BANDS * values / (values[-1] or 1))
    _, starts, counts = np.unique(bands, return_index=True, return_counts=True)
    centres = np.add.reduceat(values, starts) / counts
    return edges_around(centres), np.add.reduceat(power, starts) / counts[:, None]


def edges_around(centres: Array) -> Array:
    """Edges halfway between increasing centres, and as far beyond the first and the last."""
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[:-1] + padded[1:]) / 2
