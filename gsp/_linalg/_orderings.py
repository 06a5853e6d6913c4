"""Orders of the nodes in which products are fast, and matrices and signals put in such an order."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._kernels.lanes import LANES, empty_like
from gsp._kernels.ordering import breadth_first, gather, scatter
from gsp._kernels.products import Csr, unsigned
from gsp._linalg._krylov import LinearMap
from gsp._linalg._patterns import on_kernels
from gsp._util.progress import progress
from gsp._util.typing import Array

NARROW = 4000  # operations per entry at which a factor and an iteration cost about the same

_WINDOW = 4096  # rows that may be shuffled without leaving the cache
_LONG_ROW = 255  # the end of a longer row costs little, whether it is predicted or not
_HUB = 10  # times √n: a node with more neighbours is a hub
_FEW_CHANNELS = 3  # up to here, one at a time is faster than a block with idle lanes


class Reordered(NamedTuple):
    """A symmetric matrix with its nodes renumbered: row i belongs to node ``order[i]``."""

    matrix: Csr
    order: Array


class Search(NamedTuple):
    """What a breadth-first search found, with a new start in each connected part."""

    order: Array
    sizes: Array  # of each connected part, in that order
    width: int  # the longest queue. Its nodes separate those before from those after


def reordered(matrix: sp.csr_array) -> Reordered:
    """Prepare a matrix for many products."""
    order = local_order(matrix)
    return Reordered(on_kernels(permuted(matrix, order)), order)


def permuted(matrix: sp.csr_array, order: Array) -> sp.csr_array:
    """``matrix[order][:, order]`` for a permutation, with one copy."""
    position = np.empty(len(order), matrix.indices.dtype)
    position[order] = np.arange(len(order))
    rows = matrix[order]
    return sp.csr_array((rows.data, position[rows.indices], rows.indptr), shape=matrix.shape)


def breadth_first_order(
    matrix: sp.csr_array, left_out: Array | None = None, roots: Array | None = None
) -> Search:
    """Search from each of the roots, by default every row, avoiding the nodes in a mask."""
    n = matrix.shape[0]
    is_seen = np.zeros(n, np.uint8) if left_out is None else left_out.astype(np.uint8)
    roots = np.arange(n) if roots is None else np.ascontiguousarray(roots)
    queue, sizes = np.empty(n + 1, np.int64), np.empty(n, np.int64)
    pattern = unsigned(matrix.indptr), unsigned(matrix.indices)
    n_searches, width = breadth_first(*pattern, roots, is_seen, queue, sizes)
    return Search(queue[: sizes[:n_searches].sum()], sizes[:n_searches], width)


def hubs(matrix: sp.csr_array) -> Array:
    """The nodes with so many neighbours that no order can keep those close together."""
    return np.diff(matrix.indptr) > _HUB * math.sqrt(matrix.shape[0])


def local_order(matrix: sp.csr_array) -> Array:
    """An order of the nodes in which products are quick.

    A breadth-first search puts neighbours close in memory. It avoids hubs, through which it would
    reach everything at once. Each window of rows is then sorted by length, so that the processor
    can predict where they end.
    """
    is_hub = hubs(matrix)
    order = np.concatenate([breadth_first_order(matrix, is_hub).order, np.flatnonzero(is_hub)])
    lengths = np.minimum(np.diff(matrix.indptr), _LONG_ROW).astype(np.uint8)[order]
    for start in range(0, len(order), _WINDOW):
        window = slice(start, start + _WINDOW)
        order[window] = order[window][np.argsort(lengths[window], kind="stable")]
    return order


def is_narrow(matrix: sp.csr_array) -> bool:
    """Whether a matrix has the small separators of a road map or a surface."""
    return factor_cost(matrix) <= NARROW


def factor_cost(matrix: sp.csr_array) -> float:
    """An estimate of the operations that a factor takes, for each entry of the matrix.

    Eliminating a separator of s nodes takes s³ operations. A first search ends at the boundary of
    the graph, and the queues of a second search from there are small separators.
    Hubs belong to every separator.
    """
    is_hub = hubs(matrix)
    outwards = breadth_first_order(matrix, is_hub).order
    separator = breadth_first_order(matrix, is_hub, outwards[::-1]).width + int(is_hub.sum())
    return separator**3 / max(int(matrix.nnz), 1)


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
