"""The training loop: Adam, seeds, devices, early stopping and progress."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from gsp._util.progress import progress_bar
from gsp.torch.models import evaluating
from gsp.torch.operators import check_host_memory
from gsp.torch.training._checkpoint import Checkpoint, Record
from gsp.torch.training._objectives import Objective
from gsp.torch.training._task import Task

_TRAINING_COPIES = 6  # of the weights: themselves, gradients, Adam's two moments, first and best


def train(
    task: Task,
    objective: Objective,
    epochs: int,
    checkpoint: Checkpoint,
    *,
    progress: bool | None,
    balanced: bool = False,
) -> Record:
    """Train with Adam, and leave the model in evaluation mode with its best weights.

    `balanced` tells the checkpoint which of a run's two stages this is.
    """
    model, options = task.model, objective.options
    device = next(model.parameters()).device
    # The weights of a lazy module have no size before its first call.
    n_bytes = sum(w.nbytes for w in model.parameters() if w.requires_grad and not is_lazy(w))
    check_host_memory(_TRAINING_COPIES * n_bytes, device, "Training", "Use a smaller model.")
    optimizer = torch.optim.Adam(
        model.parameters(),
        options.lr,
        weight_decay=options.weight_decay,
        fused=device.type == "cpu",
    )
    train_rows, rows = map(np.flatnonzero, (objective.split.train, objective.split.validation))
    record = checkpoint.resume(model, optimizer, balanced)
    if not record.n_epochs:
        record.first_weights = _copy_of_weights(model)
    if callable(options.metric):
        is_error = "validation_error" in record.history  # a resumed run knows already
        if not record.n_epochs:
            with evaluating(model):
                is_error = objective.metric_is_error(task.outputs(rows), rows)
        objective.metric_name = "error" if is_error else "score"

    done = record.n_epochs
    bar = progress_bar(range(done, epochs), "Training", show=progress, initial=done, total=epochs)
    try:
        for epoch in bar:
            if options.patience is not None and epoch - record.best_epoch > options.patience:
                break
            # A seed for each epoch lets a resumed run repeat an uninterrupted one.
            [seed] = np.random.SeedSequence([options.seed, epoch]).generate_state(1).tolist()
            with seeded(seed, device), _without_cached_casts():
                model.train()
                loss = task.learn(train_rows, objective.loss, optimizer, epoch, epochs)
                with evaluating(model):
                    figures = {"train_loss": loss} | objective.validate(task.outputs(rows), rows)
            _add_epoch(record, figures, model, objective)
            bar.set_postfix(figures, refresh=False)
            checkpoint.save(model, optimizer, record, balanced)
    finally:  # a run that diverges or is interrupted also keeps its best weights
        bar.close()
        if record.best_weights:
            model.load_state_dict(record.best_weights)
    model.eval()
    return record


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Make a block repeatable, and leave torch's global state as it was."""
    if device is None or device.type == "cpu":
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            yield
        return
    # On an accelerator, scattered sums are atomic and so in no fixed order, unless torch is asked.
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    with torch.random.fork_rng([device], device_type=device.type):
        try:
            torch.manual_seed(seed)
            torch.use_deterministic_algorithms(True, warn_only=only_warned or not was_on)
            yield
        finally:
            torch.use_deterministic_algorithms(was_on, warn_only=only_warned)


def check_device(device: torch.device | str) -> None:
    """Raise unless the device can hold a tensor."""
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"The device {str(device)!r} is not available: {cause}") from None


@contextmanager
def _without_cached_casts() -> Iterator[None]:
    """Stop ``torch.autocast`` from reusing its casts of weights that change within this block."""
    was_on = torch.is_autocast_cache_enabled()
    torch.clear_autocast_cache()
    torch.set_autocast_cache_enabled(False)
    try:
        yield
    finally:
        torch.set_autocast_cache_enabled(was_on)


def _copy_of_weights(model: nn.Module) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in model.state_dict().items() if not is_lazy(value)}


def _add_epoch(
    record: Record, figures: dict[str, float], model: nn.Module, objective: Objective
) -> None:
    """The best epoch has the best validation score, and among those the least validation loss."""

    def merit(of: dict[str, float]) -> tuple[float, float]:
        return objective.sign * of[f"validation_{objective.metric_name}"], -of["validation_loss"]

    if not all(map(math.isfinite, figures.values())):
        raise FloatingPointError(
            f"Training diverged in epoch {record.n_epochs}: {figures}. Lower lr, or rescale the "
            "data."
        )
    if record.n_epochs == 0 or merit(figures) > merit(record.best_figures):
        record.best_epoch = record.n_epochs
        record.best_weights = _copy_of_weights(model)
    for name, value in figures.items():
        record.history.setdefault(name, []).append(value)
