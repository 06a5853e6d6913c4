"""The Laplacian in the form that iterations want: symmetric, and ordered for the cache."""

import numpy as np

from gsp._linalg import Reordered, reordered
from gsp._util.typing import Normalization
from gsp.calculus import Operator, SparseMinusRankTwo, matrix_of
from gsp.graphs import Graph, per_domain

DENSE_EIGH_NODES = 300  # up to here, a dense eigensolver is quicker than any iteration


@per_domain
def reordered_laplacian(graph: Graph | Operator, form: Normalization) -> Reordered:
    """A symmetric form, prepared for many products. One with teleportation stays as it is."""
    matrix = matrix_of(graph, form)
    if isinstance(matrix, SparseMinusRankTwo):
        return Reordered(matrix, np.arange(graph.n_nodes))
    return reordered(matrix)
