"""Poisson learning (Calder, Cook, Thorpe and Slepčev, 2020).

The harmonic method fixes a class's score at the labelled nodes. Few labels then make only spikes
on a constant. Here each label is a source of current instead:

    L u = Σ (y_j - ȳ) δ_j,    with Σ d_i u_i = 0,

where y_j is the indicator of node j's class, and ȳ is the mean of those in its component.
"""

from contextlib import suppress

import numpy as np
import scipy.sparse as sp

from gsp._linalg import EXACT, DenseFactorError, LaplacianSystem, laplacian_solver
from gsp._util.checks import check_no_overflow
from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.graphs import Graph, component_labels
from gsp.regularization import inpaint

_SOLVER_MARGIN = 1e-2  # the solver's tolerance is on a norm, and ours is on every node
_WIDE = 1e6  # a range of weights in which a wrong potential can drive too little current to show


def poisson_scores(graph: Graph, rows: Array, indicators: Array, rtol: float) -> Array:
    """The (n, classes) potentials for the indicators at some rows. Without a label they are 0."""
    components = component_labels(graph)
    weights = graph.adjacency - sp.diags_array(graph.adjacency.diagonal())
    degrees = weights.sum(axis=1)
    sources = np.zeros((graph.n_nodes, indicators.shape[1]))
    sources[rows] = _centred(indicators, np.ones(len(rows)), components[rows])

    # Potentials are known up to a constant, so the heaviest node of each component is grounded.
    free = np.isin(components, components[sources.any(axis=1)])
    heaviest_first = np.argsort(-degrees, kind="stable")
    _, first = np.unique(components[heaviest_first], return_index=True)
    free[heaviest_first[first]] = False
    if not free.any():
        return sources
    from_free = weights[free]
    system = LaplacianSystem.of(from_free[:, free], from_free @ ~free)
    potentials = np.zeros(sources.shape)
    potentials[free] = check_no_overflow("A score", _solve(system, sources[free], rtol))

    if weights.data.max() / _WIDE > weights.data.min():
        # Between the labels u is harmonic, and `inpaint` gets that right at every scale.
        between = np.isin(components, components[rows])
        between[rows] = False
        potentials[between] = np.nan
        potentials = inpaint(graph, potentials, p=2, rtol=rtol).signal
    return _centred(potentials, degrees, components)


def _centred(values: Array, masses: Array, groups: Array) -> Array:
    """Subtract from each row the weighted mean of its group."""
    totals = np.bincount(groups, masses)[groups]
    shares = np.divide(masses, totals, out=np.zeros(len(masses)), where=totals > 0)
    averaging = sp.csr_array((shares, (groups, np.arange(len(groups)))))
    return values - (averaging @ values)[groups]


@np.errstate(over="ignore", invalid="ignore")  # a failure shows in the leak
def _solve(system: LaplacianSystem, sources: Array, rtol: float) -> Array:
    """Potentials at which no node loses more than `rtol` of a label's current."""
    potentials = laplacian_solver(system, _SOLVER_MARGIN * rtol, columns=sources.shape[1])(sources)
    leak = abs(system.matrix() @ potentials - sources).max()
    if not leak <= rtol:
        with suppress(DenseFactorError):
            return laplacian_solver(system, EXACT)(sources)
        warn(
            f"Poisson learning reached a residual of {leak:.1e}, not rtol={rtol:g}. "
            "Narrow the range of the weights, or raise rtol."
        )
    return potentials
