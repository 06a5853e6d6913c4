"""The state of a run, and the file that it is resumed from."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from gsp._util.files import check_writable
from gsp.torch.storage import read_archive, write_archive

Figures: TypeAlias = dict[str, float]
CheckpointPath: TypeAlias = str | os.PathLike[str]

_FORMAT = 1
_KEYS = {"format", "identity", "model", "optimizer", "record"}


@dataclass
class Record:
    """A run so far. Checkpoints store these fields by name."""

    history: dict[str, list[float]] = field(default_factory=dict)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def n_epochs(self) -> int:
        return len(self.history.get("train_loss", ()))

    @property
    def best_figures(self) -> Figures:
        return {name: values[self.best_epoch] for name, values in self.history.items()}


class Checkpoint:
    """The file of one run, which is known by a digest of all that decides it.

    Arrays count by their bytes, and all else by its ``repr``. So a change in the ``repr`` of a
    model or a plan would make stored checkpoints those of another run.
    """

    def __init__(self, path: CheckpointPath, deciding: Iterable[Any]) -> None:
        self.path = Path(path)
        digest = hashlib.sha256()
        for part in deciding:
            digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
        self.identity = digest.hexdigest()

    def save(self, model: nn.Module, optimizer: torch.optim.Optimizer, record: Record) -> None:
        """Write the file, whole or not at all."""
        contents = {
            "format": _FORMAT,
            "identity": self.identity,
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "record": vars(record),
        }
        write_archive(contents, self.path)

    def resume(self, model: nn.Module, optimizer: torch.optim.Optimizer) -> Record:
        """Put the model and optimizer in the state that was saved, if any was."""
        if not self.path.exists():
            check_writable(self.path)
            return Record()
        stored = self._read()
        if stored["identity"] != self.identity:
            raise ValueError(
                f"The checkpoint {self.path} is of a run with another model, data or settings. "
                "Give another path, or delete it to start afresh."
            )
        model.load_state_dict(stored["model"])
        optimizer.load_state_dict(stored["optimizer"])
        return Record(**stored["record"])

    def _read(self) -> dict[str, Any]:
        stored = read_archive(self.path)
        if stored is None or stored.keys() != _KEYS or stored["format"] != _FORMAT:
            raise ValueError(
                f"{self.path} is damaged, or is not a checkpoint that this version of gsp can "
                "read. Give another path, or delete it to start afresh."
            )
        return stored
