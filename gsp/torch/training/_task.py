"""What training needs of a model with its data, whether a row of those is a node or a graph."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

from torch import Tensor
from torch.optim import Optimizer

from gsp._util.typing import Array
from gsp.datasets import Split

Loss: TypeAlias = Callable[[Tensor, Array], Tensor]  # of some rows' outputs, and those rows


class Task(Protocol):
    """A model with its data. It runs on the device and in the precision of the model's weights."""

    model: Any
    dataset: Any
    labels: Array
    n_outputs: int | None  # the model's, if it tells
    feature_units: Tensor | None  # applied in place of the model's own, while it is trained

    def checked_split(self, given: Any) -> Split:
        """A split in any form, as masks of the rows."""

    def features(self, split: Split) -> Any:
        """The matrix whose units are measured, or None if the features are integer types."""

    def contents(self, split: Split) -> list[Any]:
        """The data that decide a run. Checkpoints store their digest, so the order is fixed."""

    def usual_epochs(self, split: Split) -> int:
        """The length of a run by default."""

    def outputs(self, rows: Array) -> Tensor:
        """The model's outputs for these ascending rows, to be scored."""

    def learn(
        self, rows: Array, loss: Loss, optimizer: Optimizer, epoch: int, epochs: int
    ) -> float:
        """Train on these rows for one of so many epochs, and return its loss."""


def descend(optimizer: Optimizer, loss: Tensor) -> float:
    """Take one step of the optimizer, and return the loss."""
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def chunks(rows: Array, size: int) -> list[Array]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
