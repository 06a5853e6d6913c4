"""Attributes of nodes, to and from NetworkX."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gsp


def test_attributes_survive_a_round_trip():
    g = nx.Graph([((2, 0), "b"), ("b", 1)])
    nx.set_node_attributes(g, {(2, 0): "red", 1: "blue"}, "colour")
    nx.set_node_attributes(g, {(2, 0): 3, "b": 4, 1: 5}, "height")
    graph, attributes = gsp.Graph.from_networkx(g), gsp.graphs.node_attributes(g)
    assert graph.signal(attributes["height"]).tolist() == [3, 4, 5]
    assert dict(graph.to_networkx(attributes[::-1]).nodes(data=True)) == dict(g.nodes(data=True))


def test_arrays_go_by_row_and_become_plain_values():
    graph = gsp.Graph.from_edges([("c", "a")])
    g = graph.to_networkx({"x": np.float32([1, 2]), "class": {"a": np.int64(7)}})
    assert dict(g.nodes(data=True)) == {"c": {"x": 1}, "a": {"x": 2, "class": 7}}
    assert type(g.nodes["a"]["class"]) is int
    assert graph.to_networkx({"v": np.eye(2)}).nodes["a"] == {"v": [0, 1]}


@pytest.mark.parametrize(
    ("attributes", "error", "message"),
    [
        ({"x": [1, 2, 3]}, ValueError, "each of the 2 nodes, but it has 3"),
        ({"x": pd.Series([1, 2])}, ValueError, "names 0, which is not a node"),
        ([1, 2], TypeError, "dict or DataFrame"),
    ],
)
def test_attributes_that_do_not_fit_are_refused(attributes, error, message):
    with pytest.raises(error, match=message):
        gsp.Graph.from_edges([("c", "a")]).to_networkx(attributes)
