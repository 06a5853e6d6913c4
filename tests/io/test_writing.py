"""A written graph reads back the same, here and in other tools, or the writer says what is lost."""

import csv
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import gsp
from gsp.io import read_graph, write_graph
from tests.io.support import AWKWARD, WORDS, awkward_graph, edges_of, weights_by_pair

WITH_COORDS = ["g.graphml", "g.gexf", "g.gml", "g.net", "g.npz", "g.mat"]
WITH_IDS = ["g.csv", "g.tsv", "g.txt", *WITH_COORDS]
IDS = [None, AWKWARD, WORDS, [-3, 10**30, *range(9)], [*WORDS[:5], "two\nlines", "a\tb", "&#34;"]]
MARKS = "ab01.e ,;|\t\n\r\0\"'\\#%*=-&<[{\u0308\xa0\u2028"


def assert_same(read, graph):
    assert read.nodes == graph.nodes
    np.testing.assert_array_equal(read.adjacency.toarray(), graph.adjacency.toarray())
    np.testing.assert_array_equal(read.coords, graph.coords)


@pytest.mark.parametrize("name", [*WITH_IDS, "g.mtx", "matrix.csv", "G.CSV.gz", "g.npz.xz"])
def test_a_graph_reads_back_the_same(tmp_path, name):
    for seed in range(10):
        choices = {"g.mtx": IDS[:1], "g.txt": IDS[:-1]}.get(name, IDS)
        ids = choices[seed % len(choices)]
        graph = awkward_graph(seed, ids, coords=name in WITH_COORDS)
        write_graph(graph, tmp_path / name, format="adjacency" if name == "matrix.csv" else None)
        assert_same(read_graph(tmp_path / name), graph)


@pytest.mark.parametrize("name", WITH_IDS)
@pytest.mark.parametrize("matrix", [[[0]], [[2]], [[0, 0], [0, 0]], [[0, 1], [1, 0]]])
def test_the_smallest_graphs(tmp_path, name, matrix):
    graph = gsp.Graph(matrix, nodes=["a", "b"][: len(matrix)])
    write_graph(graph, tmp_path / name)
    assert_same(read_graph(tmp_path / name), graph)


@pytest.mark.parametrize("name", ["g.npz", "g.mat"])
@pytest.mark.parametrize("dimensions", [1, 3, 6])
def test_arrays_hold_any_ids_and_coords(tmp_path, name, dimensions):
    nodes = [7, "7", (0, ("a", 1)), 0.5, " padded\0", ""]
    graph = gsp.Graph(np.eye(6), nodes=nodes, coords=np.arange(6 * dimensions).reshape(6, -1))
    write_graph(graph, tmp_path / name)
    assert_same(read_graph(tmp_path / name), graph)


@pytest.mark.parametrize(
    ("name", "options", "loss"),
    [
        ("g.csv", {"nodes": ["1", "0"]}, "'1' will read back as 1"),
        ("g.gml", {"nodes": [(0, 1), "b"]}, r"as '\(0, 1\)'"),
        ("g.csv", {"coords": [[0, 1], [2, 3]]}, "2-D coords"),
        ("g.net", {"coords": [[0, 1, 2], [3, 4, 5]]}, "3-D coords"),
        ("g.gexf", {"coords": np.eye(2, 5)}, "5-D coords"),
        ("g.gml", {"coords": np.eye(2, 3)}, "3-D coords"),
        ("g.npz", {"nodes": [b"a", "b"]}, "b'a' will read back as"),
    ],
)
def test_what_a_format_loses_is_named(tmp_path, name, options, loss):
    with pytest.warns(UserWarning, match=loss):
        write_graph(gsp.Graph([[0, 2], [2, 0]], **options), tmp_path / name)
    assert read_graph(tmp_path / name).degrees.tolist() == [2, 2]


@pytest.mark.parametrize(
    ("name", "nodes", "cause"),
    [
        ("g.mtx", ["a", "b"], "cannot hold the ids 'a', 'b'"),
        ("g.mtx", [1, 2], "cannot hold the ids 1, 2"),
        ("g.csv", [1, "1"], "cannot hold"),
        ("g.csv", ["#REF!", "a"], "cannot hold the id '#REF!'"),
        ("g.csv", ["a\n# b\nc", "a"], "cannot hold"),
        ("g.csv", ["", "a"], "cannot hold"),
        ("g.graphml", ["\x01", "a"], "cannot hold"),
        ("g.gexf", [1, "1"], "cannot hold"),
        ("g.dat", [1, 2], r"\.graphml .*format="),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, name, nodes, cause):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=cause):
        write_graph(gsp.Graph([[0, 2], [2, 0]], nodes=nodes), tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("written")


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_IDS)
@given(
    nodes=st.lists(st.text(MARKS, max_size=4), min_size=8, max_size=8, unique=True),
    seed=st.integers(0),
)
def test_no_text_is_changed_in_silence(folder, name, nodes, seed):
    graph = awkward_graph(seed, nodes)
    try:
        write_graph(graph, folder / name)
    except (ValueError, UserWarning) as error:
        message = str(error)
        assert "cannot hold" in message
        assert name not in ("g.npz", "g.mat")
    else:
        try:
            assert_same(read_graph(folder / name), graph)
        except UserWarning as warning:  # about ids that look mistyped
            message = str(warning)
            assert "read as" in message


@pytest.mark.parametrize("matrix", [np.ones((5, 5)), 20 * scipy.linalg.toeplitz(range(5))])
def test_a_written_matrix_is_known_to_hold_weights(tmp_path, matrix):
    write_graph(gsp.Graph(matrix), tmp_path / "g.csv", format="adjacency")
    assert_same(read_graph(tmp_path / "g.csv"), gsp.Graph(matrix))


def test_loops_that_only_list_a_node_are_no_edges(tmp_path):
    graph = gsp.Graph.from_edges([("a", "c")], [2], nodes=["a", "b", "c"])
    write_graph(graph, tmp_path / "g.csv")
    assert edges_of(read_graph(tmp_path / "g.csv", weight=None)) == {("a", "c"): 1}


def test_a_list_that_was_read_is_written_without_extra_rows(saved, tmp_path):
    write_graph(read_graph(saved("a,b\nc,d\nd,a\ne,e\nf,c\na,c")), tmp_path / "g.csv")
    assert pd.read_csv(tmp_path / "g.csv")["weight"].tolist() == [1] * 6


@pytest.mark.parametrize("format", ["edges", "adjacency"])
def test_written_ids_are_no_formulas(tmp_path, format):
    nodes = ["=1+1", "+x", "-y", "@z", "a,=b", "plain"]
    write_graph(gsp.Graph(np.ones((6, 6)), nodes=nodes), tmp_path / "g.csv", format=format)
    with (tmp_path / "g.csv").open(newline="") as file:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
    assert list(read_graph(tmp_path / "g.csv").nodes) == nodes


def from_pandas(path):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table["weight"] = table["weight"].map(float)
    return nx.from_pandas_edgelist(table, edge_attr="weight")


NETWORKX = {
    "g.csv": from_pandas,
    "g.txt": nx.read_weighted_edgelist,
    "g.graphml": nx.read_graphml,
    "g.gexf": nx.read_gexf,
    "g.gml": nx.read_gml,
    "g.net": nx.read_pajek,
}


@pytest.mark.parametrize("name", NETWORKX)
def test_networkx_reads_it(tmp_path, name):
    for seed in range(4):
        ids = WORDS if name in ("g.csv", "g.txt", "g.net") else AWKWARD
        graph = awkward_graph(seed, ids, coords=name in WITH_COORDS)
        write_graph(graph, tmp_path / name)
        read = gsp.Graph.from_networkx(NETWORKX[name](tmp_path / name))
        assert (read.nodes, edges_of(read)) == (graph.nodes, edges_of(graph))


@pytest.mark.parametrize(
    ("name", "ids"), [("g.graphml", "id"), ("g.gml", "label"), ("g.net", "name")]
)
def test_igraph_reads_it(tmp_path, name, ids):
    igraph = pytest.importorskip("igraph")
    graph = awkward_graph(0, [*WORDS, "New York"], weights=[1, 1 / 3, 1e-5, 1e20], coords=True)
    write_graph(graph, tmp_path / name)
    g = igraph.read(str(tmp_path / name))
    weights = {frozenset(g.vs[list(edge.tuple)][ids]): edge["weight"] for edge in g.es}
    assert (tuple(g.vs[ids]), weights) == (graph.nodes, weights_by_pair(graph))
    assert g.vs["x"] == graph.coords[:, 0].tolist()


def test_scipy_reads_it(tmp_path):
    graph = awkward_graph(0, WORDS)
    write_graph(gsp.Graph(graph.adjacency), tmp_path / "g.mtx")
    write_graph(graph, tmp_path / "g.npz")
    write_graph(graph, tmp_path / "g.mat")
    variables = scipy.io.loadmat(tmp_path / "g.mat")
    for matrix in (
        scipy.io.mmread(tmp_path / "g.mtx"),
        sp.load_npz(tmp_path / "g.npz"),
        variables["adjacency"],
    ):
        np.testing.assert_array_equal(matrix.toarray(), graph.adjacency.toarray())
    assert json.loads(variables["nodes"][0]) == list(graph.nodes)


def test_a_later_version_is_refused(tmp_path):
    np.savez(tmp_path / "g.npz", adjacency=np.eye(2), gsp_format=2)
    with pytest.raises(ValueError, match="later version"):
        read_graph(tmp_path / "g.npz")


def test_a_workbook_is_refused_without_advice_that_cannot_help(tmp_path):
    with pytest.raises(ValueError, match=r"'\.xlsx' names no format") as refusal:
        gsp.write_graph(gsp.graphs.path(3), tmp_path / "g.xlsx", format="edges")
    assert "format=" not in str(refusal.value)
