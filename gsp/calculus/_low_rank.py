"""A dense symmetric matrix that is stored as a sparse one and two vectors."""

from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator

from gsp._linalg import on_kernels
from gsp._util.limits import check_memory
from gsp._util.typing import Array
from gsp.calculus._matrices import scaled


class SparseMinusRankTwo(LinearOperator):
    """S - (a bᵀ + b aᵀ), for a sparse symmetric S and the two columns a and b of `pair`.

    Teleportation joins every pair of nodes, and gives a Laplacian of this form.
    """

    def __init__(self, sparse: sp.csr_array, pair: Array) -> None:
        super().__init__(np.float64, sparse.shape)
        self.sparse = sparse
        self.pair = pair

    @property
    def nnz(self) -> int:
        """How many numbers a product reads."""
        return int(self.sparse.nnz + 2 * self.pair.size)

    def diagonal(self) -> Array:
        """The (n,) entries on the diagonal."""
        return self.sparse.diagonal() - 2 * self.pair.prod(axis=1)

    def toarray(self) -> Array:
        """The dense (n, n) matrix."""
        n = len(self.pair)
        check_memory(24 * n**2, f"A dense matrix of {n:,} nodes", "Multiply by it instead.")
        outer = np.outer(*self.pair.T)
        return self.sparse.toarray() - (outer + outer.T)

    def scaled(self, factors: Array) -> Self:
        """F A F, for F = diag(factors)."""
        return type(self)(scaled(self.sparse, factors), factors[:, None] * self.pair)

    def _matmat(self, x: Array) -> Array:
        if x.dtype.kind == "c":
            return self._matmat(x.real) + 1j * self._matmat(x.imag)
        x = np.asarray(x, np.float64)
        return on_kernels(self.sparse) @ x - self.pair @ (self.pair.T @ x)[::-1]

    def _matvec(self, x: Array) -> Array:
        return self._matmat(x)

    def _adjoint(self) -> Self:
        return self
