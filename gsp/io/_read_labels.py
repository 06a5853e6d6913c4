"""The labels of nodes from a file: their classes, or their sets for training and testing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from gsp._util.errors import OptionError
from gsp._util.typing import Array
from gsp.graphs import Graph, check_graph, has_label
from gsp.io._by_node import Nodes, is_node_header, listed, nodes_by_id
from gsp.io._matrix_files import read_arrays
from gsp.io._numbers import is_blank
from gsp.io._read_table import read_table
from gsp.io._source import FilePath, blaming, read_bytes, suffix
from gsp.io._spelling import Matcher, find, key, typed_ids, warn_of_similar_ids
from gsp.io._table import Dialect, Table

if TYPE_CHECKING:
    import pandas as pd

SETS = ("train", "validation", "test")

_CLASSES = ["class", "category", "community", "group", "target", "y", "label"]
_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")
_SET_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_AFFIXES = re.compile(r"^(?:is|in|idx|mask)|(?:mask|idx|index|indices|ids?|nodes|set)$")
_NO_SET = {"none", "unused", "unlabelled", "unlabeled", "-"}
_ANSWERS = {
    **dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y", "x"], "yes"),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n"], "no"),
}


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
    otherwise text. A node has no class if it is absent, blank, NA or ``unknown``. Nor has one
    marked -1, unless the classes are exactly -1 and +1.

    Parameters
    ----------
    path : str or path
        Delimited text, which may be compressed, or an ``.xlsx`` or ``.parquet`` file.
    graph : Graph
    column : str or int, optional
        The column of the classes, by name or by position from 0. By default the only one beside
        the ids, or the one with a name like "class".
    id_column, by_position, ignore_unknown
        As for `read_signal`.
    missing : str, number or list of them
        More marks of a node without a class, such as 0 or ``"?"``.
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
    dialect = Dialect(sep, decimal, header, skiprows, skipfooter, encoding)
    gaps = [str(mark) for mark in listed(missing)]
    with blaming(path):
        nodes = _nodes(path, graph, dialect, id_column, by_position, ignore_unknown)
        table, rows, _, others = nodes
        column = _class_column(table, others) if column is None else table.column("column", column)
        codes, texts = pd.factorize(table.texts(column))
        known = np.flatnonzero([not is_blank(text, gaps) for text in texts])
        # The rule is applied twice: to text for "unknown", and then to numbers for -1.0.
        known = known[has_label(texts[known])]
        known = known[has_label(_typed(texts[known], decimal))]
        if not len(known):
            raise ValueError("No node has a class.")
    classes = _typed(texts[known], decimal)
    warn_of_similar_ids(classes, "classes")
    of_rows = pd.Series(codes, rows)[np.isin(codes, known)].sort_index()
    labels = pd.Series(classes, known, name=table.names[column] or None).loc[of_rows]
    return labels.set_axis(pd.Index(ids, name="node", tupleize_cols=False)[of_rows.index])


def _nodes(
    path: FilePath,
    graph: Graph,
    dialect: Dialect,
    id_column: str | int | None,
    by_position: bool,
    ignore_unknown: bool,
) -> Nodes:
    """A table with a node in each row. Without ids, only their number shows if it has a header."""
    table = read_table(path, dialect, is_node_header)
    if not by_position:
        return nodes_by_id(table, graph.nodes, "rows", id_column, ignore_unknown)
    n, header = graph.n_nodes, table.dialect.header
    if header or (header is None and len(table) == n + 1):
        table = table.under_header()
    elif header is None and len(table) == n and key(table.row(0)[-1]) in ("class", "label"):
        raise OptionError(
            f"Line {table.lines[0]} looks like a header, but then a node has no row.",
            "If it is a class, pass `header=False`.",
        )
    if len(table) != n:
        raise ValueError(
            f"The table has {len(table):,} rows, but the graph has {n:,} nodes. "
            "Write NA, not an empty line, for a node without a class."
        )
    return Nodes(table, np.arange(n), [], list(range(table.width)))


def _typed(cells: Array, decimal: str | None) -> list[Any]:
    """The classes as integers, floats or text. They stay text if 1.1 and 1.10 would merge."""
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
        cause = f"Cannot tell which column holds the classes: {table.describe()}."
        raise OptionError(cause, "Pass `column=`.")
    return columns[best]


def _is_gephi_label(table: Table, column: int) -> bool:
    """Gephi's Label differs at every node, and so is no class."""
    return key(table.names[column]) == "label" and len(set(table.texts(column))) == len(table)


def set_named(name: object) -> str | None:
    """The set that a word stands for, such as "validation" for ``val_mask``."""
    letters = re.sub(r"[\W_]", "", str(name)).casefold()
    return _SET_NAMES.get(letters) or _SET_NAMES.get(_AFFIXES.sub("", letters))


def read_sets(
    path: FilePath,
    graph: Graph,
    *,
    column: str | int | None = None,
    id_column: str | int | None = None,
    by_position: bool = False,
    ignore_unknown: bool = False,
    missing: Any = (),
    **dialect: Any,
) -> Array:
    """A mask over the graph's rows for each of `SETS`. See `gsp.datasets.read_split`."""
    masks = np.zeros((len(SETS), graph.n_nodes), bool)
    with blaming(path):
        if suffix(path) == ".npz":
            for name, values in read_arrays(read_bytes(path)).items():
                if which := set_named(name):
                    masks[SETS.index(which), _members(name, values, graph)] = True
        else:
            nodes = _nodes(path, graph, Dialect(**dialect), id_column, by_position, ignore_unknown)
            columns = nodes.others if column is None else [nodes.table.column("column", column)]
            gaps = [str(mark) for mark in listed(missing)]
            masks[:, nodes.graph_rows] = _sets_in_table(nodes.table, columns, gaps)
        shared = masks.sum(axis=0) > 1
        if shared.any():
            raise ValueError(f"Node {graph.nodes[shared.argmax()]!r} is in more than one set.")
        if not masks[0].any():
            raise ValueError("No node is in the training set, named like train or train_mask.")
    return masks


def _sets_in_table(table: Table, columns: list[int], gaps: list[str]) -> Array:
    """From one column that names each node's set, or from a column of 0 and 1 for each set."""
    import pandas as pd

    factors = {column: pd.factorize(table.texts(column)) for column in columns}

    def meanings(column: int, read: Callable[[str], str | None], expected: str) -> Array:
        codes, texts = factors[column]
        found = ["" if is_blank(t, gaps) or t.casefold() in _NO_SET else read(t) for t in texts]
        if None in found:
            k = found.index(None)
            place = table.place((codes == k).argmax(), column)
            raise ValueError(f"{place} holds {texts[k]!r}, which is not {expected}, or blank.")
        return np.array(found)[codes]

    naming = [column for column in columns if any(map(set_named, factors[column][1]))]
    if len(naming) > 1:
        raise OptionError(f"Several columns name sets: {table.describe()}.", "Pass `column=`.")
    if naming:
        return meanings(naming[0], set_named, "train, validation or test") == np.vstack(SETS)
    flags = {column: name for column in columns if (name := set_named(table.names[column]))}
    if not flags:
        raise ValueError(
            "No column holds the words train, validation and test, or is named for one of them: "
            f"{table.describe()}."
        )
    members = np.zeros((len(SETS), len(table)), bool)
    for column, name in flags.items():
        answers = meanings(column, lambda cell: _ANSWERS.get(cell.casefold()), "1 or 0")
        members[SETS.index(name)] |= answers == "yes"
    return members


def _members(name: str, values: Array, graph: Graph) -> Array:
    """The rows of the nodes in an array, which is a mask or holds their ids."""
    if values.ndim != 1:
        raise ValueError(f"{name} has shape {values.shape}. Save one split, in flat arrays.")
    if values.dtype == bool or (len(values) > 2 and np.isin(values, (0, 1)).all()):
        if len(values) != graph.n_nodes:
            raise ValueError(
                f"{name} is a mask of {len(values):,} nodes, but the graph has {graph.n_nodes:,}."
            )
        return np.flatnonzero(values)
    rows = Matcher(graph.nodes).rows(map(str, values.tolist()))
    if (rows < 0).any():
        raise ValueError(
            f"{name} names {values[rows < 0].tolist()[0]!r}, which is not a node of the graph. "
            "For other ids, save a table with a column of ids and a column of sets."
        )
    return rows
