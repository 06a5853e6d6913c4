"""Where a table keeps its node ids: down a column, or along its header."""

from dataclasses import dataclass

import numpy as np

from gsp._errors import Option, OptionError, remedy
from gsp._typing import Array
from gsp.graphs import name_nodes
from gsp.io._ids import Matcher
from gsp.io._names import IDS, TIMES, find, key
from gsp.io._numbers import is_number, is_text
from gsp.io._table import Row, Table

_SEARCHED = 10  # the leading columns that may hold ids without being named for it


@dataclass(frozen=True, eq=False)
class NodeRows:
    """A table with a node in each row. `rows` are the graph's, and `column` holds the ids."""

    table: Table
    rows: Array
    column: int

    @property
    def others(self) -> list[int]:
        """The columns beside the ids, less the nameless row numbers that pandas and R write."""
        names = self.table.names
        first = int(any(names) and not names[0])
        return [k for k in range(first, len(names)) if k != self.column]


def names_nodes(row: Row) -> bool:
    """Whether a row is the header of a table by node."""
    return find(row, IDS) is not None and sum(map(bool, row)) > 1 and not any(map(is_number, row))


def id_column(table: Table, matcher: Matcher) -> int:
    """The column that names the most nodes. A name like "id" counts for more."""
    first, below = table.cells[0].tolist(), table.cells[min(1, len(table.cells) - 1) :]
    named = [k for k, name in enumerate(first) if key(name) in set(IDS) - {"label"}]
    for columns in (named, range(min(len(first), _SEARCHED))):
        found = {k: _fit(matcher.rows(set(below[:, k])))[0] for k in columns}
        if any(found.values()):
            break
    best, *rivals = [k for k in found if found[k] == max(found.values())]
    rivals = [k for k in rivals if is_text(first[k]) and (below[:, k] != below[:, best]).any()]
    if found[best] == len(below) and rivals and not first[best]:
        raise OptionError(
            f"Both column {best} and column {first[rivals[0]]!r} may hold the ids.",
            *remedy("Pass {}.", Option("id_column")),
        )
    return best


def has_nodes_in_columns(table: Table, matcher: Matcher, column: int) -> bool:
    """Whether the first row names nodes better than `column` does. A draw is an error."""
    corner, *rest = first = table.cells[0].tolist()
    across, across_misses = _fit(matcher.rows(first if matcher.rows([corner])[0] >= 0 else rest))
    down, down_misses = _fit(matcher.rows(table.cells[int(not is_number(first[column])) :, column]))
    if not (across or down):
        raise OptionError(
            f"No row or column holds the graph's ids ({name_nodes(matcher.ids)}); line "
            f"{table.lines[0]} reads {name_nodes(first)}.",
            *remedy(
                "Check {} and {}, or pass {} if the values are in the order of the graph's nodes.",
                Option("sep"),
                Option("skiprows"),
                Option("by_position", True),
            ),
        )
    if not (across and down):
        return bool(across)
    if key(first[column]) in IDS or key(corner) in TIMES:
        return key(corner) in TIMES and key(first[column]) not in IDS
    complete = [count == len(matcher.ids) for count in (across, down)]
    bare = is_number(corner)  # then the first row may be data, which names nodes by chance
    if not across_misses and (bare or not down_misses) and complete[0] == complete[1]:
        raise OptionError(
            "Both the first row and a column may hold node ids.",
            *remedy(
                "Pass {} or {}, or {} if neither does.",
                Option("nodes_in", "rows"),
                Option("nodes_in", "columns"),
                Option("by_position", True),
            ),
        )
    return (not across_misses, across - across_misses) > (not down_misses, down - down_misses)


def node_rows(table: Table, matcher: Matcher, column: int, ignore_unknown: bool) -> NodeRows:
    """Take the header off, if there is one, and match each row to its node."""
    rows = matcher.rows(table.cells[:, column])
    header = table.dialect.header
    if header is None:
        first = table.cells[0].tolist()
        corner = first.pop(column)
        header = names_nodes([corner, *first]) or (
            rows[0] < 0
            and (
                key(corner) in ("", *IDS)
                or any(map(is_text, first))
                or (is_text(corner) and _fit(rows)[0] == len(matcher.ids))
            )
        )
    if header:
        table, rows = table.under_header(), rows[1:]
    places = [f"Line {line}" for line in table.lines]
    check_matches(rows, table.cells[:, column], places, matcher, ignore_unknown)
    return NodeRows(table.take(rows >= 0), rows[rows >= 0], column)


def check_matches(
    rows: Array, cells: Array, places: Row, matcher: Matcher, ignore_unknown: bool
) -> None:
    """Refuse ids that the graph lacks, and nodes that come twice."""
    unknown = rows < 0
    if unknown.all() or (unknown.any() and not ignore_unknown):
        k, n = int(unknown.argmax()), len(matcher.ids)
        advice = remedy(
            "Pass {} to leave such ids out, or {} if it is a title.",
            Option("ignore_unknown", True),
            Option("skiprows"),
        )
        if cells[k] == str(n) and matcher.ids == range(n):
            advice = remedy(
                f"If it is a matrix that should count from 1, give it {{}} with 1 to {n}.",
                Option("nodes"),
            )
        raise OptionError(
            f"{places[k]} names {cells[k]!r}, which is not a node of the graph "
            f"({name_nodes(matcher.ids)}). {unknown.sum():,} of {len(rows):,} ids are unknown.",
            *advice,
        )
    counts = np.bincount(rows[~unknown])
    if counts.max() > 1:
        first, second, *_ = np.flatnonzero(rows == counts.argmax()).tolist()
        raise OptionError(
            f"{places[first]} and {places[second].lower()} both name {cells[first]!r}.",
            *remedy(
                "Give each node once, or pass {} if other cells hold the ids, or {} if none do.",
                Option("id_column"),
                Option("by_position", True),
            ),
        )


def _fit(rows: Array) -> tuple[int, int]:
    """How many nodes some cells name, and how many cells name none or repeat one."""
    named = len(np.unique(rows[rows >= 0]))
    return named, len(rows) - named
