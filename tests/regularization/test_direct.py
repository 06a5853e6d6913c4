"""The direct methods: one linear system at p = 2, and dynamic programming on forests at p = 1."""

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.linalg import spsolve

import gsp
from gsp.calculus import incidence, node_measure
from tests.support import assert_close, normalizations, seeds


@pytest.fixture
def _no_iteration(monkeypatch):
    monkeypatch.delattr("gsp.regularization._regularizer.Regularizer._minimise_by_iteration")


def quadratic_minimiser(graph, x, mu, normalization):
    k, known = incidence(graph, normalization, 2), ~np.isnan(x)
    matrix, f = (k.T @ k).tocsr(), np.nan_to_num(x)
    if mu is None:
        f[~known] = spsolve(matrix[~known][:, ~known].tocsc(), -(matrix @ f)[~known])
        return f, np.sum((k @ f) ** 2)
    masses = mu * node_measure(graph, normalization) * known
    solution = spsolve((matrix + sp.diags_array(masses)).tocsc(), masses * f)
    return solution, np.sum((k @ solution) ** 2) + masses @ (solution - f) ** 2


@pytest.mark.usefixtures("_no_iteration")
@pytest.mark.parametrize(("mu", "gaps"), [(None, 0.98), (None, 0.3), (1, 0), (1e-4, 0), (2, 0.9)])
@pytest.mark.parametrize("rtol", [1e-2, 1e-6])
def test_the_gap_and_the_tolerance_hold_at_p_2(mu, gaps, rtol, normalization, rng):
    graph = gsp.graphs.sensor(800).largest_component()
    x = rng.normal(size=(graph.n_nodes, 6)) + 3
    x[rng.random(len(x)) < gaps, :5] = np.nan  # the last channel has gaps of its own
    x[rng.random(len(x)) < gaps, 5] = np.nan
    solution = gsp.inpaint(graph, x, p=2, mu=mu, rtol=rtol, normalization=normalization)

    best = [quadratic_minimiser(graph, column, mu, normalization) for column in x.T]
    least = sum(objective for _, objective in best)
    assert solution.objective - solution.gap <= least * (1 + 1e-12)
    assert least * (1 - 1e-12) <= solution.objective <= least * (1 + rtol)
    assert abs(solution.signal.T - [f for f, _ in best]).max() <= 4 * 0.1 * np.sqrt(rtol)
    if mu is None:
        np.testing.assert_array_equal(solution.signal[~np.isnan(x)], x[~np.isnan(x)])


def test_a_cluster_that_the_iteration_cannot_see_is_left_to_the_general_method(forbid_factors):
    forbid_factors()
    edges = [(i, i + 1) for i in range(9)] + [(8, 10), (10, 11), (11, 12), (10, 12)]
    graph = gsp.Graph.from_edges(edges, [1] * 9 + [1e-50, 0.9, 0.7, 0.3])
    assert_close(gsp.inpaint(graph, {0: 0, 9: 1}, p=2).signal[10:], np.full(3, 8 / 9), 1e-6)


def random_forest(n, reach, seed):
    """Each node joins one of the last few, or with a reach of 1 the last: paths."""
    rng = np.random.default_rng(seed)
    children = np.flatnonzero(rng.random(n) < 0.9)[1:]
    parents = np.maximum(children - rng.integers(1, reach + 1, len(children)), 0)
    edges = rng.permutation(n)[np.c_[children, parents]]
    return gsp.Graph.from_edges(edges, rng.lognormal(size=len(edges)), nodes=range(n))


@pytest.mark.slow
@pytest.mark.usefixtures("_no_iteration")
@settings(max_examples=30)
@given(st.integers(8, 60), st.sampled_from([1, 2, 5, 100]), normalizations, seeds)
def test_total_variation_on_a_forest_is_cvxpys(n, reach, normalization, seed):
    graph, rng = random_forest(n, reach, seed), np.random.default_rng(seed)
    x, mu = rng.normal(size=n).round(1), 10 ** rng.uniform(-1.5, 1) * rng.lognormal(size=n)
    solution = gsp.denoise(graph, x, p=1, mu=mu, normalization=normalization, rtol=1e-12)

    f, masses = cp.Variable(n), mu * node_measure(graph, normalization)
    objective = cp.norm1(incidence(graph, normalization, 1) @ f) + masses @ cp.square(f - x)
    least = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    f.value = solution.signal
    assert objective.value <= least * (1 + 1e-9)
    assert solution.objective == pytest.approx(objective.value, rel=1e-12)


@pytest.mark.usefixtures("_no_iteration")
@pytest.mark.parametrize("shape", [nx.path_graph, nx.star_graph, nx.random_labeled_tree])
@pytest.mark.parametrize("mu", [1e-9, 1e-2, 1, 1e6])
def test_the_flows_on_a_large_tree_satisfy_the_conditions_of_a_minimum(shape, mu, rng):
    tree = shape(3000, seed=0) if shape is nx.random_labeled_tree else shape(3000)
    graph = gsp.Graph.from_networkx(tree)
    x = np.sqrt(np.arange(graph.n_nodes)) + rng.normal(size=graph.n_nodes)
    f = gsp.denoise(graph.with_self_loops(), x, p=1, mu=mu).signal

    k = incidence(graph, "none", 1)
    flows = spsolve(k.T.tocsr()[1:].tocsc(), 2 * mu * (x - f)[1:])
    jumps = k @ f
    assert abs(flows).max() <= 1 + 1e-4
    assert abs(flows - np.sign(jumps))[jumps != 0].max(initial=0) <= 1e-4
    assert f.mean() == pytest.approx(x.mean(), rel=1e-12)
