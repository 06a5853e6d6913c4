"""Signals over time: tables of nodes by evenly spaced times.

This package holds the joint Fourier transform and joint filters. Its other functions are
`gsp.power_spectrum` and `gsp.surrogates`.
"""

from gsp._util.pickles import publish as _publish
from gsp.timevertex._joint import apply_filter, inverse_transform, transform
from gsp.timevertex._joint import from_cosines as from_cosines
from gsp.timevertex._joint import to_cosines as to_cosines
from gsp.timevertex._periodogram import periodogram as periodogram
from gsp.timevertex._stationary import PowerSpectrum as PowerSpectrum
from gsp.timevertex._stationary import power_spectrum as power_spectrum
from gsp.timevertex._stationary import surrogates as surrogates
from gsp.timevertex._whittle import fit_log_power as fit_log_power
from gsp.timevertex._whittle import geometric_knots as geometric_knots
from gsp.timevertex._whittle import hats as hats

__all__ = ["apply_filter", "inverse_transform", "transform"]
_publish(__name__, [*__all__, "PowerSpectrum"])
