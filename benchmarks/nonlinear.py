"""Denoising."""

from functools import partial

import numpy as np

import gsp
from benchmarks.harness import Case, Contest, agree
from benchmarks.workloads import noise
from gsp.calculus import incidence

MU = 1


def denoising(p):
    import cvxpy as cp

    graph = gsp.graphs.sensor(20_000)
    x = np.sign(graph.coords - 0.5).sum(axis=1) + 0.5 * noise(graph)
    k = incidence(graph, "none", p)

    def peer():
        f = cp.Variable(len(x))
        variation = cp.norm1(k @ f) if p == 1 else cp.sum(cp.power(cp.abs(k @ f), p))
        problem = cp.Problem(cp.Minimize(variation + MU * cp.sum_squares(f - x)))
        problem.solve(cp.CLARABEL, tol_gap_rel=1e-6, tol_feas=1e-6)
        return problem.value

    return Contest(lambda: gsp.denoise(graph, x, p=p, mu=MU).objective, peer, agree(1e-5))


CASES = [
    Case(f"Denoising, p = {p}", "CVXPY with Clarabel", partial(denoising, p), 30) for p in (1, 1.5)
]
