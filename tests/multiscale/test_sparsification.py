import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import gsp
from benchmarks.multiscale import generalised_eigenvalues
from gsp._linalg import EdgeList
from gsp.multiscale import GroundedLaplacian
from tests.support import random_graph, seeds

POINTS = np.random.default_rng(0).random((250, 2))
DENSE = {
    "complete": lambda: gsp.Graph(1 - np.eye(150)),
    "blocks": lambda: gsp.graphs.block_model([100, 100], p_in=0.6, p_out=0.001),
    "kernel": lambda: gsp.Graph.from_points(POINTS, radius=2, sigma=0.1),
    "weighted": lambda: random_graph(150, density=0.9, decades=12),
}


def assert_within(sparse, graph, rtol):
    assert abs(generalised_eigenvalues(sparse, graph) - 1).max() <= rtol
    assert not (sparse.adjacency.sign() > graph.adjacency.sign()).nnz


@pytest.mark.slow
@pytest.mark.parametrize("rtol", [0.3, 0.7])
@pytest.mark.parametrize("name", DENSE)
def test_most_edges_go_and_every_eigenvalue_stays(name, rtol):
    graph = DENSE[name]()
    sparse = gsp.sparsify(graph, rtol=rtol)
    assert_within(sparse, graph, rtol)
    assert 2 * sparse.n_edges / graph.n_nodes < 5 / rtol**2
    assert sparse.n_edges < 0.6 * graph.n_edges


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:sparsify could remove only")
@settings(max_examples=25)
@given(st.integers(2, 40), seeds, st.floats(0, 8), st.floats(0.01, 0.99))
def test_the_bounds_hold_on_any_graph(n, seed, decades, rtol):
    graph = random_graph(n, seed, density=1, decades=decades, loops=True)
    sparse = gsp.sparsify(graph, rtol=rtol, rng=seed)
    assert_within(sparse, graph, rtol)
    np.testing.assert_array_equal(sparse.adjacency.diagonal(), graph.adjacency.diagonal())


@pytest.mark.parametrize("spread", [(0.5, 1.05), (0.95, 1.5)])
def test_the_check_is_sharp_on_both_sides(spread, rng):
    graph = gsp.graphs.grid(12, 12)
    edges, weights = EdgeList.from_adjacency(graph.adjacency)
    other = rng.uniform(*spread, graph.n_edges)
    error = abs(generalised_eigenvalues(gsp.Graph(edges.adjacency(other)), graph) - 1).max()
    laplacian = GroundedLaplacian(edges, weights)
    assert laplacian.is_near(other, 1.01 * error, rng)
    assert not laplacian.is_near(other, (1 - 1e-6) * error, rng)


def test_leverages_are_near_weight_times_resistance(rng):
    graph = gsp.graphs.sensor(100)
    edges, weights = EdgeList.from_adjacency(graph.adjacency)
    exact = weights * gsp.effective_resistance(graph, np.column_stack([edges.tail, edges.head]))
    ratios = GroundedLaplacian(edges, weights).leverages(rng) / exact
    assert 0.5 < ratios.min() < np.median(ratios) < 1.1
    assert ratios.max() < 2.5


def test_each_part_is_kept_at_its_own_scale():
    clique = 1 - np.eye(40)
    weights = sp.block_diag([1e100 * clique, 1e-100 * clique, clique, [[0]]], format="lil")
    weights[0, 40] = 1e-200
    nodes = [f"n{row}" for row in range(121)]
    graph = gsp.Graph(weights, nodes=nodes, coords=np.arange(121), symmetrize="max")
    with np.errstate(all="raise"):
        sparse = gsp.sparsify(graph, rtol=0.6)
    assert sparse.nodes == graph.nodes
    np.testing.assert_array_equal(sparse.coords, graph.coords)
    assert sparse.adjacency[0, 40] == 1e-200
    for start in (0, 40, 80):
        before, after = (g.subgraph(nodes[start : start + 40]) for g in (graph, sparse))
        assert_within(after, before, 0.6)
        assert after.n_edges < before.n_edges / 2


def test_a_tree_comes_back_with_a_warning():
    tree = gsp.graphs.path(30)
    with pytest.warns(UserWarning, match="only 0 of 29 edges within rtol=0.5"):
        assert not (gsp.sparsify(tree, rtol=0.5).adjacency != tree.adjacency).nnz


@pytest.mark.parametrize("n", [0, 1, 3])
def test_a_graph_may_have_no_edges(n):
    assert gsp.sparsify(gsp.Graph(np.zeros((n, n))), rtol=0.5).n_nodes == n


def test_a_seed_fixes_the_sample():
    graph = gsp.Graph(1 - np.eye(30))
    first, again, other = (gsp.sparsify(graph, rtol=0.7, rng=seed).adjacency for seed in (0, 0, 1))
    assert (first != again).nnz == 0 < (first != other).nnz


@pytest.mark.parametrize("rtol", [0, 1, np.nan])
def test_rtol_is_between_0_and_1(rtol):
    with pytest.raises(ValueError, match="rtol must be"):
        gsp.sparsify(gsp.graphs.ring(4), rtol=rtol)
