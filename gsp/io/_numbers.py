"""Numbers as people write them: with either decimal mark, and perhaps grouped in thousands."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gsp._util.errors import Option, OptionError, Remedy, remedy
from gsp._util.typing import Array
from gsp.io.cells import Cells

_MANY_CELLS = 10**5  # fewer do not repay loading a kernel
_SAMPLE = 1000  # the cells in which to look for one that settles the decimal mark
_GAPS = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_GAPS, np.nan)
_GROUPS = " \u00a0\u202f'’"
_MARKS = Option("decimal", "."), Option("decimal", ",")
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{other}{_GROUPS}]\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
_PLAIN = {
    mark: str.maketrans(mark + "−", ".-", other + _GROUPS) for mark, other in _OTHER_MARK.items()
}


class Numbers(NamedTuple):
    """The values of some cells, and the decimal mark that they are written with."""

    values: Array
    decimal: str


def is_number(text: str) -> bool:
    """Whether this is a number under either decimal mark."""
    return any(pattern.fullmatch(text) for pattern in _NUMBER.values())


def as_float(text: str) -> float:
    """The number that a program wrote, or NaN."""
    try:
        return float(text)
    except ValueError:
        return np.nan


def is_gap(text: str) -> bool:
    """Whether this is one of the usual marks of a missing value."""
    return text.lower() in _GAPS


def is_text(text: str) -> bool:
    """Whether this is neither a number nor a word that stands for one, or for none."""
    return not (text.lower() in _WORDS or is_number(text))


def plain_numbers(cells: Cells, decimal: str | None, doubt_points: bool) -> Numbers | None:
    """What `to_numbers` gives, if the cells are many, plainly written, and leave no doubt."""
    if cells.starts.size < _MANY_CELLS:
        return None
    for mark in decimal or ".,":
        values = cells.plain_numbers(mark)
        if values is None:
            continue
        if decimal or (mark == "." and not doubt_points):
            return Numbers(values, mark)
        sample = cells[~cells.are_blank()][:_SAMPLE].texts()
        if not all(map(_NUMBER[_OTHER_MARK[mark]].fullmatch, sample)):
            return Numbers(values, mark)
    return None


def to_numbers(
    cells: Array,
    place: Callable[[int], str],
    *,
    decimal: str | None,
    advice: Remedy,
    missing: Collection[str] = (),
    doubt_points: bool = False,
) -> Numbers:
    """Convert text to floats, with NaN where it is blank. `place` describes a flat position.

    The decimal mark is the one under which every cell is a number. If both will do and they
    disagree, as on 1,234, the caller must choose. 1.234 is questioned only if `doubt_points`.
    """
    import pandas as pd

    codes, texts = pd.factorize(cells.ravel())
    words = _WORDS | {word.lower(): np.nan for word in missing}
    worded = np.array([text.lower() in words for text in texts], bool)
    values = np.empty(len(texts))
    values[worded] = [words[text.lower()] for text in texts[worded]]
    numerals = texts[~worded]

    def cite(numeral: str) -> str:
        return f"{place(int((cells == numeral).argmax()))} holds {numeral!r}"

    marks = [decimal or "."]
    if decimal is None and (doubt_points or any("," in text for text in numerals)):
        marks.append(",")
    readings = {mark: _read(numerals, mark) for mark in marks}
    mark = min(marks, key=lambda mark: np.isnan(readings[mark]).sum())
    best = readings.pop(mark)
    if np.isnan(best).any():
        bad = numerals[np.isnan(best).argmax()]
        if is_number(bad):
            advice = remedy("Use one decimal mark throughout, and pass {} or {}.", *_MARKS)
        raise OptionError(f"{cite(bad)}, which cannot be read as a finite number.", *advice)
    for other in readings.values():
        if not np.isnan(other).any() and (best != other).any():
            k = (best != other).argmax()
            raise OptionError(
                f"{cite(numerals[k])}, which may mean {best[k]:g} or {other[k]:g}.",
                *remedy("Pass {} or {}.", *_MARKS),
            )
    values[~worded] = best
    return Numbers(values[codes].reshape(cells.shape), mark)


def _read(texts: Array, mark: str) -> Array:
    """The value of each text, or NaN if it is not a finite number with this decimal mark."""
    if mark == ".":
        with suppress(ValueError):  # the usual file needs no pattern
            values = texts.astype(np.float64)
            if np.isfinite(values).all():
                return values
    matches = _NUMBER[mark].fullmatch
    plain = _PLAIN[mark]
    values = np.array([float(text.translate(plain)) if matches(text) else np.nan for text in texts])
    return np.where(np.isfinite(values), values, np.nan)
