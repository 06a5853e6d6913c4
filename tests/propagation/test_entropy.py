import numpy as np
import pytest
from hypothesis import given
from scipy.stats import entropy

import gsp
from tests.support import exponents, graphs, path, seeds


@given(graphs, exponents, seeds)
def test_it_is_the_entropy_of_each_row_of_the_aggregation_matrix(graph, p, seed):
    x = np.random.default_rng(seed).normal(size=(graph.n_nodes, 2))
    weights = gsp.message_weights(graph, x, p=p, mu=0.1)
    root = np.sqrt(np.where(graph.degrees > 0, graph.degrees, 1))
    rows = weights.alpha[:, None] * weights.M.toarray() / np.outer(root, root)
    actual = gsp.aggregation_entropy(graph, weights)
    assert actual == pytest.approx([entropy(row) if row.any() else 0 for row in rows], abs=1e-12)
    assert (actual <= np.log(np.maximum((rows > 0).sum(1), 1)) + 1e-12).all()


def test_weights_that_vanish_have_no_entropy():
    ring = gsp.graphs.ring(5)
    weights = gsp.message_weights(ring, np.ones(5), p=100, mu=1, eps=0)
    assert not weights.M.data.any()
    assert gsp.aggregation_entropy(ring, weights).tolist() == [0] * 5


def test_weights_of_another_graph_are_refused():
    with pytest.raises(ValueError, match="weights has 3 nodes, but graph 4"):
        gsp.aggregation_entropy(path(4), gsp.message_weights(path(3), [0, 1, 3], p=1, mu=1))
