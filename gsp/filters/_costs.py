"""Rough running times of the two ways to filter, in nanoseconds on one core.

Only their ratio matters, and only to choose a method. Either meets the tolerance.
"""

from collections.abc import Sequence

import numpy as np

from gsp.calculus import Operator, blocks_of, n_entries
from gsp.graphs import Graph

_PER_ENTRY = 1  # of the matrix, in one product with one channel
_PER_TERM_AND_NODE = 2  # to add a term of a series to its sum
_CHANNELS_AT_ONCE = 4  # so many cost as much as one, in the vector kernels
_PER_ORDER = 3000  # of Python, to call a kernel

_PER_CUBE = 0.15  # LAPACK's eigendecomposition of s nodes takes this times s³,
_PER_SQUARE = 100  # and this times s²
_PER_PRODUCT = 0.1  # for each entry of the eigenvectors, and each signal that they multiply


def chebyshev_cost(graph: Graph | Operator, orders: Sequence[int], channels: int) -> float:
    """For series of these orders, which share one recurrence."""
    products = _PER_ENTRY * max(orders) * n_entries(graph)
    sums = _PER_TERM_AND_NODE * sum(orders) * graph.n_nodes
    return (products + sums) * max(1, channels / _CHANNELS_AT_ONCE) + _PER_ORDER * max(orders)


def exact_cost(graph: Graph | Operator, n_responses: int, channels: int) -> float:
    """For each component's eigenvectors, a transform, and an inverse one for each response."""
    sizes = blocks_of(graph).sizes.astype(float)
    decomposition = _PER_CUBE * sizes**3 + _PER_SQUARE * sizes**2
    transforms = _PER_PRODUCT * channels * (1 + n_responses) * sizes**2
    return float(np.sum(decomposition + transforms))
