"""Chebyshev series of a symmetric form, applied to signals.

The fused kernels need a sparse matrix. One with teleportation gets the plain recurrence.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gsp._linalg import Reordered, apply_each_series, series_diagonals, sum_of_series
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.calculus import SparseMinusRankTwo

_IMPULSES = 16  # that the plain recurrence filters together


class Recurrence(NamedTuple):
    """A matrix with its spectrum in [0, bound]. A series is an array of coefficients."""

    operator: Reordered
    bound: float

    def each(self, series: Sequence[Array], x: Array) -> Array:
        """Each of f series applied to an (n, channels) signal: (f, n, channels)."""
        if self._is_sparse:
            return apply_each_series(*self, series, x)
        out = np.zeros((len(series), *x.shape))
        orders = progress(range(max(map(len, series))), "Chebyshev")
        for k, term in zip(orders, self._polynomials(x), strict=False):
            for band, coefficients in zip(out, series, strict=True):
                if k < len(coefficients):
                    band += coefficients[k] * term
        return out

    def summed(self, series: Sequence[Array], xs: Array) -> Array:
        """The sum of each series applied to its own signal of (f, n, channels): (n, channels)."""
        if self._is_sparse:
            return sum_of_series(*self, series, xs)
        total = np.zeros(xs.shape[1:])
        for coefficients, x in zip(series, xs, strict=True):
            total += self.each([coefficients], x)[0]
        return total

    def diagonals(self, series: Sequence[Array]) -> Array:
        """What each series leaves of an impulse at its own node: (f, n)."""
        if self._is_sparse:
            return series_diagonals(*self, series)
        n = len(self.operator.order)
        out = np.empty((len(series), n))
        for start in progress(range(0, n, _IMPULSES), "Impulses"):
            rows = np.arange(start, min(start + _IMPULSES, n))
            out[:, rows] = self.each(series, np.eye(n, len(rows), -start))[:, rows, rows - start]
        return out

    @property
    def _is_sparse(self) -> bool:
        return not isinstance(self.operator.matrix, SparseMinusRankTwo)

    def _polynomials(self, x: Array) -> Iterator[Array]:
        """T_k(M) x for k = 0, 1, …, where M = 2A/bound - I."""

        def mapped(y: Array) -> Array:
            return 2 / self.bound * (self.operator.matrix @ y) - y

        yield x
        previous, current = x, mapped(x)
        while True:
            yield current
            previous, current = current, 2 * mapped(current) - previous
