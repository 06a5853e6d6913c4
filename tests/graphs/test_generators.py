import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import gsp
from gsp import graphs
from tests import support
from tests.support import assert_close


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (graphs.path(1), nx.path_graph(1)),
        (graphs.path(6), nx.path_graph(6)),
        (graphs.ring(3), nx.cycle_graph(3)),
        (graphs.ring(7), nx.cycle_graph(7)),
        (graphs.grid(3, 5), nx.grid_2d_graph(3, 5)),
        (graphs.grid(4), nx.grid_2d_graph(4, 4)),
    ],
)
def test_lattices_agree_with_networkx_and_have_equally_long_edges(graph, expected):
    np.testing.assert_array_equal(graph.adjacency.toarray(), nx.to_numpy_array(expected))
    tails, heads = graph.adjacency.nonzero()
    lengths = np.linalg.norm(graph.coords[tails] - graph.coords[heads], axis=1)
    np.testing.assert_allclose(lengths, lengths.max(initial=0))
    assert np.unique(graph.coords, axis=0).shape == (graph.n_nodes, 2)


def test_sensors_are_joined_to_their_nearest_neighbours():
    graph = graphs.sensor(50, k=4)
    distances = np.linalg.norm(graph.coords[:, None] - graph.coords, axis=2)
    ranks = distances.argsort().argsort()
    near = (ranks > 0) & (ranks <= 4)
    np.testing.assert_array_equal(graph.adjacency.toarray() > 0, near | near.T)


def test_a_block_model_has_the_asked_densities():
    sizes = np.array([200, 300, 400])
    graph = graphs.block_model(sizes, p_in=0.3, p_out=0.05)
    members = np.repeat(np.eye(3), sizes, axis=0)
    densities = members.T @ graph.adjacency @ members / (np.outer(sizes, sizes) - np.diag(sizes))
    np.testing.assert_allclose(densities, 0.05 + 0.25 * np.eye(3), rtol=0.06)
    assert not graph.adjacency.diagonal().any()
    assert graph.coords.shape == (900, 2)


def test_a_sparse_block_model_does_not_visit_every_pair():
    graph = graphs.block_model([100_000, 100_000], p_in=1e-5, p_out=1e-6)
    assert graph.n_edges == pytest.approx(110_000, rel=0.02)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: graphs.sensor(30, rng=rng),
        lambda rng: graphs.block_model([9, 9], p_in=0.5, p_out=0.2, rng=rng),
    ],
)
def test_a_seed_fixes_the_graph(make):
    a, b, c = (make(seed).adjacency.toarray().tolist() for seed in (1, 1, 2))
    assert a == b != c


def test_bad_sizes_are_named():
    with pytest.raises(ValueError, match="n must be at least 3"):
        graphs.ring(2)
    with pytest.raises(ValueError, match="sizes must list"):
        graphs.block_model(10, p_in=0.5, p_out=0.1)
    with pytest.raises(MemoryError, match="smaller graph"):
        graphs.grid(10**7)


@pytest.mark.parametrize(
    ("kind", "theirs"),
    [
        ("cartesian", nx.cartesian_product),
        ("kronecker", nx.tensor_product),
        ("strong", nx.strong_product),
    ],
)
def test_products_agree_with_networkx(kind, theirs):
    a, b = nx.star_graph("hxyz"), nx.cycle_graph(5)
    ours = graphs.product(*map(gsp.Graph.from_networkx, (a, b)), kind=kind)
    assert_close(ours.adjacency.toarray(), nx.to_numpy_array(theirs(a, b), ours.nodes))


@given(support.graphs, support.graphs)
def test_the_cartesian_laplacian_acts_on_each_axis_of_a_table(a, b):
    table = np.random.default_rng(0).normal(size=(a.n_nodes, b.n_nodes))
    of_a, of_b, joint = (
        gsp.laplacian(g, normalization="none") for g in (a, b, graphs.product(a, b))
    )
    assert_close(joint @ table.ravel(), (of_a @ table + table @ of_b).ravel())


def test_a_product_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="smaller graph"):
        graphs.product(graphs.path(200_000), graphs.path(200_000))
