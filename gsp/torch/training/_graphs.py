"""Training a regressor on many small graphs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from gsp._checks import check_choice, check_count
from gsp._typing import Array
from gsp.datasets import GraphDataset, Split, check_split
from gsp.graphs import stored_adjacency
from gsp.torch.models import GraphRegressor, evaluating
from gsp.torch.operators import TensorGraph, widened
from gsp.torch.training._checkpoint import CheckpointPath, Figures
from gsp.torch.training._devices import place
from gsp.torch.training._loop import Plan, descend, train

_WARM_UP = 0.03  # the share of the steps in which the learning rate rises
_EVALUATION_BATCH = 256  # graphs; with no gradient to keep, more fit than in training
_EXPONENTS = {"absolute": 1, "squared": 2}


@dataclass(frozen=True, eq=False, repr=False)
class GraphFitResult:
    """How the best weights of a run of `fit_graphs` did.

    Attributes
    ----------
    validation_mae, test_mae : float
        The mean absolute error over graphs and targets, in the targets' units. The second is NaN
        if the test set is empty.
    best_epoch : int
        The index in `history` of the weights that were kept.
    history : dict of str to list of float
        ``"train_loss"``, ``"validation_loss"`` and ``"validation_mae"``, for each epoch.
    """

    validation_mae: float
    test_mae: float
    best_epoch: int
    history: dict[str, list[float]]

    def __repr__(self) -> str:
        return (
            f"GraphFitResult(validation_mae={self.validation_mae:.4g}, "
            f"test_mae={self.test_mae:.4g}, best_epoch={self.best_epoch})"
        )


def fit_graphs(
    model: GraphRegressor,
    dataset: GraphDataset,
    split: Split,
    *,
    epochs: int = 60,
    lr: float = 1e-3,
    weight_decay: float = 0,
    batch_size: int = 64,
    loss: Literal["absolute", "squared"] = "absolute",
    patience: int | None = None,
    seed: int = 0,
    device: torch.device | str | None = None,
    checkpoint: CheckpointPath | None = None,
    progress: bool | None = None,
) -> GraphFitResult:
    """Train a `GraphRegressor` by Adam on mini-batches, with standardised targets.

    The learning rate rises to `lr` over the first 3 % of the steps, and then falls to zero along a
    cosine. The model is left in evaluation mode, with the weights of its least validation error.

    Parameters
    ----------
    model : GraphRegressor
    dataset : GraphDataset
        Targets that are NaN are left out of every error.
    split : Split
    epochs, lr, weight_decay, patience, device, checkpoint, progress
        As for `fit`.
    batch_size : int
    loss : {"absolute", "squared"}
        The error to minimise.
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
    check_choice("loss", loss, _EXPONENTS)
    check_count("batch_size", batch_size, least=1)
    _check_task(model, dataset, split)
    batches = _Batches(dataset, place(model, device))
    _standardise(model, dataset.targets[split.train])
    task = _GraphRegression(model, batches, split, plan, batch_size, loss)
    record = train(task, plan, checkpoint, progress)
    validation_mae = record.best_figures["validation_mae"]
    return GraphFitResult(validation_mae, task.test_mae(), record.best_epoch, record.history)


def predict_graphs(model: GraphRegressor, dataset: GraphDataset) -> Array:
    """Return a trained model's (graphs, targets) predictions.

    Examples
    --------
    >>> from gsp.torch import GraphRegressor, LanczosNet, predict_graphs
    >>> data = gsp.datasets.GraphDataset([gsp.Graph.from_edges([(0, 1)])], [np.eye(2)], None)
    >>> predict_graphs(GraphRegressor(LanczosNet(2, 8, 8), 3), data).shape
    (1, 3)
    """
    batches = _Batches(dataset, place(model, None))
    with evaluating(model):
        chunks = _chunks(np.arange(len(dataset)), _EVALUATION_BATCH)
        predictions = torch.cat([batches.predict(model, rows) for rows in chunks])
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

    def errors(self, model: GraphRegressor, rows: Array, size: int) -> Iterator[tuple[Tensor, int]]:
        """For each batch: the errors, which are zero where a target is NaN, and how many count."""
        for chunk in _chunks(rows, size):
            targets = self._tensor(self.dataset.targets[chunk])
            known = ~targets.isnan()
            errors = self.predict(model, chunk) - targets.nan_to_num()
            yield errors * known, int(known.sum())

    def _joined(self, arrays: Sequence[Array], rows: Array) -> Tensor:
        return self._tensor(np.concatenate([arrays[row] for row in rows]))

    def _tensor(self, array: Array) -> Tensor:
        dtype = self.weight.dtype if array.dtype.kind == "f" else torch.int64
        return torch.tensor(array, dtype=dtype, device=self.weight.device)


@dataclass(frozen=True)
class _GraphRegression:
    """The task of `fit_graphs`."""

    model: GraphRegressor
    batches: _Batches
    split: Split
    plan: Plan
    batch_size: int
    loss: str

    def learn(self, optimizer: torch.optim.Optimizer, epoch: int) -> float:
        rows = np.flatnonzero(self.split.train)
        shuffled = rows[torch.randperm(len(rows), device="cpu").numpy()]
        n_steps = math.ceil(len(rows) / self.batch_size)
        batches = self.batches.errors(self.model, shuffled, self.batch_size)
        losses = []
        for step, (errors, count) in enumerate(batches):
            done = (epoch + (step + 0.5) / n_steps) / self.plan.epochs  # at the middle of the step
            optimizer.param_groups[0]["lr"] = self.plan.lr * _schedule(done)
            losses.append(descend(optimizer, self._total_loss(errors) / max(count, 1)))
        return float(np.mean(losses))

    def validate(self) -> Figures:
        loss, mae = self._loss_and_mae(self.split.validation)
        return {"validation_loss": loss, "validation_mae": mae}

    def rank(self, figures: Figures) -> tuple[float, ...]:
        return (figures["validation_mae"],)

    def contents(self) -> list[Any]:
        dataset = self.batches.dataset
        parts: list[Any] = [self.batch_size, self.loss]
        parts += [np.flatnonzero(self.split.train), np.flatnonzero(self.split.validation)]
        parts += [dataset.targets, *dataset.features, *(dataset.edge_types or ())]
        for matrix in map(stored_adjacency, dataset.graphs):
            parts += [matrix.indices, matrix.data]
        return parts

    def test_mae(self) -> float:
        with evaluating(self.model):
            _, mae = self._loss_and_mae(self.split.test)
        return mae

    def _total_loss(self, errors: Tensor) -> Tensor:
        return ((errors / self.model.target_scale).abs() ** _EXPONENTS[self.loss]).sum()

    def _loss_and_mae(self, mask: Array) -> tuple[float, float]:
        total_loss = total_error = 0.0
        n_known = 0
        rows = np.flatnonzero(mask)
        for errors, count in self.batches.errors(self.model, rows, _EVALUATION_BATCH):
            total_loss += self._total_loss(errors).item()
            total_error += errors.abs().sum().item()
            n_known += count
        if n_known == 0:
            return math.nan, math.nan
        return total_loss / n_known, total_error / n_known


def _standardise(model: GraphRegressor, targets: Array) -> None:
    """Tell the model the mean and deviation of each target."""
    deviations = np.nanstd(targets, axis=0)
    model.target_mean.copy_(torch.from_numpy(np.nanmean(targets, axis=0)))
    model.target_scale.copy_(torch.from_numpy(np.where(deviations > 0, deviations, 1)))


def _chunks(rows: Array, size: int) -> list[Array]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _schedule(done: float) -> float:
    """The share of `lr` to use when this share of the run is done."""
    return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


def _check_task(model: GraphRegressor, dataset: GraphDataset, split: Split) -> None:
    if not (isinstance(model, GraphRegressor) and isinstance(dataset, GraphDataset)):
        raise TypeError("fit_graphs needs a GraphRegressor and a GraphDataset. For nodes, use fit.")
    check_split(split, len(dataset), "graphs")
    if dataset.n_targets != len(model.target_mean):
        raise ValueError(
            f"The data has {dataset.n_targets} targets, but the model {len(model.target_mean)}."
        )
    unseen = np.isnan(dataset.targets[split.train]).all(axis=0)
    if unseen.any():
        raise ValueError(f"Target {unseen.argmax()} has no value in the training set.")
    if np.isnan(dataset.targets[split.validation]).all():
        raise ValueError("No target has a value in the validation set.")
