"""How commands speak: results go to stdout, and all else to stderr."""

import codecs
import io
import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gsp._util.errors import Option, OptionError

_GREEK = "GREEK SMALL LETTER "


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
    text = warning.spelled(as_flag) if isinstance(warning, OptionError) else warning
    tell(f"gsp: {text}")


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


@contextmanager
def spelling_out() -> Iterator[None]:
    """Let any text be printed, also where the output is in cp1252, as when Windows redirects it."""
    codecs.register_error("gsp.spell_out", _spell_out)
    streams = [each for each in (sys.stdout, sys.stderr) if isinstance(each, io.TextIOWrapper)]
    former = {stream: stream.errors for stream in streams}
    for stream in streams:
        stream.reconfigure(errors="gsp.spell_out")
    try:
        yield
    finally:
        for stream, errors in former.items():
            with suppress(OSError):  # it flushes, and the reader may have gone, as head does
                stream.reconfigure(errors=errors)


def _spell_out(error: Any) -> tuple[str, int]:
    """A character that the encoding lacks: μ as "mu", and one that is not Greek as its escape."""
    character = error.object[error.start]
    name = unicodedata.name(character, "")
    if name.startswith(_GREEK):
        return name.removeprefix(_GREEK).lower().replace("lamda", "lambda"), error.start + 1
    return character.encode("ascii", "backslashreplace").decode(), error.start + 1
