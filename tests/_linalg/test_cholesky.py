import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import gsp
from gsp._kernels.cholesky import Factor, Tree
from gsp._linalg import _cholesky, on_kernels
from tests.support import assert_close, graphs, seeds


def definite(graph):
    return (gsp.laplacian(graph) + sp.eye_array(graph.n_nodes)).tocsr()


@pytest.fixture(scope="module")
def power_law():
    return definite(gsp.Graph(nx.to_scipy_sparse_array(nx.barabasi_albert_graph(600, 4, seed=0))))


@given(graphs)
def test_the_factor_is_choleskys(graph):
    matrix, n = definite(graph), graph.n_nodes
    starts, rows, values, pivots = Factor.of(Tree.within(on_kernels(matrix), n**2))
    lower = sp.csc_array((values, rows.astype(int), starts.astype(int)), shape=(n, n)) + np.eye(n)
    assert_close(lower * np.sqrt(pivots), np.linalg.cholesky(matrix.toarray()))


@given(graphs, st.sampled_from([(), (1,), (3,), (16,), (35,)]), seeds)
def test_a_factor_solves_for_any_channels_and_leaves_them_alone(graph, channels, seed):
    matrix = definite(graph)
    b = np.random.default_rng(seed).normal(size=(graph.n_nodes, *channels))
    x = Factor.of(Tree.within(on_kernels(matrix), 10**9)).solve(b)
    assert_close(x, np.linalg.solve(matrix.toarray(), b))


def test_the_size_of_a_factor_is_known_beforehand(power_law):
    sizes = np.count_nonzero(np.linalg.cholesky(power_law.toarray()), axis=0) - 1
    np.testing.assert_array_equal(Tree.within(on_kernels(power_law), sizes.sum()).sizes, sizes)
    assert Tree.within(on_kernels(power_law), sizes.sum() - 1) is None


def test_a_factor_that_would_not_fit_is_not_attempted(power_law, monkeypatch):
    assert_close(_cholesky.factorize(power_law)(power_law @ np.ones(600)), np.ones(600))
    monkeypatch.setattr(_cholesky, "memory_budget", lambda: 2**18)
    monkeypatch.setattr(_cholesky, "Factor", None)
    with pytest.raises(_cholesky.DenseFactorError):
        _cholesky.factorize(power_law)


def test_a_matrix_that_rounding_makes_singular_is_still_solved():
    path = gsp.laplacian(gsp.graphs.path(5), normalization="none") + 1e-20 * sp.eye_array(5)
    matrix, b = sp.block_diag([path, path], format="csr"), np.tile([1.0, 0, 0, 0, -1], 2)
    assert_close(matrix @ _cholesky.factorize(matrix)(b), b)
