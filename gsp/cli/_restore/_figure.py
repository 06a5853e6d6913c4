"""The figure of a restored table: the sensors that most was done to."""

import io
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gsp import plot
from gsp._util.typing import Array
from gsp.cli._restore._record import Record
from gsp.restoration import Restoration

_PANELS = 4
_MOST_STEPS = 400  # in a panel, so that single gaps can be seen
_TICKS = 5
_FORMATS = ("png", "pdf", "svg", "jpg", "jpeg")


def figure_format(path: Path) -> str:
    """The format that a file's name asks for."""
    extension = path.suffix.lower().removeprefix(".")
    if extension not in _FORMATS:
        raise ValueError(f"--figure must end in .png, .pdf, .svg or .jpg, but is {path}.")
    return extension


def picture(record: Record, restoration: Restoration, anomalies: Array, file_format: str) -> bytes:
    """A panel for each of a few sensors, at the stretch of time with its most anomalies or gaps."""
    gaps = np.isnan(record.x)
    sensors = _most_changed(record.in_table(gaps), record.in_table(anomalies))

    figure = Figure((11, 0.4 + 2.3 * len(sensors)), layout="constrained")
    for sensor, ax in zip(sensors, figure.subplots(len(sensors), squeeze=False).flat, strict=True):
        row = record.sensors[sensor]
        node = record.graph.nodes[row]
        plot.series(record.graph, record.x, restoration, node, anomalies=anomalies, ax=ax)
        ax.set_title(record.sensor_name(sensor), loc="left", size="medium", **plot.PLAIN)
        start, stop = _busiest_stretch(anomalies[row] if anomalies[row].any() else gaps[row])
        _tick_with_stamps(ax, record, start, stop)
        ax.set(xlim=(start - 0.5, stop - 0.5), xlabel="")
    file = io.BytesIO()
    figure.savefig(file, format=file_format, dpi=130)
    return file.getvalue()


def _tick_with_stamps(ax: Axes, record: Record, start: int, stop: int) -> None:
    """Mark the axis with the user's own stamps, so that they can be looked up in the table."""
    steps = record.timeline.steps
    wanted = start + (stop - start) * (np.arange(_TICKS) + 0.5) / _TICKS
    times = np.unique([np.abs(steps - step).argmin() for step in wanted])
    ax.set_xticks(steps[times], [record.time_name(time) for time in times], **plot.PLAIN)
    ax.xaxis.grid(False)  # its lines would pass for gaps


def _most_changed(gaps: Array, anomalies: Array) -> list[int]:
    """Half of the panels go to the sensors with the most anomalies, and the rest to gaps."""
    by_anomalies = np.argsort(-anomalies.sum(axis=1), kind="stable")
    by_gaps = np.argsort(-gaps.sum(axis=1), kind="stable")
    odd = [sensor for sensor in by_anomalies[: _PANELS // 2] if anomalies[sensor].any()]
    return list(dict.fromkeys([*odd, *by_gaps[:_PANELS]]))[:_PANELS]


def _busiest_stretch(marked: Array) -> tuple[int, int]:
    width = min(len(marked), _MOST_STEPS)
    totals = np.r_[0, np.cumsum(marked)]
    counts = totals[width:] - totals[:-width]
    best = np.flatnonzero(counts == counts.max())
    start = int(best[len(best) // 2])
    return start, start + width
