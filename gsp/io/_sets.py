"""Which nodes are for training, validation and testing, from a table or from arrays."""

import re
from typing import Any

import numpy as np

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.typing import Array
from gsp.graphs import Graph
from gsp.io._ids import Matcher
from gsp.io._labels import is_blank, table_by_node
from gsp.io._signals import listed
from gsp.io._source import FilePath, blaming, read_bytes, suffix
from gsp.io._table import Table
from gsp.io.formats import read_arrays

SETS = ("train", "validation", "test")

_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_AFFIXES = re.compile(r"^(?:is|in|idx|mask)|(?:mask|idx|index|indices|ids?|nodes|set)$")
_NO_SET = {"none", "unused", "unlabelled", "unlabeled", "-"}
_YES = {"1", "1.0", "1,0", "true", "t", "yes", "y", "x"}
_NO = {"0", "0.0", "0,0", "false", "f", "no", "n"}


def set_named(name: object) -> str | None:
    """The set that a word stands for, such as "validation" for ``val_mask``."""
    letters = re.sub(r"[\W_]", "", str(name)).casefold()
    return _NAMES.get(letters) or _NAMES.get(_AFFIXES.sub("", letters))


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
            masks = _from_arrays(path, graph)
        else:
            table, rows, columns = table_by_node(path, graph, **options)
            if column is not None:
                columns = [table.column("column", column)]
            masks = np.zeros((len(SETS), graph.n_nodes), bool)
            masks[:, rows] = _from_table(table, columns, listed(missing))
        shared = masks.sum(axis=0) > 1
        if shared.any():
            raise ValueError(f"Node {graph.nodes[shared.argmax()]!r} is in more than one set.")
        if not masks[0].any():
            raise ValueError("No node is in the training set.")
    return masks


def _from_table(table: Table, columns: list[int], missing: Any) -> Array:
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
    """What `read` makes of each cell, and "" for a blank. None from it is an error."""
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


def _from_arrays(path: FilePath, graph: Graph) -> Array:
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
        ids = np.flatnonzero(values) if is_mask else values
        rows = matcher.rows(map(str, ids.tolist()))
        if (rows < 0).any():
            raise ValueError(
                f"{name} names {ids[rows < 0].tolist()[0]!r}, which is not a node of the graph. "
                "A table of ids and sets serves any graph."
            )
        masks[SETS.index(str(set_named(name))), rows] = True
    return masks


def _arrays_of_sets(path: FilePath) -> dict[str, Array]:
    arrays = {
        name: values for name, values in read_arrays(read_bytes(path)).items() if set_named(name)
    }
    if not arrays:
        raise ValueError("No array of numbers or text is named as train_mask or train_idx is.")
    return arrays
