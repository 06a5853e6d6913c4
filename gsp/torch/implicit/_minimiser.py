"""A minimiser and its gradients, on arrays: from the core's solution to each input's gradient."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gsp import regularization
from gsp._util.checks import check_number
from gsp._util.limits import check_memory, warn
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.calculus import (
    Edges,
    check_normalization,
    check_solver_p,
    meaning_of,
    node_measure,
    node_scaling,
    safe_degrees,
    stencil_of,
    unit_of,
)
from gsp.graphs import Graph, as_signal, entry_rows, per_graph, stored_adjacency
from gsp.torch.implicit._adjoint import Gradients, Objective, gradients, plateau_gap
from gsp.torch.operators import with_weights

_START_GAP = 1e-6  # the duality gap from which Newton's method takes over,
_START_ERROR = 1e-4  # and the usual error of such a start, relative to the spread of x
_EVEN_WEIGHTS = 1e4  # the widest ratio at which the core reliably closes a `plateau_gap`
_BYTES_PER_EDGE = 80  # that Newton's method holds at once, for each coupled channel


@dataclass(frozen=True)
class Settings:
    """The options that have no gradient, checked."""

    coupled: bool
    rtol: float
    normalization: Normalization
    eps: float = 0.0
    has_gaps: bool = False

    def __post_init__(self) -> None:
        check_number("rtol", self.rtol, above=0, most=1)
        check_number("eps", self.eps, least=0)
        check_normalization(self.normalization)


@dataclass(frozen=True)
class Minimiser:
    """A solver and its gradients. Both take x, p, the weights and perhaps μ, as float64 arrays."""

    pattern: Graph
    settings: Settings
    learns_weights: bool  # or else they are the pattern's own

    def solve(self, x: Array, p: Array, weights: Array, mu: Array | None = None) -> list[Array]:
        """The (n, channels) minimiser."""
        graph, exponent = self._graph(weights), check_solver_p(p.item())
        x = as_signal(graph, x, allow_nan=self.settings.has_gaps)
        _checked_mu(graph, mu)
        start, error = _start(graph, x, exponent, mu, self.settings)
        result = start.T.copy()
        for group, objective, f in self._objectives(graph, x, exponent, mu, start):
            result[group] = objective.unit * _polished(objective, f, error, self.settings.rtol)
        return [np.where(np.isnan(start), np.nan, result.T)]

    def gradients(
        self,
        grad: Array,
        result: Array,
        x: Array,
        p: Array,
        weights: Array,
        mu: Array | None = None,
    ) -> list[Array]:
        """The gradient for each input, given that for the result."""
        if not x.size:
            return [np.zeros_like(each) for each in (x, p, weights, mu) if each is not None]
        graph, normalization = self._graph(weights), self.settings.normalization
        b = np.where(np.isnan(result), 0, grad).T.copy()
        is_absent = (weights == 0) & _is_upper(self.pattern)
        parts, for_weights = [], np.zeros(len(weights))
        for group, objective, f in self._objectives(graph, x, p.item(), mu, result):
            parts.append(gradients(objective, f, b[group], self.settings.rtol))
            if is_absent.any():
                sigma = node_scaling(graph, normalization)
                changes = (
                    self._differences(sigma * each, is_absent) for each in (f, parts[-1].adjoint)
                )
                for_weights[is_absent] += _for_zero_weights(objective, normalization, *changes)
        if self.learns_weights and not all(part.is_unique for part in parts):
            warn(
                "At p = 1 some filled values are free to move, as equal weights pull them both "
                "ways. They jump if a weight changes, so its gradient means little. Use p > 1.",
                UserWarning,
            )

        for_x = np.concatenate([part.x for part in parts]).T
        for_p = np.array(sum(part.p for part in parts))
        for_masses = np.concatenate([part.mass for part in parts]).T.sum(axis=1, where=~np.isnan(x))
        for_edges, for_degrees = _for_edges_and_degrees(graph, parts, normalization)
        if meaning_of(normalization).measures_by_degree and mu is not None:
            for_degrees += mu * for_masses
        # The entry (i, j) takes the edge's whole gradient, and the conversion halves it.
        for_weights[(weights > 0) & _is_upper(self.pattern)] = for_edges
        for_weights += np.where(graph.degrees > 0, for_degrees, 0)[entry_rows(self.pattern)]
        if mu is None:
            return [for_x, for_p, for_weights]
        for_mu = for_masses * node_measure(graph, normalization)
        return [for_x, for_p, for_weights, for_mu if mu.ndim else np.array(for_mu.sum())]

    def _graph(self, weights: Array) -> Graph:
        return with_weights(self.pattern, weights) if self.learns_weights else self.pattern

    def _differences(self, x: Array, entries: Array) -> Array:
        heads = stored_adjacency(self.pattern).indices[entries]
        return x[:, heads] - x[:, entry_rows(self.pattern)[entries]]

    def _objectives(
        self, graph: Graph, x: Array, p: float, mu: Array | None, solution: Array
    ) -> Iterator[tuple[slice, Objective, Array]]:
        """Each independent problem: its channels, its objective, and the solution in its units."""
        settings = self.settings
        # From here on a signal has a row for each channel.
        unreached = np.isnan(solution.T)  # by any known value, and so held at zero
        masses = _checked_mu(graph, mu) * node_measure(graph, settings.normalization)
        masses = np.where(unreached, np.inf, np.where(np.isnan(x.T), 0, masses))
        targets, f = np.where(unreached, 0, np.nan_to_num([x.T, solution.T])).copy(order="C")

        edges = _edges_of(graph, settings.normalization)
        groups = [slice(None)] if settings.coupled else [slice(c, c + 1) for c in range(len(f))]
        for group in progress(groups if x.size else [], "Channels"):
            # The problem (x/t, μ t^(2-p), ε/t) has the solution f/t, so no power need overflow.
            unit = unit_of(np.where(masses[group] > 0, targets[group], f[group]))
            mass = np.ascontiguousarray(masses[group] * np.float64(unit) ** (2 - p))
            objective = Objective(edges, p, settings.eps / unit, targets[group] / unit, mass, unit)
            yield group, objective, f[group] / unit


def _is_upper(graph: Graph) -> Array:
    """The stored entries (i, j) with i < j, which stand for the edges."""
    return entry_rows(graph) < stored_adjacency(graph).indices


@per_graph
def _edges_of(graph: Graph, normalization: Normalization) -> Edges:
    """The edges, with differences in the units in which message passing adds its ε."""
    upper, matrix = np.flatnonzero(_is_upper(graph)), stored_adjacency(graph)
    stencil = stencil_of(graph, normalization, np.dtype(np.float64))
    null = 1 / node_scaling(graph, normalization)
    weights_are_in_stencil = meaning_of(normalization).scales_by_degree
    return Edges(
        tail=entry_rows(graph)[upper].astype(np.uint32),
        head=matrix.indices[upper].astype(np.uint32),
        n_nodes=graph.n_nodes,
        near=stencil.near[upper],
        far=stencil.far[upper],
        capacity=np.ones(len(upper)) if weights_are_in_stencil else matrix.data[upper],
        null=null / null.max(initial=0),
        scale=1.0,
    )


def _checked_mu(graph: Graph, mu: Array | None) -> Array | float:
    """μ as a number or by node. Infinity keeps the known values exact."""
    if mu is None:
        return np.inf
    if mu.ndim == 0:
        return check_number("mu", mu.item(), above=0)
    if mu.shape != (graph.n_nodes,):
        raise ValueError(f"mu must be a number, or one for each node; got shape {mu.shape}.")
    return mu  # the core checks these, and names the node


def _start(
    graph: Graph, x: Array, p: float, mu: Array | None, settings: Settings
) -> tuple[Array, float]:
    """The core's minimiser, and its likely error relative to the spread of x."""
    is_one_mu = mu is not None and mu.ndim == 0
    if settings.eps and is_one_mu:  # the core has no ε
        size = _BYTES_PER_EDGE * graph.n_edges * x.shape[1]
        check_memory(size, f"{x.shape[1]:,} coupled channels", "Use fewer, or a number of steps.")
        return x, 1.0
    # In plain total variation the core's method finds the plateaus, and is then exact.
    weights = stored_adjacency(graph).data
    is_even = weights.max(initial=0) <= _EVEN_WEIGHTS * weights.min(initial=np.inf)
    is_coupled = settings.coupled and x.shape[1] > 1
    finds_plateaus = p == 1 and is_one_mu and is_even and not (is_coupled or np.isnan(x).any())
    solution = regularization.inpaint(
        graph,
        x,
        p=p,
        mu=mu.item() if mu is not None and is_one_mu else mu,
        coupled=settings.coupled,
        rtol=plateau_gap(settings.rtol) if finds_plateaus else max(settings.rtol, _START_GAP),
        normalization=settings.normalization,
    )
    return solution.signal, 0.0 if finds_plateaus else _START_ERROR


def _polished(objective: Objective, start: Array, error: float, rtol: float) -> Array:
    if not error or not len(objective.edges.tail):
        return start
    problem = regularization.Problem(objective.edges, objective.p, objective.x, objective.mass)
    spread, tolerance = objective.resolution(1), objective.resolution(rtol)
    f, step = regularization.polish(
        problem, start, eps=objective.eps, error=error, spread=spread, tolerance=tolerance
    )
    if not step:
        return f
    warn(
        f"Newton's method did not settle: its last step was {step:.1e} of the signal's range, with "
        f"rtol={rtol:g}. Raise rtol, move p towards 2, or narrow the range of the weights."
    )
    return f if objective.eps else start  # which has the core's certificate


def _for_edges_and_degrees(
    graph: Graph, parts: list[Gradients], normalization: Normalization
) -> tuple[Array, Array]:
    """The gradients for each edge's weight and for the degrees, as if those were independent."""
    weights = stored_adjacency(graph).data[_is_upper(graph)]
    if not meaning_of(normalization).scales_by_degree:
        return sum(part.log_capacity for part in parts) / weights, np.zeros(graph.n_nodes)
    # D has the factors √w on its rows, and 1/√d on its columns.
    for_edges = sum(part.log_edge_scale for part in parts) / (2 * weights)
    return for_edges, -sum(part.log_node_scale for part in parts) / (2 * safe_degrees(graph))


def _for_zero_weights(
    objective: Objective, normalization: Normalization, g: Array, dv: Array
) -> Array:
    """The gradient -⟨D v, y⟩ for edges that are absent, given the differences of σ f and of σ v.

    Where that is infinite, as for the symmetric normalization with p < 2 and no ε, it is set to 0.
    """
    p, is_scaled = objective.p, meaning_of(normalization).scales_by_degree
    smoothed = np.square(0 * g if is_scaled else g).sum(axis=0) + objective.eps**2
    slopes = np.nan_to_num(p * smoothed ** (p / 2 - 1), posinf=0)
    return -objective.unit * slopes * (g * dv).sum(axis=0)
