"""The linear operators, as sparse matrices."""

import numpy as np
import scipy.sparse as sp

from gsp._kernels.laplacian import assemble
from gsp._linalg import on_kernels
from gsp._util.checks import ignoring_underflow
from gsp._util.typing import Array, Normalization
from gsp.calculus._normalization import (
    check_normalization,
    node_measure,
    node_scaling,
    safe_degrees,
)
from gsp.graphs import Graph, check_graph, entry_rows, stored_adjacency


@ignoring_underflow
def affinity(graph: Graph, *, normalization: Normalization = "symmetric") -> sp.csr_array:
    """Return the affinity matrix S = D^(-1/2) W D^(-1/2).

    Parameters
    ----------
    graph : Graph
    normalization : {"symmetric", "none", "random_walk"}
        The other two give W and D⁻¹W.

    Returns
    -------
    (n, n) csr_array
        An isolated node has a zero row.

    Examples
    --------
    >>> gsp.affinity(gsp.Graph([[3, 1], [1, 0]])).toarray()
    array([[0.75, 0.5 ],
           [0.5 , 0.  ]])
    """
    adjacency = check_graph(graph).adjacency
    matrix = scaled(adjacency, node_scaling(graph, check_normalization(normalization)))
    matrix.data /= node_measure(graph, normalization)[entry_rows(graph)]
    return matrix


@ignoring_underflow
def laplacian(graph: Graph, *, normalization: Normalization = "symmetric") -> sp.csr_array:
    """Return the graph Laplacian L = I - D^(-1/2) W D^(-1/2), which is Δ_p at p = 2.

    Parameters
    ----------
    graph : Graph
    normalization : {"symmetric", "none", "random_walk"}
        The other two give D - W and I - D⁻¹W.

    Returns
    -------
    (n, n) csr_array
        A self-loop counts once in the degree. An isolated node has a zero row, so that each
        component has one zero eigenvalue.

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2)])
    >>> gsp.laplacian(path, normalization="none").toarray()
    array([[ 1., -1.,  0.],
           [-1.,  2., -1.],
           [ 0., -1.,  1.]])
    """
    weights, n = stored_adjacency(check_graph(graph)), graph.n_nodes
    sigma, nu = node_scaling(graph, normalization), node_measure(graph, normalization)
    divisors = nu if normalization == "none" else safe_degrees(graph)
    room = weights.nnz + n
    index = np.int32 if room < 2**31 else np.int64
    indptr, indices, data = np.empty(n + 1, index), np.empty(room, index), np.empty(room)
    assemble(on_kernels(weights), sigma, nu, divisors, (indptr, indices, data))
    return sp.csr_array((data[: indptr[-1]], indices[: indptr[-1]], indptr), shape=(n, n))


def scaled(matrix: sp.csr_array, factors: Array) -> sp.csr_array:
    """F A F, for F = diag(factors) and a symmetric A."""
    result = matrix.copy()
    at_row, at_column = np.repeat(factors, np.diff(matrix.indptr)), factors[matrix.indices]
    # One factor at a time cannot overflow, and this order gives [i, j] and [j, i] the same bits.
    result.data *= np.maximum(at_row, at_column)
    result.data *= np.minimum(at_row, at_column)
    return result


def signed_laplacian(weights: sp.csr_array) -> sp.csr_array:
    """diag(|W| 1) - W, for symmetric weights of any sign with an empty diagonal."""
    return sp.diags_array(abs(weights).sum(axis=1), format="csr") - weights
