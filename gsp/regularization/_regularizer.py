"""From a user's signal to a problem of unit size, through the solver, and back.

Adding a multiple of the null vector to x adds it to the solution. Dividing x by t, and mu by
t^(p-2), divides the solution by t. So the solver can be given a signal that is centred and has the
size 1, whose p-th powers neither overflow nor underflow.

At p = 2, and at p = 1 on a forest, a direct method is tried first. Otherwise one iterative solve is
enough if every value has a noticeable influence on the objective, as on most graphs. If not, or if
that solve fails, the problem goes to `_scales`.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gsp._util.limits import check_memory
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.calculus import Edges, dots, log_cut_weights, node_measure, node_scaling, unit_of
from gsp.graphs import Graph, component_labels
from gsp.regularization._linkage import Hierarchy
from gsp.regularization._newton import solve
from gsp.regularization._problem import (
    Iterate,
    Outcome,
    Problem,
    huber_loss,
    huber_weights,
    step_tolerance,
)
from gsp.regularization._quadratic import minimise_quadratic
from gsp.regularization._scales import (
    FULL_INFLUENCE,
    LEAST_INFLUENCE,
    LevelProblem,
    gap_tolerance,
    solve_by_scales,
)
from gsp.regularization._total_variation import minimise_on_forest

_LOG_MU_RANGE = 230  # with a signal and capacities of size 1, squares overflow beyond e^±230
_BYTES_PER_EDGE_BY_SCALES = 200  # in each channel, as an edge may bring a copy of a fixed node
_MOST_ROUNDS = 50  # of reweighting, which converges linearly
_ROUNDING = 4 * np.finfo(float).eps  # of dividing by the null vector and multiplying again


@dataclass(frozen=True, eq=False)
class Regularizer:
    """S_p on a graph. Signals have shape (channels, nodes), with NaN for the unknown.

    The channels of a signal are coupled.
    """

    graph: Graph
    normalization: Normalization
    p: float

    @cached_property
    def edges(self) -> Edges:
        """The edges of the graph."""
        return Edges.of(self.graph, self.normalization, self.p)

    @cached_property
    def measure(self) -> Array:
        """The weight of each node in the fidelity term, for mu = 1."""
        return node_measure(self.graph, self.normalization)

    def split(self, x: Array) -> tuple[Array, Array]:
        """The signal without variation that is nearest the known values, and the remainder."""
        flat = np.array([self._nearest_flat(channel) for channel in x])
        rest = x - flat
        return flat, np.where(abs(rest) <= _ROUNDING * abs(flat), 0, rest)

    def log_size(self, unit: float) -> float:
        """The logarithm of S_p over that of the problem with signal and capacities of size 1."""
        return self.p * (math.log(unit) + math.log(self.edges.scale))

    def balancing_log_mu(self) -> float:
        """The log μ at which a typical node's two terms are equal, if its value is off by 1."""
        edges = self.edges
        capacities = edges.at_nodes(edges.capacity, edges.capacity) / self.measure
        typical = np.median(capacities[capacities > 0]) if capacities.any() else 1.0
        return math.log(typical) + self.log_size(1)

    def minimise_each(
        self, signals: Array, mu: Array | float, threshold: float, rtol: float
    ) -> tuple[Array, list[Outcome]]:
        """For each signal, minimise S_p(f) + Σ mu (f - x)², or that with Huber's loss.

        `mu` is positive, and one number or one for each node. Infinity keeps the values exact.
        The minimisers have the shape of the signals. The outcomes certify them.
        """
        shape, is_squared = signals.shape, threshold == math.inf
        if self.p == 2 and is_squared:  # channels then never interact
            signals = signals.reshape(-1, 1, shape[-1])
        direct = {}
        if is_squared and signals.shape[1] == 1:
            with np.errstate(all="ignore"):  # whatever overflows fails its certificate
                direct = dict(self._minimise_directly(signals[:, 0], mu, rtol))
        outcomes = [
            direct.get(number) or self._minimise_by_iteration(x, mu, threshold, rtol)
            for number, x in enumerate(progress(signals, "Channels"))
        ]
        return np.vstack([outcome.signal for outcome in outcomes]).reshape(shape), outcomes

    def _minimise_directly(
        self, channels: Array, mu: Array | float, rtol: float
    ) -> Iterable[tuple[int, Outcome]]:
        """The channels that a direct method can certify, each with its outcome."""
        graph, normalization = self.graph, self.normalization
        sigma = node_scaling(graph, normalization)
        masses = mu * self.measure / sigma**2  # the weights of the levels σ f
        is_finite = np.isfinite(masses).all()
        if self.p == 2 and (is_finite or np.isinf(mu).all()):
            return minimise_quadratic(graph, sigma, masses, channels, rtol)
        if self.p == 1 and is_finite and not np.isnan(channels).any():
            return minimise_on_forest(graph, normalization, sigma, masses, channels, rtol)
        return []

    def _minimise_by_iteration(
        self, x: Array, mu: Array | float, threshold: float, rtol: float
    ) -> Outcome:
        known = ~np.isnan(x)
        flat, rest = self.split(x)
        rest[~known] = 0
        unit = abs(rest).max()
        if not unit:
            return Outcome(np.where(known, x, flat))
        weights = np.where(known, self._unit_weights(mu, unit), 0)

        influence = self._least_influence(weights)
        is_huber = threshold < math.inf
        if influence < LEAST_INFLUENCE and not is_huber:
            return self._minimise_by_scales(x, mu, rtol)
        found = self._solve_free_part(rest / unit, weights, influence, rtol, threshold / unit)
        rounding = len(self.edges.tail) * _ROUNDING**self.p  # its effect on the objective
        is_certain = (
            influence >= LEAST_INFLUENCE and found.meets(rtol) and found.objective >= rounding
        )
        if not is_certain and not is_huber:
            return self._minimise_by_scales(x, mu, rtol)

        signal = flat + unit * found.signal
        if np.isinf(mu).all():
            signal = np.where(known, x, signal)
        with np.errstate(divide="ignore", over="ignore"):
            objective = float(np.exp(np.log(found.objective) + self.log_size(unit)))
        relative_gap = found.gap / found.objective if found.gap else 0.0
        outcome = Outcome(signal, objective, relative_gap, found.n_iter)
        return outcome if is_certain else self._reweighted(x, mu, threshold, rtol, outcome)

    def _nearest_flat(self, channel: Array) -> Array:
        """The null vector times the mean known level of each component."""
        null = self.edges.null
        components = component_labels(self.graph)
        known = ~np.isnan(channel)
        component = components[known]
        levels = channel[known] / null[known]
        # Measuring from one of its levels makes the mean of a flat signal exact. The level nearest
        # to zero is used, since under "symmetric" a node of tiny degree has a huge one.
        lowest = np.full(components.max() + 1, np.inf)
        highest = -lowest
        np.minimum.at(lowest, component, levels)
        np.maximum.at(highest, component, levels)
        origins = np.clip(0, lowest, highest)

        masses = (self.measure * null**2)[known]
        shares = masses / np.bincount(component, masses)[component]
        means = np.bincount(component, shares * (levels - origins[component]), len(origins))
        return (origins + means)[components] * null

    def _unit_weights(self, mu: Array | float, unit: float) -> Array:
        """The weight of each node once the signal and the capacities have size 1."""
        by_node = self.measure if np.isscalar(mu) else self.measure * (mu / np.max(mu))
        mu = float(np.max(mu))
        top = by_node.max()
        log_mu = math.log(mu) + math.log(top) + 2 * math.log(unit) - self.log_size(unit)
        if mu < math.inf and abs(log_mu) > _LOG_MU_RANGE:
            raise ValueError(
                f"mu={mu:g} is too {'large' if log_mu > 0 else 'small'} for this graph and a "
                f"signal that varies by {unit:.3g}: one term of the objective is over 1e100 times "
                "the other. Scaling a signal by t calls for mu · t^(p-2)."
            )
        return math.exp(log_mu) * (by_node / top)

    @cached_property
    def _log_weights(self) -> Array:
        return log_cut_weights(self.graph, self.normalization, self.p)

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        """The clusters at each scale of weight, with the largest weight counted as 1."""
        relative = self._log_weights - self._log_weights.max(initial=-np.inf)
        return Hierarchy.of(self.edges.tail, self.edges.head, relative, self.graph.n_nodes)

    @np.errstate(divide="ignore")
    def _least_influence(self, weights: Array) -> float:
        """The weakest attachment of a free value to the data, relative to the strongest term."""
        finite = weights[np.isfinite(weights)]
        strongest = finite.max(initial=1.0)  # which is the largest capacity
        if finite.size == weights.size and finite.min() >= LEAST_INFLUENCE * strongest:
            return float(finite.min() / strongest)  # each value is attached by its own weight
        grounds = np.log2(weights) + self.p * np.log2(self.edges.null)
        attachments = np.array([self._hierarchy.bottlenecks(ground) for ground in grounds])
        # Where the null vector is tiny, levels are huge, and need a unit of their own.
        least = min(attachments.min(initial=np.inf), 2 * np.log2(self.edges.null.min()))
        return float(np.exp2(least) / strongest)

    def _solve_free_part(
        self, x: Array, weights: Array, influence: float, rtol: float, threshold: float
    ) -> Iterate:
        """Solve without the edges between fixed values, which only add a constant."""
        edges = self.edges
        free = np.isfinite(weights.min(axis=0))
        kept = free[edges.tail] | free[edges.head]
        nodes = np.ones_like(free)
        constant = 0.0
        if not kept.all():
            g = edges.differences(x)[:, ~kept]
            constant = float(edges.capacity[~kept] @ dots(g, g) ** (self.p / 2))
            nodes = edges.at_nodes(1.0 * kept, 1.0 * kept) > 0
            edges = edges.part(kept, nodes)
        if not kept.any():
            return Iterate(x, constant, 0.0)

        weights = weights.compress(nodes, axis=1)
        must_settle = None
        if self.p > 1:  # the gap bounds a value only through its own weight
            must_settle = weights < FULL_INFLUENCE * weights[np.isfinite(weights)].max()
            must_settle |= weights == 0
        elif not (weights == weights.max()).all():
            rtol = gap_tolerance(rtol, influence)
        part = x.compress(nodes, axis=1)
        found = solve(
            Problem(edges, self.p, part, weights, constant, threshold, must_settle=must_settle),
            rtol,
        )
        signal = x.copy()
        signal[:, nodes] = found.signal
        return found._replace(signal=signal)

    def _reweighted(
        self, x: Array, mu: Array | float, threshold: float, rtol: float, first: Outcome
    ) -> Outcome:
        """Solve Huber's problem at values of little influence, by reweighted least squares.

        Each round solves, at every scale, with squares that touch the loss from above at the last
        solution. The objective can only fall, so the first lower bound is still valid.
        """
        known = ~np.isnan(x)
        allowed = step_tolerance(rtol) * max(np.ptp(x[known]), threshold)
        signal, n_iter = first.signal, first.n_iter
        for _ in range(_MOST_ROUNDS):
            weights = huber_weights(np.where(known, signal - x, 0), threshold)
            last = self._minimise_by_scales(x, mu * weights, rtol)
            n_iter += last.n_iter
            unconverged = abs(last.signal - signal).max(axis=0) > allowed
            signal = last.signal
            if not unconverged.any():
                break

        misfit = np.where(known, signal - x, 0)
        overshoot = weights * misfit**2 - huber_loss(misfit, threshold)
        objective = last.objective - float(np.sum(mu * self.measure * overshoot))
        gap = max(objective - (first.objective - first.gap), 0.0)
        unconverged |= last.unconverged
        return Outcome(signal, objective, gap / objective if gap else 0.0, n_iter, unconverged)

    def _minimise_by_scales(self, x: Array, mu: Array | float, rtol: float) -> Outcome:
        size = _BYTES_PER_EDGE_BY_SCALES * len(x) * (self.graph.n_edges + self.graph.n_nodes)
        check_memory(size, "Solving scale by scale", "Couple fewer channels, or drop weak edges.")
        sigma = node_scaling(self.graph, self.normalization)
        known = ~np.isnan(x)
        unit = unit_of(x[known])  # so that no level overflows
        targets = np.where(known, x / unit * sigma, 0)
        log_masses = np.log2(mu) + np.log2(self.measure) - 2 * np.log2(sigma)
        log_masses = np.where(known, log_masses + (2 - self.p) * math.log2(unit), -np.inf)
        problem = LevelProblem(
            self.edges.tail, self.edges.head, self._log_weights, self.p, targets, log_masses
        )
        found = solve_by_scales(problem, sigma, rtol)

        with np.errstate(over="ignore"):
            has_stayed = known & (found.levels == targets)
            signal = np.where(has_stayed, x, found.levels / sigma * unit)
            objective = float(np.exp2(found.log_objective + self.p * math.log2(unit)))
        return Outcome(signal, objective, found.relative_gap, found.n_iter, found.unconverged)
