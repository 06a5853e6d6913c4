"""Eigenpairs of the p-Laplacian, Δ_p u = λ φ_p(u), and the cuts that they become at p = 1.

`_inverse_power`, `_power`, `_reweighting` and `_continuation` each get near a pair, and `_newton`
finishes it. `_multistart` decides which of them to run. At p = 1, `cuts` does all of this.
For what hangs on by very weak edges, `_weak_parts` guesses and `_chord_newton` finishes.
"""

from gsp.p_spectrum._bisection import bisect
from gsp.p_spectrum._bounds import p_eigenvalue_bound
from gsp.p_spectrum._p_eigenpairs import p_eigenpairs
from gsp.p_spectrum._p_spectrum import PSpectrum, p_convolution, p_polynomial

__all__ = [
    "PSpectrum",
    "bisect",
    "p_convolution",
    "p_eigenpairs",
    "p_eigenvalue_bound",
    "p_polynomial",
]
