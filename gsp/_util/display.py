"""How values show themselves in Jupyter, and functions in ``help()``."""

import inspect
from collections.abc import Iterable, Sequence
from html import escape
from itertools import cycle
from typing import Any

import numpy as np

from gsp._util.typing import Array

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 300, 8, 88  # of a picture's curves, in pixels
_MOST_POINTS = 500
_COLOURS = ("#2b6cb0", "#e07b22", "#2f9e77", "#9f5fbf", "#c0392b")


def card(title: str, rows: Iterable[Sequence[str]], notes: Iterable[str] = ()) -> str:
    """HTML for a title, a table whose first column names its rows, and some notes."""
    table = "".join(
        f"<tr>{_tag('th', name)}{''.join(_tag('td', cell) for cell in cells)}</tr>"
        for name, *cells in rows
    )
    body = f"{_tag('b', title)}<table>{table}</table>{''.join(_tag('div', n) for n in notes)}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def picture(title: str, x: Array, curves: Sequence[Array], *, dots: bool = False) -> str:
    """HTML for a title over a small chart of some curves. It is SVG, and needs no Matplotlib."""
    heights = np.array(curves, float).reshape(len(curves), len(x))
    if not np.isfinite(heights).any():
        return card(title, [])
    known = heights[np.isfinite(heights)]
    across = _pixels(x, x.min(), x.max(), _LEFT, _RIGHT)
    shapes = [f'<path d="M{_LEFT - 4} {_TOP}V{_BOTTOM + 4}H{_RIGHT}" stroke="gray" fill="none"/>']
    for y, colour in zip(heights, cycle(_COLOURS)):
        down = _pixels(y, known.min(), known.max(), _BOTTOM, _TOP)
        points = [f"{across[i]:.1f} {down[i]:.1f}" for i in _outline(y)]
        path = "".join(f"M{point}h0" for point in points) if dots else "M" + "L".join(points)
        look = f'stroke="{colour}" stroke-width="{4 if dots else 1.5}" stroke-linecap="round"'
        shapes.append(f'<path d="{path}" fill="none" {look}/>')
    for value, left, top, anchor in [
        (known.max(), _LEFT - 8, _TOP + 4, "end"),
        (known.min(), _LEFT - 8, _BOTTOM + 4, "end"),
        (x.min(), _LEFT, _BOTTOM + 17, "start"),
        (x.max(), _RIGHT, _BOTTOM + 17, "end"),
    ]:
        shapes.append(f'<text x="{left}" y="{top}" text-anchor="{anchor}">{value:.4g}</text>')
    frame = f'width="{_RIGHT + 8}" height="{_BOTTOM + 22}" font-size="10" fill="gray"'
    return f"<div>{card(title, [])}<svg {frame}>{''.join(shapes)}</svg></div>"


def _pixels(values: Array, low: float, high: float, start: int, stop: int) -> Array:
    shares = (values / 2 - low / 2) / (high / 2 - low / 2 or 1)  # halves cannot overflow
    return start + (stop - start) * shares


def _outline(y: Array) -> Array:
    """The points of a curve to draw: all finite ones, or the extremes of each short stretch."""
    rows = np.flatnonzero(np.isfinite(y))
    if len(rows) <= _MOST_POINTS:
        return rows
    stretches = np.array_split(rows, _MOST_POINTS // 2)
    return np.unique([each[[y[each].argmin(), y[each].argmax()]] for each in stretches])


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
