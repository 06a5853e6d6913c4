"""A user's own data set as a task, which stored runs know by its contents."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import check_choice
from gsp.datasets import NodeDataset, as_node_dataset, check_split, is_labelled
from gsp.experiments._task import OWN, SCORES, Task

_DIGEST_LENGTH = 20
_LONGEST_NAME = 40


def is_data(value: Any) -> bool:
    """Whether it is meant as a data set, and not as the name of one or as several."""
    kinds = ("graph", "graphs", "edge_index", "node_types")  # the last of PyG's HeteroData
    return any(hasattr(value, name) for name in kinds)


def names_and_tasks(datasets: Any, metric: str | None) -> tuple[list[str], list[Task]]:
    """The names in `reproduce`'s ``datasets``, and the tasks of the data sets in it."""
    if isinstance(datasets, str) or is_data(datasets) or not isinstance(datasets, Iterable):
        datasets = [datasets]
    named = datasets.items() if isinstance(datasets, Mapping) else [(None, d) for d in datasets]
    names = [each for _, each in named if isinstance(each, str)]
    tasks = [own_task(each, name, metric) for name, each in named if not isinstance(each, str)]
    return names, tasks


def own_task(data: Any, name: Any, metric: str | None) -> Task:
    """Check a data set once, where a fault would fail every run."""
    from gsp.torch import standardized_features

    if hasattr(data, "graphs"):
        raise TypeError("A data set of your own must be one graph. For many, use gsp.torch.fit.")
    dataset = as_node_dataset(data)
    if dataset.labels is None:
        raise ValueError("The data set has no labels to learn.")
    if dataset.features is None:  # each node is its own, as in `gsp train`
        dataset = replace(dataset, features=sp.eye_array(dataset.graph.n_nodes))
    # Here, and not in the models, so that the baselines and a user's own get the same features.
    dataset = replace(dataset, features=standardized_features(dataset.features))
    digest = _digest(dataset)
    # The name goes into file names, figures and spreadsheets, where it must be mere text.
    title = re.sub(r"[^\w.]+", "-", str(name or dataset.name or ""))[:_LONGEST_NAME].strip("-._")
    title = title or f"data-{digest[:6]}"
    task = Task(title, OWN, metric=_checked_metric(metric, dataset), own=dataset, digest=digest)
    for seed in range(max(len(dataset.splits), 1)):
        _, split = task.data(seed)
        check_split(split, dataset.graph.n_nodes, "nodes")
        if not split.test.any():
            raise ValueError(f"Split {seed} of {title} has no test nodes to compare models on.")
        if not is_labelled(dataset.labels)[split.train | split.validation | split.test].all():
            raise ValueError(f"Split {seed} of {title} holds nodes that have no label.")
    return task


def _checked_metric(metric: str | None, dataset: NodeDataset) -> str:
    """By default the one that `gsp.torch.fit` takes for such labels."""
    labels = dataset.labels
    if not dataset.n_targets:
        allowed = [name for name in SCORES if name != "mae"]
    elif np.isin(labels[~np.isnan(labels)], (0, 1)).all():
        allowed = list(dict.fromkeys(["roc_auc", *SCORES]))
    else:
        allowed = ["mae"]
    return check_choice("For these labels, metric", metric or allowed[0], allowed)


def _digest(dataset: NodeDataset) -> str:
    """Of the values that decide a run, whatever types they are stored in."""
    parts = [dataset.labels]
    for matrix in (dataset.graph.adjacency, dataset.features):
        if sp.issparse(matrix):
            parts += [matrix.shape, matrix.indptr, matrix.indices, matrix.data]
        else:
            parts.append(matrix)
    for split in dataset.splits:
        parts += [split.train, split.validation, split.test]
    digest = hashlib.sha256(f"{dataset.n_classes} classes".encode())
    for part in parts:
        values = np.ascontiguousarray(part, "<f8")
        digest.update(str(values.shape).encode())
        digest.update(values.data)
    return digest.hexdigest()[:_DIGEST_LENGTH]
