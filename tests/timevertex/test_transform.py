import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import spsolve

import gsp
from gsp import timevertex
from tests.support import assert_close, graphs, normalizations, seeds


def smooth(values, omega):
    """The inverse of I + L ⊗ I + 3 I ⊗ (the Laplacian of a path)."""
    return 1 / (1 + values + 3 * (2 - 2 * np.cos(omega)))


def smoothed(graph, x, normalization):
    in_time = gsp.laplacian(gsp.graphs.path(x.shape[1]), normalization="none")
    joint = sp.kronsum(3 * in_time, gsp.laplacian(graph, normalization=normalization))
    return spsolve(sp.csc_array(sp.eye_array(x.size) + joint), x.ravel()).reshape(x.shape)


@given(graphs, normalizations, st.integers(1, 9), seeds)
def test_the_transform_is_an_isometry_that_its_inverse_undoes(graph, normalization, n_times, seed):
    x = np.random.default_rng(seed).standard_normal((graph.n_nodes, n_times))
    spectrum = gsp.eigenpairs(graph, normalization=normalization)
    c = timevertex.transform(spectrum, x)
    measure = 1 if spectrum.measure is None else spectrum.measure
    assert (c**2).sum() == pytest.approx((measure * x.T**2).sum())
    assert_close(timevertex.inverse_transform(spectrum, c), x, 1e-9)


def test_a_standing_wave_has_one_coefficient():
    spectrum = gsp.eigenpairs(gsp.graphs.path(6), 4)
    wave = np.outer(spectrum.vectors[:, 2], np.cos(np.pi * 3 / 8 * (np.arange(8) + 0.5)))
    c = timevertex.transform(spectrum, wave.astype(np.float32))
    assert c.dtype == np.float32
    assert_close(c, 2 * np.outer(np.eye(4)[2], np.eye(8)[3]), 1e-6)


def test_a_filter_solves_the_system_on_the_product_graph(graph, normalization, rng):
    x = rng.standard_normal((graph.n_nodes, 7))
    filtered = timevertex.apply_filter(graph, x, smooth, normalization=normalization)
    assert_close(filtered, smoothed(graph, x, normalization), 1e-10)


@pytest.mark.parametrize("rtol", [1e-3, 1e-9])
def test_a_large_graph_meets_rtol(normalization, rtol, rng):
    graph, x = gsp.graphs.ring(600), rng.standard_normal((600, 5))
    filtered = timevertex.apply_filter(graph, x, smooth, rtol=rtol, normalization=normalization)
    assert np.linalg.norm(filtered - smoothed(graph, x, normalization)) < rtol * np.linalg.norm(x)


def test_an_ideal_filter_is_exact_or_warns(rng):
    graph, x = gsp.graphs.ring(501), rng.standard_normal((501, 2))
    spectrum = gsp.eigenpairs(graph)
    c = timevertex.transform(spectrum, x)
    c[:, 1] = c[spectrum.values > 0.5] = 0

    def ideal(values, omega):
        return (values <= 0.5) & (omega < 1)

    expected = timevertex.inverse_transform(spectrum, c)
    assert_close(timevertex.apply_filter(graph, x, ideal), expected, 1e-9)
    assert_close(timevertex.apply_filter(spectrum, x, ideal), expected, 1e-9)
    with pytest.warns(gsp.ConvergenceWarning, match="At 1 of 2 frequencies.*Smooth it"):
        timevertex.apply_filter(gsp.graphs.ring(5100), np.ones((5100, 2)), ideal)


@pytest.mark.parametrize("weight", [1, 1e-70])
def test_a_filter_is_right_at_a_node_of_tiny_degree(weight, karate, rng):
    edges = np.column_stack(sp.triu(karate.adjacency).nonzero())
    graph = gsp.Graph.from_edges([*edges.tolist(), (5, 34)], [1] * len(edges) + [weight])
    constant, x = np.full((35, 6), 20.0), rng.standard_normal((35, 6))
    assert_close(timevertex.apply_filter(graph, constant, smooth), constant, 1e-6)
    assert_close(timevertex.apply_filter(graph, x, smooth), smoothed(graph, x, "random_walk"), 1e-6)


def test_one_time_is_an_ordinary_signal(graph, rng):
    x = rng.standard_normal(graph.n_nodes).astype(np.float32)
    filtered = timevertex.apply_filter(graph, x, smooth)
    assert filtered.dtype == np.float32
    assert_close(filtered, gsp.apply_filter(graph, x, gsp.filters.pagerank(1)), 1e-5)


@pytest.mark.parametrize(
    ("response", "error", "message"),
    [
        (np.ones((3, 2)), TypeError, "function of λ and ω"),
        (gsp.filters.heat(1), TypeError, "function of λ and ω"),
        (lambda values, omega: 1 / omega, ValueError, "is inf at λ = 0, ω = 0"),
        (lambda values, omega: values[0], ValueError, "one gain for each pair"),
        (lambda values, omega: np.exp(1j * omega), TypeError, "complex"),
    ],
)
def test_bad_responses(response, error, message):
    with pytest.raises(error, match=message):
        timevertex.apply_filter(gsp.graphs.path(3), np.ones((3, 2)), response)


def test_a_graph_is_no_spectrum():
    with pytest.raises(TypeError, match="eigenpairs"):
        timevertex.transform(gsp.graphs.path(3), np.ones((3, 2)))
