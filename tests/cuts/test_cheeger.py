from itertools import product

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import gsp
from tests import dense
from tests.support import GRAPHS, normalizations, path, public_dataset, random_graph, seeds


def ratios(graph, masks, normalization):
    c, sigma, nu = dense.parts(graph, 1, normalization)
    masks, masses = np.atleast_2d(masks), nu / sigma
    return ((masks @ c) * ~masks).sum(axis=1) / np.minimum(masks @ masses, ~masks @ masses)


def fiedler_ratio(graph, normalization):
    vector = gsp.eigenpairs(graph, 2, normalization=normalization).vectors[:, 1]
    ranks = (vector * dense.parts(graph, 1, normalization)[1]).argsort().argsort()
    return ratios(graph, ranks < np.arange(1, graph.n_nodes)[:, None], normalization).min()


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(2, 10), seeds, st.floats(0.3, 1), st.sampled_from([0, 2, 12]), normalizations)
def test_small_graphs_get_the_cut_that_trying_all_gives(n, seed, density, decades, normalization):
    graph = random_graph(n, seed, density, decades, loops=seed % 2)
    cut = gsp.cheeger_cut(graph, normalization=normalization)
    best = ratios(graph, list(product([False, True], repeat=n))[1:-1], normalization).min()
    assert cut.ratio == pytest.approx(best, rel=1e-9, abs=0)
    assert ratios(graph, cut.mask, normalization)[0] == pytest.approx(best, rel=1e-9, abs=0)
    _, sigma, nu = dense.parts(graph, 1, normalization)
    assert cut.mask @ (nu / sigma) <= ~cut.mask @ (nu / sigma) * (1 + 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_one_start_is_no_worse_than_the_fiedler_vector(seed, normalization):
    graph = gsp.Graph.from_points(np.random.default_rng(seed).random((150, 3)), k=7)
    cut = gsp.cheeger_cut(graph, normalization=normalization, n_starts=1)
    assert cut.ratio <= fiedler_ratio(graph, normalization) * (1 + 1e-12)


@pytest.mark.slow
def test_the_optimum_on_karate(karate):
    for normalization, optimum in ("symmetric", 0.29312571), ("none", 10 / 17):
        ratio = gsp.cheeger_cut(karate, normalization=normalization).ratio
        assert ratio == pytest.approx(optimum)
        assert ratio < 0.96 * fiedler_ratio(karate, normalization)
    cut = gsp.cheeger_cut(karate)
    conductance = nx.conductance(karate.to_networkx(), np.flatnonzero(cut.mask).tolist())
    assert cut.ratio == pytest.approx(conductance)


@pytest.mark.slow
def test_a_road_map():
    graph = gsp.Graph(public_dataset("minnesota").graph.adjacency.sign()).largest_component()
    cut = gsp.cheeger_cut(graph, normalization="symmetric")
    assert cut.ratio == pytest.approx(ratios(graph, cut.mask, "symmetric")[0])
    assert cut.ratio <= 0.00965


def test_a_light_cut_is_not_lost_beside_heavy_edges():
    graph = gsp.Graph.from_edges([(i, i + 1) for i in range(5)], [0.3, 1e-30, 0.7, 1e-25, 0.1])
    cut = gsp.cheeger_cut(graph, normalization="none")
    assert cut.mask.tolist() == [True, True, False, False, False, False]
    assert cut.ratio == pytest.approx(5e-31, rel=1e-12, abs=0)


def test_a_disconnected_graph_is_cut_for_free(normalization):
    cut = gsp.cheeger_cut(GRAPHS["disconnected"], normalization=normalization)
    assert cut.ratio == ratios(GRAPHS["disconnected"], cut.mask, normalization)[0] == 0


def test_one_node_has_no_cut():
    with pytest.raises(ValueError, match="at least two nodes"):
        gsp.cheeger_cut(path(1))


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.3, 3])
def test_bisection_finds_planted_blocks(p, normalization):
    sizes = [12, 20, 8, 15]
    g = nx.random_partition_graph(sizes, 0.9, 0.02, seed=1)
    graph = gsp.Graph.from_networkx(g)
    labels = gsp.cluster(graph, 4, p=p, normalization=normalization)
    assert labels.tolist() == np.repeat(range(4), sizes).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.5])
def test_bisection_gives_k_clusters_inside_components(graph, p):
    components = graph.components()
    for k in len(components) + 1, graph.n_nodes:
        labels = gsp.cluster(graph, k, p=p)
        assert list(dict.fromkeys(labels)) == list(range(k))
        assert sum(len(set(labels[list(part.nodes)])) for part in components) == k


@pytest.mark.slow
def test_bisection_near_p_1_cuts_less_than_k_means():
    graph = gsp.graphs.sensor(300)
    g = graph.to_networkx()

    def normalised_cut(labels):
        sets = [np.flatnonzero(labels == label).tolist() for label in set(labels)]
        return sum(nx.cut_size(g, s, weight="weight") / nx.volume(g, s, "weight") for s in sets)

    near_1, at_2 = (normalised_cut(gsp.cluster(graph, 5, p=p, refine=False)) for p in (1.2, 2))
    assert near_1 < at_2


def test_inexact_starting_vectors_cause_no_warning():
    rng = np.random.default_rng(0)
    upper = sp.triu(gsp.Graph.from_points(rng.random((600, 2)), k=4).adjacency).tocsr()
    upper.data = 10 ** (-60 * rng.random(upper.nnz))
    graph = gsp.Graph(upper, symmetrize="max")
    with pytest.warns(gsp.ConvergenceWarning, match="may have missed"):
        gsp.eigenpairs(graph, 9, normalization="none")
    cut = gsp.cheeger_cut(graph, normalization="none", n_starts=1)
    assert 0 < cut.ratio <= graph.degrees.min() * (1 + 1e-12)
    second = gsp.p_eigenpairs(graph, p=1, normalization="none", n_starts=1).values[1]
    assert second == pytest.approx(cut.ratio, abs=0)
