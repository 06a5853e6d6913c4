"""The fills, intervals and scores of sensors that vary, between the first and the last reading.

1. Held-out readings choose a scale, and the settings of a Gaussian process on it.
2. Further experts are added where they help, and a correction is learned on copies of the gaps.
3. The errors on the held-out readings, which step 2 never trains on, calibrate the intervals.

An expert is a model that fills the gaps, and its opinion is its fill. A width is a standard
deviation before calibration. A surprise is a reading's standardised leave-one-out residual.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.restoration._correction import LEAST_EXAMPLES, Correction, Opinions, best_shares
from gsp.restoration._couplings import Settings
from gsp.restoration._estimation import SHORT, Estimate
from gsp.restoration._experts import Autoregression, from_other_cycles, nights
from gsp.restoration._faults import huber_scales
from gsp.restoration._scales import NORMAL_QUANTILE, Scale
from gsp.restoration._series import means_and_deviations, run_starts
from gsp.restoration._validation import Calibration, Choice, best_settings, held_out

_SAMPLING_BUDGET = 1_600_000  # values in all the draws that deviations are estimated from
_LEAST_DRAWS, _MOST_DRAWS = 4, 24
_DRAWS_PER_FIT = 6  # a table that can afford many draws can afford to average several fits too
_ENOUGH_RUNS = 500  # held-out runs. A small table gets several tests, to come near this
_MOST_TESTS = 4
_TESTS_BUDGET = 150_000  # values in the tables of all tests
_EXAMPLES = 140_000  # that the correction is trained on
_MOST_COPIES = 12
_LEAST_SHARE = 0.15  # in the blend, for an expert to be worth its time
_TIMES_PER_SENSOR = 20  # that an autoregression needs
_VARIANCE_DOUBT = 0.25  # about the relative error of a sensor's estimated variance
_PRIOR_COUNT = 4  # readings


class Prediction(NamedTuple):
    """Tables of sensors by times, in the unit of the readings."""

    signal: Array
    lower: Array
    upper: Array
    std: Array  # of a known reading too, as the others would predict it
    errors: Array  # to expect, as a root mean square
    scores: Array


class _Panel(NamedTuple):
    """Which experts are used in addition to the Gaussian process."""

    period: int = 0  # of the cycle
    departures: Settings = Settings()  # of the process for the table less its cycle
    has_autoregression: bool = False

    @classmethod
    def of(cls, choice: Choice, rng: np.random.Generator) -> Self:
        """Keep the experts that get enough weight in the blend, on the held-out readings."""
        estimate, z, shown = choice.estimate, choice.z, choice.without(choice.hidden)
        panel = cls(choice.period, has_autoregression=z.shape[1] >= _TIMES_PER_SENSOR * len(z))
        if panel.period:
            filled = estimate.units.restore(estimate.rough_mean)
            cycle, start = panel._split_off_cycle(estimate, shown, filled, rng)
            best = best_settings(start, z - cycle, rng, seasonal=False, quick=True)
            panel = panel._replace(departures=best.settings)
        opinions = panel.opinions(estimate, estimate.rough_mean, shown, rng)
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
        surprises = estimate.surprises(mean, deviations)
        fills = [estimate.units.restore(mean)]
        if self.period:
            cycle, departures = self._split_off_cycle(estimate, z, fills[0], rng)
            fills += [cycle, cycle + departures.units.restore(departures.rough_mean)]
        if self.has_autoregression:
            model = Autoregression.fit(estimate.completed, estimate.gaps)
            fills.append(estimate.units.restore(model.fill(mean, estimate.gaps)))
        return Opinions(z, fills, estimate.units.scales * deviations, surprises)

    def _split_off_cycle(
        self, estimate: Estimate, z: Array, filled: Array, rng: np.random.Generator
    ) -> tuple[Array, Estimate]:
        """What the other cycles predict for z, and a process for the rest."""
        cycle = from_other_cycles(z, filled, self.period)
        departures = estimate.with_values(z - cycle, estimate.sample - cycle, self.departures)
        return cycle, departures.advanced(rng)


class _Guess(NamedTuple):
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
        sensors, times = np.nonzero(cells)
        means, spreads = (column[sensors, 0] for column in means_and_deviations(self.centres))
        levels = np.clip((self.centres[cells] - means) / spreads, -3, 3)
        relative_widths = self.widths[cells] / spreads
        sizes = np.minimum(np.abs(self.surprises), 5)
        known = (~np.isnan(sizes)).astype(np.float32)
        np.nan_to_num(sizes, copy=False)

        def unrest(sums: Array, counts: Array, window: int) -> Array:
            """The mean absolute surprise nearby, shrunk towards 0.8, that of a normal value."""
            mean, prior = scipy.ndimage.uniform_filter1d, _PRIOR_COUNT / window
            return (mean(sums, window) + 0.8 * prior) / (mean(counts, window) + prior)

        positive = [self.disagreement[cells]]
        positive += [unrest(sizes, known, window)[cells] for window in (25, 169)]
        positive += [unrest(sizes.sum(axis=0), known.sum(axis=0), 7)[times]]
        return np.column_stack(
            [np.log(relative_widths), levels, np.abs(levels), *np.log(np.add(positive, 0.1))]
        )


class _Test(NamedTuple):
    """Readings that were hidden, the opinions without them, and the Gaussian deviations."""

    hidden: Array
    opinions: Opinions
    std: Array


def predict(
    choice: Choice, table: Array, noise: Array | None, rng: np.random.Generator, quick: bool
) -> tuple[Prediction, list[str]]:
    """Fill the gaps of x, and name the experts that helped.

    The scores are those of `table`, which also has the readings that x leaves out.
    """
    x, scale, z = choice.x, choice.scale, choice.z
    n_draws = int(np.clip(_SAMPLING_BUDGET // x.size, _LEAST_DRAWS, _MOST_DRAWS))
    estimate = choice.refitted(rng)
    is_thorough = not quick and estimate.network.learns_covariance and z.shape[1] >= SHORT
    panel = _Panel.of(choice, rng) if is_thorough else _Panel()
    tests = _tests(choice, panel, n_draws // 2, rng)
    correction = Correction(np.ones(1))
    if is_thorough:
        correction = _correction(choice, panel, estimate, tests, rng)
    calibration, factor = _calibrated(choice, correction, tests)
    del tests

    std = estimate.units.scales * np.sqrt(estimate.posterior.variances(n_draws, rng))
    opinions = _averaged(panel, estimate, z, max(n_draws // _DRAWS_PER_FIT, 1 + is_thorough), rng)
    guess = _Guess.of(scale, x, opinions, correction, std)
    # A known value less its prediction is its variance times that entry of Qz.
    surprises = scale.per_reading(opinions.surprises * (std / opinions.widths))
    del opinions, std

    gaps = np.isnan(x)
    scores = np.where(gaps, scale.error(table, guess.centres) / guess.widths, surprises)
    scores[~gaps & np.isnan(scores)] = 0  # a running total between two gaps has no increment
    scores /= huber_scales(surprises)
    centres, sizes = guess.centres, guess.widths.copy()
    sizes[gaps] *= calibration.sizes(guess.features(gaps))
    if x.shape[1] >= SHORT:  # a sensor with few readings has an uncertain scale too
        sizes *= np.sqrt(1 + 2 / np.maximum(np.count_nonzero(~gaps, axis=1, keepdims=True), 1))
    if noise is not None:
        # Tweedie's formula moves a reading towards its prediction, by the noise's share of the
        # variance of their difference. That is the Wiener filter, also where there are gaps.
        departures = np.nan_to_num(surprises) * guess.widths
        centres = centres - np.minimum(noise / guess.widths, 1) ** 2 * departures
        sizes = _without_noise(sizes, calibration, noise, gaps)
    lower, upper, std = scale.interval(*calibration.ends(centres, sizes), x)
    helpers = {
        f"the same phase in other cycles of {panel.period} steps": panel.period,
        "an autoregression": panel.has_autoregression,
        "a correction by boosted trees": correction.trees is not None,
    }
    used = [name for name, is_used in helpers.items() if is_used]
    return Prediction(scale.reading(centres, x), lower, upper, std, factor * std, scores), used


def _tests(choice: Choice, panel: _Panel, n_draws: int, rng: np.random.Generator) -> list[_Test]:
    """The held-out readings of `choice`, and more if it hid few runs and the table is small."""
    x, period, hidden, _, estimate = choice
    count = min(_ENOUGH_RUNS // run_starts(hidden).sum(), _TESTS_BUDGET // x.size, _MOST_TESTS)
    tests = []
    while True:
        std = estimate.units.scales * np.sqrt(estimate.posterior.variances(n_draws, rng))
        opinions = panel.opinions(estimate, estimate.rough_mean, choice.without(hidden), rng)
        tests.append(_Test(hidden, opinions, std))
        if len(tests) >= count:
            return tests
        hidden = held_out(np.isnan(x), period, rng)
        estimate = Estimate.of(estimate.network, choice.without(hidden), rng, estimate.settings)


def _correction(
    choice: Choice, panel: _Panel, estimate: Estimate, tests: list[_Test], rng: np.random.Generator
) -> Correction:
    """Train on further copies of the gaps, and keep the trees if they help in the tests."""
    z = choice.z
    known = ~np.isnan(z)
    tested = [(test.opinions, known & np.isnan(test.opinions.z)) for test in tests]
    untested = known & ~np.any([cells for _, cells in tested], axis=0)
    per_copy = np.count_nonzero(choice.hidden) * untested.sum() / known.sum()
    if _MOST_COPIES * per_copy < LEAST_EXAMPLES:
        return Correction(best_shares(tested, z))

    examples = []
    for _ in progress(range(min(int(np.ceil(_EXAMPLES / per_copy)), _MOST_COPIES)), "Correction"):
        shown = choice.without(held_out(np.isnan(choice.x), choice.period, rng))
        without = estimate.advanced(rng, np.isnan(shown))
        opinions = panel.opinions(without, without.rough_mean, shown, rng)
        examples.append((opinions, untested & np.isnan(shown)))
    trained = Correction.fit(examples, z, choice.period)
    if per_copy * len(examples) > _EXAMPLES / 2:
        return trained  # so many examples leave no doubt

    def error(correction: Correction) -> float:
        errors = [(correction.corrected(opinions, cells) - z)[cells] for opinions, cells in tested]
        return float(np.abs(np.hstack(errors)).sum())

    return min(Correction(trained.shares), trained, key=error)


def _calibrated(
    choice: Choice, correction: Correction, tests: list[_Test]
) -> tuple[Calibration, float]:
    """The intervals, and the ratio of the errors to the deviations that these imply."""
    x, scale = choice.x, choice.scale
    is_day = ~nights(x, choice.period, scale.low)
    guesses = []
    for hidden, opinions, std in tests:
        shown = np.where(hidden, np.nan, x)
        cells = hidden & is_day if (hidden & is_day).any() else hidden
        guess = _Guess.of(scale, shown, opinions, correction, std)
        guesses.append((guess, guess.features(cells), cells, shown))
    calibration = Calibration.fit(
        np.hstack([(scale.error(x, g.centres) / g.widths)[cells] for g, _, cells, _ in guesses]),
        np.vstack([features for _, features, _, _ in guesses]),
        sum(int(run_starts(test.hidden).sum()) for test in tests),
    )

    squared_errors = variances = np.finfo(float).tiny
    for guess, features, cells, shown in guesses:
        guess.widths[cells] *= calibration.sizes(features)
        *_, std = scale.interval(*calibration.ends(guess.centres, guess.widths), shown)
        errors = scale.difference(x, scale.reading(guess.centres, shown))
        squared_errors += np.sum(errors[cells] ** 2)
        variances += np.sum(std[cells] ** 2)
    return calibration, float(np.clip(np.sqrt(squared_errors / variances), 0.5, 3))


def _averaged(
    panel: _Panel, estimate: Estimate, z: Array, n_fits: int, rng: np.random.Generator
) -> Opinions:
    """The opinions, with fills averaged over a few rounds. Each has its own error from sampling."""
    rounds: list[Opinions] = []
    for _ in progress(range(n_fits), "Filling"):
        if rounds:
            estimate = estimate.advanced(rng)
        rounds.append(panel.opinions(estimate, estimate.posterior.mean(estimate.completed), z, rng))
    by_expert = zip(*(opinions.fills for opinions in rounds), strict=True)
    return rounds[0]._replace(fills=[np.mean(fills, axis=0) for fills in by_expert])


def _without_noise(sizes: Array, calibration: Calibration, noise: Array, gaps: Array) -> Array:
    """The sizes of the intervals for the noiseless signal, from those for the readings."""
    factor = (calibration.upper - calibration.lower) / (2 * NORMAL_QUANTILE)
    excess = (factor * sizes) ** 2 - noise**2
    # A smooth √max(excess, 0), since both variances in the difference are estimates.
    of_fills = np.sqrt((excess + np.hypot(excess, _VARIANCE_DOUBT * noise**2)) / 2)
    of_readings = noise * of_fills / np.hypot(of_fills, noise)
    return np.where(gaps, of_fills, of_readings) / factor
