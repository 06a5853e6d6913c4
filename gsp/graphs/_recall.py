"""How many of the true nearest neighbours a graph joins."""

import numpy as np

from gsp._util.checks import check_choice, check_count, ignoring_underflow
from gsp._util.typing import Rng
from gsp.graphs._approximate_neighbours import as_euclidean, sampled_recall
from gsp.graphs._graph import Graph, check_graph
from gsp.graphs._neighbours import unit_of_length


@ignoring_underflow
def neighbour_recall(graph: Graph, *, k: int, metric: str = "euclidean", rng: Rng = 0) -> float:
    """Return the share of each node's k nearest, by its coords, that it is joined to.

    This measures a graph from ``Graph.from_points(points, k=k, recall=...)``, or from any other
    approximate search. It searches exactly for 500 random nodes, so on a larger graph the result is
    an estimate, with a standard error of at most 0.022. A node that ties with the k-th counts too.

    Parameters
    ----------
    graph : Graph
        With coords.
    k : int
        The number of neighbours that each node should have.
    metric : {"euclidean", "sqeuclidean", "cosine"}
    rng : int or Generator
        For the choice of nodes.

    Examples
    --------
    >>> graph = gsp.Graph.from_points([[0], [1], [3], [7]], k=1)
    >>> neighbour_recall(graph, k=1), neighbour_recall(graph, k=3)
    (1.0, 0.5)
    """
    coords = check_graph(graph).coords
    if coords is None:
        raise ValueError("The graph has no coords. Pass them to gsp.Graph with its adjacency.")
    if check_count("k", k, least=1) >= graph.n_nodes:
        raise ValueError(f"k must be less than the number of nodes, {graph.n_nodes}; got {k}.")
    check_choice("metric", metric, ("euclidean", "sqeuclidean", "cosine"))
    mapped = as_euclidean(coords, metric)
    if mapped is None:
        raise ValueError('metric="cosine" needs directions, but a node lies at the origin.')
    mapped = mapped / unit_of_length(mapped)
    return sampled_recall(mapped, graph.adjacency, k, np.random.default_rng(rng))
