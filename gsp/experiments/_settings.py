"""Each model's settings: the defaults, and what a search has chosen for each task.

From the weakest to the strongest: the defaults that all models share, the model's own, those of
the task's protocol, those held on the task, what the row fixes, and what a search chose.
"""

import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

import tomli_w

from gsp._util.checks import check_choice
from gsp._util.files import write_text
from gsp.datasets import GraphDataset
from gsp.experiments._model import Model
from gsp.experiments._task import Task

Settings: TypeAlias = dict[str, Any]
Row: TypeAlias = str | Model
Chosen: TypeAlias = dict[str, dict[str, Settings]]  # by the task's label, then the row's name

SETTINGS_FILE = "settings.toml"
_HEADING = """\
# The settings that `gsp search` chose on validation data, for each task and model. The others are
# in gsp's defaults.toml. "pgnn" is the best of the rows with a fixed p, at its best width.

"""


def packaged(name: str) -> dict[str, Any]:
    """One of this package's TOML files."""
    return tomllib.loads(resources.files(__package__).joinpath(name).read_text("utf-8"))


_DEFAULTS = packaged("defaults.toml")
MODELS = tuple(_DEFAULTS["nodes"]["models"])
DEEP_PGNN = "deep-pgnn"
LINEAR_DEEP_PGNN = "deep-pgnn-2"  # the row of the same network, with p held at 2
_OURS = {"pgnn", "mlp", DEEP_PGNN, "lanczosnet", "adalanczosnet"}
BASELINES = frozenset(MODELS) - _OURS  # those from PyG
PGNNS = {f"pgnn-{p:g}": p for p in (1.0, 1.5, 2.0, 2.5)}  # the rows with a fixed p
CHOSEN_PGNN = "pgnn"  # the row that takes the best of those
WIDTHS: list[int] = _DEFAULTS["chosen_pgnn"]["hidden"]


def name_of(row: Row) -> str:
    """The name of a row in tables and settings."""
    return row if isinstance(row, str) else row.name


def model_of(row: Row) -> str:
    """The name of a row's model, which the rows of pGNN share, and so do those of DeepPGNN."""
    if row == LINEAR_DEEP_PGNN:
        return DEEP_PGNN
    return "pgnn" if name_of(row) in PGNNS else name_of(row)


def settings_of(row: Row, task: Task, chosen: Chosen) -> Settings:
    """A cell's settings. A variant of a task inherits what was chosen for the plain one."""
    if row == LINEAR_DEEP_PGNN:
        return settings_of(DEEP_PGNN, task, chosen) | {"p": 2.0, "learn": ["mu"]}
    settings = _defaults(row, task.is_of_molecules)
    held = _section(task.is_of_molecules).get("protocols", {}).get(task.protocol, {}) | _held(task)
    settings |= {key: value for key, value in held.items() if key in settings}
    if isinstance(row, Model):
        settings |= row.settings
    elif row in PGNNS:
        settings["p"] = PGNNS[row]
    for label in (task.plain_label, task.label):
        settings |= chosen.get(label, {}).get(name_of(row), {})
    return settings


def settings_for(model: str, changes: Mapping[str, Any], dataset: Any, protocol: str) -> Settings:
    """A model's settings outside a table, with some changes.

    They start from what was chosen on that data set under this protocol, or else under another.
    """
    is_of_molecules = isinstance(dataset, GraphDataset)
    settings = _defaults(model, is_of_molecules)
    for key in changes:
        if key not in settings:
            raise ValueError(f"{model} has no setting {key!r}. It has {', '.join(settings)}.")
    if not is_of_molecules and dataset.name:
        row = next((name for name, p in PGNNS.items() if p == changes.get("p")), model)
        chosen = packaged(SETTINGS_FILE)
        for each in (protocol, *_DEFAULTS["nodes"]["protocols"]):
            task = Task(dataset.name, each)
            if row in chosen.get(task.label, {}):
                return settings_of(row, task, chosen) | dict(changes)
    return settings | dict(changes)


def grid_of(row: Row, task: Task) -> dict[str, list[Any]]:
    """The values to try, in order: the model's first setting, the shared ones, and its others."""
    section = _section(task.is_of_molecules)
    own = row.grid if isinstance(row, Model) else section["models"][model_of(row)]["grid"]
    shared = section["shared"]["grid"]
    grid = {**shared, **own}
    order = [*list(own)[:1], *shared, *own]
    return {key: grid[key] for key in order if key not in _held(task)}


def read_chosen(folder: Path) -> Chosen:
    """The package's choices, and over them those in a folder of results."""
    return _merged(packaged(SETTINGS_FILE), _read(folder / SETTINGS_FILE))


def add_chosen(folder: Path, choices: Chosen) -> None:
    """Write choices into a folder's file, which keeps its others."""
    path = folder / SETTINGS_FILE
    write_text(path, _HEADING + tomli_w.dumps(_merged(_read(path), choices)))


def _section(is_of_molecules: bool) -> dict[str, Any]:
    return _DEFAULTS["molecules" if is_of_molecules else "nodes"]


def _defaults(row: Row, is_of_molecules: bool) -> Settings:
    """What all models of a kind of task share, and over that the model's own."""
    section = _section(is_of_molecules)
    settings: Settings = dict(section["shared"])
    if not isinstance(row, Model):
        check_choice("For such data, the model", model_of(row), section["models"])
        settings |= section["models"][model_of(row)]
    settings.pop("grid", None)
    return settings


def _held(task: Task) -> Settings:
    return _DEFAULTS["held"].get(task.plain_label, {})


def _merged(old: Chosen, new: Chosen) -> Chosen:
    return {label: old.get(label, {}) | new.get(label, {}) for label in old | new}


def _read(path: Path) -> Chosen:
    if not path.exists():
        return {}
    try:
        chosen = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None
    for label, rows in chosen.items():
        if not (isinstance(rows, dict) and all(isinstance(row, dict) for row in rows.values())):
            raise ValueError(
                f"In {path}, {label!r} must be a task with a line for each model, such as "
                '["cora pgnn"] and then gcn = { lr = 0.01 }.'
            )
    return chosen
