import warnings
from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from scipy.sparse.csgraph import connected_components

import gsp
from tests import precise
from tests.support import assert_close, graphs, seeds
from tests.uneven import uneven_graphs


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


@pytest.mark.parametrize("decades", [7, 20, 100])
@pytest.mark.parametrize("seed", range(5))
def test_a_chain_has_the_series_resistance_for_weights_of_any_range(decades, seed):
    weights = 10 ** np.random.default_rng(seed).uniform(-decades, decades, 29)
    chain = gsp.Graph.from_edges([(i, i + 1) for i in range(29)], weights)
    pairs = [(0, 29), (20, 23), (5, 4), (11, 12), (27, 2)]
    expected = [np.sum(1 / weights[min(pair) : max(pair)]) for pair in pairs]
    np.testing.assert_allclose(gsp.effective_resistance(chain, pairs), expected, rtol=1e-8)
    reduced = gsp.kron_reduction(chain, [0, 29])
    assert reduced.adjacency[0, 1] * expected[0] == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize("bridge", [1e-6, 1e-12, 1e-14, 1e-40, 1e-200])
def test_a_weak_barbell_has_its_resistances_and_no_warning(bridge):
    g = nx.barbell_graph(20, 0)
    g.edges[19, 20]["weight"] = bridge
    resistances = gsp.effective_resistance(
        gsp.Graph.from_networkx(g), [(0, 1), (30, 31), (0, 39), (19, 20)]
    )
    np.testing.assert_allclose(resistances, [0.1, 0.1, 0.2 + 1 / bridge, 1 / bridge], rtol=1e-8)


@pytest.mark.slow
@settings(max_examples=25)
@given(uneven_graphs, seeds)
def test_resistances_and_reductions_are_right_for_every_pair(graph, seed):
    kept = np.random.default_rng(seed).permutation(graph.n_nodes)[:5].tolist()
    expected = precise.resistances(graph)[np.ix_(kept, kept)]
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        np.testing.assert_allclose(all_resistances(graph, kept), expected, rtol=1e-8)
        reduced = gsp.kron_reduction(graph, kept)
    np.testing.assert_allclose(all_resistances(reduced, kept), expected, rtol=1e-8)


def test_without_a_factor_a_reduced_chain_is_right_or_warns(forbid_factors, monkeypatch):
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
def test_a_bridge_too_weak_for_conjugate_gradients_gets_a_factor_or_a_warning(
    bridge, forbid_factors
):
    g = nx.disjoint_union(*(nx.random_regular_graph(6, 300, seed=seed) for seed in (0, 1)))
    g.add_edge(5, 305, weight=bridge)
    graph = gsp.Graph.from_networkx(g)
    assert gsp.kron_reduction(graph, [0, 300]).adjacency[0, 1] / bridge == pytest.approx(1, 1e-8)
    assert gsp.effective_resistance(graph, [(0, 300)]) * bridge == pytest.approx(1, 1e-8)
    forbid_factors()
    with pytest.warns(gsp.ConvergenceWarning, match="kron_reduction reached"):
        gsp.kron_reduction(graph, [0, 300])
    with pytest.warns(gsp.ConvergenceWarning, match="effective_resistance reached"):
        gsp.effective_resistance(graph, [(0, 300)])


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


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["regions of many sizes", "regions that share their nodes"])
def test_each_removed_region_joins_its_own_neighbours(name, seed):
    rng = np.random.default_rng(seed)
    if name == "regions of many sizes":
        graph, kept = gsp.graphs.grid(20), rng.random(400) < 0.45
    else:
        graph = gsp.Graph.from_networkx(nx.bipartite.random_graph(40, 90, 0.6, seed=seed))
        kept = np.arange(130) < 40
    full = gsp.laplacian(graph, normalization="none").toarray()
    across = full[kept][:, ~kept]
    schur = full[kept][:, kept] - across @ np.linalg.solve(full[~kept][:, ~kept], across.T)
    assert_close(
        gsp.laplacian(gsp.kron_reduction(graph, kept), normalization="none").toarray(), schur
    )


def test_a_reduction_too_dense_to_fit_is_refused(monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**26)
    star = gsp.Graph.from_networkx(nx.star_graph(3000))
    with pytest.raises(MemoryError, match="Keep fewer nodes"):
        gsp.kron_reduction(star, range(1, 3001))


def test_a_resistance_too_large_for_float64_is_an_error():
    with pytest.raises(OverflowError, match="A resistance"):
        gsp.effective_resistance(gsp.Graph.from_edges([(0, 1)], [1e-320]), [(0, 1)])
