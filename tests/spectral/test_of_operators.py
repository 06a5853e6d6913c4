"""Spectra and filters of an `Operator`, against dense algebra and against those of a graph."""

import numpy as np
import pytest
import scipy.sparse as sp

import gsp
from gsp import Operator, filters
from tests.operators import KINDS, cycle, dense_filter, dense_pairs, graded_disc, sphere
from tests.support import assert_close

SIZES = [25, pytest.param(420, marks=pytest.mark.slow)]


@pytest.fixture(params=KINDS)
def build(request):
    return KINDS[request.param]


def norm(operator, x):
    return np.sqrt(operator.mass @ x**2)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("which", ["smallest", "largest"])
def test_eigenpairs_solve_the_generalised_problem(build, n, which):
    operator = build(n)
    exact, _ = dense_pairs(operator)
    spectrum = gsp.eigenpairs(operator, 8, which=which)
    expected = exact[:8] if which == "smallest" else exact[-8:]
    np.testing.assert_allclose(spectrum.values, expected, rtol=1e-8, atol=1e-13 * exact[-1])
    assert np.array_equal(spectrum.values == 0, expected < 1e-14 * exact[-1])
    weighted = operator.mass[:, None] * spectrum.vectors
    assert_close(spectrum.vectors.T @ weighted, np.eye(8), 1e-9)
    misfit = (operator.matrix @ spectrum.vectors - weighted * spectrum.values).T / operator.mass
    assert norm(operator, misfit.T).max() <= 2e-10 * exact[-1]


@pytest.mark.parametrize("n", SIZES)
def test_the_bound_and_the_density_hold(build, n):
    operator = build(n)
    exact, _ = dense_pairs(operator)
    assert exact[-1] <= gsp.spectral_bound(operator) <= 1.021 * exact[-1]
    density, at = gsp.spectral_density(operator, probes=10), np.linspace(0.01, 0.99, 9) * exact[-1]
    assert abs(density.cdf(at) - np.searchsorted(exact, at) / n).max() <= density.error + 1e-12


@pytest.mark.parametrize("n", SIZES)
def test_filters_meet_their_tolerance_by_each_method(build, n, rng):
    operator, x = build(n), rng.normal(size=(n, 2))
    heat = filters.heat(30 / gsp.spectral_bound(operator))
    expected = dense_filter(operator, heat) @ x
    for method in ("auto", "chebyshev", "lanczos", "exact"):
        found = gsp.apply_filter(operator, x, heat, method=method, rtol=1e-9)
        assert np.all(norm(operator, found - expected) <= 1e-9 * norm(operator, x))


def test_a_bank_is_inverted_and_the_signature_is_the_diagonal(build, rng):
    operator, x = build(25), rng.normal(size=25)
    bound = gsp.spectral_bound(operator)
    bank = filters.mexican_hat(4, bound=bound)
    bands = gsp.apply_bank(operator, x, bank, method="chebyshev")
    restored = gsp.invert_bank(operator, bands, bank, method="chebyshev")
    assert norm(operator, restored - x) <= 1e-6 * norm(operator, x)
    assert filters.frame_bounds(operator, filters.meyer(3, bound=bound)) == pytest.approx((1, 1))
    expected = dense_filter(operator, filters.heat(5 / bound)).diagonal()
    signature = filters.heat_kernel_signature(operator, [5 / bound])[:, 0]
    assert_close(signature * operator.mass, expected, 1e-6)


def test_an_ideal_filter_at_zero_projects_on_the_null_space(build, rng):
    operator, x = build(25), rng.normal(size=25)
    expected = dense_filter(operator, lambda values: values < 1e-9) @ x
    np.testing.assert_allclose(
        gsp.apply_filter(operator, x, filters.lowpass(0)), expected, atol=1e-8
    )


def test_degrees_as_masses_give_the_random_walk_at_every_node():
    edges = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4)]
    graph, x = gsp.Graph.from_edges(edges, [1, 2, 3, 1e-30, 1e-60]), np.arange(5.0)
    operator = Operator(gsp.laplacian(graph, normalization="none"), mass=graph.degrees)
    walk = {"normalization": "random_walk"}
    expected = gsp.apply_filter(graph, x, filters.heat(2), **walk)
    assert_close(gsp.apply_filter(operator, x, filters.heat(2)), expected, 1e-6)
    assert_close(gsp.eigenpairs(operator, 2).values, gsp.eigenpairs(graph, 2, **walk).values)


def test_a_filter_is_right_at_vertices_of_tiny_mass(rng):
    operator = Operator.from_mesh(*graded_disc(10, 0.5))
    x, heat = rng.normal(size=80), filters.heat(1e-4)
    found = gsp.apply_filter(operator, x, heat, method="chebyshev")
    assert_close(found, dense_filter(operator, heat) @ x, 3e-6)


def test_each_component_of_a_signed_graph_competes_for_the_lowest_places():
    triangle, chain = 1 - np.eye(3), np.eye(5, k=1) + np.eye(5, k=-1)
    operator = Operator.from_signed(sp.block_diag([-9 * triangle, -7 * triangle, chain]))
    assert_close(gsp.eigenpairs(operator, 5).values, dense_pairs(operator)[0][:5])


@pytest.mark.slow
@pytest.mark.parametrize("which", ["smallest", "largest"])
@pytest.mark.parametrize(
    "weights",
    [sp.block_diag([cycle(8)] * 50), sp.eye_array(1500, k=1), sp.csr_array((400, 400))],
    ids=["repeated eigenvalues", "crowded eigenvalues", "no arcs"],
)
def test_teleportation_loses_no_eigenvalue(weights, which):
    operator = Operator.from_directed(weights, normalization="symmetric")
    exact = np.linalg.eigvalsh(operator.matrix.toarray())
    expected = exact[:6] if which == "smallest" else exact[-6:]
    assert_close(gsp.eigenpairs(operator, 6, which=which).values, expected, 1e-9)


@pytest.mark.slow
def test_an_unfinished_search_says_so(forbid_factors):
    forbid_factors()
    with pytest.warns(gsp.ConvergenceWarning, match="relative residual"):
        gsp.eigenpairs(Operator.from_directed(sp.eye_array(1500, k=1)), 4, maxiter=2)


def test_a_sphere_is_embedded_as_itself():
    vertices, faces = sphere(250)
    embedding = gsp.embed(Operator.from_mesh(vertices, faces), 3)
    rotation = np.linalg.lstsq(embedding, vertices)[0]
    assert_close(embedding @ rotation, vertices, 0.1)


def test_an_unused_vertex_takes_no_coordinate():
    vertices, faces = sphere(30)
    places = gsp.embed(Operator.from_mesh(np.vstack([vertices, [0, 0, 0]]), faces), 3)
    assert_close(places, np.vstack([gsp.embed(Operator.from_mesh(vertices, faces), 3), [0, 0, 0]]))
