"""Time stamps: the columns that hold them, the times that they mean, and their even steps."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gsp._util.errors import OptionError
from gsp._util.limits import warn
from gsp._util.typing import Array

if TYPE_CHECKING:
    import pandas as pd

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_ROLES = {
    "year": "year yyyy yy yr",
    "month": "month mon mo",
    "day": "day dd doy",
    "hour": "hour hh hr hours",
    "minute": "minute minutes",
    "time": "time t date datetime timestamp stamp epoch step period week yyyymmdd",
}
_ROLE_OF_WORD = {word: role for role, words in _ROLES.items() for word in words.split()}
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"\d[./-]\d\d?[./-]\d|^\d{{4}}(?:-\d\d$|-?[QW]\d)|\b{_MONTH}[a-z]*\W+\d"
    r"|^(?:19|20)\d\d[01]\d[0-3]\d(?:T?\d\d|$)"
)
_CLOCK = r"\d\d?:\d\d[^/]*"
_HAS_TIME = r":(?!00:00$)\d\d(?!:00$)|[1-9]0?:"  # a time of day other than 00:00:00
_COUNTER = r"^(\D*)(\d+)(\D*)$"
_NUMERIC_DATE = r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b"
_ZONE_NAME = r"\s(?!GMT|OCT|SEPT|SAT)([A-Z]{2,4}T)\b"
# Dates that pandas would take for numbers, or for a day of some month.
_SPECIAL_FORMATS = {
    r"(?:19|20)\d{4}": "%Y%m",
    r"(?:19|20)\d{6}": "%Y%m%d",
    r"(?:19|20)\d{8}": "%Y%m%d%H",
    r"(?:19|20)\d{10}": "%Y%m%d%H%M",
    r"(?:19|20)\d{12}": "%Y%m%d%H%M%S",
    r"\d\d\.(?:19|20)\d\d": "%m.%Y",
    r"\d{4}-\d{3}": "%Y-%j",
    r"\d{4}-W\d\d-\d": "%G-W%V-%u",
    rf"{_MONTH}-\d\d": "%b-%y",
}
_DAY = 86_400
_UNITS = {"year": 365.25 * _DAY, "month": 30.44 * _DAY, "day": _DAY, "hour": 3600, "minute": 60}

# Guesses at the step, as quantiles of the intervals, each with how far an interval may be from a
# whole number of steps. A close fit comes first, even if most intervals then skip a step.
_GUESSES = [(0.5, 0.1), (0.25, 0.1), (0.1, 0.1), (0.5, 0.45)]
_SHORT = 3  # steps. Only intervals up to this must fit: in a longer one, half a step is little
_MOST_GROWTH = 4  # steps for each time in the table, so that the work stays in proportion to it
_FEW_STEPS = 100  # are always allowed, however few times the table has


class TableOptions(NamedTuple):
    """The command's options for reading a table. Columns are given by position."""

    nodes_in: str | None = None
    id_column: int | None = None
    time_columns: Sequence[int] = ()
    columns: Sequence[int] = ()
    missing: Sequence[str] = ()
    by_position: bool = False
    ignore_unknown: bool = False
    time_format: str | None = None
    date_order: str | None = None
    timezone: str | None = None
    in_order: bool = False


class Timeline(NamedTuple):
    """The step of each stamp from 0, the length of a step in words, and the date of each step."""

    steps: Array
    spacing: str = ""
    dates: Array | None = None

    @property
    def n_steps(self) -> int:
        """From the first time to the last, with those that the table lacks."""
        return int(self.steps.max()) + 1


class StampError(OptionError):
    """Stamps that cannot be put on an even grid. The options that it names are the command's."""


class Stamps(NamedTuple):
    """The stamp of each time as the table has it, and where it stands there."""

    labels: pd.Series
    side: str  # such as "line" or "column"
    places: Array

    def cite(self, time: int) -> str:
        """A stamp and its place, for a message."""
        return f"{str(self.labels.iloc[time])!r} ({self.side} {self.places[time]})"


def as_text(values: pd.Series) -> pd.Series:
    """Blank for a missing value, and whole numbers without a point."""
    if values.dtype.kind == "f" and (values.dropna() % 1 == 0).all():
        values = values.astype("Int64")
    return values.astype(str).where(values.notna(), "").str.strip()


def as_numbers(values: pd.Series) -> pd.Series:
    """NaN for what is not a number. A comma counts as a decimal mark."""
    import pandas as pd

    return pd.to_numeric(as_text(values).str.replace(",", "."), errors="coerce").astype(float)


def _mostly(pattern: str | re.Pattern[str], values: pd.Series) -> bool:
    sample = as_text(values.iloc[:: 1 + len(values) // 50])
    return sum(bool(re.search(pattern, text)) for text in sample) > len(sample) / 2


def are_dates(values: pd.Series) -> bool:
    """Whether these are dates or times of day, by their type or their looks."""
    if values.dtype.kind in "Mm" or values.dtype.name.startswith("period"):
        return True
    return values.dtype.kind != "f" and (_mostly(_DATE, values) or _are_clocks(values))


def _are_clocks(values: pd.Series) -> bool:
    return _mostly(f"^{_CLOCK}$", values)


def time_roles(names: list[Any]) -> list[str | None]:
    """The part of a time that each column is named for. T2 and T_in are names of sensors."""
    keys = [re.split(r"[^a-z0-9]+", str(name).lower().strip("# "))[0] for name in names]
    roles = [
        None if re.search(r"\d|^T_", str(name)) else _ROLE_OF_WORD.get(key)
        for key, name in zip(keys, names, strict=True)
    ]
    for k, key in enumerate(keys):
        if key in ("mm", "min") and k:  # which may also be millimetres
            roles[k] = {"year": "month", "hour": "minute"}.get(roles[k - 1] or "")
    return roles


def stamps_among(columns: list[pd.Series]) -> pd.Series | None:
    """One stamp for each row, from the columns that are not sensors. None if they hold no time."""
    dated = [column for column in columns if are_dates(column)]
    clocks = [column for column in dated if _are_clocks(column)]
    dates = [column for column in dated if not _are_clocks(column)]
    days = max(dates, key=lambda column: column.nunique(), default=None)
    if days is not None and (days.is_unique or _mostly(_HAS_TIME, days)):
        return days

    roles = time_roles([column.name for column in columns])
    # The shortest name for a role comes last, so that "day" replaces "day_of_week".
    pairs = sorted(zip(roles, columns, strict=True), key=lambda pair: -len(str(pair[1].name)))
    named = {role: as_text(column) for role, column in pairs if role}
    if days is not None:
        days = as_text(days).str.removesuffix(" 00:00:00")
    elif "year" in named and "month" in named:
        days = named["year"] + "-" + named["month"] + "-" + named.get("day", "1")
    elif "year" in named and "day" in named:
        days = named["year"] + "-" + named["day"].str.zfill(3)
    elif "day" in named and named["day"].str.isdecimal().all() and (clocks or "hour" in named):
        days = named["day"].map(lambda day: str(np.datetime64(int(day), "D")))
    else:
        by_name = [column for role, column in zip(roles, columns, strict=True) if role]
        return next((c for c in [*clocks, *by_name, *columns] if _mostly(r"\d", c)), None)

    if clocks:
        return days + " " + as_text(clocks[0])
    hours = named.get("hour", named.get("time"))
    if hours is None or not hours.str.fullmatch(r"\d{1,4}").all():
        return days
    if hours.astype(int).max() > 24:  # such as 930
        return days + " " + hours.str.zfill(4).str.replace(r"(..)(..)", r"\1:\2", regex=True)
    return days + " " + hours.str.zfill(2) + ":" + named.get("minute", 0 * hours).str.zfill(2)


def timeline_of(stamps: Stamps, options: TableOptions) -> Timeline | None:
    """The steps of the stamps. None if they are to be ignored, or are words such as "noon"."""
    labels = stamps.labels
    if options.in_order or len(labels) < 2 or not _mostly(r"\d", labels):
        return None
    if labels.dtype.name.startswith("period"):
        labels = labels.dt.to_timestamp()
    if labels.dtype.kind in "Mm":
        return _dated(
            stamps, labels + np.datetime64(0, "s") if labels.dtype.kind == "m" else labels
        )

    texts = as_text(labels)
    by_order = _read_dates(stamps, texts, options)
    if not by_order:
        steps, length = _on_grid(stamps, _counted(stamps, texts))
        return Timeline(steps, f"{length:.4g}")
    timelines = {}
    for order, dates in by_order.items():
        with suppress(StampError):
            timelines[order] = _dated(stamps, dates)
    if not timelines:  # raise the error of the order that reads the most
        return _dated(stamps, max(by_order.values(), key=lambda dates: dates.count()))
    return _in_likeliest_order(
        stamps, timelines, sum(dates.notna().all() for dates in by_order.values())
    )


def _refusal(cause: str, advice: str = "Fix it") -> StampError:
    ending = ", or pass `in_order=True` to take the times as evenly spaced, in the table's order."
    return StampError(cause, advice + ending)


def _counted(stamps: Stamps, texts: pd.Series) -> Array:
    """Stamps such as Unix seconds, years, or t1, t2 and t3."""
    counters = texts.str.extract(_COUNTER)
    if counters[1].notna().all() and len(counters[[0, 2]].drop_duplicates()) == 1:
        texts = counters[1] if counters[0].iloc[0] != "-" else texts
    numbers = as_numbers(texts).to_numpy()
    if not np.isfinite(numbers).all():
        culprit = stamps.cite(int(np.isfinite(numbers).argmin()))
        raise _refusal(f"The time stamp {culprit} is not a number, as the others are.")
    return numbers


def _read_dates(stamps: Stamps, texts: pd.Series, options: TableOptions) -> dict[str, pd.Series]:
    """The dates under each order of day, month and year, with NaT for what cannot be read."""
    import pandas as pd

    if options.time_format:
        return {"": _parsed(stamps, texts, options.time_format, options.timezone)}
    texts = texts.str.replace(r"^X(?=\d{4}\.)", "", regex=True)  # R puts it before a header
    texts = texts.str.replace(r"-?Q([1-4])$", lambda q: f"-{3 * int(q[1]) - 2:02}", regex=True)
    texts = texts.str.replace(r"(-W\d\d)$", r"\1-1", regex=True)
    for pattern, time_format in _SPECIAL_FORMATS.items():
        if texts.str.fullmatch(pattern).all():
            dates = _parsed(stamps, texts, time_format, options.timezone)
            if dates.notna().mean() > 0.9:
                return {"": dates}
    if texts.str.fullmatch(_CLOCK).all():
        # Times of day go on to the next day where they fall by over half a day.
        dates = _parsed(stamps, "1970-01-01 " + texts, "mixed", None)
        hours = dates.diff() / pd.Timedelta(hours=1)
        midnights = (hours < 0) & (hours[hours < 0] < -12).all()
        return {"": dates + pd.to_timedelta(midnights.cumsum(), "D")}

    # pandas takes each stamp alone, and would read 12/01 and 13/01 in different orders.
    parts = texts.str.extract(f"{_NUMERIC_DATE}(.*)")
    if parts[0].notna().mean() > 0.5:
        by_order = {}
        for order in [options.date_order] if options.date_order else ORDERS:
            year, month, day = (parts[order.index(letter)] for letter in "ymd")
            year = year.where(year.str.len() != 2, np.where(year < "69", "20", "19") + year)
            days = pd.to_datetime(
                year + "-" + month + "-" + day, format="%Y-%m-%d", errors="coerce"
            )
            iso = (days.dt.strftime("%Y-%m-%d") + parts[3]).fillna("")
            by_order[order] = _parsed(stamps, iso, "mixed", options.timezone)
        return by_order
    is_count = _mostly(_COUNTER, texts) and not are_dates(texts)
    if is_count or _mostly(r"^[-+]?\d*[.,]?\d*(?:[eE][-+]?\d+)?$", texts):
        return {}
    return {"": _parsed(stamps, texts, "mixed", options.timezone)}


def _parsed(stamps: Stamps, texts: pd.Series, time_format: str, zone: str | None) -> pd.Series:
    """By `pandas.to_datetime`, in UTC."""
    import pandas as pd

    has_offset = texts.str.contains(r":\d\d(?:[.,]\d+)?\s*(?:Z|UTC|GMT|[-+]\d\d)|T\d+Z")
    kinds = texts.str.extract(_ZONE_NAME)[0].fillna("").where(~has_offset, "UTC")[texts != ""]
    if zone is None and kinds.nunique() > 1:
        other = stamps.cite(int(kinds.index[kinds != kinds.iloc[0]][0]))
        cause = f"The time stamps {stamps.cite(0)} and {other} are not in one time zone."
        raise _refusal(cause, "Pass `timezone='Europe/Paris'`")

    is_midnight = texts.str.contains(r"[ T]24:00")
    texts = texts.str.replace(_ZONE_NAME, "", regex=True)
    texts = texts.str.replace(r"([ T])24:00", r"\g<1>00:00", regex=True)
    dates = pd.to_datetime(texts, format=time_format, errors="coerce", utc=True)
    dates += pd.to_timedelta(is_midnight.astype(int), "D")
    if time_format == "mixed":
        dates = dates.mask(dates.dt.year == 1)  # pandas's year for a date that has none
    if zone is None:
        return dates
    # In the hour that comes twice when summer time ends, a stamp's first use is the earlier one.
    is_descending = (dates.diff() < pd.Timedelta(0)).mean() > 0.5
    is_summer = ~dates.duplicated("last" if is_descending else "first").to_numpy()
    local = dates.dt.tz_localize(None).dt.tz_localize(zone, ambiguous=is_summer, nonexistent="NaT")
    return local.where(~has_offset, dates.dt.tz_convert(zone))


def _dated(stamps: Stamps, dates: pd.Series) -> Timeline:
    import pandas as pd

    if dates.isna().any():
        culprit = stamps.cite(int(dates.isna().argmax()))
        cause = f"The time stamp {culprit} is not a date with a year, written like the others."
        raise _refusal(cause, "Fix it, or pass `time_format=`")
    seconds = (dates - dates.min()).dt.total_seconds().to_numpy()
    steps, length = _on_grid(stamps, seconds)
    order = np.argsort(steps)
    every_step = np.interp(np.arange(steps.max() + 1), steps[order], seconds[order])
    # With the first stamp's offset from UTC for all, or an hour could come twice.
    every_date = dates.min().tz_localize(None) + pd.to_timedelta(every_step, "s")

    unit = next((unit for unit, size in _UNITS.items() if length > 0.96 * size), "second")
    number = f"{length / _UNITS.get(unit, 1):.2g}"
    spacing = f"1 {unit}" if abs(float(number) - 1) < 0.05 else f"{number} {unit}s"
    return Timeline(steps, spacing, every_date.to_numpy())


def _in_likeliest_order(
    stamps: Stamps, timelines: dict[str, Timeline], n_readable: int
) -> Timeline:
    """The timeline of the only order of day and month, or of the only one that makes sense."""
    order = min(timelines, key=lambda order: timelines[order].n_steps)
    best = timelines[order]
    rivals = [other for other in timelines.values() if (other.steps != best.steps).any()]
    if len(timelines) - len(rivals) > 1:
        best = Timeline(best.steps)  # a step may be a day or a month, to the same effect
    if not rivals and len(timelines) == n_readable:
        return best
    n_times = len(best.steps)
    if n_times >= 0.8 * best.n_steps and all(2 * n_times < other.n_steps for other in rivals):
        warn(
            f"Dates such as {stamps.cite(0)} are read with the {ORDERS[order]}, which alone "
            "spaces them evenly.",
            UserWarning,
        )
        return best
    choices = " or ".join(f"`date_order={order!r}` ({words})" for order, words in ORDERS.items())
    raise StampError(
        f"The date {stamps.cite(0)} can be read in more than one way.", f"Pass {choices}."
    )


def _on_grid(stamps: Stamps, times: Array) -> tuple[Array, float]:
    """The step of each time, and the length of a step.

    Each interval is rounded to whole steps, so a clock may jitter or drift, and months may differ.
    """
    order = np.argsort(times, kind="stable")
    intervals = np.diff(times[order])

    def ends(interval: Any) -> str:
        return f"{stamps.cite(order[interval])} and {stamps.cite(order[interval + 1])}"

    if not intervals.all():
        raise _refusal(
            f"The time stamps {ends(intervals.argmin())} are the same time.",
            "Give each time once, or pass `timezone='Europe/Paris'` if the clocks went back",
        )
    for quantile, tolerance in _GUESSES:
        guess = np.quantile(intervals, quantile, method="lower")
        length = float(intervals[np.abs(intervals - guess) < guess / 2].mean())
        lengths = intervals / length
        counts = np.maximum(np.round(lengths), 1)
        misfits = np.where(counts <= _SHORT, np.abs(lengths - counts), 0)
        if misfits.max() <= tolerance:
            break
    else:
        worst = misfits.argmax()
        raise _refusal(
            f"The times are not evenly spaced: {ends(worst)} are {lengths[worst]:.2g} usual steps "
            "apart.",
            "Fix the stamps or resample the table",
        )
    if counts.sum() > max(_MOST_GROWTH * len(times), _FEW_STEPS):
        raise _refusal(
            f"The time stamps {ends(counts.argmax())} are {counts.max():,.0f} steps apart, and the "
            f"table has only {len(times):,} of the {counts.sum() + 1:,.0f} times that it spans.",
            "Fix a wrong stamp, or restore each period by itself",
        )
    steps = np.empty(len(times), int)
    steps[order] = np.r_[0, counts.cumsum()]
    return steps, length
