"""What iterative methods need of a Laplacian: a bound on its spectrum, and fast products."""

import math
from typing import NamedTuple

import numpy as np

from gsp._linalg import Reordered, gauss_rule, recurrence, reordered
from gsp._util.checks import ignoring_underflow
from gsp._util.progress import progress
from gsp._util.typing import Normalization
from gsp.calculus import Operator, SparseMinusRankTwo, eigenvalue_ceiling, form_of, matrix_of
from gsp.graphs import Graph, per_domain

DENSE_EIGH_NODES = 300  # up to here, a dense eigensolver is faster than any iteration

_SLACK = 0.02  # how far the largest Ritz value may fall short,
_RISK = 1e-9  # except for this share of start vectors
_ROUNDING = 1e-13  # more than the relative error of a computed eigenvalue


class Enclosure(NamedTuple):
    """Limits on the largest eigenvalue."""

    lower: float
    upper: float


@ignoring_underflow
def spectral_bound(graph: Graph | Operator, *, normalization: Normalization = "symmetric") -> float:
    """Return an upper bound on the Laplacian's eigenvalues, within 2.1 % of the largest.

    Small graphs get the eigenvalue itself, rounded up. Otherwise about a hundred Lanczos steps
    give a Ritz value θ, and the bound is the lesser of θ/0.98 and Gershgorin's, which for a graph
    is 2 max L_ii. The first fails for under one start vector in 10⁹, on any graph (Kuczyński and
    Woźniakowski, 1992), and the second never does. The result is kept with the graph.

    Parameters
    ----------
    graph : Graph or Operator
    normalization : {"symmetric", "none", "random_walk"}

    Returns
    -------
    float

    Examples
    --------
    >>> round(gsp.spectral_bound(gsp.graphs.path(3), normalization="none"), 9)
    3.0
    """
    return largest_eigenvalue(graph, form_of(graph, normalization)).upper * (1 + _ROUNDING)


@per_domain
def largest_eigenvalue(graph: Graph | Operator, form: Normalization) -> Enclosure:
    """Enclose the largest eigenvalue of a symmetric form."""
    n = graph.n_nodes
    if n <= DENSE_EIGH_NODES:
        small = matrix_of(graph, form)
        value = float(np.linalg.eigvalsh(small.toarray()).max(initial=0))
        return Enclosure(value, min(value * (1 + _ROUNDING), eigenvalue_ceiling(graph, small)))
    matrix = reordered_laplacian(graph, form).matrix
    start = np.random.default_rng(0).standard_normal(n)
    steps = recurrence(matrix, start, _steps_needed(n))
    ritz_values, _ = gauss_rule(progress(steps, "Spectral bound"))
    value = float(ritz_values[-1])
    return Enclosure(value, min(value / (1 - _SLACK), eigenvalue_ceiling(graph, matrix)))


def _steps_needed(n: int) -> int:
    """After m steps the risk is at most 1.648 √n exp(-(2m - 1) √slack)."""
    exponent = math.log(1.648 * math.sqrt(n) / _RISK)
    return math.ceil((exponent / math.sqrt(_SLACK) + 1) / 2)


@per_domain
def reordered_laplacian(graph: Graph | Operator, form: Normalization) -> Reordered:
    """A symmetric form, prepared for many products. One with teleportation stays as it is."""
    matrix = matrix_of(graph, form)
    if isinstance(matrix, SparseMinusRankTwo):
        return Reordered(matrix, np.arange(graph.n_nodes))
    return reordered(matrix)
