"""Large tables are split and read all at once. The csv module and `float` say what is right."""

import random
import warnings
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsp
from gsp.io._delimited import read_table
from gsp.io._table import Dialect
from gsp.io.cells import Cells, split_regular
from tests.io.fuzz import DIALECTS, damaged
from tests.io.support import SAVINGS
from tests.support import seeds

IDS = [range(9), ["a", "Bob", "x y", "Zoë", "a,b", "007", "a long name, of several words"]]
WEIGHTS = [[1, 2, 30], [0.5, 1 / 3, 1e-30, 2], [1.234, 2.345]]


def cells_of(*texts):
    return Cells.of(np.array(texts, object))


def outcome(path, **options):
    """All that reading a file gives, as a table and as a graph."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            dialect = Dialect(**options)
            table = read_table(path.read_text(), dialect, lambda _: False)
            graph = gsp.read_graph(path, symmetrize="max", **options)
        except ValueError as error:
            return str(error)
    cells = table.cells.tolist(), table.lines.tolist(), table.columns.tolist()
    return cells, graph.nodes, graph.adjacency.toarray().tolist(), [str(w.message) for w in caught]


@pytest.mark.slow
@pytest.mark.parametrize("saving", SAVINGS)
def test_a_table_reads_the_same_all_at_once_as_line_by_line(saving, saved):
    rng = random.Random(saving)
    for trial in range(12):
        ids, weights = rng.choice(IDS), rng.choice(WEIGHTS)
        rows = [[*rng.choices(ids, k=2), rng.choice(weights)] for _ in range(20)]
        text = SAVINGS[saving]([["source", "target", "weight"], *rows])
        half = len(text) // 2
        path = saved(text[:half] + damaged(text[half:], rng) if trial > 2 else text)
        options = rng.choice(DIALECTS)
        with patch("gsp.io._delimited._HEAD", 6):
            by_line = outcome(path, **options)
            with patch("gsp.io._delimited._MANY_ROWS", 2), patch("gsp.io._numbers._MANY_CELLS", 0):
                assert outcome(path, **options) == by_line


@pytest.mark.parametrize(
    ("text", "sep"),
    [('1,2\n\n" x,y ", z \n,\n', ","), ('1\t 2\n \n"x,y"  z', " "), ("1\t2\n\nx,y\tz", "\t")],
)
def test_usual_text_is_regular(text, sep):
    cells, lines = split_regular(text, sep, cells_of(["a", "b"]))
    assert cells.texts().tolist() == [["a", "b"], ["1", "2"], ["x,y", "z"]]
    assert lines.tolist() == [0, 2]


@settings(max_examples=30)
@given(st.lists(st.text("abé 1", max_size=3) | st.text("a", max_size=70), min_size=1))
def test_cells_are_grouped_and_compared_as_strings_are(texts):
    known = cells_of(*texts)
    cells = Cells(known.data, known.starts, known.lengths)
    codes, distinct = cells.distinct()
    assert list(distinct) == list(dict.fromkeys(texts))
    assert list(distinct[codes]) == list(cells.texts()) == texts
    assert list(cells.are(texts[0])) == [text == texts[0] for text in texts]


@pytest.mark.slow
@settings(max_examples=10)
@given(seeds)
def test_numerals_are_rounded_as_python_rounds_them(seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=2000) * 10.0 ** rng.integers(-8, 20, 2000)).tolist()
    midpoints = [(Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2 for x in values]
    texts = [format(x, form) for x in values for form in ("", ".18e", ".6f", ".25f", "+.3E")]
    texts += [format(x, form) for x in midpoints for form in (".17e", ".18e", "f")]
    texts += ["-0", ".5", "5.", "007", "9007199254740993", "9" * 19, "5e-324", "0e" + "9" * 30]
    expected = np.array([float(text) for text in texts])
    assert cells_of(*texts).plain_numbers(".").tobytes() == expected.tobytes()
    with_commas = cells_of(*(text.replace(".", ",") for text in texts))
    assert with_commas.plain_numbers(",").tobytes() == expected.tobytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", ["-", ".", "e5", "1e", "1e+", "1.2.3", "1,5", "nan", "1e999", "1 0"]
)
def test_other_text_is_no_plain_number(text):
    assert cells_of("1", text).plain_numbers(".") is None


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "station_"])
def test_a_large_file_gives_the_graph_of_its_edges(prefix, tmp_path, rng):
    edges = pd.DataFrame(np.sort(rng.integers(2000, size=(110_000, 2))), columns=["from", "to"])
    edges = prefix + edges.astype(str) if prefix else edges
    weights = rng.random(len(edges))
    edges.assign(weight=weights).to_csv(tmp_path / "edges.csv", index=False)
    for weight, expected in ("auto", weights), (None, None):
        graph = gsp.read_graph(tmp_path / "edges.csv", weight=weight)
        reference = gsp.Graph.from_edges(edges, expected)
        assert graph.nodes == reference.nodes
        assert abs(graph.adjacency - reference.adjacency).max() < 1e-14
