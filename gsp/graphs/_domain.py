"""What a `Graph` and an `Operator` have in common: nodes, and their connected components."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from gsp._linalg import breadth_first_order
from gsp._util.display import card
from gsp._util.typing import Array, Node, Signal
from gsp.graphs._node_ids import NodeIndex, counted, is_numbering, is_table, labelled, name_nodes

if TYPE_CHECKING:
    import pandas as pd

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Domain = TypeVar("_Domain", bound="Domain")


class Components(NamedTuple):
    """Rows grouped by connected component. The largest is component 0, and ties go by first row."""

    labels: Array  # the component of each row
    order: Array  # the rows of component 0, then those of component 1, and so on
    sizes: Array

    @classmethod
    def of(cls, adjacency: sp.csr_array) -> Self:
        """Find the components of a symmetric matrix."""
        search = breadth_first_order(adjacency)
        found = np.empty(adjacency.shape[0], np.intp)
        found[search.order] = np.repeat(np.arange(len(search.sizes)), search.sizes)
        largest_first = np.argsort(-search.sizes, kind="stable")
        labels = np.argsort(largest_first)[found]
        components = cls(labels, np.argsort(labels, kind="stable"), np.bincount(labels))
        for array in components:
            array.flags.writeable = False
        return components

    @property
    def starts(self) -> Array:
        """Where each component begins in `order`."""
        return self.sizes.cumsum() - self.sizes

    def heaviest(self, degrees: Array) -> Array:
        """The row of the largest degree in each component."""
        return np.lexsort((-degrees, self.labels))[self.starts]

    def spans(self) -> list[slice]:
        """Each component's part of `order`, which is its block of a matrix in that order."""
        limits = zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        return [slice(start, start + size) for start, size in limits]

    def rows(self) -> list[Array]:
        """The rows of each component."""
        return [self.order[span] for span in self.spans()]


class Domain:
    """Nodes with ids and perhaps positions, and a sparse matrix that joins them. None changes."""

    __slots__ = ("__weakref__", "_coords", "_derived", "_index", "_matrix")

    def _take(
        self, matrix: sp.csr_array, ids: Sequence[Any], coords: Array | None
    ) -> Array | slice:
        """Own checked parts, and return the row that each node had in them.

        Ids that are exactly 0 … n-1 are put in order, so that row i is node i.
        """
        rows: Array | slice = slice(None)
        if ids != range(len(ids)) and is_numbering(ids):
            rows = np.argsort(ids).astype(np.intp)
            matrix, ids = matrix[rows][:, rows], range(len(ids))
        # The kernels expect sorted rows without zeros, and indices of the least type that fits.
        matrix.eliminate_zeros()
        matrix.sum_duplicates()
        index_type = np.int32 if max(matrix.nnz, len(ids)) < 2**31 else np.int64
        matrix.indices = matrix.indices.astype(index_type, copy=False)
        matrix.indptr = matrix.indptr.astype(index_type, copy=False)
        for array in (matrix.data, matrix.indices, matrix.indptr):
            array.flags.writeable = False
        self._matrix = matrix
        self._index = NodeIndex(ids)
        self._coords = frozen_rows(coords, rows)
        self._derived: dict[Any, Any] = {}
        return rows

    def _components(self) -> Components:
        return Components.of(self._matrix)

    def _part(self, rows: Array) -> Self:
        raise NotImplementedError

    def _card(self, ranges: dict[str, Array], n_loops: int = 0) -> str:
        """HTML for a notebook, with the range of each array that is not all ones."""
        sizes = components_of(self).sizes
        rows = [("nodes", name_nodes(self.nodes))]
        if len(sizes) > 1:
            rows.append(("components", f"{len(sizes):,}, the largest of {sizes[0]:,} nodes"))
        for name, values in ranges.items():
            if (values != 1).any():
                rows.append((name, f"{values.min():.4g} to {values.max():.4g}"))
        if n_loops:
            rows.append(("self-loops", f"{n_loops:,}"))
        if self._coords is not None:
            rows.append(("coords", f"{self._coords.shape[1]}-D"))
        return card(repr(self), rows)

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self.nodes)

    @property
    def nodes(self) -> Sequence[Node]:
        """The id of each row."""
        return self._index.ids

    @property
    def coords(self) -> Array | None:
        """The (n, dimensions) positions, or None."""
        return None if self._coords is None else self._coords.view()

    def signal(self, values: Signal) -> Array:
        """Check a signal and return it as a new array in row order.

        Every function that takes a signal does this itself.

        Parameters
        ----------
        values : (n,) or (n, channels) array, dict, Series, DataFrame or xarray
            All but the first are aligned by node id, and must cover every node.

        Returns
        -------
        (n,) or (n, channels) ndarray
            float32 if the values are, and otherwise float64.

        Examples
        --------
        >>> gsp.Graph.from_edges([("c", "a"), ("a", "b")]).signal({"a": 1, "b": 2, "c": 4})
        array([4., 1., 2.])
        """
        return self._index.align(values, "values").copy()

    def label(self, array: ArrayLike, *, columns: Any = None) -> pd.Series | pd.DataFrame:
        """Attach node ids to an (n,) or (n, channels) array, as a Series or DataFrame.

        Parameters
        ----------
        array : (n,) or (n, channels) array, Series or DataFrame
            A table is put in row order, and keeps its columns or its name.
        columns : sequence, optional
            A name for each channel, such as the ``columns`` of the table that a result came from.

        Examples
        --------
        >>> graph = gsp.Graph.from_edges([("c", "a"), ("a", "b")])
        >>> graph.label(graph.degrees).to_dict()
        {'c': 1.0, 'a': 2.0, 'b': 1.0}
        """
        import pandas as pd

        index = pd.Index(self.nodes, name="node", tupleize_cols=False)
        table = labelled(array)
        if is_table(table):
            values = self._index.align(table, "array", allow_nan=True).copy()
            if columns is None:
                columns = table.columns if table.ndim == 2 else [table.name]
        else:
            values = np.ma.array(table, copy=True) if np.ma.is_masked(table) else np.array(table)
        if values.ndim not in (1, 2) or len(values) != self.n_nodes:
            raise ValueError(
                f"array must have a row for each of {self.n_nodes} nodes, got shape {values.shape}."
            )
        channels = values.shape[1] if values.ndim == 2 else 1
        if columns is not None and len(columns) != channels:
            raise ValueError(
                f"columns has {len(columns)} names for {counted(channels, 'channel')}."
            )
        if values.ndim == 2:
            return pd.DataFrame(values, index, columns)
        return pd.Series(values, index, name=None if columns is None else next(iter(columns)))

    def impulse(self, node: Node) -> Array:
        """Return the signal that is 1 at a node and 0 elsewhere.

        Examples
        --------
        >>> gsp.Graph.from_edges([("c", "a"), ("a", "b")]).impulse("a")
        array([0., 1., 0.])
        """
        x = np.zeros(self.n_nodes)
        x[self._index.rows([node], "node")] = 1
        return x

    def largest_component(self) -> Self:
        """Return the connected component with the most nodes, which keep their ids.

        Examples
        --------
        >>> gsp.Graph.from_edges([("a", "b"), ("c", "d"), ("d", "e")]).largest_component().nodes
        ('c', 'd', 'e')
        >>> mesh = gsp.Operator.from_mesh([[9, 9], [0, 0], [1, 0], [0, 1]], [[1, 2, 3]])
        >>> mesh.largest_component().nodes
        (1, 2, 3)
        """
        return with_components(self, components_of(self).labels == 0)


def with_components(graph: _Domain, kept: Array) -> _Domain:
    """A graph or operator on some whole components, given by a mask of their nodes."""
    return graph if kept.all() else graph._part(np.flatnonzero(kept))


def frozen_rows(array: Array | None, rows: Array | slice) -> Array | None:
    """Some rows of an optional array, which cannot be written."""
    if array is not None:
        array = array[rows]
        array.flags.writeable = False
    return array


def checked_coords(coords: Signal | None, ids: Sequence[Node]) -> Array | None:
    """Positions as a new (n, dimensions) array in the order of the ids."""
    if coords is None:
        return None
    return np.column_stack([NodeIndex(ids).align(coords, "coords")]).astype(np.float64)


def check_domain(graph: _Domain) -> _Domain:
    """Refuse anything but a `Graph` or an `Operator`, and say how to make one."""
    if not isinstance(graph, Domain):
        raise TypeError(f"graph must be a gsp.Graph or Operator, got {type_and_remedy(graph)}")
    return graph


def is_networkx(value: object) -> bool:
    """Whether this is a NetworkX graph of any kind, without importing NetworkX."""
    return any(base.__module__.startswith("networkx.") for base in type(value).__mro__)


def type_and_remedy(value: object) -> str:
    """Name what was passed in place of a `Graph`, and say how to convert it.

    The library is named too, because NetworkX, PyGSP and igraph all call their class ``Graph``.
    """
    if is_networkx(value):
        return "a NetworkX graph. Convert it with gsp.Graph.from_networkx."
    library = type(value).__module__.partition(".")[0]
    name = f"{library}.{type(value).__name__}".removeprefix("builtins.")
    return f"{name}. Build one with gsp.Graph(matrix), Graph.from_networkx or Graph.from_edges."


def domain_index(graph: Domain) -> NodeIndex:
    """The look-up between ids and rows."""
    return check_domain(graph)._index


def signal_on(graph: Domain, x: Signal, name: str = "x", *, allow_nan: bool = False) -> Array:
    """`Domain.signal` for public functions: it names their argument, and does not copy."""
    return domain_index(graph).align(x, name, allow_nan=allow_nan)


def per_domain(function: _Function, check: Callable[[Any], Domain] = check_domain) -> _Function:
    """Cache ``function(graph, *args)`` on the graph or operator."""

    @wraps(function)
    def cached(graph: Domain, *args: Any) -> Any:
        derived, key = check(graph)._derived, (function, *args)
        if key not in derived:
            derived[key] = function(graph, *args)
        return derived[key]

    return cast(_Function, cached)


@per_domain
def components_of(graph: Domain) -> Components:
    """The rows, grouped by connected component: the diagonal blocks of the matrix."""
    return graph._components()
