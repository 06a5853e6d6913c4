"""The extremal eigenpairs of a large sparse matrix, with every copy of a repeated eigenvalue.

ARPACK finds the highest eigenvalues of a decreasing function of the matrix: its inverse where a
factor is cheap, and otherwise a Chebyshev polynomial. One Krylov space holds one direction of each
eigenspace, so what was found is deflated, and the search repeats until it finds nothing lower.
"""

import itertools
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh, qr
from scipy.sparse.linalg import ArpackError, ArpackNoConvergence, LinearOperator, eigsh, lobpcg

from gsp._linalg._cholesky import DenseFactorError
from gsp._linalg._eigen._transformations import SHIFT, deflated, is_stiff, softened, transformations
from gsp._linalg._krylov import LinearMap
from gsp._linalg._lanczos import recurrence
from gsp._linalg._orderings import local_order, permuted
from gsp._linalg._patterns import on_kernels
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array

_CHECK_RTOL = 1e-4  # enough to see whether an eigenvalue was missed
_MISS_PROBABILITY = 1e-6  # that a random start all but lacks a missed eigenvector
_MOST_CHECK_STEPS = 200
_ARPACK_MARGIN = 4  # its tolerance is on the transformed matrix, so it is asked for more
_LOBPCG_MARGIN = 2  # its vectors are rotated once more before they are judged
_GUARD_VECTORS = 4  # LOBPCG's block is larger than k, lest the k-th value lie in a cluster


class _RitzPairs(NamedTuple):
    values: Array  # ascending
    vectors: Array
    residuals: Array


def lowest_eigenvectors(
    matrix: sp.csr_array, k: int, null: Array, rtol: float, maxiter: int
) -> Array:
    """Eigenvectors for the k lowest eigenvalues. The caller must judge their residuals.

    The spectrum lies in [0, 1]. For a scaled Laplacian, `null` is the null vector as a unit column,
    and that vector is left out. For another matrix it has no columns.
    """
    order = local_order(matrix)
    matrix = permuted(matrix, order)
    null = null[order]
    rng = np.random.default_rng(0)
    vectors = np.empty((len(order), 0))
    if null.size and is_stiff(matrix):
        with suppress(DenseFactorError):
            stand_in, transformed = softened(matrix, null)
            vectors, complete = _deflated_arpack(
                stand_in, transformed, k, null, vectors, rtol, maxiter, rng
            )
            if complete:
                return vectors[np.argsort(order)]
    for transformed, restarts in transformations(matrix, k, null, maxiter, rng):
        vectors, complete = _deflated_arpack(
            matrix, transformed, k, null, vectors, rtol, restarts, rng
        )
        if complete:
            break
    else:
        vectors = _lobpcg(matrix, k, null, vectors, rtol, maxiter, rng)
    return vectors[np.argsort(order)]


def highest_eigenvectors(matrix: sp.csr_array, k: int, rtol: float, maxiter: int) -> Array:
    """Eigenvectors for the k highest eigenvalues of A, which are the lowest of I - A."""
    n = matrix.shape[0]
    reflected = sp.eye_array(n, format="csr") - matrix
    return lowest_eigenvectors(reflected, k, np.empty((n, 0)), rtol, maxiter)


def _deflated_arpack(
    matrix: sp.csr_array | LinearOperator,
    transformed: LinearMap,
    k: int,
    null: Array,
    vectors: Array,
    rtol: float,
    restarts: int,
    rng: np.random.Generator,
) -> tuple[Array, bool]:
    """Add to the eigenvectors found until there are k, and say whether nothing else is lower."""
    values, vectors, _ = _rayleigh_ritz(matrix, vectors)
    for _ in range(2 * k + 2):  # each round finds a pair, and no more than 2k are kept
        known = np.hstack([null, vectors])
        wanted = k - len(values)
        if wanted <= 0:
            kth_height = vectors[:, k - 1] @ transformed(vectors[:, k - 1])
            if not kth_height > 1:  # only above 1 is the transformation sure to be decreasing
                break
            if _is_all_below(transformed, known, kth_height / (1 + _CHECK_RTOL), rng):
                return vectors[:, :k], True
            # Something may have been missed. A rough look at the best of the rest shows what.
            heights, rival = _arpack(transformed, known, 1, _CHECK_RTOL, restarts, rng)
            if not heights.size:
                break
            if heights[0] * (1 + _CHECK_RTOL) < kth_height:
                return vectors[:, :k], True
            rival_value = _rayleigh_ritz(matrix, rival).values[0]
            wanted = max(int(np.sum(values[:k] > rival_value + rtol)), 1)

        heights, basis = _arpack(transformed, known, wanted, rtol / _ARPACK_MARGIN, restarts, rng)
        converged = len(heights) == wanted
        new = _rayleigh_ritz(matrix, _orthonormal(deflated(basis, known)))
        good = new.residuals <= rtol
        if not good.any():
            break
        if converged and len(values) >= k and good[0] and new.values[0] >= values[k - 1] - SHIFT:
            return vectors[:, :k], True  # the rival was only another copy of the k-th value

        values = np.concatenate([values, new.values[good]])
        vectors = np.hstack([vectors, new.vectors[:, good]])
        lowest = np.argsort(values, kind="stable")[: 2 * k]
        values, vectors = values[lowest], vectors[:, lowest]
        if not converged:
            break
    return vectors[:, :k], False


def _is_all_below(
    operator: LinearMap, known: Array, height: float, rng: np.random.Generator
) -> bool:
    """Whether, beside the known vectors, the operator is almost surely below a height.

    Step j of the Lanczos process gives a polynomial p with ‖p(A) q‖ = 1. If p has no root above the
    height, the start q has a part of at most 1 / p(height) along any eigenvector that is higher.
    A random start has about 1 / √n along each.
    """
    n = len(known)
    known = np.asfortranarray(known)
    start = deflated(rng.standard_normal(n), known)
    steps = recurrence(_on_the_rest(operator, known), start, _MOST_CHECK_STEPS)
    value, previous_term = 1.0, 0.0
    for _, diagonal, coupling in steps:
        scaled_value = (height - diagonal) * value - previous_term
        if not scaled_value > 0:
            return False
        if _MISS_PROBABILITY * scaled_value > np.sqrt(n) * coupling:
            return True
        value, previous_term = scaled_value / coupling, coupling * value
    return False


def _on_the_rest(operator: LinearMap, known: Array) -> LinearOperator:
    return _with_progress(lambda x: deflated(operator(deflated(x, known)), known), len(known))


def _arpack(
    operator: LinearMap, known: Array, k: int, rtol: float, restarts: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Those of the k highest eigenpairs, beside the known ones, on which ARPACK converges."""
    on_the_rest = _on_the_rest(operator, np.asfortranarray(known))
    try:
        return eigsh(on_the_rest, k, which="LA", tol=rtol, maxiter=restarts, rng=rng)
    except ArpackNoConvergence as error:
        return error.eigenvalues, error.eigenvectors
    except ArpackError:  # a Krylov space too small to restart
        return np.empty(0), np.empty((len(known), 0))


def _lobpcg(
    matrix: sp.csr_array,
    k: int,
    null: Array,
    vectors: Array,
    rtol: float,
    maxiter: int,
    rng: np.random.Generator,
) -> Array:
    """The last resort: its preconditioner copes with hubs, and it always has k vectors."""
    n, n_null = null.shape
    with warnings.catch_warnings(action="ignore"):  # residuals are judged afresh
        _, block = lobpcg(
            _with_progress(on_kernels(matrix).__matmul__, n),
            rng.standard_normal((n, k + _GUARD_VECTORS)),
            M=sp.diags_array(1 / np.maximum(matrix.diagonal(), SHIFT)),
            Y=null if n_null else None,
            tol=rtol / _LOBPCG_MARGIN,
            maxiter=maxiter,
            largest=False,
        )
    basis = _orthonormal(np.hstack([null, vectors, block]))[:, n_null:]
    best = _rayleigh_ritz(matrix, basis)
    # Good pairs that came from ARPACK would hide that the block, which finds copies, fell short.
    block_residual = _rayleigh_ritz(matrix, block).residuals[:k].max()
    if best.residuals[:k].max() <= rtol < block_residual:
        warn(
            "eigenpairs may have missed a repeated eigenvalue: the search for one stopped at a "
            f"relative residual of {block_residual:.1e}, not rtol={rtol:g}. Raise maxiter or rtol."
        )
    return best.vectors[:, :k]


def _with_progress(operator: LinearMap, n: int) -> LinearOperator:
    """The operator for SciPy's solvers, with a count of its products once they take a while."""
    ticks = progress(itertools.count(), "Eigenpairs")

    def apply(x: Array) -> Array:
        next(ticks)
        return operator(x)

    return LinearOperator((n, n), apply, matmat=apply, dtype=float)


def _rayleigh_ritz(matrix: sp.csr_array | LinearOperator, basis: Array) -> _RitzPairs:
    """The best approximations to eigenpairs in the span of an orthonormal basis."""
    image = (on_kernels(matrix) if sp.issparse(matrix) else matrix) @ basis
    values, rotation = eigh(basis.T @ image)
    vectors = basis @ rotation
    residuals = np.linalg.norm(image @ rotation - vectors * values, axis=0)
    return _RitzPairs(values, vectors, residuals)


def _orthonormal(columns: Array) -> Array:
    return qr(columns, mode="economic")[0]
