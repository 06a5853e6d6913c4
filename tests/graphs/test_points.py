import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

import gsp
from tests.support import assert_close, seeds


def gaussian(distances, k=None, radius=None, sigma=None):
    """The documented weights, from a dense matrix of distances."""
    d = distances + np.diag(np.full(len(distances), np.inf))
    near = d <= (radius or np.sort(d, axis=1)[:, [k - 1]])
    if sigma == "local":
        reach = np.where(near, d, 0).max(axis=1)
        scaled = np.minimum(d / np.sqrt(np.outer(reach, reach)), 2)
    else:
        scaled = d / sigma if sigma else np.minimum(d / d[near].mean(), 2)
    return np.where(near | near.T, np.exp(-(scaled**2)), 0)


def assert_weights(graph, expected):
    np.testing.assert_allclose(graph.adjacency.toarray(), expected, rtol=1e-7, atol=0)


@given(seeds, st.sampled_from([None, "local", 5.0]), st.sampled_from([1, 3, 20]))
def test_heavy_tailed_clouds_have_the_documented_weights(seed, sigma, dimensions):
    points = np.random.default_rng(seed).standard_t(3, (40, dimensions))
    graph = gsp.Graph.from_points(points, k=4, sigma=sigma)
    assert_weights(graph, gaussian(cdist(points, points), k=4, sigma=sigma))
    assert sigma == 5 or graph.adjacency.data.min() >= np.exp(-4)


def test_unix_times_keep_their_differences():
    graph = gsp.Graph.from_points(1.7e9 + np.array([[0], [1], [3], [7]]), k=2, sigma=2)
    assert set(graph.to_networkx().edges) == {(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)}
    assert graph.adjacency[0, 1] == pytest.approx(np.exp(-1 / 4), rel=1e-14)


@given(
    seeds,
    st.sampled_from([2, 20]),
    st.sampled_from([{"k": 3}, {"k": 17}, {"radius": 6.0}]),
    st.sampled_from([0, 1e3, 1e6, 1e9, 1e12]),
    st.booleans(),
)
def test_translation_changes_nothing(seed, dimensions, options, offset, only_half):
    points = np.random.default_rng(seed).normal(size=(36, dimensions))
    points[: 18 if only_half else 36] += offset  # centring cannot help two distant clouds
    graph = gsp.Graph.from_points(points, **options)
    assert_weights(graph, gaussian(cdist(points, points), **options))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("dimensions", [2, 20])
def test_the_unit_of_length_changes_nothing(scale, dimensions, rng):
    points = rng.normal(size=(30, dimensions))
    assert_weights(gsp.Graph.from_points(scale * points, k=3), gaussian(cdist(points, points), k=3))


def test_squared_distances_survive_an_offset_too(rng):
    points = 1e9 + rng.normal(size=(30, 20))
    graph = gsp.Graph.from_points(points, k=3, metric="sqeuclidean")
    assert_weights(graph, gaussian(cdist(points, points, "sqeuclidean"), k=3))


@pytest.mark.parametrize("sigma", [None, "local"])
def test_coincident_points_are_fully_joined(sigma):
    points = np.repeat([[5.0] * 20, [9.0] * 20, [1.0] * 20], [4, 4, 1], axis=0)
    weights = gsp.Graph.from_points(points, k=3, sigma=sigma).adjacency.toarray()
    assert_close(weights[:4, :4], 1 - np.eye(4))
    assert np.count_nonzero(weights[8]) == 3


@pytest.mark.parametrize("options", [{"k": 4}, {"radius": 25.0, "sigma": 10.0}])
def test_places_can_be_given_in_degrees(options, rng):
    places = rng.uniform([-80, -180], [80, 180], (60, 2))
    latitude, longitude = np.radians(places).T
    on_sphere = np.cos(latitude) * [np.cos(longitude), np.sin(longitude), np.tan(latitude)]
    arcs = np.degrees(2 * np.arcsin(cdist(on_sphere.T, on_sphere.T) / 2))
    graph = gsp.Graph.from_points(places, metric="haversine", **options)
    assert_weights(graph, gaussian(arcs, **options))
    assert_close(graph.coords, places)

    with pytest.raises(ValueError, match="cannot be latitudes and longitudes in radians"):
        gsp.Graph.from_points(places, metric="haversine", angles="radians", **options)
    with pytest.raises(ValueError, match="latitude comes first"):
        gsp.Graph.from_points(places[:, ::-1], metric="haversine", angles="degrees", **options)
    with pytest.raises(ValueError, match='pass metric="haversine"'):
        gsp.Graph.from_points(places, angles="degrees", **options)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_points_stay_sparse(metric, rng, monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**24)
    few = rng.random((200, 30)) * (rng.random((200, 30)) < 0.5)
    points = sp.hstack([sp.csr_array(few), sp.csr_array((200, 200_000))])
    graph = gsp.Graph.from_points(points, k=5, metric=metric)
    assert_weights(graph, gaussian(cdist(few, few, metric), k=5))
    assert graph.coords is None
    assert_close(gsp.Graph.from_points(sp.csr_array(few), k=5).coords, few)


@pytest.mark.parametrize("options", [{"radius": 5}, {"k": 50_000}])
def test_too_many_neighbours_are_refused_before_the_search(options, rng, monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**33)
    with pytest.raises(MemoryError, match=r"edges would need.*Lower"):
        gsp.Graph.from_points(rng.random((100_000, 2)), **options)


def test_places_that_fit_both_units_need_angles(rng):
    places = rng.uniform([-1.5, -3], [1.5, 3], (40, 2))
    with pytest.raises(ValueError, match='angles="degrees" or angles="radians"'):
        gsp.Graph.from_points(places, k=3, metric="haversine")
    radians = gsp.Graph.from_points(places, k=3, metric="haversine", angles="radians")
    degrees = gsp.Graph.from_points(np.degrees(places), k=3, metric="haversine")
    assert_weights(radians, degrees.adjacency.toarray())


@pytest.mark.parametrize("metric", ["mahalanobis", "seuclidean"])
def test_metrics_that_need_a_covariance_take_that_of_the_points(metric, rng):
    points = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 3)) * [1, 1e3, 1e-3]
    distances = cdist(points, points, metric) * np.sqrt(78 / 79)  # SciPy pools both arguments
    expected = gaussian(distances, k=4, sigma=1)
    assert_weights(gsp.Graph.from_points(points, k=4, sigma=1, metric=metric), expected)
    with_a_constant = np.column_stack([points, np.full(40, 0.1)])
    assert_weights(gsp.Graph.from_points(with_a_constant, k=4, sigma=1, metric=metric), expected)


@pytest.mark.parametrize("options", [{"k": 4}, {"radius": 0.1}])
def test_precomputed_distances_give_the_graph_of_their_points(options, rng):
    points = rng.random((50, 2))
    points[1] = points[0] = -1  # a stored zero is a distance
    full = cdist(points, points)
    rows, columns = np.triu_indices(50)
    triangle = sp.coo_array((full[rows, columns], (rows, columns)))
    shuffled = pd.DataFrame(full).iloc[:, rng.permutation(50)]
    expected = gsp.Graph.from_points(points, **options)
    for distances in full, shuffled, triangle, kneighbors_graph(points, 8, mode="distance"):
        graph = gsp.Graph.from_points(distances, metric="precomputed", **options)
        assert_close(graph.degrees[2:], expected.degrees[2:], 1e-9)
        assert graph.adjacency[0, 1] == 1
        assert graph.coords is None


def test_pairs_without_a_distance_are_never_joined(rng):
    distances = kneighbors_graph(rng.random((30, 2)), 2, mode="distance")
    graph = gsp.Graph.from_points(distances, k=20, metric="precomputed")
    assert np.array_equal(graph.adjacency.toarray() > 0, (distances + distances.T).toarray() > 0)
    with pytest.raises(ValueError, match="Most of the distances in points are zero"):
        gsp.Graph.from_points(distances.toarray(), k=2, metric="precomputed")
    with pytest.raises(ValueError, match="not negative, but points holds -"):
        gsp.Graph.from_points(-distances, k=2, metric="precomputed")
