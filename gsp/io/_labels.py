"""The classes of nodes from a table, matched to a graph by node id."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gsp._errors import Option, OptionError, remedy
from gsp.graphs import Graph, check_graph
from gsp.io._by_node import columns_beside, find_id_column, node_rows, read_node_table
from gsp.io._ids import Matcher, typed_ids, warn_of_twins
from gsp.io._names import find, key
from gsp.io._source import FilePath, blaming
from gsp.io._table import Dialect, Table

if TYPE_CHECKING:
    import pandas as pd

_CLASSES = ["class", "category", "community", "group", "target", "y", "label"]
_GAPS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan"]  # "None" and "Na" may well be classes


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
        table = read_node_table(path, Dialect(**dialect), encoding)
        ids = find_id_column(table, matcher, id_column)
        table, rows = node_rows(table, matcher, ids, ignore_unknown)
        table = table.take(rows >= 0)
        rows = rows[rows >= 0]
        if column is None:
            column = _class_column(table, columns_beside(table, ids))
        else:
            column = table.column("column", column)
        order = np.argsort(rows)
        known = order[~np.isin(table.cells[order, column], _GAPS)]
        if not len(known):
            raise ValueError("No node has a class.")
    classes = typed_ids(table.cells[known, column])
    warn_of_twins(list(dict.fromkeys(classes)), "classes")
    index = pd.Index([graph.nodes[row] for row in rows[known]], name="node", tupleize_cols=False)
    return pd.Series(classes, index, name=table.names[column] or None)


def _class_column(table: Table, columns: list[int]) -> int:
    """The only one of some columns, or the one with a name like "class"."""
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
