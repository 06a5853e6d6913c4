"""The search for the set of least ratio cut(A) / mass(A), which is λ_2 at p = 1.

Improvement ends in a local optimum, so the search needs many starts. They are cheap on a coarse
network, whose nodes are groups of tightly joined ones. The best results there go on to the next
finer network, and so on, with fewer each time.
"""

from collections.abc import Iterable, Iterator
from heapq import nsmallest
from itertools import islice

import numpy as np

from gsp._linalg import metis_partitions
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.p_spectrum._problem import Eigenproblem
from gsp.p_spectrum._weak_parts import weak_mergers, with_light_nodes_placed
from gsp.p_spectrum.cuts._improvement import IMPROVEMENT, improved
from gsp.p_spectrum.cuts._network import Network, Side
from gsp.p_spectrum.cuts._thresholds import best_threshold

_COARSE_ENOUGH = 5000  # nodes; coarser networks lose cuts that the finer levels do not find again
# Of the edges. Without a geometry they stay, and a coarse network gains nothing.
_LEAST_SHRINKAGE = 2
_SCREENED_PER_START = 4  # thresholds are cheap, so several vectors compete to be a start
_FEWEST_FOR_METIS = 100  # nodes; on fewer the thresholds leave nothing to find
_MORE_ON_COARSER = 2  # times as many starts as the finer network takes


def best_side(
    problem: Eigenproblem, n_starts: int, rng: np.random.Generator, hints: Iterable[Array] = ()
) -> Side:
    """The best set that improvement reaches, from the thresholds of many vectors."""
    network = Network.of(problem.edges, problem.masses)
    null = problem.edges.null
    starts = [best_threshold(network, u / null) for u in hints]
    starts += [network.side(merger.lighter) for merger in weak_mergers(problem, n_starts)]
    found = _starts(problem, network, np.arange(len(null)), n_starts, rng)
    linear = [best_threshold(network, u / null) for u in problem.smooth_vectors[:2]]
    starts += _best(found + linear, len(found))
    [best] = _best(_each_improved(network, starts), 1)
    best = improved(network, best, set())

    mask = with_light_nodes_placed(problem.edges, problem.masses, best.mask, best.ratio)
    placed = network.side(mask)
    return placed if placed.ratio <= best.ratio * (1 + IMPROVEMENT) else best


def _starts(
    problem: Eigenproblem, network: Network, owners: Array, count: int, rng: np.random.Generator
) -> list[Side]:
    """Cuts to improve on a network, whose node `owners[i]` holds the graph's node i."""
    if len(network.masses) > _COARSE_ENOUGH:
        coarse, groups = _coarsened(network, rng)
        if _LEAST_SHRINKAGE * coarse.weights.nnz <= network.weights.nnz:
            starts = _starts(problem, coarse, groups[owners], _MORE_ON_COARSER * count, rng)
            best = _best(_each_improved(coarse, starts), count)
            return [network.side(side.mask[groups]) for side in best]

    # Smooth vectors see the shape of the whole graph, and METIS sees its thin places.
    n_smooth = _MORE_ON_COARSER * count
    null = problem.edges.null
    vectors = problem.smooth_starts(_SCREENED_PER_START * n_smooth, rng)
    levels = (np.bincount(owners, problem.masses * u / null) / network.masses for u in vectors)
    sides = _best((best_threshold(network, level) for level in levels), n_smooth)
    if len(network.masses) >= _FEWEST_FOR_METIS:
        halves = metis_partitions(network.weights, network.masses, 2, rng)
        sides += [network.side(labels > 0) for labels in islice(halves, count)]
    return sides


def _coarsened(network: Network, rng: np.random.Generator) -> tuple[Network, Array]:
    """A network of pairs of pairs, and the group of each node."""
    pairs = network.pairs(rng)
    halved = network.contracted(pairs)
    quads = halved.pairs(rng)
    return halved.contracted(quads), quads[pairs]


def _each_improved(network: Network, starts: list[Side]) -> Iterator[Side]:
    seen: set[bytes] = set()
    return (improved(network, side, seen, nearby=True) for side in progress(starts, "Cuts"))


def _best(sides: Iterable[Side], count: int) -> list[Side]:
    """Those of least ratio, without repeats."""
    distinct = {np.packbits(side.mask).tobytes(): side for side in sides}
    return nsmallest(count, distinct.values(), key=lambda side: side.ratio)
