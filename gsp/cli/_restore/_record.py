"""A user's table as an array of sensors by evenly spaced steps, and the way back to its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.cli._restore._stamps import Stamps, are_times, stamps_in_columns, stamps_in_header
from gsp.cli._restore._timeline import Timeline, timeline_of
from gsp.graphs import Graph, counted, name_nodes, node_index
from gsp.io import Layout, clean


class TimeOptions(NamedTuple):
    """What the user says of the time stamps."""

    columns: Sequence[str] | None
    date_order: str | None
    timezone: ZoneInfo | None
    in_order: bool


@dataclass(frozen=True, eq=False)
class Record:
    """The table's sensors and times are in the order of the file, and `x` in the graph's."""

    graph: Graph  # on the table's sensors
    x: Array  # (sensors, steps), with NaN also at the steps that the table lacks
    layout: Layout
    sensors: Array  # the row of x for each sensor of the table
    stamps: Stamps
    timeline: Timeline
    is_dated: bool  # or else the order of the file was taken
    unknown: list[int]  # the table's rows or columns of sensors that the graph lacks

    def in_table(self, array: Array) -> Array:
        """The part of an array like `x` that the table has cells for, as (sensors, times)."""
        return array[np.ix_(self.sensors, self.timeline.steps)]

    def sensor_name(self, sensor: int) -> str:
        """What the table's header calls one of its sensors, or else the graph's id."""
        layout = self.layout
        if layout.nodes_in == "columns" and layout.table.dialect.header:
            return clean(layout.table.names[layout.table_columns[sensor]])
        return str(self.graph.nodes[self.sensors[sensor]])

    def time_name(self, time: int) -> str:
        """The stamp of one of the table's times, or else its number from 1."""
        return self.stamps.texts[time] or str(time + 1)


def record_of(graph: Graph, signal: Array, layout: Layout, options: TimeOptions) -> Record:
    """Put the channels of a signal at their steps, and say what the table or the graph lacks."""
    table = layout.table
    if layout.nodes_in == "rows":
        if options.columns:
            raise ValueError(
                "--time-column is for a table with a column for each sensor. This one has a row "
                "for each, so its header holds the time stamps."
            )
        stamps, channels = stamps_in_header(layout)
        signal = signal[:, channels]
        unknown = sorted(set(range(len(table.cells))) - set(layout.table_rows))
    else:
        stamps, captions = stamps_in_columns(layout, options.columns)
        unknown = sorted(set(range(len(table.names))) - {*layout.table_columns, *captions})
    if np.isnan(signal).all():
        raise ValueError("The table has no reading to restore from: every cell is a gap.")

    is_dated = are_times(stamps) and not options.in_order
    if is_dated:
        timeline = timeline_of(stamps, table.dialect.decimal, options.date_order, options.timezone)
        _note_missing_times(stamps, timeline)
    elif any(stamps.texts):
        timeline = Timeline(np.arange(len(stamps.texts)))
    else:
        stamps, signal = _with_empty_times(stamps, signal, layout)
        timeline = Timeline(np.arange(len(stamps.texts)))

    _note_absent_sensors(graph, layout)
    # In the graph's order, so that the order of the file cannot change the result.
    rows = np.sort(layout.graph_rows)
    x = np.full((len(rows), timeline.n_steps), np.nan)
    x[:, timeline.steps] = signal[rows]
    sensors = np.searchsorted(rows, layout.graph_rows)
    return Record(_graph_on(graph, rows), x, layout, sensors, stamps, timeline, is_dated, unknown)


def _graph_on(graph: Graph, rows: Array) -> Graph:
    """The subgraph of some nodes, in which one that has lost all its neighbours gets others.

    Each node that is left out joins the nearest that is kept, and brings its edges along. To model
    such nodes as sensors without readings is no more accurate, and many times slower.
    """
    if len(rows) == graph.n_nodes:
        return graph
    *_, nearest = dijkstra(
        graph.adjacency, indices=rows, unweighted=True, min_only=True, return_predecessors=True
    )
    reached = np.flatnonzero(nearest >= 0)
    entries = np.ones(len(reached)), (reached, np.searchsorted(rows, nearest[reached]))
    members = sp.csr_array(entries, shape=(graph.n_nodes, len(rows)))
    indirect = sp.triu(members.T @ graph.adjacency @ members, 1, format="coo")

    direct = graph.adjacency[rows][:, rows]
    is_alone = np.diff(direct.indptr) == (direct.diagonal() != 0)
    indirect.data[~(is_alone[indirect.row] | is_alone[indirect.col])] = 0
    ids = [graph.nodes[row] for row in rows.tolist()]
    return Graph(direct + indirect + indirect.T, nodes=ids)


def _with_empty_times(stamps: Stamps, signal: Array, layout: Layout) -> tuple[Stamps, Array]:
    """Without stamps, a time with no reading is a row of bare separators, which readers skip."""
    between = range(min(stamps.places), max(stamps.places))
    if layout.nodes_in == "rows":
        empty = sorted(set(between) - set(layout.table.columns + 1))
    else:
        sep = re.escape(layout.table.dialect.sep or ",")
        is_bare = re.compile(rf'(?: *(?:"")?{sep})++(?:"")?\s*').fullmatch
        lines = layout.file_lines()
        empty = [line for line in between if sep != r"\ " and is_bare(lines[line - 1])]
    if not empty:
        return stamps, signal
    warn(
        f"Each {stamps.side} of empty cells ({name_nodes(empty)}) is taken as a time without "
        "readings, and filled. If it only makes room, delete it.",
        UserWarning,
    )
    places = sorted([*stamps.places, *empty])
    widened = np.full((len(signal), len(places)), np.nan)
    widened[:, np.searchsorted(places, stamps.places)] = signal
    return Stamps([""] * len(places), stamps.side, places), widened


def _note_missing_times(stamps: Stamps, timeline: Timeline) -> None:
    n_missing = timeline.n_steps - len(timeline.steps)
    if n_missing:
        order = np.argsort(timeline.steps)
        longest = np.diff(timeline.steps[order]).argmax()
        warn(
            f"The stamps skip {counted(n_missing, 'time')}, the longest stretch being between "
            f"{stamps.cite(order[longest])} and {stamps.cite(order[longest + 1])}. Such times "
            "count as gaps. To have them written too, add their stamps with empty cells.",
            UserWarning,
        )


def _note_absent_sensors(graph: Graph, layout: Layout) -> None:
    is_absent = np.ones(graph.n_nodes, bool)
    is_absent[layout.graph_rows] = False
    if is_absent.any():
        warn(
            f"The table lacks the graph's {node_index(graph).name(is_absent)}. To have a sensor "
            "estimated from its neighbours, add its id with empty cells.",
            UserWarning,
        )
