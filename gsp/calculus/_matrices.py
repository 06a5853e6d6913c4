"""The linear operators, as sparse matrices."""

import numpy as np
import scipy.sparse as sp

from gsp._checks import ignoring_underflow
from gsp._typing import Normalization
from gsp.calculus._normalization import check_normalization, node_measure, node_scaling
from gsp.graphs import Graph, check_graph, entry_rows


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
    matrix, rows = check_graph(graph).adjacency.copy(), entry_rows(graph)
    sigma = node_scaling(graph, check_normalization(normalization))
    at_row, at_column = sigma[rows], sigma[matrix.indices]
    # One factor at a time cannot overflow, and this order gives [i, j] and [j, i] the same bits.
    matrix.data *= np.maximum(at_row, at_column)
    matrix.data *= np.minimum(at_row, at_column)
    matrix.data /= node_measure(graph, normalization)[rows]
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
    neighbours, rows = affinity(graph, normalization=normalization), entry_rows(graph)
    is_edge = rows != neighbours.indices
    neighbours.data *= is_edge
    # Summed without the loops, since subtracting a heavy loop from the degree would lose the rest.
    outflow = np.bincount(rows, is_edge * graph.adjacency.data, graph.n_nodes).astype(np.float64)
    if normalization != "none":
        np.divide(outflow, graph.degrees, out=outflow, where=outflow > 0)
    return sp.diags_array(outflow, format="csr") - neighbours
