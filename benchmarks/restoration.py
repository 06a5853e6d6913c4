"""Restoring tables of sensors by times."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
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


def _contest(graph, x, length, peer):
    table = np.where(gaps_of(x.shape, length, np.random.default_rng(SEED)), np.nan, x)

    def check(ours, peers):
        if not rms(ours - x) <= rms(peers - x):
            raise AssertionError(
                f"The error is {rms(ours - x) / rms(peers - x):.2f} of the peer's."
            )

    return Contest(lambda: gsp.restore(graph, table).signal, lambda: peer(table), check)


def traffic(length):
    data = gsp.datasets.load("los_loop")
    return _contest(data.graph, data.features, length, iterative)


def large_table():
    return _contest(*weather(50_000), 1, interpolate)


CASES = [
    Case("Restoring traffic, scattered gaps", "IterativeImputer", partial(traffic, 1)),
    Case("Restoring traffic, outages", "IterativeImputer", partial(traffic, OUTAGE["los_loop"])),
    Case("Restoring 50,000 nodes by 200 times", "pandas, in time alone", large_table),
]
