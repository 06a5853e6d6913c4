"""Estimating the process of a table that has gaps, by stochastic expectation-maximisation.

Each round fits the process to a completed table, and completes the table anew with a conditional
sample. The conditional mean would not do: it is too smooth, and so understates the power.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.restoration._couplings import Settings
from gsp.restoration._network import Network, spread
from gsp.restoration._posterior import ROUGH, Posterior
from gsp.restoration._process import Process, Season

SHORT = 12  # times. In a shorter table the sensors share one mean and scale,
_DISTINCT_LEVELS = 30  # unless their means vary this many times more than each does in time
_FREE_LEVEL = 4  # prior variance of a sensor's true mean about its observed one, standardised
_MOST_ROUNDS = 30
_GUESS_LEFT = 0.01  # the influence that the initial guess may still have at the end
_SETTLED = 0.03  # stop when a round raises the mean log precision by less


class Units(NamedTuple):
    """Each sensor's centre and scale, as columns, and the variance of its standardised mean."""

    centres: Array
    scales: Array
    level_variances: Array | None  # None if all sensors share one centre and one scale

    @classmethod
    def of(cls, network: Network, x: Array) -> Self:
        """Sensors with few readings, or none, borrow from their neighbours."""
        n, n_times = x.shape
        known = ~np.isnan(x)
        counts = known.sum(axis=1)
        seen = counts > 0
        means = np.sum(x, axis=1, where=known) / np.maximum(counts, 1)
        squares = np.sum((x - means[:, None]) ** 2, axis=1, where=known)
        freedom = np.maximum(counts - 1, 0)
        within = np.sqrt(squares.sum() / max(freedom.sum(), 1))
        are_distinct = means[seen].std() > _DISTINCT_LEVELS * within
        if within == 0 or (n_times < SHORT and not are_distinct):
            scale = np.nanstd(x) or 1.0
            return cls(np.full((n, 1), np.nanmean(x)), np.full((n, 1), scale), None)

        scales = _scales(network, squares, freedom, n_times)
        level_variances = np.full(n, float(_FREE_LEVEL))
        if not seen.all():
            means = spread(network.weights, np.where(seen, means, means[seen].mean()), seen)
            level_variances[~seen] = 1e-3 + means[seen].var() / scales[~seen] ** 2
        return cls(means[:, None], scales[:, None], level_variances)

    def standardise(self, x: Array) -> Array:
        """Subtract each sensor's centre, and divide by its scale."""
        return ((x - self.centres) / self.scales).astype(np.float32)

    def restore(self, z: Array) -> Array:
        """Undo `standardise`."""
        return self.centres + self.scales * z


def _scales(network: Network, squares: Array, freedom: Array, n_times: int) -> Array:
    """Each sensor's standard deviation, shrunk towards the others' if it has few readings."""
    varies = squares > 0
    logs = np.zeros(len(squares))
    logs[varies] = np.log(squares[varies] / freedom[varies]) / 2
    typical = np.average(logs[varies], weights=freedom[varies])
    variety = np.average((logs[varies] - typical) ** 2, weights=freedom[varies])
    # A sensor that saw little of the record may have missed its large swings.
    missed = 1 - freedom / n_times
    doubts = 1 / (2 * np.maximum(freedom, 1)) + missed**4
    own_weight = np.where(varies, variety / (variety + doubts), 0)
    reliable = varies & (missed <= max(np.median(missed[varies]), 1 / 2))
    nearby = spread(network.weights, np.where(reliable, logs, typical), reliable)
    prior = np.where(reliable, typical, nearby)
    return np.exp(prior + own_weight * (logs - prior))


@dataclass(frozen=True, eq=False)
class Estimate:
    """A completed table, the process that is fitted to it, and the posterior of its gaps."""

    network: Network
    settings: Settings
    units: Units
    gaps: Array
    completed: Array  # standardised, with a sample or a guess in its gaps
    season: Season  # of the round before

    @classmethod
    def of(cls, network: Network, x: Array, rng: np.random.Generator, settings: Settings) -> Self:
        """Start from an interpolation, and iterate until the fit no longer depends on it."""
        gaps = np.isnan(x)
        units = Units.of(network, x)
        guess = _first_guess(network, units.standardise(x))
        season = Season.of(settings.periods, x.shape[1])
        # Each round multiplies the influence of the guess by about the fraction of missing values.
        least_rounds = np.log(_GUESS_LEFT) / np.log(max(gaps.mean(), _GUESS_LEFT))
        return cls(network, settings, units, gaps, guess, season).settled(rng, least_rounds - 1)

    @cached_property
    def process(self) -> Process:
        """Sensors that are mostly imputed count less, or it would learn from its own samples."""
        known_share = 1 - self.gaps.mean(axis=1)
        trust = np.minimum(2 * known_share / known_share.max(), 1)
        family, variances = self.network.family, self.units.level_variances
        return Process.fit(self.completed, family, self.season, variances, trust, self.settings)

    @cached_property
    def posterior(self) -> Posterior:
        """Of the gaps, under the process."""
        return Posterior(self.process, self.gaps)

    @cached_property
    def rough_mean(self) -> Array:
        """The standardised table, with about the conditional mean in its gaps."""
        return self.posterior.mean(self.completed, ROUGH)

    @property
    def sample(self) -> Array:
        """The completed table, in the units in which it was given."""
        return self.units.restore(self.completed)

    @property
    def sharpness(self) -> float:
        """The mean log precision of a value, given all the others."""
        return float(np.log(self.posterior.diagonal[:, self.gaps.shape[1] // 2]).mean())

    def surprises(self, mean: Array, deviations: Array) -> Array:
        """Each known value less its prediction from all the others, in deviations. NaN in gaps."""
        return np.where(self.gaps, np.nan, self.process.times(mean) * deviations)

    def settled(self, rng: np.random.Generator, least_rounds: float = 1) -> Self:
        """Iterate until `sharpness` stops rising."""
        estimate = self
        for done in progress(range(1, _MOST_ROUNDS + 1), "Estimation"):
            previous_sharpness = estimate.sharpness
            estimate = estimate.advanced(rng)
            if done >= least_rounds and estimate.sharpness < previous_sharpness + _SETTLED:
                break
        return estimate

    def advanced(self, rng: np.random.Generator, hidden: Array | None = None) -> Self:
        """Do one round: sample the gaps, and refit. The `hidden` readings become gaps too."""
        gaps = self.gaps if hidden is None else self.gaps | hidden
        posterior = self.posterior if hidden is None else Posterior(self.process, gaps)
        sample = posterior.draw(self.completed, rng)
        return replace(self, gaps=gaps, completed=sample, season=self.process.season)

    def with_settings(self, settings: Settings) -> Self:
        """Refit to the same completed table."""
        season = self.process.season
        if settings.periods != self.settings.periods:
            season = Season.of(settings.periods, self.gaps.shape[1])
        return replace(self, settings=settings, season=season)

    def with_values(self, x: Array, sample: Array, settings: Settings | None = None) -> Self:
        """Refit to the table x, with the values of `sample` in its gaps."""
        gaps = np.isnan(x)
        units = Units.of(self.network, x)
        completed = units.standardise(np.where(gaps, sample, x))
        other = self.with_settings(settings or self.settings)
        return replace(other, units=units, gaps=gaps, completed=completed)


def _first_guess(network: Network, z: Array) -> Array:
    """Interpolate each sensor in time, and give one without readings the mean of its neighbours."""
    known = ~np.isnan(z)
    seen = known.sum(axis=1) > 0
    times = np.arange(z.shape[1])
    guess = np.where(known, z, 0)
    for row in np.flatnonzero(seen & ~known.all(axis=1)):
        guess[row] = np.interp(times, times[known[row]], z[row, known[row]])
    return spread(network.weights, guess, seen)
