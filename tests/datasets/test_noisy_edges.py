from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import gsp
from gsp.datasets import with_noisy_edges
from tests.support import graphs, path, seeds


def pairs(graph):
    return {tuple(sorted(edge)) for edge in graph.to_networkx().edges}


@given(graphs, st.floats(0, 1), seeds)
def test_only_the_given_share_of_edges_moves_and_weights_and_loops_stay(graph, rate, seed):
    noisy = with_noisy_edges(graph, rate, rng=seed)
    before, after = graph.adjacency.toarray(), noisy.adjacency.toarray()
    assert np.array_equal(np.sort(before, None), np.sort(after, None))
    assert np.array_equal(before.diagonal(), after.diagonal())
    lower = np.tril(before, -1) > 0
    assert (before != after)[lower].sum() <= round(rate * lower.sum())


@pytest.mark.slow
def test_on_a_sparse_graph_nearly_all_new_edges_are_new():
    graph = path(100_001)
    kept = (with_noisy_edges(graph, 0.3).adjacency * graph.adjacency).nnz // 2
    assert 70_000 <= kept <= 70_005


@pytest.mark.slow
def test_at_rate_1_every_pair_is_equally_likely(rng):
    counts = Counter(e for _ in range(400) for e in pairs(with_noisy_edges(path(5), 1, rng=rng)))
    assert set(counts) == set(combinations(range(5), 2))
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_ids_and_coordinates_stay_and_the_seed_decides():
    graph = gsp.Graph(nx.to_numpy_array(nx.cycle_graph(6)), nodes=[*"fedcba"], coords=np.eye(6, 2))
    noisy = with_noisy_edges(graph, 0.5, rng=3)
    assert list(noisy.nodes) == list("fedcba")
    assert np.array_equal(noisy.coords, graph.coords)
    assert pairs(noisy) == pairs(with_noisy_edges(graph, 0.5, rng=3)) != pairs(graph)


@pytest.mark.parametrize("rate", [-0.1, 25, np.nan])
def test_a_rate_outside_0_to_1_is_refused(rate):
    with pytest.raises(ValueError, match="rate must be"):
        with_noisy_edges(path(3), rate)
