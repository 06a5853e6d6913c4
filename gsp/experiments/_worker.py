"""Carrying out one run, in whichever process it lands."""

import hashlib
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import gsp
from gsp.datasets import NodeDataset
from gsp.experiments import _runs
from gsp.experiments._settings import Row, Settings
from gsp.experiments._store import Run
from gsp.experiments._task import Task, data_for, dropped_classes, first_graphs, largest_class_share
from gsp.graphs import neighbour_counts
from gsp.torch import PGNN, TensorGraph, as_features, predict_graphs, seeded

_ENTROPY_BIN = 0.2  # nats
_LIBRARIES = ("numba", "numpy", "scipy", "torch", "torch-geometric")
_TURN = threading.Lock()


def carry_out(run: Run, device: str | None, checkpoint: Path | None) -> dict[str, Any]:
    """Train, and return what is stored beside the run's description."""
    with _alone():
        start = time.process_time()
        train = _regress if run.task.molecules else _classify
        figures = train(run, device=device, checkpoint=checkpoint, progress=False)
        seconds = round(time.process_time() - start, 1)
    setting = {"device": device or "cpu", "versions": _versions()}
    return {"figures": figures, "cpu_seconds": seconds, **setting}


def fingerprint(row: Row, task: Task, settings: Settings) -> str:
    """A digest of a model's make-up and first output, which an edit to its code would change."""
    with _alone(), seeded(0):
        dataset, _ = data_for(task, 0)
        if task.molecules:
            model = _runs.regressor(row, settings, dataset, 0)
            output = predict_graphs(model, first_graphs(dataset, 64))
        else:
            model = _runs.classifier(row, settings, dataset, 0)
            x = as_features(dataset.features, next(model.parameters()))
            output = model(x, TensorGraph(dataset.graph)).numpy(force=True)
    moments = " ".join(f"{moment:.5g}" for moment in (abs(output).mean(), output.std()))
    return hashlib.sha256(f"{model!r} {moments}".encode()).hexdigest()[:12]


@contextmanager
def _alone() -> Iterator[None]:
    """One run at a time, on one thread: torch's generator is global, and threads reorder sums."""
    with _TURN:
        threads = torch.get_num_threads()
        try:
            torch.set_num_threads(1)
            with threadpool_limits(1):
                yield
        finally:
            torch.set_num_threads(threads)


def _classify(run: Run, **options: Any) -> dict[str, Any]:
    dataset, split = data_for(run.task, run.seed)
    dataset = _runs.prepared(dataset, run.settings)
    model, result = _runs.run_on_nodes(run.row, run.settings, dataset, split, run.seed, **options)
    figures = {
        **_scores(result, result.validation_accuracy, result.test_accuracy),
        "largest_class_share": largest_class_share(dataset.labels, split),
        "dropped_classes": dropped_classes(dataset.labels, split),
    }
    return figures | _entropies(model, dataset) if run.task.entropy else figures


def _regress(run: Run, **options: Any) -> dict[str, Any]:
    dataset, split = data_for(run.task, run.seed)
    _, result = _runs.run_on_graphs(run.row, run.settings, dataset, split, run.seed, **options)
    return _scores(result, result.validation_mae, result.test_mae)


def _scores(result: Any, validation: float, test: float) -> dict[str, Any]:
    losses = result.history["validation_loss"]
    scores = {"validation": validation, "test": test, "validation_loss": losses[result.best_epoch]}
    return scores | {"epochs": len(losses)}


def _entropies(model: PGNN, dataset: NodeDataset) -> dict[str, Any]:
    """Of the weights in the last step, and of equal ones, at the nodes that have a choice."""
    graph, layer = dataset.graph, model.propagation
    state = model.states(dataset.features, graph)[max(layer.steps - 1, 0)].numpy(force=True)
    weights = gsp.message_weights(graph, state, p=layer.p, mu=layer.mu, eps=layer.eps)
    counts = neighbour_counts(graph)
    actual, equal = gsp.aggregation_entropy(graph, weights)[counts > 1], np.log(counts[counts > 1])
    figures: dict[str, Any] = {"entropy_bin": _ENTROPY_BIN}
    for name, values in [("entropy", actual), ("equal_entropy", equal)]:
        figures[name] = float(values.mean())
        figures[f"{name}_counts"] = np.bincount((values / _ENTROPY_BIN).astype(int)).tolist()
    return figures


@cache
def _versions() -> dict[str, str]:
    installed = {package.name.replace("_", "-"): package for package in metadata.distributions()}
    versions = {name: installed[name].version for name in _LIBRARIES if name in installed}
    return {"gsp": gsp.__version__, "python": platform.python_version(), **versions}
