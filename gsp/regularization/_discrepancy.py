"""The choice of μ from the level of the noise, by the discrepancy principle.

As μ grows from zero, the root mean square of f - x falls steadily from x's whole variation to zero.
So one μ makes it equal to the noise. Brent's method finds it, on the logarithms of both.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import norm

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.regularization._problem import Outcome
from gsp.regularization._regularizer import Regularizer

_NOISE_RTOL = 1e-3
_LEAST_NOISE = 1e-12  # beside the signal's variation; a smaller misfit is mostly rounding
_LEAST_RATIO = 1e-9  # of misfit to noise, so that a zero misfit has a logarithm
_LOG_MU_TOLERANCE = 1e-6
_STRIDE_GROWTH = 1.5


class _Trial(NamedTuple):
    """The solutions at one μ. `miss` is the size of log(misfit / noise)."""

    miss: float
    mu: float
    outcomes: list[Outcome]


def match_noise(
    regularizer: Regularizer, signals: Array, noise: float, rtol: float
) -> tuple[float, list[Outcome]]:
    """The μ that leaves a misfit as large as the noise, and the solutions for it."""
    from scipy.optimize import brentq

    flats = [Outcome(regularizer.split(x)[0]) for x in signals]
    spread = _misfit(flats, signals)
    if spread <= noise:
        warn(
            f"x varies by only {spread:.3g}, which noise={noise:g} explains in full, so the result "
            "is flat. To keep some detail, give a smaller noise, or mu.",
            UserWarning,
        )
        return 0.0, flats
    if noise < _LEAST_NOISE * spread:
        raise ValueError(
            f"noise={noise:g} is lost in the rounding of x, which varies by {spread:.3g}."
        )

    best = _Trial(math.inf, 0.0, [])

    @cache
    def excess(log_mu: float) -> float:
        nonlocal best
        mu = math.exp(log_mu)
        outcomes = regularizer.minimise_each(signals, mu, rtol)
        log_ratio = math.log(max(_misfit(outcomes, signals) / noise, _LEAST_RATIO))
        if abs(log_ratio) < best.miss:
            best = _Trial(abs(log_ratio), mu, outcomes)
        return 0.0 if abs(log_ratio) < _NOISE_RTOL else log_ratio

    # Start where the two terms balance for differences as large as the noise, and bracket the root.
    log_mu = regularizer.log_size(noise) - math.log(regularizer.measure.max()) - 2 * math.log(noise)
    stride = math.copysign(1, excess(log_mu))
    while excess(log_mu) * excess(log_mu + stride) > 0:  # ends at the latest when mu is refused
        log_mu += stride
        stride *= _STRIDE_GROWTH
    brentq(excess, log_mu, log_mu + stride, xtol=_LOG_MU_TOLERANCE, disp=False)
    if best.miss >= _NOISE_RTOL:
        warn(
            f"The best mu misses the noise level by {math.expm1(best.miss):.1%}. "
            "Lower rtol, or give mu."
        )
    return best.mu, best.outcomes


def _misfit(outcomes: list[Outcome], signals: Array) -> float:
    """The root mean square of f - x."""
    solutions = np.reshape([outcome.signal for outcome in outcomes], signals.shape)
    return norm((solutions - signals).ravel()) / max(signals.size, 1) ** 0.5
