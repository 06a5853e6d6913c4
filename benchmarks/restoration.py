"""Restoring tables of sensors by times."""

import os
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.signal import lfilter

import gsp
from benchmarks.harness import Case, Contest

HIDDEN = 0.2
OUTAGE = {"molene": 24, "us_weather": 14, "los_loop": 48}  # steps: a day, two weeks, four hours
SEED = 2025  # of masks and faults that played no part in the design of `restore`


def gaps_of(shape, length, rng):
    """A fifth of a table: single values, or outages of one sensor for `length` steps."""
    if length == 1:
        return rng.random(shape) < HIDDEN
    gaps = np.zeros(shape, bool)
    while gaps.mean() < HIDDEN:
        start = rng.integers(shape[1] - length + 1)
        gaps[rng.integers(shape[0]), start : start + length] = True
    return gaps


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def interpolate(table):
    return pd.DataFrame(table.T).interpolate(limit_direction="both").to_numpy().T


def nearest_neighbours(table):
    from sklearn.impute import KNNImputer

    return KNNImputer().fit_transform(table.T).T


def iterative(table):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    imputer = IterativeImputer(max_iter=5, n_nearest_features=30, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return imputer.fit_transform(table.T).T


def weather(n_nodes, n_times=200):
    """A field that is smooth on a graph of sensors and in time, with noise of 10 %."""
    graph, rng = gsp.graphs.sensor(n_nodes), np.random.default_rng(0)
    drifting = lfilter([1], [1, -0.9], rng.standard_normal((n_nodes, n_times)))
    field = gsp.apply_filter(
        graph, drifting, gsp.filters.heat(8), rtol=1e-3, normalization="random_walk"
    )
    return graph, field / field.std() + 0.1 * rng.standard_normal(field.shape)


def air_quality():
    """AQI-36 (Yi et al., 2016): its stations, its input, and the truth in the cells that count."""
    folder = Path(os.environ["GSP_DATA"], "aqi36")
    table, truth = (
        pd.read_csv(folder / f"pm25_{name}.txt.gz", index_col=0, parse_dates=True)
        for name in ("missing", "ground")
    )
    truth[~truth.index.month.isin([3, 6, 9, 12])] = np.nan
    return pd.read_csv(folder / "pm25_latlng.txt"), table, truth.where(table.isna())


def metro(mask):
    """The same for Hangzhou's metro, which has no graph, under a mask of xinychen/transdim."""
    counts = loadmat(Path(os.environ["GSP_DATA"], "hangzhou", "tensor.mat"))["tensor"]
    counts = np.where(counts == 0, np.nan, counts)
    random = np.random.RandomState(1000)
    draws = {
        "scattered": lambda: random.rand(80, 108, 25).transpose(0, 2, 1),
        "whole days": lambda: random.rand(80, 25, 1),
        "blackouts": lambda: np.repeat(random.rand(450), 6).reshape(1, 25, 108),
    }
    hidden = draws[mask]() < 0.3
    return None, *(np.where(cells, np.nan, counts).reshape(80, -1) for cells in (hidden, ~hidden))


def _contest(graph, x, length, peer, **options):
    table = np.where(gaps_of(x.shape, length, np.random.default_rng(SEED)), np.nan, x)

    def check(ours, peers):
        if not rms(ours - x) <= rms(peers - x):
            raise AssertionError(
                f"The error is {rms(ours - x) / rms(peers - x):.2f} of the peer's."
            )

    return Contest(lambda: gsp.restore(graph, table, **options).signal, lambda: peer(table), check)


def traffic(length, **options):
    data = gsp.datasets.load("los_loop")
    return _contest(data.graph, data.features, length, iterative, **options)


def large_table():
    return _contest(*weather(50_000), 1, interpolate)


CASES = [
    Case("Restoring traffic, scattered gaps", "IterativeImputer", partial(traffic, 1)),
    Case("Restoring traffic, outages", "IterativeImputer", partial(traffic, OUTAGE["los_loop"])),
    Case("Restoring traffic, quick", "IterativeImputer", partial(traffic, 1, quick=True)),
    Case("Restoring 50,000 nodes by 200 times", "pandas, in time alone", large_table),
]
