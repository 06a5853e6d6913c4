"""A table whose cells are text, with what is needed to cite a cell or to write the file back."""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from gsp._util.checks import check_choice, check_count
from gsp._util.errors import Option, OptionError, Remedy, remedy
from gsp._util.typing import Array
from gsp.graphs import name_nodes
from gsp.io._grid import Grid
from gsp.io._numbers import Numbers, as_float, is_number, to_numbers
from gsp.io._source import check_supported, decode
from gsp.io._workbooks import WORKBOOKS, Changes, edited_workbook, workbook_as_text
from gsp.io._write_table import edited_text, new_line

Row: TypeAlias = Sequence[str]


@dataclass(frozen=True)
class Dialect:
    """How a table is written, in the options of `read_graph`. None means that gsp detects it."""

    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skiprows: int | None = None
    skipfooter: int | None = None

    def __post_init__(self) -> None:
        if self.sep is not None and not (isinstance(self.sep, str) and len(self.sep) == 1):
            raise ValueError(f'sep must be one character, or " " for blanks; got {self.sep!r}.')
        check_choice("decimal", self.decimal, (None, ".", ","))
        if not isinstance(self.header, bool | None):  # pandas' header=0 means the opposite
            raise TypeError(f"header must be True, False or None, got {self.header!r}.")
        check_count("skiprows", self.skiprows or 0)
        check_count("skipfooter", self.skipfooter or 0)

    @property
    def has_decimal_points(self) -> bool:
        """Whether 1.234 can be read as it stands. Between semicolons it often means 1234."""
        return self.decimal == "." or (self.decimal is None and self.sep != ";")


@dataclass(frozen=True)
class File:
    """The decompressed contents of a file, and how to turn them into text."""

    contents: bytes = field(repr=False)
    suffix: str
    encoding: str

    def text(self) -> str:
        """The contents as text, which for Excel and Parquet is CSV."""
        check_supported(self.suffix)
        if self.suffix in WORKBOOKS:
            return workbook_as_text(self.contents, self.suffix)
        return decode(self.contents, self.encoding)


@dataclass(frozen=True, eq=False)
class Table:
    """A rectangle of cells, without the file's empty rows and columns."""

    grid: Grid
    rows: Array  # those of the grid that belong to the table
    names: Row  # of the columns; blank until a header is taken
    lines: Array  # where each row is in the file, from 1
    columns: Array  # where each column is in the file, from 0
    dialect: Dialect  # with the separator that was found
    file: File

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self.rows), len(self.columns)

    @cached_property
    def cells(self) -> Array:
        """The text of all cells. For a long table, `row`, `texts` and `numbers` are quicker."""
        return self.grid.texts(self.rows, range(len(self.columns)))

    def row(self, number: int) -> list[str]:
        """The text of one row."""
        return self.take([number]).cells[0].tolist()

    def texts(self, column: int) -> Array:
        """The text of one column."""
        return self.grid.texts(self.rows, [column])[:, 0]

    def parsed(self, column: int) -> Array | None:
        """The values of a column, if they are at hand without its text."""
        return self.grid.floats(self.rows, [column]) if self.grid.is_parsed(column) else None

    def with_cells(self, cells: Array, **changes: Any) -> Self:
        """A table with other text, and with any other fields that change with it."""
        return replace(self, grid=Grid(cells), rows=np.arange(len(cells)), **changes)

    def under_header(self, *, or_data: bool = False) -> Self:
        """The same table, with its first row as the names. `or_data`: that row might be data."""
        if len(self.rows) == 1:
            advice = remedy("If it is data, pass {}.", Option("header", False)) if or_data else ()
            raise OptionError("There is a header but no data.", *advice)
        body = self.take(slice(1, None))
        return replace(body, names=self.row(0), dialect=replace(self.dialect, header=True))

    def take(self, rows: Any) -> Self:
        """Some of the rows."""
        return replace(self, rows=self.rows[rows], lines=self.lines[rows])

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

    def place(self, row: int, column: int) -> str:
        """Where a cell is, for a message."""
        return f"Line {self.lines[row]}, column {self.names[column] or int(column)!r},"

    def numbers(
        self, columns: Sequence[int], advice: Remedy, missing: Collection[str] = ()
    ) -> Numbers:
        """Some columns as floats, with NaN for blanks and for the marks in `missing`."""
        plain = self.grid.floats(self.rows, columns) if self.dialect.has_decimal_points else None
        if plain is not None:
            numbers = Numbers(plain, ".")
        else:
            numbers = to_numbers(
                self.grid.texts(self.rows, columns),
                lambda k: self.place(k // len(columns), columns[k % len(columns)]),
                decimal=self.dialect.decimal,
                advice=advice,
                missing=missing,
                points_may_group=self.dialect.sep == ";",
            )
        for mark in missing:  # -999 also stands for -999.0
            numbers.values[numbers.values == as_float(mark.replace(",", "."))] = np.nan
        return numbers

    def file_lines(self) -> list[str]:
        """The lines of the file, with their own ends and any byte-order mark."""
        if self.file.suffix in WORKBOOKS:
            return list(io.StringIO(self.file.text()))
        return list(
            io.TextIOWrapper(io.BytesIO(self.file.contents), self.file.encoding, newline="")
        )

    def rewritten(
        self, changes: Changes, added: Sequence[Mapping[int, str]] = (), *, decimal: str = "."
    ) -> bytes:
        """The file with new text in some cells, and with rows `added` under the last one.

        Cells are given by their line and column in the file. Numbers are given with a decimal
        point, which becomes `decimal`.
        """
        last = int(self.lines[-1])
        if self.file.suffix in WORKBOOKS:
            if added and self.dialect.skipfooter:
                raise ValueError("Rows cannot be added above the footer of a workbook. Delete it.")
            changes = {**changes, **dict(enumerate(added, last + 1))}
            return edited_workbook(self.file.contents, self.file.suffix, changes)

        def spelled(text: str) -> str:
            return text.replace(".", decimal) if decimal != "." and is_number(text) else text

        sep, lines = str(self.dialect.sep), self.file_lines()
        changes = {line: {k: spelled(row[k]) for k in row} for line, row in changes.items()}
        last += "".join(self.row(-1)).count("\n")
        line_end = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
        if added:
            width = range(self.columns[-1] + 1)
            new = [new_line([spelled(row.get(k, "")) for k in width], sep) for row in added]
            lines[last - 1 : last] = [
                row.rstrip("\r\n") + line_end for row in [lines[last - 1], *new]
            ]
        return edited_text(lines, set(self.lines.tolist()), sep, changes).encode(self.file.encoding)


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
