"""The level of white noise in signals, and their spikes, before anything has been solved.

A smooth signal is nearly the mean of its neighbours, so what is left over is mostly noise (Gasser,
Sroka and Jennen-Steinmetz, 1986). The median size of those residuals ignores a few jumps.

Whatever is rough in the signal itself counts as noise too. Several channels can tell the two apart:
the roughness that they share lies in a few directions, and the least singular values of their table
are left to the noise. Both estimates err upwards, so the lesser is taken.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.linalg import svdvals

from gsp._linalg import rows_of_entries
from gsp._util.typing import Array, Normalization
from gsp.calculus import node_scaling
from gsp.graphs import Graph

_ORDER = 3  # each further residual of the residuals takes off more of what is smooth
_DRAWS = 20_000  # values of pure noise, against whose residuals those of the signal are measured
_GAUSSIAN_MEDIAN_SIZE = 0.6745
_SPIKE = 4  # deviations from the median of a neighbourhood: Gaussian noise does that once in 16,000
_MOST_CHANNELS = 200  # that are looked at, evenly spread
_LEAST_TABLE, _MOST_ROWS = 8, 2000  # the rows or columns of a table whose singular values are used
_FLOOR = 0.25  # the quantile of the singular values that is taken to be the noise's


def estimate_noise(
    graph: Graph, channels: Array, normalization: Normalization, rng: np.random.Generator
) -> float:
    """The deviation of the noise in signals of shape (channels, nodes), with NaN for gaps."""
    channels = evenly_spread(channels, _MOST_CHANNELS)
    n_draws = math.ceil(_DRAWS / channels.size)
    of_signal, of_noise = [], []
    for x in channels:
        known = ~np.isnan(x)
        near = _Neighbourhoods.of(graph, known, normalization)
        values = near.without_spikes(x[known], 0)
        of_signal.append(near.residuals(values[:, None], _ORDER).ravel())
        of_noise.append(near.residuals(rng.standard_normal((len(values), n_draws)), _ORDER).ravel())
    by_neighbours = _median_size(np.concatenate(of_signal))
    if by_neighbours == 0:
        return 0.0
    return min(by_neighbours / _median_size(np.concatenate(of_noise)), _noise_floor(channels, rng))


def spike_free(graph: Graph, x: Array, normalization: Normalization, noise: float) -> Array:
    """One channel, with each spike replaced by the median of its neighbourhood."""
    known = ~np.isnan(x)
    cleaned = x.copy()
    cleaned[known] = _Neighbourhoods.of(graph, known, normalization).without_spikes(x[known], noise)
    return cleaned


def evenly_spread(rows: Array, most: int) -> Array:
    """At most so many of some rows."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


class _Neighbourhoods(NamedTuple):
    """The known nodes of a channel, and what their neighbours predict for them."""

    mean: sp.csr_array  # of the neighbours, in the units of the node
    sigma: Array  # of the normalization: σ x is constant in a smooth signal

    @classmethod
    def of(cls, graph: Graph, known: Array, normalization: Normalization) -> Self:
        mean = _among_known(graph, known)
        sigma = node_scaling(graph, normalization)[known]
        rows = rows_of_entries(mean.indptr)
        mean.data = mean.data / mean.sum(axis=1)[rows] * (sigma[mean.indices] / sigma[rows])
        return cls(mean, sigma)

    def residuals(self, columns: Array, order: int) -> Array:
        """Take off the neighbours' mean so many times. Once, white noise keeps its deviation."""
        for _ in range(order):
            columns = columns - self.mean @ columns
        magnification = np.sqrt(1 + self.mean.power(2).sum(axis=1))
        has_neighbours = np.diff(self.mean.indptr) > 0
        return (columns / magnification[:, None])[has_neighbours]

    def without_spikes(self, values: Array, noise: float) -> Array:
        """Replace the values that are far from the median of their neighbourhood."""
        medians = _medians(self.mean, self.sigma * values) / self.sigma
        deviation = _median_size(self.residuals(values[:, None], 1)) / _GAUSSIAN_MEDIAN_SIZE
        return np.where(abs(values - medians) > _SPIKE * max(noise, deviation), medians, values)


def _among_known(graph: Graph, known: Array) -> sp.csr_array:
    """The weights between known nodes, once each gap is merged with the nearest of them."""
    from scipy.sparse.csgraph import dijkstra

    n_known = np.count_nonzero(known)
    number = np.cumsum(known) - 1
    if 0 < n_known < len(known):
        sources = np.flatnonzero(known)
        *_, nearest = dijkstra(
            graph.adjacency,
            indices=sources,
            unweighted=True,
            min_only=True,
            return_predecessors=True,
        )
        number = np.where(nearest >= 0, number[nearest.clip(0)], -1)
    edges = graph.adjacency.tocoo()
    tail, head = number[edges.row], number[edges.col]
    kept = tail != head  # a component without a known value has -1 at both ends
    return sp.csr_array((edges.data[kept], (tail[kept], head[kept])), shape=(n_known, n_known))


def _medians(weights: sp.csr_array, values: Array) -> Array:
    """The median of each node and its neighbours. Of two middle values, the nearer to its own."""
    closed = (weights + sp.eye_array(len(values))).tocsr()
    around = values[closed.indices]
    ranked = around[np.lexsort((around, rows_of_entries(closed.indptr)))]
    starts, counts = closed.indptr[:-1], np.diff(closed.indptr)
    return values.clip(ranked[starts + (counts - 1) // 2], ranked[starts + counts // 2])


def _median_size(residuals: Array) -> float:
    return float(np.median(abs(residuals))) if residuals.size else 0.0


def _noise_floor(channels: Array, rng: np.random.Generator) -> float:
    """A low singular value of a part without gaps, over that of pure noise of the same shape."""
    table = evenly_spread(channels.T, _MOST_ROWS)
    while min(table.shape) >= _LEAST_TABLE and np.isnan(table).any():
        # Drop the rows or the columns that have the largest share of gaps.
        of_rows, of_columns = np.isnan(table).mean(axis=1), np.isnan(table).mean(axis=0)
        if of_rows.max() >= of_columns.max():
            table = table[of_rows < of_rows.max()]
        else:
            table = table[:, of_columns < of_columns.max()]
    # Constant and repeated rows or columns have no noise of their own, and would lower the floor.
    for _ in range(2):
        varies = (table != table[:, :1]).any(axis=1)
        table = np.unique(table[varies], axis=0).T
    if min(table.shape) < _LEAST_TABLE:
        return np.inf
    pure_noise = rng.standard_normal(table.shape)
    return float(np.quantile(svdvals(table), _FLOOR) / np.quantile(svdvals(pure_noise), _FLOOR))
