"""Predicting a whole table.

Only its *core* is modelled: the sensors that vary, from the first reading to the last. Constant
sensors keep their level, the times at both ends are forecast, and empty sensors are interpolated.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.graphs import Graph, component_labels, node_index
from gsp.restoration._couplings import Settings
from gsp.restoration._estimation import SHORT
from gsp.restoration._experts import nights
from gsp.restoration._extrapolation import at_empty_places, forecast
from gsp.restoration._faults import spikes_by_score
from gsp.restoration._network import balanced, links
from gsp.restoration._prediction import Prediction, predict
from gsp.restoration._scales import NORMAL_QUANTILE, Angles, Scale, Totals, possible_scales, unit_of
from gsp.restoration._series import varying_rows
from gsp.restoration._validation import Choice

_LONG = 4000  # times


class Restored(NamedTuple):
    """A prediction in the user's unit, the spikes that its scores show, and how it was made."""

    prediction: Prediction
    spikes: Array
    settings: Settings
    choices: list[str]
    turn: float | None  # the size of a full turn, if the readings are angles

    @classmethod
    def of(
        cls,
        graph: Graph | None,
        readings: Array,
        x: Array,
        may_be_spike: Array,
        noise: Array | None,
        rng: np.random.Generator,
        quick: bool,
    ) -> Self:
        """Fit to x, which is `readings` without those that would mislead. x is overwritten."""
        unit = unit_of(x)
        x *= unit
        table = np.multiply(readings, unit, dtype=float)
        noise = None if noise is None else noise * unit
        is_seen = np.count_nonzero(~np.isnan(x), axis=1) > 0
        is_empty = ~is_seen & ~_cut_off(graph, is_seen)
        rows = varying_rows(x)
        spikes = np.zeros(x.shape, bool)

        if rows.any():
            if x.shape[1] < SHORT:  # a few times say too little to choose another method
                rows |= is_empty
            known_times = np.flatnonzero(~np.isnan(x[rows]).all(axis=0))
            times = slice(known_times[0], known_times[-1] + 1)
            core = (slice(None) if rows.all() else rows), times
            adjacency = links(graph, rows, x[core])
            scales = possible_scales(x[core], unit)
            if noise is not None and not isinstance(scales[0], Angles):
                scales = [Scale.of(x[core], unit)]  # the noise has one size on this scale alone
            choice = Choice.of(adjacency, _padded(scales[0], x[core]), scales, rng, quick=quick)
            scale, period, settings = choice.scale, choice.period, choice.estimate.settings
            own_noise = None if noise is None else noise[rows]
            inner, helpers = predict(choice, _padded(scale, table[core]), own_noise, rng, quick)
            del choice

            whole = _constant(table, x, noise)
            for outer, part in zip(whole, inner, strict=True):
                outer[core] = part[:, : times.stop - times.start]
            _extend_in_time(whole, scale, period, x, rows, times)
            weights = balanced(adjacency)
            spikes[core] = spikes_by_score(weights, whole.scores[core], may_be_spike[core])
        else:
            whole = _constant(table, x, noise)
            scale, period, settings, helpers = Scale(np.nanmin(x), np.nanmax(x)), 0, Settings(), []

        if (is_empty & ~rows).any():
            _extend_in_space(whole, scale, graph, is_seen | rows, is_empty & ~rows)

        is_night = nights(x, period, scale.low)
        for part in whole.signal, whole.lower, whole.upper:
            part[:, is_night] = scale.low
        whole.std[:, is_night] = whole.errors[:, is_night] = 0
        for part in whole.signal, whole.lower, whole.upper, whole.std, whole.errors:
            part /= unit
        choices = [
            _scale_in_words(scale, unit, bool(is_night.any())),
            _model_in_words(graph, settings, helpers),
        ]
        turn = scale.turn / unit if isinstance(scale, Angles) else None
        return cls(whole, spikes, settings, choices, turn)


def _padded(scale: Scale, x: Array) -> Array:
    """Mirror a long record at its end, as the cosines do anyway, to a length with a quick FFT."""
    n_times = x.shape[1]
    if n_times < _LONG or isinstance(scale, Totals):
        return x
    return np.pad(x, [(0, 0), (0, scipy.fft.next_fast_len(n_times) - n_times)], "symmetric")


def _cut_off(graph: Graph | None, is_seen: Array) -> Array:
    """The sensors that have no coordinates, and no path to a reading."""
    if graph is None or graph.coords is not None:
        return np.zeros(len(is_seen), bool)
    labels = component_labels(graph)
    is_cut_off = (np.bincount(labels, is_seen) == 0)[labels]
    if is_cut_off.any():
        warn(
            f"No reading is connected to {node_index(graph).name(is_cut_off)}, so restore gave "
            "them the mean and deviation of all readings. Add edges to sensors that have some.",
            UserWarning,
        )
    return is_cut_off


def _constant(table: Array, x: Array, noise: Array | None) -> Prediction:
    """Each sensor at one level: its own, or that of all readings if it has none."""
    counts = np.count_nonzero(~np.isnan(x), axis=1, keepdims=True)
    extremes = np.nanmin(x), np.nanmax(x)
    levels = np.where(counts, np.fmax.reduce(x, axis=1, keepdims=True), np.nanmean(x))
    levels = levels.clip(*extremes)
    # A constant sensor may still change in a gap, but less likely the more readings it has.
    std = np.nanstd(x) / (1 + counts)
    if noise is not None:
        std = np.hypot(std, noise / np.sqrt(np.maximum(counts, 1)))
    lower, upper = (np.clip(levels + sign * NORMAL_QUANTILE * std, *extremes) for sign in (-1, 1))
    scores = (table - levels) / np.maximum(std, np.finfo(np.float32).eps)
    parts = np.broadcast_arrays(levels, lower, upper, std, std, scores)
    return Prediction(*(part.copy() for part in parts))


def _put(
    whole: Prediction, scale: Scale, rows: Array, cells: Array, z: Array, std: Array, x: Array
) -> None:
    """Write some cells of some rows, from their values and deviations on a scale."""
    centres, widths = scale.estimate(z, std, x)
    margins = NORMAL_QUANTILE * widths
    lower, upper, std = scale.interval(centres - margins, centres + margins, x)
    parts = scale.reading(centres, x), lower, upper, std, std
    for table, part in zip(whole[: len(parts)], parts, strict=True):
        table[rows] = np.where(cells, part, table[rows])


def _extend_in_time(
    whole: Prediction, scale: Scale, period: int, x: Array, rows: Array, times: slice
) -> None:
    """Forecast the times after the last reading, and likewise those before the first."""
    n_before, n_after = times.start, x.shape[1] - times.stop
    if not n_before and not n_after:
        return
    signal = whole.signal[rows, times]
    z = np.nan_to_num(scale.forward(signal))
    known = ~np.isnan(scale.forward(x[rows, times]))
    before, std_before = forecast(z[:, ::-1], known[:, ::-1], n_before, period)
    after, std_after = forecast(z, known, n_after, period)
    # A forecast inherits the uncertainty of the fill that it starts from.
    std = np.abs(scale.forward(whole.upper[rows, times]) - z) / NORMAL_QUANTILE
    std = np.where(known, 0, np.nan_to_num(std))
    std_before, std_after = np.hypot(std_before, std[:, :1]), np.hypot(std_after, std[:, -1:])
    z, std = np.c_[before[:, ::-1], z, after], np.c_[std_before[:, ::-1], std, std_after]
    padded = np.pad(signal, [(0, 0), (n_before, n_after)], constant_values=np.nan)
    _put(whole, scale, rows, np.isnan(padded), z, std, padded)


def _extend_in_space(
    whole: Prediction, scale: Scale, graph: Graph | None, filled: Array, empty: Array
) -> None:
    """Interpolate the sensors without readings from the others."""
    scale = Scale(scale.low) if isinstance(scale, Totals) else scale
    z = scale.forward(whole.signal)
    parts = [at_empty_places(part, filled, graph) for part in np.split(z, len(z) // len(empty))]
    values, std = (np.vstack([part[k][empty[~filled]] for part in parts]) for k in (0, 1))
    _put(whole, scale, empty, np.array(True), values, std, whole.signal[empty])


def _scale_in_words(scale: Scale, unit: float, has_nights: bool) -> str:
    limits = [("at least", scale.low), ("at most", scale.high)]
    bounds = [f"{words} {bound / unit:.6g}" for words, bound in limits if np.isfinite(bound)]
    if has_nights:
        bounds.append(f"{scale.low / unit:.6g} at the same phases of each cycle")
    return "; ".join([f"scale: {scale.name}", *bounds])


def _model_in_words(graph: Graph | None, settings: Settings, helpers: list[str]) -> str:
    words = f"model: a Gaussian process on {'a learned' if graph is None else 'the'} graph"
    if np.isfinite(settings.graph_weight):
        words += " and a learned covariance"
    if settings.periods:
        words += f", with a season of {settings.periods[0]:.4g} steps"
    return "; ".join([words, *helpers])
