"""How often neighbours share a class."""

from typing import Literal

import numpy as np

from gsp._util.checks import check_choice
from gsp._util.typing import Array, Signal
from gsp.datasets._labels import UNLABELLED
from gsp.datasets._values import NodeDataset
from gsp.graphs import Graph, entry_rows


def homophily(graph: Graph, labels: Signal, *, kind: Literal["node", "edge"] = "node") -> float:
    """Return the share of neighbours that have the same class, from 0 to 1.

    Weights, self-loops and unlabelled nodes are ignored.

    Parameters
    ----------
    graph : Graph
    labels : (n,) array of int, or mapping by node id
        As for `NodeDataset`.
    kind : {"node", "edge"}
        "node" averages each node's share over the nodes that have a neighbour, as the pGNN paper
        does. "edge" is the share of all edges.

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 3)])
    >>> gsp.datasets.homophily(path, [0, 0, 1, 1])
    0.75
    """
    check_choice("kind", kind, ("node", "edge"))
    classes = NodeDataset(graph, None, labels).labels
    if classes is None:
        raise ValueError("labels is None: homophily needs the class of each node.")
    return share_alike(entry_rows(graph), graph.adjacency.indices, classes, kind)


def share_alike(rows: Array, columns: Array, classes: Array, kind: str) -> float:
    """The homophily of distinct arcs, each from a row to a column."""
    known = classes != UNLABELLED
    counted = (rows != columns) & known[rows] & known[columns]
    if not counted.any():
        raise ValueError("Homophily needs at least one edge between two labelled nodes.")
    alike = (classes[rows] == classes[columns])[counted]
    if kind == "edge":
        return float(alike.mean())
    neighbours = np.bincount(rows[counted])
    alike_neighbours = np.bincount(rows[counted], weights=alike)
    has_any = neighbours > 0
    return float(np.mean(alike_neighbours[has_any] / neighbours[has_any]))
