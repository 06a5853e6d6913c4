"""Where a DataFrame has its sensors, times and readings.

The cells may be typed, or be the text of a file.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gsp._util.errors import OptionError
from gsp._util.typing import Array
from gsp.graphs import name_nodes
from gsp.restoration._stamps import (
    Stamps,
    TableOptions,
    are_dates,
    as_numbers,
    as_text,
    stamps_among,
    time_roles,
)

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = re.compile(r"[-+−]?(?:\d{1,3}(?:[.,\s'’]\d{3})+|\d*)[.,]?\d*(?<=[\d.])(?:[eE][-+]?\d+)?")
_GAPS = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
_ID_NAME = re.compile(r"(?i)sensor|station|stn|site|node|device|meter|code|(?:^|[\W_])id\b")
_ID_ALONE = re.compile(r"(?i)(?:sensor|station|site|node|device)[\W_]?(?:id|name)?")


class Layout(NamedTuple):
    """The row and the column of each reading, as (sensors, times) arrays. Row -1 is no row."""

    shape: str  # "columns" or "rows", whichever the sensors are in, or "long"
    sensors: list[Any]
    stamps: Stamps
    rows: Array
    columns: Array
    unknown: Sequence[int] = ()  # the columns or the rows of sensors that the graph lacks
    stamp_columns: Sequence[int] = ()  # of a long table: those with one value for each time,
    sensor_columns: Sequence[int] = ()  # and for each sensor


def _key(label: Any) -> str:
    """An id without what spreadsheets and typists change: case, blanks and leading zeros."""
    text = unicodedata.normalize("NFKC", str(label)).strip().removeprefix("'").casefold()
    return re.sub(r"^0*(\d+)(?:\.0)?$", r"\1", text)


def node_rows(labels: Iterable[Any], ids: Sequence[Any]) -> Array:
    """The position of each label among the ids, or -1. An exact match comes first."""
    loose: dict[str, int] = {}
    for row, node in enumerate(ids):
        loose[_key(node)] = -1 if _key(node) in loose else row
    exact = {str(node): row for row, node in enumerate(ids)}
    return np.array([exact.get(str(label), loose.get(_key(label), -1)) for label in labels], int)


def _may_tell_time(column: pd.Series) -> bool:
    """Whether a column may hold stamps: they have no gaps, and are integers or sorted."""
    if str(column.name).lower() in ("time", "date", "datetime", "timestamp", "month"):
        return True
    values = as_numbers(column)  # a NaN fails all three tests
    is_sorted = values.is_monotonic_increasing or values.is_monotonic_decreasing
    return bool(is_sorted or (values % 1 == 0).all())


def _counts_rows(column: pd.Series) -> bool:
    """Whether a column rises in mostly equal whole steps, which no sensor does."""
    changes = as_numbers(column).diff().iloc[1:]
    is_even = 2 * (changes == changes.min()).sum() >= len(changes) > 1
    return bool(is_even and (changes > 0).all() and (changes % 1 == 0).all())


def _has_the_ids(index: pd.Series, header: pd.Series) -> bool:
    """Of two axes that both name some nodes, one that only counts 0, 1, … does so by chance."""
    index_counts, header_counts = (axis.tolist() == [*range(len(axis))] for axis in (index, header))
    if _ID_NAME.search(str(index.name)):
        return True
    if index_counts == header_counts:
        raise ValueError(
            "Both the table's rows and its columns may be nodes of the graph. Name the axis of "
            'the times, with x.rename_axis(index="time") or x.rename_axis(columns="time").'
        )
    return header_counts


class Finder:
    """Finds the layout of a frame whose first `n_index` columns were its index."""

    def __init__(
        self,
        frame: pd.DataFrame,
        n_index: int,
        ids: Sequence[Any] | None,
        options: TableOptions,
        side: str,
    ) -> None:
        self.names = list(frame.columns)
        self.header = frame.columns[n_index:].to_series().infer_objects()
        self.n_index = n_index
        self.ids = ids
        self.options = options
        self.side = side  # what the frame's index counts, for messages
        self.roles = time_roles(self.names)
        self.gaps = [*_GAPS, *map(str.lower, options.missing)]
        self.rows = np.arange(self._count_rows_of_units(frame), len(frame))
        self.places = frame.index.to_numpy()[self.rows]
        self.frame = frame.iloc[self.rows].reset_index(drop=True)

    def _is_numeric(self, column: pd.Series) -> bool:
        if column.dtype.kind in "biufMm":
            return column.dtype.kind not in "Mm"
        texts = as_text(column)
        texts = texts[~texts.str.lower().isin(self.gaps)]
        sample = texts.iloc[:: 1 + len(texts) // 50]
        return 2 * sum(bool(_NUMBER.fullmatch(text)) for text in sample) >= len(sample)

    def _count_rows_of_units(self, frame: pd.DataFrame) -> int:
        for row in range(min(3, len(frame) - 1)):
            cells = as_text(frame.iloc[row, self.n_index :].astype(object))
            is_word = ~cells.str.lower().isin(self.gaps)
            words, columns = cells[is_word], self.n_index + np.flatnonzero(is_word)
            if any(map(_NUMBER.fullmatch, words)):
                return row
            if not any(self._is_numeric(frame.iloc[row + 1 :, k]) for k in columns[:20]):
                return row
            if any(are_dates(words.iloc[[k]]) for k in range(min(len(words), 3))):
                return row
        return 0

    def column(self, position: int) -> pd.Series:
        """One column, without the rows of units."""
        return self.frame.iloc[:, position]

    def layout(self) -> Layout:
        """Sensors in columns, in rows, or named in each row of a long table."""
        options = self.options
        if options.by_position:
            return self._by_position()
        id_column = options.id_column
        if id_column is None and options.nodes_in != "columns":
            id_column = self._id_column() if self.ids is None else self._column_of_nodes(self.ids)
        if id_column is None and options.nodes_in != "rows":
            return self._in_columns()
        if (
            id_column is not None
            and not self.column(id_column).is_unique
            and not are_dates(self.header)
        ):
            return self._long(id_column)
        return self._in_rows(id_column)

    def _may_hold_ids(self) -> list[int]:
        first_few = range(min(len(self.names), self.n_index + 12))
        chosen = [*self.options.time_columns, *self.options.columns]
        return [
            k
            for k in first_few
            if k not in chosen and not self.roles[k] and not are_dates(self.column(k))
        ]

    def _column_of_nodes(self, ids: Sequence[Any]) -> int | None:
        """The column that names the graph's nodes better than the header does."""

        def merit(labels: Sequence[Any]) -> float:
            n_named = int(np.count_nonzero(node_rows(labels, ids) >= 0))
            return 2 * n_named - len(labels) if n_named else -np.inf

        header = [] if self.options.nodes_in == "rows" else self.header
        best, best_merit = None, merit(header) - 0.5
        in_header = np.count_nonzero(node_rows(header, ids) >= 0)
        for k in self._may_hold_ids():
            column = self.column(k)
            if k >= max(self.n_index, 1) and in_header > 1:
                continue  # among sensors, whole readings may equal numbered nodes by chance
            own = merit(as_text(column.drop_duplicates()).tolist())
            both_fit = k < self.n_index and own == len(column) and in_header == len(header) > 1
            if both_fit and max(len(column), len(header)) < len(ids):
                return k if _has_the_ids(column, self.header) else None
            may_repeat = k < self.n_index or in_header < 2 or column.is_unique
            if own > best_merit and may_repeat and (own > 0 or not self._is_numeric(column)):
                best, best_merit = k, own
        if best_merit == -np.inf:
            labels = name_nodes([str(name) for name in self.header])
            raise OptionError(
                f"Neither the table's header ({labels}) nor any of its columns names a node of "
                f"the graph ({name_nodes(ids)}).",
                "If it has the graph's order, pass `by_position=True`, and `header=True` if it has "
                "a header.",
            )
        return best

    def _id_column(self) -> int | None:
        """Without a graph: the labels beside a header of times, or those that tell rows apart."""
        candidates = self._may_hold_ids()
        words = [k for k in candidates if not self._is_numeric(self.column(k))]
        if are_dates(self.header) or self.options.nodes_in == "rows":
            return next(iter([*words, *(k for k in candidates if k == 0)]), None)
        if words[:1] == [0] and self.column(0).is_unique and _counts_rows(self.header.iloc[1:]):
            return None if as_text(self.column(0)).str.fullmatch(r"[tT]\d+").all() else 0
        for k in words:  # these are ids even if no two sensors share a stamp
            is_named = _ID_ALONE.fullmatch(str(self.names[k]))
            if is_named and 1 < self.column(k).nunique() < len(self.rows):
                return k

        stamps = stamps_among([self.column(k) for k in self._captions() if k not in words])
        if stamps is None or stamps.nunique() > 0.9 * len(stamps):
            return None
        named = [k for k in candidates if _ID_NAME.search(str(self.names[k]))]
        n_values = len(candidates) - len({*named, *words})
        for k in [*named, *words, *(candidates if n_values <= 2 else [])]:
            n_pairs = stamps.groupby(self.column(k).factorize()[0]).nunique(dropna=False).sum()
            if n_pairs > 0.9 * len(stamps) >= 1.5 * self.column(k).nunique():
                return k
        return None

    def _captions(self) -> list[int]:
        """The columns that hold no readings: the index, parts of the time, and text."""
        return [
            k
            for k, (name, column) in enumerate(self.frame.items())
            if k < self.n_index
            or k in self.options.time_columns
            or (self.roles[k] and _may_tell_time(column))
            or not self._is_numeric(column)
            or are_dates(column)
            or (k == 0 and (name in ("", "Unnamed: 0") or _counts_rows(column)))
        ]

    def _stamps_in(self, captions: list[int]) -> Stamps:
        import pandas as pd

        labels = stamps_among([self.column(k) for k in self.options.time_columns or captions])
        if labels is None:
            labels = pd.Series([""] * len(self.rows))
        return Stamps(labels, self.side, self.places)

    def _known(self, labels: list[Any]) -> Array:
        """Which labels name nodes. The others are an error, unless they are to be ignored."""
        if self.ids is None or self.options.by_position:
            return np.ones(len(labels), bool)
        is_known = node_rows(labels, self.ids) >= 0
        if not is_known.all() and not self.options.ignore_unknown:
            strangers = name_nodes(list(compress(labels, ~is_known)))
            raise OptionError(
                f"The table has {strangers}, which the graph lacks. Its nodes are "
                f"{name_nodes(self.ids)}.",
                "Pass `ignore_unknown=True` to leave those as they are.",
            )
        return is_known

    def _in_columns(self) -> Layout:
        is_node = np.zeros(len(self.names), bool)
        if self.ids is not None and not self.options.by_position:
            is_node[self.n_index :] = node_rows(self.header, self.ids) >= 0
        captions = [k for k in self._captions() if not is_node[k]]
        columns = np.array(
            self.options.columns or np.setdiff1d(range(len(self.names)), captions), int
        )
        labels = [self.names[k] for k in columns]
        is_known = self._known(labels)
        rows, kept = np.broadcast_arrays(self.rows, columns[is_known, None])
        sensors, unknown = list(compress(labels, is_known)), columns[~is_known].tolist()
        return Layout("columns", sensors, self._stamps_in(captions), rows, kept, unknown)

    def _in_rows(self, id_column: int | None) -> Layout:
        """Beside columns with stamps, one that is named by a word, such as "height", is skipped."""
        if self.options.time_columns:
            raise ValueError("The table has a row for each sensor, so its header holds the stamps.")
        others = [k for k in range(self.n_index, len(self.names)) if k != id_column]
        stamped = [k for k in others if re.search(r"\d", str(self.names[k]))]
        has_stamps = bool(self.options.columns) or len(stamped) > 1
        columns = np.array(self.options.columns or (stamped if has_stamps else others), int)
        if not has_stamps or self.options.by_position:
            columns = columns[[self._is_numeric(self.column(k)) for k in columns]]
        times = self.header.iloc[columns - self.n_index].infer_objects().reset_index(drop=True)
        stamps = Stamps(times, "column", columns + 1 - self.n_index)
        labels = (self.rows if id_column is None else self.column(id_column)).tolist()
        is_known = self._known(labels) if id_column is not None else np.ones(len(labels), bool)
        rows, columns = np.broadcast_arrays(self.rows[is_known, None], columns)
        sensors = list(compress(labels, is_known))
        return Layout("rows", sensors, stamps, rows, columns, self.rows[~is_known].tolist())

    def _long(self, id_column: int) -> Layout:
        captions = [k for k in self._captions() if k != id_column]
        codes, spellings = self.column(id_column).factorize(use_na_sentinel=False)
        keys = [_key(spelling) for spelling in spellings]
        _, firsts, merged = np.unique(keys, return_index=True, return_inverse=True)
        sensor_codes, labels = merged[codes], spellings[firsts]
        # One value for each sensor, such as its id or its latitude, is not a reading.
        of_sensors = [k for k in range(len(self.names)) if self._is_fixed_by(codes, k)]
        others = [k for k in range(len(self.names)) if k not in (*captions, *of_sensors)]
        values = list(self.options.columns) or others
        if len(values) != 1:
            raise OptionError(
                f"The table names each sensor in several rows, and so needs one column of "
                f"readings. It has {name_nodes([self.names[k] for k in values])}.",
                "Pass `columns=` to choose one.",
            )
        stamps = self._stamps_in(captions)
        time_codes, _ = stamps.labels.factorize(use_na_sentinel=False)
        if self.options.timezone:  # a local stamp comes twice when the clocks go back
            repeats = stamps.labels.groupby([sensor_codes, time_codes]).cumcount()
            time_codes = repeats.groupby([time_codes, repeats], sort=False).ngroup().to_numpy()
        rows = np.full((len(labels), time_codes.max() + 1), -1)
        rows[sensor_codes, time_codes] = self.rows
        if (is_lost := rows[sensor_codes, time_codes] != self.rows).any():
            first = int(is_lost.argmax())
            raise ValueError(
                f"The sensor {labels[sensor_codes[first]]!r} has more than one row for the time "
                f"{stamps.cite(first)}. Give each sensor and time once."
            )
        is_known = self._known(labels.tolist())
        firsts = np.unique(time_codes, return_index=True)[1]
        times = stamps.labels.iloc[firsts].reset_index(drop=True)
        return Layout(
            "long",
            labels[is_known].tolist(),
            Stamps(times, self.side, self.places[firsts]),
            rows[is_known],
            np.full_like(rows[is_known], values[0]),
            self.rows[~is_known[sensor_codes]].tolist(),
            [k for k in captions if self._is_fixed_by(time_codes, k)],
            of_sensors,
        )

    def _is_fixed_by(self, codes: Array, position: int) -> bool:
        return bool(self.column(position).groupby(codes).nunique().max() <= 1)

    def _by_position(self) -> Layout:
        """A table without ids, in the graph's order along whichever side has that length."""
        n = len(self.ids or ())
        layouts = [] if self.options.nodes_in == "rows" else [self._in_columns()]
        layouts += [] if self.options.nodes_in == "columns" else [self._in_rows(None)]
        fitting = [layout for layout in layouts if len(layout.sensors) == n]
        if len(fitting) == 1:
            return fitting[0]
        cause = f"The graph has {n:,} nodes, and the table has the shape {self.frame.shape}."
        raise OptionError(cause, "Pass `nodes_in=` to say where they are." if fitting else "")
