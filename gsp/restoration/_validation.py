"""What held-out values decide: the settings of the model, and how far its deviations are right."""

from typing import NamedTuple

import numpy as np

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.restoration._bands import Blend
from gsp.restoration._estimation import Estimate, Settings
from gsp.restoration._holdout import count_runs, held_out
from gsp.restoration._network import Network
from gsp.restoration._posterior import ROUGH
from gsp.restoration._season import find_periods

_GRAPH_WEIGHTS = [4.0**-power for power in range(6)]  # tried in turn, while the error falls
_LEAST_GAIN = 0.002  # in the error. One more round of estimation alone may give as much
_ENOUGH = 500  # held-out runs. A small table is tried several times over, to come near this
_MOST_TRIALS = 4
_TRIAL_BUDGET = 150_000  # values in the tables of all trials
_COVERAGE = 0.95
_NORMAL_QUANTILE = 1.96
_MOST_FACTOR = 10  # a trial that is further off had too few values left to fit anything
_PRIOR_COUNT = 20  # the model's own deviations are worth so many held-out runs


class Verdict(NamedTuple):
    """The best model, and the factors by which its deviations are to be multiplied."""

    estimate: Estimate  # made without the held-out values
    interval_factor: float  # for 95 % intervals to cover 95 %
    error_factor: float  # to give the root mean square of the errors


class _Trial(NamedTuple):
    """An estimate, and its standardised errors on the held-out values."""

    estimate: Estimate
    errors: Array

    def improves_on(self, other: "_Trial") -> bool:
        return bool(np.linalg.norm(self.errors) < (1 - _LEAST_GAIN) * np.linalg.norm(other.errors))


def validate(network: Network, x: Array, n_draws: int, rng: np.random.Generator) -> Verdict:
    """Hide some known values, find the settings that predict them best, and measure the errors."""
    gaps = np.isnan(x)
    hidden = held_out(gaps, rng)
    best = _search(network, x, hidden, rng)
    if best.estimate.settings != Settings():
        # A model that has yet to sharpen would claim larger deviations than the final one.
        best = _judge(best.estimate.settled(rng), x, hidden)
    measured = [_measure(best, hidden, n_draws, rng)]
    n_runs = count_runs(hidden)
    for _ in range(1, min(_ENOUGH // n_runs, _TRIAL_BUDGET // x.size, _MOST_TRIALS)):
        hidden = held_out(gaps, rng)
        n_runs += count_runs(hidden)
        fitted = Estimate.of(network, np.where(hidden, np.nan, x), rng, best.estimate.settings)
        measured.append(_measure(_judge(fitted, x, hidden), hidden, n_draws, rng))

    errors, deviations = np.hstack(measured)
    interval_factor = np.quantile(np.abs(errors) / deviations, _COVERAGE) / _NORMAL_QUANTILE
    error_factor = np.linalg.norm(errors) / np.linalg.norm(deviations)
    weight = n_runs / (n_runs + _PRIOR_COUNT)
    factors = 1 + weight * (np.minimum([interval_factor, error_factor], _MOST_FACTOR) - 1)
    return Verdict(best.estimate, *factors.tolist())


def _search(network: Network, x: Array, hidden: Array, rng: np.random.Generator) -> _Trial:
    """Start from the graph alone. Try a season, ever more learned covariance, a learned basis."""

    def attempt(start: _Trial, blend: Blend) -> _Trial:
        settings = start.estimate.settings._replace(blend=blend)
        return _judge(start.estimate.with_settings(settings).advanced(rng), x, hidden)

    best = _judge(Estimate.of(network, np.where(hidden, np.nan, x), rng), x, hidden)
    periods = find_periods(best.estimate.completed)
    if periods:
        # Fitted to the same sample, so that nothing but the season can make the difference.
        seasonal = _judge(best.estimate.with_settings(Settings(periods=periods)), x, hidden)
        if seasonal.improves_on(best):
            best = seasonal
    if not network.family.learns_covariance or best.estimate.units.level_variances is None:
        return best
    for graph_weight in progress(_GRAPH_WEIGHTS, "Learned covariance"):
        blended = attempt(best, Blend(graph_weight))
        if not blended.improves_on(best):
            break
        best = blended
    graph_weight = best.estimate.settings.blend.graph_weight
    if graph_weight < 1:
        learned = attempt(best, Blend(graph_weight, learns_basis=True))
        if learned.improves_on(best):
            best = learned
    return best


def _judge(fitted: Estimate, x: Array, hidden: Array) -> _Trial:
    predicted = fitted.mean(ROUGH).values
    return _Trial(fitted, predicted[hidden] - fitted.units.standardise(x)[hidden])


def _measure(trial: _Trial, hidden: Array, n_draws: int, rng: np.random.Generator) -> Array:
    """The errors of a trial, over the deviations that its model claims for them."""
    variances = trial.estimate.posterior.uncertainty(n_draws, rng).variances
    return np.array([trial.errors, np.sqrt(variances[hidden])], float)
