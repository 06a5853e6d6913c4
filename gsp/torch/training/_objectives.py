"""What a model is to predict, the loss that it minimises, and the score that picks its best epoch.

A model predicts one of three things for each row, which is a node or a graph:

    "classes"   one class, by a logit for each
    "labels"    several answers of yes (1) or no (0), by their log-odds
    "numbers"   quantities, whose errors count in each column's standard deviation
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from gsp._util.checks import check_choice, check_count, check_number, finite_array
from gsp._util.typing import Array
from gsp.datasets import UNLABELLED, Split
from gsp.torch.operators import widened
from gsp.torch.training import _metrics
from gsp.torch.training._task import Task

_EXPONENTS = {"absolute": 1, "mae": 1, "squared": 2, "mse": 2}  # of the losses for numbers
_RARE = 0.5  # the size of a class over that of the largest, up to which class weights can help it
_NEGLECTED = 0.25  # a class that gets less than this share of its expected predictions
_COLLAPSED = 0.05  # likewise for all classes but one
_LEAST_EXPECTED = 5  # predictions of a class; with fewer, it is no surprise that there are none
_CONFIDENT = 5.0  # a logit


@dataclass(frozen=True)
class Options:
    """The options of `fit` that decide its result, checked."""

    metric: str | Callable[..., Any] | None
    loss: str | Callable[[Tensor, Tensor], Tensor] | None
    class_weight: Any  # as given, but None for "auto"
    may_balance: bool  # whether class_weight was "auto"
    standardize: bool
    batch_size: int | None
    epochs: int | None
    lr: float
    weight_decay: float
    patience: int | None
    seed: int

    def __post_init__(self) -> None:
        for name in ("batch_size", "epochs", "patience"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=1)
        check_number("lr", self.lr, least=0)
        check_number("weight_decay", self.weight_decay, least=0)
        check_count("seed", self.seed)
        if not (self.metric is None or callable(self.metric)):
            check_choice("metric, if it is no function,", self.metric, _metrics.METRICS)
        if not (self.loss is None or callable(self.loss)):
            check_choice("loss, if it is no function,", self.loss, ["cross_entropy", *_EXPONENTS])
        if self.class_weight is not None and callable(self.loss):
            raise ValueError("class_weight cannot reach a loss of your own. Weigh classes in that.")
        if self.for_classes and self.for_numbers:
            raise ValueError(
                f"{self.for_classes} is for classes, but {self.for_numbers} is for numbers."
            )

    @property
    def for_classes(self) -> str | None:
        """An option that only classes can have, if there is one."""
        if isinstance(self.metric, str) and self.metric != "mae":
            return f"The metric {self.metric!r}"
        if self.loss == "cross_entropy":
            return "The loss 'cross_entropy'"
        return None if self.class_weight is None else "A class weight"

    @property
    def for_numbers(self) -> str | None:
        """An option that only numbers can have, if there is one."""
        if self.metric == "mae":
            return "the metric 'mae'"
        is_error = isinstance(self.loss, str) and self.loss in _EXPONENTS
        return f"the loss {self.loss!r}" if is_error else None


class Objective:
    """The labels of all rows, and the ways to judge a model's outputs by them.

    Classes are (rows,) integers. Other labels are (rows, columns) floats, with NaN where unknown.
    """

    def __init__(self, task: Task, split: Split, options: Options) -> None:
        self.split, self.options = split, options
        self.predicts, self._labels = _kind_of_labels(task, options)
        self._is_flat = task.labels.ndim == 1
        self._weight = next(task.model.parameters())
        self._seen = seen = self._labels[split.train]

        if self.predicts == "classes":
            self._n_columns = int(self._labels.max()) + 1
            sizes = np.bincount(seen, minlength=self._n_columns)
            self._shares = sizes / len(seen)
            balancing = len(seen) / np.count_nonzero(sizes) / np.maximum(sizes, 1)
            # Plain accuracy would undo the weights, by picking an epoch that ignores rare classes.
            usual_metric = "accuracy" if options.class_weight is None else "balanced_accuracy"
        else:
            self._n_columns = seen.shape[1]
            if (unseen := np.isnan(seen).all(axis=0)).any():
                raise ValueError(f"Target {unseen.argmax()} has no value in the training set.")
            if np.isnan(self._labels[split.validation]).all():
                raise ValueError("No target has a value in the validation set.")
            self.mean = np.nanmean(seen, axis=0)
            varies = np.nanmin(seen, axis=0) < np.nanmax(seen, axis=0)
            self.deviation = varies * np.nanstd(seen, axis=0)  # a constant's is only rounding
            self.scale = self._tensor(np.where(self.deviation > 0, self.deviation, 1))
            self._shares = self.mean
            noes, yeses = (np.maximum(np.sum(seen == answer, axis=0), 1) for answer in (0, 1))
            balancing = noes / yeses
            usual_metric = "roc_auc" if self.predicts == "labels" else "mae"

        self.metric_name = "score" if callable(options.metric) else options.metric or usual_metric
        self._class_weights = None
        if options.class_weight is not None:
            weights = _class_weights(options.class_weight, balancing)
            self._class_weights = self._weight.new_tensor(weights, dtype=torch.float32)

    def checked(self, outputs: Tensor) -> Tensor:
        """A model's outputs as (rows, columns), if they have the width that the labels need."""
        if self.predicts == "classes":
            may_be_log_odds = self._n_columns == 2 and callable(self.options.loss)
            if outputs.ndim == 2 and (outputs.shape[1] >= self._n_columns or may_be_log_odds):
                return outputs
            raise ValueError(
                f"The data has {self._n_columns} classes, so the model needs as many outputs, but "
                f"it returns shape {tuple(outputs.shape)}. If the labels are numbers to predict, "
                'pass loss="squared".'
            )
        table = outputs[:, None] if outputs.ndim == 1 else outputs
        if table.shape[1:] == (self._n_columns,):
            return table
        what = "numbers to predict" if self.predicts == "numbers" else "columns of 0 and 1"
        raise ValueError(
            f"The labels are {what}, so the model needs out_channels={self._n_columns}, but it "
            f"returns shape {tuple(outputs.shape)}. If they are classes, give one whole number "
            "from 0 for each row."
        )

    def loss(self, outputs: Tensor, rows: Array) -> Tensor:
        """The mean loss of these rows' outputs."""
        outputs = self.checked(outputs)
        if callable(self.options.loss):
            loss = self._call(self.options.loss, outputs, rows)
            if not isinstance(loss, Tensor) or loss.numel() != 1:
                raise TypeError("loss(outputs, labels) must return one number, as a tensor.")
            return loss

        labels, weights = self._tensor(self._labels[rows], outputs), self._class_weights
        if self.predicts == "classes":
            if weights is None:
                return cross_entropy(outputs, labels)
            losses = weights[labels] * cross_entropy(outputs, labels, reduction="none")
            return losses.sum() / weights[labels].sum()
        known, labels = ~labels.isnan(), labels.nan_to_num()
        if self.predicts == "labels":
            losses = known * binary_cross_entropy_with_logits(
                outputs, labels, pos_weight=weights, reduction="none"
            )
        else:
            errors = widened((outputs - labels) * known / self.scale)
            losses = errors.abs() ** _EXPONENTS[self.options.loss or "absolute"]
        return losses.sum() / max(int(known.sum()), 1)

    def score(self, outputs: Tensor, rows: Array, metric: Any = None) -> float:
        """A metric of these rows' outputs, by default the run's. NaN if they have overflowed."""
        outputs, labels = self.checked(outputs), self._labels[rows]
        metric = metric or self.options.metric or self.metric_name
        if not outputs.isfinite().all():
            return math.nan
        if not callable(metric):
            return _metrics.METRICS[metric](_array(outputs), labels)
        if not _metrics.follows_scikit_learn(metric):
            return float(self._call(metric, outputs, rows))
        estimates = _array(outputs)
        if self.predicts != "numbers":
            estimates = _metrics.estimates_for(metric, estimates, labels)
        return float(metric(_flattened(labels), _flattened(estimates)))

    def validate(self, outputs: Tensor, rows: Array) -> dict[str, float]:
        """What a history records about the validation set."""
        figures = {"validation_loss": self.loss(outputs, rows).item()}
        if self.predicts != "numbers" and self.metric_name != "accuracy":
            figures["validation_accuracy"] = self.score(outputs, rows, "accuracy")
        score = self.score(outputs, rows)
        if not math.isfinite(score) and outputs.isfinite().all():
            raise ValueError(
                f"The metric is {score} on the validation set. A score of classes needs members of "
                "two classes there. Give that set a larger share, or choose another metric."
            )
        return figures | {f"validation_{self.metric_name}": score}

    @property
    def sign(self) -> int:
        """1 if more of the metric is better, and -1 if less is."""
        return -1 if self.metric_name in ("mae", "error") else 1

    def metric_is_error(self, outputs: Tensor, rows: Array) -> bool:
        """Whether the metric is less for perfect outputs of this shape than for very bad ones."""
        outputs, labels = self.checked(outputs), self._labels[rows]
        if self.predicts == "numbers":
            # The wrong outputs come from the training labels, so the metric is defined for them.
            right = np.where(np.isnan(labels), self.mean, labels)
            lowest, highest = np.nanmin(self._seen, axis=0), np.nanmax(self._seen, axis=0)
            wrong = np.where(right > np.median(right, axis=0), lowest, highest)
        else:
            if self.predicts == "classes":  # a single output is that of class 1
                width = outputs.shape[1]
                labels = labels[:, None] == (np.arange(width) if width > 1 else 1)
            right = np.where(labels == 1, _CONFIDENT, -_CONFIDENT)
            wrong = -right
        if_right, if_wrong = (self.score(outputs.new_tensor(each), rows) for each in (right, wrong))
        return if_right < if_wrong

    def neglects_a_class(self, outputs: Tensor) -> bool:
        """Whether a rare class is predicted far less often than it occurs."""
        predicted, expected = self._counts(outputs)
        largest = self._shares.max() if self.predicts == "classes" else 1 - self._shares
        is_rare = self._shares <= _RARE * largest
        is_neglected = (expected >= _LEAST_EXPECTED) & (predicted < _NEGLECTED * expected)
        return bool((is_rare & is_neglected).any())

    def predicts_one_class(self, outputs: Tensor) -> bool:
        """Whether nearly all rows get the same class, or no label."""
        predicted, expected = self._counts(outputs)
        if self.predicts == "classes":
            others = np.arange(len(predicted)) != predicted.argmax()
            predicted, expected = predicted[others], expected[others]
        n_expected = expected.sum()
        return bool(n_expected >= _LEAST_EXPECTED and predicted.sum() < _COLLAPSED * n_expected)

    def _counts(self, outputs: Tensor) -> tuple[Array, Array]:
        """How many rows get each class or label, and how many the training set would suggest."""
        decided = _metrics.decisions(_array(self.checked(outputs)), self._labels)
        if self.predicts == "classes":
            decided = decided[:, None] == np.arange(self._n_columns)
        return decided.sum(axis=0), len(outputs) * self._shares

    def _tensor(self, values: Array, outputs: Tensor | None = None) -> Tensor:
        """On the model's device. Floats get the precision of its weights, or of wider outputs."""
        is_wide = outputs is not None and outputs.dtype == torch.float64
        precision = torch.float64 if is_wide else self._weight.dtype
        dtype = precision if values.dtype.kind == "f" else torch.int64
        return self._weight.new_tensor(values, dtype=dtype)

    def _call(self, function: Callable[..., Any], outputs: Tensor, rows: Array) -> Any:
        """A user's function gets both tensors in the shape in which the labels were given."""
        labels = self._tensor(self._labels[rows], outputs)
        if self._is_flat and labels.ndim == 2:
            return function(outputs[:, 0], labels[:, 0])
        return function(outputs, labels)


def _kind_of_labels(task: Task, options: Options) -> tuple[str, Array]:
    """What the options ask to predict, or else what the labels suggest, with the labels for it."""
    labels = task.labels
    if labels.dtype.kind == "i":
        if not options.for_numbers:
            return "classes", labels
        labels = np.where(labels == UNLABELLED, np.nan, labels)
    table = np.column_stack([labels])
    if options.for_numbers:
        return "numbers", table

    is_yes_or_no = np.isin(table[~np.isnan(table)], (0, 1)).all()
    wants_classes = options.for_classes and not is_yes_or_no
    if is_column_of_classes(table) and (wants_classes or (task.n_outputs or 1) > 1):
        return "classes", np.nan_to_num(table[:, 0], nan=UNLABELLED).astype(np.int64)
    if wants_classes:
        raise ValueError(
            f"{options.for_classes} is for classes, but the labels are numbers to predict. Classes "
            "are one whole number from 0 for each row, or columns of 0 and 1."
        )
    return "labels" if is_yes_or_no else "numbers", table


def is_column_of_classes(labels: Array) -> bool:
    """Whether floats hold one whole number from 0 for each row that is known."""
    known = labels[~np.isnan(labels)]
    is_whole = (known % 1 == 0) & (known >= 0) & (known < np.iinfo(np.int64).max)
    return labels.size == len(labels) and len(known) > 0 and bool(is_whole.all())


def _array(outputs: Tensor) -> Array:
    return outputs.cpu().double().numpy(force=True)


def _flattened(values: Array) -> Array:
    """An array as scikit-learn takes it, with a single column as a vector."""
    return values[:, 0] if values.shape[1:] == (1,) else values


def _class_weights(given: Any, balancing: Array) -> Array:
    """A weight for each class. A mapping leaves the classes that it lacks at 1."""
    n_classes = len(balancing)
    if isinstance(given, str):
        check_choice("class_weight, if it is text,", given, ["auto", "balanced"])
        return balancing
    if hasattr(given, "keys"):  # a mapping, or a pandas Series
        by_class = dict(given)
        for label in by_class:
            if label not in range(n_classes):
                raise ValueError(
                    f"class_weight names {label!r}, but the classes are 0 to {n_classes - 1}."
                )
        given = [by_class.get(label, 1) for label in range(n_classes)]
    weights = finite_array("class_weight", given.tolist() if isinstance(given, Tensor) else given)
    if weights.shape != (n_classes,) or (weights <= 0).any():
        raise ValueError(f"class_weight must hold {n_classes} positive numbers, got {given}.")
    return weights
