"""Excel workbooks and Parquet files. They are read as CSV text, so all tables share their rules."""

from __future__ import annotations

import csv
import io
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

from gsp._util.extras import require
from gsp._util.limits import warn
from gsp.graphs import name_nodes
from gsp.io._numbers import as_float
from gsp.io._source import check_size, parsing

if TYPE_CHECKING:
    import pandas as pd

Changes: TypeAlias = Mapping[int, Mapping[int, str]]  # by line from 1, then by column from 0

WORKBOOKS = (".xlsx", ".parquet")
_LINE_BREAKS = r"[\r\n]+"  # within a cell, they would shift the numbers of the lines
_TOP_ROWS = 50  # a table must begin within these rows of its sheet
_CHARACTERS_PER_CELL = 10  # to estimate the size of the text


def workbook_as_text(contents: bytes, suffix: str) -> str:
    """The table as CSV, in which line k is row k of the sheet."""
    if suffix == ".parquet":
        frame = _parquet_columns(contents)[0].replace(_LINE_BREAKS, " ", regex=True)
        text = frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        return text.replace("\0", " ")  # which other tables cannot hold
    with _opened(contents) as book:
        first, *others = _sheets_with_tables(book)
        sheet = _cells(book, first).replace(_LINE_BREAKS, " ", regex=True)
    if others:
        warn(f"Only the sheet {first!r} is read, and not {name_nodes(others)}.", UserWarning)
    return sheet.to_csv(header=False, index=False, na_rep="#ERROR!", lineterminator="\n")


@contextmanager
def _opened(contents: bytes) -> Iterator[pd.ExcelFile]:
    import pandas as pd

    require("openpyxl", "tables")
    with parsing("Excel"):
        check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(contents)).filelist))
        with pd.ExcelFile(io.BytesIO(contents), engine="openpyxl") as book:
            yield book


def _cells(book: pd.ExcelFile, sheet: str, n_rows: int | None = None) -> pd.DataFrame:
    """The cells of a sheet. An empty one is "", and one whose formula has failed is NaN."""
    import pandas as pd

    return pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False, nrows=n_rows)


def _sheets_with_tables(book: pd.ExcelFile) -> list[str]:
    """The sheets with at least two rows of two cells, unlike a cover sheet. If none, the first."""
    filled = {name: _cells(book, name, _TOP_ROWS) != "" for name in book.sheet_names}
    tables = [name for name, cells in filled.items() if (cells.sum(axis=1) > 1).sum() > 1]
    return tables or book.sheet_names[:1]


def _parquet_columns(contents: bytes) -> tuple[pd.DataFrame, list[str | None]]:
    """The table, with any stored index as its first columns, and the names of that index."""
    import pandas as pd

    parquet = require("pyarrow.parquet", "tables")
    with parsing("Parquet"):
        sizes = parquet.read_metadata(io.BytesIO(contents))
        check_size(_CHARACTERS_PER_CELL * sizes.num_rows * sizes.num_columns)
        frame = pd.read_parquet(io.BytesIO(contents), dtype_backend="numpy_nullable")
    index = list(frame.index.names)
    if index == [None] and frame.index.equals(pd.RangeIndex(len(frame))):
        return frame, []
    return frame.reset_index(names=[name or "" for name in index], allow_duplicates=True), index


def edited_workbook(contents: bytes, suffix: str, changes: Changes) -> bytes:
    """The file with new values in some cells, which may lie below its last row."""
    edit = _edited_excel if suffix == ".xlsx" else _edited_parquet
    return edit(contents, changes)


def _edited_excel(contents: bytes, changes: Changes) -> bytes:
    with _opened(contents) as original:
        name = _sheets_with_tables(original)[0]
    # Formulas become their values. openpyxl would save them without any, and they would read blank.
    book = require("openpyxl", "tables").load_workbook(io.BytesIO(contents), data_only=True)
    for line, texts in changes.items():
        for column, text in texts.items():
            cell = book[name].cell(line, column + 1)
            is_value = math.isfinite(as_float(text)) and not re.match(r"0\d", text)  # 042 is an id
            cell.value = float(text) if is_value else text or None
            if cell.data_type == "f":  # text must not become a formula
                cell.data_type = "s"
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _edited_parquet(contents: bytes, changes: Changes) -> bytes:
    import pandas as pd

    frame, index = _parquet_columns(contents)
    frame = frame.reset_index(drop=True).reindex(range(max([len(frame) + 1, *changes]) - 1))
    for column in {column for texts in changes.values() for column in texts}:
        # The header is line 1, so row 0 is line 2.
        new = {
            line - 2: texts[column] or None for line, texts in changes.items() if column in texts
        }
        old, values = frame.iloc[:, column], pd.Series(new, dtype=object)
        if pd.api.types.is_numeric_dtype(old) or old.isna().all():
            values = pd.to_numeric(values, dtype_backend="numpy_nullable")
        else:
            values = values.astype(old.dtype)
        frame.isetitem(column, pd.concat([old.drop(values.index), values]).sort_index())
    if index:
        frame = frame.set_index(list(frame.columns[: len(index)])).rename_axis(index)
    return frame.to_parquet()


def as_workbook(frame: pd.DataFrame, suffix: str) -> bytes:
    """A new file that holds a table and its index."""
    file = io.BytesIO()
    if suffix == ".xlsx":
        require("openpyxl", "tables")
        frame.to_excel(file, engine="openpyxl")
    else:
        require("pyarrow", "tables")
        frame.to_parquet(file)
    return file.getvalue()
