import numpy as np
import pytest
import scipy.sparse as sp
import torch

from gsp.torch.operators import Sparse, as_features, as_matrix, dropout
from tests.support import assert_close

MATRIX = sp.csr_array(np.random.default_rng(0).poisson(0.3, (30, 20)).astype(float))
WEIGHT = torch.ones(1, dtype=torch.float64)

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def dense_of(matrix):
    entries = matrix.pattern.rows(), matrix.pattern.indices.long()
    shape = matrix.pattern.n_rows, matrix.pattern.n_columns
    return matrix.values.new_zeros(shape).index_put(entries, matrix.values)


def assert_same_derivatives(sparse, dense, inputs):
    """Values, gradients from the kernels, and gradients from the plain form."""

    def loss(function):
        return lambda inputs: function(*inputs).sin().sum()

    expected = torch.func.grad(loss(dense))(inputs)
    assert_close(sparse(*inputs), dense(*inputs))
    torch.testing.assert_close(torch.func.grad(loss(sparse))(inputs), expected)
    leaves = [each.clone().requires_grad_() for each in inputs]
    torch.testing.assert_close(list(torch.autograd.grad(loss(sparse)(leaves), leaves)), expected)


@pytest.mark.parametrize("width", [1, 3, 64, 128])
def test_the_product_and_its_transpose_are_the_dense_ones(width, rng):
    pattern, values, _ = as_matrix(as_features(MATRIX, WEIGHT))
    assert_close(dense_of(Sparse(pattern, values)), MATRIX.toarray(), 0)
    assert_same_derivatives(
        lambda v, x: Sparse(pattern, v) @ x,
        lambda v, x: dense_of(Sparse(pattern, v)) @ x,
        [values, torch.tensor(rng.normal(size=(20, width)))],
    )
    assert_same_derivatives(
        lambda v, x: Sparse(pattern, v).T @ x,
        lambda v, x: dense_of(Sparse(pattern, v)).T @ x,
        [values, torch.tensor(rng.normal(size=(30, width)))],
    )


@pytest.mark.parametrize("width", [3, 64])
def test_a_polynomial_gives_each_direction_of_an_edge_its_own_gradient(width, rng):
    pattern, values, _ = as_matrix(as_features(MATRIX.T @ MATRIX / 50, WEIGHT))

    def dense(v, x, y, z):
        a = dense_of(Sparse(pattern, v))
        return a @ a @ a @ x + y + a @ z

    assert_same_derivatives(
        lambda v, x, y, z: Sparse(pattern, v).polynomial({3: x, 0: y, 1: z}),
        dense,
        [values, *torch.tensor(rng.normal(size=(3, 20, width)))],
    )


@pytest.mark.parametrize("exponents", [(0,), (1,), (3, 0, 1, 3)])
@pytest.mark.parametrize("width", [1, 3, 64])
def test_powers_side_by_side_are_the_dense_ones(exponents, width, rng):
    pattern, values, _ = as_matrix(as_features(MATRIX.T @ MATRIX / 50, WEIGHT))

    def dense(v, x):
        return torch.cat([dense_of(Sparse(pattern, v)).matrix_power(t) @ x for t in exponents], 1)

    assert_same_derivatives(
        lambda v, x: Sparse(pattern, v).powers(exponents, x),
        dense,
        [values, torch.tensor(rng.normal(size=(20, width)))],
    )


def test_the_zeros_of_dropout_can_be_left_out():
    torch.manual_seed(0)
    dropped = dropout(as_features(MATRIX, WEIGHT), 0.5, training=True)
    matrix = as_matrix(dropped).without_zeros()
    assert len(matrix.values) == dropped.values().count_nonzero() < MATRIX.nnz
    assert_close(dense_of(matrix), dropped.to_dense(), 0)


@pytest.mark.parametrize(
    ("indptr", "indices"),
    [
        ([0, 1, 2], [0, 5]),
        ([0, 1, 2], [-1, 0]),
        ([0, 3, 2], [0, 1]),
        ([-9, 1, 2], [0, 1]),
        ([0, 1, 9], [0, 1]),
    ],
)
def test_no_malformed_tensor_reaches_the_kernels(indptr, indices):
    x = torch.sparse_csr_tensor(indptr, indices, [1.0, 1.0], (2, 5), check_invariants=False)
    with pytest.raises(ValueError, match="malformed"):
        as_matrix(x)
