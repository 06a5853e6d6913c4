"""Find the node ids of a table, in a column or in the header, and match them to a graph."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gsp._util.errors import Option, OptionError, Remedy, remedy
from gsp._util.typing import Array
from gsp.graphs import name_nodes
from gsp.io._numbers import is_number, is_text
from gsp.io._spelling import IDS, TIMES, Matcher, as_integer, find, key
from gsp.io._text_table import Row, Table, position

_SEARCHED = 10  # the first columns, in which ids are looked for whatever their names
_OTHER_IDS = remedy(
    "If the graph should have the table's ids, read it with {} or {}. Check also {} and {}.",
    *map(Option, ["nodes", "id_attribute", "sep", "skiprows"]),
)


def is_node_header(row: Row) -> bool:
    """Whether a row is a header that has an id column and at least one other."""
    return find(row, IDS) is not None and sum(map(bool, row)) > 1 and not any(map(is_number, row))


def columns_beside(table: Table, id_column: int) -> list[int]:
    """The columns beside the ids, without the unnamed row numbers that pandas and R write."""
    row_numbers = any(table.names) and not key(table.names[0])
    return [k for k in range(1 if row_numbers else 0, len(table.names)) if k != id_column]


def find_id_column(table: Table, matcher: Matcher, choice: str | int | None) -> int:
    """The chosen column, or the one that names the most nodes. A name like "id" counts for more."""
    if choice is not None:
        positional = position(table.names, choice) is not None and choice != ""
        return (table if positional else table.under_header()).column("id_column", choice)
    first = table.row(0)
    below = table.take(slice(1, None)) if len(table.rows) > 1 else table
    named = [k for k, name in enumerate(first) if key(name) in set(IDS) - {"label"}]
    found = _count_nodes(below, matcher, named)
    if not any(found.values()):
        found = _count_nodes(below, matcher, range(min(len(first), _SEARCHED)))
    most = max(found.values())
    best, *rivals = [k for k in found if found[k] == most]
    if most < len(below.rows):
        return best
    rivals = [k for k in rivals if is_text(first[k]) and any(below.texts(k) != below.texts(best))]
    if rivals and not key(first[best]):
        raise OptionError(
            f"Both column {best} and column {first[rivals[0]]!r} may hold the ids.",
            *remedy("Pass {}.", Option("id_column")),
        )
    return best


def _count_nodes(table: Table, matcher: Matcher, columns: Iterable[int]) -> dict[int, int]:
    """How many nodes each column names. One that cannot rival an earlier column counts 0."""
    found: dict[int, int] = {}
    for k in columns:
        values = table.parsed(k)
        if values is not None and matcher.most_named_by(values) < max([1, *found.values()]):
            found[k] = 0
        else:
            found[k] = _matches(matcher.rows(table.texts(k))).nodes
    return found


def has_nodes_in_columns(table: Table, matcher: Matcher, column: int) -> bool:
    """Whether the first row names nodes better than `column` does. A tie is an error."""
    first = table.row(0)
    corner = first[0]
    across = _matches(matcher.rows(first if matcher.rows([corner])[0] >= 0 else first[1:]))
    down = _matches(matcher.rows(table.texts(column)[0 if is_number(first[column]) else 1 :]))
    if not (across.nodes or down.nodes):
        raise OptionError(
            f"No row or column holds the graph's ids ({name_nodes(matcher.ids)}); line "
            f"{table.lines[0]} reads {name_nodes(first)}.",
            *advice_by_position(table, len(matcher.ids)),
            *_OTHER_IDS,
        )
    if not (across.nodes and down.nodes):
        return across.nodes > 0
    if key(first[column]) in IDS:
        return False
    if key(corner) in TIMES:
        return True
    n = len(matcher.ids)
    equally_complete = (across.nodes == n) == (down.nodes == n)
    may_be_data = is_number(corner)  # then the first row may name nodes by chance
    if not across.misses and (may_be_data or not down.misses) and equally_complete:
        raise OptionError(
            "Both the first row and a column may hold node ids.",
            *remedy("Pass {} or {}.", Option("nodes_in", "rows"), Option("nodes_in", "columns")),
            *advice_by_position(table, n),
        )
    return across.quality > down.quality


def node_rows(
    table: Table, matcher: Matcher, column: int, ignore_unknown: bool, *, across: bool = True
) -> tuple[Table, Array]:
    """Take the header off, if there is one. Return the graph's row for each row left, or -1.

    `across` says whether the caller could also read a table with nodes in its columns.
    """
    rows = matcher.rows(table.texts(column))
    header = table.dialect.header
    if header is None:
        header = _has_header(table.row(0), column, rows, len(matcher.ids))
    by_position = advice_by_position(table, len(matcher.ids), across=across)
    if header:
        table = table.under_header(or_data=rows[0] >= 0)
        rows = rows[1:]
    check_matches(
        rows, table.texts(column), "Line", table.lines, matcher, ignore_unknown, by_position
    )
    return table, rows


def _has_header(first: list[str], column: int, rows: Array, n_nodes: int) -> bool:
    if is_node_header(first):
        return True
    if rows[0] >= 0:
        return False
    corner = first.pop(column)
    if key(corner) in ("", *IDS) or any(map(is_text, first)):
        return True
    return is_text(corner) and _matches(rows).nodes == n_nodes


def check_matches(
    rows: Array,
    cells: Array,
    unit: str,
    places: Array,
    matcher: Matcher,
    ignore_unknown: bool,
    by_position: Remedy,
) -> None:
    """Refuse ids that the graph lacks, and nodes that come twice.

    `places` number the cells, and `unit` is "Line" or "Column".
    `by_position` is the advice in case the cells are values, which match some ids only by chance.
    """
    unknown = rows < 0
    n = len(matcher.ids)
    counts = np.bincount(rows[~unknown], minlength=1)
    repeats = counts.max() > 1
    if unknown.all() or (unknown.any() and not ignore_unknown):
        k = int(unknown.argmax())
        fractions = any(is_number(cell) and as_integer(cell) is None for cell in cells[unknown])
        measurements = fractions and all(type(node) is int for node in matcher.ids)
        if cells[k] == str(n) and matcher.ids == range(n) and not repeats:
            advice = remedy(
                f"If the graph is a matrix that should count from 1, give it {{}} with 1 to {n}.",
                Option("nodes"),
            )
        elif unknown.all() or repeats or measurements:
            advice = by_position + _OTHER_IDS
        else:
            advice = remedy(
                "Pass {} to leave such ids out, or {} if it is a title.",
                Option("ignore_unknown", True),
                Option("skiprows"),
            )
        raise OptionError(
            f"{unit} {places[k]} names {cells[k]!r}, which is not a node of the graph "
            f"({name_nodes(matcher.ids)}). {unknown.sum():,} of {len(rows):,} ids are unknown.",
            *advice,
        )
    if repeats:
        first, second, *_ = np.flatnonzero(rows == counts.argmax()).tolist()
        raise OptionError(
            f"{unit} {places[first]} and {unit.lower()} {places[second]} both name "
            f"{cells[first]!r}.",
            *remedy(
                "Give each node once, or pass {} if other cells hold the ids.", Option("id_column")
            ),
            *by_position,
        )


def advice_by_position(table: Table, n: int, *, across: bool = True) -> Remedy:
    """How to read a table without its ids, if one of its sides has a cell for each of n nodes."""
    by_position = Option("by_position", True)
    height = len(table.rows)
    first = np.array(table.row(0), object)
    if len(first) != n:
        first = first[~np.isin([key(name) for name in first], ["", *TIMES])]
    in_order = "in the order of the graph's nodes"
    if across and len(first) == n and height > 1 and may_number_sensors(first):
        return remedy(
            f"If line {table.lines[0]} numbers the sensors {in_order}, pass {{}} and {{}}.",
            by_position,
            Option("header", True),
        )
    if (across and len(first) == n) or height in (n, n + 1):
        return remedy(f"If the values are {in_order}, pass {{}}.", by_position)
    return ()


def may_number_sensors(row: Array) -> bool:
    """Whether a row holds distinct whole numbers, which may be a header as well as values."""
    return len(set(row)) == len(row) > 1 and all(map(str.isdigit, row))


class _Matches(NamedTuple):
    """How many nodes some cells name, and how many cells name none or repeat one."""

    nodes: int
    misses: int

    @property
    def quality(self) -> tuple[bool, int]:
        """Higher is better, and to have no misses counts most."""
        return not self.misses, self.nodes - self.misses


def _matches(rows: Array) -> _Matches:
    nodes = int(np.count_nonzero(np.bincount(rows[rows >= 0])))
    return _Matches(nodes, len(rows) - nodes)
