"""The pair of some rank, by the reweighting of Deidda, Segala and Putti (2024), for p > 1.

A p-eigenpair solves the linear problem

    Dᵀ diag(capacity · a) D u = λ diag(measure · b) u,    with a = |D u|^(p-2) and b = |u|^(p-2).

So start from a = b = 1, take an eigenvector of that problem, and move the weights part of the way
to its own. For p < 2 their reciprocals are moved, which stay finite where u or D u is zero.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from gsp._util.typing import Array
from gsp.p_spectrum._problem import MOST_NODES_FOR_DENSE_STEPS, Eigenproblem


class Tracking(NamedTuple):
    """Which linear eigenvector is taken in each round, and how far the weights move to its own."""

    by_likeness: bool
    relaxation: float
    rounds: int


# The vector most like the last one converges quickly, but may drift to another pair. The vector of
# the right rank cannot drift, but cycles when two values keep crossing, so it takes shorter steps.
BY_LIKENESS = Tracking(by_likeness=True, relaxation=0.5, rounds=30)
BY_RANK = Tracking(by_likeness=False, relaxation=0.25, rounds=60)

# A guess is offered when u has nearly stopped changing, and at intervals in case it never does.
_WARM_UP_ROUNDS = 3
_FIRST_TOLERANCE = 0.03
_TIGHTENING = 3
_ROUNDS_BETWEEN_GUESSES = 15

_WEIGHT_FLOOR = 1e-6  # added to |u| and |D u|, relative to their largest, so no weight is zero
_LOBPCG_STEPS = 3  # the weights change little in a round, so the last vectors are a good start
_DEPENDENT = 1e-13  # a direction with a smaller squared length is only rounding error
_TINY = 1e-300


def reweight(problem: Eigenproblem, rank: int, block: Array, tracking: Tracking) -> Iterator[Array]:
    """Yield guesses. The rows of `block` are the lowest linear eigenvectors, to beyond `rank`."""
    edges, p = problem.edges, problem.p
    exponent = math.copysign(1, p - 2)
    a = np.ones(len(edges.tail))
    b = np.ones(len(edges.null))
    u = block[rank]
    tolerance = _FIRST_TOLERANCE
    for done in range(1, tracking.rounds + 1):
        weights = edges.capacity * a**exponent
        masses = problem.measure * b**exponent
        block = _lowest_vectors(problem, weights, masses, block, u)
        if len(block) <= rank:
            return
        likeness = block @ (masses * u) / np.sqrt(block**2 @ masses)
        chosen = np.nan_to_num(abs(likeness)).argmax() if tracking.by_likeness else rank
        previous = u
        u = block[chosen] / math.copysign(abs(block[chosen]).max(), likeness[chosen])

        change = float(np.linalg.norm(u - previous) / np.linalg.norm(u))
        is_due = change < tolerance or done % _ROUNDS_BETWEEN_GUESSES == 0
        if done > _WARM_UP_ROUNDS and is_due:
            tolerance = min(tolerance, change) / _TIGHTENING
            yield u
        a = _relaxed(a, edges.differences(u), p, tracking.relaxation)
        b = _relaxed(b, u, p, tracking.relaxation)


def _relaxed(weights: Array, x: Array, p: float, share: float) -> Array:
    """Move weights part of the way to |x|^|p-2|, with both scaled to a largest value of 1."""
    target = (abs(x) / abs(x).max() + _WEIGHT_FLOOR) ** abs(p - 2)
    return (1 - share) * weights / weights.max() + share * target


def _lowest_vectors(
    problem: Eigenproblem, weights: Array, masses: Array, block: Array, u: Array
) -> Array:
    """Improve the lowest eigenvectors of A x = θ B x, for A = Dᵀ weights D and B = diag(masses).

    Masses can be nearly zero, so these are sought as the highest of B x = τ (A + B) x, once B is
    scaled to give u the quotient 1. Large graphs get a few steps of LOBPCG.
    """
    edges, n = problem.edges, len(masses)
    masses = masses * (weights @ edges.differences(u) ** 2) / (masses @ u**2)

    def rayleigh_ritz(basis: Array, count: int) -> tuple[Array, Array]:
        mass_matrix = (basis * masses) @ basis.T
        gram = edges.product(weights, masses, basis) @ basis.T
        if not np.isfinite(gram).all():
            return np.empty(0), basis[:0]
        # Combinations of the basis that are orthonormal under A + B.
        scaling = 1 / np.sqrt(np.maximum(gram.diagonal(), _TINY))
        lengths, directions = eigh(gram * scaling * scaling[:, None])
        independent = lengths > _DEPENDENT
        frame = scaling[:, None] * directions[:, independent] / np.sqrt(lengths[independent])
        values, rotation = eigh(frame.T @ mass_matrix @ frame)
        return values[::-1][:count], (frame @ rotation[:, ::-1][:, :count]).T @ basis

    if n <= MOST_NODES_FOR_DENSE_STEPS:
        return rayleigh_ritz(np.eye(n), n)[1]
    precondition = edges.preconditioner(weights, masses)
    count = len(block)
    previous = block[:0]
    values, block = rayleigh_ritz(block, count)
    for _ in range(_LOBPCG_STEPS):
        if not len(block):
            break
        residuals = masses * block - values[:, None] * edges.product(weights, masses, block)
        basis = np.vstack([block, precondition(residuals), previous])
        previous = block
        values, block = rayleigh_ritz(basis, count)
    return block
