"""Eigenpairs of the p-Laplacian, Δ_p u = λ φ_p(u), and the clusters that they give.

`_extremes` and `_reweighting` get near a pair, and `_newton` or `_chord_newton` finishes it.
`_multistart` decides which of them to run, and from where. At p = 1 the eigenvectors are the
`_indicators` of cuts.
"""

from gsp._util.pickles import publish as _publish
from gsp.p_spectrum._bisection import bisect
from gsp.p_spectrum._p_eigenpairs import p_eigenpairs, p_eigenvalue_bound
from gsp.p_spectrum._p_spectrum import PSpectrum, p_convolution, p_polynomial

__all__ = [
    "PSpectrum",
    "bisect",
    "p_convolution",
    "p_eigenpairs",
    "p_eigenvalue_bound",
    "p_polynomial",
]
_publish(__name__)
