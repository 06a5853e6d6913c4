"""Squared distances between the ends of each entry of a matrix, on packed signals."""

from gsp._kernels.jit import kernel
from gsp._kernels.lanes import load, n_blocks, store, total, zero
from gsp._kernels.products import entries
from gsp._util.typing import Array


@kernel
def squared_distances(indptr: Array, indices: Array, x: Array, out: Array) -> None:
    """out[k] = ‖x[i] - x[j]‖², where entry k joins i to j."""
    for i in range(len(x)):
        for k in entries(indptr, i):
            acc = zero(x)
            for block in range(n_blocks(x)):
                gap = load(x, i, block) - load(x, indices[k], block)
                acc = acc + gap * gap
            out[k] = total(acc)


@kernel
def add_distance_gradient(
    indptr: Array, indices: Array, weights: Array, x: Array, out: Array
) -> None:
    """out += the gradient in x of Σ_k weights[k] ‖x[i] - x[j]‖²."""
    for i in range(len(x)):
        for k in entries(indptr, i):
            j = indices[k]
            for block in range(n_blocks(x)):
                pull = 2 * weights[k] * (load(x, i, block) - load(x, j, block))
                store(out, i, block, load(out, i, block) + pull)
                store(out, j, block, load(out, j, block) - pull)
