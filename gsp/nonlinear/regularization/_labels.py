"""Classification from a few labels: inpaint each class's indicator, and take the largest."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from gsp._checks import ignoring_underflow
from gsp._limits import check_memory, warn
from gsp._typing import Array, Node, Normalization
from gsp.graphs import Graph, counted, is_missing, is_table, labelled, node_index, plain_ids
from gsp.nonlinear.regularization._denoising import inpaint

_BYTES_PER_SCORE = 48  # inpaint holds about six copies of its signal


@ignoring_underflow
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
    labels : dict, Series, DataArray or (n,) masked array
        The class of some nodes: by id, or for a masked array by row. A class is any hashable value.
        None, NaN, ``pd.NA`` and masked entries mean no label. -1 is a class like any other, with a
        warning where it seems to stand for no label.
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
    _warn_of_minus_one(graph, given)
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
    """The rows that have a label, and their classes."""
    nodes, values = _nodes_and_values(graph, labels)
    entries = zip(nodes, plain_ids(values), strict=True)
    pairs = [(node, label) for node, label in entries if _is_label(label)]
    if not pairs:
        raise ValueError("labels is empty. Give the class of at least one node.")
    rows = node_index(graph).rows([node for node, _ in pairs], "labels")
    repeated = np.bincount(rows) > 1
    if repeated.any():
        raise ValueError(f"labels has more than one class for {node_index(graph).name(repeated)}.")
    return rows, [label for _, label in pairs]


def _nodes_and_values(graph: Graph, labels: Any) -> tuple[Iterable[Node], Iterable[Any]]:
    if isinstance(labels, Mapping):
        return labels.keys(), labels.values()
    values = labelled(labels)
    if is_table(values) and values.ndim == 1:
        return values.index, values
    # A plain array cannot say which nodes have no label. A DataArray without ids has become one.
    can_have_gaps = np.ma.isMaskedArray(values) or values is not labels
    if not can_have_gaps or values.ndim != 1:
        raise TypeError(
            "labels must be a dict or Series of classes by node id, or a one-dimensional DataArray "
            f"or masked array, got {type(labels).__name__}."
        )
    if len(values) != graph.n_nodes:
        raise ValueError(
            f"labels has no node ids, so it needs an entry for each of the {graph.n_nodes:,} "
            f"nodes, but it has {len(labels):,}."
        )
    return graph.nodes, values


def _is_label(value: Any) -> bool:
    return value is not np.ma.masked and not is_missing(value)


def _warn_of_minus_one(graph: Graph, given: list[Hashable]) -> None:
    """Many libraries write -1 for no label, but ±1 is also a common pair of classes."""
    counts = Counter(given)
    leaves_nothing_to_do = len(given) == graph.n_nodes
    outnumbers_class_numbers = counts[0] and 2 * counts[-1] > len(given)
    if counts[-1] and (leaves_nothing_to_do or outnumbers_class_numbers):
        warn(
            f"labels gives the class -1 to {counted(counts[-1], 'node')}. If that means no label, "
            "leave those nodes out, as labels[labels != -1] does for a Series.",
            UserWarning,
        )
