import networkx as nx
import numpy as np
import scipy.linalg
from hypothesis import given

import gsp
from gsp.calculus import incidence
from tests import dense
from tests.support import assert_close, exponents, graphs, normalizations


def spectrum(graph, normalization):
    return np.linalg.eigvalsh(gsp.laplacian(graph, normalization=normalization).toarray())


@given(graphs)
def test_laplacians_agree_with_networkx(graph):
    g = graph.to_networkx()
    for normalization, theirs in [
        ("none", nx.laplacian_matrix(g)),
        ("symmetric", nx.normalized_laplacian_matrix(g)),
    ]:
        ours = gsp.laplacian(graph, normalization=normalization).toarray()
        np.testing.assert_allclose(ours, theirs.toarray(), atol=1e-12)
        np.testing.assert_array_equal(ours, ours.T)


def test_the_laplacian_is_the_p_laplacian_at_2(graph, normalization):
    expected = gsp.p_laplacian(graph, np.eye(graph.n_nodes), p=2, normalization=normalization)
    assert_close(gsp.laplacian(graph, normalization=normalization).toarray(), expected)


def test_affinity_and_laplacian_add_to_the_identity(graph):
    total = gsp.affinity(graph) + gsp.laplacian(graph)
    assert_close(total.toarray(), np.diag(graph.degrees > 0).astype(float))


@given(graphs, exponents, normalizations)
def test_the_incidence_matrix_gives_the_variation(graph, p, normalization):
    x = np.sin(np.arange(graph.n_nodes))
    total = (abs(incidence(graph, normalization, p) @ x) ** p).sum()
    assert_close(total, dense.variation(graph, x, p, normalization), 1e-11)


def test_a_self_loop_counts_once_in_the_degree():
    graph = gsp.Graph([[3, 1], [1, 0]])
    assert_close(spectrum(graph, "none"), [0, 2])
    assert_close(spectrum(graph, "symmetric"), [0, 1.25])


def test_an_isolated_node_has_a_zero_row():
    graph = gsp.Graph.from_edges([(0, 1)], nodes=range(3))
    assert_close(spectrum(graph, "symmetric"), [0, 0, 2])
    assert_close(scipy.linalg.expm(-gsp.laplacian(graph).toarray())[2], [0, 0, 1])
