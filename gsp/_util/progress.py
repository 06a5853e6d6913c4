"""Progress bars, for long work only."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_PATIENCE = 2.0  # seconds before a bar appears


def progress(items: Iterable[_Item], what: str) -> Iterator[_Item]:
    """Yield the items, under a bar once they have taken a while. Quick loops pay nothing."""
    deadline = time.monotonic() + _PATIENCE
    remaining = iter(items)
    for done, item in enumerate(remaining, 1):
        yield item
        if time.monotonic() > deadline:
            total = len(items) if isinstance(items, Sized) else None
            yield from progress_bar(remaining, what, initial=done, total=total)


def progress_bar(
    items: Iterable[Any], what: str, *, show: bool | None = None, **options: Any
) -> Any:
    """A tqdm bar on stderr. By default it shows on a terminal or in a notebook, and not in logs."""
    from tqdm import tqdm

    if show is None:
        show = is_watched()
    return tqdm(items, desc=what, leave=False, disable=not show, **options)


def is_watched() -> bool:
    """Whether stderr goes to a person: to a terminal or a notebook."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())
