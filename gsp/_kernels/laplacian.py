"""The Laplacian: its entries, and the passes of conjugate gradients for one block of channels.

Each channel is a system of its own. A number for each channel is held as a packed signal of one
row. The passes are serial, so that their sums do not depend on the number of threads.
"""

import numpy as np

from gsp._kernels.jit import kernel
from gsp._kernels.lanes import load, prefetch, store, zero
from gsp._kernels.products import Csr, entries, lookahead, row_product
from gsp._util.typing import Array


@kernel
def assemble(
    weights: Csr, sigma: Array, nu: Array, divisors: Array, out: tuple[Array, Array, Array]
) -> None:
    """Fill compressed rows with -σ_i w_ij σ_j / ν_i, and Σ_j w_ij / divisors[i] on the diagonal.

    Self-loops are skipped, since subtracting a heavy one from the degree would lose the rest. Rows
    stay sorted, and zeros are left out.
    """
    indptr, indices, data = weights
    ends, columns, values = out
    count = ends[0] = 0
    for i in range(len(sigma)):
        outflow = 0.0
        for k in entries(indptr, i):
            outflow += data[k] if indices[k] != i else 0.0
        diagonal = outflow / divisors[i]
        for k in entries(indptr, i):
            j = indices[k]
            if diagonal and j > i:
                columns[count], values[count], diagonal = i, diagonal, 0.0
                count += 1
            # One factor at a time cannot overflow, and this order keeps the matrix symmetric.
            value = data[k] * max(sigma[i], sigma[j]) * min(sigma[i], sigma[j]) / nu[i]
            if value and j != i:
                columns[count], values[count] = j, -value
                count += 1
        if diagonal:
            columns[count], values[count] = i, diagonal
            count += 1
        ends[i + 1] = count


@kernel
def multiply(
    indptr: Array, indices: Array, weights: Array, diagonal: Array, x: Array, out: Array, dot: Array
) -> None:
    """out = A x for A = diag(diagonal) - W, and dot = ⟨x, A x⟩."""
    total = zero(x)
    for i in range(np.uintp(len(x))):
        own = load(x, i, 0)
        image = diagonal[i] * own - row_product(indptr, indices, weights, x, i)
        store(out, i, 0, image)
        total = total + own * image
    store(dot, 0, 0, total)


@kernel
def descend(residual: Array, image: Array, step: Array, scaling: Array, dot: Array) -> None:
    """residual -= step · image, and dot = ⟨residual, scaling · residual⟩."""
    length = load(step, 0, 0)
    total = other = zero(residual)  # two sums take turns
    for i in range(len(residual)):
        new = load(residual, i, 0) - length * load(image, i, 0)
        store(residual, i, 0, new)
        total, other = other, total + new * (scaling[i] * new)
    store(dot, 0, 0, total + other)


@kernel
def turn(
    x: Array, direction: Array, step: Array, momentum: Array, scaling: Array, correction: Array
) -> None:
    """x += step · direction, and then direction = scaling · correction + momentum · direction."""
    length, kept = load(step, 0, 0), load(momentum, 0, 0)
    for i in range(len(x)):
        old = load(direction, i, 0)
        store(x, i, 0, load(x, i, 0) + length * old)
        store(direction, i, 0, scaling[i] * load(correction, i, 0) + kept * old)


@kernel
def currents(
    indptr: Array, indices: Array, weights: Array, x: Array, out: Array, power: Array
) -> None:
    """out = L x, and power = ⟨x, L x⟩, from differences, so that a weak edge is not lost."""
    total = zero(x)
    for i in range(len(x)):
        ahead = lookahead(x, indices, indptr[np.uintp(i + 1)])
        own = load(x, i, 0)
        outflow = spent = zero(x)
        for k in entries(indptr, i):
            if ahead:
                prefetch(x, indices[np.uintp(k) + ahead], 0)
            drop = own - load(x, indices[k], 0)
            current = weights[k] * drop
            outflow = outflow + current
            spent = spent + current * drop
        store(out, i, 0, outflow)
        total = total + spent
    store(power, 0, 0, 0.5 * total)  # each edge was met at both ends
