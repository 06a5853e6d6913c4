"""Tables from a known Gaussian process, and the best possible predictions for them."""

from typing import NamedTuple

import numpy as np

import gsp


class World(NamedTuple):
    """The covariance of x is space ⊗ time + noise² I."""

    graph: gsp.Graph
    clean: np.ndarray
    x: np.ndarray
    space: np.ndarray
    time: np.ndarray
    noise: float

    def best_fill(self, gaps):
        """The conditional mean and deviation in the gaps, from the true precision."""
        (a, u), (b, v) = np.linalg.eigh(self.space), np.linalg.eigh(self.time)
        power = np.outer(a, b) + self.noise**2
        sensors, times = np.nonzero(gaps)
        rows = (u[sensors][:, :, None] * v[times][:, None] / np.sqrt(power)).reshape(len(times), -1)
        covariance = np.linalg.inv(rows @ rows.T)
        known = (u.T @ np.where(gaps, 0, self.x) @ v / np.sqrt(power)).ravel()
        return -covariance @ rows @ known, np.sqrt(covariance.diagonal())


def world(n=30, n_times=150, seed=0, noise=0.2, reach=0.3):
    """A Matérn field at random points, which decays in time as an autoregression."""
    rng = np.random.default_rng(seed)
    points = rng.random((n, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2) / reach
    space = (1 + distances) * np.exp(-distances) + 1e-9 * np.eye(n)
    steps = np.arange(n_times)
    time = 0.9 ** np.abs(steps[:, None] - steps)
    white = rng.standard_normal((n, n_times))
    clean = np.linalg.cholesky(space) @ white @ np.linalg.cholesky(time).T
    x = clean + noise * rng.standard_normal(clean.shape)
    return World(gsp.Graph.from_points(points, k=min(5, n - 1)), clean, x, space, time, noise)


def treat_every_graph_as_large(monkeypatch):
    """Small tables then test the polynomial couplings, against the same dense answers."""
    monkeypatch.setattr("gsp.restoration._network._ALWAYS_DENSE", 0)
    monkeypatch.setattr("gsp.restoration._network._DENSE_IF_LONG", 0)


def scattered(shape, share=0.2, seed=1):
    return np.random.default_rng(seed).random(shape) < share


def outages(shape, length, share=0.2, seed=1):
    rng = np.random.default_rng(seed)
    gaps = np.zeros(shape, bool)
    while gaps.mean() < share:
        start = rng.integers(shape[1] - length + 1)
        gaps[rng.integers(shape[0]), start : start + length] = True
    return gaps


def hide(x, gaps):
    return np.where(gaps, np.nan, x)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def coverage(restored, truth, where):
    return np.mean(((restored.lower <= truth) & (truth <= restored.upper))[where])
