import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsp
from gsp import filters
from tests.filters.support import relative_error
from tests.support import assert_close, graphs, normalizations, seeds

BANKS = [filters.mexican_hat, filters.meyer, filters.itersine]
P8 = gsp.graphs.path(8)


@pytest.mark.parametrize("shape", [(8,), (8, 1), (8, 2), (8, 3), (8, 4)])
def test_shapes_are_never_guessed(shape, rng):
    x, bank = rng.normal(size=shape), filters.mexican_hat(3, bound=2)
    bands = gsp.apply_bank(P8, x, bank)
    assert bands.shape == (3, *shape)
    assert max(relative_error(y, P8, x, g) for y, g in zip(bands, bank, strict=True)) <= 1e-6
    assert_close(gsp.invert_bank(P8, bands, bank), x, 1e-6)
    with pytest.raises(ValueError, match=r"shape \(3, 8\) or \(3, 8, channels\)"):
        gsp.invert_bank(P8, bands.swapaxes(0, 1), bank)


@settings(max_examples=15)
@given(graphs, st.sampled_from(BANKS), st.integers(3, 6), normalizations, seeds)
def test_any_graph_makes_the_round_trip(graph, make, n, normalization, seed):
    x = np.random.default_rng(seed).normal(size=graph.n_nodes)
    bank = make(n)
    options = {"rtol": 1e-3, "method": "chebyshev", "normalization": normalization}
    y = gsp.invert_bank(graph, gsp.apply_bank(graph, x, bank, **options), bank, **options)
    assert relative_error(y, graph, x, np.ones_like, normalization) <= 1e-3


@pytest.mark.parametrize("method", ["auto", "chebyshev", "lanczos", "exact"])
@pytest.mark.parametrize("make", BANKS)
def test_each_method_makes_the_round_trip(make, method, rng):
    graph, x = gsp.graphs.sensor(320), rng.normal(size=320)
    bank, options = make(4, bound=gsp.spectral_bound(graph)), {"rtol": 1e-5, "method": method}
    y = gsp.invert_bank(graph, gsp.apply_bank(graph, x, bank, **options), bank, **options)
    assert relative_error(y, graph, x, np.ones_like) <= 1e-5


def test_an_ill_conditioned_bank_is_inverted_as_far_as_precision_allows(rng):
    graph, x, blur = gsp.graphs.ring(2000), rng.normal(size=2000), [filters.heat(4)]
    blurred = gsp.apply_bank(graph, x, blur)
    assert np.linalg.norm(gsp.invert_bank(graph, blurred, blur) - x) <= 1e-6 * np.linalg.norm(x)
    with pytest.warns(gsp.ConvergenceWarning, match="precision of float32"):
        gsp.invert_bank(graph, blurred.astype(np.float32), blur)


def test_the_inverse_solves_least_squares(rng):
    bank, noise = filters.mexican_hat(3, bound=2), rng.normal(size=(3, 8))
    root = np.tile(np.sqrt(P8.degrees), 3)  # the squares are weighted by degree
    analysis = gsp.apply_bank(P8, np.eye(8), bank, method="exact").reshape(24, 8)
    expected = np.linalg.lstsq(root[:, None] * analysis, root * noise.ravel())[0]
    assert_close(gsp.invert_bank(P8, noise, bank, rtol=1e-10, method="chebyshev"), expected, 1e-9)


def test_ideal_bands_split_a_signal_even_at_an_eigenvalue(karate, rng):
    x, bank = rng.normal(size=34), [filters.lowpass(1), filters.highpass(1)]
    bands = gsp.apply_bank(karate, x, bank)
    spectrum = gsp.eigenpairs(karate, normalization="random_walk")
    assert_close(bands[0], spectrum.filter(x, lambda values: values < 1.001))
    assert_close(gsp.invert_bank(karate, bands, bank), x)


@pytest.mark.parametrize(
    "bank",
    [
        filters.itersine(4)[:-1],
        filters.meyer(4, bound=2)[1:],
        [filters.lowpass(0.7), filters.highpass(0.700001)],
        [lambda values: values - 0.777],
        [np.zeros_like],
    ],
)
def test_a_bank_with_a_gap_is_not_inverted(bank):
    with pytest.raises(ValueError, match="misses the frequencies near"):
        gsp.invert_bank(P8, np.ones((len(bank), 8)), bank)


@pytest.mark.parametrize(
    "bank",
    [
        filters.meyer(4),
        filters.itersine(4),
        filters.tight_frame(filters.mexican_hat(4), energy=1),
        filters.tight_frame([filters.jackson(filters.lowpass(0.5), 20)], energy=1.01),
    ],
)
def test_a_bank_takes_its_bound_from_the_graph(bank, karate, normalization):
    bank = pickle.loads(pickle.dumps(bank))
    spectrum = gsp.eigenpairs(karate, normalization=normalization)
    bands = gsp.apply_bank(karate, spectrum.vectors, bank, normalization=normalization)
    kept = sum(np.sum(spectrum.transform(band) ** 2, axis=0) for band in bands)
    lower, upper = filters.frame_bounds(karate, bank, normalization=normalization)
    assert_close(kept, np.full(34, upper), 1e-6)
    assert 1 - 1e-9 < lower <= upper < 1.02
    with pytest.raises(ValueError, match="takes its bound from a graph"):
        bank[0](spectrum.values)


def test_a_bound_below_the_spectrum_is_refused():
    short, options = filters.meyer(3, bound=2), {"normalization": "none"}
    for call in [
        lambda: gsp.apply_bank(P8, np.ones(8), short, **options),
        lambda: gsp.apply_filter(P8, np.ones(8), 2 * short[2], **options),
        lambda: gsp.invert_bank(P8, np.ones((3, 8)), short, **options),
    ]:
        with pytest.raises(ValueError, match=r"up to 2, but they reach 3\.8.*Leave out bound"):
            call()
    graph = gsp.graphs.sensor(320)
    top = gsp.eigenpairs(graph, 1, which="largest").values[0]
    gsp.apply_bank(graph, np.ones(320), filters.meyer(3, bound=top))


@pytest.mark.parametrize("make", BANKS)
def test_frame_bounds_enclose_the_singular_values(make):
    path, bank = gsp.graphs.path(200), make(5, bound=2)
    root = np.sqrt(path.degrees)
    analysis = root[:, None] * gsp.apply_bank(path, np.diag(1 / root), bank, method="exact")
    energies = np.linalg.svdvals(analysis.reshape(-1, 200)) ** 2
    lower, upper = filters.frame_bounds(path, bank)
    assert lower - 1e-12 <= energies.min() < 1.01 * lower
    assert upper + 1e-12 >= energies.max() > 0.99 * upper
    assert make is filters.mexican_hat or (lower, upper) == pytest.approx((1, 1))


def test_network_responses_are_their_layers(karate, rng):
    graph, x = karate.with_self_loops(), rng.normal(size=34)
    s, z = gsp.affinity(graph), x
    for _ in range(10):
        z = 0.9 * s @ z + 0.1 * x
    bank = [filters.gcn(), filters.sgc(), filters.appnp()]
    assert_close(gsp.apply_bank(graph, x, bank, rtol=1e-12), [s @ x, s @ (s @ x), z])
    assert_close(gsp.apply_filter(graph, x, 1 - filters.gcn(), rtol=1e-12), x - s @ x)


def test_each_response_of_a_mixed_bank_keeps_its_own_laplacian(karate):
    ones, bank = np.ones(34), [filters.gcn(), filters.heat(1)]
    for graph in karate, gsp.eigenpairs(karate):
        bands = gsp.apply_bank(graph, ones, bank)
        assert_close(bands, [gsp.affinity(karate) @ ones, ones], 1e-6)
        with pytest.raises(ValueError, match="Give one normalization"):
            gsp.invert_bank(graph, bands, bank)


def test_responses_combine_by_arithmetic(karate, rng):
    a, b, values = filters.heat(5), filters.highpass(0.1), np.linspace(0, 2, 41)
    combined = (np.float64(2) * a + 1) * b - a**2 / 4 + -a / (1 + a) * np.cos
    g, h = np.exp(-5 * values), values > 0.1
    expected = (2 * g + 1) * h - g**2 / 4 - g / (1 + g) * np.cos(values)
    assert_close(pickle.loads(pickle.dumps(combined))(values), expected)
    assert repr((1 - a) * b) == "(1 - heat(t=5)) * highpass(0.1)"
    x = rng.normal(size=34)
    in_turn = gsp.apply_filter(karate, gsp.apply_filter(karate, x, a, rtol=1e-12), b)
    assert_close(gsp.apply_filter(karate, x, a * b), in_turn, 1e-10)
    assert_close(gsp.apply_filter(karate, x, sum(g**2 for g in filters.meyer(4))), x, 1e-6)
    with pytest.raises(TypeError, match="unsupported operand"):
        a + "1"


def test_responses_have_labels_and_can_be_pickled():
    responses = [filters.heat(2), filters.bandpass(0.5, 1), filters.meyer(3, bound=2)[1]]
    assert repr(responses) == "[heat(t=2), bandpass(0.5, 1), meyer[1]]"
    for copy, response in zip(pickle.loads(pickle.dumps(responses)), responses, strict=True):
        assert copy(0.7) == response(0.7) > 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: filters.heat(-1), "t must be at least 0"),
        (lambda: filters.pagerank(0), "mu must be positive"),
        (lambda: filters.bandpass(1, 0.5), "high must be at least 1"),
        (lambda: filters.polynomial([]), "one number per power"),
        (lambda: filters.meyer(1, bound=2), "n must be at least 2"),
        (lambda: gsp.apply_bank(P8, np.ones(8), []), "at least one response"),
    ],
)
def test_bad_parameters_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
