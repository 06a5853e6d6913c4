"""The graph as a network of resistors, whose conductances are its weights."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._checks import check_number
from gsp._limits import check_memory, warn
from gsp._linalg import LaplacianSystem, LinearMap, laplacian_solver
from gsp._progress import progress
from gsp._typing import Array
from gsp.calculus import incidence
from gsp.graphs import Graph, component_labels, node_index, plain_ids

_COLUMNS = 16  # right-hand sides solved together
_SOLVER_MARGIN = 1e-4  # a residual understates the error, so the solver is asked for more


def effective_resistance(graph: Graph, pairs: Any, *, rtol: float = 1e-8) -> Array:
    """Return the resistance (δ_u - δ_v)ᵀ L⁺ (δ_u - δ_v) between pairs of nodes, for L = D - W.

    Parameters
    ----------
    graph : Graph
    pairs : iterable of pairs of node ids, or (m, 2) array
    rtol : float
        The power that a unit current dissipates must match the voltage to this, relatively, and
        no node may lose more of the current.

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

    # Grounded at its heaviest node, a component loses least to rounding.
    free, by_weight = np.isin(labels, labels[ends[asked]]), np.lexsort((-graph.degrees, labels))
    free[by_weight[np.unique(labels[by_weight], return_index=True)[1]]] = False
    solve = _solver(graph, free, len(asked), rtol)
    gradient, mismatch = incidence(graph, "none", 2)[:, free], np.zeros(len(ends))
    for start in progress(range(0, len(asked), _COLUMNS), "Resistances"):
        chunk = asked[start : start + _COLUMNS]
        currents = np.zeros((graph.n_nodes, len(chunk)))
        currents[ends[chunk].T, np.arange(len(chunk))] = [[1], [-1]]
        potentials = solve(currents := currents[free])
        voltage, drops = np.einsum("ij,ij->j", currents, potentials), gradient @ potentials
        power = np.einsum("ij,ij->j", drops, drops)
        result[chunk] = voltage * (voltage / power)  # Dirichlet's bound, of second-order error
        # Rounding can ground a node. The current that leaks there is at no voltage, so it costs
        # no power, and only Kirchhoff's law shows it.
        leak = abs(gradient.T @ drops - currents).max(axis=0)
        mismatch[chunk] = np.maximum(abs(1 - voltage / power), leak)
    _judge("effective_resistance", mismatch.max(), rtol)
    return result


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
        The current that enters a removed region must match what leaves it to this, relatively,
        and so must the two directions of each edge that the result needs to stay connected.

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
        detours, leak = _detours(graph, removed, links, rtol)
        weights, n_parts = weights + detours, len(np.unique(labels[kept]))
        _judge("kron_reduction", np.max([leak, _asymmetry(weights, n_parts)]), rtol)
    upper = sp.triu(weights, 1)
    coords = None if graph.coords is None else graph.coords[kept]
    return Graph(upper + upper.T, nodes=[graph.nodes[row] for row in kept], coords=coords)


def _detours(graph: Graph, removed: Array, links: sp.csr_array, rtol: float) -> tuple[Any, float]:
    """The conductances through removed nodes, links · interior⁻¹ · linksᵀ, and the share lost."""
    from scipy.sparse.csgraph import connected_components

    _, regions = connected_components(graph.adjacency[removed][:, removed], directed=False)
    touches = links @ sp.csr_array((np.ones(len(regions)), (np.arange(len(regions)), regions)))
    entries = min(np.sum(np.bincount(touches.indices) ** 2.0), links.shape[0] ** 2)
    check_memory(100 * entries, "The reduced graph", "Keep fewer nodes, or remove smaller regions.")
    border = np.flatnonzero(np.diff(links.indptr))
    solve, rows, mismatch = _solver(graph, removed, len(border), rtol), [], []
    level = np.zeros(len(regions))
    for start in progress(range(0, len(border), _COLUMNS), "Kron reduction"):
        chunk = links[border[start : start + _COLUMNS]]
        potentials = solve(chunk.T.toarray())
        outflow, level = links @ potentials, level + potentials.sum(axis=1)
        mismatch.append(abs(outflow.sum(axis=0) / chunk.sum(axis=1) - 1).max())
        rows.append(sp.csr_array(np.fmax(outflow.T, 0)))
    # With every kept node at 1 volt, so is every removed one, unless rounding has grounded it.
    leak = np.max([*mismatch, abs(level - 1).max()])
    return sp.eye_array(links.shape[0], format="csc")[:, border] @ sp.vstack(rows), leak


def _asymmetry(weights: sp.csr_array, n_parts: int) -> float:
    """How far the two directions disagree on the strongest edges that hold each part together.

    The current through a weak bridge can be lost in an iterative solver's tolerance.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree

    tree = minimum_spanning_tree(-(weights + weights.T)).tocoo()
    if tree.nnz < weights.shape[0] - n_parts:
        return np.inf
    return np.max(2 * abs(weights - weights.T).tocsr()[tree.coords] / -tree.data) if tree.nnz else 0


def _solver(graph: Graph, free: Array, columns: int, rtol: float) -> LinearMap:
    """Solve for the potentials of the free nodes, with all others grounded."""
    from_free = graph.adjacency[free]
    system = LaplacianSystem.of(from_free[:, free], from_free @ ~free)
    return laplacian_solver(system, _SOLVER_MARGIN * rtol, columns=columns)


def _judge(what: str, mismatch: float, rtol: float) -> None:
    if not mismatch <= rtol:
        warn(
            f"{what} reached a relative error of about {mismatch:.1e}, not rtol={rtol:g}. "
            "Narrow the range of the weights, or raise rtol."
        )
