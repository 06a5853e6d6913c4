import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import splu

import gsp
from gsp._kernels.cholesky import Factor, Tree
from gsp._kernels.minimum_degree import minimum_degree_order
from gsp._linalg import _factors, on_kernels, permuted
from tests.support import assert_close, graphs, seeds


def definite(graph):
    return (gsp.laplacian(graph) + sp.eye_array(graph.n_nodes)).tocsr()


@pytest.fixture(scope="module")
def power_law():
    return definite(gsp.Graph(nx.to_scipy_sparse_array(nx.barabasi_albert_graph(600, 4, seed=0))))


@given(graphs)
def test_the_factor_is_choleskys(graph):
    matrix, n = definite(graph), graph.n_nodes
    starts, row_ends, rows, values, pivots = Factor.of(Tree.within(on_kernels(matrix), n**2))
    lower = np.eye(n)
    for j, size in enumerate(np.diff(starts)):
        lower[rows[row_ends[j] - size : row_ends[j]], j] = values[starts[j] : starts[j + 1]]
    assert_close(lower * np.sqrt(pivots), np.linalg.cholesky(matrix.toarray()))


@given(graphs, st.sampled_from([(), (1,), (3,), (16,), (35,)]), seeds)
def test_a_factor_solves_for_any_channels_and_leaves_them_alone(graph, channels, seed):
    matrix = definite(graph)
    b = np.random.default_rng(seed).normal(size=(graph.n_nodes, *channels))
    x = _factors.factorize(matrix)(b)
    assert_close(x, np.linalg.solve(matrix.toarray(), b))


def test_the_size_of_a_factor_is_known_beforehand(power_law):
    sizes = np.count_nonzero(np.linalg.cholesky(power_law.toarray()), axis=0) - 1
    np.testing.assert_array_equal(Tree.within(on_kernels(power_law), sizes.sum()).sizes, sizes)
    assert Tree.within(on_kernels(power_law), sizes.sum() - 1) is None


def test_a_factor_that_would_not_fit_is_not_attempted(power_law, monkeypatch):
    assert_close(_factors.factorize(power_law)(power_law @ np.ones(600)), np.ones(600))
    monkeypatch.setattr(_factors, "memory_budget", lambda: 2**18)
    monkeypatch.setattr(_factors, "Factor", None)
    with pytest.raises(_factors.DenseFactorError):
        _factors.factorize(power_law)


def test_a_matrix_that_rounding_makes_singular_is_still_solved():
    path = gsp.laplacian(gsp.graphs.path(5), normalization="none") + 1e-20 * sp.eye_array(5)
    matrix, b = sp.block_diag([path, path], format="csr"), np.tile([1.0, 0, 0, 0, -1], 2)
    assert_close(matrix @ _factors.factorize(matrix)(b), b)


def ordered(matrix, is_hub=None, limit=10**9):
    is_hub = np.zeros(matrix.shape[0], bool) if is_hub is None else is_hub
    return minimum_degree_order(*on_kernels(matrix)[:2], is_hub, limit)


def fill(matrix, order):
    return Tree.within(on_kernels(permuted(matrix, order)), 10**9).sizes.sum()


@given(st.integers(1, 60), st.floats(0, 1), seeds)
def test_the_order_is_a_permutation_that_ends_with_the_hubs(n, density, seed):
    matrix = definite(gsp.Graph.from_networkx(nx.gnp_random_graph(n, density**2, seed=seed)))
    is_hub = np.random.default_rng(seed).random(n) < 0.1
    order = ordered(matrix, is_hub)
    assert sorted(order) == list(range(n))
    assert is_hub[order[n - is_hub.sum() :]].all()


def test_a_tree_is_eliminated_without_fill():
    matrix = definite(gsp.Graph.from_networkx(nx.random_labeled_tree(300, seed=0)))
    assert fill(matrix, ordered(matrix)) == 299


@pytest.mark.parametrize("name", ["grid", "sensor", "power law"])
def test_the_fill_is_about_that_of_superlus_minimum_degree(name, power_law):
    builders = {"grid": lambda: gsp.graphs.grid(40, 40), "sensor": lambda: gsp.graphs.sensor(2000)}
    matrix = definite(builders[name]()) if name in builders else power_law
    options = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    theirs = np.argsort(splu(matrix.tocsc(), "MMD_AT_PLUS_A", **options).perm_c)
    assert fill(matrix, ordered(matrix)) <= 1.1 * fill(matrix, theirs)


def test_the_ordering_gives_up_when_the_limit_is_passed(power_law):
    size = fill(power_law, ordered(power_law))
    assert ordered(power_law, limit=size) is not None
    assert ordered(power_law, limit=size // 2) is None


def test_a_factor_made_in_several_calls_is_the_same(power_law, monkeypatch, rng):
    b = rng.normal(size=600)
    whole = _factors.factorize(power_law)(b)
    monkeypatch.setattr("gsp._kernels.cholesky._OPERATIONS_PER_CALL", 1000)
    np.testing.assert_array_equal(_factors.factorize(power_law)(b), whole)
