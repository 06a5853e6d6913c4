import pickle

import numpy as np
import pandas as pd
import pytest

import gsp
from gsp.restoration import SensorModel
from tests.restoration.support import World, hide, rms, scattered, world

pytestmark = pytest.mark.slow

WORLD = world(20, 900)
PAST = hide(WORLD.x[:, :600], scattered((20, 600), 0.1))
NEW = WORLD.x[:, 600:]
GAPS = scattered(NEW.shape, 0.3, seed=2)


@pytest.fixture(scope="module")
def model():
    return pickle.loads(pickle.dumps(SensorModel.fit(WORLD.graph, PAST)))


@pytest.mark.parametrize("n_times", [1, 5, 60])
def test_new_times_are_filled_nearly_as_by_the_true_process(model, n_times):
    truth = World(WORLD.graph, None, None, WORLD.space, WORLD.time[:n_times, :n_times], WORLD.noise)
    errors, least = [], []
    for start in range(0, 300, max(n_times, 5)):
        x, gaps = NEW[:, start : start + n_times], GAPS[:, start : start + n_times]
        filled = model.fill(hide(x, gaps))
        np.testing.assert_array_equal(filled[~gaps], x[~gaps])
        errors.extend((filled - x)[gaps])
        least.extend(truth._replace(x=x).best_fill(gaps)[0] - x[gaps])
    assert rms(errors) < 1.15 * rms(least)


def test_a_frame_is_aligned_by_its_labels():
    names = [f"s{k}" for k in range(20)]
    past = pd.DataFrame(PAST.T, columns=names).assign(s3=7.0, s4=np.nan)
    model = SensorModel.fit(None, past)
    new = pd.DataFrame(hide(NEW, GAPS).T, columns=names).assign(s3=np.nan)
    filled = model.fill(new)
    pd.testing.assert_frame_equal(model.fill(new[names[::-1]]), filled[names[::-1]])
    assert filled.notna().all(axis=None)
    assert (filled["s3"] == 7).all()
    with pytest.raises(ValueError, match="fitted to 20 sensors"):
        model.fill(new[names[1:]])


@pytest.mark.parametrize(
    "quantity", [np.exp, lambda x: 20 * x % 360, lambda x: np.exp(x).cumsum(1)]
)
def test_the_scale_is_kept(quantity):
    x = quantity(WORLD.x)
    filled = SensorModel.fit(WORLD.graph, x[:, :600]).fill(hide(x[:, 600:], GAPS))
    assert filled.min() >= 0
    assert np.median(abs(filled - x[:, 600:])[GAPS]) < np.median(abs(np.diff(x)))


def test_a_large_graph():
    graph, _, x, *_ = world(700, 40)
    gaps = scattered((700, 10))
    filled = SensorModel.fit(graph, x[:, :30]).fill(hide(x[:, 30:], gaps))
    assert rms((filled - x[:, 30:])[gaps]) < 0.3  # the noise alone is 0.2


def test_a_newer_format_is_refused(model):
    with pytest.raises(ValueError, match="newer gsp"):
        SensorModel.__new__(SensorModel).__setstate__(vars(model) | {"format": 2})


def test_a_constant_table():
    model = SensorModel.fit(gsp.graphs.path(2), np.ones((2, 12)))
    assert model.fill([[np.nan], [1]]).tolist() == [[1], [1]]
