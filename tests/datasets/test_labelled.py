"""Labelled data goes by its labels, and a gap is never read as a value."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import gsp
from gsp.datasets import GraphDataset, NodeDataset, Split, aligned_split, homophily, split

GRAPH = gsp.Graph.from_edges([("c", "a"), ("a", "d"), ("d", "b")])
NODES = ["c", "a", "d", "b"]
SETS = pd.DataFrame(
    {"train": [1, 1, 0, 0], "validation": [0, 0, 1, 0], "test": [0, 0, 0, 1]}, NODES
)

orders = st.permutations(NODES)
containers = st.sampled_from([pd.Series, pd.Series.to_dict, xr.DataArray, pd.Series.convert_dtypes])


def masks(chosen):
    return np.column_stack([chosen.train, chosen.validation, chosen.test]).astype(int).tolist()


@pytest.mark.parametrize(
    "labels",
    [
        [0, -1, 1, 2],
        [0, None, 1, 2],
        [0, np.nan, 1, 2],
        [0, pd.NA, 1, 2],
        [0, np.ma.masked, 1, 2],
        np.ma.array([0, 7, 1, 2], mask=[0, 1, 0, 0]),
        np.array([0, pd.NA, 1, 2], object),
        pd.array([0, None, 1, 2], "Int64"),
        pd.Categorical([0, None, 1, 2]),
        {"b": 2, "d": 1, "c": 0},
        {"b": 2, "d": 1, "c": 0, "a": pd.NA},
        pd.Series([None, 2, 0, 1], list("abcd"), "UInt8"),
        pd.Series([pd.NA, 2, 0, 1], list("abcd"), object),
        pd.Series([None, 2, 0, 1], list("abcd"), "category"),
        xr.DataArray([np.nan, 2, 0, 1], {"node": list("abcd")}),
    ],
)
def test_every_way_to_write_an_unknown_label_means_the_same(labels):
    data = NodeDataset(GRAPH, None, labels)
    assert data.labels.tolist() == [0, -1, 1, 2]
    assert split(data, "random").train.tolist() == [True, False, True, True]


@given(orders, containers)
def test_features_labels_and_homophily_go_by_id(order, container):
    labels = pd.Series([0, 0, 1, 1], NODES)
    given = container(labels[order])
    data = NodeDataset(GRAPH, given, given)
    assert data.features[:, 0].tolist() == data.labels.tolist() == [0, 0, 1, 1]
    assert homophily(GRAPH, given) == 0.75


@pytest.mark.parametrize("seed", range(3))
def test_whole_numbers_are_classes_or_quantities_by_how_they_are_spread(seed):
    rng = np.random.default_rng(seed)

    def dataset(labels, n_nodes=None):
        n_nodes = n_nodes or len(labels)
        labels = np.pad(labels, (0, n_nodes - len(labels)), constant_values=-1)
        return NodeDataset(gsp.graphs.path(n_nodes), np.ones((n_nodes, 1)), labels)

    prices, ages = rng.integers(1000, 50_000, 50), rng.integers(18, 80, 2000)
    for quantities in (prices, prices[:8], ages, 50 * ages, rng.permutation(50)):
        assert dataset(quantities).n_classes == 0
        np.testing.assert_array_equal(dataset(quantities).labels, quantities)
    assert np.isnan(dataset(prices, n_nodes=60).labels[50:]).all()

    assert dataset(rng.permutation(2000) % 172).n_classes == 172
    assert dataset(rng.permutation(40), n_nodes=500).n_classes == 40  # one label a class
    assert dataset(rng.choice([100, 200, 300], 50)).n_targets == 0
    assert dataset([0, 6], n_nodes=9).n_classes == 7


def test_minus_one_is_no_label_unless_the_labels_are_signs():
    assert NodeDataset(GRAPH, None, [-1, -1, 1, 1]).labels.tolist() == [0, 0, 1, 1]
    assert NodeDataset(GRAPH, None, [-1, None, 1, 1]).labels.tolist() == [0, -1, 1, 1]
    assert NodeDataset(GRAPH, None, [-1, "unknown", 0, 1]).labels.tolist() == [-1, -1, 0, 1]
    assert NodeDataset(GRAPH, None, {"c": 1}).labels.tolist() == [1, -1, -1, -1]


@given(orders, orders, orders, containers)
def test_a_splits_masks_are_matched_with_each_other_and_with_the_graph(a, b, c, container):
    given = Split(*map(container, [SETS.train[a], SETS.validation[b], SETS.test[c]]))
    assert masks(given) == SETS.loc[a].to_numpy().tolist()
    assert masks(aligned_split(given, GRAPH)) == SETS.to_numpy().tolist()
    data = NodeDataset(GRAPH, None, None, splits=[given])
    assert masks(split(data, "public")) == SETS.to_numpy().tolist()


def test_pandas_default_index_counts_as_positions():
    numbered = Split(*(column for _, column in SETS.reset_index(drop=True).items()))
    assert masks(aligned_split(numbered, GRAPH)) == SETS.to_numpy().tolist()
    backwards = Split(*(column for _, column in SETS.reset_index(drop=True)[::-1].items()))
    assert masks(aligned_split(backwards, gsp.graphs.path(4))) == SETS.to_numpy().tolist()


def test_graphs_get_their_own_features_and_targets():
    graphs = pd.Series({"edge": gsp.graphs.path(2), "ring": gsp.graphs.ring(3)})
    features = {
        "ring": pd.DataFrame({"charge": [5, 4, 3], "element": [8, 7, 6]}, [2, 1, 0], dtype="Int64"),
        "edge": pd.DataFrame({"element": [1, 2], "charge": [0, 0]}),
    }
    targets = pd.DataFrame({"u": [2, 1], "v": [None, 10]}, ["ring", "edge"], dtype="Int64")
    data = GraphDataset(graphs, features, targets)
    assert [x.tolist() for x in data.features] == [[[1, 0], [2, 0]], [[6, 3], [7, 4], [8, 5]]]
    assert (data.n_node_types, data.target_names) == (9, ("u", "v"))
    np.testing.assert_array_equal(data.targets, [[1, 10], [2, np.nan]])
    renamed = GraphDataset(graphs, features, targets, target_names=("v", "u"))
    np.testing.assert_array_equal(renamed.targets, data.targets[:, ::-1])


EDGE = gsp.graphs.path(2)
MASKED = np.ma.array([1, 0], mask=[0, 1])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Split(MASKED, [0, 1], [0, 0]), "train must be a mask.* missing"),
        (lambda: Split([1, 0], [0, pd.NA], [0, 0]), "validation must be a mask.* missing"),
        (
            lambda: Split([1, 0], [0, 0], pd.Series([0, None], dtype="boolean")),
            "test must be a mask.* missing",
        ),
        (lambda: Split({"a": 1}, {"b": 0}, [0]), "validation must have the labels of train"),
        (lambda: aligned_split(Split({"x": 1, "y": 0}, [0, 1], [0, 0]), EDGE), "graph's nodes"),
        (lambda: NodeDataset(GRAPH, None, pd.Series([*"xyxy"], NODES)), "factorize"),
        (lambda: NodeDataset(GRAPH, None, SETS), "have 3 columns"),
        (lambda: NodeDataset(EDGE, None, [2**60 + 1, 2**60 + 2]), "class numbers"),
        (lambda: GraphDataset({"a": EDGE}, [[0, 1]], {"b": 1}), "targets must have the labels"),
        (lambda: GraphDataset([EDGE], [[0, 1]], [1], edge_types=[MASKED]), "must hold 2 integers"),
    ],
)
def test_what_cannot_be_matched_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
