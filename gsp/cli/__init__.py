"""The ``gsp`` command. Each of its commands is a module, with an `add_parser`."""

import argparse
import textwrap
from collections.abc import Sequence
from typing import Any, NoReturn

from gsp import __version__
from gsp._util.errors import OptionError
from gsp.cli import _analyze, _demo, _predict, _reproduce, _restore, _search, _train
from gsp.cli._console import as_flag, show_note, spelling_out, taking_notes, tell

__all__ = ["main"]

_COMMANDS = (_demo, _analyze, _restore, _train, _predict, _reproduce, _search)
_USER_ERRORS = (ValueError, TypeError, OSError, MemoryError, ArithmeticError, ImportError)
_EXAMPLES = """
gsp demo                                             # a tour, on built-in data
gsp analyze roads.csv --signal temperatures.csv      # spectra and regimes
gsp restore roads.csv speeds.csv --out restored.csv  # fill a table's gaps
gsp train edges.csv --features x.csv --labels y.csv --save model.pt
gsp predict model.pt new.csv --features new-x.csv --out predicted.csv
gsp train --help                                     # each command has more
"""


class Parser(argparse.ArgumentParser):
    """Its help shows `examples` in place of argparse's usage, which would list every flag twice."""

    def __init__(self, *, description: str, examples: str, **options: Any) -> None:
        self.examples = examples
        indented = textwrap.indent(examples, "  ")
        super().__init__(
            description=f"{textwrap.fill(description, 79)}\n\nexamples:{indented}",
            usage=argparse.SUPPRESS,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **options,
        )

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status.

    That is 0, or 1 if some runs of a sweep failed, or 2 after an error of one line on stderr.
    """
    parser = Parser(prog="gsp", description="Spectral graph signal processing.", examples=_EXAMPLES)
    parser.add_argument("--version", action="version", version=f"gsp {__version__}")
    commands = parser.add_subparsers(prog="gsp", title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.add_parser(commands)
    with spelling_out(), taking_notes(show_note):
        try:
            args = parser.parse_args(argv)
            return args.run(args) or 0
        except _USER_ERRORS as error:
            tell(f"gsp: error: {_one_line(error)}")
            return 2
        except KeyboardInterrupt:
            tell("gsp: interrupted")
            return 130


def _one_line(error: Exception) -> str:
    message = str(error) or type(error).__name__  # Python's own MemoryError has no text
    if isinstance(error, OptionError):
        message = error.spelled(as_flag)
    if isinstance(error, OSError) and error.strerror and not error.filename:
        message = error.strerror  # without its number
    return " ".join(" ".join([message, *getattr(error, "__notes__", [])]).split())
