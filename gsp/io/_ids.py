"""Node ids as text: how they are read, matched to a graph's, and written for spreadsheets."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from gsp._util.limits import warn
from gsp._util.typing import Array, Node
from gsp.graphs import name_nodes
from gsp.io._numbers import is_gap
from gsp.io.cells import Cells

# 7, and 7 as float columns are saved: 7.0 and 7.00E+00. Not 007, +7, 7e3 or 7.000 (thousands).
_INTEGER = re.compile(
    r"(0|-?[1-9][0-9]{0,99})(?!\.000$)(?:\.0+)?|(-?[0-9](?:\.[0-9]+)?[eE]\+[01][0-9])"
)
_NATURAL = re.compile(r"0|[1-9][0-9]{0,99}")  # the usual case of it
_FORMULA = re.compile(r"['\s]*[-=+@＝＋－＠]")
_REFERENCE = re.compile(r"&#(?:([0-9]{1,7})|x([0-9a-fA-F]{1,6}));")
# Up to these shares of the ids, numbers such as 1,000 and words are taken for slips.
_FORMATTED_SHARE = 0.5
_WORD_SHARE = 0.02


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. `clean` takes it off."""
    return f"'{text}" if _FORMULA.match(text) else text


def clean(text: str) -> str:
    """The id that a cell stands for, whichever way its accents and spaces are encoded."""
    if text.startswith("'") and _FORMULA.match(text):
        text = text[1:]
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()


def decode_references(text: str) -> str:
    """Replace each ``&#34;`` or ``&#x22;`` by its character."""

    def character(reference: re.Match[str]) -> str:
        code = int(reference[1]) if reference[1] else int(reference[2], 16)
        return chr(code) if code <= sys.maxunicode else reference[0]

    return _REFERENCE.sub(character, text)


def typed_ids(texts: Iterable[str]) -> list[Node]:
    """Integers if every id is a plain integer, and otherwise text."""
    texts = list(texts)
    if all(map(_NATURAL.fullmatch, texts)):
        return list(map(int, texts))
    names = [clean(text) for text in texts]
    return list(names if None in map(as_integer, names) else map(as_integer, names))


def number_ids(cells: Cells) -> tuple[Array, list[Node]]:
    """Replace each cell by a row number, in order of first appearance. Return the ids too."""
    codes, texts = cells.distinct()
    ids = typed_ids(texts)
    if len(set(ids)) == len(ids):
        return codes, ids
    rows: dict[Node, int] = {}  # two texts are one id, as 7 and 7.0 are
    merged = np.array([rows.setdefault(node, len(rows)) for node in ids], np.intp)
    return merged[codes], list(rows)


def warn_of_twins(ids: Sequence[Node], kind: str = "nodes") -> None:
    """Point out ids that are probably one node, typed in two ways."""
    seen: dict[str, str] = {}
    for node in ids:
        twin = seen.setdefault(_loose(node), node) if isinstance(node, str) else node
        if twin != node:
            warn(
                f"{twin!r} and {node!r} look alike, but are read as two {kind}. "
                "If they are one, spell them the same way.",
                UserWarning,
            )
            return


def warn_of_strays(ids: Sequence[Node]) -> None:
    """Point out the few cells that keep numbered nodes from being integers."""
    strays = [node for node in ids if isinstance(node, str) and as_integer(node) is None]
    formatted = all(re.fullmatch(r"[\d\W]*", node) and not node.isdigit() for node in strays)
    gaps = all(map(is_gap, strays))  # as R writes a missing end
    few = len(strays) <= len(ids) * (_FORMATTED_SHARE if formatted else _WORD_SHARE)
    if 0 < len(strays) < len(ids) and (few or gaps):
        warn(
            f"Most ids are integers, but not {name_nodes(strays)}, so all are read as text. "
            "If that is a mistake in the file, mend it.",
            UserWarning,
        )


class Matcher:
    """Finds the rows of a graph that cells name, whatever the type of its ids."""

    def __init__(self, ids: Sequence[Node]) -> None:
        self.ids = ids
        self._exact = {clean(protect(str(node))): row for row, node in enumerate(ids)}

    @cached_property
    def _loosely(self) -> dict[str, int]:
        rows: dict[str, int] = {}
        for name, row in self._exact.items():
            key = _loose(name)
            rows[key] = -1 if key in rows else row
        return rows

    def rows(self, cells: Iterable[str]) -> Array:
        """The row of each cell, or -1. Letter case counts only where it tells nodes apart."""
        return np.array([self._row(clean(cell)) for cell in cells], np.intp)

    def _row(self, name: str) -> int:
        if name in self._exact:
            return self._exact[name]
        integer = as_integer(name)
        return self._loosely.get(_loose(name) if integer is None else str(integer), -1)


def as_integer(name: str) -> int | None:
    """The integer that an id spells plainly, if any."""
    match = _INTEGER.fullmatch(name)
    if not match:
        return None
    if match[1]:
        return int(match[1])
    value = float(match[2])
    return int(value) if value.is_integer() and abs(value) < 2**53 else None


def _loose(name: str) -> str:
    """Without the differences that typing makes: case, width, spacing and a final period."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")
