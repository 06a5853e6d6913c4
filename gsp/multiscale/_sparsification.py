"""Spectral sparsification, by sampling edges in proportion to weight times resistance.

Spielman and Srivastava (2011) prove that a rate of the order of log n / rtol² is enough. Their
constant would keep every edge of most graphs. So the rate is searched for instead, and each sample
is checked.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from gsp._linalg import (
    ROUGH,
    EdgeList,
    LaplacianRows,
    LaplacianSystem,
    conjugate_gradients,
    laplacian_solver,
)
from gsp._util.checks import check_number, ignoring_underflow
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array, Rng
from gsp.graphs import Components, Graph, check_graph, counted, stored_adjacency

_TRIALS = 7  # of a bisection on the rate's logarithm, which leave it within a few per cent
_DRAWS = 3  # at each rate, since one unlucky sample would rule out all lower rates
_SAFE_RATE = 8  # times log n / rtol²: by the matrix Chernoff bound, a sample then hardly ever fails
_BALANCING_STEPS = 4
_SPAN = 1e6  # of the weights that hold a part together: more would bring rounding into the check
_FEW = 0.05  # of the edges: removing less is worth a warning
_PROBES = 32  # they give each resistance to about √(2 / 32), or a quarter
_BLOCK = 16  # probes solved together
_PROBE_RTOL = 1e-3
_RESIDUAL = 1e-6  # about the chance that a matrix passes as definite, if it is not


@ignoring_underflow
def sparsify(graph: Graph, *, rtol: float, rng: Rng = 0) -> Graph:
    r"""Return a graph with fewer edges, on which every signal has nearly the same variation.

    For L = D - W and all x, and so for every cut and every eigenvalue of L,

    .. math:: |x^\top L' x - x^\top L x| \le \mathrm{rtol} \; x^\top L x.

    Edges are sampled by their approximate resistances (Spielman and Srivastava, 2011), and those
    that stay are made heavier. Each sample is checked against both bounds, and the sparsest that
    passes is returned. The check is random: it passes a wrong one about once in a million.

    Up to about 4 / rtol² neighbours a node remain, and a graph with fewer may lose
    hardly any. A warning says so if under 5 % of the edges could go.

    Parameters
    ----------
    graph : Graph
    rtol : float
        Above 0 and below 1.
    rng : int or Generator

    Returns
    -------
    Graph
        With the same nodes, coords, components and self-loops, and some of the other edges.

    Examples
    --------
    >>> complete = gsp.Graph(1 - np.eye(200))
    >>> gsp.sparsify(complete, rtol=0.5).n_edges < complete.n_edges / 5
    True
    """
    check_graph(graph)
    rtol = check_number("rtol", rtol, above=0)
    if rtol >= 1:
        raise ValueError(f"rtol must be below 1, or the graph could fall apart; got {rtol:g}.")
    rng = np.random.default_rng(rng)
    adjacency = sp.diags_array(stored_adjacency(graph).diagonal(), format="csr")
    # The bounds hold for a sum of Laplacians if they hold for each.
    for edges, weights in _layers(*EdgeList.from_adjacency(stored_adjacency(graph))):
        adjacency = adjacency + edges.adjacency(_sparsest_sample(edges, weights, rtol, rng))
    result = Graph(adjacency, nodes=graph.nodes, coords=graph.coords)
    removed = graph.n_edges - result.n_edges
    if removed < _FEW * graph.n_edges:
        warn(
            f"sparsify could remove only {removed:,} of {counted(graph.n_edges, 'edge')} within "
            f"rtol={rtol:g}: the graph is already about as sparse as sampling can make it.",
            UserWarning,
        )
    return result


def _layers(edges: EdgeList, weights: Array) -> Iterator[tuple[EdgeList, Array]]:
    """Split off all edges within the parts that heavy edges hold together, again and again."""
    while len(weights):
        heavy = weights >= weights.max() / _SPAN
        parts = Components.of(edges.subset(heavy).adjacency(weights[heavy])).labels
        within = parts[edges.tail] == parts[edges.head]
        yield edges.subset(within), weights[within]
        edges, weights = edges.subset(~within), weights[~within]


def _sparsest_sample(
    edges: EdgeList, weights: Array, rtol: float, rng: np.random.Generator
) -> Array:
    """The weights of the sample with the fewest edges that passes the check, with 0 at the rest."""
    unit = weights.max()
    laplacian = GroundedLaplacian(edges, weights / unit)
    leverages = laplacian.leverages(rng)

    # At the rate 1 about n edges are drawn, and at the rate 1 / leverage an edge is certain.
    low = 0.0
    safe = np.log(_SAFE_RATE * np.log(edges.n_nodes)) - 2 * np.log(rtol)
    high = min(safe, -np.log(max(leverages.min(), np.finfo(float).tiny)))
    best = weights
    for _ in progress(range(_TRIALS), "Sparsifying"):
        middle = (low + high) / 2
        chances = np.minimum(np.exp(middle) * leverages, 1)
        if chances.sum() >= np.count_nonzero(best):
            high = middle
            continue
        for _ in range(_DRAWS):
            sample = _sample(edges, weights / unit, chances, rng)
            if laplacian.is_near(sample, rtol, rng):
                best = min(best, unit * sample, key=np.count_nonzero)
                high = middle
                break
        else:
            low = middle
    return best


def _sample(edges: EdgeList, weights: Array, chances: Array, rng: np.random.Generator) -> Array:
    """Keep each edge by its chance, with the weight that leaves every node's degree as it was.

    Chance alone would get the degrees right only on average, and their errors would be the largest.
    A few steps of Sinkhorn's scaling remove those errors, which often halves the edges needed.
    """
    is_certain = chances == 1  # these, such as bridges, must keep their weights
    drawn = np.flatnonzero((rng.random(len(chances)) < chances) & ~is_certain)
    drawn_edges, drawn_weights = edges.subset(drawn), weights[drawn] / chances[drawn]
    wanted = edges.degrees(weights * ~is_certain)
    for _ in range(_BALANCING_STEPS):
        reached = drawn_edges.degrees(drawn_weights)
        factors = np.sqrt(wanted) / np.sqrt(np.where(reached > 0, reached, 1))
        drawn_weights *= factors[drawn_edges.tail] * factors[drawn_edges.head]
    sample = weights * is_certain
    sample[drawn] = drawn_weights
    return sample


class GroundedLaplacian:
    """L without the heaviest node of each component, at which any signal may be taken as 0."""

    def __init__(self, edges: EdgeList, weights: Array) -> None:
        self._edges, self._weights = edges, weights
        self._free = np.ones(edges.n_nodes, bool)
        self._free[Components.of(edges.adjacency(weights)).heaviest(edges.degrees(weights))] = False
        self._system = self._system_of(weights)
        self._matrix = self._system.matrix()
        self._precondition = laplacian_solver(self._system, ROUGH)

    def leverages(self, rng: np.random.Generator) -> Array:
        """Estimate each edge's weight times its resistance, which is at most 1.

        The resistance is the mean square of the voltage across the edge, when every edge injects a
        random current with its weight as the variance (Spielman and Srivastava, 2011).
        """
        tail, head, weights = self._edges.tail, self._edges.head, self._weights
        solve = laplacian_solver(self._system, _PROBE_RTOL, columns=_PROBES)
        resistances = np.zeros(len(weights))
        potentials = np.zeros((_BLOCK, self._edges.n_nodes))
        for _ in progress(range(_PROBES // _BLOCK), "Resistances"):
            currents = np.column_stack([self._random_currents(rng) for _ in range(_BLOCK)])
            potentials[:, self._free] = solve(currents).T
            for potential in potentials:
                resistances += (potential[head] - potential[tail]) ** 2 / _PROBES

        # Only too low an estimate is harmful. Merging all other nodes gives a lower bound.
        degrees = self._edges.degrees(weights)
        at_tail, at_head = degrees[tail] - weights, degrees[head] - weights
        around = at_tail * at_head / np.maximum(at_tail + at_head, np.finfo(float).tiny)
        return np.clip(weights * resistances, weights / (weights + around), 1)

    def is_near(self, weights: Array, rtol: float, rng: np.random.Generator) -> bool:
        """Whether (1 - rtol) L ≺ L' ≺ (1 + rtol) L, for L' with other weights. In doubt, no."""
        difference = self._system_of(weights).matrix() - self._matrix
        slack = rtol * self._matrix
        return all(self._is_definite(slack + sign * difference, rng) for sign in (1, -1))

    def _is_definite(self, matrix: sp.csr_array, rng: np.random.Generator) -> bool:
        """Whether conjugate gradients can solve a random system, with positive curvatures only.

        The residual is then q(matrix) b, for a polynomial with q(0) = 1 and only positive roots.
        That never shrinks the part of b along an eigenvalue λ ≤ 0. In the preconditioner's norm
        such a part is a normal number of about unit variance, so it is hardly ever below
        `_RESIDUAL`.
        """
        b = self._random_currents(rng)
        rtol = _RESIDUAL / 2 / max(self._norm(b), 1)
        x = conjugate_gradients(matrix.__matmul__, self._precondition, b, rtol)
        return self._norm(b - matrix @ x) <= _RESIDUAL

    def _norm(self, residual: Array) -> float:
        return float(np.sqrt(abs(residual @ self._precondition(residual))))

    def _random_currents(self, rng: np.random.Generator) -> Array:
        """A normal vector whose covariance is L."""
        currents = np.sqrt(self._weights) * rng.standard_normal(len(self._weights))
        return self._edges.net_inflow(currents)[self._free]

    def _system_of(self, weights: Array) -> LaplacianSystem:
        used = np.flatnonzero(weights)
        adjacency = self._edges.subset(used).adjacency(weights[used])
        whole = LaplacianRows(adjacency, np.zeros(len(self._free)))
        return LaplacianSystem.of(*whole.part(np.flatnonzero(self._free)))
