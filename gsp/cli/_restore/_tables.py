"""The tables that ``gsp restore`` writes: two in the user's layout, and a list."""

from collections import defaultdict

import numpy as np
import pandas as pd

from gsp._util.typing import Array
from gsp.cli._restore._record import Record
from gsp.io import rewritten
from gsp.restoration import Restoration

_LEAST_DIGITS, _MOST_DIGITS = 6, 17
_DIGITS_OF_DEVIATION = 4  # a value is written down to this digit of its deviation

_Changes = dict[int, dict[int, str]]  # the new text of cells, by line and column


def restored_table(record: Record, restoration: Restoration) -> bytes:
    """The user's file, with new text only in the cells whose values have changed."""
    values = record.in_table(restoration.signal)
    changed = values != record.in_table(record.x)
    texts = _numerals(values[changed], record.in_table(restoration.std)[changed])
    return rewritten(record.layout, _changes(record, changed, texts))


def deviations_table(record: Record, restoration: Restoration) -> bytes:
    """The user's file, with deviations for values. Readings that were left out become blank."""
    deviations = record.in_table(restoration.std)
    texts = [f"{deviation:.{_LEAST_DIGITS}g}" for deviation in deviations.ravel().tolist()]
    changes = _changes(record, np.ones(deviations.shape, bool), texts)

    layout = record.layout
    table = layout.table
    if layout.nodes_in == "rows":
        lines = table.lines[record.unknown]
        columns = np.array(record.stamps.places) - 1
    else:
        lines = table.lines
        columns = table.columns[layout.table_columns + record.unknown]
    blanks = dict.fromkeys(columns.tolist(), "")
    for line in lines.tolist():
        changes[line] = blanks | changes[line]
    return rewritten(layout, changes)


def anomalies_table(record: Record, robust: Restoration) -> pd.DataFrame:
    """The outliers of a robust restoration, the most surprising first."""
    sensors, times = np.nonzero(record.in_table(robust.outliers))
    cells = record.sensors[sensors], record.timeline.steps[times]
    expected = _numerals(robust.signal[cells], robust.std[cells])
    columns = {
        "time": [record.time_name(time) for time in times.tolist()],
        "value": record.x[cells],
        "expected": np.array(expected, float),
        "score": robust.scores[cells].round(2),
        "line": _places(record, sensors, times)[0],
    }
    names = [record.sensor_name(sensor) for sensor in sensors.tolist()]
    table = pd.DataFrame(columns, pd.Index(names, name="sensor"))
    return table.sort_values("score", key=abs, ascending=False, kind="stable")


def _places(record: Record, sensors: Array, times: Array) -> tuple[Array, Array]:
    """The line from 1 and the column from 0 of some cells."""
    layout = record.layout
    places = np.array(record.stamps.places)[times]
    if layout.nodes_in == "rows":
        return layout.table.lines[layout.table_rows][sensors], places - 1
    return places, layout.table.columns[layout.table_columns][sensors]


def _changes(record: Record, mask: Array, texts: list[str]) -> _Changes:
    """Put texts, with the table's decimal mark, in the cells of a (sensors, times) mask."""
    decimal = record.layout.table.dialect.decimal or "."
    lines, columns = _places(record, *np.nonzero(mask))
    changes: _Changes = defaultdict(dict)
    for line, column, text in zip(lines.tolist(), columns.tolist(), texts, strict=True):
        changes[line][column] = text.replace(".", decimal)
    return changes


def _numerals(values: Array, deviations: Array) -> list[str]:
    """With so many digits that rounding is nothing beside the deviation, and whole units kept."""
    tiny = np.finfo(float).tiny
    first_place = np.floor(np.log10(np.maximum(np.abs(values), tiny)))
    last_place = np.floor(np.log10(np.maximum(deviations, tiny))) - _DIGITS_OF_DEVIATION + 1
    digits = first_place - np.minimum(last_place, 0) + 1
    digits = np.clip(digits, _LEAST_DIGITS, _MOST_DIGITS).astype(int)
    pairs = zip(values.tolist(), digits.tolist(), strict=True)
    # Python's own form is the shortest that is exact.
    return [repr(value) if n == _MOST_DIGITS else f"{value:.{n}g}" for value, n in pairs]
