"""Scores of a model's outputs against the labels.

The outputs are (n, columns) in float64. The labels are (n,) integers for classes. Otherwise they
are (n, columns) floats with NaN where unknown, and a score of classes then reads each column as a
question to which 1 is yes and 0 is no.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from gsp._util.typing import Array
from gsp.torch.models import parameters_of


def accuracy(outputs: Array, labels: Array) -> float:
    """The share of the known labels that are predicted."""
    return _mean((decisions(outputs, labels) == labels)[~np.isnan(labels)])


def balanced_accuracy(outputs: Array, labels: Array) -> float:
    """The mean of each class's recall. Guessing any one class scores 1 / classes."""
    scores = []
    for predicted, truth in _known_columns(decisions(outputs, labels), labels):
        recalls = [_mean(predicted[truth == label] == label) for label in np.unique(truth)]
        scores.append(_mean(recalls))
    return _mean(scores)


def roc_auc(outputs: Array, labels: Array) -> float:
    """The chance that a member of a class outranks a node outside it, averaged over the classes."""
    from sklearn.metrics import roc_auc_score

    questions = _questions(probabilities(outputs, labels), labels)
    return _mean([roc_auc_score(yes, p) for p, yes in questions if 0 < yes.sum() < len(yes)])


def f1(outputs: Array, labels: Array) -> float:
    """2 TP / (2 TP + FP + FN): of class 1 if there are two, and else the mean over the classes."""
    predicted = decisions(outputs, labels)
    if labels.ndim == 1:
        predicted = predicted[:, None] == np.arange(max(outputs.shape[1], 2))
    scores = []
    for said_yes, yes in _questions(predicted, labels):
        if total := said_yes.sum() + yes.sum():
            scores.append(2 * (said_yes * yes).sum() / total)
    return _mean(scores)


def mae(outputs: Array, labels: Array) -> float:
    """The mean absolute error."""
    return torch.from_numpy(outputs - labels).abs().nanmean().item()


METRICS = {score.__name__: score for score in (accuracy, balanced_accuracy, roc_auc, f1, mae)}


def score_of(metric: str, outputs: Array, labels: Array) -> float:
    """A named metric, of outputs in any precision. It is NaN if there are no rows."""
    labels = labels if labels.dtype.kind == "i" else np.column_stack([labels])
    return METRICS[metric](outputs.astype(np.float64), labels)


def decisions(outputs: Array, labels: Array) -> Array:
    """The likeliest class of each row, or for each column 1 if the answer is yes."""
    return _logits(outputs).argmax(axis=1) if labels.ndim == 1 else (outputs > 0).astype(int)


def probabilities(outputs: Array, labels: Array) -> Array:
    """Of each class, or for each column of the answer yes."""
    if labels.ndim == 1:
        return torch.from_numpy(_logits(outputs)).softmax(1).numpy()
    return torch.from_numpy(outputs).sigmoid().numpy()


def follows_scikit_learn(function: Callable[..., Any]) -> bool:
    """Whether a function takes the truth first, as scikit-learn's metrics do."""
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    return module.startswith("sklearn.") or list(parameters_of(function))[:1] == ["y_true"]


def estimates_for(function: Callable[..., Any], outputs: Array, labels: Array) -> Array:
    """A classifier's outputs in the form that a metric of scikit-learn's takes.

    The name of its second parameter tells whether that is margins, probabilities or decisions.
    """
    name = getattr(getattr(function, "func", function), "__name__", "")
    parameter = list(parameters_of(function))[1]
    is_binary = labels.ndim == 1 and outputs.shape[1] <= 2
    if parameter == "pred_decision":
        return np.diff(_logits(outputs)) if is_binary else outputs
    # In older versions, log_loss calls its probabilities y_pred.
    if "score" in parameter or "prob" in parameter or "log_loss" in name:
        estimates = probabilities(outputs, labels)
        return estimates[:, 1] if is_binary else estimates
    return decisions(outputs, labels)


def _logits(outputs: Array) -> Array:
    """A single output is the log-odds of class 1."""
    return np.pad(outputs, [(0, 0), (1, 0)]) if outputs.shape[1] == 1 else outputs


def _questions(by_class: Array, labels: Array) -> Iterator[tuple[Array, Array]]:
    """Each column, and whether each row is of its class. Two classes are just one question."""
    if labels.ndim == 1:
        n_classes = by_class.shape[1]
        classes = [1] if n_classes == 2 else np.arange(n_classes)
        by_class, labels = by_class[:, classes], labels[:, None] == classes
    return _known_columns(by_class, labels)


def _known_columns(values: Array, labels: Array) -> Iterator[tuple[Array, Array]]:
    """Each column that has labels, at the rows that have one."""
    for column, truth in zip(np.atleast_2d(values.T), np.atleast_2d(labels.T), strict=True):
        known = ~np.isnan(truth)
        if known.any():
            yield column[known], truth[known]


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else math.nan
