"""The one sparse product: of features, affinities and bases, and differentiable on both sides."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gsp._kernels import wide
from gsp._kernels.lanes import pack, unpack
from gsp._kernels.products import Csr
from gsp._util.typing import Array
from gsp.torch.operators._autograd import Fused, either_form, kernels_serve
from gsp.torch.operators._modes import is_differentiated, uncompiled, widened


def scatter_sum(values: Tensor, index: Tensor, n: int) -> Tensor:
    """Row i of the n rows is the sum of the rows of `values` whose index is i."""
    return values.new_zeros((n, *values.shape[1:])).index_add(0, index, values)


class Pattern(NamedTuple):
    """Where a matrix has entries, in compressed rows. Kernels trust it, and check no bounds."""

    indptr: Tensor
    indices: Tensor  # the column of each entry
    n_columns: int

    @classmethod
    def of(cls, row_lengths: Array, columns: Array, n_columns: int, device: torch.device) -> Self:
        """The pattern whose rows take these columns in turn."""
        dtype = index_dtype(len(row_lengths), len(columns), n_columns)
        indptr = torch.tensor(np.append(0, row_lengths.cumsum()), dtype=dtype, device=device)
        return cls(indptr, torch.tensor(columns, dtype=dtype, device=device), n_columns)

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def rows(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.indptr.diff().long(), output_size=len(self.indices))

    def on_kernels(self, values: Array) -> Csr:
        """The matrix with these values, as the kernels take it."""
        return Csr.of(self.indptr.numpy(force=True), self.indices.numpy(force=True), values)


def index_dtype(*sizes: int) -> torch.dtype:
    """The narrowest type of index that reaches these sizes."""
    return torch.int32 if max(sizes) <= torch.iinfo(torch.int32).max else torch.int64


class Sparse(NamedTuple):
    """A matrix that multiplies (rows, channels) tensors. Sums have at least 32 bits."""

    pattern: Pattern
    values: Tensor
    transposed: bool = False

    @property
    def T(self) -> "Sparse":
        return Sparse(self.pattern, self.values, not self.transposed)

    def to(self, dtype: torch.dtype) -> "Sparse":
        return Sparse(self.pattern, self.values.to(dtype), self.transposed)

    def dense_if_full(self) -> "Tensor | Sparse":
        """A dense view, if every entry is stored and in order, as in a connected graph's basis."""
        shape = self.pattern.n_rows, self.pattern.n_columns
        if self.transposed or len(self.values) < shape[0] * shape[1]:
            return self
        return self.values.reshape(shape)

    def without_zeros(self) -> "Sparse":
        """The same matrix, rid of stored zeros where that is quick and costs no gradient."""
        if is_differentiated(self.values) or not kernels_serve(self.values):
            return self
        return _without_zeros(self)

    def __matmul__(self, x: Tensor) -> Tensor:
        plain = partial(_plain_product, self.pattern, self.transposed)
        fused = partial(_fused_product, self.pattern, self.transposed, self._is_learned)
        operand = widened(x)
        return either_form(plain, fused, self.values.to(operand.dtype), operand).to(x.dtype)

    def polynomial(self, terms: Mapping[int, Tensor]) -> Tensor:
        """Σ_t Aᵗ terms[t], by Horner's rule. This matrix, A, must be symmetric."""
        powers, xs = list(terms), list(terms.values())
        if powers == [0]:
            return xs[0]
        plain = partial(_plain_horner, self.pattern, powers)
        fused = partial(_fused_horner, self.pattern, powers, self._is_learned)
        operands = [widened(x) for x in xs]
        values = self.values.to(operands[0].dtype)
        return either_form(plain, fused, values, *operands).to(xs[0].dtype)

    @property
    def _is_learned(self) -> bool:
        return is_differentiated(self.values)


@uncompiled
def _without_zeros(matrix: Sparse) -> Sparse:
    pattern, values = matrix.pattern, matrix.values.numpy(force=True)
    if (values != 0).all():
        return matrix
    indptr, indices, kept = map(torch.from_numpy, pattern.on_kernels(values).nonzeros())
    return Sparse(Pattern(indptr, indices, pattern.n_columns), kept, matrix.transposed)


def _plain_product(pattern: Pattern, transposed: bool, values: Tensor, x: Tensor) -> Tensor:
    rows, columns = pattern.rows(), pattern.indices.long()
    if transposed:
        return scatter_sum(values[:, None] * x.index_select(0, rows), columns, pattern.n_columns)
    return scatter_sum(values[:, None] * x.index_select(0, columns), rows, pattern.n_rows)


def _fused_product(
    pattern: Pattern, transposed: bool, learned: bool, values: Array, x: Array
) -> Fused:
    """For Y = A X with the gradient G, X gets Aᵀ G, and A gets G Xᵀ at its entries."""
    matrix = pattern.on_kernels(values)

    def times(y: Array) -> Array:
        return unpack(wide.product(matrix, pack(y)), y)

    def transpose_times(y: Array) -> Array:
        return unpack(wide.transposed_product(matrix, pack(y), pattern.n_columns), y)

    def pullback(grad: Array) -> list[Array | None]:
        if transposed:
            return [matrix.sampled_product(x, grad) if learned else None, times(grad)]
        return [matrix.sampled_product(grad, x) if learned else None, transpose_times(grad)]

    return transpose_times(x) if transposed else times(x), pullback


def _plain_horner(pattern: Pattern, powers: Sequence[int], values: Tensor, *xs: Tensor) -> Tensor:
    terms = dict(zip(powers, xs, strict=True))
    total = terms[max(powers)]
    for t in reversed(range(max(powers))):
        total = _plain_product(pattern, False, values, total)
        if t in terms:
            total = total + terms[t]
    return total


def _fused_horner(
    pattern: Pattern, powers: Sequence[int], learned: bool, values: Array, *xs: Array
) -> Fused:
    """Horner's rule is H_t = A H_(t+1) + X_t, from the highest power down to the result H_0.

    If H_0 has the gradient G, then H_t and X_t get Aᵗ G, and A gets Σ_t Aᵗ G H_(t+1)ᵀ.
    """
    matrix, degree = pattern.on_kernels(values), max(powers)
    terms = dict(zip(powers, map(pack, xs), strict=True))
    total, partial_sums = terms[degree], {}
    for t in reversed(range(degree)):
        if learned:
            partial_sums[t + 1] = total
        total = wide.product(matrix, total, terms.get(t))

    def pullback(grad: Array) -> list[Array | None]:
        # Autograd may add into the arrays that it gets, so none can be grad itself.
        grad_terms = {0: grad.copy()} if 0 in powers else {}
        grad_values = np.zeros_like(values) if learned else None
        grad_sum = pack(grad)
        for t in range(1, degree + 1):
            if grad_values is not None:
                grad_values += matrix.sampled_product(grad_sum, partial_sums[t])
            grad_sum = wide.product(matrix, grad_sum)
            if t in powers:
                grad_terms[t] = unpack(grad_sum, grad)
        return [grad_values, *(grad_terms[t] for t in powers)]

    return unpack(total, xs[0]), pullback
