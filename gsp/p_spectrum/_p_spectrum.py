"""p-eigenpairs as a value, and the convolution that they define.

At p = 2 a filter is U g(Λ) Uᵀ, and a polynomial g gives the same as that polynomial of Δ_2. For
other p the two differ: `p_convolution` is Φ_p(U) g(Λ) Φ_p(U)ᵀ, and `p_polynomial` Σ θ_k Δ_p^k.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import norm

from gsp._util.checks import check_no_overflow, check_p, finite_array, ignoring_underflow
from gsp._util.typing import Array, Node, Normalization, Signal
from gsp.calculus import check_normalization, p_laplacian, phi
from gsp.graphs import Graph, as_signal, counted
from gsp.spectral import Response, Spectrum, spectrum_signal


@dataclass(frozen=True, eq=False, repr=False)
class PSpectrum:
    """Solutions of Δ_p u = λ φ_p(u), where ``φ_p(u) = |u|^(p-2) u``.

    Attributes
    ----------
    values : (k,) ndarray
        In ascending order.
    vectors : (n, k) ndarray
        Each has ``Σ ν |u|^p = 1``. For p ≠ 2 they are not orthogonal.
    residuals : (k,) ndarray
        ‖Δ_p u - λ φ_p(u)‖ / ‖λ φ_p(u)‖, with Δ_p u = -div(flows) / 2. For p < 2 it is the larger
        of that and ‖∇u - φ_q(flows)‖ / ‖∇u‖, where 1/p + 1/q = 1. Null pairs are exact.
        For a λ far below the weights that law is checked at every p. It may then hold on an edge
        relative to u at its ends, and the balance at a node up to the rounding of its flows.
    flows : (entries, k) ndarray
        φ_p(∇u), in the layout of `gradient`. For p < 2, and for a λ far below the weights, they are
        part of the solution: computed from u, they would magnify its rounding errors.
    p : float
    normalization : str
    measure : (n,) ndarray
        ν: the degree under ``"random_walk"``, and otherwise 1. It weights the norms of signals.
    nodes : sequence
        The id of each row.
    """

    values: Array
    vectors: Array
    residuals: Array
    flows: Array
    p: float
    normalization: Normalization
    measure: Array
    nodes: Sequence[Node]

    @ignoring_underflow
    def reconstruction_error(self, x: Signal) -> float:
        """Return ‖Φ_p(U) Φ_p(U)ᵀ x - x‖ / ‖x‖: how far `p_convolution` with g = 1 is from x.

        It is zero for a full spectrum at p = 2. At other p it is not, however many pairs there are.

        Examples
        --------
        >>> path, x = gsp.Graph.from_edges([(0, 1), (1, 2)]), [1, 0, 0]
        >>> [round(gsp.p_eigenpairs(path, 3, p=p).reconstruction_error(x), 2) for p in (2, 3)]
        [0.0, 0.32]
        """
        frame = _frame(self)
        x = spectrum_signal(frame, x).astype(np.float64)
        reconstruction = frame.filter(x, np.ones_like)
        weights = np.sqrt(self.measure)
        error = norm((weights * (reconstruction - x).T).ravel())
        size = norm((weights * x.T).ravel())
        return float(error / size) if size else 0.0

    def __repr__(self) -> str:
        head = f"PSpectrum(p={self.p:g}, {counted(len(self.values), 'pair')}"
        if not len(self.values):
            return f"{head})"
        return (
            f"{head}, from {self.values[0]:.4g} to {self.values[-1]:.4g}, "
            f"largest residual {self.residuals.max():.1e})"
        )


@ignoring_underflow
def p_convolution(spectrum: PSpectrum, x: Signal, response: Response) -> Array:
    r"""Apply the p-Laplacian convolution of Fu, Zhao and Bian (2022).

    .. math:: g \star X = \Phi_p(U) \, g(\Lambda) \, \Phi_p(U)^\top X

    At p = 2 this is `Spectrum.filter`. At other p the transform does not invert, so even g = 1
    changes X, by `PSpectrum.reconstruction_error`. Nor does g(λ) = λ give Δ_p X, which is not
    linear in X. For a linear operator that does agree with Δ_p at X, see `frozen_laplacian`.

    Parameters
    ----------
    spectrum : PSpectrum
        U and Λ. Under ``"random_walk"`` the inner products with X are weighted by degree.
    x : (n,) or (n, channels) signal
    response : callable
        g, a function of an array of eigenvalues.

    Returns
    -------
    ndarray of the shape of x

    Examples
    --------
    >>> spectrum = gsp.p_eigenpairs(gsp.Graph.from_edges([(0, 1)]), 2, p=3)
    >>> gsp.p_convolution(spectrum, [1, 0], lambda values: 1 / (1 + values))
    array([0.4762, 0.3175])
    """
    if not isinstance(spectrum, PSpectrum):
        raise TypeError(
            f"spectrum must be the result of gsp.p_eigenpairs, got {type(spectrum).__name__}."
        )
    return _frame(spectrum).filter(x, response)


@ignoring_underflow
@np.errstate(over="ignore", invalid="ignore")
def p_polynomial(
    graph: Graph,
    x: Signal,
    coefficients: ArrayLike,
    *,
    p: float,
    normalization: Normalization = "symmetric",
) -> Array:
    r"""Apply a polynomial in the p-Laplacian.

    .. math:: \sum_k \theta_k \Delta_p^k X

    Δ_p^k is Δ_p applied k times. For p ≠ 2 that is not linear, and scales as X to the power
    (p-1)^k, so the result depends on the units of X, and is not a `p_convolution`.

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
    coefficients : (K,) array
        θ_0, θ_1, …
    p, normalization
        As for `p_laplacian`.

    Returns
    -------
    ndarray of the shape of x

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2)])
    >>> gsp.p_polynomial(path, [1, 2, 4], [1, -0.1], p=3, normalization="none")
    array([1.1, 2.3, 3.6])
    """
    x = as_signal(graph, x)
    theta = finite_array("coefficients", coefficients)
    p = check_p(p)
    normalization = check_normalization(normalization)
    if theta.ndim != 1 or not theta.size:
        raise ValueError(f"coefficients must list θ_0, θ_1, …, but has shape {theta.shape}.")
    total = float(theta[0]) * x
    for coefficient in np.trim_zeros(theta[1:], "b").tolist():
        x = p_laplacian(graph, x, p=p, normalization=normalization)
        total += coefficient * x
    return check_no_overflow("The polynomial", total)


def _frame(spectrum: PSpectrum) -> Spectrum:
    """Φ_p(U) in the place of an orthonormal basis."""
    columns = phi(spectrum.vectors, spectrum.p)
    return Spectrum(spectrum.values, columns, spectrum.residuals, spectrum.measure, spectrum.nodes)
