"""Jackson's damping, tight frames and the windowed Fourier transform."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsp
from gsp import filters
from tests.operators import KINDS, dense_filter
from tests.support import assert_close

GRID = np.linspace(0, 2, 1001)


@given(st.floats(0, 1), st.floats(0.05, 1), st.integers(0, 80))
def test_a_damped_filter_never_overshoots(low, width, order):
    gains = filters.jackson(filters.bandpass(low, low + width), order, bound=2)(1.1 * GRID)
    assert -1e-12 <= gains.min() <= gains.max() <= 1 + 1e-12


def test_the_damped_coefficients_are_pygsps():
    pygsp = pytest.importorskip("pygsp")
    _, theirs = pygsp.filters.approximations.compute_jackson_cheby_coeff([0.5, 1.2], [0, 2], 20)
    damped = filters.jackson(filters.bandpass(0.5, 1.2), 20, bound=2)
    ours = filters.chebyshev_coefficients(damped, 20, bound=2)
    assert_close(ours * np.r_[2, np.ones(20)], theirs, 2e-3)  # the jumps are found by sampling


def test_a_damped_ideal_filter_applies_without_a_warning_and_reaches_its_order():
    path = gsp.graphs.path(6000)
    damped = filters.jackson(filters.lowpass(0.5), 40)
    atom = gsp.apply_filter(path, path.impulse(3000), damped, rtol=1e-10)
    assert np.flatnonzero(abs(atom) > 1e-14)[[0, -1]].tolist() == [2960, 3040]
    assert atom.sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "bank",
    [filters.mexican_hat(4, bound=2), [filters.heat(3)], [filters.bandpass(0.5, 1)], [np.sin]],
)
def test_a_completed_bank_keeps_the_energy_of_a_signal(bank, karate, rng):
    tight, x = filters.tight_frame(bank, bound=2), rng.normal(size=34)
    assert tight[:-1] == tuple(bank)
    lower, upper = filters.frame_bounds(karate, tight)
    assert lower == pytest.approx(upper, rel=1e-12)
    bands = gsp.apply_bank(karate, x, tight)
    assert np.sum(bands**2 @ karate.degrees) == pytest.approx(upper * x**2 @ karate.degrees)
    assert_close(gsp.invert_bank(karate, bands, tight), x, 1e-5)


def test_the_completion_is_smooth_enough_for_a_polynomial(karate, rng):
    tight, x = filters.tight_frame(filters.mexican_hat(5, bound=2), bound=2), rng.normal(size=34)
    found = gsp.apply_filter(karate, x, tight[-1], order=500)
    assert_close(
        found, gsp.eigenpairs(karate, normalization="random_walk").filter(x, tight[-1]), 1e-6
    )


def test_a_tight_bank_stays_and_too_little_energy_is_refused():
    meyer = filters.meyer(3, bound=2)
    assert filters.tight_frame(meyer, bound=2) == meyer
    assert len(filters.tight_frame(filters.meyer(3))) == 3
    assert_close(filters.tight_frame(meyer, bound=2, energy=5)[-1](GRID), np.full(1001, 2))
    with pytest.raises(ValueError, match="energy must be at least"):
        filters.tight_frame(meyer, bound=2, energy=0.5)


def test_the_new_responses_pickle_by_public_names():
    damped = filters.jackson(filters.lowpass(1), 9, bound=2)
    for response in filters.tight_frame([damped, 2 * filters.meyer(3)[0]], bound=2):
        assert b"gsp.filters._" not in pickle.dumps(response)
        assert_close(pickle.loads(pickle.dumps(response))(GRID), response(GRID))


@pytest.mark.filterwarnings("ignore::FutureWarning")  # PyGSP's use of SciPy
def test_the_windowed_transform_is_pygsps(rng):
    pygsp = pytest.importorskip("pygsp")
    graph, x = gsp.graphs.sensor(20).largest_component(), rng.normal(size=20)
    theirs = pygsp.graphs.Graph(graph.adjacency.toarray())
    theirs.compute_fourier_basis()
    window = pygsp.filters.Filter(theirs, lambda values: np.exp(-values))
    expected = pygsp.filters.Modulation(theirs, window).filter(x)
    found = filters.windowed_fourier(graph, x, filters.heat(1), normalization="none")
    assert_close(abs(found.coefficients), abs(expected), 1e-5)


@pytest.mark.parametrize("kind", ["mesh", "teleporting"])
def test_the_windowed_transform_has_the_energy_that_its_windows_see(kind, rng):
    operator, x = KINDS[kind](20), rng.normal(size=20)
    window, mass = filters.heat(9 / gsp.spectral_bound(operator)), operator.mass
    found = filters.windowed_fourier(operator, x, window, rtol=1e-10).coefficients
    expected = mass.sum() ** 2 * dense_filter(operator, window) ** 2 @ (x**2 / mass)
    assert_close(np.sum(found**2, axis=1), expected, 1e-8)
    lowest = filters.windowed_fourier(operator, x.astype(np.float32), window, k=3).coefficients
    assert lowest.dtype == np.float32
    assert_close(lowest, found[:, :3], 1e-5)


def test_a_bad_windowed_transform_is_refused_at_once(karate):
    with pytest.raises(ValueError, match="one channel"):
        filters.windowed_fourier(karate, np.ones((34, 2)), filters.heat(1))
    with pytest.raises(TypeError, match="window must be a function"):
        filters.windowed_fourier(karate, np.ones(34), 3)
    with pytest.raises(MemoryError, match="fewer frequencies with k"):
        filters.windowed_fourier(gsp.graphs.path(300_000), np.ones(300_000), filters.heat(1))
