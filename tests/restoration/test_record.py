"""Every form of a table gives the result of the plain array, and comes back as it was."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gsp
from tests.restoration.support import hide, scattered, world

WORLD = world(5, 16)
NAMES = list("abcde")
GRAPH = gsp.Graph(WORLD.graph.adjacency, nodes=NAMES)
X = hide(WORLD.x, scattered(WORLD.x.shape))
X[:, 6:8] = np.nan
TIMES = pd.date_range("2024-03-01 18:00", periods=16, freq="h", name="time")


def wide(x):
    return pd.DataFrame(x.T, TIMES, pd.Index(NAMES, name="station"))


def with_units(x):
    units = pd.DataFrame([["UTC", *["°C"] * 5]], columns=["time", *NAMES])
    frame = wide(x).reset_index().rename_axis(columns=None).astype({"time": str})
    return pd.concat([units, frame], ignore_index=True)


FORMS = {
    "columns": wide,
    "rows": lambda x: wide(x).T,
    "rows of elapsed times": lambda x: wide(x).set_axis(TIMES - TIMES[0]).T,
    "shuffled": lambda x: wide(x).sample(frac=1, random_state=0)[list("cadbe")],
    "skipping times": lambda x: wide(x).drop(TIMES[6:8]),
    "stamps in a column": lambda x: wide(x).reset_index().assign(note="fine"),
    "stamps as text": lambda x: wide(x).set_axis(TIMES.strftime("%Y/%m/%d %H:%M"))[::-1],
    "date and hour": lambda x: wide(x).assign(day=TIMES.date, HH=TIMES.hour).set_index("day")[::-1],
    "units in a row": with_units,
    "units in the header": lambda x: wide(x).set_axis([NAMES, ["K"] * 5], axis=1),
    "long": lambda x: wide(x).melt(ignore_index=False).reset_index().assign(height=2.0)[::-1],
    "long series": lambda x: wide(x).stack(future_stack=True).rename("T"),
    "xarray": lambda x: xr.DataArray(wide(x), name="K", attrs={"unit": "K"}),
    "xarray without labels": lambda x: xr.DataArray(x.T, dims=["time", "station"]),
}


@pytest.fixture(scope="module", params=[GRAPH, None], ids=["graph", "no graph"])
def plain(request):
    return request.param, gsp.restore(request.param, X, quick=True)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.slow
def test_a_table_comes_back_in_its_own_form(name, plain):
    graph, expected = plain
    form = FORMS[name]
    given = form(X)
    result = gsp.restore(graph, given, quick=True)
    assert given.equals(form(X))
    for field in ("signal", "lower", "upper", "std", "scores"):
        wanted = form(getattr(expected, field))
        if "xarray" in name:
            xr.testing.assert_identical(getattr(result, field), wanted)
        else:
            pd.testing.assert_frame_equal(*map(pd.DataFrame, (getattr(result, field), wanted)))


@pytest.mark.parametrize("graph", [None, gsp.graphs.path(20)])
@pytest.mark.parametrize("time", ["time", "hour", "valid_time"])
def test_the_axis_that_is_named_for_the_time_holds_the_times(graph, time):
    """Both axes are numbered, and the times match more nodes than the stations do."""
    array = xr.DataArray(X, {"station": range(5), time: range(16)})
    expected = gsp.restore(graph, pd.DataFrame(X.T, TIMES), quick=True).signal.T
    for x in array, array.T:
        np.testing.assert_array_equal(
            gsp.restore(graph, x, quick=True).signal.transpose("station", time), expected
        )
    pivoted = gsp.restore(graph, array.to_pandas(), quick=True).signal
    assert pivoted.shape[1] == 16
    assert pivoted.notna().all(axis=None)


def test_sensors_that_are_named_like_times_are_restored():
    frame = wide((10 * X).round()).set_axis(["T_in", "MO", "HR", "day_tariff", "T"], axis=1)
    result = gsp.restore(None, frame.fillna({"T_in": 1}).assign(hour=TIMES.hour), quick=True)
    assert result.choices[0] == "sensors: 5, in columns"
    assert result.signal.notna().all(axis=None)


def test_sensors_that_report_in_turn_are_not_taken_for_one():
    times = pd.date_range("2024", periods=40, freq="30min")
    values = np.sin(np.arange(40) / 5) + np.tile([0, 10], 20)
    long = pd.DataFrame({"time": times, "sensor": ["a", "b"] * 20, "value": values})
    signal = gsp.restore(None, long.assign(value=long.value.drop(20)), quick=True).signal
    assert signal.value[20] == pytest.approx(values[20], abs=0.5)


def test_degrees_and_minutes_need_no_sign_for_the_minutes():
    x = wide(X).assign(c=np.nan)
    texts = ["48°30N", "48 45", "48°15'N", "48°7'30N", "48°0.0"]
    numbers = [48.5, 48.75, 48.25, 48.125, 48]
    places = (pd.DataFrame({"lat": lat, "lon": 0}, NAMES) for lat in (texts, numbers))
    pd.testing.assert_frame_equal(*(gsp.restore(p, x, quick=True).signal for p in places))


def test_a_long_table_gets_the_rows_that_it_lacks(plain):
    graph, expected = plain
    long = wide(X).melt(ignore_index=False).reset_index().dropna()
    signal = gsp.restore(graph, long, quick=True).signal
    pd.testing.assert_frame_equal(signal[: len(long)], long.reset_index(drop=True))
    pivoted = signal.pivot(index="time", columns="station", values="value")
    np.testing.assert_array_equal(pivoted, wide(expected.signal).drop(TIMES[6:8]))


def test_a_node_that_a_signal_leaves_out_is_filled_too():
    signal = gsp.restore(GRAPH, pd.Series([1.0, 2, 4], list("dab"))).signal
    assert signal.index.tolist() == list("dabce")
    assert signal.between(1, 4).all()


def test_stations_are_joined_by_their_distance_on_the_earth():
    """Across the date line, station 001 is next to 002 and far from the others."""
    stations = pd.DataFrame(
        {"id": [1, 2, 3, 4, 5], "lat": [0, 0, 0, 1, 50], "lon": [179.9, -179.9, 170, 170, 0]}
    )
    course = np.sin(np.arange(30) / 3)
    table = pd.DataFrame({"001": np.nan, "002": course + 10, "003": course, "004": course})
    result = gsp.restore(stations, table)
    assert list(result.signal.columns) == list(table.columns)
    assert abs(result.signal["001"] - table["002"]).max() < 2


def test_faults_are_named_by_the_table_s_own_labels():
    frame = pd.DataFrame(world(5, 60).x.T, pd.date_range("2024", periods=60), NAMES)
    frame.loc["2024-02-01", "c"] += 20
    [fault] = gsp.restore(None, frame, quick=True).faults.to_numpy().tolist()
    assert fault == ["c", pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-01"), "spike"]


PLACES = pd.DataFrame({"latitude": range(5), "longitude": 0}, NAMES)
LONG = wide(X).melt(ignore_index=False).reset_index()


@pytest.mark.parametrize(
    ("graph", "x", "message"),
    [
        (GRAPH, wide(X).rename(columns={"a": "z"}), "has 'z', which the graph lacks"),
        (GRAPH, wide(X).set_axis(list("vwxyz"), axis=1), "names a node of the graph"),
        (GRAPH, wide(X).set_axis(list("abcdd"), axis=1), "sensor 'd' twice"),
        (GRAPH, wide(X).set_axis(TIMES[[0, *range(15)]]), "are the same time"),
        (GRAPH, wide(X).astype(object).fillna("broken"), "'broken' in row"),
        (None, wide(X).fillna(np.inf), "finite"),
        (None, wide(X)[:0], "no known value"),
        (GRAPH, pd.concat([LONG, LONG[:1]]), "'a' has more than one row"),
        (GRAPH, LONG.assign(other=np.arange(80.0)), "one column of readings"),
        (PLACES.drop(columns="longitude"), wide(X), "needs the columns latitude and longitude"),
        (PLACES.assign(latitude=120), wide(X), "swapped"),
        (PLACES.assign(latitude=np.nan), wide(X), "latitude of the place 'a'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(graph, x, message):
    with pytest.raises(ValueError, match=message):
        gsp.restore(graph, x)


@pytest.mark.parametrize("times", ["index", "columns"])
@pytest.mark.parametrize("sensors", [range(5), range(3, 8)])
def test_row_numbers_are_not_taken_for_some_nodes_of_a_larger_graph(times, sensors):
    graph = gsp.graphs.ring(30)
    x = pd.DataFrame(WORLD.x, sensors)
    x = x.T if times == "index" else x
    if sensors[0] == 0:
        with pytest.raises(ValueError, match="Name the axis of the times"):
            gsp.restore(graph, x, quick=True)
        x = x.rename_axis(**{times: "time"})
    restored = gsp.restore(graph, x, quick=True).signal
    assert restored.shape == ((16, 5) if times == "index" else (30, 16))
