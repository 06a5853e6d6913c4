"""Denoising and inpainting: the minimisers of S_p(F) + μ‖F - X‖².

The three functions solve one problem. An unknown value has no term in the second sum, and a value
that is kept exact has an infinite weight there.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from gsp._util.checks import (
    check_choice,
    check_no_overflow,
    check_number,
    finite_array,
    ignoring_underflow,
)
from gsp._util.display import picture
from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array, Normalization, Rng, Signal
from gsp.calculus import check_normalization, check_solver_p
from gsp.graphs import Graph, as_signal, component_labels, counted, name_nodes, node_index
from gsp.regularization._noise import estimate_noise, find_spikes
from gsp.regularization._problem import Outcome, equal_rows
from gsp.regularization._regularizer import Regularizer
from gsp.regularization._risk import choose_mu

Mu: TypeAlias = float | Literal["auto"] | Signal
Noise: TypeAlias = float | Literal["estimate"] | ArrayLike
Loss: TypeAlias = Literal["squared", "huber"]

_HUBER_THRESHOLD = 1.345  # in deviations of the noise: Gaussian noise then loses 5 % of efficiency

# The memory of Newton's method, for each channel.
_BYTES_PER_EDGE = 80
_BYTES_PER_NODE = 200


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A regularised signal, with a bound on how far it is from the minimum.

    Attributes
    ----------
    signal : ndarray of the shape of x
    objective : float
        S_p(F) + μ‖F - X‖², summed over channels if they were treated alone. Like `gap`, it refers
        to the float64 signal, before any rounding to float32.
    gap : float
        The duality gap: no signal has an objective below ``objective - gap``. If every value is
        known, F is also within √(gap / μ) of the minimiser, in the norm of the second term.
    mu : float, (n,) or (channels,) ndarray, or None
        The μ that was given, or the one chosen for each channel that was treated alone. None if
        the known values were kept exact.
    n_iter : int
        The Newton steps, or at p = 1 perhaps the sweeps over the edges, of the slowest channel,
        summed over the scales of weight that were solved one after another.
    converged : bool
        Whether every channel met the tolerance, also at nodes too weakly attached to affect the
        gap. If not, there was a `ConvergenceWarning`, which names the nodes.
    noise : float, (channels,) ndarray or None
        The standard deviation of the noise, as given, or as estimated for each channel. None if it
        was not needed.
    spikes : ndarray of bool, of the shape of x, or None
        The values that were left out as spikes. None if `mu` or `loss` was given.
    """

    signal: Array
    objective: float
    gap: float
    mu: float | Array | None
    n_iter: int
    converged: bool
    noise: float | Array | None = None
    spikes: Array | None = None

    def __repr__(self) -> str:
        return (
            f"Solution(shape {self.signal.shape}, objective {self.objective:.6g}, "
            f"gap {self.gap:.1e}{'' if self.converged else ', not converged'})"
        )

    def _repr_html_(self) -> str:
        first_channels = np.column_stack([self.signal])[:, :3]
        title = f"{self!r}, values in ascending order"
        return picture(title, np.arange(len(self.signal)), list(np.sort(first_channels.T)))


@ignoring_underflow
def regularize(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    mu: float,
    rtol: float = 1e-6,
    normalization: Normalization = "symmetric",
) -> Solution:
    r"""Solve the regularisation problem of Fu, Zhao and Bian (2022).

    .. math:: \min_F \; S_p(F) + \mu \|F - X\|^2

    This is the point that `message_passing` aims for, and it is reached for every p and μ, also
    where that iteration cycles. Memory is proportional to edges × channels.

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
        The norm in S_p couples the channels.
    p : float
        From 1 to 10.
    mu : float
        Positive. A larger μ keeps F closer to X. For t X, μ t^(p-2) gives t F.
    rtol : float
        The duality gap to reach, relative to the objective.
    normalization : {"symmetric", "none", "random_walk"}
        Under "random_walk", ‖F - X‖² is weighted by degree.

    Returns
    -------
    Solution

    See Also
    --------
    denoise, inpaint : The same problem, with the defaults that measured signals need.

    Examples
    --------
    >>> edge = gsp.Graph.from_edges([(0, 1)])
    >>> gsp.regularize(edge, [1, 0], p=2, mu=1).signal
    array([0.6667, 0.3333])
    >>> gsp.regularize(edge, [1, 0], p=1, mu=2).signal
    array([0.75, 0.25])
    """
    mu = check_number("mu", mu, above=0)
    return denoise(graph, x, p=p, mu=mu, coupled=True, rtol=rtol, normalization=normalization)


@ignoring_underflow
def denoise(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    mu: Mu | None = None,
    noise: Noise | None = None,
    loss: Loss | None = None,
    coupled: bool = False,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
    rng: Rng = 0,
) -> Solution:
    r"""Remove noise from a signal. p = 1 keeps its jumps, and p = 2 smooths them.

    .. math:: \min_f \; \sum_{\{i, j\}} w_{ij} |f_i - f_j|^p + \mu \|f - x\|^2

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
    p : float
        From 1 to 10.
    mu : float, (n,) signal, (channels,) array or "auto", optional
        A larger μ smooths less. By default, or with ``"auto"``, each channel gets the μ with the
        least squared error by Stein's estimate. That needs `noise`, and costs about twenty solves.
        With one μ for each node, make it proportional to 1/variance. A node with μ = 0 is filled
        in from its neighbours. If x is square, an array is read as one μ for each node.
    noise : float, (channels,) array or "estimate", optional
        The standard deviation of the noise. An estimate is only safe if the true signal is smooth:
        whatever is rough in it is taken for noise, and removed. A Series goes by x's columns.
    loss : {"squared", "huber"}, optional
        By default the loss is the square, but when μ is chosen, spikes are left out and filled in
        from their neighbours. A spike is a single value that stands out far more than the rest of
        the signal ever jumps. ``"squared"`` keeps every value. ``"huber"`` counts any misfit r
        beyond δ = 1.345 noise as 2δ|r| - δ², and estimates the noise if only `mu` is given.
    coupled : bool
        Measure a difference by its norm over the channels, so that they jump at the same edges.
        By default each channel is treated alone. Coupled channels whose noise differs are first
        scaled to the noise of the noisiest, and μ and the objective refer to those units.
    rtol : float
        The duality gap to reach, relative to the objective of each channel.
    normalization : {"none", "symmetric", "random_walk"}
        Under "symmetric" the smoothest signal is √degree, and not a constant.
    rng : int or Generator
        For the random probes by which μ is chosen.

    Returns
    -------
    Solution

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(i, i + 1) for i in range(5)])
    >>> gsp.denoise(path, [0.1, -0.1, 0, 3.1, 2.9, 3], p=1, mu=1).signal
    array([0.1667, 0.1667, 0.1667, 2.8333, 2.8333, 2.8333])
    >>> step = np.repeat([0.0, 1.0], 200)
    >>> noisy = step + np.random.default_rng(0).normal(0, 0.1, 400)
    >>> noisy[100] = 9
    >>> solution = gsp.denoise(gsp.graphs.path(400), noisy, p=1, noise=0.1)
    >>> np.flatnonzero(solution.spikes), bool(np.std(solution.signal - step) < 0.03)
    (array([100]), True)
    """
    return inpaint(
        graph,
        as_signal(graph, x),
        p=p,
        mu="auto" if mu is None else mu,
        noise=_by_column(x, noise),
        loss=loss,
        coupled=coupled,
        rtol=rtol,
        normalization=normalization,
        rng=rng,
    )


@ignoring_underflow
def inpaint(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    mu: Mu | None = None,
    noise: Noise | None = None,
    loss: Loss | None = None,
    coupled: bool = False,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
    rng: Rng = 0,
) -> Solution:
    r"""Fill the gaps in a signal, as smoothly as its known values allow.

    .. math:: \min_f \; \sum_{\{i, j\}} w_{ij} |f_i - f_j|^p + \mu \sum_{i\ known} (f_i - x_i)^2

    A small gap does not bound the filled values, so for p > 1 they must also have stopped moving.
    At p = 1 there may be many minimisers, and this is one of them. Parts of the graph attached
    by weights too small to affect the gap are solved again, at their own scale.

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
        NaN marks an unknown value, as does a node that a dict or table leaves out. The gaps may
        differ between channels. A value that no path joins to a known one stays NaN, and a warning
        names its node.
    p : float
        From 1 to 10.
    mu : float, (n,) signal, (channels,) array or "auto", optional
        Denoise the known values too, as `denoise` does. By default they are kept exact, unless
        `noise` is given.
    noise, loss, coupled, rtol, normalization, rng
        As for `denoise`.

    Returns
    -------
    Solution

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 3)])
    >>> gsp.inpaint(path, [3, np.nan, np.nan, 9], p=2).signal
    array([3., 5., 7., 9.])
    """
    noise = _by_column(x, noise)
    x = as_signal(graph, x, allow_nan=True)
    if mu is None and (noise is not None or loss == "huber"):
        mu = "auto"
    regularizer = Regularizer(graph, check_normalization(normalization), check_solver_p(p))
    rtol = check_number("rtol", rtol, above=0, most=1)
    is_huber = loss is not None and check_choice("loss", loss, get_args(Loss)) == "huber"
    is_chosen = isinstance(mu, str) and check_choice("mu", mu, ["auto"]) == "auto"
    channels = np.array(x.T, np.float64, order="C", ndmin=2)
    width = max(len(channels), 1) if coupled else 1  # the channels of one problem
    size = width * (_BYTES_PER_EDGE * graph.n_edges + _BYTES_PER_NODE * graph.n_nodes)
    check_memory(size, f"{width:,} coupled channels", "Use denoise, which treats each alone.")
    level = _checked_noise(noise, len(channels), is_chosen, is_huber)
    given = None if mu is None or is_chosen else _checked_mu(graph, mu, len(channels) // width)
    if not x.size:
        return Solution(x.copy(), 0.0, 0.0, given, 0, True)

    # μ is a factor for each problem, times one for each node. Infinity keeps the values exact.
    by_problem = np.ones(len(channels) // width)
    by_node: Array | float = 1.0
    if isinstance(given, np.ndarray) and len(given) == graph.n_nodes:
        channels[:, given == 0] = np.nan
        by_node = np.where(given > 0, given, given.max())  # any weight will do at an unknown value
    else:
        by_problem *= math.inf if given is None else given
    unreached = _unreached(graph, channels)

    rng = np.random.default_rng(rng)
    if level is None and (is_chosen or is_huber):
        level = _estimated_noise(regularizer, channels, rng)
        level = level if x.ndim == 2 else float(level[0])
    deviations = np.zeros(len(channels)) + (0 if level is None else level)
    spikes = None
    if is_chosen and loss is None:
        spikes = find_spikes(graph, channels, regularizer.normalization, deviations)
        channels[spikes] = np.nan
        spikes = spikes.T.reshape(x.shape)
    channels[unreached] = 0

    # Coupled channels share a μ, so they are scaled to the same noise.
    problem_noise = deviations.reshape(-1, width).max(axis=1)
    scales = np.ones(len(channels))
    np.divide(deviations, problem_noise.repeat(width), out=scales, where=deviations > 0)
    channels /= scales[:, None]
    problems = channels.reshape(-1, width, graph.n_nodes)
    threshold = _HUBER_THRESHOLD if is_huber else math.inf
    if is_chosen and problem_noise.any():
        by_problem = choose_mu(regularizer, problems, problem_noise, threshold, rng)
        given = by_problem if x.ndim == 2 and not coupled else float(by_problem[0])

    thresholds = threshold * np.where(problem_noise > 0, problem_noise, np.inf)
    outcomes = []
    for group in equal_rows(np.column_stack([by_problem, thresholds])):  # each can share work
        mu, threshold = by_problem[group[0]] * by_node, thresholds[group[0]]
        problems[group], found = regularizer.minimise_each(problems[group], mu, threshold, rtol)
        outcomes += found
    channels *= scales[:, None]  # which now hold the solutions
    signal = check_no_overflow("The solution", np.ascontiguousarray(channels.T, x.dtype))
    signal[unreached.T] = np.nan
    objective = sum(outcome.objective for outcome in outcomes)
    check_no_overflow("The objective", np.array(objective))
    gap = sum(outcome.gap for outcome in outcomes)
    n_iter = max(outcome.n_iter for outcome in outcomes)
    converged = _check_convergence(graph, outcomes, rtol)
    return Solution(
        signal.reshape(x.shape), objective, gap, given, n_iter, converged, level, spikes
    )


def _checked_mu(graph: Graph, mu: Any, n_problems: int) -> Array | float:
    """One positive number, one for each problem, or one for each node that may also be zero."""
    if np.isscalar(mu) or getattr(mu, "ndim", 1) == 0:
        return check_number("mu", mu, above=0)
    if isinstance(mu, np.ndarray | list | tuple) and len(mu) == n_problems != graph.n_nodes:
        return _positive_by_channel("mu", mu, n_problems)
    weights = as_signal(graph, mu, "mu").astype(np.float64)
    if weights.ndim != 1:
        raise ValueError(f"mu must be a number, or one for each node; got shape {weights.shape}.")
    if (weights < 0).any():
        raise ValueError(f"mu is negative at {node_index(graph).name(weights < 0)}.")
    return weights


def _by_column(x: Any, noise: Any) -> Any:
    """A Series or a dict of deviations goes to a DataFrame's columns by name, not by position."""
    if not (hasattr(x, "columns") and hasattr(noise, "keys")):
        return noise
    if absent := [name for name in x.columns if name not in noise]:
        raise ValueError(f"noise has no value for the columns {name_nodes(absent)} of x.")
    return [noise[name] for name in x.columns]


def _checked_noise(
    noise: Any, n_channels: int, is_chosen: bool, is_huber: bool
) -> Array | float | None:
    """The deviation that was given, or None if it is to be estimated or is not needed."""
    if noise is None and is_chosen:
        raise TypeError(
            "Give either mu or noise, the standard deviation of the noise. If the true signal is "
            'smooth, so that everything rough in x is noise, you can pass noise="estimate".'
        )
    if noise is not None and not (is_chosen or is_huber):
        raise TypeError('Give either mu or noise. Only loss="huber" can use both.')
    if isinstance(noise, str) and noise != "estimate":
        raise ValueError(f'noise must be a number, one for each channel, or "estimate": {noise!r}.')
    if noise is None or isinstance(noise, str):
        return None
    if np.ndim(noise):
        return _positive_by_channel("noise", noise, n_channels)
    return check_number("noise", noise, above=0)


def _positive_by_channel(name: str, values: Any, n_channels: int) -> Array:
    array = finite_array(name, values).astype(np.float64)
    if array.shape != (n_channels,):
        raise ValueError(
            f"x has {counted(n_channels, 'channel')}, but {name} has shape {array.shape}."
        )
    if (array <= 0).any():
        raise ValueError(f"{name} must be positive, but is not in channel {array.argmin()}.")
    return array


def _estimated_noise(regularizer: Regularizer, channels: Array, rng: np.random.Generator) -> Array:
    deviations = estimate_noise(regularizer.graph, channels, regularizer.normalization, rng)
    if not deviations.all():
        warn(
            f"Most values of x equal the mean of their neighbours{_in_channels(deviations == 0)}, "
            "so no noise was found there. If there is some, give its deviation as noise.",
            UserWarning,
        )
    return deviations


def _unreached(graph: Graph, channels: Array) -> Array:
    """Mark, with a warning, the values in components that hold no known one."""
    known = ~np.isnan(channels)
    if not known.any():
        raise ValueError("x has no known value: every entry is NaN, or has mu = 0.")
    if known.all():
        return ~known
    labels = component_labels(graph)
    rows, nodes = known.nonzero()
    reached = np.zeros((len(known), labels.max() + 1), bool)  # by channel and component
    reached[rows, labels[nodes]] = True
    unreached = (~reached).take(labels, axis=1)
    if unreached.any():
        warn(
            f"No known value reaches {node_index(graph).name(unreached.max(axis=0))}"
            f"{_in_channels(unreached.max(axis=1))}, so there is no result there. Give a value in "
            "each connected component.",
            UserWarning,
        )
    return unreached


def _in_channels(affected: Array) -> str:
    return "" if affected.all() else f" in channel {name_nodes(np.flatnonzero(affected).tolist())}"


def _check_convergence(graph: Graph, outcomes: list[Outcome], rtol: float) -> bool:
    """Whether every problem met the tolerance. If not, warn with the figure reached."""
    failed = [outcome for outcome in outcomes if not outcome.meets(rtol)]
    if not failed:
        return True
    shortfall = f"The relative duality gap is {max(each.relative_gap for each in failed):.1e}"
    unconverged = np.zeros(graph.n_nodes, bool)
    for outcome in failed:
        unconverged |= outcome.unconverged
    if unconverged.any():
        shortfall += f", and the solution has not settled at {node_index(graph).name(unconverged)}"
    warn(
        f"{shortfall}, which misses rtol={rtol:g}. Raise rtol, or narrow the range of the weights."
    )
    return False
