"""Preconditioned Krylov methods for symmetric systems, which see a matrix only by its products."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from gsp._kernels import laplacian as kernels
from gsp._kernels.lanes import empty_like
from gsp._util.typing import Array

LinearMap: TypeAlias = Callable[[Array], Array]

_MOST_ITERATIONS = 300  # with approximate elimination, a few dozen are usual


class Iterate(NamedTuple):
    """A state of conjugate gradients. The next step overwrites its arrays."""

    x: Array
    residual: Array
    squared_error: Array  # rᵀ M⁻¹ r, which stands in for rᵀ A⁻¹ r, the squared error in A's norm


def conjugate_gradients(
    product: LinearMap, precondition: LinearMap, b: Array, rtol: float
) -> Array:
    """Reduce the error by `rtol`, in the matrix's own norm, which no scaling of rows can distort.

    SciPy's version measures the plain residual, which the heaviest edges dominate.
    """
    iterates = conjugate_gradient_iterates(product, precondition, b)
    return converged(islice(iterates, _MOST_ITERATIONS + 1), rtol)


def converged(iterates: Iterator[Iterate], rtol: float) -> Array:
    """The first x whose error is `rtol` times that of the start in each channel, or the last."""
    iterate = next(iterates)
    target = rtol**2 * iterate.squared_error
    while (iterate.squared_error > target).any() and (following := next(iterates, None)):
        iterate = following
    return iterate.x


def conjugate_gradient_iterates(
    product: LinearMap, precondition: LinearMap, b: Array
) -> Iterator[Iterate]:
    """The iterates for one system, in float64, from x = 0. The unknowns may have any shape.

    They end only at a direction whose curvature is not positive, so the caller must stop them.
    """

    def multiply(direction: Array, image: Array, curvature: Array) -> None:
        image[:] = product(direction.reshape(b.shape)).ravel()
        curvature[0] = direction @ image

    def correct(residual: Array) -> Array:
        return np.require(precondition(residual.reshape(b.shape)), float, ["C", "W"]).ravel()

    for x, residual, squared_error in packed_iterates(multiply, correct, b.astype(float).ravel()):
        yield Iterate(x.reshape(b.shape), residual.reshape(b.shape), squared_error[0])


def packed_iterates(
    multiply: Callable[[Array, Array, Array], None],
    preconditioner: LinearMap | Array,
    residual: Array,
) -> Iterator[Iterate]:
    """Conjugate gradients on each channel of a packed block b, which becomes the residual.

    ``multiply(d, image, curvature)`` writes A d and dᵀ A d. The preconditioner M⁻¹ is a function,
    which may overwrite its argument, or a diagonal, which the kernels apply in their own passes.
    """
    x, direction, image = (empty_like(residual) for _ in range(3))
    for array in (x, direction, image):
        array.fill(0)
    step, curvature, squared_error = (np.zeros((1, *x.shape[1:])) for _ in range(3))
    scaling = np.ones(len(x)) if callable(preconditioner) else preconditioner
    while True:
        previous_error = squared_error.copy()
        kernels.descend(residual, image, step, scaling, squared_error)
        correction = residual
        if callable(preconditioner):
            image[:] = residual  # the image is no longer needed
            correction = preconditioner(image)
            squared_error[0] = np.einsum("i...,i...->...", residual, correction)
        momentum = _ratio(squared_error, previous_error)
        kernels.turn(x, direction, step, momentum, scaling, correction)
        yield Iterate(x, residual, squared_error)
        multiply(direction, image, curvature)
        if not (curvature > 0).any():
            return
        step = _ratio(squared_error, curvature)


def _ratio(dividend: Array, divisor: Array) -> Array:
    """The quotient, or zero in a channel that has converged exactly."""
    return np.divide(dividend, divisor, out=np.zeros(divisor.shape), where=divisor > 0)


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
