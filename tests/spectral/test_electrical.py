import warnings
from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from scipy.sparse.csgraph import connected_components

import gsp
from tests.support import assert_close, graphs, seeds


def all_resistances(graph, nodes):
    return gsp.effective_resistance(graph, product(nodes, nodes)).reshape(len(nodes), len(nodes))


@given(graphs)
def test_resistance_agrees_with_the_pseudo_inverse(graph):
    green = np.linalg.pinv(gsp.laplacian(graph, normalization="none").toarray(), rtol=1e-12)
    labels = connected_components(graph.adjacency)[1]
    expected = green.diagonal()[:, None] + green.diagonal() - 2 * green
    expected[labels[:, None] != labels] = np.inf
    np.testing.assert_allclose(all_resistances(graph, graph.nodes), expected, rtol=1e-7)


@pytest.mark.parametrize("factor", [True, False])
def test_fosters_theorem(factor, forbid_factors):
    if not factor:
        forbid_factors()
    graph = gsp.graphs.sensor(40)
    edges = graph.adjacency.tocoo()
    resistances = gsp.effective_resistance(graph, np.column_stack(edges.coords))
    assert edges.data @ resistances / 2 == pytest.approx(40 - len(graph.components()), rel=1e-11)


def test_resistance_takes_ids_and_agrees_with_networkx():
    g = nx.les_miserables_graph()
    expected = nx.resistance_distance(g, "Valjean", "Napoleon", "weight", invert_weight=False)
    graph = gsp.Graph.from_networkx(g)
    assert_close(gsp.effective_resistance(graph, [("Valjean", "Napoleon")]), [expected])
    assert gsp.effective_resistance(graph, []).shape == (0,)
    with pytest.raises(ValueError, match="pairs must hold pairs"):
        gsp.effective_resistance(graph, ("Valjean", "Napoleon"))
    with pytest.raises(ValueError, match="'Nobody', which is not a node"):
        gsp.effective_resistance(graph, [("Valjean", "Nobody")])


def test_lost_accuracy_is_reported():
    chain = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 3)], [2e7, 1e-7, 1e7])
    with pytest.warns(gsp.ConvergenceWarning, match="effective_resistance reached"):
        gsp.effective_resistance(chain, [(0, 3)])
    chain = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 3)], [1e-7, 1e7, 1e-7])
    with pytest.warns(gsp.ConvergenceWarning, match="kron_reduction reached"):
        gsp.kron_reduction(chain, [0, 3])


def test_a_node_grounded_by_rounding_does_not_go_unnoticed():
    believed = 0
    for seed in range(100):
        weights = 10 ** np.random.default_rng(seed).uniform(-20, 20, 59)
        chain = gsp.Graph.from_edges([(i, i + 1) for i in range(59)], weights)
        with warnings.catch_warnings(record=True, action="always") as caught:
            resistance = gsp.effective_resistance(chain, [(20, 23)])
        if not caught:
            believed += 1
            assert_close(resistance, [np.sum(1 / weights[20:23])], 1e-8)
    assert believed


@pytest.mark.parametrize("factor", [True, False])
def test_a_reduced_chain_has_the_series_conductance_or_warns(factor, forbid_factors, monkeypatch):
    if not factor:
        forbid_factors()
        monkeypatch.setattr("gsp._linalg._solver._MOST_ITERATIONS", 200)
    believed = 0
    for seed in range(60):
        weights = 10 ** (seed / 4 * np.random.default_rng(seed).uniform(-1, 1, 19))
        chain = gsp.Graph.from_edges([(i, i + 1) for i in range(19)], weights)
        with warnings.catch_warnings(record=True, action="always") as caught:
            reduced = gsp.kron_reduction(chain, [0, 19])
        if not caught:
            believed += 1
            assert reduced.adjacency[0, 1] * np.sum(1 / weights) == pytest.approx(1, rel=1e-8)
    assert believed >= 15


@pytest.mark.parametrize("bridge", [1e-10, 1e-14, 1e-40])
def test_a_bridge_too_weak_for_conjugate_gradients_is_reported(bridge, forbid_factors):
    forbid_factors()
    g = nx.disjoint_union(*(nx.random_regular_graph(6, 300, seed=seed) for seed in (0, 1)))
    g.add_edge(5, 305, weight=bridge)
    with pytest.warns(gsp.ConvergenceWarning, match="kron_reduction reached"):
        gsp.kron_reduction(gsp.Graph.from_networkx(g), [0, 300])


@given(graphs, seeds)
def test_kron_reduction_keeps_resistances(graph, seed):
    rng = np.random.default_rng(seed)
    kept = rng.permutation(graph.n_nodes)[: rng.integers(graph.n_nodes + 1)].tolist()
    reduced = gsp.kron_reduction(graph, kept)
    assert set(reduced.nodes) == set(kept)
    np.testing.assert_allclose(all_resistances(reduced, kept), all_resistances(graph, kept), 1e-9)


@pytest.mark.parametrize("factor", [True, False])
def test_kron_reduction_is_the_schur_complement(factor, forbid_factors):
    if not factor:
        forbid_factors()
    grid, kept = gsp.graphs.grid(9), np.arange(81) % 4 == 0
    full = gsp.laplacian(grid, normalization="none").toarray()
    across = full[kept][:, ~kept]
    schur = full[kept][:, kept] - across @ np.linalg.solve(full[~kept][:, ~kept], across.T)
    reduced = gsp.kron_reduction(grid, kept)
    assert_close(gsp.laplacian(reduced, normalization="none").toarray(), schur, 1e-10)
    assert_close(reduced.coords, grid.coords[kept])


def test_a_reduction_too_dense_to_fit_is_refused(monkeypatch):
    monkeypatch.setattr("gsp._limits.memory_budget", lambda: 2**26)
    star = gsp.Graph.from_networkx(nx.star_graph(3000))
    with pytest.raises(MemoryError, match="Keep fewer nodes"):
        gsp.kron_reduction(star, range(1, 3001))
