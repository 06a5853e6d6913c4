"""All eigenpairs of a small Laplacian, each eigenvalue to its own relative accuracy.

An ordinary eigensolver errs by about eps · λ_max in every eigenvalue, which is everything if the
weights span sixteen decades. But the weights determine even the least eigenvalue to full precision
(Demmel and Koev, 2004). Elimination that never subtracts gives A = G Gᵀ, where G is a
well-conditioned matrix with scaled columns, and Jacobi's method finds the singular values of such a
matrix to high relative accuracy (Drmač and Veselić, 2008).
"""

import numpy as np
from scipy.linalg.lapack import dgejsv

from gsp._linalg._system import centred
from gsp._util.typing import Array


def graded_eigenpairs(matrix: Array, null: Array) -> tuple[Array, Array]:
    """The n - 1 positive eigenvalues of a connected, scaled Laplacian, ascending, with vectors.

    `null` is its null vector. Only the entries off the diagonal are read.
    """
    null = centred(null)
    weights = -matrix * null[:, None] * null
    np.fill_diagonal(weights, 0)
    factor = _pivoted_factor(weights, null)
    # joba=2: rows and columns may both be badly scaled. jobv=3: no right vectors are wanted.
    singular_values, vectors, _, scales, _, failure = dgejsv(factor, joba=2, jobv=3, jobr=0, jobp=0)
    if failure:
        raise np.linalg.LinAlgError("Jacobi's method for the eigenvalues did not converge.")
    values = (singular_values * (scales[0] / scales[1])) ** 2
    return values[::-1], vectors[:, ::-1]


def _pivoted_factor(weights: Array, null: Array) -> Array:
    """G, by eliminating the node with the largest pivot at each step. `weights` is used up.

    Eliminating a node joins its neighbours. The pivot is the sum of the node's remaining weights,
    so nothing is subtracted (Grassmann, Taksar and Heyman, 1985).
    """
    n = len(null)
    factor = np.zeros((n, n - 1), order="F")
    for step in range(n - 1):
        degrees = weights.sum(axis=1)
        node = np.argmax(np.sqrt(degrees) / null)
        root = np.sqrt(degrees[node])
        neighbours = np.flatnonzero(weights[node])
        column = weights[node, neighbours] / root
        factor[node, step] = root
        factor[neighbours, step] = -column
        weights[np.ix_(neighbours, neighbours)] += np.outer(column, column)
        weights[neighbours, neighbours] = 0
        weights[node] = 0
        weights[:, node] = 0
    return factor / null[:, None]
