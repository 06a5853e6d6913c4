"""Signals from tables: which cells hold the values, and for which nodes and channels."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from gsp._util.checks import check_choice
from gsp._util.errors import OptionError
from gsp._util.limits import check_memory
from gsp.graphs import Graph, check_graph, name_nodes
from gsp.io._by_node import (
    Nodes,
    holds_words,
    is_node_header,
    listed,
    nodes_by_id,
    nodes_by_position,
)
from gsp.io._numbers import is_blank
from gsp.io._read_table import read_table
from gsp.io._source import FilePath, blaming
from gsp.io._spelling import as_integer, clean
from gsp.io._table import Dialect, Table, position

if TYPE_CHECKING:
    import pandas as pd

_BYTES_PER_VALUE = 24  # the array, and two copies on its way into a DataFrame
_ADVICE = "Correct it, or pass `missing=` if it marks a gap, or `columns=` to choose what to read."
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
    import pandas as pd

    ids = check_graph(graph).nodes
    check_choice("nodes_in", nodes_in, (None, "rows", "columns"))
    dialect = Dialect(sep, decimal, header, skiprows, skipfooter, encoding)
    wanted = None if columns is None else listed(columns)
    gaps = [str(mark) for mark in listed(missing)]
    with blaming(path):
        table = read_table(path, dialect, is_node_header)
        if by_position:
            nodes = nodes_by_position(table, ids, nodes_in, gaps)
        else:
            nodes = nodes_by_id(table, ids, nodes_in, id_column, ignore_unknown, gaps)
        if nodes.columns:
            frame = _channels_in_rows(nodes, wanted, gaps)
        else:
            frame = _channels_in_columns(nodes, wanted, gaps, categories)
        check_memory(
            _BYTES_PER_VALUE * len(ids) * frame.shape[1],
            f"A signal of {len(ids):,} nodes and {frame.shape[1]:,} channels",
            "Choose fewer channels, or take the subgraph of the table's nodes.",
        )
    frame = frame.set_axis(nodes.graph_rows).reindex(range(len(ids)))
    return frame.set_axis(pd.Index(ids, name="node", tupleize_cols=False))


def _channels_in_columns(
    nodes: Nodes, wanted: list[Any] | None, gaps: list[str], categories: bool
) -> pd.DataFrame:
    """The signal of a table with a row for each node, in the table's order."""
    import pandas as pd

    table = nodes.table
    if wanted is None:
        columns = [k for k in nodes.others if categories or not holds_words(table, k, gaps)]
        columns = [k for k in columns if not _is_row_counter(table, k)]
    else:
        columns = [table.column("columns", name) for name in wanted]
    if not columns:
        raise OptionError(
            f"No column holds numbers beside the ids: {table.describe()}.",
            "To read one that only numbers the rows, pass `columns=`.",
        )
    of_words = {k for k in columns if categories and holds_words(table, k, gaps)}
    values = table.numbers([k for k in columns if k not in of_words], _ADVICE, gaps).values
    frame = pd.DataFrame(values, copy=False)
    for place, k in enumerate(columns):
        if k in of_words:
            words = [None if is_blank(cell, gaps) else clean(cell) for cell in table.texts(k)]
            frame.insert(place, place, pd.Categorical(words), allow_duplicates=True)
    frame.columns = [clean(table.names[k]) or place for place, k in enumerate(columns)]
    return frame


def _is_row_counter(table: Table, column: int) -> bool:
    """Whether a column is an index or a second id. As a feature it would leak the order of rows."""
    if not (any(table.names) and _COUNTER.fullmatch(table.names[column])):
        return False
    numbers = set(map(as_integer, table.texts(column)))
    return None not in numbers and len(numbers) == len(table)


def _channels_in_rows(nodes: Nodes, wanted: list[Any] | None, gaps: list[str]) -> pd.DataFrame:
    """The signal of a table with a column for each node. Each row is named by its labels."""
    import pandas as pd

    table = nodes.table
    labels = [k for k in nodes.others if k < nodes.columns[0]] or nodes.others[-1:]
    parts = zip(range(len(table)), *map(table.texts, labels), strict=True)
    names = [" ".join(words).strip() or row for row, *words in parts]
    if wanted is not None:
        rows = [_chosen_row([str(name) for name in names], choice) for choice in wanted]
        table, names = table.take(rows), [names[row] for row in rows]
    values = table.numbers(nodes.columns, _ADVICE, gaps).values
    return pd.DataFrame(values.T, columns=names, copy=False)


def _chosen_row(names: list[str], choice: str | int) -> int:
    row = position(names, choice)
    if row is None:
        raise ValueError(
            f"columns asks for the channel {choice!r}, but the rows are {name_nodes(names, 8)}."
        )
    return row
