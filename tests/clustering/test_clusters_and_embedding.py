import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.manifold import spectral_embedding
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import gsp
from benchmarks.clustering import cora
from tests import uneven
from tests.support import assert_close, data_path, graphs, normalizations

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


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e-6, 1e-40])
def test_outliers_take_no_cluster_and_no_coordinate(scale):
    blocks = gsp.graphs.block_model([400, 400], p_in=0.05, p_out=0.001)
    weights = sp.block_diag([blocks.adjacency, [[0, scale], [0, 0]]], format="lil")
    weights[0, 800] = 1e-9 * scale
    graph = gsp.Graph(weights, symmetrize="max")
    assert gsp.cluster(graph, 2)[:800].tolist() == [0] * 400 + [1] * 400
    assert_close(abs(gsp.embed(graph, 2)[:800]), abs(gsp.embed(blocks, 2)), 1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_the_outliers_of_a_gaussian_cloud_take_no_coordinate(seed):
    graph = gsp.Graph.from_points(np.random.default_rng(seed).normal(size=(500, 2)), k=10)
    places = gsp.embed(graph, 2)
    assert (abs(places) < 3 * places.std(axis=0)).all()


def test_an_embedding_of_nothing_but_outliers_says_so():
    weights = sp.block_diag(
        [1000 * gsp.graphs.ring(300).adjacency, *[[[0, 1], [1, 0]]] * 70], "lil"
    )
    weights[range(70), range(300, 440, 2)] = np.geomspace(1e-9, 1e-5, 70)
    with pytest.warns(UserWarning, match="move only a few outliers"):
        gsp.embed(gsp.Graph(weights, symmetrize="max"), 2)


@pytest.mark.parametrize("size", [5, 20])
@pytest.mark.parametrize("refine", [True, False])
def test_a_stray_pair_takes_no_cluster_and_no_coordinate(size, refine):
    cliques = nx.barbell_graph(size, 0)
    graph = gsp.Graph.from_edges([("x", "y"), *cliques.edges])
    labels = gsp.cluster(graph, 2, refine=refine)
    assert adjusted_rand_score(labels[2:], np.repeat([0, 1], size)) == 1
    places = gsp.embed(graph, 1)
    assert_close(abs(places[2:]), abs(gsp.embed(gsp.Graph.from_networkx(cliques), 1)))
    assert not places[:2].any()


def test_a_small_clique_is_a_better_cluster_than_half_of_a_large_one():
    graph = gsp.graphs.block_model([50, 8], p_in=1, p_out=0)
    assert gsp.cluster(graph, 2).tolist() == [0] * 50 + [1] * 8


@pytest.mark.slow
def test_the_roads_of_minnesota_are_split_in_earnest():
    data_path("minnesota")
    assert np.bincount(gsp.cluster(gsp.datasets.load("minnesota").graph, 2)).min() > 800


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_sparse_blocks_are_found_in_spite_of_dangling_branches(seed):
    graph = gsp.graphs.block_model([700] * 3, p_in=0.005, p_out=0.0005, rng=seed)
    blocks = np.repeat(range(3), 700)
    assert normalized_mutual_info_score(blocks, gsp.cluster(graph, 3)) > 0.5


@pytest.mark.slow
def test_the_clusters_of_cora_follow_its_topics():
    data_path("cora")
    graph, topics = cora()
    assert normalized_mutual_info_score(topics, gsp.cluster(graph, 7)) > 0.4


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_small_blobs_keep_their_clusters(seed):
    points, blobs = make_blobs([1000, 50, 50], centers=[[0, 0], [7, 0], [0, 7]], random_state=seed)
    assert adjusted_rand_score(blobs, gsp.cluster(gsp.Graph.from_points(points, k=8), 3)) > 0.95
