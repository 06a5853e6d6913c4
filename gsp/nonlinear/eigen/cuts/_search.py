"""The search for the set of least ratio cut(A) / mass(A), which is λ_2 at p = 1.

Improvement ends in a local optimum, so the search needs many starts. They are cheap on a coarse
network, whose nodes are groups of tightly joined ones. The best results there go on to the next
finer network, and so on, with fewer each time.
"""

from collections.abc import Iterable, Iterator
from heapq import nsmallest

import numpy as np

from gsp._progress import progress
from gsp._typing import Array
from gsp.nonlinear.eigen._problem import Eigenproblem
from gsp.nonlinear.eigen._weak_parts import weak_mergers, with_light_nodes_placed
from gsp.nonlinear.eigen.cuts._improvement import IMPROVEMENT, improved
from gsp.nonlinear.eigen.cuts._network import Network, Side
from gsp.nonlinear.eigen.cuts._thresholds import best_threshold

_COARSE_ENOUGH = 2000  # nodes
_LEAST_SHRINKAGE = 2  # of the edges. Without a geometry they stay, and a coarse network gains nothing
_SCREENED_PER_START = 4
_KEPT = 2
_MULT = 2
_METIS = 1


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
    [best] = _best(_evolved(network, starts, rng), 1)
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
            starts = _starts(problem, coarse, groups[owners], _KEPT * count, rng)
            best = _best(_evolved(coarse, starts, rng), count)
            return [network.side(side.mask[groups]) for side in best]
    count *= _MULT
    null = problem.edges.null
    vectors = problem.smooth_starts(_SCREENED_PER_START * count, rng)
    levels = (np.bincount(owners, problem.masses * u / null) / network.masses for u in vectors)
    sides = _best((best_threshold(network, level) for level in levels), count - _METIS * count // 2)
    return sides + [_metis(network, rng) for _ in range(_METIS * count // 2)]


def _metis(network, rng):
    import pymetis
    A, m = network.weights, network.masses
    p=pymetis.part_graph(2,pymetis.CSRAdjacency(A.indptr.astype(np.int64),A.indices.astype(np.int64)),vweights=np.ceil(m/m.max()*1000).astype(np.int64),eweights=np.ceil(A.data/A.data.max()*1000).astype(np.int64),options=pymetis.Options(seed=int(rng.integers(2**31)),ufactor=int(rng.choice([30,100,200]))))
    return network.side(np.array(p.vertex_part)>0)


def _coarsened(network: Network, rng: np.random.Generator) -> tuple[Network, Array]:
    """A network of pairs of pairs, and the group of each node."""
    pairs = network.pairs(rng)
    halved = network.contracted(pairs)
    quads = halved.pairs(rng)
    return halved.contracted(quads), quads[pairs]


_KICK = (0.5, 1.0)
_NK = 2
_COMB = 8


def _evolved(network, starts, rng):
    from gsp.nonlinear.eigen.cuts import _improvement as I
    seen = set()
    sides = [improved(network, side, seen, nearby=True) for side in starts]
    for side in _best(sides, _NK):
        for t in _KICK:
            k = I._step_nearby(network, side, t)
            if k.ratio < np.inf:
                sides.append(improved(network, k, seen, nearby=True))
    if _COMB:
        from scipy.sparse.csgraph import connected_components
        import scipy.sparse as sp
        top = _best(sides, _COMB)
        code = sum(s.mask.astype(np.int64) << i for i, s in enumerate(top))
        t, h, w = network.edges
        same = code[t] == code[h]
        n = len(code)
        _, groups = connected_components(sp.coo_array((w[same], (t[same], h[same])), shape=(n, n)), directed=False)
        small = network.contracted(groups)
        seen2 = set()
        res = [improved(small, small.side(np.bincount(groups, s.mask) > 0), seen2) for s in top]
        sides += [improved(network, network.side(s.mask[groups]), seen, nearby=True) for s in _best(res, 2)]
    return sides


def _each_improved(network: Network, starts: list[Side]) -> Iterator[Side]:
    seen: set[bytes] = set()
    return (improved(network, side, seen, nearby=True) for side in progress(starts, "Cuts"))


def _best(sides: Iterable[Side], count: int) -> list[Side]:
    """Those of least ratio, without repeats."""
    distinct = {np.packbits(side.mask).tobytes(): side for side in sides}
    return nsmallest(count, distinct.values(), key=lambda side: side.ratio)
