"""Node ids: their order, and the alignment of signals to them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gsp._util.checks import is_dask, real_array
from gsp._util.typing import Array, Node, Signal


class NodeIndex:
    """The id of each row, and the row of each id."""

    def __init__(self, ids: Sequence[Node]) -> None:
        self.ids = ids

    @cached_property
    def _rows(self) -> dict[Node, int]:
        return {node: row for row, node in enumerate(self.ids)}

    def rows(self, nodes: Iterable[Node], name: str) -> Array:
        """The rows of the ids that the argument `name` lists."""
        n, dtype = len(self.ids), getattr(nodes, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind in "iu" and self.ids == range(n):
            rows = np.array(nodes, np.intp)
            if ((rows >= 0) & (rows < n)).all():
                return rows
        ids = plain_ids(nodes)
        try:
            return np.fromiter(map(self._rows.__getitem__, ids), np.intp, len(ids))
        except (KeyError, TypeError):
            node = next(i for i in ids if not (isinstance(i, Hashable) and i in self._rows))
            raise ValueError(
                f"{name} names {node!r}, which is not a node of the graph. "
                f"Its nodes are {name_nodes(self.ids)}."
            ) from None

    def at(self, rows: Array) -> tuple[Node, ...]:
        """The ids of some rows."""
        return tuple(map(self.ids.__getitem__, rows.tolist()))

    def select(self, nodes: Any, name: str) -> Array:
        """The rows of distinct ids, or of a boolean mask."""
        nodes = labelled(nodes)
        is_mapping = isinstance(nodes, Mapping)
        items = plain_ids(nodes.values() if is_mapping else nodes)
        if set(map(type, items)) == {bool}:
            mask = nodes if is_mapping or is_table(nodes) else np.array(items)
            return np.flatnonzero(self.align(mask, name))
        return self.rows(distinct_ids(nodes if is_mapping else items), name)

    def paired(self, values: Any, name: str) -> tuple[Sequence[Node], list[Any]]:
        """Ids and their values of any type, from a dict, a Series, or a vector in row order."""
        values = labelled(values)
        if isinstance(values, Mapping):
            return list(values), plain_ids(values.values())
        items = plain_ids(values)
        nodes = values.index if is_table(values) else self.ids
        if len(items) != len(nodes):
            raise ValueError(
                f"{name} has no node ids, so it needs an entry for each of the {len(nodes):,} "
                f"nodes, but it has {len(items):,}."
            )
        return nodes, items

    def align(self, values: Signal, name: str, *, allow_nan: bool = False) -> Array:
        """Check a signal, and put it in row order. An array is not copied: only read the result."""
        values = labelled(values)
        if isinstance(values, Mapping) and not hasattr(values, "nnz"):  # SciPy's DOK is a dict
            array = self._by_id(values.keys(), list(values.values()), name, allow_nan)
        elif is_table(values):
            table: Any = values
            self._check_orientation(table, name)
            data = table.to_numpy()
            if data.dtype.kind == "O":
                data = np.where(table.isna(), np.nan, data)
            array = self._by_id(table.index, data, name, allow_nan)
        else:
            array = real_array(name, values)
        n = len(self.ids)
        if array.ndim not in (1, 2) or len(array) != n:
            hint = " Transpose it." if array.shape[1:] == (n,) else ""
            raise ValueError(
                f"{name} must have one row per node, with shape ({n},) or ({n}, channels), "
                f"but has shape {array.shape}.{hint}"
            )
        bad = np.isinf(array) if allow_nan else ~np.isfinite(array)
        if bad.any():
            where = tuple(np.argwhere(bad)[0])
            raise ValueError(
                f"{name} must be finite, but is {array[where]} at node {self.ids[where[0]]!r}."
            )
        return array

    def _check_orientation(self, table: Any, name: str) -> None:
        """Refuse a table whose columns are the nodes. Its row numbers may match ids by chance."""
        if table.ndim == 1 or table.columns.empty or not self.are_nodes(table.columns):
            return
        n = len(self.ids)
        if self.are_nodes(table.index):
            is_transposed = len(table.columns) == n > len(table.index)
        else:  # columns 0, 1, … may just be channels, unless there is one for each node
            is_transposed = len(table.columns) == n or self.ids != range(n)
        if is_transposed:
            raise ValueError(
                f"{name} must have one row per node, but the nodes are its columns: it has shape "
                f"{table.shape}. Transpose it, with {name}.T. If its rows are meant as some of the "
                f"nodes, give it the others too, with {name}.reindex(graph.nodes)."
            )

    def are_nodes(self, labels: Any) -> bool:
        """Whether all of a pandas Index are node ids."""
        return all(label in self._rows for label in labels.tolist())

    def _by_id(self, nodes: Iterable[Node], data: Any, name: str, allow_nan: bool) -> Array:
        rows, data = self.rows(nodes, name), real_array(name, data)
        counts = np.bincount(rows, minlength=len(self.ids))
        if (counts > 1).any():
            raise ValueError(f"{name} has more than one value for {self.name(counts > 1)}.")
        if not (allow_nan or counts.all()):
            raise ValueError(f"{name} has no value for {self.name(counts == 0)}. Give all nodes.")
        array = np.full((len(self.ids), *data.shape[1:]), np.nan, data.dtype)
        array[rows] = data
        return array

    def name(self, mask: Array) -> str:
        """Name some nodes, for a message."""
        nodes = self.at(np.flatnonzero(mask))
        return f"node{'s' * (len(nodes) > 1)} {name_nodes(nodes)}"


def is_table(values: object) -> bool:
    """Whether this is a pandas Series or DataFrame, without importing pandas."""
    return hasattr(values, "iloc")


def labelled(values: Any) -> Any:
    """Convert an xarray to pandas, or to NumPy if its rows have no labels. Leave the rest as is.

    A Dask array is computed, because NumPy's conversion would drop its mask.
    """
    if is_dask(values):
        return values.compute()
    if not (hasattr(values, "to_pandas") and hasattr(values, "dims")):
        return values
    values = values.compute()
    if len(values.dims) not in (1, 2):
        return values
    if isinstance(values, Mapping) or values.dims[0] in values.indexes:  # a Dataset is a Mapping
        return values.to_pandas()
    return values.to_numpy()


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, NaT or pandas' NA. The last three do not equal themselves."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA has no truth value
        return True


def plain_ids(nodes: Any) -> list[Node]:
    """Ids as Python objects, not NumPy or torch scalars."""
    if isinstance(nodes, str):
        raise TypeError(f"Expected a collection of node ids, got the string {nodes!r}.")
    nodes = labelled(nodes)
    if hasattr(nodes, "tolist"):
        nodes = nodes.tolist()
    ids = list(nodes)
    if _are_plain(ids):
        return ids
    return [node.item() if isinstance(node, np.generic) else node for node in ids]


def _are_plain(ids: Iterable[Any]) -> bool:
    """Whether all ids are integers, strings or flags. This is quicker than testing each."""
    return set(map(type, ids)) <= {int, str, bool}


def distinct_ids(nodes: Iterable[Node]) -> Sequence[Node]:
    """Check that ids can name one row each."""
    if isinstance(nodes, range):
        return nodes
    ids = tuple(plain_ids(nodes))
    if len(set(ids)) < len(ids):
        [(repeated, _)] = Counter(ids).most_common(1)
        raise ValueError(f"nodes must be distinct, but {repeated!r} is repeated.")
    for node in () if _are_plain(ids) else ids:
        if is_missing(node):
            raise ValueError(f"{node} cannot be a node id. Drop the missing values.")
    return ids


def is_numbering(ids: Sequence[Any]) -> bool:
    """Whether distinct ids are exactly 0 … n-1, in any order."""
    if isinstance(ids, range):
        return ids in (range(len(ids)), range(len(ids))[::-1])
    return (
        set(map(type, ids)) <= {int}
        and min(ids, default=0) >= 0
        and max(ids, default=-1) < len(ids)
    )


def name_nodes(nodes: Sequence[Node], most: int = 5) -> str:
    """List a few ids, for a message."""
    shown = ", ".join(repr(node) for node in nodes[:most]) or "none"
    return shown if len(nodes) <= most else f"{shown} and {len(nodes) - most:,} more"


def counted(count: int, noun: str) -> str:
    """A number with its noun, such as "1 edge" or "2,708 nodes"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
