"""Spectral clustering."""

import numpy as np

from gsp._util.checks import check_count, ignoring_underflow
from gsp._util.limits import warn
from gsp._util.typing import Array, Normalization, Rng
from gsp.calculus import check_normalization, check_solver_p, meaning_of, node_measure
from gsp.clustering._embedding import FEW, OUTLIER_REMEDY
from gsp.clustering._refinement import refined
from gsp.graphs import Graph, check_graph, component_labels, components_of, counted, node_index
from gsp.p_spectrum import bisect
from gsp.spectral import eigenpairs

_FAR = 1e4  # times the typical length: the square of more would cost k-means half its digits


@ignoring_underflow
def cluster(
    graph: Graph,
    k: int,
    *,
    p: float = 2,
    refine: bool = False,
    rng: Rng = 0,
    normalization: Normalization = "random_walk",
) -> Array:
    """Split the nodes into k clusters with few edges between them.

    At p = 2 this is k-means on the k lowest eigenvectors: by default Shi and Malik's normalised cut
    (2000). ``"none"`` relaxes the ratio cut, and ``"symmetric"`` scales rows to unit length, after
    Ng, Jordan and Weiss (2002).

    At other p it is recursive bisection at thresholds of second p-eigenvectors (Bühler and Hein,
    2009), which lowers the sum over clusters of cut / mass, with the masses of `cheeger_cut`. That
    takes longer, and near p = 1 it usually cuts less.

    With `refine`, those clusters and several partitions by METIS are each improved by moving nodes
    and groups of nodes, and the best is returned. Best means the lowest normalised cut, the sum
    over clusters of cut / volume, or under ``"none"`` the lowest ratio cut, of cut / size. It is
    never higher than without `refine`, nor than that of those partitions.

    With more than k components, none is split: the k - 1 largest get a cluster each, the rest share
    the last, and a warning says so. One also names a cluster of only a few outliers.

    Parameters
    ----------
    graph : Graph
    k : int
        The number of clusters.
    p : float
        The exponent of the Laplacian, from 1 to 10.
    refine : bool
        Lower the cut by local search.
    rng : int or Generator
        For the starts of k-means, of the searches for p-eigenvectors, and of the refinement.
    normalization : {"symmetric", "none", "random_walk"}

    Returns
    -------
    (n,) ndarray of int
        Clusters are numbered in the order of their first node.

    Examples
    --------
    >>> triangles = gsp.Graph.from_edges([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (3, 5)])
    >>> gsp.cluster(triangles, 2)
    array([0, 0, 0, 1, 1, 1])
    >>> np.bincount(gsp.cluster(gsp.graphs.ring(60), 4, refine=True))
    array([15, 15, 15, 15])
    """
    n = check_graph(graph).n_nodes
    if check_count("k", k, least=1) > n:
        raise ValueError(f"k must be at most the number of nodes, {n}; got {k}.")
    p = check_solver_p(p)
    normalization, rng = check_normalization(normalization), np.random.default_rng(rng)
    components = len(components_of(graph).sizes)
    if components > k:
        warn(
            f"The graph has {components:,} components, more than k={k}, so the clusters only group "
            "them. Raise k, or cluster graph.largest_component().",
            UserWarning,
        )
    if components >= k:
        return _numbered(np.minimum(component_labels(graph), k - 1))
    if p == 2:
        labels = _numbered(_spectral_clusters(graph, k, normalization, rng))
    else:
        labels = _numbered(bisect(graph, k, p, normalization, rng))
    if refine:
        labels = _numbered(refined(graph, labels, normalization, rng))
    _warn_of_outliers(graph, labels)
    return labels


def _spectral_clusters(
    graph: Graph, k: int, normalization: Normalization, rng: np.random.Generator
) -> Array:
    """k-means within each component, which gets as many clusters as it has eigenvectors."""
    vectors = eigenpairs(graph, k, normalization=normalization).vectors
    components = component_labels(graph)
    weights = node_measure(graph, normalization)
    owners = components[np.abs(vectors).argmax(axis=0)]
    labels = components * k
    for component in np.flatnonzero(np.bincount(owners) > 1):
        rows = components == component
        points = vectors[np.ix_(rows, owners == component)]
        if meaning_of(normalization).scales_by_degree:
            points /= np.hypot.reduce(points, axis=1, keepdims=True)
        labels[rows] += _k_means(points, weights[rows], points.shape[1], rng)
    return labels


def _warn_of_outliers(graph: Graph, labels: Array) -> None:
    """Say so if clusters were spent on a few nodes that hang loosely from their component."""
    components = components_of(graph)
    sizes = np.bincount(labels)
    _, first_rows = np.unique(labels, return_index=True)
    homes = components.labels[first_rows]
    even_sizes = components.sizes[homes] / np.bincount(homes)[homes]
    tiny = sizes <= FEW * even_sizes
    if tiny.any():
        warn(
            f"{counted(int(tiny.sum()), 'cluster')} of the {len(sizes)} went to a few outliers, "
            f"{node_index(graph).name(tiny[labels])}. {OUTLIER_REMEDY}",
            UserWarning,
        )


def _k_means(points: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """Weighted k-means, for points whose coordinates may be on very different scales.

    An eigenvector that lives on a few light nodes is huge there, and scikit-learn's squared
    distances would lose all the others beside it. Far points are therefore drawn in, and made
    heavier to the same effect on the sum of squares: they still get a cluster of their own.
    """
    from sklearn.cluster import KMeans

    weights = weights / weights.max()
    lengths = np.hypot.reduce(points, axis=1)
    typical = np.hypot.reduce(np.sqrt(weights) * lengths) / np.sqrt(weights.sum())
    excess = np.maximum(lengths / (_FAR * typical), 1)
    model = KMeans(k, n_init=10, random_state=int(rng.integers(2**31)))
    drawn_in = points / excess[:, None] / typical
    return model.fit_predict(drawn_in, sample_weight=(np.sqrt(weights) * excess) ** 2)


def _numbered(labels: Array) -> Array:
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
