"""Local homophily, and how a quantity at the nodes goes with it."""

import numbers
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from gsp._util.typing import Array
from gsp.graphs import (
    Graph,
    entry_rows,
    has_label,
    is_table,
    labelled,
    node_index,
    plain_ids,
    stored_adjacency,
)

_UNLABELLED = -1
_DIGITS = 7  # cut-offs are measured to 1e-8, so those that agree in this many digits are tied


def local_homophily(graph: Graph, labels: Any) -> Array:
    """The share of each node's labelled neighbours that have its class. NaN if there is none."""
    classes = _class_numbers(graph, labels)
    rows, columns = entry_rows(graph), stored_adjacency(graph).indices
    is_known = classes != _UNLABELLED
    counted = (rows != columns) & is_known[rows] & is_known[columns]
    neighbours = np.bincount(rows, counted, graph.n_nodes)
    alike = np.bincount(rows, counted & (classes[rows] == classes[columns]), graph.n_nodes)
    return np.divide(alike, neighbours, out=np.full(graph.n_nodes, np.nan), where=neighbours > 0)


def rank_correlation(a: Array, b: Array) -> float | None:
    """Spearman's correlation, with values that differ by rounding tied. None if one is constant."""
    first, second = _centred_ranks(a), _centred_ranks(b)
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / size) if size > 0 else None


def _centred_ranks(values: Array) -> Array:
    from scipy.stats import rankdata

    mantissas, exponents = np.frexp(values)
    return rankdata(np.ldexp(mantissas.round(_DIGITS), exponents)) - (len(values) + 1) / 2


def _class_numbers(graph: Graph, labels: Any) -> Array:
    """A number for the class of each row. A node that is absent, missing or masked has none."""
    labels = labelled(labels)
    rows, values = _rows_and_values(graph, labels)
    is_known = has_label(labels)
    values = list(compress(values, is_known))
    classes = set(values)
    if any(isinstance(value, numbers.Real) and value % 1 for value in classes):
        raise ValueError("labels must be classes, but some are fractions. Sort them into bins.")
    number_of = {value: number for number, value in enumerate(classes)}
    result = np.full(graph.n_nodes, _UNLABELLED)
    result[rows[is_known]] = [number_of[value] for value in values]
    return result


def _rows_and_values(graph: Graph, labels: Any) -> tuple[Array, list[Any]]:
    if isinstance(labels, Mapping):
        nodes, values = labels.keys(), labels.values()
    elif is_table(labels) and labels.ndim == 1:
        nodes, values = labels.index, labels
    elif np.shape(labels) == (graph.n_nodes,):
        values = labels.tolist() if hasattr(labels, "tolist") else labels  # masked ones are None
        return np.arange(graph.n_nodes), plain_ids(values)
    else:
        raise ValueError(
            f"labels must have one class for each of the {graph.n_nodes:,} nodes, or be a dict or "
            f"Series by node id; got shape {tuple(np.shape(labels))}."
        )
    rows = node_index(graph).rows(plain_ids(nodes), "labels")
    if (repeated := np.bincount(rows, minlength=1) > 1).any():
        raise ValueError(f"labels has more than one class for {node_index(graph).name(repeated)}.")
    return rows, plain_ids(values)
