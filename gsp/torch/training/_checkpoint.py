"""The file from which an interrupted run of `fit` resumes.

It is torch's archive of one dict, which holds only tensors and Python's plain types:

    format                     2
    run                        the options, the model's arguments, and a digest of the data
    plan                       the fields of `Plan`
    model, optimizer, record   the state after the latest epoch
    balanced                   the same three for the stage with class weights, once it has begun

Format 1 has a single digest, "identity", in place of the run and the plan.
"""

import hashlib
import inspect
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from gsp._util.files import check_writable
from gsp.torch.models import GraphRegressor
from gsp.torch.storage import call_of, read_archive, write_archive
from gsp.torch.training._objectives import Objective, Options
from gsp.torch.training._task import Task

_STATE = {"model", "optimizer", "record"}
_KEYS = {1: {"identity", *_STATE}, 2: {"run", "plan", *_STATE}}  # by format
_ADVICE = "Give another path, or delete it to start afresh."


class OtherRunError(ValueError):
    """A checkpoint is intact, but belongs to a different run."""


class Plan(NamedTuple):
    """What `fit` decides at the start. A resumed run keeps it, even if the defaults change.

    The values given here are those of gsp 0.1.0.
    """

    epochs: int
    may_balance: bool = False
    growth: int = 16
    feature_units: Tensor | None = None
    target_offset: Tensor | None = None


@dataclass
class Record:
    """The course of a run so far. Checkpoints store these fields by name."""

    history: dict[str, list[float]] = field(default_factory=dict)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    first_weights: dict[str, Tensor] = field(default_factory=dict)  # for a second stage

    @property
    def n_epochs(self) -> int:
        return len(self.history.get("train_loss", ()))

    @property
    def best_figures(self) -> dict[str, float]:
        return {name: values[self.best_epoch] for name, values in self.history.items()}


class Checkpoint:
    """The file of one run, if it has a path. Its `plan` is None until the run has begun."""

    def __init__(
        self, path: str | os.PathLike[str] | None, task: Task, objective: Objective
    ) -> None:
        self.path = None if path is None else Path(path)
        self.plan: Plan | None = None
        self._contents: dict[str, Any] = {"format": 2}
        if self.path is None:
            return
        options, data = objective.options, task.contents(objective.split)
        run: dict[str, Any] = {name: _as_text(value) for name, value in vars(options).items()}
        run |= {"model": _described_model(task.model), "data": _digest(data)}
        # These have an entry of their own, so that a checkpoint which lacks it still resumes.
        run["list of constants"] = _numbers_in(options.loss) + _numbers_in(options.metric)
        self._contents["run"] = run
        if not self.path.exists():
            check_writable(self.path)
            return

        self._contents = stored = _read(self.path)
        if stored["format"] == 1:
            self.plan = _plan_of_format_1(stored["identity"], task.model, data, options)
            difference = None if self.plan else "."
        else:
            self.plan = Plan(**stored["plan"])
            difference = _first_difference(stored["run"], run)
        if difference:
            raise OtherRunError(
                f"The checkpoint {self.path} is of a run with another model, data or settings"
                f"{difference} {_ADVICE}"
            )

    def begin(self, plan: Plan) -> Plan:
        """Note the plan of a new run."""
        self._contents["plan"] = plan._asdict()
        return plan

    def save(self, model: nn.Module, optimizer: Optimizer, record: Record, balanced: bool) -> None:
        """Write the file, whole or not at all."""
        if self.path is not None:
            stage = self._contents.setdefault("balanced", {}) if balanced else self._contents
            stage.update(
                model=model.state_dict(), optimizer=optimizer.state_dict(), record=vars(record)
            )
            write_archive(self._contents, self.path)

    def resume(self, model: nn.Module, optimizer: Optimizer, balanced: bool) -> Record:
        """Put the model and the optimizer in the state that was saved, if any was."""
        stage = self._contents.get("balanced", {}) if balanced else self._contents
        if "record" not in stage:
            return Record()
        model.load_state_dict(stage["model"])
        optimizer.load_state_dict(stage["optimizer"])
        return Record(**stage["record"])


def _read(path: Path) -> dict[str, Any]:
    stored = read_archive(path) or {}
    version = stored.get("format")
    if not (type(version) is int and version in _KEYS and _KEYS[version] <= stored.keys()):
        raise ValueError(
            f"{path} is damaged, or is not a checkpoint that this version of gsp can read. "
            f"{_ADVICE}"
        )
    return stored


def _first_difference(stored: dict[str, Any], current: dict[str, Any]) -> str | None:
    """The end of a sentence that names it. An entry that the stored run lacks is not compared."""
    for name, then in stored.items():
        now = current.get(name)
        if isinstance(then, dict) and isinstance(now, dict):
            if difference := _first_difference(then, now):
                return difference
        elif then != now:
            is_long = name in ("model", "data", "loss", "metric")
            return f": its {name} differs." if is_long else f": its {name} was {then}."
    return None


def _as_text(option: Any) -> str:
    """An option in a form that a file can hold, and in which 0 and 0.0 are the same."""
    return f"{option:.15g}" if type(option) in (int, float) else repr(_described(option))


def _described_model(model: nn.Module) -> Any:
    try:
        return call_of(model)
    except TypeError:  # a module of the user's has no description but its own
        return repr(model)


def _described(option: Any) -> Any:
    """An option as plain values. The ``repr`` of a function has an address, new in each process."""
    if isinstance(option, nn.Module):
        return repr(option), _described(option.state_dict())
    if hasattr(option, "func"):  # a partial
        return _described(option.func), _described(option.keywords)
    if hasattr(option, "__code__"):
        return option.__qualname__, option.__code__.co_code, option.__code__.co_names
    if callable(option):
        return getattr(option, "__qualname__", type(option).__qualname__)
    if isinstance(option, Mapping):
        return {key: _described(value) for key, value in option.items()}
    return option.tolist() if hasattr(option, "tolist") else option


def _numbers_in(option: Any) -> list[str]:
    """The constants of a user's function: in its code, among its defaults, or from around it."""
    if isinstance(option, partial):
        values = list(option.args)
    elif inspect.isfunction(option):
        outer = inspect.getclosurevars(option)
        values = [each.default for each in inspect.signature(option).parameters.values()]
        values += [*option.__code__.co_consts, *outer.nonlocals.values(), *outer.globals.values()]
    else:  # a module's repr may leave out its settings
        values = list(getattr(option, "__dict__", {}).values())
    return [
        _as_text(value) for value in values if type(value) is not bool and isinstance(value, Real)
    ]


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else str(part).encode())
    return digest.hexdigest()


def _plan_of_format_1(
    identity: str, model: nn.Module, contents: list[Any], options: Options
) -> Plan | None:
    """The plan of a run that gsp 0.1.0 began, or None if that was a different run.

    Its identity is a digest of the ``repr`` of the options and of the model, and of the data.
    """
    given = {name: getattr(options, name) for name in ("metric", "loss", "class_weight")}
    variants = [contents]
    if isinstance(model, GraphRegressor):  # a named loss came second, by default "absolute"
        names = [given.pop("loss")] if isinstance(options.loss, str) else [None, "absolute"]
        variants = [[contents[0], repr(name), *contents[1:]] for name in names]
    choices = [(name, _described(value)) for name, value in given.items() if value is not None]
    for epochs, data in product([options.epochs] if options.epochs else [1000, 60], variants):
        plan = (
            f"Plan(epochs={epochs!r}, lr={options.lr!r}, weight_decay={options.weight_decay!r}, "
            f"patience={options.patience!r}, seed={options.seed!r})"
        )
        if _digest([plan, repr(model), *data, *choices]) == identity:
            return Plan(epochs)
    return None
