import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings

import gsp
from gsp import filters
from tests.operators import KINDS
from tests.support import graphs

SENSORS = gsp.graphs.sensor(500)
X = np.random.default_rng(0).normal(size=(500, 3))


@pytest.mark.parametrize("x", [X, X[:, 0], 280 + X[:, 0], np.zeros(500)])
@pytest.mark.parametrize("normalization", ["random_walk", "symmetric"])
def test_a_heat_filter_has_its_own_response(normalization, x):
    def smooth(x):
        return gsp.apply_filter(SENSORS, x, filters.heat(2), normalization=normalization)

    measured = gsp.frequency_response(SENSORS, smooth, x, n_bands=12)
    expected = np.exp(-2 * measured.frequencies)
    assert measured.normalization == normalization
    np.testing.assert_allclose(measured.gain, expected, rtol=0.02)
    np.testing.assert_allclose(np.median(measured.node_gain, axis=0), expected, rtol=0.1)
    assert measured.leakage.max() < 0.01


@pytest.mark.parametrize("kind", ["mesh", "signed", "teleporting with masses"])
def test_an_operators_own_matrix_has_the_gain_lambda(kind):
    operator = KINDS[kind](60)
    measured = gsp.frequency_response(
        operator, lambda x: operator.matrix @ x / operator.mass, np.zeros(60)
    )
    known = ~np.isnan(measured.gain)
    width = measured.edges[1]
    np.testing.assert_allclose(measured.gain[known], measured.frequencies[known], atol=0.2 * width)


def test_a_pointwise_map_has_its_slope_at_each_node_and_leaks():
    ring, x = gsp.graphs.ring(300), 2 * X[:300, 0]
    measured = gsp.frequency_response(ring, np.tanh, x)
    slopes = 1 - np.tanh(x) ** 2
    np.testing.assert_allclose(measured.node_gain, np.tile(slopes[:, None], 16), atol=0.01)
    np.testing.assert_allclose(measured.gain, np.sqrt(np.mean(slopes**2)), rtol=0.1)
    # Random slopes keep their mean's share in the band, and spread the rest over the spectrum.
    spread = 1 - slopes.mean() ** 2 / np.mean(slopes**2)
    assert np.median(measured.leakage) == pytest.approx(0.9 * spread, abs=0.05)


def test_a_modulation_moves_all_energy_out_of_its_band():
    signs = (-1.0) ** np.arange(300)  # it takes λ to 2 - λ
    measured = gsp.frequency_response(gsp.graphs.ring(300), lambda x: signs * x, X[:300, 0])
    assert measured.leakage[np.r_[:6, 10:16]].min() > 0.99


def test_a_kink_at_zero_features_is_not_taken_for_a_response():
    measured = gsp.frequency_response(SENSORS, lambda x: x + abs(x), np.zeros(500), n_bands=4)
    np.testing.assert_allclose(measured.gain, 1, rtol=1e-6)
    assert measured.leakage.max() < 0.01


def test_the_gain_is_per_channel():
    measured = gsp.frequency_response(SENSORS, lambda x: np.tile(2 * x, 2), X)
    np.testing.assert_allclose(measured.gain, 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("network", "filled"), [(nx.star_graph(200), [0, 8, 15]), (nx.complete_graph(9), [0, 15])]
)
def test_a_band_without_eigenvalues_is_empty(network, filled):
    graph = gsp.Graph.from_networkx(network)
    measured = gsp.frequency_response(graph, lambda x: 3 * x, np.ones(graph.n_nodes))
    for values in (measured.gain, measured.leakage, measured.node_gain[0]):
        assert np.flatnonzero(~np.isnan(values)).tolist() == filled
    assert f"{16 - len(filled)} empty" in repr(pickle.loads(pickle.dumps(measured)))


@settings(max_examples=15)
@given(graphs)
def test_every_band_with_an_eigenvalue_is_measured(graph):
    measured = gsp.frequency_response(graph, lambda x: -x, np.ones(graph.n_nodes), n_bands=6)
    values = gsp.eigenpairs(graph).values
    counts, _ = np.histogram(np.clip(values, 0, measured.edges[-1]), measured.edges)
    np.testing.assert_allclose(measured.gain[counts > 0], 1, rtol=1e-6)


def test_the_input_is_safe_from_the_function():
    x = X.copy()
    measured = gsp.frequency_response(SENSORS, lambda x: np.multiply(x, 2, out=x), x, n_bands=2)
    np.testing.assert_allclose(measured.gain, 2, rtol=1e-6)
    np.testing.assert_array_equal(x, X)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (3, {}, "must map a signal"),
        (lambda x: x[:5], {}, r"function\(x\) must have one row per node"),
        (lambda x: x * np.nan, {}, r"function\(x\) must be finite"),
        (lambda x: x + np.random.default_rng().random(), {}, "different outputs"),
        (np.sin, {"n_bands": 1}, "n_bands must be at least 2"),
        (np.sin, {"n_bands": 10**6}, "n_bands must be at most"),
    ],
)
def test_bad_input_is_named(function, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gsp.frequency_response(SENSORS, function, X, **options)
