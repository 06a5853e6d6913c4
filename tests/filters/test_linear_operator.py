import numpy as np
import pytest
from scipy.linalg import expm
from scipy.sparse.linalg import cg, eigs, gmres, lsqr

import gsp
from gsp.filters import as_operator, heat
from tests.support import assert_close


def test_the_operator_and_its_transpose_are_the_dense_filter(karate, normalization, rng):
    dense = expm(-gsp.laplacian(karate, normalization=normalization).toarray())
    spectrum = gsp.eigenpairs(karate, normalization=normalization)
    x = rng.normal(size=(34, 3)) + 1j * rng.normal(size=(34, 3))
    for blur in (
        as_operator(karate, heat(1), normalization=normalization),
        as_operator(spectrum, heat(1)),
    ):
        for signal in x, x.real, x[:, 0].real, x[:, :1].real:
            np.testing.assert_allclose(blur @ signal, dense @ signal, atol=1e-8)
            np.testing.assert_allclose(blur.T @ signal, dense.T @ signal, atol=1e-8)


@pytest.mark.parametrize("response", [heat(1), gsp.filters.gcn()])
def test_a_default_spectrum_gives_the_operator_of_its_graph(karate, response):
    expected = as_operator(karate, response) @ np.eye(34)
    operator = as_operator(gsp.eigenpairs(karate), response)
    assert_close(operator @ np.eye(34), expected, 1e-8)
    assert_close(operator.T @ np.eye(34), expected.T, 1e-8)
    assert_close(gsp.eigenpairs(karate).filter(np.eye(34), response), expected, 1e-8)


def test_scipys_solvers_undo_a_blur(karate, rng):
    x = rng.normal(size=34)
    blur = as_operator(karate, heat(1))
    assert_close(gmres(blur, blur @ x, rtol=1e-9)[0], x, 1e-7)
    assert_close(lsqr(blur, blur @ x, atol=1e-10, btol=1e-10)[0], x, 1e-7)
    assert eigs(blur, 1, v0=x)[0] == pytest.approx([1])
    symmetric = as_operator(karate, heat(1), normalization="symmetric")
    assert_close(cg(symmetric, symmetric @ x, rtol=1e-9)[0], x, 1e-7)


def test_a_bad_response_is_refused_at_once(karate):
    with pytest.raises(TypeError, match="response must be a function"):
        as_operator(karate, 3)
