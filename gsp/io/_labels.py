"""The classes of nodes from a table, matched to a graph by node id."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.typing import Array
from gsp.graphs import Graph, check_graph
from gsp.io._by_node import columns_beside, find_id_column, node_rows, read_node_table
from gsp.io._ids import Matcher, typed_ids, warn_of_twins
from gsp.io._names import find, key
from gsp.io._numbers import as_float
from gsp.io._signals import listed
from gsp.io._source import FilePath, blaming
from gsp.io._table import Dialect, Table

if TYPE_CHECKING:
    import pandas as pd

_CLASSES = ["class", "category", "community", "group", "target", "y", "label"]
# "None" and "Na" may well be classes.
_GAPS = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"}
_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")


def read_labels(
    path: FilePath,
    graph: Graph,
    *,
    column: str | int | None = None,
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
) -> pd.Series:
    r"""Read the classes of some nodes from a table, and match them to a graph by node id.

    Each row holds a node and its class. Classes are numbers if all are plain numbers, and
    otherwise text. A node that is absent, blank or marked NA has no class.

    Parameters
    ----------
    path : str or path
        Delimited text, which may be compressed.
    graph : Graph
    column : str or int, optional
        The column of the classes, by name or by position from 0. By default the only one beside
        the ids, or the one with a name like "class".
    id_column, by_position, ignore_unknown
        As for `read_signal`.
    missing : str, number or list of them
        More marks of a node without a class, such as -1 or ``"?"``.
    sep, decimal, header, skiprows, skipfooter, encoding
        As for `read_graph`.

    Returns
    -------
    Series
        The class of each node that has one, indexed by id in the graph's row order. This is what
        `propagate_labels` takes.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "parties.csv")
    >>> _ = path.write_text("member,party\n3,right\n1,\n0,left\n")
    >>> graph = gsp.graphs.path(4)
    >>> labels = gsp.read_labels(path, graph)
    >>> labels.to_dict()
    {0: 'left', 3: 'right'}
    >>> gsp.propagate_labels(graph, labels).tolist()
    ['left', 'left', 'right', 'right']
    """
    import pandas as pd

    ids = check_graph(graph).nodes
    gaps = listed(missing)
    with blaming(path):
        table, rows, candidates = table_by_node(
            path,
            graph,
            id_column=id_column,
            by_position=by_position,
            ignore_unknown=ignore_unknown,
            encoding=encoding,
            sep=sep,
            decimal=decimal,
            header=header,
            skiprows=skiprows,
            skipfooter=skipfooter,
        )
        column = (
            _class_column(table, candidates) if column is None else table.column("column", column)
        )
        cells = table.cells[:, column]
        known = [k for k in np.argsort(rows) if not is_blank(cells[k], gaps)]
        if not known:
            raise ValueError("No node has a class.")
    classes = _typed(cells[known], decimal)
    warn_of_twins(list(dict.fromkeys(classes)), "classes")
    index = pd.Index([ids[row] for row in rows[known]], name="node", tupleize_cols=False)
    return pd.Series(classes, index, name=table.names[column] or None)


def table_by_node(
    path: FilePath,
    graph: Graph,
    *,
    id_column: str | int | None = None,
    by_position: bool = False,
    ignore_unknown: bool = False,
    encoding: str = "utf-8",
    **dialect: Any,
) -> tuple[Table, Array, list[int]]:
    """A table with a row for some nodes, the graph's row of each, and the columns beside ids."""
    table = read_node_table(path, Dialect(**dialect), encoding)
    if by_position:
        table = _in_order(table, graph.n_nodes)
        return table, np.arange(graph.n_nodes), list(range(len(table.names)))
    matcher = Matcher(graph.nodes)
    ids = find_id_column(table, matcher, id_column)
    table, rows = node_rows(table, matcher, ids, ignore_unknown, across=False)
    return table.take(rows >= 0), rows[rows >= 0], columns_beside(table, ids)


def is_blank(cell: str, missing: Iterable[str | float]) -> bool:
    """Whether a cell marks a gap, by the usual marks or by these."""
    marks = map(str, missing)
    return cell in _GAPS or any(cell == mark or as_float(cell) == as_float(mark) for mark in marks)


def _in_order(table: Table, n: int) -> Table:
    """A table with a row for each node. Among words, only the count can tell a header."""
    header = table.dialect.header
    if len(table.cells) == n + 1 if header is None else header:
        table = table.under_header()
    if len(table.cells) != n:
        raise ValueError(
            f"The table has {len(table.cells):,} rows, but the graph has {n:,} nodes. "
            "Write NA, not an empty line, for a node without a class."
        )
    if header is None and not any(table.names) and key(table.cells[0, -1]) in ("class", "label"):
        raise OptionError(
            f"Line {table.lines[0]} looks like a header, but then a node has no row.",
            *remedy("If it is a class, pass {}.", Option("header", False)),
        )
    return table


def _typed(cells: Array, decimal: str | None) -> list[Any]:
    """Integers, or fractions if no two spell one number as 1.1 and 1.10 do, or else text."""
    classes = typed_ids(cells)
    texts = {text for text in classes if isinstance(text, str)}
    numbers = {text: text.replace(decimal or ".", ".") for text in texts}
    if texts and all(map(_FRACTION.fullmatch, numbers.values())):
        values = {text: float(number) for text, number in numbers.items()}
        if len(set(values.values())) == len(values):
            return [values[str(text)] for text in classes]
    return classes


def _class_column(table: Table, columns: list[int]) -> int:
    """The only one of some columns, or the one with a name like "class"."""
    if not columns:
        raise ValueError(f"No column holds classes beside the ids: {table.describe()}.")
    if len(columns) > 1:
        columns = [k for k in columns if not _is_gephi_label(table, k)]
    best = 0 if len(columns) == 1 else find([table.names[k] for k in columns], _CLASSES)
    if best is None:
        raise OptionError(
            f"Cannot tell which column holds the classes: {table.describe()}.",
            *remedy("Pass {}.", Option("column")),
        )
    return columns[best]


def _is_gephi_label(table: Table, column: int) -> bool:
    """Gephi's Label differs at every node, and so is no class."""
    cells = table.cells[:, column]
    return key(table.names[column]) == "label" and len(set(cells)) == len(cells)
