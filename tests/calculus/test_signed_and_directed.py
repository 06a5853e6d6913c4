import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import gsp
from gsp import Operator
from tests.operators import cycle, random_arcs, random_signs
from tests.support import assert_close, seeds


@pytest.mark.parametrize("n", [30, pytest.param(2000, marks=pytest.mark.slow)])
def test_a_balanced_graph_has_a_zero_whose_vector_shows_its_camps(n, normalization, rng):
    graph, camps = gsp.graphs.sensor(n).largest_component(), rng.choice([-1.0, 1], n)
    signs = sp.diags_array(camps[: graph.n_nodes])
    weights = sp.csr_array(signs @ graph.adjacency @ signs)
    operator = Operator.from_signed(weights, normalization=normalization)
    spectrum = gsp.eigenpairs(operator, 4)
    assert spectrum.values[0] == 0
    assert abs(np.sign(spectrum.vectors[:, 0]) @ signs.diagonal()) == graph.n_nodes
    assert_close(
        spectrum.values, gsp.eigenpairs(graph, 4, normalization=normalization).values, 1e-8
    )
    assert_close(gsp.embed(operator, 2), spectrum.vectors[:, :2], 1e-6)


def test_a_frustrated_cycle_has_its_closed_form():
    weights = cycle(9).toarray()
    weights[0, 1] = -1
    values = gsp.eigenpairs(Operator.from_signed(weights + weights.T)).values
    assert_close(values, np.sort(2 - 2 * np.cos(np.pi * (2 * np.arange(9) + 1) / 9)))


@given(seeds)
def test_the_signed_energy_is_that_of_the_disagreements(seed):
    weights, x = random_signs(8, seed).toarray(), np.random.default_rng(seed).normal(size=8)
    expected = np.sum(abs(weights) * (x[:, None] - np.sign(weights) * x) ** 2) / 2
    assert x @ Operator.from_signed(weights).matrix @ x == pytest.approx(expected)


@pytest.mark.parametrize("diagonal", [1, -1, np.nan])
def test_the_diagonal_of_a_correlation_matrix_is_no_self_loop(diagonal, normalization, rng):
    hollow = np.corrcoef(rng.normal(size=(4, 9))) * (1 - np.eye(4))
    table = pd.DataFrame(hollow + np.diag([diagonal] * 4), list("abcd"), list("abcd"))
    found, expected = (
        Operator.from_signed(w, normalization=normalization) for w in (table, hollow)
    )
    assert found.nodes == tuple("abcd")
    assert_close(gsp.eigenpairs(found).values, gsp.eigenpairs(expected).values)
    assert_close(found.mass, abs(hollow).sum(axis=1) ** (normalization == "random_walk"))


@given(seeds, st.integers(4, 12), st.floats(0.3, 3), st.booleans())
def test_chungs_laplacian_is_that_of_networkx(seed, n, per_node, on_a_cycle):
    g = nx.DiGraph(random_arcs(n, per_node, seed) + on_a_cycle * cycle(n))
    g.remove_edges_from([(u, v) for u, v, w in g.edges(data="weight") if not w])
    # For a periodic graph NetworkX takes the lazy walk, which halves the Laplacian.
    factor = 2 if nx.is_strongly_connected(g) and not nx.is_aperiodic(g) else 1
    expected = factor * nx.directed_laplacian_matrix(g)
    symmetric = Operator.from_directed(g, normalization="symmetric")
    assert_close(symmetric.matrix.toarray(), expected, 1e-10)
    assert_close(symmetric.matrix @ np.eye(n), expected, 1e-10)
    walk = Operator.from_directed(g)
    assert_close(gsp.apply_filter(walk, np.ones(n), gsp.filters.heat(3)), np.ones(n), 1e-6)
    combinatorial = factor * nx.directed_combinatorial_laplacian_matrix(g)
    assert_close(walk.matrix.toarray(), combinatorial, 1e-10)
    assert_close(gsp.eigenpairs(walk).values, np.linalg.eigvalsh(expected), 1e-10)


def test_teleportation_can_be_chosen():
    g = nx.DiGraph(random_arcs(9, 2) + cycle(9))
    expected = nx.directed_laplacian_matrix(g, walk_type="pagerank", alpha=0.85)
    found = Operator.from_directed(g, teleport=0.15, normalization="symmetric")
    assert_close(found.matrix.toarray(), expected, 1e-10)


def test_symmetric_weights_give_the_laplacian():
    graph = gsp.graphs.path(7).with_self_loops()
    found = Operator.from_directed(graph.adjacency, normalization="symmetric").matrix
    assert_close(found.toarray(), gsp.laplacian(graph).toarray())


@pytest.mark.parametrize(("n", "back"), [(200, 4), pytest.param(1500, 1.2, marks=pytest.mark.slow)])
def test_a_rarely_visited_node_gets_its_exact_share(n, back):
    weights = sp.diags_array([back, 1.0], offsets=[-1, 1], shape=(n, n)).tolil()
    weights[0, 0], weights[-1, -1] = back, 1
    mass = Operator.from_directed(weights).mass
    np.testing.assert_allclose(mass, mass[0] * float(back) ** -np.arange(n), rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("is_strong", [True, False])
def test_a_large_graph_is_in_balance_without_a_dense_matrix(is_strong):
    n = 20_000
    weights = random_arcs(n, 3) + cycle(n) if is_strong else random_arcs(n, 3)
    tracemalloc.start()
    operator = Operator.from_directed(weights)
    kept = gsp.apply_filter(operator, np.ones(n), gsp.filters.heat(3))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < n * n / 8
    np.testing.assert_allclose(kept, 1, rtol=1e-5)
    out, follow = weights.sum(axis=1), 1 if is_strong else 0.95
    walked = follow * (operator.mass / np.where(out > 0, out, 1)) @ weights
    np.testing.assert_allclose(walked + (1 - walked.sum()) / n, operator.mass, rtol=1e-10)


@pytest.mark.parametrize("build", [Operator, Operator.from_signed, Operator.from_directed])
@pytest.mark.parametrize("n", [0, 1])
def test_the_smallest_operators_pass_a_signal_unchanged(build, n):
    operator = build(np.zeros((n, n)))
    assert gsp.eigenpairs(operator).values.tolist() == [0] * n
    assert gsp.apply_filter(operator, np.ones(n), gsp.filters.heat(1)).tolist() == [1] * n


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Operator.from_signed([[0, 1], [-1, 0]]), "weights is not symmetric"),
        (lambda: Operator.from_signed([[0, np.nan], [np.nan, 0]]), r"\(0, 1\) has weight nan"),
        (lambda: Operator.from_directed([[0, -1], [1, 0]]), r"\(0, 1\) has weight -1"),
        (lambda: Operator.from_directed([[0, 1], [0, 0]], teleport=0), "not strongly connected"),
        (lambda: Operator.from_directed(cycle(3), teleport=2), "teleport must be at most 1"),
        (lambda: Operator.from_directed(cycle(3), normalization="x"), "must be one of"),
        (
            lambda: Operator.from_directed(np.eye(400, k=1) + 10 * np.eye(400, k=-1)),
            "too rarely.*teleport",
        ),
        (lambda: gsp.Graph([[0, -1], [-1, 0]]), "Operator.from_signed"),
    ],
)
def test_bad_weights_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
