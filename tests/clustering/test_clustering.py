import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.manifold import spectral_embedding
from sklearn.metrics import adjusted_rand_score

import gsp
from tests import uneven
from tests.support import assert_close, graphs, normalizations

PATHS = gsp.Graph(sp.block_diag([gsp.graphs.path(n).adjacency for n in (3, 4, 5)]))


def test_the_embedding_agrees_with_scikit_learn(karate):
    expected = spectral_embedding(karate.adjacency.toarray(), n_components=3, random_state=0)
    points = gsp.embed(karate, 3)
    assert_close(points * np.sign((points * expected).sum(axis=0)), expected, 1e-9)


def test_a_ring_embeds_as_a_circle(normalization):
    radii = np.linalg.norm(gsp.embed(gsp.graphs.ring(500), 2, normalization=normalization), axis=1)
    assert_close(radii, np.full(500, radii[0]), 1e-8)


def test_an_embedding_of_components_tells_them_apart():
    with pytest.warns(UserWarning, match="3 components, and 2 of the 3"):
        points = gsp.embed(PATHS, 3)
    np.testing.assert_allclose(PATHS.degrees @ points, 0, atol=1e-13)
    assert_close(points.T @ (PATHS.degrees[:, None] * points), np.eye(3))
    assert len(np.unique(points[:, :2].round(9), axis=0)) == 3


def test_planted_blocks_are_found(normalization):
    sizes = [100, 150, 200]
    graph = gsp.graphs.block_model(sizes, p_in=0.3, p_out=0.01)
    labels = gsp.cluster(graph, 3, normalization=normalization)
    np.testing.assert_array_equal(labels, np.repeat(range(3), sizes))


def test_components_are_not_split_before_they_are_apart():
    assert gsp.cluster(PATHS, 3).tolist() == [0] * 3 + [1] * 4 + [2] * 5
    with pytest.warns(UserWarning, match="3 components, more than k=2"):
        assert gsp.cluster(PATHS, 2).tolist() == [0] * 7 + [1] * 5
    labels = gsp.cluster(PATHS, 4)
    assert labels[:9].tolist() == [0] * 3 + [1] * 4 + [2] * 2
    assert labels[-2:].tolist() == [3, 3]


@given(graphs, st.integers(0, 12), normalizations)
def test_there_are_k_clusters_in_order(graph, more, normalization):
    k = min(len(graph.components()) + more, graph.n_nodes)
    labels = gsp.cluster(graph, k, normalization=normalization)
    assert list(dict.fromkeys(labels.tolist())) == list(range(k))


def test_a_seed_fixes_the_labels():
    ring = gsp.graphs.ring(60)
    results = [tuple(gsp.cluster(ring, 5, rng=seed)) for seed in (0, 0, 1, 2, 3)]
    assert results[0] == results[1]
    assert len(set(results)) > 1


def test_too_many_clusters_or_dimensions():
    with pytest.raises(ValueError, match="number of nodes, 12; got 13"):
        gsp.cluster(PATHS, 13)
    with pytest.raises(ValueError, match="number of nodes, 12; got 12"):
        gsp.embed(PATHS, 12)


def test_a_light_leaf_goes_with_its_neighbour():
    graph = uneven.barbell_with_a_leaf()
    [v] = gsp.embed(graph, 1).T
    assert v[40] == pytest.approx(v[39] / (1 - gsp.eigenpairs(graph, 2).values[1]))
    for normalization in ("random_walk", "symmetric"):
        assert gsp.cluster(graph, 2, normalization=normalization).tolist() == [0] * 20 + [1] * 21


@pytest.mark.parametrize("sigma", [None, "local"])
def test_the_embedding_of_gaussian_points_holds_in_every_row(sigma):
    points = np.random.default_rng(4).normal(size=(2000, 2))
    graph = gsp.Graph.from_points(points, k=10, sigma=sigma)
    v = gsp.embed(graph, 2)
    values = gsp.eigenpairs(graph, 3).values[1:]
    assert_close(graph.adjacency @ v / graph.degrees[:, None], (1 - values) * v, 1e-8)
    assert sigma is None or abs(v).max() < 2 * v.std()


@pytest.mark.parametrize("sigma", [None, "local"])
def test_three_blobs_are_found(sigma):
    points, blobs = make_blobs(5000, centers=[[0, 0], [4, 0], [2, 4]], random_state=0)
    labels = gsp.cluster(gsp.Graph.from_points(points, k=10, sigma=sigma), 3)
    assert adjusted_rand_score(blobs, labels) > 0.9


@pytest.mark.parametrize("scale", [1e-6, 1e-40])
def test_outliers_that_take_a_cluster_or_a_coordinate_are_named(scale):
    blocks = gsp.graphs.block_model([400, 400], p_in=0.05, p_out=0.001).adjacency
    weights = sp.block_diag([blocks, [[0, scale], [0, 0]]], format="lil")
    weights[0, 800] = 1e-9 * scale
    graph = gsp.Graph(weights, symmetrize="max")
    with pytest.warns(UserWarning, match=r"1 cluster .* nodes 800, 801.*sigma=.local"):
        assert gsp.cluster(graph, 3).tolist() == [0] * 400 + [1] * 400 + [2] * 2
    with pytest.warns(UserWarning, match=r"1 coordinate .* nodes 800, 801"):
        gsp.embed(graph, 2)
