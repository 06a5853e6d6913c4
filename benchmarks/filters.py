"""The heat filter exp(-5L), by a Chebyshev series and to a tolerance."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import expm_multiply
from scipy.spatial import ConvexHull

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


def signature_growth(build, times):
    """The heat kernel signature on ten times the nodes, checked at one node by a filter."""
    small, large = build(2000), build(20_000)
    kept = gsp.apply_filter(large, large.impulse(0), gsp.filters.heat(times[0]), rtol=1e-9)[0]
    expected = kept / getattr(large, "mass", [1])[0]
    return Contest(
        partial(gsp.filters.heat_kernel_signature, large, times),
        partial(gsp.filters.heat_kernel_signature, small, times),
        lambda ours, _: agree(1e-3)(ours[0, :1], np.array([expected])),
    )


def sphere(n):
    """A Fibonacci lattice on the unit sphere."""
    height, angle = 1 - (2 * np.arange(n) + 1) / n, np.pi * (3 - np.sqrt(5)) * np.arange(n)
    radius = np.sqrt(1 - height**2)
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    return gsp.Operator.from_mesh(points, ConvexHull(points).simplices)


def power():
    """SciPy finds the same 160 Chebyshev moments, of 16 signals and of as many random probes."""
    graph = plane()
    white = noise(graph, 16)
    x, shifted = white / np.sqrt(graph.degrees)[:, None], -gsp.affinity(graph)

    def peer():
        previous = np.hstack([white, np.sign(white)])
        current, moments = shifted @ previous, []
        for _ in range(80):
            moments += [np.einsum("ic,ic->c", previous, each) for each in (previous, current)]
            previous, current = current, 2 * (shifted @ current) - previous
        return moments

    return Contest(
        partial(gsp.power_spectrum, graph, x),
        peer,
        lambda ours, _: agree(0.05)(ours([0.5, 1]), np.full(2, white.var() / graph.degrees.mean())),
    )


def measured_response():
    """Beside the 128 calls of the filter that the measurement makes."""
    graph = plane()
    x, smooth = noise(graph), partial(gsp.apply_filter, graph, response=gsp.filters.heat(1))
    return Contest(
        partial(gsp.frequency_response, graph, smooth, x),
        lambda: [smooth(x) for _ in range(128)],
        lambda ours, _: agree(0.02)(ours.gain[:8], np.exp(-ours.frequencies[:8])),
    )


CASES = [
    *(
        Case(f"Chebyshev filter, {c} channel{'s' * (c > 1)}", peer, partial(build, c))
        for peer, build in [("torch CSR", against_torch), ("PyGSP", against_pygsp)]
        for c in (1, 16)
    ),
    Case("Heat filter to 1e-8", "`expm_multiply`", to_a_tolerance),
    Case("First filter, with a hub joined to all", "gsp without the hub", hub),
    Case(
        "Heat kernel signature, 20,000 sensors",
        "gsp on 2,000",
        partial(signature_growth, gsp.graphs.sensor, [1, 10]),
    ),
    Case(
        "Heat kernel signature, a mesh of 20,000",
        "gsp on 2,000",
        partial(signature_growth, sphere, [0.1, 1]),
    ),
    Case("Power spectrum of 16 signals", "the same moments by SciPy", power),
    Case("Measured frequency response", "128 filters", measured_response),
]
