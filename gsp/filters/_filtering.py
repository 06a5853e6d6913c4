"""Applying responses and banks to signals, to a tolerance.

A `Plan` knows only the symmetric form √ν L / √ν of a Laplacian whose nodes have the measure ν. So
signals are multiplied by √ν on the way in, and divided by it on the way out.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gsp._util.checks import finite_array, ignoring_underflow
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Normalization, Signal
from gsp.calculus import Operator, form_of, measure_of
from gsp.filters._frame import Frame, check_bank
from gsp.filters._plan import Method, Plan, Request, check_request
from gsp.filters._responses import bound_of, needs_bound, with_bound
from gsp.filters._tiny_degrees import correct_at, filtered_at, nodes_at_risk
from gsp.graphs import Graph, channelwise, check_domain, is_table, labelled, signal_on
from gsp.spectral import (
    Response,
    Spectrum,
    in_dtype,
    is_network_layer,
    largest_eigenvalue,
    spectral_bound,
    spectrum_signal,
)

GraphLike: TypeAlias = Graph | Operator | Spectrum

_BOUND_ROUNDING = 1e-9  # a bound that falls short of the spectrum by less is taken as right


@channelwise(("node",), ("node",))
@ignoring_underflow
def apply_filter(
    graph: GraphLike,
    x: Signal,
    response: Response,
    *,
    rtol: float | None = 1e-6,
    method: Method = "auto",
    order: int | None = None,
    normalization: Normalization | None = None,
) -> Array:
    """Return g(L) x: scale each frequency λ of a signal by g(λ).

    L is the random-walk Laplacian I - D⁻¹W, so a low-pass filter averages, and keeps a constant.

    Parameters
    ----------
    graph : Graph, Operator or Spectrum
        For an `Operator`, L is M⁻¹A. A `Spectrum` filters with its own eigenpairs, so a partial
        one drops the frequencies that it lacks.
    x : (n,) or (n, channels) signal
        A Dask array gives a lazy one, and an xarray gives an xarray with its labels.
    response : callable
        g, any function of an array of eigenvalues, such as those of `gsp.filters`.
    rtol : float or None
        In each channel ‖error‖ ≤ rtol · max|g| · ‖x‖, with the maximum over
        [0, `spectral_bound`]. Otherwise a `ConvergenceWarning` gives the error reached. Under
        ``"random_walk"`` the norm is weighted by degree, and the error at a node of tiny degree is
        also held to rtol · max|g| · max|x|. Masses take the part of the degrees.
    method : {"auto", "chebyshev", "lanczos", "exact"}
        ``"auto"`` is Chebyshev, but ``"exact"`` on a graph of up to 5,000 nodes if that is quicker
        or the response is discontinuous. Lanczos adapts to each channel: its steps are fewer, but
        more expensive. ``"exact"`` keeps its eigenvectors with the graph.
    order : int, optional
        Fix the polynomial's degree, so that the filter reaches that many hops and no further. Its
        error is still held to rtol, unless that is None.
    normalization : {"random_walk", "symmetric", "none"}, optional
        Which Laplacian of a `Graph` to use. By default ``"random_walk"``, but ``"symmetric"`` for
        the responses `gcn`, `sgc` and `appnp`, whose papers define them so.

    Returns
    -------
    ndarray, with the shape of x

    Examples
    --------
    >>> path = gsp.graphs.path(3)
    >>> gsp.apply_filter(path, [21, 20, 20], gsp.filters.heat(1))
    array([20.4678, 20.2162, 20.0999])
    >>> gsp.apply_filter(path, [1, 0, 0], lambda values: values, normalization="none", order=1)
    array([ 1., -1.,  0.])
    """
    request = check_request(rtol, method, order)
    bank, normalization = prepare(graph, [response], normalization)
    return analyse(graph, aligned(graph, x), bank, request, normalization)[0]


@channelwise(("node",), ("band", "node"))
@ignoring_underflow
def apply_bank(
    graph: GraphLike,
    x: Signal,
    bank: Iterable[Response],
    *,
    rtol: float | None = 1e-6,
    method: Method = "auto",
    order: int | None = None,
    normalization: Normalization | None = None,
) -> Array:
    """Apply each response of a bank to a signal. They share one recurrence.

    With impulses as the channels of x, the result holds the bank's atoms at those nodes.

    Parameters
    ----------
    graph : Graph, Operator or Spectrum
    x : (n,) or (n, channels) signal
    bank : sequence of callable
        A built-in bank stretches to the graph's spectrum. If it was given a bound that falls short
        of the spectrum, it is refused.
    rtol, method, order, normalization
        As for `apply_filter`, for each response. A bank that can be inverted is applied more
        accurately, so that `invert_bank` returns x within rtol.

    Returns
    -------
    (len(bank), n) or (len(bank), n, channels) ndarray

    Examples
    --------
    >>> bank = [gsp.filters.lowpass(1), gsp.filters.highpass(1)]
    >>> gsp.apply_bank(gsp.graphs.path(2), [3, 1], bank)
    array([[ 2.,  2.],
           [ 1., -1.]])
    """
    x = aligned(graph, x)
    bank = check_bank(bank)
    if _is_mixed(graph, bank, normalization):
        bands = [apply_filter(graph, x, g, rtol=rtol, method=method, order=order) for g in bank]
        return np.stack(bands)
    request = check_request(rtol, method, order)
    bank, normalization = prepare(graph, bank, normalization)
    margin = _frame(graph, bank, normalization).margin or 1  # zero if the bank has no inverse
    return analyse(graph, x, bank, request, normalization, margin)


@channelwise(("band", "node"), ("node",))
@ignoring_underflow
def invert_bank(
    graph: GraphLike,
    coefficients: ArrayLike,
    bank: Iterable[Response],
    *,
    rtol: float | None = 1e-6,
    method: Method = "auto",
    order: int | None = None,
    normalization: Normalization | None = None,
) -> Array:
    """Return the signal x whose `apply_bank` is closest to the coefficients.

    That is Σ_f d_f(L) c_f with the dual responses d_f = g_f / Σ g², so the frame need not be tight.

    Parameters
    ----------
    graph : Graph, Operator or Spectrum
    coefficients : (len(bank), n) or (len(bank), n, channels) array
    bank : sequence of callable
        One that misses part of [0, `spectral_bound`] is refused.
    rtol : float or None
        For the coefficients of a signal x, ‖error‖ ≤ rtol · ‖x‖.
    method, order, normalization
        As for `apply_filter`.

    Returns
    -------
    (n,) or (n, channels) ndarray

    Examples
    --------
    >>> path, bank = gsp.graphs.path(4), gsp.filters.mexican_hat(3)
    >>> gsp.invert_bank(path, gsp.apply_bank(path, [1, 2, 3, 4], bank), bank)
    array([1., 2., 3., 4.])
    """
    request = check_request(rtol, method, order)
    bank, normalization = prepare(graph, check_bank(bank), normalization)
    c = finite_array("coefficients", _in_row_order(graph, coefficients))
    n = len(graph.vectors) if isinstance(graph, Spectrum) else graph.n_nodes
    if c.ndim not in (2, 3) or c.shape[:2] != (len(bank), n):
        start = f"({len(bank)}, {n}"
        raise ValueError(
            f"coefficients must have a signal for each response, with shape {start}) or "
            f"{start}, channels), but has shape {c.shape}."
        )
    return _synthesise(graph, c, _frame(graph, bank, normalization), request, normalization)


@ignoring_underflow
def frame_bounds(
    graph: GraphLike, bank: Iterable[Response], *, normalization: Normalization | None = None
) -> tuple[float, float]:
    """Return A and B with A ‖x‖² ≤ ‖apply_bank(x)‖² ≤ B ‖x‖² for every signal.

    They are the extremes of Σ g(λ)² over [0, `spectral_bound`]. The frame is tight if A = B, and
    can be inverted if A > 0. Under ``"random_walk"`` the norms are weighted by degree.

    Parameters
    ----------
    graph : Graph, Operator or Spectrum
    bank : sequence of callable
    normalization : {"random_walk", "symmetric", "none"}, optional

    Examples
    --------
    >>> np.array(gsp.filters.frame_bounds(gsp.graphs.path(8), gsp.filters.mexican_hat(4)))
    array([0.1094, 0.2476])
    """
    frame = _frame(graph, *prepare(graph, check_bank(bank), normalization))
    return frame.lower, frame.upper


def prepare(
    graph: GraphLike, bank: Sequence[Response], normalization: Normalization | None
) -> tuple[Sequence[Response], Normalization]:
    """Responses that are fitted to a graph's spectrum, and the normalization to apply them in."""
    if _is_mixed(graph, bank, normalization):
        raise ValueError(
            'bank mixes gcn, sgc or appnp, which use the "symmetric" Laplacian, with responses '
            'that use "random_walk". Give one normalization for all, here and to apply_bank.'
        )
    default: Normalization = "symmetric" if any(map(is_network_layer, bank)) else "random_walk"
    normalization = chosen_normalization(graph, normalization, default)
    if not (any(map(needs_bound, bank)) or bound_of(bank)):
        return bank, normalization

    if isinstance(graph, Spectrum):
        reached = end = float(graph.values.max(initial=0))
    else:
        reached = largest_eigenvalue(graph, form_of(graph, normalization)).lower
        end = spectral_bound(graph, normalization=normalization)
    bank = [with_bound(g, end or 1.0) for g in bank]
    given = bound_of(bank)
    if given and given < reached * (1 - _BOUND_ROUNDING):
        raise ValueError(
            f"{bank[0]} was made for eigenvalues up to {given:.6g}, but they reach {reached:.6g}. "
            "Leave out bound, to have it taken from the graph."
        )
    return bank, normalization


def chosen_normalization(
    graph: GraphLike, normalization: Normalization | None, default: Normalization
) -> Normalization:
    """The given normalization or the default. Only a `Graph` offers a choice."""
    if not isinstance(graph, Spectrum) and isinstance(check_domain(graph), Graph):
        return default if normalization is None else normalization
    if normalization is not None:
        raise ValueError(
            f"The {type(graph).__name__} is used as it is, so {normalization=} does not apply. "
            "Leave it out here, and give it where that is made."
        )
    return "symmetric"


def aligned(graph: GraphLike, x: Signal) -> Array:
    """Check a signal, and put it in the order of the rows."""
    return spectrum_signal(graph, x) if isinstance(graph, Spectrum) else signal_on(graph, x)


def analyse(
    graph: GraphLike,
    x: Array,
    bank: Sequence[Response],
    request: Request,
    normalization: Normalization,
    margin: float = 1,
) -> Array:
    """g(L) x for each response, from checked arguments, aiming at `margin` times the tolerance."""
    check_memory(8 * len(bank) * x.size, "The result", "Filter fewer channels at a time.")
    if isinstance(graph, Spectrum):
        return np.stack([_by_pairs(graph, x, response, request) for response in bank])
    columns = x.reshape(len(x), math.prod(x.shape[1:]))
    plan = Plan(graph, form_of(graph, normalization), bank, request, columns.shape[1], margin)
    measure = measure_of(graph, normalization)
    root = None if measure is None else np.sqrt(measure)[:, None]
    weighted = columns.astype(np.float64, copy=False) if root is None else root * columns
    bands, error = plan.analyse(weighted)
    is_met = plan.check_error(error, x.dtype, weighted)
    if measure is not None and x.size:
        bands /= root
        if is_met and (nodes := nodes_at_risk(plan, measure, error)) is not None:
            values, errors = filtered_at(plan, nodes, [columns] * len(bank))
            peaks = np.array([series.peak for series in plan.series])[:, None, None]
            correct_at(plan, nodes, bands, values, errors, peaks * abs(x).max(axis=0))
    return in_dtype("The filtered signal", bands, x.dtype).reshape(len(bank), *x.shape)


def _synthesise(
    graph: GraphLike, c: Array, frame: Frame, request: Request, normalization: Normalization
) -> Array:
    """The sum of each dual response applied to its own band of coefficients."""
    duals = frame.duals()
    if isinstance(graph, Spectrum):
        parts = [_by_pairs(graph, band, g, request) for band, g in zip(c, duals, strict=True)]
        return np.sum(parts, axis=0)
    bands = c.reshape(*c.shape[:2], math.prod(c.shape[2:]))
    plan = Plan(graph, form_of(graph, normalization), duals, request, bands.shape[2], frame.margin)
    measure = measure_of(graph, normalization)
    root = None if measure is None else np.sqrt(measure)[:, None]
    weighted = bands.astype(np.float64, copy=False) if root is None else root * bands
    x, error = plan.synthesise(weighted)
    magnification = 1 / (2 * frame.margin)  # from an error in each dual to one in x
    is_met = plan.check_error(magnification * error, c.dtype, condition=frame.condition)
    if measure is not None and x.size:
        x /= root
        if is_met and (nodes := nodes_at_risk(plan, measure, magnification * error)) is not None:
            values, errors = filtered_at(plan, nodes, bands)
            total = values.sum(axis=0, keepdims=True)
            correct_at(plan, nodes, x[None], total, magnification * errors, abs(x).max(axis=0))
    return in_dtype("The filtered signal", x, c.dtype).reshape(c.shape[1:])


def _is_mixed(
    graph: GraphLike, bank: Sequence[Response], normalization: Normalization | None
) -> bool:
    """Whether the responses of a bank would get different normalizations by default."""
    has_choice = getattr(graph, "degrees", None) is not None  # a Graph, or a default Spectrum
    return has_choice and normalization is None and len(set(map(is_network_layer, bank))) > 1


def _frame(graph: GraphLike, bank: Sequence[Response], normalization: Normalization) -> Frame:
    if isinstance(graph, Spectrum):
        return Frame.of(bank, graph.values.max(initial=0))
    return Frame.of(bank, largest_eigenvalue(graph, form_of(graph, normalization)).upper)


def _by_pairs(spectrum: Spectrum, x: Array, response: Response, request: Request) -> Array:
    if request.order is not None or request.method not in ("auto", "exact"):
        raise ValueError("A Spectrum filters without a polynomial. Leave out order and method.")
    return spectrum.filter(x, response)


def _in_row_order(graph: GraphLike, coefficients: Any) -> Any:
    """Align bands that carry node ids: a list of signals, or a table with nodes as columns."""
    coefficients = labelled(coefficients)
    if is_table(coefficients):
        return aligned(graph, coefficients.T).T
    if isinstance(coefficients, list | tuple):
        return [aligned(graph, band) if _has_ids(band) else band for band in coefficients]
    return coefficients


def _has_ids(signal: Any) -> bool:
    return isinstance(signal, Mapping) or is_table(labelled(signal))
