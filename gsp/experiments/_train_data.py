"""A user's labels, features and split, as the data that `train` learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pandas.api.types import is_numeric_dtype

from gsp._util.errors import OptionError
from gsp._util.limits import warn
from gsp._util.markers import find_markers
from gsp._util.typing import Array
from gsp.datasets import (
    GraphDataset,
    NodeDataset,
    Split,
    are_classes,
    as_graph_dataset,
    as_node_dataset,
    as_split,
    is_labelled,
    is_many_graphs,
)
from gsp.graphs import Graph, counted, has_label
from gsp.io import set_named

_VALIDATION_SHARE = 0.2  # of the training set, where a split has no validation set


@dataclass(frozen=True)
class TrainingData:
    """A data set, with the names that a model trained on it keeps."""

    dataset: Any  # a NodeDataset with features, or a GraphDataset
    output_names: Sequence[Any]  # of the classes, or of the columns of labels
    feature_names: Sequence[Any] | None = None  # if the features came as a table
    categories: dict[Any, list[str]] | None = None
    has_features: bool = True  # or else each node is its own feature

    @property
    def is_of_graphs(self) -> bool:
        return isinstance(self.dataset, GraphDataset)

    @property
    def labels(self) -> Array:
        return self.dataset.targets if self.is_of_graphs else self.dataset.labels


def training_data(
    data: Any, labels: Any, features: Any, settings: Mapping[str, Any]
) -> TrainingData:
    """Check and encode the arguments of `train`."""
    if isinstance(data, Graph):
        if labels is None:
            raise ValueError("A graph needs labels to learn.")
        return _with_features(_of_tables(data, labels, features, settings))
    if labels is not None or features is not None:
        raise TypeError("labels and features go with a Graph. A data set has its own.")
    if is_many_graphs(data):
        graphs = as_graph_dataset(data)
        if not graphs.n_targets:
            raise ValueError("The table has no column of targets to learn.")
        return TrainingData(graphs, graphs.target_names or range(graphs.n_targets))
    dataset = as_node_dataset(data)
    if dataset.n_classes and asks_for_numbers(settings):
        name = dataset.name or "The data set"
        raise ValueError(f"{name} has classes, so it needs a metric and a loss for classes.")
    return _with_features(TrainingData(dataset, range(dataset.n_classes or dataset.n_targets)))


def own_split(split: Any, data: TrainingData) -> Split:
    """The user's sets, as far as they have labels, and with a validation set in any case."""
    given = as_split(split, data.dataset)
    known = is_labelled(data.labels)
    if n_unknown := np.sum((given.train | given.validation | given.test) & ~known):
        rows = counted(int(n_unknown), "row")
        warn(f"The split has {rows} without a label, which are only predicted.", UserWarning)
    train, validation = given.train & known, given.validation & known
    if not validation.any():
        shuffled = np.random.default_rng(0).permutation(np.flatnonzero(train))
        validation[shuffled[: round(_VALIDATION_SHARE * len(shuffled))]] = True
        warn(
            f"The split has no validation set, so {validation.sum():,} rows of its training set "
            "serve as one.",
            UserWarning,
        )
    return Split(train & ~validation, validation, given.test & known)


def are_numbers(labels: pd.Series, graph: Graph, settings: Mapping[str, Any]) -> bool:
    """Whether the labels are quantities: as the settings ask, or else as their values suggest."""
    if asks_for_numbers(settings):
        return True
    if any(settings.get(name) for name in ("metric", "loss", "class_weight")):
        return False
    texts = labels[has_label(labels)].astype(str).str.replace(",", ".")
    values = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    return bool(len(values)) and not (np.isnan(values).any() or are_classes(values, graph.n_nodes))


def asks_for_numbers(settings: Mapping[str, Any]) -> bool:
    return settings.get("metric") == "mae" or settings.get("loss") not in (None, "cross_entropy")


def _of_tables(
    graph: Graph, labels: Any, features: Any, settings: Mapping[str, Any]
) -> TrainingData:
    from gsp.torch import encode_features

    labels = _labels_by_node(graph, labels, settings)
    check_markers = settings.get("standardize", True)
    feature_names = categories = None
    if isinstance(features, pd.DataFrame):
        features = _without_answers(features, labels)
        features, categories = encode_features(features, check_markers=check_markers)
        feature_names = list(features.columns)

    if isinstance(labels, pd.DataFrame):
        names = [name if isinstance(name, str) else f"y{name}" for name in labels.columns]
        # Without features, a NodeDataset takes only classes.
        x = sp.eye_array(graph.n_nodes) if features is None else features
        dataset = NodeDataset(graph, x, labels)
        for name, column in zip(names, dataset.labels.T, strict=True):
            if check_markers and (markers := find_markers(column)):
                raise OptionError(
                    f"The label {name!r} holds {markers[0]:.10g}, far from all its other values. "
                    "If that marks a missing value, leave those cells blank.",
                    "If it is real, pass `standardize=False`.",
                )
        return TrainingData(dataset, names, feature_names, categories, features is not None)
    numbers, names = _numbered(labels, rarer_last=settings.get("metric") == "f1")
    if len(names) < 2:
        raise ValueError(f"The labels must have two classes or more, but have only {names}.")
    dataset = NodeDataset(graph, features, pd.Series(numbers, labels.index))
    if not dataset.n_classes:
        raise ValueError(f"The labels are {len(names):,} classes, most with only a node or two.")
    return TrainingData(dataset, names, feature_names, categories)


def _labels_by_node(
    graph: Graph, given: Any, settings: Mapping[str, Any]
) -> pd.Series | pd.DataFrame:
    """A series of the known classes, or a table of numbers or of several labels."""
    labels = pd.Series(given) if isinstance(given, Mapping) else given
    if not isinstance(labels, pd.Series | pd.DataFrame):
        kind = pd.Series if np.ndim(labels) == 1 else pd.DataFrame
        labels = kind(labels, graph.label(graph.degrees).index)
    if isinstance(labels, pd.DataFrame):
        if labels.shape[1] > 1 or is_numeric_dtype(labels.iloc[:, 0]):
            return labels
        return _labels_by_node(graph, labels.iloc[:, 0], settings)  # one column of words
    if are_numbers(labels, graph, settings):
        return labels.to_frame()
    return labels[has_label(given)].convert_dtypes()  # beside a NaN, the class 1 had become 1.0


def _numbered(labels: pd.Series, *, rarer_last: bool) -> tuple[Array, list[Any]]:
    """Classes in the order of their names. F1 is that of class 1, so of two it gets the rarer."""
    numbers, names = pd.factorize(labels, sort=True)
    are_words = len(names) == 2 and isinstance(names[0], str)
    if rarer_last and are_words and 2 * numbers.sum() > len(numbers):
        return 1 - numbers, names.tolist()[::-1]
    return numbers, names.tolist()


def _without_answers(features: pd.DataFrame, labels: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """One table may hold the labels and the split too, and those must not be features."""
    answers = pd.DataFrame(labels)
    keep = [not _is_answer(name, column, answers) for name, column in features.items()]
    if not any(keep):
        raise ValueError("The table of features has no column beside the labels and the split.")
    return features.loc[:, keep]


def _is_answer(name: Any, column: pd.Series, answers: pd.DataFrame) -> bool:
    """Whether a column holds the split, or has the name or the values of the labels."""
    if isinstance(name, str) and name in answers.columns:
        return True
    if is_numeric_dtype(column):
        is_split = bool(set_named(str(name))) and set(column.dropna()) <= {0, 1}
    else:
        is_split = all(set_named(str(word)) for word in column.dropna().unique())
    values = column.reindex(answers.index)
    # Python's `all` stops at the first difference, which for a true feature comes at once.
    return is_split or any(
        all(pd.isna(b) or (pd.notna(a) and a == b) for a, b in zip(values, answer, strict=True))
        for _, answer in answers.items()
    )


def _with_features(data: TrainingData) -> TrainingData:
    """Without features, each node is its own."""
    if data.dataset.features is not None:
        return data
    dataset = replace(data.dataset, features=sp.eye_array(data.dataset.graph.n_nodes))
    return replace(data, dataset=dataset, has_features=False)
