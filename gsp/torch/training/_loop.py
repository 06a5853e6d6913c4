"""The one training loop: Adam, seeds, early stopping, progress and checkpoints."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from gsp._util.checks import check_count, check_number
from gsp._util.progress import progress_bar
from gsp.torch.models import evaluating
from gsp.torch.operators import check_host_memory
from gsp.torch.training._checkpoint import Checkpoint, CheckpointPath, Figures, Record
from gsp.torch.training._devices import fresh_casts, seeded

_TRAINING_COPIES = 5  # of the weights: themselves, gradients, Adam's two moments, and the best


@dataclass(frozen=True)
class Plan:
    """The options that `fit` and `fit_graphs` share, checked. Checkpoints rely on its ``repr``."""

    epochs: int
    lr: float
    weight_decay: float
    patience: int | None
    seed: int

    def __post_init__(self) -> None:
        check_count("epochs", self.epochs, least=1)
        check_number("lr", self.lr, least=0)
        check_number("weight_decay", self.weight_decay, least=0)
        check_count("seed", self.seed)
        if self.patience is not None:
            check_count("patience", self.patience, least=1)


class Setting(NamedTuple):
    """The options that say where and how a run takes place, and do not decide its result."""

    device: torch.device | str | None
    checkpoint: CheckpointPath | None
    progress: bool | None


class Task(Protocol):
    """A model with the data that it is to learn."""

    @property
    def model(self) -> nn.Module: ...

    def learn(self, optimizer: torch.optim.Optimizer, epoch: int) -> float:
        """Train for an epoch, and return its loss."""

    def validate(self) -> Figures:
        """Score the model on the validation set."""

    def rank(self, figures: Figures) -> tuple[float, ...]:
        """A key to sort epochs by, the best first."""

    def contents(self) -> list[Any]:
        """The data and settings that decide a run, so that no other run's checkpoint is resumed."""


@fresh_casts()
def train(task: Task, plan: Plan, setting: Setting) -> Record:
    """Train with Adam, and leave the model in evaluation mode with its best weights."""
    model = task.model
    device = next(model.parameters()).device
    n_bytes = sum(weight.nbytes for weight in model.parameters() if _will_learn(weight))
    check_host_memory(_TRAINING_COPIES * n_bytes, device, "Training", "Use a smaller model.")
    optimizer = torch.optim.Adam(
        model.parameters(), plan.lr, weight_decay=plan.weight_decay, fused=device.type == "cpu"
    )
    _, path, progress = setting
    checkpoint = None if path is None else Checkpoint(path, [plan, model, *task.contents()])
    record = Record() if checkpoint is None else checkpoint.resume(model, optimizer)

    done = record.n_epochs
    epochs = range(done, plan.epochs)
    with progress_bar(epochs, "Training", show=progress, initial=done, total=plan.epochs) as bar:
        for epoch in bar:
            if plan.patience is not None and epoch - record.best_epoch > plan.patience:
                break
            with seeded(_seed_of_epoch(plan.seed, epoch), device):
                figures = _run_epoch(task, optimizer, epoch)
            if not all(map(math.isfinite, figures.values())):
                if record.best_weights:
                    model.load_state_dict(record.best_weights)
                raise FloatingPointError(
                    f"Training diverged in epoch {epoch}: {figures}. Lower lr, or rescale the data."
                )
            _add_epoch(record, figures, task)
            bar.set_postfix(figures, refresh=False)
            if checkpoint is not None:
                checkpoint.save(model, optimizer, record)
    model.load_state_dict(record.best_weights)
    model.eval()
    return record


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    """Take one step, and return the loss."""
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def _will_learn(weight: nn.Parameter) -> bool:
    """Whether it has a gradient and a size. A lazy module's has none before its first call."""
    return weight.requires_grad and not nn.parameter.is_lazy(weight)


def _seed_of_epoch(seed: int, epoch: int) -> int:
    """A seed for each epoch lets a resumed run repeat an unbroken one."""
    [state] = np.random.SeedSequence([seed, epoch]).generate_state(1)
    return int(state)


def _run_epoch(task: Task, optimizer: torch.optim.Optimizer, epoch: int) -> Figures:
    task.model.train()
    loss = task.learn(optimizer, epoch)
    with evaluating(task.model):
        return {"train_loss": loss, **task.validate()}


def _add_epoch(record: Record, figures: Figures, task: Task) -> None:
    if record.n_epochs == 0 or task.rank(figures) < task.rank(record.best_figures):
        weights = task.model.state_dict()
        record.best_epoch = record.n_epochs
        record.best_weights = {name: value.clone() for name, value in weights.items()}
    for name, value in figures.items():
        record.history.setdefault(name, []).append(value)
