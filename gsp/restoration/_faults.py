"""Faulty readings: spikes, and stretches in which a sensor is stuck, offset or drifting.

A Gaussian process follows a lasting fault, because it trusts a sensor's own recent past. So each
sensor is first compared with the median of the sensors most like it. All thresholds are multiples
of high quantiles of the same table, and so rise for quantities with heavy tails, such as rain.

The similar sensors are called peers. The usual residual is the 90 % quantile of the absolute ones.
"""

from collections.abc import Iterator

import numpy as np
import scipy
import scipy.sparse as sp

from gsp._linalg import rows_of_entries
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.graphs import Graph
from gsp.restoration._couplings import Settings
from gsp.restoration._estimation import SHORT, Estimate
from gsp.restoration._network import Network, links, most_alike, strongest_neighbours
from gsp.restoration._scales import possible_scales, unit_of
from gsp.restoration._series import median_of_known, running_sums, varying_rows

KINDS = ("", "spike", "stuck", "offset", "drift")  # a table of faults holds positions in this
SPIKE, STUCK, OFFSET, DRIFT = range(1, len(KINDS))

_PEERS = 5
_MOST_COMPARED = 2000  # sensors. Of more, the peers are neighbours on the graph
_RESTING_SHARE = 0.03  # an extreme is a resting value if this share of the readings equal it
_USUAL = 0.9  # the quantile of the residuals that thresholds are multiples of
_GROSS_SPIKE = 4  # times the usual residual: 6.6 deviations of a normal one
_POSSIBLE_SPIKE = 1.5
_LASTING = 4  # a window's mean residual must be this many times the usual one for its length,
_RECORD = 2  # and this many times a typical sensor's largest, which real events may cause
_SHORTEST_STRETCH = 4
_LEAST_STUCK = 12  # equal readings in a row
_STUCK_RATIO = 4  # a stuck run is also this many times the 99 % quantile of all runs' lengths
_LEAST_SHARE = 0.4  # of the usual single residual: a floor for the usual mean of a window
_LEAST_HEIGHT = 1.5  # of an offset, in usual single residuals
_MOST_PASSES = 3

# Thresholds on the scores of the Gaussian process, in standard deviations.
_SUSPECT = 4.0  # which a normal value exceeds once in 16,000
_CONFIRMED = 5.0  # the threshold where spikes are rare
_SETTLED = 0.05  # the search ends when a round changes at most this share of the spikes
_MOST_ROUNDS = 8
_DRAWS = 4
_CLIP = 2.5  # Huber's scale then withstands spikes in about one value of seven
_CLIPPED_VARIANCE = 0.9776  # of a standard normal
_PRIOR_COUNT = 20  # the weight, in readings, of the prior that a sensor's scores have the scale 1
_LEAST_SCALE = 0.5
_REACH = 3  # steps on each side that count as a value's surroundings


def find_faults(
    graph: Graph | None, x: Array, rng: np.random.Generator | None = None
) -> tuple[Array, Array]:
    """The kind of fault in each cell, and the mask of further readings that may be spikes.

    With `rng`, those are settled too, by refitting a model.
    """
    all_kinds, all_suspects = np.zeros(x.shape, np.int8), np.zeros(x.shape, bool)
    rows = varying_rows(x)
    if not rows.any():
        return all_kinds, all_suspects
    unit = unit_of(x)
    x = unit * x[rows]
    scale = possible_scales(x, unit)[0]
    z = scale.forward(x)
    peers = None
    if graph is not None and len(z) == len(x) > _MOST_COMPARED:
        peers = strongest_neighbours(links(graph, rows, x), _PEERS)
    kinds, may_be_spike = _screened(z, peers)
    if rng is not None:
        network = Network.of(links(graph, rows, x), z.shape)
        kinds[_spikes_by_refitting(network, z, kinds, may_be_spike, rng)] = SPIKE
    all_kinds[rows], all_suspects[rows] = scale.per_reading(kinds), scale.per_reading(may_be_spike)
    return all_kinds, all_suspects


def misleading(x: Array, kinds: Array) -> Array:
    """The faults that no fit should see. An offset within the usual range may be a real event."""
    sound = x[(kinds == 0) & ~np.isnan(x)]
    is_wild = np.abs(x - (sound.max() + sound.min()) / 2) > np.ptp(sound)
    return (kinds == SPIKE) | (kinds == STUCK) | is_wild


def _screened(x: Array, peers: Array | None) -> tuple[Array, Array]:
    """What a comparison with the peers finds, without a model. By default they are learned."""
    kinds = np.zeros(x.shape, np.int8)
    if x.shape[1] < SHORT:
        return kinds, ~np.isnan(x)
    resting = _resting(x)
    stuck = _stuck(x, resting)
    for _ in range(_MOST_PASSES):
        # A long fault distorts its sensor's level and scale, until a later pass leaves it out.
        trusted = ~np.isnan(x) & ~stuck & (kinds == 0)
        table = _standardised(x, trusted, resting)
        peers = most_alike(table, _PEERS)[0] if peers is None else peers
        residuals = _residuals(table, trusted, peers)
        previous = kinds
        kinds = _stretches(np.where(stuck, np.nan, residuals), trusted & ~resting, x)
        if np.mean((kinds > 0) != (previous > 0), axis=1).max() < 0.15:
            break
    kinds[stuck] = STUCK
    sizes = _spike_sizes(table, residuals, kinds == 0, resting)
    # Double the threshold while the values above it look like a natural heavy tail: while they are
    # under a third of those above its half.
    bar = _GROSS_SPIKE
    while 3 * np.count_nonzero(sizes > bar) < np.count_nonzero(sizes > bar / 2):
        bar *= 2
    kinds[(sizes > bar) & (kinds == 0)] = SPIKE
    kinds[np.isnan(x)] = 0
    return kinds, sizes > _POSSIBLE_SPIKE


def _quantile(table: Array, where: Array, share: float | list[float]) -> Array:
    """Quantiles of the chosen values in each row, as columns. NaN for a row without any."""
    chosen = np.where(where, table, np.nan)
    counts = np.count_nonzero(~np.isnan(chosen), axis=1, keepdims=True)
    chosen.sort(axis=1)
    return np.take_along_axis(chosen, np.round(np.multiply(share, counts - 1)).astype(int), axis=1)


def _usual(residuals: Array, where: Array, share: float = _USUAL) -> Array:
    """A high quantile of each sensor's absolute residuals, but at least the median sensor's."""
    sizes = _quantile(np.abs(residuals), where & (residuals != 0), share)
    if np.isnan(sizes).all():
        return np.full(sizes.shape, np.inf)
    return np.fmax(sizes, max(np.nanmedian(sizes), 1e-3))


def _resting(x: Array) -> Array:
    """The readings at a value where the quantity rests, as rain does at 0 and humidity at 100 %."""
    resting = np.zeros(x.shape, bool)
    counts = np.count_nonzero(~np.isnan(x), axis=1)
    for extreme in (np.fmin, np.fmax):
        at_end = x == extreme.reduce(x, axis=1, keepdims=True)
        if np.median(at_end.sum(axis=1) - _RESTING_SHARE * counts) > 1:
            resting |= at_end
    return resting


def _stuck(x: Array, resting: Array) -> Array:
    """Runs of equal readings that are far longer than this table's natural ones."""
    known = ~np.isnan(x)
    values = x[known]
    is_first = known & (np.cumsum(known, axis=1, dtype=np.int32) == 1)
    starts = is_first[known] | (np.diff(values, prepend=np.nan) != 0)
    lengths = np.diff(np.flatnonzero(starts), append=len(values))
    is_active = ~resting[known][starts]
    stuck = np.zeros(x.shape, bool)
    if is_active.any():
        least = max(_LEAST_STUCK, _STUCK_RATIO * np.quantile(lengths[is_active], 0.99))
        stuck[known] = np.repeat(is_active & (lengths >= least), lengths)
    return stuck


def _standardised(x: Array, trusted: Array, resting: Array) -> Array:
    """Each sensor about its median, in units of its spread, with a long upper tail compressed."""
    low, median, high = np.hsplit(_quantile(x, trusted, [0.05, 0.5, 0.95]), 3)
    active_low, active, active_high = np.hsplit(
        _quantile(x, trusted & ~resting, [0.05, 0.75, 0.95]), 3
    )
    spread = np.fmax(high, active_high) - np.fmin(low, active_low)
    spread = np.where(spread > 0, spread, np.inf)
    table = np.clip((x - median) / spread, -1e6, 1e6)
    if resting.any() or np.nansum(np.sign(high - median - 2 * (median - low))) > 0:
        knee = np.fmax((active - low) / spread, 0.05)
        table = np.where(table > 0, knee * np.arcsinh(table / knee), table)
    return table.astype(np.float32)


def _residuals(table: Array, trusted: Array, peers: Array) -> Array:
    """Each value less a robust regression on its peers' median. NaN if fewer than two are known."""
    guides = np.vstack([np.where(trusted, table, np.nan), np.full_like(table[:1], np.nan)])
    stack = guides[peers.T]
    counts = np.count_nonzero(~np.isnan(stack), axis=0)
    # Of two peers one may be faulty. The sensor itself then has the casting vote.
    guide = median_of_known(np.concatenate([stack, [np.where(counts == 2, table, np.nan)]]))
    guide[counts < 2] = np.nan
    residuals = table - guide
    for _ in range(2):
        centre, radius = _densest_half(residuals, trusted)
        used = trusted & (np.abs(residuals - centre) <= 3 * radius)
        n_used = np.maximum(used.sum(axis=1, keepdims=True, dtype=np.float32), 1)
        centred = guide - np.sum(guide, axis=1, where=used, keepdims=True) / n_used
        variation = np.sum(centred**2, axis=1, where=used, keepdims=True) + 1e-6
        residuals -= np.sum(centred * residuals, 1, where=used, keepdims=True) / variation * centred
    return residuals - _densest_half(residuals, trusted)[0]


def _densest_half(table: Array, where: Array) -> tuple[Array, Array]:
    """The middle and the radius of the shortest interval that holds half of each row's values.

    Unlike the median, it stays with the sound readings until nearly half of all are offset.
    """
    quantiles = _quantile(table, where, list(np.linspace(0, 1, 21)))
    widths = quantiles[:, 10:] - quantiles[:, :11]
    best = widths.argmin(axis=1, keepdims=True)
    return np.take_along_axis(quantiles, best + 5, 1), np.take_along_axis(widths, best, 1) / 2


def _nearby(table: Array, lags: list[int]) -> Array:
    """The median of each sensor's known values at these distances in time."""
    padded = np.pad(table, [(0, 0), (2, 2)], constant_values=np.nan)
    return median_of_known(np.array([padded[:, 2 + lag :][:, : table.shape[1]] for lag in lags]))


def _spike_sizes(table: Array, residuals: Array, sound: Array, resting: Array) -> Array:
    """How far each residual stands out from those beside it, in units of the usual."""
    sizes = np.full(table.shape, np.nan, np.float32)
    for series in (residuals, table):  # the second serves where a sensor has no peers
        ordinary = sound & ~(np.abs(series) > 2 * _GROSS_SPIKE * _usual(series, sound & ~resting))
        for _ in range(2):  # the second time, no suspect can make its neighbours look odd
            beside = _nearby(np.where(ordinary, series, np.nan), [-2, -1, 1, 2])
            jumps = series - np.where(ordinary, beside, np.nan_to_num(beside))
            relative = np.abs(jumps) / _usual(jumps, ordinary & ~resting)
            ordinary &= ~(relative > _GROSS_SPIKE)
        sizes = np.where(np.isnan(sizes), relative, sizes)
        if not (np.isnan(residuals) & ~np.isnan(table)).any():
            break
    return np.where(sound, sizes, 0)


def _stretches(residuals: Array, active: Array, x: Array) -> Array:
    """The kind of lasting fault in each cell. Windows with more evidence are handled first."""
    kinds = np.zeros(x.shape, np.int8)
    steady = np.where(np.isnan(residuals), np.nan, _nearby(residuals, [-2, -1, 0, 1, 2]))
    # Scale by changes, not residuals: a fault adds only two, but an erratic sensor has many.
    changes = steady - np.roll(steady, max(x.shape[1] // 100, 4), axis=1)
    units = _usual(changes, active, 0.95)
    usual = _usual(residuals, active)
    for _, sensor, start, length, mean in sorted(_far_windows(steady / units, active))[::-1]:
        if kinds[sensor, start : start + length].any():
            continue
        free = np.where(kinds[sensor] == 0, residuals[sensor] / (mean * units[sensor]), np.nan)
        first, stop, kind = _fault_about(free.clip(-3, 3), start, length)
        readings = x[sensor, first:stop][~np.isnan(x[sensor, first:stop])]
        if len(readings) < _SHORTEST_STRETCH:
            continue
        if np.ptp(readings) == 0:
            kinds[sensor, first:stop] = STUCK
        elif kind == DRIFT or _is_clear_step(residuals[sensor, first:stop], usual[sensor, 0]):
            kinds[sensor, first:stop] = kind
    return kinds


def _is_clear_step(residuals: Array, usual: float) -> bool:
    """Whether the mean is large beside the scatter about it, or beside the usual residual.

    Lasting long is not enough: a coast stays a little warmer than inland all autumn.
    """
    known = residuals[~np.isnan(residuals)]
    if not known.size:
        return False
    scatter = np.quantile(np.abs(known - known.mean()), _USUAL)
    return bool(abs(known.mean()) >= _LEAST_HEIGHT * min(scatter, usual))


def _far_windows(residuals: Array, active: Array) -> Iterator[tuple[float, int, int, int, float]]:
    """The evidence, sensor, start, length and mean of each window with an extreme mean."""
    n, n_times = residuals.shape
    sizes = np.abs(residuals[active])
    if not (sizes > 0).any():
        return
    single = np.quantile(sizes[sizes > 0], _USUAL)
    sums = running_sums(np.nan_to_num(residuals))
    counts = running_sums(~np.isnan(residuals))
    for length in (2**power for power in range(2, int(np.log2(n_times)))):
        starts = slice(0, -length, length // 2)
        stops = slice(length, None, length // 2)
        known = counts[:, stops] - counts[:, starts]
        is_full = known >= max(length / 2, _SHORTEST_STRETCH)
        means = (sums[:, stops] - sums[:, starts]) / np.where(is_full, known, np.inf)
        sizes = np.abs(means)
        usual = np.quantile(sizes[sizes > 0], _USUAL) if sizes.any() else single
        # Many long windows may hold a fault, but no mean varies more than a single residual does.
        usual = np.clip(usual, single * max(2 / np.sqrt(length), _LEAST_SHARE), single)
        limit = max(_LASTING * usual, _RECORD * np.sort(sizes.max(axis=1))[(n - 1) // 2])
        for sensor, window in np.argwhere(sizes > limit).tolist():
            mean = float(means[sensor, window])
            yield abs(mean) * length**0.5, sensor, window * length // 2, length, mean


def _fault_about(residuals: Array, start: int, length: int) -> tuple[int, int, int]:
    """The step or the ramp that explains most of the residuals near a window, by least squares."""
    offset = max(start - 4 * length, 0)
    near = residuals[offset : start + 4 * length]
    times = np.arange(len(near))
    known = ~np.isnan(near)
    values = np.nan_to_num(near)
    moments = running_sums(
        np.array([values, values * times, known, known * times, known * times**2])
    )

    def explained(first: Array | int, stop: Array | int, kind: int) -> Array:
        total, weighted, count, time, square = (sums[stop] - sums[first] for sums in moments)
        if kind == DRIFT:
            origin = first - 1
            total, count = weighted - origin * total, square - 2 * origin * time + origin**2 * count
        return np.maximum(total, 0) ** 2 / np.maximum(count, 1)

    fits = []
    middle = start - offset + length // 2
    for kind in (OFFSET, DRIFT):
        stop = start - offset + length
        for _ in range(2):
            first = int(explained(times[: middle + 1], stop, kind).argmax())
            stop = middle + 1 + int(explained(first, times[middle:] + 1, kind).argmax())
        fits.append((float(explained(first, stop, kind)), offset + first, offset + stop, kind))
    return max(fits)[1:]


def stretches_in(kinds: Array, known: Array) -> tuple[Array, Array, Array]:
    """The sensor, and the first and last step, of each fault. A lasting one may span gaps."""
    rows, steps = np.nonzero(known)
    kind = kinds[known]
    continues = (np.diff(rows) == 0) & (np.diff(kind) == 0)
    continues &= (kind[1:] != SPIKE) | (np.diff(steps) == 1)
    is_first = np.r_[True, ~continues] & (kind > 0)
    is_last = np.r_[~continues, True] & (kind > 0)
    return rows[is_first], steps[is_first], steps[is_last]


def huber_scales(scores: Array) -> Array:
    """The scale of each row, as a column, which a few large values do not inflate."""
    known = ~np.isnan(scores)
    squares = np.where(known, scores, 0) ** 2
    counts = known.sum(axis=1, keepdims=True)
    variances = np.ones(counts.shape, squares.dtype)
    for _ in range(10):
        sums = np.minimum(squares, _CLIP**2 * variances).sum(axis=1, keepdims=True)
        variances[:] = (sums / _CLIPPED_VARIANCE + _PRIOR_COUNT) / (counts + _PRIOR_COUNT)
    return np.maximum(np.sqrt(variances), _LEAST_SCALE)


def _spikes_by_refitting(
    network: Network, x: Array, kinds: Array, may_be_spike: Array, rng: np.random.Generator
) -> Array:
    """The spikes that the screening missed.

    Each round fits without the suspects, clears those that the fit predicts well, and adds the
    peaks of the score. It ends when few change.
    """
    x = np.where(kinds > 0, np.nan, x)
    n_screened = int(np.count_nonzero(kinds == SPIKE))
    # Spikes that stay in the fit inflate their sensor's variance, and so mask one another.
    suspects = may_be_spike & (kinds == 0) & (x.shape[1] >= SHORT)
    for _ in progress(range(_MOST_ROUNDS), "Spikes"):
        estimate = Estimate.of(network, np.where(suspects, np.nan, x), rng, Settings())
        mean = estimate.rough_mean
        deviations = np.sqrt(estimate.posterior.variances(_DRAWS, rng))
        scores = estimate.surprises(mean, deviations)
        scales = huber_scales(scores)
        departures = (x - estimate.units.restore(mean)) / (estimate.units.scales * deviations)
        sizes = np.abs(np.nan_to_num(np.where(suspects, departures, scores) / scales))
        new = _peaks(network.weights, np.where(suspects, 0, sizes)) & may_be_spike
        cleared = suspects & (sizes <= _SUSPECT)
        suspects = (suspects | new) & ~cleared
        if np.count_nonzero(new | cleared) <= _SETTLED * (np.count_nonzero(suspects) + n_screened):
            break
    return _confirmed(network.weights, sizes, suspects, ~np.isnan(x), n_screened)


def spikes_by_score(weights: sp.csr_array, scores: Array, may_be_spike: Array) -> Array:
    """The spikes that one fit shows."""
    sizes = np.abs(np.nan_to_num(scores))
    return _confirmed(weights, sizes, _peaks(weights, sizes) & may_be_spike, ~np.isnan(scores))


def _peaks(weights: sp.csr_array, sizes: Array) -> Array:
    """Large scores that none beside them exceeds. A spike also raises the scores round it."""
    peaks = (sizes > _SUSPECT) & (sizes == scipy.ndimage.maximum_filter1d(sizes, 3, axis=1))
    sensors, times = np.nonzero(peaks)
    neighbours = weights[sensors]
    peak = rows_of_entries(neighbours.indptr)
    exceeded = peak[sizes[neighbours.indices, times[peak]] > sizes[sensors, times][peak]]
    peaks[sensors[exceeded], times[exceeded]] = False
    return peaks


def _confirmed(
    weights: sp.csr_array, sizes: Array, suspects: Array, known: Array, n_removed: int = 0
) -> Array:
    """The suspects that stand out from the scores round them.

    A real event, such as a front or a traffic jam, disturbs the values round it. A fault does not.
    `n_removed` spikes were found earlier, and count towards how common spikes are.
    """

    def total_nearby(table: Array) -> Array:
        in_time = scipy.ndimage.uniform_filter1d(table, 2 * _REACH + 1, axis=1, mode="constant")
        return ((2 * _REACH + 1) * in_time + weights @ table)[suspects]

    ordinary = known & ~suspects
    squares = total_nearby(np.where(ordinary, np.minimum(sizes, 1e3), 0) ** 2)
    unrest = np.sqrt(np.maximum((squares + 1) / (total_nearby(ordinary.astype(float)) + 1), 1))
    # Where spikes are common, less evidence will do. √(2 log N) is the largest of N normal values.
    rarity = max(int(known.sum()) + n_removed, 1) / max(int(suspects.sum()) + n_removed, 1)
    threshold = np.clip(1 + np.sqrt(2 * np.log(rarity)), _SUSPECT, _CONFIRMED)
    confirmed = suspects.copy()
    confirmed[suspects] = sizes[suspects] > threshold * unrest
    return confirmed
