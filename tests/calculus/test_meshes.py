import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import gsp
from gsp import Operator
from tests.operators import graded_disc, sphere, terrain
from tests.support import assert_close, seeds

TRIANGLE = [[0, 0], [1, 0], [0, 1]]


@pytest.mark.slow
def test_an_uneven_sphere_has_the_eigenvalues_of_the_spherical_harmonics():
    values = gsp.eigenpairs(Operator.from_mesh(*sphere(4000)), 16).values
    degree = np.sqrt(np.arange(16)).astype(int)
    np.testing.assert_allclose(values, degree * (degree + 1), rtol=0.02)


@pytest.mark.parametrize("areas", ["barycentric", "voronoi"])
@pytest.mark.parametrize("mesh", [sphere(60), terrain(60)], ids=["closed", "open"])
def test_the_matrices_and_the_spectrum_are_libigls(mesh, areas):
    igl = pytest.importorskip("igl")
    vertices, faces = mesh[0], mesh[1].astype(np.int64)
    stiffness = -igl.cotmatrix(vertices, faces).toarray()
    mass = igl.massmatrix(vertices, faces, getattr(igl, f"MASSMATRIX_TYPE_{areas.upper()}"))
    operator = Operator.from_mesh(vertices, faces, areas=areas)
    assert_close(operator.matrix.toarray(), stiffness, 1e-9)
    assert_close(operator.mass, mass.diagonal(), 1e-9)
    expected = scipy.linalg.eigvalsh(stiffness, mass.toarray())
    assert_close(gsp.eigenpairs(operator).values, expected, 1e-9)
    assert_close(gsp.eigenpairs(Operator(stiffness, mass=mass), 9).values, expected[:9], 1e-9)


@given(seeds, st.sampled_from(["barycentric", "voronoi"]), st.floats(-8, 8))
def test_a_linear_function_has_its_exact_energy_in_any_unit(seed, areas, decades):
    vertices, faces = terrain(12, seed)
    flat = vertices[:, :2] * 10**decades
    operator = Operator.from_mesh(flat, faces, areas=areas)
    area = abs(np.linalg.det(flat[faces[:, 1:]] - flat[faces[:, :1]])).sum() / 2
    x = flat @ [3, 4]
    assert operator.mass.sum() == pytest.approx(area, rel=1e-12, abs=0)
    assert x @ operator.matrix @ x == pytest.approx(25 * area, rel=1e-9, abs=0)
    assert gsp.eigenpairs(operator, 1).values[0] == 0


def test_degenerate_triangles_add_nothing_and_unused_vertices_keep_their_rows():
    vertices, faces = terrain(30)
    clean = gsp.eigenpairs(Operator.from_mesh(vertices, faces), 6).values
    extra = [vertices[:2].mean(axis=0), vertices[5], [9, 9, 9]]
    flat = [[0, 1, 30], [5, 31, 6], [2, 2, 3], [4, 4, 4]]
    messy = Operator.from_mesh(np.vstack([vertices, extra]), np.vstack([faces, flat]))
    assert_close(gsp.eigenpairs(messy, 9).values, np.r_[0, 0, 0, clean], 1e-9)
    smooth = gsp.apply_filter(messy, np.arange(33), gsp.filters.heat(0.01))
    assert_close(smooth[30:], [30, 31, 32], 1e-5)
    main = messy.largest_component()
    assert (main.n_nodes, len(main.faces)) == (30, len(faces) + 2)
    assert_close(gsp.eigenpairs(main, 6).values, clean, 1e-9)


@pytest.mark.parametrize("spokes", [6, pytest.param(40, marks=pytest.mark.slow)])
def test_tiny_triangles_do_not_spoil_the_low_spectrum(spokes):
    """Rings of radius under 1e-4 have no area to speak of, and raise λ_max by 1e10."""
    ratio = 0.5 if spokes == 6 else 0.85
    shallow, deep = (
        Operator.from_mesh(*graded_disc(int(np.log(least) / np.log(ratio)), ratio, spokes))
        for least in (1e-4, 1e-9)
    )
    assert_close(gsp.eigenpairs(deep, 6).values, gsp.eigenpairs(shallow, 6).values, 1e-6)


def test_triangles_that_share_no_vertex_are_pointed_out():
    vertices, faces = terrain(8)
    with pytest.warns(UserWarning, match="No two faces share a vertex"):
        Operator.from_mesh(vertices[faces.ravel()], np.arange(faces.size).reshape(-1, 3))


@pytest.mark.parametrize(
    ("vertices", "faces", "message"),
    [
        (TRIANGLE, [[1, 2, 3]], "Face 0 names vertex 3.*Subtract 1"),
        (TRIANGLE, [[0, 1, -1]], "Face 0 names vertex -1"),
        (TRIANGLE, [[0, 1, 1.5]], "Face 0 names vertex 1.5"),
        (TRIANGLE, [[0, 1, 2, 0]], "Split other polygons"),
        (TRIANGLE, [], "no faces"),
        (TRIANGLE, [[0, 1, 1]], "No face of the mesh has an area"),
        ([[0, 0], [1, 0], [0, np.nan]], [[0, 1, 2]], r"vertices\[2, 1\] is nan"),
        ([0, 1, 2], [[0, 1, 2]], r"shape \(n, 3\)"),
    ],
)
def test_a_bad_mesh_is_explained(vertices, faces, message):
    with pytest.raises(ValueError, match=message):
        Operator.from_mesh(vertices, faces)
