"""The cells of a table. A long one is split by pandas, which can parse its numbers on the way.

A Python string for each cell costs ten times as much as parsing the numbers. So in columns of
numbers, the text below the first rows is read only when it is needed, as to cite a bad cell.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gsp._util.typing import Array
from gsp.io._numbers import COMMON_GAPS, plain_floats

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE = 100  # the values of a column in which to look for a fraction
# Read as integers, -0 loses its sign, and -2⁶³ is pandas' own mark of a gap.
_LOST_AS_INTEGER = re.compile(r"-(?:0+(?![\d.])|0*\d{19})")


@dataclass(frozen=True, eq=False)
class Grid:
    """A rectangle of cells, without the blanks around each."""

    top: Array  # the text of the first rows, or of all
    below: Sequence[Array] = ()  # the rest of each column, as strings or as numbers
    read_below: Callable[[], Sequence[Array]] = field(default=tuple, repr=False)  # all as strings

    @cached_property
    def _text_below(self) -> Sequence[Array]:
        return self.read_below()

    def is_parsed(self, column: int) -> bool:
        """Whether a column is held as numbers, so that its text is slow to get."""
        return bool(self.below) and self.below[column].dtype != object

    def texts(self, rows: Array, columns: Sequence[int]) -> Array:
        """The text of some rows and columns."""
        if rows.max(initial=0) < len(self.top):
            return self.top[np.ix_(rows, np.array(columns, np.intp))]
        below = self._text_below if any(map(self.is_parsed, columns)) else self.below
        texts = np.empty((len(rows), len(columns)), object)
        for k, column in enumerate(columns):
            texts[:, k] = np.concatenate([self.top[:, column], below[column]])[rows]
        return texts

    def floats(self, rows: Array, columns: Sequence[int]) -> Array | None:
        """The values of some rows and columns, or None unless all are plain numbers or gaps."""
        in_top = rows < len(self.top)
        top = plain_floats(self.texts(rows[in_top], columns))
        if top is None or in_top.all():
            return top
        values = np.empty((len(rows), len(columns)), order="F")  # as a DataFrame stores them
        rows_below = np.maximum(rows - len(self.top), 0)
        for k, column in enumerate(columns):
            rest = self.below[column]
            floats = rest if self.is_parsed(column) else plain_floats(rest)
            if floats is None:
                return None
            values[:, k] = floats[rows_below]
        values[in_top] = top
        return values

    def filled_columns(self) -> Array:
        """The columns that are not empty."""
        rests = self.below or [np.empty(0)] * self.top.shape[1]
        return np.flatnonzero([any(a) or any(b) for a, b in zip(self.top.T, rests, strict=True)])

    def of_columns(self, columns: Array) -> Grid:
        """Some of the columns."""
        if len(columns) == self.top.shape[1]:
            return self

        def chosen(below: Sequence[Array]) -> list[Array]:
            return [below[k] for k in columns] if below else []

        return Grid(self.top[:, columns], chosen(self.below), lambda: chosen(self.read_below()))


def split_below(top: Array, text: str, sep: str, parse_numbers: bool) -> tuple[Grid, Array] | None:
    """The grid of a table that goes on in `text`, and the lines of that which hold rows, from 0.

    None unless each line is empty or one full row, since pandas cannot say which line is bad.
    """
    width = top.shape[1]
    parsed = [k for k in range(width) if parse_numbers and _holds_values(top[1:, k])]
    below = _read_columns(text, sep, width, parsed)
    if below is not None:
        ends_blank = np.flatnonzero(_is_blank(below[-1]))
        is_empty = np.all([_is_blank(column[ends_blank]) for column in below], axis=0)
        is_regular = is_empty.all() or _has_no_short_row(text, sep, below)
        needs_text = parsed and is_empty.any()  # to tell an empty row from a row of NA
        if is_regular and not needs_text:
            kept = np.delete(np.arange(len(below[0])), ends_blank[is_empty])
            below = [column[kept] for column in below] if is_empty.any() else below
            return Grid(top, below, lambda: _read_columns(text, sep, width, []) or ()), kept
    return split_below(top, text, sep, parse_numbers=False) if parsed else None


def _holds_values(cells: Array) -> bool:
    """Whether the first cells of a column are numbers, other than distinct integers such as ids."""
    may_be_ids = all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
    return any(cells) and not may_be_ids and plain_floats(cells) is not None


def _is_blank(column: Array) -> Array:
    return column == "" if column.dtype == object else np.isnan(column)


def _has_no_short_row(text: str, sep: str, columns: Sequence[Array]) -> bool:
    """Count the separators, because pandas fills a short row with blanks."""
    n_separators = text.count(sep)
    if '"' in text:
        n_separators -= sum("".join(part).count(sep) for part in columns if part.dtype == object)
    return sep != " " and n_separators == len(columns[0]) * (len(columns) - 1)


def _read_columns(text: str, sep: str, width: int, parsed: list[int]) -> list[Array] | None:
    """Each column as strings, or as numbers if it is among `parsed`. None if that fails."""
    dtypes = dict.fromkeys(set(range(width)) - set(parsed), object)  # pandas infers floats faster
    gaps = dict.fromkeys(parsed, COMMON_GAPS)
    frame = _read_csv(text, sep, width, dtype=dtypes, na_values=gaps, na_filter=bool(parsed))
    if frame is None:
        return None
    columns = [column.to_numpy() for _, column in frame.items()]
    if any(columns[k].dtype.kind not in "if" or np.isinf(columns[k]).any() for k in parsed):
        return None
    may_be_integers = any(not (columns[k][:_SAMPLE] % 1 > 0).any() for k in parsed)
    if may_be_integers and _LOST_AS_INTEGER.search(text):
        return None
    if not text.isascii() or any(blank in text for blank in " \t" if blank != sep):
        strip = np.frompyfunc(str.strip, 1, 1)
        columns = [strip(column) if column.dtype == object else column for column in columns]
    return columns


def plain_numbers(text: str, sep: str, width: int) -> pd.DataFrame | None:
    """Rows of nothing but numbers, whose integers can serve as ids. None for any other text.

    A number such as 007 or +7 counts as other text, since as an id it is not 7.
    """
    # Put each cell on a line of its own, and turn + into 0. Then one quick search finds both kinds.
    cells = f"\n{text}".translate(str.maketrans(f'{sep} \t"+', "\n\n\n\n0", "-"))
    if re.search(r"\n0\d", cells):
        return None
    frame = _read_csv(text.rstrip("\n"), sep, width, na_filter=False)
    return frame if frame is not None and all(t.kind in "if" for t in frame.dtypes) else None


def _read_csv(text: str, sep: str, width: int, **options: Any) -> pd.DataFrame | None:
    """The rows as pandas reads them, if there is one for each line and none is too long."""
    import pandas as pd

    # Before version 3.1, pandas may get the last digit of a float wrong unless it is asked.
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if sep == " " else sep,
            header=None,
            keep_default_na=False,
            skipinitialspace=" " in text,
            skip_blank_lines=False,
            low_memory=False,
            **options,
        )
    except ValueError:
        return None
    # Only a quoted cell can run over several lines.
    is_by_line = '"' not in text or len(frame) == text.count("\n") + 1
    return frame if is_by_line and frame.shape[1] == width else None
