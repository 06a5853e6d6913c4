"""Denoising, inpainting and the limit of message passing, with gradients for all their inputs."""

from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from gsp import nonlinear
from gsp._checks import check_number
from gsp._limits import check_memory, warn
from gsp._progress import progress
from gsp._typing import Array, Normalization
from gsp.calculus import check_normalization, meaning_of, node_measure, safe_degrees, unit_of
from gsp.graphs import Graph, as_signal, stored_adjacency
from gsp.torch.operators._autograd import Fused
from gsp.torch.operators._calculus import as_columns, shaped_like
from gsp.torch.operators._conversion import GraphLike, as_tensor_graph
from gsp.torch.operators._modes import uncompiled
from gsp.torch.operators.solvers._adjoint import Gradients, gradients, plateau_gap
from gsp.torch.operators.solvers._first_order import core_graph, first_order, weight_gradient
from gsp.torch.operators.solvers._newton import minimise
from gsp.torch.operators.solvers._objective import Objective, edges_of, upper_entries

Number: TypeAlias = float | Tensor

_START_GAP = 1e-6  # the duality gap from which Newton's method takes over,
_START_ERROR = 1e-4  # and the usual error of such a start, beside the spread of x
_EVEN_WEIGHTS = 1e4  # the widest ratio at which the core reliably closes a `plateau_gap`
_BYTES_PER_EDGE = 80  # that Newton's method holds at once, for each coupled channel


def regularize(
    graph: GraphLike,
    x: Tensor,
    *,
    p: Number,
    mu: Number,
    eps: float = 0.0,
    rtol: float = 1e-6,
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
) -> Tensor:
    r"""The differentiable `gsp.regularize`: message passing of infinite depth.

    .. math:: \min_F \; \sum_{\{i, j\}} (\|(\nabla F)[i, j]\|^2 + \varepsilon^2)^{p/2}
              + \mu \|F - X\|^2

    This is the fixed point of `message_passing` with the same p, μ and ε. The gradients for x, p,
    μ and the weights come from one linear solve at the minimiser, and no iterate is kept.

    Parameters
    ----------
    graph, x, p, mu, rtol, edge_weight
        As for `denoise`. The norm couples the channels.
    eps : float
        The smoothing of the gradient norms, in the units of x. By default there is none.
    normalization : {"symmetric", "none", "random_walk"}
        Under the last two, ε is added to ‖F_i - F_j‖, and the weight multiplies the power.

    Returns
    -------
    Tensor of the shape of x

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> edge, x = torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 0.0])
    >>> functional.regularize(edge, x, p=1.5, mu=1, eps=0.1)
    tensor([0.6404, 0.3596])
    >>> functional.message_passing(edge, x, p=1.5, mu=1, eps=0.1, steps=100)
    tensor([0.6404, 0.3596])
    """
    settings = _Settings.of(True, rtol, normalization, eps=eps)
    return _solve(graph, x, p, _as_tensor("mu", mu), edge_weight, settings)


def denoise(
    graph: GraphLike,
    x: Tensor,
    *,
    p: Number,
    mu: Number,
    coupled: bool = False,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
    edge_weight: Tensor | None = None,
) -> Tensor:
    r"""The differentiable `gsp.denoise`, with gradients for x, p, μ and the edge weights.

    .. math:: \min_f \; \sum_{\{i, j\}} w_{ij} |f_i - f_j|^p + \mu \|f - x\|^2

    The gradients come from one linear solve at the minimiser, and no iterate is kept. At p = 1 each
    plateau moves as a whole, and the derivative for p is the one from above. There are no second
    derivatives: asking for one raises. The work is done on the CPU, in float64.

    Parameters
    ----------
    graph : TensorGraph, Graph or (2, entries) edge_index
    x : (n,) or (n, channels) Tensor
    p : float or Tensor
        One number, from 1 to 10.
    mu : float or Tensor
        One positive number, or one for each node. A node with μ = 0 is filled in.
    coupled : bool
        Measure a difference by its norm over the channels. By default each is treated alone.
    rtol : float
        The error allowed in any value, relative to the range of x, and the relative residual
        allowed in the gradient's linear system. A `ConvergenceWarning` reports a miss of either.
    normalization : {"none", "symmetric", "random_walk"}
        The gradient for the weights includes what they do to the degrees.
    edge_weight : (entries,) Tensor, optional
        Weights in place of the graph's, equal in both directions.

    Returns
    -------
    Tensor of the shape of x

    Examples
    --------
    Total variation shrinks this step by 1/(2μ) on each side:

    >>> import torch
    >>> from gsp.torch import functional
    >>> mu = torch.tensor(2.0, requires_grad=True)
    >>> f = functional.denoise(gsp.graphs.path(2), torch.tensor([0.0, 1.0]), p=1, mu=mu)
    >>> f.detach(), torch.autograd.grad(f[0], mu)
    (tensor([0.2500, 0.7500]), (tensor(-0.1250),))
    """
    settings = _Settings.of(coupled, rtol, normalization)
    return _solve(graph, x, p, _as_tensor("mu", mu), edge_weight, settings)


def inpaint(
    graph: GraphLike,
    x: Tensor,
    *,
    p: Number,
    mu: Number | None = None,
    coupled: bool = False,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
    edge_weight: Tensor | None = None,
) -> Tensor:
    r"""The differentiable `gsp.inpaint`, with gradients for x, p, μ and the edge weights.

    .. math:: \min_f \; \sum_{\{i, j\}} w_{ij} |f_i - f_j|^p + \mu \sum_{i\ known} (f_i - x_i)^2

    At p = 1 there may be many minimisers. A value that is free to lie anywhere between its
    neighbours is then taken to keep its place between them.

    Parameters
    ----------
    graph, p, coupled, rtol, normalization, edge_weight
        As for `denoise`.
    x : (n,) or (n, channels) Tensor
        NaN marks an unknown value, whose gradient is zero: ``x.masked_fill(hidden, torch.nan)``.
        A value that no path joins to a known one stays NaN, with a warning.
    mu : float or Tensor, optional
        Denoise the known values too. By default they are kept exact.

    Returns
    -------
    Tensor of the shape of x

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> x = torch.tensor([3, torch.nan, torch.nan, 9], requires_grad=True)
    >>> f = functional.inpaint(gsp.graphs.path(4), x, p=2)
    >>> f.detach(), torch.autograd.grad(f[1], x)
    (tensor([3., 5., 7., 9.]), (tensor([0.6667, 0.0000, 0.0000, 0.3333]),))
    """
    settings = _Settings.of(coupled, rtol, normalization, has_gaps=True)
    return _solve(graph, x, p, None if mu is None else _as_tensor("mu", mu), edge_weight, settings)


@dataclass(frozen=True)
class _Settings:
    """The options that have no gradient."""

    coupled: bool
    rtol: float
    normalization: Normalization
    eps: float
    has_gaps: bool

    @staticmethod
    def of(
        coupled: bool,
        rtol: float,
        normalization: Normalization,
        *,
        eps: float = 0.0,
        has_gaps: bool = False,
    ) -> "_Settings":
        rtol = check_number("rtol", rtol, above=0, most=1)
        eps = check_number("eps", eps, least=0)
        return _Settings(coupled, rtol, check_normalization(normalization), eps, has_gaps)


def _as_tensor(name: str, value: Any) -> Tensor:
    if not isinstance(value, Tensor):
        if isinstance(value, str) or np.ndim(value):
            raise TypeError(f"{name} must be a number or a tensor, got {type(value).__name__}.")
        return torch.tensor(check_number(name, value), dtype=torch.float64, device="cpu")
    if value.is_complex():
        raise TypeError(f"{name} must be real, got {value.dtype}.")
    return value


@uncompiled
def _solve(
    graph: GraphLike,
    x: Tensor,
    p: Number,
    mu: Tensor | None,
    edge_weight: Tensor | None,
    settings: _Settings,
) -> Tensor:
    columns, p = as_columns(x), _as_tensor("p", p)
    if p.numel() != 1:
        raise ValueError(f"p must be one number, got shape {tuple(p.shape)}.")
    inputs = [columns, p.reshape(())]
    converted = as_tensor_graph(graph, len(x), x.device, edge_weight)
    inputs.append(converted.edge_weight)
    if mu is not None:
        inputs.append(mu.reshape(()) if mu.numel() == 1 else mu)
    return shaped_like(
        first_order(partial(_minimiser, core_graph(converted), settings), *inputs), x
    )


def _minimiser(
    graph: Graph, settings: _Settings, x: Array, p: Array, weights: Array, mu: Array | None = None
) -> Fused:
    """The (n, channels) minimiser, and its pullback to the four arrays."""
    exponent = nonlinear.check_solver_p(p.item())
    x = as_signal(graph, x, allow_nan=settings.has_gaps)
    by_node = _checked_mu(graph, mu)
    start, error = _start(graph, x, exponent, mu, settings)
    stranded = np.isnan(start.T)  # these are held at zero, where they bother nobody
    masses = np.where(np.isnan(x.T), 0, by_node * node_measure(graph, settings.normalization))
    masses[stranded] = np.inf
    targets = np.where(stranded, 0, np.nan_to_num(x.T))
    start = np.where(stranded, 0, start.T)

    edges = edges_of(graph, settings.normalization)
    channels = range(x.shape[1] if x.size else 0)
    groups = [slice(None)] if settings.coupled and x.size else [slice(c, c + 1) for c in channels]
    result = np.empty(start.shape)
    solved = []
    for group in progress(groups, "Channels"):
        # The problem (x/t, μ t^(2-p), ε/t) has the solution f/t, so no power need overflow.
        unit = max(unit_of(start[group]), unit_of(targets[group][masses[group] > 0]))
        mass = masses[group] * np.float64(unit) ** (2 - exponent)
        objective = Objective(
            edges, exponent, settings.eps / unit, targets[group] / unit, mass, unit
        )
        f = _sharpened(objective, np.ascontiguousarray(start[group]) / unit, error, settings.rtol)
        result[group] = unit * f
        solved.append((group, objective, f))
    result[stranded] = np.nan

    def pullback(grad: Array) -> list[Array]:
        b = np.where(stranded, 0, grad.T).copy(order="C")
        parts = [gradients(problem, f, b[group], settings.rtol) for group, problem, f in solved]
        if not parts:
            return [np.zeros_like(each) for each in (x, p, weights, mu) if each is not None]
        return _for_inputs(graph, parts, x, mu, settings.normalization)

    return result.T, pullback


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
    graph: Graph, x: Array, p: float, mu: Array | None, settings: _Settings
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
    solution = nonlinear.inpaint(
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
    f, step = minimise(objective, start, error, rtol)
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
