"""`fit`, which trains any model on any data set, and its result."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from gsp._util.limits import warn
from gsp.datasets import is_many_graphs
from gsp.torch.models import GraphRegressor, evaluating
from gsp.torch.storage import is_ours, note_usage
from gsp.torch.training._checkpoint import Checkpoint, Plan, Record
from gsp.torch.training._graphs import GraphTask
from gsp.torch.training._loop import check_device, train
from gsp.torch.training._neighbourhoods import GROWTH_IN_TRAINING
from gsp.torch.training._nodes import NodeTask
from gsp.torch.training._objectives import Objective, Options
from gsp.torch.training._task import Task
from gsp.torch.training._units import standard_features, standard_targets, units_for

_TRIAL_EPOCHS = 10  # a run of no more epochs has hardly left its random start, and is not judged


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """How the best weights of a run of `fit` did.

    Attributes
    ----------
    metric : str
        The name of the metric. A function's is ``"score"``, or ``"error"`` if less is better.
    validation_score, test_score : float
        By that metric. The second is NaN if the test set is empty.
    best_epoch : int
        The index in `history` of the weights that were kept.
    history : dict of str to list of float
        For each epoch: ``"train_loss"``, ``"validation_loss"``, the metric as in
        ``"validation_roc_auc"``, and for classes ``"validation_accuracy"``.
    """

    metric: str
    validation_score: float
    test_score: float
    best_epoch: int
    history: dict[str, list[float]]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "metric" not in state:  # the oldest pickles name their scores after the metric
            metric = "mae" if "test_mae" in state else "accuracy"
            scores = {f"{part}_score": state[f"{part}_{metric}"] for part in ("validation", "test")}
            state = state | scores | {"metric": metric}
        vars(self).update(state)

    def __repr__(self) -> str:
        return (
            f"FitResult(metric={self.metric!r}, validation_score={self.validation_score:.4g}, "
            f"test_score={self.test_score:.4g}, best_epoch={self.best_epoch})"
        )


def fit(
    model: nn.Module,
    dataset: Any,
    split: Any = None,
    *,
    metric: Any = None,
    loss: Any = None,
    class_weight: Any = "auto",
    standardize: bool = True,
    batch_size: int | None = None,
    epochs: int | None = None,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    patience: int | None = 200,
    seed: int = 0,
    device: torch.device | str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> FitResult:
    """Train a model with Adam to predict classes, several labels or numbers.

    The labels decide which, unless `metric` or `loss` does:

    ======================  ====================  ===================  =============
    Labels                  Outputs               Loss                 Metric
    ======================  ====================  ===================  =============
    A whole number from 0   A logit for a class   ``"cross_entropy"``  ``"accuracy"``
    Columns of 0 and 1      Log-odds of a column  ``"cross_entropy"``  ``"roc_auc"``
    Other numbers           Those numbers         ``"absolute"``       ``"mae"``
    ======================  ====================  ===================  =============

    One of gsp's models takes features and gives targets in their own units: `fit` measures the
    units, and the model keeps them.

    The model is left in evaluation mode, with the weights and buffers of its best validation score
    (and among those, its least validation loss). Test labels are scored once, after training.

    Parameters
    ----------
    model : torch.nn.Module
        ``model(x, graph)`` gets the features, as a CSR tensor if they are sparse, and a
        `TensorGraph`. It returns (n, outputs). For many graphs it is a `GraphRegressor`.
    dataset : NodeDataset, GraphDataset, or PyTorch Geometric's Data or a list of them
        With a ``Data``, a model whose second argument is named ``edge_index`` gets that.
    split : Split, tuple, dict or path, optional
        The training, validation and test sets: three masks or lists of node ids, in that order
        or by name, or a file for `gsp.datasets.read_split`. By default the data set's own, such as
        the masks of a ``Data``.
    metric : {"accuracy", "balanced_accuracy", "roc_auc", "f1", "mae"} or callable, optional
        What picks the best epoch. With two classes, ROC AUC and F1 are those of class 1, and
        otherwise the mean over classes or columns. A function ``metric(outputs, labels)`` gets
        tensors, and one of scikit-learn's gets the arrays that it expects. Whether more or less is
        better is found by trying the function on right and on wrong outputs.
    loss : {"cross_entropy", "absolute", "squared"} or callable, optional
        The last two, also named "mae" and "mse", count each column's errors in its standard
        deviation. A function ``loss(outputs, labels)`` returns the mean over its rows.
    class_weight : "auto", "balanced", None, sequence or dict
        The weight of each class in the loss, or of each column's 1 against its 0. "balanced" gives
        all the same total. With weights, the default metric of classes is "balanced_accuracy".
        "auto" trains without weights first. If a rare class is then hardly ever predicted, it
        trains again with balanced weights, and keeps the better result on the validation set.
        Either way the scores are by the same metric, so that runs can be compared.
    standardize : bool
        Whether a new model of gsp's standardises its features. Columns of 0 and 1 are left as they
        are, and columns that are mostly zero are not centred. A column that only numbers the rows
        is ignored, and a marker of missing values such as -9999 is an error. A model that was
        trained before keeps the units that it has.
    batch_size : int, optional
        The training nodes of one step, which sees only their neighbourhood. By default each step
        takes the whole graph, or 64 of many graphs.
    epochs : int, optional
        The most epochs to run. By default 1,000, or on many graphs as few as take 16,400 steps.
    lr, weight_decay : float
        Adam's. On many graphs the rate rises to `lr` over the first 3 % of the steps, and then
        falls to zero along a cosine.
    patience : int or None
        Stop after this many epochs without a better one.
    seed : int
        Decides dropout and batches. Training starts from the model's weights as they are, so to
        repeat a whole run, also call ``torch.manual_seed`` before building the model.
    device : torch.device or str, optional
        By default the model's own.
    checkpoint : path, optional
        A file that is written after each epoch, and resumed from if it exists.
    progress : bool, optional
        Whether to show a bar. By default it shows on a terminal or in a notebook.

    Returns
    -------
    FitResult

    Warns
    -----
    UserWarning
        If a classifier ends by predicting a single class, or nearly.

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import PGNN, fit
    >>> digits = gsp.datasets.load("digits")
    >>> _ = torch.manual_seed(0)
    >>> model = PGNN(64, 16, 10, p=1.5, mu=0.1, steps=4)
    >>> result = fit(model, digits, gsp.datasets.split(digits, "random"), epochs=100)
    >>> result.test_score > 0.9
    True
    """
    is_auto = isinstance(class_weight, str) and class_weight == "auto"
    options = Options(
        metric=metric,
        loss=loss,
        class_weight=None if is_auto else class_weight,
        may_balance=is_auto and not callable(loss),
        standardize=bool(standardize),
        batch_size=batch_size,
        epochs=epochs,
        lr=lr,
        weight_decay=weight_decay,
        patience=patience,
        seed=seed,
    )
    if not isinstance(model, nn.Module) or not list(model.parameters()):
        raise TypeError(f"model must be a torch module with parameters, got {model!r}.")
    if device is not None:
        check_device(device)
        model.to(device)
    is_of_graphs = isinstance(model, GraphRegressor) or is_many_graphs(dataset)
    task: Task = (GraphTask if is_of_graphs else NodeTask)(model, dataset, batch_size)
    split = task.checked_split(split)
    objective = Objective(task, split, options)

    file = Checkpoint(checkpoint, task, objective)
    epochs = int(epochs or task.usual_epochs(split))
    plan = file.plan or file.begin(
        Plan(epochs, options.may_balance, GROWTH_IN_TRAINING, *units_for(task, objective))
    )
    if isinstance(task, NodeTask):
        task.growth = plan.growth

    unseen = np.flatnonzero(split.validation | split.test)
    with standard_features(task, plan.feature_units):
        with standard_targets(task, objective, plan.target_offset):
            record = train(task, objective, plan.epochs, file, progress=progress)
            is_judged = objective.predicts != "numbers" and record.n_epochs > _TRIAL_EPOCHS
            if is_judged and plan.may_balance:
                record = _rebalanced(task, objective, record, plan, file, progress)
        with evaluating(model):
            outputs = task.outputs(unseen)
    note_usage(model, predicts=objective.predicts, batched=bool(batch_size) and not is_of_graphs)
    if is_ours(model) and task.dataset.feature_names:
        model.feature_names = task.dataset.feature_names

    if is_judged and objective.predicts_one_class(outputs):
        warn(
            f"The model predicts a single class for all or nearly all of the {len(outputs):,} "
            "validation and test rows, so it has learned little beyond a guess.",
            UserWarning,
        )
    is_test = split.test[unseen]
    test_outputs = outputs[torch.tensor(is_test, device=outputs.device)]
    return FitResult(
        metric=objective.metric_name,
        validation_score=record.best_figures[f"validation_{objective.metric_name}"],
        test_score=objective.score(test_outputs, unseen[is_test]) if is_test.any() else math.nan,
        best_epoch=record.best_epoch,
        history=record.history,
    )


def _rebalanced(
    task: Task,
    objective: Objective,
    record: Record,
    plan: Plan,
    checkpoint: Checkpoint,
    progress: bool | None,
) -> Record:
    """If a run neglects a rare class, train again with balanced weights, and keep the better."""
    model, split, options = task.model, objective.split, objective.options
    with evaluating(model):
        # Test labels are not looked at: the test rows only make the counts of predictions steadier.
        outputs = task.outputs(np.flatnonzero(split.validation | split.test))
    if not objective.neglects_a_class(outputs):
        return record

    def merit() -> float:
        # Accuracy rewards neglect, and ROC AUC does not see it.
        metric = "balanced_accuracy" if options.metric in (None, "roc_auc") else None
        rows = np.flatnonzero(split.validation)
        with evaluating(model):
            return objective.sign * objective.score(task.outputs(rows), rows, metric)

    merit_before = merit()
    balanced = Objective(task, split, replace(options, class_weight="balanced"))
    model.load_state_dict(record.first_weights, strict=False)  # lazy modules had none
    again = train(task, balanced, plan.epochs, checkpoint, progress=progress, balanced=True)
    if merit() > merit_before:
        return again
    model.load_state_dict(record.best_weights)
    return record
