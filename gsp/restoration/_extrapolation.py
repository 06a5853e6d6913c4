"""Values outside the record: at times before or after all readings, and at places without any.

The Gaussian process is fitted and calibrated between readings, and is a poor guide beyond them.
Each method here is tried on the table itself, which also gives the size of its errors.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import scipy
import scipy.sparse as sp
from scipy.spatial import KDTree

from gsp._util.typing import Array
from gsp.graphs import Graph
from gsp.restoration._network import balanced, spread
from gsp.restoration._scales import NORMAL_QUANTILE
from gsp.restoration._series import folded, means_and_deviations

_COVERAGE = 0.95
_MOST_EXAMPLES = 20_000
_LEAST_EXAMPLES = 60
_EXACT_HORIZONS = 48  # steps. Further ahead, refit whenever the horizon grows by 10 %
_RATES = (0.3, 0.05)  # of the moving averages that a forecast starts from

_NEIGHBOURS = 16
_EXPONENTS = (0.5, 1, 1.6)  # of the variogram
_NUGGETS = (0.01, 0.5, 3)  # its value near 0, where it is 1 at the usual distance of neighbours
_FOLDS = 16
_MOST_TIMES = 300  # on which the methods are compared

# Takes a table and the mask of its known rows. Returns the other rows, and their widths, which
# are standard deviations up to a common factor.
_Interpolation = Callable[[Array, Array], tuple[Array, Array]]


def forecast(filled: Array, known: Array, n_steps: int, period: int) -> tuple[Array, Array]:
    """The next steps of a table and their deviations, by a median regression for each horizon."""
    n, n_times = filled.shape
    if n * (n_times // 3) < _LEAST_EXAMPLES:
        # Too few examples for a regression: repeat the last values, with wide intervals.
        return np.tile(filled[:, -1:], n_steps), np.full((n, n_steps), 2 * filled.std())
    centres, scales = means_and_deviations(filled)
    table = ((filled - centres) / scales).astype(np.float32)
    recent = [table, np.c_[table[:, :1], table[:, :-1]]]
    recent += [scipy.signal.lfilter([rate], [1, rate - 1], table) for rate in _RATES]
    of_network = [part.mean(axis=0) for part in recent[:3]]
    if period:
        cycles = folded(table, period)
        usual = cycles.cumsum(axis=1) / np.arange(1, cycles.shape[1] + 1)[:, None]
        usual = usual.reshape(n, -1)  # at each phase, over the cycles so far

    def features(sensors: Array, times: Array, horizon: int) -> Array:
        columns = [part[sensors, times] for part in recent] + [part[times] for part in of_network]
        if period:
            same_phase = times - -horizon % period
            columns += [table[sensors, same_phase], usual[sensors, same_phase]]
            columns += [usual[sensors, times - period]]
        return np.column_stack([np.ones(len(times)), *columns])

    values = np.empty((n, n_steps))
    deviations = np.empty((n, n_steps))
    fitted_for = 0
    for horizon in range(1, n_steps + 1):
        if horizon <= n_times // 3 and (horizon <= _EXACT_HORIZONS or horizon > 1.1 * fitted_for):
            fitted_for = horizon
            pairs = np.nonzero(known[:, period + horizon :])
            sensors, times = (part[:: 1 + len(part) // _MOST_EXAMPLES] for part in pairs)
            coefficients, deviation = _median_regression(
                features(sensors, times + period, horizon), table[sensors, times + period + horizon]
            )
        latest = features(np.arange(n), np.full(n, n_times - 1), horizon)
        values[:, horizon - 1] = latest @ coefficients
        deviations[:, horizon - 1] = deviation if horizon <= n_times // 3 else max(deviation, 1)
    return centres + scales * values, scales * deviations


def _median_regression(features: Array, targets: Array) -> tuple[Array, float]:
    """Coefficients with about the least absolute error, and the deviation that covers 95 %."""
    weights = np.ones(len(targets))
    for _ in range(5):
        weighted = features.T * weights
        ridge = 0.01 * np.eye(features.shape[1])
        coefficients = np.linalg.solve(weighted @ features + ridge, weighted @ targets)
        errors = np.abs(features @ coefficients - targets)
        weights = 1 / (errors + 0.1 * errors.mean() + 1e-6)
    return coefficients, float(np.quantile(errors, _COVERAGE)) / NORMAL_QUANTILE


def at_empty_places(table: Array, seen: Array, graph: Graph | None) -> tuple[Array, Array]:
    """The rows that are not seen and their deviations, by what best predicts the seen ones."""
    methods: list[_Interpolation] = []
    if graph is not None and graph.coords is not None:
        methods = [partial(_kriged, graph.coords, *both) for both in product(_EXPONENTS, _NUGGETS)]
    weights = None if graph is None else balanced(graph.adjacency)
    methods.append(_mean_of_all if weights is None else partial(_from_neighbours, weights))
    if np.count_nonzero(seen) < 3:
        values, _ = methods[-1](table, seen)
        return values, np.full(values.shape, table[seen].std())

    sample = table[:, :: 1 + table.shape[1] // _MOST_TIMES]
    trials = [_left_out_errors(method, sample, seen) for method in methods]
    best = int(np.argmin([np.abs(errors).mean() for errors, _ in trials]))
    errors, widths = trials[best]
    # A place's error is mostly one offset for all times, so each sensor counts as one example.
    few = 1 + 2 / len(errors)
    deviation = few * np.quantile(np.abs(errors) / widths, _COVERAGE) / NORMAL_QUANTILE
    values, widths = methods[best](table, seen)
    return values, np.broadcast_to(deviation * widths, values.shape)


def _left_out_errors(method: _Interpolation, table: Array, seen: Array) -> tuple[Array, Array]:
    """The errors and the widths at the seen rows, when a few at a time are hidden."""
    errors = []
    widths = []
    rows = np.flatnonzero(seen)
    for fold in range(min(_FOLDS, len(rows))):
        shown = seen.copy()
        shown[rows[fold::_FOLDS]] = False
        values, width = method(table, shown)
        errors.append(values[seen[~shown]] - table[seen & ~shown])
        widths.append(width[seen[~shown]])
    return np.vstack(errors), np.vstack(widths)


def _mean_of_all(table: Array, seen: Array) -> tuple[Array, Array]:
    count = int(np.count_nonzero(~seen))
    return np.tile(table[seen].mean(axis=0), (count, 1)), np.ones((count, 1))


def _from_neighbours(weights: sp.csr_array, table: Array, seen: Array) -> tuple[Array, Array]:
    start = table.copy()
    start[~seen], widths = _mean_of_all(table, seen)
    return spread(weights, start, seen)[~seen], widths


def _kriged(
    coords: Array, exponent: float, nugget: float, table: Array, seen: Array
) -> tuple[Array, Array]:
    """Ordinary kriging from the nearest sensors, with the variogram nugget + distance^exponent.

    Unlike inverse distances, it counts a cluster of sensors as little more than one.
    """
    sensors = coords[seen]
    tree = KDTree(sensors)
    k = min(_NEIGHBOURS, len(sensors))
    distances, nearest = tree.query(coords[~seen], range(1, k + 1))
    usual = np.median(tree.query(sensors[:: 1 + len(sensors) // 200], [2])[0]) or 1
    between = np.linalg.norm(sensors[nearest][:, None] - sensors[nearest][:, :, None], axis=3)
    variogram = (between / usual) ** exponent + nugget * (1 - np.eye(k))
    system = np.pad(variogram, [(0, 0), (0, 1), (0, 1)], constant_values=1)
    system[:, k, k] = 0
    to_place = (distances / usual) ** exponent + nugget
    solution = np.linalg.solve(system, np.c_[to_place, np.ones(len(to_place))][..., None])[..., 0]
    variances = np.sum(solution[:, :k] * to_place, axis=1) + solution[:, k]

    # Without negative weights, the result keeps within any bounds, and totals still rise.
    weights = np.maximum(solution[:, :k], 0)
    weights /= weights.sum(axis=1, keepdims=True)
    starts = k * np.arange(len(weights) + 1)
    averaging = sp.csr_array(
        (weights.ravel(), nearest.ravel(), starts), (len(weights), len(sensors))
    )
    return averaging @ table[seen], np.sqrt(np.maximum(variances, nugget))[:, None]
