"""Sweep cuts: sort the nodes by level, and try each threshold between two of them.

By the co-area formula, the best threshold of a centred vector has a ratio cut / mass that is no
greater than the vector's quotient at p = 1.
"""

from typing import NamedTuple

import numpy as np

from gsp._typing import Array
from gsp.nonlinear._edges import Edges
from gsp.nonlinear.eigen._problem import Eigenproblem


class Side(NamedTuple):
    """The lighter side of a cut, and the cut's weight over that side's mass."""

    ratio: float
    mask: Array


def best_threshold(problem: Eigenproblem, u: Array) -> Side:
    """The best cut between the nodes where u / null is low and those where it is high."""
    order, cuts = thresholds(problem.edges, u)
    below, above = side_sums(problem.masses[order])
    ratios = cuts / np.minimum(below, above)
    best = ratios.argmin()
    lighter = order[: best + 1] if below[best] <= above[best] else order[best + 1 :]
    mask = np.zeros(len(u), bool)
    mask[lighter] = True
    return Side(float(ratios[best]), mask)


def side_of(problem: Eigenproblem, mask: Array) -> Side:
    """The cut between a set and the other nodes."""
    edges, masses = problem.edges, problem.masses
    if masses[mask].sum() > masses[~mask].sum():
        mask = ~mask
    weight = edges.cut_weights(1)[mask[edges.tail] != mask[edges.head]].sum()
    return Side(float(weight / masses[mask].sum()), mask)


def thresholds(edges: Edges, u: Array) -> tuple[Array, Array]:
    """The nodes in order of u / null, and the weight of the cut after each but the last."""
    order = np.argsort(u / edges.null, kind="stable")
    position = np.empty(len(u), np.intp)
    position[order] = np.arange(len(u))
    first = np.minimum(position[edges.tail], position[edges.head])
    last = np.maximum(position[edges.tail], position[edges.head])
    return order, _sums_over_ranges(first, last, edges.cut_weights(1), len(u))[:-1]


def side_sums(values: Array) -> tuple[Array, Array]:
    """The sums before and after each threshold."""
    return values.cumsum()[:-1], values[::-1].cumsum()[-2::-1]


def _sums_over_ranges(start: Array, stop: Array, weights: Array, n: int) -> Array:
    """At each of n places, the sum of the weights whose range(start, stop) holds it.

    Adding a weight at its start and subtracting it at its stop would lose light cuts in the
    rounding of heavy ones. So each range is split into aligned blocks of 1, 2, 4, … places, as in a
    segment tree. Each round takes the odd block off either end, and then counts in pairs.
    """
    sums = np.zeros(n)
    block_of_place = np.arange(n)
    while len(weights):
        n_blocks = block_of_place[-1] + 2
        blocks = np.bincount(start, weights * (start & 1), n_blocks)
        blocks += np.bincount(stop - 1, weights * (stop & 1), n_blocks)
        sums += blocks[block_of_place]
        block_of_place >>= 1
        start = (start + 1) >> 1
        stop = stop >> 1
        left = np.flatnonzero(start < stop)
        start, stop, weights = start[left], stop[left], weights[left]
    return sums
