"""Errors that carry their facts as fields, so that no caller has to read their text."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Option(NamedTuple):
    """A keyword argument that a message suggests. An ellipsis leaves its value to the user."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        if self.value is ...:
            return f"{self.name}="
        if isinstance(self.value, str):
            return f'{self.name}="{self.value}"'
        return f"{self.name}={self.value!r}"


class OptionError(ValueError):
    """Bad input that an option would mend. Its `args` are the pieces of the message, in order.

    They are text and `Option` values, so that the command line can spell the options as flags.
    """

    def __init__(self, *pieces: str | Option) -> None:
        super().__init__(*pieces)

    def spelled(self, spell: Callable[[Option], str]) -> str:
        """The message, with each option written by a function."""
        return "".join(spell(piece) if isinstance(piece, Option) else piece for piece in self.args)

    def __str__(self) -> str:
        return self.spelled(str)


class AsymmetryError(OptionError):
    """Weights that differ between the two directions of an edge."""

    @property
    def cause(self) -> str:
        """The sentence that names the edge, without the remedy."""
        return str(self.args[0])
