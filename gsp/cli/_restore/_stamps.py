"""Which cells of a table are its time stamps."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.graphs import name_nodes
from gsp.io import TIMES, Layout, Table, is_number, key

IN_ORDER = "pass --in-order to take the times as evenly spaced, in the order of the file"

_CLOCK_ALONE = re.compile(r"\d\d?:\d\d[^/]*")
_LAST_HOUR = 24


class Stamps(NamedTuple):
    """The stamp of each time as it is written, and where it stands in the file."""

    texts: list[str]
    side: str  # "line" or "column"
    places: list[int]  # from 1

    def cite(self, time: int) -> str:
        """A stamp and its place, for a message."""
        return f"{self.texts[time]!r} ({self.side} {self.places[time]})"


def are_times(stamps: Stamps) -> bool:
    """Whether the stamps may tell when, unlike blanks or words such as "noon"."""
    return len(stamps.texts) > 1 and _mostly_have_digits(stamps.texts)


def stamps_in_header(layout: Layout) -> tuple[Stamps, list[int]]:
    """The stamps of a table with a row for each sensor, and the channels that are times.

    Beside columns with stamps, one that is named by a word, such as "latitude", is no time.
    """
    table = layout.table
    names = [table.names[column] for column in layout.table_columns]
    times = list(range(len(names)))
    if sum(map(_has_digit, names)) > 1:
        times = [k for k in times if _has_digit(names[k])]
    if len(times) < len(names):
        others = name_nodes([name for name in names if not _has_digit(name)])
        warn(f"Columns that are not named for a time stay as they are: {others}.", UserWarning)
    places = table.columns[layout.table_columns][times] + 1
    return Stamps([names[k] for k in times], "column", places.tolist()), times


def stamps_in_columns(layout: Layout, chosen: Sequence[str] | None) -> tuple[Stamps, list[int]]:
    """The stamps of a table with a column for each sensor, and the columns that may hold them."""
    table = layout.table.take(layout.table_rows)
    if chosen:
        columns = [table.column("--time-column", choice) for choice in chosen]
        texts = _joined(table.cells[:, columns], " ")
        columns += layout.captions
    else:
        columns = list(layout.captions)
        if 0 not in [*columns, *layout.table_columns] and _counts_up(table.cells[:, 0]):
            columns.insert(0, 0)  # it passed for an unknown sensor, but no sensor reads like that
        texts = _likeliest_stamps(table, columns)
    return Stamps(texts, "line", table.lines.tolist()), columns


def _likeliest_stamps(table: Table, columns: list[int]) -> list[str]:
    """A date or a number, and a time of day if that has its own columns. Blank without either."""
    cells = {k: table.cells[:, k] for k in columns}
    named = {key(table.names[k]): cells[k] for k in reversed(columns)}
    varying = [k for k in columns if len(set(cells[k])) > 1 and _mostly_have_digits(cells[k])]
    clocks = [k for k in varying if _CLOCK_ALONE.fullmatch(cells[k][0])]

    def is_date(k: int) -> bool:
        return not is_number(cells[k][0]) or key(table.names[k]) == "date"

    def merit(k: int) -> tuple[bool, bool, bool, int]:
        """Dates come before numbers, which may only count the rows, and days before hours."""
        name = key(table.names[k])
        return is_date(k), name in TIMES, name not in ("hour", "minute"), len(set(cells[k]))

    best = max((k for k in varying if k not in clocks), key=merit, default=None)
    parts = [named[part] for part in ("year", "month", "day") if part in named]
    if len(parts) > 1 and (best is None or not is_date(best)):
        dates = _joined(np.column_stack(parts), "-")
    elif best is None or (clocks and not is_date(best) and key(table.names[best]) not in TIMES):
        return _joined(table.cells[:, (clocks or columns)[:1]], " ")
    else:
        dates = list(cells[best])

    if len(set(dates)) == len(dates) or ":" in dates[0]:
        return dates
    if clocks:
        return _joined(np.column_stack([dates, cells[clocks[0]]]), " ")
    hours = named.get("hour", named.get("time"))
    if hours is None or not all(map(str.isdecimal, hours)) or list(hours) == dates:
        return dates
    return _joined(np.column_stack([dates, _clock_times(hours, named.get("minute"))]), " ")


def _clock_times(hours: Array, minutes: Array | None) -> list[str]:
    """From hours and perhaps minutes, or from times of day such as 930."""
    if minutes is not None:
        return [f"{hour:0>2}:{minute:0>2}" for hour, minute in zip(hours, minutes, strict=True)]
    if max(map(int, hours)) > _LAST_HOUR:
        return [f"{hour[:-2]:0>2}:{hour[-2:]:0>2}" for hour in hours]
    return [f"{hour:0>2}:00" for hour in hours]


def _joined(cells: Array, joint: str) -> list[str]:
    return [joint.join(row).strip() for row in cells]


def _counts_up(cells: Array) -> bool:
    return all(map(str.isdecimal, cells)) and bool((np.diff(cells.astype(float)) > 0).all())


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))


def _mostly_have_digits(texts: Sequence[str] | Array) -> bool:
    return sum(map(_has_digit, texts)) >= len(texts) / 2
