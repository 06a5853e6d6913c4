"""Tables of any length and kind, as cells of text, and written back in their own layout."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gsp
from gsp.io import Dialect, read_table, rewritten, write_table
from tests.io.support import SAVINGS, delimited, edges_of

IDS = [range(9), ["a", "Bob", "x y", "Zoë", "a;b", "007", "a long name of several words"]]
ABC = gsp.Graph.from_edges([("a", "b"), ("b", "c")])
LONG = "from,to,weight\n" + "1,2,0.5\n" * 2300


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_long_table_gives_the_sum_of_its_rows(saving, saved):
    rng = random.Random(saving)
    for ids in IDS:
        rows = [[*sorted(rng.sample(ids, 2)), rng.choice([0.5, 0.125, 30])] for _ in range(300)]
        expected = {}
        for tail, head, weight in rows:
            expected[tail, head] = expected.get((tail, head), 0) + weight
        graph = gsp.read_graph(saved(SAVINGS[saving]([["source", "target", "weight"], *rows])))
        assert {tuple(sorted(ends)): w for ends, w in edges_of(graph).items()} == expected


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("1,2\n1,2,3", "Line 2302 has 2 cells"),
        ("1,2,inf", "Line 2302, column 'weight', holds 'inf'"),
        ("1,2,3,4\n1,2", "Line 2302 has 4 cells"),
        ('1,"2,3\n1,2,3', "Line 2302 has a misplaced quotation mark"),
        ("\n# note\n,,\n1,2,x", "Line 2305, column 'weight', holds 'x'"),
        ('"a\nb",2,1\n1,,1', "Line 2304, column 'to', is blank"),
        ('"a,b",2\n1,2,1', "Line 2302 has 2 cells"),
    ],
)
def test_a_fault_far_down_is_named_by_its_line(saved, rest, cause):
    with pytest.raises(ValueError, match=cause):
        gsp.read_graph(saved(LONG + rest))


@pytest.mark.parametrize("sep", ", \t;")
@pytest.mark.parametrize(
    ("last", "edge"),
    [
        ([-5, 10**15, 0.1 + 0.2], (-5, 10**15)),
        ([7, 2**64, 1], (7, 2**64)),
        (["7.0", 8, 1], (7, 8)),
        (["007", 7, 1], ("007", "7")),
        ([7, "+7", 1], ("7", "+7")),
    ],
)
@pytest.mark.filterwarnings("ignore:Most ids are integers")
def test_the_last_of_many_numbered_edges_counts_like_the_first(saved, sep, last, edge):
    text = delimited([["u", "v", "w"], *[[2, 1, 0.5]] * 2100, last], sep)
    edges = edges_of(gsp.read_graph(saved(text)))
    assert edges.pop(edge) == last[2]
    assert list(edges.values()) == [1050]


def test_the_weights_of_many_numbered_edges_are_exact(tmp_path, rng):
    weights = rng.random(2500) * 10.0 ** rng.integers(-20, 20, 2500)
    for nodes in (None, rng.permutation(2501) + 1):
        graph = gsp.Graph(sp.diags_array([weights] * 2, offsets=[-1, 1]), nodes=nodes)
        gsp.write_graph(graph, tmp_path / "g.csv")
        read = gsp.read_graph(tmp_path / "g.csv")
        assert read.nodes == graph.nodes
        assert read.adjacency.diagonal(1).tolist() == weights.tolist()


def test_the_numbers_of_a_long_table_are_exact(saved, rng):
    values = rng.normal(size=400) * 10.0 ** rng.integers(-20, 20, 400)
    text = delimited([["id", "x"], *enumerate(values.tolist())])
    assert gsp.read_signal(saved(text), gsp.graphs.path(400))["x"].tolist() == values.tolist()


ODD_CELLS = [
    "",
    "NA",
    "null",
    "-0",
    "+7",
    "1e-400",
    " 2.5 ",
    '"3"',
    "True",
    "1,5",
    "inf",
    "x",
    "1e",
]
ODD_CELLS += ["-9223372036854775808", "18446744073709551617", "9007199254740993", "-999.0", "1_0"]


@pytest.mark.parametrize(("sep", "usual"), [("\t", "0.25"), ("\t", "3"), (";", "0,25"), (";", "3")])
@pytest.mark.parametrize("odd", [*ODD_CELLS, "1.234", "1,234", "2.5"])
def test_a_cell_of_a_long_signal_is_read_as_in_a_short_one(saved, sep, usual, odd):
    def outcome(n):
        rows = [["0", usual, usual], ["1", odd, "1"], ["2", "", "1"]]
        rows += [[str(k), usual, usual] for k in range(3, n)]
        path = saved("\n".join(map(sep.join, [["id", "a", "b"], *rows])))
        try:
            return gsp.read_signal(path, gsp.graphs.path(n), missing=-999)[:3].to_numpy().tobytes()
        except ValueError as error:
            return str(error)

    assert outcome(250) == outcome(5)  # pandas parses the first, after a sample without that cell


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("249,1", "Line 251 has 2 cells"),
        ("249,1,2,3", "Line 251 has 4 cells"),
        ("Total,1,2", "Line 251, 'Total', looks like a row of totals"),
        ("\n,,\n249,1,?", "Line 253, column 'b', holds '[?]'"),
        ("NA,NA,NA", "Line 251 names 'NA'"),
    ],
)
def test_a_fault_far_down_a_signal_is_named_by_its_line(saved, rest, cause):
    text = delimited([["id", "a", "b"], *([k, 0.5, 1.5] for k in range(249))])
    with pytest.raises(ValueError, match=cause):
        gsp.read_signal(saved(text.rstrip() + "\n" + rest), gsp.graphs.path(250))


@pytest.mark.parametrize("ids", [range(300), np.arange(300) / 8, [f"s{k}" for k in range(300)]])
@pytest.mark.parametrize("layout", ["rows", "ids last", "columns"])
def test_a_long_signal_is_matched_by_id(tmp_path, rng, ids, layout):
    n = 4 if layout == "columns" else 300
    graph = gsp.Graph(gsp.graphs.path(n).adjacency, nodes=ids[:n])
    values = np.where(rng.random((n, 1200 // n)) < 0.1, np.nan, rng.normal(size=(n, 1200 // n)))
    table = graph.label(values).add_prefix("x").iloc[rng.permutation(n)]
    if layout == "ids last":
        table = table.assign(place=table.index)
    table = table.T.rename_axis("time") if layout == "columns" else table
    table.to_csv(tmp_path / "x.csv", index=layout != "ids last")
    np.testing.assert_array_equal(gsp.read_signal(tmp_path / "x.csv", graph), values)


def table_in(path, **dialect):
    return read_table(path, Dialect(**dialect), lambda _: False).under_header()


def rewrite(path, changes, added=(), **dialect):
    return rewritten(path.read_bytes(), path.suffix, table_in(path, **dialect), changes, added, ",")


def test_only_the_chosen_cells_are_rewritten(saved):
    text = '\ufeffHourly means\r\n\r\n;time;c;a\r\n;noon; "1,5";\r\n;night;2;3\r\nEnd'
    table = table_in(path := saved(text), skipfooter=1)
    assert (table.lines.tolist(), table.columns.tolist()) == ([4, 5], [1, 2, 3])
    assert rewrite(path, {}, skipfooter=1).decode() == text
    data = rewrite(path, {4: {2: "7.5", 3: "0.25"}}, [{1: "a;b", 3: "-1.5"}], skipfooter=1)
    expected = text.replace('"1,5";', '"7,5";0,25').replace("End", ';"a;b";;-1,5\r\nEnd')
    assert data.decode() == expected


def test_rewriting_disarms_formulas_and_changes_no_other_text(saved):
    notes = ['"=x" he said', "a=b", "-", "=1+1", '=HYPERLINK("x")']
    path = saved(delimited([["note", "x"], *([note, 1] for note in notes)]))
    rows = list(csv.reader(io.StringIO(rewrite(path, {}).decode())))
    assert [row[0] for row in rows[1:]] == [*notes[:3], "'=1+1", '\'=HYPERLINK("x")']


@pytest.fixture(params=[".xlsx", ".parquet"])
def workbook(request, tmp_path):
    """Save a DataFrame as Excel or as Parquet."""
    pytest.importorskip("openpyxl" if request.param == ".xlsx" else "pyarrow")

    def save(frame, name="table", index=False):
        path = tmp_path / f"{name}{request.param}"
        (frame.to_excel if request.param == ".xlsx" else frame.to_parquet)(path, index=index)
        return path

    return save


def test_every_reader_takes_a_workbook(workbook):
    edges = pd.DataFrame({"from": ["007", "a, b"], "to": ["a, b", "NA"], "weight": [1.234, 2]})
    nodes = pd.DataFrame({"x": [1, np.nan, 1 / 4], "kind": ["u", "v", None]})
    nodes.index = pd.Index(["NA", "007", "a, b"], name="id")
    table = workbook(nodes, "nodes", index=True)
    graph = gsp.read_graph(workbook(edges), nodes=table)
    assert edges_of(graph) == {("NA", "a, b"): 2, ("007", "a, b"): 1.234}
    np.testing.assert_array_equal(gsp.read_signal(table, graph), nodes[["x"]])
    assert gsp.read_labels(table, graph, column="kind").to_dict() == {"NA": "u", "007": "v"}
    matrix = pd.DataFrame(ABC.adjacency.toarray(), list("abc"), list("abc"))
    assert edges_of(gsp.read_graph(workbook(matrix, index=True))) == edges_of(ABC)


@pytest.mark.parametrize("index", [False, True])
def test_a_workbook_is_rewritten_with_its_types(workbook, index):
    times = pd.date_range("2024-01-01 06:00", periods=3, freq="h")
    frame = pd.DataFrame({"time": times[:2], "id": ["007", "12"], "a": [1, 2], "b": [np.nan, 4]})
    path = workbook(frame.set_index("time") if index else frame, index=index)
    table = table_in(path)
    assert table.row(0)[:3] == ["2024-01-01 06:00:00", "007", "1"]
    added = [{0: str(times[2]), 1: "042", 2: "5"}]
    path.write_bytes(rewrite(path, {2: {3: "0.5"}, 3: {2: "2.5", 3: ""}}, added))
    table = table_in(path)
    assert table.cells[:, :2].T.tolist() == [list(map(str, times)), ["007", "12", "042"]]
    expected = [[1, 0.5], [2.5, np.nan], [5, np.nan]]
    np.testing.assert_array_equal(table.numbers([2, 3], "").values, expected)


def test_a_table_is_written_as_its_name_says(workbook):
    path = workbook(pd.DataFrame())
    write_table(pd.DataFrame({"x": [1.5, np.nan], "class": ["=red", "b"]}, ["c", "a"]), path)
    assert gsp.read_signal(path, ABC)["x"].dropna().to_dict() == {"c": 1.5}
    assert gsp.read_labels(path, ABC).to_dict() == {"a": "b", "c": "=red"}


def test_a_nul_in_parquet_shifts_no_cell(tmp_path):
    pytest.importorskip("pyarrow")
    pd.DataFrame({"id": ["a", "b"], "class": ["x\0y", "z"]}).to_parquet(tmp_path / "y.parquet")
    assert gsp.read_labels(tmp_path / "y.parquet", ABC).to_dict() == {"a": "x y", "b": "z"}


def test_a_damaged_workbook_is_named(workbook):
    path = workbook(pd.DataFrame({"from": [1], "to": [2]}))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match=r"^table\.\w+: This is not a valid"):
        gsp.read_graph(path)


def test_a_sheet_with_a_title_an_error_and_a_second_sheet(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["Roads"], [], [None, "from", "to", "weight"], [None, 1, 2, "#DIV/0!"]]:
        book.active.append(row)
    book.create_sheet("empty")
    book.create_sheet("cover", 0).append(["Survey", 2024])
    book.save(path := tmp_path / "roads.xlsx")
    with pytest.raises(ValueError, match="Line 4, column 'weight', holds '#ERROR!'"):
        gsp.read_graph(path)
    book.copy_worksheet(book["Sheet"]).title = "rail"
    book.save(path)
    with pytest.warns(UserWarning, match="and not 'rail'"):
        assert edges_of(gsp.read_graph(path, weight=None)) == {(1, 2): 1}
