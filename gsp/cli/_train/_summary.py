"""The report of a training, for people."""

import statistics
import textwrap
from typing import Any, NamedTuple

from gsp.graphs import counted


class _Score(NamedTuple):
    title: str
    scale: int = 100
    form: str = ".1f"
    unit: str = " %"


METRICS = {
    "accuracy": _Score("accuracy"),
    "balanced_accuracy": _Score("balanced accuracy"),
    "roc_auc": _Score("ROC AUC"),
    "f1": _Score("F1"),
    "mae": _Score("MAE", 1, ".4g", ""),
}
_LEAST_WIDTH = 19  # of the titles
_LINE_WIDTH = 100
_LEAST_GAIN = 0.02  # the share of the guess's error that a model must remove to be any better


def as_text(report: dict[str, Any], proposition: str | None) -> str:
    """What was trained, the mean and deviation of each score, and how a plain guess does."""
    runs = counted(len(report["seeds"]), "run")
    epochs = statistics.mean(report["epochs_run"])
    settings = (f"{key}={value}".replace(" ", "") for key, value in report["settings"].items())
    lines = [" ".join(settings), *_table(report)]
    if report.get("dropped_classes"):
        dropped = ", ".join(map(str, report["dropped_classes"]))
        lines.append(f"This protocol leaves out the classes {dropped}.")
    if report["metric"] == "f1" and len(report.get("classes", ())) == 2:
        lines.append(f"F1 is that of the class {report['classes'][1]!r}.")
    lines += _comparison(report)
    if proposition and "\n" not in proposition:
        lines += textwrap.wrap(proposition, _LINE_WIDTH)
    elif proposition:
        lines += ["", *proposition.splitlines()]
    title = f"{report['model']} on {report['dataset']}, {report['protocol']} split"
    return f"{title}, {runs} of {epochs:.0f} epochs\n" + textwrap.indent("\n".join(lines), "  ")


def _table(report: dict[str, Any]) -> list[str]:
    rows = {}
    for metric in dict.fromkeys([report["metric"], "accuracy"]):
        for part in ("validation", "test"):
            if f"{part}_{metric}" in report:
                score = METRICS[metric]
                rows[f"{part} {score.title}"] = _spread(report[f"{part}_{metric}"], score)
    if "largest_class_share" in report:
        rows["largest class share"] = _spread(report["largest_class_share"], METRICS["accuracy"])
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
    score = METRICS[metric]
    return [
        f"The model {verdict} always guessing {guess}, whose test {score.title} is "
        f"{_spread(guesses, score)}."
    ]


def _spread(scores: list[Any], score: _Score) -> str:
    if None in scores:
        return "none: the test set is empty, or has one class"
    text = format(score.scale * statistics.mean(scores), score.form)
    if len(set(scores)) > 1:
        text += " ± " + format(score.scale * statistics.stdev(scores), score.form)
    return text + score.unit
