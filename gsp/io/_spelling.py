"""What the names in a file mean: those of columns, and the ids of nodes."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import repeat

import numpy as np

from gsp._util.limits import warn
from gsp._util.typing import Array, Node
from gsp.graphs import name_nodes
from gsp.io._numbers import is_number

ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("source", "destination"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("parent", "child"),
]
WEIGHTS = ["weight", "weights", "edgeweight", "w", "value", "strength", "similarity", "count"]
IDS = ["id", "node", "vertex", "name", "label", "station", "sensor", "site"]
TIMES = ["time", "timestamp", "date", "datetime", "step", "t"]
TIMES += ["year", "month", "day", "hour", "minute"]
_AXES = [("x", "y", "z"), ("x", "y"), ("longitude", "latitude"), ("lon", "lat"), ("lng", "lat")]

# An integer id is written 7, or in a column of floats 7.0 or 7.00E+00. These stay text: 007, +7,
# 7e3, and 7.000, which may mean seven thousand.
_INTEGER = re.compile(
    r"(0|-?[1-9][0-9]{0,99})(?!\.000$)(?:\.0+)?|(-?[0-9](?:\.[0-9]+)?[eE]\+[01][0-9])"
)
_NATURAL = re.compile(r"0|[1-9][0-9]{0,99}")  # the most common form of an integer
_FORMULA = re.compile(r"['\s]*[-=+@＝＋－＠]")
_REFERENCE = re.compile(r"&#(?:([0-9]{1,7})|x([0-9a-fA-F]{1,6}));")
# Among integer ids, others count as typing errors up to a fraction: one for formatted numbers such
# as 1,000, and one for words.
_FORMATTED_SHARE = 0.5
_WORD_SHARE = 0.02


def key(name: object) -> str:
    """The plain form of a name: ``from`` for ``FromNodeId``, ``weight`` for ``Weight (kg)``.

    ``Unnamed: 0``, which pandas writes for a column that had no name, gives an empty key.
    """
    word = re.sub(r"^Unnamed: \d+$|\([^()]*\)|[\W_]", "", str(name)).casefold()
    return re.sub(r"(?<=.)(?:node)?(?:id|name)?$", "", word, count=1)


def find(names: Sequence[object], wanted: Iterable[str]) -> int | None:
    """The position of the first wanted name that is present."""
    keys = [key(name) for name in names]
    return next((keys.index(word) for word in wanted if word in keys), None)


def find_group(names: Sequence[object], groups: Iterable[Sequence[str]]) -> list[int]:
    """The positions of the first group of names that is present in full, or none."""
    keys = [key(name) for name in names]
    return next(([*map(keys.index, group)] for group in groups if set(group) <= set(keys)), [])


def find_axes(names: Sequence[object]) -> list[int]:
    """The positions of the coordinates, or none."""
    return find_group(names, _AXES)


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. `clean` takes it off."""
    return f"'{text}" if _FORMULA.match(text) else text


def clean(text: str) -> str:
    """Normalise an id: compose its accents, strip it, and undo `protect`."""
    if text.startswith("'") and _FORMULA.match(text):
        text = text[1:]
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()


def decode_references(text: str) -> str:
    """Replace each ``&#34;`` or ``&#x22;`` by its character."""

    def character(reference: re.Match[str]) -> str:
        code = int(reference[1]) if reference[1] else int(reference[2], 16)
        return chr(code) if code <= sys.maxunicode else reference[0]

    return _REFERENCE.sub(character, text)


def as_integer(name: str) -> int | None:
    """The integer that an id spells plainly, if any."""
    match = _INTEGER.fullmatch(name)
    if not match:
        return None
    if match[1]:
        return int(match[1])
    value = float(match[2])
    return int(value) if value.is_integer() and abs(value) < 2**53 else None


def is_fraction(text: str) -> bool:
    """Whether this is a number with a decimal mark, unlike 7.0 and 007, which may be ids."""
    return ("." in text or "," in text) and is_number(text) and as_integer(text) is None


def typed_ids(texts: Iterable[str]) -> list[Node]:
    """Integers if every id is a plain integer, and otherwise text."""
    texts = list(texts)
    if all(map(_NATURAL.fullmatch, texts)):
        return list(map(int, texts))
    names = [clean(text) for text in texts]
    return list(names if None in map(as_integer, names) else map(as_integer, names))


def distinct_or_text(names: list[str]) -> Sequence[Node]:
    """Distinct names as ids. They stay as written if two would merge, as 1 and 1.0 do."""
    typed = typed_ids(names)
    return typed if len(set(typed)) == len(names) else names


def number_ids(cells: Array) -> tuple[Array, list[Node]]:
    """Replace each cell by a row number, in order of first appearance. Return the ids too."""
    import pandas as pd

    rows, ids = pd.factorize(cells.ravel())
    if cells.dtype == object:  # two texts may be one id, as 7 and 7.0 are
        merged, ids = pd.factorize(np.array(typed_ids(map(str.strip, ids)), object))
        rows = merged[rows]
    return rows.reshape(cells.shape), ids.tolist()


def warn_of_similar_ids(ids: Sequence[Node], kind: str = "nodes") -> None:
    """Warn of two ids that are probably one node, typed in two ways."""
    seen: dict[str, str] = {}
    for node in ids:
        earlier = seen.setdefault(_loose(node), node) if isinstance(node, str) else node
        if earlier != node:
            warn(
                f"{earlier!r} and {node!r} look alike, but are read as two {kind}. "
                "If they are one, spell them the same way.",
                UserWarning,
            )
            return


def warn_of_stray_ids(ids: Sequence[Node]) -> None:
    """Warn if a few ids are not integers, and so turn all the others into text."""
    strays = [node for node in ids if isinstance(node, str) and as_integer(node) is None]
    formatted = all(re.fullmatch(r"[\d\W]*", node) and not node.isdigit() for node in strays)
    few = len(strays) <= len(ids) * (_FORMATTED_SHARE if formatted else _WORD_SHARE)
    if 0 < len(strays) < len(ids) and few:
        warn(
            f"Most ids are integers, but not {name_nodes(strays)}, so all are read as text. "
            "If that is a mistake in the file, correct it.",
            UserWarning,
        )


class Matcher:
    """Finds a graph's rows by the text of their ids, whatever type the ids have."""

    def __init__(self, ids: Sequence[Node]) -> None:
        self.ids = ids
        names = [str(node) if type(node) is int else clean(protect(str(node))) for node in ids]
        self._exact = dict(zip(names, range(len(ids)), strict=True))

    @cached_property
    def _loosely(self) -> dict[str, int]:
        if "".join(self._exact).isdecimal():
            return self._exact
        rows: dict[str, int] = {}
        for name, row in self._exact.items():
            key = _loose(name)
            rows[key] = -1 if key in rows else row
        return rows

    def rows(self, cells: Iterable[str]) -> Array:
        """The row of each cell, or -1. Letter case counts only where it tells nodes apart."""
        texts = list(cells)
        rows = np.fromiter(map(self._exact.get, texts, repeat(-1)), np.intp, len(texts))
        # Most cells are spelled just as their ids are. But `clean` may take off an apostrophe.
        doubtful = np.flatnonzero((rows < 0) | ("'" in "".join(texts)))
        row_of = cache(self._row)
        rows[doubtful] = [row_of(texts[k]) for k in doubtful]
        return rows

    def _row(self, text: str) -> int:
        name = clean(text)
        if name in self._exact:
            return self._exact[name]
        integer = as_integer(name)
        return self._loosely.get(_loose(name) if integer is None else str(integer), -1)


def _loose(name: str) -> str:
    """A name without what people type inconsistently: case, width, spacing and a final period."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")
