"""A data set and a split, as plain values that users build for their own data too."""

from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import checked_coo
from gsp._util.typing import Array, Node
from gsp.datasets._labels import (
    UNLABELLED,
    as_labels,
    as_mask,
    column_names,
    matching_rows,
    row_labels,
)
from gsp.graphs import Graph, as_signal, check_graph, counted, labelled
from gsp.io import SETS


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Three disjoint sets, as boolean masks. Masks of the integers 0 and 1 are accepted too.

    Masks that carry node ids, as pandas Series do, are matched with one another by id, and with the
    graph that a model is trained on. The attributes are in the order of the first such mask.
    `gsp.torch.fit` also takes lists of node ids, in a plain tuple or dict.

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

    # The id of each row, set on a split whose masks had them. ClassVar keeps it from being a field.
    _nodes: ClassVar[list[Node] | None] = None

    def __post_init__(self) -> None:
        masks = {name: as_mask(name, getattr(self, name)) for name in SETS}
        for a, b in combinations(SETS, 2):
            if len(masks[a]) != len(masks[b]):
                raise ValueError(f"{a} has length {len(masks[a])}, but {b} has {len(masks[b])}.")

        labels = {name: row_labels(getattr(self, name)) for name in SETS}
        ids = {name: nodes for name, nodes in labels.items() if nodes is not None}
        if ids:
            first = next(iter(ids))
            for name in ids:
                masks[name] = masks[name][matching_rows(ids[name], ids[first], name, first)]
            object.__setattr__(self, "_nodes", ids[first])

        for a, b in combinations(SETS, 2):
            shared = masks[a] & masks[b]
            if shared.any():
                raise ValueError(f"{a} and {b} must not overlap, but share row {shared.argmax()}.")
        for name, mask in masks.items():
            object.__setattr__(self, name, mask)

    def __repr__(self) -> str:
        sizes = (f"{name}={getattr(self, name).sum()}" for name in SETS)
        return f"Split({', '.join(sizes)}, of {len(self.train)})"


@dataclass(frozen=True, eq=False, repr=False)
class NodeDataset:
    """A graph whose nodes have features, and labels to predict.

    Attributes
    ----------
    graph : Graph
    features : (n, features) ndarray or csr_array, or None
        Given as any signal, or as a sparse matrix, which stays sparse.
    labels : (n,) ndarray of int, (n,) or (n, columns) ndarray of float, or None
        Given as an array, or by node id. A label that is absent, masked, NaN, None or NA is
        unknown. Whole numbers are classes from 0, with -1 where unknown, and the signs -1 and 1
        become the classes 0 and 1. Any other labels are floats, with NaN where unknown: numbers to
        predict, or columns of 0 and 1 where a node can have several labels. Whole numbers are
        numbers to predict if they come as a column, or take many scattered values, as prices do.
    name : str or None
        The name under which `load` knows it.
    splits : tuple of Split
        The fixed splits that were published with it.
    feature_names : list or None
        The columns of `features`, if that was a table. A trained model finds its own by them.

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

    feature_names: ClassVar[list[Any] | None] = None  # found from `features`, and so no field

    def __post_init__(self) -> None:
        check_graph(self.graph)
        if self.features is not None:
            features = labelled(self.features)
            object.__setattr__(self, "feature_names", column_names(features))
            object.__setattr__(self, "features", _as_features(self.graph, features))
        if self.labels is not None:
            labels = as_labels(self.graph, self.labels, only_classes=self.features is None)
            object.__setattr__(self, "labels", labels)
        splits = tuple(aligned_split(split, self.graph) for split in self.splits or ())
        object.__setattr__(self, "splits", splits)

    @property
    def n_features(self) -> int:
        """The number of features, or 0 without them."""
        return 0 if self.features is None else int(self.features.shape[1])

    @property
    def n_classes(self) -> int:
        """The largest class plus one, or 0 if the labels are no classes."""
        if self.labels is None or self.n_targets:
            return 0
        return int(self.labels.max(initial=UNLABELLED)) + 1

    @property
    def n_targets(self) -> int:
        """The number of columns of labels that are floats, or 0 for classes."""
        if self.labels is None or self.labels.dtype.kind == "i":
            return 0
        return 1 if self.labels.ndim == 1 else int(self.labels.shape[1])

    def __repr__(self) -> str:
        title = f"{self.name!r}, " if self.name else ""
        labels = (
            counted(self.n_targets, "target") if self.n_targets else f"{self.n_classes} classes"
        )
        sizes = f"{self.n_features:,} features, {labels}"
        return f"NodeDataset({title}{self.graph!r}, {sizes})"


def aligned_split(split: Split, graph: Graph) -> Split:
    """A split in the order of a graph's rows, by the node ids that its masks had."""
    _check_is_split(split)
    if split._nodes is None or split._nodes == list(range(len(split.train))):
        return split  # pandas' default index is no more than the position
    rows = matching_rows(split._nodes, list(graph.nodes), "The split", "the graph's nodes")
    return Split(split.train[rows], split.validation[rows], split.test[rows])


def check_split(split: Split, size: int, items: str) -> None:
    """Demand a split that a model can be trained on."""
    _check_is_split(split)
    if len(split.train) != size:
        raise ValueError(f"The split covers {len(split.train)} {items}, but there are {size}.")
    for name, mask in [("training", split.train), ("validation", split.validation)]:
        if not mask.any():
            raise ValueError(f"The split's {name} set is empty. Give it a larger share.")


def _check_is_split(split: Split) -> None:
    if not isinstance(split, Split):
        raise TypeError(f"split must be a gsp.datasets.Split, got {type(split).__name__}.")


def _as_features(graph: Graph, features: Any) -> Any:
    if not sp.issparse(features):
        return np.column_stack([as_signal(graph, features, "features")])
    if features.shape[0] != graph.n_nodes:  # before anything is allocated for each row
        raise ValueError(
            f"features must have one row per node, but has shape {features.shape} on a graph of "
            f"{graph.n_nodes:,} nodes."
        )
    matrix = checked_coo("features", features).tocsr()
    as_signal(graph, matrix.sum(axis=1), "features")  # a row's sum shows its NaN or infinity
    return matrix
