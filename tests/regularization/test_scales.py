"""The value at every node, where a duality gap cannot see it."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

import gsp
from tests.scales import KINDS, all_sets, cluster_sets, misplaced_sets, wide_graph
from tests.support import assert_close, normalizations, seeds

P = 1, 1.2, 2, 3, 10
TOLERANCE = 3e-4  # three times the step that counts as none, at the default rtol


def path_with(extra):
    """The path 0 … 9, with more edges."""
    weights = {(i, i + 1): 1 for i in range(9)} | extra
    return gsp.Graph.from_edges(list(weights), list(weights.values()))


def triangle(a, scale=1):
    return {(a, a + 1): 0.9 * scale, (a + 1, a + 2): 0.7 * scale, (a, a + 2): 0.3 * scale}


def problem(kind, n, seed, mu):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    if mu is None or seed % 2:
        x[rng.permutation(n)[n // 3 :]] = np.nan
    return wide_graph(kind, n, seed), x


def assert_minimiser(graph, x, solution, p, mu, normalization, sets):
    f = solution.signal
    tolerance = TOLERANCE * np.maximum(abs(f), np.nanmax(abs(x)))
    assert misplaced_sets(graph, x, f, p, mu, normalization, tolerance, sets) == []
    assert solution.converged
    assert solution.gap <= 1e-6 * solution.objective


@pytest.mark.parametrize("p", P)
@pytest.mark.parametrize("coupled", [False, True])
def test_a_triangle_takes_the_value_that_it_hangs_from(p, coupled):
    graph = path_with(triangle(10) | {(8, 10): 1e-50})
    filled = gsp.inpaint(graph, {0: [0, 5], 9: [1, 3]}, p=p, coupled=coupled).signal
    assert_close(filled[10:], filled[[8, 8, 8]], 1e-9)
    if p > 1:
        assert_close(filled[10], [8 / 9, 5 - 16 / 9], 1e-6)


@pytest.mark.parametrize("p", P)
def test_scales_may_be_nested(p, normalization):
    links = {(8, 10): 1e-20, (12, 13): 1e-50, (15, 16): 1e-200, (3, 19): 1e-200, (19, 20): 1e-20}
    graph = path_with(triangle(10) | triangle(13, 1e-20) | triangle(16) | links)
    sigma = graph.degrees**-0.5 if normalization == "symmetric" else 1
    levels = sigma * gsp.inpaint(graph, {0: 0, 9: 1}, p=p, normalization=normalization).signal
    assert_close(levels[10:], levels[[8] * 9 + [3] * 2], 1e-9)
    if p > 1:
        assert levels[8] == pytest.approx(8 / 9)


@pytest.mark.parametrize("p", P)
def test_a_cluster_between_two_values_balances_its_own_edges(p):
    graph = path_with(triangle(10) | {(0, 10): 1e-50, (9, 12): 3e-50})
    level = 1 / (1 + 3 ** (-1 / (p - 1))) if p > 1 else 1
    assert_close(gsp.inpaint(graph, {0: 0, 9: 1}, p=p).signal[10:], [level] * 3, 1e-5)


@pytest.mark.parametrize("p", P)
def test_a_cluster_may_be_known_in_one_channel_and_hang_free_in_another(p):
    graph = path_with(triangle(10) | {(0, 10): 1e-50, (9, 12): 3e-50})
    known = {0: [0, 0], 9: [1, 1], 10: [0.2, np.nan], 11: [0.9, np.nan], 12: [0.4, np.nan]}

    def slope(t):
        return np.hypot(0.2, t) ** (p - 2) * t + 3 * np.hypot(0.6, t - 1) ** (p - 2) * (t - 1)

    filled = gsp.inpaint(graph, known, p=p, coupled=True).signal
    assert_close(filled[10:, 1], [brentq(slope, 0, 1)] * 3, 1e-4)


@pytest.mark.parametrize("p", P)
@pytest.mark.parametrize("heavy", [1e9, 1e16, 1e60])
def test_a_very_heavy_edge_joins_its_ends(p, heavy):
    graph = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 3)], [1, heavy, 1])
    x = np.array([1, 0.3, -0.2, 0])
    for signal, mu in (x, 1), (x * [1, np.nan, np.nan, 1], None):
        solution = gsp.inpaint(graph, signal, p=p, mu=mu)
        assert_minimiser(graph, signal, solution, p, mu, "none", all_sets(4))


@pytest.mark.parametrize("p", P[:-1])
def test_the_objective_may_be_that_of_one_weak_bridge(p):
    graph = gsp.Graph.from_edges(
        [*triangle(0), *triangle(3), (2, 3)], [*triangle(0).values(), 1, 1, 1, 1e-60]
    )
    solution = gsp.inpaint(graph, {0: 0.3, 5: 1.3}, p=p)
    assert solution.signal.tolist() == [0.3] * 3 + [1.3] * 3
    assert solution.objective == pytest.approx(1e-60, rel=1e-9, abs=0)


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.sampled_from(KINDS),
    seeds,
    st.sampled_from([1, 1.1, 1.5, 2, 3, 5]),
    st.sampled_from([None, None, None, 1e-40, 1e-9, 0.1, 1, 1e30]),
    normalizations,
)
@pytest.mark.parametrize("n", [9, 50])
def test_no_set_of_nodes_would_rather_move(n, kind, seed, p, mu, normalization):
    graph, x = problem(kind, n, seed, mu)
    solution = gsp.inpaint(graph, x, p=p, mu=mu, normalization=normalization)
    sets = all_sets(n) if n < 10 else cluster_sets(graph)
    assert_minimiser(graph, x, solution, p, mu, normalization, sets)


def test_that_oracle_sees_a_misplaced_cluster():
    graph = path_with(triangle(10) | {(8, 10): 1e-50})
    x = np.r_[0, [np.nan] * 8, 1, [np.nan] * 3]
    f = np.r_[np.arange(10) / 9, [0.888] * 3]
    found = misplaced_sets(graph, x, f, 2, None, "none", TOLERANCE, cluster_sets(graph))
    assert found == [[10, 11, 12]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mu", [None, 1e-12, 1])
def test_at_p_2_it_is_the_exact_solution_with_a_true_gap(kind, mu, normalization):
    graph, x = problem(kind, 10, len(kind), mu)
    known = ~np.isnan(x)
    with mpmath.workdps(400):
        w = np.vectorize(mpmath.mpf)(graph.adjacency.toarray())
        degrees = w.sum(axis=1)
        sigma = degrees**-0.5 if normalization == "symmetric" else np.ones(10)
        laplacian = sigma[:, None] * (np.diag(degrees) - w) * sigma
        masses = known * (degrees if normalization == "random_walk" else 1) * mpmath.mpf(mu or 1e99)
        targets = np.nan_to_num(x)
        matrix = mpmath.matrix((laplacian + np.diag(masses)).tolist())
        f = np.array(list(mpmath.lu_solve(matrix, (masses * targets).tolist())))
        minimum = float(f @ laplacian @ f + masses @ (f - targets) ** 2)
    solution = gsp.inpaint(graph, x, p=2, mu=mu, normalization=normalization)
    np.testing.assert_allclose(solution.signal, f.astype(float), rtol=1e-6, atol=1e-6)
    assert solution.objective - solution.gap <= minimum * (1 + 1e-11)
    assert solution.objective == pytest.approx(minimum, rel=1e-6, abs=0)


@pytest.mark.slow
@settings(max_examples=20)
@given(st.sampled_from(KINDS), seeds, st.sampled_from([1.5, 2, 3]), normalizations)
def test_the_order_of_nodes_the_unit_of_weights_and_a_turn_of_channels_do_not_matter(
    kind, seed, p, normalization
):
    graph, x = problem(kind, 30, seed, None)
    order = np.random.default_rng(seed).permutation(30)
    other = gsp.Graph(1e37 * graph.adjacency[order][:, order])
    options = {"p": p, "normalization": normalization}
    plain = gsp.inpaint(graph, x, **options).signal
    turned = gsp.inpaint(other, np.outer(x[order], [0.6, -0.8]), coupled=True, **options).signal
    expected = np.outer(plain[order], [0.6, -0.8])
    np.testing.assert_allclose(turned, expected, rtol=TOLERANCE, atol=TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 2])
def test_the_outliers_of_a_gaussian_cloud(p, normalization, rng):
    points = np.random.default_rng(4).normal(size=(500, 2))
    graph = gsp.Graph.from_points(points, k=10, sigma=0.1)
    assert graph.degrees.min() < 1e-30
    x = points[:, 0] + rng.normal(0, 0.3, 500)
    sets = cluster_sets(graph)
    for signal, mu in (x, 0.5), (np.where(rng.random(500) < 0.8, np.nan, x), None):
        solution = gsp.inpaint(graph, signal, p=p, mu=mu, normalization=normalization)
        assert_minimiser(graph, signal, solution, p, mu, normalization, sets)


@pytest.mark.parametrize("p", [1, 2])
def test_mu_is_chosen_on_a_graph_with_outliers(p, normalization, rng):
    graph = path_with(triangle(10) | {(8, 10): 1e-50, (2, 13): 1e-30})
    x = rng.normal(size=14)
    solution = gsp.denoise(graph, x, p=p, noise=0.3, normalization=normalization)
    assert 0 < np.sqrt(np.mean((solution.signal - x) ** 2)) < 0.3
    assert_minimiser(graph, x, solution, p, solution.mu, normalization, cluster_sets(graph))


def test_a_node_that_could_not_be_confirmed_is_named(monkeypatch):
    monkeypatch.setattr("gsp.regularization._newton._MOST_STEPS", 1)
    graph = gsp.Graph.from_edges([("a", "b"), ("a", "c"), ("b", "c")], [1, 1e-50, 3e-50])
    with pytest.warns(gsp.ConvergenceWarning, match="has not settled at node 'c'"):
        assert not gsp.inpaint(graph, {"a": 0, "b": 1}, p=3).converged
