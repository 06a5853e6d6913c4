"""A signal as a coarse approximation, and the details that each finer graph adds.

Each level is a step of Sweldens's lifting scheme:

    detail = x[dropped] - predict(x[kept]),    coarse = x[kept] + update(detail).

Each step adds to one half a function of the other, so it is undone by subtracting the same. The
inverse is therefore exact, however rough the prediction is, and it solves no system.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gsp._linalg import EdgeList, rows_of_entries
from gsp._util.checks import check_count, check_no_overflow, check_number, ignoring_underflow
from gsp._util.progress import progress
from gsp._util.typing import Array, Signal
from gsp.graphs import Components, Graph, as_signal, counted, neighbour_counts, stored_adjacency

_MOST_LINKS = 4  # neighbours that take over a dropped node's edges: all of them, on a grid
_DENSER = 2  # times the first graph's edges per node, which a graph of half its nodes may have
# Jacobi iterations towards the harmonic interpolation. More gain little, since each dropped node
# has a strong edge to a kept one. A pickled pyramid needs the number that it was made with.
_SWEEPS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Pyramid:
    """A signal at several scales.

    To edit it, pass other `details` or another `approximation` to `dataclasses.replace`.

    Attributes
    ----------
    graphs : tuple of Graph
        The original, and then one for each level. Nodes keep their ids and coords.
    approximation : ndarray
        The signal on the last graph: a local mean around each of its nodes.
    details : tuple of ndarray
        ``details[i]`` is a signal on ``graphs[i]``: by how much each dropped node differs from what
        the kept ones predict. At those it is zero, and is not read.
    kept : tuple of ndarray
        ``kept[i]`` holds the row in ``graphs[i]`` of each node of ``graphs[i + 1]``.
    """

    graphs: tuple[Graph, ...]
    approximation: Array
    details: tuple[Array, ...]
    kept: tuple[Array, ...]

    @ignoring_underflow
    @np.errstate(over="ignore", invalid="ignore")
    def reconstruct(self, *, keep: float = 1) -> Array:
        """Return the signal, exactly or from its largest coefficients.

        Parameters
        ----------
        keep : float
            The share of each channel's n coefficients to use. The approximation is always among
            them. A detail is ranked by its size, times the root of how many nodes it stands for.

        Returns
        -------
        (n,) or (n, channels) ndarray

        Examples
        --------
        >>> x = np.sin(np.linspace(0, 3, 257))
        >>> pyramid = gsp.pyramid(gsp.graphs.path(257), x, 5)
        >>> bool(abs(pyramid.reconstruct(keep=0.1) - x).max() < 0.01)
        True
        """
        keep = check_number("keep", keep, least=0, most=1)
        x = as_signal(self.graphs[-1], self.approximation, "approximation")
        dtype = x.dtype
        details = self._checked_details(x.shape[1:])
        liftings = list(_liftings(self.graphs, self.kept))
        if keep < 1 and details:
            count = max(round(keep * self.graphs[0].n_nodes) - len(x), 0)
            details = _largest(details, liftings, count)
        for lifting, detail in zip(liftings[::-1], details[::-1], strict=True):
            x = lifting.join(x, detail)
        return check_no_overflow("The signal", x.astype(dtype))

    def _checked_details(self, channels: tuple[int, ...]) -> list[Array]:
        if len(self.details) != len(self.kept):
            raise ValueError(
                f"details must have a signal for each of {counted(len(self.kept), 'level')}, "
                f"but has {len(self.details)}."
            )
        details = []
        for level, detail in enumerate(self.details):
            details.append(as_signal(self.graphs[level], detail, f"details[{level}]"))
            if details[-1].shape[1:] != channels:
                raise ValueError(
                    f"details[{level}] must have the approximation's channels, with shape "
                    f"{(len(details[-1]), *channels)}, but has shape {details[-1].shape}."
                )
        return details

    def __repr__(self) -> str:
        sizes = " → ".join(f"{graph.n_nodes:,}" for graph in self.graphs)
        return f"Pyramid({counted(len(self.details), 'level')}: {sizes} nodes)"


@ignoring_underflow
@np.errstate(over="ignore", invalid="ignore")
def pyramid(graph: Graph, x: Signal, levels: int) -> Pyramid:
    """Split a signal into a coarse approximation and details, which are small where it is smooth.

    Each level keeps at most half of each component's nodes, until one is left. A dropped node's
    detail is its value less the harmonic interpolation of the kept ones, so n coefficients in all
    stand for n values. The kept nodes are joined by a sparse form of `kron_reduction`. It has the
    same components, no more edges than the level before, and at most twice the original's edges per
    node. Time and memory are nearly linear in the edges.

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
    levels : int
        How often to halve the graph: at most 1 + log₂ n times.

    Returns
    -------
    Pyramid

    Examples
    --------
    >>> pyramid = gsp.pyramid(gsp.graphs.ring(8), [0, 1, 2, 3, 4, 3, 2, 5], 2)
    >>> pyramid
    Pyramid(2 levels: 8 → 4 → 2 nodes)
    >>> pyramid.details[0]
    array([0., 0., 0., 0., 0., 0., 0., 4.])
    >>> pyramid.reconstruct()
    array([0., 1., 2., 3., 4., 3., 2., 5.])
    """
    x = as_signal(graph, x)
    n = graph.n_nodes
    if check_count("levels", levels) > n.bit_length():
        raise ValueError(
            f"levels must be at most {n.bit_length()} for {counted(n, 'node')}, since each level "
            f"halves them; got {levels}."
        )
    graphs, kept = [graph], []
    for _ in progress(range(levels), "Pyramid"):
        coarse, rows = _halved(graphs[-1], _DENSER * graph.n_edges / n)
        graphs.append(coarse)
        kept.append(rows)

    approximation, details = x.astype(np.float64), []
    for lifting in _liftings(graphs, kept):
        approximation, detail = lifting.split(approximation)
        details.append(check_no_overflow("A detail", detail.astype(x.dtype, copy=False)))
    approximation = check_no_overflow("The approximation", approximation.astype(x.dtype))
    return Pyramid(tuple(graphs), approximation, tuple(details), tuple(kept))


class _Lifting:
    """The steps between a graph and some of its rows. A node stands for `masses` original nodes."""

    def __init__(self, graph: Graph, kept: Array, masses: Array) -> None:
        self.kept = kept
        self.dropped = np.setdiff1d(np.arange(graph.n_nodes), kept, assume_unique=True)
        self.dropped_masses = masses.copy()  # zero at the kept nodes, as a detail is
        self.dropped_masses[kept] = 0
        weights = stored_adjacency(graph)[self.dropped]
        weights.data[self.dropped[rows_of_entries(weights.indptr)] == weights.indices] = 0
        walk = _with_unit_row_sums(weights)
        self._to_kept = walk[:, kept]
        self._to_dropped = walk[:, self.dropped]
        self._first_guess = _with_unit_row_sums(weights[:, kept])

        # A dropped node hands its mass to its kept neighbours, and its detail with it. So a coarse
        # value is a local mean, and does not carry one node's noise to every later level.
        handed = self._first_guess.T @ sp.diags_array(masses[self.dropped])
        self.coarse_masses = masses[kept] + handed.sum(axis=1)
        self._update = sp.diags_array(1 / self.coarse_masses) @ handed

    def split(self, x: Array) -> tuple[Array, Array]:
        """The coarse signal, and the detail, which is zero at the kept nodes."""
        detail = np.zeros(x.shape)
        detail[self.dropped] = x[self.dropped] - self._predict(x[self.kept])
        return x[self.kept] + self._update @ detail[self.dropped], detail

    def join(self, coarse: Array, detail: Array) -> Array:
        """The inverse of `split`."""
        x = np.empty(detail.shape)
        x[self.kept] = coarse - self._update @ detail[self.dropped]
        x[self.dropped] = detail[self.dropped] + self._predict(x[self.kept])
        return x

    def _predict(self, at_kept: Array) -> Array:
        """Make each dropped node nearly the mean of its neighbours."""
        from_kept = self._to_kept @ at_kept
        guess = self._first_guess @ at_kept
        for _ in range(_SWEEPS):
            guess = from_kept + self._to_dropped @ guess
        return guess


def _liftings(graphs: Sequence[Graph], kept: Sequence[Array]) -> Iterator[_Lifting]:
    masses = np.ones(graphs[0].n_nodes)
    for graph, rows in zip(graphs[:-1], kept, strict=True):
        lifting = _Lifting(graph, rows, masses)
        yield lifting
        masses = lifting.coarse_masses


def _largest(details: list[Array], liftings: list[_Lifting], count: int) -> list[Array]:
    """Zero all but the `count` details of each channel that do most for the signal."""
    stacked = np.concatenate(details)
    reach = np.concatenate([np.sqrt(lifting.dropped_masses) for lifting in liftings])
    largest_first = np.argsort(-abs(reach * stacked.T).T, axis=0, kind="stable")
    np.put_along_axis(stacked, largest_first[count:], 0, axis=0)
    return np.split(stacked, np.cumsum([len(detail) for detail in details[:-1]], dtype=np.intp))


def _halved(graph: Graph, most_edges_per_node: float) -> tuple[Graph, Array]:
    """The next graph, and for each of its nodes the row that it had in this one."""
    kept = np.flatnonzero(_smaller_side(graph) | (neighbour_counts(graph) == 0))
    if len(kept) == graph.n_nodes:
        return graph, kept
    most_edges = min(int(most_edges_per_node * len(kept)), graph.n_edges)
    edges, weights = EdgeList.from_adjacency(_reduced(stored_adjacency(graph), kept))
    adjacency = _pruned(edges, weights, most_edges)
    ids = [graph.nodes[row] for row in kept.tolist()]
    coords = None if graph.coords is None else graph.coords[kept]
    coarse = Graph(adjacency, nodes=ids, coords=coords)
    if isinstance(coarse.nodes, range):  # ids that are exactly 0 … n-1 have been put in order
        kept = kept[np.argsort(np.array(ids))]
    return coarse, kept


def _with_unit_row_sums(matrix: sp.csr_array) -> sp.csr_array:
    """Divide each row by its sum, whose reciprocal might overflow."""
    shares = matrix.data / matrix.sum(axis=1)[rows_of_entries(matrix.indptr)]
    return sp.csr_array((shares, matrix.indices, matrix.indptr), shape=matrix.shape)


def _heaviest_forest(edges: EdgeList, weights: Array) -> sp.csr_array:
    """The symmetric weights of a maximum spanning tree of each component."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    forest = -minimum_spanning_tree(sp.triu(edges.adjacency(-weights)))
    return forest + forest.T


def _smaller_side(graph: Graph) -> Array:
    """Colour a spanning forest in two, and mark the rarer colour of each tree.

    The forest takes the edges of highest affinity, w / √(d d'), so an unmarked node has a strong
    edge to a marked one. By weight alone it would be a star around any hub, and only the hub would
    be kept.
    """
    edges, weights = EdgeList.from_adjacency(stored_adjacency(graph))
    roots = np.sqrt(edges.degrees(weights))
    affinities = weights / roots[edges.tail] / roots[edges.head]
    forest = _heaviest_forest(edges, np.maximum(affinities, np.finfo(float).tiny))
    # Take two copies of each node, and let each edge cross between them. A tree then splits in
    # two, and each part holds the first copies of one colour.
    parts = Components.of(sp.block_array([[None, forest], [forest, None]], format="csr")).labels
    own, other = np.split(parts, 2)
    sizes = np.bincount(own, minlength=len(parts))
    return (sizes[own] < sizes[other]) | ((sizes[own] == sizes[other]) & (own < other))


def _reduced(adjacency: sp.csr_array, kept: Array) -> sp.csr_array:
    """A sparse Kron reduction: an edge to a dropped node passes on to that node's kept neighbours.

    It is exact if no two dropped nodes are joined, and none has more than `_MOST_LINKS` neighbours.
    """
    dropped = np.ones(adjacency.shape[0], bool)
    dropped[kept] = False
    to_kept = adjacency[:, kept]
    links = to_kept[dropped]
    detours = links.T @ _with_unit_row_sums(_heaviest_of_rows(links, _MOST_LINKS))
    return (to_kept[kept] + detours / 2 + detours.T / 2).sorted_indices()


def _heaviest_of_rows(matrix: sp.csr_array, count: int) -> sp.csr_array:
    rows = rows_of_entries(matrix.indptr)
    by_row_and_weight = np.lexsort((-matrix.data, rows))
    ranks = np.arange(matrix.nnz) - matrix.indptr[rows]
    chosen = by_row_and_weight[ranks < count]
    places = rows[chosen], matrix.indices[chosen]
    return sp.csr_array((matrix.data[chosen], places), shape=matrix.shape)


def _pruned(edges: EdgeList, weights: Array, most: int) -> sp.csr_array:
    """The heaviest forest, and then the edges that are the largest share of a node's degree."""
    if len(weights) <= most:
        return edges.adjacency(weights)
    degrees = edges.degrees(weights)
    importance = weights / degrees[edges.tail] + weights / degrees[edges.head]
    in_forest = _heaviest_forest(edges, weights)[edges.tail, edges.head] > 0
    importance[in_forest] = np.inf
    chosen = np.argsort(-importance, kind="stable")[: max(most, in_forest.sum())]
    return edges.subset(chosen).adjacency(weights[chosen])
