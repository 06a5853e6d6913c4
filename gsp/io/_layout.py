"""Which cells of a table hold a signal, and for which nodes and channels."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.limits import warn
from gsp._util.typing import Array, Node
from gsp.graphs import name_nodes
from gsp.io._by_node import (
    advice_by_position,
    check_matches,
    columns_beside,
    find_id_column,
    has_nodes_in_columns,
    may_number_sensors,
    node_rows,
)
from gsp.io._ids import Matcher, clean
from gsp.io._names import IDS, TIMES, key
from gsp.io._numbers import is_number, is_text
from gsp.io._table import Table, position

_QUANTITY = re.compile(r"[<>~$€£]? ?[-+−]?[.,]?\d[\d.,]*+\D*")  # such as 21.5 °C, but not a date


@dataclass(frozen=True, eq=False)
class Layout:
    """A signal is the block ``table.cells[table_rows][:, table_columns]``, or its transpose."""

    table: Table
    nodes_in: Literal["rows", "columns"]
    table_rows: list[int]
    table_columns: list[int]
    graph_rows: Array  # of each node of the block
    channels: list[Any]  # the name of each channel of the block
    captions: list[int] = field(default_factory=list)  # columns that say what a row's channel is
    contents: bytes = field(default=b"", repr=False)  # of the file, unpacked
    encoding: str = "utf-8"

    def file_lines(self) -> list[str]:
        """The lines of the file, with their own ends and any byte-order mark."""
        return list(io.TextIOWrapper(io.BytesIO(self.contents), self.encoding, newline=""))


def layout_by_id(
    table: Table,
    ids: Sequence[Node],
    nodes_in: str | None,
    id_column: str | int | None,
    ignore_unknown: bool,
    wanted: list[Any] | None,
    gaps: list[str],
) -> Layout:
    """Find the ids in a column or in the header. `wanted` are channels, and `gaps` are marks."""
    matcher = Matcher(ids)
    if nodes_in != "columns":
        column = find_id_column(table, matcher, id_column)
        undecided = nodes_in is None and id_column is None
        if not (undecided and has_nodes_in_columns(table, matcher, column)):
            table, rows = node_rows(table, matcher, column, ignore_unknown)
            return _nodes_in_rows(table, rows, columns_beside(table, column), wanted, gaps)

    by_position = advice_by_position(table, len(ids))
    table = table.under_header()
    names = np.array(table.names, object)
    rows = matcher.rows(names)
    captions = _captions(table, rows, len(ids), gaps)
    nodes = np.delete(np.arange(len(rows)), captions)
    if not len(nodes):
        raise ValueError(f"The header names no node of the graph: {table.describe()}.")
    places = [f"Column {k}" for k in nodes]
    check_matches(rows[nodes], names[nodes], places, matcher, ignore_unknown, by_position)
    return _nodes_in_columns(table, rows, captions, wanted)


def layout_by_position(
    table: Table,
    ids: Sequence[Node],
    nodes_in: str | None,
    wanted: list[Any] | None,
    gaps: list[str],
) -> Layout:
    """Find the side of a table without ids that is as long as the graph has nodes."""
    n = len(ids)
    first = table.cells[0]
    header = table.dialect.header
    if header is None:
        header = any(map(is_text, set(first) - set(gaps)))
        if not header and len(first) == n and may_number_sensors(first):
            raise OptionError(
                f"Line {table.lines[0]} may hold values or the numbers of sensors.",
                *remedy("Pass {} or {}.", Option("header", False), Option("header", True)),
            )
    table = table.under_header(or_data=True) if header else table
    height, width = table.cells.shape
    captions = [] if width == n else _captions(table, np.full(width, -1), n, gaps)
    down = height == n and nodes_in != "columns"
    across = width - len(captions) == n and nodes_in != "rows" and not (down and captions)
    if down == across:
        advice = remedy("Give it one row or one column for each node.")
        if down:
            advice = remedy(
                "Pass {} or {}.", Option("nodes_in", "rows"), Option("nodes_in", "columns")
            )
        elif height == (n - 1 if header else n + 1):
            doubt = "data" if header else "a header"
            advice = remedy(
                f"If its first line is {doubt}, pass {{}}.", Option("header", not header)
            )
        raise OptionError(
            f"The table has {height:,} rows of {width:,} values, and the graph has {n:,} nodes.",
            *advice,
        )
    if down:
        _warn_of_other_order(table.cells[:, 0], table.names[0], ids)
        return _nodes_in_rows(table, np.arange(n), range(width), wanted, gaps)
    nodes = np.delete(np.arange(width), captions)
    _warn_of_other_order(np.array(table.names, object)[nodes], "id", ids)
    rows = np.full(width, -1)
    rows[nodes] = np.arange(n)
    return _nodes_in_columns(table, rows, captions, wanted)


def _warn_of_other_order(cells: Array, name: str, ids: Sequence[Node]) -> None:
    """Point out that a table which is read by position holds the ids, and in another order."""
    if not (key(name) in IDS or any(map(is_text, cells))):
        return
    rows = Matcher(ids).rows(cells)
    in_order = np.arange(len(ids))
    if (np.sort(rows) == in_order).all() and (rows != in_order).any():
        warn(
            "The table holds the graph's ids in another order, but is read by position as asked.",
            UserWarning,
        )


def _nodes_in_rows(
    table: Table, rows: Array, columns: Sequence[int], wanted: list[Any] | None, gaps: list[str]
) -> Layout:
    """Each of the columns that holds numbers is a channel. `rows` are the graph's, or -1."""
    nodes = np.flatnonzero(rows >= 0)
    if wanted is None:
        columns = [k for k in columns if not _is_prose(table.cells[nodes, k], gaps)]
    else:
        columns = [table.column("columns", choice) for choice in wanted]
    if not columns:
        raise ValueError(f"No column holds numbers beside the ids: {table.take(nodes).describe()}.")
    channels = [clean(table.names[column]) or k for k, column in enumerate(columns)]
    return Layout(table, "rows", nodes.tolist(), columns, rows[nodes], channels)


def _nodes_in_columns(
    table: Table, rows: Array, captions: list[int], wanted: list[Any] | None
) -> Layout:
    """Each row is a channel, named by its captions. `rows` are the graph's, or -1."""
    nodes = np.flatnonzero(rows >= 0)
    leading = [k for k in captions if k < nodes[0]] or captions[-1:]
    names = [" ".join(row).strip() or k for k, row in enumerate(table.cells[:, leading])]
    kept = list(range(len(names)))
    if wanted is not None:
        texts = [str(name) for name in names]
        kept = [_chosen_row(texts, choice) for choice in wanted]
    channels = [names[k] for k in kept]
    return Layout(table, "columns", kept, nodes.tolist(), rows[nodes], channels, captions)


def _chosen_row(names: list[str], choice: str | int) -> int:
    row = position(names, choice)
    if row is None:
        raise ValueError(
            f"columns asks for the channel {choice!r}, but the rows are {name_nodes(names, 8)}."
        )
    return row


def _captions(table: Table, rows: Array, n_nodes: int, gaps: list[str]) -> list[int]:
    """The columns that name no node but say what a row is, such as its time."""
    complete = len(set(rows) - {-1}) == n_nodes
    return [
        k
        for k in np.flatnonzero(rows < 0).tolist()
        if (any(table.names) and key(table.names[k]) in ("", *TIMES))
        or _is_prose(table.cells[:, k], gaps)
        or (k == 0 and complete and is_text(table.names[k]))
    ]


def _is_prose(column: Array, gaps: list[str]) -> bool:
    """Whether a column holds words or dates, and nothing that may be a measurement."""
    if any(is_number(cell) or _QUANTITY.fullmatch(cell) for cell in column):
        return False
    return any(is_text(cell) and cell not in gaps for cell in column)
