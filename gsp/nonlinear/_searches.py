"""Ways to get near a p-eigenpair, for p > 1. Each yields a limited number of guesses."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from gsp._linalg import conjugate_gradients
from gsp._typing import Array
from gsp.nonlinear._edges import phi
from gsp.nonlinear._eigenproblem import DENSE_NODES, Eigenproblem
from gsp.nonlinear._newton import EdgeLaw, step_length, stiffness

_DESCENT_STEPS = 300
_STAGES = (1e-5, 150), (1e-14, 1500), (1e-14, 5000)


class Guess(NamedTuple):
    """A vector with its quotient, and perhaps its flows."""

    value: float
    vector: Array
    flows: Array | None = None


def descend(problem: Eigenproblem, u: Array) -> Iterator[Guess]:
    """The inverse power method of Hein and Bühler (2010), towards the second pair.

    Solving Δ_p v = λ φ_p(u) in full is not needed: one Newton step from v = u lowers the quotient.
    A guess is yielded each time that progress has slowed by another factor of 100.
    """
    edges, p, measure = problem.edges, problem.p, problem.measure
    u = u / abs(u).max()
    y, value, gate, blur = np.zeros((1, len(edges.tail))), math.inf, 1e-4, 0.1
    for _ in range(_DESCENT_STEPS):
        g = edges.differences(u[None])
        eps = blur * problem.typical_difference(u)
        u = _centred(problem, u, eps)
        top = abs(u).max()
        u, g, y, eps = u / top, g / top, y / top ** (p - 1), eps / top
        value, before = float(problem.quotient(u)), value
        if not 0 < value < math.inf:
            return
        if abs(before - value) <= gate * value and blur < 1e-3:
            yield Guess(value, u, y[0] / p)
            if (gate := gate / 100) < 1e-11:
                return

        law, demand = EdgeLaw.at(g, y, eps, p), measure * stiffness(u * u, eps, p) * u
        demand *= (edges.capacity * law.flows[0]) @ g[0] / (demand @ u)
        weights, ground = edges.capacity * law.along, np.zeros(len(u))
        ground[np.argmax(measure * edges.null**2 * stiffness(u * u, eps, min(p, 2)))] = np.inf
        step = conjugate_gradients(
            partial(edges.product, weights, 0),
            edges.preconditioner(weights, ground),
            demand - edges.inflow(edges.capacity * law.flows[0]),
            0.01,
        )
        dg = edges.differences(step[None])
        length = step_length(edges, g, dg, eps, p, -demand @ step)
        u, y = u + length * step, law.flows + law.change(dg)
        blur = max(blur * (0.3 if length > 0.5 else 0.8), 1e-9)
    yield Guess(value, u, y[0] / p)


def _centred(problem: Eigenproblem, u: Array, eps: float) -> Array:
    """Subtract the multiple of the null vector that leaves the least smoothed p-norm."""
    from scipy.optimize import brentq

    null = problem.edges.null
    weights, levels = problem.measure * null, u / null

    def slope(level: float) -> float:
        rest = u - level * null
        return float(weights @ (stiffness(rest * rest, eps, problem.p) * rest))

    low, high = levels.min(), levels.max()
    if not slope(low) > 0 > slope(high):
        return u
    return u - null * brentq(slope, low, high, xtol=1e-4 * eps + 1e-300, disp=False)


def ascend(
    problem: Eigenproblem, u: Array, stages: Iterable[tuple[float, int]] = _STAGES
) -> Iterator[Guess]:
    """The power method u ← φ_q(Δ_p u), with momentum that is dropped when it leads astray.

    A stage ends in a guess, at a small enough change or after its number of steps. By default the
    first is only good enough to compare starts.
    """
    p, edges, pace = problem.p, problem.edges, 0
    ahead = u = u / abs(u).max()
    for gate, steps in stages:
        for _ in range(steps):
            z = problem.outflow(phi(edges.differences(ahead), p))
            u, last = phi(z / abs(z).max(), p / (p - 1)), u
            if not abs(change := u - ahead).max() > gate:
                break
            pace = pace + 1 if change @ (u - last) > 0 else 1
            ahead = u + (pace - 1) / (pace + 2) * (u - last)
        if (value := float(problem.quotient(u))) > 0:
            yield Guess(value, u, phi(edges.differences(u), p))


def reweight(problem: Eigenproblem, rank: int, block: Array, by_shape: bool) -> Iterator[Guess]:
    """Seek the pair of some rank, by the method of Deidda, Segala and Putti (2024).

    A p-eigenpair solves the linear problem with the weights |D u|^(p-2) and |u|^(p-2). So take that
    problem's eigenvector, and move the weights part of the way to its own. The rows of `block` are
    the lowest linear eigenvectors, up to a few beyond the one sought.

    The eigenvector is picked by its rank, which cycles when two values keep crossing, or by its
    likeness to the last one, which is quicker but may drift to another pair.
    """
    edges, p = problem.edges, problem.p
    a, b = np.ones(len(edges.tail)), np.ones(len(edges.null))  # for p < 2, their reciprocals
    sign, u, gate = math.copysign(1, p - 2), block[rank], 0.03
    share, rounds = (0.5, 30) if by_shape else (0.25, 60)
    for turn in range(1, rounds + 1):
        weights, masses = edges.capacity * a**sign, problem.measure * b**sign
        block = _lowest(problem, weights, masses, block, u)
        if len(block) <= rank:
            return
        likeness = block @ (masses * u) / np.sqrt(block**2 @ masses)
        pick = np.nan_to_num(abs(likeness)).argmax() if by_shape else rank
        u, last = block[pick] / math.copysign(abs(block[pick]).max(), likeness[pick]), u
        change = float(np.linalg.norm(u - last) / np.linalg.norm(u))
        if turn > 3 and (change < gate or not turn % 15):
            gate = min(gate, change) / 3
            yield Guess(float(problem.quotient(u)), u)
        a, b = (
            (1 - share) * old / old.max() + share * (abs(x) / abs(x).max() + 1e-6) ** abs(p - 2)
            for old, x in ((a, edges.differences(u)), (b, u))
        )


def _lowest(problem: Eigenproblem, weights: Array, masses: Array, block: Array, u: Array) -> Array:
    """Improve the lowest eigenvectors of Dᵀ weights D x = θ masses x, by a few steps of LOBPCG."""
    edges, n = problem.edges, len(masses)
    # Masses can be nearly zero, so the pencil is turned round, and shifted to about u's value.
    masses = masses * (weights @ edges.differences(u) ** 2) / (masses @ u**2)

    def ritz(basis: Array, count: int) -> tuple[Array, Array]:
        light = (basis * masses) @ basis.T
        stiff = edges.product(weights, masses, basis) @ basis.T
        if not np.isfinite(stiff).all():
            return np.empty(0), basis[:0]
        scaling = 1 / np.sqrt(np.maximum(stiff.diagonal(), 1e-300))
        sizes, frame = eigh(stiff * scaling * scaling[:, None])
        frame = scaling[:, None] * frame[:, sizes > 1e-13] / np.sqrt(sizes[sizes > 1e-13])
        shares, rotation = eigh(frame.T @ light @ frame)
        return shares[::-1][:count], (frame @ rotation[:, ::-1][:, :count]).T @ basis

    if n <= DENSE_NODES:
        return ritz(np.eye(n), n)[1]
    solve, count, previous = edges.preconditioner(weights, masses), len(block), block[:0]
    shares, block = ritz(block, count)
    for _ in range(3):
        if not len(block):
            break
        residuals = masses * block - shares[:, None] * edges.product(weights, masses, block)
        basis, previous = np.vstack([block, solve(residuals), previous]), block
        shares, block = ritz(basis, count)
    return block
