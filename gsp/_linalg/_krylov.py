"""Preconditioned Krylov methods for symmetric systems, which see a matrix only by its products."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from gsp._util.typing import Array

LinearMap: TypeAlias = Callable[[Array], Array]

_MOST_ITERATIONS = 300  # with approximate elimination, a few dozen are usual


def conjugate_gradients(
    product: LinearMap, precondition: LinearMap, b: Array, rtol: float
) -> Array:
    """Reduce the error by `rtol`, in the matrix's own norm, which no scaling of rows can distort.

    SciPy's version measures the plain residual, in which the stiffest edges drown all others.
    """
    x = np.zeros(b.shape)
    residual = b.copy()
    direction = precondition(residual)
    # rᵀ M⁻¹ r stands in for rᵀ A⁻¹ r, the squared error in the norm of A.
    squared_error = np.vdot(residual, direction)
    target = rtol**2 * squared_error
    for _ in range(_MOST_ITERATIONS):
        if not squared_error > target:
            break
        image = product(direction)
        curvature = np.vdot(direction, image)
        if not curvature > 0:
            break
        step = squared_error / curvature
        x += step * direction
        residual -= step * image
        correction = precondition(residual)
        previous_error = squared_error
        squared_error = np.vdot(residual, correction)
        direction = correction + squared_error / previous_error * direction
    return x


class _Rotation(NamedTuple):
    """A Givens rotation, by default through no angle."""

    cos: float = 1.0
    sin: float = 0.0


def minimal_residual(product: LinearMap, precondition: LinearMap, b: Array, rtol: float) -> Array:
    """MINRES, for a symmetric matrix of any sign. It reduces the preconditioned residual by `rtol`.

    Each step extends the Lanczos matrix T by a column, which Givens rotations turn into a column
    of a triangle with three diagonals (Paige and Saunders, 1975). SciPy's version compares the
    residual with the plain norm of x, which has other units.
    """
    x = np.zeros(len(b))
    vector, previous_vector = b, np.zeros(len(b))
    direction, previous_direction = np.zeros(len(b)), np.zeros(len(b))
    last, second_last = _Rotation(), _Rotation()
    preconditioned = precondition(vector)
    coupling = np.sqrt(preconditioned @ vector)
    residual = coupling
    target = rtol * residual
    for _ in range(_MOST_ITERATIONS):
        if not (abs(residual) > target and coupling > 0):
            break
        # A Lanczos step gives the column (coupling, diagonal, next_coupling) of T.
        vector = vector / coupling
        preconditioned = preconditioned / coupling
        image = product(preconditioned)
        diagonal = image @ preconditioned
        next_vector = image - diagonal * vector - coupling * previous_vector
        next_preconditioned = precondition(next_vector)
        next_coupling = np.sqrt(max(next_preconditioned @ next_vector, 0))

        # The last two rotations act on that column, and a new one clears its lowest entry.
        two_above = second_last.sin * coupling
        one_above = last.sin * diagonal + second_last.cos * last.cos * coupling
        unrotated = last.cos * diagonal - second_last.cos * last.sin * coupling
        pivot = np.hypot(unrotated, next_coupling)
        if not pivot > 0:
            break
        second_last, last = last, _Rotation(unrotated / pivot, next_coupling / pivot)

        remainder = preconditioned - one_above * direction - two_above * previous_direction
        previous_direction, direction = direction, remainder / pivot
        x += last.cos * residual * direction
        residual = -last.sin * residual

        previous_vector, vector = vector, next_vector
        preconditioned = next_preconditioned
        coupling = next_coupling
    return x
