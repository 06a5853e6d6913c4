"""Several runs of one model of molecules."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from gsp import datasets, experiments
from gsp._util.progress import progress
from gsp.cli._predictions import predictions_table, row_numbers
from gsp.cli._train._request import Outcome, Request, Run, report_of
from gsp.datasets import GraphDataset, Split
from gsp.experiments import settings_for


@dataclass(frozen=True)
class Molecules:
    """Predicting numbers or labels for each molecule. All runs share one split."""

    dataset: GraphDataset
    split: Split | None  # the user's own

    default_model: ClassVar = "lanczosnet"
    checkpoints: ClassVar[Path | None] = Path("gsp-checkpoints")  # its runs are long

    def train(self, request: Request) -> Outcome:
        from gsp.torch import save

        names = self.dataset.target_names
        settings = settings_for(request.model, request.changes, molecules=True)
        settings |= request.for_fit(names)
        if not self.dataset.n_targets:
            raise ValueError("The table has no column of targets to learn.")
        protocol = "own" if self.split else request.protocol or "random"
        split = self.split or datasets.split(self.dataset, protocol)

        best = None
        figures: list[dict[str, Any]] = []
        for seed in progress(request.seeds, "Runs"):
            options = request.options(seed, settings)
            model, result = experiments.run_on_graphs(
                request.model, settings, self.dataset, split, seed, **options
            )
            run = Run(model, split, result)
            best = run if run.beats(best) else best
            figures.append(run.figures(self.dataset.targets))
        assert best is not None
        return Outcome(
            report=report_of(request, protocol, settings, best, figures),
            predictions=partial(self._predictions, best),
            save=partial(save, best.model, class_names=names),
            proposition=lambda _: None,
        )

    def _predictions(self, run: Run) -> pd.DataFrame:
        from gsp.torch import predict_graphs, usage_of

        outputs = predict_graphs(run.model, self.dataset)
        predicts = str(usage_of(run.model).predicts)
        rows = row_numbers(len(outputs))
        table = predictions_table(outputs, predicts, self.dataset.target_names, rows)
        return table.assign(set=run.set_names())
