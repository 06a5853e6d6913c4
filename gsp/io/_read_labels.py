"""The labels of nodes from a file: their classes, or their sets for training and testing."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.typing import Array
from gsp.graphs import Graph, check_graph, has_label
from gsp.io._by_node import columns_beside, find_id_column, is_node_header, node_rows
from gsp.io._matrix_files import read_arrays
from gsp.io._numbers import is_blank
from gsp.io._read_signal import listed
from gsp.io._read_table import read_table
from gsp.io._source import FilePath, blaming, read_bytes, suffix
from gsp.io._spelling import Matcher, find, key, typed_ids, warn_of_similar_ids
from gsp.io._text_table import Table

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
_YES = {"1", "1.0", "1,0", "true", "t", "yes", "y", "x"}
_NO = {"0", "0.0", "0,0", "false", "f", "no", "n"}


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
    gaps = listed(missing)
    with blaming(path):
        table, rows, candidates = _table_by_node(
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
        known = np.array([k for k in np.argsort(rows) if not is_blank(cells[k], gaps)], np.intp)
        # The rule is applied twice: to text for "unknown", and then to numbers for -1.0.
        known = known[has_label(cells[known])]
        known = known[has_label(_typed(cells[known], decimal))]
        if not len(known):
            raise ValueError("No node has a class.")
    classes = _typed(cells[known], decimal)
    warn_of_similar_ids(list(dict.fromkeys(classes)), "classes")
    index = pd.Index([ids[row] for row in rows[known]], name="node", tupleize_cols=False)
    return pd.Series(classes, index, name=table.names[column] or None)


def _table_by_node(
    path: FilePath,
    graph: Graph,
    *,
    id_column: str | int | None = None,
    by_position: bool = False,
    ignore_unknown: bool = False,
    **dialect: Any,
) -> tuple[Table, Array, list[int]]:
    """A table with a node in each row, the graph rows of those, and the columns beside the ids."""
    table = read_table(path, is_header=is_node_header, **dialect)
    if by_position:
        table = _in_order(table, graph.n_nodes)
        return table, np.arange(graph.n_nodes), list(range(len(table.names)))
    matcher = Matcher(graph.nodes)
    ids = find_id_column(table, matcher, id_column)
    table, rows = node_rows(table, matcher, ids, ignore_unknown, across=False)
    return table.take(rows >= 0), rows[rows >= 0], columns_beside(table, ids)


def _in_order(table: Table, n: int) -> Table:
    """A table with a row for each node. Only the number of rows shows whether it has a header."""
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
        raise OptionError(
            f"Cannot tell which column holds the classes: {table.describe()}.",
            *remedy("Pass {}.", Option("column")),
        )
    return columns[best]


def _is_gephi_label(table: Table, column: int) -> bool:
    """Gephi's Label differs at every node, and so is no class."""
    cells = table.cells[:, column]
    return key(table.names[column]) == "label" and len(set(cells)) == len(cells)


def set_named(name: object) -> str | None:
    """The set that a word stands for, such as "validation" for ``val_mask``."""
    letters = re.sub(r"[\W_]", "", str(name)).casefold()
    return _SET_NAMES.get(letters) or _SET_NAMES.get(_AFFIXES.sub("", letters))


def read_sets(
    path: FilePath,
    graph: Graph,
    *,
    column: str | int | None = None,
    missing: Any = (),
    **options: Any,
) -> Array:
    """A mask over the graph's rows for each of `SETS`. See `gsp.datasets.read_split`."""
    with blaming(path):
        if suffix(path) == ".npz":
            masks = _sets_in_arrays(path, graph)
        else:
            table, rows, columns = _table_by_node(path, graph, **options)
            if column is not None:
                columns = [table.column("column", column)]
            masks = np.zeros((len(SETS), graph.n_nodes), bool)
            masks[:, rows] = _sets_in_table(table, columns, listed(missing))
        shared = masks.sum(axis=0) > 1
        if shared.any():
            raise ValueError(f"Node {graph.nodes[shared.argmax()]!r} is in more than one set.")
        if not masks[0].any():
            raise ValueError("No node is in the training set.")
    return masks


def _sets_in_table(table: Table, columns: list[int], missing: Any) -> Array:
    members = np.zeros((len(SETS), len(table.cells)), bool)
    flags = {column: name for column in columns if (name := set_named(table.names[column]))}
    naming = [column for column in columns if any(map(set_named, set(table.cells[:, column])))]
    if len(naming) > 1:
        raise OptionError(
            f"Several columns name sets: {table.describe()}.", *remedy("Pass {}.", Option("column"))
        )
    if naming:
        names = _meanings(table, naming[0], missing, set_named, "train, validation or test")
        return np.array([names == name for name in SETS])
    if not flags:
        raise ValueError(
            "No column holds the words train, validation and test, or is named for one of them: "
            f"{table.describe()}."
        )
    for column, name in flags.items():
        members[SETS.index(name)] |= _meanings(table, column, missing, _answer, "1 or 0") == "yes"
    return members


def _meanings(table: Table, column: int, missing: Any, read: Any, expected: str) -> Array:
    """Apply `read` to each filled cell, and refuse one for which it gives None. Blanks give ""."""
    cells = table.cells[:, column].tolist()
    meanings = {}
    for cell in dict.fromkeys(cells):
        is_none = is_blank(cell, missing) or cell.casefold() in _NO_SET
        meanings[cell] = "" if is_none else read(cell)
        if meanings[cell] is None:
            place = table.place(cells.index(cell), column)
            raise ValueError(f"{place} holds {cell!r}, which is not {expected}, or blank.")
    return np.array([meanings[cell] for cell in cells])


def _answer(cell: str) -> str | None:
    word = cell.casefold()
    return "yes" if word in _YES else "no" if word in _NO else None


def _sets_in_arrays(path: FilePath, graph: Graph) -> Array:
    masks = np.zeros((len(SETS), graph.n_nodes), bool)
    matcher = Matcher(graph.nodes)
    for name, values in _arrays_of_sets(path).items():
        if values.ndim != 1:
            raise ValueError(f"{name} has shape {values.shape}. Save one split, in flat arrays.")
        is_mask = values.dtype == bool or (len(values) > 2 and np.isin(values, (0, 1)).all())
        if is_mask and len(values) != graph.n_nodes:
            raise ValueError(
                f"{name} is a mask of {len(values):,} nodes, but the graph has {graph.n_nodes:,}."
            )
        rows = np.flatnonzero(values) if is_mask else matcher.rows(map(str, values.tolist()))
        if (rows < 0).any():
            raise ValueError(
                f"{name} names {values[rows < 0].tolist()[0]!r}, which is not a node of the graph. "
                "For other ids, save a table with a column of ids and a column of sets."
            )
        masks[SETS.index(str(set_named(name))), rows] = True
    return masks


def _arrays_of_sets(path: FilePath) -> dict[str, Array]:
    arrays = {
        name: values for name, values in read_arrays(read_bytes(path)).items() if set_named(name)
    }
    if not arrays:
        raise ValueError("No array of numbers or text has a name like train_mask or train_idx.")
    return arrays
