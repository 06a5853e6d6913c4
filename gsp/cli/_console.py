"""How commands speak: results go to stdout, and all else to stderr."""

import codecs
import io
import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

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
    tell(f"gsp: {warning}")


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
