"""The minimisers of S_p(F) + μ‖F - X‖², each with a duality gap that certifies it.

`_denoising` checks a call. If μ is to be chosen, `_noise` and `_risk` do that. `_regularizer` then
picks a method: `_quadratic` at p = 2, `_total_variation` at p = 1, or `_newton` on a `_problem` of
unit size. Where the weights span too many decades for one solve, `_scales` makes several.
"""

from gsp._util.pickles import publish as _publish
from gsp.regularization._denoising import Solution, denoise, inpaint, regularize
from gsp.regularization._levels import LevelProblem
from gsp.regularization._linkage import Hierarchy
from gsp.regularization._newton import (
    LEAST_EPS,
    Hessian,
    Linearization,
    iterates,
    polish,
    secant_slopes,
    solve,
)
from gsp.regularization._problem import Problem
from gsp.regularization._scales import solve_by_scales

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
    "polish",
    "regularize",
    "secant_slopes",
    "solve",
    "solve_by_scales",
]
_publish(__name__)
