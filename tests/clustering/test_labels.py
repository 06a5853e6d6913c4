import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gsp
from tests.support import GRAPHS, path


def test_labels_at_p_2_are_networkxs_harmonic_function():
    g = nx.karate_club_graph()
    labels = {0: "a", 33: "b", 16: "c"}
    nx.set_node_attributes(g, labels, "label")
    expected = nx.node_classification.harmonic_function(g, max_iter=2000)
    graph = gsp.Graph.from_networkx(g)
    assert gsp.propagate_labels(graph, labels).tolist() == expected
    assert gsp.propagate_labels(graph, pd.Series(labels).reindex(range(34))).tolist() == expected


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
    [({}, ValueError, "empty"), ({9: 1}, ValueError, "names 9"), ([0, 1], TypeError, "dict")],
)
def test_bad_labels_are_refused(labels, error, message):
    with pytest.raises(error, match=message):
        gsp.propagate_labels(path(2), labels)


def test_minus_one_for_no_label_gets_a_warning_whose_advice_works():
    labels = pd.Series([0, -1, -1, -1, -1, 1])
    for given in labels, labels.astype(float), labels.to_dict(), labels.drop(2):
        with pytest.warns(UserWarning, match="the class -1 to [34] nodes"):
            gsp.propagate_labels(path(6), given)
    assert gsp.propagate_labels(path(6), labels[labels != -1]).tolist() == [0, 0, 0, 1, 1, 1]


def test_minus_one_can_be_a_class():
    assert gsp.propagate_labels(path(4), {0: -1, 3: 1}).tolist() == [-1, -1, 1, 1]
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
