import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag

import gsp
from tests.restoration.support import (
    coverage,
    hide,
    outages,
    rms,
    scattered,
    treat_every_graph_as_large,
    world,
)
from tests.support import assert_close, graphs, public_dataset, seeds

WORLD = world()
GAPS = scattered(WORLD.x.shape)
SMALL = world(10, 40)
SMALL_TABLE = hide(SMALL.x, scattered(SMALL.x.shape))


@pytest.fixture(scope="module")
def restored():
    return gsp.restore(WORLD.graph, hide(WORLD.x, GAPS))


@pytest.fixture(scope="module")
def small():
    return gsp.restore(SMALL.graph, SMALL_TABLE)


@pytest.fixture(params=["dense", "polynomial"])
def family(request, monkeypatch):
    if request.param == "polynomial":
        treat_every_graph_as_large(monkeypatch)


def test_known_values_are_kept_and_only_they_are_scored(restored):
    np.testing.assert_array_equal(restored.signal[~GAPS], WORLD.x[~GAPS])
    np.testing.assert_array_equal(restored.std > 0, GAPS)
    np.testing.assert_array_equal(np.isnan(restored.scores), GAPS)
    assert not restored.outliers.any()
    assert np.nanstd(restored.scores) == pytest.approx(1, abs=0.05)
    assert repr(restored).startswith(f"Restoration(30 × 150, {GAPS.sum()} gaps, 0 outliers, held")


@pytest.mark.slow
def test_it_nears_the_best_prediction_and_knows_its_error(family):
    gaps = outages(GAPS.shape, 15, 0.1) | scattered(GAPS.shape, 0.1)
    result = gsp.restore(WORLD.graph, hide(WORLD.x, gaps))
    best, deviations = WORLD.best_fill(gaps)
    error = rms((result.signal - WORLD.x)[gaps])
    assert error < 1.15 * rms(best - WORLD.x[gaps])
    assert result.held_out_error == pytest.approx(error, rel=0.15)
    assert 0.92 < coverage(result, WORLD.x, gaps) < 0.98
    assert rms(result.std[gaps]) == pytest.approx(rms(deviations), rel=0.25)


@pytest.mark.slow
def test_times_without_a_reading_get_wide_honest_bars(family):
    graph, _, x, *_ = world(20, 400)
    gaps = np.broadcast_to(np.arange(400) % 20 >= 17, x.shape)
    result = gsp.restore(graph, hide(x, gaps))
    linear = pd.DataFrame(hide(x, gaps).T).interpolate().to_numpy().T
    assert rms(result.signal - x) < 1.03 * rms(linear - x)
    assert coverage(result, x, gaps) > 0.9
    assert result.std[:, 18].mean() > result.std[:, 17].mean()
    assert result.std[:, -1].mean() > 1.15 * result.std[:, 18].mean()  # a forecast


@pytest.mark.slow
def test_a_useless_graph_gives_way_to_a_learned_covariance(rng):
    x = rng.standard_normal((25, 3)) @ rng.standard_normal((3, 800)).cumsum(axis=1) / 5
    x += 0.1 * rng.standard_normal(x.shape)
    gaps = outages(x.shape, 30)
    result = gsp.restore(gsp.graphs.path(25), hide(x, gaps))
    assert rms((result.signal - x)[gaps]) < 0.125  # the noise alone is 0.1
    assert result.graph_share < 0.01


@pytest.mark.slow
def test_a_season_carries_through_a_long_outage(rng):
    times = np.arange(500)
    cycle = sum(np.cos(2 * np.pi * k * times / 24.5 + rng.uniform(0, 7, (8, 1))) for k in (1, 3))
    x = cycle + 0.2 * rng.standard_normal(cycle.shape)
    gaps = outages(x.shape, 60)
    result = gsp.restore(gsp.graphs.ring(8), hide(x, gaps))
    assert sorted(result.periods[:2]) == pytest.approx([24.5 / 3, 24.5], rel=2e-3)
    assert rms((result.signal - x)[gaps]) < 0.23


def test_there_is_no_season_where_there_is_none(restored):
    assert restored.periods == ()


@pytest.mark.slow
def test_a_trend_does_not_wrap_round(rng):
    x = np.linspace(0, 100, 120) + 0.1 * rng.standard_normal((4, 120))
    gaps = np.zeros(x.shape, bool)
    gaps[:, [0, -1]] = True
    assert abs(gsp.restore(gsp.graphs.path(4), hide(x, gaps)).signal - x).max() < 2.5


@pytest.mark.slow
def test_sensors_with_few_readings_or_none_follow_their_neighbours(family):
    graph, _, x, *_ = world(60, 100, reach=0.5)
    x = x + 10 * graph.coords[:, :1]
    gaps = scattered(x.shape, 0.05)
    gaps[:3] = True
    gaps[1, 50] = gaps[2, 10:14] = False
    result = gsp.restore(graph, hide(x, gaps))
    for sensor in range(3):
        assert np.corrcoef(result.signal[sensor], x[sensor])[0, 1] > 0.85
        assert coverage(result, x, (sensor, gaps[sensor])) > 0.85
    assert rms((result.signal - x)[1:3]) < 0.5
    assert result.std[0].min() > np.median(result.std[3:][gaps[3:]])


@pytest.mark.slow
def test_a_constant_sensor_stays_constant_and_misleads_no_other():
    table = SMALL_TABLE.copy()
    table[4] = np.where(np.isnan(table[4]), np.nan, 7.1)
    result = gsp.restore(SMALL.graph, table)
    others = np.arange(10) != 4
    without = gsp.restore(SMALL.graph.subgraph(others), table[others])
    assert (result.signal[4] == 7.1).all()
    assert_close(result.signal[others], without.signal, 1e-6)


def test_a_sensor_between_constant_ones_gets_their_mean(rng):
    table = np.vstack([np.full((3, 12), [[50], [np.nan], [60]]), rng.standard_normal((2, 12))])
    result = gsp.restore(gsp.graphs.ring(5), table)
    np.testing.assert_allclose(result.signal[1], 55)
    assert (result.std[1] > 5).all()


def test_two_readings_give_a_bar_of_their_own_size():
    result = gsp.restore(gsp.graphs.path(3), [1, np.nan, 3])
    assert result.signal[1] == pytest.approx(2, abs=0.1)
    assert 0.3 < result.std[1] < 3


@pytest.mark.parametrize("value", [0, -3.3])
def test_a_constant_table(value):
    table = np.where(np.isnan(SMALL_TABLE), np.nan, value)
    table[2] = np.nan
    result = gsp.restore(SMALL.graph, table, robust=True)
    assert (result.signal == value).all()
    assert result.std.max() < 1e-14


@pytest.mark.slow
def test_a_component_without_readings_is_named():
    graph = gsp.Graph(block_diag(SMALL.graph.adjacency.toarray(), [[0, 1], [1, 0]]))
    table = np.vstack([SMALL_TABLE, np.full((2, 40), np.nan)])
    with pytest.warns(UserWarning, match="No reading is connected to nodes 10, 11"):
        result = gsp.restore(graph, table)
    np.testing.assert_allclose(result.signal[10:], np.nanmean(table))
    np.testing.assert_allclose(result.std[10:], np.nanstd(table))


@pytest.mark.slow
def test_components_with_their_own_levels_and_scales(family):
    other = world(15, seed=3)
    graph = gsp.Graph(block_diag(*(w.graph.adjacency.toarray() for w in (WORLD, other)), [[0]]))
    x = np.vstack([WORLD.x, 1e4 + 100 * other.x, 1e-3 * world(6, seed=4).x[:1]])
    gaps = scattered(x.shape)
    errors = np.where(gaps, gsp.restore(graph, hide(x, gaps)).signal - x, np.nan)
    for rows, most in [(slice(30), 0.3), (slice(30, 45), 33), (45, 6e-4)]:
        assert np.sqrt(np.nanmean(errors[rows] ** 2)) < most


@pytest.mark.slow
def test_a_node_of_tiny_degree_still_learns_from_its_neighbours():
    graph, _, x, *_ = world(20, 60, noise=0.05, reach=0.6)
    weak = np.r_[1e-200, np.ones(19)]
    gaps = scattered(x.shape, 0.05)
    gaps[0, 15:45] = True
    result = gsp.restore(gsp.Graph(weak[:, None] * graph.adjacency.toarray() * weak), hide(x, gaps))
    assert rms((result.signal - x)[0, 15:45]) < 0.3 * x[0].std()


@pytest.mark.slow
@pytest.mark.parametrize("n_times", [1, 4])
def test_a_few_columns_of_a_smooth_field_beat_inpainting(n_times, family):
    graph, _, x, *_ = world(400 // n_times, n_times, noise=0.03)
    gaps = scattered(x.shape, 0.3)
    result = gsp.restore(graph, hide(x, gaps))
    assert rms(result.signal - x) < rms(gsp.inpaint(graph, hide(x, gaps), p=2).signal - x)
    assert coverage(result, x, gaps) > 0.88


@pytest.mark.slow
def test_the_bars_of_an_empty_sensor_cover_levels_that_differ(rng):
    graph, _, x, *_ = world(120, 30)
    x = x + 100 * rng.standard_normal((120, 1))
    gaps = scattered(x.shape, 0.05)
    gaps[::6] = True
    assert coverage(gsp.restore(graph, hide(x, gaps)), x, slice(None, None, 6)) >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_the_bars_cover_when_sensors_report_in_turn(seed):
    graph, _, x, *_ = world(24, 200, seed)
    gaps = (np.arange(24)[:, None] + np.arange(200)) % 4 > 0
    assert 0.9 < coverage(gsp.restore(graph, hide(x, gaps)), x, gaps) < 0.995


def test_the_bars_cover_when_only_one_time_has_readings():
    gaps = np.broadcast_to(np.arange(150) != 70, GAPS.shape)
    assert coverage(gsp.restore(WORLD.graph, hide(WORLD.x, gaps)), WORLD.x, gaps) > 0.85


@pytest.mark.slow
def test_a_forecast_nears_the_best_one():
    graph, clean, x, *_ = world(40, 400, reach=0.05)
    gaps = np.broadcast_to(np.arange(400) >= 380, x.shape)
    result = gsp.restore(graph, hide(x, gaps))
    best = clean[:, 379:380] * 0.9 ** np.arange(1, 21)
    assert rms((result.signal - x)[:, 380:]) < 1.1 * rms(best - x[:, 380:])
    assert rms((result.signal - x)[:, 380:]) < rms(x[:, 379:380] - x[:, 380:])
    assert coverage(result, x, gaps) > 0.9


@pytest.mark.slow
def test_places_without_a_sensor_beat_inverse_distances():
    graph, _, x, *_ = world(60, 100)
    empty = np.arange(60) % 4 == 0
    result = gsp.restore(graph, hide(x, empty[:, None]))
    weights = np.linalg.norm(graph.coords[empty, None] - graph.coords[~empty], axis=2) ** -2
    inverse = weights @ x[~empty] / weights.sum(axis=1, keepdims=True)
    assert rms(result.signal[empty] - x[empty]) < rms(inverse - x[empty])
    assert coverage(result, x, empty) > 0.9


@pytest.mark.slow
def test_without_a_graph_the_other_sensors_still_help():
    table = hide(WORLD.x, outages(GAPS.shape, 15))
    linear = pd.DataFrame(table.T).interpolate(limit_direction="both").to_numpy().T
    assert rms(gsp.restore(None, table).signal - WORLD.x) < 0.7 * rms(linear - WORLD.x)


@pytest.mark.slow
def test_trees_learn_what_no_linear_model_can(rng):
    """Traffic is either free or jammed, and a sensor sees a jam one step after the one before."""
    is_jammed = np.cumsum(rng.random((6, 1205)) < 0.03, axis=1) % 2
    x = np.vstack([60 - 40 * is_jammed[:, lag : lag + 1200] for lag in range(5)])
    x = x + rng.standard_normal(x.shape)
    table = hide(x, scattered(x.shape))
    thorough, quick = (gsp.restore(None, table, quick=quick) for quick in (False, True))
    assert "boosted trees" in str(thorough)
    assert abs(thorough.signal - x).mean() < 0.9 * abs(quick.signal - x).mean()
    assert 0.9 < coverage(thorough, x, np.isnan(table)) < 0.97


def test_a_signal_is_a_table_of_one_column():
    column = gsp.restore(SMALL.graph, SMALL_TABLE[:, :1])
    result = gsp.restore(SMALL.graph, SMALL_TABLE[:, 0])
    for name in ("signal", "std", "scores", "outliers"):
        np.testing.assert_array_equal(
            getattr(result, name), getattr(column, name)[:, 0], strict=True
        )


@pytest.mark.slow
def test_without_gaps_a_spike_has_the_highest_score():
    x = WORLD.x.copy()
    x[7, 0] -= 2.5
    result = gsp.restore(WORLD.graph, x)
    np.testing.assert_array_equal(result.signal, x)
    assert result.scores[7, 0] == -abs(result.scores).max() < -5
    assert WORLD.noise < result.held_out_error < 1.5 * WORLD.noise


@pytest.mark.slow
def test_robust_replaces_the_spikes_and_nothing_else(rng, family):
    spikes = scattered(GAPS.shape, 0.03, seed=2) & ~GAPS
    x = WORLD.x + spikes * rng.choice([-4, 4, 20], GAPS.shape)
    x[3, np.flatnonzero(spikes[3])[0]] = 1e37
    result = gsp.restore(WORLD.graph, hide(x, GAPS), robust=True)
    assert result.outliers[spikes].all()
    assert result.outliers[~spikes].sum() <= 2
    assert rms((result.signal - WORLD.x)[spikes | GAPS]) < 0.3
    assert (result.std[spikes] > 0).all()
    assert (abs(result.scores[spikes]) > 5).all()


@pytest.mark.slow
def test_noise_is_removed_nearly_as_by_the_true_wiener_filter(family):
    graph, clean, x, space, time, noise = world(noise=0.5)
    (a, u), (b, v) = np.linalg.eigh(space), np.linalg.eigh(time)
    power = np.outer(a, b)
    best = u @ (power / (power + noise**2) * (u.T @ x @ v)) @ v.T
    result = gsp.restore(graph, x, noise=noise)
    assert rms(result.signal - clean) < 1.2 * rms(best - clean)
    assert coverage(result, clean, ...) > 0.9
    with_gaps = gsp.restore(graph, hide(x, GAPS), noise=noise)
    assert rms(with_gaps.signal - clean) < 1.35 * rms(best - clean)
    assert coverage(with_gaps, clean, GAPS) > 0.9


def test_each_sensor_may_have_its_own_noise():
    noise = dict.fromkeys(range(10), 0) | {3: 0.2}
    changed = abs(gsp.restore(SMALL.graph, SMALL.x, noise=noise).signal - SMALL.x).max(axis=1)
    assert np.flatnonzero(changed > 1e-5).tolist() == [3]


@pytest.mark.slow
def test_counts_are_not_filled_below_zero(rng):
    counts = rng.poisson(np.exp(2 * SMALL.clean - 1))
    assert gsp.restore(SMALL.graph, hide(counts, np.isnan(SMALL_TABLE))).lower.min() == 0


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(small, scale, offset):
    result = gsp.restore(SMALL.graph, scale * SMALL_TABLE + offset)
    assert_close((result.signal - offset) / scale, small.signal, 1e-3)
    assert_close(result.std / scale, small.std, 1e-2)


def test_float32_stays_and_the_input_is_only_read(small):
    table = np.asfortranarray(SMALL_TABLE, np.float32)
    table.flags.writeable = False
    result = gsp.restore(SMALL.graph, table)
    assert result.signal.dtype == result.std.dtype == result.scores.dtype == np.float32
    assert_close(result.signal, small.signal, 1e-3)


def test_a_restoration_can_be_pickled(small):
    assert b"restoration" not in pickle.dumps(small)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(small)).std, small.std)


def test_a_solver_that_falls_short_says_so(monkeypatch):
    monkeypatch.setattr("gsp.restoration._posterior._MOST_ITERATIONS", 1)
    with pytest.warns(gsp.ConvergenceWarning, match="stopped at a residual of"):
        gsp.restore(SMALL.graph, SMALL_TABLE)


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (SMALL_TABLE.T, {}, ValueError, "Transpose"),
        (SMALL_TABLE * np.nan, {}, ValueError, "no known value"),
        (SMALL_TABLE[:, :0], {}, ValueError, "no known value"),
        (SMALL_TABLE + np.inf, {}, ValueError, "finite"),
        (SMALL_TABLE, {"noise": -1}, ValueError, "noise must be at least 0"),
        (SMALL_TABLE, {"noise": -np.ones(10)}, ValueError, "noise is negative at nodes 0"),
        (SMALL_TABLE, {"noise": np.ones((10, 40))}, ValueError, "one for each node"),
        (SMALL_TABLE, {"robust": "no"}, TypeError, "True or False"),
    ],
)
def test_bad_input(x, options, error, message):
    with pytest.raises(error, match=message):
        gsp.restore(SMALL.graph, x, **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No reading is connected")
@settings(max_examples=10)
@given(graphs, st.sampled_from([1, 2, 3, 13, 30]), st.floats(0, 0.95), st.booleans(), seeds)
def test_any_table_gets_a_finite_answer(graph, n_times, share, robust, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(2, (graph.n_nodes, n_times)).round(seed % 3)
    gaps = scattered(x.shape, share, seed)
    gaps[0, 0] = False
    result = gsp.restore(graph, hide(x, gaps), robust=robust)
    assert np.isfinite([result.signal, result.std, result.lower, result.upper]).all()
    assert (result.lower <= result.signal).all()
    assert (result.signal <= result.upper).all()
    assert np.isfinite(result.held_out_error)
    np.testing.assert_array_equal(np.isfinite(result.scores), ~gaps)
    kept = ~gaps & ~result.outliers
    np.testing.assert_array_equal(result.signal[kept], x[kept])


@pytest.mark.slow
def test_real_temperatures_beat_interpolation_in_time():
    molene = public_dataset("molene")
    x = molene.features
    gaps = scattered(x.shape)
    result = gsp.restore(molene.graph, hide(x, gaps))
    linear = pd.DataFrame(hide(x, gaps).T).interpolate(limit_direction="both").to_numpy().T
    assert rms(result.signal - x) < rms(linear - x)
    assert 0.92 < coverage(result, x, gaps) < 0.97
