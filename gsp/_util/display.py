"""How values show themselves in Jupyter, and functions in ``help()``."""

import inspect
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any


def card(title: str, rows: Iterable[Sequence[str]], notes: Iterable[str] = ()) -> str:
    """HTML for a title, a table whose first column names its rows, and some notes."""
    table = "".join(
        f"<tr>{_tag('th', name)}{''.join(_tag('td', cell) for cell in cells)}</tr>"
        for name, *cells in rows
    )
    body = f"{_tag('b', title)}<table>{table}</table>{''.join(_tag('div', n) for n in notes)}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _tag(name: str, text: str) -> str:
    # MathJax does not look past the edge of an element for the end of $…$ or \(…\).
    plain = escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
    return f'<{name} style="text-align: left">{plain}</{name}>'


def shorten_signatures(value: Any) -> None:
    """Make ``help()`` show a function, or the methods of a class, without annotations.

    Python spells out each alias, and ArrayLike alone fills several lines. The docstring gives the
    types in words, and type checkers still find the annotations.
    """
    members = [value]
    if inspect.isclass(value):
        ours = [base for base in value.__mro__ if base.__module__.partition(".")[0] == "gsp"]
        members = [member for base in ours for member in vars(base).values()]
    for member in members:
        function = getattr(member, "__func__", member)
        if inspect.isfunction(function) and not hasattr(function, "__signature__"):
            parameters = inspect.signature(function).parameters.values()
            plain = [each.replace(annotation=each.empty) for each in parameters]
            function.__signature__ = inspect.Signature(plain)  # type: ignore[attr-defined]
