"""The one reading of the public data sets' edge lists."""

from gsp._util.typing import Array
from gsp.graphs import Graph


def simple_graph(edges: Array, n_nodes: int) -> Graph:
    """Undirected and unweighted, without repeats or self-loops, as the papers count edges."""
    return Graph.from_edges(edges[edges[:, 0] != edges[:, 1]], nodes=range(n_nodes))
