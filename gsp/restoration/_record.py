"""A user's table as an array of sensors by evenly spaced steps, and the way back to its form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import real_array
from gsp._util.errors import OptionError
from gsp._util.typing import Array
from gsp.graphs import Graph, as_signal, counted, is_table, name_nodes
from gsp.restoration._layout import Finder, Layout, node_rows
from gsp.restoration._network import among
from gsp.restoration._places import as_graph, labels_in
from gsp.restoration._stamps import StampError, TableOptions, Timeline, time_roles, timeline_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Record:
    """The sensors are in the graph's order, or sorted, so that a table's order changes nothing."""

    x: Array  # (sensors, steps), with NaN also at the steps that the table lacks
    sensors: Sequence[Any]
    times: Sequence[Any]  # the stamp of each step, where the table has one
    graph: Graph | None  # on these sensors
    like: Callable[[Array], Any]  # puts an array like x in the form of the table
    dates: Array | None = None  # of each step
    notes: tuple[str, ...] = ()  # on how the table was read
    layout: Layout | None = None  # with its sensors in the order of x
    steps: Array | None = None  # of the layout's times
    is_file: bool = False  # whether errors can name the command's flags


def read_record(graph: Any, x: Any) -> Record:
    """From the arguments of `restore`."""
    if hasattr(x, "dims") and hasattr(x, "to_pandas"):
        return _from_xarray(graph, x)
    if is_table(x):
        return _from_pandas(graph, x)
    graph = as_graph(graph)
    if graph is None:
        array = real_array("x", x)
        if array.ndim not in (1, 2):
            raise ValueError(f"x must have the shape (sensors, times), but has {array.shape}.")
    else:
        array = as_signal(graph, x, allow_nan=True)
    table = array if array.ndim == 2 else array[:, None]
    sensors = range(len(table)) if graph is None else graph.nodes
    return Record(table, sensors, range(table.shape[1]), graph, lambda a: a.reshape(array.shape))


def _names_time(name: Any) -> bool:
    """Whether the name of an axis, such as "hour" or "valid_time", says that it holds times."""
    return "time" in str(name).lower() or any(time_roles([name]))


def _from_xarray(graph: Any, x: Any) -> Record:
    if not hasattr(x, "dtype") or x.ndim not in (1, 2):
        raise ValueError(f"x must be one DataArray of sensors by times, but has {dict(x.sizes)}.")
    ordered = x.transpose(*sorted(x.dims, key=_names_time))  # the time last, as in arrays
    if x.indexes:
        record = _from_pandas(graph, ordered.to_pandas(), grow=False)
    else:
        record = read_record(graph, ordered.to_numpy())
    like = record.like
    return replace(record, like=lambda a: ordered.copy(data=np.asarray(like(a))).transpose(*x.dims))


def _from_pandas(graph: Any, x: Any, *, grow: bool = True) -> Record:
    import pandas as pd

    frame = x.to_frame() if x.ndim == 1 else x
    if not frame.size:
        raise ValueError(f"x has no known value to restore from. Its shape is {x.shape}.")
    n_index = frame.index.nlevels
    flat = pd.concat([frame.index.to_frame(False), frame.reset_index(drop=True)], axis=1)
    # Further levels of the header, such as units, name no sensor.
    levels = [frame.columns.get_level_values(k) for k in range(frame.columns.nlevels)]
    header = max(levels, key=lambda level: level.nunique())
    flat.columns = pd.Index([*(name or "" for name in frame.index.names), *header], dtype=object)
    given = graph
    graph = as_graph(graph, labels_in(flat))
    has_times_across = _names_time(header.name) and not any(map(_names_time, frame.index.names))
    options = TableOptions(nodes_in="rows" if has_times_across else None)
    try:
        ids = None if graph is None else graph.nodes
        layout = Finder(flat, n_index, ids, options, "row").layout()
        record = record_of(graph, layout, partial(_numbers, flat), options)
    except StampError as error:
        raise ValueError(
            f"{error.cause} Fix the stamps, convert them with pandas.to_datetime, or drop them to "
            "take the times as evenly spaced."
        ) from None
    except OptionError as error:  # whose options are those of the command
        advice = "Keep only the stamps and the readings, labelled with the graph's ids."
        raise ValueError(f"{error.cause} {advice}") from None

    is_signal = layout.shape == "rows" and layout.sensors == frame.index.tolist()
    if grow and is_signal and given is graph is not None and len(frame) < graph.n_nodes:
        rows = np.setdiff1d(np.arange(graph.n_nodes), node_rows(frame.index, graph.nodes))
        absent = [graph.nodes[row] for row in rows]
        return _from_pandas(graph, x.reindex([*x.index, *absent]), grow=False)

    def like(array: Array) -> Any:
        result = _with_cells(flat, record, array)
        index = frame.index
        if len(result) > len(frame):
            index = pd.MultiIndex.from_frame(result.iloc[:, :n_index], names=index.names)
            index = index if n_index > 1 else index.get_level_values(0)
            if isinstance(frame.index, pd.RangeIndex) or index.to_frame().isna().any(axis=None):
                index = pd.RangeIndex(len(result))
        result = result.iloc[:, n_index:].set_axis(index).set_axis(frame.columns, axis=1)
        return result if x.ndim == 2 else result.iloc[:, 0].rename(x.name)

    return replace(record, like=like, is_file=False)


def _numbers(frame: pd.DataFrame, rows: Array, columns: Array) -> Array:
    import pandas as pd

    cells = frame.iloc[rows, columns]
    if all(dtype.kind in "biuf" for dtype in cells.dtypes):
        is_single = (cells.dtypes == np.float32).all()
        return cells.to_numpy(np.float32 if is_single else float, na_value=np.nan)
    values = cells.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    for row, column in np.argwhere(np.isnan(values) & cells.notna().to_numpy()):
        if str(cell := cells.iloc[row, column]).strip():
            raise ValueError(
                f"x has {cell!r} in row {rows[row]} of the column {cells.columns[column]!r}, which "
                "is not a number. If it marks a gap, replace it with NaN."
            )
    return values


def record_of(
    graph: Graph | None,
    layout: Layout,
    numbers: Callable[[Array, Array], Array],
    options: TableOptions,
) -> Record:
    """Put the readings at their steps. ``numbers(rows, columns)`` reads a block of the table."""
    if not layout.rows.size:
        raise ValueError("The table has no column of numbers to restore.")
    shape = "a long table" if layout.shape == "long" else layout.shape
    notes = [f"sensors: {len(layout.sensors):,}, in {shape}"]
    if graph is None:
        padded = [str(label).rjust(20) for label in layout.sensors]  # so that 9 comes before 10
        positions = np.unique(padded, return_inverse=True)[1]
    elif options.by_position:
        positions = np.arange(graph.n_nodes)
    else:
        positions = node_rows(layout.sensors, graph.nodes)
    order = np.argsort(positions, kind="stable")
    sensors = [layout.sensors[k] for k in order]
    if (is_repeated := np.diff(positions[order]) == 0).any():
        raise ValueError(f"The table has the sensor {sensors[is_repeated.argmax()]!r} twice.")
    layout = layout._replace(
        sensors=sensors, rows=layout.rows[order], columns=layout.columns[order]
    )
    if graph is not None and len(sensors) < graph.n_nodes:
        absent = np.setdiff1d(np.arange(graph.n_nodes), positions)
        notes[0] += f"; it lacks the graph's {name_nodes([graph.nodes[k] for k in absent])}"
        graph = subgraph(graph, positions[order])

    stamps = layout.stamps
    timeline = timeline_of(stamps, options)
    if timeline is None:
        timeline = Timeline(np.arange(len(stamps.labels)))
        notes.append(f"times: {timeline.n_steps:,}, taken as evenly spaced, in the table's order")
    else:
        notes.append(_times_in_words(layout, timeline.steps, timeline.spacing))

    rows, row_codes = np.unique(layout.rows, return_inverse=True)
    columns, column_codes = np.unique(layout.columns, return_inverse=True)
    block = numbers(rows[rows >= 0], columns)
    x = np.full((len(sensors), timeline.n_steps), np.nan, block.dtype)
    x[:, timeline.steps] = np.where(
        layout.rows < 0, np.nan, block[row_codes - (rows[0] < 0), column_codes]
    )
    times: list[Any] = list(range(timeline.n_steps))
    for step, label in zip(timeline.steps.tolist(), stamps.labels.tolist(), strict=True):
        times[step] = step if label == "" else label
    dates, steps = timeline.dates, timeline.steps
    return Record(x, sensors, times, graph, np.asarray, dates, tuple(notes), layout, steps, True)


def subgraph(graph: Graph, rows: Array) -> Graph:
    """The graph `among` some ascending rows."""
    coords = None if graph.coords is None else graph.coords[rows]
    adjacency = sp.csr_array(among(graph.adjacency, rows))
    return Graph(adjacency, nodes=[graph.nodes[row] for row in rows.tolist()], coords=coords)


def _times_in_words(layout: Layout, steps: Array, spacing: str) -> str:
    first, last = layout.stamps.labels.iloc[[steps.argmin(), steps.argmax()]]
    words = f"times: {len(steps):,}, from {first} to {last}"
    if spacing:
        words += f", in steps of {spacing}"
    if n_skipped := int(steps.max()) + 1 - len(steps):
        words += f"; the stamps skip {counted(n_skipped, 'time')}, taken as gaps"
    return words


def added_rows(layout: Layout) -> tuple[Array, Array, Array, Array]:
    """The sensors and times for which a long table has no row, and a row of each to copy from."""
    times, sensors = np.nonzero(layout.rows.T < 0)
    return sensors, times, layout.rows.max(axis=1)[sensors], layout.rows.max(axis=0)[times]


def _with_cells(frame: pd.DataFrame, record: Record, array: Array) -> pd.DataFrame:
    """The frame with the values of an array like x in place of its readings."""
    import pandas as pd

    layout = record.layout
    assert layout is not None
    rows = layout.rows
    sensors, times, of_sensor, of_time = added_rows(layout)
    if sensors.size:
        sources = dict.fromkeys(layout.stamp_columns, of_time)
        sources |= dict.fromkeys(layout.sensor_columns, of_sensor)
        added = pd.DataFrame({k: frame.iloc[source, k].array for k, source in sources.items()})
        rows = rows.copy()
        rows[sensors, times] = len(frame) + np.arange(len(sensors))
        frame = pd.concat([frame.set_axis(range(frame.shape[1]), axis=1), added], ignore_index=True)

    columns, codes = np.unique(layout.columns, return_inverse=True)
    if rows.size == len(frame) * len(columns):
        block = np.empty((len(frame), len(columns)), array.dtype)
    else:  # it has a row of units
        block = frame.iloc[:, columns].to_numpy(object, copy=True)
    block[rows, codes] = array[:, record.steps]
    others = np.setdiff1d(np.arange(frame.shape[1]), columns)
    joined = pd.concat([frame.iloc[:, others], pd.DataFrame(block)], axis=1)
    return joined.iloc[:, np.argsort(np.r_[others, columns])]
