"""The search for several pairs of a connected graph: many starts, and which results to keep.

No method lists the p-eigenpairs in order. There are four sources of candidates:

- *weak parts* of the graph, each of which has a pair far below the ordinary ones;
- *minima* of the quotient over centred vectors, of which the least is the second pair;
- *maxima*, of which the greatest is the largest pair;
- for each *rank*, the pair that the linear eigenvector of that rank leads to.

Each source is a lazy iterator, so only as much is computed as the wanted number of pairs needs. A
candidate is kept if its residual meets the tolerance, and it repeats none that was kept before.
"""

from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.calculus import phi
from gsp.cuts import (
    WEAK,
    WeakPart,
    best_cut,
)
from gsp.p_spectrum._chord_newton import chord_newton
from gsp.p_spectrum._continuation import Start, first_certified, follow_branch
from gsp.p_spectrum._indicators import cut_pair, node_pairs
from gsp.p_spectrum._inverse_power import inverse_power_method
from gsp.p_spectrum._newton import FEW_STEPS, newton, smoothed_newton
from gsp.p_spectrum._power import ROUGH_TOLERANCE, Stage, power_method
from gsp.p_spectrum._problem import MOST_NODES_FOR_DENSE_STEPS, Eigenproblem, Guess, Pair
from gsp.p_spectrum._reweighting import BY_LIKENESS, BY_RANK, reweight

# The direction of a search, as the sign that puts its best value first.
_DOWNWARDS = 1
_UPWARDS = -1

_NEAR_CUT = 1.35  # below this p, the best cut is a start that smooth vectors cannot replace
_OUT_OF_REACH = WEAK**2  # the other searches cannot even begin on a value this far down
_APART = 100  # wavelets whose values are closer than this factor mix in the eigenvectors
_SPARE_VECTORS = 2  # reweighting tracks this many beyond the one it seeks, since values cross
_LINGERING_STEPS = 20, 100  # the power method lingers at lesser pairs before it moves on

# Rough values cannot rank guesses that are close, so a few of those are finished and then ranked.
_CLOSE_GUESSES = 0.01
_MOST_FINISHED_TOGETHER = 3
_ALLOWED_SETBACK = 1e-6  # Newton's method goes to the nearest pair, which may be a worse one

# A vector is a repeat if it lies near the span of those with nearly its value.
_SAME_VALUE = 1e-3
_SAME_SPAN = 0.05


class Search(NamedTuple):
    """A problem, with the effort to spend on it and the residual that certifies a pair."""

    problem: Eigenproblem
    rtol: float
    n_starts: int
    rng: np.random.Generator

    def pairs(self, count: int, largest: bool, starts: Sequence[Start]) -> list[Pair]:
        """Up to `count` distinct, certified pairs beside the null pair."""
        found: list[Pair] = []
        for pair in self._candidates(count, largest, starts):
            if self._keep_if_new(pair, found) and len(found) == count:
                break
        return found

    def _keep_if_new(self, pair: Pair | None, found: list[Pair]) -> bool:
        """Add a certified pair that repeats none of those found, and say whether it was one."""
        if pair is None or pair.residual > self.rtol or self._is_repeat(pair, found):
            return False
        found.append(pair)
        return True

    def _candidates(
        self, count: int, largest: bool, starts: Sequence[Start]
    ) -> Iterator[Pair | None]:
        """The likeliest first. None stands for an attempt that failed."""
        problem = self.problem
        if problem.p > 1:
            yield from map(self._follow, starts)
            yield from self._highest(count) if largest else self._lowest(count)
        elif largest:
            yield from node_pairs(problem, count)
        else:
            hints = (start.vector for start in starts)
            side = best_cut(problem, problem, self.n_starts, self.rng, hints)
            yield cut_pair(problem, side, self.rtol)

    def _lowest(self, count: int) -> Iterator[Pair | None]:
        """The pairs of weak parts, merged in order with those that the other searches find."""
        weak = self._of_weak_parts(count)
        least_reached = _OUT_OF_REACH * self.problem.node_values.max()
        out_of_reach = [pair for pair in weak if pair.value < least_reached]
        yield from out_of_reach
        others = filter(None, self._from_below(count, out_of_reach))
        yield from merge(weak[len(out_of_reach) :], others, key=lambda pair: pair.value)

    def _of_weak_parts(self, count: int) -> list[Pair]:
        """The pair of each weak merger's wavelet, or where that may mislead, of a linear vector."""
        problem = self.problem
        mergers = problem.weak_parts(count + 1)  # one to spare, since these are estimates
        found: list[Pair] = []
        in_doubt = []
        for rank, merger in enumerate(progress(mergers, "Weak parts")):
            was_new = self._keep_if_new(chord_newton(problem, wavelet(problem, merger)), found)
            n_alike = sum(
                merger.value < _APART * other.value < _APART**2 * merger.value for other in mergers
            )
            if not was_new or n_alike > 1:
                in_doubt.append(rank)
        if in_doubt:
            for u in problem.lowest_linear_vectors(len(mergers))[in_doubt]:
                self._keep_if_new(follow_branch(problem, Start(2, u), self.rtol), found)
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
        problem = self.problem
        starts = problem.smooth_starts(self.n_starts, self.rng)
        if problem.p < _NEAR_CUT:
            side = best_cut(problem.at(1), problem, self.n_starts, self.rng)
            starts = chain([side.mask * problem.edges.null], starts)
        return self._finish_best((inverse_power_method(problem, u) for u in starts), _DOWNWARDS)

    def _maxima(self, count: int) -> Iterator[Pair]:
        problem = self.problem
        n_of_a_kind = max(self.n_starts // 4, count)
        hubs = np.argsort(-problem.node_values)[:n_of_a_kind]
        starts = chain(
            problem.highest_linear_vectors(n_of_a_kind),
            map(problem.impulse, hubs),
            (self.rng.standard_normal(problem.graph.n_nodes) for _ in range(self.n_starts)),
        )
        return self._finish_best((power_method(problem, u) for u in starts), _UPWARDS)

    def _finish_best(self, runs: Iterable[Iterator[Guess]], direction: int) -> Iterator[Pair]:
        """Take each run to its first guess, and then finish them, the most promising first."""
        begun = []
        for run in progress(runs, "Starts"):
            first = next(run, None)
            if first:
                begun.append((first, run))
        begun.sort(key=lambda entry: direction * entry[0].value)

        finished: list[Pair] = []
        batch: list[Pair] = []
        for first, run in begun:
            is_apart = batch and abs(first.value / batch[0].value - 1) > _CLOSE_GUESSES
            if is_apart or len(batch) == _MOST_FINISHED_TOGETHER:
                yield from _best_first(batch, direction)
                batch = []
            if self._is_repeat(first, finished):
                continue
            # The power method's steps are cheaper than Newton's, so it goes on for another stage.
            pair = self._finish(run if direction == _UPWARDS else chain([first], run), direction)
            if pair:
                batch.append(pair)
                finished.append(pair)
        yield from _best_first(batch, direction)

    def _finish(self, guesses: Iterable[Guess], direction: int) -> Pair | None:
        """The first certified pair that is no worse than the guess that led to it."""
        for guess in guesses:
            pair = newton(self.problem, guess.vector, guess.flows)
            setback = direction * (pair.value / guess.value - 1)
            if pair.residual <= self.rtol and setback < _ALLOWED_SETBACK:
                return pair
        return None

    def _by_rank(self, ranks: range, seen: list[Pair]) -> Iterator[Pair | None]:
        """For each rank, the first new pair that its linear eigenvector leads to, if any."""
        for attempts in self._attempts_by_rank(ranks):
            new = (pair for pair in attempts if pair and not self._is_repeat(pair, seen))
            found = next(new, None)
            if found:
                seen.append(found)
            yield found

    def _attempts_by_rank(self, ranks: range) -> Iterator[Iterator[Pair | None]]:
        problem = self.problem
        top_rank = problem.graph.n_nodes - 1
        # Reweighting needs all the vectors below a rank, which near the top only small graphs have.
        if ranks.step < 0 and top_rank >= MOST_NODES_FOR_DENSE_STEPS:
            vectors = problem.highest_linear_vectors(len(ranks))
            for rank in progress(ranks, "p-eigenpairs"):
                yield self._by_power_method(vectors[top_rank - rank])
            return
        vectors = problem.smooth_vectors
        for rank in progress(ranks, "p-eigenpairs"):
            if len(vectors) < min(rank + _SPARE_VECTORS, top_rank):
                vectors = problem.lowest_linear_vectors(2 * rank)
            yield self._by_reweighting(rank, vectors[: rank + _SPARE_VECTORS])

    def _by_reweighting(self, rank: int, vectors: Array) -> Iterator[Pair | None]:
        """Reweighting with each way of tracking, and last of all continuation from p = 2."""
        problem = self.problem
        block = np.vstack([problem.edges.null, vectors])
        for tracking in (BY_LIKENESS, BY_RANK):
            yield self._finish_any(reweight(problem, rank, block, tracking))
        yield self._follow(Start(2, block[rank]))

    def _finish_any(self, guesses: Iterable[Guess]) -> Pair | None:
        """The first certified pair. Failing that, for p < 2, smoothing may save the last guess."""
        guess = None
        for guess in guesses:
            pair = newton(self.problem, guess.vector, guess.flows, FEW_STEPS)
            if pair.residual <= self.rtol:
                return pair
        if guess and self.problem.p < 2:
            return first_certified(smoothed_newton(self.problem, guess.vector), self.rtol)
        return None

    def _by_power_method(self, u: Array) -> Iterator[Pair | None]:
        for steps in _LINGERING_STEPS:
            guesses = power_method(self.problem, u, [Stage(ROUGH_TOLERANCE, steps)])
            pairs = (newton(self.problem, guess.vector, guess.flows) for guess in guesses)
            yield first_certified(pairs, self.rtol)

    def _follow(self, start: Start) -> Pair | None:
        """The pair on the branch of an eigenvector at another p."""
        problem = self.problem
        if start.p > 1:
            return follow_branch(problem, start, self.rtol)
        # An indicator is no guess for Newton's method, but a good one for the power methods.
        if np.count_nonzero(start.vector) == 1:
            pairs = self._finish_best([power_method(problem, start.vector)], _UPWARDS)
        else:
            pairs = self._finish_best([inverse_power_method(problem, start.vector)], _DOWNWARDS)
        return next(pairs, None)

    def _is_repeat(self, pair: Pair | Guess, found: list[Pair]) -> bool:
        """Whether a vector is near the span of those found with about the same value."""
        alike = [other for other in found if abs(other.value / pair.value - 1) < _SAME_VALUE]
        if not alike:
            return False
        new = self._shape(pair.vector)
        span = np.column_stack([self._shape(other.vector) for other in alike])
        outside = new - span @ np.linalg.lstsq(span, new)[0]
        return bool(np.linalg.norm(outside) < _SAME_SPAN * np.linalg.norm(new))

    def _shape(self, u: Array) -> Array:
        """What a residual pins down. For p > 2 that is φ_p(u), and not the small entries of u."""
        return np.sqrt(self.problem.measure) * phi(u / abs(u).max(), max(self.problem.p, 2))


def _ranks_to_try(count: int) -> int:
    """Some ranks lead to no pair, or to one already found, so there are twice as many, and more."""
    return 2 * count + 4


def _best_first(pairs: Iterable[Pair | None], direction: int) -> list[Pair]:
    return sorted(filter(None, pairs), key=lambda pair: direction * pair.value)


def wavelet(problem: Eigenproblem, merger: WeakPart) -> Array:
    """The centred vector whose level is constant on each of the two clusters, and 0 elsewhere."""
    light = np.logaddexp2.reduce(problem.log_masses[merger.lighter])
    heavy = np.logaddexp2.reduce(problem.log_masses[merger.heavier])
    heavy_level = -np.exp2((light - heavy) / (problem.p - 1))
    levels = np.where(merger.lighter, 1, np.where(merger.heavier, heavy_level, 0))
    return levels * problem.edges.null
