"""The joint Fourier transform of a table of nodes by times, and joint filters g(λ, ω).

The basis in time is the cosines of the DCT-II, which are the eigenvectors of a path. They mirror a
series at its ends. Complex exponentials would join its last value to its first, and so turn every
trend into a jump. In that basis, each column needs only the graph filter g(·, ω).
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import scipy
from numpy.typing import ArrayLike

from gsp._util.checks import (
    check_no_overflow,
    check_number,
    finite_array,
    ignoring_underflow,
    real_array,
)
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization, Signal
from gsp.calculus import has_tiny_measure, node_measure
from gsp.filters import Request, aligned, analyse, chosen_normalization, sample_points
from gsp.graphs import Graph
from gsp.spectral import Spectrum, eigenpairs, filtering_basis, in_dtype, spectral_bound

JointResponse: TypeAlias = Callable[[Array, Array], ArrayLike]

_FILTER_COST = 1e6  # of a cheap filter on one column, where all eigenvectors of n nodes cost n³
_FEW_TIMES = 125  # so that 500 nodes are always diagonalised
_INTERVALS = 2**12  # of the spectrum, on which the response is sampled to find its peak


@ignoring_underflow
def transform(spectrum: Spectrum, x: Signal) -> Array:
    """Return the joint Fourier transform: on the graph down each column, in time along each row.

    Entry [j, k] belongs to the j-th eigenvalue λ, and to the frequency ω = πk/T in radians a step.
    The basis in time is cos ω(t + 1/2), of unit norm. Those are the eigenvectors of a path, so
    the coefficients are real, and the end of the record does not wrap round to its start.

    Parameters
    ----------
    spectrum : Spectrum
        From `gsp.eigenpairs`, with all the pairs or some.
    x : (n, T) signal
        An (n,) signal is a single time.

    Returns
    -------
    (pairs, T) ndarray

    Examples
    --------
    >>> spectrum = gsp.eigenpairs(gsp.graphs.path(2))
    >>> gsp.timevertex.transform(spectrum, [[4, 2], [2, 1]])
    array([[4.5, 1.5],
           [1.5, 0.5]])
    """
    on_graph = _checked(spectrum).transform(x)
    coefficients = to_cosines(np.column_stack([on_graph]))
    return check_no_overflow("The transform", coefficients).reshape(on_graph.shape)


@ignoring_underflow
def inverse_transform(spectrum: Spectrum, c: ArrayLike) -> Array:
    """Return the table with these joint coefficients, which undoes `transform`.

    With a partial spectrum, that is the table's projection on its vectors.

    Parameters
    ----------
    spectrum : Spectrum
    c : (pairs, T) array

    Returns
    -------
    (n, T) ndarray

    Examples
    --------
    >>> spectrum = gsp.eigenpairs(gsp.graphs.path(2))
    >>> gsp.timevertex.inverse_transform(spectrum, [[4.5, 1.5], [1.5, 0.5]])
    array([[4., 2.],
           [2., 1.]])
    """
    on_nodes = _checked(spectrum).inverse_transform(finite_array("c", c))
    table = from_cosines(np.column_stack([on_nodes]))
    return check_no_overflow("The signal", table).reshape(on_nodes.shape)


def _checked(spectrum: Spectrum) -> Spectrum:
    if not isinstance(spectrum, Spectrum):
        raise TypeError(
            f"spectrum must be a gsp.Spectrum, got {type(spectrum).__name__}. Compute one with "
            "gsp.eigenpairs(graph)."
        )
    return spectrum


def to_cosines(table: Array) -> Array:
    """The orthonormal coefficients of each row."""
    return scipy.fft.dct(table, norm="ortho") if table.size else table.copy()


def from_cosines(coefficients: Array) -> Array:
    """Undo `to_cosines`."""
    return scipy.fft.idct(coefficients, norm="ortho") if coefficients.size else coefficients.copy()


@ignoring_underflow
def apply_filter(
    graph: Graph | Spectrum,
    x: Signal,
    response: JointResponse,
    *,
    rtol: float = 1e-6,
    normalization: Normalization | None = None,
) -> Array:
    """Scale each joint frequency of a table by g(λ, ω).

    The frequencies are those of `transform`. At each ω this is `gsp.apply_filter` with g(·, ω), so
    a low-pass filter keeps a constant, and a large graph needs no eigenvectors.

    Parameters
    ----------
    graph : Graph or Spectrum
    x : (n, T) signal
        An (n,) signal is a single time.
    response : callable
        g, a function of two arrays of one shape: eigenvalues λ, and frequencies ω from 0 to below
        π, in radians a step. A period of P steps is ω = 2π/P.
    rtol : float
        ‖error‖ ≤ rtol · max|g| · ‖x‖. Otherwise a `ConvergenceWarning` gives the bound reached.
    normalization : {"random_walk", "symmetric", "none"}, optional
        By default the first.

    Returns
    -------
    ndarray, with the shape of x

    Examples
    --------
    >>> def smooth(values, omega):
    ...     return 1 / (1 + values + 2 - 2 * np.cos(omega))
    >>> gsp.timevertex.apply_filter(gsp.graphs.path(2), [[15, 0], [0, 0]], smooth)
    array([[7., 3.],
           [3., 2.]])
    """
    x = aligned(graph, x)
    rtol = check_number("rtol", rtol, least=1e-12, most=1)
    normalization = chosen_normalization(graph, normalization, "random_walk")
    _check_response(response)
    if not x.size:
        return x.copy()
    columns = to_cosines(x.reshape(len(x), -1).astype(np.float64))
    omega = np.pi * np.arange(columns.shape[1]) / columns.shape[1]
    if not isinstance(graph, Spectrum) and _suits_eigenvectors(graph, normalization, len(omega)):
        graph = eigenpairs(graph, normalization=normalization)
    if isinstance(graph, Spectrum):
        basis = filtering_basis(graph)
        gains = _gains(response, basis.values, omega)
        columns = basis.inverse_transform(gains * basis.transform(columns))
    else:
        columns = _filter_each(graph, columns, omega, response, rtol, normalization)
    return in_dtype("The filtered signal", from_cosines(columns), x.dtype).reshape(x.shape)


def _check_response(response: JointResponse) -> None:
    try:
        inspect.signature(response).bind("λ", "ω")
    except TypeError:
        raise TypeError(
            f"response must be a function of λ and ω, got {type(response).__name__}. One of λ "
            "alone goes to gsp.apply_filter."
        ) from None
    except ValueError:  # a compiled function need not state its arguments
        pass


def _suits_eigenvectors(graph: Graph, normalization: Normalization, n_times: int) -> bool:
    """Whether they are quicker than filters, and there is no node of tiny degree to spoil them."""
    is_quicker = graph.n_nodes**3 <= _FILTER_COST * max(n_times, _FEW_TIMES)
    has_tiny_degrees = has_tiny_measure(node_measure(graph, normalization)).any()
    return is_quicker and not has_tiny_degrees


def _filter_each(
    graph: Graph,
    columns: Array,
    omega: Array,
    response: JointResponse,
    rtol: float,
    normalization: Normalization,
) -> Array:
    """Filter each column with its own response, to a tolerance relative to the peak of all."""
    points = sample_points(spectral_bound(graph, normalization=normalization), _INTERVALS)

    def gains_at(k: int, values: Array) -> Array:
        return _gains(response, values, omega[k : k + 1])[:, 0]

    extremes = [(g.min(), g.max()) for g in (gains_at(k, points) for k in range(len(omega)))]
    allowed = rtol * np.abs(extremes).max()
    filtered = np.empty(columns.shape)
    misses: list[str] = []
    for k, (low, high) in enumerate(progress(extremes, "Frequencies")):
        if high - low <= allowed:  # the gain does not depend on λ
            filtered[:, k] = (low + high) / 2 * columns[:, k]
        else:
            request = Request(allowed / max(high, -low), report=misses.append)
            bank = [partial(gains_at, k)]
            filtered[:, k] = analyse(graph, columns[:, k], bank, request, normalization)[0]
    if misses:
        warn(f"At {len(misses):,} of {len(omega):,} frequencies ω, rtol was missed. {misses[0]}")
    return filtered


def _gains(response: JointResponse, values: Array, omega: Array) -> Array:
    """Evaluate a user's response on the (λ, ω) grid, and check what it returns."""
    grid = np.meshgrid(values, omega, indexing="ij")
    with np.errstate(all="ignore"):  # np.where(λ > 0, 1 / λ, 0) is a sound response
        gains = real_array("response(λ, ω)", response(*grid))
    shape = len(values), len(omega)
    if gains.shape not in ((), shape):
        raise ValueError(
            f"response must return one gain for each pair of λ and ω, with their shape {shape}, "
            f"but returned shape {gains.shape}."
        )
    gains = np.broadcast_to(gains.astype(float), shape)
    if not np.isfinite(gains).all():
        j, k = np.argwhere(~np.isfinite(gains))[0]
        raise ValueError(
            f"response must be finite, but is {gains[j, k]} at λ = {values[j]:.6g}, "
            f"ω = {omega[k]:.6g}."
        )
    return gains
