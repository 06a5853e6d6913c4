"""The graphs and signals of the cases."""

import numpy as np

import gsp


def random_edges(n_edges):
    """Uniform pairs, about 20 to a node: no order of the nodes helps the cache."""
    pairs = np.random.default_rng(0).integers(n_edges // 10, size=(n_edges, 2))
    return pairs[pairs[:, 0] != pairs[:, 1]]  # the peers would send messages along a self-loop


def graph_named(name):
    if name == "2 M entries":
        return gsp.Graph.from_edges(random_edges(10**6), nodes=range(10**5))
    return gsp.datasets.load(name).graph


def noise(graph, channels=1, dtype=np.float64):
    x = np.random.default_rng(0).standard_normal((graph.n_nodes, channels), dtype)
    return x[:, 0] if channels == 1 else x


def plane(n=100_000):
    """Eight nearest neighbours of uniform points in a square."""
    return gsp.Graph.from_points(np.random.default_rng(0).random((n, 2)), k=8)


def cube(n=50_000):
    """Eight nearest neighbours of uniform points in a cube."""
    return gsp.Graph.from_points(np.random.default_rng(0).random((n, 3)), k=8)


def power_law(n=50_000):
    """Barabási and Albert's model, with four edges for each new node."""
    import networkx as nx

    return gsp.Graph.from_networkx(nx.barabasi_albert_graph(n, 4, seed=0))


def blobs(n, dimensions=12):
    """Points from ten Gaussians that overlap."""
    rng = np.random.default_rng(0)
    centres = 1.5 * rng.standard_normal((10, dimensions))
    return centres[rng.integers(10, size=n)] + rng.standard_normal((n, dimensions))


def cloud(n=50_000):
    """Ten nearest neighbours of `blobs` in 12 dimensions."""
    return gsp.Graph.from_points(blobs(n), k=10)


FAMILIES = {"2-D": plane, "3-D": cube, "power law": power_law, "12-D": cloud}


def connected(family):
    """The largest component of one of the four graphs, with its nodes numbered from 0."""
    return gsp.Graph(FAMILIES[family]().largest_component().adjacency)


def renewed(graph):
    """The graph, after it has forgotten what it kept from earlier calls."""
    graph._derived.clear()
    return graph
