"""Classes of nodes, and the one rule that tells a class from a missing label."""

from collections.abc import Hashable, Mapping
from itertools import compress
from typing import Any

import numpy as np

from gsp._util.typing import Array
from gsp.graphs._graph import Graph, node_index
from gsp.graphs._node_ids import is_missing, labelled

_WORDS_FOR_NO_LABEL = ("", "unknown")
_SIGNS = {"-1": -1, "-1.0": -1, "1": 1, "1.0": 1, "+1": 1, "+1.0": 1}  # as files write them


def labelled_rows(graph: Graph, labels: Any) -> tuple[Array, list[Hashable]]:
    """The rows that have a label, and their classes."""
    index, labels = node_index(graph), labelled(labels)
    if not (isinstance(labels, Mapping | list | tuple) or np.ndim(labels) == 1):
        raise TypeError(
            "labels must be a vector of classes, or a dict or Series of them by node id; got "
            f"{type(labels).__name__} of shape {np.shape(labels)}."
        )
    nodes, values = index.paired(labels, "labels")
    known = has_label(labels)
    rows = index.rows(list(compress(nodes, known)), "labels")
    if (repeated := np.bincount(rows) > 1).any():
        raise ValueError(f"labels has more than one class for {index.name(repeated)}.")
    return rows, list(compress(values, known))


def has_label(labels: Any) -> Array:
    """Return whether each entry of a vector of classes is a label, in the order given.

    None, NaN, pandas' NA, masked entries, empty text and ``"unknown"`` are no label. Nor is -1, as
    in scikit-learn, unless the remaining labels are exactly -1 and +1. A dict lists only the nodes
    that have a label, so there -1 and any text are classes.

    Examples
    --------
    >>> has_label([0, -1, 2, None]).tolist()
    [True, False, True, False]
    >>> has_label([1, -1, -1, None]).tolist()
    [True, True, True, False]
    """
    labels = labelled(labels)
    if isinstance(labels, Mapping):
        return np.array([_is_present(label) for label in labels.values()], bool)
    if isinstance(labels, list | tuple):
        labels = np.fromiter(labels, object)  # NumPy would turn a None among words into a word
    signs = np.ravel(labels.data if np.ma.isMaskedArray(labels) else np.asarray(labels))
    if signs.dtype.kind not in "biuf":
        signs = np.array([_sign(label) for label in signs.tolist()], float)
    present = ~np.isnan(signs)
    if np.ma.isMaskedArray(labels):
        present &= ~np.ma.getmaskarray(labels).ravel()
    if set(np.unique(signs[present]).tolist()) != {-1, 1}:
        present &= signs != -1
    return present.reshape(np.shape(labels))


def _is_present(label: Any) -> bool:
    return label is not np.ma.masked and not is_missing(label)


def _sign(label: Any) -> float:
    """-1 or 1 for those labels, NaN for a missing one, and 0 for any other class."""
    if isinstance(label, bytes):
        label = label.decode(errors="replace")
    if isinstance(label, str):
        text = label.strip().lower()
        return np.nan if text in _WORDS_FOR_NO_LABEL else _SIGNS.get(text, 0)
    if not _is_present(label):
        return np.nan
    return float(label) if label in (-1, 1) else 0
