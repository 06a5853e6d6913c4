"""The minimisers of S_p(F) + μ‖F - X‖², each with a duality gap that certifies it.

A call goes from `_denoising`, which checks it, to `_regularizer`, which scales it to a `_problem`
of unit size, and on to `_solver`, which draws iterates from `_dual_ascent` and `_newton`. Where
weights are too far apart for one solve, `_multiscale` makes several, each in its own `_scaling`.
`_risk` chooses μ, from a `_noise_level` that is given or estimated.
"""

from gsp.regularization._denoising import Solution, denoise, inpaint, regularize
from gsp.regularization._levels import LevelProblem
from gsp.regularization._linkage import Hierarchy
from gsp.regularization._multiscale import solve_by_scales
from gsp.regularization._newton import LEAST_EPS, polish
from gsp.regularization._problem import Problem
from gsp.regularization._smoothing import Hessian, Linearization, line_search, secant_slopes
from gsp.regularization._solver import iterates, solve

__all__ = [
    "LEAST_EPS",
    "Hessian",
    "Hierarchy",
    "LevelProblem",
    "Linearization",
    "Problem",
    "Solution",
    "denoise",
    "inpaint",
    "iterates",
    "line_search",
    "polish",
    "regularize",
    "secant_slopes",
    "solve",
    "solve_by_scales",
]
