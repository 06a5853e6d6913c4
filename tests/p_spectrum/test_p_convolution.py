"""The p-convolution, and Theorems 2 and 3 of Fu, Zhao and Bian: what holds, and what does not."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given

import gsp
from tests import dense
from tests.support import GRAPHS, assert_close, exponents, graphs, normalizations, path, seeds

X = np.sin(np.arange(34))


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.mark.parametrize("p", [1.5, 3])
def test_the_convolution_is_its_formula(p, normalization, rng):
    graph, x = GRAPHS["weighted"], rng.normal(size=(12, 2))
    spectrum = gsp.p_eigenpairs(graph, 3, p=p, normalization=normalization)
    u, nu = spectrum.vectors, dense.parts(graph, p, normalization)[2][:, None]
    frame = np.sign(u) * abs(u) ** (p - 1)
    expected = frame @ np.diag(np.exp(-spectrum.values)) @ frame.T @ (nu * x)
    assert_close(gsp.p_convolution(spectrum, x, lambda values: np.exp(-values)), expected)
    error = distance(nu**0.5 * (frame @ frame.T @ (nu * x)), nu**0.5 * x)
    assert spectrum.reconstruction_error(x) == pytest.approx(error)


@given(graphs, exponents.filter(lambda p: p >= 1.5), normalizations, seeds)
def test_the_polynomial_is_its_formula(graph, p, normalization, seed):
    x = np.random.default_rng(seed).normal(size=(graph.n_nodes, 2))
    once = dense.p_laplacian(graph, x, p, normalization)
    expected = 2 * x - once + 0.5 * dense.p_laplacian(graph, once, p, normalization)
    result = gsp.p_polynomial(graph, x, [2, -1, 0.5], p=p, normalization=normalization)
    assert_close(result, expected, 1e-7)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="coefficients must list"):
        gsp.p_polynomial(path(2), [1, 0], [], p=3)
    with pytest.raises(OverflowError, match="Rescale"):
        gsp.p_polynomial(path(2), [10, 0], np.ones(9), p=4)
    with pytest.raises(TypeError, match="must be the result of"):
        gsp.p_convolution(path(2), [1, 0], np.exp)


@pytest.mark.parametrize("p", [1, 1.5, 2])
@pytest.mark.parametrize("mu", [1e-3, 1, 100])
def test_theorem_2_up_to_p_2_a_step_gains_mu_times_its_square(karate, p, mu):
    def smoothed(f):
        squares = gsp.gradient(karate, f) ** 2 + 0.01**2
        return (squares ** (p / 2)).sum() / 2 + mu * ((f - X) ** 2).sum()

    states = [gsp.message_passing(karate, X, p=p, mu=mu, steps=k, eps=0.01) for k in range(8)]
    for before, after in pairwise(states):
        assert smoothed(before) - smoothed(after) >= mu * ((after - before) ** 2).sum() - 1e-13


@pytest.mark.parametrize("mu", [0.1, 1, 10])
def test_theorem_2_above_p_2_needs_a_large_mu_but_regularize_does_not(mu):
    edge, options = path(2), {"p": 4, "mu": mu}
    roots = np.roots([8, 0, 2 * mu, -2 * mu])  # the difference d minimises d⁴ + μ (1 - d)² / 2
    d = roots[np.isreal(roots)].real.item()
    best = np.array([1 + d, 1 - d]) / 2
    assert_close(gsp.regularize(edge, [1, 0], rtol=1e-13, **options).signal, best, 1e-6)
    states = [gsp.message_passing(edge, [1, 0], steps=k, eps=0, **options) for k in (500, 501, 502)]
    assert_close(states[0], states[2], 1e-9)
    if mu == 10:
        assert_close(states[0], best, 1e-9)
    else:
        assert distance(states[0], states[1]) > 0.1


def test_theorem_3_holds_at_p_2(graph, normalization, rng):
    x, theta = rng.normal(size=graph.n_nodes), [0.5, -1, 0.25]
    spectrum = gsp.p_eigenpairs(graph, len(x), p=2, normalization=normalization)
    assert spectrum.reconstruction_error(x) < 1e-12
    convolved = gsp.p_convolution(spectrum, x, np.polynomial.Polynomial(theta))
    assert_close(convolved, gsp.p_polynomial(graph, x, theta, p=2, normalization=normalization))


@pytest.mark.parametrize("p", [1.5, 2.5])
def test_theorem_3_fails_elsewhere_because_only_one_side_is_linear(p):
    graph, x = path(5), X[:5]
    spectrum = gsp.p_eigenpairs(graph, 5, p=p)
    assert spectrum.reconstruction_error(x) > 0.1
    convolved = [gsp.p_convolution(spectrum, t * x, lambda values: values) for t in (1, 4)]
    polynomial = [gsp.p_polynomial(graph, t * x, [0, 1], p=p) for t in (1, 4)]
    assert_close(convolved[1], 4 * convolved[0])
    assert_close(polynomial[1], 4 ** (p - 1) * polynomial[0])
    assert max(map(distance, convolved, polynomial)) > 0.25  # the factors above allow no less


@pytest.mark.parametrize("p", [1.5, 2, 2.5])
def test_theorem_3_with_frozen_weights_is_a_polynomial_in_the_step_not_the_laplacian(karate, p):
    weights, power = gsp.message_weights(karate, X, p=p, mu=0.1), np.linalg.matrix_power
    laplacian, kappa = gsp.frozen_laplacian(karate, X, p=p).toarray(), 0.2 / p
    root, f = karate.degrees**-0.5, X
    for _ in range(4):
        f = weights.alpha * root * (weights.M @ (root * f)) + weights.beta * X
    a = weights.alpha[:, None] * (np.diag(laplacian.diagonal()) - laplacian)
    assert_close(
        f, power(a, 4) @ X + sum(power(a, t) for t in range(4)) @ (kappa * weights.alpha * X)
    )
    krylov = np.column_stack([power(laplacian, t) @ X for t in range(5)])
    misfit = distance(krylov @ np.linalg.lstsq(krylov, f)[0], f)
    assert misfit < 1e-12 if p == 2 else misfit > 0.1


@pytest.mark.parametrize("p", [1.5, 2, 2.5, 4])
def test_theorem_3_at_the_solution_is_a_low_pass_filter_on_the_reweighted_graph(karate, p):
    x, kappa = np.c_[X, X[::-1]], 1 / p
    f = gsp.regularize(karate, x, p=p, mu=0.5, rtol=1e-13).signal
    laplacian = gsp.frozen_laplacian(karate, f, p=p, eps=0).toarray()
    assert_close(f, kappa * np.linalg.solve(laplacian + kappa * np.eye(34), x), 1e-5)
