"""The Laplacian in the form that iterations want: symmetric, and ordered for the cache."""

from gsp._linalg import Reordered, reordered
from gsp._typing import Normalization
from gsp.calculus import laplacian
from gsp.graphs import Graph, per_graph

DENSE_EIGH_NODES = 300  # up to here, a dense eigensolver is quicker than any iteration


@per_graph
def reordered_laplacian(graph: Graph, form: Normalization) -> Reordered:
    """The Laplacian of a `symmetric_form`, prepared for many products."""
    return reordered(laplacian(graph, normalization=form))
