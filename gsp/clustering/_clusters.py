"""Spectral clustering."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import check_count, ignoring_underflow
from gsp._util.limits import warn
from gsp._util.typing import Array, Normalization, Rng
from gsp.calculus import Operator, check_normalization, check_solver_p, meaning_of, node_measure
from gsp.clustering._embedding import without_tiny_components
from gsp.cuts import refined
from gsp.graphs import (
    Graph,
    check_graph,
    component_labels,
    components_of,
    entry_rows,
    neighbour_counts,
    stored_adjacency,
)
from gsp.p_spectrum import bisect
from gsp.spectral import eigenpairs

_FAR = 1e4  # times the typical norm. Beyond it, squared distances lose half their digits
_PRIOR_EDGES = 30  # cut edges that `penalised_cut` adds to each cluster
_REGULARISATION = 1 / 4  # of the mean degree. At 1, clusters of unequal size are missed
_SMALL_CLUSTER = 1 / 4  # of the mean size
_LOW_DEGREE = 0.01  # of the mean


@ignoring_underflow
def cluster(
    graph: Graph,
    k: int,
    *,
    p: float = 2,
    refine: bool = True,
    rng: Rng = 0,
    normalization: Normalization = "random_walk",
) -> Array:
    """Split the nodes into k clusters with few edges between them.

    The aim is a low normalised cut, the sum over clusters of cut / volume, or under ``"none"`` a
    low ratio cut, of cut / size. At p = 2 the search starts from k-means on the k lowest
    eigenvectors (Shi and Malik, 2000), whose rows ``"symmetric"`` scales to unit length (Ng, Jordan
    and Weiss, 2002). At other p it starts from recursive bisection at thresholds of second
    p-eigenvectors (Bühler and Hein, 2009). That start and several partitions by METIS are then
    improved by moving nodes and groups of nodes.

    In a sparse network the lowest normalised cut often just trims a few dangling branches. Clusters
    from regularised degrees (Qin and Rohe, 2013) are then tried too. They are kept if their cut is
    lower when 30 cut edges are added to every cluster, which penalises small ones.

    Tiny components join the largest cluster. If more than k components remain, none is split: the
    k - 1 largest get a cluster each, the rest share the last, and a warning says so.

    Parameters
    ----------
    graph : Graph
    k : int
        The number of clusters.
    p : float
        The exponent of the Laplacian, from 1 to 10.
    refine : bool
        If False, skip the improvement. That is the textbook method, which is quicker and cuts more.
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
    >>> np.bincount(gsp.cluster(gsp.graphs.ring(60), 4))
    array([15, 15, 15, 15])
    """
    n = check_graph(graph).n_nodes
    if check_count("k", k, least=1) > n:
        raise ValueError(f"k must be at most the number of nodes, {n}; got {k}.")
    normalization, rng = check_normalization(normalization), np.random.default_rng(rng)
    return search_clusters(graph, k, p, normalization, rng, least_fall=0 if refine else None)


def search_clusters(
    graph: Graph,
    k: int,
    p: float,
    normalization: Normalization,
    rng: np.random.Generator,
    least_fall: float | None,
) -> Array:
    """As `cluster`, but keep the refinement only if it lowers `penalised_cut` by `least_fall`.

    That is a fraction of the cut. 0 always keeps the refinement, and None skips it.
    """
    p = check_solver_p(p)
    main, rows = without_tiny_components(graph, k)
    main_labels = _start(main, k, p, normalization, rng)
    if least_fall is not None and len(components_of(main).sizes) < k:
        better = _improved(main, main_labels, normalization, rng)
        fall = 1 - penalised_cut(main, better) / penalised_cut(main, main_labels)
        if not least_fall or fall >= least_fall:
            main_labels = better
    labels = np.full(graph.n_nodes, np.bincount(main_labels).argmax())
    labels[rows] = main_labels
    if len(components_of(graph).sizes) == k:  # a small clique is a better cluster than half of one
        labels = min(labels, component_labels(graph), key=partial(penalised_cut, graph))
    return _numbered(labels)


def penalised_cut(graph: Graph, labels: Array) -> float:
    """The normalised cut, as if each cluster had `_PRIOR_EDGES` more edges that leave it.

    A set with few edges can have a low cut by chance. The extra edges make such a set cost nearly
    1, the most that a cluster can, and hardly change the cost of a large one.
    """
    weights = stored_adjacency(graph)
    own, other = labels[entry_rows(graph)], labels[weights.indices]
    n_clusters = labels.max() + 1
    counts = np.bincount(own, minlength=n_clusters)
    volumes = np.bincount(own, weights.data, n_clusters)
    cuts = np.bincount(own, weights.data * (own != other), n_clusters)
    leaving = counts * np.divide(cuts, volumes, out=np.zeros(n_clusters), where=volumes > 0)
    return float(np.sum((leaving + _PRIOR_EDGES) / (counts + _PRIOR_EDGES)))


def _start(
    graph: Graph, k: int, p: float, normalization: Normalization, rng: np.random.Generator
) -> Array:
    """The textbook clusters, from eigenvectors or p-eigenvectors."""
    n_components = len(components_of(graph).sizes)
    if n_components > k:
        warn(
            f"The graph has {n_components:,} components, more than k={k}, so the clusters only "
            "group them. Raise k, or cluster graph.largest_component().",
            UserWarning,
        )
    if n_components >= k:
        return np.minimum(component_labels(graph), k - 1)
    if p == 2:
        return _numbered(_spectral_clusters(graph, k, normalization, rng))
    return _numbered(bisect(graph, k, p, normalization, rng))


def _improved(
    graph: Graph, labels: Array, normalization: Normalization, rng: np.random.Generator
) -> Array:
    """Lower the cut. If that may only have trimmed branches, try regularised degrees too."""
    labels = refined(graph, labels, normalization, rng)
    if normalization == "none" or not _may_have_trimmed_branches(graph, labels):
        return labels
    rival = _regularised_clusters(graph, labels, rng)
    candidates = labels, rival, refined(graph, rival, normalization, rng)
    return min(candidates, key=partial(penalised_cut, graph))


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
            points = _on_unit_sphere(points)
        labels[rows] += _k_means(points, weights[rows], points.shape[1], rng)
    return labels


def _may_have_trimmed_branches(graph: Graph, labels: Array) -> bool:
    """Whether a small cluster has weakly attached nodes, which meshes and point clouds lack."""
    sizes = np.bincount(labels)
    in_small_cluster = sizes[labels] < _SMALL_CLUSTER * sizes.mean()
    is_weak = (neighbour_counts(graph) <= 2) | (graph.degrees < _LOW_DEGREE * graph.degrees.mean())
    return bool((in_small_cluster & is_weak).any())


def _regularised_clusters(graph: Graph, labels: Array, rng: np.random.Generator) -> Array:
    """Cluster each component anew, into as many clusters, with a constant added to the degrees."""
    labels = labels.copy()
    for rows in components_of(graph).rows():
        names = np.unique(labels[rows])
        if len(names) > 1:
            weights = stored_adjacency(graph)[rows][:, rows]
            degrees = graph.degrees[rows] + _REGULARISATION * graph.degrees[rows].mean()
            operator = Operator(sp.diags_array(degrees) - weights, mass=degrees)
            points = _on_unit_sphere(eigenpairs(operator, len(names)).vectors)
            labels[rows] = names[_k_means(points, np.ones(len(rows)), len(names), rng)]
    return labels


def _on_unit_sphere(points: Array) -> Array:
    lengths = np.hypot.reduce(points, axis=1, keepdims=True)
    return np.divide(points, lengths, out=np.zeros(points.shape), where=lengths > 0)


def _k_means(points: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """Weighted k-means, for points whose coordinates may be on very different scales.

    An eigenvector that lives on a few nodes of tiny degree is huge there, and rounding in
    scikit-learn's squared distances would hide all other points. So far points are moved inwards,
    and given more weight, which leaves their share of the sum of squares as it was.
    """
    from sklearn.cluster import KMeans

    weights = weights / weights.max()
    lengths = np.hypot.reduce(points, axis=1)
    typical = np.hypot.reduce(np.sqrt(weights) * lengths) / np.sqrt(weights.sum())
    excess = np.maximum(lengths / (_FAR * typical), 1)
    model = KMeans(k, n_init=10, random_state=int(rng.integers(2**31)))
    shrunk = points / excess[:, None] / typical
    return model.fit_predict(shrunk, sample_weight=(np.sqrt(weights) * excess) ** 2)


def _numbered(labels: Array) -> Array:
    """Renumber the clusters from 0, in the order of their first node."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
