"""Frequency responses: functions of the eigenvalue λ, unscaled, and how they combine."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gsp._util.checks import check_count, check_number, finite_array, ignoring_underflow, real_array
from gsp._util.display import picture
from gsp._util.typing import Array
from gsp.spectral import BAND_EDGE, Response, gains, is_network_layer

Recipe: TypeAlias = tuple[Callable[..., Any], tuple[Any, ...]]  # a function and its arguments

_SYMBOLS = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.truediv: "/",
    operator.pow: "**",
}


def _arithmetic(operation: Callable[[Any, Any], Any], *, reflected: bool = False) -> Any:
    """A method such as ``__add__``, which combines a response with another or with a number."""

    def method(self: "Named", other: Any) -> Any:
        if not (callable(other) or isinstance(other, Real) or _is_tensor(other)):
            return NotImplemented
        parts = (other, self) if reflected else (self, other)
        label = f" {_SYMBOLS[operation]} ".join(map(_as_operand, parts))
        return derived(label, operation, parts, (operation, parts))

    return method


@dataclass(frozen=True, eq=False, repr=False)
class Named:
    """A built-in response. It prints as a label for legends, and combines by arithmetic."""

    label: str
    formula: Callable[[Array], Array]
    jumps: tuple[float, ...] = ()  # where it is discontinuous, which samples could miss
    bound: float | None = None  # the end of the spectrum that it was made for
    cutoffs: tuple[float, ...] = ()  # the edges as they were given: the jumps lie just beside them
    recipe: Recipe | None = None  # the call that made it, which a pickle repeats
    parts: tuple[Any, ...] = ()  # the responses and the parameters that it is built from
    for_bound: Callable[[float], Response] | None = None  # completes one that still needs a bound

    @property
    def is_network_layer(self) -> bool:
        """Whether it is `gcn`, `sgc` or `appnp`, or is built from one of them."""
        is_walk = isinstance(self.formula, partial) and self.formula.func is _walk
        return is_walk or any(map(is_network_layer, self.parts))

    @ignoring_underflow
    def __call__(self, values: ArrayLike) -> Array:
        if _is_tensor(values) and has_tensors(self):
            return self.formula(values)  # type: ignore[arg-type]
        return self.formula(real_array("values", values).astype(np.float64, copy=False))

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, reflected=True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, reflected=True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, reflected=True)
    __truediv__ = _arithmetic(operator.truediv)
    __rtruediv__ = _arithmetic(operator.truediv, reflected=True)
    __pow__ = _arithmetic(operator.pow)
    __array_ufunc__ = None  # so that a NumPy number on the left leaves the work to this class

    def __neg__(self) -> Any:
        return -1 * self

    def __repr__(self) -> str:
        return self.label

    def _repr_html_(self) -> str | None:
        return picture_of(self.label, [self])

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickles of format 1 hold the fields. They name this class and the formulas below.
        return self.recipe or (Named, (self.label, self.formula, self.jumps, self.bound))


def derived(
    label: str, function: Callable[..., Array], parts: Sequence[Any], recipe: Recipe | None = None
) -> Named:
    """The response function(g_1(λ), g_2(λ), …) of some responses and numbers."""

    def formula(values: Array) -> Array:
        return function(*(_value_of(part, values) for part in parts))

    def for_bound(bound: float) -> Response:
        assert recipe  # only the duals of a bank have none, and they are made with its bound
        maker, arguments = recipe
        response: Response = maker(*(with_bound(part, bound) for part in arguments))
        return response

    return Named(
        label,
        formula,
        jumps=sum(map(jumps_of, parts), ()),
        bound=bound_of(parts),
        cutoffs=sum(map(cutoffs_of, parts), ()),
        recipe=recipe,
        parts=tuple(parts),
        for_bound=for_bound if any(map(needs_bound, parts)) else None,
    )


def without_bound(
    label: str, for_bound: Callable[[float], Response], recipe: Recipe, parts: Sequence[Any] = ()
) -> Named:
    """A response that takes its bound from the graph that it is applied on."""

    def formula(_: Array) -> Array:
        raise ValueError(
            f"{label} takes its bound from a graph, and there is none here. Give it to "
            "gsp.apply_filter or gsp.apply_bank, or make it with bound=gsp.spectral_bound(graph)."
        )

    return Named(label, formula, recipe=recipe, parts=tuple(parts), for_bound=for_bound)


def needs_bound(response: Response) -> bool:
    """Whether a response cannot be evaluated before `with_bound`."""
    return isinstance(response, Named) and response.for_bound is not None


def with_bound(response: Response, bound: float) -> Response:
    """A response for a spectrum that ends at `bound`, if it was made without one."""
    if isinstance(response, Named) and response.for_bound:
        return response.for_bound(bound)
    return response


def bound_of(responses: Sequence[Response]) -> float | None:
    """The largest bound that any of some responses was made for."""
    return max((g.bound for g in responses if isinstance(g, Named) and g.bound), default=None)


def jumps_of(response: Response) -> tuple[float, ...]:
    """The known discontinuities of a response."""
    return response.jumps if isinstance(response, Named) else ()


def cutoffs_of(response: Response) -> tuple[float, ...]:
    """The edges of an ideal filter, at which it is known on which side an eigenvalue belongs."""
    return response.cutoffs if isinstance(response, Named) else ()


def picture_of(title: str, responses: Sequence[Response]) -> str | None:
    """A small chart of some responses for a notebook, or None if one cannot be evaluated."""
    bound = bound_of(responses) or 2.0
    values = np.linspace(0, bound, 250)
    try:
        return picture(title, values, [gains(with_bound(g, bound), values) for g in responses])
    except ValueError:  # as for 1 / lowpass(1)
        return None


def name_of(response: Response) -> str:
    """What to call any response in a label."""
    return str(getattr(response, "__name__", response))


def _as_operand(part: Any) -> str:
    if not callable(part):
        return f"{_checked('A number combined with a response', part)[0]:g}"
    is_compound = isinstance(part, Named) and part.recipe and part.recipe[0] in _SYMBOLS
    return f"({part})" if is_compound else name_of(part)


def _is_tensor(value: Any) -> bool:
    return hasattr(type(value), "requires_grad")


def has_tensors(part: Any) -> bool:
    """Whether a response has a parameter that torch may be learning, or is such a parameter."""
    return any(map(has_tensors, part.parts)) if isinstance(part, Named) else _is_tensor(part)


def _checked(name: str, parameter: Any, **limits: Any) -> tuple[float, Any]:
    """A parameter's number, and what to keep of it: a tensor stays one, for its gradient."""
    if not _is_tensor(parameter):
        return (check_number(name, parameter, **limits),) * 2
    if parameter.shape not in ((), (1,)):
        raise ValueError(f"{name} must be one number, got shape {tuple(parameter.shape)}.")
    return check_number(name, parameter.item(), **limits), parameter


def _value_of(part: Any, values: Any) -> Any:
    """A response's gains or a parameter's present value, to go with an array or a tensor."""
    if not callable(part):
        return _as_array(part) if _is_tensor(part) and not _is_tensor(values) else part
    if not _is_tensor(values):
        return gains(part, values)
    return (
        part(values)
        if has_tensors(part)
        else values.new_tensor(gains(part, values.numpy(force=True)))
    )


def _as_array(tensor: Any) -> Array:
    # Through item, since a tensor within torch.func has no array of its own.
    return np.array([each.item() for each in tensor.reshape(-1)]).reshape(tensor.shape)


def heat(t: float) -> Named:
    """Return exp(-tλ): diffusion for a time t ≥ 0.

    Here and in `pagerank`, `polynomial`, `appnp` and arithmetic, a parameter may be a torch tensor.
    `gsp.torch.functional.apply_filter` then gives it a gradient.

    PyGSP's ``Heat(scale)`` is ``heat(scale / λ_max)``.

    Examples
    --------
    >>> gsp.filters.heat(2)([0, 1])
    array([1.    , 0.1353])
    """
    number, t = _checked("t", t, least=0)
    return Named(f"heat(t={number:g})", partial(_heat, t), recipe=(heat, (t,)), parts=(t,))


def pagerank(mu: float) -> Named:
    """Return μ/(λ + μ): personalised PageRank, which restarts with probability μ/(1 + μ).

    It is also Tikhonov's smoother, the solution of `gsp.regularize` at p = 2.

    Examples
    --------
    >>> gsp.filters.pagerank(0.5)([0, 1])
    array([1.    , 0.3333])
    """
    number, mu = _checked("mu", mu, above=0)
    label = f"pagerank(mu={number:g})"
    return Named(label, partial(_pagerank, mu), recipe=(pagerank, (mu,)), parts=(mu,))


def polynomial(coefficients: ArrayLike) -> Named:
    """Return c_0 + c_1 λ + c_2 λ² + …, which reaches as many hops as its degree.

    Examples
    --------
    >>> gsp.filters.polynomial([1, 0, -2])([0, 1, 2])
    array([ 1., -1., -7.])
    """
    is_learned = _is_tensor(coefficients)
    numbers = _as_array(coefficients) if is_learned else coefficients
    c = finite_array("coefficients", numbers).astype(np.float64)
    if c.ndim != 1 or not c.size:
        raise ValueError(f"coefficients must list one number per power of λ, got shape {c.shape}.")
    terms = ", ".join(f"{term:g}" for term in c) if len(c) <= 6 else f"{c[0]:g}, …, {c[-1]:g}"
    kept = (coefficients if is_learned else c,)
    formula = partial(_polynomial, *kept)
    return Named(f"polynomial([{terms}])", formula, recipe=(polynomial, kept), parts=kept)


def lowpass(cutoff: float) -> Named:
    """Return the ideal low-pass filter: 1 for λ ≤ cutoff, and 0 above.

    No polynomial follows a jump, so an ideal filter needs the eigenvectors, and a graph of at most
    5,000 nodes. `jackson` rounds its edge for a graph of any size.

    Examples
    --------
    >>> gsp.filters.lowpass(1)([0, 1, 2])
    array([1., 1., 0.])
    """
    cutoff = check_number("cutoff", cutoff, least=0)
    return _ideal(lowpass, (cutoff,), -np.inf, cutoff * (1 + BAND_EDGE))


def highpass(cutoff: float) -> Named:
    """Return the ideal high-pass filter, 1 minus `lowpass`: 1 for λ > cutoff, and 0 below.

    Examples
    --------
    >>> gsp.filters.highpass(1)([0, 1, 2])
    array([0., 0., 1.])
    """
    cutoff = check_number("cutoff", cutoff, least=0)
    return _ideal(highpass, (cutoff,), np.nextafter(cutoff * (1 + BAND_EDGE), np.inf), np.inf)


def bandpass(low: float, high: float) -> Named:
    """Return the ideal band-pass filter: 1 for low ≤ λ ≤ high, and 0 elsewhere.

    Examples
    --------
    >>> gsp.filters.bandpass(0.5, 1)([0, 1, 2])
    array([0., 1., 0.])
    """
    low = check_number("low", low, least=0)
    high = check_number("high", high, least=low)
    start = low * (1 - BAND_EDGE) if low > 0 else -np.inf
    return _ideal(bandpass, (low, high), start, high * (1 + BAND_EDGE))


def gcn() -> Named:
    """Return 1 - λ: on ``graph.with_self_loops()``, a layer of Kipf and Welling's GCN (2017).

    Like `sgc` and `appnp`, it is applied under its paper's ``"symmetric"`` normalization.

    Examples
    --------
    >>> gsp.filters.gcn()([0, 1, 2])
    array([ 1.,  0., -1.])
    """
    return Named("gcn()", partial(_walk, 0.0, 1), recipe=(gcn, ()))


def sgc(steps: int = 2) -> Named:
    """Return (1 - λ)^steps: on ``graph.with_self_loops()``, the SGC of Wu et al. (2019).

    Examples
    --------
    >>> gsp.filters.sgc(2)([0, 0.5, 2])
    array([1.  , 0.25, 1.  ])
    """
    steps = check_count("steps", steps)
    return Named(f"sgc(steps={steps})", partial(_walk, 0.0, steps), recipe=(sgc, (steps,)))


def appnp(alpha: float = 0.1, steps: int = 10) -> Named:
    """Return the response of z ← (1 - α)(1 - λ) z + α, repeated from z = 1.

    On ``graph.with_self_loops()`` that is the APPNP of Gasteiger et al. (2019). With more steps
    it tends to ``pagerank(α / (1 - α))``.

    Examples
    --------
    >>> gsp.filters.appnp(0.5, 2)([0, 1, 2])
    array([1. , 0.5, 0.5])
    """
    number, alpha = _checked("alpha", alpha, least=0, most=1)
    steps = check_count("steps", steps)
    label, recipe = f"appnp(alpha={number:g}, steps={steps})", (appnp, (alpha, steps))
    return Named(label, partial(_walk, alpha, steps), recipe=recipe, parts=(alpha,))


def wiener(power: Response, noise: float | Response) -> Named:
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
    recipe = wiener, (power, noise)
    if callable(noise):
        return derived(f"wiener(noise={noise!r})", _wiener, [power, noise], recipe)
    noise = check_number("noise", noise, least=0)
    return derived(f"wiener(noise={noise:g})", _wiener, [power, noise**2], recipe)


def _wiener(signal_power: Array, noise_power: Array) -> Array:
    signal = np.maximum(signal_power, 0)
    total = signal + np.maximum(noise_power, 0)
    return np.divide(signal, total, out=np.ones_like(signal), where=total > 0)


def _heat(t: Any, values: Any) -> Array:
    exponents = -_value_of(t, values) * values
    return exponents.exp() if _is_tensor(values) else np.exp(exponents)


def _pagerank(mu: Any, values: Any) -> Array:
    mu = _value_of(mu, values)
    return mu / (values + mu)


def _polynomial(coefficients: Any, values: Any) -> Array:
    total = 0 * values
    for c in list(_value_of(coefficients, values))[::-1]:  # Horner's rule
        total = total * values + c
    return total


def _walk(alpha: Any, steps: int, values: Any) -> Array:
    """The iteration z ← ratio · z + α from z = 1. Its closed form has no slope at α = 0."""
    alpha = _value_of(alpha, values)
    ratio = (1 - alpha) * (1 - values)
    if _is_tensor(values):
        return reduce(lambda z, _: ratio * z + alpha, range(steps), values**0)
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
