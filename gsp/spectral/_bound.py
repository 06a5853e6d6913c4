"""The top of the spectrum, without an eigendecomposition."""

import math
from typing import NamedTuple

import numpy as np

from gsp._checks import ignoring_underflow
from gsp._linalg import gauss_rule, recurrence
from gsp._progress import progress
from gsp._typing import Array, Normalization
from gsp.calculus import laplacian, symmetric_form
from gsp.graphs import Graph, per_graph
from gsp.spectral._reordered import DENSE_EIGH_NODES, reordered_laplacian

_SLACK = 0.02  # how far the largest Ritz value may fall short,
_RISK = 1e-9  # except for this share of start vectors
_ROUNDING = 1e-13  # more than the relative error of a computed eigenvalue


class Enclosure(NamedTuple):
    """Limits on the largest eigenvalue."""

    lower: float
    upper: float


@ignoring_underflow
def spectral_bound(graph: Graph, *, normalization: Normalization = "symmetric") -> float:
    """Return an upper bound on the Laplacian's eigenvalues, within 2.1 % of the largest.

    Small graphs get the eigenvalue itself, rounded up. Otherwise about a hundred Lanczos steps
    give a Ritz value θ, and the bound is the lesser of θ/0.98 and 2 max L_ii. The first fails for
    under one start vector in 10⁹, on any graph (Kuczyński and Woźniakowski, 1992), and the second
    never does. The result is kept with the graph.

    Parameters
    ----------
    graph : Graph
    normalization : {"symmetric", "none", "random_walk"}

    Returns
    -------
    float

    Examples
    --------
    >>> round(gsp.spectral_bound(gsp.graphs.path(3), normalization="none"), 9)
    3.0
    """
    return largest_eigenvalue(graph, symmetric_form(normalization)).upper * (1 + _ROUNDING)


@per_graph
def largest_eigenvalue(graph: Graph, form: Normalization) -> Enclosure:
    """Enclose the largest eigenvalue of a `symmetric_form`."""
    n = graph.n_nodes
    if n <= DENSE_EIGH_NODES:
        dense = laplacian(graph, normalization=form).toarray()
        value = float(np.linalg.eigvalsh(dense).max(initial=0))
        return Enclosure(value, min(value * (1 + _ROUNDING), _gershgorin(dense)))
    matrix = reordered_laplacian(graph, form).matrix
    start = np.random.default_rng(0).standard_normal(n)
    steps = recurrence(matrix, start, _steps_needed(n))
    ritz_values, _ = gauss_rule(progress(steps, "Spectral bound"))
    value = float(ritz_values[-1])
    return Enclosure(value, min(value / (1 - _SLACK), _gershgorin(matrix.data)))


def _steps_needed(n: int) -> int:
    """After m steps the risk is at most 1.648 √n exp(-(2m - 1) √slack)."""
    exponent = math.log(1.648 * math.sqrt(n) / _RISK)
    return math.ceil((exponent / math.sqrt(_SLACK) + 1) / 2)


def _gershgorin(entries: Array) -> float:
    """The bound 2 max L_ii, from all the entries of L: only those on the diagonal are positive."""
    return 2 * float(entries.max(initial=0))
