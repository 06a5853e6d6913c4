"""The lowest eigenpairs of a Laplacian. gsp alone also makes sure of repeated eigenvalues."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial import ConvexHull

import gsp
from benchmarks.harness import Case, Contest, against_quickest, agree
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


def by_primme(weights):
    import primme

    values = primme.eigsh(_affinity(weights), K, which="LA", tol=RTOL, return_eigenvectors=False)
    return np.sort(1 - values)


def _ours(graph):
    return gsp.eigenpairs(renewed(graph), K).values


def lowest_pairs(family):
    graph = connected(family)
    weights = graph.adjacency.copy()
    peers = {}
    if family in FACTORABLE:
        peers["CHOLMOD with `eigsh`"] = partial(inverted, weights)
    if family != "2-D":  # where they take minutes
        peers["`eigsh`"] = partial(plain, weights)
        peers["PRIMME"] = partial(by_primme, weights)
    return against_quickest(partial(_ours, graph), peers, agree(1e-6))


def closed_surface(n=50_000):
    """A bumpy ellipsoid, with its vertices on a Fibonacci spiral."""
    heights, angles = np.linspace(-1, 1, n + 2)[1:-1], np.pi * (1 + np.sqrt(5)) * np.arange(n)
    radii = np.sqrt(1 - heights**2)
    points = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
    vertices = points * [1, 1.3, 1.7] * (1 + 0.1 * np.sin(3 * points[:, :1]))
    return gsp.Operator.from_mesh(vertices, ConvexHull(points).simplices)


def mesh_pairs(k=200):
    surface = closed_surface()
    stiffness, mass = surface.matrix.tocsc(), sp.diags_array(surface.mass, format="csc")
    return Contest(
        lambda: gsp.eigenpairs(renewed(surface), k).values,
        lambda: np.sort(eigsh(stiffness, k, mass, sigma=-0.01, tol=RTOL, rng=0)[0]),
        agree(1e-8),
    )


def all_pairs_of_a_small_graph(repeats=100):
    karate = gsp.datasets.load("karate").graph
    dense = gsp.laplacian(karate).toarray()
    return Contest(
        lambda: [gsp.eigenpairs(renewed(karate)).values for _ in range(repeats)],
        lambda: [np.linalg.eigh(dense)[0] for _ in range(repeats)],
        agree(1e-12),
    )


CASES = [
    Case(
        f"{K} eigenpairs, {family}",
        "the best of CHOLMOD with `eigsh`, `eigsh` and PRIMME",
        partial(lowest_pairs, family),
        needs=("primme", "sksparse") if family in FACTORABLE else ("primme",),
    )
    for family in FAMILIES
]
CASES += [
    Case("200 eigenpairs, a mesh of 50,000 vertices", "`eigsh`, shifted and inverted", mesh_pairs),
    Case(
        "All eigenpairs of 34 nodes, 100 times",
        "NumPy's `eigh`",
        all_pairs_of_a_small_graph,
        memory=False,
    ),
]
