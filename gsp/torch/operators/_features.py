"""Node features, which stay sparse if they are."""

import warnings
from typing import Any

import scipy.sparse as sp
import torch
from torch import Tensor

from gsp._checks import checked_coo, real_array
from gsp.torch.operators._sparse import Pattern, Sparse, index_dtype


def as_features(x: Any, weight: Tensor, in_channels: int | None = None) -> Tensor:
    """Return a dense or CSR tensor. Arrays take the device and precision of a model's weight."""
    if sp.issparse(x):
        x = _from_scipy(x, weight)
    elif not isinstance(x, Tensor):
        x = torch.tensor(real_array("x", x), dtype=weight.dtype, device=weight.device)
    if x.ndim != 2 or in_channels not in (None, x.shape[1]):
        raise ValueError(f"x must have shape (nodes, {in_channels}), got {tuple(x.shape)}.")
    if x.layout == torch.strided:
        return x
    if x.dtype != weight.dtype or x.device != weight.device:
        raise TypeError(
            f"x is {x.dtype} on {x.device}, but the model is {weight.dtype} on {weight.device}."
        )
    return x if x.layout == torch.sparse_csr else _compressed(x)


def as_matrix(x: Tensor) -> Tensor | Sparse:
    """A dense or CSR tensor, as something that has ``@``, ``.T`` and ``.to(dtype)``."""
    return x if x.layout == torch.strided else _checked_sparse(x)


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout. On a sparse x it draws for the stored entries only."""
    if not training or rate == 0:
        return x
    if x.layout == torch.strided:
        # Several times faster on the CPU than torch's own, which draws with bernoulli_.
        return x * torch.rand_like(x).ge_(rate).div_(1 - rate)
    values = dropout(x.values(), rate, training)
    return _csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)


def _from_scipy(x: Any, weight: Tensor) -> Tensor:
    matrix = checked_coo("x", x).tocsr()
    index = index_dtype(matrix.nnz, *matrix.shape)
    indptr = torch.tensor(matrix.indptr, dtype=index, device=weight.device)
    indices = torch.tensor(matrix.indices, dtype=index, device=weight.device)
    values = torch.tensor(matrix.data, dtype=weight.dtype, device=weight.device)
    return _csr_tensor(indptr, indices, values, matrix.shape)


def _compressed(x: Tensor) -> Tensor:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # CSR is "in beta"
        return x.to_sparse_csr()


def _csr_tensor(indptr: Tensor, indices: Tensor, values: Tensor, shape: Any) -> Tensor:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # CSR is "in beta"
        return torch.sparse_csr_tensor(
            indptr, indices, values, shape, device=values.device, check_invariants=False
        )


def _checked_sparse(x: Tensor) -> Sparse:
    """The parts of a CSR tensor. Torch does not check its indices, and nor do the kernels."""
    pattern = Pattern(x.crow_indices(), x.col_indices(), x.shape[1])
    values = x.values()
    if x.is_cpu and not _is_well_formed(pattern, len(x), len(values)):
        raise ValueError("x is a malformed sparse tensor: its indices lie outside its shape.")
    return Sparse(pattern, values)


def _is_well_formed(pattern: Pattern, n_rows: int, n_entries: int) -> bool:
    indptr, indices, n_columns = pattern
    if pattern.n_rows != n_rows or len(indices) != n_entries:
        return False
    if int(indptr[0]) != 0 or int(indptr[-1]) != n_entries or (indptr[1:] < indptr[:-1]).any():
        return False
    if n_entries == 0:
        return True
    least, greatest = indices.aminmax()
    return int(least) >= 0 and int(greatest) < n_columns
