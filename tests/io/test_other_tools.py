"""Whatever igraph, NetworkX and SciPy write is read rightly, or refused by name."""

import json
import pickle

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from gsp.io import read_graph
from tests.io.support import AWKWARD, WORDS, awkward_graph, weights_by_pair

pytestmark = pytest.mark.slow

SEEDS = range(8)
LARGE = [2**60 + k for k in range(6)] + [-3, 0, 10**30]


def with_tabs(writer):
    return lambda g, path: writer(g, path, delimiter="\t")


def under_numpy(g):
    for *_, attributes in g.edges(data=True):
        attributes["weight"] = np.float64(attributes["weight"])
    return g


# The writer, the ids that it can write, and whether it keeps isolated nodes and weights.
NETWORKX = {
    "g.graphml": (nx.write_graphml, AWKWARD, True, True),
    "g.gexf": (nx.write_gexf, AWKWARD, True, True),
    "g.gml": (nx.write_gml, AWKWARD, True, True),
    "g.net": (nx.write_pajek, AWKWARD, True, True),
    "g.edgelist": (nx.write_edgelist, WORDS, False, True),
    "tabs.edgelist": (with_tabs(nx.write_edgelist), AWKWARD, False, True),
    "weighted.txt": (nx.write_weighted_edgelist, WORDS, False, True),
    "adjlist.txt": (nx.write_adjlist, WORDS, True, False),
    "multiline.txt": (nx.write_multiline_adjlist, [*WORDS, "New York"], True, True),
}


@pytest.mark.parametrize("name", NETWORKX)
@pytest.mark.parametrize("kind", ["text", "large integers", "numbered, with NumPy's weights"])
def test_networkx(tmp_path, name, kind):
    write, texts, keeps_nodes, keeps_weights = NETWORKX[name]
    for seed in SEEDS:
        ids = {"text": texts, "large integers": LARGE}.get(kind)
        graph = awkward_graph(seed, ids) if keeps_weights else awkward_graph(seed, ids, weights=[1])
        g = graph.to_networkx()
        write(g if ids else under_numpy(g), tmp_path / name)
        read = read_graph(tmp_path / name)
        assert weights_by_pair(read) == weights_by_pair(graph)
        assert not keeps_nodes or read.nodes == graph.nodes


@pytest.mark.parametrize("write", [nx.write_graph6, nx.write_sparse6])
@pytest.mark.parametrize(("name", "header"), [("g.txt", True), ("g.g6", False)])
def test_graph6(tmp_path, write, name, header):
    for seed in SEEDS:
        graph = awkward_graph(seed, weights=[1], loops=write is nx.write_sparse6)
        write(graph.to_networkx(), tmp_path / name, header=header)
        read = read_graph(tmp_path / name)
        assert (read.nodes, weights_by_pair(read)) == (graph.nodes, weights_by_pair(graph))


def as_igraph(graph):
    igraph = pytest.importorskip("igraph")
    upper = sp.triu(graph.adjacency)
    g = igraph.Graph(graph.n_nodes, np.column_stack(upper.coords).tolist())
    g.es["weight"] = upper.data.tolist()
    g.vs["name"] = [str(node) for node in graph.nodes]
    return g


ROUND = [1.0, 2.0, 0.25, 1e-5, 1e-300, 1e20, 1.234]  # igraph writes 15 digits
# The suffix, and the ids that it can write.
IGRAPH = {
    "gml": ("gml", AWKWARD),
    "graphml": ("graphml", AWKWARD),
    "graphmlz": ("graphmlz", AWKWARD),
    "pajek": ("net", AWKWARD),
    "leda": ("gw", AWKWARD),
    "lgl": ("lgl", WORDS),
    "ncol": ("ncol", WORDS),
}


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # igraph leaves a file open for graphmlz
@pytest.mark.parametrize("format", IGRAPH)
def test_igraph(tmp_path, format):
    suffix, texts = IGRAPH[format]
    for seed in SEEDS:
        graph = awkward_graph(seed, texts if seed % 4 else LARGE, weights=ROUND)
        as_igraph(graph).write(str(path := tmp_path / f"g.{suffix}"), format=format)
        read = read_graph(path)
        assert weights_by_pair(read) == weights_by_pair(graph)
        assert format == "ncol" or set(read.nodes) == set(graph.nodes)


@pytest.mark.parametrize("format", ["edgelist", "adjacency", "dimacs"])
def test_igraph_without_names(tmp_path, format):
    options = {"adjacency": {"attribute": "weight"}, "edgelist": {}}.get(
        format, {"source": 0, "target": 1, "capacity": "weight"}
    )
    for seed in SEEDS:
        graph = awkward_graph(seed, weights=[1] if format == "edgelist" else ROUND, loops=False)
        as_igraph(graph).write(str(tmp_path / "g.txt"), format=format, **options)
        read = read_graph(tmp_path / "g.txt", nodes=graph.nodes if format == "edgelist" else None)
        np.testing.assert_array_equal(read.adjacency.toarray(), graph.adjacency.toarray())


@pytest.mark.parametrize(("format", "cause"), [("dot", "DOT"), ("pickle", "not utf-8 text")])
def test_igraph_formats_that_are_not_read(tmp_path, format, cause):
    g = as_igraph(awkward_graph(0))
    for name, message in [("g.txt", cause), (f"g.{format}", "not supported")]:
        g.write(str(tmp_path / name), format=format)
        with pytest.raises(ValueError, match=message):
            read_graph(tmp_path / name)


def test_networkx_formats_that_are_not_read(saved):
    g = nx.path_graph(3)
    for data, name in [
        (json.dumps(nx.node_link_data(g, edges="edges")), "g.json"),
        (pickle.dumps(g), "g.pkl"),
    ]:
        with pytest.raises(ValueError, match="from_networkx"):
            read_graph(saved(data, name))


SCIPY = {
    "sparse.mtx": scipy.io.mmwrite,
    "general.mtx": lambda path, w: scipy.io.mmwrite(path, w, symmetry="general"),
    "dense.mtx": lambda path, w: scipy.io.mmwrite(path, w.toarray()),
    "v5.mat": lambda path, w: scipy.io.savemat(path, {"A": w}, do_compression=True),
    "v4.mat": lambda path, w: scipy.io.savemat(path, {"A": w.astype(float)}, format="4"),
    "g.rua": lambda path, w: scipy.io.hb_write(str(path), w.astype(float).tocsc()),
    **{
        f"{kind}.npz": lambda path, w, kind=kind: sp.save_npz(path, w.asformat(kind))
        for kind in ("csr", "csc", "coo", "bsr", "dia")
    },
}


@pytest.mark.parametrize("name", SCIPY)
def test_scipy(tmp_path, name):
    for seed, dtype in enumerate([float, float, float, np.float32, np.uint32, np.uint64, np.int8]):
        exact = awkward_graph(seed) if dtype is float else awkward_graph(seed, weights=[1, 2, 127])
        SCIPY[name](tmp_path / name, exact.adjacency.astype(dtype))
        read = read_graph(tmp_path / name)
        np.testing.assert_array_equal(read.adjacency.toarray(), exact.adjacency.toarray())
