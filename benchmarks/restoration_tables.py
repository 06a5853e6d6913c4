"""Print the tables of docs/restoration.md: the errors of `restore`, beside its rivals'."""

import argparse
import time
import tracemalloc

import numpy as np
from scipy.ndimage import median_filter
from sklearn.metrics import average_precision_score

import gsp
from benchmarks import restoration
from benchmarks.restoration import OUTAGE, SEED, gaps_of, rms

RIVALS = [restoration.interpolate, restoration.nearest_neighbours, restoration.iterative]
SMALL_SPIKE = {"molene": 3, "us_weather": 9}  # kelvin
N_STATIONS = 20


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
                f"{np.mean(abs(errors) <= 1.96 * restored.std[hidden]):.1%}",
                f"{seconds:.1f}, against {rivals[-1][1]:.1f} for Iterative",
            )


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
        covered = np.mean(abs(errors) <= 1.96 * restored.std[hidden])
        yield f"{n_nodes:,}", peak / table.nbytes, seconds, rms(errors), f"{covered:.1%}"


def _median(table):
    return median_filter(table, (1, 5), mode="mirror")


def _timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def main():
    tables = {table.__name__: table for table in (gaps, faults, stations, growth)}
    parser = argparse.ArgumentParser("python -m benchmarks.restoration_tables", description=__doc__)
    parser.add_argument("table", choices=tables)
    for index, row in enumerate(tables[parser.parse_args().table]()):
        cells = [cell if isinstance(cell, str) else f"{cell:.3g}" for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)
        if index == 0:
            print("|---|" + "--:|" * (len(row) - 1))


if __name__ == "__main__":
    main()
