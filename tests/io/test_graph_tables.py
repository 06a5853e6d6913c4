"""Edge lists and adjacency tables."""

import bz2
import gzip
import lzma

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsp
from gsp.io import read_graph
from tests.io.support import SAVINGS, delimited, edges_of
from tests.support import graphs

EDGES = {("Ann Lee", "Zoë"): 1.5, ("Ann Lee", "007"): 2000.25, ("Zoë", "NA"): 3.0}
LISTED = [[*ends, weight] for ends, weight in EDGES.items()]
TABLES = {
    "headerless": LISTED,
    "header": [["source", "target", "weight"], *LISTED],
    "reordered": [["Weight ", "Note", "TO", "From"], *([w, "ok", v, u] for u, v, w in LISTED)],
    "own names": [["who", "whom", "strength"], *LISTED],
    "matrix": [
        ["", "Ann Lee", "Zoë", "007", "NA"],
        ["Ann Lee", "", 1.5, 2000.25, ""],
        ["Zoë", 1.5, 0, 0, 3],
        ["007", 2000.25, "", "", ""],
        ["NA", "", 3, "", ""],
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("table", TABLES)
def test_the_way_of_saving_does_not_matter(saved, table, saving):
    assert edges_of(read_graph(saved(SAVINGS[saving](TABLES[table])))) == EDGES


PATH = {(1, 2): 1, (2, 3): 1}
WEIGHTED = {(1, 2): 0.5, (2, 3): 2}
NAMED = {("a", "b"): 1, ("b", "c"): 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 2\n  2 \t 3 \n", PATH),
        ("1 2\n2\t3\n", PATH),
        ("1,2\n2,1\n2,3\n2,3", PATH),
        ("1.0,2.0\n2,3.0", PATH),
        ("1.000000e+00 2.000000e+00\n2.000000e+00 3.000000e+00", PATH),
        ("#x\n# FromNodeId\tToNodeId\n1\t2\n#3\t4\n2\t3", PATH),
        ("1 2\n#what is left\n2 3\n", PATH),
        ("u,v\n1,2\n2,3", PATH),
        ("from,to,year\n1,2,1999\n2,3,2000", PATH),
        (",a,b\n0,1,2\n1,2,3\n2,3,2\n3,2,1", PATH),
        ("source,target\n1,2\nsource,target\n2,3", PATH),
        ("| from | to |\n|---|---|\n| 1 | 2 |\n| 2 | 3 |", PATH),
        ("1 2 {}\n2 3 {}", PATH),
        ("1 2 {'weight': 0.5}\n2 3 {'weight': 2}", WEIGHTED),
        ("1 2 0,5\n2 3 2", WEIGHTED),
        ("1 2 0,5\n2 3 2,0", WEIGHTED),
        ("1 2\t0.5\n2 3\t2", WEIGHTED),
        ("1,2,0.25\n1,2,0.25\n2,3,2\n3,2,2", WEIGHTED),
        ("My own road network\n1 2 0.5\n2 3 2", WEIGHTED),
        ("% sym positive\n% 2 3 3\n1 2 0.5 1234567890\n2 3 2 1234567891", WEIGHTED),
        ("My road data\n% sym positive\n1 2 0.5\n2 3 2", WEIGHTED),
        ("# weight,src,dst\n0.5,1,2\n2,2,3", WEIGHTED),
        ("Exported:,today\nRows:,two\nsource,target,weight\n1,2,0.5\n2,3,2", WEIGHTED),
        ("Exported:,today,\nleft,right,w\n1,2,0.5\n2,3,2", WEIGHTED),
        ("a,b\nb,c", NAMED),
        ("My own network\n\na b\nb c", NAMED),
        ("a b friend\nb c foe", NAMED),
        ("a b a\nb c c", NAMED),
        ("from,to,tags\na,b,x;y\nb,c,z;y", NAMED),
        (",a,b,c\nb,1,0,1\na,0,1,0\nc,0,1,0", {("b", "a"): 1, ("b", "c"): 1}),
        ("name,A,B,C\na,0,1,0\nb,1,0,1\nc,0,1,0", NAMED),
        ('"a" "b" "c"\n"a" 0 1 0\n"b" 1 0 1\n"c" 0 1 0', NAMED),
        ("a,b,c\n0,1,0\n1,0,1\n0,1,0", NAMED),
        ("id,1,2,3\n1,0,1,0\n2,1,0,1\n3,0,1,0", PATH),
        ("0,1,0\n1,0,2\n0,2,0", {(0, 1): 1, (1, 2): 2}),
        ("0,1\n1,2", {(0, 1): 1, (1, 2): 1}),
        ("0,1,2\n1,2,3\n0,2,4", {(0, 1): 2, (0, 2): 4, (1, 2): 3}),
        ("a,b,weight\na,b,2", {("a", "b"): 2}),
        ("a,b", {("a", "b"): 1}),
        ("007,7\n7,NA", {("007", "7"): 1, ("7", "NA"): 1}),
        ("#python,#rust\n#rust,%c", {("#python", "#rust"): 1, ("#rust", "%c"): 1}),
        ('from,to\n"Lee, A.","say ""hi"""', {("Lee, A.", 'say "hi"'): 1}),
        ("% bip unweighted\n1 1\n2 1", {("left 1", "right 1"): 1, ("right 1", "left 2"): 1}),
        ("a;b;1.234,5\nb;c;2 000", {("a", "b"): 1234.5, ("b", "c"): 2000}),
        ('a,b,"1,234.5"\nb,c,"2,000"', {("a", "b"): 1234.5, ("b", "c"): 2000}),
    ],
)
def test_tables_that_need_no_option(saved, text, expected):
    assert edges_of(read_graph(saved(text))) == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("person,friend\na,b\nb,c", {"header": True}, NAMED),
        ("n01,n02\nn03,n04", {"header": False}, {("n01", "n02"): 1, ("n03", "n04"): 1}),
        ("Roads 2024\n1 2\n2 3", {"header": True}, PATH),
        ("x,y\na,b", {"header": False}, {("x", "y"): 1, ("a", "b"): 1}),
        ("from,to,km\n1,2,0.5\n2,3,2", {"weight": "km"}, WEIGHTED),
        ("from,to,km\n1,2,0.5\n2,3,2", {"weight": None}, PATH),
        ("1 2 -1\n2 3 1", {"weight": None}, PATH),
        ("1 2 1234567890\n2 3 1234567891", {"weight": None}, PATH),
        ("1,2,7,0.5\n2,3,7,2", {"weight": 3}, WEIGHTED),
        ("1,2,0.5\n2,3,", {"weight": None}, PATH),
        ("1;2;0,500\n2;3;2,000", {}, WEIGHTED),
        ("1;2;1,500\n2;3;2,000", {"decimal": ","}, {(1, 2): 1.5, (2, 3): 2}),
        ("1;2;1.500\n2;3;2.000", {"decimal": ","}, {(1, 2): 1500, (2, 3): 2000}),
        ("1,2,0.5\n2,1,0.25\n2,3,2", {"symmetrize": "max"}, WEIGHTED),
        ("% asym\n1 2 1\n2 3 4", {"symmetrize": "mean"}, WEIGHTED),
        ("Source,Target,Type\n1,2,Directed\n2,3,Undirected", {"symmetrize": "max"}, PATH),
        ("0.5,1,2\n2,2,3", {"source": 1, "target": 2}, WEIGHTED),
        ("x,y,z,w\nq,1,2,0.5\nr,2,3,2", {"source": "y", "target": "Z"}, WEIGHTED),
        ("1:2\n2:3", {"sep": ":"}, PATH),
        ("3\n1 2\n2 3", {"skiprows": 1}, PATH),
        ("1,2,0.5\n2,3,2\nTotal,,2.5\n", {"skipfooter": 1}, WEIGHTED),
        ("1,1,0\n1,1,0\n0,0,0", {"format": "adjacency"}, {(0, 0): 1, (0, 1): 1, (1, 1): 1}),
        ("ë,b".encode("cp1252"), {"encoding": "cp1252"}, {("ë", "b"): 1}),
        ("ë\tb\r\n".encode("utf-16"), {"encoding": "utf-16"}, {("ë", "b"): 1}),
    ],
)
def test_the_error_names_the_option_that_resolves_it(saved, text, options, expected):
    path = saved(text)
    for option in options:
        with pytest.raises(ValueError, match=rf"^file\.csv: .*\b{option}="):
            read_graph(path)
    assert edges_of(read_graph(path, **options)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("# nothing\n\n", "no data"),
        ("source,target\n", "header but no data"),
        ("source,target\na,b\n\nc,", "Line 4, column 'target', is blank"),
        ("source,target\na,b\nLee, A.,c", "Line 3 has 3 cells"),
        ("source,target,weight\na,b,1,5\nb,c,2,5", "Line 2 has 4 cells"),
        ("New York Boston 3\nRome Pisa 2\nPisa Bari 2", "Line 2 has 3 cells"),
        ("a,b\nb,c,2\nc,d,3", "Line 2 has 3 cells"),
        ('from,to\n"a,b\nb,c', "Line 2 has a misplaced quotation mark"),
        ("a,b,1\nb,c,about 2\nc,d,3", "Line 2, column 2, holds 'about 2'"),
        ("a,b,heavy\nb,c,2\nc,d,3", "Line 1, column 2, holds 'heavy'"),
        ("a,b,1\nb,c,inf\nc,d,3", "'inf'"),
        ("a;b;1,5\nb;c;2.5", "one decimal mark"),
        ("from,to\n1,#REF!", "spreadsheet error"),
        ("from,to\na,<NA>", "missing value"),
        ("from,to\n1,2\n2,NA\nNA,3", "Line 3, column 'to', holds 'NA'"),
        ("New York Boston\nA B\nB C", r"Line 1 \('New', 'York', 'Boston'\)"),
        ("New York Boston\nNew York Rome\nBoston Rome x", "ends of the edges"),
        ("target,weight,note\na,1,x", "ends of the edges"),
        ("city,temperature\na,1.5\nb,2.5", "ends of the edges"),
        ("Id,Label\na,A\nb,B", "nodes="),
        (",a,b,c\na,0,1,0\nb,1,0,1\nx,0,1,0", "'c', 'x'"),
        (",a,a,b\na,0,1,0\na,1,0,1\nb,0,1,0", "'a' is on two"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(saved, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_graph(saved(text))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("a,Bob\nbob,a", "look alike"),
        ('from,to\n1,2\n2,"1,000"', "Most ids are integers"),
    ],
)
def test_ids_that_look_mistyped_are_kept_and_pointed_out(saved, text, warning):
    with pytest.warns(UserWarning, match=warning):
        assert read_graph(saved(text)).n_nodes == 3


@pytest.mark.parametrize(
    ("text", "name"),
    [("3,1\n1,2", "g.csv"), ("3 1 {}\n1 2 {}", "g.txt"), ("3 x 1\n1 x 2", "g.sif")],
)
def test_integer_ids_from_a_list_of_edges_are_sorted(saved, text, name):
    graph = read_graph(saved(text, name))
    assert (graph.nodes, graph.degrees.tolist()) == ((1, 2, 3), [2, 1, 1])


def test_integer_ids_serve_as_integers(saved):
    assert read_graph(saved("5,3\n3,9")).impulse(3).tolist() == [1, 0, 0]
    assert read_graph(saved("2,1\n1,0")).nodes == range(3)
    assert read_graph(saved(f"1,{10**30}")).nodes == (1, 10**30)
    assert read_graph(saved(f"{2**63 + 1},-1")).nodes == (-1, 2**63 + 1)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_files(saved, module):
    name = "edges.CSV" + {gzip: ".GZ", bz2: ".bz2", lzma: ".xz"}[module]
    data = module.compress(b"1,2\n2,3")
    assert edges_of(read_graph(saved(data, name))) == PATH
    with pytest.raises(ValueError, match="damaged"):
        read_graph(saved(data[:-9], name))


def test_a_file_that_unpacks_beyond_memory_is_refused(saved, monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**20)
    with pytest.raises(MemoryError, match="Reading the file"):
        read_graph(saved(gzip.compress(b"1,2\n" * 2**18), "edges.csv.gz"))


def test_nodes_give_order_isolated_nodes_and_coords(saved):
    nodes = saved("Id;Label;x;y\nc;C;0,5;1\nd;D;1;2\nb;B;2;3\na;A;3;4", "nodes.csv")
    graph = read_graph(saved("a,b\nb,c"), nodes=nodes)
    assert graph.nodes == ("c", "d", "b", "a")
    assert graph.degrees.tolist() == [1, 0, 2, 1]
    assert graph.coords.tolist() == [[0.5, 1], [1, 2], [2, 3], [3, 4]]
    assert read_graph(saved("1,2"), nodes=["2", "x", "1"]).degrees.tolist() == [1, 0, 1]
    with pytest.raises(ValueError, match="lacks 'c'"):
        read_graph(saved("a,b\nb,c"), nodes=["a", "b"])


def test_a_missing_coordinate_is_pointed_out(saved):
    with pytest.warns(UserWarning, match="Line 3 of the nodes lacks a coordinate"):
        assert read_graph(saved("a,b"), nodes=saved("id,x,y\na,1,2\nb,3,", "n.csv")).coords is None


def test_nodes_name_the_rows_of_a_bare_matrix(saved):
    names = saved("New York\nRome\nOslo\n", "names.txt")
    graph = read_graph(saved("0,1,0\n1,0,2\n0,2,0"), nodes=names)
    assert edges_of(graph) == {("New York", "Rome"): 1, ("Rome", "Oslo"): 2}


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"header": 0}, TypeError, "True, False or None"),
        ({"sep": ", "}, ValueError, "one character"),
        ({"format": "csv"}, ValueError, "'edges'"),
        ({"source": 0}, ValueError, "both"),
        ({"weight": "km"}, ValueError, "column 'km'"),
        ({"encoding": "none"}, ValueError, "encoding"),
    ],
)
def test_bad_options(saved, options, error, cause):
    with pytest.raises(error, match=cause):
        read_graph(saved("1,2\n2,3"), **options)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "graph.csv"


@pytest.mark.slow
@given(graph=graphs, sep=st.sampled_from(",;\t"), decimal=st.sampled_from(".,"))
def test_what_pandas_writes_is_read_exactly(scratch, graph, sep, decimal):
    dense = graph.adjacency.toarray()
    edges = nx.to_pandas_edgelist(graph.to_networkx())
    for table in [pd.DataFrame(dense), *[edges] * bool(len(edges))]:
        table.to_csv(scratch, sep=sep, decimal=decimal)
        format = "edges" if table is edges else "adjacency"
        read = read_graph(scratch, nodes=graph.nodes, format=format)
        np.testing.assert_array_equal(read.adjacency.toarray(), dense)


CELLS = ["", "a", "b", "0", "1", "2,5", "-1", '"', "#", "source", "target", "Total", "*Vertices 2"]


@pytest.mark.slow
@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=5),
    sep=st.sampled_from(",; "),
)
def test_any_table_gives_a_graph_or_a_value_error(scratch, rows, sep):
    scratch.write_text(delimited(rows, sep))
    try:
        assert isinstance(read_graph(scratch), gsp.Graph)
    except (ValueError, UserWarning) as error:
        message = str(error)
        assert message.startswith("graph.csv: ") or "read as" in message
