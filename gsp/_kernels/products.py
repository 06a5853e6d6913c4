"""A sparse matrix times a dense signal."""

from typing import Any, NamedTuple, Self

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import (
    empty_like,
    load,
    n_blocks,
    n_lanes,
    pack,
    prefetch,
    store,
    total,
    unpack,
    zero,
)
from gsp._kernels.threads import over_rows
from gsp._util.typing import Array

_LOOKAHEAD = 16  # entries between asking for a neighbour's row and reading it
_CACHED = 2**16  # numbers in a signal that stays in the cache without prefetching
_STREAM_AHEAD = 256  # entries: the processor's own prefetching of the matrix comes too late
_LINE = 8  # entries of float64 in a cache line


class Csr(NamedTuple):
    """A matrix in compressed rows. ``matrix @ x`` needs an x of the same dtype."""

    indptr: Array
    indices: Array
    data: Array

    @classmethod
    def of(cls, indptr: Array, indices: Array, data: Array) -> Self:
        """Wrap a matrix's arrays, in the one form that kernels are compiled for."""
        return cls(unsigned(indptr), unsigned(indices), read_only(data))

    def __matmul__(self, x: Array) -> Array:
        return unpack(self.packed_product(pack(x)), x)

    def packed_product(self, packed: Array) -> Array:
        """The product with a packed signal, packed likewise."""
        out = empty_like(packed, len(self.indptr) - 1)
        over_rows(_product, self.indptr, packed, *self, packed, out)
        return out

    def transposed_product(self, x: Array, n_columns: int) -> Array:
        """The transpose times x, without forming the transpose."""
        packed = pack(x)
        out = empty_like(packed, n_columns)
        out.fill(0)
        _add_transposed_product(*self, packed, out)
        return unpack(out, x)

    def sampled_product(self, left: Array, right: Array) -> Array:
        """``left @ right.T`` at the stored entries only."""
        out = np.empty(len(self.indices), left.dtype)
        sides = pack(left), pack(right)
        over_rows(_sampled_product, self.indptr, left, self.indptr, self.indices, *sides, out)
        return out

    def nonzeros(self) -> tuple[Array, Array, Array]:
        """The matrix without its stored zeros: a new, signed indptr and indices, and new data."""
        indptr = np.empty(len(self.indptr), f"i{self.indptr.itemsize}")
        indices = np.empty(len(self.indices), f"i{self.indices.itemsize}")
        data = np.empty_like(self.data)
        _copy_nonzeros(*self, indptr, indices, data)
        return indptr, indices[: indptr[-1]], data[: indptr[-1]]


def read_only(array: Array) -> Array:
    """A contiguous view that cannot be written. Numba compiles anew for each such flag."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def unsigned(indices: Array) -> Array:
    """Indices as a read-only unsigned view, which spares Numba's test for negative ones."""
    return read_only(indices).view(f"u{indices.itemsize}")


@inlined
def entries(indptr: Array, i: int) -> range:
    """The entries of row i. Unsigned, its index needs no test, which short rows would notice."""
    return range(indptr[np.uintp(i)], indptr[np.uintp(i + 1)])


@inlined
def lookahead(x: Array, indices: Array, end: int) -> Any:
    """How many entries ahead to prefetch rows of x, for entries before `end`. Zero is for never."""
    if n_lanes(x) == 1 or len(x) * n_blocks(x) * n_lanes(x) < _CACHED:
        return np.uintp(0)
    return np.uintp(min(_LOOKAHEAD, len(indices) - end))


@kernel
def _product(
    start: int, stop: int, indptr: Array, indices: Array, data: Array, x: Array, out: Array
) -> None:
    for i in range(start, stop):
        ahead = lookahead(x, indices, indptr[np.uintp(i + 1)])
        for block in range(n_blocks(x)):
            acc = other = zero(x)  # two sums take turns, so that no entry waits for the last
            for k in entries(indptr, i):
                if ahead:
                    prefetch(x, indices[np.uintp(k) + ahead], block)
                acc, other = other, acc + data[k] * load(x, indices[k], block)
            store(out, i, block, acc + other)


@kernel
def _add_transposed_product(
    indptr: Array, indices: Array, data: Array, x: Array, out: Array
) -> None:
    for i in range(len(x)):
        for block in range(n_blocks(x)):
            row = load(x, i, block)
            for k in entries(indptr, i):
                store(out, indices[k], block, load(out, indices[k], block) + data[k] * row)


@kernel
def _sampled_product(
    start: int, stop: int, indptr: Array, indices: Array, left: Array, right: Array, out: Array
) -> None:
    for i in range(start, stop):
        for k in entries(indptr, i):
            acc = zero(left)
            for block in range(n_blocks(left)):
                acc = acc + load(left, i, block) * load(right, indices[k], block)
            out[k] = total(acc)


@kernel
def _copy_nonzeros(
    indptr: Array, indices: Array, data: Array, ends: Array, columns: Array, values: Array
) -> None:
    count = np.uintp(0)
    ends[0] = 0
    for i in range(len(indptr) - 1):
        for k in entries(indptr, i):
            columns[count] = indices[k]
            values[count] = data[k]
            count += np.uintp(data[k] != 0)  # no branch: after dropout it would be unpredictable
        ends[i + 1] = count


@inlined
def row_product(indptr: Array, indices: Array, data: Array, x: Array, i: int) -> Array:
    """Row i times x. An unsigned i spares Numba's test for a negative one."""
    first, end = np.uintp(indptr[i]), np.uintp(indptr[i + np.uintp(1)])
    prefetch(data, first + _STREAM_AHEAD, 0)  # past the end this is harmless: nothing is read
    prefetch(data, first + _STREAM_AHEAD + _LINE, 0)
    prefetch(indices, first + _STREAM_AHEAD, 0)
    ahead = lookahead(x, indices, np.intp(end))
    acc = other = zero(x)  # two sums take turns, so that no entry waits for the last
    for k in range(first, end):
        if ahead:
            prefetch(x, indices[k + ahead], 0)
        acc, other = other, acc + data[k] * load(x, indices[k], 0)
    return acc + other
