"""Growth with size, memory bandwidth, and the wait at the start."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

import gsp
from benchmarks.eigenpairs import closed_surface
from benchmarks.harness import Case, Contest, agree
from benchmarks.learning import epoch
from benchmarks.workloads import cube, noise, plane
from gsp._kernels.lanes import pack
from gsp.spectral import reordered_laplacian
from gsp.torch import PGNN, TensorGraph


def band_edges(n_edges):
    """Ten edges from each node to random ones among the next thousand, as in a sorted mesh."""
    tails = np.arange(n_edges) // 10
    heads = tails + np.random.default_rng(0).integers(1, 1000, n_edges)
    return np.column_stack([tails, heads % (n_edges // 10)])


def building(edges):
    return lambda: gsp.Graph.from_edges(edges).n_edges / len(edges)


def filtering(edges):
    graph = gsp.Graph.from_edges(edges)
    x = noise(graph)
    return lambda: gsp.apply_filter(graph, x, gsp.filters.heat(5), order=30, rtol=None).std()


def training(edges):
    import torch

    torch.manual_seed(0)
    graph, model = TensorGraph(gsp.Graph.from_edges(edges)), PGNN(16, 16, 2, p=1.5, mu=0.1, steps=4)
    x = torch.from_numpy(noise(graph, 16, np.float32))
    run = epoch(model, x, graph, np.arange(len(x)) % 3 % 2)
    return lambda: run()[::10].std().item()


def tenfold(job):
    """Both sizes are samples of one kind of graph, so a statistic of the result must agree."""
    return Contest(job(band_edges(20_000_000)), job(band_edges(2_000_000)), agree(0.05))


def bandwidth(channels):
    """The product beside a plain read of as many bytes as it must move at the least."""
    graph = gsp.graphs.sensor(1_000_000)
    matrix, order = reordered_laplacian(graph, "symmetric")
    x = noise(graph, channels)
    expected, x = (gsp.laplacian(graph) @ x)[order], pack(x[order])
    stream = np.ones((sum(part.nbytes for part in matrix) + 2 * x.nbytes) // 8)
    return Contest(lambda: matrix @ x, stream.max, lambda ours, _: agree(1e-12)(ours, expected))


def two_threads(job):
    """The same call with two threads and with one, in the kernels and in BLAS."""
    from threadpoolctl import threadpool_limits

    call = job()

    def with_threads(n):
        gsp.set_num_threads(n)
        with threadpool_limits(n):
            return call()

    return Contest(partial(with_threads, 2), partial(with_threads, 1), agree(1e-9))


def large_filter(channels):
    graph = gsp.graphs.sensor(1_000_000)
    return partial(gsp.apply_filter, graph, noise(graph, channels), gsp.filters.heat(100))


def large_eigenpairs(build):
    graph = build(200_000).largest_component()
    return lambda: gsp.eigenpairs(graph, 10).values


def density():
    """Its loop alternates products with inner products, where BLAS's threads would do harm."""
    graph = cube(200_000)
    return lambda: gsp.spectral_density(graph).values


def many_eigenpairs():
    surface = closed_surface()
    return lambda: gsp.eigenpairs(surface, 200).values


THREADED = {
    "a filter, 1 channel": partial(large_filter, 1),
    "a filter, 16 channels": partial(large_filter, 16),
    "10 eigenpairs, 2-D": partial(large_eigenpairs, plane),
    "10 eigenpairs, 3-D": partial(large_eigenpairs, cube),
    "spectral density, 3-D": density,
    "200 eigenpairs of a mesh": many_eigenpairs,
}


def python(code, cold=False):
    def run():
        with tempfile.TemporaryDirectory() as empty:
            env = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
            return subprocess.check_output([sys.executable, "-c", code], env=env)

    return run


def same_output(ours, peer):
    if ours != peer:
        raise AssertionError(f"{ours} differs from {peer}.")


def importing():
    return Contest(
        python("from gsp import *"), python("import numba, scipy.sparse.linalg"), same_output
    )


def helping():
    def lists_commands(text, _):
        if b"restore" not in text:
            raise AssertionError("The help lists no commands.")

    ours = python("import gsp.cli; gsp.cli.main(['--help'])")
    return Contest(ours, python("import numpy"), lists_commands)


def first_result(expression):
    code = (
        f"import gsp, numpy; g = gsp.graphs.grid(20, 20); x = numpy.sin(range(400)); {expression}"
    )
    return Contest(python(code, cold=True), python(code), same_output)


FEATURES = {
    "Δ_p": "print(gsp.p_laplacian(g, x, p=1.5))",
    "a filter": "print(gsp.apply_filter(g, x, gsp.filters.heat(1)))",
    "eigenpairs": "print(gsp.eigenpairs(g, 5).values)",
    "denoising": "print(gsp.denoise(g, x, p=1.5, mu=1).objective)",
    "p-eigenpairs": "print(gsp.p_eigenpairs(g, p=1.5).values)",
    "a pGNN gradient": "import torch, gsp.torch; torch.manual_seed(0); "
    "model = gsp.torch.PGNN(1, 16, 2, p=1.5, mu=1, steps=2); "
    "model(x[:, None], g).sum().backward(); print(model.encoder.weight.grad)",
}
CASES = [
    *(
        Case(f"20 M edges: {name}", "gsp on 2 M", partial(tenfold, job))
        for name, job in [
            ("building", building),
            ("filtering", filtering),
            ("a training step", training),
        ]
    ),
    *(
        Case(
            f"Sparse product, {c} channel{'s' * (c > 1)}",
            "reading its bytes",
            partial(bandwidth, c),
            memory=False,
        )
        for c in (1, 16)
    ),
    *(
        Case(
            f"Two threads: {name}",
            "gsp on one",
            partial(two_threads, job),
            memory=False,
            environment={"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"},
        )
        for name, job in THREADED.items()
    ),
    Case("`gsp --help`", "`import numpy`", helping, memory=False),
    Case("`from gsp import *`", "`import numba, scipy.sparse.linalg`", importing, memory=False),
    *(
        Case(f"Cold start: {name}", "a warm cache", partial(first_result, code), memory=False)
        for name, code in FEATURES.items()
    ),
]
