"""A filter's values at nodes of tiny degree, under the random-walk normalization, or of tiny mass.

Filters work on √d · x, and meet their tolerance in its norm. At node i that allows an error which
is √(volume / d_i) times as large: 1e35 times, for an outlier of a point cloud. So such nodes are
judged on their own, against the signal's largest value, and computed again if need be.

A polynomial is safe from rounding there, since it forms each value from its neighbours'. But it
may need more terms, because along a chain of ever lighter nodes the walk acts as a Jordan block,
which brings in the derivatives of the polynomial's error.
"""

import numpy as np

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.calculus import Operator, light_nodes, matrix_of, root_masses
from gsp.filters._chebyshev import Recurrence
from gsp.filters._exact import decomposition, gains_at
from gsp.filters._series import MOST_ORDER, Series, fitted, truncated
from gsp.graphs import Graph, domain_index, per_domain
from gsp.spectral import (
    Batch,
    Response,
    at_every_node,
    cancellation,
    largest_eigenvalue,
    reordered_laplacian,
)

_ROUNDING = 1e-15  # the least error in the norm that any method leaves
_GROWTH, _LEAST_GROWTH = 1.5, 3  # of the order, from one polynomial to the next
_REST = 2  # the terms that the next polynomial adds are at least half of all that are missing
_ROW_ERROR = 1e-12  # of an eigenvector at a light node, relative to its largest entry


def unvouched(measure: Array, error: float, rtol: float) -> Array:
    """The nodes to see to, if a relative error in the norm could be more than rtol at a light one.

    It then costs no more to take in all the nodes below the mean.
    """
    share = np.sqrt(measure) / np.sqrt(measure.sum())
    at_risk = error + _ROUNDING > rtol * share
    if not np.any(at_risk & light_nodes(measure)):
        return np.zeros(len(measure), bool)
    return at_risk & (measure < measure.mean())


def filtered_at(
    graph: Graph | Operator,
    nodes: Array,
    response: Response,
    x: Array,
    rtol: float,
    may_decompose: bool,
) -> tuple[Array, Array]:
    """g(I - D⁻¹W) x at some nodes, and the error at each, relative to max|g| · max|x|."""
    sizes = abs(x).max(axis=0)
    sizes[sizes == 0] = 1
    bound = largest_eigenvalue(graph, "symmetric").upper
    series = fitted(response, bound, rtol)
    if series.error > rtol and may_decompose:
        y, errors = _by_eigenvectors(graph, response, x / sizes)
        y, errors = y[nodes], errors[nodes]
    else:
        y, errors = _by_polynomials(graph, nodes, response, series, x / sizes, rtol)
    return y * sizes, errors / series.peak


def judge_nodes(
    graph: Graph | Operator, nodes: Array, errors: Array, rtol: float, remedy: str
) -> None:
    """Name those of some nodes at which the tolerance was missed."""
    missed = nodes.copy()
    missed[nodes] = ~(errors <= rtol)
    if missed.any():
        measure = "mass" if isinstance(graph, Operator) else "degree"
        warn(
            f"The filter's relative error is up to {errors.max():.1e}, not rtol={rtol:g}, at "
            f"{domain_index(graph).name(missed)}, of tiny {measure}. {remedy}"
        )


def _by_polynomials(
    graph: Graph | Operator, nodes: Array, response: Response, series: Series, x: Array, rtol: float
) -> tuple[Array, Array]:
    """Lengthen the series while that helps. Each longer one measures the error of the last."""
    bound = largest_eigenvalue(graph, "symmetric").upper
    recurrence = Recurrence(reordered_laplacian(graph, "symmetric"), bound)
    root = root_masses(graph, "symmetric")[:, None]

    def applied(series: Series) -> Array:
        [y] = recurrence.each([series.coefficients], root * x)
        return y[nodes] / root[nodes]

    current = applied(series)
    best = current.copy()
    least_errors = np.full(len(best), np.inf)
    while True:
        longer = truncated(response, bound, int(_GROWTH * series.order) + _LEAST_GROWTH)
        following = applied(longer)
        errors = _REST * abs(following - current).max(axis=1)
        better = errors < least_errors
        best[better] = current[better]
        least_errors[better] = errors[better]
        has_stalled = longer.error > series.error / _GROWTH or longer.order > MOST_ORDER
        if least_errors.max() <= rtol * series.peak or has_stalled:
            return best, least_errors
        series, current = longer, following


def _by_eigenvectors(graph: Graph | Operator, response: Response, x: Array) -> tuple[Array, Array]:
    """g(1) x + Σ (g(λ) - g(1)) ⟨v, x⟩ v, for a response that no polynomial follows.

    A light node's own eigenvector is huge there, so the rounding of its coefficient is too. Its
    eigenvalue is 1 if it hangs alone from a heavy node, and in this form it then drops out.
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
            unmended = _ROUNDING * np.hypot.reduce(coefficients).max() / np.sqrt(degrees[rows])
            of_vectors = np.minimum(_ROW_ERROR * np.hypot.reduce(terms), unmended)
            errors[rows] = of_coefficients + of_vectors
    return y, errors


@per_domain
def _decomposition_at_every_node(graph: Graph | Operator) -> list[Batch]:
    matrix = matrix_of(graph, "symmetric")
    batches = decomposition(graph, "symmetric")
    return [at_every_node(batch, graph, matrix, "symmetric") for batch in batches]
