"""The parts of a graph that hang on by weak edges, and the small eigenvalues that they cause.

Each merger in the single-linkage hierarchy joins two clusters by an edge of weight w. If w is tiny
beside the lesser mass m, there is an eigenvalue near w / m. Its eigenvector is nearly constant on
each of the two, with opposite signs, much like a Haar wavelet. No iteration that works on the scale
of the other edges can find it, so it is written down as a guess. The same guess serves a cluster
whose measure is too small for those iterations to see.
"""

import math
from typing import NamedTuple

import numpy as np

from gsp._util.typing import Array
from gsp.calculus import Edges
from gsp.p_spectrum._problem import LIGHT, Eigenproblem
from gsp.regularization import LevelProblem, solve_by_scales

# Below this share of the largest quotient of a node, rounding puts an eigenvalue's residual near
# the default tolerance.
WEAK = 1e-6

_PLACING_GAP = 1e-6  # only the sign of each level is needed
_LOG_NEGLIGIBLE = -1200  # below every weight that float64 can hold


class Merger(NamedTuple):
    """Two clusters, and the estimate w / m in the units of an `Eigenproblem`."""

    value: float
    lighter: Array
    heavier: Array


def weak_mergers(problem: Eigenproblem, count: int) -> list[Merger]:
    """Up to `count` mergers of weak or light clusters, those with the least estimates first."""
    hierarchy = problem.hierarchy
    log_masses = hierarchy.log_sum_within(problem.log_masses)
    children = hierarchy.siblings()
    by_mass = np.argsort(log_masses[children], axis=1)
    lighter, heavier = np.take_along_axis(children, by_mass, axis=1).T
    values = np.exp2(hierarchy.outer[lighter] - log_masses[lighter] - np.log2(problem.unit))

    is_weak = values < WEAK * problem.node_values.max()
    is_light = hierarchy.largest_within(problem.measure)[lighter] < LIGHT
    has_several_nodes = lighter >= hierarchy.n_nodes
    chosen = np.flatnonzero(is_weak | (is_light & has_several_nodes))
    return [
        Merger(values[k], hierarchy.members(lighter[k]), hierarchy.members(heavier[k]))
        for k in chosen[np.argsort(values[chosen], kind="stable")[:count]]
    ]


def wavelet(problem: Eigenproblem, merger: Merger) -> Array:
    """The centred vector whose level is constant on each of the two clusters, and 0 elsewhere."""
    light = np.logaddexp2.reduce(problem.log_masses[merger.lighter])
    heavy = np.logaddexp2.reduce(problem.log_masses[merger.heavier])
    heavy_level = -np.exp2((light - heavy) / (problem.p - 1))
    levels = np.where(merger.lighter, 1, np.where(merger.heavier, heavy_level, 0))
    return levels * problem.edges.null


def with_light_nodes_placed(edges: Edges, masses: Array, mask: Array, ratio: float) -> Array:
    """Move the nodes that are too light to change a cut's ratio to the side where they belong.

    With the others held, the best set A makes cut(A) - ratio · mass(A) least. By the co-area
    formula, that is where the level is positive after denoising the constant 1 by total variation.
    """
    is_light = masses < LIGHT * masses.max()
    for side in (mask, ~mask):  # each side keeps its own heavy nodes, however light those are
        is_light[side] &= masses[side] < LIGHT * masses[side].max()
    if not is_light.any():
        return mask
    targets = np.where(mask, 1.0, -1.0)
    if ratio:
        targets[is_light] = 1
    # Without a ratio, the targets only keep a piece in place that is joined to no held node.
    log_ratio = math.log2(ratio) if ratio else _LOG_NEGLIGIBLE
    log_masses = np.where(is_light, log_ratio - 1 + np.log2(masses), math.inf)
    return denoised_levels(edges, targets, log_masses, _PLACING_GAP) > 0


def denoised_levels(edges: Edges, targets: Array, log_masses: Array, rtol: float) -> Array:
    """Minimise Σ weight |v_head - v_tail| + Σ mass (v - target)², at every node."""
    log_weights = np.log2(np.maximum(edges.cut_weights(1), math.ulp(0)))
    problem = LevelProblem(edges.tail, edges.head, log_weights, 1, targets[None], log_masses[None])
    return solve_by_scales(problem, np.ones(len(targets)), rtol).levels[0]
