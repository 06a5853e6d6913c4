"""The options that an error suggests give the right result when they are passed."""

import argparse
import shlex

import numpy as np
import pandas as pd
import pytest

import gsp
from gsp._util.errors import Option, OptionError
from gsp.cli._reading import GRAPH, LABELS, SIGNAL
from gsp.io import read_graph, read_labels, read_signal
from tests.io.support import edges_of
from tests.support import data_path, path

ABC = gsp.Graph.from_edges([("a", "b"), ("b", "c")])
NAMED = {("a", "b"): 1, ("b", "c"): 1}
PATH = {(1, 2): 1, (2, 3): 1}
WEIGHTED = {(1, 2): 0.5, (2, 3): 2}


def advised(reader, *data):
    """The options of the error that reading gives."""
    with pytest.raises(OptionError) as caught:
        reader(*data)
    return caught.value.options


def as_flags(flags, options):
    """Options as they arrive when their spelling is typed on a command line."""
    parser = argparse.ArgumentParser()
    for group in (GRAPH, SIGNAL, LABELS):
        group.add_to(parser)
    return flags.given(parser.parse_args(shlex.split(" ".join(map(flags.spell, options)))))


# The second item picks the suggestions that apply, by their places in the message.
@pytest.mark.parametrize(
    ("text", "chosen", "expected"),
    [
        ("a pp b\nb pp c", [0], NAMED),
        ("a\tpp\tb\nb\tpd\tc", [0], NAMED),
        ("1 pp 2\n2 pp 3", [0], PATH),
        ("u i x\nu j y", [1, 2], {("u", "i"): 1, ("u", "j"): 1}),
        ("a b c\nb c d\nc d e", [3], dict.fromkeys(zip("aabbcc", "bccdde", strict=True), 1)),
        ("My own network\na b\nb c", [0], NAMED),
        ("# note\nMy own network\nof three towns\na b\nb c", [0], NAMED),
        ("3 3 2\n1 2 0.5\n2 3 2", [0], WEIGHTED),
        ("3 3 2\n1 3 0.5\n2 3 2", [1], {(3, 3): 2, (1, 3): 0.5, (2, 3): 2}),
        ("1,2,0.5\n2,3,2\nTotal,,2.5\n,,\n# end\n", [0], WEIGHTED),
        ("from,to,km per day\n1,2,0.5\n2,3,2", [0], WEIGHTED),
        ("from,to,km\n1,2,0.5\n2,3,2", [1], PATH),
        ("1,2,0.5,7\n2,3,2,7", [0], WEIGHTED),
        ("1 2 -1\n2 3 1", [0], PATH),
        ("1 2 {'weight': 0.5}\n2 1 {'weight': 0.1}\n2 3 {'weight': 2}", [0], WEIGHTED),
        ("# note\n1 2 {'weight': 0.5}\n2 3 {'weight': 2}", [0, 1], WEIGHTED),
        ("1 2 {'weight': nan}\n2 3 {}", [0], PATH),
        ("1;2;1,500\n2;3;2,000", [1], {(1, 2): 1.5, (2, 3): 2}),
        ("person,friend\na,b\nb,c", [0], NAMED),
        ("p sp 3 2\na 1 2 0.5\na 2 3 2", [0], WEIGHTED),
        ("ë,b".encode("cp1252"), [0], {("ë", "b"): 1}),
        ("ë\tb".encode("utf-16"), [1], {("ë", "b"): 1}),
    ],
)
def test_following_the_advice_gives_the_graph(saved, text, chosen, expected):
    file = saved(text, "graph.txt")
    options = [advised(read_graph, file)[k] for k in chosen]
    assert edges_of(read_graph(file, **dict(options))) == expected
    assert edges_of(read_graph(file, **as_flags(GRAPH, options))) == expected


def test_an_edge_list_named_mtx(saved):
    file = saved("1 2\n2 3", "graph.mtx")
    assert edges_of(read_graph(file, **dict(advised(read_graph, file)))) == PATH


def test_positions_that_are_typed_do_not_name_a_header(saved):
    options = as_flags(GRAPH, [Option("source", 1), Option("target", 2)])
    assert edges_of(read_graph(saved("0.5,1,2\n2,2,3"), **options)) == WEIGHTED
    options = as_flags(SIGNAL, [Option("id_column", 1)])
    assert read_signal(saved("1,0\n5,1"), path(2), **options)[0].tolist() == [1, 5]


def test_a_table_of_nodes_suggests_no_option_of_the_graph_file(saved):
    nodes = saved("id,x\na,1\nb,2,3", "nodes.csv")
    assert advised(lambda: read_graph(saved("a,b"), nodes=nodes)) == [Option("nodes")]


@pytest.mark.parametrize(
    ("text", "chosen", "expected"),
    [
        ("701,702,703\n1,2.5,9\n0.5,1,7", [0, 1], [[1, 0.5], [2.5, 1], [9, 7]]),
        ("701,702,703\n1,5,9\n1,6,7", [0, 1], [[1, 1], [5, 6], [9, 7]]),
        ("time,701,702,703\nnoon,4.5,5,9", [0, 1], [[4.5], [5], [9]]),
        ("x,y,z\n4.5,5,9", [0], [[4.5], [5], [9]]),
        ("7\n2.5\n1", [0], [[7], [2.5], [1]]),
        ("id,x\n0,4\n1,5\n2,6\n9,7", [0], [[4], [5], [6]]),
    ],
)
def test_following_the_advice_gives_the_signal(saved, text, chosen, expected):
    file = saved(text)
    options = [advised(read_signal, file, path(3))[k] for k in chosen]
    for given in (dict(options), as_flags(SIGNAL, options)):
        np.testing.assert_array_equal(read_signal(file, path(3), **given), expected)


@pytest.mark.parametrize("text", ["red\nNA\nblue", "id,k\na,red\nc,blue\nz,red"])
def test_following_the_advice_gives_the_labels(saved, text):
    file = saved(text)
    options = advised(read_labels, file, ABC)[:1]
    for given in (dict(options), as_flags(LABELS, options)):
        assert read_labels(file, ABC, **given).to_dict() == {"a": "red", "c": "blue"}


@pytest.mark.slow
def test_the_speeds_of_los_angeles_on_its_bare_matrix():
    file = data_path("los_loop/los_speed.csv.gz")
    roads = read_graph(data_path("los_loop/los_adj.csv"))
    options = dict(
        option for option in advised(read_signal, file, roads) if option.value is not ...
    )
    np.testing.assert_allclose(read_signal(file, roads, **options), pd.read_csv(file).T)


def test_a_cell_that_looks_like_an_option_is_cited_as_it_is(saved):
    with pytest.raises(ValueError, match=r"holds 'sep=x'.* --weight none "):
        GRAPH.read(read_graph, argparse.Namespace(), saved("from,to,weight\na,b,sep=x"))
