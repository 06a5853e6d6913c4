"""The options of the readers of graphs, signals, labels and splits, as flags."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from gsp import datasets
from gsp._util.errors import Option, OptionError
from gsp.cli._console import as_flag
from gsp.graphs import Graph
from gsp.io import FORMATS, read_signal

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

    Several readers share a command. So `prefix` goes before the options for text, and a key of
    `options` may have it too. The flags of `borrowed` options are left for another reader to add.
    """

    title: str
    options: dict[str, dict[str, Any]]
    prefix: str = ""
    borrowed: tuple[str, ...] = ()

    @property
    def _settings(self) -> dict[str, dict[str, Any]]:
        return self.options | {self.prefix + name: settings for name, settings in _TEXT.items()}

    def add_to(self, parser: argparse.ArgumentParser) -> Any:
        """Add the flags as a group, and return that."""
        group = parser.add_argument_group(self.title)
        for name, settings in self._settings.items():
            group.add_argument(as_flag(Option(name)), default=argparse.SUPPRESS, **settings)
        return group

    def given(self, args: argparse.Namespace) -> dict[str, Any]:
        """The options that the command line sets."""
        names = [name for name in (*self._settings, *self.borrowed) if name in args]
        return {name.removeprefix(self.prefix): getattr(args, name) for name in names}

    def refuse(self, args: argparse.Namespace, *, needed: str) -> None:
        """Refuse these flags, since what they would read is not given."""
        for name in self._settings:
            if name in args:
                raise ValueError(f"{as_flag(Option(name))} goes with {needed}.")

    def spell(self, option: Option) -> str:
        """An option as it is typed on the command line."""
        prefixed = self.prefix + option.name
        return as_flag(Option(prefixed, option.value) if prefixed in self._settings else option)

    @contextmanager
    def spelling(self) -> Iterator[None]:
        """Where an error suggests an option, suggest the flag."""
        try:
            yield
        except OptionError as error:
            raise ValueError(error.spelled(self.spell)) from None

    def read(self, reader: Callable[..., _Result], args: argparse.Namespace, *data: Any) -> _Result:
        """Call the reader with the options that are given."""
        with self.spelling():
            return reader(*data, **self.given(args))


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
        "columns": {"nargs": "+", "metavar": "NAME", "help": "those to use"},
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
        "label_column": {"metavar": "COLUMN", "help": "where the labels file has several"},
        "label_id_column": SIGNAL.options["id_column"],
        "label_by_position": SIGNAL.options["by_position"],
        "label_missing": {"nargs": "+", "metavar": "MARK", "help": "more marks of no class"},
    },
    prefix="label_",
    borrowed=("ignore_unknown",),
)
SPLIT = Flags(
    "reading the split",
    {
        "split_column": {"metavar": "COLUMN", "help": "where several columns name sets"},
        "split_id_column": SIGNAL.options["id_column"],
        "split_by_position": SIGNAL.options["by_position"],
    },
    prefix="split_",
    borrowed=("ignore_unknown",),
)


def dataset_name(word: str, *, molecules: bool = True) -> str | None:
    """The data set that a word names, or None if it names a file."""
    known = (*datasets.names(), *(MOLECULES if molecules else ()))
    name = word.lower().replace("-", "_")
    if name in known and not Path(word).is_file():
        return name
    if not Path(word).exists():
        raise ValueError(f"{word!r} is neither a file nor a data set ({', '.join(known)}).")
    return None


def read_features(args: argparse.Namespace, graph: Graph) -> Any:
    """The table that --features names, with its columns of words, or None."""
    reader = partial(read_signal, categories=True)
    return SIGNAL.read(reader, args, args.features, graph) if args.features else None
