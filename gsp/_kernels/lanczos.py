"""The Lanczos process on every graph of a disjoint union at once, and its backward pass.

Step j takes the residual z to the next one:

    β = ‖z‖,    q = z / β,    w = A q,    γ = ⟨q, w⟩,    z ← w - Q Qᵀ w,

where Q has the columns up to q, and Qᵀ w is column j of T. The backward pass undoes these from the
last step to the first. With a bar for the gradient of the loss, and d = Qᵀ z̄,

    w̄ = z̄ - Q d + γ̄ q,    Q̄ ← Q̄ - w dᵀ - z̄ (Qᵀ w)ᵀ,    q̄ ← q̄ + γ̄ w + A w̄,
    z̄ ← (q̄ - ⟨q, q̄⟩ q) / β + β̄ q.

A then gets Σ w̄ qᵀ over the steps. `graph_of` numbers the graph of each node, and each inner product
is taken for every graph.
"""

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.products import Csr, entries
from gsp._util.typing import Array

LEAST_SURVIVING = 0.25  # of a residual's squared norm, in its second projection (Parlett, 1980)


def forward(
    matrix: Csr, graph_of: Array, n_graphs: int, k: int, least_beta: float, noise: float
) -> tuple[Array, Array]:
    """The (n, k) basis and (graphs, k, k) tridiagonals, from the vector of ones."""
    basis, tridiagonals = np.zeros((len(graph_of), k)), np.zeros((n_graphs, k, k))
    z, threshold = np.ones(len(graph_of)), np.zeros(n_graphs)
    for j in range(k):
        _step(*matrix, graph_of, j, z, threshold, basis, tridiagonals)
        np.maximum(threshold, least_beta**2, out=threshold)
        _make_equal(z, z.argsort(), noise)
    return basis, tridiagonals


def backward(
    matrix: Csr, graph_of: Array, basis: Array, tridiagonals: Array, grad_q: Array, grad_t: Array
) -> Array:
    """The gradient for the entries of the matrix. `grad_q` is overwritten."""
    grad_images = np.empty_like(basis)
    images = matrix @ basis
    _steps_back(*matrix, graph_of, basis, images, tridiagonals, grad_q, grad_t, grad_images)
    return matrix.sampled_product(grad_images, basis)


@kernel
def _step(
    indptr: Array,
    indices: Array,
    data: Array,
    graph_of: Array,
    j: int,
    z: Array,
    threshold: Array,
    basis: Array,
    t: Array,
) -> None:
    """Set column j of Q and T. A graph whose ‖z‖² is at most its `threshold` has broken down.

    Both z and the threshold are overwritten with those of the next step.
    """
    q, squares, inverse_betas = np.empty(len(z)), np.empty(len(t)), np.empty(len(t))
    coefficients = np.empty((len(t), j + 1))
    _inner_products(graph_of, z, z, squares)
    for g in range(len(t)):
        beta = np.sqrt(squares[g]) if squares[g] > threshold[g] else 0.0
        inverse_betas[g] = 1 / beta if beta else 0.0
        if j:
            t[g, j - 1, j] = t[g, j, j - 1] = beta
    for i in range(len(z)):
        q[i] = basis[i, j] = z[i] * inverse_betas[graph_of[i]]
    for i in range(len(z)):
        z[i] = _row_times(indptr, indices, data, i, q)

    _project_out(graph_of, basis, z, coefficients)
    for g in range(len(t)):
        t[g, j, j] = coefficients[g, j]
    # If the second pass takes away most of what the first has left, z lay in the span.
    _inner_products(graph_of, z, z, threshold)
    for g in range(len(t)):
        threshold[g] *= LEAST_SURVIVING
    _project_out(graph_of, basis, z, coefficients)


@kernel
def _steps_back(
    indptr: Array,
    indices: Array,
    data: Array,
    graph_of: Array,
    basis: Array,
    images: Array,
    t: Array,
    grad_q: Array,
    grad_t: Array,
    grad_images: Array,
) -> None:
    """Fill `grad_images` with w̄ of each step. `images` holds each step's w."""
    n, k = basis.shape
    grad_z, grad_w, along_q = np.zeros(n), np.empty(n), np.empty(len(t))
    for j in range(k - 1, -1, -1):
        d = np.empty((len(t), j + 1))
        for i in range(n):
            grad_w[i] = grad_z[i]
        _project_out(graph_of, basis, grad_w, d)
        for i in range(n):
            g, w = graph_of[i], images[i, j]
            for column in range(j + 1):
                grad_q[i, column] -= w * d[g, column] + grad_z[i] * t[g, j, column]
            grad_q[i, j] += grad_t[g, j, j] * w
            grad_w[i] += grad_t[g, j, j] * basis[i, j]
            grad_images[i, j] = grad_w[i]
        if j == 0:  # the start is a constant
            break

        for i in range(n):
            grad_q[i, j] += _row_times(indptr, indices, data, i, grad_w)
        _inner_products(graph_of, basis[:, j], grad_q[:, j], along_q)
        for i in range(n):
            g, q = graph_of[i], basis[i, j]
            beta, grad_beta = t[g, j - 1, j], grad_t[g, j - 1, j] + grad_t[g, j, j - 1]
            grad_z[i] = (grad_q[i, j] - along_q[g] * q) / beta + grad_beta * q if beta else 0.0


@kernel
def _make_equal(z: Array, ascending: Array, noise: float) -> None:
    """Move each entry to the least of its cluster, in which no gap exceeds `noise`.

    Nodes that a symmetry exchanges then stay equal. Later steps would magnify their rounding.
    """
    least = previous = -np.inf
    for i in ascending:
        if z[i] - previous > noise:
            least = z[i]
        previous = z[i]
        if z[i] - least <= noise:  # a long chain of small gaps is no rounding
            z[i] = least


@inlined
def _project_out(graph_of: Array, basis: Array, z: Array, coefficients: Array) -> None:
    """Set `coefficients` to Qᵀ z, for as many columns of Q as it has, and take Q Qᵀ z from z."""
    n_graphs, n_columns = coefficients.shape
    for g in range(n_graphs):
        for column in range(n_columns):
            coefficients[g, column] = 0
    for i in range(len(z)):
        g, z_i = graph_of[i], z[i]
        for column in range(n_columns):
            coefficients[g, column] += basis[i, column] * z_i
    for i in range(len(z)):
        g, projection = graph_of[i], 0.0
        for column in range(n_columns):
            projection += basis[i, column] * coefficients[g, column]
        z[i] -= projection


@inlined
def _inner_products(graph_of: Array, a: Array, b: Array, out: Array) -> None:
    for g in range(len(out)):
        out[g] = 0
    for i in range(len(a)):
        out[graph_of[i]] += a[i] * b[i]


@inlined
def _row_times(indptr: Array, indices: Array, data: Array, i: int, x: Array) -> float:
    product = 0.0
    for entry in entries(indptr, i):
        product += data[entry] * x[indices[entry]]
    return product
