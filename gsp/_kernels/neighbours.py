"""Lists of nearest neighbours: row i of `squares` ascends, and `found` says whose they are."""

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import LANES, load, store, total, zero, zero_within
from gsp._util.typing import Array

_MOST_DEPTH = 64  # of a balanced tree


@inlined
def _insert(squares: Array, found: Array, row: int, square: float, point: int) -> None:
    """Put a point in its place in a list, and drop the last."""
    place = squares.shape[1] - 1
    while place > 0 and squares[row, place - 1] > square:
        squares[row, place] = squares[row, place - 1]
        found[row, place] = found[row, place - 1]
        place -= 1
    squares[row, place] = square
    found[row, place] = point


@inlined
def _square_to_box(points: Array, row: int, boxes: Array, node: int) -> float:
    square = 0.0
    for axis in range(points.shape[1]):
        x = points[row, axis]
        gap = max(boxes[0, node, axis] - x, x - boxes[1, node, axis], 0.0)
        square += gap * gap
    return square


@inlined
def _reaches(points: Array, batch: range, squares: Array, boxes: Array, node: int) -> bool:
    """Whether a box could hold a point that belongs in one of the lists of a batch."""
    for row in batch:  # noqa: SIM110 (Numba has no generator expressions)
        if _square_to_box(points, row, boxes, node) < squares[row, -1]:
            return True
    return False


@inlined
def _scan(
    points: Array, batch: range, leaf: range, scratch: Array, squares: Array, found: Array
) -> None:
    """Offer each point of a leaf to the lists of a batch, with one query in each lane.

    The rows of `scratch` hold the queries' coordinates, the last square of each list, and a result.
    """
    dimensions = points.shape[1]
    reach, result = dimensions, dimensions + 1
    for point in leaf:
        # Subtracting, since a sum would be fused with the product, and round unlike scikit-learn's.
        negated = zero(scratch)
        for axis in range(dimensions):
            gap = points[point, axis] - load(scratch, axis, 0)
            negated = negated - gap * gap
        if total(zero_within(load(scratch, reach, 0), negated)) == 0:
            continue
        store(scratch, result, 0, negated)
        for row in batch:
            lane = row - batch.start
            square = abs(scratch[result, lane])
            if square < scratch[reach, lane] and row != point:
                _insert(squares, found, row, square, point)
                scratch[reach, lane] = squares[row, -1]


@kernel
def search_tree(
    leaves: Array, points: Array, spans: Array, boxes: Array, squares: Array, found: Array
) -> None:
    """Fill the lists of the points in some leaves of a k-d tree, from infinity.

    Node i holds the rows `spans[i]` of the points, within the corners `boxes[:, i]`. Its children
    are 2i + 1 and 2i + 2.
    """
    dimensions = points.shape[1]
    scratch = np.zeros((dimensions + 2, LANES))
    stack = np.empty(_MOST_DEPTH, np.intp)
    for leaf in leaves:
        for first in range(spans[leaf, 0], spans[leaf, 1], LANES):
            batch = range(first, min(first + LANES, spans[leaf, 1]))
            for lane in range(LANES):
                is_used = first + lane < batch.stop
                scratch[dimensions, lane] = np.inf if is_used else 0.0
                for axis in range(dimensions):
                    scratch[axis, lane] = points[first + lane, axis] if is_used else 0.0

            stack[0] = 0
            height = 1
            while height:
                height -= 1
                node = stack[height]
                if not _reaches(points, batch, squares, boxes, node):
                    continue
                near, far = 2 * node + 1, 2 * node + 2
                if near >= len(spans):
                    members = range(spans[node, 0], spans[node, 1])
                    _scan(points, batch, members, scratch, squares, found)
                    continue
                to_near = _square_to_box(points, first, boxes, near)
                if _square_to_box(points, first, boxes, far) < to_near:
                    near, far = far, near
                stack[height] = far
                stack[height + 1] = near
                height += 2


@kernel
def offer(rows: Array, points: Array, block: Array, squares: Array, found: Array) -> None:
    """Offer some points to the lists of some rows, at the squared distances in a block."""
    for i, row in enumerate(rows):
        reach = squares[row, -1]
        n_nearer = 0
        for j in range(len(points)):  # this loop is vectorised, and usually finds none
            n_nearer += block[i, j] < reach
        if n_nearer:
            for j, point in enumerate(points):
                if block[i, j] < reach and point != row:
                    _insert(squares, found, row, block[i, j], point)
                    reach = squares[row, -1]
