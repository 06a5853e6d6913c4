"""The choice of μ that makes the squared error least, by Stein's unbiased estimate of the risk.

If x is the truth plus white Gaussian noise of deviation σ, then for any estimate f(x),

    ‖f - x‖² + 2σ² Σ_i ∂f_i/∂x_i

has the mean of the squared error, plus a constant (Stein, 1981). The sum of derivatives is that of
⟨z, f(x + εz) - f(x)⟩ / ε, for random signs z (Ramani, Blu and Unser, 2008). So each μ that is tried
costs two solutions, at any p.

A spike has no such noise. There the error is measured from the median of its neighbourhood instead.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from gsp._util.typing import Array
from gsp.regularization._noise_level import evenly_spread, spike_free
from gsp.regularization._regularizer import Regularizer

_NUDGE = 0.4  # ε over σ: far above the solver's error, and enough to smooth the kinks at p = 1
_SEARCH_RTOL = 1e-6
_ENOUGH_VALUES = 20_000  # the risk of so many is known to about 1 %, so other channels can wait
_LEAST_SIGNALS = 8  # but a few of them should have a say
_ENOUGH_SIGNS, _MOST_PROBES = 8000, 12  # a small problem is probed several times
_STRIDE = math.log(3)
_MOST_STRIDES = 25
_LEVEL = 1e-4  # a change in the risk, over σ² a value, that is not worth another stride
_LOG_MU_TOLERANCE = 0.15  # the risk is flat near its minimum, so this costs under 1 %


def least_risk(
    regularizer: Regularizer, signals: Array, noise: float, rng: np.random.Generator
) -> float:
    """The best μ for signals of shape (problems, channels, nodes), with NaN for gaps."""
    most = max(_ENOUGH_VALUES // signals[0].size, _LEAST_SIGNALS)
    signals = evenly_spread(signals, most)
    n_known = max(int(np.count_nonzero(~np.isnan(signals))), 1)
    n_probes = min(math.ceil(_ENOUGH_SIGNS / n_known), _MOST_PROBES)
    probes = rng.choice([-1.0, 1.0], (len(signals), n_probes, *signals.shape[1:]))
    references = signals
    if regularizer.threshold < math.inf:
        graph, normalization = regularizer.graph, regularizer.normalization
        references = np.array(
            [[spike_free(graph, x, normalization, noise) for x in group] for group in signals]
        )

    @cache
    def mean_risk(log_mu: float) -> float:
        parts = zip(signals, references, probes, strict=True)
        return sum(_risk(regularizer, math.exp(log_mu), noise, *part) for part in parts) / n_known

    return math.exp(_minimum(mean_risk, regularizer.balancing_log_mu(noise)))


def _risk(
    regularizer: Regularizer, mu: float, noise: float, x: Array, reference: Array, probes: Array
) -> float:
    """Stein's estimate for one problem, over σ²."""
    f = regularizer.minimise(x, mu, _SEARCH_RTOL).signal
    is_gaussian = reference == x
    sensitivity = 0.0
    for probe in probes:
        nudged = regularizer.minimise(x + _NUDGE * noise * probe, mu, _SEARCH_RTOL).signal
        sensitivity += np.sum((probe * (nudged - f))[is_gaussian]) / (_NUDGE * noise * len(probes))
    return float(np.nansum(((f - reference) / noise) ** 2) + 2 * sensitivity)


def _minimum(risk: Callable[[float], float], start: float) -> float:
    """Stride downhill until the risk rises or levels off, and then close in by Brent's method."""
    from scipy.optimize import minimize_scalar

    stride = _STRIDE if risk(start + _STRIDE) < risk(start - _STRIDE) else -_STRIDE
    best = start
    for _ in range(_MOST_STRIDES):
        if risk(best + stride) > risk(best) - _LEVEL:
            break
        best += stride
    closer = minimize_scalar(
        risk, bounds=(best - _STRIDE, best + _STRIDE), options={"xatol": _LOG_MU_TOLERANCE}
    )
    return min(best, float(closer.x), key=risk)
