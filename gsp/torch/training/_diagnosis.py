"""Whether a run that ended well has given a model of any use."""

from typing import cast

import numpy as np
import torch
from torch import Tensor

from gsp._util.errors import Option, OptionError, Remedy, remedy
from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.datasets import Split
from gsp.torch.training._checkpoint import Record
from gsp.torch.training._metrics import METRICS, decisions
from gsp.torch.training._objectives import Classes, Objective, SeveralLabels

_TRIAL_EPOCHS = 10  # a run of no more than these has hardly left its random start
_DOMINANT = 2 / 3  # the share of a class whose accuracy would flatter even such a run
_LEAST_EXPECTED = 5  # rows of other classes; if fewer are expected, none may well be predicted
_COLLAPSED = 0.05  # the share of the expected rows, below which other classes are as good as unused
_IMBALANCE = 1.5  # how much larger than another a class must be for weights to be the remedy
_AGREEMENT = 0.9  # the correlation with both losses at which a score is plainly an error too


class Advice(OptionError, UserWarning):
    """A warning that suggests options, which the command line spells as flags."""


def diagnose(record: Record, objective: Objective, outputs: Tensor, items: str) -> None:
    """Judge a run by its history, and by its outputs for some nodes or graphs that it never saw."""
    is_trial = record.n_epochs <= _TRIAL_EPOCHS
    if isinstance(objective, Classes):
        _warn_of_one_class(objective, outputs, items, is_trial=is_trial)
    elif isinstance(objective, SeveralLabels) and not is_trial:
        _warn_of_no_label(objective, outputs, items)
    if objective.metric.name == "score" and not is_trial:
        _warn_of_reversed_score(record)


def score_of_guessing(labels: Array, split: Split, metric: str) -> float:
    """The test score of always giving the training set's largest class, or its mean."""
    if labels.dtype.kind == "i":
        guess = np.bincount(labels[split.train], minlength=max(labels.max() + 1, 2)).astype(float)
    else:
        labels = np.column_stack([labels])
        mean = np.nanmean(labels[split.train], axis=0)
        guess = mean if metric == "mae" else mean - 1 / 2  # a label is given above zero
    truth = torch.from_numpy(labels[split.test])
    return METRICS[metric].score(torch.from_numpy(guess).expand(len(truth), -1), truth)


def _warn_of_one_class(objective: Classes, outputs: Tensor, items: str, *, is_trial: bool) -> None:
    predicted = decisions(outputs, objective.labels(np.arange(0))).numpy(force=True)
    favourite = np.bincount(predicted).argmax()
    n_others = int(np.sum(predicted != favourite))
    share = float(np.mean(objective.training_labels == favourite))
    if is_trial and share < _DOMINANT:
        return
    if not _has_collapsed(n_others, (1 - share) * len(predicted)):
        return
    _, sizes = np.unique(objective.training_labels, return_counts=True)
    how_many = f"all but {n_others:,} of the" if n_others else "all"
    _advise(
        f"The model predicts a single class for {how_many} {len(predicted):,} validation and test "
        f"{items}. That class has {100 * share:.0f} % of the training set, so guessing it is about "
        "as accurate.",
        _remedy(objective, is_imbalanced=share * sizes.sum() >= _IMBALANCE * sizes.min()),
    )


def _warn_of_no_label(objective: SeveralLabels, outputs: Tensor, items: str) -> None:
    n_given = int((outputs > 0).sum())
    shares = np.nanmean(objective.training_labels, axis=0)
    if _has_collapsed(n_given, shares.sum() * len(outputs)):
        _advise(
            f"The model predicts a single class: it gives only {n_given:,} labels to the "
            f"{len(outputs):,} validation and test {items}.",
            _remedy(objective, is_imbalanced=True),
        )


def _has_collapsed(n_found: int, n_expected: float) -> bool:
    return n_expected >= _LEAST_EXPECTED and n_found < _COLLAPSED * n_expected


def _remedy(objective: Objective, *, is_imbalanced: bool) -> Remedy:
    choices = objective.choices
    if not is_imbalanced or choices.class_weight is not None:
        return remedy(
            "Standardise the features, pass another {}, or try a deeper model.", Option("lr")
        )
    if callable(choices.loss):
        return remedy("Weigh the rare classes more in your loss.")
    weights = Option("class_weight", "balanced")
    if objective.metric.name != "accuracy":
        return remedy("Pass {} to weigh the rare classes more.", weights)
    return remedy(
        "Pass {} to weigh the rare classes more, and {} to judge by them.",
        weights,
        Option("metric", "roc_auc"),
    )


def _warn_of_reversed_score(record: Record) -> None:
    series = [
        record.history[name] for name in ("validation_score", "validation_loss", "train_loss")
    ]
    if not np.ptp(series, axis=1).all():
        return
    if np.asarray(np.corrcoef(series))[0].min() > _AGREEMENT:
        warn(
            "The metric falls as the loss does, but the epoch of its greatest value is kept. "
            "If less is better, negate it.",
            UserWarning,
        )


def _advise(cause: str, pieces: Remedy) -> None:
    warn(cast(str, Advice(cause, *pieces)))  # an instance brings its own category
