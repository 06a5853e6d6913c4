import numpy as np
import pytest
import scipy.linalg

import gsp
from gsp.filters import heat_kernel_signature
from tests.operators import KINDS, dense_pairs, sphere
from tests.support import assert_close


def test_it_is_the_diagonal_of_the_heat_kernel(graph, normalization):
    times = [0, 0.5, 20]
    matrix = gsp.laplacian(graph, normalization=normalization).toarray()
    expected = np.column_stack([scipy.linalg.expm(-t * matrix).diagonal() for t in times])
    signature = heat_kernel_signature(graph, times, rtol=1e-9, normalization=normalization)
    assert_close(signature, expected, 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("times", [[0.5, 3], [3000, 1e6], [1, 2000]])
def test_a_large_grid_has_the_product_of_its_paths_signatures(times):
    def of_path(n):
        matrix = gsp.laplacian(gsp.graphs.path(n), normalization="none").toarray()
        return np.column_stack([scipy.linalg.expm(-t * matrix).diagonal() for t in times])

    found = heat_kernel_signature(gsp.graphs.grid(70, 80), times, normalization="none")
    expected = (of_path(70)[:, None] * of_path(80)).reshape(-1, 2)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_an_operator_sums_the_squares_of_its_eigenvectors(kind):
    operator = KINDS[kind](300)
    values, vectors = dense_pairs(operator)
    times = np.array([0.1, 3]) / values[-1]
    expected = vectors**2 @ np.exp(-np.outer(values, times))
    np.testing.assert_allclose(heat_kernel_signature(operator, times), expected, rtol=1e-4)
    assert_close(heat_kernel_signature(gsp.eigenpairs(operator), times), expected, 1e-8)


@pytest.mark.slow
def test_an_unevenly_sampled_sphere_has_a_constant_signature():
    signature = heat_kernel_signature(gsp.Operator.from_mesh(*sphere(2000)), [0.5, 1])
    degrees = np.arange(50)
    exact = (2 * degrees + 1) @ np.exp(-np.outer(degrees * (degrees + 1), [0.5, 1])) / (4 * np.pi)
    np.testing.assert_allclose(signature / exact, 1, rtol=0.05)
