"""Score each class at each node, and take the largest."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from gsp._util.checks import check_choice, check_number, ignoring_underflow
from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array, Node, Normalization
from gsp.clustering._labels._collapse import collapsed_class
from gsp.clustering._labels._poisson import poisson_scores
from gsp.clustering._labels._shares import assign_by_quota, whole_quotas
from gsp.graphs import (
    Graph,
    component_labels,
    counted,
    is_missing,
    is_table,
    labelled,
    name_nodes,
    node_index,
    plain_ids,
)
from gsp.regularization import inpaint

Method: TypeAlias = Literal["harmonic", "poisson"]

_BYTES_PER_SCORE = 48  # inpaint holds about six copies of its signal
_SHARE_TOLERANCE = 0.01  # of the nodes, by which a class may miss its share without a warning


@ignoring_underflow
def propagate_labels(
    graph: Graph,
    labels: Mapping[Any, Hashable],
    *,
    method: Method = "harmonic",
    shares: Mapping[Any, float] | None = None,
    p: float = 2,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
) -> Array:
    r"""Give every node a class, from the classes of a few.

    Each class gets a score u at each node, and a node takes the class whose score is largest.

    ``"harmonic"`` fills in the class's indicator y by `inpaint`: at p = 2 the method of Zhu,
    Ghahramani and Lafferty (2003). With few labels it can give nearly every node the same class,
    and a warning then says so. ``"poisson"`` (Calder, Cook, Thorpe and Slepčev, 2020) works from
    one label a class. On each component it solves

    .. math:: (D - W) u = \sum_{j\ labelled} (y_j - \bar y) \delta_j, \qquad \sum_i d_i u_i = 0.

    Parameters
    ----------
    graph : Graph
    labels : dict, Series, DataArray or (n,) masked array
        The class of some nodes: by id, or for a masked array by row. A class is any hashable value.
        None, NaN, ``pd.NA`` and masked entries mean no label. -1 is a class like any other, with a
        warning where it seems to stand for no label.
    method : {"harmonic", "poisson"}
    shares : dict or Series, optional
        How common each class is, as a fraction or a count. A constant is then added to each class's
        scores, so that it gets its share of the nodes that labels reach. A warning says if one
        misses by over 1 % of them, as when many nodes have equal scores.
    p, rtol, normalization
        As for `inpaint`. ``"poisson"`` takes only `rtol`, which bounds the residual at each node.

    Returns
    -------
    (n,) ndarray
        The classes, in row order. Labelled nodes keep theirs. A node that no path joins to a label
        gets None, in an array of objects, and a warning names it.

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 3)])
    >>> ends = {0: "left", 3: "right"}
    >>> gsp.propagate_labels(path, ends).tolist()
    ['left', 'left', 'right', 'right']
    >>> gsp.propagate_labels(path, ends, method="poisson", shares={"left": 3, "right": 1}).tolist()
    ['left', 'left', 'left', 'right']
    """
    check_choice("method", method, get_args(Method))
    rows, given = _labelled_rows(graph, labels)
    _warn_of_minus_one(graph, given)
    classes = list(dict.fromkeys(given))
    fractions = None if shares is None else _checked_shares(shares, classes)
    n, k = graph.n_nodes, len(classes)
    size = _BYTES_PER_SCORE * n * k
    check_memory(size, f"Scores for {k:,} classes", "For numeric values, use inpaint.")
    column_of = {label: column for column, label in enumerate(classes)}
    columns = np.array([column_of[label] for label in given])
    indicators = np.full((n, k), np.nan)
    indicators[rows] = 0
    indicators[rows, columns] = 1

    allowed = _allowed_classes(graph, rows, columns)
    stranded = ~allowed.any(axis=1)
    if method == "harmonic":
        scores = inpaint(graph, indicators, p=p, rtol=rtol, normalization=normalization).signal
    else:
        if p != 2 or normalization != "none":
            raise ValueError('p and normalization apply only to method="harmonic".')
        rtol = check_number("rtol", rtol, above=0, most=1)
        scores = poisson_scores(graph, rows, indicators[rows], rtol)
        _warn_of_stranded(graph, np.asarray(stranded))

    allowed_scores = np.where(allowed, scores, -np.inf)
    winners = allowed_scores.argmax(axis=1)
    contested = allowed.sum(axis=1) > 1
    if fractions is not None:
        winners[~stranded] = _by_shares(
            allowed_scores[~stranded], contested[~stranded], fractions, classes
        )
    elif method == "harmonic":
        _warn_of_collapse(graph, scores, contested, classes, p)

    has_one_plain_type = {type(label) for label in classes} in ({bool}, {int}, {float}, {str})
    if has_one_plain_type and not stranded.any():
        return np.array(classes)[winners]
    winners[stranded] = k
    return np.fromiter([*classes, None], object)[winners]


def _allowed_classes(graph: Graph, rows: Array, columns: Array) -> Array:
    """For each node and class, whether it may take it: its own, or one from its component."""
    components = component_labels(graph)
    present = np.zeros((components.max() + 1, columns.max() + 1), bool)
    present[components[rows], columns] = True
    allowed = present[components]
    allowed[rows] = False
    allowed[rows, columns] = True
    return allowed


def _warn_of_stranded(graph: Graph, stranded: Array) -> None:
    if stranded.any():
        warn(
            f"No label reaches {node_index(graph).name(stranded)}, so there is no result there. "
            "Give a label in each connected component.",
            UserWarning,
        )


def _warn_of_collapse(
    graph: Graph, scores: Array, contested: Array, classes: list[Hashable], p: float
) -> None:
    """Judge the component with the most nodes to decide."""
    components = component_labels(graph)
    inside = components == np.bincount(components, contested).argmax()
    column = collapsed_class(scores[inside], graph.degrees[inside], contested[inside], p)
    if column is not None:
        won = scores[inside & contested].argmax(axis=1) == column
        warn(
            f"The labels have collapsed onto one class: {classes[column]!r} took {won.sum():,} of "
            f"{len(won):,} unlabelled nodes. The harmonic method does that when labels are few. "
            'Use method="poisson", or give the classes\' shares=.',
            UserWarning,
        )


def _checked_shares(shares: Any, classes: list[Hashable]) -> Array:
    """The fraction of the nodes for each class."""
    if not isinstance(shares, Mapping) and not (is_table(shares) and shares.ndim == 1):
        raise TypeError(
            f"shares must be a dict or Series of numbers by class, got {type(shares).__name__}."
        )
    amounts = {
        label: check_number(f"The share of {label!r}", amount, least=0)
        for label, amount in shares.items()
    }
    if len(amounts) < len(shares):
        raise ValueError("shares has more than one number for a class.")
    if missing := [label for label in classes if label not in amounts]:
        raise ValueError(f"shares has no number for {name_nodes(missing)}. Give every class.")
    values = np.array([amounts.pop(label) for label in classes])
    if unlabelled := [label for label, amount in amounts.items() if amount]:
        raise ValueError(
            f"shares names {name_nodes(plain_ids(unlabelled))}, which no node has as its label. "
            "Label a node of each class."
        )
    if not values.any():
        raise ValueError("shares must not all be zero.")
    values /= values.max()
    return values / values.sum()


def _by_shares(scores: Array, contested: Array, fractions: Array, classes: list[Hashable]) -> Array:
    """The winners, when the contested nodes make up what the others leave of each share."""
    n, k = scores.shape
    winners = scores.argmax(axis=1)
    if contested.any():
        lacking = np.maximum(n * fractions - np.bincount(winners[~contested], minlength=k), 0)
        quotas = whole_quotas(lacking, int(contested.sum()))
        winners[contested] = assign_by_quota(scores[contested], quotas)
    reached = np.bincount(winners, minlength=k) / n
    worst = abs(reached - fractions).argmax()
    if abs(reached - fractions)[worst] > max(_SHARE_TOLERANCE, 1 / n):
        warn(
            f"The class {classes[worst]!r} got {reached[worst]:.1%} of the nodes, not its share of "
            f"{fractions[worst]:.1%}. The labels leave too few nodes open, or too many of those "
            "have equal scores."
        )
    return winners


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
