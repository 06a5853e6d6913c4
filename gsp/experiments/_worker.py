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
from gsp.experiments._runs import new_model, prepared, train_model
from gsp.experiments._settings import Row, Settings
from gsp.experiments._store import Run
from gsp.experiments._task import Task, dropped_classes, first_graphs, largest_class_share
from gsp.graphs import neighbour_counts
from gsp.torch import PGNN, DeepPGNN, TensorGraph, as_features, predict_graphs, seeded

_ENTROPY_BIN = 0.2  # nats
_FINGERPRINT_MOLECULES = 64  # one batch
_LIBRARIES = ("numba", "numpy", "scipy", "torch", "torch-geometric")
_ONE_AT_A_TIME = threading.Lock()


def carry_out(run: Run, device: str | None, checkpoint: Path | None) -> dict[str, Any]:
    """Train, and return what is stored beside the run's description."""
    with _alone():
        start = time.process_time()
        figures = _figures(run, device=device, checkpoint=checkpoint, progress=False)
        seconds = time.process_time() - start
    return {
        "figures": figures,
        "cpu_seconds": round(seconds, 1),
        "device": device or "cpu",
        "versions": _versions(),
    }


def fingerprint(row: Row, task: Task, settings: Settings) -> str:
    """A digest of a model's make-up and first output, which an edit to its code would change."""
    dataset, _ = task.data(0)
    with _alone(), seeded(0):
        model = new_model(row, settings, dataset, 0)
        if task.is_of_molecules:
            output = predict_graphs(model, first_graphs(dataset, _FINGERPRINT_MOLECULES))
        else:
            x = as_features(dataset.features, next(model.parameters()))
            output = model(x, TensorGraph(dataset.graph)).numpy(force=True)
    moments = f"{abs(output).mean():.5g} {output.std():.5g}"  # few digits, which rounding spares
    return hashlib.sha256(f"{model!r} {moments}".encode()).hexdigest()[:12]


@contextmanager
def _alone() -> Iterator[None]:
    """One run at a time, on one thread: torch's generator is global, and threads reorder sums."""
    with _ONE_AT_A_TIME:
        threads = torch.get_num_threads()
        try:
            torch.set_num_threads(1)
            with threadpool_limits(1):
                yield
        finally:
            torch.set_num_threads(threads)


def _figures(run: Run, **options: Any) -> dict[str, Any]:
    """Train and score a model. The options go to `fit`."""
    dataset, split = run.task.data(run.seed)
    dataset = prepared(dataset, run.settings)
    options["metric"] = run.task.metric
    model, result = train_model(run.row, run.settings, dataset, split, run.seed, **options)
    losses = result.history["validation_loss"]
    figures: dict[str, Any] = {
        "validation": result.validation_score,
        "test": result.test_score,
        "validation_loss": losses[result.best_epoch],
        "epochs": len(losses),
    }
    if isinstance(dataset, NodeDataset) and dataset.n_classes and result.metric == "accuracy":
        figures["largest_class_share"] = largest_class_share(dataset.labels, split)
        figures["dropped_classes"] = dropped_classes(dataset.labels, split)
    if isinstance(model, DeepPGNN):
        figures |= {name: np.round(getattr(model, name), 3).tolist() for name in ("p", "mu")}
    if run.task.entropy:
        figures |= _entropies(model, dataset)
    return figures


def _entropies(model: PGNN, dataset: NodeDataset) -> dict[str, Any]:
    """Of the weights in the last step, and of equal ones, at the nodes that have a choice."""
    graph = dataset.graph
    layer = model.propagation
    states = model.states(dataset.features, graph)
    last_input = states[max(len(states) - 2, 0)].numpy(force=True)
    weights = gsp.message_weights(graph, last_input, p=layer.p, mu=layer.mu, eps=layer.eps)

    neighbours = neighbour_counts(graph)
    has_choice = neighbours > 1
    entropies = {
        "entropy": gsp.aggregation_entropy(graph, weights)[has_choice],
        "equal_entropy": np.log(neighbours[has_choice]),
    }
    figures: dict[str, Any] = {"entropy_bin": _ENTROPY_BIN}
    for name, values in entropies.items():
        figures[name] = float(values.mean())
        figures[f"{name}_counts"] = np.bincount((values / _ENTROPY_BIN).astype(int)).tolist()
    return figures


@cache
def _versions() -> dict[str, str]:
    installed = {package.name.replace("_", "-"): package for package in metadata.distributions()}
    versions = {name: installed[name].version for name in _LIBRARIES if name in installed}
    return {"gsp": gsp.__version__, "python": platform.python_version(), **versions}
