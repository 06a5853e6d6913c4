import pickle
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.impute import KNNImputer
from sklearn.utils.estimator_checks import check_estimator

import gsp
from gsp.estimators import SensorImputer
from tests.restoration.support import hide, rms, scattered, world
from tests.support import assert_close

pytestmark = pytest.mark.slow

NAMES = list("edcba")
GRAPH = gsp.Graph(gsp.graphs.path(5).adjacency, nodes=sorted(NAMES))
RNG = np.random.default_rng(0)
TRUTH = np.sin(np.arange(900)[:, None] / 8 + np.linspace(0, 2, 5)) + np.arange(5)
TRUTH += 0.02 * RNG.normal(size=TRUTH.shape)
GAPPY = np.where(RNG.random(TRUTH.shape) < 0.2, np.nan, TRUTH)
PAST, NEW = GAPPY[:300], GAPPY[300:]


@pytest.fixture(scope="module")
def imputer():
    return SensorImputer().fit(PAST)


def error(filled):
    return abs(np.asarray(filled) - TRUTH[300:])[np.isnan(NEW)].mean()


def test_scikit_learns_checks_pass():
    # Its checks that shuffle or split the rows have no gaps to fill, and so pass too.
    check_estimator(SensorImputer(), on_skip=None)


def test_new_rows_are_filled_better_than_by_their_nearest_rows(imputer):
    filled = imputer.transform(NEW)
    assert np.array_equal(filled[~np.isnan(NEW)], NEW[~np.isnan(NEW)])
    assert error(filled) < error(KNNImputer().fit(PAST).transform(NEW)) / 2
    assert np.isfinite(imputer.transform(np.full((1, 5), np.nan))).all()


@pytest.mark.parametrize("stamped", [False, True])
@pytest.mark.parametrize(
    ("graph", "names"), [(GRAPH, NAMES), (None, NAMES), (None, [9, 7, 5, 3, 1])]
)
def test_a_table_keeps_its_rows_and_columns(graph, names, stamped):
    times = pd.date_range("2024", periods=900, freq="h") if stamped else None
    table = pd.DataFrame(GAPPY, times, names)
    model = clone(SensorImputer(graph)).set_output(transform="pandas").fit(table[:300])
    filled = model.transform(table[300:])
    assert filled.index.equals(table.index[300:])
    assert error(filled) < 0.05
    with pytest.raises(ValueError, match="columns that fit saw"):
        model.transform(table[names[::-1]])


@pytest.mark.parametrize("graph", [None, gsp.Graph.from_edges(pairwise("abcdefg"))])
def test_stamps_never_change_which_column_is_which_sensor(graph):
    """The names are not sorted, and the graph has further nodes."""
    plain = pd.DataFrame(GAPPY, columns=NAMES)
    stamped = plain.set_axis(pd.date_range("2024", periods=900, freq="h"))
    for past, new in (plain, stamped), (stamped, plain):
        model = SensorImputer(graph).fit(past[:300])
        assert_close(model.transform(new[300:]), model.transform(past[300:]), 0)
        assert error(model.transform(new[300:])) < 0.05


def test_columns_that_are_numbers_are_never_taken_for_times():
    table = pd.DataFrame(GAPPY, columns=[4, 3, 2, 1, 0])
    by_id = SensorImputer(gsp.graphs.path(5)).fit(table[:300])
    by_position = SensorImputer(gsp.graphs.path(5)).fit(PAST[:, ::-1])
    for n_times in 1, 3, 5, 9:
        expected = by_position.transform(GAPPY[:n_times, ::-1])[:, ::-1]
        assert_close(by_id.transform(table[:n_times]), expected, 1e-5)


def test_numbered_columns_may_be_a_few_of_a_graph_s_nodes():
    table = pd.DataFrame(GAPPY, columns=[14, 13, 12, 11, 10])
    assert error(SensorImputer(gsp.graphs.path(400)).fit(table[:300]).transform(table[300:])) < 0.05
    with pytest.raises(ValueError, match="columns 14, which the graph lacks"):
        SensorImputer(gsp.graphs.path(14)).fit(table)


def test_stamps_put_shuffled_rows_in_order(imputer):
    table = pd.DataFrame(NEW, pd.date_range("2024", periods=600, freq="h"))
    order = np.random.default_rng(0).permutation(600)
    assert_close(imputer.transform(table.iloc[order]), imputer.transform(NEW)[order], 1e-5)


def test_times_that_the_stamps_skip_are_gaps_in_every_kind_of_table(imputer):
    xr = pytest.importorskip("xarray")
    times = pd.date_range("2024", periods=100, freq="h")
    kept = np.r_[60:100, 0:40]
    table = pd.DataFrame(NEW[:100], times).iloc[kept]
    expected = imputer.transform(table.reindex(times).to_numpy())[kept]
    lazy = xr.DataArray(table).chunk({"dim_0": 30})
    for x in table, table.to_period("h"), table.set_axis(table.index - times[0]), lazy:
        assert_close(np.asarray(imputer.transform(x)), expected, 1e-5)


def test_a_sensor_s_usual_level_is_no_marker_in_a_few_rows():
    model = SensorImputer().fit(np.c_[PAST, 1013 + (3 * TRUTH[:300, 0]).round()])
    assert np.isfinite(model.transform(np.c_[NEW[:2], [1013, 1013]])).all()
    with pytest.raises(ValueError, match="-9999"):
        model.transform(np.c_[NEW[:2], [-9999, -9999]])


def test_a_mask_marks_gaps(imputer):
    masked = np.ma.array(np.nan_to_num(NEW, nan=77), mask=np.isnan(NEW))
    assert_close(imputer.transform(masked), imputer.transform(NEW))


@pytest.mark.parametrize("chunks", [(200, 2), (7, 5)])
def test_chunks_of_time_give_nearly_the_fills_of_the_whole(chunks):
    da, xr = pytest.importorskip("dask.array"), pytest.importorskip("xarray")
    imputer = SensorImputer(GRAPH, overlap=50).fit(pd.DataFrame(PAST, columns=NAMES))
    whole = imputer.transform(pd.DataFrame(NEW, columns=NAMES))
    masked = np.ma.array(np.nan_to_num(NEW, nan=77), mask=np.isnan(NEW))
    x = da.from_array(masked, chunks, asarray=False)
    for given in x, xr.DataArray(x, {"time": range(600), "sensor": NAMES}):
        lazy = imputer.transform(given)
        assert (type(lazy), lazy.chunks) == (type(given), given.chunks)
        assert abs(np.asarray(lazy) - whole)[np.isnan(NEW)].mean() < error(whole) / 2


def test_a_pickle_gives_the_same_fills_and_names_only_public_classes(imputer):
    stored = pickle.dumps(imputer)
    assert not re.search(rb"gsp\.\w+\._", stored)
    assert_close(pickle.loads(stored).transform(NEW), imputer.transform(NEW))


WORLD = world(20, 900)
LATER_GAPS = scattered((20, 300), 0.3, seed=2)


def fill(imputer, x, gaps):
    return imputer.transform(hide(x, gaps).T).T


@pytest.fixture(scope="module")
def of_world():
    return SensorImputer(WORLD.graph).fit(hide(WORLD.x[:, :600], scattered((20, 600), 0.1)).T)


@pytest.mark.parametrize("n_times", [1, 5, 60])
def test_new_times_are_filled_nearly_as_by_the_true_process(of_world, n_times):
    truth = WORLD._replace(time=WORLD.time[:n_times, :n_times])
    errors, least = [], []
    for start in range(0, 300, max(n_times, 5)):
        x, gaps = (table[:, start : start + n_times] for table in (WORLD.x[:, 600:], LATER_GAPS))
        errors.extend((fill(of_world, x, gaps) - x)[gaps])
        least.extend(truth._replace(x=x).best_fill(gaps)[0] - x[gaps])
    assert rms(errors) < 1.15 * rms(least)


@pytest.mark.parametrize(
    "quantity", [np.exp, lambda x: 20 * x % 360, lambda x: np.exp(x).cumsum(1)]
)
def test_the_scale_is_kept(quantity):
    x = quantity(WORLD.x)
    filled = fill(SensorImputer(WORLD.graph).fit(x[:, :600].T), x[:, 600:], LATER_GAPS)
    assert filled.min() >= 0
    assert np.median(abs(filled - x[:, 600:])[LATER_GAPS]) < np.median(abs(np.diff(x)))


def test_a_large_graph():
    graph, _, x, *_ = world(700, 40)
    gaps = scattered((700, 10))
    filled = fill(SensorImputer(graph).fit(x[:, :30].T), x[:, 30:], gaps)
    assert rms((filled - x[:, 30:])[gaps]) < 0.3  # the noise alone is 0.2


def test_constant_and_empty_sensors():
    table = pd.DataFrame(GAPPY, columns=NAMES).assign(a=np.nan)
    filled = SensorImputer().fit(table[:300].assign(a=7.0, b=np.nan)).transform(table[300:])
    assert np.isfinite(filled).all()
    assert (filled[:, -1] == 7).all()
    assert SensorImputer().fit(np.ones((12, 2))).transform([[np.nan, 1]]).tolist() == [[1, 1]]


def test_a_marker_is_refused_with_a_remedy_that_python_has():
    with pytest.raises(ValueError, match="replace it with NaN"):
        SensorImputer().fit(np.nan_to_num(PAST, nan=-9999))
