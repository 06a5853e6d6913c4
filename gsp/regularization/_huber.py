"""Huber's loss: the square of a misfit r up to a threshold δ, and 2δ|r| - δ² beyond it.

Its pull on the solution, 2 clip(r, -δ, δ), is bounded, so a spike pulls no harder than a value that
is off by δ. With an infinite δ it is the square itself.
"""

import numpy as np

from gsp._util.typing import Array

THRESHOLD = 1.345  # δ over the deviation of the noise: Gaussian noise then loses 5 % of efficiency

_LEAST_CURVATURE = 1e-6  # of the secant's: a part that is held by outliers alone must not fly off


def loss(misfit: Array, threshold: float) -> Array:
    """The loss of each misfit."""
    pull = misfit.clip(-threshold, threshold)
    return pull * (2 * misfit - pull)


def secant_weights(misfit: Array, threshold: float) -> Array:
    """The weights, at most 1, with which squares pull as hard as the loss does at these misfits."""
    return threshold / np.maximum(abs(misfit), threshold)


def curvature(misfit: Array, pull: Array, threshold: float) -> Array:
    """Half the second derivative for Newton's method, given an estimate of the final pull.

    Beyond δ the true one is zero, and a step along it would overshoot. So, as on the edges, the
    secant's slope is used as far as the estimate disagrees with the misfit.
    """
    agreement = np.sign(misfit) * pull / threshold
    beyond = secant_weights(misfit, threshold) * np.clip(1 - agreement, _LEAST_CURVATURE, 1)
    return np.where(abs(misfit) <= threshold, 1, beyond)
