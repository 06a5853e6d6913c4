"""The fills, intervals and scores of sensors that vary, between the first and the last reading.

1. Held-out readings choose a scale, and the settings of a Gaussian process on it.
2. Further experts are added where they help, and a correction is learned on copies of the gaps.
3. The errors on the held-out readings, which step 2 never trains on, calibrate the intervals.

An expert is a model that fills the gaps, and its opinion is its fill. A width is a standard
deviation before calibration. A surprise is a reading's standardised leave-one-out residual.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.restoration._correction import (
    LEAST_EXAMPLES,
    Correction,
    Opinions,
    best_shares,
)
from gsp.restoration._estimation import SHORT, Estimate, Settings
from gsp.restoration._experts import Autoregression, find_cycle, folded, from_other_cycles
from gsp.restoration._faults import huber_scales
from gsp.restoration._network import Network
from gsp.restoration._posterior import FINE, ROUGH
from gsp.restoration._scales import Angles, Scale
from gsp.restoration._validation import (
    NORMAL_QUANTILE,
    Calibration,
    Trial,
    best_scale,
    best_settings,
    held_out,
    run_starts,
)

_SAMPLING_BUDGET = 1_600_000  # values in all the draws that deviations are estimated from
_LEAST_DRAWS, _MOST_DRAWS = 4, 24
_DRAWS_PER_FIT = 6  # a table that can afford many draws can afford to average several fits too
_ENOUGH_RUNS = 500  # held-out runs. A small table gets several trials, to come near this
_MOST_TRIALS = 4
_TRIAL_BUDGET = 150_000  # values in the tables of all trials
_EXAMPLES = 140_000  # that the correction is trained on
_MOST_COPIES = 12
_LEAST_SHARE = 0.15  # in the blend, for an expert to be worth its time
_TIMES_PER_SENSOR = 20  # that an autoregression needs
_VARIANCE_DOUBT = 0.25  # about the relative error of a sensor's estimated variance
_PRIOR_COUNT = 4  # readings
_LEAST_NIGHTS = 10  # readings at one phase


class Choice(NamedTuple):
    """The scale and the Gaussian process that held-out readings prefer."""

    scale: Scale
    trial: Trial
    hidden: Array
    period: int  # of the cycle, or 0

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
        z = scales[0].forward(x)
        period = find_cycle(z)
        hidden = held_out(np.isnan(x), period, rng)
        shown = scales[0].forward(np.where(hidden, np.nan, x))
        trial = Trial.of(Estimate.of(network_for(scales[0], adjacency, z.shape[1]), shown, rng), z)
        scale, trial = best_scale(scales, trial, x, hidden, rng)
        z = scale.forward(x)
        trial = best_settings(trial, z, rng, seasonal=seasonal, quick=quick)
        if trial.estimate.settings != Settings() and not quick:
            # Iterate to convergence, or its deviations would be larger than the final model's.
            trial = Trial.of(trial.estimate.settled(rng), z)
        return cls(scale, trial, hidden, period)

    def refitted(self, x: Array, rng: np.random.Generator) -> Estimate:
        """The chosen process, fitted to the held-out readings too."""
        estimate = self.trial.estimate
        return estimate.with_values(self.scale.forward(x), estimate.sample).advanced(rng)


def network_for(scale: Scale, adjacency: sp.csr_array, n_times: int) -> Network:
    """The network of the rows of z. Cosines and sines each have a copy of the graph."""
    if isinstance(scale, Angles):
        adjacency = sp.csr_array(sp.block_diag([adjacency, adjacency]))
    return Network.of(adjacency, n_times)


class Panel(NamedTuple):
    """Which experts are used in addition to the Gaussian process."""

    period: int = 0  # of the cycle
    departures: Settings = Settings()  # of the process for the table less its cycle
    has_autoregression: bool = False

    @classmethod
    def of(cls, choice: Choice, shown: Array, z: Array, rng: np.random.Generator) -> Self:
        """Keep the experts that get enough weight in the blend, on the held-out values of z."""
        estimate, mean, _ = choice.trial
        n, n_times = z.shape
        panel = cls(choice.period, has_autoregression=n_times >= _TIMES_PER_SENSOR * n)
        if panel.period:
            cycle = from_other_cycles(shown, estimate.units.restore(mean), panel.period)
            start = Trial.of(panel._less_cycle(estimate, shown, cycle).advanced(rng), z - cycle)
            best = best_settings(start, z - cycle, rng, seasonal=False, quick=True)
            panel = panel._replace(departures=best.estimate.settings)
        opinions = panel.opinions(estimate, mean, shown, rng)
        shares = best_shares([(opinions, np.isnan(shown) & ~np.isnan(z))], z)
        return panel._replace(
            period=panel.period if shares[1:3].sum() >= _LEAST_SHARE else 0,
            has_autoregression=panel.has_autoregression and shares[-1] >= _LEAST_SHARE,
        )

    def opinions(
        self, estimate: Estimate, mean: Array, z: Array, rng: np.random.Generator
    ) -> Opinions:
        """Each expert's fill of z. The estimate was fitted to z, and has the mean `mean`."""
        deviations = np.sqrt(estimate.posterior.rough_variances())
        surprises = estimate.posterior.process.times(mean) * deviations
        surprises[estimate.gaps] = np.nan
        fills = [estimate.units.restore(mean)]
        if self.period:
            cycle = from_other_cycles(z, fills[0], self.period)
            departures = self._less_cycle(estimate, z, cycle).advanced(rng)
            fills += [cycle, cycle + departures.units.restore(departures.mean(ROUGH).values)]
        if self.has_autoregression:
            model = Autoregression.fit(estimate.completed, estimate.gaps)
            fills.append(estimate.units.restore(model.fill(mean, estimate.gaps)))
        return Opinions(z, fills, estimate.units.scales * deviations, surprises)

    def _less_cycle(self, estimate: Estimate, z: Array, cycle: Array) -> Estimate:
        return estimate.with_values(z - cycle, estimate.sample - cycle, self.departures)


class Guess(NamedTuple):
    """The centre and the width of each reading, before calibration."""

    centres: Array
    widths: Array
    surprises: Array
    disagreement: Array  # among the experts, in widths

    @classmethod
    def of(
        cls, scale: Scale, x: Array, opinions: Opinions, correction: Correction, std: Array
    ) -> Self:
        """From the opinions on the table of readings x, and the Gaussian deviations."""
        filled = correction.corrected(opinions, np.isnan(opinions.z))
        disagreement = sum(np.abs(fill - filled) for fill in opinions.fills) / std
        centres, widths = scale.estimate(filled, std, x)
        centres += scale.error(scale.reading(centres, x), centres)  # which moves it within bounds
        surprises = scale.per_reading(opinions.surprises)
        return cls(centres, widths, surprises, scale.per_reading(disagreement.astype(np.float32)))

    def features(self, cells: Array) -> Array:
        """Predictors of the size of the errors in these cells, for the calibration."""
        from scipy.ndimage import uniform_filter1d

        sensors, times = np.nonzero(cells)
        spreads = self.centres.std(axis=1) + np.finfo(np.float32).tiny
        levels = (self.centres[cells] - self.centres.mean(axis=1)[sensors]) / spreads[sensors]
        levels = levels.clip(-3, 3)
        relative_widths = self.widths[cells] / spreads[sensors]
        sizes = np.minimum(np.abs(self.surprises), 5)
        known = (~np.isnan(sizes)).astype(np.float32)
        np.nan_to_num(sizes, copy=False)

        def unrest(sums: Array, counts: Array, window: int) -> Array:
            """The mean absolute surprise nearby, shrunk towards 0.8, that of a normal value."""
            prior = _PRIOR_COUNT / window
            return (uniform_filter1d(sums, window) + 0.8 * prior) / (
                uniform_filter1d(counts, window) + prior
            )

        positive = [self.disagreement[cells]]
        positive += [unrest(sizes, known, window)[cells] for window in (25, 169)]
        positive += [unrest(sizes.sum(axis=0), known.sum(axis=0), 7)[times]]
        return np.column_stack(
            [np.log(relative_widths), levels, np.abs(levels), *np.log(np.add(positive, 0.1))]
        )


class Prediction(NamedTuple):
    """Tables of sensors by times, in the unit of the readings, and how they were made."""

    signal: Array
    lower: Array
    upper: Array
    std: Array  # of a known reading too, as the others would predict it
    scores: Array
    errors: Array  # to expect, as a root mean square
    scale: Scale = Scale()
    settings: Settings = Settings()
    period: int = 0
    helpers: tuple[str, ...] = ()

    @property
    def tables(self) -> tuple[Array, ...]:
        """The fields that are arrays."""
        return self[:6]

    def with_tables(self, tables: Iterable[Array]) -> Self:
        """A copy with these arrays in place of its own."""
        parts: list[Any] = [*tables, *self[6:]]
        return type(self)(*parts)


def predict(
    adjacency: sp.csr_array,
    table: Array,
    x: Array,
    scales: list[Scale],
    noise: Array | None,
    rng: np.random.Generator,
    *,
    quick: bool,
) -> Prediction:
    """Fill the gaps of x, and score `table`, which also has the readings that x leaves out."""
    choice = Choice.of(adjacency, x, scales, rng, quick=quick)
    scale = choice.scale
    z = scale.forward(x)
    n_draws = int(np.clip(_SAMPLING_BUDGET // x.size, _LEAST_DRAWS, _MOST_DRAWS))
    estimate = choice.refitted(x, rng)
    is_thorough = not quick and estimate.network.family.learns_covariance and z.shape[1] >= SHORT
    panel = Panel()
    if is_thorough:
        panel = Panel.of(choice, scale.forward(np.where(choice.hidden, np.nan, x)), z, rng)

    trials = _trials(choice, panel, x, n_draws // 2, rng)
    correction = Correction(np.ones(1))
    if is_thorough:
        correction = _correction(choice, panel, estimate, x, trials, rng)
    calibration, error_factor = _calibrated(choice, correction, x, trials)
    del trials

    variances, shortfall = estimate.posterior.uncertainty(n_draws, rng)
    report_shortfall(shortfall)
    std = estimate.units.scales * np.sqrt(variances)
    opinions = _averaged(panel, estimate, z, max(n_draws // _DRAWS_PER_FIT, 1 + is_thorough), rng)
    guess = Guess.of(scale, x, opinions, correction, std)

    gaps = np.isnan(x)
    # A known value less its prediction is its variance times that entry of Qz.
    surprises = scale.per_reading(opinions.surprises * (std / opinions.widths))
    del opinions, std, variances
    scores = np.where(gaps, scale.error(table, guess.centres) / guess.widths, surprises)
    scores[~gaps & np.isnan(scores)] = 0  # a running total between two gaps has no increment
    scores /= huber_scales(surprises)
    centres = guess.centres
    sizes = guess.widths.copy()
    sizes[gaps] *= calibration.sizes(guess.features(gaps))
    if x.shape[1] >= SHORT:  # a sensor with few readings has an uncertain scale too
        sizes *= np.sqrt(1 + 2 / np.maximum(np.count_nonzero(~gaps, axis=1, keepdims=True), 1))
    if noise is not None:
        centres, sizes = _denoised(
            guess._replace(surprises=surprises), sizes, calibration, noise, gaps
        )
    lower, upper, span = scale.interval(*calibration.ends(centres, sizes), x)
    helpers = {
        f"the same phase in other cycles of {panel.period} steps": panel.period,
        "an autoregression": panel.has_autoregression,
        "a correction by boosted trees": correction.trees is not None,
    }
    return Prediction(
        scale.reading(centres, x),
        lower,
        upper,
        span / (2 * NORMAL_QUANTILE),
        scores,
        span * (error_factor / (2 * NORMAL_QUANTILE)),
        scale,
        estimate.settings,
        choice.period,
        tuple(name for name, is_used in helpers.items() if is_used),
    )


def nights(x: Array, period: int, low: float) -> Array:
    """The times at whose phase every reading is at the lower bound, as solar power is at night."""
    if not period:
        return np.zeros(x.shape[1], bool)
    cycles = folded(x, period)
    counts = np.count_nonzero(~np.isnan(cycles), axis=(0, 1))
    is_night = (counts >= _LEAST_NIGHTS) & (np.count_nonzero(cycles == low, axis=(0, 1)) == counts)
    return np.resize(is_night, x.shape[1])


class _Test(NamedTuple):
    """Readings that were hidden, the opinions without them, and the Gaussian deviations."""

    hidden: Array
    opinions: Opinions
    std: Array


def _trials(
    choice: Choice, panel: Panel, x: Array, n_draws: int, rng: np.random.Generator
) -> list[_Test]:
    """The held-out trial of `choice`, and more if it hid few runs and the table is small."""
    scale, (estimate, mean, _), hidden, period = choice
    affordable = min(_TRIAL_BUDGET // x.size, _MOST_TRIALS)
    tests: list[_Test] = []
    for _ in range(max(min(_ENOUGH_RUNS // run_starts(hidden).sum(), affordable), 1)):
        if tests:
            hidden = held_out(np.isnan(x), period, rng)
        shown = scale.forward(np.where(hidden, np.nan, x))
        if tests:
            estimate = Estimate.of(estimate.network, shown, rng, estimate.settings)
            mean = estimate.mean(ROUGH).values
        variances = estimate.posterior.uncertainty(n_draws, rng).variances
        std = estimate.units.scales * np.sqrt(variances)
        tests.append(_Test(hidden, panel.opinions(estimate, mean, shown, rng), std))
    return tests


def _correction(
    choice: Choice,
    panel: Panel,
    estimate: Estimate,
    x: Array,
    tests: list[_Test],
    rng: np.random.Generator,
) -> Correction:
    """Train on further copies of the gaps, and keep the trees if they help in the tests."""
    z = choice.scale.forward(x)
    known = ~np.isnan(z)
    tested = [(test.opinions, known & np.isnan(test.opinions.z)) for test in tests]
    untested = known & ~np.any([cells for _, cells in tested], axis=0)
    per_copy = np.count_nonzero(choice.hidden) * untested.sum() / known.sum()
    if _MOST_COPIES * per_copy < LEAST_EXAMPLES:
        return Correction(best_shares(tested, z))

    examples = []
    for _ in progress(range(min(int(np.ceil(_EXAMPLES / per_copy)), _MOST_COPIES)), "Correction"):
        hidden = held_out(np.isnan(x), choice.period, rng)
        shown = choice.scale.forward(np.where(hidden, np.nan, x))
        without = estimate.without(np.isnan(shown), rng)
        opinions = panel.opinions(without, without.mean(ROUGH).values, shown, rng)
        examples.append((opinions, untested & np.isnan(shown)))
    trained = Correction.fit(examples, z, choice.period)

    def error(correction: Correction) -> float:
        return sum(
            np.abs(correction.corrected(opinions, cells) - z)[cells].sum()
            for opinions, cells in tested
        )

    if per_copy * len(examples) > _EXAMPLES / 2:
        return trained  # so many examples leave no doubt
    return min(Correction(trained.shares), trained, key=error)


def _calibrated(
    choice: Choice, correction: Correction, x: Array, tests: list[_Test]
) -> tuple[Calibration, float]:
    """The intervals, and the ratio of the errors to the deviations that these imply."""
    scale = choice.scale
    is_day = ~nights(x, choice.period, scale.low)
    guesses = []
    for hidden, opinions, std in tests:
        shown = np.where(hidden, np.nan, x)
        cells = hidden & is_day if (hidden & is_day).any() else hidden
        guess = Guess.of(scale, shown, opinions, correction, std)
        guesses.append((guess, guess.features(cells), cells, shown))
    calibration = Calibration.fit(
        np.hstack([(scale.error(x, g.centres) / g.widths)[cells] for g, _, cells, _ in guesses]),
        np.vstack([features for _, features, _, _ in guesses]),
        sum(int(run_starts(test.hidden).sum()) for test in tests),
    )

    squared_errors = squared_deviations = np.finfo(float).tiny
    for guess, features, cells, shown in guesses:
        guess.widths[cells] *= calibration.sizes(features)
        *_, spans = scale.interval(*calibration.ends(guess.centres, guess.widths), shown)
        errors = scale.difference(x, scale.reading(guess.centres, shown))
        squared_errors += np.sum(errors[cells] ** 2)
        squared_deviations += np.sum((spans[cells] / (2 * NORMAL_QUANTILE)) ** 2)
    return calibration, float(np.clip(np.sqrt(squared_errors / squared_deviations), 0.5, 3))


def _averaged(
    panel: Panel, estimate: Estimate, z: Array, n_fits: int, rng: np.random.Generator
) -> Opinions:
    """The opinions, with fills averaged over a few rounds. Each has its own error from sampling."""
    rounds: list[Opinions] = []
    for _ in progress(range(n_fits), "Filling"):
        if rounds:
            estimate = estimate.advanced(rng)
        mean, shortfall = estimate.mean(FINE)
        report_shortfall(shortfall)
        rounds.append(panel.opinions(estimate, mean, z, rng))
    by_expert = zip(*(opinions.fills for opinions in rounds), strict=True)
    return rounds[0]._replace(fills=[np.mean(fills, axis=0) for fills in by_expert])


def _denoised(
    guess: Guess, sizes: Array, calibration: Calibration, noise: Array, gaps: Array
) -> tuple[Array, Array]:
    """The centres and the sizes of the signal without its noise.

    Tweedie's formula moves a reading towards its prediction, by the noise's share of the variance
    of their difference. That is the Wiener filter, also where there are gaps.
    """
    departures = np.nan_to_num(guess.surprises) * guess.widths
    centres = guess.centres - np.minimum(noise / guess.widths, 1) ** 2 * departures
    factor = (calibration.upper - calibration.lower) / (2 * NORMAL_QUANTILE)
    excess = (factor * sizes) ** 2 - noise**2
    # A smooth √max(excess, 0), since both variances in the difference are estimates.
    of_fills = np.sqrt((excess + np.hypot(excess, _VARIANCE_DOUBT * noise**2)) / 2)
    of_readings = noise * of_fills / np.hypot(of_fills, noise)
    return centres, np.where(gaps, of_fills, of_readings) / factor


def report_shortfall(shortfall: float) -> None:
    if shortfall:
        warn(
            f"restore's solver stopped at a residual of {shortfall:.1e} deviations, so long gaps "
            "and their intervals may be wrong. Drop the sensors and times that have few readings."
        )
