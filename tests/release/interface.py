"""The public names, signatures and flags of whichever gsp is imported, as plain data."""

import argparse
import dataclasses
import importlib
import inspect
from unittest import mock

MODULES = [
    "gsp",
    "gsp.calculus",
    "gsp.cli",
    "gsp.clustering",
    "gsp.datasets",
    "gsp.experiments",
    "gsp.filters",
    "gsp.graphs",
    "gsp.io",
    "gsp.plot",
    "gsp.spectral",
    "gsp.timevertex",
    "gsp.torch",
    "gsp.torch.functional",
]


def names():
    """The parameters of each public function and method, by its full name. None for other names."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = _parameters(value)
            if inspect.isclass(value):
                for member in _members(value):
                    found[f"{path}.{member}"] = _parameters(getattr(value, member, None))
    return found


def flags():
    """What each argument of each command accepts, by command and flag."""
    from gsp.cli import main

    with mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True) as parse:
        main([])
    [top, _] = parse.call_args.args
    [commands] = [a.choices for a in top._actions if isinstance(a, argparse._SubParsersAction)]
    found = {"gsp --version": _accepts(top._option_string_actions["--version"])}
    for command, parser in commands.items():
        for position, action in enumerate(parser._get_positional_actions()):
            found[f"gsp {command} <{position}>"] = _accepts(action)
        for flag, action in parser._option_string_actions.items():
            found[f"gsp {command} {flag}"] = _accepts(action)
    return found


def _members(cls):
    own = [base for base in cls.__mro__ if base.__module__.split(".")[0] == "gsp"]
    members = {name for base in own for name in vars(base)}
    if dataclasses.is_dataclass(cls):
        members |= {field.name for field in dataclasses.fields(cls)}
    return sorted(name for name in members if not name.startswith("_"))


def _parameters(value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return None
    parameters = inspect.signature(value).parameters.values()
    return [[each.name, each.kind.name, _default(each.default)] for each in parameters]


def _default(value):
    if value is inspect.Parameter.empty:
        return None
    return getattr(value, "__name__", None) or repr(value)


def _accepts(action):
    return {
        "nargs": action.nargs,
        "required": action.required,
        "default": str(action.default),
        "choices": action.choices and [str(choice) for choice in action.choices],
    }
