"""Signals from tables: which cells hold the values, and for which nodes and channels."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gsp._util.checks import check_choice
from gsp._util.errors import Option, OptionError, remedy
from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array, Node
from gsp.graphs import Graph, check_graph, name_nodes
from gsp.io._by_node import (
    advice_by_position,
    check_matches,
    columns_beside,
    find_id_column,
    has_nodes_in_columns,
    is_node_header,
    may_number_sensors,
    node_rows,
)
from gsp.io._numbers import is_blank, is_number, is_text
from gsp.io._read_table import read_table
from gsp.io._source import FilePath, blaming
from gsp.io._spelling import IDS, TIMES, Matcher, as_integer, clean, key
from gsp.io._text_table import Table, position

if TYPE_CHECKING:
    import pandas as pd

_BYTES_PER_VALUE = 24  # the array, and two copies on its way into a DataFrame
_ADVICE = remedy(
    "Correct it, or pass {} if it marks a gap, or {} to choose what to read.",
    Option("missing"),
    Option("columns"),
)
_QUANTITY = re.compile(r"[<>~$€£]? ?[-+−]?[.,]?\d[\d.,]*+\D*")  # such as 21.5 °C, but not a date
_COUNTER = re.compile(r"(?i:|#|unnamed: \d+|level_0|index|idx|row|(?:.*[\W_])?id)|.*[a-z]I[dD]")


def read_signal(
    path: FilePath,
    graph: Graph,
    *,
    columns: str | int | Iterable[str | int] | None = None,
    nodes_in: Literal["rows", "columns"] | None = None,
    id_column: str | int | None = None,
    by_position: bool = False,
    ignore_unknown: bool = False,
    missing: str | float | Iterable[str | float] = (),
    categories: bool = False,
    sep: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skiprows: int | None = None,
    skipfooter: int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read a table of measurements, and match it to a graph by node id.

    Each node has a row of the file, with its id in some column, or a column, with its id in the
    header. Blank cells and absent nodes become NaN, which `inpaint` fills. Columns of words are
    left out, and so is an index or a second id that only numbers the rows.

    Parameters
    ----------
    path : str or path
        Delimited text, which may be compressed, or an ``.xlsx`` or ``.parquet`` file.
    graph : Graph
    columns : str, int or list of them, optional
        The channels to keep, by name or by position from 0. With nodes in rows, these are columns
        of the file. With nodes in columns, they are its rows of data.
    nodes_in : {None, "rows", "columns"}
        By default, wherever the ids are found.
    id_column : str or int, optional
        With nodes in rows, the column of their ids.
    by_position : bool
        The table has no ids, and follows the order of ``graph.nodes``.
    ignore_unknown : bool
        Leave out ids that are not in the graph. By default they are an error.
    missing : str, number or list of them
        More marks of a gap, such as -999, beside a blank, NA, N/A, NaN, null and None.
    categories : bool
        With nodes in rows, keep each column of words, as a pandas ``category``.
    sep, decimal, header, skiprows, skipfooter, encoding
        As for `read_graph`.

    Returns
    -------
    (n, channels) DataFrame
        Of float64 apart from categories, indexed by node id in the graph's row order.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "weather.csv")
    >>> _ = path.write_text("day,Bergen,Oslo\nMon,4.5,-2\nTue,,-3.5\n")
    >>> gsp.read_signal(path, gsp.Graph.from_edges([("Oslo", "Bergen")]))
            Mon  Tue
    node
    Oslo   -2.0 -3.5
    Bergen  4.5  NaN
    """
    ids = check_graph(graph).nodes
    check_choice("nodes_in", nodes_in, (None, "rows", "columns"))
    wanted = None if columns is None else listed(columns)
    choice = _Choice(wanted, [str(mark) for mark in listed(missing)], categories)
    with blaming(path):
        table = read_table(
            path,
            is_header=is_node_header,
            parse_numbers=True,
            encoding=encoding,
            sep=sep,
            decimal=decimal,
            header=header,
            skiprows=skiprows,
            skipfooter=skipfooter,
        )
        if by_position:
            layout = _layout_by_position(table, ids, nodes_in, choice)
        else:
            layout = _layout_by_id(table, ids, nodes_in, id_column, ignore_unknown, choice)
        return _signal(layout, graph, choice)


def listed(choice: Any) -> list[Any]:
    """An option that takes one value or several, as a list."""
    return list(choice) if np.iterable(choice) and not isinstance(choice, str) else [choice]


@dataclass(frozen=True, eq=False)
class _Layout:
    """A signal is the block ``table.cells[:, columns]``, or its transpose."""

    table: Table
    nodes_in: Literal["rows", "columns"]
    columns: Array
    graph_rows: Array  # the graph's row for each node of the block
    channels: list[Any]  # the name of each channel of the block


@dataclass(frozen=True)
class _Choice:
    """The options of `read_signal` that choose and convert the channels."""

    wanted: list[Any] | None
    gaps: list[str]  # more marks of a missing value
    categories: bool


def _signal(layout: _Layout, graph: Graph, choice: _Choice) -> pd.DataFrame:
    """Convert the cells, and put them in the graph's row order."""
    import pandas as pd

    table, columns, gaps = layout.table, layout.columns, choice.gaps
    n, n_channels = graph.n_nodes, len(layout.channels)
    advice = "Choose fewer channels, or take the subgraph of the table's nodes."
    what = f"A signal of {n:,} nodes and {n_channels:,} channels"
    check_memory(_BYTES_PER_VALUE * n * n_channels, what, advice)

    may_be_words = choice.categories and layout.nodes_in == "rows"
    is_words = np.array([may_be_words and _holds_words(table, k, gaps) for k in columns])
    values = table.numbers(columns[~is_words].tolist(), _ADVICE, gaps).values
    by_node = values if layout.nodes_in == "rows" else values.T
    frame = pd.DataFrame(by_node, layout.graph_rows, copy=False).reindex(range(n))
    if is_words.any():
        frame = frame.set_axis(np.flatnonzero(~is_words), axis="columns")
        frame = frame.reindex(columns=range(n_channels))
    frame.index = pd.Index(graph.nodes, name="node", tupleize_cols=False)
    frame.columns = layout.channels
    for channel in np.flatnonzero(is_words):
        words = np.full(n, None)
        cells = table.texts(columns[channel])
        words[layout.graph_rows] = [None if is_blank(cell, gaps) else clean(cell) for cell in cells]
        frame.isetitem(channel, pd.Categorical(words))
    return frame


def _layout_by_id(
    table: Table,
    ids: Sequence[Node],
    nodes_in: str | None,
    id_column: str | int | None,
    ignore_unknown: bool,
    choice: _Choice,
) -> _Layout:
    """Find the ids in a column or in the header."""
    matcher = Matcher(ids)
    if nodes_in != "columns":
        column = find_id_column(table, matcher, id_column)
        undecided = nodes_in is None and id_column is None
        if not (undecided and has_nodes_in_columns(table, matcher, column)):
            table, rows = node_rows(table, matcher, column, ignore_unknown)
            return _nodes_in_rows(table, rows, columns_beside(table, column), choice)

    by_position = advice_by_position(table, len(ids))
    table = table.under_header()
    names = np.array(table.names, object)
    rows = matcher.rows(names)
    label_columns = _label_columns(table, rows, len(ids), choice.gaps)
    nodes = np.delete(np.arange(len(rows)), label_columns)
    if not len(nodes):
        raise ValueError(f"The header names no node of the graph: {table.describe()}.")
    check_matches(rows[nodes], names[nodes], "Column", nodes, matcher, ignore_unknown, by_position)
    return _nodes_in_columns(table, rows, label_columns, choice.wanted)


def _layout_by_position(
    table: Table,
    ids: Sequence[Node],
    nodes_in: str | None,
    choice: _Choice,
) -> _Layout:
    """For a table without ids, find whether its rows or its columns match the number of nodes."""
    n = len(ids)
    first = np.array(table.row(0), object)
    header = table.dialect.header
    if header is None:
        header = any(map(is_text, set(first) - set(choice.gaps)))
        if not header and len(first) == n and may_number_sensors(first):
            raise OptionError(
                f"Line {table.lines[0]} may hold values or the numbers of sensors.",
                *remedy("Pass {} or {}.", Option("header", False), Option("header", True)),
            )
    table = table.under_header(or_data=True) if header else table
    height, width = table.shape
    label_columns = [] if width == n else _label_columns(table, np.full(width, -1), n, choice.gaps)
    down = height == n and nodes_in != "columns"
    across = width - len(label_columns) == n and nodes_in != "rows" and not (down and label_columns)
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
        if key(table.names[0]) in IDS or not table.grid.is_parsed(0):
            _warn_of_other_order(table.texts(0), table.names[0], ids)
        return _nodes_in_rows(table, np.arange(n), range(width), choice)
    nodes = np.delete(np.arange(width), label_columns)
    _warn_of_other_order(np.array(table.names, object)[nodes], "id", ids)
    rows = np.full(width, -1)
    rows[nodes] = np.arange(n)
    return _nodes_in_columns(table, rows, label_columns, choice.wanted)


def _warn_of_other_order(cells: Array, name: str, ids: Sequence[Node]) -> None:
    """Warn if a table that is read by position holds the ids, in another order."""
    if not (key(name) in IDS or any(map(is_text, cells))):
        return
    rows = Matcher(ids).rows(cells)
    in_order = np.arange(len(ids))
    if (np.sort(rows) == in_order).all() and (rows != in_order).any():
        warn(
            "The table holds the graph's ids in another order, but is read by position as asked.",
            UserWarning,
        )


def _nodes_in_rows(table: Table, rows: Array, columns: Sequence[int], choice: _Choice) -> _Layout:
    """Each of the columns is a channel. `rows` has each table row's graph row, or -1."""
    nodes = np.flatnonzero(rows >= 0)
    known = table.take(nodes)
    if choice.wanted is None:
        columns = [
            k for k in columns if choice.categories or not _holds_words(known, k, choice.gaps)
        ]
        columns = [k for k in columns if not _is_row_counter(known, k)]
    else:
        columns = [table.column("columns", name) for name in choice.wanted]
    if not columns:
        raise OptionError(
            f"No column holds numbers beside the ids: {known.describe()}.",
            *remedy("To read one that only numbers the rows, pass {}.", Option("columns")),
        )
    channels = [clean(table.names[column]) or k for k, column in enumerate(columns)]
    return _Layout(known, "rows", np.array(columns), rows[nodes], channels)


def _is_row_counter(table: Table, column: int) -> bool:
    """Whether a column is an index or a second id. As a feature it would leak the order of rows."""
    if not (any(table.names) and _COUNTER.fullmatch(table.names[column])):
        return False
    numbers = set(map(as_integer, table.texts(column)))
    return None not in numbers and len(numbers) == len(table.rows)


def _nodes_in_columns(
    table: Table, rows: Array, label_columns: list[int], wanted: list[Any] | None
) -> _Layout:
    """Each row is a channel, named by its labels. `rows` has each column's graph row, or -1."""
    nodes = np.flatnonzero(rows >= 0)
    leading = [k for k in label_columns if k < nodes[0]] or label_columns[-1:]
    names = [
        " ".join(row).strip() or k for k, row in enumerate(table.grid.texts(table.rows, leading))
    ]
    kept = list(range(len(names)))
    if wanted is not None:
        texts = [str(name) for name in names]
        kept = [_chosen_row(texts, choice) for choice in wanted]
    channels = [names[k] for k in kept]
    return _Layout(table.take(kept), "columns", nodes, rows[nodes], channels)


def _chosen_row(names: list[str], choice: str | int) -> int:
    row = position(names, choice)
    if row is None:
        raise ValueError(
            f"columns asks for the channel {choice!r}, but the rows are {name_nodes(names, 8)}."
        )
    return row


def _label_columns(table: Table, rows: Array, n_nodes: int, gaps: list[str]) -> list[int]:
    """The columns that name no node but label each row, for example with its time."""
    complete = len(set(rows) - {-1}) == n_nodes
    return [
        k
        for k in np.flatnonzero(rows < 0).tolist()
        if (any(table.names) and key(table.names[k]) in ("", *TIMES))
        or _holds_words(table, k, gaps)
        or (k == 0 and complete and is_text(table.names[k]))
    ]


def _holds_words(table: Table, column: int, gaps: list[str]) -> bool:
    """Whether a column holds words or dates, and nothing that may be a measurement."""
    if table.grid.is_parsed(column):
        return False
    cells = table.texts(column)
    if any(is_number(cell) or _QUANTITY.fullmatch(cell) for cell in cells):
        return False
    return any(is_text(cell) and cell not in gaps for cell in cells)
