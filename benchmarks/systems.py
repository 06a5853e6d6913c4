"""Laplacian systems: filling gaps and denoising at p = 2, and resistances.

Both sides start from the weights, so building the matrix and its factor is timed. gsp keeps
nothing from one call to the next.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

import gsp
from benchmarks.harness import Case, against_quickest, agree
from benchmarks.workloads import FAMILIES, connected, noise, renewed

RTOL = 1e-8  # of the peers' residuals
KNOWN = 0.01
MU = 1
N_PAIRS = 10
FACTORABLE = "2-D", "3-D"  # on the others the factor is dense, and CHOLMOD takes minutes


def cholmod(matrix, b):
    from sksparse.cholmod import cholesky

    return cholesky(sp.csc_matrix(matrix.T))(b)  # the transpose is a view


def _by_columns(matrix, b, preconditioner):
    columns = np.ascontiguousarray(b.reshape(len(b), -1).T)
    solutions = [cg(matrix, column, rtol=RTOL, M=preconditioner)[0] for column in columns]
    return np.column_stack(solutions).reshape(b.shape)


def jacobi(matrix, b):
    return _by_columns(matrix, b, sp.diags_array(1 / matrix.diagonal()))


def approx_chol(matrix, b):
    from approx_chol import factorize

    return _by_columns(matrix, b, factorize(matrix))


def _laplacian(weights, mu=0):
    return sp.diags_array(weights.sum(axis=1) + mu, format="csr") - weights


def _contest(family, ours, job):
    solvers = {"Jacobi CG": jacobi, "approx-chol": approx_chol}
    if family in FACTORABLE:
        solvers["CHOLMOD"] = cholmod
    peers = {name: partial(job, solver) for name, solver in solvers.items()}
    return against_quickest(ours, peers, agree(1e-6))


def inpainting(family, channels):
    graph = connected(family)
    weights, x = graph.adjacency.copy(), noise(graph, channels)
    unknown = np.random.default_rng(1).random(graph.n_nodes) > KNOWN
    x[unknown] = np.nan

    def job(solve):
        rows = _laplacian(weights)[unknown]
        filled = np.nan_to_num(x)
        filled[unknown] = solve(rows[:, unknown], -(rows @ filled))
        return filled

    return _contest(family, lambda: gsp.inpaint(renewed(graph), x, p=2).signal, job)


def denoising(family, channels):
    graph = connected(family)
    weights, x = graph.adjacency.copy(), noise(graph, channels)

    def job(solve):
        return solve(_laplacian(weights, MU), MU * x)

    return _contest(family, lambda: gsp.denoise(renewed(graph), x, p=2, mu=MU).signal, job)


def resistances(family):
    graph = connected(family)
    weights, n = graph.adjacency.copy(), graph.n_nodes
    pairs = np.random.default_rng(0).choice(n, (N_PAIRS, 2), replace=False)

    def job(solve):
        currents = np.zeros((n, N_PAIRS))
        currents[pairs.T, np.arange(N_PAIRS)] = [[1], [-1]]
        potentials = solve(_laplacian(weights)[1:, 1:], currents[1:])
        return np.einsum("ij,ij->j", currents[1:], potentials)

    return _contest(family, lambda: gsp.effective_resistance(renewed(graph), pairs), job)


JOBS = {
    "Inpainting, 1 channel": partial(inpainting, channels=1),
    "Inpainting, 10 channels": partial(inpainting, channels=10),
    "Denoising, 1 channel": partial(denoising, channels=1),
    "Denoising, 10 channels": partial(denoising, channels=10),
    f"{N_PAIRS} resistances": resistances,
}
CASES = [
    Case(
        f"{title}, {family}",
        "the best of CHOLMOD, approx-chol and Jacobi CG",
        partial(job, family),
        needs=("approx_chol", "sksparse") if family in FACTORABLE else ("approx_chol",),
    )
    for title, job in JOBS.items()
    for family in FAMILIES
]
