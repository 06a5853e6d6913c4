import pickle

import numpy as np
import pytest
from hypothesis import given

import gsp
from gsp import timevertex
from tests.support import assert_close, graphs, normalizations, seeds


@pytest.mark.parametrize("n", [100, pytest.param(6000, marks=pytest.mark.slow)])
def test_the_power_of_filtered_noise_is_the_squared_response(n, rng):
    graph = gsp.graphs.sensor(n)
    relative_degrees = graph.degrees / graph.degrees.mean()
    white = rng.standard_normal((n, 200_000 // n)) / np.sqrt(relative_degrees)[:, None]
    x = gsp.apply_filter(graph, white, gsp.filters.heat(2)) + 1e3
    power = pickle.loads(pickle.dumps(gsp.power_spectrum(graph, x)))
    values = np.linspace(0.1, 1.4, 12)
    np.testing.assert_allclose(power(values), np.exp(-4 * values), rtol=0.15)
    gsp.apply_filter(graph, x[:, 0], lambda v: power(v) / (power(v) + 0.1))  # warns if it is rough


@pytest.mark.parametrize("n", [300, 1200])
def test_white_noise_has_its_variance_at_every_frequency(n, normalization, rng):
    x = 3e100 * rng.standard_normal((n, 100))
    power = gsp.power_spectrum(gsp.graphs.grid(15, n // 15), x, normalization=normalization)
    values = np.array([1, 4, 7]) / (1 if normalization == "none" else 4)
    np.testing.assert_allclose(power(values), 9e200, rtol=0.2)


@given(graphs, normalizations, seeds)
def test_one_signal_on_any_graph_gives_a_finite_power(graph, normalization, seed):
    x = (seed % 4) * np.random.default_rng(seed).standard_normal(graph.n_nodes)
    power = gsp.power_spectrum(graph, x, normalization=normalization)
    values = gsp.eigenpairs(graph, normalization=normalization).values
    assert np.isfinite(power(values)).all()
    assert (power(values) > 0).all() == x.any()


@pytest.mark.parametrize("n", [200, 1200])
def test_the_periodogram_peaks_at_a_wave(n):
    wave = np.cos(2 * np.pi * np.arange(n)[:, None] / 4)
    values, _, power = timevertex.periodogram(gsp.graphs.ring(n), wave)
    assert values[power.argmax()] == pytest.approx(1, abs=0.03)


def test_surrogates_keep_the_periodogram_and_the_mean(graph, normalization, rng):
    x = rng.standard_normal((graph.n_nodes, 2))
    fakes = gsp.surrogates(graph, x, 6, normalization=normalization)
    spectrum = gsp.eigenpairs(graph, normalization=normalization)
    c = spectrum.transform(x)
    for fake in map(spectrum.transform, fakes):
        assert_close(abs(fake), abs(c), 1e-9)
        assert_close(fake.T @ fake, c.T @ c, 1e-9)
        assert_close(fake[spectrum.values == 0], c[spectrum.values == 0], 1e-9)
    assert fakes.std(axis=0).max() > 0.1
    assert_close(gsp.surrogates(graph, x[:, 0], 6, normalization=normalization), fakes[..., 0])


def test_surrogates_tell_a_local_peak_from_a_stationary_signal():
    graph = gsp.graphs.sensor(80)
    x = graph.impulse(5)
    energies = graph.degrees * gsp.surrogates(graph, x, 50) ** 2
    assert energies.max() < 0.81 * graph.degrees[5]


def test_a_constant_is_its_own_surrogate(karate):
    assert_close(gsp.surrogates(karate, np.full(34, 20.0), 3), np.full((3, 34), 20.0))
