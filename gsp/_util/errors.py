"""Errors that suggest options, which the command line can then spell as flags."""

import ast
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, Self

# Such as `sep=` or `weight='km'`. A quoted value may itself hold a backtick.
_OPTION = re.compile(r"""`(\w+)=('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^`]*)`""")


class Option(NamedTuple):
    """A keyword argument that a message suggests. An ellipsis leaves its value to the user."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        if self.value is ...:
            return f"{self.name}="
        if isinstance(self.value, str):
            return f"{self.name}={json.dumps(self.value, ensure_ascii=False)}"
        return f"{self.name}={self.value!r}"


class OptionError(ValueError):
    """Bad input that an option would mend.

    The advice has each option between backticks, as in "Pass `header=True` or `sep=`." The cause
    is never searched for options, so it may quote the user's data.
    """

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(cause, advice)
        self.cause = cause
        self.advice = advice.strip()

    @property
    def options(self) -> list[Option]:
        """The options that the advice suggests."""
        return [_option(match) for match in _OPTION.finditer(self.advice)]

    def within(self, place: str) -> Self:
        """The same error, said of a place such as a file."""
        return type(self)(f"{place}: {self.cause}", self.advice)

    def spelled(self, spell: Callable[[Option], str]) -> str:
        """The message, with each option written by a function."""
        advice = _OPTION.sub(lambda match: spell(_option(match)), self.advice)
        return f"{self.cause} {advice}".rstrip()

    def __str__(self) -> str:
        return self.spelled(str)


class AsymmetryError(OptionError):
    """Weights that differ between the two directions of an edge, which `cause` names."""


def _option(match: re.Match[str]) -> Option:
    return Option(match[1], ast.literal_eval(match[2] or "..."))
