import re
import tracemalloc
from itertools import product

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import gsp
from gsp import filters
from tests.filters.support import relative_error
from tests.support import assert_close, graphs, normalizations, public_dataset, seeds

METHODS = ["auto", "chebyshev", "lanczos", "exact"]
SMOOTH = [
    filters.heat(1),
    filters.heat(100),
    filters.pagerank(0.05),
    filters.polynomial([1, -2, 0.5]),
    filters.gcn(),
    filters.sgc(3),
    filters.appnp(),
]
WALK = {"normalization": "random_walk"}
SENSORS = gsp.graphs.sensor(400)


@given(graphs, st.sampled_from(SMOOTH), st.sampled_from(METHODS), normalizations, seeds)
def test_any_graph_meets_the_tolerance(graph, response, method, normalization, seed):
    x = np.random.default_rng(seed).normal(size=(graph.n_nodes, 2))
    y = gsp.apply_filter(graph, x, response, rtol=1e-8, method=method, normalization=normalization)
    assert relative_error(y, graph, x, response, normalization) <= 1e-8


@pytest.mark.slow
@pytest.mark.parametrize("name", ["minnesota", "airfoil", "cora"])
def test_real_graphs_meet_the_tolerance(name, rng):
    graph = public_dataset(name).graph
    x, bound = rng.normal(size=graph.n_nodes), gsp.spectral_bound(graph)
    hats, meyer = filters.mexican_hat(4, bound=bound), filters.meyer(4, bound=bound)
    methods = ["chebyshev", "lanczos"]
    for response, method, rtol in product([*SMOOTH, *hats, meyer[1]], methods, [1e-3, 1e-6, 1e-10]):
        y = gsp.apply_filter(graph, x, response, rtol=rtol, method=method, **WALK)
        assert relative_error(y, graph, x, response) <= rtol, (response, method)
    for bank in [hats, meyer]:
        for rtol in [1e-3, 1e-6, 1e-10]:
            options = {"rtol": rtol, "method": "chebyshev"}
            y = gsp.invert_bank(graph, gsp.apply_bank(graph, x, bank, **options), bank, **options)
            assert relative_error(y, graph, x, np.ones_like) <= rtol


def test_every_number_of_channels(rng):
    for channels in [*range(1, 21), 32, 33, 36]:
        x, bank = rng.normal(size=(400, channels)), SMOOTH[:2]
        y = gsp.apply_filter(SENSORS, x, bank[0], method="chebyshev")
        assert relative_error(y, SENSORS, x, bank[0]) <= 1e-6
        for y, response in zip(gsp.apply_bank(SENSORS, x, bank, order=60), bank, strict=True):
            assert relative_error(y, SENSORS, x, response) <= 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_long_diffusion_is_right(method):
    path = gsp.graphs.path(50)
    options = {"method": method, "normalization": "none", "rtol": 1e-9}
    y = gsp.apply_filter(path, path.impulse(0), filters.heat(200), **options)
    assert y[0] == pytest.approx(0.03988207, abs=1e-8)


def test_lanczos_does_not_stop_while_its_iterates_are_all_zero():
    x, heat = SENSORS.impulse(0), filters.heat(1e5)
    y = gsp.apply_filter(SENSORS, x, heat, method="lanczos")
    assert relative_error(y, SENSORS, x, heat) <= 1e-6 < np.linalg.norm(y)


@pytest.mark.parametrize("method", ["auto", "lanczos"])
def test_too_low_an_order_reports_its_error(method):
    path, heat = gsp.graphs.path(50), filters.heat(200)
    options = {"order": 30, "method": method, "normalization": "none"}
    with pytest.warns(gsp.ConvergenceWarning, match="Leave out order") as caught:
        y = gsp.apply_filter(path, path.impulse(0), heat, **options)
    reported = float(re.search(r"up to (\S+),", str(caught[0].message))[1])
    assert 1e-3 < relative_error(y, path, path.impulse(0), heat, "none") <= reported < 0.5


@pytest.mark.parametrize("order", [0, 1, 4])
@pytest.mark.parametrize("method", ["auto", "chebyshev", "lanczos"])
def test_a_fixed_order_reaches_that_many_hops(method, order):
    path = gsp.graphs.path(20)
    y = gsp.apply_filter(path, path.impulse(9), np.exp, order=order, rtol=None, method=method)
    assert np.flatnonzero(y).tolist() == list(range(9 - order, 10 + order))


@pytest.mark.parametrize("method", METHODS)
def test_a_krylov_space_may_end(method):
    k5 = gsp.Graph.from_networkx(nx.complete_graph(5))
    x = np.column_stack([k5.impulse(0), np.ones(5), np.zeros(5)])
    expected = np.column_stack([[0.20539036] + [0.19865241] * 4, np.ones(5), np.zeros(5)])
    options = {"method": method, "normalization": "none", "rtol": 1e-9}
    for columns in [0, 1, 2, slice(None)]:
        y = gsp.apply_filter(k5, x[:, columns], filters.heat(1), **options)
        assert_close(y, expected[:, columns], 5e-8)


@pytest.mark.parametrize(
    "response", [filters.lowpass(0.5), filters.bandpass(0.3, 0.9), lambda v: v > 1.1, np.cbrt]
)
def test_a_rough_response_is_exact_on_a_small_graph(response, rng):
    x = rng.normal(size=400)
    error = relative_error(gsp.apply_filter(SENSORS, x, response), SENSORS, x, response)
    assert error < (1e-6 if response is np.cbrt else 1e-12)


def test_a_jump_reports_the_error_reached_on_a_large_graph(rng):
    ring, x = gsp.graphs.ring(6000), rng.normal(size=6000)
    exact = np.fft.ifft((1 - np.cos(2 * np.pi * np.fft.fftfreq(6000)) <= 0.4) * np.fft.fft(x)).real
    with pytest.warns(gsp.ConvergenceWarning, match="Smooth it") as caught:
        y = gsp.apply_filter(ring, x, filters.lowpass(0.4))
    reported = float(re.search(r"about (\S+)", str(caught[0].message))[1])
    assert 0.5 < reported / (np.linalg.norm(y - exact) / np.linalg.norm(x)) < 2
    with pytest.warns(gsp.ConvergenceWarning, match="Smooth it"):
        gsp.apply_filter(ring, x, filters.lowpass(0.4), method="lanczos")


def test_a_band_between_all_samples_is_not_overlooked(rng):
    star, x = gsp.Graph.from_networkx(nx.star_graph(6)).with_self_loops(), rng.normal(size=7)
    band = filters.bandpass(0.5, 0.5)
    expected = np.r_[0, x[1:] - x[1:].mean()]
    assert_close(gsp.apply_filter(star, x, band), expected)
    assert_close(gsp.apply_filter(star, x, band, method="lanczos"), expected)
    with pytest.warns(gsp.ConvergenceWarning):
        gsp.apply_filter(star, x, band, method="chebyshev")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_do_not_matter(method, scale, rng):
    scaled, x = gsp.Graph(scale * SENSORS.adjacency), rng.normal(size=400)
    options = {"method": method, "normalization": "none"}
    y = gsp.apply_filter(scaled, x / scale, filters.heat(2 / scale), **options)
    assert relative_error(y * scale, SENSORS, x, filters.heat(2), "none") <= 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_empty_graphs_and_signals(method):
    for n in [0, 1, 400]:
        dust = gsp.Graph(sp.csr_array((n, n)))
        assert_close(gsp.apply_filter(dust, np.ones(n), np.cos, method=method), np.ones(n))
    assert gsp.apply_filter(SENSORS, np.ones((400, 0)), np.cos, method=method).shape == (400, 0)
    assert not gsp.apply_filter(SENSORS, np.ones(400), lambda v: 0, method=method).any()


def test_float32_stays_float32_and_says_what_it_cannot_hold(normalization, rng):
    x = rng.normal(size=400).astype(np.float32)
    x.flags.writeable = False
    y = gsp.apply_filter(SENSORS, x, np.cos, normalization=normalization)
    assert y.dtype == np.float32
    assert relative_error(y, SENSORS, x, np.cos, normalization) <= 1e-6
    with pytest.warns(gsp.ConvergenceWarning, match="precision of float32"):
        gsp.apply_filter(SENSORS, x, np.cos, rtol=1e-10)


def test_threads_do_not_change_the_result(rng):
    grid, x, results = gsp.graphs.grid(160), rng.normal(size=(160**2, 2)), []
    bank = filters.mexican_hat(3, bound=2)
    for threads in [1, 3]:
        gsp.set_num_threads(threads)
        bands = gsp.apply_bank(grid, x, bank, order=5, rtol=None)
        results.append(gsp.invert_bank(grid, bands, bank, order=5, rtol=None))
    gsp.set_num_threads(None)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("method", ["auto", "lanczos"])
def test_memory_does_not_grow_with_the_order(method):
    ring = gsp.graphs.ring(100_000)
    x = gsp.apply_filter(ring, ring.impulse(0), filters.heat(1), method=method)
    tracemalloc.start()
    gsp.apply_filter(ring, x, filters.heat(1000), method=method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * x.nbytes


def test_the_exact_method_refuses_a_huge_graph(monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**30)
    with pytest.raises(MemoryError, match='method="auto"'):
        gsp.apply_filter(gsp.graphs.path(50_000), np.ones(50_000), np.cos, method="exact")


@given(graphs, st.sampled_from(METHODS))
def test_a_low_pass_filter_keeps_a_constant(graph, method):
    constant = np.full(graph.n_nodes, 20.0)
    for response in [filters.heat(5), filters.pagerank(0.1), filters.meyer(3)[0]]:
        y = gsp.apply_filter(graph, constant, response, method=method, rtol=1e-8)
        assert_close(y, constant, 1e-6)


@pytest.mark.slow
def test_smoothing_does_not_depend_on_the_zero_of_the_scale():
    molene = public_dataset("molene")
    kelvin = molene.features
    smooth = gsp.apply_filter(molene.graph, kelvin, filters.heat(1), rtol=1e-9)
    celsius = gsp.apply_filter(molene.graph, kelvin - 273.15, filters.heat(1), rtol=1e-9)
    np.testing.assert_allclose(smooth, celsius + 273.15, atol=1e-5)
    assert np.sqrt(np.mean((smooth - kelvin) ** 2)) < 1


def test_a_spectrum_serves_in_place_of_its_graph(karate, normalization, rng):
    x, bank = rng.normal(size=(34, 2)), filters.mexican_hat(4)
    spectrum = gsp.eigenpairs(karate, normalization=normalization)
    bands = gsp.apply_bank(spectrum, x, bank)
    assert_close(bands, gsp.apply_bank(karate, x, bank, normalization=normalization), 1e-6)
    assert_close(gsp.invert_bank(spectrum, bands, bank), x, 1e-10)
    lowest = spectrum[:5]
    assert_close(gsp.apply_filter(lowest, x, np.cos), lowest.filter(x, np.cos))
    with pytest.raises(ValueError, match="Spectrum is used as it is"):
        gsp.apply_filter(spectrum, x, np.cos, normalization=normalization)
    with pytest.raises(ValueError, match="without a polynomial"):
        gsp.apply_filter(spectrum, x, np.cos, order=3)


@pytest.mark.parametrize(
    ("response", "options", "error", "message"),
    [
        ([np.cos], {}, TypeError, "apply_bank"),
        (np.log, {}, ValueError, "is -inf at λ = 0"),
        (lambda v: v[:2], {}, ValueError, "one gain per eigenvalue"),
        (lambda v: 1j * v, {}, TypeError, "complex"),
        (np.cos, {"method": "fast"}, ValueError, "method must be one of"),
        (np.cos, {"rtol": 0}, ValueError, "rtol must be at least"),
        (np.cos, {"rtol": None}, ValueError, "Give rtol"),
        (np.cos, {"order": -1}, ValueError, "order must be at least 0"),
        (np.cos, {"order": 3, "method": "exact"}, ValueError, "uses no polynomial"),
        (np.cos, {"normalization": "rw"}, ValueError, "normalization must be one of"),
    ],
)
def test_bad_input_is_named(response, options, error, message):
    with pytest.raises(error, match=message):
        gsp.apply_filter(SENSORS, np.ones(400), response, **options)
