"""Matrices in tables: which cells are labels, and whether the entries are weights."""

import numpy as np
import pytest
from scipy.spatial import distance_matrix

from gsp.io import read_graph
from tests.io.support import delimited

NAMES = list("abcdef")


@pytest.fixture(params=range(3))
def weights(request):
    upper = np.triu(np.random.default_rng(request.param).uniform(0.02, 1, (6, 6)).round(3), 1)
    return upper + upper.T


def as_text(matrix, diagonal=None, corner=None, across=NAMES, down=NAMES):
    rows = np.array(matrix, object)
    if diagonal is not None:
        np.fill_diagonal(rows, diagonal)
    if corner is None:
        return delimited(rows.tolist())
    labelled = ([label, *row] for label, row in zip(down, rows, strict=True))
    return delimited([[corner, *across], *labelled])


def assert_graph(graph, nodes, matrix):
    assert list(graph.nodes) == list(nodes)
    np.testing.assert_array_equal(graph.adjacency.toarray(), matrix)


@pytest.mark.parametrize("diagonal", ["", "NA", "NaN", 0, 1, "inf", "Inf"])
def test_a_diagonal_that_says_nothing_is_left_out(saved, weights, diagonal):
    assert_graph(read_graph(saved(as_text(weights, diagonal))), range(6), weights)
    assert_graph(read_graph(saved(as_text(weights, diagonal, ""))), NAMES, weights)


def test_the_format_keeps_a_diagonal_of_ones(saved, weights):
    graph = read_graph(saved(as_text(weights, 1)), format="adjacency")
    assert_graph(graph, range(6), weights + np.eye(6))


@pytest.mark.parametrize("corner", ["", "NaN", "NA", "id"])
@pytest.mark.parametrize("diagonal", [0, ""])
@pytest.mark.parametrize("ids", [range(1, 7), [30, 10, 25, 701, 4, 9]])
def test_numbers_as_labels(saved, weights, corner, diagonal, ids):
    assert_graph(read_graph(saved(as_text(weights, diagonal, corner, ids, ids))), ids, weights)


@pytest.mark.parametrize("corner", ["", 0])
def test_whole_numbers_that_may_be_labels_or_entries_give_a_question(saved, corner):
    ids = [1, 2, 3, 4]
    inner = np.array([[0, 9, 1, 1], [9, 0, 1, 9], [1, 1, 0, 1], [1, 9, 1, 0]])
    path = saved(as_text(inner, corner, corner, ids, ids))
    with pytest.raises(ValueError, match="header=True for labels, or header=False"):
        read_graph(path)
    assert_graph(read_graph(path, header=True), ids, inner)
    assert read_graph(path, header=False).n_nodes == 5


@pytest.mark.parametrize("format", [None, "adjacency"])
def test_matrices_as_r_writes_them(saved, weights, format):
    names = [f"V{k}" for k in range(1, 7)]
    text = as_text(weights, None, "", names, range(1, 7))
    for written in (text, text[1:].replace(",", " ")):  # write.csv and write.table
        assert_graph(read_graph(saved(written), format=format), names, weights)
    ids = range(101, 107)
    text = as_text(weights, None, "", [f"X{k}" for k in ids], ids)
    assert_graph(read_graph(saved(text), format=format), ids, weights)


@pytest.mark.parametrize("corner", [None, ""])
@pytest.mark.parametrize("unit", [0.5, 800])
def test_distances_give_a_question(saved, rng, corner, unit):
    places = unit * rng.random((6, 2))
    distances = distance_matrix(places, places).round(3)
    path = saved(as_text(distances, None, corner))
    with pytest.raises(ValueError, match=r'may hold distances.*format="adjacency"'):
        read_graph(path)
    assert read_graph(path, weight=None).n_edges == 15
    assert read_graph(path, format="adjacency").adjacency.toarray().tolist() == distances.tolist()
    kernel = np.exp(-((3 * distances / unit) ** 2)) - np.eye(6)
    assert read_graph(saved(as_text(kernel, None, corner))).n_edges == 15


@pytest.mark.parametrize("corner", [None, "", "town"])
@pytest.mark.parametrize("cell", [(2, 4), (0, 3), (3, 0)])
@pytest.mark.parametrize("text", ["#DIV/0!", "inf"])
def test_a_bad_cell_is_named(saved, weights, corner, cell, text):
    entries = weights.astype(object)
    entries[cell] = text
    line = cell[0] + (1 if corner is None else 2)
    with pytest.raises(ValueError, match=f"Line {line}, column .* holds '{text}'"):
        read_graph(saved(as_text(entries, None, corner)))
