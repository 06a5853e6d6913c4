"""Eigenpairs of a component whose matrix is known only to be semi-definite.

It may have no null vector, or several. An eigenvalue that is lost in its own rounding is zero.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dgejsv, dpstrf

from gsp._linalg import highest_eigenvectors, lowest_eigenvectors
from gsp._util.typing import Array
from gsp.calculus import Matrix
from gsp.spectral._rank_two import extremal_eigenvectors
from gsp.spectral._rounding import ROUNDING, is_graded

_UNEVEN = 100  # the range of a diagonal beyond which Jacobi's method gains digits
_ZERO = 4  # times its rounding: an eigenvalue that is less is zero
_NEGATIVE = 1e-10  # of the largest eigenvalue: no rounding makes one so negative


def all_pairs(stack: Array) -> tuple[Array, Array, Array]:
    """The values, vectors and the values' rounding, for each of a stack of dense matrices."""
    values, vectors = np.linalg.eigh(stack)
    rounding = np.repeat(ROUNDING * values[:, -1:], values.shape[1], axis=1)
    diagonals = np.diagonal(stack, axis1=1, axis2=2)
    is_uneven = diagonals.max(axis=1) > _UNEVEN * diagonals.min(axis=1)
    for i in np.flatnonzero(is_graded(values) & is_uneven):
        values[i], vectors[i] = _graded_pairs(stack[i])
        rounding[i] = _rounding_of_entries(diagonals[i], vectors[i])
    values, rounding = _with_exact_zeros(values, rounding)
    return values, vectors, rounding


def some_pairs(
    matrix: Matrix, k: int, largest: bool, rtol: float, maxiter: int
) -> tuple[Array, Array, Array]:
    """The same for k pairs at one end of the spectrum of a large matrix."""
    diagonal = matrix.diagonal()
    if sp.issparse(matrix):
        ceiling = abs(matrix).sum(axis=1).max()  # by Gershgorin
        # The caller judges residuals against twice the diagonal, which may be less.
        limits = rtol * min(2 * diagonal.max() / ceiling, 1), maxiter
        if largest:
            vectors = highest_eigenvectors(matrix / ceiling, k, *limits)
        else:
            no_null = np.empty((len(diagonal), 0))
            vectors = lowest_eigenvectors(matrix / ceiling, k, no_null, *limits)
    else:
        ceiling = 2 * diagonal.max()
        scaled = matrix.scaled(np.full(len(diagonal), ceiling**-0.5))
        vectors = extremal_eigenvectors(scaled, k, largest, rtol, maxiter)
    values = np.einsum("ij,ij->j", vectors, matrix @ vectors)
    if values.min() < -_NEGATIVE * ceiling:
        raise ValueError(
            f"The Operator is not positive semi-definite: it has the eigenvalue {values.min():.3g}."
        )
    values, rounding = _with_exact_zeros(values, _rounding_of_entries(diagonal, vectors))
    return values, vectors, rounding


def _graded_pairs(matrix: Array) -> tuple[Array, Array]:
    """All pairs of a matrix whose rows are on very different scales, each to its own precision.

    Cholesky's factor of the matrix with a unit diagonal gives A = G Gᵀ, and Jacobi's method finds
    the singular values of G however its rows are scaled (Demmel and Veselić, 1992).
    """
    root = np.sqrt(matrix.diagonal())
    triangle, pivots, rank, _ = dpstrf(matrix / root / root[:, None], lower=1)
    factor = root[:, None] * np.tril(triangle)[np.argsort(pivots), :rank]
    # joba=2: rows may be badly scaled. jobu=1: null vectors too. jobv=3: no right vectors.
    singular_values, vectors, _, scales, _, failure = dgejsv(
        factor, joba=2, jobu=1, jobv=3, jobr=0, jobp=1
    )
    if failure:
        raise np.linalg.LinAlgError("Jacobi's method for the eigenvalues did not converge.")
    values = np.pad((singular_values * (scales[0] / scales[1])) ** 2, (0, len(root) - rank))
    return values[::-1], vectors[:, ::-1]


def _rounding_of_entries(diagonal: Array, vectors: Array) -> Array:
    """How far each vᵀAv moves when the entries of A are rounded."""
    return 2 * ROUNDING * (diagonal @ vectors**2)


def _with_exact_zeros(values: Array, rounding: Array) -> tuple[Array, Array]:
    is_zero = values <= _ZERO * rounding
    return np.where(is_zero, 0, values), np.where(is_zero, 0, rounding)
