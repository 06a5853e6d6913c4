"""The core's solvers under autograd. None keeps its iterates, so memory does not grow with depth.

`_regularization` asks for a `_minimiser`, which states an `_objective`, sharpens the core's
solution by `_newton`, and gets the gradients from one `_adjoint` solve. `_filtering` applies a
`_response`, and differentiates it as a `_chebyshev` series or in the `_eigenbasis`. `_first_order`
joins such NumPy code to torch.
"""

from gsp.torch.implicit._filtering import apply_filter
from gsp.torch.implicit._regularization import denoise, inpaint, regularize

__all__ = ["apply_filter", "denoise", "inpaint", "regularize"]
