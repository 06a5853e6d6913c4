"""The ``gsp`` command: argument parsing and printing."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from gsp import __version__
from gsp.cli import _analyze, _demo, _reproduce, _train

__all__ = ["main"]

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
    for command in (_demo, _analyze, _train, _reproduce):
        command.add_parser(commands)
    try:
        args = parser.parse_args(argv)
        return args.run(args) or 0
    except _USER_ERRORS as error:
        print("gsp: error:", *str(error).split(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("gsp: interrupted", file=sys.stderr)
        return 130
