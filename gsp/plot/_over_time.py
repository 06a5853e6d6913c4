"""Tables of nodes by times: one node's series, and the power of all over λ and ω."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from gsp._util.typing import Array, Node, Normalization, Signal
from gsp.graphs import Graph, NodeIndex, as_signal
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
    edges_around,
    in_bands,
    legend,
)
from gsp.restoration import Restoration, read_record
from gsp.timevertex import periodogram, to_cosines

_PANELS = 4
_MOST_STEPS = 400  # in a panel, so that single gaps can be seen
_ALL = slice(None)
_OMEGA_BANDS = 200  # at most
_LEAST_DECIBELS, _MOST_DECIBELS = 10, 80  # that the colours span, lest chance pass for a pattern
_DARKEST_SHARE = 0.01  # of the cells lie below the scale: a few are near zero by chance


def series(
    graph: Any,
    x: Any,
    restoration: Restoration,
    node: Node,
    *,
    ax: Axes | None = None,
    times: Any = None,
    anomalies: Signal | None = None,
    label: str = "value",
) -> Axes:
    """Plot one sensor over time: its readings, the restored series and its 95 % band.

    Gaps are shaded, and faults are ringed.

    Parameters
    ----------
    graph, x
        As they were given to `gsp.restore`.
    restoration : Restoration
        The result of ``gsp.restore(graph, x)``.
    node : node id
    ax : Axes, optional
    times : (times,) array of numbers or dates, optional
        By default the time stamps of x, or else the steps.
    anomalies : (n, times) signal of bool, optional
        The readings to ring. By default those of the restoration's faults.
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
    record = read_record(graph, x)
    tables: dict[str, Any] = restoration.by_step | {"readings": record.x, "sensors": record.sensors}
    tables |= {"times": record.times, "dates": record.dates}
    if anomalies is not None:
        tables["kinds"] = read_record(graph, anomalies).x > 0
    for name, array in [("restoration", tables["signal"]), ("anomalies", tables["kinds"])]:
        if array.shape != record.x.shape:
            raise ValueError(f"x has shape {record.x.shape}, but {name} has {array.shape}.")
    [row] = NodeIndex(record.sensors).rows([node], "node")
    return _draw_series(tables, row, ax, times, label)


def restoration_figure(restoration: Restoration, sensors: Any) -> Figure:
    """The work of `Restoration.plot`."""
    import matplotlib.pyplot as plt

    tables = restoration.by_step
    gaps, faulty = tables["gaps"], tables["kinds"] > 0
    if sensors is None:
        by_faults, by_gaps = (np.argsort(-mask.sum(1), kind="stable") for mask in (faulty, gaps))
        odd = [row for row in by_faults[: _PANELS // 2] if faulty[row].any()]
        rows = list(dict.fromkeys([*odd, *by_gaps[:_PANELS]]))[:_PANELS]
    else:
        names = sensors if np.iterable(sensors) and not isinstance(sensors, str) else [sensors]
        rows = list(NodeIndex(tables["sensors"]).rows(names, "sensors"))
    size = 11, 0.4 + 2.3 * len(rows)
    figure, panels = plt.subplots(len(rows), figsize=size, layout="constrained", squeeze=False)
    for row, ax in zip(rows, panels.flat, strict=True):
        marked = faulty[row] if faulty[row].any() else gaps[row]
        shown = _busiest_stretch(marked) if sensors is None else slice(None)
        _draw_series(tables, row, ax, None, "value", shown).set_xlabel("")
    return figure


def _busiest_stretch(marked: Array) -> slice:
    width = min(len(marked), _MOST_STEPS)
    totals = np.r_[0, np.cumsum(marked)]
    counts = totals[width:] - totals[:-width]
    best = np.flatnonzero(counts == counts.max())
    return slice(best[len(best) // 2], best[len(best) // 2] + width)


def _draw_series(
    tables: dict[str, Any], row: int, ax: Axes | None, times: Any, label: str, shown: slice = _ALL
) -> Axes:
    names = "readings", "signal", "lower", "upper", "gaps"
    readings, restored, low, high, gaps = (tables[name][row, shown] for name in names)
    marked = (tables["kinds"][row, shown] > 0) & ~gaps
    at, time_label = _positions(tables, times)
    at = at[shown]
    if turn := tables["turn"]:
        # Angles are drawn about their mean direction, so that north does not split the curve.
        mean = np.angle(np.exp(2j * np.pi * restored / turn).sum()) * turn / (2 * np.pi)
        lengths = np.where(high - low == turn, turn, (high - low) % turn)
        below = np.where(lengths == turn, turn / 2, (restored - low) % turn)
        readings, restored = (
            (a - mean + turn / 2) % turn + mean - turn / 2 for a in (readings, restored)
        )
        low, high = restored - below, restored - below + lengths

    ax = chart(axes(ax, (8.4, 3.2)), time_label, "value")
    ax.set_ylabel(label, **PLAIN)
    ax.set_title(str(tables["sensors"][row]), loc="left", size="medium", **PLAIN)
    look: dict[str, Any] = {"linewidth": 0, "rasterized": len(at) > MOST_VECTORS}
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
        entries.append((ax.plot(at[marked], readings[marked], "o", **ring)[0], "faults"))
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
    values, _, power = periodogram(graph, to_cosines(table), normalization)

    n_times = table.shape[1]
    bounds = np.unique(np.geomspace(1, n_times, _OMEGA_BANDS + 1).round().astype(int))
    power = np.add.reduceat(power, bounds[:-1], axis=1) / np.diff(bounds)
    omega_edges = np.pi / n_times * (bounds - 0.5)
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


def _positions(tables: dict[str, Any], times: Any) -> tuple[Array, str]:
    """Where each step lies on the horizontal axis, and what that axis is called."""
    import pandas as pd

    is_given = times is not None
    n_times = tables["signal"].shape[1]
    if not is_given:
        times = tables["times"] if tables["dates"] is None else tables["dates"]
        times = [] if isinstance(times, range) else times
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
    edges = edges_around(np.asarray(ax.convert_xunits(at), float))
    changes = np.flatnonzero(np.diff(gaps, prepend=False, append=False))
    starts, stops = edges[changes[::2]], edges[changes[1::2]]
    return list(zip(starts, stops - starts, strict=True))


def _period(frequency: Any) -> Any:
    """2π / ω, which is its own inverse. Matplotlib also asks for it at 0."""
    return 2 * np.pi / np.maximum(frequency, 1e-30)
