"""The restoration of sensors that vary: the chosen model's mean, deviations and scores."""

from typing import NamedTuple

import numpy as np

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.restoration._estimation import Estimate
from gsp.restoration._network import Network
from gsp.restoration._outliers import scores
from gsp.restoration._validation import validate

_SAMPLING_BUDGET = 2_500_000  # values in all the draws that deviations are estimated from
_LEAST_DRAWS, _MOST_DRAWS = 4, 24
_DRAWS_PER_FIT = 5  # a table that can afford many draws can afford to average several fits too
_VARIANCE_DOUBT = 0.25  # about the relative error of a sensor's estimated variance
_BOUND_SHARE = 0.01  # if so many readings equal the least or greatest one, that is a bound
_BOUND_COUNT = 10  # and at least so many


class Prediction(NamedTuple):
    """A restoration, before it gets the shape, the unit and the precision of the user's table."""

    signal: Array
    std: Array
    scores: Array
    error: float
    graph_weight: float
    periods: tuple[float, ...]


def predict(
    network: Network, table: Array, clean: Array, noise: Array | None, rng: np.random.Generator
) -> Prediction:
    """Choose a model, refit it to all of `clean`, and score `table`, which has the outliers too."""
    n_draws = int(np.clip(_SAMPLING_BUDGET // table.size, _LEAST_DRAWS, _MOST_DRAWS))
    n_fits = max(n_draws // _DRAWS_PER_FIT, 1)
    # The factors are averages over many values, so the deviations behind them may be rougher.
    fitted, interval_factor, error_factor = validate(network, clean, n_draws // 2, rng)
    fitted = fitted.with_values(clean, rng).advanced(rng)
    mean, mean_shortfall = fitted.mean()
    variances, variance_shortfall = fitted.posterior.uncertainty(n_draws, rng)
    _report_shortfall(max(mean_shortfall, variance_shortfall))
    signal = fitted.units.restore(_averaged(fitted, mean, n_fits, rng))

    gaps = fitted.gaps
    deviations = fitted.units.scales * np.sqrt(variances)
    error = error_factor * root_mean_square(deviations[gaps] if gaps.any() else deviations)
    std = np.where(gaps, interval_factor * deviations, 0)
    if noise is not None:
        # Tweedie's formula moves a reading towards its prediction, by the noise's share of the
        # variance of their difference. That is the Wiener filter, also where there are gaps.
        departures = fitted.units.scales * variances * fitted.posterior.process.times(mean)
        signal -= np.where(gaps, 0, np.minimum(noise / deviations, 1) ** 2 * departures)
        fill_std = _without_noise(interval_factor * deviations, noise)
        std = np.where(gaps, fill_std, noise * fill_std / np.hypot(fill_std, noise))
        error = float(_without_noise(error, root_mean_square(np.broadcast_to(noise, gaps.shape))))
    else:
        np.clip(signal, *_bounds(clean), out=signal)
    return Prediction(
        signal,
        std,
        scores(fitted, table, mean, variances),
        error,
        fitted.settings.blend.graph_weight,
        fitted.settings.periods,
    )


def _averaged(fitted: Estimate, mean: Array, n_fits: int, rng: np.random.Generator) -> Array:
    """A mean, averaged with those of the next rounds. Each has its own error from sampling."""
    total = mean.astype(float)
    for _ in range(1, n_fits):
        fitted = fitted.advanced(rng)
        values, shortfall = fitted.mean()
        _report_shortfall(shortfall)
        total += values
    return total / n_fits


def _report_shortfall(shortfall: float) -> None:
    if shortfall:
        warn(
            f"restore's solver stopped at a residual of {shortfall:.1e} deviations, so long gaps "
            "and their bars may be off. Drop the sensors and times that have hardly any readings."
        )


def _without_noise(deviations: Array | float, noise: Array | float) -> Array:
    """√(deviation² - noise²), rounded off where the difference is within the error of its terms."""
    difference = deviations**2 - noise**2
    return np.sqrt((difference + np.hypot(difference, _VARIANCE_DOUBT * noise**2)) / 2)


def _bounds(table: Array) -> tuple[float, float]:
    """Limits that readings pile up against, such as a count of zero or a humidity of 100 %."""
    known = table[~np.isnan(table)]
    enough = max(_BOUND_SHARE * len(known), _BOUND_COUNT)
    low = known.min() if np.count_nonzero(known == known.min()) >= enough else -np.inf
    high = known.max() if np.count_nonzero(known == known.max()) >= enough else np.inf
    return low, high


def root_mean_square(values: Array) -> float:
    """Of all the entries."""
    return float(np.sqrt(np.mean(values**2)))
