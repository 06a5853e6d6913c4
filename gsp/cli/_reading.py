"""The options of the readers of graphs, signals, labels and splits, as flags."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gsp import datasets
from gsp._util.errors import Option, OptionError
from gsp.cli._console import as_flag
from gsp.io import FORMATS

_Result = TypeVar("_Result")

MOLECULES = {"qm8": datasets.load_qm8}

_TEXT: dict[str, dict[str, Any]] = {
    "sep": {"metavar": "CHAR", "type": lambda text: text.replace(r"\t", "\t")},
    "decimal": {"choices": (".", ","), "metavar": "CHAR"},
    "header": {"action": argparse.BooleanOptionalAction},
    "skiprows": {"type": int, "metavar": "N"},
    "skipfooter": {"type": int, "metavar": "N"},
    "encoding": {"metavar": "NAME"},
}


@dataclass(frozen=True)
class Flags:
    """A reader's own options, and those for text.

    Several readers share a command. So `prefix` goes before the options for text and those in
    `prefixed`, and the flags of `borrowed` options are left for another reader to add.
    """

    title: str
    options: dict[str, dict[str, Any]]
    prefix: str = ""
    prefixed: tuple[str, ...] = ()
    borrowed: tuple[str, ...] = ()

    def flag(self, option: str) -> str:
        """The flag of an option, without its dashes."""
        return self._attribute(option).replace("_", "-")

    def _attribute(self, option: str) -> str:
        return self.prefix + option if option in (*_TEXT, *self.prefixed) else option

    def add_to(self, parser: argparse.ArgumentParser) -> Any:
        """Add the flags as a group, and return that."""
        group = parser.add_argument_group(self.title)
        for option, settings in (self.options | _TEXT).items():
            group.add_argument(f"--{self.flag(option)}", default=argparse.SUPPRESS, **settings)
        return group

    def given(self, args: argparse.Namespace) -> dict[str, Any]:
        """The options that the command line sets."""
        options = (*self.options, *_TEXT, *self.borrowed)
        names = {option: self._attribute(option) for option in options}
        return {option: getattr(args, name) for option, name in names.items() if name in args}

    def read(self, reader: Callable[..., _Result], args: argparse.Namespace, *data: Any) -> _Result:
        """Call the reader. Where its error suggests an option, suggest the flag."""
        try:
            return reader(*data, **self.given(args))
        except OptionError as error:
            raise ValueError(error.spelled(self.spell)) from None

    def spell(self, option: Option) -> str:
        """An option as it is typed on the command line."""
        return as_flag(Option(self._attribute(option.name), option.value))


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
        "id_attribute": {"metavar": "NAME", "help": "what names the nodes of GraphML, GEXF or GML"},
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
LABELS = Flags(
    "reading the labels",
    {
        "column": {"metavar": "COLUMN", "help": "where the labels file has several"},
        "id_column": {"metavar": "COLUMN"},
        "by_position": {"action": "store_true", "help": "the table has no ids"},
        "missing": {"nargs": "+", "metavar": "MARK", "help": "more marks of no class"},
    },
    prefix="label_",
    prefixed=("column", "id_column", "by_position", "missing"),
    borrowed=("ignore_unknown",),
)
SPLIT = Flags(
    "reading the split",
    {
        "column": {"metavar": "COLUMN", "help": "where several columns name sets"},
        "id_column": {"metavar": "COLUMN"},
        "by_position": {"action": "store_true", "help": "the table has no ids"},
    },
    prefix="split_",
    prefixed=("column", "id_column", "by_position"),
    borrowed=("ignore_unknown",),
)


def dataset_name(word: str, *, files_first: bool = False) -> str | None:
    """The data set of nodes or molecules that a word names, or None if it names a file."""
    known = (*datasets.names(), *MOLECULES)
    name = word.lower().replace("-", "_")
    is_file = Path(word).is_file()
    if name in known and not (files_first and is_file):
        return name
    if not is_file:
        raise ValueError(f"{word!r} is neither a file nor a data set ({', '.join(known)}).")
    return None
