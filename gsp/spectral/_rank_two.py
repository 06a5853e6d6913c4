"""Extremal eigenvectors of a sparse matrix minus one of rank two, as teleportation gives.

ARPACK needs only products. It finds one copy of a repeated eigenvalue, so the search repeats beside
what was found. Along chains the eigenvalues crowd too closely for that, and it then works on the
inverse of the matrix shifted to the edge of the crowd, by Woodbury's formula.
"""

import itertools
from contextlib import suppress
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh, qr
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu

from gsp._linalg import (
    EXACT,
    DenseFactorError,
    LaplacianSystem,
    LinearMap,
    gauss_rule,
    laplacian_solver,
    recurrence,
)
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.calculus import SparseMinusRankTwo

_ARPACK_MARGIN = 4  # its tolerance is on the transformed matrix, so it is asked for more
_LEAST_BASIS = 30  # vectors between restarts
_TRIAL_RESTARTS = 30  # what plain products get before a factor is considered
_SURVEY_STEPS = 1000  # Lanczos steps, which place the edge of a crowd to about 1/steps²
_CLEARANCE = 1e-5  # from that estimate to the shift, which must lie beyond the edge


def extremal_eigenvectors(
    matrix: SparseMinusRankTwo, k: int, largest: bool, rtol: float, maxiter: int
) -> Array:
    """The k vectors at one end of a spectrum in [0, 1]. The caller must judge their residuals."""
    n = matrix.shape[0]
    # The wanted eigenvalues become the highest of a matrix with its spectrum in [1, 2].
    sign, offset = (1, 1) if largest else (-1, 2)
    heights = SparseMinusRankTwo(
        sign * matrix.sparse + offset * sp.eye_array(n, format="csr"), matrix.pair * [sign, 1]
    )
    rng = np.random.default_rng(0)
    search = partial(_search, heights, k, rtol, rng)
    vectors, is_complete = search(heights.dot, np.empty((n, 0)), min(_TRIAL_RESTARTS, maxiter))
    if not is_complete:
        transformed = heights.dot
        with suppress(DenseFactorError):
            transformed = _inverse_beyond_edge(heights, vectors, rng)
        vectors, is_complete = search(transformed, vectors, maxiter)
    found = vectors.shape[1]
    if found < k:
        return qr(np.hstack([vectors, rng.standard_normal((n, k - found))]), mode="economic")[0]
    if not is_complete:
        warn("eigenpairs may have missed a repeated eigenvalue. Raise maxiter or rtol.")
    return vectors[:, :k]


def _search(
    heights: SparseMinusRankTwo,
    k: int,
    rtol: float,
    rng: np.random.Generator,
    transformed: LinearMap,
    vectors: Array,
    restarts: int,
) -> tuple[Array, bool]:
    """Add to the vectors found, the highest first, until nothing beside them beats the k-th."""
    for _ in range(2 * k + 2):  # each round but the last finds one of the k
        wanted = max(k - vectors.shape[1], 1)
        try:
            _, new = eigsh(
                _beside(vectors, transformed),
                wanted,
                ncv=max(2 * wanted + 1, _LEAST_BASIS),
                tol=rtol / _ARPACK_MARGIN,
                maxiter=restarts,
                rng=rng,
            )
        except ArpackNoConvergence as error:
            return _ritz_vectors(heights, np.hstack([vectors, error.eigenvectors])), False
        if vectors.shape[1] >= k:
            kth, rival = vectors[:, k - 1], new[:, 0]
            if rival @ (heights @ rival) <= kth @ (heights @ kth) + rtol:
                return vectors, True
        vectors = _ritz_vectors(heights, np.hstack([vectors, new]))
    return vectors, False


def _beside(known: Array, product: LinearMap) -> LinearOperator:
    """A linear map, on the vectors that are orthogonal to the known ones."""
    ticks = progress(itertools.count(), "Eigenpairs")

    def deflated(x: Array) -> Array:
        return x - known @ (known.T @ x)

    def apply(x: Array) -> Array:
        next(ticks)
        return deflated(product(deflated(x)))

    return LinearOperator((len(known), len(known)), apply, dtype=float)


def _ritz_vectors(heights: SparseMinusRankTwo, columns: Array) -> Array:
    if not columns.size:
        return columns
    basis = qr(columns, mode="economic")[0]
    _, rotation = eigh(basis.T @ (heights @ basis))
    return basis @ rotation[:, ::-1]


def _inverse_beyond_edge(
    heights: SparseMinusRankTwo, known: Array, rng: np.random.Generator
) -> LinearMap:
    """(σ I - H)⁻¹ for a σ just above the eigenvalues not yet known, or a `DenseFactorError`."""
    n = len(known)
    # SuperLU cannot tell beforehand whether a factor fits. The Laplacian solver can.
    laplacian_solver(LaplacianSystem.of(abs(heights.sparse), np.ones(n)), EXACT)
    steps = recurrence(_beside(known, heights.dot), rng.standard_normal(n), _SURVEY_STEPS)
    shift = gauss_rule(steps)[0][-1] + _CLEARANCE
    solve = splu(shift * sp.eye_array(n, format="csc") - heights.sparse.tocsc()).solve
    # σ I - H is that sparse matrix plus U Vᵀ.
    u, v = heights.pair, heights.pair[:, ::-1]
    solved = solve(u)
    correction = solved @ np.linalg.inv(np.eye(2) + v.T @ solved)

    def inverse(x: Array) -> Array:
        y = solve(x)
        return y - correction @ (v.T @ y)

    return inverse
