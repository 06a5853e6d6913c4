"""Denoising and inpainting: the minimisers of S_p(F) + μ‖F - X‖².

The three functions solve one problem. An unknown value has no term in the second sum, and a value
that is kept exact has an infinite weight there.
"""

import math
from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from gsp._util.checks import check_choice, check_number, ignoring_underflow
from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array, Normalization, Rng, Signal
from gsp.calculus import check_normalization, check_solver_p
from gsp.graphs import Graph, as_signal, component_labels, name_nodes, node_index
from gsp.regularization._discrepancy import match_noise
from gsp.regularization._noise_level import estimate_noise
from gsp.regularization._regularizer import Regularizer
from gsp.regularization._risk import least_risk
from gsp.regularization._solution import Solution, assemble

Mu: TypeAlias = float | Literal["auto"] | Signal
Loss: TypeAlias = Literal["squared", "huber"]

THRESHOLD = 1.345

# What Newton's method holds at once, for each channel.
_BYTES_PER_EDGE = 80
_BYTES_PER_NODE = 200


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
    return denoise(
        graph, x, p=p, mu=_check_mu(mu), coupled=True, rtol=rtol, normalization=normalization
    )


@ignoring_underflow
def denoise(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    mu: Mu | None = None,
    noise: float | None = None,
    loss: Loss = "squared",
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
    mu : "auto", float or (n,) signal
        A larger μ smooths less. ``"auto"`` chooses one μ for all channels, for the least squared
        error by Stein's estimate, in about twenty solutions. With one μ for each node, make it
        proportional to 1/variance. A node with μ = 0 is filled in from its neighbours.
    noise : float, optional
        The standard deviation of the noise, for ``mu="auto"`` and Huber's loss. By default it is
        estimated, and what is rough in the signal itself may then be taken for noise.

        Given without `mu`, under the squared loss, it makes the root mean square of f - x equal to
        `noise`, to 0.1 %. That smooths too much: prefer ``mu="auto"``. If x varies by less than
        `noise`, the result is flat, with μ = 0 and a warning.
    loss : {"squared", "huber"}
        For spikes, Huber's loss counts a misfit r beyond δ = 1.345 noise as 2δ|r| - δ², not r².
    coupled : bool
        Measure a difference by its norm over the channels, so that they jump at the same edges.
        By default each channel is treated alone.
    rtol : float
        The duality gap to reach, relative to the objective of each channel.
    normalization : {"none", "symmetric", "random_walk"}
        Under "symmetric" the smoothest signal is √degree, and not a constant.
    rng : int or Generator
        For the probes of ``mu="auto"``.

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
    >>> solution = gsp.denoise(gsp.graphs.path(400), noisy, p=1, mu="auto")
    >>> round(solution.noise, 1), bool(np.std(solution.signal - step) < 0.03)
    (0.1, True)
    """
    x = as_signal(graph, x)
    if mu is None and noise is None:
        raise TypeError('Give either mu or noise. To have both chosen, pass mu="auto".')
    regularizer = _regularizer(graph, p, normalization)
    rtol = _check_rtol(rtol)
    if mu is None and loss == "squared":
        noise = check_number("noise", noise, above=0)
        mu, outcomes = match_noise(regularizer, _groups(graph, x, coupled), noise, rtol)
        return assemble(graph, x, outcomes, mu, rtol, noise)
    return _restore(regularizer, x, "auto" if mu is None else mu, noise, loss, coupled, rtol, rng)


@ignoring_underflow
def inpaint(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    mu: Mu | None = None,
    noise: float | None = None,
    loss: Loss = "squared",
    coupled: bool = False,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
    rng: Rng = 0,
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
    mu : "auto", float or (n,) signal, optional
        Denoise the known values too, as `denoise` does. By default they are kept exact, unless
        `noise` or `loss` is given, and μ is then ``"auto"``.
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
    x = as_signal(graph, x, allow_nan=True)
    regularizer = _regularizer(graph, p, normalization)
    rtol = _check_rtol(rtol)
    if mu is None and (noise is not None or loss != "squared"):
        mu = "auto"
    return _restore(regularizer, x, mu, noise, loss, coupled, rtol, rng)


def _restore(
    regularizer: Regularizer,
    x: Array,
    mu: Mu | None,
    noise: float | None,
    loss: Loss,
    coupled: bool,
    rtol: float,
    rng: Rng,
) -> Solution:
    """Choose what was left open, and solve. Without mu the known values are kept exact."""
    graph = regularizer.graph
    is_huber = check_choice("loss", loss, get_args(Loss)) == "huber"
    is_auto = isinstance(mu, str) and check_choice("mu", mu, ["auto"]) == "auto"
    if noise is not None:
        if not (is_auto or is_huber):
            raise TypeError('Give either mu or noise, unless mu="auto" or loss="huber".')
        noise = check_number("noise", noise, above=0)
    given = None if mu is None or is_auto else _checked_weights(graph, mu)
    if isinstance(given, np.ndarray):
        x = np.where(given == 0, np.nan, x.T).T
    if x.size and np.isnan(x).all():
        raise ValueError("x has no known value: every entry is NaN, or has mu = 0.")
    stranded = _stranded(graph, x)
    groups = _groups(graph, np.where(stranded, 0, x), coupled)

    if x.size and (is_auto or is_huber):
        rng = np.random.default_rng(rng)
        if noise is None:
            channels = np.column_stack([x]).T.astype(np.float64)
            noise = estimate_noise(graph, channels, regularizer.normalization, rng)
        if noise == 0:
            warn(
                "Most values of x equal the mean of their neighbours, so no noise was found to "
                "choose mu or Huber's threshold by. Give noise.",
                UserWarning,
            )
        else:
            if is_huber:
                regularizer = replace(regularizer, threshold=THRESHOLD * noise)
            if is_auto:
                given = least_risk(regularizer, groups, noise, rng)

    outcomes = regularizer.minimise_each(groups, _positive(given), rtol)
    solution = assemble(graph, x, outcomes, given, rtol, noise)
    solution.signal[stranded] = np.nan
    return solution


def _checked_weights(graph: Graph, mu: Any) -> Array | float:
    """One positive number, or one for each node that is at least zero."""
    if np.isscalar(mu) or getattr(mu, "ndim", 1) == 0:
        return _check_mu(mu)
    weights = as_signal(graph, mu, "mu").astype(np.float64)
    if weights.ndim != 1:
        raise ValueError(f"mu must be a number, or one for each node; got shape {weights.shape}.")
    if (weights < 0).any():
        raise ValueError(f"mu is negative at {node_index(graph).name(weights < 0)}.")
    return weights


def _positive(mu: Array | float | None) -> Array | float:
    """μ as the solver takes it. Where it was zero the value is unknown, and any weight will do."""
    if isinstance(mu, np.ndarray):
        return np.where(mu > 0, mu, mu.max(initial=0))
    return math.inf if mu is None else mu


def _stranded(graph: Graph, x: Array) -> Array:
    """Mark, with a warning, the values in components that hold no known one."""
    known = ~np.isnan(np.column_stack([x]))
    if known.all():
        return np.zeros(x.shape, bool)
    labels = component_labels(graph)
    rows, channels = known.nonzero()
    reached = np.zeros((labels.max() + 1, known.shape[1]), bool)  # by component and channel
    reached[labels[rows], channels] = True
    stranded = (~reached).take(labels, axis=0)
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
