"""Filter banks: responses that share out the spectrum [0, bound], from low to high."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gsp._util.checks import check_count, check_number
from gsp._util.typing import Array
from gsp.filters._responses import Named, picture_of, without_bound
from gsp.spectral import Response

# Hammond's design. Its low-pass filter stands in for the wavelets below bound / 20.
_COARSEST_SCALE = 40  # times 1/bound: that wavelet peaks at half of bound / 20
_LOWPASS_WIDTH = 1 / 50  # times bound
_LOWPASS_HEIGHT = 1.2 * np.exp(-1)  # a little above the wavelets' peak of 1/e


class Bank(tuple[Response, ...]):
    """A tuple of responses that draws itself in a notebook."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        return picture_of(repr(self), self)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def mexican_hat(n: int, *, bound: float | None = None) -> Bank:
    """Return a low-pass filter and n - 1 wavelets tλ exp(-tλ), after Hammond et al. (2011).

    The scales t fall geometrically from 40/bound to 1/bound. The frame is not tight, but its
    responses are analytic, which makes it the cheapest bank to apply. It can be inverted for
    n ≥ 3.

    Parameters
    ----------
    n : int
        The number of responses, at least 2.
    bound : float, optional
        The end of the spectrum. By default `gsp.spectral_bound` of the graph that it is applied on.

    Examples
    --------
    >>> gsp.filters.mexican_hat(3)
    (mexican_hat[0], mexican_hat[1], mexican_hat[2])
    """
    return _bank(mexican_hat, _mexican_hat, n, bound)


def meyer(n: int, *, bound: float | None = None) -> Bank:
    """Return Meyer's wavelets, an octave apart (Leonardi and Van De Ville, 2011).

    The frame is tight: Σ g(λ)² = 1 on [0, bound]. The responses have three derivatives.

    Parameters
    ----------
    n : int
        The number of responses, at least 2.
    bound : float, optional
        The end of the spectrum. By default `gsp.spectral_bound` of the graph that it is applied on.

    Examples
    --------
    >>> sum(g([0, 0.7, 2]) ** 2 for g in gsp.filters.meyer(4, bound=2))
    array([1., 1., 1.])
    """
    return _bank(meyer, _meyer, n, bound)


def itersine(n: int, *, bound: float | None = None) -> Bank:
    """Return n evenly spaced windows sin(π/2 · cos² πu), which overlap by half.

    The frame is tight: Σ g(λ)² = 1 on [0, bound]. The responses have only one derivative, so a
    small tolerance needs a high order.

    Parameters
    ----------
    n : int
        The number of responses, at least 2.
    bound : float, optional
        The end of the spectrum. By default `gsp.spectral_bound` of the graph that it is applied on.

    Examples
    --------
    >>> gsp.filters.itersine(3, bound=2)[1]([0.5, 1]).round(4)
    array([0.7071, 1.    ])
    """
    return _bank(itersine, _itersine, n, bound)


def bank_member(maker: Callable[..., Bank], n: int, bound: float | None, i: int) -> Response:
    """One response of a built-in bank. Pickles call this."""
    return maker(n, bound=bound)[i]


def _bank(
    maker: Callable[..., Bank],
    band: Callable[[int, int, float, Array], Array],
    n: int,
    bound: float | None,
) -> Bank:
    def member(i: int, bound: float | None) -> Named:
        label = f"{maker.__name__}[{i}]"
        recipe = bank_member, (maker, n, bound, i)
        if bound is None:
            return without_bound(label, partial(member, i), recipe)
        bound = check_number("bound", bound, above=0)
        return Named(label, partial(band, i, n, bound), bound=bound, recipe=recipe)

    return Bank(member(i, bound) for i in range(check_count("n", n, least=2)))


def _mexican_hat(i: int, n: int, bound: float, values: Array) -> Array:
    if i == 0:
        return _LOWPASS_HEIGHT * np.exp(-((values / (_LOWPASS_WIDTH * bound)) ** 4))
    scaled = np.geomspace(_COARSEST_SCALE, 1, n - 1)[i - 1] * values / bound
    return scaled * np.exp(-scaled)


def _meyer(i: int, n: int, bound: float, values: Array) -> Array:
    octave = np.ldexp(values / bound, n - 1 - i)  # band i rises from 1/2 to 1, and falls to 2
    rising = _rise(2 * octave - 1) if i > 0 else 1
    return rising * _rise(2 - octave)


def _rise(u: Array) -> Array:
    """From 0 at u = 0 to 1 at u = 1, with rise(u)² + rise(1 - u)² = 1."""
    u = np.clip(u, 0, 1)
    return np.sin(np.pi / 2 * u**4 * (35 - 84 * u + 70 * u**2 - 20 * u**3))


def _itersine(i: int, n: int, bound: float, values: Array) -> Array:
    nearness = np.maximum(1 - np.abs(values / bound * (n - 1) - i), 0)
    return np.sin(np.pi / 2 * np.sin(np.pi / 2 * nearness) ** 2)
