import numpy as np
import pytest

import gsp
from tests.restoration.support import hide, outages, rms, scattered, world
from tests.support import public_dataset

pytestmark = pytest.mark.slow

WORLD = world(20, 500, noise=0.1, reach=0.6)


def with_faults(x, starts):
    """Sensors 0 to 3 are stuck, offset, drifting and doubled, for 72 steps."""
    faulty = x.copy()
    mask = np.zeros(x.shape, bool)
    for sensor, start in enumerate(starts):
        mask[sensor, start : start + 72] = True
    faulty[0, mask[0]] = x[0, starts[0]]
    faulty[1, mask[1]] -= 3 * x[1].std()
    faulty[2, mask[2]] += 3 * x[2].std() * np.linspace(0, 1, 72)
    faulty[3, mask[3]] *= 2
    return faulty, mask


def test_lasting_faults_are_reported_and_robust_replaces_them():
    truth = WORLD.x + 5
    x, mask = with_faults(truth, [50, 150, 250, 350])
    x[1, 170:175] = np.nan  # which does not split the stretch
    plain = gsp.restore(WORLD.graph, x)
    faults = plain.faults.query("kind != 'spike'")
    assert faults["sensor"].tolist() == [0, 1, 2, 3]
    assert faults["kind"].tolist() == ["stuck", "offset", "drift", "offset"]
    assert (
        abs(faults["start"] - [50, 150, 250, 350]) <= [1, 1, 18, 1]
    ).all()  # a drift starts at 0
    np.testing.assert_allclose(faults["end"], [121, 221, 321, 421], atol=1)
    np.testing.assert_array_equal(hide(plain.signal, np.isnan(x)), x)

    robust = gsp.restore(WORLD.graph, x, robust=True)
    assert rms((robust.signal - truth)[mask]) < 0.3
    assert robust.outliers[~mask].mean() < 0.002


@pytest.mark.parametrize("name", ["molene", "us_weather"])
def test_faults_in_real_temperatures(name):
    data = public_dataset(name)
    x, mask = with_faults(data.features, [20, 100, 180, 260])
    outliers = gsp.restore(data.graph, x, robust=True, quick=True).outliers
    assert outliers[:3][mask[:3]].mean() > 0.8
    assert outliers[~mask].mean() < 0.01


def test_a_coast_that_stays_warm_in_autumn_is_not_offset():
    data = public_dataset("us_weather")
    faults = gsp.restore(data.graph, data.features, quick=True).faults
    assert set(faults["kind"]) <= {"spike"}


def test_spikes_at_noisy_sensors_do_not_mask_one_another():
    data = public_dataset("us_weather")
    rng = np.random.default_rng(101)
    spikes = rng.random(data.features.shape) < 0.03
    x = data.features + 15 * rng.choice([-1, 1], spikes.shape) * spikes
    x += rng.normal(0, 0.3, x.shape)
    result = gsp.restore(data.graph, x, robust=True, quick=True)
    assert result.outliers[spikes].mean() > 0.99
    assert rms(result.signal - data.features) < 1.5 * 0.3  # little more than the noise


@pytest.mark.parametrize("signs", [[1] * 6, [1, -1, -1, 1, 1, -1]])
def test_six_wild_values_in_a_row_are_replaced_and_their_neighbours_are_not(signs, rng):
    x = WORLD.x[:, :150].copy()
    x[5, 70:76] += signs * rng.uniform(20, 60, 6)
    outliers = gsp.restore(WORLD.graph, x, robust=True).outliers
    assert np.argwhere(outliers).tolist() == [[5, time] for time in range(70, 76)]


def test_gross_spikes_stay_in_the_table_but_not_in_the_fit(rng):
    clean = WORLD.x[:, :200]
    gaps = outages(clean.shape, 10, 0.1) | scattered(clean.shape, 0.1)
    spikes = scattered(clean.shape, 0.02, seed=5) & ~gaps
    x = clean + spikes * rng.choice([-10, 10], clean.shape)
    result = gsp.restore(WORLD.graph, hide(x, gaps))
    np.testing.assert_array_equal(result.signal[spikes], x[spikes])
    undisturbed = gsp.restore(WORLD.graph, hide(clean, gaps))
    assert rms((result.signal - x)[gaps]) < 1.1 * rms((undisturbed.signal - x)[gaps])


@pytest.mark.parametrize("kind", ["local showers", "fronts", "rare counts"])
def test_robust_keeps_what_is_rare_but_real(kind, rng):
    shape = WORLD.x.shape
    x = {
        "local showers": rng.gamma(0.6, 3, shape) * (rng.random(shape) < 0.05),
        "fronts": np.maximum(WORLD.x - 1, 0) * rng.exponential(4, shape),
        "rare counts": rng.poisson(0.05, shape),
    }[kind].round(1)
    result = gsp.restore(WORLD.graph, hide(x, scattered(shape, 0.05)), robust=True, quick=True)
    assert x[result.outliers].sum() < 0.1 * x.sum()


@pytest.mark.parametrize("marker", [-9999, -999, -7999, 999.9])
def test_a_marker_is_refused_or_else_replaced_by_robust(marker):
    x = 10 + WORLD.x[:, :100]
    x[3, 40:60] = marker
    with pytest.raises(ValueError, match=f"value {marker} is in 20 cells.*sensor 3 at time 40"):
        gsp.restore(WORLD.graph, x)
    signal = gsp.restore(WORLD.graph, x, robust=True, quick=True).signal
    assert abs(signal - 10 - WORLD.x[:, :100]).max() < 1
