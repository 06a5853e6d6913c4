"""Laplacian eigenvectors as features of the nodes."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from gsp._util.checks import check_count
from gsp._util.typing import Array
from gsp.graphs import Graph, components_of
from gsp.torch.operators._conversion import GraphLike, as_tensor_graph, count_nodes
from gsp.torch.operators._ritz import VECTORS, lowest_pairs
from gsp.torch.operators._tensor_graph import node_table


def positional_encoding(graph: GraphLike, k: int, *, n_nodes: int | None = None) -> Tensor:
    r"""Place each node by the k lowest non-trivial eigenvectors of its own component.

    .. math:: (I - D^{-1/2} W D^{-1/2}) \, v_j = \lambda_j v_j, \qquad \|v_j\| = 1

    The lowest eigenvectors of a whole graph only tell its components apart. Taken for each
    component, they describe every node, and a graph has the same encoding in any batch.

    Parameters
    ----------
    graph : TensorGraph, Graph, (2, entries) edge_index or sparse (n, n) Tensor
    k : int
        A component of m ≤ k nodes has m - 1 such vectors, and zeros in the other columns.
    n_nodes : int, optional
        For an ``edge_index`` whose last nodes have no edge.

    Returns
    -------
    (n, k) Tensor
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
    n_nodes = count_nodes(graph) if n_nodes is None else check_count("n_nodes", n_nodes)
    device = getattr(graph, "device", torch.device("cpu"))
    prepared = as_tensor_graph(graph, n_nodes, device)
    table = node_table(prepared, ("encoding", k), partial(_encoding, k=k))
    return torch.tensor(table, dtype=torch.get_default_dtype(), device=device)


def _encoding(graph: Graph, k: int) -> Array:
    if not graph.n_nodes:
        return np.zeros((0, k))
    table, _ = lowest_pairs(graph, k + 1, "k")
    vectors = np.nan_to_num(table[:, VECTORS, 1:])

    components = components_of(graph)
    grouped = vectors[components.order]
    highest = np.maximum.reduceat(grouped, components.starts)
    lowest = np.minimum.reduceat(grouped, components.starts)
    signs = np.where(highest >= -lowest, 1, -1)
    return vectors * signs[components.labels]
