"""A table of text, whose columns are taken as words or as numbers when a reader asks for them.

The text stays in one piece, because a string for each cell costs several times as much as parsing
the numbers. pandas parses those of a long table. Only if it cannot are the cells converted one by
one, which also finds the cell to cite in an error.
"""

import csv
import io
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from gsp._util.checks import check_choice, check_count
from gsp._util.errors import OptionError
from gsp._util.typing import Array
from gsp.graphs import name_nodes
from gsp.io._numbers import COMMON_GAPS, Numbers, as_float, to_numbers

Row: TypeAlias = Sequence[str]

_SAMPLE = 32  # rows
_NO_MARK = "\1"  # as pandas' decimal mark, it admits only whole numbers


@dataclass(frozen=True)
class Dialect:
    """How a table is written, in the options of `read_graph`. None means that gsp detects it."""

    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skiprows: int | None = None
    skipfooter: int | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if self.sep is not None and not (isinstance(self.sep, str) and len(self.sep) == 1):
            raise ValueError(f'sep must be one character, or " " for blanks; got {self.sep!r}.')
        check_choice("decimal", self.decimal, (None, ".", ","))
        if not isinstance(self.header, bool | None):  # pandas' header=0 means the opposite
            raise TypeError(f"header must be True, False or None, got {self.header!r}.")
        check_count("skiprows", self.skiprows or 0)
        check_count("skipfooter", self.skipfooter or 0)

    @property
    def points_may_group(self) -> bool:
        """Whether 1.234 may mean 1234, as it often does between semicolons."""
        return self.sep == ";" and self.decimal is None


class Grid:
    r"""Where the cells are in a text without quotes. A line break within a cell is ``\r``.

    The *marks* are the positions of all separators and line breaks, so that each cell lies between
    two of them. Line k has the cells between the marks ``breaks[k - 1]`` and ``breaks[k]``.
    """

    def __init__(self, text: str, sep: str) -> None:
        self.sep = sep
        self.data = f"\n{text}\n".encode()
        self.codes = np.frombuffer(self.data, np.uint8)
        is_mark = self.codes == ord(sep)
        is_mark |= self.codes == ord("\n")
        self.marks = np.flatnonzero(is_mark)
        self.breaks = np.flatnonzero(self.codes[self.marks] == ord("\n"))

    def widths(self, lines: Array) -> Array:
        """The number of cells in each of some lines, which count from 1."""
        return self.breaks[lines] - self.breaks[lines - 1]

    def spans(self, lines: Array, columns: Array) -> tuple[Array, Array]:
        """Where cells start and end, in (columns, lines) arrays. Absent cells are empty."""
        cells, last = self.breaks[lines - 1] + columns[:, None], self.breaks[lines]
        return self.marks[np.minimum(cells, last)] + 1, self.marks[np.minimum(cells + 1, last)]

    def texts(self, lines: Array, columns: Array) -> Array:
        """Some cells, without the blanks around them."""
        starts, ends = self.spans(lines, columns)
        spans = zip(starts.ravel().data, ends.ravel().data, strict=True)  # as Python's integers
        cells = (self.data[start:end].decode().strip().replace("\r", "\n") for start, end in spans)
        return np.fromiter(cells, object, starts.size).reshape(starts.shape).T

    def joined(self, lines: Array) -> bytes:
        """Some lines in one piece. Those that follow one another are copied together."""
        jumps = np.flatnonzero(np.diff(lines) != 1)
        starts = self.marks[self.breaks[lines[np.append(0, jumps + 1)] - 1]] + 1
        ends = self.marks[self.breaks[lines[np.append(jumps, -1)]]] + 1
        return b"".join([self.data[start:end] for start, end in zip(starts, ends, strict=True)])

    def filled_lines(self) -> Array:
        """The lines that hold more than blanks and separators."""
        bounds = self.marks[self.breaks]
        # Most lines begin or end with a visible ASCII character that is no separator.
        outer = np.array([self.codes[bounds[:-1] + 1], self.codes[bounds[1:] - 1]])
        is_visible = (outer > ord(" ")) & (outer <= ord("~")) & (outer != ord(self.sep))
        is_filled = is_visible.any(axis=0)
        for k in np.flatnonzero(~is_filled):
            line = self.data[bounds[k] : bounds[k + 1]].decode()
            is_filled[k] = bool(line.replace(self.sep, "").strip())
        return np.flatnonzero(is_filled) + 1


@dataclass(frozen=True, eq=False)
class Table:
    """A rectangle of cells, without the file's empty rows and columns."""

    grid: Grid
    lines: Array  # where each row is in the file, from 1
    columns: Array  # where each column is in the file, from 0
    names: Row  # of the columns; blank until a header is taken
    dialect: Dialect  # with the separator that was found

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.columns)

    def take(self, rows: Any) -> Self:
        """Some of the rows."""
        return replace(self, lines=self.lines[rows])

    def under_header(self, *, or_data: bool = False) -> Self:
        """The same table, with its first row as the names. `or_data`: that row might be data."""
        if len(self) == 1:
            advice = "If it is data, pass `header=False`." if or_data else ""
            raise OptionError("There is a header but no data.", advice)
        body = self.take(slice(1, None))
        return replace(body, names=self.row(0), dialect=replace(self.dialect, header=True))

    @cached_property
    def cells(self) -> Array:
        """The text of all cells. For a long table, `texts` and `numbers` are quicker."""
        return self.grid.texts(self.lines, self.columns)

    @cached_property
    def sample(self) -> Self:
        """A few rows from all over the table. Most questions about a column need no more."""
        return self.take(slice(None, None, 1 + len(self) // _SAMPLE))

    def row(self, number: int) -> list[str]:
        """The text of one row."""
        return self.take([number]).cells[0].tolist()

    def texts(self, columns: Any) -> Array:
        """The text of one column, or of a list of them."""
        texts = self.grid.texts(self.lines, np.atleast_1d(self.columns[columns]))
        return texts if np.iterable(columns) else texts[:, 0]

    def numbers(self, columns: list[int], advice: str, missing: Collection[str] = ()) -> Numbers:
        """Some columns as floats, with NaN for blanks and for the marks in `missing`."""
        numbers = self._plain_numbers(columns, missing)
        numbers = numbers or self.converted(self.texts(columns), columns, advice, missing)
        for mark in missing:  # -999 also stands for -999.0
            numbers.values[numbers.values == as_float(mark.replace(",", "."))] = np.nan
        return numbers

    def converted(
        self, texts: Array, columns: list[int], advice: str, missing: Collection[str] = ()
    ) -> Numbers:
        """The text of some columns as floats, converted cell by cell."""
        return to_numbers(
            texts,
            lambda k: self.place(k // len(columns), columns[k % len(columns)]),
            self.dialect.decimal,
            advice,
            missing=missing,
            points_may_group=self.dialect.points_may_group,
        )

    def _plain_numbers(self, columns: list[int], missing: Collection[str]) -> Numbers | None:
        """What pandas parses under the decimal mark of a sample, if all of it is finite."""
        if len(self) < _SAMPLE or not columns:
            return None
        with suppress(ValueError):
            sample = self.sample.cells[:, columns]
            decimal = self.sample.converted(sample, columns, "", missing).decimal
            is_in_doubt = self.dialect.points_may_group and decimal not in "".join(sample.flat)
            mark = _NO_MARK if is_in_doubt else decimal
            gaps = [*COMMON_GAPS, "null", "None", *missing]
            values = self._parsed(columns, dtype=np.float64, decimal=mark, na_values=gaps)
            if not np.isinf(values).any():
                return Numbers(values, decimal)
        return None

    def ids(self, columns: list[int]) -> Array:
        """Some columns of ids, as integers if all are plainly that. Text may keep its padding."""
        if len(self) < _SAMPLE or b"\r" in self.grid.data:
            return self.texts(columns)
        with suppress(ValueError):
            if all(map(str.isdigit, self.sample.texts(columns).flat)):
                integers = self._parsed(columns, na_filter=False)
                starts, ends = self.grid.spans(self.lines, self.columns[columns])
                leading = self.grid.codes.take(starts, mode="clip")
                are_plain = (leading > ord("0")) | (ends == starts + 1)  # 007 and +7 are not 7
                if integers.dtype == np.int64 and are_plain.all():
                    return integers
            return self._parsed(columns, na_filter=False, dtype=object)  # it shares equal strings
        return self.texts(columns)

    def _parsed(self, columns: list[int], **options: Any) -> Array:
        wanted = self.columns[columns].tolist()
        data = self.grid.joined(self.lines)
        layout = {"sep": self.grid.sep, "lineterminator": "\n", "skip_blank_lines": False}
        frame = read_csv(data, usecols=set(wanted), **layout, **options)
        return np.array([frame[k].to_numpy() for k in wanted]).T

    def column(self, option: str, choice: str | int) -> int:
        """The column that an option gives, by name or by position."""
        column = position(self.names, choice)
        if column is None:
            raise ValueError(f"{option} asks for the column {choice!r}, but {self.describe()}.")
        return column

    def describe(self) -> str:
        """The columns, for a message."""
        if any(self.names):
            return f"the columns are {name_nodes(self.names, 8)}"
        return f"there is no header, and line {self.lines[0]} reads {name_nodes(self.row(0))}"

    def place(self, row: int | np.intp, column: int) -> str:
        """Where a cell is, for a message."""
        return f"Line {self.lines[row]}, column {self.names[column] or int(column)!r},"


def read_csv(data: bytes, **options: Any) -> Any:
    """The DataFrame of rows without a header or quotes. Its floats are exact."""
    import pandas as pd

    # Before version 3.1, pandas may get the last digit of a float wrong unless it is asked.
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            io.BytesIO(data), header=None, quoting=csv.QUOTE_NONE, keep_default_na=False, **options
        )


def position(names: Row, choice: str | int) -> int | None:
    """Find a name, in any letter case if need be, or take the choice as a position from 0."""
    if isinstance(choice, str):
        if choice in names:
            return names.index(choice)
        folded = [name.casefold() for name in names]
        if choice.casefold() in folded:
            return folded.index(choice.casefold())
    if str(choice).isdecimal() and int(choice) < len(names):
        return int(choice)
    return None
