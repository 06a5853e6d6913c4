"""Conjugate gradients on a Laplacian system, with a block of channels in each pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from gsp._kernels import laplacian as kernels
from gsp._kernels.lanes import empty_like
from gsp._kernels.products import Csr
from gsp._linalg._krylov import LinearMap
from gsp._util.progress import progress
from gsp._util.typing import Array

_MOST_ITERATIONS = 2000  # the choice of the preconditioner aims at a few hundred at most


class _Iterate(NamedTuple):
    x: Array
    residual: Array
    squared_error: Array  # rᵀ M⁻¹ r for each channel, which stands in for rᵀ A⁻¹ r


@dataclass(frozen=True, eq=False)
class Iteration:
    """The matrix A = diag(diagonal) - weights, with a preconditioner M⁻¹. None means Jacobi's.

    The preconditioner may overwrite its argument.
    """

    weights: Csr
    diagonal: Array
    precondition: LinearMap | None = None

    @np.errstate(all="ignore")  # the caller judges the result
    def solve(self, b: Array, rtol: float) -> Array:
        """Reduce the error of each channel by rtol. The packed block b is overwritten."""
        unit = np.sqrt(self.diagonal.max())  # so that the squares cannot overflow
        b /= unit
        iterates = self._iterates(b)
        x, _, squared_error = next(iterates)
        target = rtol**2 * squared_error
        for iterate in progress(islice(iterates, _MOST_ITERATIONS), "Conjugate gradients"):
            if not (iterate.squared_error > target).any():
                break
        x *= unit
        return x

    @np.errstate(all="ignore")
    def hitting_times(self, most_iterations: int = _MOST_ITERATIONS) -> Array | None:
        """A u with A u between half and three halves of the diagonal, or None if none is found.

        The exact solution of A u = diagonal is how many steps a random walk from each node takes to
        reach the ground. It is made of the slowest modes, and so shows how hard the system is.
        """
        allowed = self.diagonal / 2
        for iterate in islice(self._iterates(self.diagonal.copy()), most_iterations):
            if (abs(iterate.residual) <= allowed).all():
                return iterate.x
        return None

    def _iterates(self, residual: Array) -> Iterator[_Iterate]:
        """Start from zero, and go on without end. The arrays are updated in place."""
        x, direction, image = (empty_like(residual) for _ in range(3))
        for array in (x, direction, image):
            array.fill(0)
        step, curvature, squared_error = (np.zeros_like(x[:1]) for _ in range(3))
        # Jacobi's preconditioner is a scaling, which the kernels apply as they go.
        scaling = np.ones(len(x)) if self.precondition else 1 / self.diagonal
        while True:
            previous_error = squared_error.copy()
            kernels.descend(residual, image, step, scaling, squared_error)
            correction = residual
            if self.precondition:
                image[:] = residual  # it has served its turn
                correction = self.precondition(image)
                squared_error[0] = np.einsum("i...,i...->...", residual, correction)
            momentum = _ratio(squared_error, previous_error)
            kernels.turn(x, direction, step, momentum, scaling, correction)
            yield _Iterate(x, residual, squared_error)
            kernels.multiply(*self.weights, self.diagonal, direction, image, curvature)
            step = _ratio(squared_error, curvature)


def _ratio(dividend: Array, divisor: Array) -> Array:
    """Zero in a channel that has nothing left to do."""
    return np.where(divisor > 0, dividend / divisor, 0)
