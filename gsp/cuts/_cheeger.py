"""The Cheeger cut: the set A with the least ratio λ = cut(A) / mass(A), for at most half the mass.

The multilevel search starts from sweep cuts of smooth vectors, from weak parts and from bisections
by METIS. A maximum flow then improves its result. Let s be 1 on A, and elsewhere the constant that
gives it the mean zero. Any set S with

    cut(S) - λ Σ_{i in S} mass_i s_i < 0

has a lower ratio than A, and a minimum cut finds the S that makes this least (Andersen and Lang,
2008). If there is no such S, the flow proves that the indicator of A is an eigenvector of Δ_1.

The flow can move a cut any distance, but does not reward a better balance between the sides. Moves
of single nodes do, so the two take turns.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from heapq import nsmallest
from itertools import islice

import numpy as np
import scipy.sparse as sp

from gsp._kernels import cuts as kernels
from gsp._linalg import mirror_entries
from gsp._util.checks import ignoring_underflow
from gsp._util.typing import Array, Normalization, Rng
from gsp.calculus import Edges, check_normalization
from gsp.cuts._metis import metis_partitions
from gsp.cuts._multilevel import PATIENCE, Level, Objective, search
from gsp.cuts._quotient import TINY, Quotient, count_starts
from gsp.graphs import Graph, check_graph, component_labels
from gsp.regularization import LevelProblem, solve_by_scales

_SWEEPS_PER_START = 8  # sweeps are cheap, so several vectors compete to be a start
_FEWEST_FOR_METIS = 100  # nodes; on fewer the sweeps leave nothing to find
_MOST_STEPS = 50  # of improvement; a handful are usual
_ROUNDING = 1e-12  # a smaller relative gain is no improvement
_SLACK = 1e-11  # taken off λ, so that rounding cannot make A itself the best S

_PLACING_GAP = 1e-6  # in placing nodes of tiny mass, only the sign of each level is needed
_LOG_NEGLIGIBLE = -1200  # below every weight that float64 can hold


@dataclass(frozen=True, eq=False, repr=False)
class Cut:
    """A split of the nodes in two.

    Attributes
    ----------
    mask : (n,) ndarray of bool
        True on the side with less mass.
    ratio : float
        The weight of the edges between the sides, over that mass.
    """

    mask: Array
    ratio: float

    def __repr__(self) -> str:
        return f"Cut({self.mask.sum():,} of {len(self.mask):,} nodes, ratio {self.ratio:.6g})"


@ignoring_underflow
@np.errstate(all="ignore")
def cheeger_cut(
    graph: Graph,
    *,
    normalization: Normalization = "random_walk",
    n_starts: int | None = None,
    rng: Rng = 0,
) -> Cut:
    r"""Split a graph where it is thinnest, by the 1-Laplacian (Hein and Bühler, 2010).

    .. math:: \min_A \; \frac{\operatorname{cut}(A, A^c)}{\min(m(A), m(A^c))}

    The minimum is the second eigenvalue at p = 1. Finding it is NP-hard, so the result may only be
    a local one, but it is never worse than the best threshold of the Fiedler vector. A graph that
    is not connected is split between its components, with the ratio 0.

    Parameters
    ----------
    graph : Graph
        With at least two nodes.
    normalization : {"random_walk", "none", "symmetric"}
        By default a node's mass m is its degree, and the ratio is the conductance. Under "none" it
        is 1. Under "symmetric" it is √degree, and an edge counts as the root of its weight.
    n_starts, rng
        As for `p_eigenpairs`.

    Returns
    -------
    Cut

    Examples
    --------
    >>> triangles = gsp.Graph.from_edges([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (3, 5)])
    >>> gsp.cheeger_cut(triangles)
    Cut(3 of 6 nodes, ratio 0.142857)
    """
    if check_graph(graph).n_nodes < 2:
        raise ValueError(f"A cut needs at least two nodes, but the graph has {graph.n_nodes}.")
    problem = Quotient(graph, check_normalization(normalization), 1.0)
    n_starts = count_starts(graph, n_starts)
    rng = np.random.default_rng(rng)
    outside_largest = component_labels(graph) > 0
    if outside_largest.any():
        return Cut(_lighter_side(problem.masses, (~outside_largest).astype(np.intp)), 0.0)
    cut = best_cut(problem, problem, n_starts, rng)
    return Cut(cut.mask, cut.ratio * problem.unit)


def best_cut(
    problem: Quotient,
    source: Quotient,
    n_starts: int,
    rng: np.random.Generator,
    hints: Iterable[Array] = (),
) -> Cut:
    """The best cut found in a connected graph, with its ratio in the units of a problem at p = 1.

    The smooth vectors are those of `source`, the same graph at any p. `hints` are more vectors.
    """
    edges, masses = problem.edges, problem.masses
    level = Level.of(edges, edges.cut_weights(1), masses)
    ratio = partial(_ratio, level)
    vectors = [*hints, *source.smooth_starts(_SWEEPS_PER_START * n_starts, rng)]
    sweeps = (_best_threshold(level, u / edges.null) for u in vectors)
    distinct = {np.packbits(sides != sides[0]).tobytes(): sides for sides in sweeps}
    starts = nsmallest(n_starts, distinct.values(), key=ratio)
    starts += [part.lighter.astype(np.intp) for part in problem.weak_parts(n_starts)]
    if len(masses) >= _FEWEST_FOR_METIS:
        starts += islice(metis_partitions(level.matrix(), masses, 2, rng), (n_starts + 1) // 2)

    sides = _by_flows(level, search(level, starts, Objective(_ratio, _by_moves), rng))
    placed = with_tiny_nodes_placed(edges, masses, _lighter_side(masses, sides), ratio(sides))
    if ratio(placed.astype(np.intp)) <= ratio(sides) * (1 + _ROUNDING):
        sides = placed.astype(np.intp)
    return Cut(_lighter_side(masses, sides), ratio(sides))


def sweep(level: Level, values: Array) -> tuple[Array, Array]:
    """The nodes in order of their values, and the weight of the cut after each but the last."""
    order = np.argsort(values, kind="stable")
    position = np.empty(len(values), np.intp)
    position[order] = np.arange(len(values))
    return order, kernels.threshold_cuts(level.indptr, level.indices, level.weights, position)


def side_sums(values: Array) -> tuple[Array, Array]:
    """The sums before and after each threshold of a sweep."""
    return values.cumsum()[:-1], values[::-1].cumsum()[-2::-1]


def maximum_flow(capacities: sp.csr_array, excess: Array) -> tuple[sp.csr_array, Array]:
    """Send what fits from the nodes with an excess to those with a shortfall. Rows must be sorted.

    Return the flow from each row to each column, and the nodes that full edges cut off.
    """
    pattern = capacities.indptr, capacities.indices
    mirror = mirror_entries(*pattern)
    room, excess = capacities.data.copy(), excess.copy()
    heights = np.empty(len(excess), capacities.indices.dtype)
    while kernels.push_and_relabel(*pattern, mirror, room, excess, heights):
        pass  # between rounds, Ctrl-C works
    flows = sp.csr_array((capacities.data - room, *pattern[::-1]), shape=capacities.shape)
    return flows, heights == len(excess)


def with_tiny_nodes_placed(edges: Edges, masses: Array, mask: Array, ratio: float) -> Array:
    """Put nodes whose mass is too tiny to change a cut's ratio on the right side.

    With the others fixed, the best set A makes cut(A) - ratio · mass(A) least. By the co-area
    formula, that is where the level is positive after denoising the constant 1 by total variation.
    """
    is_tiny = masses < TINY * masses.max()
    for side in (mask, ~mask):  # the heaviest nodes of each side stay, however tiny their mass
        is_tiny[side] &= masses[side] < TINY * masses[side].max()
    if not is_tiny.any():
        return mask
    targets = np.where(mask, 1.0, -1.0)
    if ratio:
        targets[is_tiny] = 1
    # With a ratio of 0, the targets only keep in place a piece that is joined to no fixed node.
    log_ratio = math.log2(ratio) if ratio else _LOG_NEGLIGIBLE
    log_masses = np.where(is_tiny, log_ratio - 1 + np.log2(masses), math.inf)
    log_weights = np.log2(np.maximum(edges.cut_weights(1), math.ulp(0)))
    problem = LevelProblem(edges.tail, edges.head, log_weights, 1, targets[None], log_masses[None])
    return solve_by_scales(problem, np.ones(len(targets)), _PLACING_GAP).levels[0] > 0


def _ratio(level: Level, sides: Array) -> float:
    """The cut between the sides 0 and 1 over the lesser mass. Infinite if a side is empty."""
    return float(level.ratios(sides, 2).max())


def _lighter_side(masses: Array, sides: Array) -> Array:
    return sides == np.bincount(sides, masses, 2).argmin()


def _best_threshold(level: Level, values: Array) -> Array:
    """The best cut between low and high values. Its ratio is at most their centred quotient."""
    order, cuts = sweep(level, values)
    ratios = cuts / np.minimum(*side_sums(level.masses[order]))
    sides = np.zeros(len(values), np.intp)
    sides[order[: ratios.argmin() + 1]] = 1
    return sides


def _by_moves(level: Level, sides: Array) -> Array:
    """Move single nodes, pass after pass. The kernel's sums may round, so each pass is checked."""
    for _ in range(_MOST_STEPS):
        moved = sides.copy()
        if not kernels.move_between_sides(*level, moved, PATIENCE):
            break
        if not _is_better(level, moved, sides):
            break
        sides = moved
    return sides


def _by_flows(level: Level, sides: Array) -> Array:
    """Alternate maximum flows and moves of single nodes, until a flow finds no better set."""
    weights, masses = level.matrix().sorted_indices(), level.masses
    for _ in range(_MOST_STEPS):
        # Send λ mass s from where it is positive to where it is negative. S is what gets cut off.
        inside = _lighter_side(masses, sides)
        signs = np.where(inside, 1, -masses[inside].sum() / masses[~inside].sum())
        excess = (1 - _SLACK) * _ratio(level, sides) * masses * signs
        found = maximum_flow(weights, excess)[1].astype(np.intp)
        if not _is_better(level, found, sides):
            break
        sides = _by_moves(level, found)
    return sides


def _is_better(level: Level, found: Array, sides: Array) -> bool:
    return _ratio(level, found) < _ratio(level, sides) * (1 - _ROUNDING)
