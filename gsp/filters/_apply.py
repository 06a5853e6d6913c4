"""Applying responses to signals, to a tolerance."""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from gsp._util.checks import finite_array, ignoring_underflow
from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array, Normalization, Signal
from gsp.calculus import Operator, form_of
from gsp.filters._frames import Frame, check_bank
from gsp.filters._plan import Method, Plan, Request
from gsp.filters._responses import Named, heat
from gsp.filters._transform import analyse, synthesise
from gsp.graphs import Graph, check_domain, is_table, labelled, signal_on
from gsp.spectral import Response, largest_eigenvalue

_BOUND_ROUNDING = 1e-9  # a bound that falls short of the spectrum by less is taken as right


@ignoring_underflow
def apply_filter(
    graph: Graph | Operator,
    x: Signal,
    response: Response,
    *,
    rtol: float | None = 1e-6,
    method: Method = "auto",
    order: int | None = None,
    normalization: Normalization = "symmetric",
) -> Array:
    """Return g(L) x: scale each frequency λ of a signal by g(λ).

    Under the default normalization the smoothest signal is √degree, so a low-pass filter does not
    keep a constant. For temperatures and other measurements, pass ``"none"`` or ``"random_walk"``.
    For an `Operator`, L is M⁻¹A, and its masses take the part of the degrees under the latter.

    Parameters
    ----------
    graph : Graph or Operator
    x : (n,) or (n, channels) signal
    response : callable
        g, any function of an array of eigenvalues, such as those of `gsp.filters`.
    rtol : float or None
        In each channel ‖error‖ ≤ rtol · max|g| · ‖x‖, with the maximum over
        [0, `spectral_bound`]. Otherwise a `ConvergenceWarning` gives the error reached. Under
        ``"random_walk"`` the norm is weighted by degree, and the error at a node of tiny degree is
        also held to rtol · max|g| · max|x|.
    method : {"auto", "chebyshev", "lanczos", "exact"}
        ``"auto"`` is Chebyshev, but ``"exact"`` on a graph of up to 5,000 nodes if that is quicker
        or the response is discontinuous. Lanczos adapts to each channel: its steps are fewer, but
        dearer. ``"exact"`` keeps its eigenvectors with the graph.
    order : int, optional
        Fix the polynomial's degree, so that the filter reaches that many hops and no further. Its
        error is still held to rtol, unless that is None.
    normalization : {"symmetric", "none", "random_walk"}

    Returns
    -------
    ndarray, with the shape of x

    Examples
    --------
    >>> path = gsp.graphs.path(3)
    >>> gsp.apply_filter(path, [1, 0, 0], gsp.filters.heat(1), normalization="none")
    array([0.5256, 0.3167, 0.1577])
    >>> gsp.apply_filter(path, [1, 0, 0], lambda values: values, normalization="none", order=1)
    array([ 1., -1.,  0.])
    """
    request = Request.of(rtol, method, order)
    return analyse(graph, signal_on(graph, x), [response], request, normalization)[0]


@ignoring_underflow
def apply_bank(
    graph: Graph | Operator,
    x: Signal,
    bank: Iterable[Response],
    *,
    rtol: float | None = 1e-6,
    method: Method = "auto",
    order: int | None = None,
    normalization: Normalization = "symmetric",
) -> Array:
    """Apply each response of a bank to a signal. They share one recurrence.

    With impulses as the channels of x, the result holds the bank's atoms at those nodes.

    Parameters
    ----------
    graph : Graph or Operator
    x : (n,) or (n, channels) signal
    bank : sequence of callable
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
    x = signal_on(graph, x)
    bank = check_bank(bank)
    request = Request.of(rtol, method, order)
    top = largest_eigenvalue(graph, form_of(graph, normalization))
    ends = [g.bound for g in bank if isinstance(g, Named) and g.bound]
    if ends and max(ends) < top.lower * (1 - _BOUND_ROUNDING):
        warn(
            f"The bank was made for eigenvalues up to {max(ends):.6g}, but they reach "
            f"{top.lower:.6g}. Pass bound=gsp.spectral_bound(graph, {normalization=}).",
            UserWarning,
        )
    margin = Frame.of(bank, top.upper).margin or 1  # zero if the bank has no inverse
    return analyse(graph, x, bank, request, normalization, margin)


@ignoring_underflow
def invert_bank(
    graph: Graph | Operator,
    coefficients: ArrayLike,
    bank: Iterable[Response],
    *,
    rtol: float | None = 1e-6,
    method: Method = "auto",
    order: int | None = None,
    normalization: Normalization = "symmetric",
) -> Array:
    """Return the signal x whose `apply_bank` is closest to the coefficients.

    That is Σ_f d_f(L) c_f with the dual responses d_f = g_f / Σ g², so the frame need not be tight.

    Parameters
    ----------
    graph : Graph or Operator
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
    >>> path, bank = gsp.graphs.path(4), gsp.filters.mexican_hat(3, bound=2)
    >>> gsp.invert_bank(path, gsp.apply_bank(path, [1, 2, 3, 4], bank), bank)
    array([1., 2., 3., 4.])
    """
    bank = check_bank(bank)
    request = Request.of(rtol, method, order)
    c = finite_array("coefficients", _in_row_order(graph, coefficients))
    n = check_domain(graph).n_nodes
    if c.ndim not in (2, 3) or c.shape[:2] != (len(bank), n):
        start = f"({len(bank)}, {n}"
        raise ValueError(
            f"coefficients must have a signal for each response, with shape {start}) or "
            f"{start}, channels), but has shape {c.shape}."
        )
    return synthesise(graph, c, bank, request, normalization)


@ignoring_underflow
def heat_kernel_signature(
    graph: Graph | Operator,
    times: ArrayLike,
    *,
    rtol: float = 1e-6,
    normalization: Normalization = "symmetric",
) -> Array:
    """Return exp(-tL)_ii: how much of an impulse is at its own node after each time t.

    It describes a node's surroundings at each scale (Sun, Ovsjanikov and Guibas, 2009). All times
    share one recurrence. Memory grows with n, but the work is that of filtering n impulses.

    On a mesh, divide row i by ``mass[i]``. That gives Σ exp(-tλ) v(i)², which does not depend on
    the sizes of the triangles.

    Parameters
    ----------
    graph : Graph or Operator
    times : (m,) array
    rtol : float
        The most error in any entry.
    normalization : {"symmetric", "none", "random_walk"}

    Returns
    -------
    (n, m) ndarray

    Examples
    --------
    >>> gsp.filters.heat_kernel_signature(gsp.graphs.path(3), [0, 1], normalization="none")
    array([[1.    , 0.5256],
           [1.    , 0.3665],
           [1.    , 0.5256]])
    """
    times = finite_array("times", times)
    if times.ndim != 1 or not times.size:
        raise ValueError(f"times must list at least one time, got shape {times.shape}.")
    size = 16 * check_domain(graph).n_nodes * len(times)
    check_memory(size, "The signature", "Ask for fewer times.")
    bank = [heat(t) for t in times]
    request = Request.of(rtol, "auto", None)
    plan = Plan(graph, form_of(graph, normalization), bank, request, graph.n_nodes)
    signature, error = plan.diagonal()
    plan.judge(error, signature.dtype)
    return signature.T


def _in_row_order(graph: Graph | Operator, coefficients: Any) -> Any:
    """Align bands that carry node ids: a list of signals, or a table with nodes as columns."""
    coefficients = labelled(coefficients)
    if is_table(coefficients):
        return signal_on(graph, coefficients.T, "coefficients.T").T
    if isinstance(coefficients, list | tuple):
        return [
            signal_on(graph, band, "A band") if _has_ids(band) else band for band in coefficients
        ]
    return coefficients


def _has_ids(signal: Any) -> bool:
    return isinstance(signal, Mapping) or is_table(labelled(signal))
