"""Errors that carry their facts as fields, so that no caller has to read their text."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias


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


Remedy: TypeAlias = tuple[str | Option, ...]


def remedy(template: str, *options: Option) -> Remedy:
    """The pieces of a sentence that follows another, with an option in place of each ``{}``."""
    first, *texts = template.split("{}")
    pieces: list[str | Option] = [f" {first}"]
    for option, text in zip(options, texts, strict=True):
        pieces += [option, text]
    return tuple(pieces)


class OptionError(ValueError):
    """Bad input that an option would mend. Its `args` are the pieces of the message, in order.

    They are text and `Option` values, so that the command line can spell the options as flags.
    """

    def __init__(self, cause: str, *pieces: str | Option) -> None:
        super().__init__(cause, *pieces)

    @property
    def cause(self) -> str:
        """What is wrong, without the remedy."""
        return str(self.args[0])

    @property
    def options(self) -> list[Option]:
        """The options that the message suggests."""
        return [piece for piece in self.args if isinstance(piece, Option)]

    def within(self, place: str) -> Self:
        """The same error, said of a place such as a file."""
        return type(self)(f"{place}: {self.cause}", *self.args[1:])

    def spelled(self, spell: Callable[[Option], str]) -> str:
        """The message, with each option written by a function."""
        return "".join(spell(piece) if isinstance(piece, Option) else piece for piece in self.args)

    def __str__(self) -> str:
        return self.spelled(str)


class AsymmetryError(OptionError):
    """Weights that differ between the two directions of an edge, which `cause` names."""
