from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given

import gsp
from tests import dense
from tests.support import assert_close, exponents, graphs, path, random_graph, seeds


@pytest.mark.parametrize("p", [1, 1.3, 1.5, 2, 2.5, 3, 4])
def test_steps_and_weights_equal_the_dense_formulas(graph, p, rng):
    x, options = rng.normal(size=(graph.n_nodes, 3)), {"p": p, "mu": 0.3, "eps": 0.01}
    expected = dense.message_passing(graph, x, steps=3, **options)
    assert_close(gsp.message_passing(graph, x, steps=3, **options), expected)
    weights = gsp.message_weights(graph, x, **options)
    ours = weights.M.toarray(), weights.alpha, weights.beta
    for result, expected in zip(ours, dense.message_weights(graph, x, **options), strict=True):
        assert_close(result, expected)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_every_number_of_channels(dtype, rtol, rng):
    graph, options = random_graph(40, loops=True), {"p": 1.5, "mu": 1, "steps": 2, "eps": 0.1}
    for channels in [(), *((c,) for c in range(41))]:
        x = rng.normal(size=(40, *channels)).astype(dtype)
        result = gsp.message_passing(graph, x, **options)
        assert result.dtype == dtype
        assert_close(result, dense.message_passing(graph, x, **options), rtol)


def test_beta_is_two_mu_over_p_times_alpha():
    assert_close(gsp.message_passing(path(2), [1, 0], p=2, mu=1, steps=1), [0.5, 0.5])
    assert_close(gsp.message_passing(path(2), [1, 0], p=2, mu=1, steps=60), [2 / 3, 1 / 3])


def test_at_p_2_the_limit_is_personalised_pagerank(graph, rng):
    x, mu = rng.normal(size=(graph.n_nodes, 2)), 0.2
    expected = mu * np.linalg.solve(gsp.laplacian(graph).toarray() + mu * np.eye(len(x)), x)
    assert_close(gsp.message_passing(graph, x, p=2, mu=mu, steps=300), expected)


@pytest.mark.parametrize("p", [1, 1.5, 2])
def test_up_to_p_2_each_step_lowers_the_smoothed_objective(karate, p):
    x, mu, eps = np.sin(np.arange(34)), 0.5, 0.01

    def objective(f):
        smoothed = np.hypot(gsp.gradient(karate, f), eps)
        return (smoothed**p).sum() / 2 + mu * ((f - x) ** 2).sum()

    states = [gsp.message_passing(karate, x, p=p, mu=mu, steps=k, eps=eps) for k in range(12)]
    for before, after in pairwise(states):
        assert objective(after) <= objective(before) - mu * ((after - before) ** 2).sum()


@pytest.mark.parametrize(("p", "optimum"), [(1.5, 6.53492362), (2, 4.83971817), (2.5, 3.67412926)])
def test_the_limit_minimises_the_regularised_objective(karate, p, optimum):
    x = np.sin(np.arange(34))
    f = gsp.message_passing(karate, x, p=p, mu=0.5, steps=2000, eps=1e-9)
    assert gsp.variation(karate, f, p=p) + 0.5 * ((f - x) ** 2).sum() == pytest.approx(optimum)


@pytest.mark.parametrize(("dtype", "t", "rtol"), [("f8", 1e-170, 1e-12), ("f4", 1e25, 1e-5)])
def test_the_default_eps_follows_the_scale_of_the_signal(graph, dtype, t, rtol, rng):
    x = rng.normal(size=(graph.n_nodes, 2))
    scaled = gsp.message_passing(graph, (t * x).astype(dtype), p=1.5, mu=t**-0.5, steps=3)
    assert_close(scaled, t * gsp.message_passing(graph, x, p=1.5, mu=1, steps=3), rtol)


@pytest.mark.parametrize(
    ("dtype", "decades", "rtol"), [("f4", 14, 1e-5), ("f4", 100, 1e-5), ("f8", 300, 1e-12)]
)
def test_weights_of_any_size(dtype, decades, rtol, rng):
    graph, x = (
        random_graph(60, density=0.03, decades=decades),
        rng.normal(size=(60, 2)).astype(dtype),
    )
    options = {"p": 1.5, "mu": 0.3, "steps": 2, "eps": 0.01}
    result = gsp.message_passing(graph, x, **options)
    assert result.dtype == dtype
    assert_close(result, dense.message_passing(graph, x, **options), rtol)


def test_the_default_eps(karate, rng):
    x = rng.normal(size=34)
    rms = np.sqrt(np.mean(gsp.gradient(karate, x) ** 2))
    assert gsp.message_weights(karate, x, p=1, mu=1).eps == pytest.approx(1e-4 * rms)
    assert gsp.message_weights(karate, 0 * x, p=1, mu=1).eps == 1e-4


@pytest.mark.parametrize("p", [1, 1.5, 4])
@pytest.mark.parametrize("level", [0, 1e-200, 1])
def test_a_signal_without_gradient_is_a_fixed_point(karate, p, level):
    x = level * np.sqrt(karate.degrees)
    assert_close(gsp.message_passing(karate, x, p=p, mu=1, steps=3), x)


@given(graphs, exponents, seeds)
def test_the_frozen_laplacian_is_the_p_laplacian_at_its_signal(graph, p, seed):
    x = np.random.default_rng(seed).normal(size=(graph.n_nodes, 2))
    frozen = gsp.frozen_laplacian(graph, x, p=p, eps=0).toarray()
    assert_close(frozen @ x, dense.p_laplacian(graph, x, p), 1e-10)
    np.testing.assert_array_equal(frozen, frozen.T)
    assert np.linalg.eigvalsh(frozen)[0] >= -1e-13 * abs(frozen).max()


@pytest.mark.parametrize("n", [0, 1])
def test_without_edges_the_signal_stays(n):
    graph, x = gsp.Graph(np.zeros((n, n))), np.full(n, 3.0)
    assert_close(gsp.message_passing(graph, x, p=1.5, mu=1, steps=2), x)
    assert_close(gsp.message_weights(graph, x, p=1.5, mu=1).beta, np.ones(n))
    assert gsp.frozen_laplacian(graph, x, p=1.5).shape == (n, n)


def test_zero_steps_return_a_copy():
    x = np.array([1.0, 2.0])
    result = gsp.message_passing(path(2), x, p=2, mu=1, steps=0)
    assert_close(result, x, 0)
    assert not np.shares_memory(result, x)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"p": 0.9}, "p must be at least 1"),
        ({"mu": 0}, "mu must be positive"),
        ({"mu": np.nan}, "mu must be finite"),
        ({"steps": -1}, "steps must be at least 0"),
        ({"steps": 1.5}, "steps must be an integer"),
        ({"eps": -1}, "eps must be at least 0"),
        ({"eps": 0}, r"edge \(0, 1\) has an infinite weight"),
    ],
)
def test_bad_options_are_refused(option, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gsp.message_passing(path(2), [1, 1], **{"p": 1.5, "mu": 1, "steps": 1, **option})
