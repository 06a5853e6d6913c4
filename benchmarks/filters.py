"""The heat filter exp(-5L), by a Chebyshev series and to a tolerance."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import expm_multiply

import gsp
from benchmarks.harness import Case, Contest, against_quickest, agree
from benchmarks.workloads import noise, plane, renewed

HEAT = 5
ORDER = 30
WALK = {"normalization": "random_walk"}  # the default of filters


def _series(graph, x, **options):
    return gsp.apply_filter(graph, x, gsp.filters.heat(HEAT), order=ORDER, rtol=None, **options)


def against_torch(channels):
    """The three-term recurrence in place, for L - I, whose spectrum lies in [-1, 1]."""
    import torch

    from benchmarks.torch_peers import as_csr

    graph = plane()
    x = noise(graph, channels)
    shifted = as_csr(-gsp.affinity(graph, **WALK), np.float64)
    coefficients = np.polynomial.chebyshev.chebinterpolate(lambda t: np.exp(-HEAT * (t + 1)), ORDER)

    def peer(start):
        add_product = torch.Tensor.addmv_ if start.ndim == 1 else torch.Tensor.addmm_
        previous, current = start.clone(), shifted @ start
        total = coefficients[0] * previous + coefficients[1] * current
        for coefficient in coefficients[2:]:
            previous, current = current, add_product(previous, shifted, current, beta=-1, alpha=2)
            total.add_(current, alpha=coefficient)
        return total.numpy().reshape(x.shape)

    shapes = {x.shape, (len(x), channels)}
    peers = {shape: partial(peer, torch.tensor(x).reshape(shape)) for shape in shapes}
    contest = against_quickest(partial(_series, graph, x), peers, agree(1e-9))
    return Contest(contest.ours, contest.peer, contest.check)


def against_pygsp(channels):
    import pygsp

    graph = plane()
    x = noise(graph, channels)
    theirs = pygsp.graphs.Graph(graph.adjacency.copy(), lap_type="normalized")
    theirs.estimate_lmax(method="bounds")
    heat = pygsp.filters.Heat(theirs, scale=HEAT * theirs.lmax)
    peer = partial(heat.filter, x, method="chebyshev", order=ORDER)
    return Contest(partial(_series, graph, x, normalization="symmetric"), peer, agree(1e-9))


def to_a_tolerance():
    graph = plane()
    x, generator = noise(graph), -HEAT * gsp.laplacian(graph, **WALK)
    ours = partial(gsp.apply_filter, graph, x, gsp.filters.heat(HEAT), rtol=1e-8)
    return Contest(ours, partial(expm_multiply, generator, x), agree(1e-7))


def hub():
    """A graph's first filter, which includes the ordering of its nodes."""
    plain = plane()
    spokes = sp.csr_array(np.ones((1, plain.n_nodes)))
    joined = gsp.Graph(sp.block_array([[plain.adjacency, spokes.T], [spokes, None]]))
    x = noise(joined)
    expected = expm_multiply(-HEAT * gsp.laplacian(joined, **WALK), x)
    return Contest(
        lambda: _series(renewed(joined), x),
        lambda: _series(renewed(plain), x[:-1]),
        lambda ours, _: agree(1e-7)(ours, expected),
    )


CASES = [
    *(
        Case(f"Chebyshev filter, {c} channel{'s' * (c > 1)}", peer, partial(build, c))
        for peer, build in [("torch CSR", against_torch), ("PyGSP", against_pygsp)]
        for c in (1, 16)
    ),
    Case("Heat filter to 1e-8", "`expm_multiply`", to_a_tolerance),
    Case("First filter, with a hub joined to all", "gsp without the hub", hub),
]
