"""Linear answers for small connected graphs, in so many digits that no node is lost to rounding."""

import mpmath
import numpy as np

_DIGITS = 250


def _laplacian(graph):
    weights = mpmath.matrix(graph.adjacency.toarray().tolist())
    degrees = [mpmath.fsum(weights[i, :]) for i in range(graph.n_nodes)]
    return mpmath.diag(degrees) - weights, degrees


def _floats(matrix):
    return np.array(matrix.tolist(), dtype=float)


def _eigenpairs(graph, normalization):
    """The eigenvalues, orthonormal vectors of the symmetric form, and √ν."""
    matrix, degrees = _laplacian(graph)
    roots = [mpmath.sqrt(d) for d in degrees]
    if normalization != "none":
        scaling = mpmath.diag([1 / root for root in roots])
        matrix = scaling * matrix * scaling
    values, vectors = mpmath.eigsy(matrix)
    values[0] = 0
    return values, vectors, roots if normalization == "random_walk" else [1] * len(roots)


@mpmath.workdps(_DIGITS)
def eigenvalues(graph, normalization):
    return _floats(_eigenpairs(graph, normalization)[0]).ravel()


@mpmath.workdps(_DIGITS)
def filter_matrices(graph, responses, normalization):
    """g(L) for each of some functions of an mpmath number."""
    values, vectors, roots = _eigenpairs(graph, normalization)
    right = vectors.T * mpmath.diag(roots)
    left = mpmath.diag([1 / mpmath.mpf(root) for root in roots]) * vectors
    return [_floats(left * mpmath.diag([g(value) for value in values]) * right) for g in responses]


@mpmath.workdps(_DIGITS)
def resistances(graph):
    n, (matrix, _) = graph.n_nodes, _laplacian(graph)
    matrix[0, 0] *= 2  # a link to the ground, through which no current flows
    green = matrix**-1
    return np.array(
        [[green[i, i] + green[j, j] - 2 * green[i, j] for j in range(n)] for i in range(n)], float
    )
