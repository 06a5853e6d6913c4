"""The Gaussian process of a standardised table, represented by its precision matrix Q.

The process is stationary in time, so Q is block diagonal in the cosine basis:

    Q = A [Q(ω) / p(ω)] A + the precision of the sensors' levels, at ω = 0.

p is the sensors' mean power spectrum, Q(ω) the precision between them, and A the seasonal filter. A
sensor's level is its mean over time. Tables are float32, whose rounding error is far below the
smallest standard deviation that the model can predict.

The seasonal mean is a sum of sinusoids that last through the record, with amplitudes for each
sensor. It is not fitted and subtracted, which would hide its uncertainty. Instead the filter

    A = I - Σ (1 - gain) h hᵀ

damps each sinusoid h to the power of the nearby frequencies. The rest of the model describes the
filtered table A z.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import scipy

from gsp._util.typing import Array
from gsp.restoration._couplings import Bands, Coupling, Family, Settings
from gsp.timevertex import fit_log_power, from_cosines, geometric_knots, hats, to_cosines

_LEAST_CYCLES = 2.5  # in the record: anything slower is a trend
_MOST_LINES = 24  # spectral lines: the sinusoids of the seasonal mean
_TIMES_PER_LINE = 12  # at least, so that most of the spectrum is left to the smooth model
_MOST_SENSORS = 200  # whose periodograms are searched
_PADDING = 8  # samples of the periodogram for each cycle in the record
_BACKGROUND_WIDTH = 15  # of the running median of the periodogram, in cycles per record
# The least height of a peak, in robust standard deviations of the log periodogram. A false peak
# does little harm, since its gain will be near 1.
_SIGNIFICANT = 3.5
_MAD_TO_DEVIATION = 1.4826
_LEAK_MARGIN = 1.5  # in log power, since noise adds to a side lobe
_LEAST_GAIN = 1e-2  # bounds the condition number of Q

_KNOT_RATIO = 1.4
_POWER_FLOOR = 1e-6  # of a sensor's variance: no value is predicted to much better than 0.1 %


def find_periods(table: Array) -> tuple[float, ...]:
    """The periods of the peaks in the sensors' mean periodogram, the clearest first."""
    n, n_times = table.shape
    if n_times < _TIMES_PER_LINE:
        return ()
    # Differences flatten the spectrum, so that a trend does not leak over the peaks.
    changes = np.diff(table[:: -(-n // _MOST_SENSORS)])
    length = 2 * scipy.fft.next_fast_len(_PADDING * n_times // 2, real=True)
    power = sum(np.abs(scipy.fft.rfft(row - row.mean(), length)) ** 2 for row in changes)
    log_power = np.log(power + np.finfo(np.float32).tiny, dtype=float)
    log_power = np.r_[log_power, log_power[-2]]  # mirrored, so that a period of 2 can be a peak
    width = _BACKGROUND_WIDTH * _PADDING + 1
    excess = log_power - scipy.ndimage.median_filter(log_power, width, mode="mirror")
    deviation = _MAD_TO_DEVIATION * np.median(np.abs(excess))

    is_peak = log_power == scipy.ndimage.maximum_filter1d(log_power, 2 * _PADDING - 1)
    peaks = np.flatnonzero((is_peak & (excess > _SIGNIFICANT * deviation))[:-1])
    peaks = peaks[peaks * n_times >= _LEAST_CYCLES * length]
    peaks = _without_side_lobes(peaks, log_power[peaks], length / n_times)
    peaks = peaks[np.argsort(-excess[peaks])][: min(_MOST_LINES, n_times // _TIMES_PER_LINE)]
    before, top, after = log_power[peaks - 1], log_power[peaks], log_power[peaks + 1]
    vertices = peaks + (after - before) / (2 * (2 * top - before - after) + np.finfo(float).tiny)
    return tuple((length / vertices).tolist())


def _without_side_lobes(peaks: Array, log_power: Array, samples_per_cycle: float) -> Array:
    """Drop the peaks that leakage explains.

    A sinusoid leaks up to 1/(π d)² of its power to a frequency that is d cycles per record away.
    """
    cycles_apart = np.abs(peaks[:, None] - peaks) / samples_per_cycle
    np.fill_diagonal(cycles_apart, np.inf)
    leaked = log_power - 2 * np.log(np.pi * cycles_apart)
    return peaks[log_power > leaked.max(axis=1, initial=-np.inf) + _LEAK_MARGIN]


class Season(NamedTuple):
    """The filter A, on tables in the cosine basis."""

    waves: Array  # (times, 2 · periods), orthonormal
    gains: Array

    @classmethod
    def of(cls, periods: tuple[float, ...], n_times: int) -> Self:
        """A filter with all gains 0, which removes these periods completely."""
        phases = 2 * np.pi * np.arange(n_times) / np.reshape(periods, (-1, 1, 1))
        waves = to_cosines(np.cos(phases - [[0], [np.pi / 2]]).reshape(-1, n_times))
        waves[:, 0] = 0  # the mean over time is not part of the season
        orthonormal = np.linalg.qr(waves.T)[0].astype(np.float32)
        return cls(orthonormal, np.zeros(orthonormal.shape[1], np.float32))

    def damp(self, coefficients: Array) -> Array:
        """Apply the filter A to each row."""
        if not self.gains.size:
            return coefficients
        damped = (coefficients @ self.waves * (self.gains - 1)) @ self.waves.T
        damped += coefficients
        return damped

    def squared_gains(self) -> Array:
        """The diagonal of A²."""
        return 1 - self.waves**2 @ (1 - self.gains**2)

    def refitted(self, coefficients: Array, background: Callable[[Array], Array]) -> "Season":
        """Re-estimate the gains by maximum likelihood. `background` multiplies by Q without A."""
        if not self.gains.size:
            return self
        amplitudes = coefficients @ self.waves
        weighted = background(amplitudes @ self.waves.T) @ self.waves
        excess = (amplitudes * weighted).mean(axis=0).reshape(-1, 2).mean(axis=1)
        gains = np.clip(excess, 1, _LEAST_GAIN**-2) ** -0.5
        return self._replace(gains=np.repeat(gains, 2))


class Process(NamedTuple):
    """The factors of Q, in the formula at the top of this module."""

    season: Season
    whitening: Array  # p(ω)^(-1/2)
    coupling: Coupling
    level_precisions: Array

    @classmethod
    def fit(
        cls,
        table: Array,
        family: Family,
        season: Season,
        level_variances: Array | None,
        trust: Array,
        settings: Settings,
    ) -> Self:
        """Estimate a process from a table without gaps.

        With `level_variances` the sensors' means over time are independent, and have those
        variances. Without it, the means are coupled like the coefficients of any other frequency.
        """
        n, n_times = table.shape
        bands = Bands.geometric(n_times, with_level=level_variances is None)
        coefficients = to_cosines(table)
        rest = season.damp(coefficients)
        whitening = _whitening(rest)
        level_precisions = np.zeros(n, np.float32)
        if level_variances is not None:
            whitening[0] = 0
            level_precisions[:] = 1 / (n_times * level_variances)
        coupling = family.fit(whitening * rest, bands, trust, settings)
        season = season.refitted(coefficients, lambda c: whitening * coupling.times(whitening * c))
        return cls(season, whitening, coupling, level_precisions)

    def times(self, table: Array) -> Array:
        """Q times a table."""
        coefficients = to_cosines(table)
        levels = self.level_precisions * coefficients[:, 0]
        coefficients = self.season.damp(coefficients)
        coefficients *= self.whitening
        return self._finish(self.coupling.times(coefficients), levels)

    def draw(self, rng: np.random.Generator) -> Array:
        """A normal table whose covariance is Q."""
        levels = np.sqrt(self.level_precisions) * rng.standard_normal(len(self.level_precisions))
        return self._finish(self.coupling.draw(rng), levels)

    def _finish(self, coefficients: Array, levels: Array) -> Array:
        coefficients *= self.whitening
        coefficients = self.season.damp(coefficients)
        coefficients[:, 0] += levels
        return from_cosines(coefficients)

    def sensor_spectra(self) -> Array:
        """The diagonal of Q in the cosine basis: each sensor's precision, given all the others."""
        spectra = self.coupling.diagonal() * (self.whitening**2 * self.season.squared_gains())
        spectra[:, 0] += self.level_precisions
        return spectra


def _whitening(coefficients: Array) -> Array:
    """p(ω)^(-1/2), where p is smoothed over all frequencies except ω = 0."""
    n, n_times = coefficients.shape
    power = np.einsum("it,it->t", coefficients, coefficients, dtype=float) / n + _POWER_FLOOR
    if n_times > 1:
        positions = np.arange(1, n_times)
        basis = hats(np.log(positions), np.log(geometric_knots(positions, _KNOT_RATIO)))
        # The sensors are correlated, so they count as √n independent samples rather than n.
        power[1:] = np.exp(basis @ fit_log_power(basis, power[1:], np.sqrt(n)))
    return (power**-0.5).astype(np.float32)
