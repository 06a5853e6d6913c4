"""Random data: a block model with features, and graphs in which some edges are wrong."""

import math

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import check_count, check_number
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Rng
from gsp.datasets._values import NodeDataset
from gsp.graphs import Graph, check_graph

# The peak, in bytes for each node. It is highest where the graph is dense enough that NumPy draws
# distinct pairs by shuffling all of them.
_BYTES_PER_NODE = 100
_BYTES_PER_FEATURE = 12
_BYTES_PER_NEIGHBOUR = 240


def csbm(
    phi: float,
    *,
    n_nodes: int = 5000,
    n_features: int = 2000,
    degree: float = 5,
    epsilon: float = 3.25,
    rng: Rng = 0,
) -> NodeDataset:
    r"""Draw a contextual stochastic block model with two equal classes y = ±1.

    With :math:`\lambda = \sqrt{1 + \epsilon} \sin(\pi\phi/2)`, a pair is joined with probability
    :math:`(d \pm \lambda\sqrt d)/n`, inside a class and across. With
    :math:`m = \sqrt{(1 + \epsilon) n/f} \cos(\pi\phi/2)`, the features are
    :math:`x_i = \sqrt{m/n} \, y_i u + z_i/\sqrt f`, for u ~ N(0, I/f) and z_i ~ N(0, I).
    The defaults are those of the pGNN paper.

    Parameters
    ----------
    phi : float
        From -1 to 1. At 0 only the features tell the class, at 1 only a homophilic graph, and at
        -1 only a heterophilic one.
    n_nodes, n_features : int
        n and f.
    degree : float
        d, the mean degree. It must be at least λ².
    epsilon : float
        How far the information in graph and features together exceeds the threshold of detection.
    rng : int or Generator

    Returns
    -------
    NodeDataset
        With dense float32 features, and labels 0 and 1.

    Examples
    --------
    >>> data = gsp.datasets.csbm(-0.75, n_nodes=1000, n_features=10)
    >>> gsp.datasets.homophily(data.graph, data.labels) < 0.1
    True
    """
    angle = math.pi / 2 * check_number("phi", phi, least=-1, most=1)
    n = check_count("n_nodes", n_nodes, least=2)
    f = check_count("n_features", n_features, least=1)
    degree = check_number("degree", degree, above=0)
    check_memory(
        n * (_BYTES_PER_NODE + _BYTES_PER_FEATURE * f + _BYTES_PER_NEIGHBOUR * math.ceil(degree)),
        "This data set",
        "Ask for fewer nodes or features, or a lower degree.",
    )
    strength = math.sqrt(1 + check_number("epsilon", epsilon, least=-1))
    contrast = strength * math.sin(angle) * math.sqrt(degree)
    inside, across = (degree + contrast) / n, (degree - contrast) / n
    if not 0 <= min(inside, across) <= max(inside, across) <= 1:
        raise ValueError(
            f"degree={degree:g} gives the edge probabilities {inside:.3g} and {across:.3g}. "
            f"It must be at least {contrast**2 / degree:.3g}, and well below n_nodes."
        )

    generator = np.random.default_rng(rng)
    labels = generator.permutation(np.arange(n) % 2)
    a, b = np.flatnonzero(labels == 0), np.flatnonzero(labels == 1)
    within = np.vstack([_random_pairs(rows, rows, inside, generator) for rows in (a, b)])
    between = _random_pairs(a, b, across, generator)
    edges = np.vstack([within[within[:, 0] < within[:, 1]], between])  # each pair gets one draw

    m = strength * math.sqrt(n / f) * math.cos(angle)
    centre = (math.sqrt(m / n / f) * generator.standard_normal(f)).astype(np.float32)
    features = generator.standard_normal((n, f), np.float32) / math.sqrt(f)
    features[a] -= centre
    features[b] += centre
    return NodeDataset(Graph.from_edges(edges, nodes=range(n)), features, labels)


def _random_pairs(a: Array, b: Array, chance: float, generator: np.random.Generator) -> Array:
    """Each pair of a × b with the given chance, in time proportional to the number drawn."""
    size = len(a) * len(b)
    drawn = generator.choice(size, generator.binomial(size, chance), replace=False)
    return np.column_stack([a[drawn // len(b)], b[drawn % len(b)]])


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
