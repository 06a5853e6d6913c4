"""How a model trained, and how it weighs its neighbours."""

import re
from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gsp._util.checks import real_array
from gsp.graphs import Graph, neighbour_counts
from gsp.plot._style import BLUE, GREEN, GREY, chart, legend, palette, second_axis
from gsp.propagation import MessageWeights, aggregation_entropy

# The names of scores for which higher is better.
_RISING = re.compile(r"accuracy|auc\b|\bf1\b|score", re.IGNORECASE)


def history(history: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the losses by epoch, and the validation score on a second axis with its best marked.

    Parameters
    ----------
    history : FitResult, or dict of sequences
        Series whose name ends in "loss" go on the left axis, and the others on the right.
    ax : Axes, optional

    Returns
    -------
    Axes
        That of the losses.

    Examples
    --------
    >>> ax = gsp.plot.history({"train_loss": [2, 1, 0.5], "validation_accuracy": [0.4, 0.8, 0.7]})
    """
    kept, history = getattr(history, "best_epoch", None), getattr(history, "history", history)
    if not isinstance(history, Mapping) or not history:
        raise TypeError("history must be the result of gsp.torch.fit, or a dict of sequences.")
    series = {
        _spelled(name): real_array(f"history[{name!r}]", row) for name, row in history.items()
    }
    losses = {name: values for name, values in series.items() if name.endswith("loss")}
    scores = {name: values for name, values in series.items() if name not in losses}

    ax = chart(ax, "epoch", "loss")
    ax.locator_params("x", integer=True)
    top, entries = ax, []
    for (name, values), colour in zip(losses.items(), palette(len(losses)), strict=True):
        entries.append((ax.plot(values, color=colour)[0], name))
    if scores:
        top = second_axis(ax, ", ".join(scores), GREEN)
    for (name, values), dashes in zip(scores.items(), cycle(["-", "--", ":"])):
        [curve] = top.plot(values, dashes, color=GREEN)
        if np.isfinite(values).any():
            peak = np.nanargmax(values) if _RISING.search(name) else np.nanargmin(values)
            best = peak if kept is None else kept  # among ties, the model's own choice
            top.plot(best, values[best], "o", color=GREEN, markeredgecolor="white", ms=8)
            # A run that was judged by another score need not have kept this one's best.
            word = "best" if values[best] == values[peak] else "kept"
            name = f"{name} ({word} {values[best]:.3g})"
        entries.append((curve, name))
    legend(top, entries, loc="center right", framealpha=0.7)
    return ax


def _spelled(name: object) -> str:
    words = str(name).replace("_", " ")
    return re.sub(r"(?<= )(mae|roc auc|f1)\b", lambda score: score[0].upper(), words)


def entropy(graph: Graph, weights: MessageWeights, *, ax: Axes | None = None) -> Axes:
    """Plot a histogram of how evenly the nodes weigh their neighbours.

    It shows `gsp.aggregation_entropy`, and in grey its limit log N_i, for equal weights. Nodes with
    fewer than two neighbours have no choice, and are left out.

    Parameters
    ----------
    graph : Graph
    weights : MessageWeights
        From `gsp.message_weights`, at a signal or at a hidden state of a trained pGNN.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> karate = gsp.datasets.load("karate").graph
    >>> weights = gsp.message_weights(karate, np.sin(np.arange(34)), p=1, mu=0.1)
    >>> ax = gsp.plot.entropy(karate, weights)
    """
    actual, counts = aggregation_entropy(graph, weights), neighbour_counts(graph)
    actual, uniform = actual[counts > 1], np.log(counts[counts > 1])

    ax = chart(ax, "entropy of a node's aggregation weights (nats)", "nodes")
    bins, bars = np.linspace(0, 1.02 * uniform.max(initial=1), 31), []
    for values, colour, name in [(uniform, GREY, "equal weights"), (actual, BLUE, "these weights")]:
        bar = ax.stairs(np.histogram(values, bins)[0], bins, fill=True, color=colour, alpha=0.6)
        bars.append((bar, f"{name} (mean {values.mean():.2f})" if values.size else name))
    legend(ax, bars, loc="upper right")
    return ax
