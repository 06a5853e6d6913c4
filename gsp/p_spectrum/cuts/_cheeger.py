"""The Cheeger cut: the second eigenvector of the 1-Laplacian, as a set of nodes."""

from dataclasses import dataclass

import numpy as np

from gsp._util.checks import ignoring_underflow
from gsp._util.typing import Array, Normalization, Rng
from gsp.calculus import check_normalization
from gsp.graphs import Graph, check_graph, component_labels
from gsp.p_spectrum._problem import Eigenproblem, count_starts
from gsp.p_spectrum.cuts._search import best_side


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


@ignoring_underflow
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
    if check_graph(graph).n_nodes < 2:
        raise ValueError(f"A cut needs at least two nodes, but the graph has {graph.n_nodes}.")
    problem = Eigenproblem(graph, check_normalization(normalization), 1.0)
    n_starts = count_starts(graph, n_starts)
    rng = np.random.default_rng(rng)
    outside_largest = component_labels(graph) > 0
    if outside_largest.any():
        is_lighter = problem.masses[outside_largest].sum() <= problem.masses[~outside_largest].sum()
        return Cut(outside_largest if is_lighter else ~outside_largest, 0.0)
    side = best_side(problem, n_starts, rng)
    return Cut(side.mask, side.ratio * problem.unit)
