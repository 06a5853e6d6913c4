"""The ``gsp`` command. Each of its commands is a module, with `HELP`, `add_flags` and `run`."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from gsp import __version__
from gsp.cli._console import in_flags, show_note, taking_notes, tell

__all__ = ["main"]

_COMMANDS = {
    "demo": "run the whole toolkit on built-in data",
    "analyze": "analyse a graph",
    "restore": "fill the gaps in a table of sensors by times",
    "train": "train a model",
    "predict": "apply a saved model to a graph",
    "reproduce": "rerun a table or figure of the papers",
    "search": "choose the settings of an experiment",
}
_USER_ERRORS = (ValueError, TypeError, OSError, MemoryError, ArithmeticError, ImportError)
_HELP = """
Spectral graph signal processing.

examples:
  gsp demo                                             # a tour, on built-in data
  gsp analyze roads.csv --signal temperatures.csv      # spectra and regimes
  gsp restore roads.csv speeds.csv --out restored.csv  # fill a table's gaps
  gsp train edges.csv --features x.csv --labels y.csv --save model.pt
  gsp predict model.pt new.csv --features new-x.csv --out predicted.csv
  gsp train --help                                     # each command has more
"""


class Parser(argparse.ArgumentParser):
    """Its help has examples in place of argparse's usage, which would list every flag twice."""

    def __init__(self, **options: Any) -> None:
        as_written = argparse.RawDescriptionHelpFormatter
        super().__init__(usage=argparse.SUPPRESS, formatter_class=as_written, **options)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status.

    That is 0, or 1 if some runs of a sweep failed, or 2 after an error of one line on stderr.
    """
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows redirects in cp1252, which has no μ
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with taking_notes(show_note):
        try:
            args = _parser(words).parse_args(words)
            return args.run(args) or 0
        except _USER_ERRORS as error:
            tell(f"gsp: error: {_one_line(error)}")
            return 2
        except KeyboardInterrupt:
            tell("gsp: interrupted")
            return 130


def _parser(words: list[str]) -> Parser:
    """Only the command that was typed gets its flags, since importing its module takes time."""
    parser = Parser(prog="gsp", description=_HELP)
    parser.add_argument("--version", action="version", version=f"gsp {__version__}")
    commands = parser.add_subparsers(prog="gsp", title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        if words[:1] == [name]:
            module = importlib.import_module(f"gsp.cli._{name}")
            command = commands.add_parser(name, description=module.HELP)
            command.set_defaults(run=module.run)
            module.add_flags(command)
        else:
            commands.add_parser(name, help=summary)
    return parser


def _one_line(error: Exception) -> str:
    message = in_flags(error) or type(error).__name__  # Python's own MemoryError has no text
    if isinstance(error, OSError) and error.strerror and not error.filename:
        message = error.strerror  # without its number
    return " ".join(" ".join([message, *getattr(error, "__notes__", [])]).split())
