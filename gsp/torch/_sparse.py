"""Sparse matrices with a fixed pattern, differentiable in their values too."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gsp._kernels import wide
from gsp._kernels.layout import pack, unpack
from gsp._kernels.products import Csr
from gsp._typing import Array
from gsp.torch._bridge import Fused, run
from gsp.torch._features import _checked_matrix, product
from gsp.torch._graph import is_differentiated
from gsp.torch._plain import scatter_sum


class Pattern:
    """Where the entries are, in row order: for the kernels, and for plain torch on a device."""

    def __init__(self, counts: Array, columns: Array, n_columns: int, device: torch.device) -> None:
        self.shape = len(counts), n_columns
        index = np.int32 if max(len(columns), n_columns) < 2**31 else np.int64
        self.indptr, self.indices = np.r_[0, counts.cumsum()].astype(index), columns.astype(index)
        self.rows = torch.tensor(np.repeat(np.arange(len(counts)), counts), device=device)
        self.columns = torch.tensor(columns, dtype=torch.int64, device=device)

    @cached_property
    def mirror(self) -> Array:
        """Where entry (j, i) is, for each entry (i, j) of a symmetric pattern."""
        rows = np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))
        mirror = np.empty_like(self.indices)
        mirror[np.lexsort((self.indices, rows))] = np.lexsort((rows, self.indices))
        return mirror


class Sparse(NamedTuple):
    """A matrix that multiplies (rows, channels) tensors of its own dtype."""

    pattern: Pattern
    values: Tensor
    transposed: bool = False

    @property
    def T(self) -> "Sparse":
        return self._replace(transposed=not self.transposed)

    def dense_if_full(self) -> "Tensor | Sparse":
        """A dense view, if every entry is stored and in order, as in a connected graph's basis."""
        rows, columns = self.pattern.shape
        full = len(self.values) == rows * columns and not self.transposed
        return self.values.reshape(rows, columns) if full else self

    def __matmul__(self, x: Tensor) -> Tensor:
        return self._run(self._plain, self._fused, x)

    def polynomial(self, terms: Mapping[int, Tensor]) -> Tensor:
        """Σ_t Aᵗ terms[t], by Horner's rule. This matrix, A, must be symmetric."""
        if not max(terms):
            return terms[0]
        powers, xs = zip(*terms.items(), strict=True)
        return self._run(
            partial(self._plain_horner, powers), partial(self._fused_horner, powers), *xs
        )

    def _run(
        self, plain: Callable[..., Tensor], fused: Callable[..., Fused], *xs: Tensor
    ) -> Tensor:
        """Apply ``plain(values, *xs)`` or ``fused(matrix, whether values are learned, *xs)``."""
        values = self.values.to(xs[0].dtype)  # they differ under autocast
        matrix = partial(Csr.of, self.pattern.indptr, self.pattern.indices)
        if is_differentiated(values):
            return run(plain, lambda data, *xs: fused(matrix(data), True, *xs), values, *xs)
        return run(
            partial(plain, values),
            lambda *xs: fused(matrix(values.numpy(force=True)), False, *xs),
            *xs,
        )

    def _plain(self, values: Tensor, x: Tensor) -> Tensor:
        pattern, order = self.pattern, -1 if self.transposed else 1
        rows, columns = (pattern.rows, pattern.columns)[::order]
        terms = values[:, None] * x.index_select(0, columns)
        return scatter_sum(terms, rows, pattern.shape[::order][0])

    def _fused(self, matrix: Csr, learned: bool, x: Array) -> Fused:
        def pullback(grad: Array) -> list[Array]:
            sides = (x, grad) if self.transposed else (grad, x)
            for_values = [matrix.sampled_product(*sides)] if learned else []
            return [*for_values, _times(matrix, self.pattern.shape[1], not self.transposed, grad)]

        return _times(matrix, self.pattern.shape[1], self.transposed, x), pullback

    def _plain_horner(self, powers: Sequence[int], values: Tensor, *xs: Tensor) -> Tensor:
        terms = dict(zip(powers, xs, strict=True))
        total = terms[max(powers)]
        for t in reversed(range(max(powers))):
            total = self._plain(values, total) + terms.get(t, 0)
        return total

    def _fused_horner(self, powers: Sequence[int], matrix: Csr, learned: bool, *xs: Array) -> Fused:
        terms = dict(zip(powers, map(pack, xs), strict=True))
        total, multiplied = terms[max(powers)], {}
        for t in reversed(range(max(powers))):
            if learned:
                multiplied[t] = total
            total = wide.product(matrix, total, terms.get(t))

        def pullback(grad: Array) -> list[Array]:
            # Autograd may add into the arrays that it gets, so none can be grad itself.
            grads, spread = {0: grad.copy()} if 0 in powers else {}, pack(grad)
            samples = np.zeros_like(matrix.data)
            for t in range(max(powers)):
                if learned:  # sampling the transpose needs only the rows that the product gathers
                    spread = wide.product_and_samples(matrix, spread, multiplied[t], samples)
                else:
                    spread = wide.product(matrix, spread)
                if t + 1 in powers:
                    grads[t + 1] = unpack(spread, grad)
            for_values = [samples[self.pattern.mirror]] if learned else []
            return [*for_values, *(grads[t] for t in powers)]

        return unpack(total, xs[0]), pullback


class SparseFeatures:
    """A CSR tensor X for several products: checked once, and rid of the zeros of dropout."""

    def __init__(self, x: Tensor) -> None:
        self.x = x

    def __matmul__(self, weight: Tensor) -> Tensor:
        if (self.x.dtype, self.x.device) != (weight.dtype, weight.device):
            return product(self.x, weight)  # which says what is wrong
        return self._run(False, weight)

    def coefficients(self, basis: Tensor) -> Tensor:
        """``basis.T @ X``."""
        return self._run(True, basis).T

    @cached_property
    def _matrix(self) -> Csr:
        return wide.without_zeros(_checked_matrix(self.x))

    def _run(self, transposed: bool, y: Tensor) -> Tensor:
        def plain(y: Tensor) -> Tensor:
            return torch.sparse.mm(self.x.to_sparse_coo().t() if transposed else self.x, y)

        def fused(y: Array) -> Fused:
            times = partial(_times, self._matrix, self.x.shape[1])
            return times(transposed, y), lambda grad: [times(not transposed, grad)]

        return run(plain, fused, y, constant=self.x.values())


def _times(matrix: Csr, n_columns: int, transposed: bool, x: Array) -> Array:
    if transposed:
        return unpack(wide.transposed_product(matrix, pack(x), n_columns), x)
    return unpack(wide.product(matrix, pack(x)), x)
