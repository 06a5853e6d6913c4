"""What the flags ask for, and what several runs of one model give back."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gsp._util.files import check_writable
from gsp._util.typing import Array
from gsp.datasets import Split
from gsp.experiments import Settings
from gsp.graphs import name_nodes
from gsp.io import Matcher


@dataclass(frozen=True)
class Request:
    """What to train. A run's seed draws its weights, and its split too if splits vary."""

    title: str
    model: str
    protocol: str | None
    changes: Mapping[str, Any]
    seeds: range
    device: str | None
    checkpoints: Path | None
    metric: str | None
    loss: str | None
    class_weight: Sequence[str] | None
    batch_size: int | None
    standardize: bool | None

    def for_fit(self, class_names: Sequence[Any]) -> Settings:
        """The settings that every model has, as far as they are given."""
        given = {
            "metric": self.metric,
            "loss": self.loss,
            "class_weight": self.class_weight and _weights(self.class_weight, class_names),
            "batch_size": self.batch_size,
        }
        return {name: value for name, value in given.items() if value is not None}

    def options(self, seed: int, *choices: Any) -> dict[str, Any]:
        """The options of `fit` for one run. Other choices give its checkpoint another name."""
        if self.checkpoints is None:
            return {"device": self.device}
        tag = hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest()[:8]
        file = self.checkpoints / f"{self.title}-{self.model}-{tag}-seed{seed}.pt"
        if not file.exists():  # one that exists may be finished, and then is only read
            check_writable(file)
        return {"device": self.device, "checkpoint": file}


@dataclass(frozen=True)
class Run:
    """A trained model, with its split and the result of `fit`."""

    model: Any
    split: Split
    result: Any

    def beats(self, other: "Run | None") -> bool:
        """Whether it did better on validation."""
        if other is None:
            return True
        gain = self.result.validation_score - other.result.validation_score
        return bool(gain < 0 if self.result.metric == "mae" else gain > 0)

    def figures(self, labels: Array) -> dict[str, Any]:
        """What the report says of it. JSON has no NaN, so an empty set scores None."""
        from gsp.torch import score_of_guessing

        result = self.result
        scores = {}
        if not math.isnan(getattr(result, "validation_accuracy", math.nan)):
            scores["validation_accuracy"] = result.validation_accuracy
            scores["test_accuracy"] = result.test_accuracy
        scores[f"validation_{result.metric}"] = result.validation_score
        scores[f"test_{result.metric}"] = result.test_score
        scores["guess_score"] = score_of_guessing(labels, self.split, result.metric)
        known = {name: None if math.isnan(score) else score for name, score in scores.items()}
        return {"epochs_run": len(result.history["train_loss"]), **known}

    def set_names(self) -> Array:
        """The set of each row."""
        masks = [self.split.train, self.split.validation, self.split.test]
        return np.select(masks, ["train", "validation", "test"], default="")


@dataclass(frozen=True)
class Outcome:
    """The figures of all runs, ready for JSON, and the uses of the one that did best."""

    report: dict[str, Any]
    predictions: Callable[[], pd.DataFrame]
    save: Callable[[Path], None]
    proposition: Callable[[bool], str | None]  # a line on Proposition 1, or the whole report


def report_of(
    request: Request, protocol: str, settings: Settings, best: Run, runs: list[dict[str, Any]]
) -> dict[str, Any]:
    """What was trained, and a list of each figure over the runs."""
    return {
        "dataset": request.title,
        "model": request.model,
        "protocol": protocol,
        "metric": best.result.metric,
        "settings": settings,
        "seeds": list(request.seeds),
        **{name: [run[name] for run in runs] for name in runs[0]},
    }


def _weights(words: Sequence[str], class_names: Sequence[Any]) -> str | list[float]:
    """The word "balanced", or a weight for each class from words such as ``fraud=10``."""
    if [word.lower() for word in words] == ["balanced"]:
        return "balanced"
    weights = [1.0] * len(class_names)
    for word in words:
        name, _, number = word.rpartition("=")
        [place] = Matcher(class_names).rows([name])
        try:
            weight = float(number)
        except ValueError:
            weight = math.nan
        if place < 0 or not 0 < weight < math.inf:
            raise ValueError(
                "--class-weight takes balanced, or CLASS=WEIGHT with a positive weight; got "
                f"{word!r}. The classes are {name_nodes(list(class_names))}."
            )
        weights[place] = weight
    return weights
