"""Users' classes, masks and tables, which may carry labels on their rows and gaps in them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gsp._util.typing import Array, Node
from gsp.graphs import (
    Graph,
    as_signal,
    has_label,
    is_missing,
    is_table,
    labelled,
    name_nodes,
    plain_ids,
)

UNLABELLED = -1

_LARGEST_CLASS = 2**53  # labels pass through float64, which tells integers apart up to here
_FEW_CLASSES = 20  # up to this many different labels may be codes, such as 10, 20 and 30
_LEAST_QUANTITY = 100  # a few labels that all differ are quantities if one is this large
_ADVICE = "labels must be class numbers from 0, one per node, with -1 for an unknown class."


def as_labels(graph: Graph, labels: Any, *, only_classes: bool) -> Array:
    """The class of each row as an integer, or else floats to predict, with NaN where unknown."""
    numbers = as_signal(graph, _with_gaps_as_nan(labelled(labels)), "labels", allow_nan=True)
    numbers = numbers.astype(np.float64)
    given = numbers[~np.isnan(numbers)]
    are_whole = (given % 1 == 0) & (given >= UNLABELLED) & (given < _LARGEST_CLASS)
    if numbers.ndim == 1 and are_whole.all():
        known = has_label(numbers)
        if only_classes or are_classes(numbers[known], graph.n_nodes):
            # A -1 that is a label is one of two signs, which become the classes 0 and 1.
            return np.where(known, np.maximum(numbers, 0), UNLABELLED).astype(np.int64)
        return np.where(known, numbers, np.nan)
    if only_classes:
        columns = "" if numbers.ndim == 1 else f" These have {numbers.shape[1]} columns."
        raise ValueError(f"{_ADVICE}{columns} Other labels need features to be predicted from.")
    return numbers


def are_classes(labels: Array, n_nodes: int) -> bool:
    """Whether numbers name classes, and are not quantities such as prices, ages or counts."""
    values = np.unique(labels)
    are_codes = bool(((values % 1 == 0) & (values >= UNLABELLED)).all())
    if len(values) <= _FEW_CLASSES:
        values_repeat = 2 * len(values) <= len(labels)
        return values_repeat or (are_codes and bool(values[-1] < _LEAST_QUANTITY))
    are_numbered_in_order = are_codes and values[0] <= 1 and values[-1] < 2 * len(values)
    return bool(are_numbered_in_order) and 2 * len(values) <= n_nodes


def is_labelled(labels: Array) -> Array:
    """Whether anything is known of each row of what `as_labels` returns."""
    if labels.dtype.kind == "i":
        return labels != UNLABELLED
    return ~np.isnan(np.column_stack([labels])).all(axis=1)


def as_mask(name: str, values: Any) -> Array:
    """A boolean array, in the order given."""
    mask = values_of(values)
    is_plain = mask.ndim == 1 and mask.dtype.kind in "biuf" and not np.ma.is_masked(values)
    if not (is_plain and np.isin(mask, (0, 1)).all()):
        raise ValueError(
            f"{name} must be a mask, with True or False for each row, not node ids or missing "
            "entries. Give ids to fit in a plain tuple, (train, validation, test)."
        )
    return mask.astype(bool)


def row_labels(values: Any) -> list[Node] | None:
    """The labels of a pandas or xarray object's rows, or a mapping's keys. None for an array."""
    values = labelled(values)
    if is_table(values):
        return plain_ids(values.index)
    return plain_ids(values.keys()) if isinstance(values, Mapping) else None


def column_names(features: Any) -> list[Any] | None:
    """Those of a table. None for an array, and for pandas' default, which only counts them."""
    features = labelled(features)
    names = plain_ids(features.columns) if is_table(features) and features.ndim == 2 else []
    return None if names == list(range(len(names))) else names


def values_of(values: Any) -> Array:
    """The values without their labels, in the order given."""
    values = labelled(values)
    if isinstance(values, Mapping):
        return np.array(list(values.values()))
    array = np.asarray(values)
    # pandas gives a table of its nullable types as objects.
    return np.array(array.tolist()) if array.dtype == object else array


def matching_rows(labels: list[Any], wanted: list[Any], name: str, other: str) -> Array:
    """The place of each wanted label among the labels of `name`, which must be the same ones."""
    if labels == wanted:
        return np.arange(len(labels))
    place = {label: row for row, label in enumerate(labels)}
    if len(place) != len(labels) or len(wanted) != len(labels) or place.keys() != set(wanted):
        raise ValueError(
            f"{name} must have the labels of {other}, each once: {name_nodes(wanted)}; but has "
            f"{name_nodes(labels)}. To go by position, pass plain arrays."
        )
    return np.array([place[label] for label in wanted], dtype=np.intp)


def _with_gaps_as_nan(labels: Any) -> Any:
    """Labels that NumPy can read as numbers, with the ids that they had."""
    if isinstance(labels, Mapping):
        return {node: _number(label) for node, label in labels.items()}
    is_pandas_array = hasattr(labels, "isna") and not is_table(labels)
    if isinstance(labels, list | tuple) or is_pandas_array:
        return [_number(label) for label in labels]
    if np.asarray(labels).dtype.kind not in "OSU" or np.ndim(labels) != 1:
        return labels
    numbers = [_number(label) for label in labels]
    return type(labels)(numbers, labels.index) if is_table(labels) else numbers


def _number(label: Any) -> Any:
    if isinstance(label, str) and not has_label([label])[0]:
        return np.nan
    if isinstance(label, str | bytes):
        raise ValueError(f"{_ADVICE} Number named classes with pandas.factorize.")
    is_gap = label is np.ma.masked or (not np.iterable(label) and is_missing(label))
    return np.nan if is_gap else label
