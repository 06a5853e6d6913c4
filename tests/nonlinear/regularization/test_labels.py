import networkx as nx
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
