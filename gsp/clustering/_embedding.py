"""Laplacian eigenmaps."""

import numpy as np

from gsp._checks import check_count
from gsp._limits import warn
from gsp._typing import Array, Normalization
from gsp.calculus import node_scaling
from gsp.graphs import Graph, check_graph, components_of
from gsp.spectral import eigenpairs


def embed(graph: Graph, dim: int, *, normalization: Normalization = "random_walk") -> Array:
    """Place the nodes so that neighbours are close: Belkin and Niyogi's Laplacian eigenmaps (2003).

    The coordinates are eigenvectors 2 … dim + 1, which by default solve (D - W) v = λ D v. With c
    components, the first c - 1 only tell those apart, and a warning says so.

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
    return vectors[:, 1:]
