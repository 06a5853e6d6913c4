"""Scores of a model's outputs against the labels.

Both are on the CPU, and floats are float64. Labels are (n,) integers for classes. Otherwise they
are (n, columns) floats with NaN where unknown, and a score of classes then reads each column as a
question to which 1 is yes and 0 is no.
"""

import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gsp._util.typing import Array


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
    return (outputs - labels).abs().nanmean().item()


METRICS = {score.__name__: score for score in (accuracy, balanced_accuracy, roc_auc, f1, mae)}


def score_of(metric: str, outputs: Array, labels: Array) -> float:
    """A named metric of arrays. It is NaN if there are no rows."""
    if labels.dtype.kind == "f":
        labels = np.column_stack([labels])
    wide = torch.tensor(outputs, dtype=torch.float64, device="cpu")
    return float(METRICS[metric](wide, torch.tensor(labels, device="cpu")))


def decisions(outputs: Tensor, labels: Tensor) -> Tensor:
    """The likeliest class of each row, or for each column whether the answer is yes."""
    return outputs > 0 if labels.is_floating_point() else _logits(outputs).argmax(1)


def probabilities(outputs: Tensor, labels: Tensor) -> Tensor:
    """Of each class, or for each column of the answer yes."""
    return outputs.sigmoid() if labels.is_floating_point() else _logits(outputs).softmax(1)


def follows_scikit_learn(function: Callable[..., Any]) -> bool:
    """Whether a function takes the truth first, as scikit-learn's metrics do."""
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    return module.startswith("sklearn.") or _parameter_names(function)[:1] == ["y_true"]


def estimates_for(function: Callable[..., Any], outputs: Tensor, labels: Tensor) -> Tensor:
    """A classifier's outputs in the form that a metric of scikit-learn's takes.

    The name of its second parameter tells whether that is margins, probabilities or decisions.
    """
    name = getattr(getattr(function, "func", function), "__name__", "")
    parameter = _parameter_names(function)[1]
    is_binary = labels.ndim == 1 and outputs.shape[1] <= 2
    if parameter == "pred_decision":
        return _logits(outputs).diff()[:, 0] if is_binary else outputs
    # In older versions, log_loss calls its probabilities y_pred.
    if "score" in parameter or "prob" in parameter or "log_loss" in name:
        estimates = probabilities(outputs, labels)
        return estimates[:, 1] if is_binary else estimates
    return decisions(outputs, labels).long()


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
