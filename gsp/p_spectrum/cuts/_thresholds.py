"""Sweep cuts: sort the nodes by level, and try each threshold between two of them.

By the co-area formula, the best threshold of a centred vector has a ratio cut / mass that is no
greater than the vector's quotient at p = 1.
"""

import numpy as np

from gsp._kernels import cuts as kernels
from gsp._util.typing import Array
from gsp.p_spectrum.cuts._network import Network, Side


def best_threshold(network: Network, levels: Array) -> Side:
    """The best cut between the nodes whose level is low and those whose level is high."""
    order, cuts = thresholds(network, levels)
    ratios = cuts / np.minimum(*side_sums(network.masses[order]))
    mask = np.zeros(len(levels), bool)
    mask[order[: ratios.argmin() + 1]] = True
    return network.side(mask)


def thresholds(network: Network, levels: Array) -> tuple[Array, Array]:
    """The nodes in order of level, and the weight of the cut after each but the last."""
    order = np.argsort(levels, kind="stable")
    position = np.empty(len(levels), np.intp)
    position[order] = np.arange(len(levels))
    return order, kernels.threshold_cuts(*network.edges, position)


def side_sums(values: Array) -> tuple[Array, Array]:
    """The sums before and after each threshold."""
    return values.cumsum()[:-1], values[::-1].cumsum()[-2::-1]
