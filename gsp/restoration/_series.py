"""Array operations on tables of sensors by times, with NaN for gaps."""

from itertools import pairwise

import numpy as np
import scipy

from gsp._util.typing import Array

_CONSTANT_COUNT = 10  # fewer equal readings may be chance


def varying_rows(x: Array) -> Array:
    """The mask of sensors with readings that vary. All False if every reading is the same."""
    lows, highs = np.fmin.reduce(x, axis=1), np.fmax.reduce(x, axis=1)
    counts = np.count_nonzero(~np.isnan(x), axis=1)
    varies = (lows < highs) | ((counts > 0) & (counts < _CONSTANT_COUNT))
    return varies & (varies.any() and lows[varies].min() < highs[varies].max())


def run_starts(mask: Array) -> Array:
    """The first cell of each stretch in time."""
    starts = mask.copy()
    starts[..., 1:] &= ~mask[..., :-1]
    return starts


def nearest_known(known: Array) -> tuple[Array, Array]:
    """The column of the last known value up to each cell, and of the next. The ends if none."""
    steps = np.arange(known.shape[1], dtype=np.int32)
    before = np.maximum.accumulate(np.where(known, steps, 0), axis=1)
    after = np.minimum.accumulate(np.where(known, steps, steps[-1])[:, ::-1], axis=1)[:, ::-1]
    return before, after


def running_sums(table: Array) -> Array:
    """Column t is the sum of the first t columns, so there is one more."""
    return np.pad(np.cumsum(table, axis=1, dtype=float), [(0, 0), (1, 0)])


def folded(table: Array, period: int) -> Array:
    """The table as (sensors, cycles, phases), with NaN after its end."""
    padded = np.pad(table, [(0, 0), (0, -table.shape[1] % period)], constant_values=np.nan)
    return padded.reshape(len(table), -1, period)


def means_and_deviations(filled: Array) -> tuple[Array, Array]:
    """Of each row of a table without gaps, as columns. No deviation is zero."""
    deviations = filled.std(axis=1, keepdims=True) + np.finfo(np.float32).tiny
    return filled.mean(axis=1, keepdims=True), deviations


def local_mean(table: Array, width: int) -> Array:
    """The mean of the known values in a window about each time. NaN if it has none."""
    known = ~np.isnan(table)
    shares = scipy.ndimage.uniform_filter1d(known.astype(np.float32), width)
    means = scipy.ndimage.uniform_filter1d(np.where(known, table, 0), width)
    return means / np.where(shares > 0.5 / width, shares, np.nan)


def median_of_known(stack: Array) -> Array:
    """The median along the first axis, or NaN. Far quicker than NumPy's for a few layers."""
    ordered = np.where(np.isnan(stack), np.inf, stack)
    for stop in range(len(stack) - 1, 0, -1):  # a bubble sort of whole layers
        for low, high in pairwise(ordered[: stop + 1]):
            low[:], high[:] = np.minimum(low, high), np.maximum(low, high)
    counts = np.asarray(np.sum(~np.isnan(stack), axis=0, dtype=np.int8))[None]
    lower = np.take_along_axis(ordered, (counts - 1) // 2, axis=0)
    upper = np.take_along_axis(ordered, counts // 2, axis=0)
    return np.where(counts[0] > 0, (lower[0] + upper[0]) / 2, np.nan)
