import numpy as np
import pytest
from hypothesis import given

import gsp
from tests.restoration.support import hide, scattered, world
from tests.support import graphs


def variance_left(covariance, chosen):
    across = covariance[chosen]
    return np.trace(covariance - across.T @ np.linalg.solve(across[:, chosen], across))


@pytest.mark.parametrize("seed", range(5))
def test_each_choice_is_the_best_by_brute_force(seed):
    """With so many times, the graph counts for nothing beside the sample covariance."""
    rng = np.random.default_rng(seed)
    x = np.c_[rng.standard_normal((9, 4)), np.eye(9) / 2] @ rng.standard_normal((13, 30_000))
    covariance, chosen = np.cov(x), gsp.select_nodes(gsp.graphs.path(9), 6, signals=x)
    for k in range(6):
        left = {
            i: variance_left(covariance, [*chosen[:k], i]) for i in range(9) if i not in chosen[:k]
        }
        assert left[chosen[k]] <= 1.002 * min(left.values())


@pytest.mark.parametrize("all_pairs_nodes", [1500, 0])
@pytest.mark.parametrize("with_signals", [False, True])
def test_it_beats_nearly_every_random_choice(with_signals, all_pairs_nodes, rng, monkeypatch):
    monkeypatch.setattr("gsp.restoration._selection._ALL_PAIRS_NODES", all_pairs_nodes)
    graph, _, x, space, *_ = world(90, 400, reach=0.15)
    covariance = space + 0.04 * np.eye(90)
    chosen = gsp.select_nodes(graph, 8, signals=x if with_signals else None)
    by_chance = [variance_left(covariance, rng.permutation(90)[:8]) for _ in range(100)]
    assert variance_left(covariance, chosen) < np.quantile(by_chance, 0.05)


@pytest.mark.slow
def test_signals_with_gaps_overrule_the_graph(rng):
    groups = np.arange(12) % 3
    x = rng.standard_normal((3, 100))[groups] + 0.1 * rng.standard_normal((12, 100))
    chosen = gsp.select_nodes(gsp.graphs.path(12), 3, signals=hide(x, scattered(x.shape, 0.05)))
    assert sorted(groups[chosen]) == [0, 1, 2]


@given(graphs)
def test_all_nodes_come_once_and_fewer_are_a_prefix(graph):
    ranking = gsp.select_nodes(graph, graph.n_nodes)
    assert sorted(ranking) == list(graph.nodes)
    assert gsp.select_nodes(graph, graph.n_nodes // 2) == ranking[: graph.n_nodes // 2]


def test_an_outlying_node_is_not_chosen_for_its_tiny_degree():
    graph = gsp.Graph.from_edges([(i, i + 1) for i in range(9)], [1e-90] + [1] * 8, nodes=range(11))
    assert gsp.select_nodes(graph, 1)[0] in (4, 5)


def test_bad_input():
    with pytest.raises(ValueError, match="at most the number of nodes, 3"):
        gsp.select_nodes(gsp.graphs.path(3), 4)
    with pytest.raises(ValueError, match="no two values that differ"):
        gsp.select_nodes(gsp.graphs.path(3), 1, signals=np.ones((3, 5)))
