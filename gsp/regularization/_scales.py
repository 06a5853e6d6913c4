"""The minimiser at every node, for weights of any range: one scale of weight after another.

A duality gap is a sum over the graph, so it says nothing about a node or a cluster that is attached
by a weight of 1e-50. But neither does such a part move the rest. So there are several stages:

1. Solve the whole problem. That gives the lower bound on the minimum, and the values that matter
   to the objective.
2. Fix those values, and solve for the others again. They fall into components, and each is scaled
   so that its most strongly attached values matter in turn.
3. Repeat step 2 until no value is left.

A `Scaling` chooses the units of one stage. It reads three estimates off the single-linkage
hierarchy, all as base-2 logarithms:

*Size.* Let E be the objective of a simple feasible signal. The minimiser's is no larger, so it
differs by at most (E / weight)^(1/p) across an edge, and by √(E / mass) from a target. The best
path to a target then bounds each level, and that bound becomes the node's unit.

*Flow.* No edge in a cluster carries more flow than can enter the cluster, through the edges that
leave it or from targets that disagree. An edge whose weight is far above that flow is *rigid*. Its
ends differ by less than a rounding error, yet that error times the weight would dominate the
objective. So its weight is capped, and its ends are made equal afterwards. A lower weight can only
lower the minimum, so the duality gap still gives a true lower bound.

*Influence.* Moving a value by its size costs at least about size^p times the weakest edge on its
best path to a target. Its influence is that cost, relative to the largest such cost. If it is tiny,
neither a duality gap nor conjugate gradients can detect an error in the value.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gsp._kernels.linkage import joined_sets
from gsp._util.typing import Array
from gsp.calculus import LEAST_CAPACITY, Edges
from gsp.regularization._linkage import Hierarchy
from gsp.regularization._newton import solve
from gsp.regularization._problem import Iterate, Problem, step_tolerance

LEAST_INFLUENCE = 1e-4  # at which one solve determines a value
FULL_INFLUENCE = 1e-2  # below this, the gap must shrink in proportion
_LOG_SIZE_BAND = 6  # a value whose size is so far above the others' waits for a tighter bound
_LOG_COARSE = 3  # a value that proves to be so far below its unit is solved for again
_LOG_MOST_SHRINKAGE = 8  # a solve bounds a value to about this many bits of its unit

# The shares of rtol for the first stage and for each later one, which may raise the gap a little.
_FIRST_SHARE = 0.5
_LATER_SHARE = 0.02
_LEAST_RTOL = 1e-12  # a smaller gap would be rounding error

# The difference across a capped edge, relative to its nodes' size. It is far below any tolerance on
# a value, and its inverse is a condition number that conjugate gradients can still handle.
_LOG_RIGID = math.log2(1e-9)
_LOG_NEARLY_RIGID = math.log2(1e-2)  # the ends of such an edge start out equal
_LOG_MOSTLY_CONSTANT = math.log2(1e3)  # the objective over the cost of moving any value
_LARGEST_MU = 1e100  # a value with this weight is as good as fixed, and its square is finite
_DAMPING = 1e-12  # well above the rounding of a sum of flows


@dataclass(frozen=True, eq=False)
class LevelProblem:
    """Minimise Σ_e weight_e ‖v_head - v_tail‖^p + Σ mass (v - target)² over (channels, nodes).

    Every normalization gives this problem in the levels v = σ f. An unknown value has the mass 0,
    and any finite target. A fixed one has an infinite mass. Logarithms are to base 2.
    """

    tail: Array
    head: Array
    log_weights: Array
    p: float
    targets: Array
    log_masses: Array

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return self.targets.shape[1]

    @cached_property
    def known(self) -> Array:
        """The values that have a target."""
        return self.log_masses > -np.inf

    @cached_property
    def free(self) -> Array:
        """The values that are not fixed."""
        return self.log_masses < np.inf

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The clusters at each scale of weight."""
        return Hierarchy.of(self.tail, self.head, self.log_weights, self.n_nodes)

    @cached_property
    def roots(self) -> Array:
        """The component of each node, as a cluster of the hierarchy."""
        return self.hierarchy.roots()

    def largest_in_component(self, values: Array) -> Array:
        """For each node, the largest of the (nodes,) values in its component."""
        return self.hierarchy.largest_within(values)[self.roots]

    @cached_property
    def target_ranges(self) -> tuple[Array, Array]:
        """The lowest and highest target in each channel and cluster. Without any, ∞ and -∞."""
        largest_within = self.hierarchy.largest_within
        lowest = [-largest_within(row) for row in np.where(self.known, -self.targets, -np.inf)]
        highest = [largest_within(row) for row in np.where(self.known, self.targets, -np.inf)]
        return np.array(lowest), np.array(highest)

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The range of the targets in each node's component, which holds a minimiser."""
        lowest, highest = self.target_ranges
        return lowest[:, self.roots], highest[:, self.roots]

    def part(self, free: Array, levels: Array) -> tuple[Self, Array]:
        """The problem of some values while the rest are fixed at their levels, and its nodes' rows.

        A node that is fixed in all channels appears once for each of its edges. So parts that touch
        only at such nodes become separate components, which can be scaled separately.
        """
        is_active = free.max(axis=0)
        kept = is_active[self.tail] | is_active[self.head]
        ends = np.array([self.tail[kept], self.head[kept]])
        is_fixed = ~is_active[ends]
        rows = np.concatenate([np.flatnonzero(is_active), ends[is_fixed]])
        new_ends = (np.cumsum(is_active) - 1)[ends]
        new_ends[is_fixed] = np.arange(is_active.sum(), len(rows))
        tail, head = new_ends.astype(np.uint32)
        targets = np.where(free[:, rows], self.targets[:, rows], levels[:, rows])
        log_masses = np.where(free[:, rows], self.log_masses[:, rows], np.inf)
        return type(self)(tail, head, self.log_weights[kept], self.p, targets, log_masses), rows

    def levelled(self, levels: Array, joined: Array) -> Array:
        """Make the free values equal along the joined edges, at the level of the heaviest node."""
        if not joined.any():
            return levels
        sets = joined_sets(self.tail, self.head, joined, self.n_nodes)
        last_of_set = np.bincount(sets).cumsum() - 1
        result = np.empty_like(levels)
        for channel, log_masses in enumerate(self.log_masses):
            heaviest = np.lexsort((log_masses, sets))[last_of_set]
            result[channel] = levels[channel, heaviest[sets]]
        return np.where(self.free, result, levels)

    def log_objective(self, levels: Array) -> float:
        """The logarithm of the objective."""
        differences = _log_norms(levels[:, self.head] - levels[:, self.tail])
        soft = self.known & self.free
        misfits = np.log2(abs(levels - self.targets)[soft])
        terms = np.r_[self.log_weights + self.p * differences, self.log_masses[soft] + 2 * misfits]
        largest = terms.max(initial=-np.inf)
        if largest == -np.inf:
            return -np.inf
        return float(largest + np.log2(np.exp2(terms - largest).sum()))


def _log_norms(x: Array) -> Array:
    """The logarithm of the norm over channels, whose squares may overflow."""
    return np.log2(np.hypot.reduce(abs(x), axis=0))


@dataclass(frozen=True, eq=False)
class Scaling:
    """The units of a problem in which no component has all its targets equal.

    In the first stage, `is_whole`, the minimum must be bounded, so the objective has a single unit.
    In later stages only the minimiser matters, and each component gets its own unit.
    """

    original: LevelProblem
    is_whole: bool
    log_size_limits: Array  # what earlier solves have shown of the sizes

    @cached_property
    def origin(self) -> Array:
        """The level from which each component is measured: the one in its box nearest to zero."""
        return np.clip(0, *self.original.box)

    @cached_property
    def log_sizes(self) -> Array:
        """A bound on each node's distance from the origin: a power of two, to scale exactly."""
        original, p = self.original, self.original.p
        objective = self._log_objectives
        near_target = np.maximum(self._log_targets, (objective - original.log_masses) / 2)
        attachments = [original.hierarchy.bottlenecks(row) for row in objective - p * near_target]
        strongest_edge = original.largest_in_component(self._log_strongest_edges)
        attachment = np.minimum(np.min(attachments, axis=0), strongest_edge)
        sizes = np.minimum((objective - attachment) / p, self._log_range)
        sizes = np.where(original.free.any(axis=0), np.minimum(sizes, self.log_size_limits), sizes)
        return np.ceil(sizes)

    @cached_property
    def log_weights(self) -> Array:
        """The weights, each capped where its flow would make a difference of `_LOG_RIGID`."""
        original = self.original
        lesser_size = np.minimum(self.log_sizes[original.tail], self.log_sizes[original.head])
        difference = _LOG_RIGID + lesser_size
        length = np.maximum(difference, self._log_fixed_differences)
        # flow = weight · length^(p-2) · difference
        caps = self._log_edge_flows - difference - (original.p - 2) * length
        return np.minimum(original.log_weights, caps)

    @cached_property
    def rigid(self) -> Array:
        """The edges whose weights were capped."""
        return self.log_weights < self.original.log_weights

    @cached_property
    def is_gap_uninformative(self) -> bool:
        """Whether terms that hardly depend on the free values make up nearly all the objective.

        They come from a distant target, or from a rigid edge with a difference in a fixed channel.
        """
        has_difference = self._log_fixed_differences[self.rigid] > -np.inf
        return bool(has_difference.any() or self._is_mostly_constant.all())

    @cached_property
    def log_objective_units(self) -> Array:
        """What the objective is divided by, at each node: the greatest cost of moving a value."""
        if self.is_whole:
            return np.full(self.original.n_nodes, self._log_costs.max())
        # The components share one gap. One whose objective is mostly constant would make that gap
        # look small too early, so it is scaled down, and left for a stage after the others.
        waits = self._is_mostly_constant & ~self._is_mostly_constant.all()
        return np.where(waits, self._log_objectives, self._log_greatest_costs)

    @cached_property
    def influence(self) -> Array:
        """What it costs to move each free value by its size, in the scaled problem. At most 1."""
        return np.exp2(self._log_costs - self.log_objective_units)

    def problem(self, must_settle: Array, constant: float) -> Problem:
        """The scaled problem, which is solved only when the given values have stopped moving."""
        original = self.original
        mu = np.exp2(original.log_masses + 2 * self.log_sizes - self.log_objective_units)
        is_soft = original.known & original.free
        mu[is_soft] = mu[is_soft].clip(LEAST_CAPACITY, _LARGEST_MU)

        # The sizes hold up to a factor of the number of terms, in the objective and along a path.
        reach = 4.0 * (original.targets.size + len(original.tail))
        low, high = (self._scaled(bound).clip(-reach, reach) for bound in original.box)
        start = np.where(original.known, original.targets, self.origin)
        start = original.levelled(start, self._log_differences < _LOG_NEARLY_RIGID)
        start = self._scaled(start).clip(low, high)

        # A cluster that is rigid in only one channel keeps its weights. Rounding errors in its
        # flows would then move it without limit, so its steps are damped.
        masks_differ = (original.log_masses != original.log_masses[0]).any()
        return Problem(
            self._edges(),
            original.p,
            np.where(original.known, self._scaled(original.targets), 0),
            mu,
            constant=constant,
            start=start,
            bounds=(low, high),
            must_settle=must_settle,
            damping=np.where(must_settle, 0, _DAMPING) if masks_differ else None,
        )

    def levels(self, signal: Array) -> Array:
        """The levels of a solution of the scaled problem."""
        original = self.original
        sizes = np.exp2(self.log_sizes)
        misfit = signal - self._scaled(original.targets)
        # Measure from the nearer of target and origin, so that a value at its target is exact.
        is_near_target = original.known & (abs(misfit) <= abs(signal))
        levels = np.where(
            is_near_target, original.targets + sizes * misfit, self.origin + sizes * signal
        )
        return original.levelled(np.where(original.free, levels, original.targets), self.rigid)

    def _scaled(self, levels: Array) -> Array:
        return (levels - self.origin) / np.exp2(self.log_sizes)

    def _edges(self) -> Edges:
        """The edges in the nodes' units."""
        original, sizes = self.original, self.log_sizes
        tail, head = original.tail, original.head
        units = np.maximum(sizes[tail], sizes[head]) + self._log_edge_units
        capacity = np.exp2(self.log_weights + original.p * units - self.log_objective_units[tail])
        # Any multiple of a component's null vector will do, and this one can be squared.
        middle = (original.largest_in_component(sizes) - original.largest_in_component(-sizes)) // 2
        return Edges(
            tail=tail,
            head=head,
            n_nodes=original.n_nodes,
            near=np.exp2(sizes[tail] - units),
            far=np.exp2(sizes[head] - units),
            capacity=np.maximum(capacity, LEAST_CAPACITY),
            null=np.exp2(middle - sizes),
            scale=1.0,
        )

    @cached_property
    def _log_targets(self) -> Array:
        """The distance of each target from the origin."""
        original = self.original
        return np.log2(np.where(original.known, abs(original.targets - self.origin), 0))

    @cached_property
    def _log_range(self) -> Array:
        """The largest such distance in each node's component."""
        return self.original.largest_in_component(self._log_targets.max(axis=0))

    @property
    def _log_strongest_edges(self) -> Array:
        return self.original.hierarchy.outer[: self.original.n_nodes]

    @cached_property
    def _log_objectives(self) -> Array:
        """E for each node's component: the largest term, if each value is at its target or at 0."""
        original = self.original
        distances = self._log_targets
        at_origin = np.where(original.free, original.log_masses + 2 * distances, np.inf)
        at_target = self._log_strongest_edges + original.p * distances
        return original.largest_in_component(np.minimum(at_origin, at_target).max(axis=0))

    @cached_property
    def _log_node_flows(self) -> Array:
        """A bound on the flow of every edge at each node, by channel."""
        original, hierarchy, p = self.original, self.original.hierarchy, self.original.p
        objective = hierarchy.largest_within(self._log_objectives)
        level_range = hierarchy.largest_within(self._log_range)
        jump = 1 + np.minimum(level_range, (objective - hierarchy.outer) / p)
        through_edges = np.log2(hierarchy.n_leaving) + hierarchy.outer + (p - 1) * jump

        bounds = []
        channels = zip(original.log_masses, *original.target_ranges, strict=True)
        for log_masses, lowest, highest in channels:
            mass = hierarchy.log_sum_within(log_masses)
            by_spread = mass + np.log2(highest - lowest)
            by_objective = (mass + objective + math.log2(original.n_nodes)) / 2  # Cauchy-Schwarz
            from_targets = np.where(
                highest > lowest, 1 + np.minimum(by_spread, by_objective), -np.inf
            )
            entering = 1 + np.logaddexp2(through_edges, from_targets)  # doubled, to be strict
            bounds.append(-hierarchy.largest_around(-entering))
        return np.array(bounds)

    @cached_property
    def _between_fixed(self) -> Array:
        """The (channels, edges) with both ends fixed, whose terms later stages may ignore."""
        original = self.original
        both_fixed = ~original.free[:, original.tail] & ~original.free[:, original.head]
        return both_fixed & (not self.is_whole)

    @cached_property
    def _log_fixed_differences(self) -> Array:
        original = self.original
        differences = original.targets[:, original.head] - original.targets[:, original.tail]
        return _log_norms(np.where(self._between_fixed, differences, 0))

    @cached_property
    def _log_edge_flows(self) -> Array:
        """A bound on each edge's flow, in the channels in which that can move a value."""
        original = self.original
        at_nodes = self._log_node_flows
        flows = np.minimum(at_nodes[:, original.tail], at_nodes[:, original.head])
        largest = np.where(self._between_fixed, -np.inf, flows).max(axis=0)
        # If no flow enters at all, any weight keeps an edge level, and its own is as good as any.
        return np.where(largest > -np.inf, largest, np.inf)

    @cached_property
    def _log_differences(self) -> Array:
        """A bound on each edge's difference, as a share of the greater size at its ends."""
        original = self.original
        if original.p == 1:
            by_flow = np.where(self.rigid, -np.inf, np.inf)
        else:
            by_flow = (self._log_edge_flows - self.log_weights) / (original.p - 1)
        size = np.maximum(self.log_sizes[original.tail], self.log_sizes[original.head])
        return np.maximum(by_flow, self._log_fixed_differences) - size

    @cached_property
    def _log_edge_units(self) -> Array:
        """The unit of each edge's difference, as a share of the greater size at its ends.

        For p > 2, smoothing gives an edge the slope weight · ε^(p-2). For that to stay in
        proportion, an edge that can have only a small difference must measure it in a small unit.
        """
        differences = self._log_differences
        is_small = (differences < _LOG_NEARLY_RIGID) & (self.original.p > 2)
        return np.where(is_small, np.round(differences.clip(_LOG_RIGID, 0)), 0)

    @cached_property
    def _log_costs(self) -> Array:
        """The cost of moving each free value by its size, with the weights that the solver sees."""
        original, p = self.original, self.original.p
        hierarchy = original.hierarchy
        weights = self.log_weights + p * self._log_edge_units
        if (weights != original.log_weights).any():
            hierarchy = Hierarchy.of(original.tail, original.head, weights, original.n_nodes)
        grounds = original.log_masses + (2 - p) * self.log_sizes
        attachments = np.array([hierarchy.bottlenecks(ground) for ground in grounds])
        return np.where(original.free, attachments + p * self.log_sizes, -np.inf)

    @cached_property
    def _log_greatest_costs(self) -> Array:
        return self.original.largest_in_component(self._log_costs.max(axis=0))

    @cached_property
    def _is_mostly_constant(self) -> Array:
        """The nodes of components whose objective is far above the cost of moving any value."""
        is_constant = self._log_objectives > self._log_greatest_costs + _LOG_MOSTLY_CONSTANT
        return is_constant & (not self.is_whole)


class LevelSolution(NamedTuple):
    """A solution in levels, with the nodes at which it could not be confirmed."""

    levels: Array
    log_objective: float
    relative_gap: float
    n_iter: int
    unconverged: Array


def gap_tolerance(rtol: float, influence: float = 1.0) -> float:
    """The relative gap that bounds a value of this influence as `rtol` bounds an ordinary one."""
    return min(rtol, max(rtol * influence / FULL_INFLUENCE, _LEAST_RTOL))


@np.errstate(all="ignore")  # the logarithm of zero is -∞ throughout
def solve_by_scales(whole: LevelProblem, least_sizes: Array, rtol: float) -> LevelSolution:
    """Solve until every value has converged, relative to itself or to its node's least size."""
    levels = whole.targets.copy()
    unsettled = whole.free.copy()
    unconverged = np.zeros(whole.n_nodes, bool)
    log_size_limits = np.full(whole.n_nodes, np.inf)
    log_bound = None  # on the terms that depend on free values
    n_iter = 0
    while unsettled.any():
        part, rows = whole.part(unsettled, levels)
        lowest, highest = part.box
        is_flat = (lowest == highest).all(axis=0)
        if is_flat.any():
            _assign(levels, rows, lowest, part.free & is_flat)
            unsettled[:, rows[is_flat]] = False
            continue

        scaling = Scaling(part, log_bound is None, log_size_limits[rows])
        to_confirm = _values_to_confirm(scaling)
        found = _solve_stage(scaling, to_confirm, log_bound, rtol)
        n_iter += found.n_iter
        _assign(levels, rows, scaling.levels(found.signal), part.free)
        if log_bound is None:
            bound = found.objective - found.gap if found.gap < found.objective else 0.0
            log_bound = float(np.log2(bound) + scaling.log_objective_units[0])

        confirmed = to_confirm & _has_converged(found, rtol)
        if not confirmed.any():
            unconverged[rows[to_confirm.any(axis=0)]] = True
            _assign(unsettled, rows, ~to_confirm, part.free)
            continue
        needed = np.log2(np.maximum(abs(levels[:, rows]).max(axis=0), least_sizes[rows]))
        is_coarse = confirmed.any(axis=0) & (scaling.log_sizes > needed + _LOG_COARSE)
        finer = np.maximum(needed + 1, scaling.log_sizes - _LOG_MOST_SHRINKAGE)
        log_size_limits[rows[is_coarse]] = finer[is_coarse]
        _assign(unsettled, rows, ~confirmed | is_coarse, part.free)

    log_objective = whole.log_objective(levels)
    if log_bound is None or log_objective == -math.inf:
        return LevelSolution(levels, log_objective, 0.0, n_iter, unconverged)
    part, rows = whole.part(whole.free, levels)
    log_variable = part.log_objective(levels[:, rows])
    gap = np.exp2(log_variable - log_objective) - np.exp2(log_bound - log_objective)
    return LevelSolution(levels, log_objective, max(float(gap), 0.0), n_iter, unconverged)


def _values_to_confirm(scaling: Scaling) -> Array:
    """The values with enough influence, unless their size is far above their component's least."""
    # These tests let NaN through, so that each stage deals with some value and the loop ends.
    to_confirm = scaling.original.free & ~(scaling.influence < LEAST_INFLUENCE)
    sizes = np.where(to_confirm.any(axis=0), scaling.log_sizes, np.inf)
    least = -scaling.original.largest_in_component(-sizes)
    return to_confirm & ~(sizes > least + _LOG_SIZE_BAND)


def _solve_stage(
    scaling: Scaling, to_confirm: Array, log_bound: float | None, rtol: float
) -> Iterate:
    """Solve until those values have converged, and the gap is small for the whole objective."""
    constant = 0.0
    share = _FIRST_SHARE
    if log_bound is not None:
        # A part's own objective may be nearly zero, so its gap is compared with the whole's.
        constant = float(np.exp2(min(log_bound - scaling.log_objective_units.max(), 0)))
        share = _LATER_SHARE
    if scaling.original.p > 1 or scaling.is_gap_uninformative:
        return solve(scaling.problem(to_confirm, constant), gap_tolerance(share * rtol))
    # At p = 1 there may be many minimisers, so values need not stop moving. Only the gap counts.
    tolerance = gap_tolerance(share * rtol, scaling.influence[to_confirm].min())
    return solve(scaling.problem(np.zeros_like(to_confirm), constant), tolerance)


def _has_converged(found: Iterate, rtol: float) -> Array:
    """The values that have stopped moving, if the gap is small beside the cost of moving them."""
    is_near = found.gap <= rtol * (found.objective + 1) < math.inf
    return is_near & (found.steps <= step_tolerance(rtol))


def _assign(array: Array, rows: Array, values: Array, where: Array) -> None:
    """Copy some values of a part into the (channels, nodes) array of the whole."""
    channels, nodes = where.nonzero()
    array[channels, rows[nodes]] = values[channels, nodes]
