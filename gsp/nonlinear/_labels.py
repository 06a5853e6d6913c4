"""Classification from a few labels."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from gsp._limits import check_memory
from gsp._typing import Array, Normalization
from gsp.graphs import Graph, is_table, node_index, plain_ids
from gsp.nonlinear._regularize import inpaint


def propagate_labels(
    graph: Graph,
    labels: Mapping[Any, Hashable],
    *,
    p: float = 2,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
) -> Array:
    """Give every node a class, from the classes of a few.

    Each class's indicator is filled in by `inpaint`, and a node takes the class that is largest
    there. At p = 2 this is the harmonic method of Zhu, Ghahramani and Lafferty (2003).

    Parameters
    ----------
    graph : Graph
    labels : dict or Series
        The class of some nodes, by id. A class is any hashable value. None and NaN mean no label.
    p, rtol, normalization
        As for `inpaint`.

    Returns
    -------
    (n,) ndarray
        The classes, in row order. Labelled nodes keep theirs. A node that no path joins to a label
        gets None, in an array of objects, and a warning names it.

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 3)])
    >>> gsp.propagate_labels(path, {0: "left", 3: "right"}).tolist()
    ['left', 'left', 'right', 'right']
    """
    rows, given = _labelled_rows(graph, labels)
    number = {label: k for k, label in enumerate(dict.fromkeys(given))}
    n, k = graph.n_nodes, len(number)
    check_memory(48 * n * k, f"Scores for {k:,} classes", "For numeric values, use inpaint.")
    indicators = np.full((n, k), np.nan)
    indicators[rows] = np.array([number[label] for label in given])[:, None] == np.arange(k)
    scores = inpaint(graph, indicators, p=p, rtol=rtol, normalization=normalization).signal

    stranded, kinds = np.isnan(scores[:, 0]), {type(label) for label in number}
    if not stranded.any() and kinds in ({bool}, {int}, {float}, {str}):
        return np.array(list(number))[scores.argmax(axis=1)]
    return np.fromiter([*number, None], object)[np.where(stranded, k, scores.argmax(axis=1))]


def _labelled_rows(graph: Graph, labels: Any) -> tuple[Array, list[Hashable]]:
    if is_table(labels) and labels.ndim == 1:
        labels = labels.dropna()
    elif not isinstance(labels, Mapping):
        raise TypeError(
            f"labels must be a dict or Series of classes by node id, got {type(labels).__name__}."
        )
    pairs = [
        (node, label) for node, label in labels.items() if label is not None and label == label
    ]
    if not pairs:
        raise ValueError("labels is empty. Give the class of at least one node.")
    nodes, given = zip(*pairs, strict=True)
    rows = node_index(graph).rows(nodes, "labels")
    if (repeated := np.bincount(rows) > 1).any():
        raise ValueError(f"labels has more than one class for {node_index(graph).name(repeated)}.")
    return rows, plain_ids(given)
