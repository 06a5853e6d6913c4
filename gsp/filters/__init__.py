"""Frequency responses, filter banks, and their application to signals.

A response is any function of an array of eigenvalues, and a bank is a sequence of responses.
"""

from gsp._util.pickles import publish as _publish
from gsp.filters._apply import apply_bank, apply_filter, heat_kernel_signature, invert_bank
from gsp.filters._banks import bank_member as bank_member
from gsp.filters._banks import itersine, mexican_hat, meyer
from gsp.filters._frames import complement as complement
from gsp.filters._frames import frame_bounds, tight_frame
from gsp.filters._jackson import jackson
from gsp.filters._responses import (
    appnp,
    bandpass,
    gcn,
    heat,
    highpass,
    lowpass,
    pagerank,
    polynomial,
    sgc,
)
from gsp.filters._series import chebyshev_coefficients
from gsp.filters._series import fitted as fitted
from gsp.filters._wiener import wiener
from gsp.filters._windowed import Spectrogram, windowed_fourier

__all__ = [
    "Spectrogram",
    "apply_bank",
    "apply_filter",
    "appnp",
    "bandpass",
    "chebyshev_coefficients",
    "frame_bounds",
    "gcn",
    "heat",
    "heat_kernel_signature",
    "highpass",
    "invert_bank",
    "itersine",
    "jackson",
    "lowpass",
    "mexican_hat",
    "meyer",
    "pagerank",
    "polynomial",
    "sgc",
    "tight_frame",
    "wiener",
    "windowed_fourier",
]
_publish(__name__, [*__all__, "bank_member", "complement"])
