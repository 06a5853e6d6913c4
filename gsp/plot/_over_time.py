"""Tables of nodes by times: one node's series, and the power of all over λ and ω."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import LogLocator

from gsp._util.typing import Array, Node, Normalization, Signal
from gsp.graphs import Graph, as_signal, is_table, labelled, node_index
from gsp.plot._style import (
    BLUE,
    INK,
    MIST,
    MOST_VECTORS,
    ORANGE,
    PLAIN,
    axes,
    chart,
    colour_bar,
    colour_scale,
    edges_round,
    in_bands,
    legend,
)
from gsp.restoration import Restoration
from gsp.timevertex import joint_power_spectrum

_BAND = 1.96  # deviations on each side of a 95 % interval
_ANOMALOUS_SCORE = 5
_OMEGA_BANDS = 200  # at most
_LEAST_DECIBELS, _MOST_DECIBELS = 10, 80  # that the colours span, lest chance pass for a pattern
_DARKEST_SHARE = 0.01  # of the cells lie below the scale: a few are near zero by chance


def series(
    graph: Graph,
    x: Signal,
    restoration: Restoration,
    node: Node,
    *,
    ax: Axes | None = None,
    times: Any = None,
    anomalies: Signal | None = None,
    label: str = "value",
) -> Axes:
    """Plot one sensor over time: its readings, the restored series and its 95 % band.

    Gaps are shaded, and anomalies are ringed.

    Parameters
    ----------
    graph : Graph
    x : (n, times) signal
        The table that was restored, with its gaps.
    restoration : Restoration
        The result of ``gsp.restore(graph, x)``.
    node : node id
    ax : Axes, optional
    times : (times,) array of numbers or dates, optional
        By default the columns of x if they are increasing numbers or dates, and else the steps.
    anomalies : (n, times) signal of bool, optional
        The readings to ring. By default the outliers, or if the restoration has none, the readings
        that score more than 5.
    label : str
        What was measured, for the vertical axis.

    Returns
    -------
    Axes

    Examples
    --------
    >>> graph = gsp.graphs.path(6)
    >>> x = np.sin(np.arange(6)[:, None] / 5 - np.arange(60) / 7)
    >>> x[3, 20:35] = np.nan
    >>> ax = gsp.plot.series(graph, x, gsp.restore(graph, x), 3)
    """
    if not isinstance(restoration, Restoration):
        raise TypeError("restoration must be the result of gsp.restore.")
    table = as_signal(graph, x, allow_nan=True)
    if anomalies is not None:
        marked = as_signal(graph, anomalies, "anomalies", allow_nan=True) > 0
    elif restoration.outliers.any():
        marked = restoration.outliers
    else:
        marked = np.abs(restoration.scores) > _ANOMALOUS_SCORE
    for name, array in [("restoration", restoration.signal), ("anomalies", marked)]:
        if array.shape != table.shape:
            raise ValueError(f"x has shape {table.shape}, but {name} has {array.shape}.")
    [row] = node_index(graph).rows([node], "node")
    readings, restored, std, marked = (
        np.atleast_1d(array[row]) for array in (table, restoration.signal, restoration.std, marked)
    )
    at, time_label = _positions(labelled(x), times, len(readings))
    gaps = np.isnan(readings)

    ax = chart(axes(ax, (8.4, 3.2)), time_label, "value")
    ax.set_ylabel(label, **PLAIN)
    ax.set_title(str(node), loc="left", size="medium", **PLAIN)
    look: dict[str, Any] = {"linewidth": 0, "rasterized": len(at) > MOST_VECTORS}
    low, high = restored - _BAND * std, restored + _BAND * std
    band = ax.fill_between(at, low, high, color=BLUE, alpha=0.25, zorder=2, **look)
    [curve] = ax.plot(at, restored, color=BLUE, linewidth=1.1, zorder=3)
    size = np.clip(45 / np.sqrt(len(at)), 2, 5)
    [dots] = ax.plot(at, readings, "o", color=INK, ms=size, mew=0, zorder=4, **look)
    entries: list[tuple[Any, str]] = [(dots, "readings"), (curve, "restored"), (band, "95 % band")]
    if gaps.any():
        full_height = ax.get_xaxis_transform()
        shade = ax.broken_barh(
            _spans(ax, at, gaps),
            (0, 1),
            transform=full_height,
            color=MIST,
            alpha=0.6,
            zorder=0,
            **look,
        )
        entries.append((shade, "gaps"))
    if marked.any():
        ring: dict[str, Any] = {"mfc": "none", "mec": ORANGE, "mew": 1.5, "ms": 8, "zorder": 5}
        entries.append((ax.plot(at[marked], readings[marked], "o", **ring)[0], "anomalies"))
    if at.dtype.kind == "M":
        locator = AutoDateLocator()
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    ax.grid(False, axis="x")
    ax.margins(x=0.01)
    place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
    legend(ax, entries, ncols=len(entries), columnspacing=1, handletextpad=0.4, **place)
    return ax


def joint_spectrum(
    graph: Graph,
    x: Signal,
    *,
    ax: Axes | None = None,
    normalization: Normalization = "random_walk",
    cmap: Any = None,
) -> Axes:
    """Plot a table's power over the frequency ω in time and the eigenvalue λ on the graph.

    The power is the square of `gsp.timevertex.transform`, averaged in bands. The scale of ω is
    logarithmic, so ω = 0, the mean of each node, is left out. A cycle is a vertical line, which is
    brightest at the bottom if neighbours go through it together. Beyond 1,000 nodes, the bands of λ
    are smooth windows, and need no eigenvectors.

    Parameters
    ----------
    graph : Graph
    x : (n, times) signal
        At two or more evenly spaced times, without gaps.
    ax : Axes, optional
    normalization : {"random_walk", "symmetric", "none"}
    cmap : str or Colormap, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> wave = np.sin(np.arange(30)[:, None] / 5 - np.arange(200) / 4)
    >>> ax = gsp.plot.joint_spectrum(gsp.graphs.path(30), wave)
    """
    table = as_signal(graph, x, allow_nan=True).astype(np.float64)
    if table.ndim != 2 or table.shape[1] < 2 or not len(table):
        raise ValueError(f"x must have a node and two or more times, but has shape {table.shape}.")
    if np.isnan(table).any():
        raise ValueError("x has gaps. Fill them first, with gsp.restore(graph, x).signal.")
    table /= np.abs(table).max() or 1  # the squares of any values then stay in range
    table -= table[:, :1]  # so that a constant has no power at all, not even by rounding
    values, frequencies, power = joint_power_spectrum(graph, table, normalization=normalization)

    n_times = len(frequencies)
    bounds = np.unique(np.geomspace(1, n_times, _OMEGA_BANDS + 1).round().astype(int))
    power = np.add.reduceat(power, bounds[:-1], axis=1) / np.diff(bounds)
    omega_edges = frequencies[1] * (bounds - 0.5)
    lambda_edges, power = in_bands(values, power)
    decibels = 10 * np.log10(np.maximum(power / (power.max() or 1), 10 ** (-_MOST_DECIBELS / 10)))

    ax = chart(ax, "frequency ω (radians a step)", "eigenvalue λ")
    ax.grid(False)
    floor = min(float(np.quantile(decibels, _DARKEST_SHARE)), -_LEAST_DECIBELS)
    scale = colour_scale(decibels, (floor, 0), cmap or "magma")
    look: dict[str, Any] = {"cmap": scale.cmap, "norm": scale.norm, "rasterized": True}
    ax.pcolormesh(omega_edges, lambda_edges, decibels, **look)
    ax.set_xscale("log")
    periods = ax.secondary_xaxis("top", functions=(_period, _period))
    periods.set_xlabel("period (steps)")
    for axis in (ax.xaxis, periods.xaxis):
        axis.set_major_locator(LogLocator(subs=(1, 3) if n_times < 1000 else (1,)))
        axis.set_major_formatter("{x:g}")
        axis.set_tick_params(which="minor", label1On=False, label2On=False)
    colour_bar(ax, scale, "power (dB from the peak)")
    return ax


def _positions(x: Any, times: Any, n_times: int) -> tuple[Array, str]:
    """Where each step lies on the horizontal axis, and what that axis is called."""
    import pandas as pd

    is_given = times is not None
    if not is_given:
        times = x.columns if is_table(x) and x.ndim == 2 else []
    index = pd.Index(times)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif index.inferred_type == "date":
        index = pd.DatetimeIndex(index)
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None and len(index):
        # One offset for all, or an hour would come twice when summer time ends.
        index = index.tz_convert(None) + index[0].utcoffset()
    if len(index) == n_times and index.dtype.kind in "iufM" and index.is_monotonic_increasing:
        return index.to_numpy(), "time"
    if is_given:
        raise ValueError(
            f"times must be {n_times:,} increasing numbers or dates, one for each column of x. "
            "Convert text with pandas.to_datetime."
        )
    return np.arange(n_times), "step"


def _spans(ax: Axes, at: Array, gaps: Array) -> list[tuple[float, float]]:
    """The start and the width of each run of gaps, in the units of the axis."""
    edges = edges_round(np.asarray(ax.convert_xunits(at), float))
    changes = np.flatnonzero(np.diff(gaps, prepend=False, append=False))
    starts, stops = edges[changes[::2]], edges[changes[1::2]]
    return list(zip(starts, stops - starts, strict=True))


def _period(frequency: Any) -> Any:
    """2π / ω, which is its own inverse. Matplotlib also asks for it at 0."""
    return 2 * np.pi / np.maximum(frequency, 1e-30)
