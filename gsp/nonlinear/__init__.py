"""The p-Laplacian at work: message passing, denoising, eigenpairs, cuts and Proposition 1.

`propagation` runs the iteration of pGNN, `regularization` solves the problem that it aims for, and
`eigen` finds the critical points of the Rayleigh quotient. The last two see a graph as `_edges`.
"""

from gsp.nonlinear._edges import Edges as Edges
from gsp.nonlinear._edges import check_solver_p as check_solver_p
from gsp.nonlinear._smoothing import Linearization as Linearization
from gsp.nonlinear._smoothing import line_search as line_search
from gsp.nonlinear.eigen import (
    Cut,
    PSpectrum,
    cheeger_cut,
    p_convolution,
    p_eigenpairs,
    p_eigenvalue_bound,
    p_polynomial,
)
from gsp.nonlinear.eigen import bisect as bisect
from gsp.nonlinear.propagation import (
    MessageWeights,
    Regimes,
    Verification,
    aggregation_entropy,
    filter_regimes,
    frozen_laplacian,
    message_passing,
    message_weights,
    verify_proposition1,
)
from gsp.nonlinear.propagation import fidelity as fidelity
from gsp.nonlinear.regularization import Solution, denoise, inpaint, propagate_labels, regularize

__all__ = [
    "Cut",
    "MessageWeights",
    "PSpectrum",
    "Regimes",
    "Solution",
    "Verification",
    "aggregation_entropy",
    "cheeger_cut",
    "denoise",
    "filter_regimes",
    "frozen_laplacian",
    "inpaint",
    "message_passing",
    "message_weights",
    "p_convolution",
    "p_eigenpairs",
    "p_eigenvalue_bound",
    "p_polynomial",
    "propagate_labels",
    "regularize",
    "verify_proposition1",
]
