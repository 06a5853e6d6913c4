"""The ``gsp`` command. Each of its commands is a module or a folder, with an `add_parser`."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from gsp import __version__
from gsp.cli import _analyze, _demo, _reproduce, _restore, _search, _train
from gsp.cli._console import show_note, spelling_out, taking_notes, tell

__all__ = ["main"]

_COMMANDS = (_demo, _analyze, _restore, _train, _reproduce, _search)
_USER_ERRORS = (ValueError, TypeError, OSError, MemoryError, ArithmeticError, ImportError)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status.

    That is 0, or 1 if some runs of a sweep failed, or 2 after an error of one line on stderr.
    """
    parser = _Parser(prog="gsp", description="Spectral graph signal processing.")
    parser.add_argument("--version", action="version", version=f"gsp {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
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
    if isinstance(error, OSError) and error.strerror and not error.filename:
        message = error.strerror  # without its number
    return " ".join(" ".join([message, *getattr(error, "__notes__", [])]).split())
