"""Coarsening by local variation, after Loukas (2019).

Merging two nodes replaces a signal's values there by their mean, which changes the signal by some
δ. For an eigenvector v with ‖v‖ = 1, the eigenvalue then rises by about the local variation
δᵀ (L - λ) δ. Once v has been changed into y, a further δ adds

    2 δᵀ (L - λ) y + δᵀ (L - λ) δ.

Each round merges pairs for which this is least, relative to λ and summed over the low eigenvectors.
Loukas uses an upper bound on this rise, and merges as many pairs as possible at once. We use the
rise itself, and merge fewer pairs in each round. Both changes keep the eigenvalues better.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gsp._kernels.edges import match
from gsp._linalg import EdgeList
from gsp._util.checks import check_count, check_number, ignoring_underflow
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array, Signal
from gsp.graphs import (
    Graph,
    as_signal,
    check_graph,
    components_of,
    counted,
    stored_adjacency,
    unchecked_graph,
)
from gsp.spectral import eigenpairs

_CANDIDATES = 0.2  # the cheapest share of the edges, among which a round matches
_EIGEN_RTOL = 1e-8  # the vectors only rank edges
_ZERO = 1e-14  # an eigenvalue below this is rounding, where the largest weight is 1


@dataclass(frozen=True, eq=False, repr=False)
class Coarsening:
    """A graph whose nodes are connected groups of another's.

    Attributes
    ----------
    graph : Graph
        The coarse graph Pᵀ W P, where P[i, g] = 1 if node i is in group g. The weight within a
        group is its self-loop, so its degree is the sum of its members'. Its nodes are 0, 1, … in
        the order of their first members, and its coords are their means.
    labels : (n,) ndarray of int
        The group of each node of the original graph.
    original : Graph
    """

    graph: Graph
    labels: Array
    original: Graph

    @ignoring_underflow
    def restrict(self, x: Signal) -> Array:
        """Take a signal to the coarse graph, as the mean over each group.

        Parameters
        ----------
        x : (n,) or (n, channels) signal

        Examples
        --------
        >>> gsp.coarsen(gsp.graphs.path(4), 0.5).restrict([1, 3, 5, 9])
        array([2., 7.])
        """
        x = as_signal(self.original, x)
        return _means(x, self.labels, np.ones(len(x))).astype(x.dtype, copy=False)

    def lift(self, x: Signal) -> Array:
        """Take a signal back from the coarse graph: each node gets its group's value.

        Parameters
        ----------
        x : (groups,) or (groups, channels) signal

        Examples
        --------
        >>> gsp.coarsen(gsp.graphs.path(4), 0.5).lift([2, 7])
        array([2., 2., 7., 7.])
        """
        return as_signal(self.graph, x)[self.labels]

    def __repr__(self) -> str:
        return f"Coarsening({counted(len(self.labels), 'node')} to {self.graph.n_nodes:,})"


@ignoring_underflow
def coarsen(graph: Graph, ratio: float, *, k: int = 10) -> Coarsening:
    r"""Merge neighbours, so that few nodes remain and the low spectrum changes little.

    Nodes are merged where the lowest eigenvectors of L = D - W vary least (Loukas, 2019). For a
    coarse signal y, the coarse Laplacian gives exactly the variation of its lift:

    .. math:: y^\top L_c \, y = (P y)^\top L \, (P y).

    So no eigenvalue of the coarse graph's normalised Laplacian is below the graph's own. The same
    holds for L, if each coarse node has the size of its group as its mass.

    Parameters
    ----------
    graph : Graph
    ratio : float
        The share of the nodes to keep, above 0 and at most 1. Their number is rounded up.
        Components are never merged, and a warning says if that leaves more.
    k : int
        How many of the lowest eigenvalues to keep, not counting zeros.

    Returns
    -------
    Coarsening

    Examples
    --------
    >>> triangles = gsp.Graph.from_edges([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (3, 5)])
    >>> coarse = gsp.coarsen(triangles, 1 / 3, k=1)
    >>> coarse.labels
    array([0, 0, 0, 1, 1, 1])
    >>> coarse.graph.adjacency.toarray()
    array([[6., 1.],
           [1., 6.]])
    """
    n = check_graph(graph).n_nodes
    ratio = check_number("ratio", ratio, above=0, most=1)
    k = check_count("k", k, least=1)
    target = math.ceil(ratio * n * (1 - 1e-12))  # 0.07 * 100 is a little more than 7
    components = len(components_of(graph).sizes)
    if components > target:
        warn(
            f"The graph has {components:,} components, which cannot be merged, so it keeps "
            f"that many nodes, not {target:,}.",
            UserWarning,
        )
    labels = np.arange(n)
    if target <= components:
        labels = components_of(graph).labels
    elif target < n:
        for groups in progress(merging_rounds(graph, target, k), "Coarsening"):
            labels = groups[labels]
    _, first_members = np.unique(labels, return_index=True)
    labels = np.argsort(np.argsort(first_members))[labels]
    labels.flags.writeable = False

    members = sp.csr_array((np.ones(n), labels, np.arange(n + 1)), shape=(n, len(first_members)))
    coords = None if graph.coords is None else _means(graph.coords, labels, np.ones(n))
    coarse = Graph(members.T @ stored_adjacency(graph) @ members, coords=coords)
    return Coarsening(coarse, labels, graph)


def merging_rounds(graph: Graph, target: int, k: int) -> Iterator[Array]:
    """For each round, the group that each node of the round before has gone to."""
    edges, weights = EdgeList.from_adjacency(stored_adjacency(graph))
    weights = np.maximum(weights / weights.max(), np.finfo(float).tiny)
    values, vectors = _low_modes(unchecked_graph(edges.adjacency(weights)), k)
    sizes = np.ones(edges.n_nodes)
    while edges.n_nodes > target:
        rises = merger_rises(edges, weights, sizes, values, vectors)
        cheapest = np.argsort(rises, kind="stable")[: math.ceil(_CANDIDATES * len(rises))]
        candidates = edges.subset(cheapest)
        leaders = match(candidates.tail, candidates.head, edges.counts, edges.n_nodes - target)
        rows, groups = np.unique(leaders, return_inverse=True)
        yield groups
        edges, weights = _merged(edges, weights, groups)
        values = values[rows]
        vectors = _means(vectors, groups, sizes)
        sizes = np.bincount(groups, sizes).astype(float)


def _merged(edges: EdgeList, weights: Array, groups: Array) -> tuple[EdgeList, Array]:
    """The edges between groups of nodes. The weights of parallel edges add."""
    ends, n_groups = (groups[edges.tail], groups[edges.head]), groups.max() + 1
    upper = np.minimum(*ends), np.maximum(*ends)
    return EdgeList.from_adjacency(sp.csr_array((weights, upper), shape=(n_groups, n_groups)))


def _low_modes(graph: Graph, k: int) -> tuple[Array, Array]:
    """Each component's k lowest eigenvalues above zero and their vectors, in its own rows.

    A vector is scaled so that its rise is relative to its eigenvalue. One that is not among the
    k lowest of the whole graph counts for less, or small components would keep all their nodes.
    """
    k = min(k, int(components_of(graph).sizes[0]) - 1)
    values, vectors = np.zeros((2, graph.n_nodes, k))
    found: list[float] = []
    with_edges = [rows for rows in components_of(graph).rows() if len(rows) > 1]
    for rows in progress(with_edges, "Components"):
        component = unchecked_graph(stored_adjacency(graph)[rows][:, rows])
        count = min(k, len(rows) - 1)
        spectrum = eigenpairs(component, count + 1, normalization="none", rtol=_EIGEN_RTOL)
        values[rows, :count] = spectrum.values[1:]
        vectors[rows, :count] = spectrum.vectors[:, 1:]
        found.extend(spectrum.values[1:])
    values = np.maximum(values, _ZERO)
    last_kept = max(sorted(found)[k - 1], _ZERO)
    return values, vectors / np.sqrt(values) * np.minimum(last_kept / values, 1)


def merger_rises(
    edges: EdgeList, weights: Array, sizes: Array, values: Array, vectors: Array
) -> Array:
    """For each edge, what merging its ends would add to yᵀ (L - λ) y, summed over the vectors."""
    tail, head = edges.tail.astype(np.intp), edges.head.astype(np.intp)  # for fast indexing
    degrees = edges.degrees(weights)
    # δ is the step along the edge, times `pull` at the tail and times -`push` at the head.
    pull = sizes[head] / (sizes[tail] + sizes[head])
    push = 1 - pull
    variation = pull**2 * degrees[tail] + push**2 * degrees[head] + 2 * pull * push * weights
    squared_norm = pull * sizes[tail]
    rises = np.zeros(len(weights))
    for value, y in zip(values.T.copy(), vectors.T.copy(), strict=True):
        step = y[head] - y[tail]
        residual = edges.net_inflow(weights * step) - value * sizes * y
        rises += 2 * step * (pull * residual[tail] - push * residual[head])
        rises += step**2 * (variation - value[tail] * squared_norm)
    return rises


def _means(x: Array, groups: Array, sizes: Array) -> Array:
    """The mean of the rows of each group, in which a row counts `sizes` times."""
    if not len(groups):
        return x.copy()
    totals = np.bincount(groups, sizes)
    return sp.csr_array((sizes / totals[groups], (groups, np.arange(len(groups))))) @ x
