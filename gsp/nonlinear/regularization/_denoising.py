"""Denoising and inpainting: the minimisers of S_p(F) + μ‖F - X‖².

The three functions solve one problem. An unknown value has no term in the second sum, and a value
that is kept exact has an infinite weight there.
"""

import math
from dataclasses import dataclass

import numpy as np

from gsp._checks import check_no_overflow, check_number
from gsp._limits import check_memory, warn
from gsp._typing import Array, Normalization, Signal
from gsp.calculus import check_normalization
from gsp.graphs import Graph, as_signal, component_labels, name_nodes, node_index
from gsp.nonlinear._edges import check_solver_p
from gsp.nonlinear.regularization._discrepancy import match_noise
from gsp.nonlinear.regularization._regularizer import Outcome, Regularizer

# What Newton's method holds at once, for each channel.
_BYTES_PER_EDGE = 80
_BYTES_PER_NODE = 200


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A regularised signal, with the proof of how near it is to the best one.

    Attributes
    ----------
    signal : ndarray of the shape of x
    objective : float
        S_p(F) + μ‖F - X‖², summed over channels if they were treated alone. Like `gap`, it refers
        to the float64 signal, before any rounding to float32.
    gap : float
        The duality gap: no signal has an objective below ``objective - gap``. If every value is
        known, F is also within √(gap / μ) of the minimiser, in the norm of the second term.
    mu : float or None
        The μ that was given or chosen. None if the known values were kept exact.
    n_iter : int
        The Newton steps, or at p = 1 perhaps the sweeps over the edges, of the slowest channel,
        summed over the scales of weight that were solved one after another.
    converged : bool
        Whether every channel met the tolerance, also at nodes too weakly attached for the gap to
        see. If not, there was a `ConvergenceWarning`, which names any node in doubt.
    """

    signal: Array
    objective: float
    gap: float
    mu: float | None
    n_iter: int
    converged: bool

    def __repr__(self) -> str:
        return (
            f"Solution(shape {self.signal.shape}, objective {self.objective:.6g}, "
            f"gap {self.gap:.1e}{'' if self.converged else ', not converged'})"
        )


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
    return denoise(
        graph, x, p=p, mu=_check_mu(mu), coupled=True, rtol=rtol, normalization=normalization
    )


def denoise(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    mu: float | None = None,
    noise: float | None = None,
    coupled: bool = False,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
) -> Solution:
    r"""Remove noise from a signal. p = 1 keeps its jumps, and p = 2 smooths them.

    .. math:: \min_f \; \sum_{\{i, j\}} w_{ij} |f_i - f_j|^p + \mu \|f - x\|^2

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
    p : float
        From 1 to 10.
    mu : float, optional
        Positive. A larger μ smooths less. Give this or `noise`.
    noise : float, optional
        The standard deviation of the noise. One μ is then chosen for all channels, so that the
        root mean square of f - x is `noise`, to 0.1 %. If x varies by less than that, the result
        is flat, with μ = 0 and a warning.
    coupled : bool
        Measure a difference by its norm over the channels, so that they jump at the same edges.
        By default each channel is treated alone.
    rtol : float
        The duality gap to reach, relative to the objective of each channel.
    normalization : {"none", "symmetric", "random_walk"}
        Under "symmetric" the smoothest signal is √degree, and not a constant.

    Returns
    -------
    Solution

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(i, i + 1) for i in range(5)])
    >>> gsp.denoise(path, [0.1, -0.1, 0, 3.1, 2.9, 3], p=1, mu=1).signal
    array([0.1667, 0.1667, 0.1667, 2.8333, 2.8333, 2.8333])
    """
    x = as_signal(graph, x)
    if (mu is None) == (noise is None):
        raise TypeError("Give either mu or noise, the standard deviation of the noise.")
    regularizer = _regularizer(graph, p, normalization)
    rtol = _check_rtol(rtol)
    groups = _groups(graph, x, coupled)
    if mu is None:
        noise = check_number("noise", noise, above=0)
        mu, outcomes = match_noise(regularizer, groups, noise, rtol)
    else:
        mu = _check_mu(mu)
        outcomes = regularizer.minimise_each(groups, mu, rtol)
    return _solution(graph, x, outcomes, mu, rtol)


def inpaint(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    mu: float | None = None,
    coupled: bool = False,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
) -> Solution:
    r"""Fill the gaps in a signal, as smoothly as its known values allow.

    .. math:: \min_f \; \sum_{\{i, j\}} w_{ij} |f_i - f_j|^p + \mu \sum_{i\ known} (f_i - x_i)^2

    A small gap does not bound the filled values, so for p > 1 they must also have stopped moving.
    At p = 1 there may be many minimisers, and this is one of them. Parts of the graph that hang on
    by weights too small for the gap to see are solved again, at their own scale.

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
        NaN marks an unknown value, as does a node that a dict or table leaves out. The gaps may
        differ between channels. A value that no path joins to a known one stays NaN, and a warning
        names its node.
    p : float
        From 1 to 10.
    mu : float, optional
        Denoise the known values too, with this weight. By default they are kept exact.
    coupled, rtol, normalization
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
    x = as_signal(graph, x, allow_nan=True)
    regularizer = _regularizer(graph, p, normalization)
    rtol = _check_rtol(rtol)
    mu = None if mu is None else _check_mu(mu)
    if x.size and np.isnan(x).all():
        raise ValueError("x has no known value: every entry is NaN.")
    stranded = _stranded(graph, x)
    groups = _groups(graph, np.where(stranded, 0, x), coupled)
    outcomes = regularizer.minimise_each(groups, math.inf if mu is None else mu, rtol)
    solution = _solution(graph, x, outcomes, mu, rtol)
    solution.signal[stranded] = np.nan
    return solution


def _stranded(graph: Graph, x: Array) -> Array:
    """Mark, with a warning, the values in components that hold no known one."""
    labels = component_labels(graph)
    known = ~np.isnan(np.column_stack([x]))
    rows, channels = known.nonzero()
    reached = np.zeros(known.shape, bool)  # by component and channel
    reached[labels[rows], channels] = True
    stranded = ~reached[labels]
    if stranded.any():
        affected = np.flatnonzero(stranded.any(axis=0)).tolist()
        where = "" if len(affected) == known.shape[1] else f" in channel {name_nodes(affected)}"
        warn(
            f"No known value reaches {node_index(graph).name(stranded.max(axis=1))}{where}, so "
            "there is no result there. Give a value in each connected component.",
            UserWarning,
        )
    return stranded.reshape(x.shape)


def _check_mu(mu: float) -> float:
    return check_number("mu", mu, above=0)


def _check_rtol(rtol: float) -> float:
    return check_number("rtol", rtol, above=0, most=1)


def _regularizer(graph: Graph, p: float, normalization: Normalization) -> Regularizer:
    p = check_solver_p(p)
    return Regularizer(graph, check_normalization(normalization), p)


def _groups(graph: Graph, x: Array, coupled: bool) -> Array:
    """The independent problems, in an array of shape (problems, channels, nodes)."""
    if not x.size:
        return np.empty((0, 1, len(x)))
    channels = math.prod(x.shape[1:]) if coupled else 1
    size = channels * (_BYTES_PER_EDGE * graph.n_edges + _BYTES_PER_NODE * len(x))
    check_memory(size, f"{channels:,} coupled channels", "Use denoise, which treats each alone.")
    rows = np.ascontiguousarray(np.column_stack([x]).T, np.float64)
    return rows[None] if coupled else rows[:, None]


def _solution(
    graph: Graph, x: Array, outcomes: list[Outcome], mu: float | None, rtol: float
) -> Solution:
    """Put the channels together again, and own up to any that fell short."""
    failed = [outcome for outcome in outcomes if not outcome.meets(rtol)]
    if failed:
        _warn_of_shortfall(graph, failed, rtol)
    rows = np.reshape([outcome.signal for outcome in outcomes], x.shape[::-1])
    signal = check_no_overflow("The solution", rows.T.astype(x.dtype, order="C"))
    objective = sum((outcome.objective for outcome in outcomes), 0.0)
    check_no_overflow("The objective", np.array(objective))
    gap = sum((outcome.gap for outcome in outcomes), 0.0)
    n_iter = max((outcome.n_iter for outcome in outcomes), default=0)
    return Solution(signal, objective, gap, mu, n_iter, not failed)


def _warn_of_shortfall(graph: Graph, failed: list[Outcome], rtol: float) -> None:
    relative_gap = max(outcome.relative_gap for outcome in failed)
    shortfall = f"The relative duality gap is {relative_gap:.1e}"
    doubtful = [outcome.doubtful for outcome in failed if outcome.doubtful is not None]
    if doubtful:
        nodes = node_index(graph).name(np.any(doubtful, axis=0))
        shortfall += f", and the solution has not settled at {nodes}"
    warn(
        f"{shortfall}, which misses rtol={rtol:g}. Raise rtol, or narrow the range of the weights."
    )
