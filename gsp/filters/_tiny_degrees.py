"""A filter's values at nodes of tiny degree under "random_walk", or of tiny mass.

Filters work on √d · x, and meet their tolerance in its norm. At node i that allows an error which
is √(volume / d_i) times as large: 1e35 times, for an outlier of a point cloud. So the error at such
nodes is measured separately, against the signal's largest value, and they are computed again.

A polynomial is safe from rounding there, since it forms each value from its neighbours'. But it
may need more terms, because along a chain of ever smaller degrees the walk acts as a Jordan block,
which brings in the derivatives of the polynomial's error.
"""

from collections.abc import Iterable

import numpy as np

from gsp._util.typing import Array
from gsp.calculus import Operator, has_tiny_measure, matrix_of, root_masses
from gsp.filters._exact import decomposition, gains_at
from gsp.filters._plan import LEAVE_OUT_ORDER, Plan
from gsp.filters._recurrence import Recurrence
from gsp.filters._series import MOST_ORDER, Series, fitted, truncated
from gsp.graphs import Graph, domain_index, per_domain
from gsp.spectral import Batch, Response, at_every_node, cancellation, largest_eigenvalue

_ROUNDING = 1e-15  # the least error in the norm that any method leaves
_GROWTH, _LEAST_GROWTH = 1.5, 3  # factor and addition, from one polynomial's order to the next
_SAFETY = 2  # the terms that the next polynomial adds are at least half of all that are missing
_ROW_ERROR = 1e-12  # of an eigenvector at a node of tiny degree, relative to its largest entry


def nodes_at_risk(plan: Plan, measure: Array, error: float) -> Array | None:
    """The nodes to compute again, if the error in the norm could exceed rtol at a tiny degree.

    Once there is one, it costs no more to include all at risk that have less than the mean degree.
    """
    is_tiny = has_tiny_measure(measure)
    if not is_tiny.any() or largest_eigenvalue(plan.graph, plan.form).upper == 0:
        return None
    share = np.sqrt(measure) / np.sqrt(measure.sum())
    at_risk = error + _ROUNDING > plan.request.rtol * share
    return at_risk & (measure < measure.mean()) if np.any(at_risk & is_tiny) else None


def filtered_at(plan: Plan, nodes: Array, signals: Iterable[Array]) -> tuple[Array, Array]:
    """Each response applied to its own signal at some nodes, and the worst error at each node.

    The errors are relative to max|g| · max|x|.
    """
    values, errors = [], []
    for response, x in zip(plan.bank, signals, strict=True):
        sizes = abs(x).max(axis=0).astype(np.float64)
        sizes[sizes == 0] = 1
        series = fitted(response, plan.recurrence.bound, plan.aim)
        if series.error > plan.aim and plan.method == "exact":
            y, error = (part[nodes] for part in _by_eigenvectors(plan.graph, response, x / sizes))
        else:
            y, error = _by_polynomials(plan.graph, nodes, response, series, x / sizes, plan.aim)
        values.append(y * sizes)
        errors.append(error / series.peak)
    return np.array(values), np.max(errors, axis=0)


def correct_at(
    plan: Plan, nodes: Array, result: Array, values: Array, errors: Array, size: Array
) -> None:
    """Put better values into a result of (bands, n, channels), and name the nodes that miss rtol.

    If the user fixed the order, the values only measure the error, relative to `size`.
    """
    if plan.request.order is None:
        result[:, nodes] = values
        remedy = "Smooth the response, narrow the range of the weights, or raise rtol."
    else:
        misses = abs(result[:, nodes] - values) / np.maximum(size, np.finfo(float).tiny)
        errors = errors + misses.max(axis=(0, 2))
        remedy = LEAVE_OUT_ORDER
    missed = nodes.copy()
    missed[nodes] = ~(errors <= plan.request.rtol)
    if missed.any():
        measure = "mass" if isinstance(plan.graph, Operator) else "degree"
        plan.request.report(
            f"The filter's relative error is up to {errors.max():.1e}, not "
            f"rtol={plan.request.rtol:g}, at {domain_index(plan.graph).name(missed)}, of tiny "
            f"{measure}. {remedy}"
        )


def _by_polynomials(
    graph: Graph | Operator, nodes: Array, response: Response, series: Series, x: Array, rtol: float
) -> tuple[Array, Array]:
    """Lengthen the series while that helps. Each longer one measures the error of the last."""
    recurrence = Recurrence.of(graph, "symmetric")
    root = root_masses(graph, "symmetric")[:, None]

    def applied(series: Series) -> Array:
        [y] = recurrence.each([series.coefficients], root * x)
        return y[nodes] / root[nodes]

    current = applied(series)
    best = current.copy()
    least_errors = np.full(len(best), np.inf)
    while True:
        longer = truncated(response, recurrence.bound, int(_GROWTH * series.order) + _LEAST_GROWTH)
        following = applied(longer)
        errors = _SAFETY * abs(following - current).max(axis=1)
        better = errors < least_errors
        best[better] = current[better]
        least_errors[better] = errors[better]
        has_stalled = longer.error > series.error / _GROWTH or longer.order > MOST_ORDER
        if least_errors.max() <= rtol * series.peak or has_stalled:
            return best, least_errors
        series, current = longer, following


def _by_eigenvectors(graph: Graph | Operator, response: Response, x: Array) -> tuple[Array, Array]:
    """g(1) x + Σ (g(λ) - g(1)) ⟨v, x⟩ v, for a response that no polynomial follows.

    A node of tiny degree has an eigenvector that is huge there, and so is the rounding of its
    coefficient. Its eigenvalue is 1 if the node is a leaf, and in this form it then drops out.
    """
    degrees = root_masses(graph, "symmetric") ** 2
    y, errors = np.empty(x.shape), np.empty(len(x))
    for batch in _decomposition_at_every_node(graph):
        g = gains_at(response, batch)
        for i, rows in enumerate(batch.rows):
            vectors = batch.vectors[i] / np.sqrt(degrees[rows, None])
            at_one = g.values[i, abs(batch.values[i] - 1).argmin()]
            weights = g.values[i] - at_one
            coefficients = weights[:, None] * (vectors.T @ (degrees[rows, None] * x[rows]))
            y[rows] = at_one * x[rows] + vectors @ coefficients

            norm = np.sqrt(degrees[rows].sum())  # of x, whose entries are at most 1
            of_coefficients = norm * cancellation(vectors, abs(weights) + g.errors[i])
            terms = abs(vectors).max(axis=0) * abs(coefficients).max(axis=1)
            uncorrected = _ROUNDING * np.hypot.reduce(coefficients).max() / np.sqrt(degrees[rows])
            of_vectors = np.minimum(_ROW_ERROR * np.hypot.reduce(terms), uncorrected)
            errors[rows] = of_coefficients + of_vectors
    return y, errors


@per_domain
def _decomposition_at_every_node(graph: Graph | Operator) -> list[Batch]:
    matrix = matrix_of(graph, "symmetric")
    batches = decomposition(graph, "symmetric")
    return [at_every_node(batch, graph, matrix, "symmetric") for batch in batches]
