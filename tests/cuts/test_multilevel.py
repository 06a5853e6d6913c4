import ctypes
from itertools import product

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import gsp
from benchmarks.clustering import metis, normalised_cut
from gsp._kernels.cuts import move_between_clusters
from tests import uneven
from tests.support import graphs, random_graph, seeds


def dense_cut(graph, labels, masses):
    indicators = np.eye(max(labels) + 1)[list(labels)]
    cuts = ((graph.adjacency @ indicators) * (1 - indicators)).sum(axis=0)
    return np.sum(cuts / (masses @ indicators))


@given(seeds, st.integers(2, 5))
def test_a_pass_lowers_the_cut_by_what_it_says(seed, k):
    graph = random_graph(20, seed, density=0.6)
    labels = np.random.default_rng(seed).permutation(20) % k
    before = dense_cut(graph, labels, graph.degrees)
    weights = graph.adjacency.copy()
    fall = move_between_clusters(
        weights.indptr, weights.indices, weights.data, graph.degrees.copy(), labels, k, 9
    )
    assert fall > 0
    assert dense_cut(graph, labels, graph.degrees) == pytest.approx(before - fall)
    assert set(labels) == set(range(k))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_small_graph_gets_the_least_cut_of_all(seed, normalization):
    graph = random_graph(8, seed, density=0.7, loops=True)
    masses = np.ones(8) if normalization == "none" else graph.degrees
    every = (labels for labels in product([0], *[range(3)] * 7) if len(set(labels)) == 3)
    least = min(dense_cut(graph, labels, masses) for labels in every)
    labels = gsp.cluster(graph, 3, refine=True, normalization=normalization)
    assert dense_cut(graph, labels, masses) == pytest.approx(least)


@pytest.mark.slow
@pytest.mark.parametrize("k", [2, 7, 20])
@pytest.mark.parametrize(
    "build",
    [
        lambda: gsp.graphs.sensor(1000).largest_component(),
        lambda: gsp.graphs.grid(20, 30),
        lambda: gsp.Graph.from_networkx(nx.barabasi_albert_graph(500, 3, seed=0)),
    ],
)
def test_the_cut_is_no_higher_than_that_of_metis(build, k):
    graph = build()
    ours = normalised_cut(graph, gsp.cluster(graph, k, refine=True))
    for by_volume in (True, False):
        assert ours <= normalised_cut(graph, metis(graph, k, by_volume)) * (1 + 1e-12)


@pytest.mark.slow
@settings(max_examples=25)
@given(graphs | uneven.uneven_graphs, st.integers(0, 5))
def test_there_are_k_clusters_in_order_that_cut_no_more(graph, more):
    k = min(len(graph.components()) + more, graph.n_nodes)
    with np.errstate(all="raise"):
        plain, refined = (gsp.cluster(graph, k, refine=refine) for refine in (False, True))
    assert list(dict.fromkeys(refined.tolist())) == list(range(k))
    assert normalised_cut(graph, refined) <= normalised_cut(graph, plain) * (1 + 1e-12)


def test_no_cluster_spans_two_components():
    graph = gsp.Graph(sp.block_diag([gsp.graphs.ring(n).adjacency for n in (30, 4)]))
    labels = gsp.cluster(graph, 4, refine=True)
    assert np.bincount(labels).tolist() == [10, 10, 10, 4]


@pytest.mark.slow
def test_a_light_leaf_goes_with_its_neighbour():
    labels = gsp.cluster(uneven.barbell_with_a_leaf(), 2, refine=True)
    assert labels.tolist() == [0] * 20 + [1] * 21


@pytest.mark.slow
def test_metis_prints_nothing_and_a_seed_fixes_the_result(karate, capfd):
    for graph, k in product([karate, uneven.hub(30, 1)], [9, 14, 28]):
        first, again = (gsp.cluster(graph, k, refine=True) for _ in range(2))
        np.testing.assert_array_equal(first, again)
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == ""
