import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

import gsp
from gsp.graphs import neighbour_recall
from tests.support import seeds

CLOUDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "two offsets": lambda rng, shape: (
        rng.normal(size=shape) + 1e12 * rng.integers(2, size=(shape[0], 1))
    ),
    "lattice": lambda rng, shape: rng.integers(4, size=shape).astype(float),
    "rounded": lambda rng, shape: rng.normal(size=shape).round(1),
    "one place": lambda _, shape: np.ones(shape),
}


def assert_identical(ours, theirs):
    ours, theirs = (sp.csr_array(matrix).sorted_indices() for matrix in (ours, theirs))
    np.testing.assert_array_equal(ours.indices, theirs.indices)
    np.testing.assert_array_equal(ours.data, theirs.data)


@pytest.mark.slow
@settings(max_examples=30)
@given(
    seeds,
    st.sampled_from(list(CLOUDS)),
    st.integers(2000, 2600),
    st.integers(1, 15),
    st.integers(1, 24),
)
def test_the_tree_gives_scikit_learns_neighbours_to_the_last_bit(seed, cloud, n, dimensions, k):
    points = CLOUDS[cloud](np.random.default_rng(seed), (n, dimensions))
    search = NearestNeighbors(n_neighbors=k, algorithm="kd_tree").fit(points)
    weights = search.kneighbors_graph(mode="distance")
    sigma = weights.data.max() or 1.0
    weights.data = np.exp(-((weights.data / sigma) ** 2))
    graph = gsp.Graph.from_points(points, k=k, sigma=sigma)
    assert_identical(graph.adjacency, weights.maximum(weights.T))


@pytest.mark.slow
def test_a_large_cloud_has_the_documented_weights(rng):
    points = np.asfortranarray(rng.normal(size=(3000, 4)).round(1))
    weights = NearestNeighbors(n_neighbors=6).fit(points).kneighbors_graph(mode="distance")
    weights.data = np.exp(-(np.minimum(weights.data / weights.data.mean(), 2) ** 2))
    assert_identical(gsp.Graph.from_points(points, k=6).adjacency, weights.maximum(weights.T))


def true_recall(graph, distances, k):
    np.fill_diagonal(distances, np.inf)
    is_near = distances <= np.partition(distances, k - 1, axis=1)[:, [k - 1]] * (1 + 1e-9)
    return np.minimum((is_near & (graph.adjacency.toarray() > 0)).sum(axis=1), k).mean() / k


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
@pytest.mark.parametrize("recall", [0.5, 0.95])
def test_the_recall_asked_is_reached_and_measured(metric, recall, rng):
    points = rng.normal(size=(5000, 16))
    graph = gsp.Graph.from_points(points, k=8, metric=metric, recall=recall, sigma=20)
    distances = cdist(points, points, metric)
    edges = graph.adjacency.tocoo()
    np.testing.assert_allclose(edges.data, np.exp(-((distances[edges.coords] / 20) ** 2)), 1e-12)
    reached = true_recall(graph, distances, 8)
    assert recall <= reached < 1
    assert neighbour_recall(graph, k=8, metric=metric) == pytest.approx(reached, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize(("k", "unit"), [(5, 1), (60, 1e200)])
def test_awkward_clouds_reach_the_recall_too(cloud, k, unit, rng):
    points = CLOUDS[cloud](rng, (5000, 16))
    graph = gsp.Graph.from_points(unit * points, k=k, recall=0.8)
    assert true_recall(graph, cdist(points, points), k) >= 0.8
    assert np.diff(graph.adjacency.indptr).min() >= k
    assert not graph.adjacency.diagonal().any()


@pytest.mark.slow
def test_the_approximate_search_follows_its_seed(rng):
    points = rng.normal(size=(5000, 16))
    first, again, other = (
        gsp.Graph.from_points(points, k=5, recall=0.5, rng=seed).adjacency for seed in (1, 1, 2)
    )
    assert_identical(first, again)
    assert (first != other).nnz


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_small_cloud_is_searched_exactly(metric, rng):
    points = rng.normal(size=(60, 20))
    rough = gsp.Graph.from_points(points, k=4, metric=metric, recall=0.1)
    assert_identical(rough.adjacency, gsp.Graph.from_points(points, k=4, metric=metric).adjacency)


def test_bad_requests_for_a_recall_are_refused():
    points = [[0.0], [1.0], [3.0]]
    for recall in (0, 95, np.nan):
        with pytest.raises(ValueError, match="recall"):
            gsp.Graph.from_points(points, k=1, recall=recall)
    with pytest.raises(ValueError, match="Give k"):
        gsp.Graph.from_points(points, radius=1, recall=0.9)
    graph = gsp.Graph.from_points(points, k=1)
    with pytest.raises(ValueError, match="less than the number of nodes"):
        neighbour_recall(graph, k=3)
    with pytest.raises(ValueError, match="at the origin"):
        neighbour_recall(graph, k=1, metric="cosine")
    with pytest.raises(ValueError, match="no coords"):
        neighbour_recall(gsp.Graph(graph.adjacency), k=1)
