"""Joint filters g(λ, ω). In the cosine basis, each column needs only the graph filter g(·, ω)."""

import inspect
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gsp._linalg import sum_of_series
from gsp._util.checks import check_number, ignoring_underflow, real_array
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization, Signal
from gsp.calculus import node_measure, symmetric_form
from gsp.graphs import Graph, as_signal
from gsp.spectral import eigenpairs, in_dtype, reordered_laplacian, spectral_bound
from gsp.timevertex._cosines import frequencies, from_cosines, to_cosines

JointResponse: TypeAlias = Callable[[Array, Array], ArrayLike]

_ALWAYS_EXACT = 500  # nodes
_EXACT_IF_ROUGH = 5000  # nodes, as in gsp.apply_filter
_INTERVALS = 2**13  # of [0, bound], on which the response is sampled
_MOST_ORDER = _INTERVALS // 4  # so that aliasing is far below the terms left out
_NEAR_BEST = 2  # a series that cannot meet rtol stops within this factor of its least error
_BLOCK = 64  # frequencies that are sampled at once


class _Expansion(NamedTuple):
    """A Chebyshev series in λ for each ω, and the largest error of any, relative to max|g|."""

    series: list[Array]
    error: float


@ignoring_underflow
def apply_filter(
    graph: Graph,
    x: Signal,
    response: JointResponse,
    *,
    rtol: float = 1e-6,
    normalization: Normalization = "symmetric",
) -> Array:
    """Scale each joint frequency of a table by g(λ, ω).

    The frequencies are those of `transform`. A graph of up to 500 nodes is diagonalised. A larger
    one gets a Chebyshev series in λ for each ω, and needs no eigenvectors. If g is too rough for
    that, as an ideal filter is, graphs of up to 5,000 nodes are diagonalised after all.

    Parameters
    ----------
    graph : Graph
    x : (n, T) signal
        An (n,) signal is a single time.
    response : callable
        g, a function of two arrays of one shape: eigenvalues λ, and frequencies ω from 0 to below
        π, in radians a step. A period of P steps is ω = 2π/P.
    rtol : float
        ‖error‖ ≤ rtol · max|g| · ‖x‖. Otherwise a `ConvergenceWarning` gives the bound reached.
    normalization : {"symmetric", "none", "random_walk"}
        Under the last two, a low-pass filter keeps a constant.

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
    x = as_signal(graph, x)
    rtol = check_number("rtol", rtol, least=1e-12, most=1)
    form = symmetric_form(normalization)
    _check_response(response)
    if not x.size:
        return x.copy()
    root_measure = np.sqrt(node_measure(graph, normalization))[:, None]
    coefficients = to_cosines(root_measure * x.reshape(len(x), -1))
    filtered = from_cosines(_filtered(graph, coefficients, response, rtol, form)) / root_measure
    return in_dtype("The filtered signal", filtered, x.dtype).reshape(x.shape)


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


def _filtered(
    graph: Graph, coefficients: Array, response: JointResponse, rtol: float, form: Normalization
) -> Array:
    n, n_times = coefficients.shape
    omega = frequencies(n_times)
    if n > _ALWAYS_EXACT:
        bound = spectral_bound(graph, normalization=form)
        if bound == 0:
            return _gains(response, np.zeros(1), omega) * coefficients
        expansion = _expand(response, bound, omega, rtol)
        if expansion.error <= rtol or n > _EXACT_IF_ROUGH:
            if expansion.error > rtol:
                warn(
                    f"apply_filter bounds its relative error by {expansion.error:.1e}, not "
                    f"rtol={rtol:g}. Give the response a smoother edge in λ, or raise rtol."
                )
            matrix = reordered_laplacian(graph, form)
            columns = zip(progress(expansion.series, "Frequencies"), coefficients.T, strict=True)
            return np.hstack(
                [sum_of_series(matrix, bound, [s], c[None, :, None]) for s, c in columns]
            )
    spectrum = eigenpairs(graph, normalization=form)
    gains = _gains(response, spectrum.values, omega)
    return spectrum.vectors @ (gains * (spectrum.vectors.T @ coefficients))


def _expand(response: JointResponse, bound: float, omega: Array, rtol: float) -> _Expansion:
    """The shortest series that meet rtol. A frequency that g stops costs next to nothing."""
    from scipy.fft import dct

    points = bound * np.sin(np.linspace(np.pi / 2, 0, _INTERVALS + 1)) ** 2
    blocks = np.split(omega, range(_BLOCK, len(omega), _BLOCK))
    peak = max(np.abs(_gains(response, points, block)).max() for block in blocks) or 1.0
    series = []
    error = 0.0
    for block in blocks:
        terms = dct(_gains(response, points, block).T / _INTERVALS, 1)
        terms[:, [0, -1]] /= 2
        # As |T_k| ≤ 1, the sum of the terms left out bounds the error. Twice that covers aliasing.
        tails = np.cumsum(np.abs(terms[:, ::-1]), axis=1)[:, ::-1]
        for own_terms, errors in zip(terms, 2 * tails[:, 1 : _MOST_ORDER + 2] / peak, strict=True):
            allowed = rtol if errors[-1] <= rtol else _NEAR_BEST * errors[-1]
            order = int(np.argmax(errors <= allowed))
            series.append(own_terms[: order + 1].copy())
            error = max(error, errors[order])
    return _Expansion(series, error)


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
