"""How values show themselves in Jupyter."""

from collections.abc import Iterable, Sequence
from html import escape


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
