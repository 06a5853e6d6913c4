"""The p-Laplacian at work: message passing, denoising, eigenpairs, cuts and Proposition 1."""

from gsp.nonlinear._bounds import p_eigenvalue_bound
from gsp.nonlinear._cuts import Cut, cheeger_cut
from gsp.nonlinear._cuts import bisect as bisect
from gsp.nonlinear._edges import check_solver_p as check_solver_p
from gsp.nonlinear._entropy import aggregation_entropy
from gsp.nonlinear._labels import propagate_labels
from gsp.nonlinear._message_passing import (
    MessageWeights,
    frozen_laplacian,
    message_passing,
    message_weights,
)
from gsp.nonlinear._message_passing import fidelity as fidelity
from gsp.nonlinear._p_eigenpairs import p_eigenpairs
from gsp.nonlinear._p_spectrum import PSpectrum, p_convolution, p_polynomial
from gsp.nonlinear._regimes import Regimes, filter_regimes
from gsp.nonlinear._regularize import Solution, denoise, inpaint, regularize
from gsp.nonlinear._verification import Verification, verify_proposition1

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
