"""The options of `read_graph` and `read_signal`, as flags."""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gsp.io import FORMATS

_Result = TypeVar("_Result")

_TEXT: dict[str, dict[str, Any]] = {
    "sep": {"metavar": "CHAR", "type": lambda text: text.replace(r"\t", "\t")},
    "decimal": {"choices": (".", ","), "metavar": "CHAR"},
    "header": {"action": argparse.BooleanOptionalAction},
    "skiprows": {"type": int, "metavar": "N"},
    "skipfooter": {"type": int, "metavar": "N"},
    "encoding": {"metavar": "NAME"},
}
_MENTION = re.compile(r'\b([a-z_]+)=("[^"]*"|\w*)')


@dataclass(frozen=True)
class Flags:
    """A reader's options. `prefix` keeps those for text apart from another reader's."""

    title: str
    options: dict[str, dict[str, Any]]
    prefix: str = ""

    def flag(self, option: str) -> str:
        """The flag of an option, without its dashes."""
        return (self.prefix * (option in _TEXT) + option).replace("_", "-")

    def add_to(self, parser: argparse.ArgumentParser) -> None:
        """Add the flags as a group."""
        group = parser.add_argument_group(self.title)
        for option, settings in (self.options | _TEXT).items():
            group.add_argument(f"--{self.flag(option)}", default=argparse.SUPPRESS, **settings)

    def given(self, args: argparse.Namespace) -> dict[str, Any]:
        """The options that the command line sets."""
        names = {option: self.flag(option).replace("-", "_") for option in self.options | _TEXT}
        return {option: getattr(args, name) for option, name in names.items() if name in args}

    def read(self, reader: Callable[..., _Result], args: argparse.Namespace, *data: Any) -> _Result:
        """Call the reader. Where its error suggests an option, suggest the flag."""
        try:
            return reader(*data, **self.given(args))
        except ValueError as error:
            raise ValueError(_MENTION.sub(self._as_flag, str(error))) from None

    def _as_flag(self, mention: re.Match[str]) -> str:
        option, value = mention.groups()
        if option not in (*self.options, *_TEXT, "nodes"):
            return mention[0]
        if value in ("True", "False"):
            return f"--{'no-' * (value == 'False')}{self.flag(option)}"
        value = "none" if value == "None" else re.sub(r'^"([\w-]+)"$', r"\1", value)
        return f"--{self.flag(option)} {value}".rstrip()


GRAPH = Flags(
    "reading the graph (an error says when one of these is needed)",
    {
        "symmetrize": {"choices": ("max", "mean"), "help": "for a directed graph"},
        "weight": {
            "metavar": "COLUMN",
            "type": lambda text: None if text.lower() == "none" else text,
            "help": "a name, a position from 0, or none",
        },
        "source": {"metavar": "COLUMN"},
        "target": {"metavar": "COLUMN"},
        "nodes": {"type": Path, "metavar": "FILE", "help": "all the ids, perhaps with x and y"},
        "variable": {"metavar": "NAME", "help": "the array in a .npz or .mat file"},
        "format": {"choices": FORMATS, "metavar": "NAME", "help": ", ".join(FORMATS)},
    },
)
SIGNAL = Flags(
    "reading the signal",
    {
        "columns": {"nargs": "+", "metavar": "NAME", "help": "the channels to use"},
        "nodes_in": {"choices": ("rows", "columns")},
        "id_column": {"metavar": "COLUMN"},
        "by_position": {"action": "store_true", "help": "the table has no ids"},
        "ignore_unknown": {"action": "store_true", "help": "skip ids that the graph lacks"},
        "missing": {"nargs": "+", "metavar": "MARK", "help": "more marks of a gap"},
    },
    prefix="signal_",
)
