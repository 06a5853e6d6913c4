"""Signals over time: tables of nodes by evenly spaced times.

This package holds the joint Fourier transform and joint filters. Its other functions are
`gsp.restore`, `gsp.select_nodes`, `gsp.power_spectrum` and `gsp.surrogates`.
"""

from gsp._pickles import publish as _publish
from gsp.timevertex._filter import apply_filter
from gsp.timevertex._periodogram import JointPower as JointPower
from gsp.timevertex._periodogram import joint_power_spectrum as joint_power_spectrum
from gsp.timevertex._restoration._restore import Restoration as Restoration
from gsp.timevertex._restoration._restore import restore as restore
from gsp.timevertex._selection import select_nodes as select_nodes
from gsp.timevertex._stationary import PowerSpectrum as PowerSpectrum
from gsp.timevertex._stationary import power_spectrum as power_spectrum
from gsp.timevertex._stationary import surrogates as surrogates
from gsp.timevertex._transform import inverse_transform, transform

__all__ = ["apply_filter", "inverse_transform", "transform"]
_publish(__name__, [*__all__, "PowerSpectrum"])
