import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import gsp
from benchmarks import clustering
from tests.support import GRAPHS, assert_close, data_path, path, random_graph, seeds


def test_labels_at_p_2_are_networkxs_harmonic_function():
    g = nx.karate_club_graph()
    labels = {0: "a", 33: "b", 16: "c"}
    nx.set_node_attributes(g, labels, "label")
    expected = nx.node_classification.harmonic_function(g, max_iter=2000)
    graph = gsp.Graph.from_networkx(g)
    assert gsp.propagate_labels(graph, labels, method="harmonic").tolist() == expected


@pytest.mark.parametrize("p", [1, 1.5, 2])
def test_labels_stop_at_the_weakest_edge(p):
    graph = gsp.Graph.from_edges([(i, i + 1) for i in range(5)], [9, 1, 9, 9, 9])
    labels = gsp.propagate_labels(graph, {0: (1, 2), 5: 7, 3: None}, p=p)
    assert labels.tolist() == [(1, 2), (1, 2), 7, 7, 7, 7]


def test_nodes_that_no_label_reaches_get_none():
    with pytest.warns(UserWarning, match="reaches nodes 5, 6"):
        labels = gsp.propagate_labels(GRAPHS["disconnected"], {0: 1, 4: 2})
    assert labels.tolist() == [1, 1, 1, 2, 2, None, None]


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [({}, ValueError, "empty"), ({9: 1}, ValueError, "names 9"), (np.eye(2), TypeError, "dict")],
)
def test_bad_labels_are_refused(labels, error, message):
    with pytest.raises(error, match=message):
        gsp.propagate_labels(path(2), labels)


@pytest.mark.parametrize("form", [list, np.array, pd.Series, lambda y: np.array(y, float)])
def test_minus_one_in_a_vector_is_no_label(form):
    found = gsp.propagate_labels(path(6), form([0, -1, -1, -1, -1, 1]))
    assert found.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_unknown_in_a_vector_is_no_label(form):
    assert "".join(gsp.propagate_labels(path(4), form(["a", "unknown", "", "b"]))) == "aabb"


def test_minus_one_can_be_a_class():
    assert gsp.propagate_labels(path(4), {0: -1, 3: 1}).tolist() == [-1, -1, 1, 1]
    assert gsp.propagate_labels(path(4), [-1, None, None, 1]).tolist() == [-1, -1, 1, 1]
    labels = gsp.propagate_labels(path(7), {0: -1, 3: 0, 6: 1})
    assert labels.tolist() == [-1, -1, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("missing", [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.ma.masked])
def test_every_kind_of_missing_value_is_no_label(missing):
    labels = {0: "a", 1: missing, 2: missing, 3: "b"}
    assert gsp.propagate_labels(path(4), labels).tolist() == ["a", "a", "b", "b"]


@pytest.mark.parametrize("dtype", ["Int64", "category", object])
def test_a_series_of_any_type_may_have_gaps(dtype):
    labels = pd.Series([5, pd.NA, pd.NA, 7], dtype=dtype)
    assert gsp.propagate_labels(path(4), labels).tolist() == [5, 5, 7, 7]


def test_a_masked_array_is_read_by_row_and_a_data_array_by_id():
    xr = pytest.importorskip("xarray")
    graph = gsp.Graph.from_edges([("d", "b"), ("b", "a"), ("a", "c")], nodes=list("dbac"))
    for labels in (
        np.ma.masked_equal([5, -1, -1, 7], -1),
        xr.DataArray([5, np.nan, np.nan, 7], dims="node"),
        xr.DataArray([np.nan, np.nan, 7, 5], coords={"node": list("abcd")}),
        xr.DataArray([7, 5], coords={"node": ["c", "d"]}),
    ):
        assert gsp.propagate_labels(graph, labels).tolist() == [5, 5, 7, 7]
    with pytest.raises(ValueError, match="each of the 4 nodes, but it has 2"):
        gsp.propagate_labels(graph, np.ma.array([5, 7]))


@pytest.mark.parametrize("p", [1, 1.5, 2, 4])
def test_outliers_take_the_class_of_the_nodes_they_hang_from(p, normalization):
    edges = [(0, 1), (1, 2), (2, 3), (2, 4), (4, 5), (5, 6), (6, 7), (1, 7), (1, 8), (2, 8)]
    weights = [1, 0.1, 1, 1e-50, 1, 1e-90, 1e-200, 1e-220, 1e-70, 1e-75]
    graph = gsp.Graph.from_edges(edges, weights)
    labels = gsp.propagate_labels(graph, {0: "a", 3: "b"}, p=p, normalization=normalization)
    assert "".join(labels) == "aabbbbbba"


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
    softmax = np.exp(expected / np.sqrt(np.mean(expected**2)))
    softmax[rows] = indicators
    labels = dict(zip(rows.tolist(), "abca", strict=True))
    scores = gsp.class_scores(graph, labels, method="poisson", rtol=1e-10)
    assert_close(scores[list("abc")].to_numpy(), softmax / softmax.sum(axis=1, keepdims=True), 1e-8)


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
def test_poisson_learning_gives_outliers_the_class_they_hang_from(factors, forbid_factors):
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
def test_shares_get_the_assignment_with_the_highest_score(seed):
    graph, labels = random_graph(64, seed, density=0.3), {0: 0, 1: 1, 2: 2, 3: 3}
    scores = gsp.class_scores(graph, labels, method="harmonic").to_numpy()
    quotas = np.array([30, 0, 21, 9])
    seats = np.repeat(range(4), quotas)
    _, best_seats = linear_sum_assignment(scores[4:, seats], maximize=True)
    shares = dict(enumerate(quotas + 1))
    found = gsp.propagate_labels(graph, labels, method="harmonic", shares=shares)
    np.testing.assert_array_equal(found[4:], seats[best_seats])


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
        ({"method": "Poisson"}, ValueError, "one of 'auto', 'harmonic', 'poisson'"),
        ({"method": "poisson", "p": 1}, ValueError, "do not apply to method=.poisson"),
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


@pytest.mark.parametrize("p", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_one_label_a_class_is_enough(p, normalization):
    graph, classes, labels = blocks([150] * 3, 0.15, 0.01, count=1)
    options = {"p": p, "normalization": normalization}
    collapsed = gsp.propagate_labels(graph, labels, method="harmonic", **options)
    assert np.mean(collapsed == classes) < 0.7
    assert np.mean(gsp.propagate_labels(graph, labels, **options) == classes) > 0.95


@pytest.mark.slow
def test_one_label_a_class_is_enough_on_cora(rng):
    data_path("cora")
    graph, classes = clustering.cora()
    draws = [clustering.draw(classes, 1, rng) for _ in range(10)]
    found = [clustering.ours(graph, classes, rows, "auto") for rows in draws]
    assert np.mean(np.equal(found, classes)) > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_uneven_classes_are_not_evened_out(seed):
    classes = np.arange(900) % 30 >= 24
    labels = np.where(np.random.default_rng(seed).random(900) < 0.1, classes, -1)
    assert np.mean(gsp.propagate_labels(gsp.graphs.grid(30), labels) == classes) > 0.96


@pytest.mark.parametrize("count", [1, 20])
def test_the_scores_sum_to_one_and_the_largest_wins(count):
    graph, _, labels = blocks([60] * 3, 0.3, 0.02, count)
    scores = gsp.class_scores(graph, labels)
    assert_close(scores.sum(axis=1).to_numpy(), np.ones(180))
    assert scores.min(axis=None) == 0
    assert scores.idxmax(axis=1).tolist() == gsp.propagate_labels(graph, labels).tolist()


@pytest.mark.parametrize("method", ["harmonic", "poisson"])
def test_nodes_that_no_label_reaches_have_no_scores(method):
    with pytest.warns(UserWarning, match="reaches nodes 5, 6"):
        scores = gsp.class_scores(GRAPHS["disconnected"], {0: 1, 4: 2}, method=method)
    assert scores.isna().any(axis=1).tolist() == [False] * 5 + [True] * 2


@pytest.mark.parametrize(
    ("sizes", "p_in", "p_out", "count"),
    [([200, 200], 0.1, 0.005, 20), ([380, 20], 0.5, 0.0005, 4), ([360, 20, 20], 0.6, 0.0002, 3)],
)
def test_blocks_of_any_sizes_are_found(sizes, p_in, p_out, count):
    graph, classes, labels = blocks(sizes, p_in, p_out, count)
    assert np.mean(gsp.propagate_labels(graph, labels) == classes) > 0.99


def test_a_class_that_is_walled_in_is_no_collapse():
    assert gsp.propagate_labels(path(100), {0: "a", 1: "b"}).tolist() == ["a"] + ["b"] * 99
    assert set(gsp.propagate_labels(path(100), {0: "a", 50: "a"})) == {"a"}
