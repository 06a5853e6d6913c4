"""The lowest eigenpairs of the symmetric Laplacian. gsp alone also checks for missed repeats."""

from functools import partial

import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh

import gsp
from benchmarks.harness import Case, against_quickest, agree
from benchmarks.systems import FACTORABLE
from benchmarks.workloads import FAMILIES, connected, renewed

K = 10
RTOL = 1e-10
SHIFT = 1e-6


def _affinity(weights):
    scaling = sp.diags_array(weights.sum(axis=1) ** -0.5)
    return (scaling @ weights @ scaling).tocsr()


def _highest(operator):
    return eigsh(operator, K, which="LA", tol=RTOL, rng=0)[0][::-1]


def plain(weights):
    return 1 - _highest(_affinity(weights))


def inverted(weights):
    from sksparse.cholmod import cholesky

    factor = cholesky(sp.csc_matrix(-_affinity(weights).T), beta=1 + SHIFT)
    return 1 / _highest(LinearOperator(weights.shape, factor, dtype=float)) - SHIFT


def _ours(graph):
    return gsp.eigenpairs(renewed(graph), K).values


def lowest_pairs(family):
    graph = connected(family)
    weights = graph.adjacency.copy()
    peers = {}
    if family in FACTORABLE:
        peers["CHOLMOD with `eigsh`"] = partial(inverted, weights)
    if family != "2-D":  # where it takes minutes
        peers["`eigsh`"] = partial(plain, weights)
    return against_quickest(partial(_ours, graph), peers, agree(1e-6))


CASES = [
    Case(
        f"{K} eigenpairs, {family}",
        "the best of CHOLMOD with `eigsh`, and `eigsh`",
        partial(lowest_pairs, family),
        needs=("sksparse",) if family in FACTORABLE else (),
    )
    for family in FAMILIES
]
