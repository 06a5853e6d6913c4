"""Delimited text that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable
from numbers import Number
from typing import TYPE_CHECKING, Any

from gsp._util.files import replacing
from gsp._util.typing import Node
from gsp.io._ids import protect
from gsp.io._source import FilePath, packed

if TYPE_CHECKING:
    import pandas as pd


def write_table(frame: pd.DataFrame | pd.Series, path: FilePath) -> None:
    """Write a table that is indexed by node id, whole or not at all, and compressed if so named.

    Text is quoted, and gets an apostrophe in front where a spreadsheet would take it for a
    formula. `read_signal` and `read_labels` take that off again.
    """
    import pandas as pd

    table = pd.DataFrame(frame)
    names = [protect(str(name)) for name in (table.index.name or "node", *table.columns)]
    cells = table.astype(object).where(table.notna(), "")
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(names)
    writer.writerows(map(_cell, row) for row in cells.itertuples(name=None))
    with replacing(path) as draft:
        draft.write_bytes(packed(text.getvalue().encode(), path))


def _cell(value: Any) -> Any:
    return value if isinstance(value, Number) else protect(str(value))


def id_cells(ids: Iterable[Node], sep: str) -> list[str]:
    """Each id as a cell. Text is quoted, except plain words between blanks, for simpler readers."""
    cells = []
    for node in ids:
        text = str(_cell(node))
        bare = isinstance(node, Number) or (sep == " " and re.fullmatch(r"\w[\w.:/+-]*", text))
        cells.append(text if bare else '"' + text.replace('"', '""') + '"')
    return cells
