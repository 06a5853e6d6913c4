"""The search for several p-eigenpairs of a connected graph: where to start, and what to keep.

No method lists the p-eigenpairs in order. So candidates come from five sources:

- *branches* of pairs that are known at another p;
- *weak parts* of the graph, each of which has an eigenvalue far below the ordinary ones;
- *minima* of the quotient over centred vectors, of which the least is the second pair;
- *maxima*, of which the greatest is the largest pair;
- for each *rank*, the pair that the linear eigenvector of that rank leads to.

Each source is a lazy iterator, so only as much is computed as the wanted number of pairs needs. A
candidate is kept if its residual meets the tolerance, and it repeats none that was kept before.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush, merge
from itertools import chain, cycle, islice
from typing import NamedTuple

import numpy as np

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.calculus import phi
from gsp.cuts import WEAK, WeakPart, best_cut
from gsp.p_spectrum._chord_newton import chord_newton
from gsp.p_spectrum._extremes import ROUGH_TOLERANCE, ascend, descend
from gsp.p_spectrum._indicators import cut_pair, node_pairs
from gsp.p_spectrum._newton import FEW_STEPS, newton
from gsp.p_spectrum._problem import MOST_NODES_FOR_DENSE_STEPS, Eigenproblem, Guess, Pair
from gsp.p_spectrum._reweighting import BY_LIKENESS, BY_RANK, reweight

# The direction of a search, as the sign that sorts its best value first.
_DOWNWARDS, _UPWARDS = 1, -1

_NEAR_CUT = 1.35  # below this p, the best cut is a start that smooth vectors cannot replace
_STARTS_WITHOUT_HOPS = 4  # as on large graphs. Each further start brings two hops
# Each perturbation's size, relative to the vector, and whether it is smooth or white noise.
_HOPS = (1.2, True), (1.2, False), (0.7, True), (1.8, True), (0.6, False)
_ENOUGH_RETURNS = 10  # hops that come back to the best minimum, and so show that it has no rival
_NEAR_MISS = 1e-5  # a residual from which the robust Newton method needs only a few steps
_ALLOWED_SETBACK = 1e-6  # Newton's method goes to the nearest pair, which may be a worse one

_OUT_OF_REACH = WEAK**2  # a relative eigenvalue so small that only the weak parts can find it
_APART = 100  # weak parts whose estimates are closer than this factor mix in the eigenvectors
_FAR_ABOVE = 1e3  # times a weak part's estimate: a larger eigenvalue is not that part's
_SPARE_VECTORS = 2  # reweighting tracks this many beyond the one it seeks, since values cross
_SHORT_ASCENTS = (ROUGH_TOLERANCE, 20), (ROUGH_TOLERANCE, 80)  # these end near a lesser pair

_CONTINUATION_ATTEMPTS = 8
_CONTINUATION_GROWTH = 1.5  # of the step in p, after a success

# A vector is a repeat if it lies near the span of those with nearly its value.
_SAME_VALUE = 1e-3
_SAME_SPAN = 0.05
_SAME_MINIMUM = 0.01  # distinct minima may differ at only a few nodes


class Start(NamedTuple):
    """An eigenvector at another p."""

    p: float
    vector: Array


@dataclass(eq=False)
class Search:
    """A problem, with the effort to spend on it."""

    problem: Eigenproblem
    n_starts: int
    rng: np.random.Generator
    least_uncertified: float = math.inf  # the lowest minimum that Newton's method failed to finish

    def pairs(self, count: int, largest: bool, starts: Sequence[Start]) -> list[Pair]:
        """Up to `count` distinct, certified pairs other than the null pair."""
        problem = self.problem
        candidates: Iterable[Pair | None]  # the likeliest first. None is an attempt that failed
        if problem.p > 1:
            searched = self._highest(count) if largest else self._lowest(count)
            candidates = chain(map(self._follow, starts), searched)
        elif largest:
            candidates = node_pairs(problem, count)
        else:
            hints = (start.vector for start in starts)
            cut = best_cut(problem, problem, self.n_starts, self.rng, hints)
            candidates = [cut_pair(problem, cut)]
        found: list[Pair] = []
        for pair in candidates:
            if self._keep_if_new(pair, found) and len(found) == count:
                break
        return found

    def missed_value(self, pairs: list[Pair]) -> float:
        """The least quotient seen of a centred vector, if it is clearly below all these pairs."""
        least = self.least_uncertified
        is_below = all(least * (1 + _ALLOWED_SETBACK) < pair.value for pair in pairs)
        return least if is_below else math.inf

    def missed_weak_part(self, pairs: list[Pair]) -> Array:
        """The rows of the weakest part that should have a pair among these, and has none."""
        edges, parts = self.problem.edges, self.problem.weak_parts(len(pairs))
        for part, pair in zip(parts, _best_first(pairs, _DOWNWARDS), strict=False):
            # The estimate counts one edge of the cut, and one end of that edge's difference.
            n_cut = np.count_nonzero(part.lighter[edges.tail] != part.lighter[edges.head])
            if pair.value > _FAR_ABOVE * 2**self.problem.p * n_cut * part.value:
                return np.flatnonzero(part.lighter)
        return np.empty(0, np.intp)

    def _lowest(self, count: int) -> Iterator[Pair | None]:
        """The pairs of weak parts, merged in order with those that the other searches find."""
        weak = self._of_weak_parts(count)
        least_reached = _OUT_OF_REACH * self.problem.node_values.max()
        out_of_reach = [pair for pair in weak if pair.value < least_reached]
        yield from out_of_reach
        others = filter(None, self._from_below(count, out_of_reach))
        yield from merge(weak[len(out_of_reach) :], others, key=lambda pair: pair.value)

    def _of_weak_parts(self, count: int) -> list[Pair]:
        """A pair from each weak part's indicator, or, if parts mix, from a linear eigenvector."""
        problem = self.problem
        parts = problem.weak_parts(count + 1)  # one to spare, since their values are estimates
        found: list[Pair] = []
        in_doubt = []
        for rank, part in enumerate(progress(parts, "Weak parts")):
            pair = chord_newton(problem, _centred_indicator(problem, part))
            n_alike = sum(
                part.value / _APART < other.value < part.value * _APART for other in parts
            )
            if not self._keep_if_new(pair, found) or n_alike > 1:
                in_doubt.append(rank)
        if in_doubt:
            for u in problem.lowest_linear_vectors(len(parts))[in_doubt]:
                self._keep_if_new(self._follow(Start(2, u)), found)
        return _best_first(found, _DOWNWARDS)

    def _from_below(self, count: int, lowest: list[Pair]) -> Iterator[Pair | None]:
        """The least minimum, a candidate for each further rank, and then whatever else there is.

        If the `lowest` pairs are known already, the search begins at the next rank.
        """
        top_rank = self.problem.graph.n_nodes - 1
        minima = iter(()) if lowest else self._minima()
        least = list(islice(minima, 1))
        yield from least
        seen = lowest + least
        last_rank = min(top_rank, _ranks_to_try(count))
        by_rank = self._by_rank(range(1 + len(seen), last_rank + 1), seen)
        # This is one more than is still wanted, since ranks change with p.
        yield from _best_first(islice(by_rank, count), _DOWNWARDS)
        yield from by_rank
        yield from minima
        if last_rank == top_rank:
            yield from self._maxima(count)

    def _highest(self, count: int) -> Iterator[Pair | None]:
        """The greatest maximum, and then the next maxima and the top ranks, in one order.

        Many pairs near the top are local maxima, so those count as much as the ranks do.
        """
        top_rank = self.problem.graph.n_nodes - 1
        maxima = self._maxima(count)
        seen = list(islice(maxima, 1))
        yield from seen
        ranks = range(top_rank, max(top_rank - _ranks_to_try(count), 0), -1)
        by_rank = self._by_rank(ranks, seen)
        yield from _best_first(chain(islice(maxima, count), islice(by_rank, count + 1)), _UPWARDS)
        yield from maxima
        yield from by_rank

    def _minima(self) -> Iterator[Pair]:
        """Local minima from smooth starts, the least first, after basin hopping has lowered it."""
        problem = self.problem
        starts = problem.smooth_starts(self.n_starts, self.rng)
        if problem.p < _NEAR_CUT:
            cut = best_cut(problem.at(1), problem, self.n_starts, self.rng)
            starts = chain([cut.mask * problem.edges.null], starts)
        minima = self._finish_best((descend(problem, u) for u in starts), _DOWNWARDS)
        for first in islice(minima, 1):
            yield from self._hops(first, 2 * (self.n_starts - _STARTS_WITHOUT_HOPS))
        yield from minima

    def _hops(self, first: Pair, count: int) -> list[Pair]:
        """Descend from perturbations of the best minimum so far. Return all the record holders."""
        smooth = self.problem.smooth_vectors
        found, n_returns = [first], 0
        for size, is_smooth in islice(cycle(_HOPS), max(count, 0)):
            best = found[-1]
            kick = self.rng.standard_normal(len(smooth)) @ smooth
            if not is_smooth:  # this moves single nodes, where a smooth kick moves regions
                kick = self.rng.standard_normal(len(kick)) * self.problem.edges.null
            start = best.vector + size * kick * np.linalg.norm(best.vector) / np.linalg.norm(kick)
            for guess in descend(self.problem, start):
                if self._is_repeat(guess, [best], _SAME_MINIMUM):
                    n_returns += 1
                    break
                if guess.value - (guess.margin or 0) >= best.value:
                    break
                if pair := self._finish(guess, _DOWNWARDS):
                    found, n_returns = [*found, pair], 0
                    break
            if n_returns == _ENOUGH_RETURNS:
                break
        return _best_first(found, _DOWNWARDS)

    def _maxima(self, count: int) -> Iterator[Pair]:
        problem = self.problem
        n_of_a_kind = max(self.n_starts // 4, count)
        hubs = np.argsort(-problem.node_values)[:n_of_a_kind]
        starts = chain(
            problem.highest_linear_vectors(n_of_a_kind),
            map(problem.impulse, hubs),
            (self.rng.standard_normal(problem.graph.n_nodes) for _ in range(self.n_starts)),
        )
        return self._finish_best((ascend(problem, u) for u in starts), _UPWARDS)

    def _finish_best(self, runs: Iterable[Iterator[Guess]], direction: int) -> Iterator[Pair]:
        """The pairs that some runs lead to, the best first.

        The run that may still end best takes the next step, so little is spent on the others.
        """
        queue: list[tuple[float, int, int, Guess, Iterator[Guess]]] = []

        def advance(number: int, depth: int, run: Iterator[Guess]) -> None:
            if guess := next(run, None):
                best_possible = direction * guess.value - (guess.margin or 0)
                heappush(queue, (best_possible, number, depth, guess, run))

        for number, run in enumerate(progress(runs, "Starts")):
            advance(number, 0, run)
        seen_at_depth: dict[int, list[Guess]] = defaultdict(list)
        while queue:
            _, number, depth, guess, run = heappop(queue)
            if self._is_repeat(guess, seen_at_depth[depth], _SAME_MINIMUM):
                continue
            seen_at_depth[depth].append(guess)
            if pair := self._finish(guess, direction):
                yield pair
            else:
                advance(number, depth + 1, run)

    def _finish(self, guess: Guess, direction: int) -> Pair | None:
        """A certified pair that is no worse than a guess, unless the guess is still rough."""
        if guess.margin is not None:
            return None
        pair = newton(self.problem, guess.vector, guess.flows)
        if self.problem.rtol < pair.residual < _NEAR_MISS:
            pair = chord_newton(self.problem, pair.vector)
        setback = direction * (pair.value / guess.value - 1)
        if pair.residual <= self.problem.rtol and setback < _ALLOWED_SETBACK:
            return pair
        if direction == _DOWNWARDS:
            self.least_uncertified = min(self.least_uncertified, guess.value)
        return None

    def _by_rank(self, ranks: range, seen: list[Pair]) -> Iterator[Pair | None]:
        """For each rank, the first new pair that its linear eigenvector leads to, if any."""
        problem = self.problem
        attempts: Iterable[Iterator[Pair | None]]
        # Reweighting needs all the vectors below a rank, which near the top only small graphs have.
        if ranks.step < 0 and problem.graph.n_nodes > MOST_NODES_FOR_DENSE_STEPS:
            attempts = map(self._by_short_ascents, problem.highest_linear_vectors(len(ranks)))
        else:
            vectors = problem.lowest_linear_vectors(max(ranks, default=0) + _SPARE_VECTORS)
            attempts = (self._by_reweighting(r, vectors[: r + _SPARE_VECTORS]) for r in ranks)
        for pairs in progress(attempts, "p-eigenpairs"):
            is_new = any(self._keep_if_new(pair, seen) for pair in pairs)
            yield seen[-1] if is_new else None

    def _by_short_ascents(self, u: Array) -> Iterator[Pair]:
        for guess in ascend(self.problem, u, _SHORT_ASCENTS):
            yield newton(self.problem, guess.vector, guess.flows)

    def _by_reweighting(self, rank: int, vectors: Array) -> Iterator[Pair | None]:
        """Reweighting with each way of tracking, and last of all continuation from p = 2."""
        problem = self.problem
        block = np.vstack([problem.edges.null, vectors])
        for tracking in (BY_LIKENESS, BY_RANK):
            u = None
            for u in reweight(problem, rank, block, tracking):
                pair = newton(problem, u, steps=FEW_STEPS)
                if pair.residual <= problem.rtol:
                    yield pair
                    break
            else:
                if u is not None and problem.p < 2:
                    yield chord_newton(problem, u)
        yield self._follow(Start(2, block[rank]))

    def _follow(self, start: Start) -> Pair | None:
        """The pair on the branch of an eigenvector at another p, by continuation in p.

        The first attempt goes the whole way, and the step halves after each failure. Branches can
        turn back, so some never reach their goal.
        """
        problem, (p, u) = self.problem, start
        if p == 1:  # an indicator is too rough for Newton's method
            if np.count_nonzero(u) == 1:
                return next(self._finish_best([ascend(problem, u)], _UPWARDS), None)
            return next(self._finish_best([descend(problem, u)], _DOWNWARDS), None)
        step = problem.p - p
        for _ in range(_CONTINUATION_ATTEMPTS):
            target = problem if abs(step) >= abs(problem.p - p) else problem.at(p + step)
            pair = _corrected(target, u)
            if pair is None:
                step /= 2
            elif target is problem:
                return pair
            else:
                p, u = target.p, pair.vector
                step *= _CONTINUATION_GROWTH
        return None

    def _keep_if_new(self, pair: Pair | None, found: list[Pair]) -> bool:
        """Add a certified pair that repeats none of those found, and say whether it was one."""
        if pair is None or pair.residual > self.problem.rtol or self._is_repeat(pair, found):
            return False
        found.append(pair)
        return True

    def _is_repeat(
        self, pair: Pair | Guess, found: Sequence[Pair | Guess], distance: float = _SAME_SPAN
    ) -> bool:
        """Whether a vector is near the span of those found with about the same value."""
        alike = [other for other in found if _is_same_value(other, pair)]
        if not alike:
            return False
        new = self._shape(pair.vector)
        span = np.column_stack([self._shape(other.vector) for other in alike])
        outside = new - span @ np.linalg.lstsq(span, new)[0]
        return bool(np.linalg.norm(outside) < distance * np.linalg.norm(new))

    def _shape(self, u: Array) -> Array:
        """What a small residual determines. For p > 2 that is φ_p(u), and not u's small entries."""
        return np.sqrt(self.problem.measure) * phi(u / abs(u).max(), max(self.problem.p, 2))


def polished(problem: Eigenproblem, pair: Pair) -> Pair:
    """The same pair, with its equation solved at every node if it was not, and can be."""
    if problem.p == 1 or problem.error(pair) <= problem.rtol:
        return pair

    def attempts() -> Iterator[Pair]:
        if pair.residual > problem.rtol:
            yield newton(problem, pair.vector)
        yield chord_newton(problem, pair.vector, pair.value)
        is_wrong = problem.tiny_degree_errors(pair) > problem.rtol  # such entries may be huge
        yield chord_newton(problem, np.where(is_wrong, 0, pair.vector), pair.value)

    for moved in attempts():
        if problem.error(moved) <= problem.rtol and _is_same_value(moved, pair):
            return moved
    return pair


def _is_same_value(a: Pair | Guess, b: Pair | Guess) -> bool:
    return abs(a.value - b.value) < _SAME_VALUE * b.value


def _corrected(problem: Eigenproblem, u: Array) -> Pair | None:
    """A certified pair near a vector, by Newton's method with tangents, or else with chords."""
    pair = newton(problem, u, steps=FEW_STEPS)
    if pair.residual > problem.rtol and (problem.p < 2 or problem.weak_parts(1)):
        pair = chord_newton(problem, u)
    return pair if pair.residual <= problem.rtol else None


def _centred_indicator(problem: Eigenproblem, part: WeakPart) -> Array:
    """The centred vector whose level is constant on each of the two clusters, and 0 elsewhere."""
    light = np.logaddexp2.reduce(problem.log_masses[part.lighter])
    heavy = np.logaddexp2.reduce(problem.log_masses[part.heavier])
    heavy_level = -np.exp2((light - heavy) / (problem.p - 1))
    levels = np.where(part.lighter, 1, np.where(part.heavier, heavy_level, 0))
    return levels * problem.edges.null


def _ranks_to_try(count: int) -> int:
    """Some ranks lead to no pair, or to one already found, so over twice as many are tried."""
    return 2 * count + 4


def _best_first(pairs: Iterable[Pair | None], direction: int) -> list[Pair]:
    return sorted(filter(None, pairs), key=lambda pair: direction * pair.value)
