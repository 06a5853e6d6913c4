"""Denoising."""

from functools import partial

import numpy as np

import gsp
from benchmarks.harness import Case, Contest, agree
from benchmarks.workloads import noise, renewed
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


def _steps(shape):
    """Eight levels along each axis, with noise."""
    stairs = sum(
        np.sin(8 * index // size) for index, size in zip(np.indices(shape), shape, strict=True)
    )
    return stairs + 0.3 * np.random.default_rng(0).standard_normal(shape)


def chain(mu):
    import prox_tv

    graph, x = gsp.graphs.path(100_000), _steps((100_000,))

    def ours():
        return gsp.denoise(renewed(graph), x, p=1, mu=mu).signal

    return Contest(ours, partial(prox_tv.tv1_1d, x, 0.5 / mu), agree(1e-9))


def image(mu, iterations):
    """prox_tv has no tolerance. These iterations leave it a little short of gsp's 10⁻⁶."""
    import prox_tv

    graph, x = gsp.graphs.grid(512, 512), _steps((512, 512))

    def objective(f):
        variation = sum(abs(np.diff(f, axis=axis)).sum() for axis in (0, 1))
        return variation + mu * np.sum((f - x) ** 2)

    def ours():
        return gsp.denoise(renewed(graph), x.ravel(), p=1, mu=mu).objective

    def peer():
        return objective(prox_tv.tv1_2d(x, 0.5 / mu, max_iters=iterations))

    return Contest(ours, peer, agree(1e-5))


NEEDS = ("prox_tv",)
CASES = [
    *(Case(f"Denoising, p = {p}", "CVXPY with Clarabel", partial(denoising, p)) for p in (1, 1.5)),
    *(
        Case(f"Total variation, chain, μ = {mu}", "prox_tv", partial(chain, mu), needs=NEEDS)
        for mu in (1, 0.1)
    ),
    *(
        Case(
            f"Total variation, grid, μ = {mu}",
            "prox_tv",
            partial(image, mu, iterations),
            needs=NEEDS,
        )
        for mu, iterations in [(5, 80), (1, 280)]
    ),
]
