"""What a run of `fit` consists of: its options, and a model with the data that it is to learn."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import torch
from torch import Tensor, nn

from gsp._util.checks import check_choice, check_count, check_number
from gsp._util.typing import Array
from gsp.datasets import Split
from gsp.torch.training._metrics import METRICS

Loss: TypeAlias = Callable[[Tensor, Array], Tensor]  # of some rows' outputs, and those rows

EXPONENTS = {"absolute": 1, "mae": 1, "squared": 2, "mse": 2}  # of the losses for numbers


@dataclass(frozen=True)
class Options:
    """The options of `fit` that decide its result, checked."""

    metric: str | Callable[..., Any] | None
    loss: str | Callable[[Tensor, Tensor], Tensor] | None
    class_weight: Any  # as given, but None for "auto"
    may_balance: bool  # whether class_weight was "auto"
    standardize: bool
    batch_size: int | None
    epochs: int | None
    lr: float
    weight_decay: float
    patience: int | None
    seed: int

    def __post_init__(self) -> None:
        for name in ("batch_size", "epochs", "patience"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=1)
        check_number("lr", self.lr, least=0)
        check_number("weight_decay", self.weight_decay, least=0)
        check_count("seed", self.seed)
        if not (self.metric is None or callable(self.metric)):
            check_choice("metric, if it is no function,", self.metric, METRICS)
        if not (self.loss is None or callable(self.loss)):
            check_choice("loss, if it is no function,", self.loss, ["cross_entropy", *EXPONENTS])
        if self.class_weight is not None and callable(self.loss):
            raise ValueError("class_weight cannot reach a loss of your own. Weigh classes in that.")
        if self.for_classes and self.for_numbers:
            raise ValueError(
                f"{self.for_classes} is for classes, but {self.for_numbers} is for numbers."
            )

    @property
    def for_classes(self) -> str | None:
        """An option that only classes can have, if there is one."""
        if isinstance(self.metric, str) and self.metric != "mae":
            return f"The metric {self.metric!r}"
        if self.loss == "cross_entropy":
            return "The loss 'cross_entropy'"
        return None if self.class_weight is None else "A class weight"

    @property
    def for_numbers(self) -> str | None:
        """An option that only numbers can have, if there is one."""
        if self.metric == "mae":
            return "the metric 'mae'"
        is_error = isinstance(self.loss, str) and self.loss in EXPONENTS
        return f"the loss {self.loss!r}" if is_error else None


class Task(ABC):
    """A model with its data. A row is a node, or a graph."""

    items: ClassVar[str]  # "nodes" or "graphs"

    model: nn.Module
    labels: Array
    split: Split
    n_outputs: int | None  # the model's, if it tells
    usual_epochs: int
    # These two come from the run's plan, and are set before the first pass.
    feature_units: Tensor | None = None
    growth: int  # of the neighbourhoods of a batch of nodes

    @abstractmethod
    def features(self) -> Any:
        """The features of all nodes as one matrix, or None if they are integer types."""

    @abstractmethod
    def contents(self) -> list[Any]:
        """The data that decide the run. Checkpoints store their digest, so the order is fixed."""

    @abstractmethod
    def outputs(self, rows: Array) -> Tensor:
        """The model's outputs for these rows, in ascending order, to be scored."""

    @abstractmethod
    def learn(self, loss: Loss, optimizer: torch.optim.Optimizer, epoch: int, epochs: int) -> float:
        """Train for one of so many epochs, and return its loss."""


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    """Take one step of the optimizer, and return the loss."""
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()
