"""Signals packed as kernels read them: channels padded to whole blocks, rows on cache lines."""

import math

import numpy as np

from gsp._kernels.lanes import CACHE_LINE, LANES
from gsp._util.typing import Array


def empty_like(packed: Array, n_rows: int | None = None) -> Array:
    """Allocate a packed signal with the same channels."""
    return _aligned((len(packed) if n_rows is None else n_rows, *packed.shape[1:]), packed.dtype)


def pack(x: Array) -> Array:
    """Pack an (n,) or (n, channels) array. The result may be a view, so only read it."""
    n, channels = len(x), math.prod(x.shape[1:])
    blocks = max(-(-channels // LANES), 1)
    shape = (n,) if channels == 1 else (n, LANES) if blocks == 1 else (n, blocks, LANES)
    fits = math.prod(shape) == x.size and x.flags.carray
    if fits and (channels == 1 or x.ctypes.data % CACHE_LINE == 0):
        return x.reshape(shape)
    packed = _aligned(shape, x.dtype)
    rows = _rows(packed)
    rows[:, channels:] = 0
    rows[:, :channels] = x.reshape(n, channels)
    return packed


def unpack(packed: Array, like: Array) -> Array:
    """Undo `pack`, for a signal with the channels of `like`."""
    rows = _rows(packed)[:, : math.prod(like.shape[1:])]
    return np.ascontiguousarray(rows).reshape(len(packed), *like.shape[1:])


def _rows(packed: Array) -> Array:
    return packed.reshape(len(packed), math.prod(packed.shape[1:]))


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    memory = np.empty(math.prod(shape) * dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % CACHE_LINE)
