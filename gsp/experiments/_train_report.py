"""The result of `train`, and its report for people."""

import statistics
import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gsp.experiments._task import SCORES, Score
from gsp.graphs import counted

_LEAST_WIDTH = 19  # of the titles
_LEAST_GAIN = 0.02  # the share of the guess's error that a model must remove to be any better


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """What `train` found. Print it for each score's mean and deviation, beside that of a guess.

    Attributes
    ----------
    model : torch.nn.Module
        That of the run which did best on validation, for `gsp.torch.predict` and `gsp.torch.save`.
    predictions : DataFrame
        That model's, as from `gsp.torch.predict`, with the label and the set of each node.
    report : dict
        The settings, and a list of each figure over the runs, in types that JSON can hold.
    dataset : NodeDataset or GraphDataset
        With the features as the model takes them.
    """

    model: Any
    predictions: pd.DataFrame
    report: dict[str, Any]
    dataset: Any

    def __repr__(self) -> str:
        report = self.report
        return f"Training({report['model']} on {report['dataset']}, metric={report['metric']!r})"

    def __str__(self) -> str:
        report = self.report
        runs = counted(len(report["seeds"]), "run")
        epochs = statistics.mean(report["epochs_run"])
        settings = (f"{key}={value}".replace(" ", "") for key, value in report["settings"].items())
        lines = [" ".join(settings), *_table(report), *_remarks(report), *_comparison(report)]
        title = f"{report['model']} on {report['dataset']}, {report['protocol']} split"
        return f"{title}, {runs} of {epochs:.0f} epochs\n" + textwrap.indent("\n".join(lines), "  ")


def _remarks(report: dict[str, Any]) -> list[str]:
    lines = []
    if len(report["candidates"]) > 1:
        wins = Counter(report["models"]).most_common()
        chosen = " and ".join(f"{name} in {counted(n, 'run')}" for name, n in wins)
        lines.append(f"Of {' and '.join(report['candidates'])}, validation chose {chosen}.")
    is_asked_for = report["settings"].keys() & {"metric", "class_weight"}
    if report["metric"] == "balanced_accuracy" and not is_asked_for:
        lines.append("A rare class was hardly ever predicted, so the classes were weighed equally.")
    if report.get("dropped_classes"):
        dropped = ", ".join(map(str, report["dropped_classes"]))
        lines.append(f"This protocol leaves out the classes {dropped}.")
    if report["metric"] == "f1" and len(report.get("classes", ())) == 2:
        lines.append(f"F1 is that of the class {report['classes'][1]!r}.")
    return lines


def _table(report: dict[str, Any]) -> list[str]:
    rows = {}
    for metric in dict.fromkeys([report["metric"], "accuracy"]):
        for part in ("validation", "test"):
            if f"{part}_{metric}" in report:
                score = SCORES[metric]
                rows[f"{part} {score.title}"] = _spread(report[f"{part}_{metric}"], score)
    if "largest_class_share" in report:
        rows["largest class share"] = _spread(report["largest_class_share"], SCORES["accuracy"])
    width = max(_LEAST_WIDTH, *map(len, rows))
    return [f"{title:{width}}  {text}" for title, text in rows.items()]


def _comparison(report: dict[str, Any]) -> list[str]:
    """The test score beside that of ignoring the features and the graph."""
    metric = report["metric"]
    scores, guesses = report[f"test_{metric}"], report["guess_score"]
    if None in scores or None in guesses:
        return []
    errors = [statistics.mean(each) for each in (scores, guesses)]
    error, guess_error = errors if metric == "mae" else [1 - each for each in errors]
    verdict = "beats" if error < (1 - _LEAST_GAIN) * guess_error else "is NO BETTER than"
    guess = "the mean" if metric == "mae" else "the largest class"
    score = SCORES[metric]
    return [
        f"The model {verdict} always guessing {guess}, whose test {score.title} is "
        f"{_spread(guesses, score)}."
    ]


def _spread(scores: list[Any], score: Score) -> str:
    if None in scores:
        return "none: the test set is empty, or has one class"
    is_percent = score.scale == 100
    form = ".1f" if is_percent else ".4g"
    text = format(score.scale * statistics.mean(scores), form)
    if len(set(scores)) > 1:
        text += " ± " + format(score.scale * statistics.stdev(scores), form)
    return f"{text} %" if is_percent else text
