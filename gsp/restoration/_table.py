"""Restoring a whole array: its faults, the part that is modelled, and what lies outside that."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.graphs import Graph, component_labels, node_index
from gsp.restoration._estimation import SHORT
from gsp.restoration._extrapolation import at_empty_places, forecast
from gsp.restoration._faults import (
    SPIKE,
    STUCK,
    Screening,
    spikes_by_refitting,
    spikes_by_score,
)
from gsp.restoration._network import among, balanced, learned_adjacency
from gsp.restoration._prediction import Prediction, network_for, nights, predict
from gsp.restoration._scales import Angles, Scale, Totals, possible_scales
from gsp.restoration._validation import NORMAL_QUANTILE

_CONSTANT_COUNT = 10  # fewer equal readings may be chance
_LONG = 4000  # times
_MOST_COMPARED = 2000  # sensors. Of more, only neighbours on the graph count as similar


class Restored(NamedTuple):
    """A prediction for the whole table, in the user's unit, and its faults."""

    prediction: Prediction
    kinds: Array
    choices: list[str]
    turn: float | None  # the size of a full turn, if the readings are angles


def unit_of(x: Array) -> float:
    """A power of two, which scales without rounding and keeps the squares of x in range."""
    return float(np.ldexp(1.0, min(-np.frexp(np.nanmax(np.abs(x)))[1], 1023)))


def varying_rows(x: Array) -> Array:
    """The mask of sensors with readings that vary. All False if every reading is the same."""
    lows, highs = np.fmin.reduce(x, axis=1), np.fmax.reduce(x, axis=1)
    counts = np.count_nonzero(~np.isnan(x), axis=1)
    varies = (lows < highs) | ((counts > 0) & (counts < _CONSTANT_COUNT))
    return varies if varies.any() and lows[varies].min() < highs[varies].max() else varies & False


def links(graph: Graph | None, rows: Array, x: Array) -> sp.csr_array:
    """The weights among some sensors, which have the readings x."""
    return learned_adjacency(x) if graph is None else among(graph.adjacency, np.flatnonzero(rows))


def restore_table(
    graph: Graph | None,
    readings: Array,
    is_marked: Array,
    noise: Array | None,
    rng: np.random.Generator,
    robust: bool,
    quick: bool,
) -> Restored:
    """The work of `restore`. Marked cells are faults, whatever else is found."""
    x = np.where(is_marked, np.nan, readings.astype(float, copy=False))
    kinds, may_be_spike = find_faults(graph, x, rng if robust else None)
    x[(kinds > 0) if robust else misleading(x, kinds)] = np.nan
    kinds[is_marked] = STUCK
    unit = unit_of(x)
    x *= unit
    table = np.multiply(readings, unit, dtype=float)
    noise = None if noise is None else noise * unit

    is_seen = np.count_nonzero(~np.isnan(x), axis=1) > 0
    is_cut_off = _cut_off(graph, is_seen)
    rows = varying_rows(x)
    if rows.any() and x.shape[1] < SHORT:
        rows |= ~is_seen & ~is_cut_off  # a few times say too little to choose another method
    if not rows.any():
        whole = _constant(table, x, noise)
    else:
        known_times = np.flatnonzero(~np.isnan(x[rows]).all(axis=0))
        times = slice(known_times[0], known_times[-1] + 1)
        core = (slice(None) if rows.all() else rows), times
        adjacency = links(graph, rows, x[core])
        scales = possible_scales(x[core], unit)
        if noise is not None and not isinstance(scales[0], Angles):
            scales = [Scale.of(x[core], unit)]  # the noise has one size on this scale alone
        own_noise = None if noise is None else noise[rows]
        inner = predict(
            adjacency,
            *_padded(scales[0], table[core], x[core]),
            scales,
            own_noise,
            rng,
            quick=quick,
        )
        inner = inner.with_tables(part[:, : times.stop - times.start] for part in inner.tables)
        whole = inner
        if inner.signal.shape != x.shape:
            whole = inner.with_tables(_constant(table, x, noise).tables)
            for outer, part in zip(whole.tables, inner.tables, strict=True):
                outer[core] = part
        _extend_in_time(whole, x, rows, times)
        if not robust:
            weights = balanced(adjacency).adjacency
            is_spike = spikes_by_score(weights, inner.scores, may_be_spike[core])
            kinds[core] = np.where(is_spike & (kinds[core] == 0), SPIKE, kinds[core])
    empty = ~is_seen & ~rows & ~is_cut_off
    if empty.any():
        _extend_in_space(whole, graph, is_seen | rows, empty)

    is_night = nights(x, whole.period, whole.scale.low)
    for part in (whole.signal, whole.lower, whole.upper):
        part[:, is_night] = whole.scale.low
    whole.std[:, is_night] = whole.errors[:, is_night] = 0
    for part in (whole.signal, whole.lower, whole.upper, whole.std, whole.errors):
        part /= unit
    kept = ~np.isnan(readings) & ((kinds == 0) | (not robust))
    if noise is None:
        for part in (whole.signal, whole.lower, whole.upper):
            np.copyto(part, readings, where=kept)
        whole.std[kept] = 0
    choices = _in_words(whole, unit, graph is None, bool(is_night.any()))
    turn = whole.scale.turn / unit if isinstance(whole.scale, Angles) else None
    return Restored(whole, kinds, choices, turn)


def _padded(scale: Scale, table: Array, x: Array) -> tuple[Array, Array]:
    """Mirror a long record at its end, as the cosines do anyway, to a length with a quick FFT."""
    from scipy.fft import next_fast_len

    n_times = x.shape[1]
    if n_times < _LONG or isinstance(scale, Totals):
        return table, x
    widths = [(0, 0), (0, next_fast_len(n_times) - n_times)]
    return np.pad(table, widths, "symmetric"), np.pad(x, widths, "symmetric")


def find_faults(graph: Graph | None, x: Array, rng: np.random.Generator | None = None) -> Screening:
    """Screen the sensors that vary. With `rng`, also search for spikes by refitting a model."""
    found = Screening(np.zeros(x.shape, np.int8), np.zeros(x.shape, bool))
    rows = varying_rows(x)
    if not rows.any():
        return found
    unit = unit_of(x)
    x = unit * x[rows]
    scale = possible_scales(x, unit)[0]
    z = scale.forward(x)
    is_large = graph is not None and len(z) == len(x) > _MOST_COMPARED
    screening = Screening.of(z, links(graph, rows, x) if is_large else None)
    kinds, may_be_spike = screening
    if rng is not None:
        network = network_for(scale, links(graph, rows, x), z.shape[1])
        kinds[spikes_by_refitting(network, z, screening, rng)] = SPIKE
    found.kinds[rows] = scale.per_reading(kinds)
    found.may_be_spike[rows] = scale.per_reading(may_be_spike)
    return found


def misleading(x: Array, kinds: Array) -> Array:
    """The faults that no fit should see. An offset within the usual range may be a real event."""
    sound = x[(kinds == 0) & ~np.isnan(x)]
    is_wild = np.abs(x - (sound.max() + sound.min()) / 2) > np.ptp(sound)
    return (kinds == SPIKE) | (kinds == STUCK) | is_wild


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
    scale = Scale(np.nanmin(x), np.nanmax(x))
    levels = np.where(counts, np.fmax.reduce(x, axis=1, keepdims=True), np.nanmean(x))
    levels = scale.reading(levels, x)
    # A constant sensor may still change in a gap, but less likely the more readings it has.
    std = np.nanstd(x) / (1 + counts)
    if noise is not None:
        std = np.hypot(std, noise / np.sqrt(np.maximum(counts, 1)))
    lower, upper, _ = scale.interval(
        levels - NORMAL_QUANTILE * std, levels + NORMAL_QUANTILE * std, x
    )
    scores = (table - levels) / np.maximum(std, np.finfo(np.float32).eps)
    parts = np.broadcast_arrays(levels, lower, upper, std, scores)
    signal, lower, upper, std, scores = (part.copy() for part in parts)
    return Prediction(signal, lower, upper, std, scores, std.copy(), scale)


def _put(
    whole: Prediction, scale: Scale, rows: Array, cells: Array, z: Array, std: Array, x: Array
) -> None:
    """Write some cells of some rows, from their values and deviations on a scale."""
    centres, widths = scale.estimate(z, std, x)
    margins = NORMAL_QUANTILE * widths
    lower, upper, spans = scale.interval(centres - margins, centres + margins, x)
    deviations = spans / (2 * NORMAL_QUANTILE)
    tables = whole.signal, whole.lower, whole.upper, whole.std, whole.errors
    parts = scale.reading(centres, x), lower, upper, deviations, deviations
    for table, part in zip(tables, parts, strict=True):
        table[rows] = np.where(cells, part, table[rows])


def _extend_in_time(whole: Prediction, x: Array, rows: Array, times: slice) -> None:
    """Forecast the times after the last reading, and likewise those before the first."""
    n_before, n_after = times.start, x.shape[1] - times.stop
    if not n_before and not n_after:
        return
    scale = whole.scale
    z = np.nan_to_num(scale.forward(whole.signal[rows, times]))
    known = ~np.isnan(scale.forward(x[rows, times]))
    before, std_before = forecast(z[:, ::-1], known[:, ::-1], n_before, whole.period)
    after, std_after = forecast(z, known, n_after, whole.period)
    # A forecast inherits the uncertainty of the fill that it starts from.
    doubts = np.abs(scale.forward(whole.upper[rows, times]) - z) / NORMAL_QUANTILE
    doubts = np.where(known, 0, np.nan_to_num(doubts))
    std = [
        np.hypot(std_before[:, ::-1], doubts[:, :1]),
        doubts,
        np.hypot(std_after, doubts[:, -1:]),
    ]
    padded = np.pad(
        whole.signal[rows, times], [(0, 0), (n_before, n_after)], constant_values=np.nan
    )
    z = np.hstack([before[:, ::-1], z, after])
    _put(whole, scale, rows, np.isnan(padded), z, np.hstack(std), padded)


def _extend_in_space(whole: Prediction, graph: Graph | None, filled: Array, empty: Array) -> None:
    """Interpolate the sensors without readings from the others."""
    scale = Scale(whole.scale.low) if isinstance(whole.scale, Totals) else whole.scale
    adjacency, coords = (None, None) if graph is None else (graph.adjacency, graph.coords)
    z = scale.forward(whole.signal)
    parts = [
        at_empty_places(part, filled, adjacency, coords)
        for part in np.split(z, len(z) // len(empty))
    ]
    values, std = (np.vstack([part[k][empty[~filled]] for part in parts]) for k in (0, 1))
    _put(whole, scale, empty, np.array(True), values, std, whole.signal[empty])


def _in_words(whole: Prediction, unit: float, is_learned: bool, has_nights: bool) -> list[str]:
    scale = whole.scale
    limits = [("at least", scale.low), ("at most", scale.high)]
    bounds = [f"{words} {bound / unit:.6g}" for words, bound in limits if np.isfinite(bound)]
    bounds += [f"{scale.low / unit:.6g} at the same phases of each cycle"] if has_nights else []
    process = "a Gaussian process on " + ("a learned graph" if is_learned else "the graph")
    if np.isfinite(whole.settings.blend.graph_weight):
        process += " and a learned covariance"
    if whole.settings.periods:
        process += f", with a season of {whole.settings.periods[0]:.4g} steps"
    return [
        f"scale: {scale.name}" + "".join(f"; {bound}" for bound in bounds),
        f"model: {'; '.join([process, *whole.helpers])}",
    ]
