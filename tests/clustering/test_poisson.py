"""Poisson learning, class shares, and the warning that the harmonic method has collapsed."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import gsp
from benchmarks import clustering
from gsp.clustering._labels._poisson import poisson_scores
from gsp.clustering._labels._shares import assign_by_quota
from tests.support import GRAPHS, assert_close, data_path, path, random_graph, seeds


def poisson(graph, labels, **options):
    return gsp.propagate_labels(graph, labels, method="poisson", **options)


def blocks(sizes, p_in, p_out, count):
    """A block model, its blocks, and so many labels from each."""
    classes = np.repeat(range(len(sizes)), sizes)
    rows = clustering.draw(classes, count, np.random.default_rng(0))
    labels = dict(zip(rows.tolist(), classes[rows].tolist(), strict=True))
    return gsp.graphs.block_model(sizes, p_in=p_in, p_out=p_out), classes, labels


@given(st.integers(5, 14), seeds, st.booleans())
def test_the_scores_solve_poissons_equation(n, seed, loops):
    graph = random_graph(n, seed, density=1, loops=loops)
    rows, indicators = np.array([3, 0, 4, 1]), np.eye(3)[[0, 1, 2, 0]]
    laplacian = gsp.laplacian(graph, normalization="none").toarray()
    expected = np.linalg.pinv(laplacian, 1e-10)[:, rows] @ (indicators - indicators.mean(axis=0))
    expected -= np.average(expected, axis=0, weights=np.diag(laplacian))
    assert_close(poisson_scores(graph, rows, indicators, 1e-10), expected, 1e-8)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # graphlearning's use of SciPy
@pytest.mark.parametrize("name", ["cora", "digits"])
def test_the_classes_are_those_of_graphlearning(name, rng):
    pytest.importorskip("graphlearning")
    if name == "cora":
        data_path(name)
    graph, classes = getattr(clustering, name)()
    for count in (1, 5, 20):
        rows = clustering.draw(classes, count, rng)
        ours = clustering.ours(graph, classes, rows)
        assert clustering.accuracy(ours, clustering.graphlearning(graph, classes, rows), rows) > 99


def test_each_component_is_decided_by_its_own_labels():
    graph = gsp.Graph(sp.block_diag([path(n).adjacency for n in (4, 3, 2, 4, 1)]))
    labels = {0: "a", 3: "b", 5: "c", 9: "c", 12: "b", 13: "a"}
    with pytest.warns(UserWarning, match="No label reaches nodes 7, 8"):
        assert poisson(graph, labels).tolist() == [*"aabbccc", None, None, *"ccbba"]


def test_labelled_nodes_keep_their_class():
    labels = {0: "a", 1: "a", 2: "b", 3: "a", 4: "a", 8: "b", 9: "b"}
    assert poisson(path(10), labels)[list(labels)].tolist() == list(labels.values())
    assert poisson(path(3), {1: "only"}).tolist() == ["only"] * 3


@pytest.mark.parametrize("factors", [True, False])
def test_outliers_take_the_class_of_the_nodes_they_hang_from(factors, forbid_factors):
    if not factors:
        forbid_factors()
    edges = [(0, 1), (1, 2), (2, 3), (2, 4), (4, 5), (5, 6), (1, 7), (2, 7)]
    graph = gsp.Graph.from_edges(edges, [1, 0.1, 1, 1e-50, 0.01, 1e-90, 1e-70, 1e-75])
    with np.errstate(all="raise"):
        assert "".join(poisson(graph, {0: "a", 3: "b"})) == "aabbbbba"


def test_a_solver_that_falls_short_says_so(forbid_factors):
    forbid_factors()
    with pytest.warns(gsp.ConvergenceWarning, match="residual of .*, not rtol=1e-18"):
        poisson(random_graph(30, density=0.5), {0: "a", 1: "b", 2: "c"}, rtol=1e-18)


@pytest.mark.parametrize("seed", range(5))
def test_quotas_get_the_assignment_with_the_highest_score(seed):
    scores = np.random.default_rng(seed).normal(size=(60, 4))
    quotas = np.array([30, 0, 21, 9])
    seats = np.repeat(range(4), quotas)
    _, best_seats = linear_sum_assignment(scores[:, seats], maximize=True)
    np.testing.assert_array_equal(assign_by_quota(scores, quotas), seats[best_seats])


@pytest.mark.parametrize("method", ["harmonic", "poisson"])
def test_shares_move_the_boundary(method):
    for shares in {"a": 0.2, "b": 0.8}, pd.Series(list("babbb")).value_counts():
        found = gsp.propagate_labels(path(10), {0: "a", 9: "b"}, method=method, shares=shares)
        assert "".join(found) == "aabbbbbbbb"


def test_shares_count_the_nodes_that_have_no_choice():
    graph = gsp.Graph(sp.block_diag([path(n).adjacency for n in (6, 4)]))
    found = poisson(graph, {0: "a", 5: "b", 6: "a"}, shares={"a": 1, "b": 1})
    assert "".join(found) == "abbbbbaaaa"


def test_shares_that_cannot_be_met_get_a_warning():
    with pytest.warns(UserWarning, match=r"got (16.7|83.3)% of the nodes, not its share of 50.0%"):
        poisson(GRAPHS["star"], {0: "a", 1: "b"}, shares={"a": 1, "b": 1})


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "Poisson"}, ValueError, "one of 'harmonic', 'poisson'"),
        ({"method": "poisson", "p": 1}, ValueError, "only to method=.harmonic"),
        ({"shares": [0.5, 0.5]}, TypeError, "by class"),
        ({"shares": {"a": 1}}, ValueError, "no number for 'b'"),
        ({"shares": {"a": 1, "b": 1, "c": 1}}, ValueError, "names 'c'"),
        ({"shares": {"a": 1, "b": -1}}, ValueError, "share of 'b' must be at least 0"),
        ({"shares": {"a": 0, "b": 0}}, ValueError, "all be zero"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        gsp.propagate_labels(path(4), {0: "a", 3: "b"}, **options)


def test_a_collapse_gets_a_warning_whose_advice_works(normalization):
    graph, classes, labels = blocks([150] * 3, 0.15, 0.01, count=1)
    with pytest.warns(UserWarning, match='collapsed onto one class.*method="poisson"'):
        collapsed = gsp.propagate_labels(graph, labels, normalization=normalization)
    assert np.mean(collapsed == classes) < 0.7
    assert np.mean(poisson(graph, labels) == classes) > 0.95


def test_a_small_class_that_is_starved_gets_the_warning():
    graph, classes, labels = blocks([360, 40], 0.25, 0.005, count=1)
    with pytest.warns(UserWarning, match="collapsed.*shares="):
        gsp.propagate_labels(graph, labels)
    assert np.mean(poisson(graph, labels, shares={0: 9, 1: 1}) == classes) > 0.99


@pytest.mark.parametrize(
    ("sizes", "p_in", "p_out", "count"),
    [([200, 200], 0.1, 0.005, 20), ([380, 20], 0.5, 0.0005, 4), ([360, 20, 20], 0.6, 0.0002, 3)],
)
def test_a_right_answer_gets_no_warning_however_uneven(sizes, p_in, p_out, count):
    graph, classes, labels = blocks(sizes, p_in, p_out, count)
    assert np.mean(gsp.propagate_labels(graph, labels) == classes) > 0.99


def test_a_class_that_is_walled_in_is_no_collapse():
    assert gsp.propagate_labels(path(100), {0: "a", 1: "b"}).tolist() == ["a"] + ["b"] * 99
    assert set(gsp.propagate_labels(path(100), {0: "a", 50: "a"})) == {"a"}
