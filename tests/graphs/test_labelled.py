"""Labelled data is aligned by its labels or refused, and never read by position."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr

import gsp
from tests.support import assert_close

NAMED = gsp.Graph.from_edges([("a", "b"), ("b", "c")], [1, 2])


def test_an_xarray_is_aligned_by_its_coordinate():
    x = xr.DataArray([[3, 30], [1, 10], [2, 20]], {"node": ["c", "a", "b"]}, ["node", "time"])
    assert_close(NAMED.signal(x), [[1, 10], [2, 20], [3, 30]])
    assert_close(NAMED.signal(x[:, 0]), [1, 2, 3])
    assert_close(NAMED.signal(x.to_dataset("time")), [[1, 10], [2, 20], [3, 30]])
    assert_close(NAMED.signal(x.drop_vars("node")), x.values)
    assert_close(gsp.eigenpairs(NAMED).filter(x[:, 0], np.ones_like), [1, 2, 3])
    assert NAMED.subgraph(x[:, 0] > 1).nodes == ("b", "c")
    assert NAMED.subgraph(x.node[:2]).nodes == ("c", "a")
    assert gsp.Graph.from_points(x, k=1).nodes == ("c", "a", "b")
    with pytest.raises(ValueError, match="Transpose it"):
        NAMED.signal(x.T)


@pytest.mark.parametrize("times", [range(3), range(7), pd.date_range("2020", periods=5)])
@pytest.mark.parametrize("nodes", [range(5), "vwxyz"])
def test_a_table_of_times_by_sensors_must_be_transposed(times, nodes, rng):
    graph = gsp.Graph(gsp.graphs.path(5).adjacency, nodes=list(nodes))
    table = pd.DataFrame(rng.random((len(times), 5)), times, list(nodes))
    with pytest.raises(ValueError, match=r"Transpose it, with x\.T"):
        gsp.inpaint(graph, table, p=2)
    assert_close(graph.signal(table.T), table.to_numpy().T)


def test_some_nodes_can_still_be_given_with_numbered_channels():
    table = pd.DataFrame([[0, 0], [4, 8]], index=[0, 4])
    assert_close(gsp.inpaint(gsp.graphs.path(5), table, p=2).signal[2], [2, 4], 1e-6)


def test_nodes_reorder_a_labelled_matrix():
    table = pd.DataFrame(NAMED.adjacency.toarray(), list("abc"), list("abc"))[["b", "c", "a"]]
    for matrix in (table, xr.DataArray(table)):
        graph = gsp.Graph(matrix, nodes=["c", "a", "b"])
        assert graph.nodes == ("c", "a", "b")
        assert nx.utils.graphs_equal(graph.to_networkx(), NAMED.to_networkx())
    with pytest.raises(ValueError, match=r"must be the labels.*to_numpy"):
        gsp.Graph(table, nodes=["x", "y", "z"])
    unlabelled = pd.DataFrame(NAMED.adjacency.toarray())
    assert gsp.Graph(unlabelled, nodes=["x", "y", "z"]).degrees.tolist() == [1, 3, 2]


def test_weights_follow_the_labels_of_their_edges():
    table = pd.DataFrame({"u": ["a", "b"], "v": ["b", "c"], "w": [1, 2]})
    graph = gsp.Graph.from_edges(table[["u", "v"]], table["w"][::-1])
    assert_close(graph.degrees, NAMED.degrees)


def test_a_weight_is_found_in_any_letter_case():
    g = nx.Graph([(0, 1, {"Weight": 2}), (1, 2, {"WEIGHT": 3, "weight": 5}), (2, 3, {})])
    assert gsp.Graph.from_networkx(g).degrees.tolist() == [2, 7, 6, 1]
    assert gsp.Graph.from_networkx(g, weight=None).degrees.tolist() == [1, 2, 2, 1]


@pytest.mark.parametrize("missing", [pd.NA, pd.NaT, None, np.nan, np.datetime64("NaT")])
def test_a_missing_end_is_no_node(missing):
    with pytest.raises(ValueError, match="cannot be a node id"):
        gsp.Graph.from_edges([("a", "b"), ("b", missing)])


def test_a_missing_end_in_a_table_or_under_a_mask_is_no_node():
    with pytest.raises(ValueError, match="cannot be a node id"):
        gsp.Graph.from_edges(pd.DataFrame({"u": [0, 1], "v": [1, None]}, dtype="Int64"))
    masked = np.ma.masked_equal([[0, 1], [1, 2]], 2)
    with pytest.raises(ValueError, match="masked entries"):
        gsp.Graph.from_edges(masked)
    with pytest.raises(ValueError, match="masked entries"):
        gsp.Graph.from_edge_index(masked, n_nodes=3, symmetrize="max")


def test_big_ids_in_unlike_columns_stay_apart():
    ids = [2**60 + 1, 2**60 + 2, 2**60 + 3]
    table = pd.DataFrame({"u": np.array(ids[:2], np.int64), "v": np.array(ids[1:], np.uint64)})
    assert gsp.Graph.from_edges(table).nodes == tuple(ids)
    table = pd.DataFrame({"u": ids[:2], "v": [0.5, 0.5]})
    assert gsp.Graph.from_edges(table).n_nodes == 3


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.uint64])
def test_ids_may_fill_their_type(dtype):
    n = min(np.iinfo(dtype).max + 1, 256)
    edges = np.column_stack([np.arange(n - 1), np.arange(1, n)]).astype(dtype)
    assert_close(gsp.Graph.from_edges(edges).degrees, gsp.graphs.path(n).degrees)


def test_masks_inside_a_list_or_a_dict_are_kept():
    rows = list(np.ma.masked_equal([[0.0, 0], [9, 1], [2, 2]], 9))
    for x in (rows, dict(enumerate(rows))):
        assert_close(gsp.inpaint(gsp.graphs.path(3), x, p=2).signal[1], [1, 1], 1e-6)
    x = [0, np.ma.masked, 2]
    assert_close(gsp.inpaint(gsp.graphs.path(3), x, p=2).signal, [0, 1, 2], 1e-6)


def test_a_dict_of_flags_is_a_mask():
    assert NAMED.subgraph({"c": True, "b": False, "a": np.True_}).nodes == ("a", "c")
    assert NAMED.subgraph({"c": "red", "b": "blue"}).nodes == ("c", "b")
    with pytest.raises(ValueError, match="no value for node 'c'"):
        NAMED.subgraph({"a": True, "b": False})


def test_label_keeps_columns_names_and_gaps():
    table = pd.DataFrame({"noon": [3, 1, np.nan], "night": [30.0, 10, 20]}, ["c", "a", "b"])
    expected = table.sort_index().rename_axis("node")
    pd.testing.assert_frame_equal(NAMED.label(table), expected)
    pd.testing.assert_frame_equal(NAMED.label(expected.values, columns=table.columns), expected)
    pd.testing.assert_series_equal(NAMED.label(table["noon"]), expected["noon"])
    assert NAMED.label(np.ma.masked_equal([1.0, 2, 3], 2)).isna().tolist() == [False, True, False]
    with pytest.raises(ValueError, match="1 names for 2 channels"):
        NAMED.label(table, columns=["noon"])


def test_a_computed_matrix_may_be_asymmetric_by_rounding():
    correlation = 0.99 ** abs(np.subtract.outer(np.arange(60), np.arange(60)))
    weights = abs(np.linalg.inv(correlation))  # most entries are nothing but rounding
    weights[5, 40] += 1e-13 * weights.max()
    assert_close(gsp.Graph(weights).adjacency.toarray(), weights, 1e-12)


def test_a_one_way_edge_is_refused_however_weak_if_it_is_all_that_a_node_has():
    with pytest.raises(ValueError, match="not symmetric"):
        gsp.Graph([[0, 1, 1e-50], [1, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    "build",
    [
        lambda n: gsp.Graph.from_edge_index([[0, 1], [1, 0]], n_nodes=n),
        lambda n: gsp.Graph.from_edges([(0, 1)], nodes=range(n)),
        lambda n: gsp.Graph(sp.coo_array((n, n))),
        lambda n: gsp.graphs.path(10).signal(sp.coo_array((10, n))),
    ],
)
def test_a_size_that_cannot_fit_is_refused_at_once(build, monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 12 * 2**30)
    with pytest.raises(MemoryError, match="would need"):
        build(10**9)


def test_a_nullable_array_keeps_its_gaps():
    x = pd.array([0, None, 2], "Int64")
    assert_close(gsp.inpaint(gsp.graphs.path(3), x, p=2).signal, [0, 1, 2], 1e-6)
