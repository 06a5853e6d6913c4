"""A data set of many graphs."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import real_array
from gsp._util.typing import Array
from gsp.datasets._labels import column_names, matching_rows, row_labels, values_of
from gsp.graphs import (
    Graph,
    as_signal,
    check_graph,
    counted,
    is_table,
    labelled,
    plain_ids,
    stored_adjacency,
)

_BY_GRAPH = ("graphs", "features", "targets", "edge_types")  # these have an item for each
_COLOURING_ROUNDS = 8  # graphs that look alike within this many hops of each node count as copies


@dataclass(frozen=True, eq=False, repr=False)
class GraphDataset:
    """Graphs, each with numbers to predict.

    Arguments that label the graphs, as dicts and pandas objects do, are matched by those labels, in
    the order of the first. So are the columns of tables of features.

    Attributes
    ----------
    graphs : sequence of Graph
    features : sequence of (n, features) ndarray
        One array per graph. Integers are node types, to be embedded; floats are features.
    targets : (graphs, targets) ndarray
        NaN where unknown. Give None for graphs that are only to be predicted.
    edge_types : sequence of (entries,) ndarray of int, or None
        For each graph, the type of each stored entry of its adjacency matrix.
    target_names : tuple of str
        By default the columns of `targets`, if it is a table.
    n_node_types, n_edge_types : int
        How many types a model must know. By default the largest in the data plus one.
    feature_names : list or None
        The columns of `features`, if those were tables. A trained model finds its own by them.

    Examples
    --------
    >>> edge = gsp.Graph.from_edges([(0, 1)])
    >>> gsp.datasets.GraphDataset([edge, edge], [[0, 2], [1, 1]], [0.5, 0.7])
    GraphDataset(2 graphs, 1 target)
    """

    graphs: tuple[Graph, ...]
    features: tuple[Array, ...]
    targets: Array
    _: KW_ONLY
    edge_types: tuple[Array, ...] | None = None
    target_names: tuple[str, ...] = ()
    n_node_types: int = 0
    n_edge_types: int = 0

    feature_names: ClassVar[list[Any] | None] = None  # found from `features`, and so no field

    def __post_init__(self) -> None:
        given = _in_one_order({name: getattr(self, name) for name in _BY_GRAPH})
        graphs = tuple(map(check_graph, given["graphs"]))
        if not graphs:
            raise ValueError("graphs is empty: a data set needs at least one.")
        for name in ("features", "targets", "edge_types"):
            if given[name] is not None and len(given[name]) != len(graphs):
                count = len(given[name])
                raise ValueError(f"There are {len(graphs)} graphs, but {name} for {count}.")

        targets, names = _targets(given["targets"], tuple(self.target_names), len(graphs))
        features = _features(graphs, given["features"])
        checked: dict[str, Any] = {
            "graphs": graphs,
            "features": features,
            "feature_names": column_names(next(iter(given["features"]))),
            "targets": targets,
            "target_names": names,
        }
        if features[0].dtype.kind == "i":
            checked["n_node_types"] = _n_types("features", features, self.n_node_types)
        if self.edge_types is not None:
            types = tuple(map(_edge_types, range(len(graphs)), graphs, given["edge_types"]))
            checked["edge_types"] = types
            checked["n_edge_types"] = _n_types("edge_types", types, self.n_edge_types)
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def n_targets(self) -> int:
        """The number of targets."""
        return int(self.targets.shape[1])

    def __len__(self) -> int:
        return len(self.graphs)

    def __repr__(self) -> str:
        return f"GraphDataset({counted(len(self), 'graph')}, {counted(self.n_targets, 'target')})"


def copy_groups(dataset: GraphDataset) -> Array:
    """A number for each graph, from 0, which its copies share in whatever order their nodes are.

    This is the Weisfeiler-Lehman test. A node's colour starts as a hash of its features, and each
    round mixes in its neighbours' colours. Copies end with the same sum of colours.
    """
    import pandas as pd

    def hashed(*columns: Array) -> Array:
        table = pd.DataFrame(dict(enumerate(columns)))
        return pd.util.hash_pandas_object(table, index=False).to_numpy()

    def sums(values: Array, index: Array, size: int) -> Array:
        totals = np.zeros(size, np.uint64)  # they wrap around, so their order does not matter
        np.add.at(totals, index, values)
        return totals

    matrices = [stored_adjacency(graph) for graph in dataset.graphs]
    sizes = [graph.n_nodes for graph in dataset.graphs]
    starts = np.cumsum([0, *sizes[:-1]])
    n_neighbours = np.concatenate([np.diff(matrix.indptr) for matrix in matrices])
    tails = np.repeat(np.arange(sum(sizes)), n_neighbours)
    heads = np.concatenate([m.indices + start for m, start in zip(matrices, starts, strict=True)])
    weights = np.concatenate([matrix.data for matrix in matrices])
    types = np.concatenate(dataset.edge_types or [np.zeros(len(weights))])

    colours = hashed(n_neighbours, *np.concatenate(dataset.features).T)
    for _ in range(_COLOURING_ROUNDS):
        messages = hashed(colours[heads], weights, types)
        colours = hashed(colours, sums(messages, tails, len(colours)))
    graph_of_node = np.repeat(np.arange(len(sizes)), sizes)
    return pd.factorize(sums(colours, graph_of_node, len(sizes)))[0]


def _in_one_order(given: dict[str, Any]) -> dict[str, Any]:
    """Reorder the arguments that label their items, to match the first that does."""
    labels = {name: row_labels(items) for name, items in given.items()}
    named = {name: ids for name, ids in labels.items() if ids is not None}
    ordered = dict(given)
    for name, ids in named.items():
        first = next(iter(named))
        rows = matching_rows(ids, named[first], name, first)
        items = labelled(given[name])
        ordered[name] = items.iloc[rows] if is_table(items) else [items[ids[row]] for row in rows]
    return ordered


def _targets(values: Any, names: tuple[str, ...], n_graphs: int) -> tuple[Array, tuple[str, ...]]:
    """The targets, with NaN for gaps, and the name of each."""
    if values is None:
        return np.empty((n_graphs, 0)), names
    if is_table(values):
        if values.ndim == 2:
            columns = [str(column) for column in values.columns]
            if sorted(columns) == sorted(names):
                values = values.iloc[:, matching_rows(columns, list(names), "targets", "its names")]
            names = names or tuple(columns)
        values = np.where(values.isna(), np.nan, values.to_numpy())
    targets = np.column_stack([real_array("targets", values)]).astype(np.float64)
    if np.isinf(targets).any():
        raise ValueError(f"Graph {np.isinf(targets).any(1).argmax()} has an infinite target.")
    return targets, names


def _features(graphs: tuple[Graph, ...], given: Any) -> tuple[Array, ...]:
    features = []
    columns = None  # of the first table
    for index, (graph, values) in enumerate(zip(graphs, given, strict=True)):
        values = labelled(values)
        if is_table(values) and values.ndim == 2:
            own = plain_ids(values.columns)
            columns = columns or own
            order = matching_rows(own, columns, f"features[{index}]", "the first table's columns")
            values = values.iloc[:, order]
        features.append(_node_features(index, graph, values))
    if len({(x.shape[1], x.dtype.kind) for x in features}) > 1:
        raise ValueError("features must have the same columns and kind of number in all graphs.")
    return tuple(features)


def _node_features(index: int, graph: Graph, values: Any) -> Array:
    if not graph.n_nodes:
        raise ValueError(f"Graph {index} has no nodes, so it has no prediction.")
    checked = np.column_stack([as_signal(graph, values, f"features[{index}]")])
    are_types = not sp.issparse(values) and values_of(values).dtype.kind in "iu"
    return checked.astype(np.int64) if are_types else checked


def _edge_types(index: int, graph: Graph, values: Any) -> Array:
    types = np.asarray(values)
    entries = len(stored_adjacency(graph).indices)
    are_integers = types.dtype.kind in "iu" and not np.ma.is_masked(values)
    if types.shape != (entries,) or (entries and not are_integers):
        raise ValueError(
            f"edge_types[{index}] must hold {entries} integers, one for each stored entry of the "
            "graph's adjacency matrix (each edge in both directions)."
        )
    return types.astype(np.int64)


def _n_types(name: str, arrays: tuple[Array, ...], least: int) -> int:
    types = np.concatenate(arrays)
    if (types < 0).any():
        raise ValueError(f"{name} holds integer types, which must not be negative.")
    return max(least, int(types.max(initial=0)) + 1)
