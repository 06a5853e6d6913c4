import math
import pickle

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import gsp
from benchmarks.multiscale import eigenvalue_errors, heavy_edge_matching, laplacian, membership
from gsp._linalg import EdgeList
from gsp.multiscale import merger_rises, merging_rounds
from tests import uneven
from tests.support import GRAPHS, assert_close, graphs, public_dataset, random_graph


@given(graphs, st.floats(0, 1))
def test_groups_are_connected_and_keep_the_variation_of_lifted_signals(graph, share):
    least = len(graph.components())
    size = least + int(share * (graph.n_nodes - least))
    coarse = gsp.coarsen(graph, size / graph.n_nodes)
    assert list(dict.fromkeys(coarse.labels.tolist())) == list(range(size))
    for group in range(size):
        assert len(graph.subgraph(coarse.labels == group).components()) == 1
    members = membership(coarse.labels).toarray()
    expected = members.T @ laplacian(graph).toarray() @ members
    np.testing.assert_allclose(laplacian(coarse.graph).toarray(), expected, atol=1e-10)
    assert_close(coarse.graph.degrees, graph.degrees @ members)
    assert (gsp.eigenpairs(coarse.graph).values >= gsp.eigenpairs(graph, size).values - 1e-10).all()


def test_the_rise_of_a_merger_is_that_of_the_dense_quadratic_form(rng):
    graph = random_graph(8, density=0.6)
    edges, weights = EdgeList.from_adjacency(graph.adjacency)
    sizes, y = rng.uniform(1, 4, 8), rng.normal(size=8)
    form = laplacian(graph).toarray() - 0.3 * np.diag(sizes)
    expected = []
    for pair in np.column_stack([edges.tail, edges.head]):
        merged = y.copy()
        merged[pair] = np.average(y[pair], weights=sizes[pair])
        expected.append(merged @ form @ merged - y @ form @ y)
    rises = merger_rises(edges, weights, sizes, np.full((8, 1), 0.3), y[:, None])
    assert_close(rises, expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["airfoil", "minnesota", "sensor"])
def test_each_low_eigenvalue_is_kept_better_than_by_heavy_edge_matching(name):
    graph = gsp.graphs.sensor(1000) if name == "sensor" else public_dataset(name).graph
    graph = graph.largest_component()
    ours = eigenvalue_errors(graph, gsp.coarsen(graph, 0.25).labels)
    theirs = eigenvalue_errors(graph, heavy_edge_matching(graph, 0.25))
    assert (ours < theirs).all()
    assert ours.mean() < theirs.mean() / 2


def test_restriction_is_the_mean_and_undoes_the_lift(rng):
    edges = [("a", "b"), ("b", "c"), ("c", "d")]
    weights = gsp.Graph.from_edges(edges, [9, 1, 9]).adjacency
    coarse = gsp.coarsen(gsp.Graph(weights, nodes=list("abcd"), coords=[0, 1, 2, 4]), 0.5, k=1)
    coarse = pickle.loads(pickle.dumps(coarse))
    assert repr(coarse) == "Coarsening(4 nodes to 2)"
    assert coarse.restrict({"d": 7, "c": 5, "b": 2, "a": 0}).tolist() == [1, 6]
    assert coarse.graph.coords.tolist() == [[0.5], [3]]
    y = rng.normal(size=(2, 3)).astype(np.float32)
    assert coarse.restrict(coarse.lift(y)).dtype == np.float32
    assert_close(coarse.restrict(coarse.lift(y)), y, 1e-7)
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        coarse.lift(np.ones(4))


@pytest.mark.parametrize(("n", "ratio", "size"), [(100, 0.07, 7), (10, 0.25, 3), (9, 1e-9, 1)])
def test_the_number_of_nodes_is_rounded_up(n, ratio, size):
    assert gsp.coarsen(gsp.graphs.path(n), ratio).graph.n_nodes == size


def test_components_stay_apart():
    with pytest.warns(UserWarning, match="4 components, .* so it keeps that many nodes, not 2"):
        assert gsp.coarsen(GRAPHS["disconnected"], 0.25).labels.tolist() == [0, 0, 0, 1, 1, 2, 3]


def test_small_components_leave_their_nodes_to_the_lowest_eigenvalues():
    blocks = [gsp.graphs.path(n).adjacency for n in [100] + 10 * [4]]
    labels = gsp.coarsen(gsp.Graph(sp.block_diag(blocks)), 0.5, k=5).labels
    assert len(set(labels[100:])) < 15


def test_a_star_takes_few_rounds():
    star = gsp.Graph.from_networkx(nx.star_graph(250))
    assert len(list(merging_rounds(star, 25, 2))) < 5 * math.log2(250)


@given(uneven.uneven_graphs)
def test_weights_may_have_any_range(graph):
    with np.errstate(all="raise"):
        coarse = gsp.coarsen(graph, 0.5)
    assert coarse.graph.n_nodes == math.ceil(graph.n_nodes / 2)
    assert len(coarse.graph.components()) == 1


@pytest.mark.parametrize("n", [0, 1])
def test_a_graph_may_have_nothing_to_merge(n):
    coarse = gsp.coarsen(gsp.Graph(np.zeros((n, n))), 0.5)
    assert coarse.lift(coarse.restrict(np.ones(n))).tolist() == [1] * n


@pytest.mark.parametrize("ratio", [0, -1, 4, np.nan])
def test_a_ratio_is_a_share(ratio):
    with pytest.raises(ValueError, match="ratio must be"):
        gsp.coarsen(gsp.graphs.path(4), ratio)
