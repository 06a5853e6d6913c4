"""The one entry for solving Laplacian systems. It takes the cheapest method for the accuracy."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

import numpy as np

from gsp._kernels.laplacian import multiply
from gsp._kernels.products import Csr
from gsp._linalg._factors import DenseFactorError, approximate_inverse, factorize
from gsp._linalg._krylov import Iterate, LinearMap, converged, packed_iterates
from gsp._linalg._orderings import NARROW, factor_cost, in_order, local_order
from gsp._linalg._patterns import on_kernels
from gsp._linalg._system import LaplacianRows, LaplacianSystem
from gsp._util.progress import progress
from gsp._util.typing import Array

EXACT = 0.0  # the rtol that only a factor meets
ROUGH = 1.0  # the rtol of a preconditioner, which need be right only within a small factor
FACTOR_ROUNDING = 1e-13  # a factor subtracts nothing, so its errors only add up, and at random

_FEW_NODES = 500  # any factor of so few takes milliseconds, and is exact
_FEW_COLUMNS = 3  # for more, a factor is the quickest method on a narrow graph
_MANY_COLUMNS = 100  # for more, it is worth trying on any graph

# A whole solve takes about five times the iterations of the probe. Beyond the first of these
# numbers a cheap factor is faster, even with its set-up, and beyond the second approximate
# elimination is. In between, the probe goes on while it costs less than the factor would.
_PROBE_ITERATIONS = 50, 120
_PROBE_STEP_COST = 16  # in the units of `factor_cost`, with the steps that it adds to the solve

# With this share of each diagonal entry in the ground, and this share of their sum, Jacobi's
# preconditioner is known to be good, and needs no probe.
_GROUNDED_EVERYWHERE = 1e-4
_GROUNDED_OVERALL = 0.03
_MOST_ITERATIONS = 2000  # the choice of the preconditioner aims at a few hundred at most
_DAMPING = 1e-12  # of the diagonal: a preconditioner must not magnify the rounding of a product


@dataclass(frozen=True, eq=False)
class Solver:
    """A function from b to x that can also give a `barrier`.

    That is a u, zero at the fixed nodes, for which A u should be positive at all others. The caller
    must check that it is. Then A ⪰ diag(A u / u), and a residual r leaves an error of at most
    u · max(|r| / A u) at each node, because no entry of A⁻¹ is negative.
    """

    solve: LinearMap
    barrier: Callable[[], Array | None] = lambda: None

    def __call__(self, b: Array) -> Array:
        """Solve for an (n,) or (n, channels) array."""
        return self.solve(b)


def laplacian_solver(
    system: LaplacianSystem | LaplacianRows, rtol: float, *, columns: int = 1
) -> Solver:
    """Prepare to solve (L + diag(ground)) x = b. An infinite ground fixes a node at 0.

    =========  ==================================================================================
    rtol       The method
    =========  ==================================================================================
    `ROUGH`    Approximate elimination: a fixed linear map, for use inside an iteration. Here the
               ground may be zero on a whole component.
    `EXACT`    A Cholesky factor, or a `DenseFactorError` if that would not fit. The error at each
               node is within `FACTOR_ROUNDING` of that node's solution for |b|.
    between    A factor, or conjugate gradients with the diagonal or with approximate elimination,
               whichever costs least for so many `columns` in all. The caller must check the result.
    =========  ==================================================================================
    """
    if rtol == ROUGH:
        by_edges = LaplacianSystem.of(*system) if isinstance(system, LaplacianRows) else system
        return Solver(in_order(approximate_inverse(by_edges), np.arange(len(system.ground))))
    rows = system.by_rows() if isinstance(system, LaplacianSystem) else system
    order = local_order(rows.adjacency)
    order = order[np.isfinite(rows.ground)[order]]
    free = rows.part(order)
    solver = _by_factor(free) if rtol == EXACT else _cheapest(free, rtol, columns)

    def barrier() -> Array | None:
        found = solver.barrier()
        if found is None:
            return None
        whole = np.zeros(len(rows.ground))
        whole[order] = found
        return whole

    return Solver(in_order(solver.solve, order), barrier)


def _cheapest(system: LaplacianRows, rtol: float, columns: int) -> Solver:
    """Jacobi's preconditioner, unless a probe shows that a more expensive one would save time."""
    if len(system.ground) <= _FEW_NODES:
        with suppress(DenseFactorError):
            return _by_factor(system)
    ground, diagonal = system.ground, _diagonal(system)
    jacobi = _Iteration(on_kernels(system.adjacency), diagonal, 1 / diagonal)
    solve = partial(jacobi.solve, rtol=rtol)
    is_grounded = (ground >= _GROUNDED_EVERYWHERE * diagonal).all()
    if is_grounded and ground.sum() >= _GROUNDED_OVERALL * diagonal.sum():
        return Solver(solve, partial(np.ones, len(ground)))

    is_shared = columns > _FEW_COLUMNS
    cost = cache(partial(factor_cost, system.adjacency))
    if is_shared and cost() <= NARROW:
        with suppress(DenseFactorError):
            return _by_factor(system)
    hitting_times = jacobi.hitting_times(_probe_steps(cost))
    if hitting_times is not None:
        return Solver(solve, lambda: hitting_times)
    if columns > _MANY_COLUMNS or (not is_shared and cost() <= NARROW):
        with suppress(DenseFactorError):
            return _by_factor(system)
    damped = LaplacianSystem.of(system.adjacency, ground + _DAMPING * diagonal)
    preconditioned = replace(jacobi, preconditioner=approximate_inverse(damped))
    return Solver(partial(preconditioned.solve, rtol=rtol), preconditioned.hitting_times)


def _probe_steps(cost: Callable[[], float]) -> Iterator[int]:
    """Most probes end early, so the factor's cost is estimated only once it matters."""
    least, most = _PROBE_ITERATIONS
    yield from range(least)
    yield from range(least, min(int(cost() / _PROBE_STEP_COST), most))


def _by_factor(system: LaplacianRows) -> Solver:
    solve = factorize(-system.adjacency, system.ground)
    return Solver(solve, lambda: solve(_diagonal(system)))


def _diagonal(system: LaplacianRows) -> Array:
    return on_kernels(system.adjacency) @ np.ones(len(system.ground)) + system.ground


@dataclass(frozen=True, eq=False)
class _Iteration:
    """Conjugate gradients on A = diag(diagonal) - weights, for a block of channels at a time."""

    weights: Csr
    diagonal: Array
    preconditioner: LinearMap | Array

    @np.errstate(all="ignore")  # the caller checks the result
    def solve(self, b: Array, rtol: float) -> Array:
        """Reduce the error of each channel by rtol. The packed block b is overwritten."""
        unit = np.sqrt(self.diagonal.max())  # so that the squares cannot overflow
        b /= unit
        x = converged(progress(self._iterates(b), "Conjugate gradients"), rtol)
        x *= unit
        return x

    @np.errstate(all="ignore")
    def hitting_times(self, steps: Iterable[int] = range(_MOST_ITERATIONS)) -> Array | None:
        """A u with A u between half and three halves of the diagonal, or None if none is found.

        The exact solution of A u = diagonal is how many steps a random walk from each node takes to
        reach the ground. It is made of the slowest modes, and so shows how hard the system is.
        """
        allowed = self.diagonal / 2
        for _, iterate in zip(steps, self._iterates(self.diagonal.copy()), strict=False):
            if (abs(iterate.residual) <= allowed).all():
                return iterate.x
        return None

    def _iterates(self, b: Array) -> Iterator[Iterate]:
        product = partial(multiply, *self.weights, self.diagonal)
        return islice(packed_iterates(product, self.preconditioner, b), _MOST_ITERATIONS)
