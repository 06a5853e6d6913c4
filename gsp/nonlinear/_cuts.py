"""Balanced cuts: one by the 1-Laplacian, and many by recursive bisection."""

import sys
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from gsp._progress import progress
from gsp._typing import Array, Normalization, Rng
from gsp.calculus import check_normalization
from gsp.graphs import Graph, check_graph, component_labels
from gsp.nonlinear._eigenproblem import Eigenproblem, count_starts
from gsp.nonlinear._level_sets import best_side, masses_of, side_sums, thresholds
from gsp.nonlinear._searches import descend


@dataclass(frozen=True, eq=False, repr=False)
class Cut:
    """A split of the nodes in two.

    Attributes
    ----------
    mask : (n,) ndarray of bool
        True on the side with less mass.
    ratio : float
        The weight of the edges between the sides, over that mass.
    """

    mask: Array
    ratio: float

    def __repr__(self) -> str:
        return f"Cut({self.mask.sum():,} of {len(self.mask):,} nodes, ratio {self.ratio:.6g})"


@np.errstate(all="ignore")
def cheeger_cut(
    graph: Graph,
    *,
    normalization: Normalization = "random_walk",
    n_starts: int | None = None,
    rng: Rng = 0,
) -> Cut:
    r"""Split a graph where it is thinnest, by the 1-Laplacian (Hein and Bühler, 2010).

    .. math:: \min_A \; \frac{\operatorname{cut}(A, A^c)}{\min(m(A), m(A^c))}

    The minimum is the second eigenvalue at p = 1. Finding it is NP-hard, so the result may only be
    a local one, but it is never worse than the best threshold of the Fiedler vector. A graph that
    is not connected is split between its components, with the ratio 0.

    Parameters
    ----------
    graph : Graph
        With at least two nodes.
    normalization : {"random_walk", "none", "symmetric"}
        By default a node's mass m is its degree, and the ratio is the conductance. Under "none" it
        is 1. Under "symmetric" it is √degree, and an edge counts as the root of its weight.
    n_starts, rng
        As for `p_eigenpairs`.

    Returns
    -------
    Cut

    Examples
    --------
    >>> triangles = gsp.Graph.from_edges([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (3, 5)])
    >>> gsp.cheeger_cut(triangles)
    Cut(3 of 6 nodes, ratio 0.142857)
    """
    if (n := check_graph(graph).n_nodes) < 2:
        raise ValueError(f"A cut needs at least two nodes, but the graph has {n}.")
    problem = Eigenproblem(graph, check_normalization(normalization), 1.0)
    n_starts, rng = count_starts(graph, n_starts), np.random.default_rng(rng)
    if (rest := component_labels(graph) > 0).any():
        masses = masses_of(problem)
        return Cut(rest if masses[rest].sum() <= masses[~rest].sum() else ~rest, 0.0)
    side = best_side(problem, n_starts, rng)
    return Cut(side.mask, side.ratio * problem.unit)


class _Split(NamedTuple):
    """The rows that would leave a cluster, and what that adds to the sum of cut / mass."""

    cost: float
    rows: Array


@np.errstate(all="ignore")
def bisect(
    graph: Graph, k: int, p: float, normalization: Normalization, rng: np.random.Generator
) -> Array:
    """Label k clusters, from at most k components, after Bühler and Hein (2009).

    Each cluster offers the best threshold of its own second p-eigenvector. The split that is made
    is the one that leaves the least sum, over clusters, of cut / mass.
    """
    whole, labels = Eigenproblem(graph, normalization, 1.0), component_labels(graph).copy()
    offers: dict[int, _Split] = {}
    for new in progress(range(labels.max() + 1, k), "Clusters"):
        for label in range(new):
            if label not in offers:
                offers[label] = _best_split(whole, labels == label, p, rng)
        labels[offers.pop(min(offers, key=lambda label: offers[label].cost)).rows] = new
    return labels


def _best_split(whole: Eigenproblem, inside: Array, p: float, rng: np.random.Generator) -> _Split:
    edges, rows = whole.edges, np.flatnonzero(inside)
    if len(rows) < 2:
        return _Split(np.inf, rows)
    leaving = edges.cut_weights(1) * (inside[edges.tail] != inside[edges.head])
    outward, masses = edges.at_nodes(leaving, leaving)[rows], masses_of(whole)[rows]
    inner = edges.part(inside[edges.tail] & inside[edges.head], inside)
    best = _Split(sys.float_info.max, rows[:1])  # a last resort, so that there are k clusters
    for levels in _second_levels(whole.on(rows).at(p), rng):
        order, cuts = thresholds(inner, levels * inner.null)
        sides = zip(side_sums(outward[order]), side_sums(masses[order]), strict=True)
        costs = np.sum([(cuts + out) / mass for out, mass in sides], axis=0)
        if (cost := costs.min() - outward.sum() / masses.sum()) < best.cost:
            best = _Split(cost, rows[order[: costs.argmin() + 1]])
    return best


def _second_levels(problem: Eigenproblem, rng: np.random.Generator) -> list[Array]:
    """Candidates for the second eigenvector, over the null vector. Only their order matters."""
    if (components := component_labels(problem.graph)).any():
        return [components]
    null, n_starts = problem.edges.null, min(count_starts(problem.graph, None), 8)
    if problem.p == 1:
        return [best_side(problem, n_starts, rng).mask, problem.low_vectors[0] / null]
    searches = (islice(descend(problem, u), 1) for u in problem.low_starts(n_starts, rng))
    return [guess.vector / null for search in searches for guess in search]
