"""The report of a training, for people."""

import statistics
from typing import Any, NamedTuple

from gsp.graphs import counted


class _Line(NamedTuple):
    title: str
    scale: int
    form: str
    unit: str


_LINES = {
    "validation_accuracy": _Line("validation accuracy", 100, ".1f", " %"),
    "test_accuracy": _Line("test accuracy", 100, ".1f", " %"),
    "largest_class_share": _Line("largest class share", 100, ".1f", " %"),
    "validation_mae": _Line("validation MAE", 1, ".4g", ""),
    "test_mae": _Line("test MAE", 1, ".4g", ""),
}


def as_text(report: dict[str, Any]) -> str:
    """What was trained, and the mean and deviation of each score."""
    runs = counted(len(report["seeds"]), "run")
    epochs = statistics.mean(report["epochs_run"])
    settings = (f"{key}={value}".replace(" ", "") for key, value in report["settings"].items())
    lines = [
        f"{report['model']} on {report['dataset']}, {report['protocol']} split, "
        f"{runs} of {epochs:.0f} epochs",
        "  " + " ".join(settings),
    ]
    for key, line in _LINES.items():
        if key in report:
            lines.append(f"  {line.title:21}{_spread(report[key], line)}")
    if report.get("dropped_classes"):
        dropped = ", ".join(map(str, report["dropped_classes"]))
        lines.append(f"  This protocol leaves out the classes {dropped}.")
    return "\n".join(lines)


def _spread(scores: list[Any], line: _Line) -> str:
    if None in scores:
        return "none: the test set is empty"
    text = format(line.scale * statistics.mean(scores), line.form)
    if len(set(scores)) > 1:
        text += " ± " + format(line.scale * statistics.stdev(scores), line.form)
    return text + line.unit
