"""Node features, which stay sparse if they are."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from gsp._checks import checked_coo, real_array
from gsp._kernels.products import Csr
from gsp._typing import Array
from gsp.torch._bridge import Fused, run

_HELD = WeakIdKeyDictionary()  # a _Held for each tensor given to `hold`, for as long as it lives


def as_features(x: Any, weight: Tensor, in_channels: int | None = None) -> Tensor:
    """Return a dense or CSR tensor. Arrays take the device and precision of a model's weight."""
    if sp.issparse(x):
        matrix = checked_coo("x", x).tocsr()
        index = torch.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else torch.int64
        indptr, indices = (torch.tensor(a, dtype=index) for a in (matrix.indptr, matrix.indices))
        data = torch.tensor(matrix.data)
        x = _csr(indptr, indices, data, matrix.shape).to(weight.device, weight.dtype)
    elif not isinstance(x, Tensor):
        x = torch.tensor(real_array("x", x), dtype=weight.dtype, device=weight.device)
    if x.ndim != 2 or in_channels not in (None, x.shape[1]):
        raise ValueError(f"x must have shape (nodes, {in_channels}), got {tuple(x.shape)}.")
    if x.layout in (torch.strided, torch.sparse_csr):
        return x
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # CSR is "in beta"
        return x.to_sparse_csr()


def hold(x: Tensor) -> Tensor:
    """Prepare features that a training loop owns, so that `product` repeats no work on them."""
    if x.layout == torch.sparse_csr and x.is_cpu and x.dtype in (torch.float32, torch.float64):
        _HELD[x] = _Held(x)
    return x


def product(x: Tensor, weight: Tensor) -> Tensor:
    """``x @ weight``, on the core's kernel if x is sparse."""
    if x.layout == torch.strided:
        return x @ weight
    if x.dtype != weight.dtype or x.device != weight.device:
        raise TypeError(
            f"x is {x.dtype} on {x.device}, but the model is {weight.dtype} on {weight.device}."
        )

    def fused(dense: Array) -> Fused:
        if (held := _HELD.get(x)) and held.version == x._version:
            matrix, value = held.matrix, held.times(dense)
        else:
            value = (matrix := _checked_matrix(x)) @ dense
        return value, lambda grad: [matrix.transposed_product(grad, len(dense))]

    return run(lambda dense: torch.sparse.mm(x, dense), fused, weight, constant=x.values())


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout. On a sparse x it draws for the stored entries only."""
    if not (training and rate):
        return x
    values = x if x.layout == torch.strided else x.values()
    # Several times faster on the CPU than torch's own, which draws with bernoulli_.
    kept = values * torch.rand_like(values).ge_(rate).div_(1 - rate)
    return kept if values is x else _csr(x.crow_indices(), x.col_indices(), kept, x.shape)


class _Held:
    """A checked copy of sparse features, and their last product.

    An epoch's training pass multiplies by the very weights that were just validated.
    """

    def __init__(self, x: Tensor) -> None:
        self.matrix, self.version = Csr.of(*map(np.copy, _checked_matrix(x))), x._version
        self._last: tuple[Array, Array] | None = None

    def times(self, dense: Array) -> Array:
        last, self._last = self._last, None
        if last is not None and np.array_equal(last[0], dense):
            return last[1]
        value = self.matrix @ dense
        self._last = dense.copy(order="K"), value.copy()
        return value


def _csr(indptr: Tensor, indices: Tensor, values: Tensor, shape: Any) -> Tensor:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # CSR is "in beta"
        return torch.sparse_csr_tensor(indptr, indices, values, shape, check_invariants=False)


def _checked_matrix(x: Tensor) -> Csr:
    """The arrays of a CSR tensor. Torch does not check its indices, and nor does the kernel."""
    parts = x.crow_indices(), x.col_indices(), x.values()
    indptr, indices, data = matrix = Csr.of(*(part.numpy(force=True) for part in parts))
    if not (
        len(indptr) == len(x) + 1
        and indptr[-1] == len(indices) == len(data)
        and np.all(indptr[:-1] <= indptr[1:])
        and (not len(indices) or indices.max() < x.shape[1])
    ):
        raise ValueError("x is a malformed sparse tensor: its indices lie outside its shape.")
    return matrix
