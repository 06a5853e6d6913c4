"""Restoring a table of sensors by times."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._checks import check_number
from gsp._limits import check_memory, warn
from gsp._typing import Array, Rng, Signal
from gsp.graphs import Graph, as_signal, component_labels, counted, node_index
from gsp.spectral import in_dtype
from gsp.timevertex._estimation import Estimate
from gsp.timevertex._network import Network
from gsp.timevertex._outliers import find_outliers, scores
from gsp.timevertex._validation import validate

_BYTES_PER_VALUE = 200  # at the peak
_SAMPLING_BUDGET = 2_500_000  # values in all the draws that deviations are estimated from
_LEAST_DRAWS, _MOST_DRAWS = 4, 24
_DRAWS_PER_FIT = 5  # a table that can afford many draws can afford to average several fits too
_STUCK_COUNT = 10  # equal readings that make a sensor constant, even if another sensor varies
_VARIANCE_DOUBT = 0.25  # about the relative error of a sensor's estimated variance
_BOUND_SHARE = 0.01  # if so many readings equal the least or greatest one, that is a bound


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

    unreachable = _without_readings(graph, table)
    if unreachable.any():
        warn(
            f"No reading is connected to {node_index(graph).name(unreachable)}, so restore gave "
            "them the mean and deviation of all readings. Add edges to sensors that have some.",
            UserWarning,
        )
    outliers = np.zeros(table.shape, bool)
    if robust and (rows := _rows_to_model(table, unreachable)).size:
        outliers[rows] = find_outliers(_network(graph.adjacency, rows, table), table[rows], rng)
    parts = _restore_all(graph.adjacency, table, outliers, unreachable, noise_levels, rng)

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


class _Parts(NamedTuple):
    """A restoration, before it gets the shape, the unit and the precision of the user's table."""

    signal: Array
    std: Array
    scores: Array
    error: float
    graph_weight: float
    periods: tuple[float, ...]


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


def _without_readings(graph: Graph, table: Array) -> Array:
    """The nodes of components in which every value is missing."""
    labels = component_labels(graph)
    return (np.bincount(labels, ~np.isnan(table).all(axis=1)) == 0)[labels]


def _rows_to_model(table: Array, unreachable: Array) -> Array:
    """All sensors but those that are constant, and those that no reading says anything about."""
    lows = np.fmin.reduce(table, axis=1)
    highs = np.fmax.reduce(table, axis=1)
    counts = np.count_nonzero(~np.isnan(table), axis=1)
    is_stuck = (lows == highs) & (counts >= _STUCK_COUNT)
    is_left = ~is_stuck & ~unreachable
    is_seen = is_left & (counts > 0)
    if not is_seen.any() or lows[is_seen].min() == highs[is_seen].max():
        return np.empty(0, int)
    return np.flatnonzero(is_left)


def _network(adjacency: sp.csr_array, rows: Array, table: Array) -> Network:
    return Network.of(adjacency[rows][:, rows], table.shape[1])


def _restore_all(
    adjacency: sp.csr_array,
    table: Array,
    outliers: Array,
    unreachable: Array,
    noise: Array | None,
    rng: np.random.Generator,
) -> _Parts:
    """Model the sensors that vary, and give each of the others one value for all times."""
    clean = np.where(outliers, np.nan, table) if outliers.any() else table
    rows = _rows_to_model(clean, unreachable)
    if len(rows) == len(table):
        return _restore_varying(_network(adjacency, rows, table), table, clean, noise, rng)

    gaps = np.isnan(clean)
    counts = np.count_nonzero(~gaps, axis=1)[:, None]
    levels = np.fmax.reduce(clean, axis=1, keepdims=True)
    # A constant sensor could yet have moved in a gap, the less likely the longer it has not.
    deviations = np.nanstd(clean) / (1 + counts)
    if (counts == 0).any():
        is_flat = np.nanmin(clean) == np.nanmax(clean)
        levels[counts == 0] = np.nanmax(clean) if is_flat else np.nanmean(clean)
    signal = np.repeat(levels, table.shape[1], axis=1)
    std = deviations * gaps
    if noise is not None:
        std = np.hypot(std, noise / np.sqrt(np.maximum(counts, 1)))
    all_scores = (table - signal) / np.maximum(deviations, np.finfo(np.float32).eps)
    judged = gaps if gaps.any() else ~gaps
    errors = np.broadcast_to(deviations, table.shape).copy()
    parts = _Parts(signal, std, all_scores, 0, graph_weight=np.inf, periods=())
    if rows.size:
        own_noise = None if noise is None else noise[rows]
        network = _network(adjacency, rows, table)
        varying = _restore_varying(network, table[rows], clean[rows], own_noise, rng)
        signal[rows] = varying.signal
        std[rows] = varying.std
        all_scores[rows] = varying.scores
        errors[rows] = varying.error
        parts = parts._replace(graph_weight=varying.graph_weight, periods=varying.periods)
    return parts._replace(error=_root_mean_square(errors[judged]))


def _restore_varying(
    network: Network, table: Array, clean: Array, noise: Array | None, rng: np.random.Generator
) -> _Parts:
    """Choose a model, refit it to all of `clean`, and score `table`, which has the outliers too."""
    n_draws = int(np.clip(_SAMPLING_BUDGET // table.size, _LEAST_DRAWS, _MOST_DRAWS))
    n_fits = max(n_draws // _DRAWS_PER_FIT, 1)
    # The factors are averages over many values, so the deviations behind them may be rougher.
    fitted, interval_factor, error_factor = validate(network, clean, n_draws // 2, rng)
    fitted = fitted.with_values(clean, rng).advanced(rng)
    mean, mean_shortfall = fitted.mean()
    variances, variance_shortfall = fitted.posterior.uncertainty(n_draws, rng)
    _report_shortfall(max(mean_shortfall, variance_shortfall))
    signal = fitted.units.restore(_averaged(fitted, mean, n_fits, rng))

    gaps = fitted.gaps
    deviations = fitted.units.scales * np.sqrt(variances)
    error = error_factor * _root_mean_square(deviations[gaps] if gaps.any() else deviations)
    std = interval_factor * deviations * gaps
    if noise is not None:
        # Tweedie's formula moves a reading towards its prediction, by the noise's share of the
        # variance of their difference. That is the Wiener filter, also where there are gaps.
        departures = fitted.units.scales * variances * fitted.posterior.process.times(mean)
        signal -= np.minimum(noise / deviations, 1) ** 2 * departures * ~gaps
        fill_std = _without_noise(interval_factor * deviations, noise)
        std = np.where(gaps, fill_std, noise * fill_std / np.hypot(fill_std, noise))
        error = float(_without_noise(error, _root_mean_square(np.broadcast_to(noise, gaps.shape))))
    else:
        np.clip(signal, *_bounds(clean), out=signal)
    return _Parts(
        signal,
        std,
        scores(fitted, table, mean, variances),
        error,
        fitted.settings.blend.graph_weight,
        fitted.settings.periods,
    )


def _averaged(fitted: Estimate, mean: Array, n_fits: int, rng: np.random.Generator) -> Array:
    """A mean, averaged with those of the next rounds. Each has its own error from sampling."""
    total = mean.astype(float)
    for _ in range(1, n_fits):
        fitted = fitted.advanced(rng)
        values, shortfall = fitted.mean()
        _report_shortfall(shortfall)
        total += values
    return total / n_fits


def _report_shortfall(shortfall: float) -> None:
    if shortfall:
        warn(
            f"restore's solver stopped at a residual of {shortfall:.1e} deviations, so long gaps "
            "and their bars may be off. Drop the sensors and times that have hardly any readings."
        )


def _without_noise(deviations: Array | float, noise: Array | float) -> Array:
    """√(deviation² - noise²), rounded off where the difference is within the error of its terms."""
    difference = deviations**2 - noise**2
    return np.sqrt((difference + np.hypot(difference, _VARIANCE_DOUBT * noise**2)) / 2)


def _bounds(table: Array) -> tuple[float, float]:
    """Limits that readings pile up against, such as a count of zero or a humidity of 100 %."""
    known = table[~np.isnan(table)]
    enough = max(_BOUND_SHARE * len(known), _STUCK_COUNT)
    low = known.min() if np.count_nonzero(known == known.min()) >= enough else -np.inf
    high = known.max() if np.count_nonzero(known == known.max()) >= enough else np.inf
    return low, high


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
