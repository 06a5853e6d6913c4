"""Delimited text as a rectangle of cells, without the titles and comments around it."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import mode
from typing import Any, Self, TypeAlias

import numpy as np

from gsp._checks import check_choice, check_count
from gsp._errors import Option, OptionError, Remedy, remedy
from gsp._typing import Array
from gsp.graphs import name_nodes
from gsp.io._numbers import is_number, is_text, to_numbers

Row: TypeAlias = Sequence[str]

_HEAD = 200  # the rows that decide the separator and where the table starts
# A comment, or the fence or rule of a table that was copied from Markdown.
_COMMENT = re.compile(
    r"^ *(?:#(?:[ #].*)?|%(?:[^\w\n].*)?|```.*|(?=.*---)[-|:+ \t]+)$", re.MULTILINE
)
# A comma that no number holds: beside a letter, or in a run such as 1,2,3 or 1.5,2.
_SEPARATING_COMMA = re.compile(r"(?<!\d),\S|,[^\d\s]|,\d[\d.]*,|\d\.\d+,\d\d?\b")
# Tabs only align the cells if they follow commas, or if spaces separate numbers too.
_PADDING_TAB = re.compile(r",\t|^(?=.*\d +\d)[-\d.,eE+ \t]+$")
_TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class Dialect:
    """What the user says about a table. None leaves it to be found out."""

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
    """Cells of text, with the line of each row. `names` are blank until a header is taken."""

    cells: Array
    lines: Array
    names: Row
    dialect: Dialect

    def under_header(self) -> Self:
        """The same table, with its first row as the names."""
        if len(self.cells) == 1:
            raise OptionError(
                "There is a header but no data.",
                *remedy("If it is data, pass {}.", Option("header", False)),
            )
        return replace(self.take(slice(1, None)), names=self.cells[0].tolist())

    def take(self, rows: Any) -> Self:
        """Some of the rows."""
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def column(self, option: str, choice: str | int) -> int:
        """The column that an option gives, by name in any letter case or by position from 0."""
        for spell in (str, str.casefold):
            names = [spell(name) for name in self.names]
            if isinstance(choice, str) and spell(choice) in names:
                return names.index(spell(choice))
        if re.fullmatch("[0-9]+", str(choice)) and int(choice) < len(self.names):
            return int(choice)
        raise ValueError(f"{option} asks for the column {choice!r}, but {self.describe()}.")

    def describe(self) -> str:
        """The columns, for a message."""
        if any(self.names):
            return f"the columns are {name_nodes(self.names, 8)}"
        return f"there is no header, and line {self.lines[0]} reads {name_nodes(self.cells[0])}"

    def place(self, row: int, column: int) -> str:
        """Where a cell is, for a message."""
        return f"Line {self.lines[row]}, column {self.names[column] or int(column)!r},"

    def numbers(
        self, columns: Sequence[int], advice: Remedy, missing: Collection[str] = ()
    ) -> Array:
        """Some columns as floats, with NaN for blanks."""
        return to_numbers(
            self.cells[:, columns],
            lambda k: self.place(k // len(columns), columns[k % len(columns)]),
            decimal=self.dialect.decimal,
            advice=advice,
            missing=missing,
            doubt_points=self.dialect.sep == ";",  # where points usually group thousands
        )


def read_table(text: str, dialect: Dialect, is_header: Callable[[Row], bool]) -> Table:
    """Split text into a table. `is_header` recognises a header that is beyond doubt."""
    if skipped := dialect.skiprows:
        text = "\n" * min(skipped, len(text)) + "".join(text.split("\n", skipped)[skipped:])
    if dialect.skipfooter:
        text = text.rstrip().rsplit("\n", dialect.skipfooter)[0]
    if hint := re.match(r'"?sep=(.)"?[,;\t]*$', text, re.IGNORECASE | re.MULTILINE):
        text, dialect = text[hint.end() :], replace(dialect, sep=dialect.sep or hint[1])
    bare = _COMMENT.sub("", text)
    sep = dialect.sep or _separator(bare)
    head = [row for _, row in islice(_rows(bare, sep), _HEAD)]
    if not head:
        raise ValueError("The file holds no data.")

    start = 0 if dialect.skiprows is not None else _count_titles(head, sep, is_header)
    rows = islice(_rows(bare, sep), start, None)
    line, first = next(rows)
    if line > 1 and not is_header(first):  # SNAP and NumPy write the header as a comment
        above = text.split("\n", line - 1)[-2].strip()
        _, remark = next(_rows(above.lstrip("#% ").replace('"', ""), sep), (0, []))
        if above.startswith(("#", "%")) and len(remark) == len(first) and is_header(remark):
            line, first, rows = line - 1, remark, islice(_rows(bare, sep), start, None)
    if _lacks_corner(first, head[start + 1 :]):
        first = ["", *first]
    cells, lines = _rectangle(line, first, rows, sep)
    table = Table(cells, lines, [""] * cells.shape[1], replace(dialect, sep=sep))
    if dialect.skipfooter is None:
        _refuse_totals(table)
    return table


def _rows(text: str, sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its line number."""
    lines: Iterator[str] = io.StringIO(text)
    if sep == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, start = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if any(row := [cell.strip() for cell in row]):
                yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise OptionError(
            f"Line {start} has a misplaced quotation mark or a huge cell ({error}).",
            *remedy(f"Mend it, or pass {{}} if cells are not separated by {sep!r}.", Option("sep")),
        ) from None


def _separator(text: str) -> str:
    """The mark that most lines hold equally often. Blanks come last, since names hold them too."""
    unquoted = re.sub(r'"[^"]*"', "q", text[: 2**20])
    lines = list(islice(filter(str.strip, unquoted.split("\n")), _HEAD))
    sample = "\n".join(lines)
    agreement = {}
    for mark in "\t;|,":
        counts = Counter(line.count(mark) for line in lines)
        if 2 * counts.pop(0, 0) <= len(lines) and counts:
            agreement[mark] = max(counts.values())
    last = lines[-5:]  # well below any title
    decimal_commas = re.search(r"\d,\d", sample) and not _SEPARATING_COMMA.search(sample)
    if decimal_commas and all(re.search(r"\S[ \t;|]", line.strip()) for line in last):
        agreement.pop(",", None)
    if any(map(_PADDING_TAB.search, last)):
        agreement.pop("\t", None)
    return max(agreement, key=agreement.__getitem__, default=" ")


def _count_titles(head: list[list[str]], sep: str, is_header: Callable[[Row], bool]) -> int:
    """How many rows lie above the table. One that may be data is kept, to be read or refused."""
    seen = Counter(cell for row in head for cell in row)
    width = mode(map(len, reversed(head)))
    n_titles = 0
    for k, (row, below) in enumerate(zip(head, [*head[1:], None], strict=True)):
        # A comment whose words a spreadsheet has spread over cells.
        if row[0] in ("#", "%") and len(row) != width and below and n_titles == k:
            n_titles += 1
            continue
        if is_header(row):
            return k
        # Words over numbers are a header too, if the rows above them are shorter.
        wordy = not any(map(is_number, row)) and any(map(is_number, below or ()))
        if wordy and all(_extent(above) < _extent(row) for above in head[n_titles:k]):
            n_titles = k
        if is_number(row[0]) or any(seen[cell] > 1 and is_text(cell) for cell in row[:2]):
            break
        if below is None or n_titles < k:
            continue
        alone = sum(map(bool, row)) == 1 < width and (row[0] or not below[0])
        if alone or (sep == " " and len(row) != width and not is_number(row[-1])):
            n_titles = k + 1
    return n_titles


def _extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return max(k for k, cell in enumerate(row, 1) if cell)


def _lacks_corner(first: Row, rest: list[list[str]]) -> bool:
    """Whether this is a matrix as R writes it, with no cell above the row labels."""
    return bool(rest) and all(len(row) == len(first) + 1 and row[0] in first for row in rest)


def _rectangle(
    line: int, first: Row, rows: Iterator[tuple[int, list[str]]], sep: str
) -> tuple[Array, Array]:
    """Stack rows that are as wide as the first, and drop the empty columns."""
    cells, lines, width, least = list(first), array("q", [line]), len(first), _extent(first)
    for line, row in rows:
        if len(row) != width:
            if row[0].startswith(("#", "%")) and (len(row) == 1 or is_number(cells[-width])):
                continue
            if len(row) < least or any(row[width:]):
                raise OptionError(
                    f"Line {line} has {len(row)} cell{'s' * (len(row) > 1)} "
                    f"({name_nodes(row)}), but line {lines[0]} has {width}.",
                    *remedy(
                        f"Put quotes around cells that hold {sep!r}, or pass {{}} for another "
                        "separator, or {} or {} for lines that are not part of the table.",
                        Option("sep"),
                        Option("skiprows"),
                        Option("skipfooter"),
                    ),
                )
            row = (row + [""] * width)[:width]
        cells += row
        lines.append(line)
    grid = np.array(cells, object).reshape(-1, width)
    return grid[:, (grid != "").any(axis=0)], np.array(lines)


def _refuse_totals(table: Table) -> None:
    label, *rest = filter(None, table.cells[-1])
    if label.casefold().rstrip(":") in _TOTALS and not any(map(is_text, rest)):
        raise OptionError(
            f"Line {table.lines[-1]}, {label!r}, looks like a row of totals.",
            *remedy(
                "Pass {} to leave it out, or {} to read it as data.",
                Option("skipfooter", 1),
                Option("skipfooter", 0),
            ),
        )
