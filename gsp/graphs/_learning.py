"""A graph on which given signals are smooth: the log-degree model of Kalofolias (2016).

With a cost c_e for each candidate edge, the weights w ≥ 0 minimise

    Σ_e (c_e w_e + w_e²) - Σ_i log d_i.

Each node gets a dual variable y_i > 0, its *price*, by -log d = max_y (1 + log y - y d). At given
prices the best weights are w_ij = max(0, y_i + y_j - c_ij) / 2, which leaves the concave dual

    Σ_i (1 + log y_i) - Σ_e w_e².

It has one unknown for each node, and Newton's method maximises it. The duality gap is a sum over
the nodes of y d - 1 - log(y d), so it certifies each node, however small its degree.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._linalg import EdgeList, conjugate_gradients
from gsp._util.checks import check_count, check_number, ignoring_underflow, real_array
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.graphs._graph import Graph
from gsp.graphs._neighbours import neighbour_distances
from gsp.graphs._node_ids import NodeIndex, distinct_ids, is_table, labelled

_CANDIDATES_PER_NEIGHBOUR = 4  # times k. The model seldom chooses an edge to a farther node
_LEAST_CANDIDATES = 30
_MOST_COST = 1e4  # an outlier's degree is about 1/cost, and rounding would lose it beyond this
_CLOSE = 0.02  # the relative error in the mean number of neighbours at which the search for θ stops
_NOT_CLOSE = 0.25  # a larger error than this gives a warning
_MOST_TRIALS = 25
_THETA_FACTOR = 4  # θ changes by this factor until two trials enclose k
_MOST_STEPS = 200
_STEP_RTOL = 1e-3  # of each Newton system
_SUFFICIENT_RISE = 0.1  # Armijo's constant: the fraction of the predicted increase to demand
_MOST_HALVINGS = 50


class _Solution(NamedTuple):
    weights: Array
    gaps: Array  # each node's term of the duality gap


@ignoring_underflow
def learn_graph(x: Any, *, k: float, rtol: float = 1e-10) -> Graph:
    r"""Learn a graph on which some signals are smooth, with about k neighbours a node.

    The weights minimise the log-degree model of Kalofolias (2016):

    .. math:: \sum_{\{i, j\}} \bigl(\theta \, \|x_i - x_j\|^2 w_{ij} + w_{ij}^2\bigr)
        - \sum_i \log d_i

    The first term joins similar nodes, the second spreads the weight, and the last leaves no node
    isolated. θ is chosen to give k neighbours on average, so the unit of x does not matter. Only
    each node's max(4k, 30) nearest are candidates, after Kalofolias and Perraudin (2019).

    Parameters
    ----------
    x : (n, signals) array or DataFrame
        A row for each node, with NaN for gaps. A DataFrame's index gives the node ids. To join
        sensors that move together whatever their levels, standardise each row first.
    k : float
        The mean number of neighbours, from 1 to n - 1. Nodes in dense regions get more.
    rtol : float
        The duality gap is a sum over the nodes, and each term is at most this. Otherwise a
        `ConvergenceWarning` gives the figure reached.

    Returns
    -------
    Graph

    Examples
    --------
    >>> x = [[0, 1], [0.1, 1], [0.2, 1], [5, 0], [5.1, 0], [5.2, 0]]
    >>> [list(part.nodes) for part in gsp.learn_graph(x, k=2).components()]
    [[0, 1, 2], [3, 4, 5]]
    """
    signals, index = _checked_signals(x)
    n = len(signals)
    k = check_number("k", k, least=1, most=check_count("The number of nodes", n, least=2) - 1)
    rtol = check_number("rtol", rtol, least=1e-14, most=1)
    edges, squares = _candidates(signals, k)
    if not edges.counts.all():
        raise ValueError(
            f"x has no signal in which {index.name(edges.counts == 0)} can be compared with "
            "another node. Drop those rows."
        )

    solution = _with_k_neighbours(edges, squares, k, rtol)
    if not solution.gaps.max() <= rtol:
        warn(
            f"learn_graph reached a duality gap of {solution.gaps.max():.1e}, not rtol={rtol:g}, "
            f"at {index.name(~(solution.gaps <= rtol))}. Raise rtol."
        )
    reached = _mean_neighbours(solution, n)
    if abs(reached / k - 1) > _NOT_CLOSE:
        warn(
            f"learn_graph found {reached:.3g} neighbours a node, not k={k:g}: too many rows of x "
            "are equally far apart. Merge identical rows, or raise k.",
            UserWarning,
        )
    upper = sp.coo_array((solution.weights, (edges.tail, edges.head)), shape=(n, n))
    return Graph(upper + upper.T, nodes=index.ids)


def _checked_signals(x: Any) -> tuple[Array, NodeIndex]:
    x = labelled(x)
    if is_table(x):
        index = NodeIndex(distinct_ids(x.index))
    else:
        x = real_array("x", x)
        index = NodeIndex(range(len(x) if x.ndim else 0))
    signals = np.column_stack([index.align(x, "x", allow_nan=True)]).astype(np.float64)
    if np.isnan(signals).all():
        raise ValueError(f"x has no values: its shape is {signals.shape}.")
    return signals, index


def _candidates(signals: Array, k: float) -> tuple[EdgeList, Array]:
    """Pairs of near nodes, and their squared distances, scaled to a median of 1."""
    n = len(signals)
    count = min(max(int(_CANDIDATES_PER_NEIGHBOUR * k), _LEAST_CANDIDATES), n - 1)
    found = neighbour_distances(signals, count, None, "nan_euclidean").tocoo()
    comparable = np.flatnonzero(~np.isnan(found.data))
    ends = np.sort(np.array(found.coords, np.int64)[:, comparable], axis=0)
    _, distinct = np.unique(ends[0] * n + ends[1], return_index=True)
    tail, head = np.ascontiguousarray(ends[:, distinct], np.uint32)
    distances = found.data[comparable[distinct]]
    unit = np.median(distances[distances > 0]) if distances.any() else 1
    return EdgeList(tail, head, n), np.minimum(distances / unit, _MOST_COST**2) ** 2


def _with_k_neighbours(edges: EdgeList, squares: Array, k: float, rtol: float) -> _Solution:
    """Bisect on log θ. A larger θ makes edges cost more, and so leaves fewer."""
    too_dense, too_sparse = 0.0, np.inf
    theta = 1.0
    least_miss = np.inf
    for _ in progress(range(_MOST_TRIALS), "Learning a graph"):
        solution = _solve_log_degree(edges, np.minimum(theta * squares, _MOST_COST), rtol)
        miss = _mean_neighbours(solution, edges.n_nodes) / k - 1
        if abs(miss) < least_miss:
            best, least_miss = solution, abs(miss)
        if abs(miss) <= _CLOSE:
            break
        if miss > 0:
            too_dense = theta
        else:
            too_sparse = theta
        if too_dense == 0 or too_sparse == np.inf:
            theta = theta * _THETA_FACTOR if miss > 0 else theta / _THETA_FACTOR
        else:
            theta = np.sqrt(too_dense * too_sparse)
    return best


def _mean_neighbours(solution: _Solution, n: int) -> float:
    return 2 * int(np.count_nonzero(solution.weights)) / n


def _solve_log_degree(edges: EdgeList, costs: Array, rtol: float) -> _Solution:
    """Maximise the dual by Newton's method, from prices at which every node has an edge."""
    cheapest = np.full(edges.n_nodes, np.inf)
    np.minimum.at(cheapest, edges.tail, costs)
    np.minimum.at(cheapest, edges.head, costs)
    prices = cheapest + 1
    # Update y_i + y_j - c_ij step by step: recomputing it would cancel large terms at an outlier.
    surplus = prices[edges.tail] + prices[edges.head] - costs
    for _ in range(_MOST_STEPS):
        weights = np.maximum(surplus, 0) / 2
        degrees = edges.at_nodes(weights, weights)
        excess = prices * degrees - 1
        with np.errstate(divide="ignore"):  # a node may lose its edges on the way
            gaps = excess - np.log1p(excess)
        if gaps.max() <= rtol:
            break
        gradient = 1 / prices - degrees
        step = _newton_step(edges, surplus > 0, prices, gradient)
        change = step[edges.tail] + step[edges.head]
        length = _step_length(step / prices, surplus, change, float(gradient @ step))
        prices = prices + length * step
        surplus = surplus + length * change
    return _Solution(weights, gaps)


def _newton_step(edges: EdgeList, active: Array, prices: Array, gradient: Array) -> Array:
    """The Hessian is -diag(1/y²), less half the signless Laplacian of the edges in use."""
    used = EdgeList(edges.tail[active], edges.head[active], edges.n_nodes)
    diagonal = prices**-2 + used.counts / 2

    def product(v: Array) -> Array:
        means = (v[used.tail] + v[used.head]) / 2
        return v / prices**2 + used.at_nodes(means, means)

    return conjugate_gradients(product, lambda r: r / diagonal, gradient, _STEP_RTOL)


def _step_length(relative_step: Array, surplus: Array, change: Array, slope: float) -> float:
    """Halve the step until the prices stay positive and the dual rises enough."""
    before = np.maximum(surplus, 0)
    length = 1.0
    for _ in range(_MOST_HALVINGS):
        if length * relative_step.min() > -1:
            after = np.maximum(surplus + length * change, 0)
            rise = np.log1p(length * relative_step).sum() - (after - before) @ (after + before) / 4
            if rise >= _SUFFICIENT_RISE * length * slope:
                break
        length /= 2
    return length
