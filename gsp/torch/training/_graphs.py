"""Training a model of whole graphs, on many small ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gsp._util.checks import check_count
from gsp._util.typing import Array
from gsp.datasets import (
    GraphDataset,
    Split,
    as_graph_dataset,
    as_split,
    check_split,
    is_labelled,
    is_many_graphs,
)
from gsp.graphs import stored_adjacency
from gsp.torch.models import GraphRegressor, evaluating
from gsp.torch.operators import TensorGraph, widened
from gsp.torch.storage import note_usage
from gsp.torch.training._batches import chunks
from gsp.torch.training._checkpoint import CheckpointPath, Figures
from gsp.torch.training._devices import place
from gsp.torch.training._diagnosis import diagnose
from gsp.torch.training._loop import Plan, Setting, descend, train
from gsp.torch.training._objectives import (
    Choices,
    Classes,
    LossChoice,
    MetricChoice,
    Numbers,
    Objective,
    is_column_of_classes,
    objective_of,
)
from gsp.torch.training._results import FitResult, GraphFitResult, as_graph_result, result_of

GRAPHS_IN_A_BATCH = 64
_WARM_UP = 0.03  # the share of the steps in which the learning rate rises
_EVALUATION_BATCH = 256  # graphs; with no gradient to keep, more fit than in training


def fit_graphs(
    model: GraphRegressor,
    dataset: GraphDataset,
    split: Any,
    *,
    metric: MetricChoice = None,
    class_weight: Any = None,
    epochs: int = 60,
    lr: float = 1e-3,
    weight_decay: float = 0,
    batch_size: int = GRAPHS_IN_A_BATCH,
    loss: LossChoice = "absolute",
    patience: int | None = None,
    seed: int = 0,
    device: torch.device | str | None = None,
    checkpoint: CheckpointPath | None = None,
    progress: bool | None = None,
) -> GraphFitResult:
    """Train a `GraphRegressor` by Adam on mini-batches, to predict numbers or classes of graphs.

    The learning rate rises to `lr` over the first 3 % of the steps, and then falls to zero along a
    cosine. The model is left in evaluation mode, with the weights of its best validation score.

    Numbers are standardised. The targets are classes instead if they are one column of whole
    numbers and the model has an output for each, or if an option is one for classes.

    Parameters
    ----------
    model : GraphRegressor
    dataset : GraphDataset
        Targets that are NaN are left out of every error.
    split, metric, class_weight, epochs, lr, weight_decay, patience, device, checkpoint, progress
        As for `fit`.
    batch_size : int
    loss : {"absolute", "squared", "cross_entropy"} or callable
        As for `fit`. For classes, the default stands for the cross-entropy.
    seed : int
        Decides the order of the graphs, and dropout.

    Returns
    -------
    GraphFitResult

    Examples
    --------
    >>> from gsp.torch import GraphRegressor, LanczosNet, fit_graphs
    >>> paths = [gsp.Graph.from_edges([(i, i + 1) for i in range(n)]) for n in range(1, 11)]
    >>> data = gsp.datasets.GraphDataset(paths, [g.degrees for g in paths], np.arange(10))
    >>> model = GraphRegressor(LanczosNet(1, 8, 8), 1)
    >>> result = fit_graphs(model, data, gsp.datasets.split(data, "random"), epochs=2)
    >>> len(result.history["validation_mae"])
    2
    """
    plan = Plan(epochs, lr, weight_decay, patience, seed)
    batch_size = check_count("batch_size", batch_size, least=1)
    dataset = _checked_dataset(model, dataset)
    if loss == "absolute":
        has_classes = is_column_of_classes(dataset.targets) and len(model.target_mean) > 1
        if has_classes or Choices(metric, None, class_weight).for_classes:
            loss = None
    choices = Choices(metric, loss, class_weight)
    setting = Setting(device, checkpoint, progress)
    return as_graph_result(fit_many(model, dataset, split, choices, batch_size, plan, setting))


def fit_many(
    model: Any,
    data: Any,
    split: Any,
    choices: Choices,
    batch_size: int,
    plan: Plan,
    setting: Setting,
) -> FitResult:
    """The work of `fit_graphs`, and of `fit` on many graphs."""
    dataset = _checked_dataset(model, data)
    split = as_split(split, dataset)
    check_split(split, len(dataset), "graphs")
    weight = place(model, setting.device)
    n_outputs = len(model.target_mean)
    if n_outputs != dataset.n_targets and not is_column_of_classes(dataset.targets):
        raise ValueError(f"The data has {dataset.n_targets} targets, but the model {n_outputs}.")
    if dataset.n_targets == 1 and n_outputs > 1:  # a graph without a class is of no use
        known = is_labelled(dataset.targets)
        split = Split(split.train & known, split.validation & known, split.test & known)
        check_split(split, len(dataset), "graphs")
    objective = objective_of(dataset.targets, split, choices, weight, n_outputs)
    _check_width(objective, n_outputs)
    _set_units(model, objective)

    batches = _Batches(dataset, weight)
    task = _GraphTask(model, batches, split, objective, plan, batch_size)
    record = train(task, plan, setting)
    note_usage(model, predicts=objective.predicts)
    test_rows = np.flatnonzero(split.test)
    with evaluating(model):
        outputs = batches.predict_all(model, test_rows)
        unseen = outputs
        if objective.is_categorical:
            validated = batches.predict_all(model, np.flatnonzero(split.validation))
            unseen = torch.cat([validated, outputs])
        diagnose(record, objective, unseen, "graphs")
        return result_of(record, objective, outputs, test_rows)


def predict_graphs(model: GraphRegressor, dataset: GraphDataset) -> Array:
    """Return a trained model's (graphs, targets) predictions. A classifier's are logits.

    Examples
    --------
    >>> from gsp.torch import GraphRegressor, LanczosNet, predict_graphs
    >>> data = gsp.datasets.GraphDataset([gsp.Graph.from_edges([(0, 1)])], [np.eye(2)], None)
    >>> predict_graphs(GraphRegressor(LanczosNet(2, 8, 8), 3), data).shape
    (1, 3)
    """
    dataset = _checked_dataset(model, dataset)
    batches = _Batches(dataset, place(model, None))
    with evaluating(model):
        predictions = batches.predict_all(model, np.arange(len(dataset)))
    return widened(predictions).numpy(force=True)


class _Batches:
    """A data set whose graphs keep their Ritz pairs from one epoch to the next."""

    def __init__(self, dataset: GraphDataset, weight: Tensor) -> None:
        self.dataset = dataset
        self.weight = weight  # whose device and precision the batches take
        self.graphs = [TensorGraph(graph) for graph in dataset.graphs]

    def predict(self, model: GraphRegressor, rows: Array) -> Tensor:
        """The model's output for the batch of these graphs."""
        graphs = [self.graphs[row] for row in rows]
        union = TensorGraph.batch(graphs).to(self.weight.device)
        x = self._joined(self.dataset.features, rows)
        types = self.dataset.edge_types
        edge_type = None if types is None else self._joined(types, rows)
        batch = np.repeat(np.arange(len(rows)), [graph.n_nodes for graph in graphs])
        return model(x, union, edge_type=edge_type, batch=self._tensor(batch))

    def predict_each(
        self, model: GraphRegressor, rows: Array, size: int
    ) -> Iterator[tuple[Array, Tensor]]:
        """Each batch of a size, with its outputs."""
        for batch in chunks(rows, size):
            yield batch, self.predict(model, batch)

    def predict_all(self, model: GraphRegressor, rows: Array) -> Tensor:
        """The outputs for any number of graphs, in a block without gradients."""
        outputs = [each for _, each in self.predict_each(model, rows, _EVALUATION_BATCH)]
        return torch.cat(outputs) if outputs else self.weight.new_empty(0, len(model.target_mean))

    def _joined(self, arrays: Sequence[Array], rows: Array) -> Tensor:
        return self._tensor(np.concatenate([arrays[row] for row in rows]))

    def _tensor(self, array: Array) -> Tensor:
        dtype = self.weight.dtype if array.dtype.kind == "f" else torch.int64
        return torch.tensor(array, dtype=dtype, device=self.weight.device)


@dataclass(frozen=True)
class _GraphTask:
    model: GraphRegressor
    batches: _Batches
    split: Split
    objective: Objective
    plan: Plan
    batch_size: int

    def learn(self, optimizer: torch.optim.Optimizer, epoch: int) -> float:
        rows = np.flatnonzero(self.split.train)
        shuffled = rows[torch.randperm(len(rows), device="cpu").numpy()]
        n_steps = math.ceil(len(rows) / self.batch_size)
        losses = []
        batches = self.batches.predict_each(self.model, shuffled, self.batch_size)
        for step, (batch, outputs) in enumerate(batches):
            done = (epoch + (step + 0.5) / n_steps) / self.plan.epochs  # at the middle of the step
            optimizer.param_groups[0]["lr"] = self.plan.lr * _schedule(done)
            losses.append(descend(optimizer, self.objective.loss(outputs, batch)))
        return float(np.mean(losses))

    def validate(self) -> Figures:
        rows = np.flatnonzero(self.split.validation)
        return self.objective.validate(self.batches.predict_all(self.model, rows), rows)

    def rank(self, figures: Figures) -> tuple[float, ...]:
        key = self.objective.rank(figures)
        return key if self.objective.is_categorical else key[:1]  # only counts tie often

    def contents(self) -> list[Any]:
        dataset, choices = self.batches.dataset, self.objective.choices
        loss_name = choices.loss if isinstance(choices.loss, str) else None
        parts: list[Any] = [self.batch_size, loss_name]
        parts += [np.flatnonzero(self.split.train), np.flatnonzero(self.split.validation)]
        parts += [dataset.targets, *dataset.features, *(dataset.edge_types or ())]
        for matrix in map(stored_adjacency, dataset.graphs):
            parts += [matrix.indices, matrix.data]
        return parts + (replace(choices, loss=None) if loss_name else choices).contents()


def _set_units(model: GraphRegressor, objective: Objective) -> None:
    """Tell the model the mean and deviation of each target. Logits have no units."""
    if isinstance(objective, Numbers):
        model.target_mean.copy_(objective.mean)
        model.target_scale.copy_(objective.scale)
    else:
        model.target_mean.zero_()
        model.target_scale.fill_(1)


def _schedule(done: float) -> float:
    """The share of `lr` to use when this share of the run is done."""
    return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


def _checked_dataset(model: nn.Module, data: Any) -> GraphDataset:
    if not (isinstance(model, GraphRegressor) and is_many_graphs(data)):
        raise TypeError(
            "Many graphs need a GraphRegressor and a GraphDataset. For nodes, use fit on a "
            "NodeDataset."
        )
    return as_graph_dataset(data)


def _check_width(objective: Objective, n_outputs: int) -> None:
    if not isinstance(objective, Classes):
        n_targets = objective.training_labels.shape[1]
        if n_targets != n_outputs:
            raise ValueError(f"The data has {n_targets} targets, but the model {n_outputs}.")
    elif n_outputs < objective.n_classes:
        raise ValueError(
            f"The data has {objective.n_classes} classes, so the model needs as many n_targets, "
            f"but it has {n_outputs}."
        )
