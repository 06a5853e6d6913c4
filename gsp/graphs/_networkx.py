"""Edges and attributes of nodes, to and from NetworkX."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from gsp._util.typing import Array, Node
from gsp.graphs._adjacency import arcs, number_edges
from gsp.graphs._domain import is_networkx
from gsp.graphs._node_ids import NodeIndex, distinct_ids, is_missing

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


def as_networkx(
    adjacency: sp.csr_array, index: NodeIndex, coords: Array | None, attributes: Any
) -> nx.Graph:
    """A NetworkX graph, whose nodes have attributes as plain Python objects."""
    import networkx as nx

    if not (
        attributes is None or isinstance(attributes, Mapping) or hasattr(attributes, "columns")
    ):
        raise TypeError('attributes must be a dict or DataFrame, such as {"height": values}.')
    g, ids = nx.Graph(), index.ids
    g.add_nodes_from(ids)
    if coords is not None:
        nx.set_node_attributes(g, dict(zip(ids, map(tuple, coords.tolist()), strict=True)), "pos")
    for name, values in () if attributes is None else attributes.items():
        argument = f"attributes[{name!r}]"
        nodes, items = index.paired(values, argument)
        for row, item in zip(index.rows(distinct_ids(nodes), argument), items, strict=True):
            if np.iterable(item) or not is_missing(item):
                g.nodes[ids[row]][name] = item
    upper = sp.triu(adjacency)
    edges = zip(upper.row.tolist(), upper.col.tolist(), upper.data.tolist(), strict=True)
    g.add_weighted_edges_from((ids[i], ids[j], weight) for i, j, weight in edges)
    return g


def networkx_entries(
    g: Any, nodes: Iterable[Node] | None, weight: str | None = "weight"
) -> tuple[sp.coo_array, Sequence[Node]]:
    """One entry for each arc of a NetworkX graph, and the id of each row."""
    edges = list(g.edges(data=True))
    if weight not in (None, "weight") and edges and not any(weight in data for *_, data in edges):
        raise ValueError(f"No edge has the attribute {weight!r}. For none, pass weight=None.")
    if not g.is_directed():
        edges += [(v, u, data) for u, v, data in edges if u != v]
    rows, ids = number_edges([(u, v) for u, v, _ in edges], g.nodes if nodes is None else nodes)
    weights = [_edge_weight(data, weight) for _, _, data in edges]
    return arcs(rows[:, 0], rows[:, 1], weights, len(ids)), ids


def _edge_weight(attributes: Mapping[Any, Any], name: str | None) -> Any:
    if name == "weight" and name not in attributes:
        name = next((key for key in attributes if str(key).lower() == name), name)
    return attributes.get(name, 1)
