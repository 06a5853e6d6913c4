"""What a model is asked to learn: a data set, a way to split it, and any change to it."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gsp import datasets
from gsp._util.extras import require
from gsp._util.typing import Array
from gsp.datasets import UNLABELLED, GraphDataset, NodeDataset, Split, needs_download

OWN = "own"  # the protocol of a user's data set: its splits if it has any, or else random ones

# One run is too few to judge settings by on so few validation nodes, and on PubMed, where the
# settings differ by less than the seeds do.
_FEW_VALIDATION_NODES = 100
_JUDGED_TWICE = {
    *product(("cora", "citeseer", "pubmed"), ("pgnn",)),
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


@dataclass(frozen=True)
class Task:
    """A column of a table. It holds all that any worker needs to rebuild the data."""

    dataset: str
    protocol: str
    _: KW_ONLY
    phi: float | None = None  # of a block model, which each run draws anew
    noise: float | None = None  # the share of edges replaced
    rate: float | None = None  # the share of nodes in training, in place of the protocol's
    size: int | None = None  # of a block model or of QM8, if smaller than in the papers
    entropy: bool | None = None  # whether to record a pGNN's aggregation entropy
    metric: str | None = None  # by default accuracy
    # A user's data set, which travels to the workers, and the digest that stands for it.
    own: NodeDataset | None = field(default=None, compare=False, repr=False)
    digest: str | None = None

    @property
    def is_of_molecules(self) -> bool:
        return self.dataset == "qm8" and self.own is None

    @property
    def score(self) -> Score:
        """How its results are shown."""
        if self.is_of_molecules:
            return Score("MAE × 1000", scale=1000, digits=2, more_is_better=False)
        return SCORES[self.metric or "accuracy"]

    @property
    def variant(self) -> tuple[str, float] | None:
        """The name and value of the number that sets it apart from the plain task, if any."""
        values = [("phi", self.phi), ("noise", self.noise), ("rate", self.rate)]
        return next(((name, value) for name, value in values if value is not None), None)

    @property
    def plain_label(self) -> str:
        """The label of the task of which this one is a variant, or its own."""
        return f"{self.dataset} {self.protocol}"

    @property
    def label(self) -> str:
        """Its name in the files of settings and of published figures."""
        return self.plain_label + (" {}={:g}".format(*self.variant) if self.variant else "")

    @property
    def description(self) -> dict[str, Any]:
        """What a stored run says of it. A user's data set is known by its digest, not its name."""
        values = vars(self) | ({} if self.own is None else {"own": None, "dataset": None})
        return {name: value for name, value in values.items() if value is not None}

    @property
    def runs_per_trial(self) -> int:
        """How many runs a search needs to judge one choice of settings."""
        if self.own is None:
            return 2 if (self.dataset, self.protocol) in _JUDGED_TWICE else 1
        _, split = self.data(0)
        return 2 if split.validation.sum() < _FEW_VALIDATION_NODES else 1

    def prepare(self) -> None:
        """Raise what would fail every run, and download once what every worker would."""
        if self.is_of_molecules:
            require("rdkit", "experiments")
        if self.own is None and self.phi is None and needs_download(self.dataset):
            self.data(0)

    def data(self, seed: int) -> tuple[Any, Split]:
        """The data and the split of one run. The seed draws whatever is random."""
        if self.is_of_molecules:
            molecules = _load_molecules(self.size)
            # All runs share the split. As in the paper, it parts the 20 rows that repeat others.
            rows = np.arange(len(molecules))
            return molecules, datasets.split_groups(rows, train=0.8, validation=0.1, rng=0)

        protocol = self.protocol
        if self.own is not None:
            dataset, protocol = self.own, "fixed" if self.own.splits else "random"
        elif self.phi is None:
            dataset = _load(self.dataset)
        elif self.size is None:
            dataset = datasets.csbm(self.phi, rng=seed)
        else:
            n_features = 2 * self.size // 5  # the paper's ratio
            dataset = datasets.csbm(self.phi, n_nodes=self.size, n_features=n_features, rng=seed)
        split = split_for(dataset, protocol, seed)
        if self.noise:
            noisy = datasets.with_noisy_edges(dataset.graph, self.noise, rng=seed)
            dataset = replace(dataset, graph=noisy)
        if self.rate:
            split = _with_label_rate(dataset, split, self.rate, seed)
        return dataset, split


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
