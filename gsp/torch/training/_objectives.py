"""What a model is to predict, the loss that it minimises, and the score that picks its best epoch.

There are three kinds: one class for each row, several yes-or-no labels, and numbers. A row is a
node or a graph.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from gsp._util.checks import check_choice, finite_array
from gsp._util.typing import Array
from gsp.datasets import UNLABELLED
from gsp.torch.operators import widened
from gsp.torch.training import _metrics
from gsp.torch.training._metrics import METRICS
from gsp.torch.training._setup import EXPONENTS, Options, Task

_LEAST_EXPECTED = (
    5  # rows of a class; if fewer are expected, it is no surprise that none is predicted
)
_NEGLECTED = (
    0.25  # a class is neglected if it gets less than this share of the expected predictions
)
_COLLAPSED = 0.05  # likewise for all classes but one
_RARE = 0.5  # the size of a class over that of the largest, up to which class weights can help it
_CONFIDENT = 5.0  # a logit


class Objective(ABC):
    """The labels of all rows, and the ways to judge a model's outputs by them."""

    predicts: ClassVar[str]  # as a saved model knows it

    def __init__(self, task: Task, labels: Array, options: Options, usual_metric: str) -> None:
        self.options = options
        self.metric_name = "score" if callable(options.metric) else options.metric or usual_metric
        self.offset: Tensor | None = None  # what the outputs lack of the labels while training
        self._is_flat = labels.ndim == 1
        table = labels if labels.dtype.kind == "i" else np.column_stack([labels])
        self._training_labels = table[task.split.train]
        self._labels = torch.tensor(table, device="cpu")
        self._weight = next(task.model.parameters())
        if table.dtype.kind == "f":
            unseen = np.isnan(self._training_labels).all(axis=0)
            if unseen.any():
                raise ValueError(f"Target {unseen.argmax()} has no value in the training set.")
            if np.isnan(table[task.split.validation]).all():
                raise ValueError("No target has a value in the validation set.")

    def checked(self, outputs: Tensor) -> Tensor:
        """A model's outputs as (rows, columns), if they have the width that the labels need."""
        n_columns = self._labels.shape[1]
        table = outputs[:, None] if outputs.ndim == 1 else outputs
        if table.shape[1:] != (n_columns,):
            what = "numbers to predict" if self.predicts == "numbers" else "columns of 0 and 1"
            raise ValueError(
                f"The labels are {what}, so the model needs out_channels={n_columns}, but it "
                f"returns shape {tuple(outputs.shape)}. If they are classes, give one whole "
                "number from 0 for each row."
            )
        return table

    def loss(self, outputs: Tensor, rows: Array) -> Tensor:
        """The mean loss of these rows' outputs."""
        outputs, labels = self.checked(outputs), self._labels_at(rows)
        if not callable(self.options.loss):
            centred = labels if self.offset is None else labels - self.offset
            return self._usual_loss(outputs, self._like_weights(centred))
        loss = self.options.loss(*self._for_function(outputs, labels))
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise TypeError("loss(outputs, labels) must return one number, as a tensor.")
        return loss

    def score(self, outputs: Tensor, rows: Array, metric: Any = None) -> float:
        """A metric of these rows' outputs, by default the run's. NaN if they have overflowed."""
        outputs, labels = self.checked(outputs), self._labels_at(rows)
        metric = metric or self.options.metric or self.metric_name
        if not outputs.isfinite().all():
            return math.nan
        if callable(metric) and not _metrics.follows_scikit_learn(metric):
            return float(metric(*self._for_function(outputs, labels)))
        estimates = outputs.cpu().double() + (0 if self.offset is None else self.offset)
        if not callable(metric):
            return float(METRICS[metric](estimates, labels))
        if self.predicts != "numbers":
            estimates = _metrics.estimates_for(metric, estimates, labels)
        return float(metric(_flattened(labels), _flattened(estimates)))

    def metric_is_error(self, outputs: Tensor, rows: Array) -> bool:
        """Whether the metric is less for right outputs of this shape than for wrong ones."""
        outputs = self.checked(outputs)
        right, wrong = self._right_and_wrong(self._labels_at(rows), outputs.shape[1])
        return self.score(right.to(outputs), rows) < self.score(wrong.to(outputs), rows)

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

    def rank(self, figures: dict[str, float]) -> tuple[float, float]:
        """A key to sort epochs by, the best first."""
        return -self._sign * figures[f"validation_{self.metric_name}"], figures["validation_loss"]

    @abstractmethod
    def _usual_loss(self, outputs: Tensor, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def _right_and_wrong(self, labels: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """The outputs of a perfect model, and of a very bad one."""

    @property
    def _sign(self) -> int:
        return -1 if self.metric_name in ("mae", "error") else 1

    def _labels_at(self, rows: Array) -> Tensor:
        return self._labels[torch.tensor(rows, device="cpu")]

    def _like_weights(self, values: Tensor) -> Tensor:
        """On the device of the model's weights and, unless they are classes, in their precision."""
        return values.to(self._weight if values.is_floating_point() else self._weight.device)

    def _for_function(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """For a user's function: both in the units and the shape in which the labels were given."""
        if self.offset is None:
            labels = self._like_weights(labels)
        else:
            outputs = outputs.cpu() + self.offset
        if self._is_flat and labels.ndim == 2:
            return outputs[:, 0], labels[:, 0]
        return outputs, labels


class Categories(Objective):
    """Classes or yes-or-no labels, of which some may be rare."""

    def neglects_a_class(self, outputs: Tensor) -> bool:
        """Whether a rare class is predicted far less often than it occurs."""
        predicted, expected, is_rare = self._counts(self.checked(outputs).cpu())
        is_neglected = (expected >= _LEAST_EXPECTED) & (predicted < _NEGLECTED * expected)
        return bool((is_rare & is_neglected).any())

    def predicts_one_class(self, outputs: Tensor) -> bool:
        """Whether nearly all rows get the same class, or no label."""
        predicted, expected, _ = self._counts(self.checked(outputs).cpu())
        if self.predicts == "classes":
            others = np.arange(len(predicted)) != predicted.argmax()
            predicted, expected = predicted[others], expected[others]
        n_expected = expected.sum()
        return bool(n_expected >= _LEAST_EXPECTED and predicted.sum() < _COLLAPSED * n_expected)

    def merit(self, outputs: Tensor, rows: Array) -> float:
        """What decides between training with and without class weights. More is better."""
        # Accuracy rewards neglect, and ROC AUC does not see it.
        if self.options.metric in (None, "roc_auc"):
            return self.score(outputs, rows, "balanced_accuracy")
        return self._sign * self.score(outputs, rows)

    @abstractmethod
    def _counts(self, outputs: Tensor) -> tuple[Array, Array, Array]:
        """For each class: the rows predicted, the rows expected, and whether it is rare."""

    def _class_weights(self, balancing: Array) -> Tensor | None:
        if self.options.class_weight is None:
            return None
        weights = _class_weights(self.options.class_weight, balancing)
        return torch.tensor(weights, dtype=torch.float32, device=self._weight.device)


class Classes(Categories):
    """One class for each row. The outputs are logits."""

    predicts = "classes"

    def __init__(self, task: Task, labels: Array, options: Options) -> None:
        # Plain accuracy would undo the weights, by picking an epoch that ignores the rare classes.
        metric = "accuracy" if options.class_weight is None else "balanced_accuracy"
        super().__init__(task, labels, options, metric)
        self._n_classes = int(labels.max()) + 1
        self._sizes = sizes = np.bincount(self._training_labels, minlength=self._n_classes)
        balancing = sizes.sum() / np.count_nonzero(sizes) / np.maximum(sizes, 1)
        self._weights = self._class_weights(balancing)

    def checked(self, outputs: Tensor) -> Tensor:
        is_log_odds = self._n_classes == 2 and callable(self.options.loss)
        if outputs.ndim != 2 or (outputs.shape[1] < self._n_classes and not is_log_odds):
            raise ValueError(
                f"The data has {self._n_classes} classes, so the model needs as many outputs, but "
                f"it returns shape {tuple(outputs.shape)}. If the labels are numbers to predict, "
                'pass loss="squared".'
            )
        return outputs

    def _usual_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        if self._weights is None:
            return cross_entropy(outputs, labels)
        weights = self._weights[labels]
        return (weights * cross_entropy(outputs, labels, reduction="none")).sum() / weights.sum()

    def _right_and_wrong(self, labels: Tensor, width: int) -> tuple[Tensor, Tensor]:
        classes = torch.arange(width, device="cpu") if width > 1 else 1  # one output is class 1's
        right = _CONFIDENT * (2 * (labels[:, None] == classes) - 1)
        return right, -right

    def _counts(self, outputs: Tensor) -> tuple[Array, Array, Array]:
        classes = _metrics.decisions(outputs, self._labels).numpy()
        predicted = np.bincount(classes, minlength=self._n_classes)[: self._n_classes]
        expected = len(outputs) * self._sizes / self._sizes.sum()
        return predicted, expected, self._sizes <= _RARE * self._sizes.max()


class SeveralLabels(Categories):
    """Each column is 1 or 0, whatever the others are, or NaN. The outputs are log-odds."""

    predicts = "labels"

    def __init__(self, task: Task, labels: Array, options: Options) -> None:
        super().__init__(task, labels, options, "roc_auc")
        noes, yeses = (np.sum(self._training_labels == answer, axis=0) for answer in (0, 1))
        self._weights = self._class_weights(np.maximum(noes, 1) / np.maximum(yeses, 1))

    def _usual_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        known = ~labels.isnan()
        losses = binary_cross_entropy_with_logits(
            outputs, labels.nan_to_num(), pos_weight=self._weights, reduction="none"
        )
        return (losses * known).sum() / known.sum().clamp(min=1)

    def _right_and_wrong(self, labels: Tensor, width: int) -> tuple[Tensor, Tensor]:
        right = _CONFIDENT * (2 * labels.nan_to_num() - 1)
        return right, -right

    def _counts(self, outputs: Tensor) -> tuple[Array, Array, Array]:
        shares = np.nanmean(self._training_labels, axis=0)
        return (outputs > 0).sum(0).numpy(), len(outputs) * shares, shares <= _RARE * (1 - shares)


class Numbers(Objective):
    """Regression, with NaN where unknown. Errors count in each column's standard deviation."""

    predicts = "numbers"

    def __init__(self, task: Task, labels: Array, options: Options) -> None:
        super().__init__(task, labels, options, "mae")
        deviations = np.nanstd(self._training_labels, axis=0)
        self.mean = torch.from_numpy(np.nanmean(self._training_labels, axis=0))
        self.deviation = torch.from_numpy(deviations)
        self.scale = self._like_weights(self.deviation.where(self.deviation > 0, 1))

    def _usual_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        known = ~labels.isnan()
        errors = widened((outputs - labels.nan_to_num()) * known / self.scale)
        exponent = EXPONENTS[str(self.options.loss or "absolute")]
        return (errors.abs() ** exponent).sum() / max(int(known.sum()), 1)

    def _right_and_wrong(self, labels: Tensor, width: int) -> tuple[Tensor, Tensor]:
        # Wrong outputs come from the training labels, so they lie where the metric is defined.
        right = labels.where(~labels.isnan(), self.mean)
        lowest = torch.from_numpy(np.nanmin(self._training_labels, axis=0))
        highest = torch.from_numpy(np.nanmax(self._training_labels, axis=0))
        wrong = torch.where(right > right.median(0).values, lowest, highest)
        offset = 0 if self.offset is None else self.offset
        return right - offset, wrong - offset


def objective_of(task: Task, options: Options) -> Objective:
    """The kind that the options ask for, or else the kind that the labels are.

    Integers are classes, and floats are NaN where unknown.
    """
    labels = task.labels
    if labels.dtype.kind == "i":
        if options.for_numbers:
            return Numbers(task, np.where(labels == UNLABELLED, np.nan, labels), options)
        return Classes(task, labels, options)
    if options.for_numbers:
        return Numbers(task, labels, options)

    is_yes_or_no = np.isin(labels[~np.isnan(labels)], (0, 1)).all()
    wants_classes = options.for_classes and not is_yes_or_no
    if is_column_of_classes(labels) and (wants_classes or (task.n_outputs or 1) > 1):
        classes = np.nan_to_num(labels.ravel(), nan=UNLABELLED).astype(np.int64)
        return Classes(task, classes, options)
    if is_yes_or_no:
        return SeveralLabels(task, labels, options)
    if wants_classes:
        raise ValueError(
            f"{options.for_classes} is for classes, but the labels are numbers to predict. Classes "
            "are one whole number from 0 for each row, or columns of 0 and 1."
        )
    return Numbers(task, labels, options)


def is_column_of_classes(labels: Array) -> bool:
    """Whether floats hold one whole number from 0 for each row that is known."""
    known = labels[~np.isnan(labels)]
    is_whole = (known % 1 == 0) & (known >= 0) & (known < np.iinfo(np.int64).max)
    return labels.size == len(labels) and len(known) > 0 and bool(is_whole.all())


def _flattened(values: Tensor) -> Array:
    """An array as scikit-learn takes it, with a single column as a vector."""
    return (values[:, 0] if values.shape[1:] == (1,) else values).numpy()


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
