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
from gsp.nonlinear.eigen._chord_newton import balanced_flows
from gsp.nonlinear.eigen._inverse_power import inverse_power_method
from gsp.nonlinear.eigen._problem import Eigenproblem, Pair
from gsp.nonlinear.eigen._thresholds import Side, best_threshold, side_of
from gsp.nonlinear.eigen._weak_parts import (
    WEAK,
    denoised_levels,
    weak_mergers,
    with_light_nodes_placed,
)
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
_MOST_REROUTINGS = 8  # each fills some more edges
_LEAST_ROOM = 1e-9  # a full edge may still have to give up some of its flow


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
    best = _improved(problem, best, _FINE_GAP, set())
    mask = with_light_nodes_placed(problem.edges, problem.masses, best.mask, best.ratio)
    if (mask == best.mask).all():
        return best
    placed = side_of(problem, mask)
    return placed if placed.ratio <= best.ratio * (1 + _IMPROVEMENT) else best


def cut_pair(problem: Eigenproblem, side: Side, rtol: float) -> Pair:
    """Look for the flows that make a side's indicator an eigenvector.

    The cut edges are full, so only the flows on the others are left to find.
    """
    edges = problem.edges
    u = side.mask * edges.null
    uncut = side.mask[edges.tail] == side.mask[edges.head]
    y = np.where(uncut, 0, np.sign(edges.differences(u)))
    best = problem.pair(side.ratio, u, y)
    if problem.error(best) <= _NO_FLOWS_NEEDED * rtol or not uncut.any():
        return best

    if not _is_weak(problem, side):
        step = _denoising_step(problem, side)
        x = step.x - step.compliance * edges.inflow(edges.capacity * y)
        both_sides = Problem(edges.part(uncut, np.ones(len(u), bool)), 1, x, step.mu)
        for iterate in iterates(both_sides, _FLOWS_GAP):
            y[uncut] = iterate.flows[0]
            best = min(best, problem.pair(side.ratio, u, y), key=lambda pair: pair.residual)
            if best.residual <= _FLOWS_SUFFICE * rtol:
                break

    # What is left, at light nodes or at the scale of a weak cut, goes where there is room.
    signs = _balanced_signs(problem, side)
    y = best.flows
    for _ in range(_MOST_REROUTINGS):
        if problem.error(best) <= _FLOWS_SUFFICE * rtol:
            break
        room = np.where(uncut, np.maximum(1 - abs(y), _LEAST_ROOM), 0)
        pair = problem.pair(side.ratio, u, balanced_flows(problem, side.ratio, signs, y, room))
        best = min(best, pair, key=problem.error)
        y = pair.flows
    return best


def node_pairs(problem: Eigenproblem, count: int) -> Iterator[Pair]:
    """Single nodes as candidates for `count` pairs. The first is the largest eigenpair."""
    n_candidates = 4 * count + 16  # a node is no eigenvector if its flow overloads a neighbour
    for node in np.argsort(-problem.node_values, kind="stable")[:n_candidates]:
        yield problem.pair(problem.node_values[node], problem.impulse(node))


def _starts(
    problem: Eigenproblem, n_starts: int, rng: np.random.Generator, hints: Iterable[Array]
) -> Iterator[Array]:
    """Weak clusters, and the best smooth vectors, as they are and after a descent near p = 1."""
    yield from hints
    for merger in weak_mergers(problem, n_starts):
        yield merger.lighter * problem.edges.null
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
        found = best_threshold(problem, _denoised(problem, side, rtol))
        if not found.ratio < side.ratio * (1 - _IMPROVEMENT):
            break
        side = found
    return side


def _denoised(problem: Eigenproblem, side: Side, rtol: float) -> Array:
    """The result of one step."""
    if not _is_weak(problem, side):
        return solve(_denoising_step(problem, side), rtol).signal[0]
    log_masses = np.log2(side.ratio) - 1 + np.log2(problem.masses)
    signs = _balanced_signs(problem, side)
    return problem.edges.null * denoised_levels(problem.edges, signs, log_masses, rtol)


def _is_weak(problem: Eigenproblem, side: Side) -> bool:
    """Whether the weight of the cut would be lost in the rounding of the other edges."""
    weight = side.ratio * problem.masses[side.mask].sum()
    return bool(weight < WEAK * problem.edges.cut_weights(1).max())


def _balanced_signs(problem: Eigenproblem, side: Side) -> Array:
    """1 on the side, and elsewhere the constant that makes the mean zero."""
    masses = problem.masses
    return np.where(side.mask, 1, -masses[side.mask].sum() / masses[~side.mask].sum())


def _denoising_step(problem: Eigenproblem, side: Side) -> Problem:
    """The problem that a step from this side solves."""
    null = problem.edges.null
    mu = side.ratio / 2 * problem.masses / null**2
    return Problem(problem.edges, 1, (_balanced_signs(problem, side) * null)[None], mu[None])
