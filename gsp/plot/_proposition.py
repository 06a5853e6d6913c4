"""Proposition 1: which nodes are low-pass, and how well it predicts them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from gsp._util.typing import Array, Node, Signal
from gsp.graphs import Graph
from gsp.plot._canvas import Canvas
from gsp.plot._on_graph import in_graph_order, signal
from gsp.plot._spectra import response
from gsp.plot._style import BLUE, GREY, INK, MIST, MOST_VECTORS, ORANGE, chart, legend, panels
from gsp.propagation import Regimes, Verification

_PALE_BLUE, _PALE_ORANGE, _RED = "#8fc1ec", "#f5c48f", "#d1203a"
_MOST_CURVES = 300


def regimes(
    graph: Graph,
    regimes: Regimes | Verification,
    *,
    ax: Axes | None = None,
    coords: Signal | None = None,
    names: bool | Iterable[Node] = False,
) -> Axes:
    """Draw each node's regime: blue for low-pass, and orange for low-high-pass.

    A node is pale if Proposition 1 predicted the other regime, which it may do on one side.

    Parameters
    ----------
    graph : Graph
    regimes : Regimes or Verification
        From `gsp.filter_regimes`, `gsp.verify_proposition1`, or a trained ``PGNN.regimes``.
    ax, coords, names
        As for `signal`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> karate = gsp.datasets.load("karate").graph
    >>> found = gsp.filter_regimes(karate, 0.1 * np.sin(np.arange(34)), p=1.5, mu=0.1)
    >>> ax = gsp.plot.regimes(karate, found)
    """
    found, low_pass = _verdicts(regimes)
    verdicts = in_graph_order(graph, regimes, np.c_[low_pass, found.predicted], "regimes")
    canvas = Canvas(graph, coords, ax)
    canvas.draw_edges()
    canvas.draw_classes(_groups(*verdicts.T), None)
    canvas.draw_names(names)
    return canvas.ax


def node_responses(regimes: Regimes | Verification, *, ax: Axes | None = None) -> Axes:
    """Plot each node's gain g_i(λ) over the frequencies that the signal has.

    The low-pass ones stay above zero. The axis ends at the band's end Λ, or sooner if nearly all
    nodes have no frequency so high. Beyond 300 nodes, 300 are drawn, evenly spread over the order
    of their cut-offs.

    Parameters
    ----------
    regimes : Regimes or Verification
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> karate = gsp.datasets.load("karate").graph
    >>> found = gsp.filter_regimes(karate, 0.1 * np.sin(np.arange(34)), p=1.5, mu=0.1)
    >>> ax = gsp.plot.node_responses(found)
    """
    found, low_pass = _verdicts(regimes)
    n = len(low_pass)
    # A wave on a node's edges has a frequency of at most about twice its cut-off.
    highest = 2 * np.quantile(found.cutoff, 0.95) if n else 0
    if isinstance(regimes, Verification):
        highest = min(highest, regimes.largest_frequency)
    band = np.array([0, min(highest or found.band, found.band)])
    ranks = np.linspace(0, n - 1, min(n, _MOST_CURVES)).round().astype(int)
    shown = np.argsort(found.cutoff)[ranks]
    gains = found.response(band)[shown]  # each response is a straight line

    ax = chart(ax, "frozen eigenvalue λ", "gain of each node")
    look: dict[str, Any] = {"alpha": np.clip(40 / (len(shown) + 1), 0.3, 0.8), "linewidth": 1}
    entries = []
    for mask, colour, name in _groups(low_pass, low_pass):
        ends = gains[mask[shown]]
        segments = np.stack(np.broadcast_arrays(band, ends), axis=-1)
        ax.add_collection(LineCollection(list(segments), color=colour, **look))
        entries.append((Line2D([], [], color=colour), name))
    ax.axhline(0, color=INK, linewidth=0.8)
    # A few steep lines must not flatten the rest.
    ax.set(xlim=band, ylim=(min(-0.3, 1.2 * np.percentile([0, *gains[:, 1]], 15)), 1.1))
    legend(ax, entries, loc="lower left")
    return ax


def verification(verification: Verification, *, ax: Axes | None = None) -> Axes:
    """Plot each node's measured cut-off against the one that Proposition 1 predicts.

    The dashed lines are the threshold Λ: a node is low-pass above it, and predicted so to its
    right. The theorem keeps every node out of the shaded side of the diagonal. Nodes that it does
    not cover are left out, and any that contradict it are crossed in red.

    Parameters
    ----------
    verification : Verification
        From `gsp.verify_proposition1`.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> karate = gsp.datasets.load("karate").graph
    >>> check = gsp.verify_proposition1(karate, 0.1 * np.sin(np.arange(34)), p=1.5, mu=0.1)
    >>> ax = gsp.plot.verification(check)
    """
    if not isinstance(verification, Verification):
        raise TypeError("verification must be the result of gsp.verify_proposition1.")
    p, band, covered = verification.regimes.p, verification.regimes.band, verification.applies
    cutoffs = np.array([verification.predicted_cutoff, verification.measured_cutoff])[:, covered]
    positive = np.append(cutoffs[(cutoffs > 0) & np.isfinite(cutoffs)], band)
    ends = np.array([positive.min() / 1.6, positive.max() * 1.6])
    points = np.clip(cutoffs, *ends)  # a faulty step may give cut-offs that have no logarithm

    ax = chart(ax, "predicted cut-off ‖∇x(i)‖ᵖ⁻²", "measured cut-off")
    ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    ax.grid(False)
    if ends[1] < 300 * ends[0]:  # too short a range for powers of ten
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
    ax.tick_params(which="minor", labelbottom=False, labelleft=False)
    entries: list[tuple[Any, str]] = []
    size = np.clip(2000 / (covered.sum() + 30), 3, 32)
    look = {"s": size, "linewidths": 0, "zorder": 3, "rasterized": covered.sum() > MOST_VECTORS}
    groups = _groups(verification.measured[covered], verification.predicted[covered])
    for mask, colour, name in groups:
        ax.scatter(*points[:, mask], color=colour, **look)
        entries.append((Line2D([], [], color=colour, marker="o", ls=""), name))
    if (broken := verification.violations[covered]).any():
        crosses = ax.scatter(*points[:, broken], marker="x", color=_RED, zorder=4)
        entries.append((crosses, f"against the theorem ({broken.sum():,})"))

    ax.plot(ends, ends, color=GREY, linewidth=1)
    ax.axvline(band, color=INK, linestyle="--", linewidth=0.8)
    entries.append((ax.axhline(band, color=INK, ls="--", lw=0.8), f"threshold Λ = {band:.3g}"))
    if p != 2:
        shade = ax.fill_between(ends, ends, ends[int(p > 2)], color=MIST, alpha=0.6, linewidth=0)
        entries.append((shade, "ruled out by the theorem"))
    title = "one regime is predicted for all" if verification.is_empty else None
    corner = "lower right" if p <= 2 else "upper left"
    legend(ax, entries, loc=corner, fontsize="x-small", title=title, title_fontsize="x-small")
    return ax


def smoothing(
    graph: Graph, check: Verification, *, ax: Axes | None = None, coords: Signal | None = None
) -> Axes:
    """Draw what a model's ``verify`` found: its response, Proposition 1, and where it smooths.

    Parameters
    ----------
    graph : Graph
    check : Verification
        From ``verify``. One from `gsp.verify_proposition1` shows each node's response in a step.
    ax : Axes, optional
        The space to fill. The three panels are its ``child_axes``.
    coords : (n, 2) signal, optional
        As for `signal`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> karate = gsp.datasets.load("karate").graph
    >>> check = gsp.verify_proposition1(karate, 0.1 * np.sin(np.arange(34)), p=1.5, mu=0.1)
    >>> ax = gsp.plot.smoothing(karate, check)
    """
    if not isinstance(check, Verification):
        raise TypeError("check must be the result of a model's verify, or of verify_proposition1.")
    frame, (left, middle, right) = panels(ax, 3, 3, (5, 4), margin=0.15, gap=0.06)
    if check.response is None:
        node_responses(check, ax=left).set_title("The response of each node in a step")
    else:
        curves = {"this model": check.response}
        if check.untrained and check.untrained.response:
            curves["untrained"] = check.untrained.response
        response(curves, ax=left).set_title("The measured response")
    shares = np.where(check.applies, check.neighbour_share, np.nan)
    signal(graph, in_graph_order(graph, check, shares, "check"), ax=right, coords=coords, label=" ")
    right.set_title("Smoothing: the neighbours' weight in a step")
    verification(check, ax=middle).set_title("Proposition 1")
    return frame


def _verdicts(result: Regimes | Verification) -> tuple[Regimes, Array]:
    if isinstance(result, Verification):
        return result.regimes, result.measured
    if not isinstance(result, Regimes):
        raise TypeError("regimes must come from gsp.filter_regimes or gsp.verify_proposition1.")
    return result, result.low_pass


def _groups(low_pass: Array, predicted: Array) -> list[tuple[Array, str, str]]:
    """The (mask, colour, name) of each kind of node that occurs."""
    kinds = [
        (low_pass & predicted, BLUE, "low-pass"),
        (low_pass & ~predicted, _PALE_BLUE, "low-pass, not predicted"),
        (~low_pass & ~predicted, ORANGE, "low-high-pass"),
        (~low_pass & predicted, _PALE_ORANGE, "low-high-pass, not predicted"),
    ]
    return [
        (mask, colour, f"{name} ({mask.sum():,})") for mask, colour, name in kinds if mask.any()
    ]
