"""Laplacian eigenmaps."""

import numpy as np

from gsp._checks import check_count, ignoring_underflow
from gsp._limits import warn
from gsp._typing import Array, Normalization
from gsp.calculus import node_measure, node_scaling
from gsp.graphs import Graph, check_graph, components_of, counted, node_index
from gsp.spectral import eigenpairs

FEW = 0.01  # of the nodes that a cluster or a coordinate should be about
OUTLIER_REMEDY = (
    "Drop those nodes, or attach them more firmly: for points, with "
    'Graph.from_points(sigma="local") or a larger k.'
)

_NO_SPREAD = 1e-4  # of a coordinate's unit variance: nodes that share less lie at one point


@ignoring_underflow
def embed(graph: Graph, dim: int, *, normalization: Normalization = "random_walk") -> Array:
    """Place the nodes so that neighbours are close: Belkin and Niyogi's Laplacian eigenmaps (2003).

    The coordinates are eigenvectors 2 … dim + 1, which by default solve (D - W) v = λ D v. With c
    components, the first c - 1 only tell those apart, and a warning says so. One also names
    outliers that take a coordinate for themselves. For a cloud of points that thins out, build the
    graph with ``sigma="local"``, or a few far points will stretch the picture.

    Parameters
    ----------
    graph : Graph
    dim : int
        Less than the number of nodes.
    normalization : {"symmetric", "none", "random_walk"}

    Returns
    -------
    (n, dim) ndarray

    Examples
    --------
    >>> gsp.embed(gsp.graphs.path(4), 1).ravel()
    array([ 0.5774,  0.2887, -0.2887, -0.5774])
    """
    n = check_graph(graph).n_nodes
    if check_count("dim", dim, least=1) >= n:
        raise ValueError(f"dim must be less than the number of nodes, {n}; got {dim}.")
    spectrum = eigenpairs(graph, dim + 1, normalization=normalization)
    vectors = spectrum.vectors.copy()
    components = len(components_of(graph).sizes)
    if components > 1:
        warn(
            f"The graph has {components:,} components, and {min(components - 1, dim)} of the {dim} "
            "coordinates only tell them apart. Embed each of graph.components() on its own.",
            UserWarning,
        )
        # Mix the null vectors, so that the one to drop is the trivial one of the whole graph.
        trivial = spectrum.transform(1 / node_scaling(graph, normalization))[:components]
        rotation = np.linalg.qr(trivial[:, None], mode="complete").Q
        vectors[:, :components] = vectors[:, :components] @ rotation
    _warn_if_localised(graph, vectors[:, components:], normalization)
    return vectors[:, 1:]


def _warn_if_localised(graph: Graph, vectors: Array, normalization: Normalization) -> None:
    """Say so if eigenvectors live on a few nodes of their component, and so place no others."""
    components = components_of(graph)
    measure = node_measure(graph, normalization)
    outliers = np.zeros(graph.n_nodes, bool)
    n_localised = 0
    for vector in vectors.T:
        shares = (np.sqrt(measure) * vector) ** 2
        rows = np.flatnonzero(components.labels == components.labels[shares.argmax()])
        largest_first = rows[np.argsort(-shares[rows])]
        few, others = np.split(largest_first, [int(FEW * len(rows))])
        mean = np.average(vector[others], weights=measure[others])
        if few.size and measure[others] @ (vector[others] - mean) ** 2 < _NO_SPREAD:
            outliers[few[shares[few] > FEW * shares.max()]] = True
            n_localised += 1
    if n_localised:
        warn(
            f"{counted(n_localised, 'coordinate')} of the embedding went to a few outliers, "
            f"{node_index(graph).name(outliers)}. {OUTLIER_REMEDY}",
            UserWarning,
        )
