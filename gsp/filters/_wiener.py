"""The linear filter that removes noise from a stationary signal with the least squared error."""

from functools import partial

import numpy as np

from gsp._util.checks import check_number
from gsp._util.typing import Array
from gsp.filters._responses import Named, cutoffs_of, jumps_of
from gsp.spectral import Response, gains


def wiener(power: Response, noise: float | Response) -> Response:
    """Return s(λ) / (s(λ) + σ²): Wiener's filter for a signal of power s in noise.

    It is the best linear estimate of a signal of zero mean that is stationary on the graph
    (Perraudin and Vandergheynst, 2017). Apply it under the normalization that `power` is for.

    Parameters
    ----------
    power : callable
        s, the power spectrum of the clean signal, as `gsp.power_spectrum` gives it. Negative values
        count as zero, so from a noisy signal's spectrum p you can pass ``lambda λ: p(λ) - σ**2``.
    noise : float or callable
        The standard deviation σ of white noise, as in `gsp.denoise`, or the power spectrum of
        coloured noise.

    Examples
    --------
    >>> gsp.filters.wiener(gsp.filters.polynomial([3, -2]), noise=1)([0, 1, 2])
    array([0.75, 0.5 , 0.  ])
    """
    if not callable(power):
        raise TypeError(
            "power must be a function of the eigenvalues, such as gsp.power_spectrum(graph, x); "
            f"got {type(power).__name__}."
        )
    if callable(noise):
        spectra, label = [power, noise], f"wiener(noise={noise!r})"
    else:
        noise = check_number("noise", noise, least=0)
        spectra, label = [power], f"wiener(noise={noise:g})"
    return Named(
        label,
        partial(_wiener, power, noise),
        jumps=sum(map(jumps_of, spectra), ()),
        cutoffs=sum(map(cutoffs_of, spectra), ()),
        recipe=(wiener, (power, noise)),
    )


def _wiener(power: Response, noise: float | Response, values: Array) -> Array:
    signal = np.maximum(gains(power, values), 0)
    total = signal + (np.maximum(gains(noise, values), 0) if callable(noise) else noise**2)
    return np.divide(signal, total, out=np.ones_like(signal), where=total > 0)
