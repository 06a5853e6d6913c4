"""The core's filters and solvers under autograd. They meet a tolerance, and keep no iterates.

`_regularization` asks for a `_minimiser`, whose gradients come from one `_adjoint` solve.
`_filtering` turns `_responses` into Chebyshev series, or applies them in the `_eigenbasis`.
"""

from gsp.torch.implicit._filtering import apply_filter
from gsp.torch.implicit._regularization import denoise, inpaint, regularize

__all__ = ["apply_filter", "denoise", "inpaint", "regularize"]
