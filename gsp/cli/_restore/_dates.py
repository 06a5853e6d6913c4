"""Time stamps as seconds, under each order of day, month and year that reads all of them.

General parsers take each stamp alone, and so read 12/01 and 13/01 in different orders. Here a
stamp is split into its date and its time of day, and one format must fit all the dates.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from gsp._util.typing import Array
from gsp.cli._restore._stamps import IN_ORDER, Stamps

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

# Formats of the words of a date. These have one meaning, whatever the user says of the order.
_PLAIN_FORMATS = ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y"]
_PLAIN_FORMATS += ["%Y %m", "%m %Y", "%Y %b", "%b %Y", "%G w %V %u", "%Y %j"]
_ORDERED_FORMATS = {
    "dmy": ["%d %m %Y", "%d %m %y"],
    "mdy": ["%m %d %Y", "%m %d %y"],
    "ymd": ["%y %m %d"],
}
_MONTH_AND_SHORT_YEAR = "%b %y"
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_FILLERS = ("t", "at", "of", "st", "nd", "rd", "th", "x")  # R puts an X before a header's digits
_EPOCH = datetime(1970, 1, 1)

_COMPACT = re.compile(
    r"""(?P<year>(?:1[6-9]|20)\d\d) (?P<month>0[1-9]|1[0-2])
        (?: (?P<day>[0-3]\d)
            (?: [T_\ ]? (?P<hour>[01]\d|2[0-4]) :? (?P<minute>[0-5]\d)? :? (?P<second>[0-5]\d)?
                (?P<zone>Z|[-+][\d:]+)? )? )?""",
    re.VERBOSE,
)
_MONTH_DOT_YEAR = re.compile(r"(?:0[1-9]|1[0-2])\.(?:19|20)\d\d")
_DAY_NUMBER = re.compile(r"[0-9]{1,4}")
_CLOCK = re.compile(
    r"""(?<!\d) (?P<hour>[01]?\d|2[0-4])
        (?: :(?P<minute>[0-5]\d) (?: :(?P<second>[0-6]\d(?:[.,]\d+)?) )? | (?=\s*(?i:[ap]\.?m\b)) )
        \s* (?i: (?P<half>[ap]) \.?m\b\.? )?
        \s* (?P<zone> (?:Z|UTC|GMT)\b | (?!OCT)[A-Z]{2,4}T\b )?
        \s* (?: (?P<sign>[-+]) (?P<hours>\d\d?) :? (?P<minutes>\d\d)? \b )?""",
    re.VERBOSE,
)


class _Parts(NamedTuple):
    """A stamp, taken apart."""

    date: str  # its words, in lower case and between single blanks
    clock: float = 0  # seconds since midnight
    offset: float = np.nan  # seconds ahead of UTC, if the stamp says so
    zone: str = ""


def look_like_dates(texts: list[str]) -> bool:
    """Whether most stamps are dates that could pass for numbers, such as 20240131 or 01.2024."""
    patterns = _COMPACT, _MONTH_DOT_YEAR
    return any(sum(bool(p.fullmatch(text)) for text in texts) > 0.9 * len(texts) for p in patterns)


def read_dates(stamps: Stamps, order: str | None, timezone: ZoneInfo | None) -> dict[str, Array]:
    """The seconds of each stamp, by order of the date. The key is blank if there is no choice."""
    parts = [_taken_apart(text) for text in stamps.texts]
    clocks = np.array([part.clock for part in parts])
    dates = [part.date for part in parts]
    have_clocks = all(":" in text for text in stamps.texts)
    if have_clocks and not any(dates):
        days = {"": DAY * _midnights_passed(clocks)}
    elif have_clocks and all(_DAY_NUMBER.fullmatch(date) for date in dates):
        days = {"": DAY * np.array(dates, float)}
    else:
        days = _days(stamps, dates, order)
    return {name: _in_utc(stamps, start + clocks, parts, timezone) for name, start in days.items()}


def _taken_apart(text: str) -> _Parts:
    text = _spread_out(text)
    clock = _CLOCK.search(text)
    if not clock:
        return _Parts(_date_words(text))

    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].lower() == "p" else 0)
    seconds = float((clock["second"] or "0").replace(",", "."))
    seconds += HOUR * hour + MINUTE * int(clock["minute"] or 0)
    offset = 0.0 if clock["zone"] in ("Z", "UTC", "GMT") else np.nan
    if clock["sign"]:
        size = HOUR * int(clock["hours"]) + MINUTE * int(clock["minutes"] or 0)
        offset = size if clock["sign"] == "+" else -size
    date = _date_words(f"{text[: clock.start()]} {text[clock.end() :]}")
    return _Parts(date, seconds, offset, clock["zone"] or "")


def _spread_out(text: str) -> str:
    """202401311830 as 2024 01 31 18:30:00. Any other text stays as it is."""
    compact = _COMPACT.fullmatch(text)
    if not compact:
        return text
    year, month, day, hour, minute, second, zone = compact.groups("")
    return f"{year} {month} {day} {hour:0>2}:{minute:0>2}:{second:0>2}{zone}"


def _date_words(text: str) -> str:
    """The numbers and the month's name. A quarter becomes its first month, a week its Monday."""
    words = []
    for word in re.findall(r"\d+|[^\W\d_]+", text.lower()):
        if _abbreviates(word, _MONTHS):
            words.append(word[:3])
        elif word not in _FILLERS and not _abbreviates(word, _WEEKDAYS):
            words.append(word)
    date = " ".join(words)
    date = re.sub(r"q ([1-4])\b", lambda quarter: str(3 * int(quarter[1]) - 2), date)
    return re.sub(r"w \d+$", r"\g<0> 1", date)


def _abbreviates(word: str, names: str) -> bool:
    return len(word) >= 3 and f" {word}" in f" {names}"


def _midnights_passed(clocks: Array) -> Array:
    """Times of day without a date go on to the next day where they fall by over half a day."""
    changes = np.diff(clocks, prepend=clocks[0])
    falls = changes < 0
    return np.cumsum(falls) if (changes[falls] < -DAY / 2).all() else np.zeros(len(clocks))


def _days(stamps: Stamps, dates: list[str], order: str | None) -> dict[str, Array]:
    """The second at which each date starts, under each order that reads them all."""
    codes, distinct = pd.factorize(np.array(dates, object))
    formats = [("", form) for form in [*_PLAIN_FORMATS, _MONTH_AND_SHORT_YEAR]]
    formats += [
        (name, form) for name in ([order] if order else ORDERS) for form in _ORDERED_FORMATS[name]
    ]
    readings: dict[str, Array] = {}
    most_read = 0
    for name, form in formats:
        starts = _read_while_possible(distinct, form)
        if form == _MONTH_AND_SHORT_YEAR and not _is_sorted(starts):
            continue  # Jan 31 and Feb 01 are days
        if len(starts) == len(distinct):
            readings.setdefault(name, np.array(starts)[codes])
        most_read = max(most_read, len(starts))
    if readings:
        return readings

    culprit = stamps.cite(int(np.argmax(codes == most_read)))
    if most_read:
        cause = "is not a date, or is not written like those before it"
    else:
        cause = (
            f"is not a date with a year and the {ORDERS[order]}"
            if order
            else "is not a date with a year"
        )
    raise ValueError(
        f"The time stamp {culprit} {cause}. Mend it, as in 2024-01-31 18:00, or {IN_ORDER}."
    )


def _read_while_possible(dates: Array, form: str) -> list[float]:
    starts = []
    with suppress(ValueError):
        for date in dates:
            starts.append((datetime.strptime(date, form) - _EPOCH).total_seconds())
    return starts


def _is_sorted(values: list[float]) -> bool:
    return values in (sorted(values), sorted(values, reverse=True))


def _in_utc(stamps: Stamps, local: Array, parts: list[_Parts], timezone: ZoneInfo | None) -> Array:
    """Take off each stamp's own offset, or else that of the time zone, if one is given."""
    offsets = np.array([part.offset for part in parts])
    lacks_offset = np.isnan(offsets)
    if timezone:
        offsets[lacks_offset] = _offsets_in(timezone, local[lacks_offset])
    elif lacks_offset.any():
        kinds = [part.zone if np.isnan(part.offset) else "UTC" for part in parts]
        for time, kind in enumerate(kinds):
            if kind != kinds[0]:
                raise ValueError(
                    f"The time stamps {stamps.cite(0)} and {stamps.cite(time)} are not in one "
                    "time zone, and do not both give their offset from UTC. Pass --timezone with "
                    "the zone of the local times, such as Europe/Paris."
                )
    return local - np.nan_to_num(offsets)


def _offsets_in(timezone: ZoneInfo, local: Array) -> list[float]:
    """In the hour that comes twice when summer time ends, a stamp's second use is the later one."""
    is_descending = np.sign(np.diff(local)).sum() < 0
    is_later = pd.Index(local).duplicated("last" if is_descending else "first")
    offsets = []
    for seconds, fold in zip(local.tolist(), is_later.tolist(), strict=True):
        moment = (_EPOCH + timedelta(seconds=seconds)).replace(fold=int(fold))
        offsets.append((timezone.utcoffset(moment) or timedelta()).total_seconds())
    return offsets
