"""Training a regressor on many small graphs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from gsp._checks import check_choice, check_count
from gsp._typing import Array
from gsp.datasets import GraphDataset, Split, check_split
from gsp.graphs import stored_adjacency
from gsp.torch._graph import TensorGraph
from gsp.torch._loop import Checkpoint, Plan, descend, train
from gsp.torch._modules import evaluating, place
from gsp.torch._regressor import GraphRegressor

_WARM_UP = 0.03  # the share of the steps in which the learning rate rises
_EVALUATION_BATCH = 256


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
    checkpoint: Checkpoint = None,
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
    power = 2 if check_choice("loss", loss, ("absolute", "squared")) == "squared" else 1
    check_count("batch_size", batch_size, least=1)
    _check_task(model, dataset, split)
    batches = _Batches(dataset, place(model, device))
    train_rows, validation_rows, test_rows = map(np.flatnonzero, vars(split).values())
    known = dataset.targets[train_rows]
    spread = np.nanstd(known, axis=0)
    model.target_mean.copy_(torch.tensor(np.nanmean(known, axis=0)))
    model.target_scale.copy_(torch.tensor(np.where(spread > 0, spread, 1)))

    def total_loss(errors: Tensor) -> Tensor:
        return ((errors / model.target_scale).abs() ** power).sum()

    def learn(optimizer: torch.optim.Optimizer, epoch: int) -> float:
        order = train_rows[torch.randperm(len(train_rows)).numpy()]
        n_steps, losses = math.ceil(len(order) / batch_size), []
        for step, (errors, count) in enumerate(batches.errors(model, order, batch_size)):
            optimizer.param_groups[0]["lr"] = lr * _schedule(
                (epoch + (step + 0.5) / n_steps) / epochs
            )
            losses.append(descend(optimizer, total_loss(errors) / max(count, 1)))
        return float(np.mean(losses))

    def score(rows: Array) -> tuple[float, float]:
        sums = np.zeros(3)
        for errors, count in batches.errors(model, rows, _EVALUATION_BATCH):
            sums += total_loss(errors).item(), errors.abs().sum().item(), count
        return tuple((sums[:2] / sums[2]).tolist()) if sums[2] else (math.nan, math.nan)

    record = train(
        model,
        plan,
        learn=learn,
        validate=lambda: dict(
            zip(("validation_loss", "validation_mae"), score(validation_rows), strict=True)
        ),
        badness=lambda figures: figures["validation_mae"],
        task=lambda: [batch_size, loss, train_rows, validation_rows, *_contents(dataset)],
        checkpoint=checkpoint,
        progress=progress,
    )
    with evaluating(model):
        _, test_mae = score(test_rows)
    best = record.figures(record.best_epoch)
    return GraphFitResult(best["validation_mae"], test_mae, record.best_epoch, record.history)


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
        return torch.cat([batches.predict(model, rows) for rows in chunks]).numpy(force=True)


class _Batches:
    """A data set whose graphs keep their Ritz pairs from one epoch to the next."""

    def __init__(self, dataset: GraphDataset, weight: Tensor) -> None:
        self.dataset, self.weight = dataset, weight
        self.graphs = [TensorGraph(graph) for graph in dataset.graphs]

    def predict(self, model: GraphRegressor, rows: Array) -> Tensor:
        data, graphs = self.dataset, [self.graphs[row] for row in rows]
        return model(
            self._tensor(np.concatenate([data.features[row] for row in rows])),
            TensorGraph.batch(graphs).to(self.weight.device),
            edge_type=data.edge_types
            and self._tensor(np.concatenate([data.edge_types[row] for row in rows])),
            batch=self._tensor(np.repeat(np.arange(len(rows)), [g.n_nodes for g in graphs])),
        )

    def errors(self, model: GraphRegressor, rows: Array, size: int) -> Iterator[tuple[Tensor, int]]:
        """For each batch: the errors, which are zero where a target is NaN, and how many count."""
        for chunk in _chunks(rows, size):
            targets = self._tensor(self.dataset.targets[chunk])
            known = ~targets.isnan()
            yield (self.predict(model, chunk) - targets.nan_to_num()) * known, int(known.sum())

    def _tensor(self, array: Array) -> Tensor:
        dtype = self.weight.dtype if array.dtype.kind == "f" else torch.int64
        return torch.tensor(array, dtype=dtype, device=self.weight.device)


def _chunks(rows: Array, size: int) -> list[Array]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _schedule(done: float) -> float:
    return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


def _check_task(model: GraphRegressor, dataset: GraphDataset, split: Split) -> None:
    if not (isinstance(model, GraphRegressor) and isinstance(dataset, GraphDataset)):
        raise TypeError("fit_graphs needs a GraphRegressor and a GraphDataset. For nodes, use fit.")
    check_split(split, len(dataset), "graphs")
    if dataset.n_targets != len(model.target_mean):
        raise ValueError(
            f"The data has {dataset.n_targets} targets, but the model {len(model.target_mean)}."
        )
    if (unseen := np.isnan(dataset.targets[split.train]).all(axis=0)).any():
        raise ValueError(f"Target {unseen.argmax()} has no value in the training set.")
    if np.isnan(dataset.targets[split.validation]).all():
        raise ValueError("No target has a value in the validation set.")


def _contents(dataset: GraphDataset) -> list[Any]:
    matrices = [stored_adjacency(graph) for graph in dataset.graphs]
    edges = [part for matrix in matrices for part in (matrix.indices, matrix.data)]
    return [dataset.targets, *dataset.features, *(dataset.edge_types or ()), *edges]
