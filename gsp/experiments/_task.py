"""What a model is asked to learn: a data set, a way to split it, and any change to it."""

from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from gsp import datasets
from gsp._typing import Array
from gsp.datasets import UNLABELLED, GraphDataset, NodeDataset, Split


@dataclass(frozen=True)
class Task:
    """A column of a table. It holds names and numbers only, so any worker can rebuild the data."""

    dataset: str
    protocol: str
    phi: float | None = None  # of "csbm"
    noise: float | None = None  # the share of edges replaced
    rate: float | None = None  # the share of nodes in training, in place of the protocol's
    size: int | None = None  # nodes of "csbm" or molecules of "qm8", if fewer than usual
    entropy: bool | None = None  # whether to record a pGNN's aggregation entropy

    @property
    def molecules(self) -> bool:
        return self.dataset == "qm8"

    @property
    def description(self) -> dict[str, Any]:
        """What a stored run says of its task. A field added later leaves old ones the same."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def variant(self) -> tuple[str, float] | None:
        """The number that an experiment varies, with its name."""
        given = self.description
        return next(((key, given[key]) for key in ("phi", "noise", "rate") if key in given), None)

    @property
    def plain(self) -> "Task":
        """The task of which this one is a variant, or itself."""
        return Task(self.dataset, self.protocol)

    @property
    def label(self) -> str:
        """Its name in the files of settings and of published figures."""
        variant = " {}={:g}".format(*self.variant) if self.variant else ""
        return f"{self.dataset} {self.protocol}{variant}"


def data_for(task: Task, seed: int) -> tuple[Any, Split]:
    """The data and split of one run. The seed draws whatever is random, but QM8 has one split."""
    if task.molecules:
        molecules = _molecules(task.size)
        return molecules, datasets.split(molecules, task.protocol)
    if task.phi is not None:
        sizes = {"n_nodes": task.size, "n_features": 2 * task.size // 5} if task.size else {}
        dataset = datasets.csbm(task.phi, rng=seed, **sizes)
    else:
        dataset = _load(task.dataset)
    split = split_for(dataset, task.protocol, seed)
    if task.noise:
        noisy = datasets.with_noisy_edges(dataset.graph, task.noise, rng=seed)
        dataset = replace(dataset, graph=noisy)
    return dataset, _thinned(dataset, split, task.rate, seed) if task.rate else split


def split_for(dataset: NodeDataset, protocol: str, seed: int) -> Split:
    """A run's seed draws a random split, or picks one of the fixed ones."""
    return datasets.split(dataset, protocol, rng=seed, index=seed % max(len(dataset.splits), 1))


def first_graphs(dataset: GraphDataset, count: int) -> GraphDataset:
    """The start of a data set."""
    parts = ("graphs", "features", "targets", "edge_types")
    return replace(dataset, **{part: getattr(dataset, part)[:count] for part in parts})


def largest_class_share(labels: Array, split: Split) -> float | None:
    """The test accuracy of always guessing the commonest test class."""
    tested = labels[split.test]
    return float(np.bincount(tested).max() / len(tested)) if len(tested) else None


def dropped_classes(labels: Array, split: Split) -> list[int]:
    """The classes that training never sees."""
    return np.setdiff1d(labels[labels != UNLABELLED], labels[split.train]).tolist()


def _thinned(dataset: NodeDataset, split: Split, rate: float, seed: int) -> Split:
    """New training nodes. The other sets stay, so no test node has helped to choose a setting."""
    labels = np.where(split.validation | split.test, UNLABELLED, dataset.labels)
    share = rate * len(labels) / np.count_nonzero(labels != UNLABELLED)
    pool = NodeDataset(dataset.graph, None, labels)
    drawn = datasets.split(pool, "random", rng=seed, train=share, validation=0)
    return replace(split, train=drawn.train)


# A worker keeps its graphs, and so their Ritz pairs, from one run to the next.
_load = lru_cache(maxsize=16)(datasets.load)


@lru_cache(maxsize=1)
def _molecules(size: int | None) -> GraphDataset:
    molecules = datasets.load_qm8()
    return first_graphs(molecules, size) if size else molecules
