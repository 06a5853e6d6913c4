"""Spectral sparsification, by sampling edges in proportion to weight times resistance.

Spielman and Srivastava (2011) prove that a rate of the order of log n / rtol² is enough. Their
constant would keep every edge of most graphs. So the rate is searched for instead, and each sample
is checked.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import check_number, ignoring_underflow
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp._util.typing import Array, Rng
from gsp.graphs import Components, Graph, check_graph, counted
from gsp.multiscale._edges import Edges
from gsp.multiscale._grounded import GroundedLaplacian

_TRIALS = 7  # of a bisection on the rate's logarithm, which leave it within a few per cent
_DRAWS = 3  # at each rate, since one unlucky sample would keep the rate high for good
_SAFE_RATE = 8  # times log n / rtol²: by the matrix Chernoff bound, a sample then hardly ever fails
_BALANCING_STEPS = 4
_SPAN = 1e6  # of the weights that hold a part together: more would bring rounding into the check
_FEW = 0.05  # of the edges: removing less is worth a warning


@ignoring_underflow
def sparsify(graph: Graph, *, rtol: float, rng: Rng = 0) -> Graph:
    r"""Return a graph with fewer edges, on which every signal has nearly the same variation.

    For L = D - W and all x, and so for every cut and every eigenvalue of L,

    .. math:: |x^\top L' x - x^\top L x| \le \mathrm{rtol} \; x^\top L x.

    Edges are sampled by their approximate resistances (Spielman and Srivastava, 2011), and those
    that stay are made heavier. Each sample is checked against both bounds, and the sparsest that
    passes is returned. The check is random: it passes a wrong one about once in a million.

    Up to about 4 / rtol² neighbours a node remain, and a graph with fewer may have little to
    give. A warning says so if under 5 % of the edges could go.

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
    adjacency = sp.diags_array(graph.adjacency.diagonal(), format="csr")
    # The bounds hold for a sum of Laplacians if they hold for each.
    for layer in _layers(Edges.of(graph.adjacency)):
        adjacency = adjacency + _sparsest_sample(layer, rtol, rng).adjacency()
    result = Graph(adjacency, nodes=graph.nodes, coords=graph.coords)
    removed = graph.n_edges - result.n_edges
    if removed < _FEW * graph.n_edges:
        warn(
            f"sparsify could remove only {removed:,} of {counted(graph.n_edges, 'edge')} within "
            f"rtol={rtol:g}: the graph is already about as sparse as sampling can make it. Raise "
            "rtol, or use coarsen for a graph with fewer nodes.",
            UserWarning,
        )
    return result


def _layers(edges: Edges) -> Iterator[Edges]:
    """Split off all edges within the parts that heavy edges hold together, again and again."""
    while len(edges.weights):
        heavy = edges.subset(edges.weights >= edges.weights.max() / _SPAN)
        parts = Components.of(heavy.adjacency()).labels
        within = parts[edges.tail] == parts[edges.head]
        yield edges.subset(within)
        edges = edges.subset(~within)


def _sparsest_sample(edges: Edges, rtol: float, rng: np.random.Generator) -> Edges:
    """The sample with the fewest edges that passes the check, or else all the edges."""
    unit = edges.weights.max()
    scaled = edges._replace(weights=edges.weights / unit)
    laplacian = GroundedLaplacian(scaled)
    leverages = laplacian.leverages(rng)

    # At the rate 1 about a tree's worth of edges is drawn, and at 1 / leverage an edge is certain.
    low = 0.0
    safe = np.log(_SAFE_RATE * np.log(edges.n_nodes)) - 2 * np.log(rtol)
    high = min(safe, -np.log(max(leverages.min(), np.finfo(float).tiny)))
    best = edges
    for _ in progress(range(_TRIALS), "Sparsifying"):
        middle = (low + high) / 2
        chances = np.minimum(np.exp(middle) * leverages, 1)
        samples = (_sample(scaled, chances, rng) for _ in range(_DRAWS))
        if chances.sum() >= len(best.weights):
            high = middle
        elif passed := next((each for each in samples if laplacian.is_near(each, rtol, rng)), None):
            if len(passed.weights) < len(best.weights):
                best = passed._replace(weights=unit * passed.weights)
            high = middle
        else:
            low = middle
    return best


def _sample(edges: Edges, chances: Array, rng: np.random.Generator) -> Edges:
    """Keep each edge by its chance, with the weight that leaves every node's degree as it was.

    Chance alone would get the degrees right only on average, and their errors would be the largest.
    A few steps of Sinkhorn's scaling remove those, and often half the edges with them.
    """
    drawn = rng.random(len(chances)) < chances
    sample = edges.subset(drawn)
    weights = sample.weights / chances[drawn]
    uncertain = chances[drawn] < 1  # the others, such as bridges, must keep their weights
    wanted = edges.at_nodes(edges.weights * (chances < 1))
    for _ in range(_BALANCING_STEPS):
        reached = sample.at_nodes(weights * uncertain)
        factors = np.sqrt(wanted) / np.sqrt(np.where(reached > 0, reached, 1))
        weights *= np.where(uncertain, factors[sample.tail] * factors[sample.head], 1)
    return sample._replace(weights=weights)
