import networkx as nx
import numpy as np
import pytest
from scipy.linalg import eigvalsh

import gsp
from gsp._linalg import conjugate_gradients, minimal_residual
from gsp.calculus import Edges
from tests.support import assert_close, path, random_graph


def system(graph, normalization, diagonal):
    """The dense matrix L + diagonal, scaled as `Edges` scales it, and its preconditioner."""
    edges = Edges.of(graph, normalization, 2)
    matrix = gsp.laplacian(graph, normalization=normalization).toarray() / edges.scale**2
    return matrix + np.diag(diagonal), edges.preconditioner(edges.capacity, diagonal)


@pytest.mark.parametrize("normalization", ["symmetric", "none"])
def test_elimination_is_exact_on_a_path(normalization, rng):
    (matrix, solve), b = system(path(30), normalization, np.full(30, 1e-3)), rng.normal(size=30)
    assert_close(solve(b), np.linalg.solve(matrix, b), 1e-10)


@pytest.mark.parametrize("decades", [0, 8])
def test_elimination_keeps_the_condition_number_small(decades):
    graph = random_graph(150, density=0.1, decades=decades)
    matrix, solve = system(graph, "none", 1e-6 * graph.impulse(0))
    values = np.sort(np.linalg.eigvals(solve(matrix)).real)
    assert np.linalg.cond(matrix) > 1e8
    assert 0 < values[-1] < 20 * values[0]


def test_conjugate_gradients_solve_a_dense_graph(rng):
    graph = gsp.Graph.from_networkx(nx.complete_graph(300))
    (matrix, solve), b = system(graph, "none", np.full(300, 1e-2)), rng.normal(size=300)
    x = conjugate_gradients(lambda x: matrix @ x, solve, b, 1e-12)
    assert_close(x, np.linalg.solve(matrix, b), 1e-9)


def test_minres_solves_an_indefinite_system(rng):
    graph, b = random_graph(60, density=0.2), rng.normal(size=60)
    matrix, solve = system(graph, "none", np.ones(60))
    matrix -= 2 * np.eye(60)
    assert eigvalsh(matrix)[2] < 0 < eigvalsh(matrix)[-1]
    x = minimal_residual(lambda x: matrix @ x, solve, b, 1e-12)
    assert_close(x, np.linalg.solve(matrix, b), 1e-9)
