"""How commands speak: results go to stdout, and all else to stderr."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
