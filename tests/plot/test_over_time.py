import matplotlib.dates as dates
import numpy as np
import pandas as pd
import pytest

import gsp
from gsp import plot

nan = np.nan
GRAPH = gsp.Graph.from_edges([("$a^", "b")])
X = np.array([[1, nan, nan, 4, 50, nan], [7, 7, 8, 8, 9, 9]])
RESTORATION = gsp.restore(GRAPH, X)


def extents(collection):
    return [path.get_extents().intervalx.tolist() for path in collection.get_paths()]


def test_a_series_shows_its_band_its_gaps_and_its_anomalies():
    ax = plot.series(GRAPH, X, RESTORATION, "$a^", label="$^", anomalies=X == 50)
    ax.figure.canvas.draw()  # would fail if the names were taken as mathematics
    curve, dots, rings = ax.lines
    np.testing.assert_array_equal(curve.get_ydata(), RESTORATION.signal[0])
    np.testing.assert_array_equal(dots.get_ydata(), X[0])
    assert rings.get_xydata().tolist() == [[4, 50]]
    band, gaps = ax.collections
    at, height = band.get_paths()[0].vertices.T
    assert set(height[at == 5]) == {RESTORATION.lower[0, 5], RESTORATION.upper[0, 5]}
    assert set(height[at == 3]) == {4}
    assert extents(gaps) == [[0.5, 2.5], [4.5, 5.5]]


def test_the_caller_may_choose_the_anomalies():
    chosen = GRAPH.label(X == 8).iloc[::-1]
    rings = plot.series(GRAPH, X, RESTORATION, "b", anomalies=chosen).lines[2]
    assert rings.get_xdata().tolist() == [2, 3]


@pytest.mark.slow
def test_a_restoration_draws_its_faulty_sensor_first_and_angles_without_jumps(rng):
    x = (20 * np.sin(np.arange(80) / 5) + rng.standard_normal((6, 80))) % 360
    x[4, 30] = 100
    x[2, 50:60] = nan
    first, second, *_ = gsp.restore(None, x).plot().axes
    assert (first.get_title("left"), second.get_title("left")) == ("4", "2")
    assert first.lines[2].get_xdata().tolist() == [30]
    assert np.ptp(second.lines[0].get_ydata()) < 60


def test_a_table_is_read_by_its_labels_and_lends_its_dates():
    times = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Paris")  # 02:00 is twice
    ax = plot.series(GRAPH, GRAPH.label(X, columns=times).iloc[::-1], RESTORATION, "$a^")
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), X[0])
    hours = 24 * (
        np.array(extents(ax.collections[1])) - dates.date2num(np.datetime64("2024-10-27"))
    )
    np.testing.assert_allclose(hours, [[0.5, 2.5], [4.5, 5.5]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"node": "z"}, "not a node"),
        ({"x": X[:, :3]}, "but restoration has"),
        ({"times": list("abcdef")}, "6 increasing numbers or dates"),
        ({"times": [0, 1, 2, 3, 5, 4]}, "6 increasing numbers or dates"),
        ({"anomalies": np.zeros((2, 5))}, "but anomalies has"),
    ],
)
def test_a_series_refuses_what_does_not_fit(change, message):
    with pytest.raises(ValueError, match=message):
        plot.series(GRAPH, **{"x": X, "restoration": RESTORATION, "node": "b"} | change)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_a_joint_eigenvector_lights_the_cell_of_its_own_frequencies(scale):
    n, n_times, j, k = 12, 90, 5, 20
    across = np.cos(np.pi * j * (np.arange(n) + 0.5) / n)
    along = np.cos(np.pi * k * (np.arange(n_times) + 0.5) / n_times)
    x = scale * (np.outer(across, along) + 100)
    [mesh] = plot.joint_spectrum(gsp.graphs.path(n), x, normalization="none").collections
    [[row, column]] = np.argwhere(mesh.get_array() > -80)
    low, high = mesh.get_coordinates()[[row, row + 1], [column, column + 1]]
    point = [np.pi * k / n_times, 2 - 2 * np.cos(np.pi * j / n)]
    assert (low < point).all()
    assert (point < high).all()


def test_a_joint_spectrum_needs_a_whole_table():
    with pytest.raises(ValueError, match="Fill them first"):
        plot.joint_spectrum(GRAPH, X)
    with pytest.raises(ValueError, match="two or more times"):
        plot.joint_spectrum(GRAPH, X[:, 0])
