"""Graphs whose weights span hundreds of decades, and oracles that judge each of their nodes."""

from itertools import product

import numpy as np

import gsp

KINDS = "heavy tails", "offset", "bridges", "hubs", "any weights"


def wide_graph(kind, n, seed):
    """A connected graph with parts that hang on by weights far below the rest."""
    rng = np.random.default_rng(seed)
    if kind in ("heavy tails", "offset"):
        points = rng.standard_t(1.5, (n, 2))
        if kind == "offset":  # tight groups, far from each other and from the origin
            points = 1e6 + rng.normal(size=(n, 2)) + 12 * rng.normal(size=(4, 2))[np.arange(n) % 4]
        weights = gsp.Graph.from_points(points, k=min(5, n // 2), sigma=1.5).adjacency.toarray()
    elif kind == "bridges":
        group = rng.integers(max(3, n // 8), size=n)
        inside = group[:, None] == group
        scales = 10.0 ** -rng.choice([0, 0, 20], n)[group]
        bridges = 10.0 ** -rng.choice([8, 20, 50, 200], (n, n)) * (rng.random((n, n)) < 1.5 / n)
        weights = rng.uniform(0.1, 1, (n, n)) * np.where(inside, scales, bridges)
    elif kind == "hubs":
        weights = rng.uniform(0.1, 1, (n, n)) * (rng.random((n, n)) < 2 / n)
        weights[0] = 10 ** rng.uniform(-30, 16, n)
    else:
        weights = 10 ** rng.uniform(-60, 0, (n, n)) * (rng.random((n, n)) < 4 / n)
    weights = np.triu(np.where(weights > 1e-250, weights, 0), 1)
    chain = np.arange(n - 1)
    weights[chain, chain + 1] += 10 ** rng.uniform(-240, -100, n - 1)
    return gsp.Graph(weights + weights.T)


def all_sets(n):
    return np.array(list(product([False, True], repeat=n))[1:])


def cluster_sets(graph):
    """Each node, and each cluster of single linkage."""
    from scipy.cluster.hierarchy import linkage

    weights = graph.adjacency.toarray()[np.triu_indices(graph.n_nodes, 1)]
    sets = list(np.eye(graph.n_nodes, dtype=bool))
    for a, b, *_ in linkage(1000 - np.log(weights + 1e-320), "single").astype(int):
        sets.append(sets[a] | sets[b])
    return np.array(sets)


@np.errstate(divide="ignore")
def misplaced_sets(graph, x, f, p, mu, normalization, tolerance, sets):
    """The sets of nodes that would rather move together, even with every value given its tolerance.

    The slope of the objective along a set's indicator involves only the edges that leave the set,
    and its own data, so each set is judged at its own scale. If f is within `tolerance` of a
    minimiser, no set is returned. If none of all sets is, f is within n times that of one, because
    the nodes with the largest errors would form such a set. It holds at p = 1 too.
    """
    edges = graph.adjacency.tocoo()
    i, j, log_w = edges.row, edges.col, np.log(edges.data)
    sigma = graph.degrees**-0.5 if normalization == "symmetric" else np.ones(len(x))
    log_c = p / 2 * log_w if normalization == "symmetric" else log_w
    log_mass = np.zeros(len(x)) if normalization == "none" else np.log(graph.degrees)
    known = ~np.isnan(x)
    if mu is None:
        sets = sets[~sets[:, known].any(axis=1)]
    v, slack = sigma * f, sigma * tolerance
    owners, terms = np.c_[sets[:, i] & ~sets[:, j], sets & known].nonzero()
    wrong = np.zeros(len(sets), bool)
    for sign in 1, -1:
        rise = sign * (v[i] - v[j]) + slack[i] + slack[j]
        misfit = sign * (v - sigma * np.nan_to_num(x)) + slack
        logs = np.r_[
            np.log(p) + log_c + (p - 1) * np.log(abs(rise) + 1e-320),
            np.log(2 * (mu or 1)) + log_mass + np.log(abs(misfit)),
        ]
        slopes = np.full((2, len(sets)), -np.inf)  # with the move, and against it
        resists = np.r_[rise, misfit][terms] >= 0
        np.logaddexp.at(slopes, (resists.astype(int), owners), logs[terms])
        wrong |= slopes[0] > slopes[1] + 1e-9
    return [np.flatnonzero(nodes).tolist() for nodes in sets[wrong]]
