"""Each method of the Laplacian solver gives SuperLU's answer, and a barrier."""

from functools import cache, partial

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import splu

import gsp
from gsp._linalg import EXACT, LaplacianRows, LaplacianSystem, _solver, laplacian_solver
from gsp._linalg._orderings import is_narrow, local_order, permuted
from tests.support import assert_close


@cache
def weights_of(name):
    if name == "expander":
        return gsp.Graph.from_networkx(nx.barabasi_albert_graph(1200, 4, seed=0)).adjacency
    return gsp.graphs.grid(35, 35).with_self_loops().adjacency


@pytest.fixture
def methods_used(monkeypatch):
    used = []

    def spy(method, *args):
        result = method(*args)
        used.append(method.__name__)
        return result

    for method in (_solver.factorize, _solver.approximate_inverse):
        monkeypatch.setattr(_solver, method.__name__, partial(spy, method))
    return used


@pytest.mark.parametrize("channels", [(), (2,), (21,)])
@pytest.mark.parametrize(
    ("name", "added", "method"),
    [
        ("grid", 1.0, []),
        ("expander", 0.0, []),
        ("grid", 0.0, ["factorize"]),
        ("grid", 0.0, ["approximate_inverse"]),
    ],
)
def test_every_method_solves_the_system(
    name, added, method, channels, methods_used, forbid_factors, rng
):
    if method == ["approximate_inverse"] or name == "expander":
        forbid_factors()
    weights = weights_of(name)
    n = weights.shape[0]
    ground = np.full(n, added)
    ground[0] = np.inf
    b = rng.normal(size=(n, *channels))
    given = b.copy()
    solve = laplacian_solver(LaplacianRows(weights, ground), 1e-12, columns=b[0].size)
    x = solve(b)

    matrix = (sp.diags_array(weights.sum(axis=1) + added) - weights).tocsc()[1:, 1:]
    assert methods_used == method
    assert_close(x[1:], splu(matrix).solve(b[1:]), 1e-9)
    assert not x[0].any()
    assert (matrix @ solve.barrier()[1:] > 0).all()
    np.testing.assert_array_equal(b, given)


def test_a_solid_grid_with_few_fixed_nodes_gets_no_expensive_factor(methods_used, rng):
    line = gsp.graphs.path(35).adjacency
    weights = sp.kronsum(sp.kronsum(line, line), line, format="csr")
    is_free, b = rng.random(35**3) > 0.0005, rng.normal(size=35**3)
    x = laplacian_solver(LaplacianRows(weights, np.where(is_free, 0, np.inf)), 1e-10)(b)
    assert not methods_used
    assert_close((weights.sum(axis=1) * x - weights @ x)[is_free], b[is_free], 1e-8)


def test_a_channel_of_zeros_or_of_another_size_does_not_disturb_the_others(rng):
    weights = weights_of("grid")
    solve = laplacian_solver(LaplacianRows(weights, np.ones(35**2)), 1e-10)
    b, sizes = rng.normal(size=35**2), np.array([0, 1e-80, 1, 1e80])
    x = solve(np.outer(b, sizes))
    assert not x[:, 0].any()
    assert_close(x[:, 1:] / sizes[1:], np.tile(solve(b), (3, 1)).T, 1e-9)


def test_both_forms_of_a_system_agree(rng):
    weights, ground, b = weights_of("grid"), rng.random(35**2), rng.normal(size=35**2)
    by_edges = laplacian_solver(LaplacianSystem.of(weights, ground), EXACT)
    assert_close(by_edges(b), laplacian_solver(LaplacianRows(weights, ground), EXACT)(b))


def test_a_hub_neither_scatters_the_order_nor_hides_that_a_graph_is_narrow(rng):
    n = 10_000
    ring = permuted(gsp.graphs.ring(n).adjacency, rng.permutation(n))
    wheel = sp.block_array([[None, np.ones((1, n))], [np.ones((n, 1)), ring]], format="csr")
    order = local_order(wheel)
    assert order[-1] == 0
    rows, columns = permuted(wheel, order)[:-1, :-1].nonzero()
    assert abs(rows - columns).max() <= 2
    assert is_narrow(wheel)
