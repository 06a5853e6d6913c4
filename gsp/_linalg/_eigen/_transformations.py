"""Spectral transformations: decreasing functions of a matrix with its spectrum in [0, 1].

They keep its eigenvectors, and turn its lowest eigenvalues into the highest and best separated,
which are the ones that a Krylov method finds first.
"""

import math
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator

from gsp._kernels.chebyshev import combine
from gsp._linalg._cholesky import DenseFactorError, factorize
from gsp._linalg._krylov import LinearMap
from gsp._linalg._lanczos import gauss_rule, recurrence
from gsp._linalg._orderings import is_narrow
from gsp._linalg._patterns import on_kernels
from gsp._linalg._solver import EXACT, laplacian_solver
from gsp._linalg._system import LaplacianRows, centred
from gsp._util.typing import Array

SHIFT = 1e-13  # makes a singular matrix of norm 1 safe to factorise

_GROWTH = 100  # how far the polynomial lifts the lowest eigenvalue above those that it damps
_MOST_DEGREE = 41  # beyond this, more restarts are cheaper than more products in each
_TRIAL_RESTARTS = 20  # what the polynomial gets before a factor is considered
_HUBS = 0.02  # a typical diagonal entry below this means that a few nodes stretch the spectrum
_STIFF = 1e4  # the largest diagonal entry over a typical one: beyond it, four digits are lost
_NEAR_ZERO = 0.01  # the inverse separates only eigenvalues below this
_SURVEY_STEPS = 40  # Lanczos steps that show roughly where the spectrum begins and ends
_STEPS_PER_PAIR = 4  # and more of them, to count the eigenvalues at its low end
_MOST_SURVEY_STEPS = 2000
_GHOST_WEIGHT = 1e-6  # of the mean weight: a Ritz value with less is a repeat on its way
_GHOST_DISTANCE = 1e-9  # Ritz values this close are one, repeated by rounding
_OVERSHOOT = 1.01  # the highest Ritz value falls a little short of the highest eigenvalue


def transformations(
    matrix: sp.csr_array, k: int, null: Array, maxiter: int, rng: np.random.Generator
) -> Iterator[tuple[LinearMap, int]]:
    """The transformations to try for k pairs, cheapest first, with the restarts that each deserves.

    `null` holds the matrix's null vector as a column if it is a scaled Laplacian, and else nothing.
    """
    polynomial = None
    if not (is_narrow(matrix) and _begins_near_zero(matrix, null, rng)):
        polynomial = _polynomial(matrix, k, null, rng)
        yield polynomial, min(_TRIAL_RESTARTS, maxiter)
    try:
        inverse = _shifted_inverse(matrix, null, SHIFT)
    except DenseFactorError:
        if np.median(matrix.diagonal()) > _HUBS:
            yield polynomial or _polynomial(matrix, k, null, rng), maxiter
    else:
        yield inverse, maxiter


def deflated(x: Array, known: Array) -> Array:
    """What is left of x without its parts along the orthonormal columns of `known`."""
    return x - known @ (known.T @ x)


def is_stiff(matrix: sp.csr_array) -> bool:
    """Whether a few heavy nodes make ‖A‖, by which residuals are judged, far too large a scale."""
    diagonal = matrix.diagonal()
    return bool(diagonal.max() > _STIFF * np.median(diagonal))


def softened(matrix: sp.csr_array, null: Array) -> tuple[LinearOperator, LinearMap]:
    """A stand-in for a stiff Laplacian, and a transformation, or a `DenseFactorError`.

    For a typical diagonal entry c, A (A + c I)⁻¹ has the same eigenvectors, and the eigenvalues
    λ / (λ + c) in [0, 1). The low ones are thus on the scale of c, and not of ‖A‖.
    """
    relative = matrix / np.median(matrix.diagonal())
    resolvent = _shifted_inverse(relative, null, 1)
    inverse = _shifted_inverse(relative, null, SHIFT)

    def product(x: Array) -> Array:
        return x - resolvent(x) if x.size else x

    stand_in = LinearOperator(matrix.shape, product, matmat=product, dtype=float)
    return stand_in, lambda x: x + inverse(x)


def _shifted_inverse(matrix: sp.csr_array, null: Array, shift: float) -> LinearMap:
    """(A + shift · I)⁻¹. A scaled Laplacian has its null vector as the column of `null`."""
    if not null.size:
        return factorize(matrix + shift * sp.eye_array(len(null), format="csr"))
    scaling = centred(null[:, 0])
    solve = laplacian_solver(LaplacianRows.of_scaled(matrix, scaling, shift), EXACT)
    return lambda x: (scaling * solve((scaling * x.T).T).T).T


def _begins_near_zero(matrix: sp.csr_array, null: Array, rng: np.random.Generator) -> bool:
    """On a narrow graph, the eigenvalues next to a null vector's always do."""
    return bool(null.size or _ritz_values(matrix, _SURVEY_STEPS, null, rng)[0] < _NEAR_ZERO)


def _polynomial(matrix: sp.csr_array, k: int, null: Array, rng: np.random.Generator) -> LinearMap:
    """A Chebyshev polynomial that falls over the k lowest eigenvalues, then stays in [-1, 1]."""
    product = on_kernels(matrix)
    steps = min(_SURVEY_STEPS + _STEPS_PER_PAIR * k, _MOST_SURVEY_STEPS)
    values = _ritz_values(matrix, steps, null, rng)
    if len(values) < 2 * (k + 2):  # so few distinct eigenvalues need no help to be told apart
        return lambda x: 2 * x - product @ x

    # Outside the damped interval, T_m grows as cosh(m · rate).
    damped_from, damped_to = values[k + 1], _OVERSHOOT * values[-1]
    rate = math.acosh((damped_to + damped_from - 2 * values[0]) / (damped_to - damped_from))
    degree = int(math.acosh(_GROWTH) / rate)
    if degree % 2 == 0:
        degree += 1  # -T_m then keeps falling beyond `damped_to`, should that be too low
    degree = min(degree, _MOST_DEGREE)
    coefficients = np.zeros((degree + 1, 1))
    coefficients[degree] = -1
    falling_terms = list(enumerate(coefficients))[::-1]
    return lambda x: combine(product, damped_from, damped_to, falling_terms, x)


def _ritz_values(matrix: sp.csr_array, steps: int, null: Array, rng: np.random.Generator) -> Array:
    """Ascending values with an eigenvalue between any two. The repeats of rounding are dropped."""
    n = len(null)
    start = deflated(rng.standard_normal(n), null)
    values, weights = gauss_rule(recurrence(on_kernels(matrix), start, steps))
    values = values[weights > _GHOST_WEIGHT / n]
    return values[np.diff(values, prepend=-1) > _GHOST_DISTANCE]
