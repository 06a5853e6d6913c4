"""The channels of a signal, in the packed blocks that kernels work on."""

from collections.abc import Iterator

import numpy as np

from gsp._kernels.lanes import LANES, empty_like
from gsp._kernels.ordering import gather, scatter
from gsp._linalg._krylov import LinearMap
from gsp._util.progress import progress
from gsp._util.typing import Array

_FEW_CHANNELS = 3  # up to here, one at a time is quicker than a block with idle lanes


def channel_blocks(n_channels: int) -> Iterator[slice]:
    """Blocks of up to `LANES` channels, and then any few that are left, one at a time."""
    left_over = n_channels % LANES
    in_blocks = n_channels - left_over if left_over <= _FEW_CHANNELS else n_channels
    blocks = [slice(start, min(start + LANES, in_blocks)) for start in range(0, in_blocks, LANES)]
    singles = [slice(channel, channel + 1) for channel in range(in_blocks, n_channels)]
    return progress(blocks + singles, "Channels")


def gathered(x: Array, order: Array) -> Array:
    """Some rows of an (n, channels) block, as a new packed signal."""
    row = np.empty((0,) if x.shape[1] == 1 else (0, LANES), x.dtype)
    packed = empty_like(row, len(order))
    gather(x, order, packed.reshape(len(order), *row.shape[1:] or (1,)))
    return packed


def in_order(solve_block: LinearMap, order: Array) -> LinearMap:
    """Extend a map of one packed block, which it may overwrite, to any (n,) or (n, channels) array.

    Row i of the block is node ``order[i]``. Nodes that are left out get 0.
    """

    def solve(b: Array) -> Array:
        columns = np.asarray(b, float)[:, None] if b.ndim == 1 else np.asarray(b, float)
        x = np.zeros_like(columns)
        for channels in channel_blocks(x.shape[1] if len(order) else 0):
            packed = solve_block(gathered(columns[:, channels], order))
            scatter(packed.reshape(len(order), -1), order, x[:, channels])
        return x.reshape(b.shape)

    return solve
