"""The training loop: Adam, seeds, devices, early stopping and progress."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from gsp._util.progress import progress_bar
from gsp.torch.models import evaluating
from gsp.torch.operators import check_host_memory
from gsp.torch.training._checkpoint import Checkpoint, Record
from gsp.torch.training._objectives import Objective
from gsp.torch.training._setup import Task

_TRAINING_COPIES = 6  # of the weights: themselves, gradients, Adam's two moments, first and best


def train(
    task: Task,
    objective: Objective,
    epochs: int,
    checkpoint: Checkpoint | None,
    *,
    progress: bool | None,
    balanced: bool = False,
) -> Record:
    """Train with Adam, and leave the model in evaluation mode with its best weights.

    `balanced` tells the checkpoint which of a run's two stages this is.
    """
    model, options = task.model, objective.options
    device = next(model.parameters()).device
    n_bytes = sum(weight.nbytes for weight in model.parameters() if _will_learn(weight))
    check_host_memory(_TRAINING_COPIES * n_bytes, device, "Training", "Use a smaller model.")
    optimizer = torch.optim.Adam(
        model.parameters(),
        options.lr,
        weight_decay=options.weight_decay,
        fused=device.type == "cpu",
    )
    record = checkpoint.resume(model, optimizer, balanced=balanced) if checkpoint else Record()
    if not record.n_epochs:
        record.first_weights = _copy_of_weights(model)
    if callable(options.metric):
        _orient_metric(task, objective, record)

    done = record.n_epochs
    bar = progress_bar(range(done, epochs), "Training", show=progress, initial=done, total=epochs)
    try:
        for epoch in bar:
            if options.patience is not None and epoch - record.best_epoch > options.patience:
                break
            with seeded(_seed_of_epoch(options.seed, epoch), device), _without_cached_casts():
                figures = _run_epoch(task, objective, optimizer, epoch, epochs)
            _add_epoch(record, figures, model, objective)
            bar.set_postfix(figures, refresh=False)
            if checkpoint:
                checkpoint.save(model, optimizer, record, balanced=balanced)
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


def _will_learn(weight: nn.Parameter) -> bool:
    """Whether it has a gradient and a size. A lazy module's has none before its first call."""
    return weight.requires_grad and not nn.parameter.is_lazy(weight)


def _copy_of_weights(model: nn.Module) -> dict[str, Tensor]:
    state = model.state_dict()
    return {name: state[name].clone() for name in state if not nn.parameter.is_lazy(state[name])}


def _seed_of_epoch(seed: int, epoch: int) -> int:
    """A seed for each epoch lets a resumed run repeat an uninterrupted one."""
    [state] = np.random.SeedSequence([seed, epoch]).generate_state(1)
    return int(state)


def _orient_metric(task: Task, objective: Objective, record: Record) -> None:
    """Find out whether a user's metric is a score or an error. A resumed run knows already."""
    if record.n_epochs:
        is_error = "validation_error" in record.history
    else:
        rows = np.flatnonzero(task.split.validation)
        with evaluating(task.model):
            is_error = objective.metric_is_error(task.outputs(rows), rows)
    objective.metric_name = "error" if is_error else "score"


def _run_epoch(
    task: Task, objective: Objective, optimizer: torch.optim.Optimizer, epoch: int, epochs: int
) -> dict[str, float]:
    task.model.train()
    figures = {"train_loss": task.learn(objective.loss, optimizer, epoch, epochs)}
    rows = np.flatnonzero(task.split.validation)
    with evaluating(task.model):
        figures |= objective.validate(task.outputs(rows), rows)
    if not all(map(math.isfinite, figures.values())):
        raise FloatingPointError(
            f"Training diverged in epoch {epoch}: {figures}. Lower lr, or rescale the data."
        )
    return figures


def _add_epoch(
    record: Record, figures: dict[str, float], model: nn.Module, objective: Objective
) -> None:
    if record.n_epochs == 0 or objective.rank(figures) < objective.rank(record.best_figures):
        record.best_epoch = record.n_epochs
        record.best_weights = _copy_of_weights(model)
    for name, value in figures.items():
        record.history.setdefault(name, []).append(value)
