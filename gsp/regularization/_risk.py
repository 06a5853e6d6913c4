"""The choice of μ that minimises the squared error, by Stein's unbiased estimate of the risk.

If x is the truth plus white Gaussian noise of deviation σ, then for any estimate f(x),

    ‖f - x‖² + 2σ² Σ_i ∂f_i/∂x_i

has the mean of the squared error, plus a constant (Stein, 1981). The sum of derivatives is the mean
of ⟨z, f(x + εz) - f(x)⟩ / ε, for random signs z (Ramani, Blu and Unser, 2008). So each μ that is
tried costs two solutions, at any p. The search works in units of the noise, where σ = 1.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import scipy

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.regularization._noise import evenly_spread, similar_channels, without_outliers
from gsp.regularization._regularizer import Regularizer

_NUDGE = 0.4  # ε: far above the solver's error, and enough to smooth the kinks at p = 1
_LEAST_NOISE = 1e-15  # relative to the signal
_SEARCH_RTOL = 1e-6
_ENOUGH_ALONE = 1000  # values; the risk of fewer is so noisy that similar signals share a μ
_ENOUGH_TOGETHER = 20_000  # values, whose risk is known to about 1 %
_ENOUGH_SIGNS, _MOST_PROBES = 8000, 12  # a small problem is probed several times

_STRIDE = math.log(3)
_MOST_STRIDES = 25
_LEVEL = 1e-4  # a change in the mean risk that is not worth another stride
_LOG_MU_TOLERANCE = 0.15  # the risk is flat near its minimum, so this costs under 1 %


def choose_mu(
    regularizer: Regularizer,
    signals: Array,
    noise: Array,
    threshold: float,
    rng: np.random.Generator,
) -> Array:
    """The best μ for each of some (problems, channels, nodes) signals, with NaN for gaps.

    `noise` has the deviation of each. Where it is zero, μ is infinite. The `threshold` of Huber's
    loss is in deviations.
    """
    noisy = np.flatnonzero(noise)
    signals = signals[noisy] / noise[noisy, None, None]
    if np.nanmax(abs(signals)) * _LEAST_NOISE > 1:
        raise ValueError("noise is so small that it is lost in the rounding of x.")
    size = signals[0].size
    pools = [[number] for number in range(len(signals))]
    if size < _ENOUGH_ALONE:
        spreads = np.array([np.nanstd(regularizer.split(x)[1]) for x in signals])
        pools = similar_channels(spreads, size)

    mu = np.full(len(noise), np.inf)
    for pool in progress(pools, "Choosing mu"):
        sample = evenly_spread(np.array(pool), max(_ENOUGH_TOGETHER // size, 1))
        unit_mu = _least_risk(regularizer, signals[sample], threshold, rng)
        mu[noisy[pool]] = unit_mu * noise[noisy[pool]] ** (regularizer.p - 2)
    return mu


def _least_risk(
    regularizer: Regularizer, signals: Array, threshold: float, rng: np.random.Generator
) -> float:
    """The best μ that some signals can share."""
    references = signals
    if threshold < math.inf:
        # An outlier says nothing about the truth, so the median of its neighbours stands in.
        graph, normalization = regularizer.graph, regularizer.normalization
        references = np.array([without_outliers(graph, x, normalization) for x in signals])
    is_gaussian = references == signals
    n_probes = min(math.ceil(_ENOUGH_SIGNS / np.sum(~np.isnan(signals))), _MOST_PROBES)
    probes = rng.choice([-1.0, 1.0], (n_probes, *signals.shape))
    inputs = np.concatenate([signals, *(signals + _NUDGE * probes)])

    @cache
    def mean_risk(log_mu: float) -> float:
        solved, _ = regularizer.minimise_each(inputs, math.exp(log_mu), threshold, _SEARCH_RTOL)
        solutions = solved.reshape(-1, *signals.shape)
        f, nudged = solutions[0], solutions[1:]
        derivatives = np.mean(probes * (nudged - f), axis=0) / _NUDGE
        return float(np.nanmean((f - references) ** 2 + 2 * derivatives * is_gaussian))

    return math.exp(_minimum(mean_risk, regularizer.balancing_log_mu()))


def _minimum(risk: Callable[[float], float], start: float) -> float:
    """Stride downhill until the risk rises or levels off, and then close in by Brent's method."""
    stride = _STRIDE if risk(start + _STRIDE) < risk(start - _STRIDE) else -_STRIDE
    best = start
    for _ in range(_MOST_STRIDES):
        if risk(best + stride) > risk(best) - _LEVEL:
            break
        best += stride
    closer = scipy.optimize.minimize_scalar(
        risk, bounds=(best - _STRIDE, best + _STRIDE), options={"xatol": _LOG_MU_TOLERANCE}
    )
    return min(best, float(closer.x), key=risk)
