import pickle

import numpy as np
import pytest
import scipy.linalg

import gsp
from gsp import filters
from tests.support import assert_close


@pytest.mark.parametrize("noise", [0.3, filters.polynomial([0.1, 0.2])])
def test_it_gives_the_mean_of_the_gaussian_posterior(karate, noise, rng):
    matrix, x = gsp.laplacian(karate).toarray(), rng.normal(size=34)
    signal = scipy.linalg.expm(-2 * matrix)
    of_noise = 0.1 * np.eye(34) + 0.2 * matrix if callable(noise) else noise**2 * np.eye(34)
    response = pickle.loads(pickle.dumps(filters.wiener(filters.heat(2), noise)))
    y = gsp.apply_filter(karate, x, response, rtol=1e-10, normalization="symmetric")
    assert_close(y, signal @ np.linalg.solve(signal + of_noise, x), 1e-9)


def test_without_noise_it_changes_nothing():
    assert filters.wiener(filters.lowpass(1), 0)([0, 2]).tolist() == [1, 1]


def test_its_arguments_are_checked():
    with pytest.raises(TypeError, match="power_spectrum"):
        filters.wiener([1, 2], 1)
    with pytest.raises(ValueError, match="noise must be at least 0"):
        filters.wiener(filters.heat(1), -1)
