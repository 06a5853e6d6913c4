"""Smooth power spectra from periodograms, by penalised Whittle likelihood.

A Fourier coefficient of a stationary Gaussian signal is normal, with the power P as its variance.
Here log P is linear between knots, and its values there minimise

    Σ count · (log P + mean square / P) / 2  +  Σ (step between knots)² / (2 σ²).

Unlike an average over neighbouring frequencies, this follows a steep spectrum without bias.
"""

import numpy as np

from gsp._util.typing import Array

_USUAL_STEP = 1.5  # σ: a weak prior, which matters only at knots with a few coefficients
_MOST_STEPS = 50
_SETTLED = 0.01  # a change of log P that no user of the spectrum would notice
_SAME_FREQUENCY = 1e-9  # as a share of the highest: rounding splits a repeated eigenvalue by less


def hats(positions: Array, knots: Array) -> Array:
    """The (positions, knots) matrix that interpolates linearly, and is constant past the ends."""
    return np.column_stack([np.interp(positions, knots, unit) for unit in np.eye(len(knots))])


def geometric_knots(frequencies: Array, ratio: float) -> Array:
    """Some of these ascending frequencies, each about `ratio` times as far along as the last."""
    count = 1 + int(np.ceil(np.log(len(frequencies)) / np.log(ratio)))
    ranks = np.geomspace(1, len(frequencies), count).round().astype(int)
    return distinct(frequencies[ranks - 1])


def distinct(knots: Array) -> Array:
    """Ascending knots, without those that only rounding tells apart."""
    return knots[np.diff(knots, prepend=-np.inf) > _SAME_FREQUENCY * abs(knots[-1])]


def fit_log_power(basis: Array, mean_squares: Array, counts: Array | float) -> Array:
    """The log power at the knots, from positive mean squares. `basis` is like that of `hats`."""
    halves = np.broadcast_to(counts / 2, mean_squares.shape)
    steps = np.diff(np.eye(basis.shape[1]), axis=0)
    penalty = steps.T @ steps / _USUAL_STEP**2
    # The tiny term serves a knot that has no frequency near it.
    weights = np.abs(basis.T) * halves + np.finfo(np.float32).tiny
    log_power = np.log(weights @ mean_squares / weights.sum(axis=1))
    for _ in range(_MOST_STEPS):
        ratios = mean_squares * np.exp(-basis @ log_power)
        gradient = basis.T @ (halves * (1 - ratios)) + penalty @ log_power
        # Newton's curvature, but at least Fisher's, keeps steps short on both sides of the minimum.
        curvature = (basis.T * (halves * np.maximum(ratios, 1))) @ basis + penalty
        step = np.linalg.solve(curvature, gradient)
        log_power -= step
        if np.abs(step).max() < _SETTLED:
            break
    return log_power
