"""Filters and eigenpairs."""

import time
from contextlib import suppress
from copy import copy
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh, expm_multiply

import gsp
from benchmarks.harness import Case, Contest, agree
from benchmarks.workloads import graph_named, noise

HEAT = 5


def chebyshev(channels):
    import pygsp

    graph = gsp.graphs.sensor(500_000)
    x, theirs = (
        noise(graph, channels),
        pygsp.graphs.Graph(graph.adjacency.copy(), lap_type="normalized"),
    )
    theirs.estimate_lmax(method="bounds")
    heat = pygsp.filters.Heat(theirs, scale=HEAT * theirs.lmax)
    ours = partial(gsp.apply_filter, graph, x, gsp.filters.heat(HEAT), order=30, rtol=None)
    return Contest(ours, partial(heat.filter, x, method="chebyshev", order=30), agree(1e-9))


def heat_filter():
    graph = gsp.graphs.sensor(500_000)
    x, generator = noise(graph), -HEAT * gsp.laplacian(graph)
    ours = partial(gsp.apply_filter, graph, x, gsp.filters.heat(HEAT), rtol=1e-8)
    return Contest(ours, partial(expm_multiply, generator, x), agree(1e-7))


def smallest_pairs(build):
    graph = build()
    matrix = gsp.laplacian(graph)
    peer = _quickest_mode(matrix)

    def ours():  # a new graph each time, so that nothing is kept from the last call
        return gsp.eigenpairs(copy(graph), 20).values

    return Contest(ours, lambda: np.sort(peer()), agree(1e-7))


def _quickest_mode(matrix):
    """Try eigsh's modes at gsp's tolerance. Each is stopped once it is slower than the best."""
    start, best = np.random.default_rng(0).standard_normal(matrix.shape[0]), np.inf
    solve = partial(eigsh, k=20, tol=1e-10, v0=start)
    mirrored, columns = 2 * sp.eye_array(len(start), format="csr") - matrix, matrix.tocsc()

    def limited(operator):
        def product(x):
            if time.perf_counter() - began > best:
                raise TimeoutError
            return operator @ x

        return LinearOperator(operator.shape, product, dtype=float)

    for mode in [
        lambda wrap: solve(columns, sigma=-1e-5)[0],
        lambda wrap: 2 - solve(wrap(mirrored), which="LA")[0],
        lambda wrap: solve(wrap(matrix), which="SA")[0],
    ]:
        began = time.perf_counter()
        with suppress(TimeoutError):
            mode(limited)
            if (seconds := time.perf_counter() - began) < best:
                best, winner = seconds, mode
    return partial(winner, lambda operator: operator)


def connected_neighbours():
    return gsp.graphs.sensor(200_000).largest_component()  # eigsh would miss repeated zeros


PAIRS, EIGSH = "20 smallest eigenpairs", "best mode of `eigsh`"
CASES = [
    Case("Chebyshev filter, 1 channel", "PyGSP", partial(chebyshev, 1), 2.5),
    Case("Chebyshev filter, 16 channels", "PyGSP", partial(chebyshev, 16), 6),
    Case("Heat filter to 1e-8", "`expm_multiply`", heat_filter, 5),
    Case(f"{PAIRS}, PubMed", EIGSH, partial(smallest_pairs, partial(graph_named, "pubmed")), 1),
    Case(f"{PAIRS}, 200,000 nodes", EIGSH, partial(smallest_pairs, connected_neighbours), 1),
]
