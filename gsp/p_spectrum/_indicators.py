"""Indicators of sets as eigenvectors at p = 1, with the flows that certify them.

The indicator of a set A with the ratio λ is an eigenvector if the edges can carry a flow that fills
the cut, brings λ · mass to each node of A, and takes at most that much from each other node (Hein
and Bühler, 2010). There is such a flow if no maximum flow can lower the ratio, as after `best_cut`.
"""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
import scipy.sparse as sp

from gsp._linalg import EdgeList
from gsp._util.typing import Array
from gsp.cuts import Cut, maximum_flow
from gsp.p_spectrum._problem import ROUNDING, Eigenproblem, Pair

_MARGIN = 0.01  # times rtol: the share of its demand that a node may miss
_MOST_ROUNDS = 60  # one is usual, and each two reach about a dozen more decades of the weights


def cut_pair(problem: Eigenproblem, cut: Cut) -> Pair:
    """Look for the flows that make a cut's indicator an eigenvector.

    A maximum flow balances the nodes, but its rounding errors matter at those of tiny degree. So
    further rounds pass what is left there, shortfalls and surpluses in turn, to larger nodes.
    """
    edges = problem.edges
    u = cut.mask * edges.null
    weights = edges.cut_weights(1)
    uncut = cut.mask[edges.tail] == cut.mask[edges.head]
    demands = cut.ratio * problem.masses
    y = np.where(uncut, 0, np.sign(edges.differences(u)))
    for sign in islice(cycle([-1, 1]), _MOST_ROUNDS):
        surplus = edges.net_inflow(weights * y) - cut.mask * demands
        tolerance = _MARGIN * problem.rtol * demands + ROUNDING / 2 * edges.degrees(
            weights * abs(y)
        )
        if (abs(surplus) <= ~cut.mask * demands + tolerance).all():
            break
        # A node beyond its tolerance gives up all its excess. The others may take half of theirs.
        excess = sign * surplus - ~cut.mask * demands
        excess = np.where(excess > tolerance, excess, np.minimum(excess - tolerance / 2, 0))
        y = sign * _with_excess_moved(edges, uncut * weights, sign * y, excess)
    return problem.pair(cut.ratio, u, y)


def _with_excess_moved(edges: EdgeList, weights: Array, y: Array, excess: Array) -> Array:
    """Add a maximum flow to y, which is each edge's flow as a share of its weight."""
    room = np.concatenate([weights * (1 - y), weights * (1 + y)])
    # No edge needs more room than all the excess, and more would round small flows away.
    room = np.minimum(room, excess[excess > 0].sum())
    arcs = np.hstack([[edges.tail, edges.head], [edges.head, edges.tail]]).astype(np.int32)
    _, flows = EdgeList.from_adjacency(maximum_flow(sp.csr_array((room, tuple(arcs))), excess)[0])
    return np.clip(y + np.divide(flows, weights, out=flows, where=weights > 0), -1, 1)


def node_pairs(problem: Eigenproblem, count: int) -> Iterator[Pair]:
    """Single nodes as candidates for `count` pairs. The first is the largest eigenpair."""
    n_candidates = 4 * count + 16  # a node is no eigenvector if its flow overloads a neighbour
    for node in np.argsort(-problem.node_values, kind="stable")[:n_candidates]:
        yield problem.pair(problem.node_values[node], problem.impulse(node))
