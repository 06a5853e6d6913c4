"""Jackson's damping of a Chebyshev series, which takes away the ripples beside a jump."""

from functools import partial

import numpy as np
from numpy.polynomial.chebyshev import chebval

from gsp._util.checks import ignoring_underflow
from gsp._util.typing import Array
from gsp.filters._responses import Named
from gsp.filters._series import chebyshev_coefficients
from gsp.spectral import Response


@ignoring_underflow
def jackson(response: Response, order: int, *, bound: float) -> Response:
    """Return a polynomial that follows a response without overshooting it.

    A Chebyshev series that is cut off overshoots a jump by 9 %, whatever its order. Jackson's
    factors on its coefficients average the response under a positive kernel instead (Weiße et al.,
    2006). The result stays between the least and the greatest gain, and a jump at λ becomes a slope
    about π √(λ (bound - λ)) / order to each side. So an ideal filter can be applied, to any
    tolerance, on a graph of any size.

    Parameters
    ----------
    response : callable
    order : int
        The degree, and so the number of hops that the filter reaches.
    bound : float
        The end of the spectrum: ``gsp.spectral_bound(graph)``. Beyond it the gain stays constant.

    Examples
    --------
    >>> gsp.filters.jackson(gsp.filters.lowpass(1), 30, bound=2)([0, 0.9, 1, 1.1, 2]).round(2)
    array([1.  , 0.85, 0.5 , 0.15, 0.  ])
    """
    coefficients = chebyshev_coefficients(response, order, bound=bound)
    damped = coefficients * _jackson_factors(order)
    return Named(
        f"jackson({getattr(response, '__name__', response)}, order={order})",
        partial(_evaluate, damped, float(bound)),
        bound=float(bound),
        recipe=(partial(jackson, bound=bound), (response, order)),
    )


def _jackson_factors(order: int) -> Array:
    """They fall from 1 at k = 0 to nearly 0 at k = order."""
    k, step = np.arange(order + 1), np.pi / (order + 2)
    return ((order + 2 - k) * np.cos(k * step) + np.sin(k * step) / np.tan(step)) / (order + 2)


def _evaluate(coefficients: Array, bound: float, values: Array) -> Array:
    return np.asarray(chebval(np.clip(2 * values / bound - 1, -1, 1), coefficients))
