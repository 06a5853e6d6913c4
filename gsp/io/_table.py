"""A table of text, with what is needed to cite a cell or to write the table back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from gsp._util.checks import check_choice, check_count
from gsp._util.errors import Option, OptionError, Remedy, remedy
from gsp._util.typing import Array
from gsp.graphs import name_nodes
from gsp.io._numbers import Numbers, plain_numbers, to_numbers
from gsp.io.cells import Cells

Row: TypeAlias = Sequence[str]


@dataclass(frozen=True)
class Dialect:
    """How a table is written, in the options of `read_graph`. None leaves it to be found out."""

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


@dataclass(frozen=True, eq=False)
class Table:
    """A rectangle of cells, without the file's empty rows and columns."""

    raw: Cells
    names: Row  # of the columns; blank until a header is taken
    lines: Array  # where each row is in the file, from 1
    columns: Array  # where each column is in the file, from 0
    dialect: Dialect  # with the separator that was found
    above: str  # the titles and comments before the first row, as they were written
    below: str  # the lines that skipfooter left out

    @property
    def cells(self) -> Array:
        """Every cell as a string. For a large table, `raw` and `row` are much quicker."""
        return self.raw.texts()

    def row(self, number: int) -> list[str]:
        """The cells of one row."""
        return list(self.raw[number].texts())

    def under_header(self, *, or_data: bool = False) -> Self:
        """The same table, with its first row as the names. `or_data`: it could be read as data."""
        if len(self.raw) == 1:
            advice = remedy("If it is data, pass {}.", Option("header", False)) if or_data else ()
            raise OptionError("There is a header but no data.", *advice)
        body = self.take(slice(1, None))
        return replace(body, names=self.row(0), dialect=replace(self.dialect, header=True))

    def take(self, rows: Any) -> Self:
        """Some of the rows."""
        return replace(self, raw=self.raw[rows], lines=self.lines[rows])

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
        """Some columns as floats, with NaN for blanks."""
        cells = self.raw[:, columns]
        doubt_points = self.dialect.sep == ";"  # where points usually group thousands
        plain = None if missing else plain_numbers(cells, self.dialect.decimal, doubt_points)
        return plain or to_numbers(
            cells.texts(),
            lambda k: self.place(k // len(columns), columns[k % len(columns)]),
            decimal=self.dialect.decimal,
            advice=advice,
            missing=missing,
            doubt_points=doubt_points,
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
