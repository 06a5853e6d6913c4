import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

import gsp
from tests.support import assert_close, seeds


@pytest.mark.slow
def test_the_weights_are_those_of_cvxpy(rng):
    import cvxpy as cp

    x = rng.normal(size=(20, 4))
    graph = gsp.learn_graph(x, k=5, rtol=1e-12)
    tail, head = np.triu_indices(20, 1)
    weights, squares = graph.adjacency.toarray()[tail, head], pdist(x, "sqeuclidean")
    theta = (20 - 2 * weights @ weights) / (squares @ weights)  # no scaling lowers a minimum
    ends = np.eye(20)[tail] + np.eye(20)[head]
    w = cp.Variable(len(weights), nonneg=True)
    objective = theta * squares @ w + cp.sum_squares(w) - cp.sum(cp.log(ends.T @ w))
    cp.Problem(cp.Minimize(objective)).solve()
    assert_close(weights, w.value, 1e-3)


@settings(max_examples=15)
@given(seeds, st.integers(3, 10), st.sampled_from([1e-100, 1, 1e100]))
def test_the_conditions_for_a_minimum_hold_for_one_theta(seed, k, unit):
    x = np.random.default_rng(seed).normal(size=(30, 6))
    graph = gsp.learn_graph(unit * (x + 1e4), k=k, rtol=1e-14)
    assert 2 * graph.n_edges / 30 == pytest.approx(k, rel=0.05)

    w, squares = graph.adjacency.toarray(), cdist(x, x, "sqeuclidean") + np.diag([np.nan] * 30)
    break_even = (np.add.outer(1 / graph.degrees, 1 / graph.degrees) - 2 * w) / squares
    theta = np.median(break_even[w > 0])
    np.testing.assert_allclose(break_even[w > 0], theta, rtol=1e-4)
    assert np.nanmax(break_even) <= theta * (1 + 1e-4)


def test_a_grid_is_recovered_from_smooth_signals_with_gaps(rng):
    grid = gsp.graphs.grid(8)
    noise = rng.normal(size=(64, 2000))
    x = gsp.apply_filter(grid, noise, gsp.filters.heat(1), normalization="none")
    x[rng.random(x.shape) < 0.2] = np.nan
    learned = gsp.learn_graph(x, k=2 * grid.n_edges / 64)
    assert sp.triu(learned.adjacency * grid.adjacency).nnz > 0.9 * grid.n_edges


def test_heavy_tails_and_far_outliers_leave_no_node_isolated(rng):
    x = rng.standard_cauchy((400, 3))
    x[:2] += 1e12
    graph = gsp.learn_graph(x, k=6)
    assert graph.degrees.min() > 1e-5
    assert 2 * graph.n_edges / 400 == pytest.approx(6, rel=0.05)


def test_a_table_names_the_nodes():
    table = pd.DataFrame([[0, 0], [9, 9], [0, 1], [9, 8]], index=list("wxyz"))
    assert [part.nodes for part in gsp.learn_graph(table, k=1).components()] == [
        ("w", "y"),
        ("x", "z"),
    ]


def test_identical_rows_cannot_have_few_neighbours():
    with pytest.warns(UserWarning, match="9 neighbours a node, not k=2"):
        gsp.learn_graph(np.ones((10, 3)), k=2)


def test_a_solver_that_stops_short_says_so(rng, monkeypatch):
    monkeypatch.setattr("gsp.graphs._learning._MOST_STEPS", 3)
    with pytest.warns(gsp.ConvergenceWarning, match="duality gap of"):
        gsp.learn_graph(rng.normal(size=(30, 5)), k=20)


@pytest.mark.parametrize(
    ("x", "k", "message"),
    [
        (np.eye(3), 3, "k must be at most 2"),
        (np.eye(1), 1, "number of nodes must be at least 2"),
        (np.empty((4, 0)), 1, "no values"),
        ([[0, 1], [1, 2], [np.nan, np.nan]], 1, "node 2 can be compared"),
        ([[0, 1], [np.inf, 2]], 1, "finite"),
    ],
)
def test_bad_input_is_named(x, k, message):
    with pytest.raises(ValueError, match=message):
        gsp.learn_graph(x, k=k)
