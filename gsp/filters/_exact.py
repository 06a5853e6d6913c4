"""Filtering by the full eigendecomposition of each connected component."""

from collections.abc import Sequence

import numpy as np

from gsp._limits import check_memory
from gsp._typing import Array, Normalization
from gsp.calculus import laplacian
from gsp.graphs._graph import Graph, component_labels, per_graph
from gsp.spectral._eigenpairs import Batch, component_pairs
from gsp.spectral._spectrum import Response, gains

SMALL_NODES = 5000


def is_small(graph: Graph) -> bool:
    """Whether the decomposition is no more work than that of one small component."""
    return bool(np.sum(_sizes(graph) ** 3) <= 1.001 * SMALL_NODES**3)


def cost(graph: Graph, products: int) -> float:
    """Rough nanoseconds for the decomposition, and for so many products with its vectors."""
    sizes = _sizes(graph)
    return float(np.sum(sizes**2 * (0.15 * sizes + 100 + 0.05 * products)))


def analyse(graph: Graph, form: Normalization, bank: Sequence[Response], x: Array) -> Array:
    """Each response applied to an (n, channels) signal: (responses, n, channels)."""
    batches, out = _decomposition(graph, form), np.empty((len(bank), *x.shape))
    for rows, values, vectors in batches:
        coefficients = vectors.mT @ x[rows]
        for band, response in zip(out, bank, strict=True):
            band[rows] = vectors @ (gains(response, values)[:, :, None] * coefficients)
    return out


def diagonal(graph: Graph, form: Normalization, bank: Sequence[Response]) -> Array:
    """The diagonal of each filter: (responses, n)."""
    out = np.empty((graph.n_nodes, len(bank)))
    for rows, values, vectors in _decomposition(graph, form):
        out[rows] = vectors**2 @ np.stack([gains(response, values) for response in bank], axis=-1)
    return out.T


@per_graph
def _decomposition(graph: Graph, form: Normalization) -> list[Batch]:
    advice = 'Use method="auto", which needs no eigenvectors.'
    check_memory(40 * np.sum(_sizes(graph) ** 2), "The full spectrum", advice)
    return list(component_pairs(graph, laplacian(graph, normalization=form), form, graph.n_nodes))


@per_graph
def _sizes(graph: Graph) -> Array:
    return np.bincount(component_labels(graph)).astype(float)
