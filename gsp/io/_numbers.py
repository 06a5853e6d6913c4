"""Numbers as people write them: with either decimal mark, and perhaps grouped in thousands."""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gsp._util.errors import OptionError
from gsp._util.typing import Array

_GAPS = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]
# These mark a gap even among words, where "None" and "Na" may well be classes.
COMMON_GAPS = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"}
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_GAPS, np.nan)
_GROUPS = " \u00a0\u202f'’"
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
    return bool(_NUMBER["."].fullmatch(text) or _NUMBER[","].fullmatch(text))


def as_float(text: str) -> float:
    """The value of a number in Python's notation, or NaN."""
    try:
        return float(text)
    except ValueError:
        return np.nan


def is_gap(text: str) -> bool:
    """Whether this is one of the usual marks of a missing value."""
    return text.lower() in _GAPS


def is_blank(cell: str, missing: Collection[str] = ()) -> bool:
    """Whether a cell among words or classes is missing, by the usual marks or by these."""
    is_marked = any(cell == mark or as_float(cell) == as_float(mark) for mark in missing)
    return is_marked or cell in COMMON_GAPS


def is_text(text: str) -> bool:
    """Whether this is neither a number, nor True or False, nor a mark of a missing value."""
    word = text.lower()
    return not (word in _WORDS or word.lstrip("+-") in ("inf", "infinity") or is_number(text))


def mostly_numbers(cells: Iterable[str]) -> bool:
    """Whether most filled cells are numbers. The few others are then errors, not text."""
    filled = list(filter(None, cells))
    return 2 * sum(map(is_number, filled)) > len(filled)


def to_numbers(
    cells: Array,
    place: Callable[[int], str],
    decimal: str | None,
    advice: str = "Correct it.",
    *,
    missing: Collection[str] = (),
    points_may_group: bool = False,
) -> Numbers:
    """Convert text to floats, with NaN where it is blank. `place` names a cell by its flat index.

    The decimal mark is the one under which every cell is a number. If both marks fit and give
    different values, as for 1,234, that is an error. 1.234 is ambiguous only if `points_may_group`
    thousands.
    """
    import pandas as pd

    if decimal != "," and not points_may_group:
        with suppress(ValueError):  # the usual file needs no pattern
            values = cells.astype(np.float64)
            if not np.isinf(values).any():
                return Numbers(values, ".")

    codes, texts = pd.factorize(cells.ravel())
    words = _WORDS | {word.lower() + end: np.nan for word in missing for end in ("", ".0")}
    has_rival = points_may_group or "," in "".join(texts)
    marks = decimal or (".," if has_rival else ".")
    readings = {mark: np.array([_read(text, mark, words) for text in texts]) for mark in marks}
    mark = min(marks, key=lambda mark: np.isinf(readings[mark]).sum())
    best, other = readings[mark], readings[marks[-1]]

    def cite(k: np.intp) -> str:
        return f"{place(int((codes == k).argmax()))} holds {texts[k]!r}"

    if np.isinf(best).any():
        k = np.isinf(best).argmax()
        if is_number(texts[k]):
            advice = "Use one decimal mark throughout, and pass `decimal='.'` or `decimal=','`."
        raise OptionError(f"{cite(k)}, which cannot be read as a finite number.", advice)
    differs = (best < other) | (best > other)
    if differs.any() and not np.isinf(other).any():
        k = differs.argmax()
        raise OptionError(
            f"{cite(k)}, which may mean {best[k]:g} or {other[k]:g}.",
            "Pass `decimal='.'` or `decimal=','`.",
        )
    return Numbers(best[codes].reshape(cells.shape), mark)


def _read(text: str, mark: str, words: dict[str, float]) -> float:
    """The value of a word or of a number with this decimal mark. Anything else gives infinity."""
    if text.lower() in words:
        return words[text.lower()]
    return float(text.translate(_PLAIN[mark])) if _NUMBER[mark].fullmatch(text) else np.inf
