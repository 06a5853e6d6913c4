"""Eigenpairs and cuts at every node, on graphs with parts that are attached by very weak edges."""

from dataclasses import replace
from itertools import combinations

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsp
from tests import dense
from tests.cuts.test_cheeger import ratios
from tests.p_spectrum.test_p_eigenpairs import phi
from tests.scales import KINDS, all_sets, wide_graph
from tests.support import assert_close, normalizations, seeds


def cliques(size, bridge, extra=None):
    """Two cliques, with a bridge from the last node of one to the first of the other."""
    pairs = [*combinations(range(size), 2), *combinations(range(size, 2 * size), 2)]
    weights = dict.fromkeys(pairs, 1) | {(size - 1, size): bridge} | (extra or {})
    return gsp.Graph.from_edges(list(weights), list(weights.values()))


def assert_every_row_holds(graph, spectrum):
    """Each node's balance relative to its own terms, and each edge's law relative to its ends."""
    p = spectrum.p
    c, sigma, nu = dense.parts(graph, p, spectrum.normalization)
    entries = graph.adjacency.tocoo()
    i, j = entries.row, entries.col
    root = c[i, j] ** (1 / p) if spectrum.normalization != "symmetric" else entries.data**0.5
    for value, u, y in zip(spectrum.values, spectrum.vectors.T, spectrum.flows.T, strict=True):
        if not value:
            continue
        terms = -root * sigma[i] * y / nu[i]
        typical = nu.sum() ** (-1 / p)
        sizes = np.bincount(i, abs(terms)) + value * np.maximum(abs(u), typical) ** (p - 1)
        assert (abs(np.bincount(i, terms) - value * phi(u, p)) <= 1e-7 * sizes).all()
        g = root * (sigma[j] * u[j] - sigma[i] * u[i])
        ends = root * (sigma[i] * (abs(u[i]) + typical) + sigma[j] * (abs(u[j]) + typical))
        by_flow = abs(y - phi(g, p)) * root * sigma[i] / nu[i] <= 1e-7 * sizes[i]
        assert (by_flow | (abs(g - phi(y, p / (p - 1))) <= 1e-7 * ends)).all()


@pytest.mark.parametrize("p", [1.5, 2, 3])
def test_an_outlier_has_the_value_that_its_own_row_gives(p):
    graph = cliques(5, 1, {(9, 10): 1e-80, (10, 11): 1e-200})
    spectrum = gsp.p_eigenpairs(graph, p=p, normalization="random_walk", n_starts=1)
    u, factor = spectrum.vectors[:, 1], 1 / (1 - spectrum.values[1] ** (1 / (p - 1)))
    assert_close(u[10:], [factor * u[9], factor**2 * u[9]], 1e-8)


@pytest.mark.parametrize("p", [1, 1.5, 2, 3])
@pytest.mark.parametrize("weight", [1e-13, 1e-50, 1e-290])
def test_a_weak_bridge_gives_the_second_pair(p, weight):
    for normalization, mass in ("none", 4), ("random_walk", 12):
        graph = cliques(4, weight)
        spectrum = gsp.p_eigenpairs(graph, p=p, normalization=normalization, n_starts=1)
        assert spectrum.values[1] == pytest.approx(2 ** (p - 1) * weight / mass, rel=1e-5, abs=0)
        if p > 1:
            assert_close(abs(spectrum.vectors[:, 1]), [(2 * mass) ** (-1 / p)] * 8, 1e-5)
            assert_every_row_holds(graph, spectrum)


@pytest.mark.parametrize("p", [1.5, 2, 3])
def test_a_very_heavy_edge_joins_its_ends(p):
    graph = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 3)], [1, 1e30, 1])
    spectrum = gsp.p_eigenpairs(graph, 2, p=p, normalization="none", n_starts=1)
    assert spectrum.values[1] == pytest.approx(1, rel=1e-8)  # of (1, 0, 0, -1)
    assert_every_row_holds(graph, spectrum)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_at_p_2_the_values_are_those_of_extended_precision(kind, normalization):
    graph = wide_graph(kind, 9, seed=22)
    with mpmath.workdps(300):
        w = np.vectorize(mpmath.mpf)(graph.adjacency.toarray())
        scaling = np.ones(9) if normalization == "none" else w.sum(axis=1) ** -0.5
        matrix = scaling[:, None] * (np.diag(w.sum(axis=1)) - w) * scaling
        exact = sorted(map(float, mpmath.eigsy(mpmath.matrix(matrix.tolist()), eigvals_only=True)))
    spectrum = gsp.p_eigenpairs(graph, 3, p=2, normalization=normalization, n_starts=1)
    np.testing.assert_allclose(spectrum.values[1:], exact[1:3], rtol=1e-8)
    assert_every_row_holds(graph, spectrum)


@pytest.mark.slow
@settings(max_examples=12)
@given(st.sampled_from(KINDS), seeds, st.sampled_from([1.5, 2.5]), normalizations)
def test_the_second_pair_holds_in_every_row_and_is_below_cheegers_bound(
    kind, seed, p, normalization
):
    graph = wide_graph(kind, 9, seed)
    spectrum = gsp.p_eigenpairs(graph, p=p, normalization=normalization, n_starts=2)
    assert_every_row_holds(graph, spectrum)
    c, sigma, nu = dense.parts(graph, p, normalization)
    sets, masses = all_sets(9)[:-1], nu * sigma**-p
    least = (((sets @ c) * ~sets).sum(axis=1) / np.minimum(sets @ masses, ~sets @ masses)).min()
    assert spectrum.values[1] <= 2 ** (p - 1) * least * (1 + 1e-8)


@pytest.mark.slow
@settings(max_examples=12)
@given(st.sampled_from(KINDS), seeds, normalizations)
def test_the_cut_is_the_best_of_all_in_any_order_and_unit(kind, seed, normalization):
    graph, order = wide_graph(kind, 9, seed), np.random.default_rng(seed).permutation(9)
    best = ratios(graph, all_sets(9)[:-1], normalization).min()
    other = gsp.Graph(1e20 * graph.adjacency[order][:, order])
    cut = gsp.cheeger_cut(other, normalization=normalization, n_starts=4)
    found = ratios(graph, cut.mask[np.argsort(order)], normalization)[0]
    assert found == pytest.approx(best, rel=1e-9, abs=0)
    unit = 1e20 if normalization == "none" else 1
    assert cut.ratio == pytest.approx(unit * best, rel=1e-9, abs=0)


@pytest.mark.parametrize(("kind", "n"), [*zip(KINDS, [9, 12, 20, 15, 38], strict=True)])
def test_at_p_1_the_flows_prove_the_cut_in_every_row(kind, n, normalization):
    graph = wide_graph(kind, n, seed=29)
    spectrum = gsp.p_eigenpairs(graph, p=1, normalization=normalization, n_starts=2)
    value, u, y = spectrum.values[1], spectrum.vectors[:, 1], spectrum.flows[:, 1]
    c, sigma, nu = dense.parts(graph, 1, normalization)
    i, j = graph.adjacency.tocoo().coords
    terms = -c[i, j] * sigma[i] * y / nu[i]
    net_flow = np.bincount(i, terms)
    misses = np.where(u == 0, abs(net_flow) - value, abs(net_flow - value * np.sign(u)))
    assert (misses <= 1e-7 * (np.bincount(i, abs(terms)) + value)).all()
    assert abs(y).max() <= 1
    assert (y == np.sign(u[j]) - np.sign(u[i]))[(u[i] == 0) != (u[j] == 0)].all()


@pytest.mark.slow
@pytest.mark.parametrize("normalization", ["random_walk", "symmetric"])
def test_outliers_are_on_the_side_that_they_hang_from(normalization):
    outliers = {(0, 10): 1e-80, (9, 11): 1e-80, (11, 12): 1e-150, (1, 13): 1e-60, (8, 13): 1e-58}
    graph = cliques(5, 1, outliers)
    expected = [0] * 5 + [1] * 5 + [0, 1, 1, 1]
    mask = gsp.cheeger_cut(graph, normalization=normalization, n_starts=2).mask
    assert (mask != mask[0]).tolist() == expected
    for p in 1, 1.5, 3:
        assert gsp.cluster(graph, 2, p=p, normalization=normalization).tolist() == expected


@pytest.mark.parametrize("p", [1.5, 2, 3])
def test_the_convolution_is_its_formula_at_an_outlier(p, rng):
    graph = cliques(4, 1, {(7, 8): 1e-80})
    spectrum = gsp.p_eigenpairs(graph, p=p, normalization="random_walk", n_starts=1)
    filtered = gsp.p_convolution(spectrum, rng.normal(size=9), lambda values: values)
    factor = (1 - spectrum.values[1] ** (1 / (p - 1))) ** (1 - p)
    assert filtered[8] == pytest.approx(factor * filtered[7], rel=1e-7)


def test_the_bound_is_right_for_the_weakest_edges():
    graph = gsp.Graph.from_edges([(0, 1), (1, 2)], [1, 1e-300])
    assert gsp.p_eigenvalue_bound(graph, p=3, normalization="random_walk") == pytest.approx(4)


def test_a_weak_part_whose_pair_is_not_found_is_named(monkeypatch):
    monkeypatch.setattr("gsp.p_spectrum._multistart.Search._of_weak_parts", lambda *_: [])
    monkeypatch.setattr("gsp.p_spectrum._problem.Eigenproblem.can_be_factorised", False)
    graph = cliques(4, 0.7, {(7, 8): 1e-90})
    with pytest.warns(gsp.ConvergenceWarning, match="attach node 8 are so weak"):
        gsp.p_eigenpairs(graph, p=3, normalization="none", n_starts=1)


def test_a_row_that_cannot_be_mended_is_named(monkeypatch):
    monkeypatch.setattr("gsp.p_spectrum._problem.Eigenproblem.can_be_factorised", False)
    graph = cliques(3, 1, {(5, 6): 1e-80})
    start = gsp.p_eigenpairs(cliques(3, 1), p=3, normalization="random_walk", n_starts=1)
    start = replace(start, vectors=np.vstack([start.vectors, [0, 0]]), nodes=graph.nodes)
    with pytest.warns(gsp.ConvergenceWarning, match="misses rtol=1e-09 at node 6"):
        gsp.p_eigenpairs(graph, p=3, normalization="random_walk", start=start)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.5])
def test_bisection_goes_on_through_clusters_of_tiny_degree(p, normalization):
    graph = wide_graph("any weights", 10, seed=3)
    assert len(set(gsp.cluster(graph, 8, p=p, normalization=normalization))) == 8
