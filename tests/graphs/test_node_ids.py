import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given

import gsp
from tests.support import assert_close, graphs

CAB = gsp.Graph.from_networkx(nx.Graph([("c", "a"), ("a", "b")]))
VALUES = {"a": 1, "b": 2, "c": 4}


@pytest.mark.parametrize("form", [dict, pd.Series, lambda v: pd.Series(v, dtype="Int64")])
def test_a_result_can_be_read_by_id(form):
    result = gsp.p_laplacian(CAB, form(VALUES), p=2, normalization="none")
    assert CAB.label(result).to_dict() == {"a": -4, "b": 1, "c": 3}
    assert set(CAB.to_networkx()) == set(VALUES)


def test_a_table_round_trips():
    table = pd.DataFrame({0: VALUES, 1: {"c": 0, "b": 5, "a": 6}}, dtype=np.float32)
    x = CAB.signal(table)
    assert x.dtype == np.float32
    assert_close(x, [[4, 0], [1, 6], [2, 5]])
    assert CAB.label(x).to_dict() == table.to_dict()


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, np.longdouble, object])
def test_other_real_types_become_float64(dtype):
    assert CAB.signal(np.ones(3, dtype)).dtype == np.float64


def test_a_signal_is_a_dense_copy():
    x = np.ones(3)
    assert not np.shares_memory(CAB.signal(x), x)
    assert_close(CAB.signal(sp.dok_array(np.eye(3))), np.eye(3))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2], r"one row per node.*\(2,\)"),
        (np.ones((2, 3)), "Transpose"),
        (np.ones((3, 1, 1)), "one row per node"),
        (1.0, "one row per node"),
        ([1, np.nan, 2], "nan at node 'a'"),
        ([[1, 1], [1, 1], [1, np.inf]], "inf at node 'b'"),
        (np.ma.masked_equal([1, 2, 3], 3), "nan at node 'b'"),
        (pd.Series({**VALUES, "b": None}, dtype="Int64"), "nan at node 'b'"),
        ({**VALUES, "z": 0}, "'z', which is not a node"),
        ({"a": 1, "b": 2}, "no value for node 'c'"),
        (pd.Series([1, 2, 3, 4], list("abca")), "more than one value for node 'a'"),
        ([1j, 0, 0], "complex"),
        (["1", "2", "3"], "real numbers"),
        ([[1], [2, 3], [4]], "rectangular"),
    ],
)
def test_a_bad_signal_is_refused_with_its_cause(values, message):
    with pytest.raises((ValueError, TypeError), match=message):
        CAB.signal(values)


@given(graphs)
def test_components_agree_with_networkx(graph):
    g, components = graph.to_networkx(), graph.components()
    expected = sorted(nx.connected_components(g), key=len, reverse=True)
    assert [set(component.nodes) for component in components] == expected
    assert set(graph.largest_component().nodes) == expected[0]
    for component in components:
        assert_close(component.adjacency.toarray(), nx.to_numpy_array(g, list(component.nodes)))


def test_a_subgraph_keeps_ids_weights_and_coords():
    graph = gsp.Graph([[0, 2, 0], [2, 0, 3], [0, 3, 0]], nodes=list("abc"), coords=[1, 2, 3])
    part = graph.subgraph(["c", "b"])
    assert_close(part.adjacency.toarray(), [[0, 3], [3, 0]])
    assert_close(part.coords, [[3], [2]])
    assert graph.subgraph(np.array([True, False, True])).nodes == ("a", "c")
    with pytest.raises(ValueError, match="'z', which is not a node"):
        graph.subgraph(["z"])
    with pytest.raises(ValueError, match="repeated"):
        graph.subgraph(["a", "a"])


def test_a_negative_id_does_not_count_from_the_end(karate):
    with pytest.raises(ValueError, match="-1, which is not a node"):
        karate.impulse(-1)
