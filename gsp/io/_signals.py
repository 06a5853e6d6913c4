"""Signals and class labels from tables, matched to a graph by node id."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from gsp._checks import check_choice
from gsp._errors import Option, OptionError, remedy
from gsp._typing import Array
from gsp.graphs import Graph, check_graph
from gsp.io import _by_node
from gsp.io._ids import Matcher, clean, typed_ids, warn_of_twins
from gsp.io._names import TIMES, find, key
from gsp.io._numbers import is_number, is_text
from gsp.io._source import FilePath, blaming, decode, read_bytes
from gsp.io._table import Dialect, Table, read_table

if TYPE_CHECKING:
    import pandas as pd

_Channels: TypeAlias = tuple[Array, Array, Sequence[Any]]  # rows of the graph, values, names

_QUANTITY = re.compile(r"[<>~$€£]? ?[-+−]?[.,]?\d[\d.,]*\D*")  # such as 21.5 °C, but not a date
_CLASSES = ["class", "category", "community", "group", "target", "y", "label"]
_ADVICE = remedy(
    "Mend it, or pass {} if it marks a gap, or {} to choose what to read.",
    Option("missing"),
    Option("columns"),
)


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
    sep: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skiprows: int | None = None,
    skipfooter: int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read a table of measurements, and match it to a graph by node id.

    Each node has a row of the file, with its id in some column, or a column, with its id in the
    header. Blank cells and absent nodes become NaN, which `inpaint` fills. Columns of plain text
    are left out.

    Parameters
    ----------
    path : str or path
        Delimited text, which may be compressed.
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
    sep, decimal, header, skiprows, skipfooter, encoding
        As for `read_graph`.

    Returns
    -------
    (n, channels) DataFrame
        Of float64, indexed by node id in the graph's row order.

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
    matcher = Matcher(check_graph(graph).nodes)
    check_choice("nodes_in", nodes_in, (None, "rows", "columns"))
    dialect = Dialect(sep, decimal, header, skiprows, skipfooter)
    wanted = None if columns is None else _listed(columns)
    marks = [str(mark) for mark in _listed(missing)]
    with blaming(path):
        table = _read(path, dialect, encoding)
        if by_position:
            rows, values, names = _in_order(table, graph.n_nodes, nodes_in, wanted, marks)
        else:
            column = 0 if nodes_in == "columns" else _find_ids(table, matcher, id_column)
            if nodes_in is None and id_column is None:
                across = _by_node.has_nodes_in_columns(table, matcher, column)
                nodes_in = "columns" if across else "rows"
            if nodes_in == "columns":
                rows, values, names = _across(table, matcher, ignore_unknown, wanted, marks)
            else:
                found = _by_node.node_rows(table, matcher, column, ignore_unknown)
                rows, (values, names) = found.rows, _down(found.table, found.others, wanted, marks)

    signal = np.full((graph.n_nodes, len(names)), np.nan)
    signal[rows] = values
    for mark in filter(is_number, marks):  # -999 also stands for -999.0
        signal[signal == float(mark.replace(",", "."))] = np.nan
    return graph.label(signal).set_axis(names, axis="columns")


def read_labels(
    path: FilePath,
    graph: Graph,
    *,
    column: str | int | None = None,
    id_column: str | int | None = None,
    ignore_unknown: bool = False,
    encoding: str = "utf-8",
    **dialect: Any,
) -> pd.Series:
    """Read the class of each node, as text or integers, in the graph's row order.

    Nodes that are absent, blank or marked NA are unknown, and left out. `column` holds the
    classes; the other options are those of `read_signal`.
    """
    import pandas as pd

    matcher = Matcher(check_graph(graph).nodes)
    with blaming(path):
        table = _read(path, Dialect(**dialect), encoding)
        ids = _find_ids(table, matcher, id_column)
        found = _by_node.node_rows(table, matcher, ids, ignore_unknown)
        table, others = found.table, found.others
        if column is not None:
            others = [table.column("column", column)]
        if len(others) > 1:  # Gephi's Label differs at every node, and so is no class
            n = len(table.cells)
            others = [
                k
                for k in others
                if key(table.names[k]) != "label" or len(set(table.cells[:, k])) < n
            ]
        best = 0 if len(others) == 1 else find([table.names[k] for k in others], _CLASSES)
        if best is None:
            raise OptionError(
                f"Cannot tell which column holds the classes: {table.describe()}.",
                *remedy("Pass {}.", Option("column")),
            )
        order = np.argsort(found.rows)
        rows, cells = found.rows[order], table.cells[order, others[best]]
        known = ~np.isin(cells, ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan"])
        if not known.any():
            raise ValueError("No node has a class.")
    classes = typed_ids(cells[known])
    warn_of_twins(list(dict.fromkeys(classes)), "classes")
    index = pd.Index([graph.nodes[row] for row in rows[known]], name="node", tupleize_cols=False)
    return pd.Series(classes, index, name=table.names[others[best]] or None)


def _listed(choice: Any) -> list[Any]:
    return list(choice) if np.iterable(choice) and not isinstance(choice, str) else [choice]


def _read(path: FilePath, dialect: Dialect, encoding: str) -> Table:
    return read_table(decode(read_bytes(path), encoding), dialect, _by_node.names_nodes)


def _find_ids(table: Table, matcher: Matcher, choice: str | int | None) -> int:
    if choice is None:
        return _by_node.id_column(table, matcher)
    return (table.under_header() if isinstance(choice, str) else table).column("id_column", choice)


def _down(
    table: Table, columns: Sequence[int], wanted: list[Any] | None, marks: list[str]
) -> tuple[Array, Sequence[Any]]:
    """The channels of a table with nodes in rows."""
    if wanted is None:
        columns = [k for k in columns if not _is_prose(table.cells[:, k], marks)]
    else:
        columns = [table.column("columns", choice) for choice in wanted]
    if not columns:
        raise ValueError(f"No column holds numbers beside the ids: {table.describe()}.")
    names = [clean(table.names[k]) or position for position, k in enumerate(columns)]
    return table.numbers(columns, _ADVICE, marks), names


def _across(
    table: Table, matcher: Matcher, ignore_unknown: bool, wanted: list[Any] | None, marks: list[str]
) -> _Channels:
    """The channels of a table with nodes in columns. Its other columns name the channels."""
    table = table.under_header()
    names = np.array(table.names, object)
    rows = matcher.rows(names)
    complete = len(set(rows) - {-1}) == len(matcher.ids)
    captions = [
        k
        for k in np.flatnonzero(rows < 0).tolist()
        if key(names[k]) in ("", *TIMES)
        or _is_prose(table.cells[:, k], marks)
        or (k == 0 and complete and is_text(names[k]))
    ]
    nodes = np.delete(np.arange(len(rows)), captions)
    if not len(nodes):
        raise ValueError(f"The header names no node of the graph: {table.describe()}.")
    places = [f"Column {k}" for k in nodes]
    _by_node.check_matches(rows[nodes], names[nodes], places, matcher, ignore_unknown)
    nodes = nodes[rows[nodes] >= 0]
    leading = [k for k in captions if k < nodes[0]] or captions[-1:]
    return rows[nodes], *_along(table, nodes.tolist(), leading, wanted, marks)


def _along(
    table: Table, nodes: list[int], captions: list[int], wanted: list[Any] | None, marks: list[str]
) -> tuple[Array, Sequence[Any]]:
    """One channel from each row."""
    names = [" ".join(row).strip() or k for k, row in enumerate(table.cells[:, captions])]
    if wanted is not None:
        sideways = Table(table.cells.T, table.lines, [str(name) for name in names], table.dialect)
        kept = [sideways.column("columns", choice) for choice in wanted]
        table, names = table.take(kept), [names[k] for k in kept]
    return table.numbers(nodes, _ADVICE, marks).T, names


def _in_order(
    table: Table, n: int, nodes_in: str | None, wanted: list[Any] | None, marks: list[str]
) -> _Channels:
    """The channels of a table without ids."""
    first, header = table.cells[0], table.dialect.header
    if header is None:
        header = any(map(is_text, set(first) - set(marks)))
        if not header and len(set(first)) == n > 1 and all(map(str.isdigit, first)):
            raise OptionError(
                f"Line {table.lines[0]} may hold values or the numbers of sensors.",
                *remedy("Pass {} or {}.", Option("header", False), Option("header", True)),
            )
    table = table.under_header() if header else table
    height, width = table.cells.shape
    sizes = {"rows": height, "columns": width}
    fits = [axis for axis, size in sizes.items() if size == n and nodes_in in (None, axis)]
    if len(fits) != 1:
        advice = remedy("Check {}.", Option("header"))
        if fits:
            advice = remedy(
                "Pass {} or {}.", Option("nodes_in", "rows"), Option("nodes_in", "columns")
            )
        raise OptionError(
            f"The table has {height:,} rows of {width:,} values, and the graph has {n:,} nodes.",
            *advice,
        )
    if fits[0] == "rows":
        return np.arange(n), *_down(table, range(width), wanted, marks)
    return np.arange(n), *_along(table, list(range(width)), [], wanted, marks)


def _is_prose(column: Array, marks: list[str]) -> bool:
    """Whether a column holds words or dates, and nothing that may be a measurement."""
    if any(is_number(cell) or _QUANTITY.fullmatch(cell) for cell in column):
        return False
    return any(is_text(cell) and cell not in marks for cell in column)
