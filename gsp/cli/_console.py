"""How commands speak: results go to stdout, and all else to stderr."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gsp._util.errors import Option, OptionError


def tell(message: str) -> None:
    """Print a line that is no result."""
    print(message, file=sys.stderr)


@contextmanager
def taking_notes(take: Callable[[Warning], None]) -> Iterator[None]:
    """Hand each warning to a function as it comes, in place of showing it with its line of code."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda warning, *_, **__: take(warning)
        yield


def show_note(warning: Warning) -> None:
    """Print a warning as a plain line."""
    tell(f"gsp: {in_flags(warning)}")


def in_flags(error: Exception) -> str:
    """The text of an error or a warning, with flags in place of any options that it suggests."""
    return error.spelled(as_flag) if isinstance(error, OptionError) else str(error)


def as_flag(option: Option) -> str:
    """An option as it is typed on the command line."""
    flag, value = option.name.replace("_", "-"), option.value
    if value is True or value is ...:
        return f"--{flag}"
    if value is False:
        return f"--no-{flag}"
    word = "none" if value is None else str(value)
    plain = word.replace("-", "").replace("_", "").isalnum()
    return f"--{flag} {word}" if plain else f'--{flag} "{word}"'
