"""The sparse Cholesky factorisation, attempted only once it is known to fit."""

from functools import partial

import scipy.sparse as sp

from gsp._kernels.cholesky import Factor, Tree
from gsp._kernels.minimum_degree import minimum_degree_order
from gsp._linalg._krylov import LinearMap
from gsp._linalg._orderings import hubs, in_order, permuted
from gsp._linalg._patterns import on_kernels
from gsp._util.limits import memory_budget
from gsp._util.progress import progress
from gsp._util.typing import Array

_BYTES_PER_ENTRY = 24  # a value and an index, and as much again for the solver's vectors
_MOST_FILL = 50  # entries of the factor per entry of the matrix: memory stays linear in the graph
_SMALL_FILL = 10**7  # entries that the factor of any matrix may have


class DenseFactorError(MemoryError):
    """The factor of a matrix would have too many entries."""


def factorize(matrix: sp.csr_array, ground: Array | None = None) -> LinearMap:
    """The inverse of a positive definite matrix, or a `DenseFactorError`.

    For a Laplacian plus a diagonal, `ground` is that diagonal, and the matrix needs none. The
    solution for a b that is nowhere negative is then right at every node, relative to its own size.
    """
    limit = max(_MOST_FILL * matrix.nnz, _SMALL_FILL)
    limit = min(limit, memory_budget() // _BYTES_PER_ENTRY)
    indptr, indices, _ = on_kernels(matrix)
    order = minimum_degree_order(indptr, indices, hubs(matrix), limit)
    tree = None if order is None else Tree.within(on_kernels(permuted(matrix, order)), limit)
    if order is None or tree is None:
        raise DenseFactorError
    watch = partial(progress, what="Factorising")
    factor = Factor.of(tree, None if ground is None else ground[order], watch)
    return in_order(factor.substitute, order)
