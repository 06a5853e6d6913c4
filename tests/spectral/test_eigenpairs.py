import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

import gsp
from gsp._linalg import _extremal
from tests import dense
from tests.support import assert_close, graphs, normalizations, public_dataset, seeds


def from_networkx(g):
    return gsp.Graph(nx.to_scipy_sparse_array(g))


def side_by_side(*parts):
    return gsp.Graph(sp.block_diag([part.adjacency for part in parts]))


def widely_weighted(graph, decades):
    upper = sp.triu(graph.adjacency).tocsr()
    upper.data = 10 ** np.random.default_rng(0).uniform(-decades / 2, decades / 2, upper.nnz)
    return gsp.Graph(upper, symmetrize="max")


def assert_right(graph, k, which="smallest", normalization="symmetric", **options):
    spectrum = gsp.eigenpairs(graph, k, which=which, normalization=normalization, **options)
    c, sigma, nu = dense.parts(graph, 2, normalization)
    np.fill_diagonal(c, 0)
    form = sigma[:, None] * (np.diag(c.sum(axis=1)) - c) * sigma
    values = np.linalg.eigvalsh(form / np.sqrt(np.outer(nu, nu)))
    v, scale = spectrum.vectors, values[-1]
    expected = values[:k] if which == "smallest" else values[-k:]
    np.testing.assert_allclose(spectrum.values, expected, rtol=0, atol=1e-12 * scale)
    assert_close(v.T @ (nu[:, None] * v), np.eye(k), 1e-10)
    errors = (form @ v - nu[:, None] * v * spectrum.values) / np.sqrt(nu)[:, None]
    residuals = np.linalg.norm(errors, axis=0)
    np.testing.assert_allclose(spectrum.residuals, residuals, rtol=0, atol=1e-13 * scale)
    assert residuals.max() <= 2e-10 * scale


HARD = {
    "hypercube": from_networkx(nx.hypercube_graph(9)),
    "torus": from_networkx(nx.grid_2d_graph(22, 22, periodic=True)),
    "star": from_networkx(nx.star_graph(400)),
    "complete": from_networkx(nx.complete_graph(320)),
    "tree": from_networkx(nx.balanced_tree(2, 8)),
    "power law": from_networkx(nx.barabasi_albert_graph(600, 4, seed=0)).with_self_loops(),
    "wheel": from_networkx(nx.wheel_graph(400)),
    "rook": from_networkx(nx.cartesian_product(nx.complete_graph(18), nx.complete_graph(19))),
    "twelve decades": widely_weighted(gsp.graphs.grid(20), 12),
    "twins": side_by_side(gsp.graphs.ring(310), gsp.graphs.path(4), gsp.graphs.ring(310)),
}


@given(graphs, st.integers(1, 12), st.sampled_from(["smallest", "largest"]), normalizations)
def test_small_graphs_agree_with_dense_algebra(graph, k, which, normalization):
    assert_right(graph, min(k, graph.n_nodes), which, normalization)


@pytest.mark.parametrize("which", ["smallest", "largest"])
@pytest.mark.parametrize("name", HARD)
def test_large_graphs_agree_with_dense_algebra(name, which, normalization):
    assert_right(HARD[name], 24, which, normalization)


@pytest.mark.parametrize("name", HARD)
def test_no_factor_is_needed(name, forbid_factors):
    forbid_factors()
    assert_right(HARD[name], 24)


@pytest.mark.parametrize("k", [2, 9, 17, 26, 45])
def test_every_copy_is_found_wherever_k_cuts_a_repeated_eigenvalue(k):
    """Twenty equal arms around a hub repeat eigenvalues 19 times, more than any block holds."""
    spider = nx.Graph((max(node - 20, 0), node) for node in range(1, 401))
    assert_right(from_networkx(spider), k)


def test_a_polynomial_that_damps_wanted_pairs_is_not_believed(monkeypatch):
    surveys = _extremal._surveys

    def overcounting(*args):
        for values, weights in surveys(*args):
            yield np.r_[values[0] - 1e-3, values], np.r_[1, weights]

    monkeypatch.setattr(_extremal, "is_narrow", lambda matrix: False)
    monkeypatch.setattr(_extremal, "_surveys", overcounting)
    assert_right(HARD["power law"], 5)


@pytest.mark.parametrize("seed", range(8))
def test_a_hypercube_has_its_repeated_eigenvalue_in_any_order_of_nodes(seed):
    order = np.random.default_rng(seed).permutation(512)
    for cube, k in [(HARD["hypercube"], 10), (from_networkx(nx.hypercube_graph(7)), 8)]:
        rows = order[order < cube.n_nodes]
        shuffled = gsp.Graph(cube.adjacency[rows][:, rows])
        assert_close(gsp.eigenpairs(shuffled, k, normalization="none").values, [0] + [2] * (k - 1))


def test_cora_has_a_zero_for_each_component():
    cora = public_dataset("cora").graph
    assert np.count_nonzero(gsp.eigenpairs(cora, 80).values == 0) == 78
    assert not gsp.eigenpairs(cora, 20).values.any()
    assert np.count_nonzero(gsp.eigenpairs(cora, 80, which="largest").values > 2 - 1e-9) == 62


@pytest.mark.parametrize("n", [2000, 50_000])
def test_both_ends_of_a_long_path_converge(n):
    path, exact = gsp.graphs.path(n), 4 * np.sin(np.pi * np.arange(n) / (2 * n)) ** 2
    assert_close(gsp.eigenpairs(path, 3, normalization="none").values, exact[:3], 1e-8)
    assert_close(gsp.eigenpairs(path, 3, which="largest", normalization="none").values, exact[-3:])


@pytest.mark.slow
def test_reaching_the_limit_is_reported(forbid_factors):
    forbid_factors()
    with pytest.warns(gsp.ConvergenceWarning, match=r"residual of \d.*not rtol"):
        spectrum = gsp.eigenpairs(gsp.graphs.path(50_000), 3, which="largest", maxiter=1)
    assert spectrum.vectors.shape == (50_000, 3)
    assert spectrum.residuals.max() > 1e-8


@pytest.mark.slow
def test_weights_beyond_the_reach_of_an_iteration_give_a_warning_and_no_overflow(forbid_factors):
    forbid_factors()
    graph = widely_weighted(gsp.graphs.grid(18), 280)
    with pytest.warns(gsp.ConvergenceWarning):
        spectrum = gsp.eigenpairs(graph, 5, normalization="none", maxiter=2)
    assert np.isfinite(spectrum.vectors).all()


@pytest.mark.slow
def test_a_continuum_of_eigenvalues_far_below_the_tolerance_needs_no_warning():
    assert_right(widely_weighted(HARD["power law"], 200), 5)


def test_an_unfinished_search_is_reported_even_if_its_residuals_are_small(monkeypatch):
    search = _extremal.highest_vectors
    monkeypatch.setattr(_extremal, "highest_vectors", lambda *args: (search(*args)[0], 2))
    with pytest.warns(gsp.ConvergenceWarning, match="may have missed"):
        gsp.eigenpairs(gsp.graphs.path(400), 3)


def test_all_pairs_can_be_asked_for_but_no_more():
    assert_close(gsp.eigenpairs(gsp.graphs.path(3), 3, normalization="none").values, [0, 1, 3])
    assert gsp.eigenpairs(gsp.graphs.path(1), 1).values.tolist() == [0]
    assert gsp.eigenpairs(gsp.Graph(np.zeros((0, 0)))).vectors.shape == (0, 0)
    with pytest.raises(ValueError, match="number of nodes, 3; got 8"):
        gsp.eigenpairs(gsp.graphs.path(3), 8)


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e12, 1e200])
@pytest.mark.parametrize("n", [6, 600])
def test_tolerances_are_relative(n, scale):
    ring = gsp.Graph(scale * gsp.graphs.ring(n).adjacency)
    values = gsp.eigenpairs(ring, 6, normalization="none").values
    assert_close(values, scale * 4 * np.sin(np.pi * np.array([0, 1, 1, 2, 2, 3]) / n) ** 2, 1e-10)
    assert np.count_nonzero(values == 0) == 1


def test_every_run_gives_the_same_vectors():
    first, second = (gsp.eigenpairs(HARD["star"], 9).vectors for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_many_components_need_no_square_matrix():
    dust = gsp.Graph(sp.kron(sp.eye_array(30_000), gsp.graphs.path(3).adjacency))
    assert_close(gsp.eigenpairs(dust, 4, which="largest").values, [2] * 4)


def test_the_full_spectrum_of_a_huge_graph_is_refused(monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**30)
    with pytest.raises(MemoryError, match="Ask for fewer pairs"):
        gsp.eigenpairs(gsp.graphs.path(200_000))


@given(graphs, normalizations, seeds)
def test_the_fourier_transform_inverts_and_diagonalises(graph, normalization, seed):
    x = np.random.default_rng(seed).normal(size=(graph.n_nodes, 2))
    spectrum = gsp.eigenpairs(graph, normalization=normalization)
    assert_close(spectrum.inverse_transform(spectrum.transform(x)), x, 1e-10)
    expected = x + dense.p_laplacian(graph, x, 2, normalization)
    assert_close(spectrum.filter(x, lambda values: 1 + values), expected, 1e-10)


@given(graphs, st.integers(1, 5))
def test_by_default_a_spectrum_filters_as_the_random_walk_and_keeps_a_constant(graph, k):
    n, heat = graph.n_nodes, gsp.filters.heat(5)
    spectrum, x = gsp.eigenpairs(graph), np.cos(np.arange(n))
    assert_close(spectrum.vectors, gsp.eigenpairs(graph, normalization="symmetric").vectors)
    walk = gsp.laplacian(graph, normalization="random_walk").toarray()
    assert_close(spectrum.filter(x, heat), expm(-5 * walk) @ x, 1e-9)
    lowest = spectrum[: len(graph.components()) + k]
    assert_close(lowest.filter(np.full(n, 20.0), heat), np.full(n, 20.0), 1e-9)


def test_a_partial_transform_projects(karate, normalization, rng):
    spectrum, x = gsp.eigenpairs(karate, 5, normalization=normalization), rng.normal(size=34)
    rest = x - spectrum.inverse_transform(spectrum.transform(x))
    nu = dense.parts(karate, 2, normalization)[2]
    np.testing.assert_allclose(spectrum.vectors.T @ (nu * rest), 0, atol=1e-13)


def test_ritz_pairs_filter_their_start_vector(karate, rng):
    x, s = rng.normal(size=34), gsp.affinity(karate)
    assert_close(gsp.lanczos(s, x, 3).ritz().filter(x, np.square), s @ (s @ x))


def test_a_spectrum_checks_signals_and_keeps_float32():
    spectrum = gsp.eigenpairs(gsp.Graph.from_edges([("b", "a"), ("a", "c")]), 2)
    assert_close(spectrum.transform({"a": 2, "b": 1, "c": 3}), spectrum.transform([1, 2, 3]))
    x = np.ones(3, np.float32)
    assert spectrum.inverse_transform(spectrum.transform(x)).dtype == np.float32
    assert spectrum.filter(x, np.exp).dtype == np.float32
    with pytest.raises(ValueError, match="one row per eigenpair"):
        spectrum.inverse_transform(x)


def test_a_spectrum_can_be_sliced_and_takes_gains(karate, normalization, rng):
    spectrum, x = gsp.eigenpairs(karate, normalization=normalization), rng.normal(size=34)
    low = spectrum.values < 0.5
    expected = gsp.apply_filter(karate, x, gsp.filters.lowpass(0.5), normalization=normalization)
    assert_close(spectrum.filter(x, low), expected)
    for part in (spectrum[low], spectrum[: low.sum()], spectrum[np.flatnonzero(low)[::-1]]):
        assert_close(part.values, spectrum.values[low])
        assert_close(part.inverse_transform(part.transform(x)), expected)
    assert spectrum[-1].vectors.shape == (34, 1)
    with pytest.raises(ValueError, match="one gain for each of the 34"):
        spectrum.filter(x, [1, 0])


@pytest.mark.parametrize("n", [8, 400])
def test_no_eigenvalue_exceeds_two(n):
    assert gsp.eigenpairs(gsp.graphs.ring(n), 2, which="largest").values[-1] <= 2
    assert gsp.spectral_density(gsp.graphs.ring(n), steps=n).values[-1] <= 2
