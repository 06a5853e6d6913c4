"""Chebyshev series of a matrix with its spectrum in [0, bound], applied to signals.

A series is an array of coefficients. The work goes a block of channels at a time, with the nodes in
the order that suits the cache.
"""

from collections.abc import Sequence

import numpy as np

from gsp._kernels.chebyshev import combine, spread
from gsp._kernels.lanes import empty_like
from gsp._kernels.ordering import scatter
from gsp._linalg._orderings import Reordered, channel_blocks, gathered
from gsp._util.progress import progress
from gsp._util.typing import Array


def apply_each_series(
    operator: Reordered, bound: float, series: Sequence[Array], x: Array
) -> Array:
    """Each of f series applied to an (n, channels) signal, by one recurrence: (f, n, channels)."""
    if len(series) == 1:
        return sum_of_series(operator, bound, series, x[None])[None]
    table = _coefficients_by_order(series)
    later_terms = list(enumerate(table))[1:]
    out = np.empty((len(series), *x.shape))
    for channels in channel_blocks(x.shape[1]):
        packed = _gather(x[None, :, channels], operator.order)
        sums = empty_like(packed, len(series) * len(x))
        np.multiply.outer(table[0], packed, out=sums.reshape(len(series), *packed.shape))
        terms = progress(later_terms, "Chebyshev")
        for _ in spread(operator.matrix, 0, bound, terms, packed, sums):
            pass  # each step adds its term to the sums
        _scatter(sums, operator.order, out[:, :, channels])
    return out


def sum_of_series(operator: Reordered, bound: float, series: Sequence[Array], xs: Array) -> Array:
    """The sum of each series applied to its own signal of (f, n, channels): (n, channels)."""
    falling_terms = list(enumerate(_coefficients_by_order(series)))[::-1]
    out = np.empty(xs.shape[1:])
    for channels in channel_blocks(xs.shape[2]):
        stack = _gather(xs[:, :, channels], operator.order)
        total = combine(operator.matrix, 0, bound, progress(falling_terms, "Chebyshev"), stack)
        _scatter(total, operator.order, out[None, :, channels])
    return out


def _coefficients_by_order(series: Sequence[Array]) -> Array:
    """A row of coefficients for each order. The kernels skip the zeros that pad a short series."""
    table = np.zeros((max(map(len, series)), len(series)))
    for column, coefficients in zip(table.T, series, strict=True):
        column[: len(coefficients)] = coefficients
    return table


def _gather(xs: Array, order: Array) -> Array:
    """Signals of (f, n, channels), reordered, stacked along their rows, and packed."""
    rows = (len(order) * np.arange(len(xs))[:, None] + order).ravel()
    return gathered(xs.reshape(-1, xs.shape[2]), rows)


def _scatter(stack: Array, order: Array, outs: Array) -> None:
    """Undo `_gather`."""
    for packed, out in zip(stack.reshape(len(outs), len(order), -1), outs, strict=True):
        scatter(packed, order, out)
