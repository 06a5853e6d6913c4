"""Laplacian eigenvectors as features of the nodes."""

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.linalg.lapack import dsyev
from torch import Tensor

from gsp._kernels.small_graphs import copy_signed, shift_laplacian
from gsp._linalg import permuted, rows_of_entries
from gsp._util.checks import check_count
from gsp._util.limits import check_memory
from gsp._util.typing import Array
from gsp.graphs import Graph, components_of, stored_adjacency, unchecked_graph
from gsp.spectral import eigenpairs
from gsp.torch.operators._conversion import arcs_of, as_tensor_graph, count_nodes
from gsp.torch.operators._tensor_graph import TensorGraph, node_table

_DENSE_NODES = 64  # up to here, one call of LAPACK is quicker than the core's preparations
_LEAST_FREQUENCY = 1e-8  # a second eigenvalue below it may be that of a second component


def positional_encoding(graph: Any, k: int, *, n_nodes: int | None = None) -> Any:
    r"""Place each node by the k lowest non-trivial eigenvectors of its own component.

    .. math:: (I - D^{-1/2} W D^{-1/2}) \, v_j = \lambda_j v_j, \qquad \|v_j\| = 1

    The lowest eigenvectors of a whole graph only tell its components apart. Taken for each
    component, they describe every node, and a graph has the same encoding in any batch.

    Parameters
    ----------
    graph : TensorGraph, Graph, (2, entries) edge_index, sparse (n, n) Tensor or Data
        Or a list of them, or a ``Dataset`` of PyTorch Geometric.
    k : int
        A component of m ≤ k nodes has m - 1 such vectors, and zeros in the other columns.
    n_nodes : int, optional
        For an ``edge_index`` whose last nodes have no edge.

    Returns
    -------
    (n, k) Tensor, or a list with one for each graph
        In torch's default precision, on the graph's device. Each vector's largest entry is
        positive. That sign means nothing, so models are often trained with random flips of it.

    Examples
    --------
    >>> from gsp.torch import positional_encoding
    >>> graph = gsp.Graph.from_edges([(0, 1), (1, 2), (3, 4)])
    >>> positional_encoding(graph, 2).abs().round(decimals=4)
    tensor([[0.7071, 0.5000],
            [0.0000, 0.7071],
            [0.7071, 0.5000],
            [0.7071, 0.0000],
            [0.7071, 0.0000]])
    """
    k = check_count("k", k, least=1)
    is_dataset = isinstance(graph, torch.utils.data.Dataset)
    if is_dataset or isinstance(graph, list | tuple):
        return [_encode(each, k, n_nodes) for each in graph]
    return _encode(graph, k, n_nodes)


def _encode(graph: Any, k: int, n_nodes: int | None) -> Tensor:
    n = count_nodes(graph) if n_nodes is None else check_count("n_nodes", n_nodes)
    table = None
    if isinstance(graph, Graph | TensorGraph):
        device = getattr(graph, "device", torch.device("cpu"))
    else:
        edge_index, weights = arcs_of(graph, n)
        device = edge_index.device
        if 1 < n <= _DENSE_NODES and weights is None:
            table = _of_molecule(edge_index.numpy(force=True), n, k)
    if table is None:
        prepared = as_tensor_graph(graph, n, device)
        table = node_table(prepared, ("encoding", k), partial(_by_component, k=k)).copy()
    return torch.from_numpy(table).to(device, torch.get_default_dtype())


def _of_molecule(arcs: Array, n: int, k: int) -> Array | None:
    """The encoding of a small graph without a `Graph`, or None unless it is valid and connected."""
    try:
        counts = np.bincount(np.ravel_multi_index(arcs, (n, n)), minlength=n * n)
    except (TypeError, ValueError):  # the conversion will name the fault
        return None
    matrix = counts.reshape(n, n).astype(np.float64)
    if not shift_laplacian(matrix):
        return None
    values, vectors, _ = dsyev(matrix)
    return _signed_and_padded(vectors, k) if values[0] + 1 > _LEAST_FREQUENCY else None


def _by_component(graph: Graph, k: int) -> Array:
    check_memory(16 * graph.n_nodes * k, "The encoding", "Lower k.")
    table, components = np.zeros((graph.n_nodes, k)), components_of(graph)
    blocks = permuted(stored_adjacency(graph), components.order)
    rows = rows_of_entries(blocks.indptr)
    for span in components.spans():
        nodes = components.order[span]
        if len(nodes) > _DENSE_NODES:
            spectrum = eigenpairs(unchecked_graph(blocks[span, span]), min(k + 1, len(nodes)))
            table[nodes] = _signed_and_padded(np.asfortranarray(spectrum.vectors[:, 1:]), k)
        elif len(nodes) > 1:
            entries = slice(blocks.indptr[span.start], blocks.indptr[span.stop])
            weights = np.zeros((len(nodes), len(nodes)))
            ends = rows[entries] - span.start, blocks.indices[entries] - span.start
            weights[ends] = blocks.data[entries]
            shift_laplacian(weights)
            table[nodes] = _signed_and_padded(dsyev(weights)[1], k)
    return table


def _signed_and_padded(vectors: Array, k: int) -> Array:
    table = np.zeros((len(vectors), k))
    copy_signed(vectors, min(k, len(vectors) - 1), table)
    return table
