"""Numbers such as -9999, which loggers and surveys write where they have no value."""

import numpy as np

from gsp._util.typing import Array

_MOST_MARKERS = 3  # at one end of the values
_LEAST_RATIO = 3  # of the distance to the other values, to the width of the nearer half of those
_RATIO_FOR_ONE = 100  # a few distinct values say little about their width, so more is demanded


def find_markers(values: Array) -> list[float]:
    """The numbers that stand for missing values, in ascending order. NaN is ignored.

    A marker is known by its behaviour: it repeats exactly, and lies far outside all other values.
    Zero is never one, because many quantities rest there.

    Examples
    --------
    >>> find_markers(np.r_[np.linspace(-5, 30, 50), -9999, -9999])
    [-9999.0]
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    distinct = distinct.astype(float)
    could_mark = (counts > 1) & (distinct != 0)
    n_low = _count_far_out(distinct, could_mark)
    n_high = _count_far_out(distinct[n_low:][::-1], could_mark[n_low:][::-1])
    return [*distinct[:n_low].tolist(), *distinct[len(distinct) - n_high :].tolist()]


def _count_far_out(ordered: Array, could_mark: Array) -> int:
    """How many of the first of these distinct values are markers."""
    for count in range(min(_MOST_MARKERS, len(ordered) - 2), 0, -1):
        others = ordered[count:] / 2  # halved, so that no difference overflows
        distance = abs(others[0] - ordered[count - 1] / 2)
        width = abs(others[len(others) // 2] - others[0])
        ratio = max(_LEAST_RATIO, _RATIO_FOR_ONE / len(others))
        if could_mark[:count].all() and distance / ratio > width:
            return count
    return 0
