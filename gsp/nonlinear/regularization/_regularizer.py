"""From a user's signal to a problem of unit size, through the solver, and back.

Adding a multiple of the null vector to x adds it to the solution. Dividing x by t, and mu by
t^(p-2), divides the solution by t. So the solver can be given a signal that is centred and has the
size 1, whose p-th powers neither overflow nor underflow.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gsp._progress import progress
from gsp._typing import Array
from gsp.nonlinear._edges import Edges, dots
from gsp.nonlinear.regularization._problem import Iterate, Problem
from gsp.nonlinear.regularization._solver import solve

_LOG_MU_RANGE = 230  # beyond e^±230, beside a signal and capacities of size 1, squares overflow
_ROUNDING = 4 * np.finfo(float).eps  # of dividing by the null vector and multiplying again


class Outcome(NamedTuple):
    """A solution in the user's units. The relative gap is kept because it cannot underflow."""

    signal: Array
    objective: float = 0.0
    gap: float = 0.0
    n_iter: int = 0
    converged: bool = True
    relative_gap: float = 0.0
    step_size: float = 0.0


@dataclass(frozen=True, eq=False)
class Regularizer:
    """S_p on a graph, with its node measure and each node's component.

    Signals have shape (channels, nodes), with NaN for the unknown. Channels are coupled.
    """

    edges: Edges
    p: float
    measure: Array
    components: Array

    def split(self, x: Array) -> tuple[Array, Array]:
        """The signal without variation that is nearest the known values, and the remainder."""
        flat = np.array([self._nearest_flat(channel) for channel in x])
        rest = x - flat
        return flat, np.where(abs(rest) <= _ROUNDING * abs(flat), 0, rest)

    def log_size(self, unit: float) -> float:
        """The logarithm of S_p over that of the problem with signal and capacities of size 1."""
        return self.p * (math.log(unit) + math.log(self.edges.scale))

    def minimise(self, x: Array, mu: float, rtol: float) -> Outcome:
        """Minimise S_p(f) + mu ‖f - x‖² over known values. Infinite mu keeps them exact."""
        known = ~np.isnan(x)
        flat, rest = self.split(x)
        rest[~known] = 0
        unit = abs(rest).max()
        if not unit:
            return Outcome(np.where(known, x, flat))
        weights = np.where(known, self._unit_weights(mu, unit), 0)
        found = self._solve_free_part(rest / unit, weights, rtol)

        signal = flat + unit * found.signal
        if mu == math.inf:
            signal = np.where(known, x, signal)
        with np.errstate(all="ignore"):
            scaled = np.array([found.objective, found.gap])
            objective, gap = np.exp(np.log(scaled) + self.log_size(unit)).tolist()
            relative_gap = float(scaled[1] / scaled[0]) if found.gap else 0.0
        converged = found.meets(rtol)
        return Outcome(
            signal, objective, gap, found.n_iter, converged, relative_gap, found.step_size
        )

    def minimise_each(self, signals: Array, mu: float, rtol: float) -> list[Outcome]:
        """`minimise` for each of several signals."""
        return [self.minimise(x, mu, rtol) for x in progress(signals, "Channels")]

    def _nearest_flat(self, channel: Array) -> Array:
        """The null vector times the mean known level of each component."""
        null = self.edges.null
        known = ~np.isnan(channel)
        component = self.components[known]
        levels = channel[known] / null[known]
        masses = (self.measure * null**2)[known]
        # Measured from one known node's level, a flat signal leaves no rounding behind.
        origins = np.zeros(self.components.max() + 1)
        origins[component] = levels
        shares = masses / np.bincount(component, masses)[component]
        means = np.bincount(component, shares * (levels - origins[component]), len(origins))
        return (origins + means)[self.components] * null

    def _unit_weights(self, mu: float, unit: float) -> Array:
        """The weight of each node once the signal and the capacities have size 1."""
        top = self.measure.max()
        log_mu = math.log(mu) + math.log(top) + 2 * math.log(unit) - self.log_size(unit)
        if mu < math.inf and abs(log_mu) > _LOG_MU_RANGE:
            raise ValueError(
                f"mu={mu:g} is too {'large' if log_mu > 0 else 'small'} for this graph and a "
                f"signal that varies by {unit:.3g}: one term of the objective is over 1e100 times "
                "the other. Scaling a signal by t calls for mu · t^(p-2)."
            )
        return math.exp(log_mu) * (self.measure / top)

    def _solve_free_part(self, x: Array, weights: Array, rtol: float) -> Iterate:
        """Solve without the edges between fixed values, which only add a constant."""
        edges = self.edges
        free = np.isfinite(weights.min(axis=0))
        kept = free[edges.tail] | free[edges.head]
        if kept.all() and kept.any():
            return solve(Problem(edges, self.p, x, weights), rtol)

        g = edges.differences(x)[:, ~kept]
        constant = float(edges.capacity[~kept] @ dots(g, g) ** (self.p / 2))
        if not kept.any():
            return Iterate(x, np.empty(0), constant, 0.0)
        nodes = edges.at_nodes(1.0 * kept, 1.0 * kept) > 0
        part = Problem(
            edges.part(kept, nodes),
            self.p,
            x.compress(nodes, axis=1),
            weights.compress(nodes, axis=1),
            constant,
        )
        found = solve(part, rtol)
        signal = x.copy()
        signal[:, nodes] = found.signal
        return found._replace(signal=signal)
