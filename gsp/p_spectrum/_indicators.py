"""Indicators of sets as eigenvectors at p = 1, with the flows that certify them.

Take a set A with the ratio λ that no maximum flow can lower, and its `balanced_signs` s. Then
denoising s by total variation, in levels v,

    minimise Σ_e weight_e |v_head - v_tail| + (λ / 2) Σ_i mass_i (v_i - s_i)²,

gives zero (Hein and Bühler, 2010). Its flows prove that the indicator of A is an eigenvector.
"""

from collections.abc import Iterator

import numpy as np

from gsp.cuts import (
    WEAK,
    Cut,
    balanced_signs,
)
from gsp.p_spectrum._chord_newton import balanced_flows
from gsp.p_spectrum._problem import Eigenproblem, Pair
from gsp.regularization import Problem, iterates

_FLOWS_GAP = 1e-13  # the relative duality gap of the denoising

# Flows are sought unless the residual is far below rtol, and then until it is safely below.
_NO_FLOWS_NEEDED = 1e-3
_FLOWS_SUFFICE = 0.1
_MOST_REROUTINGS = 8  # each fills some more edges
_LEAST_ROOM = 1e-9  # a full edge may still have to give up some of its flow


def cut_pair(problem: Eigenproblem, cut: Cut) -> Pair:
    """Look for the flows that make a cut's indicator an eigenvector.

    The cut edges carry their full capacity, so only the flows on the others are left to find.
    """
    edges, rtol = problem.edges, problem.rtol
    u = cut.mask * edges.null
    uncut = cut.mask[edges.tail] == cut.mask[edges.head]
    y = np.where(uncut, 0, np.sign(edges.differences(u)))
    best = problem.pair(cut.ratio, u, y)
    if problem.error(best) <= _NO_FLOWS_NEEDED * rtol or not uncut.any():
        return best

    if not _is_weak(problem, cut):
        step = _denoising_step(problem, cut)
        x = step.x - step.compliance * edges.inflow(edges.capacity * y)
        both_sides = Problem(edges.part(uncut, np.ones(len(u), bool)), 1, x, step.mu)
        for iterate in iterates(both_sides, _FLOWS_GAP):
            y[uncut] = iterate.flows[0]
            best = min(best, problem.pair(cut.ratio, u, y), key=lambda pair: pair.residual)
            if best.residual <= _FLOWS_SUFFICE * rtol:
                break

    # Some imbalance may remain at light nodes, or if the cut is weak. Spare capacity carries it.
    signs = balanced_signs(problem.masses, cut.mask)
    y = best.flows
    for _ in range(_MOST_REROUTINGS):
        if problem.error(best) <= _FLOWS_SUFFICE * rtol:
            break
        room = np.where(uncut, np.maximum(1 - abs(y), _LEAST_ROOM), 0)
        pair = problem.pair(cut.ratio, u, balanced_flows(problem, cut.ratio, signs, y, room))
        best = min(best, pair, key=problem.error)
        y = pair.flows
    return best


def node_pairs(problem: Eigenproblem, count: int) -> Iterator[Pair]:
    """Single nodes as candidates for `count` pairs. The first is the largest eigenpair."""
    n_candidates = 4 * count + 16  # a node is no eigenvector if its flow overloads a neighbour
    for node in np.argsort(-problem.node_values, kind="stable")[:n_candidates]:
        yield problem.pair(problem.node_values[node], problem.impulse(node))


def _is_weak(problem: Eigenproblem, cut: Cut) -> bool:
    """Whether the weight of the cut is near the rounding error of the other edges."""
    weight = cut.ratio * problem.masses[cut.mask].sum()
    return bool(weight < WEAK * problem.edges.cut_weights(1).max())


def _denoising_step(problem: Eigenproblem, cut: Cut) -> Problem:
    """The denoising problem in the formula above."""
    null = problem.edges.null
    mu = cut.ratio / 2 * problem.masses / null**2
    return Problem(
        problem.edges, 1, (balanced_signs(problem.masses, cut.mask) * null)[None], mu[None]
    )
