import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsp
from tests import dense
from tests.support import (
    assert_close,
    exponents,
    graphs,
    normalizations,
    path,
    public_dataset,
    random_graph,
    seeds,
)

P = 1, 1.2, 1.5, 2, 2.5, 4
NODES = np.arange(34)
ENDS = np.r_[1, np.full(32, np.nan), -1]
KARATE = {
    "one channel": (
        np.sin(NODES),
        0.5,
        (8.15948222, 7.69981780, 6.53492362, 4.83971817, 3.67412926, 1.90286778),
    ),
    "two channels": (
        np.c_[np.sin(NODES), np.cos(NODES)],
        0.5,
        (16.43643478, 15.55577022, 13.43094349, 10.45720969, 8.35471415, 4.90147016),
    ),
    "a third known": (
        np.where(NODES % 3, np.nan, np.sin(NODES)),
        0.5,
        (2.89951936, 2.87629433, 2.57207117, 1.91078819, 1.42683043, 0.71618951),
    ),
    "two fixed": (
        ENDS,
        None,
        (4.92535625, 3.74264288, 2.26146117, 0.95582799, 0.41320669, 0.03859958),
    ),
}


def objective(graph, f, x, p, mu, normalization="none"):
    nu = dense.parts(graph, p, normalization)[2]
    misfit = np.nansum(nu * (f - x).T ** 2)
    return dense.variation(graph, f, p, normalization) + (mu or 0) * misfit


def with_gaps(x, share, rng):
    x = np.where(rng.random(x.shape) < share, np.nan, x)
    x[0] = 1
    return x


@pytest.mark.parametrize("case", KARATE)
def test_the_optima_on_karate(karate, case):
    x, mu, optima = KARATE[case]
    for p, optimum in zip(P, optima, strict=True):
        if np.isnan(x).any():
            solution = gsp.inpaint(karate, x, p=p, mu=mu, normalization="symmetric")
        else:
            solution = gsp.regularize(karate, x, p=p, mu=mu)
        assert solution.converged
        assert solution.gap <= 1e-6 * solution.objective
        assert -1e-8 <= solution.objective - optimum <= solution.gap + 1e-8
        expected = objective(karate, solution.signal, x, p, mu, "symmetric")
        assert solution.objective == pytest.approx(expected, rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.25, 1.5, 3, 4])
@pytest.mark.parametrize(("gaps", "mu"), [(0, 0.7), (0.4, 3), (0.4, None)])
def test_the_optimum_is_cvxpys(p, gaps, mu, normalization, rng):
    cp = pytest.importorskip("cvxpy")
    graph = random_graph(14, seed=int(10 * p), density=0.5, loops=True)
    x = with_gaps(rng.normal(size=(14, 2)), gaps, rng)
    c, sigma, nu = dense.parts(graph, p, normalization)
    (i, j), f, known = np.triu(c, 1).nonzero(), cp.Variable(x.shape), ~np.isnan(x)
    levels = cp.multiply(sigma[:, None], f)
    cost = c[i, j] @ cp.power(cp.norm(levels[j] - levels[i], 2, axis=1), p)
    misfit = cp.multiply(np.sqrt(nu[:, None]) * known, f - np.nan_to_num(x))
    if mu:
        problem = cp.Problem(cp.Minimize(cost + mu * cp.sum_squares(misfit)))
    else:
        problem = cp.Problem(cp.Minimize(cost), [f[known] == x[known]])
    solution = gsp.inpaint(graph, x, p=p, mu=mu, coupled=True, normalization=normalization)
    assert solution.objective == pytest.approx(problem.solve("CLARABEL"), rel=2e-6)


@pytest.mark.slow
@given(graphs, exponents, normalizations, st.floats(-4, 4), st.integers(1, 3), seeds)
def test_the_gap_bounds_the_excess_and_the_distance(
    graph, p, normalization, log_mu, channels, seed
):
    x, mu = np.random.default_rng(seed).normal(size=(graph.n_nodes, channels)), 10**log_mu
    rough, fine = (
        gsp.regularize(graph, x, p=p, mu=mu, rtol=rtol, normalization=normalization)
        for rtol in (1e-2, 1e-9)
    )
    values = [objective(graph, s.signal, x, p, mu, normalization) for s in (rough, fine)]
    assert values[0] == pytest.approx(rough.objective, rel=1e-7, abs=1e-13)
    assert values[0] - values[1] <= rough.gap + 1e-7 * values[1] + 1e-13
    nu = dense.parts(graph, p, normalization)[2]
    distance = np.sqrt(mu * (nu * (rough.signal - fine.signal).T ** 2).sum())
    assert distance <= np.sqrt(rough.gap) + np.sqrt(fine.gap) + 1e-7 * np.sqrt(values[1])


def test_at_p_2_it_is_a_linear_solve(graph, normalization, rng):
    x, laplacian = rng.normal(size=graph.n_nodes), gsp.laplacian(graph, normalization=normalization)
    expected = np.linalg.solve(laplacian.toarray() + 0.3 * np.eye(len(x)), 0.3 * x)
    solution = gsp.regularize(graph, x, p=2, mu=0.3, normalization=normalization)
    assert_close(solution.signal, expected, 1e-7)


@pytest.mark.parametrize("p", [1.1, 2, 4, 8])
def test_a_path_is_filled_by_a_straight_line(p):
    solution = gsp.inpaint(path(4), [3, np.nan, np.nan, 9], p=p)
    assert_close(solution.signal, [3, 5, 7, 9], 1e-6)
    assert_close(gsp.inpaint(path(4), {3: 9, 0: 3}, p=p).signal, solution.signal, 0)


@pytest.mark.parametrize("p", [1.2, 4, 8])
def test_values_behind_weak_edges_are_right_too(p, rng):
    # Equal flows through edges in series, which the objective alone would hardly notice.
    weights = 10 ** rng.uniform(-12, 0, 60)
    edges = [(i, i + 1) for i in range(60)] + [(61, 62), (62, 63)]
    graph = gsp.Graph.from_edges(edges, [*weights, 1, 1])
    drops = np.r_[0, (weights ** (-1 / (p - 1))).cumsum()]
    filled = gsp.inpaint(graph, {0: 0, 60: 1, 61: 0, 63: 1}, p=p).signal
    assert_close(filled[:61], drops / drops[-1], 1e-3)


@pytest.mark.parametrize("p", [1, 1.5, 4, 8])
@pytest.mark.parametrize("t", [1e-6, 1e6, 1e-20])
def test_scaling_the_signal_scales_the_result(karate, p, t, rng):
    x = rng.normal(size=34)
    for solve, signal in (gsp.denoise, x), (gsp.inpaint, with_gaps(x, 0.2, rng)):
        plain = solve(karate, signal, p=p, mu=2)
        scaled = solve(karate, t * signal, p=p, mu=2 * t ** (p - 2))
        assert_close(scaled.signal, t * plain.signal, 1e-6)
        assert scaled.objective == pytest.approx(t**p * plain.objective, rel=1e-6, abs=0)


@pytest.mark.parametrize("p", [1, 1.5, 3])
def test_channels_are_treated_alone_whatever_their_size_and_gaps(karate, p, rng):
    x = with_gaps(rng.normal(size=(34, 3)), 0.3, rng) * [1e-5, 1, 1e5]
    together = gsp.inpaint(karate, x, p=p)
    alone = [gsp.inpaint(karate, column, p=p) for column in x.T]
    np.testing.assert_array_equal(together.signal.T, [s.signal for s in alone])
    np.testing.assert_array_equal(together.signal[~np.isnan(x)], x[~np.isnan(x)])
    assert together.objective == pytest.approx(sum(s.objective for s in alone))


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.2, 4])
@pytest.mark.parametrize("kind", ["grid", "power law"])
def test_larger_graphs_reach_the_gap(kind, p, rng):
    g = nx.grid_2d_graph(45, 45) if kind == "grid" else nx.barabasi_albert_graph(2025, 4, seed=0)
    graph = gsp.Graph.from_networkx(g)
    x = (np.arange(2025) > 900) + rng.normal(0, 0.3, 2025)
    for solve, signal, mu in (gsp.denoise, x, 0.05), (gsp.inpaint, with_gaps(x, 0.9, rng), None):
        solution = solve(graph, signal, p=p, mu=mu)
        variation = gsp.variation(graph, solution.signal, p=p, normalization="none")
        misfit = np.nansum((solution.signal - signal) ** 2)
        assert solution.objective == pytest.approx(variation + (mu or 0) * misfit)
        assert solution.gap <= 1e-6 * solution.objective


@pytest.mark.parametrize("p", [1, 2])
def test_noise_that_explains_everything_leaves_nearly_the_mean(p):
    assert_close(gsp.denoise(path(3), [1, 2, 3], p=p, noise=10).signal, [2, 2, 2], 0.02)


@pytest.mark.parametrize("p", [1, 2])
def test_noise_far_below_the_signal_changes_nothing(p):
    assert_close(gsp.denoise(path(3), [1, 2, 4], p=p, noise=1e-9).signal, [1, 2, 4], 1e-8)


@pytest.mark.slow
def test_gaps_in_real_temperatures_are_filled_to_about_a_kelvin(rng):
    molene = public_dataset("molene")
    truth = molene.features[:, ::8]
    missing = rng.random(truth.shape) < 0.1
    filled = gsp.inpaint(molene.graph, np.where(missing, np.nan, truth), p=2).signal
    assert np.sqrt(np.mean((filled - truth)[missing] ** 2)) < 1.1


def test_values_that_nothing_reaches_stay_unknown():
    graph = gsp.Graph.from_edges([("a", "b"), ("c", "d")])
    table = pd.DataFrame([[1, 2], [3, np.nan]], index=["a", "c"])
    with pytest.warns(UserWarning, match="reaches nodes 'c', 'd' in channel 1"):
        filled = gsp.inpaint(graph, table, p=1.5, coupled=True).signal
    np.testing.assert_array_equal(filled, [[1, 2], [1, 2], [3, np.nan], [3, np.nan]])


@pytest.mark.parametrize("p", [1, 1.5, 8])
def test_a_signal_without_variation_stays(graph, p, normalization):
    x = 0.3 / dense.parts(graph, p, normalization)[1]
    solution = gsp.denoise(graph, x, p=p, mu=1, normalization=normalization)
    assert (solution.objective, solution.gap, solution.converged) == (0, 0, True)
    assert_close(solution.signal, x)


@pytest.mark.parametrize("shape", [(0,), (1,), (3,), (3, 2), (3, 0)])
def test_without_edges_the_signal_stays(shape, rng):
    graph, x = gsp.Graph(np.zeros((shape[0], shape[0]))), rng.normal(size=shape)
    for solve in gsp.regularize, gsp.denoise, gsp.inpaint:
        assert_close(solve(graph, x, p=1.5, mu=1).signal, x)


def test_float32_stays_float32_and_the_input_is_untouched(karate):
    x = ENDS.astype(np.float32)
    x.flags.writeable = False
    filled = gsp.inpaint(karate, x, p=1.5).signal
    assert filled.dtype == np.float32
    assert_close(filled, gsp.inpaint(karate, ENDS, p=1.5).signal, 1e-7)


def test_a_missed_tolerance_is_reported(karate, monkeypatch):
    monkeypatch.setattr("gsp.regularization._newton._MOST_STEPS", 2)
    with pytest.warns(gsp.ConvergenceWarning, match="relative duality gap is"):
        solution = gsp.regularize(karate, np.sin(NODES), p=1.2, mu=0.5)
    assert not solution.converged
    assert 1e-6 < solution.objective - 7.69981780 <= solution.gap


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"p": 0.9, "mu": 1}, ValueError, "p must be at least 1"),
        ({"p": 20, "mu": 1}, ValueError, "p must be at most 10"),
        ({"p": 2, "mu": 0}, ValueError, "mu must be positive"),
        ({"p": 2, "mu": 1e-300}, ValueError, "too small"),
        ({"p": 2, "noise": -1}, ValueError, "noise must be positive"),
        ({"p": 1, "noise": 1e-200}, ValueError, "lost in the rounding"),
        ({"p": 2, "mu": 1, "rtol": 0}, ValueError, "rtol must be"),
        ({"p": 2}, TypeError, "either mu or noise"),
        ({"p": 2, "mu": 1, "noise": 1}, TypeError, "either mu or noise"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        gsp.denoise(path(3), [1, 2, 4], **options)


def test_only_inpaint_takes_unknown_values_and_not_all():
    with pytest.raises(ValueError, match="nan at node 1"):
        gsp.denoise(path(3), [1, np.nan, 4], p=2, mu=1)
    with pytest.raises(ValueError, match="no known value"):
        gsp.inpaint(path(3), [np.nan] * 3, p=2)


@pytest.mark.parametrize("function", [gsp.denoise, gsp.inpaint])
def test_labelled_noise_goes_to_the_columns_by_name(function, rng):
    graph = gsp.graphs.path(20)
    x = pd.DataFrame(rng.normal(0, [0.01, 0.5], (20, 2)), columns=["u", "v"])
    solution = function(graph, x, p=2, noise=pd.Series({"v": 0.5, "u": 0.01}))
    assert_close(solution.signal, function(graph, x, p=2, noise=[0.01, 0.5]).signal)
    with pytest.raises(ValueError, match="no value for the columns 'v'"):
        function(graph, x, p=2, noise={"u": 0.01, "w": 0.5})
