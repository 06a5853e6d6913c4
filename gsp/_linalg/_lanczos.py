"""The Lanczos process A Q = Q T + β q eᵀ, with and without its basis, and the Gauss rule of T.

The bare `recurrence` keeps three vectors. Its Q loses orthogonality, and its T repeats eigenvalues.
Quadrature and functions of the matrix stay accurate all the same (Musco, Musco and Sidford, 2018).
`tridiagonalize` keeps Q, and keeps it orthonormal.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.linalg.blas import dnrm2
from scipy.sparse.linalg import LinearOperator

from gsp._kernels.products import Csr
from gsp._linalg._krylov import LinearMap
from gsp._util.progress import progress
from gsp._util.typing import Array

_BREAKDOWN = 1e-14  # a coupling below this share of ‖A‖ is rounding: the Krylov space has ended
_ASYMMETRY = 1e-4  # relative to ‖A‖: far above the rounding of an operator that works in float32


class Step(NamedTuple):
    """A column of Q, with its entries of T on and below the diagonal."""

    vector: Array
    diagonal: float
    coupling: float


def recurrence(matrix: Csr | LinearOperator, start: Array, limit: int) -> Iterator[Step]:
    """Take up to `limit` steps from a start that is not zero, and fewer after a breakdown.

    It avoids the routines of BLAS that start threads. Those keep spinning after each short call,
    and take the cores from the product: with them, the steps took twenty times as long.
    """
    previous = np.zeros(len(start))
    current = start / dnrm2(start)
    coupling = 0.0
    matrix_norm = 0.0  # from below
    for _ in range(limit):
        following = matrix @ current - coupling * previous
        diagonal = float(np.einsum("i,i", current, following))
        following -= diagonal * current
        coupling = dnrm2(following)
        yield Step(current, diagonal, coupling)
        matrix_norm = max(matrix_norm, abs(diagonal))
        if coupling <= _BREAKDOWN * matrix_norm:
            return
        following /= coupling
        previous, current = current, following


def diagonalize(entries: Iterable[tuple[float, float]]) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of T, from the diagonal and coupling of each step."""
    diagonal, coupling = np.array(list(entries)).T
    return eigh_tridiagonal(diagonal, coupling[:-1])


def gauss_rule(steps: Iterable[Step]) -> tuple[Array, Array]:
    """Nodes θ and weights w with Σ w g(θ) ≈ xᵀ g(A) x, for the start x scaled to unit length."""
    nodes, vectors = diagonalize((step.diagonal, step.coupling) for step in steps)
    return nodes, vectors[0] ** 2


def tridiagonalize(
    product: LinearMap, start: Array, limit: int, rtol: float
) -> tuple[Array, Array, float]:
    """Q, T and β after up to `limit` steps, or once β ≤ rtol · ‖A‖.

    Each new vector is orthogonalised against all earlier ones, twice, which is enough.
    """
    n = len(start)
    if not start.any():
        return np.empty((n, 0)), np.empty((0, 0)), 0.0
    # A x tells nothing of ‖A‖ when x is a null vector, so a random vector is asked first.
    probe = np.random.default_rng(0).standard_normal(n)
    matrix_norm = dnrm2(product(probe)) / dnrm2(probe)

    basis = np.empty((limit, n))
    diagonal: list[float] = []
    couplings: list[float] = []
    following, coupling = start, dnrm2(start)
    for step in progress(range(limit), "Lanczos"):
        basis[step] = following / coupling
        known = basis[: step + 1]
        image = product(basis[step].copy())  # a user's operator may write into its argument
        matrix_norm = max(matrix_norm, dnrm2(image))
        overlaps = known @ image
        if step > 0:
            _check_symmetry(overlaps, coupling, matrix_norm)
        following = image - overlaps @ known
        following -= (known @ following) @ known
        coupling = dnrm2(following)
        diagonal.append(overlaps[-1])
        couplings.append(coupling)
        if coupling <= max(rtol, np.finfo(float).eps) * matrix_norm:
            break
    if len(diagonal) < limit:
        basis = basis[: len(diagonal)].copy()  # frees the rows that were not needed
    beside = couplings[:-1]
    return basis.T, np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1), float(coupling)


def _check_symmetry(overlaps: Array, coupling: float, matrix_norm: float) -> None:
    """Above its diagonal, a column of QᵀAQ must hold zeros and then the last coupling."""
    excess = np.append(overlaps[:-2], overlaps[-2] - coupling)
    if dnrm2(excess) > _ASYMMETRY * matrix_norm:
        raise ValueError("operator must be symmetric, but ⟨x, Ay⟩ differs from ⟨Ax, y⟩.")
