"""What a model is to predict, the loss that it minimises, and the score that picks its best epoch.

There are three kinds: one class for each row, several yes-or-no labels, and numbers. A row is a
node or a graph.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from gsp._util.checks import check_choice, finite_array
from gsp._util.typing import Array
from gsp.datasets import UNLABELLED, Split
from gsp.torch.training import _metrics
from gsp.torch.training._checkpoint import Figures
from gsp.torch.training._metrics import METRICS, Metric

MetricChoice: TypeAlias = str | Callable[..., Any] | None
LossChoice: TypeAlias = str | Callable[[Tensor, Tensor], Tensor] | None

_EXPONENTS = {"absolute": 1, "mae": 1, "squared": 2, "mse": 2}
_LOSSES = ("cross_entropy", *_EXPONENTS)


@dataclass(frozen=True)
class Choices:
    """The options `metric`, `loss` and `class_weight` of `fit`."""

    metric: MetricChoice
    loss: LossChoice
    class_weight: Any

    def __post_init__(self) -> None:
        if not (self.metric is None or callable(self.metric)):
            check_choice("metric, if it is no function,", self.metric, METRICS)
        if not (self.loss is None or callable(self.loss)):
            check_choice("loss, if it is no function,", self.loss, _LOSSES)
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

    def contents(self) -> list[Any]:
        """What they add to the identity of a checkpoint. The defaults add nothing."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return [(name, _described(value)) for name, value in given.items()]


class Objective(ABC):
    """The labels of all rows, on the device of a weight, and the ways to judge outputs by them."""

    predicts: ClassVar[str]  # as a saved model knows it
    is_categorical: ClassVar[bool] = True

    def __init__(self, labels: Array, split: Split, choices: Choices, weight: Tensor) -> None:
        self.choices = choices
        self.training_labels = labels[split.train]
        dtype = torch.int64 if labels.dtype.kind == "i" else weight.dtype
        self._is_flat = labels.ndim == 1
        table = labels if dtype == torch.int64 else np.column_stack([labels])
        self._labels = torch.tensor(table, dtype=dtype, device=weight.device)
        self.metric = self._metric()

    @property
    @abstractmethod
    def _usual_metric(self) -> str: ...

    @abstractmethod
    def _usual_loss(self, outputs: Tensor, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def checked(self, outputs: Tensor) -> Tensor:
        """A model's outputs as (rows, columns), if they have the width that the labels need."""

    def labels(self, rows: Array) -> Tensor:
        return self._labels[torch.tensor(rows, device=self._labels.device)]

    def loss(self, outputs: Tensor, rows: Array) -> Tensor:
        """The mean loss of these rows' outputs."""
        if not callable(self.choices.loss):
            return self._usual_loss(outputs, self.labels(rows))
        loss = self.choices.loss(*self._as_given(outputs, self.labels(rows)))
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise TypeError("loss(outputs, labels) must return one number, as a tensor.")
        return loss

    def score(self, outputs: Tensor, rows: Array) -> float:
        """The metric of these rows' outputs. NaN if there are none, or if they have overflowed."""
        if not len(rows) or (self.metric.name != "accuracy" and not outputs.isfinite().all()):
            return math.nan
        return float(self.metric.score(outputs, self.labels(rows)))

    def accuracy(self, outputs: Tensor, rows: Array) -> float:
        return _metrics.accuracy(outputs, self.labels(rows)) if self.is_categorical else math.nan

    def validate(self, outputs: Tensor, rows: Array) -> Figures:
        """What a history records of the validation set."""
        figures = {"validation_loss": self._validation_loss(outputs, rows)}
        if self.is_categorical and self.metric.name != "accuracy":
            figures["validation_accuracy"] = self.accuracy(outputs, rows)
        score = self.score(outputs, rows)
        if not math.isfinite(score) and outputs.isfinite().all():
            raise ValueError(
                f"The metric is {score} on the validation set. A score of classes needs members of "
                "two classes there. Give that set a larger share, or choose another metric."
            )
        return figures | {self.score_key: score}

    @property
    def score_key(self) -> str:
        """The name of the metric's series in a history."""
        return f"validation_{self.metric.name}"

    def rank(self, figures: Figures) -> tuple[float, ...]:
        """A key to sort epochs by, the best first."""
        score = figures[self.score_key]
        return -score if self.metric.more_is_better else score, figures["validation_loss"]

    def _validation_loss(self, outputs: Tensor, rows: Array) -> float:
        return self.loss(outputs, rows).item()

    def _metric(self) -> Metric:
        function = self.choices.metric
        if not callable(function):
            return METRICS[function or self._usual_metric]
        if _metrics.is_scikit_learns(function):
            return _metrics.from_scikit_learn(function, of_classes=self.is_categorical)
        return Metric("score", lambda outputs, labels: function(*self._as_given(outputs, labels)))

    def _as_given(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """For a user's function: both in the shape of their labels, so that nothing broadcasts."""
        if self._is_flat and labels.ndim == 2:
            return outputs[:, 0], labels[:, 0]
        return outputs, labels

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._labels.device)


class Classes(Objective):
    """One class for each row. The outputs are logits."""

    predicts = "classes"

    def __init__(self, labels: Array, split: Split, choices: Choices, weight: Tensor) -> None:
        super().__init__(labels, split, choices, weight)
        self.n_classes = int(labels.max()) + 1
        self._weights = None
        if choices.class_weight is not None:
            sizes = np.bincount(self.training_labels, minlength=self.n_classes)
            balancing = sizes.sum() / np.count_nonzero(sizes) / np.maximum(sizes, 1)
            self._weights = self._tensor(_class_weights(choices.class_weight, balancing))

    @property
    def _usual_metric(self) -> str:
        # Plain accuracy would undo the weights, by picking an epoch that ignores the rare classes.
        return "accuracy" if self.choices.class_weight is None else "balanced_accuracy"

    def _usual_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        if self._weights is None:
            return cross_entropy(outputs, labels)
        weights = self._weights[labels]
        return (weights * cross_entropy(outputs, labels, reduction="none")).sum() / weights.sum()

    def checked(self, outputs: Tensor) -> Tensor:
        is_log_odds = self.n_classes == 2 and callable(self.choices.loss)
        if outputs.ndim != 2 or (outputs.shape[1] < self.n_classes and not is_log_odds):
            raise ValueError(
                f"The data has {self.n_classes} classes, so the model needs as many "
                f"out_channels, but it returns shape {tuple(outputs.shape)}. If the labels are "
                'numbers to predict, pass loss="squared".'
            )
        return outputs


class _Columns(Objective):
    """An output for each column of the labels, which are NaN where unknown."""

    _what: ClassVar[str]

    def __init__(self, labels: Array, split: Split, choices: Choices, weight: Tensor) -> None:
        super().__init__(labels, split, choices, weight)
        self.training_labels = np.column_stack([self.training_labels])
        unseen = np.isnan(self.training_labels).all(axis=0)
        if unseen.any():
            raise ValueError(f"Target {unseen.argmax()} has no value in the training set.")
        if np.isnan(labels[split.validation]).all():
            raise ValueError("No target has a value in the validation set.")

    def checked(self, outputs: Tensor) -> Tensor:
        n_columns = self.training_labels.shape[1]
        table = outputs[:, None] if outputs.ndim == 1 else outputs
        if table.shape[1:] != (n_columns,):
            raise ValueError(
                f"The labels are {self._what}, so the model needs out_channels={n_columns}, but "
                f"it returns shape {tuple(outputs.shape)}. If they are classes, give one whole "
                "number from 0 for each row."
            )
        return table


class SeveralLabels(_Columns):
    """Each column is 1 or 0, whatever the others are. The outputs are log-odds."""

    predicts = "labels"
    _what = "columns of 0 and 1"
    _usual_metric = "roc_auc"

    def __init__(self, labels: Array, split: Split, choices: Choices, weight: Tensor) -> None:
        super().__init__(labels, split, choices, weight)
        self._weights = None
        if choices.class_weight is not None:
            noes, yeses = (np.sum(self.training_labels == answer, axis=0) for answer in (0, 1))
            balancing = np.maximum(noes, 1) / np.maximum(yeses, 1)
            self._weights = self._tensor(_class_weights(choices.class_weight, balancing))

    def _usual_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        known = ~labels.isnan()
        losses = binary_cross_entropy_with_logits(
            outputs, labels.nan_to_num(), pos_weight=self._weights, reduction="none"
        )
        return (losses * known).sum() / known.sum().clamp(min=1)


class Numbers(_Columns):
    """Regression. Each column's errors count in units of its deviation on the training set."""

    predicts = "numbers"
    is_categorical = False
    _what = "numbers to predict"
    _usual_metric = "mae"

    def __init__(self, labels: Array, split: Split, choices: Choices, weight: Tensor) -> None:
        super().__init__(labels, split, choices, weight)
        deviations = np.nanstd(self.training_labels, axis=0)
        self.mean = torch.from_numpy(np.nanmean(self.training_labels, axis=0)).to(weight)
        self.scale = torch.from_numpy(np.where(deviations > 0, deviations, 1)).to(weight)

    def _usual_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        n_known = int((~labels.isnan()).sum())
        return self._losses(outputs, labels).sum() / max(n_known, 1)

    def _validation_loss(self, outputs: Tensor, rows: Array) -> float:
        if callable(self.choices.loss):
            return super()._validation_loss(outputs, rows)
        labels = self.labels(rows)
        return _metrics.mean_over_known(self._losses(outputs, labels), labels)

    def _losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        exponent = _EXPONENTS[str(self.choices.loss or "absolute")]
        return (_metrics.errors(outputs, labels) / self.scale).abs() ** exponent


def objective_of(
    labels: Array, split: Split, choices: Choices, weight: Tensor, n_outputs: int | None
) -> Objective:
    """The kind that the choices ask for, or else that which the labels are.

    Integers are classes, and floats are NaN where unknown. `n_outputs` is the model's, if it tells.
    """
    if labels.dtype.kind == "i":
        if choices.for_numbers:
            return Numbers(np.where(labels == UNLABELLED, np.nan, labels), split, choices, weight)
        return Classes(labels, split, choices, weight)
    if choices.for_numbers:
        return Numbers(labels, split, choices, weight)

    known = labels[~np.isnan(labels)]
    is_yes_or_no = np.isin(known, (0, 1)).all()
    wants_classes = choices.for_classes and not is_yes_or_no
    if is_column_of_classes(labels) and (wants_classes or (n_outputs or 1) > 1):
        classes = np.nan_to_num(labels.ravel(), nan=UNLABELLED).astype(np.int64)
        return Classes(classes, split, choices, weight)
    if is_yes_or_no:
        return SeveralLabels(labels, split, choices, weight)
    if wants_classes:
        raise ValueError(
            f"{choices.for_classes} is for classes, but the labels are numbers to predict. Classes "
            "are one whole number from 0 for each row, or columns of 0 and 1."
        )
    return Numbers(labels, split, choices, weight)


def is_column_of_classes(labels: Array) -> bool:
    """Whether floats hold one whole number from 0 for each row that is known."""
    known = labels[~np.isnan(labels)]
    is_whole = (known % 1 == 0) & (known >= 0) & (known < np.iinfo(np.int64).max)
    return labels.size == len(labels) and len(known) > 0 and bool(is_whole.all())


def _class_weights(given: Any, balancing: Array) -> Array:
    """A weight for each class. A mapping leaves the classes that it lacks at 1."""
    n_classes = len(balancing)
    if isinstance(given, str):
        check_choice("class_weight, if it is text,", given, ["balanced"])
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


def _described(choice: Any) -> Any:
    """An option as plain values. The ``repr`` of a function has an address, new in each process."""
    if isinstance(choice, torch.nn.Module):
        return repr(choice), _described(choice.state_dict())
    if hasattr(choice, "func"):  # a partial
        return _described(choice.func), _described(choice.keywords)
    if hasattr(choice, "__code__"):
        return choice.__qualname__, choice.__code__.co_code, choice.__code__.co_names
    if callable(choice):
        return getattr(choice, "__qualname__", type(choice).__qualname__)
    if isinstance(choice, Mapping):
        return {key: _described(value) for key, value in choice.items()}
    return choice.tolist() if hasattr(choice, "tolist") else choice
