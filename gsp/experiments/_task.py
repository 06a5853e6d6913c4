"""What a model is asked to learn: a data set, a way to split it, and any change to it.

Each kind of task is a class, which knows where its data come from and how it is scored.
"""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import lru_cache
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gsp import datasets
from gsp._util.extras import require
from gsp._util.typing import Array
from gsp.datasets import UNLABELLED, GraphDataset, NodeDataset, Split, needs_download

_QUICK_SIZE = 200  # nodes of a block model, or molecules
# One run is too few to judge by on a validation set of under a hundred nodes, and on PubMed, where
# the settings differ by less than the seeds do.
_JUDGED_TWICE = {
    *((name, "pgnn") for name in ("cora", "citeseer", "pubmed")),
    *product(("wisconsin", "texas", "cornell", "cornell_old"), ("pgnn", "fixed")),
}


class Score(NamedTuple):
    """How tables and figures show a test result."""

    title: str
    scale: int = 100
    digits: int = 1
    more_is_better: bool = True

    @property
    def caption(self) -> str:
        return f"Test {self.title}" + (" in %" if self.scale == 100 else "")

    @property
    def axis(self) -> str:
        return f"test {self.title}" + (" (%)" if self.scale == 100 else "")


SCORES = {  # by the name of the metric in `fit`
    "accuracy": Score("accuracy"),
    "balanced_accuracy": Score("balanced accuracy"),
    "roc_auc": Score("ROC AUC"),
    "f1": Score("F1"),
    "mae": Score("MAE", scale=1, digits=4, more_is_better=False),
}


class Variant(NamedTuple):
    """The number that an experiment varies."""

    name: str
    value: float


@dataclass(frozen=True)
class Task(ABC):
    """A column of a table. It holds all that any worker needs to rebuild the data."""

    dataset: str
    protocol: str

    section: ClassVar[str]  # of defaults.toml
    quick_settings: ClassVar[dict[str, Any]]
    needs_checkpoints: ClassVar[bool]  # whether a run is too long to start again

    @abstractmethod
    def data(self, seed: int) -> tuple[Any, Split]:
        """The data and the split of one run. The seed draws whatever is random."""

    @abstractmethod
    def prepare(self) -> None:
        """Raise what would fail every run, and download once what every worker would."""

    @property
    @abstractmethod
    def score(self) -> Score:
        """How its results are shown."""

    @property
    def is_judged_twice(self) -> bool:
        """Whether a search needs two runs for each trial."""
        return (self.dataset, self.protocol) in _JUDGED_TWICE

    def shortened(self) -> Self:
        """The task of the quick mode."""
        return self

    @property
    def variant(self) -> Variant | None:
        """What sets this task apart from the plain one on its data set and protocol."""
        return None

    @property
    def description(self) -> dict[str, Any]:
        """What a stored run says of its task. A field added later leaves old ones the same."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def plain_label(self) -> str:
        """The label of the task of which this one is a variant, or its own."""
        return f"{self.dataset} {self.protocol}"

    @property
    def label(self) -> str:
        """Its name in the files of settings and of published figures."""
        if self.variant is None:
            return self.plain_label
        return f"{self.plain_label} {self.variant.name}={self.variant.value:g}"


@dataclass(frozen=True)
class NodeTask(Task):
    """Classifying the nodes of a public data set."""

    _: KW_ONLY
    noise: float | None = None  # the share of edges replaced
    rate: float | None = None  # the share of nodes in training, in place of the protocol's
    entropy: bool | None = None  # whether to record a pGNN's aggregation entropy
    metric: str | None = None  # by default accuracy

    section = "nodes"
    quick_settings: ClassVar = {"epochs": 3, "hidden": 8}
    needs_checkpoints = False

    def data(self, seed: int) -> tuple[NodeDataset, Split]:
        dataset = self.source()
        split = split_for(dataset, self.split_protocol, seed)
        if self.noise:
            noisy = datasets.with_noisy_edges(dataset.graph, self.noise, rng=seed)
            dataset = replace(dataset, graph=noisy)
        if self.rate:
            split = _with_label_rate(dataset, split, self.rate, seed)
        return dataset, split

    def source(self) -> NodeDataset:
        """The data before any change."""
        return _load(self.dataset)

    def prepare(self) -> None:
        if needs_download(self.dataset):
            datasets.load(self.dataset)

    @property
    def score(self) -> Score:
        return SCORES[self.metric or "accuracy"]

    @property
    def split_protocol(self) -> str:
        """The protocol of `gsp.datasets.split`."""
        return self.protocol

    @property
    def variant(self) -> Variant | None:
        if self.noise is not None:
            return Variant("noise", self.noise)
        if self.rate is not None:
            return Variant("rate", self.rate)
        return None


@dataclass(frozen=True, kw_only=True)
class BlockModelTask(NodeTask):
    """Classifying the nodes of a contextual stochastic block model, which each run draws anew."""

    phi: float
    size: int | None = None  # nodes, if fewer than the paper's

    def data(self, seed: int) -> tuple[NodeDataset, Split]:
        if self.size is None:
            dataset = datasets.csbm(self.phi, rng=seed)
        else:
            n_features = 2 * self.size // 5  # the paper's ratio
            dataset = datasets.csbm(self.phi, n_nodes=self.size, n_features=n_features, rng=seed)
        return dataset, split_for(dataset, self.protocol, seed)

    def prepare(self) -> None:
        """There is nothing to download."""

    def shortened(self) -> Self:
        return replace(self, size=_QUICK_SIZE)

    @property
    def variant(self) -> Variant:
        return Variant("phi", self.phi)


@dataclass(frozen=True, kw_only=True)
class MoleculeTask(Task):
    """Predicting the spectra of QM8's molecules. All runs share one split."""

    size: int | None = None  # molecules, if not all

    section = "molecules"
    quick_settings: ClassVar = {"epochs": 3, "hidden": 8, "n_layers": 2}
    needs_checkpoints = True

    def data(self, seed: int) -> tuple[GraphDataset, Split]:
        molecules = _load_molecules(self.size)
        # As in the paper, the rows are drawn one by one, although 20 of them repeat a molecule.
        rows = np.arange(len(molecules))
        return molecules, datasets.split_groups(rows, train=0.8, validation=0.1, rng=0)

    def prepare(self) -> None:
        require("rdkit", "experiments")
        if needs_download(self.dataset):
            datasets.load_qm8()

    @property
    def score(self) -> Score:
        return Score("MAE × 1000", scale=1000, digits=2, more_is_better=False)

    def shortened(self) -> Self:
        return replace(self, size=_QUICK_SIZE)


def split_for(dataset: NodeDataset, protocol: str, seed: int) -> Split:
    """A run's seed draws a random split, or picks one of the fixed ones."""
    index = seed % max(len(dataset.splits), 1)
    return datasets.split(dataset, protocol, rng=seed, index=index)


def first_graphs(dataset: GraphDataset, count: int) -> GraphDataset:
    """The start of a data set."""
    parts = ("graphs", "features", "targets", "edge_types")
    return replace(dataset, **{part: getattr(dataset, part)[:count] for part in parts})


def largest_class_share(labels: Array, split: Split) -> float | None:
    """The test accuracy of always guessing the commonest test class."""
    _, sizes = np.unique(labels[split.test], return_counts=True)
    return float(sizes.max() / sizes.sum()) if len(sizes) else None


def dropped_classes(labels: Array, split: Split) -> list[int]:
    """The classes that training never sees."""
    return np.setdiff1d(labels[labels != UNLABELLED], labels[split.train]).tolist()


def _with_label_rate(dataset: NodeDataset, split: Split, rate: float, seed: int) -> Split:
    """New training nodes. The other sets stay, so no test node has helped to choose a setting."""
    labels = np.where(split.validation | split.test, UNLABELLED, dataset.labels)
    share = rate * len(labels) / np.count_nonzero(labels != UNLABELLED)
    pool = NodeDataset(dataset.graph, None, labels)
    drawn = datasets.split(pool, "random", rng=seed, train=share, validation=0)
    return replace(split, train=drawn.train)


# A worker keeps its graphs, and so their Ritz pairs, from one run to the next.
_load = lru_cache(maxsize=16)(datasets.load)


@lru_cache(maxsize=1)
def _load_molecules(size: int | None) -> GraphDataset:
    molecules = datasets.load_qm8()
    return first_graphs(molecules, size) if size else molecules
