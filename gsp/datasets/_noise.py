"""Graphs in which some edges are wrong."""

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import check_number
from gsp._util.typing import Array, Rng
from gsp.graphs import Graph, check_graph


def with_noisy_edges(graph: Graph, rate: float, *, rng: Rng = 0) -> Graph:
    """Remove a share of the edges at random, and join as many random pairs of nodes.

    The new pairs are drawn evenly from those that the remaining edges leave free, so at a rate of 1
    the result says nothing of the original. They take the weights of the removed edges. Node ids,
    coordinates, self-loops and the number of edges stay.

    Parameters
    ----------
    graph : Graph
    rate : float
        From 0 to 1.
    rng : int or Generator

    Returns
    -------
    Graph

    Examples
    --------
    >>> karate = gsp.datasets.load("karate")
    >>> noisy = gsp.datasets.with_noisy_edges(karate.graph, 0.5)
    >>> noisy
    Graph(34 nodes, 78 edges)
    >>> [round(gsp.datasets.homophily(g, karate.labels), 1) for g in (karate.graph, noisy)]
    [0.9, 0.7]
    """
    rate = check_number("rate", rate, least=0, most=1)
    matrix = check_graph(graph).adjacency
    n = graph.n_nodes
    edges = sp.tril(matrix, -1, "coo")
    generator = np.random.default_rng(rng)
    # The pair (i, j) with j < i has the number i (i - 1) / 2 + j.
    firsts = np.arange(n, dtype=np.int64) * np.arange(-1, n - 1) // 2
    pairs = firsts[edges.row] + edges.col
    moved = generator.choice(len(pairs), round(rate * len(pairs)), replace=False)
    pairs[moved] = _other_numbers(np.delete(pairs, moved), n * (n - 1) // 2, len(moved), generator)
    rows = firsts.searchsorted(pairs, "right") - 1
    lower = sp.coo_array((edges.data, (rows, pairs - firsts[rows])), shape=(n, n))
    noisy = lower + lower.T + sp.diags_array(matrix.diagonal())
    return Graph(noisy, nodes=graph.nodes, coords=graph.coords)


def _other_numbers(taken: Array, limit: int, count: int, generator: np.random.Generator) -> Array:
    """Distinct numbers below the limit that are not taken, without listing all that are free."""
    ranks = generator.choice(limit - len(taken), count, replace=False)
    return ranks + (np.sort(taken) - np.arange(len(taken))).searchsorted(ranks, "right")
