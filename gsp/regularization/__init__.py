"""The minimisers of S_p(F) + μ‖F - X‖², each with a duality gap that certifies it.

`_denoising` checks a call. If μ is to be chosen, `_noise` and `_risk` do that. `_regularizer` then
picks a method: `_quadratic` at p = 2, `_total_variation` at p = 1, or `_newton` on a `_problem` of
unit size. Where the weights span too many decades for one solve, `_scales` makes several.
"""

from gsp._util.pickles import publish as _publish
from gsp.regularization._denoising import Solution, denoise, inpaint, regularize
from gsp.regularization._linkage import Hierarchy as Hierarchy
from gsp.regularization._newton import LEAST_EPS as LEAST_EPS
from gsp.regularization._newton import Hessian as Hessian
from gsp.regularization._newton import Linearization as Linearization
from gsp.regularization._newton import polish as polish
from gsp.regularization._newton import secant_slopes as secant_slopes
from gsp.regularization._problem import Problem as Problem
from gsp.regularization._scales import LevelProblem as LevelProblem
from gsp.regularization._scales import solve_by_scales as solve_by_scales

__all__ = ["Solution", "denoise", "inpaint", "regularize"]
_publish(__name__)
