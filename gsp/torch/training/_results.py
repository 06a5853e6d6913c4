"""How the best weights of a run did."""

import math
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from gsp._util.typing import Array
from gsp.torch.training._checkpoint import Record
from gsp.torch.training._objectives import Objective


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """How the best weights of a run of `fit` did.

    Attributes
    ----------
    validation_score, test_score : float
        By the `metric`. The second is NaN if the test set is empty.
    metric : str
        Its name. A function's is ``"score"``, or ``"error"`` if less is better.
    validation_accuracy, test_accuracy : float
        From 0 to 1, whatever the metric. NaN in regression.
    best_epoch : int
        The index in `history` of the weights that were kept.
    history : dict of str to list of float
        For each epoch: ``"train_loss"``, ``"validation_loss"``, the metric as in
        ``"validation_roc_auc"``, and for classes ``"validation_accuracy"``.
    """

    validation_accuracy: float
    test_accuracy: float
    best_epoch: int
    history: dict[str, list[float]]
    validation_score: float = math.nan
    test_score: float = math.nan
    metric: str = "accuracy"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_with_scores(state, "accuracy"))

    def __repr__(self) -> str:
        return _shown(self, "accuracy", ".4g" if self.metric == "mae" else ".4f")


@dataclass(frozen=True, eq=False, repr=False)
class GraphFitResult:
    """How the best weights of a run of `fit_graphs` did.

    Attributes
    ----------
    validation_score, test_score, metric, best_epoch, history
        As in `FitResult`.
    validation_mae, test_mae : float
        The mean absolute error over graphs and targets, in the targets' units. They are the scores
        under the default metric, and NaN under any other.
    """

    validation_mae: float
    test_mae: float
    best_epoch: int
    history: dict[str, list[float]]
    validation_score: float = math.nan
    test_score: float = math.nan
    metric: str = "mae"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_with_scores(state, "mae"))

    def __repr__(self) -> str:
        return _shown(self, "mae", ".4g")


def result_of(record: Record, objective: Objective, outputs: Tensor, rows: Array) -> FitResult:
    """The best epoch's figures, beside those of the test rows' outputs."""
    best = record.best_figures
    return FitResult(
        validation_accuracy=best.get("validation_accuracy", math.nan),
        test_accuracy=objective.accuracy(outputs, rows),
        best_epoch=record.best_epoch,
        history=record.history,
        validation_score=best[objective.score_key],
        test_score=objective.score(outputs, rows),
        metric=objective.metric.name,
    )


def as_graph_result(result: FitResult) -> GraphFitResult:
    scores = result.validation_score, result.test_score
    errors = scores if result.metric == "mae" else (math.nan, math.nan)
    return GraphFitResult(*errors, result.best_epoch, result.history, *scores, result.metric)


def _with_scores(state: dict[str, Any], usual: str) -> dict[str, Any]:
    """Pickles of format 1 have no scores, and only the usual metric."""
    scores = {f"{part}_score": state[f"{part}_{usual}"] for part in ("validation", "test")}
    return scores | state


def _shown(result: FitResult | GraphFitResult, usual: str, form: str) -> str:
    is_usual = result.metric == usual
    names = [f"{part}_{usual if is_usual else 'score'}" for part in ("validation", "test")]
    fields = [] if is_usual else [f"metric={result.metric!r}"]
    fields += [f"{name}={getattr(result, name):{form}}" for name in names]
    return f"{type(result).__name__}({', '.join(fields)}, best_epoch={result.best_epoch})"
