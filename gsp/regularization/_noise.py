"""The level of the noise in signals, and their spikes, estimated before anything is solved.

A smooth signal is nearly the mean of its neighbours, so what is left over is mostly noise (Gasser,
Sroka and Jennen-Steinmetz, 1986). The median size of those residuals ignores a few jumps.

Whatever is rough in the signal itself then counts as noise too. Several channels can tell the two
apart: the roughness that they share has a low rank, so the small singular values of their table
come from the noise alone. Both estimates tend to be too high, so the smaller one is used.

Signals have the shape (channels, nodes), with NaN for gaps.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._linalg import rows_of_entries
from gsp._util.typing import Array, Normalization
from gsp.calculus import node_scaling
from gsp.graphs import Graph, stored_adjacency
from gsp.regularization._problem import equal_rows

_ORDER = 3  # times that the neighbours' mean is subtracted; each removes more of the smooth part
_DRAWS = 20_000  # values of pure noise, whose residuals calibrate those of the signal
_GAUSSIAN_MEDIAN_SIZE = 0.6745
_POOL_WIDTH = 12  # over √n: several times the relative error of a deviation estimated from n values

_LEAST_TABLE = 8  # channels, or nodes: so many make a table, whose channels inform each other
_MOST_CHANNELS, _MOST_NODES = 200, 2000  # of a table whose singular values are computed
_NOISE_QUANTILE = 0.25  # of the singular values

_OUTLIER = 4  # deviations from the local median: Gaussian noise goes so far once in 16,000
_LARGE_JUMP = 0.99  # the quantile of the differences across edges that counts as a large jump
_ROUGH_CHANNEL = 0.75  # the quantile of a table's channels whose large jump applies to calmer ones
_MANY_SPIKES, _SPIKY_SHARE = 5, 0.001  # a number, and a share of all values
_NEARBY_MARGIN = 1.5  # by which a spike exceeds the jumps next to it


def estimate_noise(
    graph: Graph, channels: Array, normalization: Normalization, rng: np.random.Generator
) -> Array:
    """The standard deviation of the noise in each channel, or 0 if none is found."""
    n_draws = math.ceil(_DRAWS / channels.size)
    of_signal, of_noise = np.zeros((2, len(channels)))
    for c, known, near in _neighbourhoods(graph, channels, normalization):
        values = near.cleaned(channels[c, known], 0)
        of_signal[c] = _median_size(near.residuals(values[:, None], _ORDER))
        pure_noise = rng.standard_normal((len(values), n_draws))
        of_noise[c] = _median_size(near.residuals(pure_noise, _ORDER))

    deviations = np.zeros(len(channels))
    for pool in similar_channels(of_signal, graph.n_nodes):
        if of_signal[pool].any():
            deviations[pool] = of_signal[pool].mean() / of_noise[pool].mean()
    return deviations * min(_noise_floor(channels, deviations, rng), 1)


def find_spikes(graph: Graph, channels: Array, normalization: Normalization, noise: Array) -> Array:
    """Mark the single values that lie much farther from their neighbours than the signal jumps.

    Real signals have local features too, so it is not enough that the noise cannot explain a value.
    It must also exceed the jumps next to it, and the large jumps of its whole channel.
    """
    heights, large_jumps = np.zeros(channels.shape), np.zeros(len(channels))
    for c, known, near in _neighbourhoods(graph, channels, normalization):
        if noise[c] and near.mean.nnz:
            heights[c, known], large_jumps[c] = near.peaks(channels[c, known] / noise[c])
    bar = large_jumps
    if len(channels) >= _LEAST_TABLE:  # traffic at night is calm, but its few jams are real
        bar = np.maximum(bar, np.quantile(bar, _ROUGH_CHANNEL))
    is_clear = heights > np.maximum(2 * (bar - 1), _OUTLIER)[:, None]  # about 5, for noise alone
    if is_clear.sum() < max(_MANY_SPIKES, _SPIKY_SHARE * is_clear.size):
        return is_clear
    # With so many clear spikes, the doubtful ones are probably spikes too.
    return is_clear | (heights > np.maximum(large_jumps, _OUTLIER)[:, None])


def without_outliers(graph: Graph, channels: Array, normalization: Normalization) -> Array:
    """Replace each value that noise of deviation 1 cannot explain by its neighbourhood's median."""
    cleaned = channels.copy()
    for c, known, near in _neighbourhoods(graph, channels, normalization):
        cleaned[c, known] = near.cleaned(channels[c, known], 1)
    return cleaned


def similar_channels(sizes: Array, n_values: int) -> list[list[int]]:
    """Pools of channels whose sizes, each estimated from so many values, may well be equal."""
    positive = np.sort(sizes[sizes > 0])
    middle = positive[len(positive) // 2] if positive.size else 1.0
    with np.errstate(divide="ignore"):
        bins = np.rint(np.log(sizes / middle) * math.sqrt(n_values) / _POOL_WIDTH)
    return equal_rows(bins + 0.0)  # which turns -0 into 0


def evenly_spread(rows: Array, most: int) -> Array:
    """At most so many of some rows."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


class _Neighbourhoods(NamedTuple):
    """The known nodes of a channel, and what their neighbours predict for them."""

    mean: sp.csr_array  # takes the weighted mean of the neighbours, in the units of the node
    sigma: Array  # of the normalization: σ x is constant in a smooth signal
    degrees: Array

    @classmethod
    def of(cls, graph: Graph, known: Array, normalization: Normalization) -> Self:
        mean = _among_known(graph, known)
        sigma = node_scaling(graph, normalization)[known]
        rows, degrees = rows_of_entries(mean.indptr), mean.sum(axis=1)
        mean.data = mean.data / degrees[rows] * (sigma[mean.indices] / sigma[rows])
        return cls(mean, sigma, degrees)

    def residuals(self, columns: Array, order: int) -> Array:
        """Subtract the neighbours' mean so many times. At order 1, noise keeps its deviation."""
        for _ in range(order):
            columns = columns - self.mean @ columns
        magnification = np.sqrt(1 + self.mean.power(2).sum(axis=1))
        return (columns / magnification[:, None])[self.degrees > 0]

    def medians(self, values: Array) -> Array:
        """The median of each node and its neighbours. Of two middle values, the nearer one."""
        levels = self.sigma * values
        closed = (self.mean + sp.eye_array(len(values))).tocsr()
        around = levels[closed.indices]
        ranked = around[np.lexsort((around, rows_of_entries(closed.indptr)))]
        starts, counts = closed.indptr[:-1], np.diff(closed.indptr)
        low, high = ranked[starts + (counts - 1) // 2], ranked[starts + counts // 2]
        return levels.clip(low, high) / self.sigma

    def cleaned(self, values: Array, noise: float) -> Array:
        """Replace the values far from their `medians`, for the noise and the usual residual."""
        medians = self.medians(values)
        deviation = _median_size(self.residuals(values[:, None], 1)) / _GAUSSIAN_MEDIAN_SIZE
        return np.where(abs(values - medians) > _OUTLIER * max(noise, deviation), medians, values)

    def peaks(self, values: Array) -> tuple[Array, float]:
        """The height of each outlier that stands alone, and a large jump among the other values.

        The noise has the deviation 1. Any other node has the height 0.
        """
        excess = abs(values - self.cleaned(values, 1))
        is_outlier = excess > 0
        tail, head = rows_of_entries(self.mean.indptr), self.mean.indices
        jumps = abs(values[tail] - values[head] * (self.sigma[head] / self.sigma[tail]))
        jumps[is_outlier[tail] | is_outlier[head]] = 0
        at_node, nearby = np.zeros((2, len(values)))
        np.maximum.at(at_node, tail, jumps)
        np.maximum.at(nearby, tail, at_node[head])

        # A smooth signal may differ more across weak edges, in proportion to 1 / √weight.
        attachment = np.minimum(self.degrees / np.median(self.degrees[self.degrees > 0]), 1)
        heights = excess * np.sqrt(attachment)
        can_be_filled = self.mean @ ~is_outlier > 0
        is_peak = can_be_filled & (heights > _NEARBY_MARGIN * nearby)
        return heights * is_peak, float(np.quantile(jumps, _LARGE_JUMP))


def _neighbourhoods(
    graph: Graph, channels: Array, normalization: Normalization
) -> Iterator[tuple[int, Array, _Neighbourhoods]]:
    """Each channel's number, known nodes and neighbourhoods. Equal gaps share the work."""
    known = ~np.isnan(channels)
    for group in equal_rows(known):
        near = _Neighbourhoods.of(graph, known[group[0]], normalization)
        yield from ((c, known[c], near) for c in group)


def _among_known(graph: Graph, known: Array) -> sp.csr_array:
    """The weights between known nodes, once each gap is merged with the nearest of them."""
    adjacency, n_known = stored_adjacency(graph), np.count_nonzero(known)
    number = np.cumsum(known) - 1
    if 0 < n_known < len(known):
        sources = np.flatnonzero(known)
        *_, nearest = sp.csgraph.dijkstra(
            adjacency, indices=sources, return_predecessors=True, unweighted=True, min_only=True
        )
        number = np.where(nearest >= 0, number[nearest.clip(0)], -1)
    edges = adjacency.tocoo()
    tail, head = number[edges.row], number[edges.col]
    kept = tail != head  # a component without a known value has -1 at both ends
    return sp.csr_array((edges.data[kept], (tail[kept], head[kept])), shape=(n_known, n_known))


def _median_size(residuals: Array) -> float:
    return float(np.median(abs(residuals))) if residuals.size else 0.0


def _noise_floor(channels: Array, deviations: Array, rng: np.random.Generator) -> float:
    """A small singular value of the channels over their deviations, relative to unit noise."""
    rows = evenly_spread(np.flatnonzero(deviations), _MOST_CHANNELS)
    table = evenly_spread(channels[rows].T, _MOST_NODES).T
    while min(table.shape) >= _LEAST_TABLE and np.isnan(table).any():
        # Drop the channels or the nodes that have the largest share of gaps.
        of_rows, of_nodes = np.isnan(table).mean(axis=1), np.isnan(table).mean(axis=0)
        if of_rows.max() > of_nodes.max():
            table, rows = table[of_rows < of_rows.max()], rows[of_rows < of_rows.max()]
        else:
            table = table[:, of_nodes < of_nodes.max()]
    # Stuck sensors and repeated sensors or channels have no noise of their own to show.
    table = np.unique(table[:, (table != table[:1]).any(axis=0)], axis=1)
    table, distinct = np.unique(table, axis=0, return_index=True)
    if min(table.shape) < _LEAST_TABLE:
        return np.inf
    of_table = np.linalg.svdvals(table / deviations[rows[distinct], None])
    of_noise = np.linalg.svdvals(rng.standard_normal(table.shape))
    return float(np.quantile(of_table, _NOISE_QUANTILE) / np.quantile(of_noise, _NOISE_QUANTILE))
