"""Filtering by the full eigendecomposition of each connected component."""

from collections.abc import Sequence

import numpy as np

from gsp._limits import check_memory
from gsp._typing import Array, Normalization
from gsp.calculus import laplacian
from gsp.graphs import Graph, components_of, per_graph
from gsp.spectral import Batch, Response, component_pairs, gains

_SMALL_NODES = 5000  # a dense eigendecomposition of this size takes some seconds


def is_small(graph: Graph) -> bool:
    """Whether the decomposition is no more work than that of one small component, and a bit."""
    return bool(np.sum(_sizes(graph) ** 3) <= 1.001 * _SMALL_NODES**3)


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


def _sizes(graph: Graph) -> Array:
    return components_of(graph).sizes.astype(float)
