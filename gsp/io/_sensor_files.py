"""A file of readings as a `Record` for `restore`, and the same file again with its gaps filled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gsp._util.errors import OptionError
from gsp._util.typing import Array
from gsp.graphs import Graph
from gsp.io._by_node import is_node_header
from gsp.io._numbers import is_number, is_text
from gsp.io._read_table import as_text, read_table, split_table
from gsp.io._source import FilePath, blaming, read_bytes, suffix
from gsp.io._spelling import IDS, TIMES, Matcher, clean, is_fraction, key
from gsp.io._table import Dialect, Table
from gsp.io._write_table import rewritten
from gsp.restoration import (
    Finder,
    Restoration,
    TableOptions,
    added_rows,
    are_dates,
    as_graph,
    coordinate_columns,
    labels_in,
    record_of,
)

if TYPE_CHECKING:
    import pandas as pd

_LEAST_DIGITS, _MOST_DIGITS = 6, 17
_DIGITS_OF_DEVIATION = 4  # a value is rounded at this significant digit of its deviation
_LEADING = 12  # the first columns may hold ids or stamps that look like readings, such as 01.2024


def read_places(path: FilePath, **dialect: Any) -> pd.DataFrame | None:
    """The cells of a table of sensor locations, or None if the file has no coordinate columns."""
    try:
        table = read_table(path, Dialect(**dialect), lambda row: bool(coordinate_columns(row)))
    except ValueError:
        return None  # the reader of graphs says what is wrong with it
    is_edge_list = {"source", "target"} <= {name.lower() for name in table.row(0)}
    if is_edge_list or not coordinate_columns(table.row(0)):
        return None
    return _frame(table.under_header(), labels=range(table.width))


class SensorFile:
    """A table of readings in delimited text, Excel or Parquet. The options are `gsp restore`'s."""

    def __init__(
        self,
        path: FilePath,
        graph: Graph | pd.DataFrame | None,
        *,
        id_column: str | None = None,
        time_column: Sequence[str] = (),
        columns: Sequence[str] = (),
        **options: Any,
    ) -> None:
        given = {name: options.pop(name) for name in TableOptions._fields if name in options}
        dialect = Dialect(**options)
        self.missing = missing = given.get("missing", ())
        self.decimal = "."
        with blaming(path):
            self.file = read_bytes(path), suffix(path)
            text = as_text(*self.file, dialect.encoding)
            table = split_table(text, suffix(path), dialect, is_node_header)
            self.table = table = _named(table, graph, given.get("by_position", False))
            chosen = TableOptions(
                id_column=None if id_column is None else table.column("--id-column", id_column),
                time_columns=[table.column("--time-column", name) for name in time_column],
                columns=[table.column("--columns", name) for name in columns],
                **given,
            )
        labels = [*range(_LEADING), chosen.id_column, *chosen.time_columns]
        frame = _frame(table, labels, missing)
        graph = as_graph(graph, labels_in(frame))
        with blaming(path):
            ids = None if graph is None else graph.nodes
            layout = Finder(frame, 0, ids, chosen, "line").layout()
            if layout.shape == "columns" and (layout.stamps.labels == "").all():
                self.table = _with_empty_rows(table)
                frame = _frame(self.table, labels, missing)
                layout = Finder(frame, 0, ids, chosen, "line").layout()
            self.record = record_of(graph, layout, self._numbers, chosen)
        self.layout = self.record.layout or layout

    def _numbers(self, rows: Array, columns: Array) -> Array:
        advice = "Correct it, or pass `missing=` if it marks a gap."
        values, self.decimal = self.table.take(rows).numbers(columns.tolist(), advice, self.missing)
        return values

    def with_signal(self, restoration: Restoration) -> bytes:
        """The file, with new text only in the cells whose values have changed."""
        steps = self.record.steps
        values = restoration.signal[:, steps]
        is_changed = values != self.record.x[:, steps]
        texts = np.full(values.shape, None)
        texts[is_changed] = _numerals(values[is_changed], restoration.std[:, steps][is_changed])
        return self._rewritten(texts, defaultdict(dict))

    def with_deviations(self, restoration: Restoration) -> bytes:
        """The file, with standard deviations in place of values. Unknown sensors become blank."""
        table, layout = self.table, self.layout
        unknown = list(layout.unknown)
        if layout.shape == "columns":
            lines, columns = table.lines[layout.rows[0]], table.columns[unknown]
        else:
            lines, columns = table.lines[unknown], table.columns[np.unique(layout.columns)]
        changes = defaultdict(dict, {line: dict.fromkeys(columns, "") for line in lines.tolist()})
        texts = np.char.mod(f"%.{_LEAST_DIGITS}g", restoration.std[:, self.record.steps])
        return self._rewritten(texts.astype(object), changes)

    def _rewritten(self, texts: Array, changes: dict[int, dict[int, str]]) -> bytes:
        """The file with `changes`, and with the (sensors, times) `texts` that are not None."""
        table, layout = self.table, self.layout
        cells = np.not_equal(texts, np.array(None)) & (layout.rows >= 0)
        lines = table.lines[layout.rows[cells]].tolist()
        columns = table.columns[layout.columns[cells]].tolist()
        for line, column, text in zip(lines, columns, texts[cells], strict=True):
            changes[line][column] = text
        added = []
        for sensor, time, of_sensor, of_time in zip(*added_rows(layout), strict=True):
            row = {k: table.cells[of_time, k] for k in layout.stamp_columns}
            row |= {k: table.cells[of_sensor, k] for k in layout.sensor_columns}
            row[layout.columns[0, 0]] = texts[sensor, time]
            added.append({int(table.columns[k]): text for k, text in row.items()})
        return rewritten(*self.file, table, changes, added, self.decimal)

    def faults(self, robust: Restoration) -> pd.DataFrame:
        """A row for each fault, with its reading of the largest |score|. The largest come first."""
        record = self.record
        rows, firsts, lasts = robust.stretches
        sizes = np.nan_to_num(np.abs(robust.scores))
        bounds = zip(rows, firsts, lasts, strict=True)
        worst = np.array([a + sizes[row, a : b + 1].argmax() for row, a, b in bounds], int)
        lines = np.zeros(record.x.shape, int)
        lines[:, record.steps] = self.table.lines[self.layout.rows]
        expected = _numerals(robust.signal[rows, worst], robust.std[rows, worst])
        faults = robust.faults.assign(
            time=[record.times[step] for step in worst],
            value=record.x[rows, worst],
            expected=np.array(expected, float),
            score=robust.scores[rows, worst].round(2),
            line=lines[rows, worst],
        )
        return faults.set_index("sensor").sort_values("score", key=abs, ascending=False)


def _frame(table: Table, labels: Sequence[Any], missing: Sequence[str] = ()) -> pd.DataFrame:
    """The columns as text, but as floats where they plainly hold readings and are not `labels`."""
    import pandas as pd

    plain = [
        k
        for k, name in enumerate(table.names)
        if k not in labels
        and key(name) not in (*IDS, *TIMES)
        and any(map(is_fraction, table.sample.cells[:, k]))
    ]
    floats = {}
    with suppress(ValueError):  # they hold text too, such as a row of units
        floats = dict(zip(plain, table.numbers(plain, "", missing).values.T, strict=True))
    columns = {
        k: floats[k] if k in floats else pd.Series(table.texts(k), dtype=object)
        for k in range(table.width)
    }
    names = pd.Index(map(clean, table.names), object)
    return pd.DataFrame(columns).set_axis(table.lines).set_axis(names, axis="columns")


def _named(table: Table, graph: Any, by_position: bool) -> Table:
    """Take the header as the names. Without one, number the columns, including empty ones."""
    header = table.dialect.header
    if header or (header is None and _has_header(table, graph, by_position)):
        return table.under_header(or_data=True)
    columns = np.arange(table.columns[0], table.columns[-1] + 1)
    return replace(table, columns=columns, names=[f"column {k + 1}" for k in columns])


def _has_header(table: Table, graph: Any, by_position: bool) -> bool:
    """Whether the first row is a header: distinct names, time stamps or integer ids."""
    import pandas as pd

    corner, *names = first = table.row(0)
    if isinstance(graph, Graph):
        is_node = Matcher(graph.nodes).rows(first) >= 0
        if is_node.mean() > 0.5 and len(set(first)) == len(first):
            return True
        if is_node[0] and is_text(corner):
            return False
    if not corner or is_node_header(first):
        return all(names) and (len(set(names)) == len(names) or any(map(is_text, names)))
    has_readings = any(is_number(name) and not name.isdecimal() for name in first)
    if has_readings or are_dates(pd.Series([corner])):
        return False
    if any(map(is_text, names)) or not all(names) or len(set(first)) < len(first):
        return any(map(is_text, names))
    if is_text(corner) or (isinstance(graph, Graph) and not by_position):
        return True
    raise OptionError(
        f"Line {table.lines[0]} may hold readings or the ids of sensors.",
        "Pass `header=True` or `header=False`.",
    )


def _with_empty_rows(table: Table) -> Table:
    """Put back rows of only separators. Without time stamps, each is a step with no readings."""
    skipped = np.setdiff1d(np.arange(table.lines[0], table.lines[-1]), table.grid.filled_lines())
    return replace(table, lines=np.union1d(table.lines, skipped[table.grid.widths(skipped) > 1]))


def _numerals(values: Array, deviations: Array) -> list[str]:
    """Format values to four digits of their standard deviation, and at least to whole units."""
    tiny = np.finfo(float).tiny
    first_place = np.floor(np.log10(np.maximum(np.abs(values), tiny)))
    last_place = np.floor(np.log10(np.maximum(deviations, tiny))) - _DIGITS_OF_DEVIATION + 1
    digits = first_place - np.minimum(last_place, 0) + 1
    digits = np.clip(digits, _LEAST_DIGITS, _MOST_DIGITS).astype(int)
    pairs = zip(values.tolist(), digits.tolist(), strict=True)
    # Python's own form is the shortest that is exact.
    return [repr(value) if n == _MOST_DIGITS else f"{value:.{n}g}" for value, n in pairs]
