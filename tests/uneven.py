"""Connected graphs whose degrees span many decades, as users' data gives them."""

import networkx as nx
import numpy as np
import scipy.sparse as sp
import sklearn.neighbors  # noqa: F401  Its import draws a random number, which no strategy may do.
from hypothesis import strategies as st

import gsp


def cloud(n, seed, offset=0.0):
    """Heavy-tailed points under a narrow Gaussian, which leaves the outliers all but cut off."""
    points = offset + np.random.default_rng(seed).standard_t(3, (n, 2))
    return gsp.Graph(gsp.Graph.from_points(points, k=4, sigma=0.5).largest_component().adjacency)


def outliers(n=2000, seed=4):
    """Gaussian points, with σ the mean distance between neighbours, and no distance clipped."""
    points = np.random.default_rng(seed).normal(size=(n, 2))
    nearest = np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)[:, 1:11]
    return gsp.Graph.from_points(points, k=10, sigma=nearest.mean())


def barbell_with_a_leaf(weight=1e-80):
    g = nx.barbell_graph(20, 0)
    g.add_edge(39, 40, weight=weight)
    return gsp.Graph.from_networkx(g)


def bridged(n, seed):
    """Small cliques, each on a scale of its own, that hang from earlier ones by weak bridges."""
    rng = np.random.default_rng(seed)
    weights, start = np.zeros((n, n)), 0
    while start < n:
        end = min(start + rng.integers(1, 5), n) if start else 4
        scale = 10.0 ** -rng.choice([0, 0, 6, 20, 50]) if start else 1.0
        weights[start:end, start:end] = scale * rng.uniform(0.1, 1, (end - start,) * 2)
        if start:
            weights[rng.integers(start), start] = scale * 10.0 ** -rng.choice([0, 3, 12, 30])
        start = end
    return gsp.Graph(np.triu(weights, 1), symmetrize="max")


def hub(n, seed):
    """A ring, and a hub that is joined to its nodes by weights from 1e-12 to 1e12."""
    weights = gsp.graphs.ring(n).adjacency.toarray()
    weights[0, 1:] = 10 ** np.random.default_rng(seed).uniform(-12, 12, n - 1)
    return gsp.Graph(np.triu(weights), symmetrize="max")


def disguised(graph, seed, scale):
    """The same graph with its nodes shuffled, and its weights in another unit."""
    order = np.random.default_rng(seed).permutation(graph.n_nodes)
    return gsp.Graph(sp.csr_array(scale * graph.adjacency[order][:, order]))


_seeds, _sizes = st.integers(0, 2**16), st.integers(8, 14)
uneven_graphs = st.builds(
    disguised,
    st.builds(cloud, _sizes, _seeds, st.sampled_from([0, 1.7e9])).filter(
        lambda graph: graph.n_nodes > 4 and graph.adjacency.data.min() > 1e-150
    )
    | st.builds(bridged, _sizes, _seeds)
    | st.builds(hub, _sizes, _seeds),
    _seeds,
    st.sampled_from([1, 1e-60, 1e60]),
)
