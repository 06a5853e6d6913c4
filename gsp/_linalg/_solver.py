"""The one entry for solving Laplacian systems. It takes the cheapest method for the accuracy."""

from contextlib import suppress

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg

from gsp._linalg._cholesky import DenseFactorError, factorize
from gsp._linalg._elimination import approximate_inverse
from gsp._linalg._krylov import LinearMap
from gsp._linalg._orderings import is_narrow, local_order
from gsp._linalg._patterns import on_kernels, permuted
from gsp._linalg._system import LaplacianSystem
from gsp._typing import Array

EXACT = 0.0  # the rtol that only a factor meets
ROUGH = 1.0  # the rtol of a preconditioner, which need be right only within a small factor
FACTOR_ROUNDING = 1e-13  # a factor subtracts nothing, so its errors only add up, and at random

_FEW_COLUMNS = 100  # for more, a factor is worth trying on any graph
_MOST_ITERATIONS = 20_000


def laplacian_solver(system: LaplacianSystem, rtol: float, *, columns: int = 1) -> LinearMap:
    """Prepare to solve (L + diag(ground)) x = b, for any (n,) or (n, channels) array b.

    =========  ==================================================================================
    rtol       The method
    =========  ==================================================================================
    `ROUGH`    Approximate elimination: a fixed linear map, for use inside an iteration. Here the
               ground may be infinite, which fixes a node at 0, or zero on a whole component.
    `EXACT`    A Cholesky factor, or a `DenseFactorError` if that would not fit. The error at each
               node is within `FACTOR_ROUNDING` of that node's solution for |b|.
    between    A factor if that pays for so many `columns` in all, or else conjugate gradients.
               The caller must judge the result.
    =========  ==================================================================================
    """
    if rtol == ROUGH:
        return approximate_inverse(system)
    matrix = system.matrix()
    if rtol == EXACT and is_narrow(matrix):  # the nodes are in a good order already
        return factorize(matrix, system.ground)
    order = local_order(matrix)
    position = np.argsort(order)
    solve = _factor_or_iteration(permuted(matrix, order), system.ground[order], rtol, columns)
    return lambda b: solve(b[order])[position]


def _factor_or_iteration(
    matrix: sp.csr_array, ground: Array, rtol: float, columns: int
) -> LinearMap:
    if rtol == EXACT:
        return factorize(matrix, ground)
    if columns > _FEW_COLUMNS or is_narrow(matrix):
        with suppress(DenseFactorError):
            return factorize(matrix, ground)
    return _jacobi_iteration(matrix, rtol)


def _jacobi_iteration(matrix: sp.csr_array, rtol: float) -> LinearMap:
    """Conjugate gradients on the matrix scaled to a unit diagonal, a column at a time."""
    scaling = sp.diags_array(matrix.diagonal() ** -0.5)
    scaled = on_kernels(scaling @ matrix @ scaling)
    operator = LinearOperator(matrix.shape, scaled.__matmul__, dtype=float)

    def solve(b: Array) -> Array:
        columns = (scaling @ b).reshape(len(b), -1).T
        solutions = [cg(operator, c, rtol=rtol, maxiter=_MOST_ITERATIONS)[0] for c in columns]
        return (scaling @ np.column_stack(solutions)).reshape(b.shape)

    return solve
