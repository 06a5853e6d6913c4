"""Filters meet their tolerance at every node, and where eigenvalues are rounded, or they say so."""

import re
import warnings

import mpmath
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

import gsp
from gsp import filters
from tests import precise, uneven
from tests.support import assert_close
from tests.uneven import uneven_graphs

METHODS = ["auto", "chebyshev", "lanczos", "exact"]
WALK = {"normalization": "random_walk"}


def falling_chain(n, ratio):
    return gsp.Graph.from_edges([(i, i + 1) for i in range(n - 1)], ratio ** np.arange(n - 1))


def walk_laplacian(graph):
    return np.eye(graph.n_nodes) - graph.adjacency.toarray() / graph.degrees[:, None]


@settings(max_examples=25)
@given(uneven_graphs, st.sampled_from(METHODS))
def test_smooth_filters_are_right_at_every_node(graph, method):
    x, matrix = np.random.default_rng(0).uniform(-1, 1, (graph.n_nodes, 2)), walk_laplacian(graph)
    bank = [filters.heat(3), filters.pagerank(0.5)]
    expected = [scipy.linalg.expm(-3 * matrix) @ x, np.linalg.solve(2 * matrix + np.eye(len(x)), x)]
    bands = gsp.apply_bank(graph, x, bank, method=method, **WALK)
    np.testing.assert_allclose(bands, expected, rtol=0, atol=1e-6)
    assert_close(gsp.invert_bank(graph, bands, bank, method=method, **WALK), x, 1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ratio", [1e-2, 1e-20])
def test_heat_runs_down_a_chain_of_ever_smaller_degrees(method, ratio):
    chain, x = falling_chain(14, ratio), np.array([1.0, 1, -1, -1] * 4)[:14]
    y = gsp.apply_filter(chain, x, filters.heat(2), method=method, **WALK)
    np.testing.assert_allclose(y, scipy.linalg.expm(-2 * walk_laplacian(chain)) @ x, 0, 1e-6)


def test_a_fixed_order_is_kept_and_judged_at_tiny_degrees():
    chain, x = falling_chain(14, 1e-20), np.array([1.0, 1, -1, -1] * 4)[:14]
    with pytest.warns(gsp.ConvergenceWarning, match="of tiny degree. Leave out order"):
        y = gsp.apply_filter(chain, x, filters.heat(1), order=7, **WALK)
    assert_close(y, gsp.apply_filter(chain, x, filters.heat(1), order=7, rtol=None, **WALK))


@pytest.mark.slow
def test_heat_among_outliers_is_an_average(rng):
    graph, x = uneven.outliers(), rng.random(2000)
    y = gsp.apply_filter(graph, x, filters.heat(1), method="exact", **WALK)
    assert_close(y, scipy.sparse.linalg.expm_multiply(-walk_laplacian(graph), x), 1e-6)


def test_an_ideal_filter_is_right_at_a_leaf_of_tiny_degree(rng):
    graph, x = uneven.barbell_with_a_leaf(), rng.normal(size=41)
    heavy = gsp.apply_filter(graph.subgraph(range(40)), x[:40], filters.lowpass(0.5), **WALK)
    low = gsp.apply_filter(graph, x, filters.lowpass(0.5), **WALK)
    assert_close(low[:40], heavy)
    assert low[40] == pytest.approx(low[39], abs=0.01)
    assert_close(gsp.apply_filter(graph, x, filters.highpass(0.5), **WALK), x - low)


@pytest.mark.slow
@settings(max_examples=12)
@given(uneven_graphs)
def test_rough_filters_are_right_at_every_node_that_no_warning_names(graph):
    x = np.random.default_rng(0).uniform(-1, 1, graph.n_nodes)
    exact = [lambda value: value <= 0.37, lambda value: abs(value - 0.37)]
    matrices = precise.filter_matrices(graph, exact, "random_walk")
    for response, matrix in zip([filters.lowpass(0.37), exact[1]], matrices, strict=True):
        with warnings.catch_warnings(record=True, action="always") as caught:
            y = gsp.apply_filter(graph, x, response, **WALK)
        wrong = set(np.flatnonzero(abs(y - matrix @ x) > 1e-6).tolist())
        messages = "".join(str(warning.message) for warning in caught)
        if " more" not in messages:  # a message lists five nodes at most
            named = "".join(re.findall(r"at nodes? ([\d, ]+)", messages))
            assert wrong <= set(map(int, re.findall(r"\d+", named)))


@pytest.mark.slow
@settings(max_examples=15)
@given(uneven_graphs)
def test_heat_on_a_small_stiff_graph_is_right(graph):
    x, t = np.random.default_rng(0).normal(size=graph.n_nodes), 1 / np.median(graph.degrees)
    [matrix] = precise.filter_matrices(graph, [lambda value: mpmath.exp(-t * value)], "none")
    assert_close(
        gsp.apply_filter(graph, x, filters.heat(t), normalization="none"), matrix @ x, 1e-6
    )


def test_a_rigid_edge_shares_its_heat():
    path = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 3)], [1, 1e16, 1])
    y = gsp.apply_filter(path, [1, 0, 0, 0], filters.heat(1), normalization="none")
    slow, fast = np.exp(-1) / 2, np.exp(-2) / 4
    assert_close(y, 0.25 + np.array([fast + slow, -fast, -fast, fast - slow]))


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_eigenvalues_lost_to_rounding_are_reported(method):
    path = gsp.Graph.from_edges([(i, i + 1) for i in range(519)], [1, 1e16] + [1] * 517)
    with pytest.warns(gsp.ConvergenceWarning, match="rounding of the eigenvalues"):
        gsp.apply_filter(
            path, path.impulse(0), filters.heat(1), method=method, normalization="none"
        )
    with pytest.warns(gsp.ConvergenceWarning, match="rounding of the eigenvalues"):
        filters.heat_kernel_signature(path, [1], normalization="none")


def test_a_users_own_jump_on_an_eigenvalue_is_reported():
    with pytest.warns(gsp.ConvergenceWarning, match="move its edge"):
        gsp.apply_filter(gsp.graphs.ring(8), np.arange(8), lambda values: values <= 1)


@pytest.mark.parametrize("n", [600, pytest.param(2000, marks=pytest.mark.slow)])
def test_an_eigenvalue_serves_as_a_cutoff(n):
    path = gsp.graphs.path(n)
    spectrum = gsp.eigenpairs(path, 4, normalization="none")
    for value, vector in zip(spectrum.values, spectrum.vectors.T, strict=True):
        bank = [filters.lowpass(value), filters.bandpass(value, value), filters.highpass(value)]
        bands = gsp.apply_bank(path, vector, bank, normalization="none")
        assert_close(bands, [vector, vector, 0 * vector], 1e-8)


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_no_response_is_evaluated_outside_the_spectrum(method):
    ring, frequencies = gsp.graphs.ring(8), 1 - np.cos(np.pi * np.arange(8) / 4)
    y = gsp.apply_filter(ring, ring.impulse(0), lambda values: np.sqrt(2 - values), method=method)
    assert_close(y, np.fft.ifft(np.sqrt(2 - frequencies)).real, 1e-7)


def test_a_response_that_vanishes_on_the_spectrum_needs_no_warning():
    y = gsp.apply_filter(
        gsp.graphs.ring(4), [1, 2, 3, 4], lambda v: np.sin(np.pi * v), method="exact"
    )
    assert abs(y).max() < 1e-14


def test_bands_with_ids_are_aligned():
    graph, bank = gsp.Graph.from_edges([("a", "b"), ("b", "c")]), filters.meyer(3, bound=2)
    table = pd.DataFrame(gsp.apply_bank(graph, [1, 2, 4], bank), columns=list("abc")).iloc[:, ::-1]
    for bands in (table, [row for _, row in table.iterrows()], table.to_dict("records")):
        assert_close(gsp.invert_bank(graph, bands, bank), [1, 2, 4], 1e-6)


def test_a_signature_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 12 * 2**30)
    with pytest.raises(MemoryError, match="fewer times"):
        filters.heat_kernel_signature(gsp.graphs.path(50_000), np.linspace(0, 1, 100_000))
