"""The eigenproblem at p = 1, where eigenvectors are indicators of sets, and eigenvalues ratios.

λ_2 is the least ratio cut(A) / mass(A) over sets with at most half of the mass. The inverse power
method of Hein and Bühler (2010) improves a set A with the ratio λ. Let s be 1 on A, and elsewhere
the constant that gives it the mean zero. A step denoises s by total variation, in levels v:

    minimise Σ_e weight_e |v_head - v_tail| + (λ / 2) Σ_i mass_i (v_i - s_i)².

Either the minimiser has a threshold with a lower ratio, or it is zero. Then its flows prove that
the indicator of A is an eigenvector.
"""

from collections.abc import Iterable, Iterator
from heapq import nsmallest
from itertools import islice

import numpy as np

from gsp._progress import progress
from gsp._typing import Array
from gsp.nonlinear.eigen._inverse_power import inverse_power_method
from gsp.nonlinear.eigen._problem import Eigenproblem, Pair
from gsp.nonlinear.eigen._thresholds import Side, best_threshold
from gsp.nonlinear.regularization import Problem, iterates, solve

_MOST_STEPS = 50  # a handful are usual
_IMPROVEMENT = 1e-12  # a smaller relative gain is rounding
_SCREENED_PER_START = 16  # thresholds are cheap, so many vectors compete to be a start
_RELAXED_P = 1.1  # here a cut can slide to a better place far away, which at p = 1 it cannot

# The relative duality gaps of a step: to compare starts, to finish the best, and to find its flows.
_ROUGH_GAP = 1e-5
_FINE_GAP = 1e-10
_FLOWS_GAP = 1e-13

# Flows are sought unless the residual is far below rtol, and then until it is safely below.
_NO_FLOWS_NEEDED = 1e-3
_FLOWS_SUFFICE = 0.1


def best_side(
    problem: Eigenproblem, n_starts: int, rng: np.random.Generator, hints: Iterable[Array] = ()
) -> Side:
    """The best set that the inverse power method reaches, from the thresholds of many vectors."""
    seen: set[bytes] = set()
    sides = (
        _improved(problem, best_threshold(problem, u), _ROUGH_GAP, seen)
        for u in progress(_starts(problem, n_starts, rng, hints), "Cuts")
    )
    best = min(sides, key=lambda side: side.ratio)
    return _improved(problem, best, _FINE_GAP, set())


def cut_pair(problem: Eigenproblem, side: Side, rtol: float) -> Pair:
    """Look for the flows that make a side's indicator an eigenvector.

    The cut edges are full, so only the flows on the others are left to find.
    """
    edges = problem.edges
    u = side.mask * edges.null
    uncut = side.mask[edges.tail] == side.mask[edges.head]
    y = np.where(uncut, 0, np.sign(edges.differences(u)))
    best = problem.pair(side.ratio, u, y)
    if best.residual <= _NO_FLOWS_NEEDED * rtol or not uncut.any():
        return best

    step = _denoising_step(problem, side)
    x = step.x - step.compliance * edges.inflow(edges.capacity * y)
    both_sides = Problem(edges.part(uncut, np.ones(len(u), bool)), 1, x, step.mu)
    for iterate in iterates(both_sides, _FLOWS_GAP):
        y[uncut] = iterate.flows[0]
        best = min(best, problem.pair(side.ratio, u, y), key=lambda pair: pair.residual)
        if best.residual <= _FLOWS_SUFFICE * rtol:
            break
    return best


def node_pairs(problem: Eigenproblem, count: int) -> Iterator[Pair]:
    """Single nodes as candidates for `count` pairs. The first is the largest eigenpair."""
    n_candidates = 4 * count + 16  # a node is no eigenvector if its flow overloads a neighbour
    for node in np.argsort(-problem.node_values, kind="stable")[:n_candidates]:
        yield problem.pair(problem.node_values[node], problem.impulse(node))


def _starts(
    problem: Eigenproblem, n_starts: int, rng: np.random.Generator, hints: Iterable[Array]
) -> Iterator[Array]:
    """The smooth vectors with the best thresholds, each as it is and after a descent near p = 1."""
    yield from hints
    screened = nsmallest(
        (n_starts + 1) // 2,
        problem.smooth_starts(_SCREENED_PER_START * n_starts, rng),  # the Fiedler vector is first
        key=lambda u: best_threshold(problem, u).ratio,
    )
    relaxed = problem.at(_RELAXED_P)
    for u in screened:
        yield u
        for guess in islice(inverse_power_method(relaxed, u), 1):
            yield guess.vector


def _improved(problem: Eigenproblem, side: Side, rtol: float, seen: set[bytes]) -> Side:
    """Take steps while they lower the ratio, and lead to sets that are not yet in `seen`."""
    for _ in range(_MOST_STEPS):
        key = np.packbits(side.mask).tobytes()
        if key in seen:
            break
        seen.add(key)
        denoised = solve(_denoising_step(problem, side), rtol).signal[0]
        found = best_threshold(problem, denoised)
        if not found.ratio < side.ratio * (1 - _IMPROVEMENT):
            break
        side = found
    return side


def _denoising_step(problem: Eigenproblem, side: Side) -> Problem:
    """The problem that a step from this side solves."""
    null, masses = problem.edges.null, problem.masses
    signs = np.where(side.mask, 1, -masses[side.mask].sum() / masses[~side.mask].sum())
    mu = side.ratio / 2 * masses / null**2
    return Problem(problem.edges, 1, (signs * null)[None], mu[None])
