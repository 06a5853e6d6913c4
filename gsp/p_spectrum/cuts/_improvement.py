"""Two ways to lower the ratio λ of a set A: by a maximum flow, and by moving single nodes.

Let s be 1 on A, and elsewhere the constant that gives it the mean zero. Any set S with

    cut(S) - λ Σ_{i in S} mass_i s_i < 0

has a lower ratio than A, and a minimum cut finds the S that makes this least (Andersen and Lang,
2008). That is the level set at zero of a step of Hein and Bühler's (2010) inverse power method. If
there is no such S, the flow proves that the indicator of A is an eigenvector of the 1-Laplacian.

The flow finds a better place for a cut however far away it is, but gives no credit for evening out
the two sides. Moves of single nodes do, and they gain more on graphs without a geometry.
"""

import numpy as np

from gsp._kernels import cuts as kernels
from gsp._util.typing import Array
from gsp.p_spectrum.cuts._network import Network, Side

IMPROVEMENT = 1e-12  # a smaller relative gain is rounding

_MOST_STEPS = 50  # a handful are usual
_PATIENCE = 200  # moves for the worse that may still lead to a better cut
_BAND = 6  # edges from the cut
_FEWEST_HELD = 1000  # nodes beyond the band; fewer do not repay contracting them
_SLACK = 1e-11  # taken off λ, so that rounding cannot make A itself the best S


def improved(network: Network, side: Side, seen: set[bytes], *, nearby: bool = False) -> Side:
    """Take steps while they lower the ratio, and lead to sets that are not yet in `seen`.

    With `nearby`, each step is quicker, and only moves the nodes within a few edges of the cut.
    """
    for _ in range(_MOST_STEPS):
        key = np.packbits(side.mask).tobytes()
        if key in seen:
            break
        seen.add(key)
        found = _step_nearby(network, side) if nearby else _step(network, side)
        if not _is_better(found, side):
            break
        side = found
    return side


def balanced_signs(masses: Array, mask: Array) -> Array:
    """1 on a set, and elsewhere the constant that makes the mean zero."""
    return np.where(mask, 1, -masses[mask].sum() / masses[~mask].sum())


def _step(network: Network, side: Side) -> Side:
    found = _by_flow(network, side)
    return _by_moves(network, found if _is_better(found, side) else side)


def _step_nearby(network: Network, side: Side) -> Side:
    """A step on the network in which each side is one node, but for a band along the cut."""
    weights, mask = network.weights, side.mask
    in_band = np.where(mask, weights @ ~mask, weights @ mask) > 0
    for _ in range(_BAND):
        in_band |= weights @ in_band > 0
    if np.count_nonzero(~in_band) < _FEWEST_HELD:
        return _step(network, side)
    names = np.where(in_band, 2 + np.arange(len(mask)), mask)
    groups = (np.bincount(names) > 0).cumsum()[names] - 1
    band = network.contracted(groups)
    found = _step(band, band.side(np.bincount(groups, mask) > 0))
    return network.side(found.mask[groups])


def _by_flow(network: Network, side: Side) -> Side:
    """Send λ mass s from where it is positive to where it is negative. S is what gets cut off."""
    indptr, indices, weights = network.arrays
    masses = network.masses
    excess = (1 - _SLACK) * side.ratio * masses * balanced_signs(masses, side.mask)
    room = weights.copy()
    heights = np.empty(len(masses), indices.dtype)
    while kernels.push_and_relabel(indptr, indices, network.mirror, room, excess, heights):
        pass  # between rounds, Ctrl-C works
    return network.side(heights == len(masses))


def _by_moves(network: Network, side: Side) -> Side:
    """The kernel's running sums may lose light edges, so each pass is judged afresh."""
    for _ in range(_MOST_STEPS):
        sides = side.mask.astype(np.uint8)
        if not kernels.move_nodes(*network.arrays, network.masses, sides, _PATIENCE):
            break
        found = network.side(sides > 0)
        if not _is_better(found, side):
            break
        side = found
    return side


def _is_better(found: Side, side: Side) -> bool:
    return found.ratio < side.ratio * (1 - IMPROVEMENT)
