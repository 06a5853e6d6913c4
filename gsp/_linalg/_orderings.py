"""Orders of the rows of a symmetric matrix in which products are quick, and what they show."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._kernels.ordering import breadth_first
from gsp._kernels.products import Csr, unsigned
from gsp._linalg._patterns import on_kernels, permuted
from gsp._util.typing import Array

_WINDOW = 4096  # rows that may be shuffled without leaving the cache
_LONG_ROW = 255  # the end of a longer row costs little, whether it is predicted or not
_HUB = 10  # times √n: a node with more neighbours is a hub
_NARROW = 4000  # operations per entry at which a factor and an iteration cost about the same


class Reordered(NamedTuple):
    """A symmetric matrix with its nodes renumbered: row i belongs to node ``order[i]``."""

    matrix: Csr
    order: Array


class Search(NamedTuple):
    """What a breadth-first search found, starting anew wherever it had to."""

    order: Array
    sizes: Array  # of each connected part, in that order
    width: int  # the most nodes that waited at once. They separate those before from those after


def reordered(matrix: sp.csr_array) -> Reordered:
    """Prepare a matrix for many products."""
    order = local_order(matrix)
    return Reordered(on_kernels(permuted(matrix, order)), order)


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
    """Whether a matrix has the small separators of a road map or a surface.

    Eliminating a separator of s nodes takes s³ operations. A first search ends at the rim of the
    graph, and a second from there meets small ones. Hubs belong to every separator.
    """
    is_hub = hubs(matrix)
    outwards = breadth_first_order(matrix, is_hub).order
    separator = breadth_first_order(matrix, is_hub, outwards[::-1]).width + int(is_hub.sum())
    return separator**3 <= _NARROW * int(matrix.nnz)
