"""Sparse products with packed signals of 64 channels, or a multiple of that.

Taken one block at a time, each sum waits for the one before, and a row's entries are read once for
each block. These kernels carry four blocks at once. Other widths go to `products`.

LanczosNet's usual width is 64, and these products are the largest part of its epoch. That is why
they have kernels of their own: ``benchmarks/learning.py`` times an epoch with and without them.
"""

from typing import Any, TypeAlias

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import empty_like, load, n_blocks, prefetch, store, zero
from gsp._kernels.products import Csr, entries, lookahead
from gsp._kernels.threads import over_rows
from gsp._util.typing import Array

_GROUP = 4  # blocks

Group: TypeAlias = tuple[Any, Any, Any, Any]


def product(matrix: Csr, x: Array, plus: Array | None = None) -> Array:
    """``matrix @ x``, added to `plus` if that is given."""
    if not _is_wide(x):
        out = matrix.packed_product(x)
        return out if plus is None else np.add(out, plus, out=out)
    out = empty_like(x, len(matrix.indptr) - 1)
    adding = plus is not None
    over_rows(_product, matrix.indptr, x, *matrix, x, adding, plus if adding else out, out)
    return out


def transposed_product(matrix: Csr, x: Array, n_columns: int) -> Array:
    """``matrix.T @ x``."""
    if not _is_wide(x):
        return matrix.transposed_product(x, n_columns)
    out = empty_like(x, n_columns)
    out.fill(0)
    _add_transposed_product(*matrix, x, out)
    return out


def _is_wide(x: Array) -> bool:
    return x.ndim == 3 and x.shape[1] % _GROUP == 0


@inlined
def _load(x: Array, i: int, first: int) -> Group:
    return load(x, i, first), load(x, i, first + 1), load(x, i, first + 2), load(x, i, first + 3)


@inlined
def _store(out: Array, i: int, first: int, group: Group) -> None:
    for offset in range(_GROUP):
        store(out, i, first + offset, group[offset])


@inlined
def _prefetch(x: Array, i: int, first: int) -> None:
    for offset in range(_GROUP):
        prefetch(x, i, first + offset)


@inlined
def _add(a: Group, weight: float, b: Group) -> Group:
    return a[0] + weight * b[0], a[1] + weight * b[1], a[2] + weight * b[2], a[3] + weight * b[3]


@kernel
def _product(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    data: Array,
    x: Array,
    adding: bool,
    plus: Array,
    out: Array,
) -> None:
    for i in range(start, stop):
        ahead = lookahead(x, indices, indptr[i + 1])
        for first in range(0, n_blocks(x), _GROUP):
            acc = _load(plus, i, first) if adding else (zero(x), zero(x), zero(x), zero(x))
            for k in entries(indptr, i):
                if ahead:
                    _prefetch(x, indices[np.uintp(k) + ahead], first)
                acc = _add(acc, data[k], _load(x, indices[k], first))
            _store(out, i, first, acc)


@kernel
def _add_transposed_product(
    indptr: Array, indices: Array, data: Array, x: Array, out: Array
) -> None:
    for i in range(len(x)):
        for first in range(0, n_blocks(x), _GROUP):
            row = _load(x, i, first)
            for k in entries(indptr, i):
                j = indices[k]
                _store(out, j, first, _add(_load(out, j, first), data[k], row))
