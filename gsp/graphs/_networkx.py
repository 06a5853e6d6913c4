"""Edges and attributes of nodes, to and from NetworkX."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from gsp._util.typing import Node
from gsp.graphs._adjacency import arcs, number_edges
from gsp.graphs._domain import is_networkx
from gsp.graphs._node_ids import NodeIndex, distinct_ids, is_missing, is_table, labelled, plain_ids

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd


def node_attributes(g: nx.Graph) -> pd.DataFrame:
    """Return the attributes of a NetworkX graph's nodes, as a table by node id.

    Its columns serve as signals or labels on ``Graph.from_networkx(g)``, and `Graph.to_networkx`
    takes the table back. A node that lacks an attribute has NaN.

    Examples
    --------
    >>> import networkx as nx
    >>> gsp.graphs.node_attributes(nx.karate_club_graph())["club"][33]
    'Officer'
    """
    import pandas as pd

    index = pd.Index(list(check_networkx(g)), name="node", tupleize_cols=False)
    return pd.DataFrame([attributes for _, attributes in g.nodes(data=True)], index)


def check_networkx(g: Any) -> nx.Graph:
    """Refuse anything but a NetworkX graph."""
    if not is_networkx(g):
        raise TypeError(f"g must be a NetworkX graph, got {type(g).__module__}.{type(g).__name__}.")
    return g


def values_by_id(index: NodeIndex, values: Any, name: str) -> dict[Node, Any]:
    """Values of any type, by node id, as plain Python objects. Missing ones are left out."""
    values = labelled(values)
    nodes: Sequence[Node]
    if isinstance(values, Mapping):
        nodes, items = list(values), plain_ids(values.values())
    elif is_table(values):
        nodes, items = values.index, plain_ids(values.to_numpy(object))
    else:
        nodes, items = index.ids, plain_ids(values)
    if len(items) != len(nodes):
        raise ValueError(
            f"{name} must have a value for each of {len(nodes)} nodes, got {len(items)}."
        )
    rows = index.rows(distinct_ids(nodes), name).tolist()
    pairs = zip(rows, items, strict=True)
    return {
        index.ids[row]: item for row, item in pairs if np.iterable(item) or not is_missing(item)
    }


def networkx_entries(
    g: Any, nodes: Iterable[Node] | None, weight: str | None = "weight"
) -> tuple[sp.coo_array, Sequence[Node]]:
    """One entry for each arc of a NetworkX graph, and the id of each row."""
    edges = list(g.edges(data=True))
    if not g.is_directed():
        edges += [(v, u, data) for u, v, data in edges if u != v]
    rows, ids = number_edges([(u, v) for u, v, _ in edges], g.nodes if nodes is None else nodes)
    weights = [_edge_weight(data, weight) for _, _, data in edges]
    return arcs(rows[:, 0], rows[:, 1], weights, len(ids)), ids


def _edge_weight(attributes: Mapping[Any, Any], name: str | None) -> Any:
    if name == "weight" and name not in attributes:
        name = next((key for key in attributes if str(key).lower() == name), name)
    return attributes.get(name, 1)
