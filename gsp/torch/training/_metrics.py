"""Scores of a model's outputs against the labels.

Labels are (n,) integers for classes. Otherwise they are (n, columns) floats with NaN where unknown,
and a score of classes then reads each column as a question to which 1 is yes and 0 is no.
"""

import inspect
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from gsp._util.typing import Array

Score: TypeAlias = Callable[[Tensor, Tensor], float]

_BLOCK = 256  # rows that are summed in the model's precision; the blocks are summed in float64


class Metric(NamedTuple):
    """A score of outputs and labels, under its name in a history."""

    name: str
    score: Score
    more_is_better: bool = True


def accuracy(outputs: Tensor, labels: Tensor) -> float:
    """The share of the known labels that are predicted."""
    known = ~labels.isnan()
    right = decisions(outputs, labels) == labels
    return _ratio(int(right.sum()), int(known.sum()))


def balanced_accuracy(outputs: Tensor, labels: Tensor) -> float:
    """The mean of each class's recall. Guessing any one class scores 1 / classes."""
    if labels.is_floating_point():
        columns = _known_columns(decisions(outputs, labels), labels)
    else:
        columns = iter([(_array(decisions(outputs, labels)), _array(labels))])
    return _mean([_mean_recall(predicted, truth) for predicted, truth in columns if len(truth)])


def roc_auc(outputs: Tensor, labels: Tensor) -> float:
    """The chance that a member of a class outranks a node outside it, averaged over the classes."""
    from sklearn.metrics import roc_auc_score

    questions = _questions(probabilities(outputs, labels), labels)
    return _mean([roc_auc_score(yes, p) for p, yes in questions if yes.any() and not yes.all()])


def f1(outputs: Tensor, labels: Tensor) -> float:
    """2 TP / (2 TP + FP + FN): of class 1 if there are two, and else the mean over the classes."""
    said = decisions(outputs, labels)
    if not labels.is_floating_point():
        said = torch.nn.functional.one_hot(said, max(outputs.shape[1], 2)).bool()
    scores = []
    for said_yes, yes in _questions(said, labels):
        if said_yes.any() or yes.any():
            scores.append(2 * (said_yes & yes).sum() / (said_yes.sum() + yes.sum()))
    return _mean(scores)


def mae(outputs: Tensor, labels: Tensor) -> float:
    """The mean absolute error."""
    return mean_over_known(errors(outputs, labels).abs(), labels)


METRICS = {
    metric.name: metric
    for metric in [
        Metric("accuracy", accuracy),
        Metric("balanced_accuracy", balanced_accuracy),
        Metric("roc_auc", roc_auc),
        Metric("f1", f1),
        Metric("mae", mae, more_is_better=False),
    ]
}


def errors(outputs: Tensor, labels: Tensor) -> Tensor:
    """Outputs less labels, and zero where a label is unknown."""
    return (outputs - labels.nan_to_num()) * ~labels.isnan()


def mean_over_known(values: Tensor, labels: Tensor) -> float:
    """The mean of values that are zero where a label is unknown."""
    total = 0.0
    for block in values.split(_BLOCK):
        total += block.sum().item()
    return _ratio(total, int((~labels.isnan()).sum()))


def decisions(outputs: Tensor, labels: Tensor) -> Tensor:
    """The likeliest class of each row, or for each column whether the answer is yes."""
    return outputs > 0 if labels.is_floating_point() else _logits(outputs).argmax(1)


def probabilities(outputs: Tensor, labels: Tensor) -> Tensor:
    """In float64, since float32 would round confident nodes to ties."""
    wide = outputs.cpu().double()
    return wide.sigmoid() if labels.is_floating_point() else _logits(wide).softmax(1)


def is_scikit_learns(function: Callable[..., float]) -> bool:
    """Whether a function takes the truth first, as scikit-learn's metrics do."""
    return _parameter_names(function)[:1] == ["y_true"]


def from_scikit_learn(function: Callable[..., float], *, of_classes: bool) -> Metric:
    """Follow its conventions: ``y_pred`` is a decision, and an ``_error`` or ``_loss`` is bad."""
    name = getattr(getattr(function, "func", function), "__name__", "")
    wants_decisions = _parameter_names(function)[1:2] == ["y_pred"] and name != "log_loss"

    def score(outputs: Tensor, labels: Tensor) -> float:
        if not of_classes:
            estimates = outputs.cpu().double()
        elif wants_decisions:
            estimates = decisions(outputs, labels).long()
        else:
            estimates = probabilities(outputs, labels)
            if labels.ndim == 1 and estimates.shape[1] == 2:
                estimates = estimates[:, 1]
        return function(labels.cpu().double().numpy(), _array(estimates))

    is_bad = name.endswith(("_error", "_loss", "_deviance"))
    return Metric("error" if is_bad else "score", score, more_is_better=not is_bad)


def _parameter_names(function: Callable[..., float]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # a built-in function may have no signature
        return []


def _logits(outputs: Tensor) -> Tensor:
    """A single output is the log-odds of class 1."""
    return torch.cat([torch.zeros_like(outputs), outputs], 1) if outputs.shape[1] == 1 else outputs


def _questions(by_class: Tensor, labels: Tensor) -> Iterator[tuple[Array, Array]]:
    """Each column, and whether each row is of its class. Two classes are just one question."""
    if labels.is_floating_point():
        for column, truth in _known_columns(by_class, labels):
            yield column, truth == 1
        return
    columns, classes = _array(by_class).T, _array(labels)
    for label in [1] if len(columns) == 2 else range(len(columns)):
        yield columns[label], classes == label


def _known_columns(values: Tensor, labels: Tensor) -> Iterator[tuple[Array, Array]]:
    for column, truth in zip(_array(values).T, _array(labels.float()).T, strict=True):
        known = ~np.isnan(truth)
        yield column[known], truth[known]


def _mean_recall(predicted: Array, truth: Array) -> float:
    return _mean([(predicted[truth == label] == label).mean() for label in np.unique(truth)])


def _array(values: Tensor) -> Array:
    return values.numpy(force=True)


def _mean(scores: list[float]) -> float:
    return _ratio(float(sum(scores)), len(scores))


def _ratio(total: float, count: int) -> float:
    return total / count if count else math.nan
