"""Eigenpairs are right at every node, however widely the degrees range."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gsp
from tests import precise, uneven
from tests.support import assert_close, normalizations
from tests.uneven import uneven_graphs


def assert_every_row_holds(graph, spectrum, rtol):
    """W v = (1 - λ) D v, with each row divided by its degree. And the vectors are orthonormal."""
    v = spectrum.vectors
    residuals = graph.adjacency @ v / graph.degrees[:, None] - (1 - spectrum.values) * v
    assert (abs(residuals) / abs(v).max(axis=0)).max() <= rtol
    u = np.sqrt(graph.degrees)[:, None] * v
    assert_close(u.T @ u, np.eye(v.shape[1]), rtol)


@given(uneven_graphs)
@example(uneven.disguised(uneven.hub(12, 0), 0, 1e-60))  # two eigenvalues 1e-10 apart
def test_every_row_of_a_full_spectrum_holds(graph):
    assert_every_row_holds(graph, gsp.eigenpairs(graph, normalization="random_walk"), 1e-9)


@pytest.mark.slow
@settings(max_examples=20)
@given(uneven_graphs, normalizations)
def test_each_eigenvalue_of_a_small_graph_is_right_to_its_own_precision(graph, normalization):
    values = gsp.eigenpairs(graph, normalization=normalization).values
    np.testing.assert_allclose(values, precise.eigenvalues(graph, normalization), rtol=1e-8)


@pytest.mark.slow
@settings(max_examples=6)
@given(st.integers(0, 2**16), st.sampled_from(["smallest", "largest"]), st.sampled_from([3, 30]))
def test_every_row_holds_on_a_large_cloud(seed, which, k):
    graph = uneven.cloud(700, seed)
    spectrum = gsp.eigenpairs(graph, k, which=which, normalization="random_walk")
    assert_every_row_holds(graph, spectrum, 1e-8)


@pytest.mark.slow
def test_every_row_holds_where_many_weakly_joined_groups_share_an_eigenvalue():
    points = np.random.default_rng(1).standard_t(3, (6000, 2))
    graph = gsp.Graph.from_points(points, k=8, sigma=0.15).largest_component()
    for which in ("smallest", "largest"):
        spectrum = gsp.eigenpairs(graph, 6, which=which, normalization="random_walk")
        assert_every_row_holds(graph, spectrum, 1e-8)


@pytest.mark.slow
def test_every_row_holds_among_gaussian_outliers():
    graph = uneven.outliers()
    assert graph.degrees.min() < 1e-60
    assert_every_row_holds(graph, gsp.eigenpairs(graph, 10, normalization="random_walk"), 1e-8)


@pytest.mark.parametrize("weight", [1e-10, 1e-30, 1e-80, 1e-300])
def test_a_leaf_follows_its_neighbour(weight):
    graph = uneven.barbell_with_a_leaf(weight)
    walk = gsp.eigenpairs(graph, 2, normalization="random_walk")
    v, value = walk.vectors[:, 1], walk.values[1]
    assert v[40] == pytest.approx(v[39] / (1 - value), rel=1e-10)
    u = gsp.eigenpairs(graph, 2).vectors[:, 1]
    np.testing.assert_allclose(abs(u), np.sqrt(graph.degrees) * abs(v), rtol=1e-9)


def stiff_path(n, weight):
    weights = np.where(np.arange(n - 1) == n // 2 - 1, weight, 1)
    return gsp.Graph.from_edges([(i, i + 1) for i in range(n - 1)], weights)


@pytest.mark.parametrize("n", [4, 400, 1000])
@pytest.mark.parametrize("weight", [1e16, 1e20])
def test_a_rigid_edge_merges_its_ends(n, weight):
    masses = np.where(np.arange(n - 1) == n // 2 - 1, 2, 1)
    merged = gsp.laplacian(gsp.graphs.path(n - 1), normalization="none").toarray()
    expected = np.linalg.eigvalsh(merged / np.sqrt(np.outer(masses, masses)))[1:3]
    values = gsp.eigenpairs(stiff_path(n, weight), 3, normalization="none").values
    np.testing.assert_allclose(values[1:], expected, rtol=1e-8)


def test_rows_that_rounding_has_lost_are_named():
    with pytest.warns(gsp.ConvergenceWarning, match=r"miss their equation .* at nodes \d"):
        gsp.eigenpairs(stiff_path(520, 1e16), normalization="none")


def test_a_weak_bridge_has_its_eigenvalue_on_a_large_graph():
    grid = gsp.graphs.grid(20).adjacency
    weights = sp.block_diag([grid, grid], format="lil")
    weights[0, 400] = weights[400, 0] = 1e-16
    value = gsp.eigenpairs(gsp.Graph(weights), 2, normalization="none").values[1]
    assert value == pytest.approx(1e-16 * 2 / 400, rel=1e-6, abs=0)


def test_huge_eigenvectors_that_cancel_are_reported(rng):
    graph, x = uneven.barbell_with_a_leaf(), rng.normal(size=41)
    spectrum = gsp.eigenpairs(graph, normalization="random_walk")
    with pytest.warns(gsp.ConvergenceWarning, match="node 40, of tiny degree"):
        spectrum.filter(x, gsp.filters.heat(1))
    with pytest.warns(gsp.ConvergenceWarning, match="node 40, of tiny degree"):
        spectrum.inverse_transform(spectrum.transform(x) + 1e-16)
    low = spectrum[:2].filter(x, [1, 1])
    assert abs(low[40] - low[39]) < 0.01
