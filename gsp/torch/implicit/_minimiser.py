"""A minimiser and its pullback, on arrays: from the core's solution to each input's gradient."""

from dataclasses import dataclass

import numpy as np

from gsp import regularization
from gsp._util.checks import check_number
from gsp._util.limits import check_memory, warn
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.calculus import (
    check_normalization,
    check_solver_p,
    meaning_of,
    node_measure,
    safe_degrees,
    unit_of,
)
from gsp.graphs import Graph, as_signal, stored_adjacency
from gsp.torch.implicit._adjoint import Gradients, gradients, plateau_gap
from gsp.torch.implicit._first_order import weight_gradient
from gsp.torch.implicit._objective import Objective, edges_of, upper_entries
from gsp.torch.operators import Fused

_START_GAP = 1e-6  # the duality gap from which Newton's method takes over,
_START_ERROR = 1e-4  # and the usual error of such a start, beside the spread of x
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


def minimiser(
    graph: Graph,
    settings: Settings,
    learns_weights: bool,
    x: Array,
    p: Array,
    weights: Array,
    mu: Array | None = None,
) -> Fused:
    """The (n, channels) minimiser, and its pullback to the arrays. The graph has these weights."""
    exponent = check_solver_p(p.item())
    x = as_signal(graph, x, allow_nan=settings.has_gaps)
    mu_by_node = _checked_mu(graph, mu)
    start, error = _start(graph, x, exponent, mu, settings)

    # From here on a signal has a row for each channel.
    stranded = np.isnan(start.T)  # no known value reaches these, so they are held at zero
    masses = np.where(np.isnan(x.T), 0, mu_by_node * node_measure(graph, settings.normalization))
    masses[stranded] = np.inf
    targets = np.where(stranded, 0, np.nan_to_num(x.T)).copy(order="C")
    result = np.where(stranded, 0, start.T).copy(order="C")

    edges = edges_of(graph, settings.normalization)
    solved = []
    for group in progress(_groups(x, settings.coupled), "Channels"):
        # The problem (x/t, μ t^(2-p), ε/t) has the solution f/t, so no power need overflow.
        unit = unit_of(np.where(masses[group] > 0, targets[group], result[group]))
        mass = np.ascontiguousarray(masses[group] * np.float64(unit) ** (2 - exponent))
        problem = Objective(edges, exponent, settings.eps / unit, targets[group] / unit, mass, unit)
        f = _sharpened(problem, result[group] / unit, error, settings.rtol)
        result[group] = unit * f
        solved.append((group, problem, f))
    result[stranded] = np.nan

    def pullback(grad: Array) -> list[Array]:
        b = np.where(stranded, 0, grad.T).copy(order="C")
        parts = [gradients(problem, f, b[group], settings.rtol) for group, problem, f in solved]
        if not parts:
            return [np.zeros_like(each) for each in (x, p, weights, mu) if each is not None]
        if learns_weights and not all(part.is_unique for part in parts):
            warn(
                "At p = 1 some filled values are free to move, as equal weights pull them both "
                "ways. They jump if a weight changes, so its gradient means little. Use p > 1.",
                UserWarning,
            )
        return _for_inputs(graph, parts, x, mu, settings.normalization)

    return result.T, pullback


def _groups(x: Array, coupled: bool) -> list[slice]:
    """The channels of each independent problem."""
    if not x.size:
        return []
    return [slice(None)] if coupled else [slice(c, c + 1) for c in range(x.shape[1])]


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
    """The core's minimiser, and its likely error beside the spread of x."""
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


def _sharpened(objective: Objective, start: Array, error: float, rtol: float) -> Array:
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


def _for_inputs(
    graph: Graph, parts: list[Gradients], x: Array, mu: Array | None, normalization: Normalization
) -> list[Array]:
    """The gradients for x, p, the weights and perhaps μ, by the chain rule."""
    for_x = np.concatenate([part.x for part in parts]).T
    for_p = np.array(sum(part.p for part in parts))
    for_masses = np.concatenate([part.mass for part in parts]).T.sum(axis=1, where=~np.isnan(x))

    meaning = meaning_of(normalization)
    weights, upper = stored_adjacency(graph).data, upper_entries(graph)
    for_entries, for_degrees = np.zeros(len(weights)), np.zeros(graph.n_nodes)
    if meaning.scales_by_degree:  # D has the factors √w on its rows, and 1/√d on its columns
        for_entries[upper] = sum(part.log_edge_scale for part in parts) / (2 * weights[upper])
        for_degrees -= sum(part.log_node_scale for part in parts) / (2 * safe_degrees(graph))
    else:
        for_entries[upper] = sum(part.log_capacity for part in parts) / weights[upper]
    if meaning.measures_by_degree and mu is not None:
        for_degrees += mu * for_masses
    found = [for_x, for_p, weight_gradient(graph, for_entries, for_degrees)]
    if mu is None:
        return found
    for_mu = for_masses * node_measure(graph, normalization)
    return [*found, for_mu if mu.ndim else np.array(for_mu.sum())]
