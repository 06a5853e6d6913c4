"""Where to measure: a greedy choice of the nodes that leave the least total variance.

A covariance C = F Fᵀ + diag(nugget) is held as the factor F and the nugget.
"""

import numpy as np

from gsp._util.checks import check_count, ignoring_underflow
from gsp._util.limits import check_memory
from gsp._util.progress import progress
from gsp._util.typing import Array, Node, Signal
from gsp.graphs import Graph, as_signal, check_graph, unchecked_graph
from gsp.restoration._network import balanced
from gsp.restoration._restore import restore
from gsp.spectral import Spectrum, eigenpairs
from gsp.timevertex import fit_log_power, geometric_knots, hats

_ALL_PAIRS_NODES = 1500
_LEAST_PAIRS = 50  # of a larger graph, which gets twice as many as there are nodes to choose
_LEAST_SHIFT = 1e-6  # of the prior's spectrum. The balanced graph's eigenvalues are of order 1
_NUGGET = 1e-4  # the share of a node's variance that no other node can explain
_KNOT_RATIO = 1.6
_LEAST_TIMES = 12  # for each node to have a scale of its own


@ignoring_underflow
def select_nodes(graph: Graph, k: int, *, signals: Signal | None = None) -> list[Node]:
    """Choose the k nodes at which readings say most about all the others.

    Each choice is the node i that most lowers the total variance of a Gaussian signal, given the
    earlier ones. That fall is ‖C e_i‖² / C_ii, where C is the covariance that they leave.

    Parameters
    ----------
    graph : Graph
    k : int
    signals : (n, times) signal, optional
        Past readings, perhaps with NaN for gaps. C is then their covariance, shrunk towards one
        that is stationary on the graph, and nodes that vary more count for more. Without them, C
        is that of a smooth signal with the same variance everywhere.

    Returns
    -------
    list of node ids
        The best first.

    Examples
    --------
    >>> stars = gsp.Graph.from_edges([("a", 1), ("a", 2), ("a", 3), ("b", 4), ("b", 5)])
    >>> gsp.select_nodes(stars, 2)
    ['a', 'b']
    """
    n = check_graph(graph).n_nodes
    k = check_count("k", k)
    if k > n:
        raise ValueError(f"k must be at most the number of nodes, {n}; got {k}.")
    table = None if signals is None else _checked_table(graph, signals)
    if k == 0:
        return []
    n_pairs = n if n <= _ALL_PAIRS_NODES else min(max(2 * k, _LEAST_PAIRS), n)
    check_memory(40 * n * n_pairs, f"Choosing {k:,} of {n:,} nodes", "Choose fewer.")
    evened = unchecked_graph(balanced(graph.adjacency))
    spectrum = eigenpairs(evened, n_pairs, normalization="none", rtol=1e-6)
    covariance = _smooth_prior(spectrum) if table is None else _learned(spectrum, table)
    return [graph.nodes[row] for row in _greedy(*covariance, k)]


def _checked_table(graph: Graph, signals: Signal) -> Array:
    """The signals as columns without gaps, of size at most 1."""
    table = as_signal(graph, signals, "signals", allow_nan=True).astype(float)
    if np.isnan(table).all() or np.nanmin(table) == np.nanmax(table):
        raise ValueError("signals has no two values that differ. Leave it out, to go by the graph.")
    if np.isnan(table).any():
        table = restore(graph, table).signal
    return table.reshape(len(table), -1) / np.abs(table).max()


def _smooth_prior(spectrum: Spectrum) -> tuple[Array, Array]:
    """The correlations of (L + shift)⁻², which reach about as far as the graph does."""
    shift = spectrum.values[spectrum.values > _LEAST_SHIFT].min(initial=1)
    factor = spectrum.vectors / (spectrum.values + shift)
    norms = np.linalg.norm(factor, axis=1)
    is_reached = norms > 0
    factor[is_reached] /= norms[is_reached, None]
    return factor, np.where(is_reached, _NUGGET, 1)


def _learned(spectrum: Spectrum, table: Array) -> tuple[Array, Array]:
    """The sample covariance of T times, with the weight T / (T + n) against the stationary one."""
    n, n_times = table.shape
    changes = table - table.mean(axis=1, keepdims=True)
    if not np.ptp(table, axis=1).any():  # one time, or the same at all times
        changes = table - table.mean()
    changes /= np.sqrt(np.mean(changes**2))
    scales = np.sqrt(np.mean(changes**2, axis=1)) if n_times >= _LEAST_TIMES else np.ones(n)
    scales = np.maximum(scales, np.finfo(float).eps)
    standardised = changes / scales[:, None]

    mean_squares = np.mean((spectrum.vectors.T @ standardised) ** 2, axis=1)
    basis = hats(spectrum.values, geometric_knots(spectrum.values, _KNOT_RATIO))
    power = np.exp(basis @ fit_log_power(basis, mean_squares + _NUGGET, n_times))
    beyond_spectrum = max(np.mean(standardised**2) - mean_squares.sum() / n, 0)
    stationary = scales[:, None] * spectrum.vectors * np.sqrt(power)

    sample = changes if n_times <= n else np.linalg.qr(changes.T).R.T
    prior_weight = n / (n_times + n)
    factor = np.hstack([sample / np.sqrt(n_times + n), np.sqrt(prior_weight) * stationary])
    return factor, scales**2 * (prior_weight * beyond_spectrum + _NUGGET)


def _greedy(factor: Array, nugget: Array, k: int) -> list[int]:
    """Measuring node i takes v vᵀ from C, where v = C e_i / √C_ii. C itself is never formed."""
    removed = np.zeros((k, len(nugget)))

    def times(vector: Array) -> Array:
        return factor @ (vector @ factor) + nugget * vector - (removed @ vector) @ removed

    shared = np.einsum("ij,ij->i", factor, factor)
    variances = shared + nugget
    column_squares = np.einsum("ij,ij->i", factor @ (factor.T @ factor), factor)
    column_squares += nugget * (2 * shared + nugget)
    chosen: list[int] = []
    for step in progress(range(k), "Nodes"):
        # Rounding must not take a variance below the part that no measurement removes.
        falls = column_squares / np.maximum(variances, nugget)
        falls[chosen] = -np.inf
        row = int(falls.argmax())
        chosen.append(row)
        column = times(np.eye(1, len(nugget), row)[0])
        v = column / np.sqrt(max(column[row], nugget[row]))
        column_squares += v**2 * (v @ v) - 2 * v * times(v)
        variances -= v**2
        removed[step] = v
    return chosen
