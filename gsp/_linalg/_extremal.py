"""The eigenvectors at one end of the spectrum of a large sparse matrix.

A *spectral transformation* is a decreasing function of the matrix. It has the same eigenvectors,
and turns the lowest eigenvalues into the highest and best separated, which the Lanczos method finds
first. The inverse is the best one where a factor is cheap, and otherwise a Chebyshev polynomial.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator

from gsp._kernels.chebyshev import spread
from gsp._kernels.lanes import as_lanes
from gsp._linalg._block_lanczos import Transformation, highest_vectors
from gsp._linalg._factors import DenseFactorError, factorize
from gsp._linalg._krylov import LinearMap
from gsp._linalg._lanczos import diagonalize, recurrence
from gsp._linalg._orderings import is_narrow, local_order, permuted
from gsp._linalg._patterns import on_kernels
from gsp._linalg._solver import laplacian_solver
from gsp._linalg._system import LaplacianRows, centred
from gsp._util.typing import Array

_MARGIN = 0.5  # of rtol, for the Lanczos method, whose residuals leave out rounding
_SOLVER_MARGIN = 0.01  # of rtol, for conjugate gradients inside it
_TRIAL_RESTARTS = 20  # that a transformation gets before its result is examined

_SHIFT = 1e-13  # makes a singular matrix of norm 1 safe to factorise
_HUGE = 1e100  # a number that can still be squared
_STIFF = 1e4  # the largest diagonal entry over the k-th least: beyond it, polynomials are slow
_NEAR_ZERO = 0.01  # the inverse separates only eigenvalues below this
_EDGE_STEPS = (1000,)  # Lanczos steps, which find the lowest eigenvalue to about 1 / steps²
_CLEARANCE = 1e-5  # from that estimate down to a shift, which must lie below the eigenvalue

_SURVEY_STEPS = 25, 50, 75, 100, 150  # Lanczos steps that show how the eigenvalues are distributed
_SHARP_COUNT = 1.5  # a survey goes on while it counts so many times the eigenvalues asked for
_LEAST_GAP = 1e-4  # of the spectrum, from wanted to damped values: it keeps the degree below 200
_OVERSHOOT = 1.01  # the highest Ritz value falls a little short of the highest eigenvalue
_EFFICIENT_EXPONENT = 3  # of a polynomial's growth: beyond it, a Lanczos step gains more
_STEP_COST = 10  # of orthogonalising a block, in products
_MOST_GROWTH = 1e4, 1e15  # at the lowest eigenvalue, and at 0, where rounding has a null component


class ScaledMatrix(NamedTuple):
    """A = sparse - (a bᵀ + b aᵀ), with its spectrum in [0, 1].

    The columns a and b of `pair` come from teleportation. If A is a Laplacian, scaled alike on both
    sides, `null` is its null vector, of unit length.
    """

    sparse: sp.csr_array
    pair: Array | None = None
    null: Array | None = None

    def reflected(self) -> "ScaledMatrix":
        """I - A, whose lowest eigenvalues are the highest of A."""
        identity = sp.eye_array(self.sparse.shape[0], format="csr")
        pair = None if self.pair is None else self.pair * [-1, 1]
        return ScaledMatrix(identity - self.sparse, pair)

    def product(self) -> LinearMap:
        """The map from x to A x."""
        sparse, pair = on_kernels(self.sparse), self.pair
        if pair is None:
            return sparse.__matmul__
        return lambda x: sparse @ x - pair @ (pair.T @ x)[::-1]


def lowest_eigenvectors(
    matrix: ScaledMatrix, k: int, rtol: float, maxiter: int, report: Callable[[str], None]
) -> Array:
    """The (n, k) eigenvectors of the lowest eigenvalues. The caller must check their residuals."""
    order = local_order(matrix.sparse)
    pair, null = (None if part is None else part[order] for part in (matrix.pair, matrix.null))
    matrix = ScaledMatrix(permuted(matrix.sparse, order), pair, null)
    rng = np.random.default_rng(0)
    known = np.empty((0, len(order))) if null is None else null[None]
    trial = min(_TRIAL_RESTARTS, maxiter)
    attempts = (_first_choice, trial), (_second_choice, trial), (_second_choice, maxiter)
    for choose, restarts in attempts:
        transformation = choose(matrix, known, k - len(known), rtol, rng)
        vectors, n_found = highest_vectors(transformation, known, k, _MARGIN * rtol, restarts, rng)
        if n_found == k:
            break
        # Eigenvalues that are zero within the tolerance need not be told apart.
        images = matrix.product()(vectors.T).T
        if np.linalg.norm(images, axis=1).max() <= rtol * np.median(matrix.sparse.diagonal()):
            break
        known = vectors[:n_found]
    else:
        residuals = images - np.einsum("ij,ij->i", images, vectors)[:, None] * vectors
        if np.linalg.norm(residuals, axis=1).max() <= rtol:  # so the caller will notice nothing
            report(f"eigenpairs may have missed an eigenvalue after the first {n_found} of {k}.")
    return vectors.T[np.argsort(order)]


def _first_choice(
    matrix: ScaledMatrix, known: Array, k: int, rtol: float, rng: np.random.Generator
) -> Transformation:
    """The inverse if its factor is cheap or the matrix is stiff, and otherwise a polynomial."""
    sparse, pair, null = matrix
    diagonal = sparse.diagonal()
    is_stiff = null is not None and diagonal.max() > _STIFF * np.partition(diagonal, k)[k]
    with suppress(DenseFactorError):
        if null is not None and (is_stiff or is_narrow(sparse)):
            return _laplacian_inverse(sparse, null)
        if null is None and pair is None and is_narrow(sparse):
            values, _ = next(_surveys(matrix, known, _SURVEY_STEPS, rng))
            if values[0] < _NEAR_ZERO:
                return _shifted_inverse(matrix, -_SHIFT)
    if null is not None and is_stiff:
        return _iterative_inverse(sparse, null, _SOLVER_MARGIN * rtol)
    return _polynomial(matrix, known, k, rng)


def _second_choice(
    matrix: ScaledMatrix, known: Array, k: int, rtol: float, rng: np.random.Generator
) -> Transformation:
    """For eigenvalues that are tightly clustered: the inverse, shifted to just below them."""
    values, _ = next(_surveys(matrix, known, _EDGE_STEPS, rng))
    shift = values[0] - _CLEARANCE
    with suppress(DenseFactorError):
        if matrix.null is not None and shift <= 0:
            return _laplacian_inverse(matrix.sparse, matrix.null)
        return _shifted_inverse(matrix, max(shift, -_SHIFT))
    if matrix.null is not None and shift < _NEAR_ZERO:
        return _iterative_inverse(matrix.sparse, matrix.null, _SOLVER_MARGIN * rtol)
    return _polynomial(matrix, known, k, rng)


def _laplacian_inverse(matrix: sp.csr_array, null: Array) -> Transformation:
    """The inverse of a Laplacian with a tiny shift, by the factor that is right for any weights."""
    scaling = centred(null)
    system = LaplacianRows.of_scaled(matrix / np.median(matrix.diagonal()), scaling, _SHIFT)
    factor = factorize(-system.adjacency, system.ground)
    return Transformation(lambda rows: scaling * factor.solve_rows(scaling * rows))


def _iterative_inverse(matrix: sp.csr_array, null: Array, rtol: float) -> Transformation:
    """The pseudo-inverse of a Laplacian whose factor would not fit, by conjugate gradients."""
    scaling = centred(null)
    system = LaplacianRows.of_scaled(matrix, scaling, 0)
    system.ground[np.argmax(matrix.diagonal() * scaling**2)] = np.inf  # the heaviest node is at 0
    solve = laplacian_solver(system, rtol)

    @np.errstate(over="ignore")
    def apply(rows: Array) -> Array:
        # If the iteration diverges, that must show in the residuals, and not as an overflow.
        return np.nan_to_num(scaling * solve((scaling * rows).T).T).clip(-_HUGE, _HUGE)

    return Transformation(apply)


def _shifted_inverse(matrix: ScaledMatrix, shift: float) -> Transformation:
    """(A - shift · I)⁻¹. A part of rank two is added by Woodbury's formula."""
    sparse, pair, _ = matrix
    factor = factorize(sparse - shift * sp.eye_array(sparse.shape[0], format="csr"))
    if pair is None:
        return Transformation(factor.solve_rows)
    solved = factor(pair)
    correction = np.linalg.solve(np.eye(2)[::-1] - pair.T @ solved, solved.T)
    return Transformation(lambda rows: factor.solve_rows(rows) + (rows @ solved) @ correction)


def _polynomial(
    matrix: ScaledMatrix, known: Array, k: int, rng: np.random.Generator
) -> Transformation:
    """A Chebyshev polynomial that falls over the k lowest eigenvalues, then stays in [-1, 1]."""
    # The weights of the nodes before a given one estimate the share of the eigenvalues below it.
    # That count has a chi-squared error, so it must be well over k.
    enough = 2 * k + 25
    for values, weights in _surveys(matrix, known, _SURVEY_STEPS, rng):
        counts = matrix.sparse.shape[0] * np.cumsum(weights)
        last = np.searchsorted(counts[:-1], enough)
        damped = values[values > values[last] + _LEAST_GAP * values[-1]]
        if len(damped) < 2:  # so few distinct eigenvalues are well separated as they are
            return Transformation(lambda rows: 2 * rows - matrix.product()(rows.T).T)
        if counts[last] <= _SHARP_COUNT * enough:
            break

    low, high = damped[0], _OVERSHOOT * damped[-1]
    # Below the damped interval T_m grows as cosh(m · rate): here at the lowest value, and at 0.
    rates = np.arccosh(1 + 2 * (low - np.array([values[0], 0])) / (high - low))
    fastest = _EFFICIENT_EXPONENT / rates[0] + _STEP_COST
    degree = int(min(fastest, *np.arccosh(_MOST_GROWTH) / rates))
    degree |= 1  # if it is odd, -T_m keeps falling beyond `high`, should that be too low
    chebyshev = _chebyshev(matrix, low, high, degree)
    return Transformation(lambda rows: chebyshev(np.negative(rows.T, order="C")).T, floor=1)


def _chebyshev(matrix: ScaledMatrix, low: float, high: float, degree: int) -> LinearMap:
    """T_degree of the matrix, with [low, high] mapped onto [-1, 1], for (n, block) arrays."""
    product, sparse = matrix.product(), on_kernels(matrix.sparse)
    centre, radius = (high + low) / 2, (high - low) / 2
    no_sums = [(order, np.empty(0)) for order in range(1, degree + 1)]

    def fused(x: Array) -> Array:
        *_, last = spread(sparse, low, high, no_sums, as_lanes(x), as_lanes(x))
        return last["lanes"]

    def by_products(x: Array) -> Array:
        previous, current = x, (product(x) - centre * x) / radius
        for _ in range(degree - 1):
            following = 2 * (product(current) - centre * current) / radius - previous
            previous, current = current, following
        return current

    return fused if matrix.pair is None else by_products


def _surveys(
    matrix: ScaledMatrix, known: Array, sizes: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Gauss rules of rising sizes, for the distribution of the eigenvalues not yet known."""
    product, n = matrix.product(), known.shape[1]
    mean = matrix.sparse.diagonal().mean()

    def deflated(x: Array) -> Array:
        """Raise the known eigenvalues, or rounding would bring them back as the lowest."""
        return product(x) + np.einsum("k,ki", mean * np.einsum("ki,i", known, x), known)

    start = rng.standard_normal(known.shape[1:])
    start -= (known @ start) @ known
    steps = recurrence(LinearOperator((n, n), deflated, dtype=float), start, sizes[-1])
    entries: list[tuple[float, float]] = []
    for size in sizes:
        entries += [(step.diagonal, step.coupling) for step in islice(steps, size - len(entries))]
        values, vectors = diagonalize(entries)
        yield values, vectors[0] ** 2
