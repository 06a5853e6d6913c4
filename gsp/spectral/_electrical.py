"""The graph as a network of resistors, whose conductances are its weights."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._linalg import (
    EXACT,
    FACTOR_ROUNDING,
    DenseFactorError,
    LaplacianRows,
    LinearMap,
    laplacian_solver,
    outflow_and_power,
)
from gsp._util.checks import check_no_overflow, check_number, ignoring_underflow
from gsp._util.limits import check_memory, warn
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.graphs import (
    Components,
    Graph,
    component_labels,
    components_of,
    node_index,
    plain_ids,
    stored_adjacency,
    unchecked_graph,
)

_COLUMNS = 16  # right-hand sides solved together
_SOLVER_MARGIN = 1e-4  # a residual understates the error, so the solver is asked for more
_POWER_MARGIN = 0.1  # for an error of second order, and a second round follows if it is too little


@ignoring_underflow
def effective_resistance(graph: Graph, pairs: Any, *, rtol: float = 1e-8) -> Array:
    """Return the resistance (δ_u - δ_v)ᵀ L⁺ (δ_u - δ_v) between pairs of nodes, for L = D - W.

    Parameters
    ----------
    graph : Graph
    pairs : iterable of pairs of node ids, or (m, 2) array
    rtol : float
        The relative error of each resistance. Weights of any range meet it, if a sparse factor of
        the Laplacian fits into memory.

    Returns
    -------
    (m,) ndarray
        Infinite between different components.

    Examples
    --------
    >>> gsp.effective_resistance(gsp.graphs.ring(4), [(0, 1), (0, 2), (0, 0)])
    array([0.75, 1.  , 0.  ])
    """
    index, labels, pairs = node_index(graph), component_labels(graph), plain_ids(pairs)
    rtol = check_number("rtol", rtol, above=0, most=1e-2)
    for pair in pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"pairs must hold pairs of node ids, as in [(u, v)]; got {pair!r}.")
    ends = index.rows([node for pair in pairs for node in pair], "pairs").reshape(-1, 2)
    result = np.where(labels[ends[:, 0]] == labels[ends[:, 1]], 0.0, np.inf)
    asked = np.flatnonzero((result == 0) & (ends[:, 0] != ends[:, 1]))
    if not asked.size:
        return result

    resistances, errors = _by_power(graph, ends[asked], rtol)
    is_inexact = ~(errors <= rtol)
    with suppress(DenseFactorError):
        if is_inexact.any():
            resistances[is_inexact] = _by_green_function(graph, ends[asked[is_inexact]], rtol)
            errors[is_inexact] = FACTOR_ROUNDING
    _check_error("effective_resistance", errors.max(), rtol)
    result[asked] = resistances
    return result


@np.errstate(all="ignore")  # a failure shows in the errors
def _by_power(graph: Graph, ends: Array, rtol: float) -> tuple[Array, Array]:
    """Send a unit current between each pair of rows, and estimate each relative error.

    For any potentials, voltage² / power is at most the resistance (Dirichlet's principle), and its
    error is of second order in theirs.
    """
    labels = component_labels(graph)
    free = np.isin(labels, labels[ends[:, 0]])
    free[components_of(graph).heaviest(graph.degrees)] = False  # the ground
    adjacency = stored_adjacency(graph)
    system = LaplacianRows(adjacency, np.where(free, 0, np.inf))
    solve = laplacian_solver(system, _POWER_MARGIN * rtol, columns=len(ends))
    resistances, errors = np.empty(len(ends)), np.empty(len(ends))
    for chunk in progress(_chunks(len(ends)), "Resistances"):
        sources, sinks = ends[chunk].T
        columns = np.arange(len(sources))
        currents = _impulses(graph, sources)
        currents[sinks, columns] = -1
        potentials, unbalanced = np.zeros_like(currents), currents
        for _ in range(2):
            potentials += solve(unbalanced)
            outflow, power = outflow_and_power(adjacency, potentials)
            voltage = potentials[sources, columns] - potentials[sinks, columns]
            resistances[chunk] = voltage * (voltage / power)
            # A current that leaks away at no voltage costs no power. Only Kirchhoff's law shows it.
            unbalanced = currents - outflow
            unbalanced[~free] = 0
            errors[chunk] = np.maximum(abs(1 - voltage / power), abs(unbalanced).max(axis=0))
            if errors[chunk].max() <= rtol:
                break
    return resistances, errors


def _by_green_function(graph: Graph, ends: Array, rtol: float) -> Array:
    """G_uu + G_vv - 2 G_uv, where G is the inverse of a grounded Laplacian.

    A factor gives each entry of G to rounding, whatever the weights. The difference still cancels
    if u and v lie behind a weak link from the ground. Such pairs are done again with a new ground,
    at an end of one of them, for which nothing is subtracted.
    """
    labels = component_labels(graph)
    resistances = np.empty(len(ends))
    pending = np.arange(len(ends))
    while pending.size:
        sinks = ends[pending, 1]
        components, first = np.unique(labels[sinks], return_index=True)
        free = np.isin(labels, components)
        free[sinks[first]] = False
        solve = _solver(graph, free, EXACT)
        sums = np.empty(len(pending))
        for chunk in progress(_chunks(len(pending)), "Resistances"):
            at_u, at_v = (_impulses(graph, rows)[free] for rows in ends[pending[chunk]].T)
            from_u = solve(at_u)
            from_v = solve(at_v)
            check_no_overflow("A resistance", from_u + from_v)
            sums[chunk] = np.sum(at_u * from_u + at_v * from_v, axis=0)
            resistances[pending[chunk]] = sums[chunk] - 2 * np.sum(at_v * from_u, axis=0)
        cancelled = FACTOR_ROUNDING * sums > max(rtol, FACTOR_ROUNDING) * resistances[pending]
        pending = pending[cancelled]
    return resistances


def _impulses(graph: Graph, rows: Array) -> Array:
    impulses = np.zeros((graph.n_nodes, len(rows)))
    impulses[rows, np.arange(len(rows))] = 1
    return impulses


@ignoring_underflow
def kron_reduction(graph: Graph, nodes: Any, *, rtol: float = 1e-8) -> Graph:
    """Return the graph on some nodes that has the same effective resistances between them.

    Its Laplacian is the Schur complement L_kk - L_kr L_rr⁻¹ L_rk of L = D - W, where k are the
    nodes kept and r the rest. Any two neighbours of one removed region become joined, so the
    result can be dense. It has no self-loops.

    Parameters
    ----------
    graph : Graph
    nodes : iterable of node ids, or (n,) boolean array
        The nodes to keep, with their ids and coords, as in `Graph.subgraph`.
    rtol : float
        The relative error of each weight. If no sparse factor of the Laplacian fits into memory,
        only the edges that the result needs to stay connected are held to it.

    Returns
    -------
    Graph

    Examples
    --------
    >>> gsp.kron_reduction(gsp.graphs.path(3), [0, 2]).adjacency.toarray()
    array([[0. , 0.5],
           [0.5, 0. ]])
    """
    kept, labels = node_index(graph).select(nodes, "nodes"), component_labels(graph)
    rtol = check_number("rtol", rtol, above=0, most=1e-2)
    removed = np.isin(labels, labels[kept])
    removed[kept] = False
    from_kept = stored_adjacency(graph)[kept]
    upper, links, error = sp.triu(from_kept[:, kept], 1, format="csr"), from_kept[:, removed], 0.0
    if links.nnz:
        ports = _Ports.of(stored_adjacency(graph)[removed][:, removed], links)
        upper, error = _with_paths(upper, ports, partial(_solver, graph, removed), rtol)
    coords = None if graph.coords is None else graph.coords[kept]
    reduced = unchecked_graph(upper + upper.T, tuple(graph.nodes[row] for row in kept), coords)
    is_split = len(components_of(reduced).sizes) > len(np.unique(labels[kept]))
    _check_error("kron_reduction", np.inf if is_split else error, rtol)
    return reduced


class _Ports(NamedTuple):
    """The contacts of kept nodes with connected regions of removed ones, sorted by region.

    Regions do not affect each other. So one solve can feed a port of every region: column c of the
    right-hand side serves the ports of rank c.
    """

    links: sp.csr_array  # (ports, removed nodes): the weights of each port's edges
    nodes: Array  # the kept node of each port
    ranks: Array  # among the ports of its region, in the order of their nodes
    counts: Array  # how many ports its region has
    n_kept: int

    @classmethod
    def of(cls, interior: sp.csr_array, links: sp.csr_array) -> Self:
        """From the weights among the removed nodes, and those from kept nodes to them."""
        entries, n_kept = links.tocoo(), links.shape[0]
        regions = Components.of(interior).labels[entries.col]
        keys, ports = np.unique(regions * n_kept + entries.row, return_inverse=True)
        if np.sum(np.bincount(keys // n_kept) ** 2) > n_kept**2:
            # Many regions join the same nodes, so it takes less memory to treat them as one.
            keys, ports = np.unique(entries.row, return_inverse=True)
        regions, nodes = np.divmod(keys, n_kept)
        counts = np.bincount(regions)[regions]
        advice = "Keep fewer nodes, or remove smaller regions."
        check_memory(100 * counts.sum(), "The reduced graph", advice)
        ranks = np.arange(len(keys)) - np.searchsorted(regions, regions)
        by_port = sp.csr_array((entries.data, (ports, entries.col)), (len(keys), links.shape[1]))
        return cls(by_port, nodes.astype(entries.row.dtype), ranks, counts, n_kept)

    def conductances(self, solve: LinearMap, both_ways: bool) -> tuple[sp.csr_array, float]:
        """The matrix links · interior⁻¹ · linksᵀ above its diagonal or on both sides, and an error.

        Entry (i, j) is the current into j through the removed nodes, with i at 1 volt and the other
        kept nodes at 0.
        """
        parts = []
        total_potential = np.zeros(self.links.shape[1])
        for chunk in progress(_chunks(self.counts.max()), "Kron reduction"):
            ranks = np.arange(chunk.start, min(chunk.stop, self.counts.max()))
            ports = np.flatnonzero(self.counts > chunk.start)
            links, own_ranks = self.links[ports], self.ranks[ports, None]
            potentials = solve(links.T @ (own_ranks == ranks).astype(float))
            total_potential += potentials.sum(axis=1)
            is_wanted = ranks < own_ranks
            if both_ways:
                is_wanted |= (own_ranks < ranks) & (ranks < self.counts[ports, None])
            sources = (ports[:, None] - own_ranks + ranks)[is_wanted]
            sinks = np.repeat(self.nodes[ports], is_wanted.sum(axis=1))
            parts.append(((links @ potentials)[is_wanted], self.nodes[sources], sinks))
        currents, *ends = map(np.concatenate, zip(*parts, strict=True))
        matrix = sp.csr_array((np.fmax(currents, 0), ends), (self.n_kept, self.n_kept))
        # With every kept node at 1 volt, so is every removed one.
        return matrix, float(np.nan_to_num(abs(total_potential - 1).max(), nan=np.inf))


def _with_paths(
    upper: sp.csr_array, ports: _Ports, solver: Callable[..., LinearMap], rtol: float
) -> tuple[sp.csr_array, float]:
    """Add the conductances through removed nodes to an upper triangle, and estimate the error.

    A factor gives every conductance to rounding. An iteration can miss a weak one, so it must find
    them all, and the same in both directions. It is tried first only for a few columns.
    """
    n_columns = int(ports.counts.max())

    @cache
    def by_iteration() -> tuple[sp.csr_array, float]:
        return ports.conductances(solver(_SOLVER_MARGIN * rtol, n_columns), both_ways=True)

    def is_accurate(paths: sp.csr_array, error: float) -> bool:
        return paths.data.all() and max(error, _asymmetry(upper + upper.T + paths, paths)) <= rtol

    if n_columns > _COLUMNS or not is_accurate(*by_iteration()):
        with suppress(DenseFactorError):
            paths, error = ports.conductances(solver(EXACT), both_ways=False)
            return upper + paths, error
    paths, error = by_iteration()
    weights = upper + upper.T + paths
    error = max(error, _asymmetry(weights, _strongest_tree(weights)))
    return sp.triu(weights, 1, format="csr"), error


def _strongest_tree(weights: sp.csr_array) -> sp.csr_array:
    """The heaviest edges that hold each part together."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    return minimum_spanning_tree(-(weights + weights.T))


def _asymmetry(weights: sp.csr_array, edges: sp.csr_array) -> float:
    """How far the two directions of some edges disagree, relative to their weight."""
    rows, columns = edges.nonzero()
    if not rows.size:
        return 0.0
    forward, backward = weights[rows, columns], weights[columns, rows]
    return float(np.max(2 * abs(forward - backward) / (forward + backward)))


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + _COLUMNS) for start in range(0, count, _COLUMNS)]


def _solver(graph: Graph, free: Array, rtol: float, columns: int = 1) -> LinearMap:
    """Solve for the potentials of the free nodes, with all others grounded."""
    from_free = stored_adjacency(graph)[free]
    system = LaplacianRows(from_free[:, free], from_free @ ~free)
    return laplacian_solver(system, rtol, columns=columns)


def _check_error(what: str, error: float, rtol: float) -> None:
    if not error <= rtol:
        warn(f"{what} reached a relative error of about {error:.1e}, not rtol={rtol:g}.")
