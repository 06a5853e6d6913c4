"""Restoring a table of sensors by times."""

from dataclasses import dataclass

import numpy as np

from gsp._util.checks import check_number, ignoring_underflow
from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array, Rng, Signal
from gsp.graphs import Graph, as_signal, component_labels, counted, node_index, unchecked_graph
from gsp.restoration._network import Network, balanced, spread
from gsp.restoration._outliers import find_outliers
from gsp.restoration._prediction import Prediction, predict, root_mean_square
from gsp.spectral import in_dtype

_BYTES_PER_VALUE = 200  # at the peak
_CONSTANT_COUNT = 10  # fewer equal readings may be chance


@dataclass(frozen=True, eq=False, repr=False)
class Restoration:
    """A restored table. Its arrays have the shape of the table, with rows in the graph's order.

    Attributes
    ----------
    signal : ndarray
        Without gaps. Unless `noise` was given, known values that are not outliers are unchanged.
    std : ndarray
        The standard deviation of each value's error, so that ``signal ± 1.96 * std`` is a 95 %
        interval. It is zero where a known value was kept.
    scores : ndarray
        Each known value less what all the others predict, in deviations. NaN in the gaps.
    outliers : ndarray of bool
        The known values that were replaced. There are none unless `robust` was set.
    held_out_error : float
        The root-mean-square error to expect in the gaps, from known values that were hidden in
        their shapes. In a table without gaps, that of a single missing value.
    graph_share : float
        1 if the graph alone links the sensors. The nearer to 0, the more the held-out values
        preferred a covariance learned from the data.
    periods : tuple of float
        The periods of the seasonal mean, in steps, the clearest first. Empty if there is none.
    """

    signal: Array
    std: Array
    scores: Array
    outliers: Array
    held_out_error: float
    graph_share: float
    periods: tuple[float, ...]

    def __repr__(self) -> str:
        filled = counted(int(np.isnan(self.scores).sum()), "gap")
        replaced = counted(int(self.outliers.sum()), "outlier")
        return (
            f"Restoration({' × '.join(f'{size:,}' for size in self.signal.shape)}, {filled}, "
            f"{replaced}, held-out error {self.held_out_error:.3g})"
        )


@ignoring_underflow
def restore(
    graph: Graph,
    x: Signal,
    *,
    noise: float | Signal | None = None,
    robust: bool = False,
    rng: Rng = 0,
) -> Restoration:
    """Fill the gaps in a table of sensors by times, with error bars, and score every reading.

    The table is taken as a Gaussian process whose power depends on the frequency λ on the graph
    and ω in time (Perraudin and Vandergheynst, 2017). With its precision Q, the gaps g get the mean
    z_g = -Q_gg⁻¹ Q_gk z_k, given the known values k. The process is estimated from the table
    itself. Known values, hidden in the shapes of the real gaps, decide whether to add a seasonal
    mean and a learned covariance, and calibrate the deviations.

    Parameters
    ----------
    graph : Graph
    x : (n, times) or (n,) signal
        At evenly spaced times, with NaN for gaps. A node that a dict or a DataFrame leaves out is
        a sensor without readings.
    noise : float or (n,) signal, optional
        The standard deviation of the readings' independent errors, for all sensors or for each.
        With it, known values are denoised too, and `std` is that of the noiseless signal.
    robust : bool
        Replace spikes: values that lie more than five deviations from what the others predict, or
        four if there are many. The bar is higher where the values round them are disturbed too.
    rng : int or Generator

    Returns
    -------
    Restoration
        In float32 if x is.

    Warns
    -----
    UserWarning
        If a component of the graph has no reading. It gets the mean and deviation of all readings.
    ConvergenceWarning
        If a solver misses its tolerance, a small fraction of a deviation.

    Examples
    --------
    >>> graph = gsp.graphs.path(20)
    >>> wave = np.sin(np.arange(20)[:, None] / 5 - np.arange(100) / 7)
    >>> x = wave + np.random.default_rng(0).normal(0, 0.05, wave.shape)
    >>> x[8, 30:60] = np.nan
    >>> x[15, 70] += 1
    >>> restored = gsp.restore(graph, x, robust=True)
    >>> bool(abs(restored.signal - wave)[8, 30:60].max() < 0.15)
    True
    >>> np.argwhere(restored.outliers)
    array([[15, 70]])
    """
    x = as_signal(graph, x, allow_nan=True)
    noise_levels = None if noise is None else _checked_noise(graph, noise)
    if not isinstance(robust, bool | np.bool_):
        raise TypeError(f"robust must be True or False, got {robust!r}.")
    if np.isnan(x).all():
        raise ValueError(f"x has no known value to restore from. Its shape is {x.shape}.")
    check_memory(_BYTES_PER_VALUE * x.size, "Restoring x", "Restore fewer times at once.")
    rng = np.random.default_rng(rng)

    # A power of two scales without rounding, and keeps the squares of any values in range.
    table = x.reshape(len(x), -1).astype(float)
    exponent = np.frexp(np.nanmax(np.abs(table)))[1]
    np.ldexp(table, -exponent, out=table)
    if noise_levels is not None:
        noise_levels = np.ldexp(noise_levels, -exponent)

    unreachable = _without_readings(graph, np.count_nonzero(~np.isnan(table), axis=1) > 0)
    if unreachable.any():
        warn(
            f"No reading is connected to {node_index(graph).name(unreachable)}, so restore gave "
            "them the mean and deviation of all readings. Add edges to sensors that have some.",
            UserWarning,
        )
    outliers = _outliers(graph, table, rng) if robust else np.zeros(table.shape, bool)
    parts = _predict_all(graph, table, outliers, noise_levels, rng)

    signal = in_dtype("The signal", np.ldexp(parts.signal, exponent), x.dtype).reshape(x.shape)
    replaced = outliers.reshape(x.shape)
    if noise is None:
        np.copyto(signal, x, where=~np.isnan(x) & ~replaced)
    largest = np.finfo(x.dtype).max  # a code for a missing value, such as 1e37, may score higher
    return Restoration(
        signal,
        in_dtype("A deviation", np.ldexp(parts.std, exponent), x.dtype).reshape(x.shape),
        parts.scores.clip(-largest, largest).astype(x.dtype).reshape(x.shape),
        replaced,
        float(np.ldexp(parts.error, exponent)),
        graph_share=1 / (1 + table.shape[1] / len(table) / parts.graph_weight),
        periods=parts.periods,
    )


def _checked_noise(graph: Graph, noise: float | Signal) -> Array:
    """The noise of each sensor, as a column."""
    if np.isscalar(noise):
        return np.full((graph.n_nodes, 1), check_number("noise", noise, least=0))
    levels = as_signal(graph, noise, "noise").astype(float)
    if levels.ndim != 1:
        raise ValueError(f"noise must be a number, or one for each node; got shape {levels.shape}.")
    if (levels < 0).any():
        raise ValueError(f"noise is negative at {node_index(graph).name(levels < 0)}.")
    return levels[:, None]


def _without_readings(graph: Graph, has_readings: Array) -> Array:
    """The nodes of components in which no node has readings."""
    labels = component_labels(graph)
    return (np.bincount(labels, has_readings) == 0)[labels]


def _rows_to_model(graph: Graph, table: Array) -> Array:
    """The sensors that are not constant, less those with no path to a reading among themselves."""
    lows = np.fmin.reduce(table, axis=1)
    highs = np.fmax.reduce(table, axis=1)
    counts = np.count_nonzero(~np.isnan(table), axis=1)
    is_constant = (lows == highs) & (counts >= _CONSTANT_COUNT)
    is_seen = ~is_constant & (counts > 0)
    if not is_seen.any() or lows[is_seen].min() == highs[is_seen].max():
        return np.empty(0, int)
    rows = np.flatnonzero(~is_constant)
    among_them = unchecked_graph(graph.adjacency[rows][:, rows])
    return rows[~_without_readings(among_them, is_seen[rows])]


def _network(graph: Graph, rows: Array, table: Array) -> Network:
    return Network.of(graph.adjacency[rows][:, rows], table.shape[1])


def _outliers(graph: Graph, table: Array, rng: np.random.Generator) -> Array:
    outliers = np.zeros(table.shape, bool)
    rows = _rows_to_model(graph, table)
    if rows.size:
        outliers[rows] = find_outliers(_network(graph, rows, table), table[rows], rng)
    return outliers


def _predict_all(
    graph: Graph, table: Array, outliers: Array, noise: Array | None, rng: np.random.Generator
) -> Prediction:
    """Model the sensors that vary, and give each of the others one value for all times."""
    clean = np.where(outliers, np.nan, table) if outliers.any() else table
    rows = _rows_to_model(graph, clean)
    if len(rows) == len(table):
        return predict(_network(graph, rows, table), table, clean, noise, rng)

    gaps = np.isnan(clean)
    counts = np.count_nonzero(~gaps, axis=1)[:, None]
    # A constant sensor could yet have moved in a gap, the less likely the longer it has not.
    deviations = np.nanstd(clean) / (1 + counts)
    signal = np.repeat(_levels(graph, clean), table.shape[1], axis=1)
    std = np.where(gaps, deviations, 0)
    if noise is not None:
        std = np.hypot(std, noise / np.sqrt(np.maximum(counts, 1)))
    scores = (table - signal) / np.maximum(deviations, np.finfo(np.float32).eps)
    errors = np.repeat(deviations, table.shape[1], axis=1)
    whole = Prediction(signal, std, scores, error=0, graph_weight=np.inf, periods=())
    if rows.size:
        own_noise = None if noise is None else noise[rows]
        varying = predict(_network(graph, rows, table), table[rows], clean[rows], own_noise, rng)
        signal[rows] = varying.signal
        std[rows] = varying.std
        scores[rows] = varying.scores
        errors[rows] = varying.error
        whole = whole._replace(graph_weight=varying.graph_weight, periods=varying.periods)
    return whole._replace(error=root_mean_square(errors[gaps] if gaps.any() else errors))


def _levels(graph: Graph, table: Array) -> Array:
    """A column of each constant sensor's value. One without readings gets its neighbours' mean."""
    levels = np.fmax.reduce(table, axis=1, keepdims=True)
    is_seen = ~np.isnan(levels[:, 0])
    levels[~is_seen] = np.nanmean(table)
    levels = spread(balanced(graph.adjacency).adjacency, levels, is_seen)
    return levels.clip(np.nanmin(table), np.nanmax(table))  # which only rounding could leave
