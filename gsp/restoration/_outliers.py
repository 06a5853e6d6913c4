"""Anomaly scores, and the search for spikes.

At a table z whose gaps hold the conditional mean, Qz is each known value's departure from what all
the others predict, divided by the variance of that prediction.
"""

import numpy as np
import scipy.sparse as sp

from gsp._linalg import rows_of_entries
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.restoration._estimation import Estimate
from gsp.restoration._network import Network
from gsp.restoration._posterior import ROUGH

_SUSPECT = 4.0  # deviations, which a normal value exceeds once in 16,000
_CONFIRMED = 5.0  # deviations of the values round it, for a suspect that is one of few
_GROSS = 10.0  # deviations. The search goes on for as long as it finds these
_MOST_ROUNDS = 12
_SETTLED = 0.05  # the share of new suspects at which the search ends
_DRAWS = 4
_CLIP = 2.5  # Huber's scale then withstands spikes in about one value of seven
_CLIPPED_VARIANCE = 0.9776  # of a standard normal
_HUBER_STEPS = 10
_PRIOR_COUNT = 20  # a sensor's scores are taken to have the scale 1, until so many say otherwise
_LEAST_SCALE = 0.5  # mostly equal readings, such as counts of zero, do not make the rest outliers
_REACH = 3  # times on each side that count as being round a value


def scores(fitted: Estimate, x: Array, mean: Array, variances: Array) -> Array:
    """How far each value of x lies from its prediction, in deviations. NaN where it is missing.

    `mean` and `variances` are the estimate's, in its standard units. The values of x that it had
    hidden are scored too.
    """
    deviations = np.sqrt(variances)
    result = (fitted.posterior.process.times(mean) * deviations).astype(float)
    result[fitted.gaps] = np.nan
    scales = _huber_scales(result)
    hidden = fitted.gaps & ~np.isnan(x)
    departures = (x - fitted.units.restore(mean)) / fitted.units.scales
    result[hidden] = departures[hidden] / deviations[hidden]
    return result / scales


def find_outliers(network: Network, x: Array, rng: np.random.Generator) -> Array:
    """Hide the peaks of the score and refit, until few are new. Then clear the doubtful ones."""
    suspects = np.zeros(x.shape, bool)
    for _ in progress(range(_MOST_ROUNDS), "Outliers"):
        fitted = Estimate.of(network, np.where(suspects, np.nan, x), rng)
        mean = fitted.mean(ROUGH).values
        variances = fitted.posterior.uncertainty(_DRAWS, rng).variances
        sizes = np.abs(np.nan_to_num(scores(fitted, x, mean, variances)))
        new = _peaks(network.weights, np.where(suspects, 0, sizes))
        n_gross = np.count_nonzero(new & (sizes > _GROSS))
        suspects = new | (suspects & (sizes > _SUSPECT))
        if not n_gross and np.count_nonzero(new) <= _SETTLED * np.count_nonzero(suspects):
            break
    else:
        if n_gross:
            warn(
                f"restore was still finding outliers after {_MOST_ROUNDS} rounds ({n_gross:,} "
                "in the last). It removes spikes, not lasting faults: set those to NaN."
            )
    ordinary = ~np.isnan(x) & ~suspects
    # Where spikes are common, less evidence will do. √(2 log N) is the largest of N normal values.
    rarity = np.count_nonzero(~np.isnan(x)) / max(int(suspects.sum()), 1)
    threshold = np.clip(1 + np.sqrt(2 * np.log(rarity)), _SUSPECT, _CONFIRMED)
    return suspects & (sizes > threshold * _unrest(network, sizes, ordinary))


def _huber_scales(values: Array) -> Array:
    """The scale of each row, as a column, which a few large values do not inflate."""
    known = ~np.isnan(values)
    squares = np.where(known, values, 0) ** 2
    counts = known.sum(axis=1, keepdims=True)
    variances = np.ones(counts.shape)
    for _ in range(_HUBER_STEPS):
        sums = np.minimum(squares, _CLIP**2 * variances).sum(axis=1, keepdims=True)
        variances = (sums / _CLIPPED_VARIANCE + _PRIOR_COUNT) / (counts + _PRIOR_COUNT)
    return np.maximum(np.sqrt(variances), _LEAST_SCALE)


def _peaks(weights: sp.csr_array, sizes: Array) -> Array:
    """Large scores that none beside them exceeds. A spike also raises the scores round it."""
    from scipy.ndimage import maximum_filter1d

    peaks = (sizes > _SUSPECT) & (sizes == maximum_filter1d(sizes, 3, axis=1))
    sensors, times = np.nonzero(peaks)
    neighbours = weights[sensors]
    peak = rows_of_entries(neighbours.indptr)
    exceeded = peak[sizes[neighbours.indices, times[peak]] > sizes[sensors, times][peak]]
    peaks[sensors[exceeded], times[exceeded]] = False
    return peaks


def _unrest(network: Network, sizes: Array, ordinary: Array) -> Array:
    """The root mean square of the ordinary scores round each value, but at least 1.

    A real event, such as a front or a traffic jam, disturbs the values round it. A fault does not.
    """
    from scipy.ndimage import uniform_filter1d

    def total_nearby(table: Array) -> Array:
        in_time = uniform_filter1d(table, 2 * _REACH + 1, axis=1, mode="constant")
        return (2 * _REACH + 1) * in_time + network.weights @ table

    squares = total_nearby(np.where(ordinary, sizes, 0) ** 2)
    counts = total_nearby(ordinary.astype(float))
    return np.sqrt(np.maximum((squares + 1) / (counts + 1), 1))
