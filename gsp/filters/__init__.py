"""Frequency responses, filter banks, and their application to signals.

A response is any function of an array of eigenvalues, and a bank is a sequence of responses. The
built-in responses combine by arithmetic, as in ``heat(5) * highpass(0.1)`` or ``1 - heat(1)``.
"""

from gsp._util.pickles import publish as _publish
from gsp.filters._banks import bank_member as bank_member
from gsp.filters._banks import itersine, mexican_hat, meyer
from gsp.filters._filtering import aligned as aligned
from gsp.filters._filtering import analyse as analyse
from gsp.filters._filtering import apply_bank, apply_filter, frame_bounds, invert_bank
from gsp.filters._filtering import chosen_normalization as chosen_normalization
from gsp.filters._filtering import prepare as prepare
from gsp.filters._frame import complement as complement
from gsp.filters._frame import tight_frame
from gsp.filters._frequency_response import Bands as Bands
from gsp.filters._frequency_response import FrequencyResponse as FrequencyResponse
from gsp.filters._frequency_response import frequency_response as frequency_response
from gsp.filters._heat_signature import heat_kernel_signature
from gsp.filters._linear_operator import as_operator
from gsp.filters._plan import Request as Request
from gsp.filters._plan import check_request as check_request
from gsp.filters._recurrence import Recurrence as Recurrence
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
    wiener,
)
from gsp.filters._responses import has_tensors as has_tensors
from gsp.filters._responses import jumps_of as jumps_of
from gsp.filters._responses import name_of as name_of
from gsp.filters._responses import with_bound as with_bound
from gsp.filters._series import chebyshev_coefficients, jackson
from gsp.filters._series import fitted as fitted
from gsp.filters._series import sample_points as sample_points
from gsp.filters._series import truncated as truncated
from gsp.filters._windowed import Spectrogram, windowed_fourier

__all__ = [
    "Spectrogram",
    "apply_bank",
    "apply_filter",
    "appnp",
    "as_operator",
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
