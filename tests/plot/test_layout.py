import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import pdist, squareform

import gsp
from tests.support import graphs


def stress(graph, points):
    """After the best rescaling, over all pairs."""
    ratios = pdist(points) / squareform(shortest_path(graph.adjacency, unweighted=True))
    return 1 - ratios.mean() ** 2 / np.mean(ratios**2)


def test_stress_is_no_worse_than_that_of_kamada_and_kawai(karate):
    theirs = np.array(list(nx.kamada_kawai_layout(karate.to_networkx()).values()))
    assert stress(karate, gsp.plot.layout(karate)) <= stress(karate, theirs)


@pytest.mark.slow
def test_a_grid_too_large_for_all_pairs_is_unfolded():
    grid = gsp.Graph.from_networkx(nx.grid_2d_graph(40, 40))
    assert np.corrcoef(pdist(gsp.plot.layout(grid)), pdist(grid.nodes))[0, 1] > 0.99


@pytest.mark.slow
@given(graphs, st.sampled_from([2, 3]))
def test_every_node_has_a_place_of_its_own(graph, dim):
    points = gsp.plot.layout(graph, dim=dim)
    assert points.shape == (graph.n_nodes, dim)
    assert (pdist(points) > 0.05).all()


@pytest.mark.slow
def test_components_do_not_overlap():
    sizes = [30, 12, *[5] * 120, *[2] * 20, 1, 1]
    graph = gsp.Graph.from_networkx(nx.disjoint_union_all(map(nx.cycle_graph, sizes)))
    rings = np.split(gsp.plot.layout(graph), np.cumsum(sizes)[:-1])
    centres = np.array([ring.mean(axis=0) for ring in rings])
    radii = np.array([np.linalg.norm(ring - ring.mean(axis=0), axis=1).max() for ring in rings])
    assert (pdist(centres) > squareform(radii + radii[:, None], checks=False)).all()


def test_the_seed_decides_and_the_caller_cannot_spoil_it(karate):
    first = gsp.plot.layout(karate)
    expected, first[:] = first.copy(), 0
    np.testing.assert_array_equal(gsp.plot.layout(karate), expected)
    np.testing.assert_array_equal(gsp.plot.layout(karate, rng=np.random.default_rng(0)), expected)
    assert not np.allclose(gsp.plot.layout(karate, rng=1), expected)
    with pytest.raises(ValueError, match="dim must be one of 2, 3"):
        gsp.plot.layout(karate, dim=4)
