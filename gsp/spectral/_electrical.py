"""The graph as a network of resistors, whose conductances are its weights."""

from contextlib import suppress
from typing import Any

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
from gsp.graphs import Components, Graph, component_labels, node_index, plain_ids, stored_adjacency

_COLUMNS = 16  # right-hand sides solved together
_SOLVER_MARGIN = 1e-4  # a residual understates the error, so the solver is asked for more
_POWER_MARGIN = (
    0.1  # an error of second order needs less, and a second round if that was too little
)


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
    doubtful = ~(errors <= rtol)
    with suppress(DenseFactorError):
        if doubtful.any():
            resistances[doubtful] = _by_green_function(graph, ends[asked[doubtful]], rtol)
            errors[doubtful] = FACTOR_ROUNDING
    _judge("effective_resistance", errors.max(), rtol)
    result[asked] = resistances
    return result


@np.errstate(all="ignore")  # a failure shows in the errors
def _by_power(graph: Graph, ends: Array, rtol: float) -> tuple[Array, Array]:
    """Send a unit current between each pair of rows, and estimate each relative error.

    For any potentials, voltage² / power is at most the resistance (Dirichlet's principle), and its
    error is of second order in theirs.
    """
    labels = component_labels(graph)
    is_heaviest = graph.degrees == _largest_in_component(graph.degrees, labels)
    free = _all_but_a_ground(labels, np.flatnonzero(is_heaviest), labels[ends[:, 0]])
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


def _largest_in_component(values: Array, labels: Array) -> Array:
    largest = np.zeros(labels.max() + 1)
    np.maximum.at(largest, labels, values)
    return largest[labels]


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
        free = _all_but_a_ground(labels, sinks, labels[sinks])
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


def _all_but_a_ground(labels: Array, candidates: Array, components: Array) -> Array:
    """The nodes of some components, less the first of the candidate rows in each."""
    free = np.isin(labels, components)
    _, first = np.unique(labels[candidates], return_index=True)
    free[candidates[first]] = False
    return free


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
    weights = graph.adjacency[kept]
    links, weights = weights[:, removed], weights[:, kept]
    if links.nnz:
        entries = _count_detours(graph.adjacency[removed][:, removed], links)
        n_border = int(np.count_nonzero(np.diff(links.indptr)))
        detours, leak = _detours(_solver(graph, removed, _SOLVER_MARGIN * rtol, n_border), links)
        # An iteration's tolerance can hide the current through a weak link. A factor's cannot.
        if detours.nnz < entries or max(leak, _asymmetry(weights + detours, detours)) > rtol:
            with suppress(DenseFactorError):
                detours, leak = _detours(_solver(graph, removed, EXACT), links)
        weights = weights + detours
        tree = _strongest_tree(weights)
        is_split = tree.nnz < len(kept) - len(np.unique(labels[kept]))
        _judge("kron_reduction", np.inf if is_split else max(leak, _asymmetry(weights, tree)), rtol)
    upper = sp.triu(weights, 1)
    coords = None if graph.coords is None else graph.coords[kept]
    return Graph(upper + upper.T, nodes=[graph.nodes[row] for row in kept], coords=coords)


def _count_detours(interior: sp.csr_array, links: sp.csr_array) -> int:
    """The ordered pairs of kept nodes that touch one removed region, if they fit into memory."""
    regions = Components.of(interior).labels
    in_region = sp.csr_array((np.ones(len(regions)), (np.arange(len(regions)), regions)))
    touches = (links @ in_region).sign()
    most = min(np.sum(touches.sum(axis=0) ** 2), links.shape[0] ** 2)
    check_memory(100 * most, "The reduced graph", "Keep fewer nodes, or remove smaller regions.")
    return int((touches @ touches.T).nnz)


def _detours(solve: LinearMap, links: sp.csr_array) -> tuple[sp.csr_array, float]:
    """The conductances through removed nodes, links · interior⁻¹ · linksᵀ, and the share lost."""
    border = np.flatnonzero(np.diff(links.indptr))
    rows, leaks = [], []
    total_potential = np.zeros(links.shape[1])
    for chunk in progress(_chunks(len(border)), "Kron reduction"):
        inflow = links[border[chunk]]  # with one kept node at 1 volt, and the others at 0
        potentials = solve(inflow.T.toarray())
        outflow = links @ potentials
        total_potential += potentials.sum(axis=1)
        leaks.append(abs(outflow.sum(axis=0) / inflow.sum(axis=1) - 1).max())
        rows.append(sp.csr_array(np.fmax(outflow.T, 0)))
    # With every kept node at 1 volt, so is every removed one.
    leaks.append(abs(total_potential - 1).max())
    detours = sp.eye_array(links.shape[0], format="csc")[:, border] @ sp.vstack(rows)
    return detours.tocsr(), float(np.nan_to_num(np.max(leaks), nan=np.inf))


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
    from_free = graph.adjacency[free]
    system = LaplacianRows(from_free[:, free], from_free @ ~free)
    return laplacian_solver(system, rtol, columns=columns)


def _judge(what: str, mismatch: float, rtol: float) -> None:
    if not mismatch <= rtol:
        warn(
            f"{what} reached a relative error of about {mismatch:.1e}, not rtol={rtol:g}. "
            "Narrow the range of the weights, or raise rtol."
        )
