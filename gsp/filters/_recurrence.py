"""The Chebyshev recurrence of a Laplacian, which applies series to signals and measures moments.

The polynomials are T_k(M), where M = 2L/bound - I has its spectrum in [-1, 1]. The fused kernels
need a sparse matrix, so an operator with teleportation gets the plain recurrence.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from gsp._kernels.chebyshev import spread
from gsp._kernels.lanes import LANES, pack
from gsp._linalg import Reordered, apply_each_series, channel_blocks
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator, SparseMinusRankTwo
from gsp.graphs import Graph
from gsp.spectral import largest_eigenvalue, reordered_laplacian


class Recurrence(NamedTuple):
    """A matrix with its spectrum in [0, bound]. A series is an array of coefficients."""

    operator: Reordered
    bound: float

    @classmethod
    def of(cls, graph: Graph | Operator, form: Normalization) -> Self:
        """That of a symmetric form. Without edges, any positive bound serves."""
        return cls(reordered_laplacian(graph, form), largest_eigenvalue(graph, form).upper or 1.0)

    def each(self, series: Sequence[Array], x: Array) -> Array:
        """Each of f series applied to an (n, channels) signal: (f, n, channels)."""
        if self.is_fused:
            return apply_each_series(*self, series, x)
        out = np.zeros((len(series), *x.shape))
        orders = progress(range(max(map(len, series))), "Chebyshev")
        for k, term in zip(orders, self.polynomials(x), strict=False):
            for band, coefficients in zip(out, series, strict=True):
                if k < len(coefficients):
                    band += coefficients[k] * term
        return out

    def moments(self, x: Array, n_moments: int) -> Array:
        """xᵀ T_k x for each channel and k < n_moments. Then xᵀ g(L) x = Σ c_k · moment_k.

        Each product gives two moments, since T_(j+k) = 2 T_j T_k - T_(j-k).
        """
        n_products = (n_moments + 1) // 2
        moments = np.empty((2 * n_products, x.shape[1]))
        for channels in channel_blocks(x.shape[1]):
            block = moments[:, channels]
            terms = self.polynomials(x[self.operator.order, channels])
            current = next(terms)
            for k in range(n_products):
                previous, current = current, next(terms)
                block[2 * k] = np.einsum("ic,ic->c", previous, previous)
                block[2 * k + 1] = np.einsum("ic,ic->c", previous, current)
        moments[2::2] = 2 * moments[2::2] - moments[0]
        moments[3::2] = 2 * moments[3::2] - moments[1]
        return moments[:n_moments]

    def polynomials(self, x: Array) -> Iterator[Array]:
        """T_k x for k = 0, 1, …, with rows in the operator's order. Only the last two are kept."""
        yield x
        matrix = self.operator.matrix
        if self.is_fused and x.shape[1] <= LANES:
            packed = pack(x)
            no_sums = ((k, np.empty(0)) for k in count(1))
            for term in spread(matrix, 0, self.bound, no_sums, packed, packed):
                yield term.reshape(len(x), -1)[:, : x.shape[1]]
        else:
            previous, current = x, 2 / self.bound * (matrix @ x) - x
            while True:
                yield current
                mapped = 2 / self.bound * (matrix @ current) - current
                previous, current = current, 2 * mapped - previous

    @property
    def is_fused(self) -> bool:
        """Whether the kernels can run it."""
        return not isinstance(self.operator.matrix, SparseMinusRankTwo)
