"""Print the tables of docs/restoration.md: the errors of `restore`, beside its rivals'."""

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter
from sklearn.metrics import average_precision_score

import gsp
from benchmarks import restoration
from benchmarks.restoration import OUTAGE, SEED, gaps_of, rms

RIVALS = [restoration.interpolate, restoration.nearest_neighbours, restoration.iterative]
SMALL_SPIKE = {"molene": 3, "us_weather": 9}  # kelvin
N_STATIONS = 20
NOIRMOUTIER = np.s_[31, 657:683]  # hours in which Molene's own record looks faulty
METRO_MASKS = "scattered", "whole days", "blackouts"


def gaps():
    yield "", "Interpolation", "KNN", "Iterative", "restore", "Expected", "Covered", "CPU seconds"
    for name, outage in OUTAGE.items():
        data = gsp.datasets.load(name)
        x = data.features
        for kind, length in [("scattered", 1), ("outages", outage)]:
            hidden = gaps_of(x.shape, length, np.random.default_rng(SEED))
            table = np.where(hidden, np.nan, x)
            rivals = [_timed(rival, table) for rival in RIVALS]
            restored, seconds = _timed(gsp.restore, data.graph, table)
            errors = (restored.signal - x)[hidden]
            yield (
                f"{name}, {kind}",
                *(rms((filled - x)[hidden]) for filled, _ in rivals),
                rms(errors),
                restored.held_out_error,
                f"{np.mean(_covers(restored, x)[hidden]):.1%}",
                f"{seconds:.1f}, against {rivals[-1][1]:.1f} for Iterative",
            )


def published():
    yield "", "MAE", "MAPE", "RMSE", "Covered", "Of the highest fifth", "CPU seconds"
    tasks = {f"Hangzhou, {m}": partial(restoration.metro, m) for m in METRO_MASKS}
    for name, task in ({"AQI-36": restoration.air_quality} | tasks).items():
        graph, table, truth = task()
        restored, seconds = _timed(gsp.restore, graph, table)
        scored = ~np.isnan(np.asarray(truth))
        values = np.asarray(truth)[scored]
        errors = np.asarray(restored.signal)[scored] - values
        covered = np.asarray(_covers(restored, truth))[scored]
        highest = values >= np.quantile(values, 0.8)
        sizes = abs(errors).mean(), 100 * abs(errors / values).mean(), rms(errors)
        shares = covered.mean(), covered[highest].mean()
        yield name, *(f"{s:.2f}" for s in sizes), *(f"{s:.1%}" for s in shares), seconds


def beyond():
    """AQI-36's input, with a quarter of its stations or the last day of each month hidden."""
    yield "MAE", "Rival", "restore", "Covered"
    stations, table, _ = restoration.air_quality()
    x = table.to_numpy().T
    points = stations[["latitude", "longitude"]].to_numpy() * [1, np.cos(np.radians(40))]
    places, ends = [], []
    for quarter in range(4):
        part, empty = x[:, quarter * 2160 :][:, :2160], np.arange(36) % 4 == quarter
        restored = gsp.restore(points, np.where(empty[:, None], np.nan, part), quick=True)
        weights = np.linalg.norm(points[empty, None] - points[~empty], axis=2) ** -2
        known = restored.signal[~empty]
        rival = weights @ known / weights.sum(axis=1, keepdims=True)
        places.append([part[empty], rival, restored.signal[empty], _covers(restored, part)[empty]])
    for stop in range(1440, x.shape[1], 720):
        part = x[:, stop - 1440 : stop]
        shown = np.where(np.arange(1440) < 1416, part, np.nan)
        restored = gsp.restore(points, shown, quick=True)
        last = pd.DataFrame(shown).ffill(axis=1).to_numpy()
        ends.append([a[:, 1416:] for a in (part, last, restored.signal, _covers(restored, part))])
    for name, runs in [("Places; inverse squared distance", places), ("Ends; persistence", ends)]:
        truth, rival, ours, covered = np.concatenate(runs, axis=1)
        errors = (np.nanmean(abs(filled - truth)) for filled in (rival, ours))
        yield name, *errors, f"{covered[~np.isnan(truth)].mean():.1%}"


def lasting():
    """Faults of 72 hours (for the daily table, 72 days) and three deviations, at nine sensors."""
    yield "Share of readings", "Stuck", "Offset", "Drift", "Flagged in the clean table"
    tables = {name: gsp.datasets.load(name).features for name in OUTAGE}
    tables["aqi36"] = restoration.air_quality()[1].to_numpy().T[:, :2160]
    for name, x in tables.items():
        rng = np.random.default_rng(SEED)
        length = 864 if name == "los_loop" else 72
        faulty, kinds = x.copy(), np.full(x.shape, -1)
        for count, sensor in enumerate(rng.choice(len(x), 9, replace=False)):
            cells = sensor, rng.integers(x.shape[1] - length) + np.arange(length)
            size = rng.choice([-3, 3]) * np.nanstd(x[sensor])
            stuck = np.nanmedian(x[cells]) - x[cells]
            faulty[cells] += [stuck, size, np.linspace(0, size, length)][count % 3]
            kinds[cells] = count % 3
        kinds[np.isnan(x)] = -1
        found = _flagged(faulty)
        shares = *(found[kinds == kind].mean() for kind in range(3)), _flagged(x).mean()
        yield name, *(f"{share:.1%}" for share in shares)


def _flagged(x):
    flagged = np.zeros(x.shape, bool)
    for sensor, start, end, _ in gsp.restore(None, x, quick=True).faults.to_numpy():
        flagged[sensor, start : end + 1] = True
    return flagged


def _covers(restored, truth):
    return (restored.lower <= truth) & (truth <= restored.upper)


def faults():
    yield "", "Median of five", "restore"
    for name, size in SMALL_SPIKE.items():
        data = gsp.datasets.load(name)
        graph, x = data.graph, data.features
        rng = np.random.default_rng(SEED)
        signs = rng.choice([-1, 1], x.shape)

        spikes = rng.random(x.shape) < 0.01
        table = x + size * signs * spikes
        scores = table - _median(table), gsp.restore(graph, table).scores
        precisions = (average_precision_score(spikes.ravel(), abs(s).ravel()) for s in scores)
        yield f"{name}, average precision on 1 % spikes", *precisions

        table = x + 15 * signs * (rng.random(x.shape) < 0.03) + rng.normal(0, 0.3, x.shape)
        for noise in (None, 0.3):
            signal = gsp.restore(graph, table, robust=True, noise=noise).signal
            yield f"{name}, 3 % spikes, {noise=}", rms(_median(table) - x), rms(signal - x)
            if name == "molene":
                sound = np.ones(x.shape, bool)
                sound[NOIRMOUTIER] = False
                errors = (rms((filled - x)[sound]) for filled in (_median(table), signal))
                yield "The same, without 26 hours at Noirmoutier", *errors

        table = x + rng.standard_normal(x.shape)
        signal = gsp.restore(graph, table, noise=1).signal
        yield f"{name}, noise of 1 K", rms(_median(table) - x), rms(signal - x)


def stations():
    """Choose on two weeks of three, and restore the other stations in the third."""
    data = gsp.datasets.load("us_weather")
    graph, x = data.graph, data.features
    is_scored = np.arange(x.shape[1]) // 7 % 3 == 2
    rng = np.random.default_rng(SEED)
    choices = {
        "select_nodes, with signals": gsp.select_nodes(graph, N_STATIONS, signals=x[:, ~is_scored]),
        "select_nodes, by the graph": gsp.select_nodes(graph, N_STATIONS),
    }
    for draw in range(3):
        choices[f"At random, draw {draw + 1}"] = rng.choice(graph.nodes, N_STATIONS, replace=False)
    yield "", "Error at the other stations"
    for name, nodes in choices.items():
        hidden = np.outer(~np.isin(graph.nodes, nodes), is_scored)
        yield name, rms((gsp.restore(graph, np.where(hidden, np.nan, x)).signal - x)[hidden])


def growth():
    yield "Nodes, by 200 times", "Peak memory over the table's", "CPU seconds", "Error", "Covered"
    for n_nodes in (5000, 50_000):
        graph, x = restoration.weather(n_nodes)
        hidden = gaps_of(x.shape, 1, np.random.default_rng(SEED))
        table = np.where(hidden, np.nan, x)
        tracemalloc.start()
        restored, seconds = _timed(gsp.restore, graph, table)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        errors = (restored.signal - x)[hidden]
        covered = np.mean(_covers(restored, x)[hidden])
        yield f"{n_nodes:,}", peak / table.nbytes, seconds, rms(errors), f"{covered:.1%}"


def _median(table):
    return median_filter(table, (1, 5), mode="mirror")


def _timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def main():
    tables = {
        table.__name__: table
        for table in (gaps, published, beyond, faults, lasting, stations, growth)
    }
    parser = argparse.ArgumentParser("python -m benchmarks.restoration_tables", description=__doc__)
    parser.add_argument("table", choices=tables)
    for index, row in enumerate(tables[parser.parse_args().table]()):
        cells = [cell if isinstance(cell, str) else f"{cell:.3g}" for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)
        if index == 0:
            print("|---|" + "--:|" * (len(row) - 1))


if __name__ == "__main__":
    main()
