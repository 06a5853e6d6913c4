"""Several runs of one model of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gsp import experiments
from gsp._util.limits import warn
from gsp._util.progress import progress
from gsp.cli._predictions import node_ids, predictions_table
from gsp.cli._train._request import Outcome, Request, Run, report_of
from gsp.cli._train._scaling import Scaling, chosen_scaling
from gsp.datasets import NodeDataset, Split
from gsp.experiments import dropped_classes, largest_class_share, settings_for, split_for

_MOST_VERIFIED = 100_000  # edges; on more, the check of Proposition 1 waits to be asked for


@dataclass(frozen=True)
class Nodes:
    """Predicting the class of each node, its several labels, or its numbers."""

    dataset: NodeDataset
    output_names: Sequence[Any]  # of the classes, or of the columns of labels
    feature_names: Sequence[Any] | None = None  # if the features are the user's
    has_features: bool = True  # or else each node is its own
    split: Split | None = None  # the user's own

    default_model: ClassVar = "pgnn"
    checkpoints: ClassVar[Path | None] = None

    def train(self, request: Request) -> Outcome:
        protocol = "own" if self.split else request.protocol or self._usual_protocol()
        settings = settings_for(request.model, request.changes, self.dataset.name, protocol)
        settings |= request.for_fit(self.output_names)
        scaling = chosen_scaling(self.dataset, self.feature_names, request)
        dataset = experiments.prepared(scaling.applied(_with_features(self.dataset)), settings)
        shown = settings | ({"standardize": True} if scaling.mean is not None else {})

        best = None
        figures: list[dict[str, Any]] = []
        for seed in progress(request.seeds, "Runs"):
            split = self.split or split_for(dataset, protocol, seed)
            options = request.options(seed, protocol, shown)
            model, result = experiments.run_on_nodes(
                request.model, settings, dataset, split, seed, **options
            )
            run = Run(model, split, result)
            best = run if run.beats(best) else best
            figures.append(run.figures(dataset.labels))
            if dataset.n_classes:
                figures[-1]["largest_class_share"] = largest_class_share(dataset.labels, split)
        assert best is not None

        report = report_of(request, protocol, shown, best, figures)
        is_batched = "batch_size" in settings
        return Outcome(
            report=report | self._about_labels(best.split),
            predictions=partial(self._predictions, best, dataset, is_batched),
            save=partial(self._save, best.model, scaling, settings["normalize"]),
            proposition=partial(_proposition, best.model, dataset),
        )

    def _usual_protocol(self) -> str:
        """The published splits, if there are any."""
        if not self.dataset.splits:
            return "random"
        return "public" if len(self.dataset.splits) == 1 else "fixed"

    def _about_labels(self, split: Split) -> dict[str, Any]:
        if not self.dataset.n_classes:
            return {"targets": list(self.output_names)}
        dropped = dropped_classes(self.dataset.labels, split)
        return {
            "classes": list(self.output_names),
            "dropped_classes": [self.output_names[number] for number in dropped],
        }

    def _predictions(self, run: Run, dataset: NodeDataset, is_batched: bool) -> pd.DataFrame:
        from gsp.torch import predict_nodes

        outputs = predict_nodes(run.model, dataset.graph, dataset.features, batched=is_batched)
        index, names = node_ids(dataset.graph), self.output_names
        if not dataset.n_classes:
            predicts = "numbers" if run.result.metric == "mae" else "labels"
            table = predictions_table(outputs, predicts, names, index)
            given = pd.DataFrame(dataset.labels, index, [f"label_{name}" for name in names])
            return pd.concat([table, given], axis=1).assign(set=run.set_names())
        table = predictions_table(outputs, "classes", names, index)
        table.insert(1, "probability", table.iloc[:, 1:].max(axis=1))
        table.insert(2, "label", np.array([*names, None], object)[dataset.labels])  # -1 is the last
        table.insert(3, "set", run.set_names())
        return table

    def _save(self, model: Any, scaling: Scaling, normalize: bool, path: Path) -> None:
        from gsp.torch import Scaled, note_usage, save

        if not self.has_features:
            ids = self.dataset.graph.nodes
            note_usage(model, nodes=[node if type(node) is int else str(node) for node in ids])
        if normalize or scaling.mean is not None:
            model = Scaled(model, mean=scaling.mean, scale=scaling.scale, normalize=normalize)
        save(model, path, class_names=self.output_names, feature_names=self.feature_names)


def _with_features(dataset: NodeDataset) -> NodeDataset:
    """Without features, each node is its own."""
    if dataset.features is not None:
        return dataset
    return replace(dataset, features=sp.eye_array(dataset.graph.n_nodes))


def _proposition(model: Any, dataset: NodeDataset, in_full: bool) -> str | None:
    """What the check of Proposition 1 says of a pGNN's last hidden state."""
    from gsp.torch import PGNN

    if not isinstance(model, PGNN) or model.propagation.steps == 0:
        if in_full:
            warn("--verify is not used: Proposition 1 is about the steps of pgnn.", UserWarning)
        return None
    if not in_full and dataset.graph.n_edges > _MOST_VERIFIED:
        return None
    labels = dataset.labels if in_full and dataset.n_classes else None
    check = model.verify(dataset.features, dataset.graph, labels=labels)
    if in_full:
        return str(check)
    verdict = str(check).splitlines()[0]
    return f"{verdict} {check.measured.sum():,} nodes are low-pass. For the report, add --verify."
