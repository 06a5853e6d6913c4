"""A learned correction of the fills, from gaps whose values are known.

Copies of the real gaps are hidden and filled. The experts' fills are blended, and gradient-boosted
trees learn the remaining error from what surrounds each gap. That catches what no linear model can:
a jam that begins abruptly, or a neighbour that happens to be the better guide this week.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from gsp._util.typing import Array
from gsp.restoration._network import most_alike
from gsp.restoration._series import local_mean, means_and_deviations, median_of_known, nearest_known

LEAST_EXAMPLES = 15_000  # for trees to learn more than noise
_PEERS = 8
_DETAILED_PEERS = 3  # of which each has features of its own
_WINDOWS = (7, 25, 169)  # steps
_CLIP = 2  # times the mean absolute error. Least squares on clipped errors is robust, and quick
_CHUNK = 200_000  # gaps whose features are computed at once
_TREES = {
    "max_iter": 100,
    "learning_rate": 0.11,
    "max_leaf_nodes": 48,
    "min_samples_leaf": 60,
    "max_features": 0.3,
    "max_bins": 63,
    "early_stopping": False,
    "random_state": 0,
}


class Opinions(NamedTuple):
    """Each model's fill of one table z, and the Gaussian process's deviations and residuals."""

    z: Array  # with NaN in its gaps
    fills: list[Array]  # the Gaussian process's comes first
    widths: Array  # roughly the deviation of each value, given the other known ones
    surprises: Array  # each known value less its prediction, in widths. NaN in the gaps


class Correction(NamedTuple):
    """The experts' shares in the blend, and the trees if there were enough examples."""

    shares: Array
    period: int = 0
    peers: Any = None  # of each sensor, the most alike first
    trees: Any = None

    @classmethod
    def fit(cls, trials: list[tuple[Opinions, Array]], z: Array, period: int) -> Self:
        """Learn from opinions on copies of z, each with the mask of what was hidden from them."""
        blend = cls(best_shares(trials, z), period)
        if sum(np.count_nonzero(hidden) for _, hidden in trials) < LEAST_EXAMPLES:
            return blend
        from sklearn.ensemble import HistGradientBoostingRegressor

        blend = blend._replace(peers=most_alike(z, _PEERS)[0])
        features: list[Array] = []
        errors = []
        for opinions, hidden in trials:
            filled = blend.filled(opinions)
            features.extend(blend.features(opinions, filled, np.flatnonzero(hidden)))
            errors.append(((z - filled) / opinions.widths)[hidden])
        table = np.concatenate(features)
        table[:, np.isnan(table).all(axis=0)] = 0
        targets = np.concatenate(errors)
        limit = _CLIP * np.abs(targets).mean()
        trees = HistGradientBoostingRegressor(**_TREES).fit(table, targets.clip(-limit, limit))
        return blend._replace(trees=trees)

    def filled(self, opinions: Opinions) -> Array:
        """The table z with the blend in its gaps."""
        blend = sum(share * fill for share, fill in zip(self.shares, opinions.fills, strict=True))
        return np.where(np.isnan(opinions.z), blend, opinions.z)

    def corrected(self, opinions: Opinions, cells: Array) -> Array:
        """The table z with the blend in its gaps, and the trees' correction in some of those."""
        filled = self.filled(opinions)
        gaps = np.flatnonzero(cells)
        if self.trees is not None and gaps.size:
            errors = [self.trees.predict(part) for part in self.features(opinions, filled, gaps)]
            filled.put(gaps, filled.take(gaps) + opinions.widths.take(gaps) * np.hstack(errors))
        return filled

    def features(self, opinions: Opinions, filled: Array, cells: Array) -> Iterator[Array]:
        """The (cells, features) table, in parts.

        The time itself is not a feature. The trees would memorise the events of the record, which
        does not help in the real gaps.
        """
        for start in range(0, len(cells), _CHUNK):
            around = _Surroundings(opinions, filled, cells[start : start + _CHUNK])
            columns = [*around.in_time(), *around.at_peers(self.peers), *around.in_network()]
            if self.period:
                columns.extend(around.in_cycle(self.period))
            yield np.array(columns, np.float32).T


def best_shares(trials: list[tuple[Opinions, Array]], z: Array) -> Array:
    """Shares that are positive, sum to 1, and give about the least absolute error."""
    by_trial = [
        [(fill[hidden] - z[hidden]) / opinions.widths[hidden] for fill in opinions.fills]
        for opinions, hidden in trials
    ]
    errors = np.hstack(by_trial).T
    ones = np.ones(errors.shape[1])
    weights = np.ones(len(errors))
    for _ in range(4):
        # An extra row asks for a sum of 1. The solution is then proportional to the best shares.
        system = np.vstack([weights[:, None] * errors / np.sqrt(len(errors)), ones])
        shares = scipy.optimize.nnls(system, np.r_[np.zeros(len(errors)), 1])[0]
        shares /= shares.sum()
        weights = (np.abs(errors @ shares) + 0.1) ** -0.5
    return shares


class _Surroundings:
    """Features of some gaps. Values are given as their distance from the blend, in widths."""

    def __init__(self, opinions: Opinions, filled: Array, cells: Array) -> None:
        self.opinions = opinions
        self.cells = cells
        self.known = ~np.isnan(opinions.z)
        self.sensors, self.times = np.divmod(cells, filled.shape[1])
        self.before, self.after = (ends.take(cells) for ends in nearest_known(self.known))
        # All in units of each sensor's own mean and deviation.
        self.centres, self.scales = means_and_deviations(filled)
        self.table = ((filled - self.centres) / self.scales).astype(np.float32)
        self.blend = self.table.take(cells)
        self.widths = opinions.widths.take(cells) / self.scales[self.sensors, 0]

    def in_time(self) -> Iterator[Array]:
        """The experts' fills, and the sensor's own values and surprises on both sides."""
        opinions = self.opinions
        blend = self.centres[self.sensors, 0] + self.scales[self.sensors, 0] * self.blend
        for fill in opinions.fills:
            yield (fill.take(self.cells) - blend) / opinions.widths.take(self.cells)
        yield from (blend, self.blend, self.widths, self.centres[self.sensors, 0])
        yield self._distance(self._interpolated(self.table, self.sensors))
        for end in (self.before, self.after):
            yield self._distance(self.table[self.sensors, end])
            yield opinions.surprises[self.sensors, end]
            yield np.abs(end - self.times)
        for lag in (-2, -1, 1, 2):
            yield self._distance(self._shifted(self.table, lag))
        yield self._interpolated(opinions.surprises, self.sensors)
        for window in _WINDOWS:
            yield local_mean(np.abs(opinions.surprises), window).take(self.cells)
            yield local_mean(opinions.surprises, window).take(self.cells)
        yield np.minimum(self.times - self.before, self.after - self.times)

    def at_peers(self, peers: Array) -> Iterator[Array]:
        """Each similar sensor's reading, plus its usual offset or its offset at the gap's ends."""
        by_usual_offset = []
        by_offset_at_ends = []
        weights = []
        readings = np.where(self.known, self.table, np.nan)
        own_ends = self._interpolated(self.table, self.sensors)
        for rank, peer in enumerate(peers.T):
            rows = peer[self.sensors]
            offsets = readings - readings[peer]
            usual = local_mean(offsets, _WINDOWS[-1]).take(self.cells)
            at_ends = own_ends - self._interpolated(self.table, rows)
            by_usual_offset.append(self._distance(readings[rows, self.times] + usual))
            by_offset_at_ends.append(self._distance(readings[rows, self.times] + at_ends))
            misfit = local_mean(offsets**2 + np.diff(offsets, prepend=np.nan) ** 2, 49)
            weights.append((misfit.take(self.cells) + 1e-4) ** -2)
            if rank < _DETAILED_PEERS:
                yield from (by_usual_offset[-1], by_offset_at_ends[-1])
                yield self.opinions.surprises[rows, self.times]
        for votes in (np.array(by_usual_offset), np.array(by_offset_at_ends)):
            counted = np.nan_to_num(np.where(np.isnan(votes), 0, weights))
            yield np.nansum(counted * votes, axis=0) / (counted.sum(axis=0) + 1e-12)
            yield from (np.fmin.reduce(votes), median_of_known(votes), np.fmax.reduce(votes))

    def in_network(self) -> Iterator[Array]:
        """The state of all sensors at that time."""
        counts = self.known.sum(axis=0)
        unrest = np.nansum(np.abs(self.opinions.surprises), axis=0) / (counts + 1)
        yield from (counts[self.times], unrest[self.times])
        yield local_mean(unrest, _WINDOWS[0])[self.times]
        means = self.table.mean(axis=0)[self.times]
        yield from (means, self._distance(means), self.table.std(axis=0)[self.times])

    def in_cycle(self, period: int) -> Iterator[Array]:
        """The phase, and what the sensor read at it in the cycles nearby."""
        yield self.times % period
        lags = [cycles * period for cycles in (-7, -3, -2, -1, 1, 2, 3, 7)]
        surprises = np.array([self._shifted(self.opinions.surprises, lag) for lag in lags])
        counts = np.count_nonzero(~np.isnan(surprises), axis=0) + 1
        yield np.nansum(surprises, axis=0) / counts
        yield np.nansum(np.abs(surprises), axis=0) / counts
        readings = np.where(self.known, self.table, np.nan)
        yield self._distance(median_of_known(np.array([self._shifted(readings, k) for k in lags])))

    def _distance(self, values: Array) -> Array:
        return (values - self.blend) / self.widths

    def _shifted(self, table: Array, lag: int) -> Array:
        times = self.times + lag
        inside = times.clip(0, table.shape[1] - 1)
        return np.where(times == inside, table[self.sensors, inside], np.nan)

    def _interpolated(self, table: Array, rows: Array) -> Array:
        """These rows of a table, linearly between the two ends of each gap."""
        along = (self.times - self.before) / np.maximum(self.after - self.before, 1)
        return (1 - along) * table[rows, self.before] + along * table[rows, self.after]
