"""A response as a Chebyshev series on [0, bound], cut off where it meets a tolerance."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebval

from gsp._util.checks import check_count, check_number, ignoring_underflow
from gsp._util.typing import Array
from gsp.filters._responses import Named, jumps_of, name_of, with_bound, without_bound
from gsp.spectral import Response, gains

SAMPLES = 2**12  # intervals of [0, bound] on which a response is first sampled

MOST_ORDER = 2**15  # chosen automatically: beyond it, rounding errors outweigh the added terms
_MOST_FIXED_ORDER = 100_000
_OVERSAMPLING = 8  # samples per term, so that aliasing is far below the terms left out
_REFINEMENT = 8  # the factor by which the samples increase, until they resolve the response
_ROUGH_ERROR = 0.05  # a response is rough if no polynomial comes within this share of its peak
_ROUGH_ORDER = 1000  # the order that a rough response gets
_NEAR_BEST = 2  # a series that cannot meet rtol stops within this factor of the least error


class Series(NamedTuple):
    """A polynomial that approximates a response. Errors are relative to the peak."""

    coefficients: Array
    peak: float  # max |response|
    error: float  # the most by which they differ, rounding included
    rounding: float

    @property
    def order(self) -> int:
        """The degree of the polynomial."""
        return len(self.coefficients) - 1


@ignoring_underflow
def chebyshev_coefficients(response: Response, order: int, *, bound: float) -> Array:
    """Return c with g(λ) ≈ Σ c_k T_k(2λ/bound - 1) on [0, bound], for k = 0 … order.

    No coefficient is to be halved. That is NumPy's convention, whereas PyGSP stores 2 c_0.

    Parameters
    ----------
    response : callable
        g, a function of an array of eigenvalues.
    order : int
    bound : float
        The end of the spectrum: ``gsp.spectral_bound(graph)``.

    Returns
    -------
    (order + 1,) ndarray

    Examples
    --------
    >>> gsp.filters.chebyshev_coefficients(lambda values: values, 1, bound=2)
    array([1., 1.])
    """
    bound = check_number("bound", bound, above=0)
    return truncated(with_bound(response, bound), bound, check_order(order)).coefficients


@ignoring_underflow
def jackson(response: Response, order: int, *, bound: float | None = None) -> Named:
    """Return a polynomial that follows a response without overshooting it.

    A Chebyshev series that is cut off overshoots a jump by 9 %, whatever its order. Jackson's
    factors on its coefficients average the response under a positive kernel instead (Weiße et al.,
    2006). The result stays between the least and the greatest gain, and a jump at λ becomes a slope
    about π √(λ (bound - λ)) / order to each side. So an ideal filter can be applied, to any
    tolerance, on a graph of any size. The gain at λ = 0 is averaged too, so a constant changes.

    Parameters
    ----------
    response : callable
    order : int
        The degree, and so the number of hops that the filter reaches.
    bound : float, optional
        The end of the spectrum. By default `gsp.spectral_bound` of the graph that it is applied on.

    Examples
    --------
    >>> gsp.filters.jackson(gsp.filters.lowpass(1), 30, bound=2)([0, 0.9, 1, 1.1, 2]).round(2)
    array([1.  , 0.85, 0.5 , 0.15, 0.  ])
    """
    label = f"jackson({name_of(response)}, order={check_order(order)})"
    recipe = partial(jackson, bound=bound), (response, order)
    if bound is None:
        return without_bound(label, lambda b: jackson(response, order, bound=b), recipe, [response])
    k, step = np.arange(order + 1), np.pi / (order + 2)
    factors = ((order + 2 - k) * np.cos(k * step) + np.sin(k * step) / np.tan(step)) / (order + 2)
    damped = factors * chebyshev_coefficients(response, order, bound=bound)
    formula = partial(_evaluate, damped, bound)
    return Named(label, formula, bound=float(bound), recipe=recipe, parts=(response,))


def _evaluate(coefficients: Array, bound: float, values: Array) -> Array:
    return np.asarray(chebval(np.clip(2 * values / bound - 1, -1, 1), coefficients))


def check_order(order: int) -> int:
    """Return an order that a user may fix."""
    return int(check_number("order", check_count("order", order), most=_MOST_FIXED_ORDER))


def sample_points(bound: float, intervals: int) -> Array:
    """Chebyshev's points from bound down to 0. They crowd at the ends, as responses do."""
    return bound * np.sin(np.linspace(np.pi / 2, 0, intervals + 1)) ** 2


def fitted(response: Response, bound: float, rtol: float, most_order: int = MOST_ORDER) -> Series:
    """The shortest series that meets rtol, or else one that comes close to the best."""
    intervals = SAMPLES
    while True:
        samples, coefficients = _expand(response, bound, intervals)
        highest_order = min(intervals // _OVERSAMPLING, most_order)
        errors = _errors_by_order(coefficients, highest_order)
        peak = np.abs(samples).max()
        is_met = errors.min() <= rtol * peak
        is_flat = np.ptp(samples) == 0  # a narrow band may hide between such samples
        if (is_met and not is_flat) or highest_order == most_order:
            break
        intervals *= _REFINEMENT

    if errors.min() > max(rtol, _ROUGH_ERROR) * peak or _has_jump(response, bound):
        order = min(_ROUGH_ORDER, most_order)
    else:
        allowed = rtol * peak if is_met else _NEAR_BEST * errors.min()
        order = int(np.argmax(errors <= allowed))
    return _measured(response, bound, samples, coefficients[: order + 1])


def truncated(response: Response, bound: float, order: int) -> Series:
    """The series of a given order."""
    next_power_of_two = 2 ** (_OVERSAMPLING * order).bit_length()
    samples, coefficients = _expand(response, bound, max(SAMPLES, next_power_of_two))
    return _measured(response, bound, samples, coefficients[: order + 1])


def _errors_by_order(coefficients: Array, highest_order: int) -> Array:
    """A bound on the error of cutting a series off at each order, from |T_k| ≤ 1."""
    sizes = np.abs(coefficients)
    tails = np.cumsum(sizes[::-1])[::-1]  # tails[k] = Σ_(j ≥ k) |c_j|
    # Twice the tail bounds the error of Lanczos too, and leaves room for aliasing.
    return 2 * tails[1 : highest_order + 2] + _rounding(sizes[: highest_order + 1])


def _expand(response: Response, bound: float, intervals: int) -> tuple[Array, Array]:
    """Samples of the response, and the coefficients of the polynomial through them."""
    from scipy.fft import dct

    samples = gains(response, sample_points(bound, intervals))
    coefficients = dct(samples / intervals, 1)
    coefficients[[0, -1]] /= 2
    return samples, coefficients


def _measured(response: Response, bound: float, samples: Array, coefficients: Array) -> Series:
    """Measure a polynomial against the samples."""
    from scipy.fft import dct

    polynomial = (dct(coefficients, 1, len(samples)) + coefficients[0]) / 2
    peak = float(np.abs(samples).max())
    error = float(np.abs(polynomial - samples).max())
    if _has_jump(response, bound):
        # An ideal filter goes from 0 to 1, perhaps between samples. No polynomial gets within 1/2.
        peak = max(peak, 1.0)
        error = max(error, peak / 2)
    peak = peak or 1.0
    rounding = float(_rounding(np.abs(coefficients))[-1]) / peak
    return Series(coefficients, peak, error / peak + rounding, rounding)


def _has_jump(response: Response, bound: float) -> bool:
    return any(jump < bound for jump in jumps_of(response))


def _rounding(sizes: Array) -> Array:
    """The error of each partial sum from rounding the matrix, given that |T_k'| ≤ k²."""
    return np.finfo(float).eps * np.cumsum(sizes * (1 + np.arange(len(sizes)) ** 2))
