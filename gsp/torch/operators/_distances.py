"""Squared distances between the points at the two ends of each edge."""

from functools import partial

import numpy as np
from torch import Tensor

from gsp._kernels import distances as kernels
from gsp._kernels.lanes import empty_like, pack, unpack
from gsp._kernels.products import read_only, unsigned
from gsp._util.typing import Array
from gsp.graphs import stored_adjacency
from gsp.torch.operators._autograd import Fused, either_form
from gsp.torch.operators._tensor_graph import TensorGraph, per_pattern


def squared_distances(graph: TensorGraph, points: Tensor) -> Tensor:
    """‖points[i] - points[j]‖² for each entry (i, j)."""
    return either_form(partial(_plain, graph), partial(_fused, graph), points)


def _plain(graph: TensorGraph, points: Tensor) -> Tensor:
    tail, head = graph.edge_index
    return (points.index_select(0, tail) - points.index_select(0, head)).square().sum(1)


def _fused(graph: TensorGraph, points: Array) -> Fused:
    indptr, indices = _compressed_rows(graph)
    packed = pack(points)
    squares = np.empty(len(indices), points.dtype)
    kernels.squared_distances(indptr, indices, packed, squares)

    def pullback(grad: Array) -> list[Array]:
        out = empty_like(packed)
        out.fill(0)
        kernels.add_distance_gradient(indptr, indices, read_only(grad), packed, out)
        return [unpack(out, points)]

    return squares, pullback


@per_pattern
def _compressed_rows(graph: TensorGraph) -> tuple[Array, Array]:
    matrix = stored_adjacency(graph.graph)
    return unsigned(matrix.indptr), unsigned(matrix.indices)
