"""A data set and a split, as plain values that users build for their own data too."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._checks import checked_coo
from gsp._typing import Array
from gsp.graphs import Graph, as_signal, check_graph

UNLABELLED = -1


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Three disjoint sets, as boolean masks. Masks of the integers 0 and 1 are accepted too.

    Attributes
    ----------
    train, validation, test : (n,) boolean ndarray

    Examples
    --------
    >>> gsp.datasets.Split([1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0])
    Split(train=2, validation=1, test=1, of 4)
    """

    train: Array
    validation: Array
    test: Array

    def __post_init__(self) -> None:
        masks = {part.name: _as_mask(part.name, getattr(self, part.name)) for part in fields(self)}
        for (a, first), (b, second) in combinations(masks.items(), 2):
            if len(first) != len(second):
                raise ValueError(f"{a} has length {len(first)}, but {b} has {len(second)}.")
            if (shared := first & second).any():
                raise ValueError(f"{a} and {b} must not overlap, but share row {shared.argmax()}.")
        for name, mask in masks.items():
            object.__setattr__(self, name, mask)

    def __repr__(self) -> str:
        sizes = (f"{part.name}={getattr(self, part.name).sum()}" for part in fields(self))
        return f"Split({', '.join(sizes)}, of {len(self.train)})"


@dataclass(frozen=True, eq=False, repr=False)
class NodeDataset:
    """A graph whose nodes have features and classes.

    Attributes
    ----------
    graph : Graph
    features : (n, features) ndarray or csr_array, or None
        Given as any signal, or as a sparse matrix, which stays sparse.
    labels : (n,) ndarray of int, or None
        Classes numbered from 0, and -1 where unknown. Given as an array, or by node id.
    name : str or None
        The name under which `load` knows it.
    splits : tuple of Split
        The fixed splits that were published with it.

    Examples
    --------
    >>> graph = gsp.Graph.from_edges([("a", "b"), ("b", "c")])
    >>> gsp.datasets.NodeDataset(graph, np.eye(3), {"a": 0, "c": 1}).labels
    array([ 0, -1,  1])
    """

    graph: Graph
    features: Any
    labels: Any
    _: KW_ONLY
    name: str | None = None
    splits: tuple[Split, ...] = ()

    def __post_init__(self) -> None:
        check_graph(self.graph)
        if self.features is not None:
            object.__setattr__(self, "features", _as_features(self.graph, self.features))
        if self.labels is not None:
            object.__setattr__(self, "labels", _as_classes(self.graph, self.labels))

    @property
    def n_features(self) -> int:
        """The number of features, or 0 without them."""
        return 0 if self.features is None else int(self.features.shape[1])

    @property
    def n_classes(self) -> int:
        """The largest label plus one, or 0 without labels."""
        return 0 if self.labels is None else int(self.labels.max(initial=UNLABELLED)) + 1

    def __repr__(self) -> str:
        title = f"{self.name!r}, " if self.name else ""
        sizes = f"{self.n_features:,} features, {self.n_classes} classes"
        return f"NodeDataset({title}{self.graph!r}, {sizes})"


def check_split(split: Split, size: int, items: str) -> None:
    """Demand a split that a model can be trained on."""
    if not isinstance(split, Split):
        raise TypeError(f"split must be a gsp.datasets.Split, got {type(split).__name__}.")
    if len(split.train) != size:
        raise ValueError(f"The split covers {len(split.train)} {items}, but there are {size}.")
    for name, mask in [("training", split.train), ("validation", split.validation)]:
        if not mask.any():
            raise ValueError(f"The split's {name} set is empty. Give it a larger share.")


def _as_mask(name: str, values: Any) -> Array:
    mask = np.asarray(values)
    if mask.ndim != 1 or not np.isin(mask, (0, 1)).all():
        raise ValueError(f"{name} must be a mask, with True or False for each row, not indices.")
    return mask.astype(bool)


def _as_features(graph: Graph, features: Any) -> Any:
    if not sp.issparse(features):
        return np.column_stack([as_signal(graph, features, "features")])
    matrix = checked_coo("features", features).tocsr()
    as_signal(graph, matrix.sum(axis=1), "features")  # a row's sum shows its NaN or infinity
    return matrix


def _as_classes(graph: Graph, labels: Any) -> Array:
    advice = "labels must be class numbers from 0, one per node, with -1 for an unknown class."
    given = labels.values() if isinstance(labels, Mapping) else labels
    if any(isinstance(label, str) for label in given):
        raise ValueError(f"{advice} Number named classes with pandas.factorize.")
    values = np.nan_to_num(as_signal(graph, labels, "labels", allow_nan=True), nan=UNLABELLED)
    if values.ndim != 1 or (values % 1).any() or (values < UNLABELLED).any():
        raise ValueError(advice)
    return values.astype(np.int64)
