"""Each model's settings: the defaults, and what a search has chosen for each task."""

import json
import re
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

from gsp._checks import check_choice
from gsp._files import replacing
from gsp.experiments._model import Model
from gsp.experiments._task import Task

Settings: TypeAlias = dict[str, Any]
Row: TypeAlias = str | Model
Chosen: TypeAlias = dict[str, dict[str, Settings]]  # by the task's label, then the row's name

_HEADING = """\
# The settings that `gsp search` chose on validation data, for each task and model. The others are
# in gsp's defaults.toml. "pgnn" is the best of the rows with a fixed p, at its best width.
"""


def packaged(name: str) -> dict[str, Any]:
    """One of this package's TOML files."""
    return tomllib.loads(resources.files(__package__).joinpath(name).read_text("utf-8"))


_DEFAULTS = packaged("defaults.toml")
MODELS = tuple(_DEFAULTS["nodes"])
BASELINES = frozenset(MODELS) - {"pgnn", "mlp", "lanczosnet", "adalanczosnet"}  # those from PyG
PGNNS = {f"pgnn-{p:g}": p for p in (1.0, 1.5, 2.0, 2.5)}
WIDTHS: list[int] = _DEFAULTS["chosen_pgnn"]["hidden"]


def name_of(row: Row) -> str:
    """The name of a row in tables and settings."""
    return row if isinstance(row, str) else row.name


def model_of(row: Row) -> str:
    """The name of a row's model, which the rows of pGNN share."""
    return "pgnn" if name_of(row) in PGNNS else name_of(row)


def settings_of(row: Row, task: Task, chosen: Chosen) -> Settings:
    """A cell's settings. A variant of a task inherits what was chosen for the plain one."""
    settings = _start(row, task)
    for label in (task.plain.label, task.label):
        settings |= chosen.get(label, {}).get(name_of(row), {})
    return settings


def settings_for(
    model: str,
    changes: Mapping[str, Any],
    dataset: str | None = None,
    protocol: str | None = None,
    *,
    molecules: bool = False,
) -> Settings:
    """What ``gsp train`` uses: the choice for this data set, if there is one, and the changes."""
    settings = _start(model, None, molecules)
    if unknown := [key for key in changes if key not in settings]:
        raise ValueError(f"{model} has no setting {unknown[0]!r}. It has {', '.join(settings)}.")
    row = next((name for name, p in PGNNS.items() if p == changes.get("p")), model)
    chosen = read_chosen()
    tasks = [
        Task(dataset, name) for name in (protocol, *_DEFAULTS["protocols"]) if dataset and name
    ]
    if task := next((task for task in tasks if row in chosen.get(task.label, ())), None):
        settings = settings_of(row, task, chosen)
    return settings | dict(changes)


def grid_of(row: Row, task: Task) -> dict[str, list[Any]]:
    """The values to try, in the order of the search."""
    own = row.grid if isinstance(row, Model) else _DEFAULTS["nodes"][model_of(row)]["grid"]
    grid = dict.fromkeys(list(own)[:1]) | _DEFAULTS["shared"]["grid"] | dict(own)
    return {key: values for key, values in grid.items() if key not in _held(task)}


def read_chosen(folder: Path | None = None) -> Chosen:
    """The package's choices, and over them those in a folder of results."""
    chosen = packaged("settings.toml")
    for label, rows in (_read(folder / "settings.toml") if folder else {}).items():
        chosen[label] = chosen.get(label, {}) | rows
    return chosen


def add_chosen(folder: Path, choices: Chosen) -> Path:
    """Write choices into a folder's file, which keeps its others."""
    path, lines = folder / "settings.toml", [_HEADING]
    chosen = _read(path)
    for label in chosen | choices:
        lines.append(f"\n[{_key(label)}]\n")
        for name, settings in (chosen.get(label, {}) | choices.get(label, {})).items():
            pairs = ", ".join(f"{_key(key)} = {_value(value)}" for key, value in settings.items())
            lines.append(f"{_key(name)} = {{ {pairs} }}\n")
    with replacing(path) as draft:
        draft.write_text("".join(lines), "utf-8")
    return path


def _held(task: Task) -> Settings:
    return _DEFAULTS["held"].get(task.plain.label, {})


def _start(row: Row, task: Task | None, molecules: bool = False) -> Settings:
    alike: Settings
    if molecules or (task and task.molecules):
        shared, models = _DEFAULTS["molecules"]["shared"], _DEFAULTS["molecules"]["models"]
        what, alike = "For molecules, the model", {}
    else:
        shared, models = _DEFAULTS["shared"], _DEFAULTS["nodes"]
        what, alike = (
            "The model",
            _DEFAULTS["protocols"][task.protocol] | _held(task) if task else {},
        )
    if isinstance(row, Model):
        own, fixed = {}, row.settings
    else:
        own = models[check_choice(what, model_of(row), models)]
        fixed = {"p": PGNNS[row]} if row in PGNNS else {}
    settings = {key: value for key, value in (shared | own).items() if key != "grid"}
    return {key: alike.get(key, value) for key, value in settings.items()} | dict(fixed)


def _read(path: Path) -> Chosen:
    try:
        chosen = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None
    for label, rows in chosen.items():
        if not (isinstance(rows, dict) and all(isinstance(row, dict) for row in rows.values())):
            raise ValueError(
                f"In {path}, {label!r} must be a task with a line for each model, such as "
                '["cora pgnn"] and then gcn = { lr = 0.01 }.'
            )
    return chosen


def _key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _value(key)


def _value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
