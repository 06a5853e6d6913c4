"""A data set of many graphs."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from gsp._checks import real_array
from gsp._typing import Array
from gsp.graphs import Graph, as_signal, check_graph, counted, stored_adjacency


@dataclass(frozen=True, eq=False, repr=False)
class GraphDataset:
    """Graphs, each with numbers to predict.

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
    n_node_types, n_edge_types : int
        How many types a model must know. By default the largest in the data plus one.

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

    def __post_init__(self) -> None:
        graphs = tuple(map(check_graph, self.graphs))
        if not graphs:
            raise ValueError("graphs is empty: a data set needs at least one.")
        targets = np.empty((len(graphs), 0)) if self.targets is None else self.targets
        targets = np.column_stack([real_array("targets", targets)]).astype(np.float64)
        given = {"features": self.features, "targets": targets, "edge_types": self.edge_types}
        for name, items in given.items():
            if items is not None and len(items) != len(graphs):
                raise ValueError(f"There are {len(graphs)} graphs, but {name} for {len(items)}.")
        if np.isinf(targets).any():
            raise ValueError(f"Graph {np.isinf(targets).any(1).argmax()} has an infinite target.")
        features = tuple(map(_node_features, range(len(graphs)), graphs, self.features))
        if len({(x.shape[1], x.dtype.kind) for x in features}) > 1:
            raise ValueError(
                "features must have the same columns and kind of number in all graphs."
            )
        checked: dict[str, Any] = {"graphs": graphs, "features": features, "targets": targets}
        if features[0].dtype.kind == "i":
            checked["n_node_types"] = _n_types("features", features, self.n_node_types)
        if self.edge_types is not None:
            types = tuple(map(_edge_types, range(len(graphs)), graphs, self.edge_types))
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


def _node_features(index: int, graph: Graph, values: Any) -> Array:
    if not graph.n_nodes:
        raise ValueError(f"Graph {index} has no nodes, so it has no prediction.")
    checked = np.column_stack([as_signal(graph, values, f"features[{index}]")])
    return checked.astype(np.int64) if np.asarray(values).dtype.kind in "iu" else checked


def _edge_types(index: int, graph: Graph, values: Any) -> Array:
    types, entries = np.asarray(values), len(stored_adjacency(graph).indices)
    if types.shape != (entries,) or (entries and types.dtype.kind not in "iu"):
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
