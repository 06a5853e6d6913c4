"""Classification from a few labels: inpaint each class's indicator, and take the largest."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from gsp._limits import check_memory
from gsp._typing import Array, Normalization
from gsp.graphs import Graph, is_table, node_index, plain_ids
from gsp.nonlinear.regularization._denoising import inpaint

_BYTES_PER_SCORE = 48  # inpaint holds about six copies of its signal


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
    classes = list(dict.fromkeys(given))
    n, k = graph.n_nodes, len(classes)
    size = _BYTES_PER_SCORE * n * k
    check_memory(size, f"Scores for {k:,} classes", "For numeric values, use inpaint.")
    column_of = {label: column for column, label in enumerate(classes)}
    indicators = np.full((n, k), np.nan)
    indicators[rows] = 0
    indicators[rows, [column_of[label] for label in given]] = 1
    scores = inpaint(graph, indicators, p=p, rtol=rtol, normalization=normalization).signal

    winners = scores.argmax(axis=1)
    stranded = np.isnan(scores[:, 0])
    has_one_plain_type = {type(label) for label in classes} in ({bool}, {int}, {float}, {str})
    if has_one_plain_type and not stranded.any():
        return np.array(classes)[winners]
    winners[stranded] = k
    return np.fromiter([*classes, None], object)[winners]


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
    repeated = np.bincount(rows) > 1
    if repeated.any():
        raise ValueError(f"labels has more than one class for {node_index(graph).name(repeated)}.")
    return rows, plain_ids(given)
