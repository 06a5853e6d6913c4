"""Frequency responses: functions of the eigenvalue λ, unscaled."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from gsp._util.checks import check_count, check_number, finite_array, ignoring_underflow, real_array
from gsp._util.typing import Array
from gsp.spectral import Response

_EDGE = 1e-10  # widens a band, so that rounding cannot split an eigenspace that lies on its edge


@dataclass(frozen=True, eq=False, repr=False)
class Named:
    """A built-in response, which prints as a label for legends."""

    label: str
    formula: Callable[[Array], Array]
    jumps: tuple[float, ...] = ()  # where it is discontinuous, which samples could miss
    bound: float | None = None  # the end of the spectrum that its bank was made for
    cutoffs: tuple[float, ...] = ()  # the edges as they were given: the jumps lie just beside them
    recipe: tuple[Callable[..., Response], tuple[Any, ...]] | None = None  # the call that made it

    @ignoring_underflow
    def __call__(self, values: ArrayLike) -> Array:
        return self.formula(real_array("values", values).astype(np.float64, copy=False))

    def __repr__(self) -> str:
        return self.label

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickles of format 1 hold the fields. They name this class and the formulas below.
        return self.recipe or (Named, (self.label, self.formula, self.jumps, self.bound))


def jumps_of(response: Response) -> tuple[float, ...]:
    """The known discontinuities of a response."""
    return response.jumps if isinstance(response, Named) else ()


def cutoffs_of(response: Response) -> tuple[float, ...]:
    """The edges of an ideal filter, at which it is known on which side an eigenvalue belongs."""
    return response.cutoffs if isinstance(response, Named) else ()


def heat(t: float) -> Response:
    """Return exp(-tλ): diffusion for a time t ≥ 0.

    PyGSP's ``Heat(scale)`` is ``heat(scale / λ_max)``.

    Examples
    --------
    >>> gsp.filters.heat(2)([0, 1])
    array([1.    , 0.1353])
    """
    t = check_number("t", t, least=0)
    return Named(f"heat(t={t:g})", partial(_heat, t), recipe=(heat, (t,)))


def pagerank(mu: float) -> Response:
    """Return μ/(λ + μ): personalised PageRank, which restarts with probability μ/(1 + μ).

    It is also Tikhonov's smoother, the solution of `gsp.regularize` at p = 2.

    Examples
    --------
    >>> gsp.filters.pagerank(0.5)([0, 1])
    array([1.    , 0.3333])
    """
    mu = check_number("mu", mu, above=0)
    return Named(f"pagerank(mu={mu:g})", partial(_pagerank, mu), recipe=(pagerank, (mu,)))


def polynomial(coefficients: ArrayLike) -> Response:
    """Return c_0 + c_1 λ + c_2 λ² + …, which reaches as many hops as its degree.

    Examples
    --------
    >>> gsp.filters.polynomial([1, 0, -2])([0, 1, 2])
    array([ 1., -1., -7.])
    """
    c = finite_array("coefficients", coefficients).astype(np.float64)
    if c.ndim != 1 or not c.size:
        raise ValueError(f"coefficients must list one number per power of λ, got shape {c.shape}.")
    terms = ", ".join(f"{term:g}" for term in c) if len(c) <= 6 else f"{c[0]:g}, …, {c[-1]:g}"
    return Named(f"polynomial([{terms}])", partial(_polynomial, c), recipe=(polynomial, (c,)))


def lowpass(cutoff: float) -> Response:
    """Return the ideal low-pass filter: 1 for λ ≤ cutoff, and 0 above.

    Ideal filters are discontinuous, so only a small graph can apply them to a tolerance.

    Examples
    --------
    >>> gsp.filters.lowpass(1)([0, 1, 2])
    array([1., 1., 0.])
    """
    cutoff = check_number("cutoff", cutoff, least=0)
    return _ideal(lowpass, (cutoff,), -np.inf, cutoff * (1 + _EDGE))


def highpass(cutoff: float) -> Response:
    """Return the ideal high-pass filter, 1 minus `lowpass`: 1 for λ > cutoff, and 0 below.

    Examples
    --------
    >>> gsp.filters.highpass(1)([0, 1, 2])
    array([0., 0., 1.])
    """
    cutoff = check_number("cutoff", cutoff, least=0)
    return _ideal(highpass, (cutoff,), np.nextafter(cutoff * (1 + _EDGE), np.inf), np.inf)


def bandpass(low: float, high: float) -> Response:
    """Return the ideal band-pass filter: 1 for low ≤ λ ≤ high, and 0 elsewhere.

    Examples
    --------
    >>> gsp.filters.bandpass(0.5, 1)([0, 1, 2])
    array([0., 1., 0.])
    """
    low = check_number("low", low, least=0)
    high = check_number("high", high, least=low)
    start = low * (1 - _EDGE) if low > 0 else -np.inf
    return _ideal(bandpass, (low, high), start, high * (1 + _EDGE))


def gcn() -> Response:
    """Return 1 - λ: on ``graph.with_self_loops()``, a layer of Kipf and Welling's GCN (2017).

    Examples
    --------
    >>> gsp.filters.gcn()([0, 1, 2])
    array([ 1.,  0., -1.])
    """
    return Named("gcn()", partial(_walk, 0.0, 1), recipe=(gcn, ()))


def sgc(steps: int = 2) -> Response:
    """Return (1 - λ)^steps: on ``graph.with_self_loops()``, the SGC of Wu et al. (2019).

    Examples
    --------
    >>> gsp.filters.sgc(2)([0, 0.5, 2])
    array([1.  , 0.25, 1.  ])
    """
    steps = check_count("steps", steps)
    return Named(f"sgc(steps={steps})", partial(_walk, 0.0, steps), recipe=(sgc, (steps,)))


def appnp(alpha: float = 0.1, steps: int = 10) -> Response:
    """Return the response of z ← (1 - α)(1 - λ) z + α, repeated from z = 1.

    On ``graph.with_self_loops()`` that is the APPNP of Gasteiger et al. (2019). With more steps
    it tends to ``pagerank(α / (1 - α))``.

    Examples
    --------
    >>> gsp.filters.appnp(0.5, 2)([0, 1, 2])
    array([1. , 0.5, 0.5])
    """
    alpha, steps = check_number("alpha", alpha, least=0, most=1), check_count("steps", steps)
    label = f"appnp(alpha={alpha:g}, steps={steps})"
    return Named(label, partial(_walk, alpha, steps), recipe=(appnp, (alpha, steps)))


def _heat(t: float, values: Array) -> Array:
    return np.exp(-t * values)


def _pagerank(mu: float, values: Array) -> Array:
    return mu / (values + mu)


def _polynomial(coefficients: Array, values: Array) -> Array:
    return np.asarray(polyval(values, coefficients))


def _walk(alpha: float, steps: int, values: Array) -> Array:
    """The iteration z ← ratio · z + α from z = 1, in closed form."""
    ratio = (1 - alpha) * (1 - values)
    limit = alpha / (alpha + (1 - alpha) * values) if alpha else 0
    return limit + (1 - limit) * ratio**steps


def _ideal(
    maker: Callable[..., Response], cutoffs: tuple[float, ...], low: float, high: float
) -> Named:
    label = f"{maker.__name__}({', '.join(f'{cutoff:g}' for cutoff in cutoffs)})"
    edges = tuple(edge for edge in (low, high) if np.isfinite(edge))
    return Named(
        label, partial(_between, low, high), jumps=edges, cutoffs=cutoffs, recipe=(maker, cutoffs)
    )


def _between(low: float, high: float, values: Array) -> Array:
    return 1.0 * ((low <= values) & (values <= high))
