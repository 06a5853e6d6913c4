"""Two further models that fill gaps, and capture what a stationary Gaussian process cannot.

The cycle uses the likeness of whole periods, such as one Sunday and another. The autoregression
uses delays between sensors, and a noise variance that changes over time.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy
from scipy.sparse.linalg import LinearOperator, cg

from gsp._util.typing import Array
from gsp.restoration._series import folded, means_and_deviations

_LEAST_PERIOD = 4
_LEAST_CYCLES = 3
_MOST_SENSORS = 200  # whose periodograms are searched
_BACKGROUND_WIDTH = 31  # frequencies
_MOST_EXCESS = 30  # a cap on a peak's ratio to its background, so that harmonics count too
_SIGNIFICANT = 5  # robust deviations of the autocorrelation
_MOST_CYCLES = 40  # that are kriged together
_PHASE_REACH = 1 / 18  # of a period: the phases that share a covariance
_POOLED_SHARE = 0.3  # of the covariance of all phases, in that of each
_NUGGET = 0.005
_LEAST_NIGHTS = 10  # readings at one phase

_RATES = (0.3, 0.05, 0.005)  # of the moving averages that summarise the more distant past
_ITERATIONS = 10  # from the Gaussian fill. More of them do not lower the held-out error


def find_cycle(table: Array) -> int:
    """The steps after which a table repeats, such as those of a day. 0 if it does not.

    Dividing the periodogram by its background leaves only its sharp peaks. Their autocorrelation is
    high at each multiple of the period, even where weather or noise hides that in the raw table.
    """
    n, n_times = table.shape
    longest = n_times // _LEAST_CYCLES
    if longest <= _LEAST_PERIOD:
        return 0
    changes = np.nan_to_num(np.diff(table[:: -(-n // _MOST_SENSORS)]))
    changes /= changes.std(axis=1, keepdims=True) + np.finfo(float).tiny
    length = 2 * scipy.fft.next_fast_len(n_times, real=True)
    power = (np.abs(scipy.fft.rfft(changes, length)) ** 2).mean(axis=0) + np.finfo(np.float32).tiny
    excess = power / scipy.ndimage.median_filter(power, _BACKGROUND_WIDTH, mode="mirror")
    correlation = scipy.fft.irfft(np.minimum(excess, _MOST_EXCESS) - 1)
    periods = np.arange(_LEAST_PERIOD, longest + 1)
    multiples = [correlation[period : n_times // 2 + 1 : period] for period in periods]
    means = np.array([peaks.mean() for peaks in multiples])
    counts = n_times // 2 // periods
    evidence = means * np.sqrt(counts)
    chance = _SIGNIFICANT * 1.48 * np.median(np.abs(evidence))
    # A pure sinusoid is correlated at all lags, so it is recognised by its spectral peak instead.
    if evidence.max() <= chance and excess.max() < _MOST_EXCESS:
        return 0
    # The exponent is below 1/2, or two rush hours a day could make half a day win.
    return int(periods[np.argmax(means * counts**0.3)])


def nights(x: Array, period: int, low: float) -> Array:
    """The times at whose phase every reading is at the lower bound, as solar power is at night."""
    if not period:
        return np.zeros(x.shape[1], bool)
    cycles = folded(x, period)
    counts = np.count_nonzero(~np.isnan(cycles), axis=(0, 1))
    is_night = (counts >= _LEAST_NIGHTS) & (np.count_nonzero(cycles == low, axis=(0, 1)) == counts)
    return np.resize(is_night, x.shape[1])


def from_other_cycles(z: Array, filled: Array, period: int) -> Array:
    """Krige each value, known or not, from the same sensor and phase in the other cycles.

    The covariance between cycles is that of all sensors of `filled`, at the phases nearby.
    """
    centres, scales = means_and_deviations(filled)
    values = folded((z - centres) / scales, period).transpose(2, 0, 1)
    guesses = np.nan_to_num(folded((filled - centres) / scales, period)).transpose(2, 0, 1)
    kriged = np.empty_like(values)
    n_cycles = values.shape[2]
    for cycles in np.array_split(np.arange(n_cycles), -(-n_cycles // _MOST_CYCLES)):
        local = guesses[..., cycles].mT @ guesses[..., cycles] / len(z)
        local = scipy.ndimage.gaussian_filter1d(local, _PHASE_REACH * period, axis=0, mode="wrap")
        shared = _POOLED_SHARE * local.mean(axis=0) + _NUGGET * np.eye(len(cycles))
        for phase, covariance in enumerate((1 - _POOLED_SHARE) * local + shared):
            kriged[phase][:, cycles] = _left_out(values[phase][:, cycles], covariance)
    return centres + scales * kriged.transpose(1, 2, 0).reshape(len(z), -1)[:, : z.shape[1]]


def _left_out(rows: Array, covariance: Array) -> Array:
    """The conditional mean of each entry, given the other known entries of its row."""
    known = ~np.isnan(rows)
    of_known = np.where(known[:, :, None] & known[:, None], covariance, np.eye(len(covariance)))
    precisions = np.linalg.inv(of_known)
    weights = np.einsum("rij,rj->ri", precisions, np.where(known, rows, 0))
    return np.where(known, rows - weights / np.einsum("rii->ri", precisions), weights @ covariance)


class Autoregression(NamedTuple):
    """z(t) = B · past(t) + noise, whose size follows that of the errors nearby in time."""

    coefficients: Array  # B
    noise_sizes: Array  # (sensors, times)
    noise_precision: Array  # between sensors

    @classmethod
    def fit(cls, completed: Array, gaps: Array) -> Self:
        """By ridge regression on a standardised table that has a sample in its gaps."""
        smooth = scipy.ndimage.gaussian_filter1d
        n, n_times = completed.shape
        changes = np.diff(completed, prepend=0) ** 2
        weights = (smooth(changes.mean(axis=0), 2) + 1e-3 * changes.mean()) ** -0.5
        past = _past(completed)
        weighted = past * weights.astype(np.float32)
        gram = (weighted @ past.T).astype(float)
        moments = weighted @ completed.T
        ridge = (weights * changes).sum() / n * np.eye(len(past))

        # Each sensor's own past comes first, and the others' is shrunk towards having no effect.
        own = np.zeros(moments.shape)
        for sensor in range(n):
            lags = slice(sensor, None, n)
            system = gram[lags, lags] + 1e-3 * ridge[lags, lags]
            own[lags, sensor] = np.linalg.solve(system, moments[lags, sensor])
        shrinkage = max(0.2, 50 * n / n_times)
        others = np.linalg.solve(gram + shrinkage * ridge, moments - gram @ own)
        coefficients = (own + others).T.astype(np.float32)

        errors = completed - coefficients @ past
        known = (~gaps).astype(np.float32)
        squares = known * errors**2 / (errors**2).mean(axis=1, keepdims=True)
        of_all = (smooth(squares.sum(axis=0), 1) + 0.5) / (smooth(known.sum(axis=0), 1) + 0.5)
        of_each = (smooth(squares / of_all, 5) + 0.3) / (smooth(known, 5) + 0.3)
        sizes = np.sqrt(of_all * of_each)
        covariance = (errors / sizes) @ (errors / sizes).T / n_times
        covariance += max(0.01, n / n_times) * np.diag(covariance.diagonal())
        return cls(coefficients, sizes, np.linalg.inv(covariance))

    def fill(self, start: Array, gaps: Array) -> Array:
        """Move the values in the gaps towards the most likely ones, by conjugate gradients."""
        cells = np.flatnonzero(gaps)

        def restricted(values: Array) -> Array:
            table = np.zeros(gaps.shape, np.float32)
            table.put(cells, values)
            return self._precision_times(table).take(cells)

        variances = (self.noise_sizes**2 / self.noise_precision.diagonal()[:, None]).take(cells)
        shape = len(cells), len(cells)
        correction, _ = cg(
            LinearOperator(shape, restricted, dtype=np.float32),
            -self._precision_times(start).take(cells),
            M=LinearOperator(shape, lambda residual: variances * residual, dtype=np.float32),
            maxiter=_ITERATIONS,
        )
        filled = start.copy()
        filled.put(cells, start.take(cells) + correction)
        return filled

    def _precision_times(self, table: Array) -> Array:
        noise = (table - self.coefficients @ _past(table)) / self.noise_sizes
        forces = self.noise_precision @ noise / self.noise_sizes
        # The transpose of a filter in time is that filter, run backwards.
        by_lag = np.split((self.coefficients.T @ forces)[:, ::-1], 2 + len(_RATES))
        for lag, part in enumerate(by_lag):
            forces -= _lagged(part, lag)[:, ::-1]
        return forces


def _past(table: Array) -> Array:
    """The last two values of all sensors, and their moving averages, stacked."""
    return np.vstack([_lagged(table, lag) for lag in range(2 + len(_RATES))])


def _lagged(table: Array, lag: int) -> Array:
    if lag < 2:
        return np.pad(table[:, : -lag - 1], [(0, 0), (lag + 1, 0)])
    rate = _RATES[lag - 2]
    return scipy.signal.lfilter(*np.array([[0, rate], [1, rate - 1]], np.float32), table)
