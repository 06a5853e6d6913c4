"""A response as a Chebyshev series on [0, bound], cut off where it meets a tolerance."""

from typing import NamedTuple

import numpy as np

from gsp._util.checks import check_count, check_number, ignoring_underflow
from gsp._util.typing import Array
from gsp.filters._responses import jumps_of
from gsp.spectral import Response, gains

SAMPLES = 2**12  # intervals of [0, bound] on which a response is first looked at

MOST_ORDER = 2**15  # that is chosen for a user: beyond it, rounding outgrows the gain
_MOST_FIXED_ORDER = 100_000
_OVERSAMPLING = 8  # samples per term, so that aliasing is far below the terms left out
_REFINEMENT = 8  # the samples grow so many times over, until they resolve the response
_HOPELESS = 0.05  # a response is rough if no polynomial comes within this share of its peak,
_ROUGH_ORDER = 1000  # and it then gets this order
_NEAR_BEST = 2  # a series that cannot meet rtol stops within this factor of the least error


class Series(NamedTuple):
    """A polynomial that stands in for a response. Errors are relative to the peak."""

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
    return truncated(response, bound, check_order(order)).coefficients


def check_order(order: int) -> int:
    """Return an order that a user may fix."""
    return int(check_number("order", check_count("order", order), most=_MOST_FIXED_ORDER))


def sample_points(bound: float, intervals: int) -> Array:
    """Chebyshev's points from bound down to 0. They crowd at the ends, as responses do."""
    return bound * np.sin(np.linspace(np.pi / 2, 0, intervals + 1)) ** 2


def fitted(response: Response, bound: float, rtol: float) -> Series:
    """The shortest series that meets rtol, or else one that comes close to the best."""
    intervals = SAMPLES
    while True:
        samples, coefficients = _expand(response, bound, intervals)
        highest_order = intervals // _OVERSAMPLING
        errors = _errors_by_order(coefficients, highest_order)
        peak = np.abs(samples).max()
        is_met = errors.min() <= rtol * peak
        is_flat = np.ptp(samples) == 0  # a narrow band may hide between such samples
        if (is_met and not is_flat) or highest_order == MOST_ORDER:
            break
        intervals *= _REFINEMENT

    if errors.min() > max(rtol, _HOPELESS) * peak or _has_jump(response, bound):
        order = _ROUGH_ORDER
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
    """What rounding the matrix does to each partial sum, given that |T_k'| ≤ k²."""
    return np.finfo(float).eps * np.cumsum(sizes * (1 + np.arange(len(sizes)) ** 2))
