"""Coarsening against heavy-edge matching, sparsifiers, and pyramids against PyGSP's.

`CASES` time the pyramid. ``python -m benchmarks.multiscale [table …]`` prints the quality of
coarsening, sparsifying and compression, and the memory of a large pyramid.
"""

import math
import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh, splu

import gsp
from benchmarks.harness import Case, Contest, agree

LEVELS = 5
KEEP = 0.1


def public_graph(name):
    return gsp.datasets.load(name).graph.largest_component()


def laplacian(graph):
    return gsp.laplacian(graph, normalization="none")


def membership(labels):
    return sp.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))


def heavy_edge_matching(graph, ratio):
    """Match greedily by w / max(d, d'), level after level, and return each node's group."""
    target = math.ceil(ratio * graph.n_nodes)
    matrix, labels = laplacian(graph), np.arange(graph.n_nodes)
    while (n := matrix.shape[0]) > target:
        edges, degrees = sp.triu(-matrix, 1, format="coo"), matrix.diagonal()
        heaviness = edges.data / np.maximum(degrees[edges.row], degrees[edges.col])
        groups, matched = np.arange(n), set()
        for edge in np.argsort(-heaviness, kind="stable"):
            pair = edges.row[edge], edges.col[edge]
            if matched.isdisjoint(pair) and n - len(matched) // 2 > target:
                matched.update(pair)
                groups[pair[1]] = pair[0]
        groups = np.unique(groups, return_inverse=True)[1]
        matrix, labels = membership(groups).T @ matrix @ membership(groups), groups[labels]
    return labels


def eigenvalue_errors(graph, labels, k=10):
    """The relative errors of the k eigenvalues of D - W above zero, with group sizes as masses."""

    def lowest(groups):
        basis = membership(groups) @ sp.diags_array(np.bincount(groups) ** -0.5)
        values = eigsh(basis.T @ laplacian(graph) @ basis, k + 1, sigma=-1e-4, rng=0)[0]
        return np.sort(values)[1:]

    return lowest(labels) / lowest(np.arange(graph.n_nodes)) - 1


def generalised_eigenvalues(sparse, graph):
    """Those of the two Laplacians of a connected graph, off the constant."""
    return scipy.linalg.eigvalsh(*(laplacian(g).toarray()[1:, 1:] for g in (sparse, graph)))


def smooth_signal(graph):
    """The sum of the ten lowest eigenvectors after the constant."""
    return gsp.eigenpairs(graph, 11, normalization="none").vectors[:, 1:].sum(axis=1)


def pygsp_pyramid(graph, x, levels):
    """Its graphs, approximation and details. Its sparsifier fails with current SciPy, so is off."""
    import pygsp

    peer = pygsp.graphs.Graph(sp.csr_matrix(graph.adjacency, copy=True), coords=graph.coords)
    graphs = pygsp.reduction.graph_multiresolution(peer, levels, sparsify=False)
    low_pass = [lambda value: 1 / (2 * value + 1)]  # its default
    approximations, details = pygsp.reduction.pyramid_analysis(
        graphs, x[:, None], h_filters=low_pass
    )
    return graphs, approximations[-1], details


def pygsp_signal(graphs, approximation, details):
    import pygsp

    # The order must be that of the analysis, or the signal does not come back.
    return pygsp.reduction.pyramid_synthesis(graphs, approximation, details, order=100)[0].ravel()


def there_and_back():
    graph = gsp.graphs.sensor(1500).largest_component()
    x = smooth_signal(graph)
    return Contest(
        lambda: gsp.pyramid(graph, x, 3).reconstruct(),
        lambda: pygsp_signal(*pygsp_pyramid(graph, x, 3)),
        agree(1e-8),
    )


def kron_to_half(k):
    graph = gsp.Graph.from_points(np.random.default_rng(0).random((10_000, 2)), k=k)
    kept, full = np.random.default_rng(1).random(10_000) < 0.5, laplacian(graph)

    def peer():
        across = full[~kept][:, kept]
        solved = splu(full[~kept][:, ~kept].tocsc()).solve(across.toarray())
        return full[kept][:, kept] - across.T @ solved

    def check(reduced, schur):
        agree(1e-10)(laplacian(reduced).toarray(), schur)

    return Contest(lambda: gsp.kron_reduction(graph, kept), peer, check)


CASES = [
    Case("Kron reduction, 10,000 nodes, 6 neighbours", "`splu`", partial(kron_to_half, 6)),
    Case("Kron reduction, 10,000 nodes, 12 neighbours", "`splu`", partial(kron_to_half, 12)),
    Case("A pyramid and back: 3 levels, 1,500 nodes", "PyGSP", there_and_back, needs=("pygsp",)),
]


def print_coarsening():
    print("| Graph | Nodes | `coarsen`: mean | worst | Heavy-edge matching: mean | worst |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in ("airfoil", "minnesota", "cora"):
        graph = public_graph(name)
        groupings = gsp.coarsen(graph, 0.25).labels, heavy_edge_matching(graph, 0.25)
        errors = [100 * eigenvalue_errors(graph, labels) for labels in groupings]
        cells = " | ".join(f"{error.mean():.0f} % | {error.max():.0f} %" for error in errors)
        print(f"| {name} | {graph.n_nodes:,} to {groupings[0].max() + 1:,} | {cells} |")


def print_sparsifying():
    airfoil = public_graph("airfoil")
    half = gsp.pyramid(airfoil, airfoil.degrees, 1).graphs[1].nodes
    points = np.random.default_rng(0).random((2000, 2))
    graphs = {
        "Complete, 1,000 nodes": gsp.Graph(1 - np.eye(1000)),
        "30 neighbours of 2,000 points": gsp.Graph.from_points(points, k=30),
        "Chameleon": public_graph("chameleon"),
        "The airfoil, Kron-reduced to half": gsp.kron_reduction(airfoil, half),
        "Minnesota": public_graph("minnesota"),
    }
    print("| Graph | Edges | At `rtol=0.2` | Eigenvalues | At `rtol=0.5` | Eigenvalues |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, graph in graphs.items():
        cells = []
        for rtol in (0.2, 0.5):
            sparse = gsp.sparsify(graph, rtol=rtol)
            values = generalised_eigenvalues(sparse, graph)
            cells.append(f"{sparse.n_edges:,} | {values[0]:.3f} to {values[-1]:.3f}")
        print(f"| {name} | {graph.n_edges:,} | {' | '.join(cells)} |", flush=True)


def print_compression():
    print("| Graph | Edges at each level | Details' share of the energy | Error from a tenth |")
    print("|---|---|--:|--:|")
    for name in ("airfoil", "minnesota"):
        graph = public_graph(name)
        x = smooth_signal(graph)
        pyramid = gsp.pyramid(graph, x, LEVELS)
        edges = ", ".join(f"{level.n_edges:,}" for level in pyramid.graphs)
        energy = sum(detail @ detail for detail in pyramid.details) / (x @ x)
        error = np.linalg.norm(pyramid.reconstruct(keep=KEEP) - x) / np.linalg.norm(x)
        print(f"| {name} | {edges} | {100 * energy:.2f} % | {100 * error:.1f} % |")


def print_memory():
    print("| Nodes | Edges | Peak memory | Bytes an edge | Largest error |")
    print("|--:|--:|--:|--:|--:|")
    for n in (50_000, 500_000):
        graph = gsp.graphs.sensor(n)
        x = np.sin(6 * graph.coords[:, 0])
        tracemalloc.start()
        error = abs(gsp.pyramid(graph, x, LEVELS).reconstruct() - x).max()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        cells = f"{peak / 1e6:.0f} MB | {peak / graph.n_edges:.0f} | {error:.0e}"
        print(f"| {n:,} | {graph.n_edges:,} | {cells} |")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "sparsify could remove only")
    tables = {
        "coarsening": print_coarsening,
        "sparsifying": print_sparsifying,
        "compression": print_compression,
        "memory": print_memory,
    }
    for table in sys.argv[1:] or tables:
        tables[table]()
