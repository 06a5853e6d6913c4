"""Signals from tables, matched to a graph by node id."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gsp._util.checks import check_choice
from gsp._util.errors import Option, remedy
from gsp._util.limits import check_memory
from gsp.graphs import Graph, check_graph
from gsp.io._by_node import names_nodes
from gsp.io._delimited import read_table
from gsp.io._layout import Layout, layout_by_id, layout_by_position
from gsp.io._numbers import as_float
from gsp.io._source import FilePath, blaming, decode, read_bytes
from gsp.io._table import Dialect

if TYPE_CHECKING:
    import pandas as pd

_BYTES_PER_VALUE = 24  # the array, and two copies on its way into a DataFrame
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
    signal, _ = read_signal_and_layout(
        path,
        graph,
        columns=columns,
        nodes_in=nodes_in,
        id_column=id_column,
        by_position=by_position,
        ignore_unknown=ignore_unknown,
        missing=missing,
        sep=sep,
        decimal=decimal,
        header=header,
        skiprows=skiprows,
        skipfooter=skipfooter,
        encoding=encoding,
    )
    return signal


def read_signal_and_layout(
    path: FilePath,
    graph: Graph,
    *,
    columns: Any = None,
    nodes_in: str | None = None,
    id_column: str | int | None = None,
    by_position: bool = False,
    ignore_unknown: bool = False,
    missing: Any = (),
    encoding: str = "utf-8",
    **options: Any,
) -> tuple[pd.DataFrame, Layout]:
    """`read_signal`, and where each value stands in the file, for writing it back."""
    ids = check_graph(graph).nodes
    check_choice("nodes_in", nodes_in, (None, "rows", "columns"))
    dialect = Dialect(**options)
    wanted = None if columns is None else listed(columns)
    gaps = [str(mark) for mark in listed(missing)]
    with blaming(path):
        contents = read_bytes(path)
        table = read_table(decode(contents, encoding), dialect, names_nodes)
        if by_position:
            layout = layout_by_position(table, ids, nodes_in, wanted, gaps)
        else:
            layout = layout_by_id(table, ids, nodes_in, id_column, ignore_unknown, wanted, gaps)
        table = layout.table
        what = f"A signal of {len(ids):,} nodes and {len(layout.channels):,} channels"
        advice = "Choose fewer channels, or take the subgraph of the table's nodes."
        check_memory(_BYTES_PER_VALUE * len(ids) * len(layout.channels), what, advice)
        values, decimal = table.take(layout.table_rows).numbers(layout.table_columns, _ADVICE, gaps)

    signal = np.full((len(ids), len(layout.channels)), np.nan)
    signal[layout.graph_rows] = values if layout.nodes_in == "rows" else values.T
    marks = [as_float(mark.replace(",", ".")) for mark in gaps]  # -999 also stands for -999.0
    signal[np.isin(signal, marks)] = np.nan
    table = replace(table, dialect=replace(table.dialect, decimal=decimal))
    frame = graph.label(signal).set_axis(layout.channels, axis="columns")
    return frame, replace(layout, table=table, contents=contents, encoding=encoding)


def listed(choice: Any) -> list[Any]:
    """An option that takes one value or several, as a list."""
    return list(choice) if np.iterable(choice) and not isinstance(choice, str) else [choice]
