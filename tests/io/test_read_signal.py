"""Tables by node: signals and labels in, results out."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsp
from gsp.io import read_graph, read_labels, read_sets, read_signal, write_table
from tests.io.support import SAVINGS
from tests.support import data_path, path

nan = np.nan
NAMED = gsp.Graph.from_edges([("Ann Lee", "Zoë"), ("007", "NA")])
ABC = gsp.Graph.from_edges([("a", "b"), ("b", "c")])
ROWS = [["NA", 4, -0.5], ["Zoë", 2000.25, ""], ["Ann Lee", 1.5, "n/a"]]
TABLES = {
    "rows": [["station", "noon", "night"], *ROWS],
    "own names": [["Ort", "noon", "night"], *ROWS],
    "headerless": ROWS,
    "ids last": [["noon", "note", "night", "who"], *([x, "ok", y, node] for node, x, y in ROWS)],
    "columns": [list(row) for row in zip(["time", "noon", "night"], *ROWS, strict=True)],
    "bare columns": [list(row) for row in zip(*ROWS, strict=True)],
}


@pytest.mark.slow
@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("table", TABLES)
def test_the_way_of_saving_does_not_matter(saved, table, saving):
    expected = pd.DataFrame(
        [[1.5, nan], [2000.25, nan], [nan, nan], [4, -0.5]],
        pd.Index(NAMED.nodes, name="node"),
        [0, 1] if table in ("headerless", "bare columns") else ["noon", "night"],
    )
    pd.testing.assert_frame_equal(
        read_signal(saved(SAVINGS[saving](TABLES[table])), NAMED), expected
    )


@pytest.mark.parametrize(
    ("graph", "text", "expected"),
    [
        (ABC, "C,3\nA ,1\nb,2", [[1], [2], [3]]),
        (ABC, "town,2020\na,1\nb,2\nc,3", [[1], [2], [3]]),
        (ABC, "# node value\na 1\nb 2", [[1], [2], [nan]]),
        (ABC, ",node,on\n0,a,True\n1,b,false\n2,c,−1", [[1], [0], [-1]]),
        (ABC, "date,hour,a,b,c\n2024-01-01,7,1,2,3", [[1], [2], [3]]),
        (ABC, "round,a,b,c\n7,1,2,3", [[1], [2], [3]]),
        (ABC, "id,x,day\na,1,2024-01-31\nb,2,2024-02-01", [[1], [2], [nan]]),
        (path(3), "2,0\n0,1\n1,1", [[1], [1], [0]]),
        (path(3), "node,value\n2.0,0\n0.0,1", [[1], [nan], [0]]),
        (path(3), "k,value\n2,0\n0,1", [[1], [nan], [0]]),
        (path(3), ",0\n0,5\n1,6\n2,7", [[5], [6], [7]]),
        (path(3), "2,1,0\n1,1,0", [[0], [1], [1]]),
        (path(2), "time,0,1\n0,5,6\n1,7,8", [[5, 7], [6, 8]]),
        (path(2), "node,0,1\n0,5,6\n1,7,8", [[5, 6], [7, 8]]),
        (path(2), ",0,1\n0,1,2\n1,3,4\n2,5,6", [[1, 3, 5], [2, 4, 6]]),
        (path(2), ",0,1,2\n0,1,2,3\n1,4,5,6", [[1, 2, 3], [4, 5, 6]]),
    ],
)
def test_tables_that_need_no_option(saved, graph, text, expected):
    np.testing.assert_array_equal(read_signal(saved(text), graph), expected)


@pytest.mark.parametrize(
    ("graph", "text", "options", "expected"),
    [
        (path(2), ",0,1\n0,5,6\n1,7,8", {"nodes_in": "rows"}, [[5, 6], [7, 8]]),
        (path(2), ",0,1\n0,5,6\n1,7,8", {"nodes_in": "columns"}, [[5, 7], [6, 8]]),
        (path(2), ",where,x\n0,1,7\n1,0,6", {"id_column": "where"}, [[6], [7]]),
        (ABC, "z,9\na,1\nb,2", {"ignore_unknown": True}, [[1], [2], [nan]]),
        (ABC, "z,a,b\n9,1,2", {"ignore_unknown": True}, [[1], [2], [nan]]),
        (ABC, "a,1\nb,?\nc,-999.0", {"missing": ["?", -999]}, [[1], [nan], [nan]]),
        (ABC, "id,x,y\na,1,5 kg\nb,2,6 kg", {"columns": "X"}, [[1], [2], [nan]]),
        (ABC, "t,a,b\nunit,K,K\nnoon,1,2", {"columns": ["noon"]}, [[1], [2], [nan]]),
        (ABC, "a;1,500\nb;2,250", {"decimal": ","}, [[1.5], [2.25], [nan]]),
        (ABC, "t,a,b\n1,1,2\nTotal,1,2", {"skipfooter": 1}, [[1], [2], [nan]]),
        (ABC, "value\n1.5\n2\n3", {"by_position": True}, [[1.5], [2], [3]]),
        (ABC, "1.5,2,3\n4,5,6", {"by_position": True}, [[1.5, 4], [2, 5], [3, 6]]),
        (path(3), "0,1\n0,1\n1,0", {"by_position": True}, [[0, 1], [0, 1], [1, 0]]),
        (path(3), "id,at,x\n0,2,5\n0,1,6", {"id_column": "at"}, [[nan] * 2, [0, 6], [0, 5]]),
    ],
)
def test_the_error_names_the_option_that_resolves_it(saved, graph, text, options, expected):
    [option] = options
    with pytest.raises(ValueError, match=rf"^file\.csv: .*\b{option}="):
        read_signal(saved(text), graph)
    np.testing.assert_array_equal(read_signal(saved(text), graph, **options), expected)


@pytest.mark.parametrize(
    ("graph", "text", "cause"),
    [
        (NAMED, "id,x\nNA,1\n7,2", "Line 3 names '7'"),
        (ABC, "id,x\na,1\nb,2\na,3", "Line 2 and line 4 both name 'a'"),
        (ABC, "town,x\na,1,5\nb,2,5", "Line 2 has 3 cells"),
        (ABC, "id x y\na 1 2\nb 3", "Line 3 has 2 cells"),
        (ABC, "id,x\na,1\nb,inf", "Line 3, column 'x', holds 'inf'"),
        (ABC, "id,x\na,red\nb,blue", "No column holds numbers"),
        (path(3), "id,x\n1,1\n2,2\n3,3", "nodes= with 1 to 3"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(saved, graph, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_signal(saved(text), graph)


@pytest.mark.slow
def test_published_tables():
    quakers = read_graph(data_path("formats/quaker-edges.csv"))
    dates = read_signal(data_path("formats/quaker-nodes.csv"), quakers)
    assert dates.loc["George Fox", ["birthdate", "deathdate"]].tolist() == [1624, 1691]

    speeds = pd.read_csv(data_path("los_loop/los_speed.csv.gz"))
    roads = read_graph(data_path("los_loop/los_adj.csv"), nodes=speeds.columns)
    np.testing.assert_allclose(read_signal(data_path("los_loop/los_speed.csv.gz"), roads), speeds.T)
    with pytest.raises(ValueError, match="header="):
        read_signal(data_path("los_loop/los_speed.csv.gz"), roads, by_position=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("who,party\nc,red\nb,\na,blue", {"a": "blue", "c": "red"}),
        ("Id,Label,sex\na,Ann,f\nb,Bo,m", {"a": "f", "b": "m"}),
        ("id,kind\na,0.5\nb,<NA>\nc,2", {"a": 0.5, "c": 2}),
        ("id,section\na,1.1\nc,1.10", {"a": "1.1", "c": "1.10"}),
        ("c,red\na,None", {"a": "None", "c": "red"}),
        ("id;kind\na;1.0\nb;NA\nc;0.0", {"a": 1, "c": 0}),
        ("Id,Label,age,Class\na,Ann,30,x\nb,Bo,40,007", {"a": "x", "b": "007"}),
    ],
)
def test_labels(saved, text, expected):
    assert list(read_labels(saved(text), ABC).items()) == list(expected.items())


def test_class_numbers_are_not_taken_for_ids(saved):
    labels = read_labels(saved("paper,label\n2,0\n1,0\n0,1"), path(3))
    assert labels.to_dict() == {0: 1, 1: 0, 2: 0}


def test_labels_among_several_columns_must_be_chosen(saved):
    table = saved("id,age,party\na,30,red")
    with pytest.raises(ValueError, match="column="):
        read_labels(table, ABC)
    assert read_labels(table, ABC, column="party").to_dict() == {"a": "red"}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,party\na,red\nb,?\nc,blue", {"missing": "?"}, {"a": "red", "c": "blue"}),
        ("id,party\na,0\nb,-1.0\nc,1", {"missing": -1}, {"a": 0, "c": 1}),
        ("id;dose\na;0,5\nc;1", {"decimal": ","}, {"a": 0.5, "c": 1}),
        ("party\nred\nNA\nblue", {"by_position": True}, {"a": "red", "c": "blue"}),
        ("z,red\na,blue", {"header": False, "ignore_unknown": True}, {"a": "blue"}),
    ],
)
def test_options_of_labels(saved, text, options, expected):
    assert read_labels(saved(text), ABC, **options).to_dict() == expected


@pytest.mark.parametrize("classes", [("left", "right"), (7, -2), (0.5, 1.5)])
def test_labels_go_straight_into_propagation(saved, classes):
    first, last = classes
    labels = read_labels(saved(f"node,class\n3,{last}\n1,\n0,{first}"), path(4))
    assert gsp.propagate_labels(path(4), labels).tolist() == [first, first, last, last]


def test_reading_by_position_points_out_ids_in_another_order(saved):
    with pytest.warns(UserWarning, match="another order"):
        read_signal(saved("id,x\nc,1\na,2\nb,3"), ABC, by_position=True)
    with pytest.warns(UserWarning, match="another order"):
        read_signal(saved("c,a,b\n1,2,3"), ABC, by_position=True)


def test_a_signal_that_cannot_fit_is_refused(saved, monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**20)
    with pytest.raises(MemoryError, match="1,000 channels"):
        read_signal(saved("time,0\n" + "noon,1\n" * 1000), path(1000))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("0 -1 2", {"a": 0, "c": 2}),
        ("0.0 -1.0 unknown", {"a": 0}),
        ("red -1 Unknown", {"a": "red"}),
        ("-1 1 unknown", {"a": -1, "b": 1}),
    ],
)
def test_minus_one_and_unknown_are_no_class(saved, cells, expected):
    rows = [f"{node},{cell}" for node, cell in zip("abc", cells.split(), strict=True)]
    assert read_labels(saved("\n".join(["id,class", *rows])), ABC).to_dict() == expected


@pytest.mark.parametrize("name", ["Unnamed: 0", "", "id", "index", "row_id", "userId"])
def test_a_column_that_numbers_the_rows_is_no_channel(saved, name):
    table = saved(f"{name},node,grid\n7,a,1\n8,b,2\n11,c,3")
    assert read_signal(table, ABC).columns.tolist() == ["grid"]
    assert read_signal(table, ABC, by_position=True, nodes_in="rows").columns.tolist() == ["grid"]
    assert read_signal(table, ABC, columns=0).iloc[:, 0].tolist() == [7, 8, 11]


def test_words_are_kept_as_categories_on_request(saved):
    table = saved("id,colour,x,note\nc,red,1,NA\na,'=blue,2,ok")
    signal = read_signal(table, ABC, categories=True)
    assert signal.dtypes.map(str).to_dict() == {
        "colour": "category",
        "x": "float64",
        "note": "category",
    }
    columns = {name: column.dropna().to_dict() for name, column in signal.items()}
    assert columns == {
        "colour": {"a": "=blue", "c": "red"},
        "x": {"a": 2, "c": 1},
        "note": {"a": "ok"},
    }
    assert read_signal(table, ABC, categories=True, columns="colour").shape == (3, 1)


def test_masks_of_a_split_go_by_position_and_integers_are_ids(tmp_path):
    graph = gsp.Graph(np.ones((4, 4)), nodes=[4, 3, 2, 1])
    np.savez(tmp_path / "split.npz", train_mask=[True, False, False, False], test_idx=[1, 2])
    train, _, test = read_sets(tmp_path / "split.npz", graph)
    assert (np.flatnonzero(train).tolist(), np.flatnonzero(test).tolist()) == ([0], [2, 3])


HOSTILE = ["=1+1", "+x", "-y", "@z", "'=q", "\t=r", "a;=b", "'plain", 'x,"y"', "# c", "a\nb", "007"]


def test_written_text_is_no_formula(tmp_path):
    write_table(pd.DataFrame({"=c": HOSTILE, "x": -1.5}, HOSTILE), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert [row[2] for row in rows] == ["x", *[-1.5] * len(HOSTILE)]
    assert not any(cell.lstrip()[0] in "=+-@" for row in rows for cell in row[:2])


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("signals") / "out.csv"


ids = st.sampled_from([*HOSTILE, "NA", "node", "Total", "ë", "1.50", "7", (0, 1), -3, 2**70])


@pytest.mark.slow
@given(nodes=st.lists(ids, min_size=1, unique=True), seed=st.integers(0, 99))
def test_a_written_table_reads_back_exactly(scratch, nodes, seed):
    graph = gsp.Graph(np.zeros((len(nodes),) * 2), nodes=nodes)
    values = np.random.default_rng(seed).normal(size=(len(nodes), 2))
    values[0, 0] = nan
    table = graph.label(values).set_axis(["-x", "y"], axis="columns")
    write_table(table.iloc[::-1].assign(kind="=red"), scratch)
    pd.testing.assert_frame_equal(read_signal(scratch, graph), table, check_exact=True)
    assert read_labels(scratch, graph, column="kind").to_dict() == dict.fromkeys(nodes, "=red")
