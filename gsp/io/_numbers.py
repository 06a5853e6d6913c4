"""Numbers as people write them: with either decimal mark, and perhaps grouped in thousands."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress

import numpy as np

from gsp._errors import Option, OptionError, Remedy, remedy
from gsp._typing import Array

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


def is_number(text: str) -> bool:
    """Whether this is a number under either decimal mark."""
    return any(pattern.fullmatch(text) for pattern in _NUMBER.values())


def is_text(text: str) -> bool:
    """Whether this is neither a number nor a word that stands for one, or for none."""
    return not (text.lower() in _WORDS or is_number(text))


def to_numbers(
    cells: Array,
    place: Callable[[int], str],
    *,
    decimal: str | None,
    advice: Remedy,
    missing: Collection[str] = (),
    doubt_points: bool = False,
) -> Array:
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
    texts, positions = texts[~worded], np.flatnonzero(~worded)

    def cite(k: int) -> str:
        return f"{place(int((codes == positions[k]).argmax()))} holds {texts[k]!r}"

    readings = {".": _read(texts, ".")} if decimal != "," else {}
    if decimal == "," or (not decimal and (doubt_points or any("," in text for text in texts))):
        readings[","] = _read(texts, ",")
    best, *others = sorted(readings.values(), key=lambda reading: np.isnan(reading).sum())
    if np.isnan(best).any():
        k = int(np.isnan(best).argmax())
        if is_number(texts[k]):
            advice = remedy("Use one decimal mark throughout, and pass {} or {}.", *_MARKS)
        raise OptionError(f"{cite(k)}, which cannot be read as a finite number.", *advice)
    if others and not np.isnan(others[0]).any() and (differ := best != others[0]).any():
        k = int(differ.argmax())
        raise OptionError(
            f"{cite(k)}, which may mean {best[k]:g} or {others[0][k]:g}.",
            *remedy("Pass {} or {}.", *_MARKS),
        )
    values[positions] = best
    return values[codes].reshape(cells.shape)


def _read(texts: Array, mark: str) -> Array:
    """The value of each text, or NaN if it is not a finite number with this decimal mark."""
    if mark == ".":
        with suppress(ValueError):  # the usual file needs no pattern
            if np.isfinite(values := texts.astype(np.float64)).all():
                return values
    matches, plain = _NUMBER[mark].fullmatch, _PLAIN[mark]
    values = np.array([float(text.translate(plain)) if matches(text) else np.nan for text in texts])
    return np.where(np.isfinite(values), values, np.nan)
