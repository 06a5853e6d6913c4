"""The output at a node does not depend on the row that the node, or its features, are in."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gsp
from gsp.torch import PGNN, AdaLanczosNet, GraphRegressor, LanczosConv, LanczosNet, TensorGraph
from gsp.torch.operators import ritz_pairs
from tests.support import assert_close, path, seeds


def frozen(kind, *sizes, **options):
    torch.manual_seed(0)
    return kind(*sizes, **options).double().eval().requires_grad_(False)


def assert_equivariant(model, graph, x, rtol=1e-9):
    order = np.random.default_rng(0).permutation(graph.n_nodes)
    shuffled = gsp.Graph(graph.adjacency[order][:, order])
    assert_close(model(x[order], shuffled), model(x, graph)[order], rtol)


def twins(g):
    """Two copies of a graph, joined by an edge."""
    both = nx.disjoint_union(g, g)
    both.add_edge(0, len(g))
    return gsp.Graph.from_networkx(both)


SYMMETRIC = {
    "ring": gsp.graphs.ring(100),
    "grid": gsp.Graph.from_networkx(nx.grid_2d_graph(9, 9)),
    "star": gsp.Graph.from_networkx(nx.star_graph(40)),
    "complete": gsp.Graph.from_networkx(nx.complete_graph(25)),
    "cube": gsp.Graph.from_networkx(nx.hypercube_graph(6)),
    "tree": gsp.Graph.from_networkx(nx.balanced_tree(3, 3)),
    "two rings": TensorGraph.batch([gsp.graphs.ring(30), gsp.graphs.ring(7)]).graph,
}


@pytest.mark.parametrize("name", SYMMETRIC)
@pytest.mark.parametrize("n_ritz", [1, 2, 5, 20])
def test_no_repeated_eigenvalue_is_cut(name, n_ritz, rng):
    graph = SYMMETRIC[name]
    layer = frozen(LanczosConv, 3, 4, n_ritz=n_ritz)
    assert_equivariant(layer, graph, rng.normal(size=(graph.n_nodes, 3)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "graph",
    [gsp.graphs.ring(1000), gsp.Graph.from_networkx(nx.hypercube_graph(9))],
    ids=["ring", "cube"],
)
def test_nor_by_the_iterative_solver(graph, rng):
    assert_equivariant(frozen(LanczosConv, 3, 4), graph, rng.normal(size=(graph.n_nodes, 3)), 1e-7)


@pytest.mark.parametrize(
    ("n_ritz", "kept"), [(1, 1), (2, 1), (3, 3), (20, 19), (21, 21), (100, 100)]
)
def test_a_ring_keeps_whole_pairs_of_waves(n_ritz, kept):
    values, _ = ritz_pairs(TensorGraph(gsp.graphs.ring(100)), n_ritz, "converged", torch.float64)
    waves = (1 + 2 * np.cos(2 * np.pi * np.arange(100) / 100)) / 3
    assert_close(values, np.sort(waves)[::-1][:kept])


def test_nodes_of_tiny_degree_make_a_repeated_eigenvalue_too(rng):
    edges = [(i, i + 1) for i in range(9)] + [(i, 10 + i) for i in range(6)]
    graph = gsp.Graph.from_edges(edges, [1] * 9 + [1e-20, 1e-30, 1e-40, 1e-50, 1e-60, 1e-70])
    for n_ritz in (4, 9):
        assert_equivariant(
            frozen(LanczosConv, 3, 4, n_ritz=n_ritz), graph, rng.normal(size=(16, 3))
        )


def test_a_gap_that_rounding_blurs_is_warned_of():
    edges = [(i, i + 1) for i in range(29)] + [(0, 30), (9, 31), (19, 32)]
    graph = gsp.Graph.from_edges(edges, [1] * 29 + [1e-13, 2.2e-13, 3.4e-13])
    with pytest.warns(gsp.ConvergenceWarning, match="Choose another n_ritz"):
        frozen(LanczosConv, 1, 1, n_ritz=2)(np.ones((33, 1)), graph)


def test_one_lanczos_run_warns_unless_it_is_exact(rng):
    layer = frozen(LanczosConv, 3, 4, ritz="lanczos")
    assert_equivariant(layer, path(12), rng.normal(size=(12, 3)))
    for graph in (gsp.graphs.ring(100), gsp.graphs.ring(6)):
        with pytest.warns(gsp.ConvergenceWarning, match="order of the nodes"):
            layer(np.ones((graph.n_nodes, 3)), graph)


@pytest.mark.slow
@settings(max_examples=12)
@given(st.integers(6, 30), seeds, st.booleans())
def test_the_adaptive_model_does_not_magnify_rounding_between_twins(n, seed, is_tree):
    g = nx.random_labeled_tree(n, seed=seed) if is_tree else nx.gnp_random_graph(n, 0.5, seed=seed)
    x = np.random.default_rng(seed).normal(size=(n, 3))
    assert_equivariant(frozen(AdaLanczosNet, 3, 4, 2), twins(g), np.vstack([x, x]), 1e-7)


MODELS = {
    "pgnn": lambda: frozen(PGNN, 3, 4, 2, p=1.5, mu=0.2, steps=2),
    "layer": lambda: frozen(LanczosConv, 3, 2),
    "lanczosnet": lambda: frozen(LanczosNet, 3, 4, 2),
    "adaptive": lambda: frozen(AdaLanczosNet, 3, 4, 2, n_ritz=3),
}
NAMED = gsp.Graph.from_edges([("c", "a"), ("a", "b"), ("b", "d")], [1, 2, 3])
X = np.arange(12.0).reshape(4, 3) ** 0.5


@pytest.mark.parametrize("name", MODELS)
def test_labelled_features_are_matched_to_the_nodes(name):
    model, table = MODELS[name](), pd.DataFrame(X, index=NAMED.nodes).sort_index()
    expected, prepared = model(X, NAMED), TensorGraph(NAMED)
    assert torch.equal(model(table, NAMED), expected)
    assert torch.equal(model(table, prepared), expected)
    assert torch.equal(model(dict(table.iterrows()), NAMED), expected)
    assert torch.equal(model(X[::-1].copy()[::-1], NAMED), expected)
    numbered = pd.DataFrame(X).iloc[::-1]
    assert torch.equal(model(numbered, prepared.edge_index, prepared.edge_weight), expected)
    with pytest.raises(ValueError, match="not a node"):
        model(numbered, NAMED)
    with pytest.raises(ValueError, match="not a node"):
        model(table, prepared.edge_index)


def test_states_and_the_regressor_match_them_too():
    model, table = MODELS["pgnn"](), pd.DataFrame(X, index=NAMED.nodes).sort_index()
    assert torch.equal(model.states(table, NAMED)[-1], model.states(X, NAMED)[-1])
    regressor, batch = frozen(GraphRegressor, model, 1), torch.zeros(4).long()
    expected = regressor(torch.tensor(X), NAMED, batch=batch)
    assert torch.equal(regressor(table, NAMED, batch=batch), expected)


def test_other_labelled_arguments_are_refused():
    series, model = pd.Series(np.zeros(6, int)), frozen(LanczosNet, 3, 4, 2, n_edge_types=1)
    with pytest.raises(TypeError, match="edge_weight must be a tensor, got Series"):
        model(X, NAMED, series)
    with pytest.raises(TypeError, match="edge_type must be a tensor, got Series"):
        model(X, NAMED, edge_type=series)
    with pytest.raises(TypeError, match="batch must be a tensor, got Series"):
        GraphRegressor(model, 1)(X, NAMED, batch=series[:4])
