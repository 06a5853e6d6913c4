"""The Lanczos process, for any symmetric operator."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.linalg import eigh_tridiagonal

from gsp._kernels.products import Csr
from gsp._linalg import tridiagonalize
from gsp._util.checks import (
    check_count,
    check_number,
    checked_coo,
    finite_array,
    ignoring_underflow,
    unmatched_pair,
)
from gsp._util.limits import check_memory
from gsp._util.typing import Array
from gsp.spectral._spectrum import Spectrum, with_fixed_signs


@dataclass(frozen=True, eq=False, repr=False)
class Lanczos:
    """The decomposition A Q = Q T + β q e_mᵀ after m steps.

    Attributes
    ----------
    basis : (n, m) ndarray
        Q, an orthonormal basis of the Krylov space.
    tridiagonal : (m, m) ndarray
        T = QᵀAQ.
    residual : float
        β = ‖AQ - QT‖. It is about zero after a breakdown.
    """

    basis: Array
    tridiagonal: Array
    residual: float

    @ignoring_underflow
    def ritz(self) -> Spectrum:
        """Return the Ritz pairs: R and V = QB, where T = B R Bᵀ.

        The extreme values converge first, and `Spectrum.residuals` says how far each has come.
        One start vector finds one copy of a repeated eigenvalue. V R Vᵀ stands in for A on the
        start vector, but not on other signals.

        Examples
        --------
        >>> gsp.lanczos(np.diag([1, 2, 2, 5]), np.ones(4), 4).ritz().values
        array([1., 2., 5.])
        """
        t = self.tridiagonal
        if not t.size:
            return Spectrum(np.empty(0), self.basis, np.empty(0))
        values, rotation = eigh_tridiagonal(t.diagonal(), t.diagonal(1))
        vectors = with_fixed_signs(self.basis @ rotation)
        return Spectrum(values, vectors, self.residual * np.abs(rotation[-1]))

    def __repr__(self) -> str:
        n, steps = self.basis.shape
        return f"Lanczos({steps} steps in {n:,} dimensions, residual {self.residual:.1e})"


@ignoring_underflow
def lanczos(operator: Any, start: ArrayLike, k: int, *, rtol: float = 1e-10) -> Lanczos:
    """Run k steps of the Lanczos process: Algorithm 1 of Liao et al. (2019).

    It builds an orthonormal basis Q of span{x, Ax, …, A^(k-1) x}, in which A is the tridiagonal
    T = QᵀAQ. Each new vector is orthogonalised twice against all earlier ones, in float64.

    Parameters
    ----------
    operator : (n, n) sparse or dense matrix, or any object with ``operator @ x``
        A, which must be real and symmetric.
    start : (n,) array
        x.
    k : int
        The most steps to take.
    rtol : float
        The process breaks down once β ≤ rtol · ‖A‖. Q then spans an invariant subspace, so the
        shorter result is exact.

    Returns
    -------
    Lanczos
        With fewer than k steps after a breakdown, and none if x is zero.

    Examples
    --------
    >>> ring = gsp.Graph.from_edges([(i, (i + 1) % 6) for i in range(6)])
    >>> decomposition = gsp.lanczos(gsp.affinity(ring), ring.impulse(0), 10)
    >>> decomposition.basis.shape
    (6, 4)
    >>> decomposition.ritz().values
    array([-1. , -0.5,  0.5,  1. ])
    """
    start = finite_array("start", start).astype(np.float64, copy=False)
    if start.ndim != 1:
        raise ValueError(f"start must be one vector, of shape (n,), got {start.shape}.")
    k = min(check_count("k", k, least=1), len(start))
    rtol = check_number("rtol", rtol, least=0, most=1)
    check_memory(8 * k * (len(start) + k), f"{k:,} Lanczos vectors", "Take fewer steps.")
    product = partial(_apply, _checked_operator(operator, len(start)))
    return Lanczos(*tridiagonalize(product, start, k, rtol))


def _apply(operator: Any, x: Array) -> Array:
    y = finite_array("(operator @ x)", operator @ x)
    if y.shape != x.shape:
        raise ValueError(f"operator @ x must have the shape of x, {x.shape}, got {y.shape}.")
    return y.astype(np.float64, copy=False)


def _checked_operator(operator: Any, n: int) -> Any:
    """Check a matrix in full, and move a sparse one onto the kernels."""
    if isinstance(operator, list | np.ndarray):
        operator = finite_array("operator", operator)
    if not hasattr(operator, "__matmul__"):
        raise TypeError(
            f"operator must be a matrix or support operator @ x, got {type(operator).__name__}. "
            "For a graph, pass gsp.affinity(graph) or gsp.laplacian(graph), and for a "
            "gsp.Operator its .matrix."
        )
    if (shape := tuple(getattr(operator, "shape", (n, n)))) != (n, n):
        raise ValueError(f"start has {n} entries, so operator must be {n} by {n}, got {shape}.")
    if not (sp.issparse(operator) or isinstance(operator, np.ndarray)):
        return operator
    matrix = checked_coo("operator", operator).tocsr()
    data = finite_array("operator.data", matrix.data).astype(np.float64, copy=False)
    noise = 8 * np.finfo(matrix.dtype).eps * np.abs(data).max(initial=0)
    if pair := unmatched_pair(matrix, matrix.dtype, atol=noise):
        i, j = pair
        raise ValueError(
            f"operator must be symmetric, but its entry [{i}, {j}] is {matrix[i, j]:.12g} and "
            f"[{j}, {i}] is {matrix[j, i]:.12g}."
        )
    return Csr.of(matrix.indptr, matrix.indices, data) if sp.issparse(operator) else operator
