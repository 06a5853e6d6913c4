"""All eigenpairs of small matrices, each eigenvalue to its own relative accuracy.

An ordinary eigensolver errs by about eps · λ_max in every eigenvalue, so that the lowest are lost
if the weights span sixteen decades. Such a matrix is called *graded*. Its weights still determine
every eigenvalue to full precision (Demmel and Koev, 2004). Elimination gives A = G Gᵀ, where G is a
well-conditioned matrix with scaled rows and columns, and Jacobi's method finds the singular values
of such a matrix to high relative accuracy (Drmač and Veselić, 2008).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgejsv, dpstrf

from gsp._linalg._system import centred
from gsp._util.typing import Array

ROUNDING = 4 * np.finfo(float).eps  # of an ordinary solver, relative to the largest eigenvalue
HALF_PRECISION = 1e-7  # an eigenvalue below this share of the largest has lost half its digits

_GRADED_NODES = 500  # up to here, Jacobi's method takes about a second
_GRADED_ROUNDING = 1e-14  # of that method, relative to each eigenvalue
_WIDE_DIAGONAL = 100  # the range of a diagonal beyond which it gains digits for a general matrix
_ZERO = 4  # times its rounding: an eigenvalue that is less is zero


class Pairs(NamedTuple):
    """Eigenpairs of one matrix, or of each of a stack."""

    values: Array
    vectors: Array
    rounding: Array  # how far rounding may have moved each value

    def with_exact_zeros(self) -> "Pairs":
        """Take for zero each eigenvalue that is hardly larger than its own rounding."""
        is_zero = self.values <= _ZERO * self.rounding
        values, rounding = np.where(is_zero, 0, [self.values, self.rounding])
        return Pairs(values, self.vectors, rounding)


def laplacian_pairs(stack: Array, null: Array) -> Pairs:
    """The pairs of (m, s, s) connected Laplacians, given their (m, s) null vectors of unit norm."""
    # Moved below zero, the null vector cannot mix with those of tiny eigenvalues.
    highest = stack.max(axis=(1, 2))[:, None]
    values, vectors = np.linalg.eigh(stack - (highest * null)[:, :, None] * null[:, None])
    rounding = np.repeat(ROUNDING * values[:, -1:], values.shape[1], axis=1)
    for i in _graded(values):
        values[i, 1:], vectors[i, :, 1:] = _jacobi(_laplacian_factor(stack[i], null[i]))
        rounding[i] = _GRADED_ROUNDING * values[i]
    values = within_bounds(values, 2 * highest)
    values[:, 0] = rounding[:, 0] = 0
    vectors[:, :, 0] = null
    return Pairs(values, vectors, rounding)


def semi_definite_pairs(stack: Array) -> Pairs:
    """The pairs of (m, s, s) matrices, each of which may have no null vector, or several."""
    values, vectors = np.linalg.eigh(stack)
    rounding = np.repeat(ROUNDING * values[:, -1:], values.shape[1], axis=1)
    for i in _graded(values):
        diagonal = stack[i].diagonal()
        if diagonal.max() > _WIDE_DIAGONAL * diagonal.min():
            values[i], vectors[i] = _jacobi(_cholesky_factor(stack[i]), with_null_vectors=True)
            rounding[i] = rounding_of_entries(diagonal, vectors[i])
    return Pairs(values, vectors, rounding).with_exact_zeros()


def within_bounds(values: Array, ceiling: Array | float) -> Array:
    """Undo rounding that takes a positive eigenvalue to zero, or above Gershgorin's bound."""
    return np.minimum(np.maximum(values, np.finfo(float).tiny), ceiling)


def rounding_of_entries(diagonal: Array, vectors: Array) -> Array:
    """How far each vᵀAv moves when the entries of A are rounded."""
    return 2 * ROUNDING * (diagonal @ vectors**2)


def _graded(values: Array) -> list[int]:
    """Which of some (m, s) spectra need Jacobi's method, and are small enough for it."""
    if not 2 < values.shape[1] <= _GRADED_NODES:
        return []
    return (values[:, 1] < HALF_PRECISION * values[:, -1]).nonzero()[0].tolist()


def _jacobi(factor: Array, with_null_vectors: bool = False) -> tuple[Array, Array]:
    """The eigenvalues of G Gᵀ, ascending, with their vectors."""
    # joba=2: rows and columns may both be badly scaled. jobv=3: no right vectors are wanted.
    singular_values, vectors, _, scales, _, failure = dgejsv(
        factor, joba=2, jobu=int(with_null_vectors), jobv=3, jobr=0, jobp=int(with_null_vectors)
    )
    if failure:
        raise np.linalg.LinAlgError("Jacobi's method for the eigenvalues did not converge.")
    values = (singular_values * (scales[0] / scales[1])) ** 2
    return np.pad(values, (0, vectors.shape[1] - len(values)))[::-1], vectors[:, ::-1]


def _laplacian_factor(matrix: Array, null: Array) -> Array:
    """G, with n - 1 columns, by eliminating the node with the largest pivot at each step.

    Eliminating a node joins its neighbours. The pivot is the sum of the node's remaining weights,
    so nothing is subtracted (Grassmann, Taksar and Heyman, 1985).
    """
    n, null = len(null), centred(null)
    weights = -matrix * null[:, None] * null
    np.fill_diagonal(weights, 0)
    factor = np.zeros((n, n - 1), order="F")
    for step in range(n - 1):
        degrees = weights.sum(axis=1)
        node = np.argmax(np.sqrt(degrees) / null)
        root = np.sqrt(degrees[node])
        neighbours = np.flatnonzero(weights[node])
        column = weights[node, neighbours] / root
        factor[node, step] = root
        factor[neighbours, step] = -column
        weights[np.ix_(neighbours, neighbours)] += np.outer(column, column)
        weights[neighbours, neighbours] = 0
        weights[node] = 0
        weights[:, node] = 0
    return factor / null[:, None]


def _cholesky_factor(matrix: Array) -> Array:
    """G, from Cholesky's factor of the matrix with a unit diagonal (Demmel and Veselić, 1992)."""
    root = np.sqrt(matrix.diagonal())
    triangle, pivots, rank, _ = dpstrf(matrix / root / root[:, None], lower=1)
    return root[:, None] * np.tril(triangle)[np.argsort(pivots), :rank]
