"""Edges and attributes of nodes, to and from NetworkX."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from gsp._util.typing import Array, Node
from gsp.graphs._adjacency import arcs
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
    ids = distinct_ids(g.nodes if nodes is None else nodes)
    ends: list[Node] = []
    attributes = []
    for tail, head, data in g.edges(data=True):
        ends += tail, head
        attributes.append(data)
    names = set().union(*attributes)
    if attributes and weight not in (None, "weight", *names):
        raise ValueError(f"No edge has the attribute {weight!r}. For none, pass weight=None.")
    spellings = [name for name in names - {weight} if str(name).lower() == "weight"]
    weights = [1] * len(attributes)
    for name in [*spellings, weight] if weight == "weight" else [weight]:
        weights = [data.get(name, found) for data, found in zip(attributes, weights, strict=True)]
    tails, heads = NodeIndex(ids).rows(ends, "edges").reshape(-1, 2).T
    entries = arcs(tails, heads, weights, len(ids))
    if g.is_directed():
        return entries, ids
    back = tails != heads
    both_ways = np.append(tails, heads[back]), np.append(heads, tails[back])
    return arcs(*both_ways, np.append(entries.data, entries.data[back]), len(ids)), ids
