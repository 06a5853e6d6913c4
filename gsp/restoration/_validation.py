"""What held-out readings decide: the scale, the model's settings, and the width of the intervals.

They are hidden in the shapes of the real gaps, because an outage is harder to fill than one value.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.restoration._couplings import Settings
from gsp.restoration._estimation import Estimate
from gsp.restoration._experts import find_cycle
from gsp.restoration._network import Network
from gsp.restoration._process import find_periods
from gsp.restoration._scales import NORMAL_QUANTILE, Scale
from gsp.restoration._series import run_starts

_SHARE = 0.12  # of the known values: enough to judge by, and few enough to leave the task as it is
_MOST_COPIES = 30
_UNUSUAL = 4  # deviations above the median number of gaps at one time

_GRAPH_WEIGHTS = [4.0**-power for power in range(6)]  # tried in turn, while the error falls
_LEAST_GAIN = 0.002  # relative fall in the error. One more round of estimation may give as much
_CLEAR_GAIN = 0.005  # for a scale or a season
_LIKELIHOOD_SHARE = 0.25

_TAILS = [0.025, 0.975]
_MOST_FACTOR = 10  # a cap on the widening. More means that the trial had too few values to fit
_PRIOR_RUNS = 20  # the weight, in held-out runs, of the model's uncalibrated deviations
_MOST_EXAMPLES = 50_000


def held_out(gaps: Array, period: int, rng: np.random.Generator) -> Array:
    """A mask of known values that looks like the gaps, moved in time by whole periods.

    An outage stays an outage of that sensor, and sensors that failed together are hidden together.
    If such copies hide nothing, or too much, single values are hidden instead.
    """
    hidden = np.zeros(gaps.shape, bool)
    available = gaps.size - np.count_nonzero(gaps)
    wanted = int(np.ceil(_SHARE * available))
    for _ in range(_MOST_COPIES if gaps.any() else 0):
        copy = _moved(gaps, max(period, 1), rng)
        hidden |= _some_runs(copy, ~gaps & ~hidden, wanted - int(hidden.sum()), rng)
        if np.count_nonzero(hidden) >= wanted:
            break
    if hidden.any() and 2 * np.count_nonzero(hidden) <= available:
        return hidden
    hidden[:] = False
    hidden.put(rng.choice(np.flatnonzero(~gaps), wanted, replace=False), True)
    return hidden


def _moved(gaps: Array, period: int, rng: np.random.Generator) -> Array:
    """The gaps, shifted in time. Those of a mostly empty sensor move to another sensor."""
    moved = np.roll(gaps, period * rng.integers(gaps.shape[1] // period), axis=1)
    shares = gaps.mean(axis=1)
    is_sparse = shares > (1 + shares.min()) / 2
    donors = rng.permutation(np.flatnonzero(is_sparse))
    takers = rng.permutation(np.flatnonzero(~is_sparse))
    count = min(len(donors), len(takers))
    moved[takers[:count]] |= moved[donors[:count]]
    moved[donors] = False
    return moved


def _some_runs(pattern: Array, known: Array, wanted: int, rng: np.random.Generator) -> Array:
    """The known values under whole runs of a pattern, drawn until there are as many as wanted."""
    times = np.nonzero(pattern)[1]
    runs = np.cumsum(run_starts(pattern)[pattern]) - 1
    # Far more gaps than usual at one time have one cause. Such a blackout is drawn as a whole.
    counts = pattern.sum(axis=0)
    is_blackout = counts > np.median(counts) + _UNUSUAL * np.sqrt(np.median(counts) + 1)
    blackout_turns = rng.random(len(counts) + 1)[np.cumsum(run_starts(is_blackout))]
    blackout_turns[~is_blackout] = np.inf
    lengths = np.bincount(runs)
    run_turns = rng.random(len(lengths))
    run_turns[2 * np.bincount(runs, is_blackout[times]) > lengths] = np.inf
    turns = np.minimum(run_turns[runs], blackout_turns[times])
    of_known = np.sort(turns[known[pattern] & np.isfinite(turns)])
    drawn = np.zeros(pattern.shape, bool)
    drawn[pattern] = turns <= of_known[:wanted].max(initial=-1)
    return drawn & known


def _size(errors: Array) -> float:
    """The geometric mean of the MAE and the RMSE, which favour different models."""
    return float(np.sqrt(np.abs(errors).mean() * np.sqrt(np.mean(errors**2)))) if errors.size else 0


class Choice(NamedTuple):
    """The scale and the Gaussian process that some held-out readings of x prefer."""

    x: Array
    period: int  # of the cycle, or 0
    hidden: Array
    scale: Scale
    estimate: Estimate  # without the hidden readings

    @classmethod
    def of(
        cls,
        adjacency: sp.csr_array,
        x: Array,
        scales: list[Scale],
        rng: np.random.Generator,
        *,
        seasonal: bool = True,
        quick: bool = False,
    ) -> Self:
        """Choose the scale with the plainest process, and then the process on that scale."""
        period = find_cycle(scales[0].forward(x))
        hidden = held_out(np.isnan(x), period, rng)
        shown = np.where(hidden, np.nan, x)
        z = scales[0].forward(shown)
        estimate = Estimate.of(Network.of(adjacency, z.shape), z, rng, Settings())
        best = cls(x, period, hidden, scales[0], estimate)
        for scale in scales[1:]:
            sample = scale.forward(best.scale.reading(best.estimate.sample, x))
            estimate = best.estimate.with_values(scale.forward(shown), sample).advanced(rng)
            candidate = cls(x, period, hidden, scale, estimate)
            if not candidate.loss() < (1 - _CLEAR_GAIN) * best.loss():
                break
            best = candidate

        estimate = best_settings(best.estimate, best.z, rng, seasonal=seasonal, quick=quick)
        if estimate.settings != Settings() and not quick:
            estimate = estimate.settled(rng)  # or its deviations would exceed the final model's
        return best._replace(estimate=estimate)

    @property
    def z(self) -> Array:
        """All readings, on the scale."""
        return self.scale.forward(self.x)

    def without(self, hidden: Array) -> Array:
        """The readings that are not hidden, on the scale."""
        return self.scale.forward(np.where(hidden, np.nan, self.x))

    def loss(self) -> float:
        """A weighted geometric mean of the fills' error and the Box-Cox criterion.

        That criterion favours a scale on which small and large readings have errors of one size.
        """
        x, _, hidden, scale, estimate = self
        units, mean = estimate.units, estimate.rough_mean
        fills = scale.reading(units.restore(mean)[hidden], x)
        active = hidden & (x > scale.low)  # zeros would favour the steepest scale
        errors = (mean - units.standardise(self.z))[active]
        log_units = np.log(np.broadcast_to(units.scales, x.shape)[active] / scale.slope(x[active]))
        box_cox = _size(errors) * np.exp(log_units.sum() / max(len(log_units), 1))
        return _size(fills - x[hidden]) ** (1 - _LIKELIHOOD_SHARE) * box_cox**_LIKELIHOOD_SHARE

    def refitted(self, rng: np.random.Generator) -> Estimate:
        """The chosen process, fitted to the held-out readings too."""
        return self.estimate.with_values(self.z, self.estimate.sample).advanced(rng)


def best_settings(
    best: Estimate, z: Array, rng: np.random.Generator, *, seasonal: bool, quick: bool
) -> Estimate:
    """Start from the graph alone. Try a season, ever more learned covariance, a learned basis.

    Each is judged on the values of z that the estimate has as gaps.
    """
    hidden = best.gaps & ~np.isnan(z)
    truth = best.units.standardise(z)[hidden]

    def is_better(candidate: Estimate, gain: float = _LEAST_GAIN) -> bool:
        error, to_beat = (_size(each.rough_mean[hidden] - truth) for each in (candidate, best))
        return error < (1 - gain) * to_beat

    if seasonal and (periods := find_periods(best.completed)):
        # Fitted to the same sample, so that nothing but the season can make the difference.
        candidate = best.with_settings(Settings(periods=periods))
        best = candidate if is_better(candidate, _CLEAR_GAIN) else best
    if not best.network.learns_covariance or best.units.level_variances is None:
        return best
    for weight in progress(_GRAPH_WEIGHTS[:: 1 + quick], "Learned covariance"):
        candidate = best.with_settings(best.settings._replace(graph_weight=weight)).advanced(rng)
        if not is_better(candidate):
            break
        best = candidate
    if best.settings.graph_weight >= 1:
        return best
    candidate = best.with_settings(best.settings._replace(learns_basis=True)).advanced(rng)
    return candidate if is_better(candidate) else best


class Calibration(NamedTuple):
    """Conformal intervals: from centre + lower · size to centre + upper · size.

    The size is the model's width times exp(a linear function of some features), such as the level
    and how turbulent the time is. The two factors are quantiles of the held-out errors.
    """

    means: Array
    limits: Array  # of the features, beyond which nothing was measured
    coefficients: Array
    lower: float
    upper: float

    @classmethod
    def fit(cls, errors: Array, features: Array, n_runs: int) -> Self:
        """Fit to held-out errors, in widths. The sample size is `n_runs`, as a run's are alike."""
        some = slice(None, None, 1 + len(errors) // _MOST_EXAMPLES)
        limits = np.quantile(features[some], [0.01, 0.99], axis=0)
        features = features.clip(*limits)
        means = features[some].mean(axis=0)
        centred = features[some] - means
        evidence = n_runs / (n_runs + _PRIOR_RUNS)
        # A gamma regression of the errors' sizes, by Fisher's scoring, with a ridge.
        ridge = _PRIOR_RUNS / n_runs * np.eye(len(means)) / 4
        information = centred.T @ centred / len(centred) + ridge
        coefficients = np.zeros(len(means))
        for _ in range(10):
            ratios = (np.abs(errors[some]) + 1e-6) * np.exp(-centred @ coefficients)
            gradient = centred.T @ (ratios / ratios.mean() - 1) / len(centred)
            step = np.linalg.solve(information, gradient - ridge @ coefficients)
            coefficients += step / max(1, np.abs(centred @ step).max())

        scaled = errors * np.exp((means - features) @ coefficients)
        factors = np.clip(np.quantile(scaled, _TAILS) * [-1, 1] / NORMAL_QUANTILE, 0, _MOST_FACTOR)
        lower, upper = NORMAL_QUANTILE * (1 + evidence * (factors - 1))
        return cls(means, limits, coefficients, -lower, upper)

    def ends(self, centres: Array, sizes: Array) -> tuple[Array, Array]:
        """The lower and upper ends of the intervals."""
        return centres + self.lower * sizes, centres + self.upper * sizes

    def sizes(self, features: Array) -> Array:
        """The factors of the widths. The first feature is the logarithm of a width.

        If sensors report in turn, the real gaps are nearer to a reading than any hidden one, so
        their narrower widths were never validated. They are raised to the mean held-out width.
        """
        sizes = np.exp((features.clip(*self.limits) - self.means) @ self.coefficients)
        if 3 * np.count_nonzero(features[:, 0] < self.limits[0, 0]) > len(features):
            return sizes * np.exp(np.maximum(self.means[0] - features[:, 0], 0))
        return sizes
