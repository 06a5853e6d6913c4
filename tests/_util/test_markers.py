import numpy as np
import pytest

from gsp._util.markers import find_markers

RNG = np.random.default_rng(0)
QUANTITIES = {
    "temperatures": RNG.normal(10, 5, 2000).round(1),
    "concentrations": RNG.lognormal(3, 0.7, 2000).round(),
    "rain": (RNG.exponential(2, 2000) * (RNG.random(2000) < 0.1)).round(1),
    "rare counts": RNG.poisson(0.05, 2000).astype(float),
    "humidity": RNG.normal(90, 10, 2000).clip(max=100),
    "a machine that is on or off": RNG.normal(50, 0.2, 2000) * (RNG.random(2000) < 0.5),
    "two classes": RNG.choice([-1.0, 1], 2000),
}


@pytest.mark.parametrize("name", QUANTITIES)
def test_true_values_are_no_markers(name):
    assert find_markers(QUANTITIES[name]) == []


@pytest.mark.parametrize("name", QUANTITIES)
@pytest.mark.parametrize("markers", [[-9999], [-7999], [-999.9], [32767], [-9999, -999, 1e30]])
def test_any_value_that_repeats_far_outside_is_one(name, markers):
    assert find_markers(np.r_[QUANTITIES[name], markers, markers, np.nan]) == markers


def test_one_wild_value_is_an_outlier_and_no_marker():
    assert find_markers(np.r_[QUANTITIES["temperatures"], -9999]) == []


@pytest.mark.parametrize("values", [[], [np.nan], [5, 5], [1, 1, 900, 900]])
def test_too_few_values_to_tell(values):
    assert find_markers(np.array(values, float)) == []
