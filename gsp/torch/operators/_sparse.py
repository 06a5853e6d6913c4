"""The one sparse product: of features, affinities and bases, and differentiable on both sides."""

import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gsp._kernels import wide
from gsp._kernels.lanes import pack, unpack
from gsp._kernels.products import Csr
from gsp._util.typing import Array
from gsp.torch.operators._autograd import Fused, Wanted, either_form, kernels_accept
from gsp.torch.operators._modes import is_differentiated, is_on_gpu, uncompiled, widened


def scatter_sum(values: Tensor, index: Tensor, n: int) -> Tensor:
    """Row i of the n rows is the sum of the rows of `values` whose index is i."""
    return values.new_zeros((n, *values.shape[1:])).index_add(0, index, values)


class Pattern(NamedTuple):
    """Where a matrix has entries, in compressed rows. Kernels trust it, and check no bounds."""

    indptr: Tensor
    indices: Tensor  # the column of each entry
    n_columns: int

    @classmethod
    def of(cls, matrix: sp.csr_array, device: torch.device) -> Self:
        """That of a SciPy matrix."""
        dtype = index_dtype(matrix.nnz, *matrix.shape)
        indptr = torch.tensor(matrix.indptr, dtype=dtype, device=device)
        return cls(
            indptr, torch.tensor(matrix.indices, dtype=dtype, device=device), matrix.shape[1]
        )

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def rows(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.indptr.diff().long(), output_size=len(self.indices))

    def on_kernels(self, values: Array) -> Csr:
        """The matrix with these values, as the kernels take it."""
        return Csr.of(self.indptr.numpy(force=True), self.indices.numpy(force=True), values)

    @uncompiled
    def as_tensor(self, values: Tensor) -> Tensor:
        """The matrix with these values, as torch's own products take it."""
        shape = self.n_rows, self.n_columns
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # CSR is "in beta"
            return torch.sparse_csr_tensor(
                self.indptr,
                self.indices,
                values,
                shape,
                device=values.device,
                check_invariants=False,
            )


def row_sums(pattern: Pattern, rows: Tensor, values: Tensor) -> Tensor:
    """The sum of each row's values, given the row of each. It repeats exactly, on a GPU too."""
    fused = (
        _RowSums(pattern, rows) if (values.is_cpu or is_on_gpu(values)) and len(values) else None
    )
    return either_form(partial(scatter_sum, index=rows, n=pattern.n_rows), fused, values)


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
        """The same matrix, without stored zeros where that is quick and costs no gradient."""
        if is_differentiated(self.values) or not kernels_accept(self.values):
            return self
        return _without_zeros(self)

    def __matmul__(self, x: Tensor) -> Tensor:
        operand = widened(x)
        values = self.values.to(operand.dtype)
        return _product(self.pattern, values, operand, transposed=self.transposed).to(x.dtype)

    def polynomial(self, terms: Mapping[int, Tensor]) -> Tensor:
        """Σ_t Aᵗ terms[t], by Horner's rule. This matrix, A, must be symmetric."""
        powers, xs = list(terms), list(terms.values())
        if powers == [0]:
            return xs[0]
        plain = partial(_plain_horner, self.pattern, powers)
        operands = [widened(x) for x in xs]
        values = self.values.to(operands[0].dtype)
        return either_form(plain, _Horner(self.pattern, powers), values, *operands).to(xs[0].dtype)

    def powers(self, exponents: Sequence[int], x: Tensor) -> Tensor:
        """Aᵗ x for each exponent t, side by side. This matrix, A, must be symmetric."""
        plain = partial(_plain_powers, self.pattern, exponents)
        operand = widened(x)
        values = self.values.to(operand.dtype)
        return either_form(plain, _Powers(self.pattern, exponents), values, operand).to(x.dtype)


@uncompiled
def _without_zeros(matrix: Sparse) -> Sparse:
    pattern, values = matrix.pattern, matrix.values.numpy(force=True)
    if (values != 0).all():
        return matrix
    indptr, indices, kept = map(torch.from_numpy, pattern.on_kernels(values).nonzeros())
    return Sparse(Pattern(indptr, indices, pattern.n_columns), kept, matrix.transposed)


def _product(
    pattern: Pattern, values: Tensor, x: Tensor, *, transposed: bool, is_symmetric: bool = False
) -> Tensor:
    fused: Fused = _Product(pattern, transposed)
    if is_on_gpu(x) and len(values) > 0 and x.shape[1] > 0:
        fused = _TorchProduct(pattern, transposed, is_symmetric)
    return either_form(partial(_plain_product, pattern, transposed), fused, values, x)


def _plain_product(pattern: Pattern, transposed: bool, values: Tensor, x: Tensor) -> Tensor:
    rows, columns = pattern.rows(), pattern.indices.long()
    if transposed:
        return scatter_sum(values[:, None] * x.index_select(0, rows), columns, pattern.n_columns)
    return scatter_sum(values[:, None] * x.index_select(0, columns), rows, pattern.n_rows)


def _plain_horner(pattern: Pattern, powers: Sequence[int], values: Tensor, *xs: Tensor) -> Tensor:
    terms = dict(zip(powers, xs, strict=True))
    total = terms[max(powers)]
    for t in reversed(range(max(powers))):
        total = _product(pattern, values, total, transposed=False, is_symmetric=True)
        if t in terms:
            total = total + terms[t]
    return total


def _plain_powers(pattern: Pattern, exponents: Sequence[int], values: Tensor, x: Tensor) -> Tensor:
    powers = [x]
    for _ in range(max(exponents)):
        powers.append(_product(pattern, values, powers[-1], transposed=False, is_symmetric=True))
    return torch.cat([powers[t] for t in exponents], 1)


@dataclass
class _Product(Fused):
    """For Y = A X with the gradient G, X gets Aᵀ G, and A gets G Xᵀ at its entries."""

    pattern: Pattern
    transposed: bool

    def forward(self, _: Wanted, values: Array, x: Array) -> list[Array]:
        return [self._times(values, x, self.transposed)]

    def backward(self, wanted: Wanted, grad: Array, values: Array, x: Array) -> list[Array | None]:
        sides = (x, grad) if self.transposed else (grad, x)
        for_values = self.pattern.on_kernels(values).sampled_product(*sides) if wanted[0] else None
        return [for_values, self._times(values, grad, not self.transposed) if wanted[1] else None]

    def _times(self, values: Array, x: Array, transposed: bool) -> Array:
        matrix = self.pattern.on_kernels(values)
        if transposed:
            return unpack(wide.transposed_product(matrix, pack(x), self.pattern.n_columns), x)
        return unpack(wide.product(matrix, pack(x)), x)


@dataclass
class _TorchProduct(Fused):
    """The same on a GPU, by torch's own products."""

    takes_tensors: ClassVar[bool] = True
    pattern: Pattern
    transposed: bool
    is_symmetric: bool

    def forward(self, _: Wanted, values: Tensor, x: Tensor) -> list[Tensor]:
        return [self._times(values, x, self.transposed)]

    def backward(
        self, wanted: Wanted, grad: Tensor, values: Tensor, x: Tensor
    ) -> list[Tensor | None]:
        for_values = None
        if wanted[0]:
            left, right = (x, grad) if self.transposed else (grad, x)
            entries = self.pattern.as_tensor(torch.zeros_like(values))
            sampled = torch.sparse.sampled_addmm(entries, left.contiguous(), right.contiguous().T)
            for_values = sampled.values()
        return [for_values, self._times(values, grad, not self.transposed) if wanted[1] else None]

    def _times(self, values: Tensor, x: Tensor, transposed: bool) -> Tensor:
        matrix = self.pattern.as_tensor(values.detach().contiguous())
        return (matrix.t() if transposed and not self.is_symmetric else matrix) @ x.contiguous()


@dataclass
class _Horner(Fused):
    """Horner's rule is H_t = A H_(t+1) + X_t, from the highest power down to the result H_0.

    If H_0 has the gradient G, then H_t and X_t get Aᵗ G, and A gets Σ_t Aᵗ G H_(t+1)ᵀ.
    """

    pattern: Pattern
    powers: Sequence[int]

    def forward(self, wanted: Wanted, values: Array, *xs: Array) -> list[Array]:
        terms = dict(zip(self.powers, xs, strict=True))
        sums = _horner_sums(self.pattern.on_kernels(values), terms)
        *kept, total = deque(sums, maxlen=None if wanted[0] else 1)
        return [unpack(total, xs[0]), *kept]

    def backward(
        self, wanted: Wanted, grad: Array, values: Array, *rest: Array
    ) -> list[Array | None]:
        """The last of the `rest` are H_degree, …, H_1, if A needs a gradient."""
        matrix, degree = self.pattern.on_kernels(values), max(self.powers)
        for_terms, for_values = {}, np.zeros_like(values) if wanted[0] else None
        for t, for_sum in enumerate(_ascending_powers(matrix, grad, degree)):
            if t in self.powers:
                for_terms[t] = unpack(for_sum, grad)
            if for_values is not None and t < degree:
                for_values += matrix.sampled_product(for_sum, rest[-1 - t])
        if 0 in for_terms:  # autograd may add into the arrays that it gets
            for_terms[0] = grad.copy()
        return [for_values, *(for_terms[t] for t in self.powers)]


@dataclass
class _Powers(Fused):
    """The adjoint of `_Horner`: the gradients G_t of the powers Aᵗ X are its terms.

    So X gets H_0, and A gets Σ_t H_(t+1) (Aᵗ X)ᵀ.
    """

    pattern: Pattern
    exponents: Sequence[int]

    def forward(self, wanted: Wanted, values: Array, x: Array) -> list[Array]:
        each = _ascending_powers(self.pattern.on_kernels(values), x, max(self.exponents))
        powers = {t: power for t, power in enumerate(each) if wanted[0] or t in self.exponents}
        side_by_side = np.hstack([unpack(powers[t], x) for t in self.exponents])
        return [side_by_side, *(list(powers.values())[1:-1] if wanted[0] else [])]

    def backward(
        self, wanted: Wanted, grad: Array, values: Array, x: Array, *kept: Array
    ) -> list[Array | None]:
        matrix = self.pattern.on_kernels(values)
        terms: dict[int, Array] = {}
        for t, part in zip(self.exponents, np.hsplit(grad, len(self.exponents)), strict=True):
            terms[t] = terms.get(t, 0) + part
        sums = _horner_sums(matrix, terms)
        for_values = np.zeros_like(values) if wanted[0] else None
        if for_values is not None and max(terms) > 0:
            for power in reversed([x, *kept]):
                for_values += matrix.sampled_product(next(sums), power)
        [for_x] = deque(sums, maxlen=1)
        return [for_values, unpack(for_x, x)]


def _ascending_powers(matrix: Csr, x: Array, degree: int) -> Iterator[Array]:
    """x, A x, A² x and so on up to the degree, packed."""
    yield (power := pack(x))
    for _ in range(degree):
        yield (power := wide.product(matrix, power))


def _horner_sums(matrix: Csr, terms: Mapping[int, Array]) -> Iterator[Array]:
    """H_t = A H_(t+1) + terms[t], packed, from the highest t down to H_0."""
    yield (total := pack(terms[max(terms)]))
    for t in reversed(range(max(terms))):
        yield (total := wide.product(matrix, total, pack(terms[t]) if t in terms else None))


@dataclass
class _RowSums(Fused):
    takes_tensors: ClassVar[bool] = True
    pattern: Pattern
    rows: Tensor

    def forward(self, _: Wanted, values: Tensor) -> list[Tensor]:
        return [torch.segment_reduce(values, "sum", offsets=self.pattern.indptr, unsafe=True)]

    def backward(self, _: Wanted, grad: Tensor, values: Tensor) -> list[Tensor]:
        return [grad.index_select(0, self.rows)]
