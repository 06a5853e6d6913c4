"""The formats of other tools, written by those tools or typed out, and published files."""

import gzip
import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from gsp.io import read_graph, read_signal
from tests.io.support import edges_of
from tests.support import GRAPHS, data_path

MATRIX_WRITERS = {
    "sparse.mtx": lambda file, w: scipy.io.mmwrite(file, w),
    "dense.mtx": lambda file, w: scipy.io.mmwrite(file, w.toarray()),
    "csr.npz": sp.save_npz,
    "coo.npz": lambda file, w: sp.save_npz(file, w.tocoo()),
    "dense.npz": lambda file, w: np.savez(file, graph=w.toarray(), signal=np.ones(3)),
    "dense.npy": lambda file, w: np.save(file, w.toarray()),
    "sparse.mat": lambda file, w: scipy.io.savemat(file, {"L": -w, "W": w, "n": 3}),
    "struct.mat": lambda file, w: scipy.io.savemat(file, {"Problem": {"A": w, "name": "x"}}),
}
GRAPH_WRITERS = {
    "g.graphml": nx.write_graphml,
    "g.gexf": nx.write_gexf,
    "g.gml": nx.write_gml,
    "g.net": nx.write_pajek,
}


def written(writer, value):
    file = io.BytesIO()
    writer(file, value)
    return file.getvalue()


@pytest.mark.parametrize("name", MATRIX_WRITERS)
def test_matrices_come_back_exactly(saved, graph, name):
    data = written(MATRIX_WRITERS[name], graph.adjacency.copy())
    for path in (saved(data, name), saved(gzip.compress(data), f"{name}.gz")):
        read = read_graph(path)
        assert (read.nodes, edges_of(read)) == (graph.nodes, edges_of(graph))


@pytest.mark.parametrize("name", GRAPH_WRITERS)
@pytest.mark.parametrize("ids", [[5, 3, 9, 1, 2, 0, 8], ["007", "NA", "a b", "ë", "7", "x", "$"]])
def test_graphs_come_back_with_their_ids(tmp_path, name, ids):
    g = nx.relabel_nodes(GRAPHS["disconnected"].to_networkx(), dict(enumerate(ids)))
    GRAPH_WRITERS[name](g, tmp_path / name)
    assert nx.utils.graphs_equal(read_graph(tmp_path / name).to_networkx(), g)


@pytest.mark.parametrize("name", [*MATRIX_WRITERS, *GRAPH_WRITERS])
def test_half_a_file_is_refused(saved, name):
    graph = GRAPHS["weighted"]
    if name in MATRIX_WRITERS:
        data = written(MATRIX_WRITERS[name], graph.adjacency.copy())
    else:
        data = written(lambda file, g: GRAPH_WRITERS[name](g, file), graph.to_networkx())
    cut = data.rindex(b"\n1", 0, -1) + 2 if name == "g.net" else len(data) // 2
    with pytest.raises(ValueError, match=f"^{name}: "):
        read_graph(saved(data[:cut], name))


MTX = "%%MatrixMarket matrix coordinate real symmetric\n% note\n3 3 2\n2 1 1.5\n3 2 2\n"


@pytest.mark.parametrize(
    "text",
    [
        MTX.replace("1.5", "+1.5").replace("3 2 2", "3 2 0.2e+1"),
        MTX.replace(" ", "\t").replace("\n", "\r\n\r\n"),
        MTX.replace("real", "integer"),
        MTX.upper().strip(),
        "\ufeffA title\n" + MTX[1:],
    ],
)
def test_matrix_market_as_resaved(saved, text):
    assert edges_of(read_graph(saved(text, "m.txt"))) == {(0, 1): 1.5, (1, 2): 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MTX.replace("1.5", "1.5kg"), "plain numbers"),
        (MTX.replace("1.5", "1,5"), "'2 1 1,5' must hold 3 numbers"),
        (MTX.replace("1.5", "1+5"), "plain numbers"),
        (MTX.replace(" ", ";"), "first line must go on like"),
        ("*Vertices 2\n*Edges\n1 2 nan color red", "non-finite weight nan"),
        ("*Vertices 2\n*Edges\n1 2 NA l", "non-finite weight nan"),
        ("*Vertices 2\n*Edges\n1 2 inf c", "Line 3 holds 'inf'"),
        ("*Vertices 2\n*Edges\n1 2 heavy color red", "Line 3 holds 'heavy'"),
        ('<?xml version="1.0"?><svg/>', "no <graph>"),
        (MTX.replace("1.5", "1 500"), "3 numbers"),
        (MTX.replace("real", "pattern"), "2 numbers"),
        (MTX.replace("3 2 2", "4 2 2"), "not a valid"),
        (MTX.replace("2 1 1.5", "2 1.5"), "'2 1.5' must hold 3 numbers"),
        (MTX.replace("2 1 1.5", "2 1.5 1"), "whole indices"),
        (MTX.replace("1.5", "1-5"), "plain numbers"),
        (MTX.replace("3 2 2", "1 2 1.5"), "both 1 2 and 2 1"),
        (MTX.replace("3 3 2", "3 3 5"), "5 entries, but has 2"),
        ("*Vertices 4 2\n*Matrix\n1 0", "1 rows, but must have 2"),
        ("graph [ node [ id 0 ] edge [ source 0 target 0 weight 1 500 ] ]", "Line 1 .* a key"),
        ("graph [ node [ id 0 ] edge [ source 0 target 1 ] ]", "Edge 1"),
        ("graph [ node [ id 0 ] ]\ngraph [ ]", "2 graphs"),
        ("<graphml><graph/><graph/></graphml>", "2 graphs"),
        ("<graphml><graph><hyperedge/></graph></graphml>", "hyperedges"),
        ('<graphml><graph><edge source="a"/></graph></graphml>', "no target"),
        ("New York Boston {}\nNew York Rome {}", "Line 1 must be two ids"),
        ("graph {\n a -- b\n}", "DOT"),
        ('{"nodes": [], "links": []}', "JSON"),
        ("p edge 3 2\ne 1 2", "declares 2 edges"),
        (MTX.replace("3 3 2", "3 4 2").replace("symmetric", "general"), "square"),
        (MTX.replace("1.5", "-1.5"), "weight=None"),
        ("*Vertices 2\n*Edges\n1 3", "Line 3 names vertex '3'"),
        ("*Vertices 2\n*Edges\n1 2 heavy", "Line 3 holds 'heavy'"),
        ("*Vertices 2\n*Arcs\n1 2", "symmetrize="),
        ("*Vertices 2\n*Edges\n1 2\n*Partition x", "Line 4 starts"),
        ("graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 km 2 ] ]", 'weight="km"'),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(saved, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_graph(saved(text, "graph.txt"))


@pytest.mark.parametrize(
    "text", [f"*Vertices {10**12}", MTX.replace("3 3 2", f"{10**12} {10**12} 2")]
)
def test_an_absurd_declared_size_is_refused_at_once(saved, text):
    with pytest.raises(MemoryError, match="declares"):
        read_graph(saved(text))


def graphml(keys, body):
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}{body}</graphml>'


def gexf(edges, graph="", namespace="http://www.gexf.net/1.2draft", attributes=""):
    nodes = '<nodes><node id="a" start="2020-01-01T10:00:00"/><node id="b"/></nodes>'
    body = f"<graph {graph}>{attributes}{nodes}<edges>{edges}</edges></graph>"
    return f'<gexf xmlns="{namespace}">{body}</gexf>'


def gml(attributes):
    nodes = 'node [ id 0 label "a" ] node [ id 1 label "b" ]'
    return f"graph [ {nodes} edge [ source 0 target 1 {attributes} ] ]"


def dynamic(*weights):
    values = "".join(f'<attvalue for="weight" value="{w}" start="{w}"/>' for w in weights)
    return gexf(
        f'<edge source="a" target="b"><attvalues>{values}</attvalues></edge>',
        attributes='<attributes class="edge"><attribute id="weight" title="Weight"/></attributes>',
    )


AB = '<edge id="0" source="a" target="b" weight="2"/>'
EDGE = '<edge id="0" source="a" target="b">{}</edge>'
WRITTEN_BY_TOOLS = {
    "exponent in GML": (gml("weight 1e-05"), {("a", "b"): 1e-5}),
    "NumPy in GML": (gml("weight NP.FLOAT64(1E-05)"), {("a", "b"): 1e-5}),
    "unused in GML": (gml('p -Inf q NaN r [ s 1 ] t "two\nlines"'), {("a", "b"): 1}),
    "capital in GML": (gml("Weight 2 p -Inf p 3"), {("a", "b"): 2}),
    "nested GraphML": (
        graphml("", f'<graph><node id="g"><graph>{EDGE.format("")}</graph></node></graph>'),
        {("a", "b"): 1},
    ),
    "default for all": (
        graphml(
            '<key id="w" for="all" attr.name="weight"><default>3</default></key>',
            f"<graph>{EDGE.format('')}</graph>",
        ),
        {("a", "b"): 3},
    ),
    "unused in GraphML": (
        graphml(
            '<key id="k" attr.name="k" attr.type="int"/><key id="s" attr.type="boolean"/>',
            "<graph>" + EDGE.format('<data key="k">n/a</data><data key="s">0</data>') + "</graph>",
        ),
        {("a", "b"): 1},
    ),
    "one key id for edges and nodes": (
        graphml(
            '<key id="d" for="edge" attr.name="weight"/><key id="d" for="node" attr.name="age"/>',
            "<graph>" + EDGE.format('<data key="d">5</data>') + "</graph>",
        ),
        {("a", "b"): 5},
    ),
    "one id twice": (graphml("", f"<graph>{EDGE.format('') * 2}</graph>"), {("a", "b"): 2}),
    "Gephi's 1.3": (gexf(AB, namespace="http://www.gexf.net/1.3"), {("a", "b"): 2}),
    "GEXF 1.2": (gexf(AB, namespace="http://gexf.net/1.2"), {("a", "b"): 2}),
    "dateTime": (gexf(AB, 'mode="dynamic" timeformat="dateTime"'), {("a", "b"): 2}),
    "a steady weight": (dynamic(2, 2.0), {("a", "b"): 2}),
    "NumPy in a dict": (
        "a b {'weight': np.float64(1e-05), 'c': <Colour.RED: 1>, 'v': array([1., 2.]), 'q': nan}",
        {("a", "b"): 1e-5},
    ),
    "trailing blanks": ("a b {'weight': 2}  \n", {("a", "b"): 2}),
    "two spellings": ("a b {'weight': 2}\nb c {'Weight': 3}", {("a", "b"): 2, ("b", "c"): 3}),
    "commas and a dict": ("a x,b,{'weight': 2, 'k': 1}", {("a x", "b"): 2}),
    "a grid's tuples": ("(0, 0) (0, 1) {}", {("(0, 0)", "(0, 1)"): 1}),
    "two modes": ("*Vertices 5 2\n*Matrix\n1 0 2\n0 3 0", {(1, 3): 1, (1, 5): 2, (2, 4): 3}),
    "two square modes": ("*Vertices 4 2\n*Matrix\n1 0\n2 3", {(1, 3): 1, (2, 3): 2, (2, 4): 3}),
    "an upper triangle": (MTX.replace("2 1 1.5", "1 2 1.5"), {(0, 1): 1.5, (1, 2): 2}),
}


@pytest.mark.parametrize("name", WRITTEN_BY_TOOLS)
def test_what_tools_write_is_read_rightly(saved, name):
    text, expected = WRITTEN_BY_TOOLS[name]
    assert edges_of(read_graph(saved(text, "graph.txt"))) == expected


@pytest.mark.parametrize("name", ["g", "g.xml", "g.csv", "g.json", "g.npz", "g.xlsx"])
@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16"])
def test_graphml_under_any_name_prefix_and_encoding(saved, name, encoding):
    text = (
        f'<?xml version="1.0" encoding="{encoding}"?><!-- *Vertices 2 -->'
        '<g:graphml xmlns:g="http://graphml.graphdrawing.org/xmlns">'
        '<g:key id="w" for="edge" attr.name="weight"/><g:graph>'
        '<g:edge source="Zoë" target="b"><g:data key="w">5</g:data></g:edge></g:graph></g:graphml>'
    )
    assert edges_of(read_graph(saved(text.encode(encoding), name))) == {("Zoë", "b"): 5}


def test_nested_graphs_keep_the_order_of_nodes_and_their_own_direction(saved):
    depth = 10_000
    opening = "".join(f'<node id="v{k}"><graph edgedefault="directed">' for k in range(depth))
    inner = '<edge source="v0" target="v1"/>' + "</graph></node>" * depth
    outer = '<node id="last"/><edge source="v1" target="last"/>'
    path = saved(graphml("", f"<graph>{opening}{inner}{outer}</graph>"))
    graph = read_graph(path, symmetrize="mean")
    assert graph.nodes == (*(f"v{k}" for k in range(depth)), "last")
    assert edges_of(graph) == {("v0", "v1"): 0.5, ("v1", "last"): 1}


def test_weights_that_change_over_time_are_refused(saved):
    path = saved(dynamic(1, 2), "g.gexf")
    with pytest.raises(ValueError, match=r"changes over time.*weight=None"):
        read_graph(path)
    assert edges_of(read_graph(path, weight=None)) == {("a", "b"): 1}


@pytest.mark.parametrize("sep", [" ", "\t"])
def test_sif(saved, sep):
    graph = read_graph(saved("GA pp GB GC\nGB pd GA\nlone".replace(" ", sep), "g.sif"))
    assert graph.nodes == ("GA", "GB", "GC", "lone")
    assert edges_of(graph) == {("GA", "GB"): 1, ("GA", "GC"): 1}


@pytest.mark.parametrize("value", ["", " 1"])
def test_matrix_market_without_its_banner(saved, value):
    path = saved("4 4 3\n" + "".join(f"{k + 1} {k}{value}\n" for k in (1, 2, 3)), "g.mtx")
    assert edges_of(read_graph(path)) == {(0, 1): 1, (1, 2): 1, (2, 3): 1}
    assert edges_of(read_graph(path, format="edges", skiprows=1)) == {
        (1, 2): 1,
        (2, 3): 1,
        (3, 4): 1,
    }


def test_cytoscape_names_its_nodes(saved):
    keys = '<key id="name" attr.name="name"/><key id="SUID" attr.name="SUID" attr.type="long"/>'
    nodes = "".join(
        f'<node id="{k}"><data key="name">{name}</data></node>'
        for k, name in [(72, "A"), (73, "B")]
    )
    edge = '<edge source="72" target="73"><data key="SUID">80</data></edge>'
    path = saved(graphml(keys, f"<graph>{nodes}{edge}</graph>"), "g.graphml")
    assert read_signal(saved("name,x\nB,2\nA,1"), read_graph(path))["x"].tolist() == [1, 2]
    assert read_graph(path, id_attribute="id").nodes == (72, 73)


def test_an_attribute_can_name_the_nodes(tmp_path):
    g = nx.path_graph([5, 6])
    nx.set_node_attributes(g, {5: "A", 6: "B"}, "name")
    nx.set_node_attributes(g, "same", "kind")
    nx.write_graphml(g, path := tmp_path / "g.graphml")
    assert read_graph(path).nodes == (5, 6)
    assert read_graph(path, id_attribute="name").nodes == ("A", "B")
    with pytest.raises(ValueError, match="name of its own"):
        read_graph(path, id_attribute="kind")


def test_vectors_of_ends_keep_large_ids_and_their_weights(tmp_path):
    a, b, c = 2**60 + 1, 2**60 + 2, 2**63 + 3
    path = tmp_path / "g.npz"
    np.savez(path, i=np.int64([a, b]), j=np.uint64([b, c]), edge_weight=[0.5, 2])
    assert edges_of(read_graph(path, source="i", target="j")) == {(a, b): 0.5, (b, c): 2}
    np.savez(path, edges=np.uint8([[k, k + 1] for k in range(255)]))
    assert read_graph(path).n_edges == 255
    np.savez(path, edge_index=[[4, 5], [5, 6]])
    assert edges_of(read_graph(path)) == {(4, 5): 1, (5, 6): 1}


def test_pajek_adds_every_kind_of_section(saved):
    text = """% comment
        *Network demo
        *vertices 3
        1 "New York" 0.1 0.2 box
        3 c 0.5 0.6
        2 b 0.3 0.4
        *Edges :1 "bus"
        1 2 c Red
        *Arcs
        2: 1 2 0.5
        2: 2 1 0.5
        *Edgeslist
        3 1 2
        *Matrix
        0 0 4
        0 7 0
        4 0 0
    """
    graph = read_graph(saved(text, "demo.net"))
    assert graph.nodes == ("New York", "b", "c")
    assert graph.adjacency.toarray().tolist() == [[0, 1.5, 5], [1.5, 7, 1], [5, 1, 0]]
    assert graph.coords.tolist() == [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]]


def test_graphml_takes_names_layout_and_the_default_weight(saved):
    text = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="a" for="node" attr.name="name" attr.type="string"/>
        <key id="x" for="node" attr.name="x" attr.type="double"/>
        <key id="y" for="node" attr.name="y" attr.type="double"/>
        <key id="w" for="edge" attr.name="Weight" attr.type="double"><default>3</default></key>
        <graph edgedefault="undirected">
        <node id="n0"><data key="a">u</data><data key="x">1</data><data key="y">2</data></node>
        <node id="n1"><data key="a">v</data><data key="x">3</data><data key="y">4</data></node>
        <edge source="n0" target="n1"/>
        <edge source="n1" target="n0"><data key="w">0.5</data></edge>
        </graph></graphml>"""
    graph = read_graph(saved(text, "g.xml"))
    assert edges_of(graph) == {("u", "v"): 3.5}
    assert graph.coords.tolist() == [[1, 2], [3, 4]]
    assert edges_of(read_graph(saved(text, "g.xml"), weight=None)) == {("u", "v"): 1}


def test_choosing_among_arrays(tmp_path):
    path, w = tmp_path / "several.npz", np.array([[0, 2.0], [2, 0]])
    np.savez(path, first=w, second=2 * w, xy=[[0, 1, 2], [3, 4, 5]], i=[4, 5, 6], j=[5, 6, 4])
    with pytest.raises(ValueError, match=r"'first .*variable="):
        read_graph(path)
    graph = read_graph(path, variable="second")
    assert (edges_of(graph), graph.coords.shape) == ({(0, 1): 4}, (2, 3))
    assert edges_of(read_graph(path, source="i", target="j")) == {(4, 5): 1, (4, 6): 1, (5, 6): 1}


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_pickled_arrays_are_never_opened(tmp_path):
    np.savez(tmp_path / "g.npz", names=np.array([Bomb()]), adjacency=np.ones((2, 2)))
    assert read_graph(tmp_path / "g.npz").n_edges == 3
    np.save(tmp_path / "g.npy", np.array([Bomb()]))
    with pytest.raises(ValueError, match="not a valid"):
        read_graph(tmp_path / "g.npy")


def test_indices_out_of_range_never_reach_a_kernel(tmp_path):
    parts = {"data": [1.0], "indices": [9], "indptr": [0, 1, 1], "shape": [2, 2]}
    np.savez(tmp_path / "g.npz", format="csr", **parts)
    with pytest.raises(ValueError, match="malformed"):
        read_graph(tmp_path / "g.npz")


MAX = {"symmetrize": "max"}
PUBLISHED = {
    "formats/ca-GrQc.txt": ({}, 5242, 14484),
    "formats/foodweb-baydry.konect": (MAX, 128, 2106),
    "formats/chesapeake.mtx": ({}, 39, 170),
    "formats/Ragusa16.mtx": (MAX, 24, 58),
    "formats/LFAT5.mtx": ({"weight": None}, 14, 16),
    "formats/karate.gml": ({}, 34, 78),
    "formats/celegansneural.gml": (MAX, 297, 2148),
    "formats/dolphins.net": ({}, 62, 159),
    "formats/quakers-network.graphml": ({}, 96, 162),
    "formats/quaker-edges.csv": ({}, 96, 162),
    "formats/asoiaf-book1-edges.csv": ({}, 187, 684),
    "formats/herm_elec_adj.csv": ({}, 469, 1433),
    "los_loop/los_adj.csv": ({}, 207, 1313),
    "minnesota/minnesota.mat": ({}, 2642, 3303),
    "airfoil/airfoil.mat": ({"source": "i_inds", "target": "j_inds"}, 4253, 12289),
    "us_weather/us_weather_2025.npz": ({}, 144, 509),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_files_have_their_published_sizes(name):
    options, n_nodes, n_pairs = PUBLISHED[name]
    for option in options:
        with pytest.raises(ValueError, match=f"{option}="):
            read_graph(data_path(name))
    graph = read_graph(data_path(name), **options)
    assert (graph.n_nodes, sp.triu(graph.adjacency, 1).nnz) == (n_nodes, n_pairs)


def test_the_tube_keeps_all_its_lines_and_arcs():
    graph = read_graph(data_path("formats/LondonTube.net"), symmetrize="max")
    assert (graph.n_nodes, sp.triu(graph.adjacency).sum()) == (352, 462 + 3)


def test_a_rectangular_matrix_is_matched_by_label():
    path = data_path("formats/herm_chem_adj.csv")
    graph = read_graph(path, symmetrize="max")
    arcs = pd.read_csv(path, index_col=0).reindex(index=graph.nodes, columns=graph.nodes).fillna(0)
    assert (graph.n_nodes, np.count_nonzero(arcs)) == (454, 4879)
    np.testing.assert_array_equal(graph.adjacency.toarray(), np.maximum(arcs, arcs.T))


def test_gephi_tables_and_graphml_agree():
    folder = data_path("formats")
    tables = read_graph(folder / "quaker-edges.csv", nodes=folder / "quaker-nodes.csv")
    markup = read_graph(folder / "quakers-network.graphml", nodes=tables.nodes)
    assert edges_of(tables) == edges_of(markup)
    assert markup.coords[0].tolist() == [74.20926, -414.67795]
