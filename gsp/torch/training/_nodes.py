"""Training a model of nodes."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.datasets import NodeDataset, Split, as_node_dataset, as_split, check_split, is_labelled
from gsp.graphs import node_index, stored_adjacency
from gsp.torch.models import evaluating
from gsp.torch.storage import note_usage
from gsp.torch.training._batches import PIECE, chunks
from gsp.torch.training._checkpoint import Figures
from gsp.torch.training._devices import place
from gsp.torch.training._diagnosis import diagnose
from gsp.torch.training._loop import Plan, Setting, descend, train
from gsp.torch.training._objectives import Choices, Numbers, Objective, objective_of
from gsp.torch.training._passes import Passes, takes_edge_index
from gsp.torch.training._results import FitResult, result_of
from gsp.torch.training._units import in_standard_units

_PROBE = 256  # nodes whose outputs show what units a model is in


def fit_nodes(
    model: nn.Module,
    data: Any,
    split: Any,
    choices: Choices,
    batch_size: int | None,
    plan: Plan,
    setting: Setting,
) -> FitResult:
    """The work of `fit` on a `NodeDataset`, or a ``Data`` of PyTorch Geometric."""
    dataset = _checked_dataset(data)
    split = _checked_split(split, dataset)
    weight = place(model, setting.device)
    n_outputs = getattr(model, "out_channels", None)
    objective = objective_of(dataset.labels, split, choices, weight, n_outputs)
    edge_index = dataset is not data and takes_edge_index(model)
    passes = Passes(
        model, dataset.graph, dataset.features, objective.checked, edge_index=edge_index
    )
    task = _NodeTask(model, dataset, split, objective, passes, batch_size)
    with task.units():
        record = train(task, plan, setting)
    note_usage(model, predicts=objective.predicts, batched=batch_size is not None)

    unseen = np.flatnonzero(split.validation | split.test)
    is_test = split.test[unseen]
    with evaluating(model):
        outputs = passes.final(unseen, batched=batch_size is not None)
        diagnose(record, objective, outputs, "nodes")
        test_outputs = outputs[torch.tensor(is_test, device=outputs.device)]
        return result_of(record, objective, test_outputs, unseen[is_test])


@dataclass(frozen=True)
class _NodeTask:
    model: nn.Module
    dataset: NodeDataset
    split: Split
    objective: Objective
    passes: Passes
    batch_size: int | None

    def learn(self, optimizer: torch.optim.Optimizer, epoch: int) -> float:
        rows = np.flatnonzero(self.split.train)
        if self.batch_size is None:
            return descend(optimizer, self.objective.loss(self.passes.whole(rows), rows))
        rng = np.random.default_rng(int(torch.randint(2**62, (), device="cpu")))
        # Batches of equal size: a last one of a few nodes would be a step at random.
        n_batches = -(-len(rows) // self.batch_size)
        batches = np.array_split(self.passes.sampler.shuffled(rows, rng), n_batches)
        losses = [self._step(optimizer, batch, rng) for batch in progress(batches, "Batches")]
        return float(np.mean(losses))

    def validate(self) -> Figures:
        rows = np.flatnonzero(self.split.validation)
        outputs = self.passes.final(rows, batched=self.batch_size is not None)
        return self.objective.validate(outputs, rows)

    def rank(self, figures: Figures) -> tuple[float, ...]:
        return self.objective.rank(figures)

    def contents(self) -> list[Any]:
        parts = [self.dataset.labels, self.split.train, self.split.validation]
        for matrix in (stored_adjacency(self.dataset.graph), self.dataset.features):
            if sp.issparse(matrix):
                parts += [matrix.indptr, matrix.indices, matrix.data]
            else:
                parts.append(matrix)
        if self.batch_size is not None:
            parts.append(self.batch_size)
        return parts + self.objective.choices.contents()

    def units(self) -> AbstractContextManager[None]:
        """The block to train in."""
        if not isinstance(self.objective, Numbers):
            return nullcontext()
        rng = np.random.default_rng(0)
        rows = rng.permutation(np.flatnonzero(self.split.train))[:_PROBE]

        def run() -> torch.Tensor:
            is_whole = self.batch_size is None
            return self.passes.whole(rows) if is_whole else self.passes.local(rows, rng)

        return in_standard_units(self.model, self.objective.mean, self.objective.scale, run)

    def _step(
        self, optimizer: torch.optim.Optimizer, batch: Array, rng: np.random.Generator
    ) -> float:
        """The gradients of a batch's pieces add up, so only one piece is in memory at a time."""
        size = len(batch) if self.passes.sampler.covers_graph(PIECE) else PIECE
        optimizer.zero_grad()
        total = 0.0
        for piece in chunks(batch, size):
            share = len(piece) / len(batch)
            loss = share * self.objective.loss(self.passes.local(piece, rng), piece)
            loss.backward()
            total += loss.item()
        optimizer.step()
        return total


def _checked_dataset(data: Any) -> NodeDataset:
    dataset = as_node_dataset(data)
    if dataset.labels is None:
        raise ValueError("The data set has no labels to learn.")
    if dataset.features is None:
        raise ValueError(
            "The data set has no features. To learn from the graph alone, give each node its own: "
            "NodeDataset(graph, scipy.sparse.eye_array(graph.n_nodes), labels)."
        )
    return dataset


def _checked_split(given: Any, dataset: NodeDataset) -> Split:
    """The split in the order of the graph's rows."""
    split = as_split(given, dataset)
    check_split(split, dataset.graph.n_nodes, "nodes")
    unknown = (split.train | split.validation | split.test) & ~is_labelled(dataset.labels)
    if unknown.any():
        advice = " Among whole numbers -1 means unknown, unless they are a column, labels[:, None]."
        raise ValueError(
            f"The split holds the unlabelled {node_index(dataset.graph).name(unknown)}."
            + (advice if dataset.n_classes else "")
        )
    return split
