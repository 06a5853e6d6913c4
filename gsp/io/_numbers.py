"""Numbers as people write them: with either decimal mark, and perhaps grouped in thousands."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gsp._util.errors import Option, OptionError, Remedy, remedy
from gsp._util.typing import Array

_GAPS = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]
# These mark a gap even among words, where "None" and "Na" may well be classes.
COMMON_GAPS = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"}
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
    """The value of a number in Python's notation, or NaN."""
    try:
        return float(text)
    except ValueError:
        return np.nan


def is_gap(text: str) -> bool:
    """Whether this is one of the usual marks of a missing value."""
    return text.lower() in _GAPS


def is_blank(cell: str, missing: Collection[str | float] = ()) -> bool:
    """Whether a cell among words or classes is missing, by the usual marks or by these."""
    is_marked = any(cell == str(mark) or as_float(cell) == as_float(str(mark)) for mark in missing)
    return is_marked or cell in COMMON_GAPS


def is_text(text: str) -> bool:
    """Whether this is neither a number, nor True or False, nor a mark of a missing value."""
    word = text.lower()
    return not (word in _WORDS or word.lstrip("+-") in ("inf", "infinity") or is_number(text))


def mostly_numbers(cells: Array) -> bool:
    """Whether most filled cells are numbers. The few others are then errors, not text."""
    filled = [cell for cell in cells.flat if cell]
    return 2 * sum(map(is_number, filled)) > len(filled)


def plain_floats(cells: Array) -> Array | None:
    """The values, with NaN for gaps. None unless the rest are finite and in Python's notation."""
    with suppress(ValueError):
        gaps = np.array([cell in COMMON_GAPS for cell in cells.flat], bool).reshape(cells.shape)
        values = np.where(gaps, "nan", cells).astype(np.float64)
        if not np.isinf(values).any():
            return values
    return None


def to_numbers(
    cells: Array,
    place: Callable[[int], str],
    *,
    decimal: str | None,
    advice: Remedy,
    missing: Collection[str] = (),
    points_may_group: bool = False,
) -> Numbers:
    """Convert text to floats, with NaN where it is blank. `place` names a cell by its flat index.

    The decimal mark is the one under which every cell is a number. If both marks fit and give
    different values, as for 1,234, that is an error. 1.234 is ambiguous only if `points_may_group`
    thousands.
    """
    import pandas as pd

    if decimal != "," and not (points_may_group or missing):
        plain = plain_floats(cells)
        if plain is not None:
            return Numbers(plain, ".")

    codes, texts = pd.factorize(cells.ravel())
    words = _WORDS | {word.lower(): np.nan for word in missing}
    is_word = np.array([text.lower() in words for text in texts], bool)
    values = np.empty(len(texts))
    values[is_word] = [words[text.lower()] for text in texts[is_word]]
    numerals = texts[~is_word]

    def cite(numeral: str) -> str:
        return f"{place(int((cells == numeral).argmax()))} holds {numeral!r}"

    marks = [decimal or "."]
    if decimal is None and (points_may_group or any("," in text for text in numerals)):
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
    values[~is_word] = best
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
