"""Laplacian eigenmaps."""

from typing import TypeVar

import numpy as np

from gsp._util.checks import check_count, ignoring_underflow
from gsp._util.limits import warn
from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator, form_of, root_masses
from gsp.graphs import (
    Graph,
    check_domain,
    components_of,
    domain_index,
    stored_adjacency,
    with_components,
)
from gsp.spectral import Spectrum, eigenpairs

_Domain = TypeVar("_Domain", bound=Graph | Operator)

_FEW = 0.01  # the fraction of the nodes that counts as only a few
_FEW_EDGES = 50
_NO_SPREAD = 1e-3  # nodes with less of a coordinate's unit variance count as one point
_NO_SIGN = 1e-6  # of a vector's largest entry: rounding errors below this are no change of sign
_MOST_SKIPPED = 64  # eigenvectors that belong to outliers


@ignoring_underflow
def embed(
    graph: Graph | Operator, dim: int, *, normalization: Normalization = "random_walk"
) -> Array:
    """Place the nodes so that neighbours are close: Belkin and Niyogi's Laplacian eigenmaps (2003).

    The coordinates are eigenvectors 2 … dim + 1, which by default solve (D - W) v = λ D v.
    No coordinate is spent on outliers: an eigenvector that moves only a few nodes is skipped, and
    tiny components lie at the origin. If c large components remain, the first c - 1 coordinates
    only tell them apart, and a warning says so.

    An `Operator`'s first eigenvector is left out likewise, unless it changes sign. That of a signed
    graph does, and it is then the first coordinate: the one that separates its two factions.

    Parameters
    ----------
    graph : Graph or Operator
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
    n = check_domain(graph).n_nodes
    if check_count("dim", dim, least=1) >= n:
        raise ValueError(f"dim must be less than the number of nodes, {n}; got {dim}.")
    form = form_of(graph, normalization, default="random_walk")
    main, rows = without_tiny_components(graph, dim + 1)
    spectrum, vectors = _spread_eigenvectors(main, dim + 1, normalization)
    n_components = len(components_of(main).sizes)
    n_trivial = _count_trivial(vectors) if isinstance(main, Operator) else n_components
    if n_components > 1:
        effect = "each coordinate places the nodes of only one"
        if n_trivial > 1:
            effect = f"{min(n_trivial - 1, dim)} of the {dim} coordinates only tell them apart"
        warn(
            f"The graph has {n_components:,} components, and {effect}. Embed each on its own, "
            "such as graph.largest_component().",
            UserWarning,
        )
    if n_trivial > 1:
        # Mix the null vectors, so that the one to drop is the trivial one of the whole graph.
        root_measure = 1 if spectrum.measure is None else np.sqrt(spectrum.measure)
        trivial = vectors[:, :n_trivial].T @ (root_masses(main, form) * root_measure)
        rotation = np.linalg.qr(trivial[:, None], mode="complete").Q
        vectors[:, :n_trivial] = vectors[:, :n_trivial] @ rotation
    places = np.zeros((n, dim))
    places[rows] = vectors[:, 1:] if n_trivial else vectors[:, :-1]
    return places


def without_tiny_components(graph: _Domain, k: int) -> tuple[_Domain, Array]:
    """The graph without components too small for one of k clusters, and the rows that remain.

    With m nodes in the largest component, a typical cluster has m/k. A component is tiny if it has
    under 1 % of that, or under half of that and fewer than 50 edges.
    """
    components = components_of(graph)
    if len(components.sizes) == 1:
        return graph, np.arange(graph.n_nodes)
    matrix = stored_adjacency(graph) if isinstance(graph, Graph) else graph.matrix
    n_edges = np.bincount(components.labels, np.diff(matrix.indptr)) / 2
    shares = components.sizes / (components.sizes[0] / k)
    is_tiny = shares < np.where(n_edges < _FEW_EDGES, 1 / 2, _FEW)
    main = with_components(graph, ~is_tiny[components.labels])
    return main, domain_index(graph).rows(main.nodes, "nodes")


def _spread_eigenvectors(
    graph: Graph | Operator, k: int, normalization: Normalization
) -> tuple[Spectrum, Array]:
    """The k lowest eigenvectors that do not belong to outliers, and the spectrum they come from."""
    chosen = normalization if isinstance(graph, Graph) else None
    most = min(k + _MOST_SKIPPED, graph.n_nodes)
    count = k
    while True:
        spectrum = eigenpairs(graph, count, normalization=chosen)
        localised = np.array([_is_localised(graph, spectrum, v) for v in spectrum.vectors.T])
        localised[: len(components_of(graph).sizes)] = False  # null vectors follow the degrees
        if count - localised.sum() >= k or count == most:
            break
        count = min(k + 2 * int(localised.sum()), most)
    if count - localised.sum() < k:
        warn(
            f"{localised.sum()} of the {count} lowest eigenvectors move only a few outliers, so "
            "the embedding shows those. The weights span too wide a range.",
            UserWarning,
        )
    return spectrum, spectrum.vectors[:, np.argsort(localised, kind="stable")[:k]]


def _is_localised(graph: Graph | Operator, spectrum: Spectrum, vector: Array) -> bool:
    """Whether an eigenvector moves a few nodes, and leaves the rest of their component together."""
    measure = np.ones(len(vector)) if spectrum.measure is None else spectrum.measure
    energies = (np.sqrt(measure) * vector) ** 2
    components = components_of(graph).labels
    rows = np.flatnonzero(components == components[energies.argmax()])
    few, others = np.split(rows[np.argsort(-energies[rows])], [int(_FEW * len(rows))])
    mean = np.average(vector[others], weights=measure[others])
    spread = measure[others] @ (vector[others] - mean) ** 2
    return bool(spread < _NO_SPREAD and energies[few].sum() > 1 / 2)


def _count_trivial(vectors: Array) -> int:
    """How many of the first eigenvectors keep one sign, which is then the positive one."""
    keeps_sign = vectors.min(axis=0) >= -_NO_SIGN * vectors.max(axis=0)
    return int(np.cumprod(keeps_sign).sum())
