"""The choice of μ, the estimate of the noise, spikes, Huber's loss, and a μ for each node."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import gsp
from gsp.calculus import incidence
from tests import dense, uneven
from tests.support import assert_close, normalizations, public_dataset, random_graph, seeds

SENSORS = gsp.graphs.sensor(1500)
EAST, NORTH = SENSORS.coords.T
TRUTHS = {"steps": 1.0 * (EAST > 0.4) + (NORTH > 0.7), "waves": np.sin(5 * EAST + 3 * NORTH**2)}


def error(solution, truth):
    return np.sqrt(np.mean((solution.signal - truth) ** 2))


def least_error(solve, truth, near):
    """That of the best μ in hindsight."""
    bounds = np.log(near) + np.array([-3, 3])
    at = minimize_scalar(
        lambda log_mu: error(solve(np.exp(log_mu)), truth), bounds=bounds, options={"xatol": 0.05}
    )
    return at.fun


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.5, 2])
@pytest.mark.parametrize("name", TRUTHS)
def test_auto_is_within_three_percent_of_the_best_mu(name, p, rng):
    x = TRUTHS[name] + rng.normal(0, 0.25, 1500)
    auto = gsp.denoise(SENSORS, x, p=p, noise=0.25)
    best = least_error(lambda mu: gsp.denoise(SENSORS, x, p=p, mu=mu), TRUTHS[name], auto.mu)
    assert error(auto, TRUTHS[name]) <= 1.03 * best
    assert error(gsp.denoise(SENSORS, x, p=p, noise="estimate"), TRUTHS[name]) <= 1.05 * best


@pytest.mark.slow
def test_auto_does_not_make_temperatures_worse(rng):
    weather = public_dataset("us_weather")
    truth = weather.features[:, ::30].astype(float)
    x = truth + rng.normal(0, 0.5, truth.shape)
    assert error(gsp.denoise(weather.graph, x, p=2, noise=0.5), truth) < np.std(x - truth)


def test_auto_follows_the_units_of_the_signal_and_the_weights(rng):
    path, x = gsp.graphs.path(300), np.sin(np.arange(300) / 20) + rng.normal(0, 0.1, 300)
    plain = gsp.denoise(path, x, p=2, noise="estimate")
    scaled = gsp.denoise(gsp.Graph(1e-30 * path.adjacency), 1e20 * (x + 7), p=2, noise="estimate")
    assert_close(scaled.signal / 1e20 - 7, plain.signal, 1e-3)
    assert scaled.noise / 1e20 == pytest.approx(plain.noise)
    assert_close(gsp.denoise(path, x, p=2, mu=plain.mu).signal, plain.signal, 0)


@pytest.mark.parametrize(("spikes", "gaps"), [(0, 0), (0.05, 0), (0, 0.7)])
def test_the_noise_is_estimated_among_spikes_and_gaps(spikes, gaps, normalization, rng):
    null = np.sqrt(SENSORS.degrees) if normalization == "symmetric" else 1
    x = null * (20 + TRUTHS["waves"]) + rng.normal(0, 0.3, 1500)
    x[rng.random(1500) < spikes] += 10
    x[rng.random(1500) < gaps] = np.nan
    solution = gsp.inpaint(SENSORS, x, p=2, mu=1, loss="huber", normalization=normalization)
    assert solution.noise == pytest.approx(0.3, rel=0.15)


def test_what_channels_share_is_not_taken_for_noise(rng):
    offsets = rng.normal(0, 5, (60, 1))
    x = offsets + rng.normal(0, 0.3, (60, 30))
    x[0], x[5, 3], x[:, 1] = 4, np.nan, x[:, 2]  # a stuck sensor, a gap, and a repeated column
    solution = gsp.inpaint(gsp.graphs.path(60), x, p=2, mu=1, loss="huber")
    assert solution.noise == pytest.approx([0.3] * 30, rel=0.15)


def test_denoise_and_inpaint_choose_the_same_mu(rng):
    path, x = gsp.graphs.path(200), np.sin(np.arange(200) / 20) + rng.normal(0, 0.1, 200)
    denoised, filled = (solve(path, x, p=2, noise=0.1) for solve in (gsp.denoise, gsp.inpaint))
    assert_close(denoised.signal, filled.signal, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("p", "coupled"), [(1, False), (2, False), (2, True)])
@pytest.mark.parametrize("is_given", [False, True])
def test_the_units_of_a_channel_do_not_matter(p, coupled, is_given, rng):
    truth = np.sin(np.arange(400)[:, None] / [20, 30])
    x, units = truth + rng.normal(0, 0.3, truth.shape), np.array([1, 1000])
    noise = 0.3 * units if is_given else "estimate"
    solution = gsp.denoise(gsp.graphs.path(400), x * units, p=p, noise=noise, coupled=coupled)
    assert np.std(solution.signal / units - truth, axis=0).max() < 0.14
    assert solution.noise == pytest.approx(0.3 * units, rel=0.25)


@pytest.mark.parametrize("n", [300, 1200])
def test_a_large_channel_does_not_keep_a_small_one_noisy(n, rng):
    path, truth = gsp.graphs.path(n), np.outer(np.sin(np.arange(n) / 20), [1, 1000])
    x = truth + rng.normal(0, 0.3, truth.shape)
    solution = gsp.denoise(path, x, p=2, noise=0.3)
    assert np.std(solution.signal - truth, axis=0)[0] < 0.11
    assert_close(gsp.denoise(path, x, p=2, mu=solution.mu).signal, solution.signal, 0)


def test_a_channel_without_noise_is_left_alone_beside_a_noisy_one(rng):
    truth = np.column_stack([np.repeat([0.0, 1.0], 50), np.zeros(100)])
    x = truth + [0, 1] * rng.normal(size=truth.shape)
    with pytest.warns(UserWarning, match="in channel 0, so no noise was found"):
        solution = gsp.denoise(gsp.graphs.path(100), x, p=2, noise="estimate")
    assert_close(solution.signal[:, 0], truth[:, 0], 0)
    assert np.std(solution.signal[:, 1]) < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", TRUTHS)
def test_spikes_are_left_out_and_nothing_else(name, seed, normalization):
    rng = np.random.default_rng(seed)
    truth = TRUTHS[name] * (np.sqrt(SENSORS.degrees / 4) if normalization == "symmetric" else 1)
    x = truth + rng.normal(0, 0.3, 1500)
    spikes = rng.choice([0, -10, 10], 1500, p=[0.98, 0.01, 0.01])
    options = {"p": 2, "noise": 0.3, "normalization": normalization}
    clean, spiky = (gsp.denoise(SENSORS, each, **options) for each in (x, x + spikes))
    assert not clean.spikes.any()
    assert spiky.spikes[spikes != 0].all()
    assert error(spiky, truth) < 1.06 * error(clean, truth)
    assert error(gsp.denoise(SENSORS, x + spikes, loss="squared", **options), truth) > 1


def test_the_corners_of_a_signal_with_little_noise_are_no_spikes(rng):
    x = TRUTHS["steps"] + rng.normal(0, 0.01, 1500)
    assert not gsp.denoise(SENSORS, x, p=2, noise=0.01).spikes.any()


def test_a_signal_without_noise_is_left_alone():
    step = np.repeat([0.0, 1.0], 50)
    with pytest.warns(UserWarning, match="no noise was found"):
        solution = gsp.denoise(gsp.graphs.path(100), step, p=2, noise="estimate")
    assert_close(solution.signal, step)
    assert (solution.mu, solution.noise) == (None, 0)


@pytest.mark.slow
def test_inpaint_denoises_and_fills_in_one_step(rng):
    truth = TRUTHS["waves"]
    x = np.where(rng.random(1500) < 0.3, np.nan, truth + rng.normal(0, 0.25, 1500))
    auto = gsp.inpaint(SENSORS, x, p=2, noise=0.25)
    best = least_error(lambda mu: gsp.inpaint(SENSORS, x, p=2, mu=mu), truth, auto.mu)
    assert error(auto, truth) <= 1.03 * best < error(gsp.inpaint(SENSORS, x, p=2), truth) / 2
    assert gsp.inpaint(SENSORS, x, p=2, mu="auto", noise=0.25).mu == auto.mu


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 2])
def test_hubers_loss_removes_spikes_that_squares_smear(p, rng):
    truth = TRUTHS["steps"]
    x = truth + rng.normal(0, 0.2, 1500) + rng.choice([0, -8, 8], 1500, p=[0.96, 0.02, 0.02])
    huber = gsp.denoise(SENSORS, x, p=p, noise="estimate", loss="huber")
    squares = least_error(lambda mu: gsp.denoise(SENSORS, x, p=p, mu=mu), truth, huber.mu)
    assert error(huber, truth) < min(0.15, squares / 2)


@pytest.mark.slow
@settings(max_examples=25)
@given(seeds, st.sampled_from([1, 1.5, 2, 3]), normalizations, st.booleans())
def test_hubers_minimum_is_that_of_cvxpy(seed, p, normalization, coupled):
    import cvxpy as cp

    rng = np.random.default_rng(seed)
    graph = gsp.Graph(random_graph(12, seed).adjacency + gsp.graphs.ring(12).adjacency)
    x, mu = rng.standard_t(1.5, (12, 2)), 10 ** rng.uniform(-1, 1, 12)
    x[rng.integers(12, size=3), rng.integers(2, size=3)] = np.nan
    options = {"p": p, "normalization": normalization, "coupled": coupled}
    solution = gsp.inpaint(graph, x, mu=mu, noise=0.4, loss="huber", **options)

    f = cp.Variable((12, 2))
    differences = incidence(graph, normalization, p) @ f
    lengths = cp.norm(differences, axis=1) if coupled else cp.abs(differences)
    weights = (mu * dense.parts(graph, p, normalization)[2])[:, None] * ~np.isnan(x)
    fidelity = cp.multiply(weights, cp.huber(f - np.nan_to_num(x), 1.345 * 0.4))
    problem = cp.Problem(cp.Minimize(cp.sum(cp.power(lengths, p)) + cp.sum(fidelity)))
    minimum = problem.solve(cp.CLARABEL)
    assert solution.objective - solution.gap <= minimum * (1 + 1e-7)
    assert solution.objective == pytest.approx(minimum, rel=2e-6)
    f.value = solution.signal
    assert problem.objective.value == pytest.approx(solution.objective, rel=1e-9)


@pytest.mark.parametrize("weight", [1e-8, 1e-80])
def test_hubers_equation_holds_at_a_light_leaf(weight, rng):
    graph, x = uneven.barbell_with_a_leaf(weight), rng.normal(0, 0.1, 41)
    x[[3, 40]] = 9
    options = {"p": 2, "mu": 1, "noise": 0.1, "loss": "huber", "normalization": "random_walk"}
    f = gsp.denoise(graph, x, **options).signal
    pull = np.clip(x - f, -0.1345, 0.1345)
    assert_close(gsp.laplacian(graph, normalization="random_walk") @ f, pull, 1e-2)


@given(seeds, st.sampled_from([2, 30]))
def test_a_mu_for_each_node_solves_its_linear_system(seed, decades):
    rng, path = np.random.default_rng(seed), gsp.graphs.path(10)
    x, mu = rng.normal(size=(10, 2)), 10 ** rng.uniform(-decades / 2, decades / 2, 10)
    mu[rng.integers(1, 10)], mu[0] = 0, 1
    matrix = gsp.laplacian(path, normalization="none").toarray() + np.diag(mu)
    scaling = 1 / matrix.diagonal()[:, None]
    solution = gsp.denoise(path, x, p=2, mu=dict(reversed(list(enumerate(mu)))))
    assert_close(
        solution.signal, np.linalg.solve(scaling * matrix, scaling * mu[:, None] * x), 1e-3
    )
    assert_close(solution.mu, mu)


def test_each_mu_sets_how_far_total_variation_moves_its_node():
    solution = gsp.denoise(gsp.graphs.path(2), [0, 1], p=1, mu=[2, 10], rtol=1e-10)
    assert_close(solution.signal, [1 / 4, 1 - 1 / 20], 1e-5)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"mu": "best"}, ValueError, "mu must be one of 'auto'"),
        ({"mu": [1, -1, 1]}, ValueError, "negative at node 1"),
        ({"mu": [0, 0, 0]}, ValueError, "no known value"),
        ({"mu": [1, 1]}, ValueError, "one row per node"),
        ({"mu": np.ones((3, 2))}, ValueError, "one for each node"),
        ({"mu": 1, "loss": "l1"}, ValueError, "loss must be one of"),
        ({"mu": "auto", "noise": 0}, ValueError, "noise must be positive"),
        ({"mu": "auto"}, TypeError, 'you can pass noise="estimate"'),
        ({"loss": "huber"}, TypeError, "either mu or noise"),
        ({"noise": "auto"}, ValueError, 'one for each channel, or "estimate"'),
        ({"noise": [1, 2]}, ValueError, r"1 channel, but noise has shape \(2,\)"),
        ({"noise": [-1]}, ValueError, "is not in channel 0"),
        ({"mu": 1, "noise": 1}, TypeError, "either mu or noise"),
    ],
)
def test_bad_options_are_named(options, kind, message):
    for solve in (gsp.denoise, gsp.inpaint):
        with pytest.raises(kind, match=message):
            solve(gsp.graphs.path(3), [1, 2, 4], p=2, **options)
