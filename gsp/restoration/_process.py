"""The Gaussian process of a standardised table, known by its precision Q.

The process is stationary in time, so Q is block diagonal in the cosine basis:

    Q = A [Q(ω) / p(ω)] A + the precision of the sensors' levels, at ω = 0.

p is the mean power of the sensors, Q(ω) their coupling, and A the seasonal filter. Tables are
float32, whose rounding is far below the least deviation that the model can claim.
"""

from typing import NamedTuple, Self

import numpy as np

from gsp._util.typing import Array
from gsp.restoration._bands import Bands, Blend, Coupling, Family
from gsp.restoration._season import Season
from gsp.timevertex import fit_log_power, from_cosines, geometric_knots, hats, to_cosines

_KNOT_RATIO = 1.4
_POWER_FLOOR = 1e-6  # of a sensor's variance: no value is predicted to much better than 0.1 %


class Process(NamedTuple):
    """The parts of Q."""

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
        *,
        level_variances: Array | None,
        trust: Array,
        blend: Blend,
    ) -> Self:
        """Estimate a process from a table without gaps.

        With `level_variances` the sensors' means over time are independent, and have those
        variances. Without, they are coupled like any other frequency.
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
        coupling = family.fit(whitening * rest, bands, trust, blend)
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
    """p(ω)^(-1/2), smooth but for the level at ω = 0."""
    n, n_times = coefficients.shape
    power = np.einsum("it,it->t", coefficients, coefficients, dtype=float) / n + _POWER_FLOOR
    if n_times > 1:
        positions = np.arange(1, n_times)
        basis = hats(np.log(positions), np.log(geometric_knots(positions, _KNOT_RATIO)))
        # Sensors that move together are worth fewer than n independent ones.
        power[1:] = np.exp(basis @ fit_log_power(basis, power[1:], np.sqrt(n)))
    return (power**-0.5).astype(np.float32)
