"""Node features, which stay sparse if they are."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gsp._kernels.products import unsigned
from gsp._util.checks import checked_coo, real_array
from gsp._util.limits import check_memory
from gsp._util.typing import Array
from gsp.calculus import Operator
from gsp.graphs import Graph, NodeIndex, is_table, labelled, signal_on
from gsp.torch.operators._modes import has_values, is_differentiated, is_traced, uncompiled
from gsp.torch.operators._sparse import Pattern, Sparse
from gsp.torch.operators._tensor_graph import TensorGraph

_DEVICES_WITHOUT_CSR = ("mps",)


def as_features(
    x: Any, weight: Tensor, in_channels: int | None = None, graph: object = None
) -> Tensor:
    """Return a dense or CSR tensor. Arrays take the device and precision of a model's weight.

    A labelled table is put in the order of the graph's nodes, which are 0 … n-1 in an edge_index.
    """
    if not isinstance(x, Tensor):
        x = _as_tensor(x, weight, graph)
    if x.ndim != 2 or in_channels not in (None, x.shape[1]):
        raise ValueError(f"x must have shape (nodes, {in_channels}), got {tuple(x.shape)}.")
    if x.layout == torch.strided:
        return x
    if x.dtype != weight.dtype or x.device != weight.device:
        raise TypeError(
            f"x is {x.dtype} on {x.device}, but the model is {weight.dtype} on {weight.device}."
        )
    if x.device.type in _DEVICES_WITHOUT_CSR:
        _check_dense_size(x.shape, weight)
        return x.to_dense()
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
    return _sparse_dropout(x, rate)


@uncompiled
def _sparse_dropout(x: Tensor, rate: float) -> Tensor:
    values = dropout(x.values(), rate, training=True)
    return _pattern_of(x).as_tensor(values)


@uncompiled
def _as_tensor(x: Any, weight: Tensor, graph: object) -> Tensor:
    if not sp.issparse(x):
        array = _in_row_order(labelled(x), graph)
    elif weight.device.type in _DEVICES_WITHOUT_CSR:
        _check_dense_size(x.shape, weight)
        array = checked_coo("x", x).toarray()
    else:
        return _from_scipy(checked_coo("x", x).tocsr(), weight)
    # Torch takes no array with a negative stride, such as a reversed view.
    return torch.tensor(np.ascontiguousarray(array), dtype=weight.dtype, device=weight.device)


def _in_row_order(x: Any, graph: object) -> Array:
    if not (is_table(x) or isinstance(x, Mapping)):
        return real_array("x", x)
    if isinstance(graph, TensorGraph):
        graph = graph.graph
    if isinstance(graph, Graph | Operator):
        return signal_on(graph, x)
    return NodeIndex(range(len(x))).align(x, "x")


def _check_dense_size(shape: tuple[int, ...], weight: Tensor) -> None:
    check_memory(
        math.prod(shape) * weight.element_size(),
        f"The device {weight.device.type!r} has no sparse CSR tensors, and a dense x",
        "Run on the CPU, where x stays sparse.",
    )


def _from_scipy(matrix: sp.csr_array, weight: Tensor) -> Tensor:
    values = torch.tensor(matrix.data, dtype=weight.dtype, device=weight.device)
    return Pattern.of(matrix, weight.device).as_tensor(values)


@uncompiled
def _compressed(x: Tensor) -> Tensor:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # CSR is "in beta"
        return x.to_sparse_csr()


def _pattern_of(x: Tensor) -> Pattern:
    return Pattern(x.crow_indices(), x.col_indices(), x.shape[1])


@uncompiled
def _checked_sparse(x: Tensor) -> Sparse:
    """The parts of a CSR tensor. Torch does not check its indices, and nor do the kernels."""
    pattern, values = _pattern_of(x), x.values()
    may_reach_kernels = x.is_cpu and has_values(values) and not is_traced()
    if may_reach_kernels and not _is_well_formed(pattern, len(x), len(values)):
        raise ValueError("x is a malformed sparse tensor: its indices lie outside its shape.")
    # The values are a view of x, and torch.compile fails on a view of a sparse tensor.
    return Sparse(pattern, values.clone() if is_differentiated(values) else values.detach())


def _is_well_formed(pattern: Pattern, n_rows: int, n_entries: int) -> bool:
    indptr, indices = pattern.indptr.numpy(), pattern.indices.numpy()
    if len(indptr) != n_rows + 1 or len(indices) != n_entries:
        return False
    if indptr[0] != 0 or indptr[-1] != n_entries or (indptr[1:] < indptr[:-1]).any():
        return False
    # Read as unsigned, a negative index is a huge one.
    return n_entries == 0 or bool(unsigned(indices).max() < pattern.n_columns)
