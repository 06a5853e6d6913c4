"""Training, validation and test sets, by the papers' protocols."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gsp._util.checks import check_choice, check_count, check_number
from gsp._util.typing import Array, Rng
from gsp.datasets._collections import copy_groups
from gsp.datasets._labels import is_labelled
from gsp.datasets._pyg import as_graph_dataset, as_node_dataset, is_many_graphs
from gsp.datasets._values import NodeDataset, Split

PROTOCOLS = ("pgnn", "public", "fixed", "random")
HOMOPHILIC = ("cora", "citeseer", "pubmed", "computers", "photo", "cs", "physics")

_PGNN_SEED = 2021


def split(
    dataset: Any,
    protocol: str,
    *,
    rng: Rng = 0,
    index: int = 0,
    train: float | None = None,
    validation: float | None = None,
) -> Split:
    """Split a data set's labelled nodes, or its graphs.

    Parameters
    ----------
    dataset : NodeDataset, GraphDataset, or PyTorch Geometric's Data or a list of them
    protocol : {"pgnn", "public", "fixed", "random"}
        ``"pgnn"`` is the one split of Fu, Zhao and Bian (2022). With N nodes and C classes, each
        class gives int(N/C · rate) nodes to training and to validation, and the rest to test.
        **A class too small for that is left out of all three sets.**

        ``"public"`` is the single split published with the data, as for Cora, and ``"fixed"`` is
        one of several.

        ``"random"`` takes the same shares of every class, with at least one training node. It is
        the only protocol for a `GraphDataset`, and does not look at labels that are no classes.
        Copies of a graph, such as one molecule measured three times, go into the same set.
    rng : int or Generator
        For ``"random"``.
    index : int
        For ``"fixed"``: which of ``dataset.splits``.
    train, validation : float, optional
        The rates of ``"pgnn"`` and ``"random"``. By default 0.6 and 0.2 for nodes, and 0.8 and
        0.1 for graphs. On the paper's seven homophilic graphs ``"pgnn"`` takes 0.025 for both.

    Returns
    -------
    Split

    Examples
    --------
    >>> gsp.datasets.split(gsp.datasets.load("karate"), "random", train=0.3, validation=0.3)
    Split(train=10, validation=10, test=14, of 34)
    """
    if is_many_graphs(dataset):
        check_choice("For graphs, protocol", protocol, ["random"])
        rates = _rates(train, validation, (0.8, 0.1))
        return split_groups(copy_groups(as_graph_dataset(dataset)), *rates, rng)
    dataset = as_node_dataset(dataset)
    if check_choice("protocol", protocol, PROTOCOLS) in ("public", "fixed"):
        if (train, validation) != (None, None):
            raise ValueError(f'The {protocol} split has no rates. For those, use "random".')
        return _published(dataset, protocol, check_count("index", index))
    if dataset.n_targets:
        check_choice("For labels that are no classes, protocol", protocol, ["random"])
        rates = _rates(train, validation, (0.6, 0.2))
        rows = np.flatnonzero(is_labelled(dataset.labels))
        return _from_parts(len(dataset.labels), _equal_shares([rows], *rates, rng))
    if not dataset.n_classes:
        raise ValueError(f"{dataset.name or 'The data set'} has no labels, so it cannot be split.")

    scarce = protocol == "pgnn" and dataset.name in HOMOPHILIC
    train, validation = _rates(train, validation, (0.025, 0.025) if scarce else (0.6, 0.2))
    labels = dataset.labels
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
    if protocol == "pgnn":
        return _from_parts(len(labels), _equal_counts(classes, train, validation))
    return _from_parts(len(labels), _equal_shares(classes, train, validation, rng))


def split_groups(groups: Array, train: float, validation: float, rng: Rng) -> Split:
    """A random split that keeps each group together. The groups are numbered from 0."""
    n_groups = groups.max() + 1
    if n_groups < 3 <= len(groups):
        raise ValueError(
            f"The {len(groups):,} graphs are copies of only {n_groups}, so a model would be tested "
            "on what it was trained on. If that is intended, build a Split yourself."
        )
    chosen = _from_parts(n_groups, _equal_shares([np.arange(n_groups)], train, validation, rng))
    return Split(chosen.train[groups], chosen.validation[groups], chosen.test[groups])


def _rates(
    train: float | None, validation: float | None, usual: tuple[float, float]
) -> tuple[float, float]:
    train = check_number("train", usual[0] if train is None else train, above=0)
    validation = check_number("validation", usual[1] if validation is None else validation, least=0)
    check_number("train + validation", train + validation, most=1)
    return train, validation


def _published(dataset: NodeDataset, protocol: str, index: int) -> Split:
    name = dataset.name or "The data set"
    count = len(dataset.splits)
    if not count:
        raise ValueError(f'{name} has no {protocol} split. Use the protocol "random" or "pgnn".')
    if protocol == "public" and count > 1:
        raise ValueError(f'{name} has {count} splits, not one. Use the protocol "fixed".')
    if index >= count:
        raise ValueError(f"index must be below {count}, the number of splits; got {index}.")
    chosen = dataset.splits[index]
    return Split(chosen.train, chosen.validation, chosen.test)


def _equal_counts(classes: list[Array], train: float, validation: float) -> list[list[Array]]:
    """The same numbers of rows from every class, leaving out a class that has too few."""
    mean_size = sum(map(len, classes)) / len(classes)
    cuts = np.cumsum([int(mean_size * train), int(mean_size * validation)])
    legacy = np.random.RandomState(_PGNN_SEED)  # the paper's split comes from this generator
    return [np.split(legacy.permutation(rows), cuts) for rows in classes if len(rows) >= cuts[1]]


def _equal_shares(
    classes: list[Array], train: float, validation: float, rng: Rng
) -> list[list[Array]]:
    """The rows of each class, in three parts that are the same shares of every class."""
    generator = np.random.default_rng(rng)
    parts = []
    for rows in classes:
        n_train = max(1, round(len(rows) * train))
        n_validation = round(len(rows) * validation)
        cuts = [n_train, n_train + n_validation]
        parts.append(np.split(generator.permutation(rows), cuts))
    return parts


def _from_parts(n: int, parts: Iterable[list[Array]]) -> Split:
    masks = np.zeros((3, n), bool)
    for part in parts:
        for mask, rows in zip(masks, part, strict=True):
            mask[rows] = True
    return Split(*masks)
