"""Quantities that are not Gaussian get fills and intervals that they could really have."""

import numpy as np
import pytest

import gsp
from tests.restoration.support import coverage, hide, outages, rms, scattered, world

pytestmark = pytest.mark.slow

WORLD = world(16, 24 * 14)
GAPS = outages(WORLD.x.shape, 20, 0.1) | scattered(WORLD.x.shape, 0.05)


def test_skewed_concentrations_stay_positive_and_their_peaks_are_covered():
    dust = 20 * np.exp(1.2 * WORLD.x)
    result = gsp.restore(WORLD.graph, hide(dust, GAPS))
    assert "logarithms" in str(result)
    assert result.lower.min() >= 0
    assert 0.92 < coverage(result, dust, GAPS) < 0.98
    assert coverage(result, dust, GAPS & (dust > np.quantile(dust, 0.8))) > 0.88


def test_humidity_stays_below_saturation():
    humidity = np.minimum(88 + 10 * WORLD.x, 100)
    result = gsp.restore(WORLD.graph, hide(humidity, GAPS))
    assert result.upper.max() == 100
    assert "at most 100" in str(result)


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("n_days", [7, 14])
def test_the_sun_does_not_shine_at_night(quick, n_days):
    hours = np.arange(24 * n_days)
    sun = np.maximum(np.sin(2 * np.pi * (hours - 6) / 24), 0).round(9)
    power = 5 * sun / (1 + np.exp(-1 - WORLD.x[:, hours]))
    gaps = np.zeros(power.shape, bool)
    gaps[:5, 60:108] = True
    result = gsp.restore(WORLD.graph, hide(power, gaps), quick=quick)
    assert result.upper[:, sun == 0].max() == 0
    assert rms((result.signal - power)[gaps]) < 0.15 * power.max()


@pytest.mark.parametrize(("low", "turn"), [(0, 360), (-180, 360), (0, 2 * np.pi)])
def test_vanes_may_point_across_the_end_of_their_scale(low, turn):
    vanes = low + (np.tanh(WORLD.x) * turn / 12) % turn
    result = gsp.restore(WORLD.graph, hide(vanes, GAPS))
    errors = (result.signal - vanes + turn / 2) % turn - turn / 2
    assert abs(errors).max() < turn / 8
    assert low <= result.lower.min() < result.upper.max() <= low + turn
    is_inside = (vanes - result.lower) % turn <= (result.upper - result.lower) % turn
    assert 0.91 < is_inside[GAPS].mean() < 0.99


@pytest.mark.parametrize("has_ends", [False, True])
def test_meters_only_rise(has_ends):
    totals = 1000 * np.arange(16)[:, None] + np.cumsum(np.maximum(WORLD.x, 0), axis=1)
    gaps = GAPS.copy()
    gaps[:, :3] = gaps[:, -5:] = gaps[7] = has_ends
    result = gsp.restore(WORLD.graph, hide(totals, gaps))
    assert np.diff(result.signal).min() >= 0
    assert coverage(result, totals, gaps) > 0.88
    straight = [
        np.interp(np.arange(336), np.flatnonzero(~g), t[~g])
        for t, g in zip(totals[:7], gaps, strict=False)
    ]
    assert rms((result.signal - totals)[:7]) < 0.7 * rms(straight - totals[:7])
