import pickle
import tracemalloc
from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import gsp
from benchmarks.multiscale import smooth_signal
from tests import uneven
from tests.support import assert_close, graphs, random_graph


@pytest.mark.slow
@given(graphs | uneven.uneven_graphs)
def test_any_signal_comes_back_from_as_many_coefficients(graph):
    x = np.random.default_rng(0).normal(size=(graph.n_nodes, 2))
    with np.errstate(all="raise"):
        pyramid = gsp.pyramid(graph, x, graph.n_nodes.bit_length())
        assert_close(pyramid.reconstruct(), x)
    assert sum(map(np.count_nonzero, [pyramid.approximation, *pyramid.details])) == x.size
    assert {len(level.components()) for level in pyramid.graphs} == {len(pyramid.approximation)}


def test_a_constant_has_no_details(graph):
    pyramid = gsp.pyramid(graph, np.full(graph.n_nodes, 3), 2)
    np.testing.assert_allclose(np.concatenate(pyramid.details), 0, atol=1e-14)
    np.testing.assert_allclose(pyramid.approximation, 3)


@pytest.mark.parametrize("graph", [gsp.graphs.ring(10), gsp.graphs.grid(5, 6)])
def test_a_bipartite_lattice_gets_its_kron_reduction(graph, rng):
    upper = np.triu(graph.adjacency.toarray()) * rng.uniform(1, 9, graph.adjacency.shape)
    graph = gsp.Graph(upper + upper.T)
    x = rng.normal(size=graph.n_nodes)
    pyramid = gsp.pyramid(graph, x, 1)
    [kept], [detail] = pyramid.kept, pyramid.details
    expected = gsp.kron_reduction(graph, kept).adjacency.toarray()
    assert_close(pyramid.graphs[1].adjacency.toarray(), expected)
    known = np.where(np.isin(np.arange(len(x)), kept), x, np.nan)
    assert_close(detail, x - gsp.inpaint(graph, known, p=2, rtol=1e-12).signal, 1e-8)


@pytest.mark.parametrize(
    "build",
    [
        lambda: gsp.graphs.sensor(600).largest_component(),
        lambda: gsp.Graph.from_networkx(nx.barabasi_albert_graph(600, 3, seed=0)),
        lambda: gsp.Graph.from_networkx(nx.wheel_graph(600)),
        lambda: random_graph(200, density=0.5),
    ],
)
def test_each_level_has_about_half_the_nodes_and_stays_sparse(build):
    graph = build()
    for fine, coarse in pairwise(gsp.pyramid(graph, graph.degrees, 4).graphs):
        assert 0.35 * fine.n_nodes < coarse.n_nodes <= fine.n_nodes / 2
        assert coarse.n_edges <= fine.n_edges
        assert coarse.n_edges / coarse.n_nodes <= 2 * graph.n_edges / graph.n_nodes
        assert len(coarse.components()) == 1


def test_a_smooth_signal_is_compressed_and_noise_is_not(rng):
    graph = gsp.graphs.grid(40, 40)
    x = np.column_stack([smooth_signal(graph), rng.normal(size=1600)])
    kept = gsp.pyramid(graph, x, 5).reconstruct(keep=0.1)
    smooth_error, noise_error = np.linalg.norm(kept - x, axis=0) / np.linalg.norm(x, axis=0)
    assert smooth_error < 0.03
    assert noise_error > 0.5
    again = gsp.pyramid(graph, kept, 5)
    coefficients = np.concatenate([again.approximation, *again.details])
    assert (abs(coefficients) > 1e-12).sum(axis=0).tolist() == [160, 160]


def test_nodes_keep_their_ids_even_when_those_become_a_numbering():
    ids = [7, 1, 8, 0, 9]
    graph = gsp.Graph(gsp.graphs.path(5).adjacency, nodes=ids, coords=ids)
    x = {7: 10, 1: 10, 8: 15, 0: 20, 9: 20}
    pyramid = pickle.loads(pickle.dumps(gsp.pyramid(graph, x, 1)))
    assert list(pyramid.graphs[1].nodes) == pyramid.graphs[1].coords.ravel().tolist() == [0, 1]
    assert_close(pyramid.approximation, [20, 10])
    assert_close(pyramid.reconstruct(), graph.signal(x))


def test_float32_stays_and_the_input_is_not_shared(rng):
    x = rng.normal(size=16).astype(np.float32)
    for levels in (0, 3):
        pyramid = gsp.pyramid(gsp.graphs.ring(16), x, levels)
        assert not np.shares_memory(pyramid.approximation, x)
        assert pyramid.reconstruct().dtype == np.float32
        assert_close(pyramid.reconstruct(), x, 1e-6)


def test_details_can_be_edited_and_are_checked():
    pyramid = gsp.pyramid(gsp.graphs.ring(8), np.arange(8), 2)
    zeros = [0 * detail for detail in pyramid.details]
    assert_close(replace(pyramid, details=zeros).reconstruct(), pyramid.reconstruct(keep=0))
    with pytest.raises(ValueError, match="each of 2 levels, but has 1"):
        replace(pyramid, details=zeros[:1]).reconstruct()
    with pytest.raises(ValueError, match=r"details\[1\] must have the approximation's channels"):
        replace(pyramid, details=[zeros[0], np.zeros((4, 2))]).reconstruct()


def test_bad_input_is_refused():
    ring = gsp.graphs.ring(8)
    with pytest.raises(ValueError, match="at most 4 for 8 nodes"):
        gsp.pyramid(ring, np.ones(8), 10**9)
    with pytest.raises(ValueError, match="finite"):
        gsp.pyramid(ring, np.full(8, np.nan), 1)
    with pytest.raises(OverflowError, match="Rescale"):
        gsp.pyramid(ring, 1.7e308 * (-1) ** np.arange(8), 1)


@pytest.mark.slow
def test_memory_is_in_proportion_to_the_edges():
    for n in (4000, 40_000):
        graph = gsp.graphs.sensor(n)
        tracemalloc.start()
        gsp.pyramid(graph, graph.degrees, 5).reconstruct()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 300 * graph.n_edges
