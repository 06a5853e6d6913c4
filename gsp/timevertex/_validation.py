"""What held-out values decide: the settings of the model, and how far its deviations are right."""

from typing import NamedTuple

import numpy as np

from gsp._progress import progress
from gsp._typing import Array
from gsp.timevertex._bands import Blend
from gsp.timevertex._estimation import Estimate, Settings, estimate, refine
from gsp.timevertex._holdout import held_out
from gsp.timevertex._network import Network
from gsp.timevertex._posterior import ROUGH
from gsp.timevertex._season import find_periods

_GRAPH_WEIGHTS = [4.0**-power for power in range(6)]  # tried in turn, while the error falls
_ROUNDS = 2  # for each change of settings
_ENOUGH = 1000  # held-out values. A small table is tried several times over, to come near this
_MOST_TRIALS = 4
_MOST_DRAWS = 8  # the factors average over many values, so each deviation may be rough
_COVERAGE = 0.95
_NORMAL_QUANTILE = 1.96
_PRIOR_COUNT = 10  # the model's own deviations are worth so many held-out values


class Verdict(NamedTuple):
    """The best settings, and the factors by which that model's deviations are to be multiplied."""

    settings: Settings
    estimate: Estimate  # made without the held-out values
    interval_factor: float  # for 95 % intervals to cover 95 %
    error_factor: float  # to give the root mean square of the errors


class _Trial(NamedTuple):
    """An estimate, and its standardised errors on the held-out values."""

    settings: Settings
    estimate: Estimate
    errors: Array

    def improves_on(self, other: "_Trial") -> bool:
        return bool(np.linalg.norm(self.errors) < np.linalg.norm(other.errors))


def validate(network: Network, x: Array, n_draws: int, rng: np.random.Generator) -> Verdict:
    """Hide some known values, find the settings that predict them best, and measure the errors."""
    n_draws = min(n_draws, _MOST_DRAWS)
    gaps = np.isnan(x)
    hidden = held_out(gaps, rng)
    best = _search(network, x, hidden, rng)
    measured = [_measure(best, hidden, n_draws, rng)]
    for _ in range(1, min(_ENOUGH // int(hidden.sum()), _MOST_TRIALS)):
        hidden = held_out(gaps, rng)
        fitted = estimate(network, np.where(hidden, np.nan, x), rng, best.settings)
        measured.append(_measure(_judge(best.settings, fitted, x, hidden), hidden, n_draws, rng))

    errors, deviations = np.hstack(measured)
    interval_factor = np.quantile(np.abs(errors) / deviations, _COVERAGE) / _NORMAL_QUANTILE
    error_factor = np.linalg.norm(errors) / np.linalg.norm(deviations)
    weight = len(errors) / (len(errors) + _PRIOR_COUNT)
    factors = 1 + weight * (np.array([interval_factor, error_factor]) - 1)
    return Verdict(best.settings, best.estimate, *factors.tolist())


def _search(network: Network, x: Array, hidden: Array, rng: np.random.Generator) -> _Trial:
    """Start from the graph alone. Try a season, ever more learned covariance, a learned basis."""
    training = np.where(hidden, np.nan, x)

    def attempt(start: _Trial, settings: Settings) -> _Trial:
        fitted = refine(network, training, start.estimate, rng, settings, _ROUNDS)
        return _judge(settings, fitted, x, hidden)

    best = _judge(Settings(), estimate(network, training, rng), x, hidden)
    periods = find_periods(best.estimate.completed)
    if periods:
        seasonal = attempt(best, Settings(periods=periods))
        if seasonal.improves_on(best):
            best = seasonal
    if not network.family.learns_covariance or best.estimate.units.level_variances is None:
        return best
    for graph_weight in progress(_GRAPH_WEIGHTS, "Learned covariance"):
        blended = attempt(best, best.settings._replace(blend=Blend(graph_weight)))
        if not blended.improves_on(best):
            break
        best = blended
    if best.settings.blend.graph_weight < 1:
        blend = best.settings.blend._replace(learns_basis=True)
        learned = attempt(best, best.settings._replace(blend=blend))
        if learned.improves_on(best):
            best = learned
    return best


def _judge(settings: Settings, fitted: Estimate, x: Array, hidden: Array) -> _Trial:
    predicted = fitted.posterior.mean(fitted.completed, ROUGH).values
    return _Trial(settings, fitted, predicted[hidden] - fitted.units.standardise(x)[hidden])


def _measure(trial: _Trial, hidden: Array, n_draws: int, rng: np.random.Generator) -> Array:
    """The errors of a trial, over the deviations that its model claims for them."""
    variances = trial.estimate.posterior.uncertainty(n_draws, rng).variances
    return np.array([trial.errors, np.sqrt(variances[hidden])], float)
