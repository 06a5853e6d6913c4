"""Finished runs on disk: JSON lines, in any number of files in one folder.

Each run is written to a file of its own, so sweeps can share a folder. Files may be concatenated.
"""

import hashlib
import json
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from gsp._util.files import write_text
from gsp.experiments._settings import Row, Settings, model_of, name_of
from gsp.experiments._task import Task

FORMAT = 1
# A revision rises when a model computes something new, so that its earlier runs are not reused.
_REVISIONS = {"adalanczosnet": 3}


@dataclass(frozen=True, eq=False)
class Run:
    """One training of one model. Its description holds all that decides its result."""

    task: Task
    row: Row
    settings: Settings
    seed: int
    fingerprint: str | None = None  # of a user's model, whose name does not fix what it computes

    @property
    def description(self) -> dict[str, Any]:
        description = {
            "task": self.task.description,
            "model": model_of(self.row),
            "revision": _REVISIONS.get(model_of(self.row)),
            "fingerprint": self.fingerprint,
            "settings": self.settings,
            "seed": self.seed,
        }
        return {name: value for name, value in description.items() if value is not None}

    @cached_property
    def key(self) -> str:
        return _key(self.description)

    def __str__(self) -> str:
        return f"{name_of(self.row)} on {self.task.label}, seed {self.seed}"


Cells: TypeAlias = dict[tuple[Task, str], list[Run]]  # by the task and the row's name


class Store:
    """The runs in a folder, by key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records: dict[str, dict[str, Any]] = {}
        for path in sorted(folder.glob("[!.]*.jsonl")):  # drafts start with a dot
            self._read(path)

    def add(self, run: Run, outcome: dict[str, Any]) -> None:
        """Keep a finished run, whole or not at all."""
        record = {"format": FORMAT, "run": run.description, **outcome}
        write_text(self.file_of(run), json.dumps(record, separators=(",", ":")) + "\n")
        self.records[run.key] = record

    def file_of(self, run: Run) -> Path:
        """Where a new run goes."""
        return self.folder / f"{run.task.dataset}-{model_of(run.row)}-{run.key}.jsonl"

    def figures(self, runs: list[Run]) -> list[dict[str, Any]]:
        """The figures of those of the runs that are finished."""
        return [self.records[run.key]["figures"] for run in runs if run.key in self.records]

    def _read(self, path: Path) -> None:
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            try:
                if line.strip():
                    self._accept(json.loads(line), path)
            except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
                warnings.warn(f"Line {number} of {path} is not a run, so it is left.", stacklevel=2)

    def _accept(self, record: dict[str, Any], path: Path) -> None:
        if record["format"] > FORMAT:
            raise ValueError(
                f"{path} has format {record['format']}, from a later gsp; this one reads up to "
                f"{FORMAT}. Upgrade gsp, or use another folder."
            )
        if not {"validation", "test", "validation_loss"} <= set(record["figures"]):
            raise KeyError("figures")
        self.records[_key(record["run"])] = record


def _key(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:20]
