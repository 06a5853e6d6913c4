"""Reading and writing files. A peer that only parses is timed without building anything."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
from scipy.spatial import Delaunay

import gsp
from benchmarks.harness import Case, Contest
from benchmarks.workloads import random_edges


@cache
def folder():
    return tempfile.TemporaryDirectory()


def file(suffix, name="ours"):
    return str(Path(folder().name, f"{name}.{suffix}"))


def weighted_graph():
    """A graph of 50,000 nodes and about 230,000 edges, whose weights need all their digits."""
    return gsp.Graph.from_points(np.random.default_rng(0).random((50_000, 2)), k=8).adjacency


def as_igraph(adjacency):
    import igraph

    upper = sp.triu(adjacency)
    edges = np.column_stack(upper.coords).tolist()
    return igraph.Graph(adjacency.shape[0], edges, edge_attrs={"weight": upper.data.tolist()})


def same_degrees(graph, g):
    np.testing.assert_allclose(graph.degrees, g.strength(weights="weight"))


def reading_markup(format):
    import igraph

    as_igraph(weighted_graph()).write(path := file(format), format)
    return Contest(lambda: gsp.read_graph(path), lambda: igraph.read(path, format), same_degrees)


def writing_markup(format):
    import igraph

    graph = gsp.Graph(weighted_graph())
    g = as_igraph(graph.adjacency)
    ours, peers = file(format), file(format, "peer")

    def check(*_):
        same_degrees(gsp.read_graph(peers), igraph.read(ours, format))

    return Contest(lambda: gsp.write_graph(graph, ours), lambda: g.write(peers, format), check)


def reading_mesh(format):
    import igl

    vertices = np.random.default_rng(0).random((164_000, 3)) * [1, 1, 1e-3]
    faces = Delaunay(vertices[:, :2]).simplices.astype(np.int64)
    igl.write_triangle_mesh(path := file(format), vertices, faces)

    def check(mesh, peers):
        np.testing.assert_array_equal(mesh.coords, peers[0])
        np.testing.assert_array_equal(mesh.faces, peers[1])

    return Contest(lambda: gsp.read_mesh(path), lambda: igl.read_triangle_mesh(path), check)


def reading_matrix_market():
    scipy.io.mmwrite(path := file("mtx"), weighted_graph(), symmetry="symmetric")

    def check(ours, peers):
        assert (ours.adjacency != peers.adjacency).nnz == 0

    def peer():
        return gsp.Graph(scipy.io.mmread(path, spmatrix=False))

    return Contest(lambda: gsp.read_graph(path), peer, check)


def reading_edges():
    rng = np.random.default_rng(0)
    edges = np.unique(np.sort(random_edges(10**6)), axis=0)
    table = pd.DataFrame(rng.permutation(edges), columns=["source", "target"])
    table["weight"] = rng.uniform(0.1, 1, len(table)).round(4)
    table.to_csv(path := file("csv"), index=False)

    def peer():
        read = pd.read_csv(path)
        return gsp.Graph.from_edges(read[["source", "target"]].to_numpy(), read["weight"])

    def check(ours, peers):
        assert ours.nodes == peers.nodes
        np.testing.assert_allclose(ours.degrees, peers.degrees)

    return Contest(lambda: gsp.read_graph(path), peer, check)


def reading_signal():
    graph = gsp.graphs.path(20_000)
    values = np.random.default_rng(0).normal(size=(graph.n_nodes, 50)).round(4)
    graph.label(values).add_prefix("x").to_csv(path := file("csv"))
    return Contest(
        lambda: gsp.read_signal(path, graph),
        lambda: pd.read_csv(path, index_col=0).reindex(graph.nodes),
        np.testing.assert_allclose,
    )


CASES = [
    Case("A CSV of a million edges", "`pd.read_csv` and `from_edges`", reading_edges),
    Case("A CSV of 20,000 nodes by 50 channels", "`pd.read_csv`", reading_signal),
    Case("Reading Matrix Market, 230,000 edges", "`mmread` and `Graph`", reading_matrix_market),
    *(
        Case(
            f"{job} {name}, 230,000 edges",
            "igraph",
            partial(build, name.lower()),
            needs=("igraph",),
        )
        for name in ("GraphML", "GML")
        for job, build in [("Reading", reading_markup), ("Writing", writing_markup)]
    ),
    *(
        Case(
            f"Reading {name}, 164,000 vertices",
            "libigl",
            partial(reading_mesh, name.lower()),
            needs=("igl",),
        )
        for name in ("OBJ", "OFF")
    ),
]
