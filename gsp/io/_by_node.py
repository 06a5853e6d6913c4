"""Find the nodes of a table, in its rows or in its columns, and match them to a graph."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gsp._util.errors import OptionError
from gsp._util.limits import warn
from gsp._util.typing import Array, Node
from gsp.graphs import name_nodes
from gsp.io._numbers import is_number, is_text
from gsp.io._spelling import IDS, TIMES, Matcher, find, is_fraction, key
from gsp.io._table import Row, Table, position

_SEARCHED = 10  # the first columns, in which ids are looked for whatever their names
_QUANTITY = re.compile(r"[<>~$€£]? ?[-+−]?[.,]?\d[\d.,]*+\D*")  # such as 21.5 °C, but not a date
_ROWS_OR_COLUMNS = "Pass `nodes_in='rows'` or `nodes_in='columns'`."
_BY_POSITION = (
    "If the table has no ids and follows the order of the graph's nodes, pass `by_position=True`, "
    "and `header=True` if its first row numbers them."
)
_OTHER_IDS = (
    "If the graph should have the table's ids, read it with `nodes=` or `id_attribute=`. "
    "Check also `sep=` and `skiprows=`."
)


class Nodes(NamedTuple):
    """The nodes of a table, each of which has a row of it or a column."""

    table: Table  # under its header, and without the rows of ids that the graph lacks
    graph_rows: Array  # the graph's row for each node
    columns: list[int]  # the column of each node, or none if they are in rows
    others: list[int]  # the other columns, without the ids and any unnamed row numbers


def listed(choice: Any) -> list[Any]:
    """An option that takes one value or several, as a list."""
    return list(choice) if np.iterable(choice) and not isinstance(choice, str) else [choice]


def is_node_header(row: Row) -> bool:
    """Whether a row is a header that has an id column and at least one other."""
    return sum(map(bool, row)) > 1 and not any(map(is_number, row)) and find(row, IDS) is not None


def holds_words(table: Table, column: int, gaps: Sequence[str]) -> bool:
    """Whether a column holds words or dates, and nothing that may be a measurement."""
    for part in (table.sample, table):
        cells = set(part.texts(column))
        if any(is_number(cell) or _QUANTITY.fullmatch(cell) for cell in cells):
            return False
    return any(is_text(cell) and cell not in gaps for cell in cells)


def nodes_by_id(
    table: Table,
    ids: Sequence[Node],
    nodes_in: str | None,
    id_column: str | int | None,
    ignore_unknown: bool,
    gaps: Sequence[str] = (),
) -> Nodes:
    """Find the ids in a column or in the header."""
    matcher = Matcher(ids)
    first = table.row(0)
    if nodes_in != "columns":
        column, rows = _id_column(table, matcher, id_column)
        is_decided = nodes_in or id_column is not None
        if is_decided or not _are_in_header(first, column, rows, matcher):
            header = table.dialect.header
            if header or (header is None and _has_header(first, column, rows, len(ids))):
                table, rows = table.under_header(or_data=rows[0] >= 0), rows[1:]
            _check_matches(table, column, rows, ids, ignore_unknown)
            has_row_numbers = any(table.names) and not key(table.names[0])  # as pandas and R write
            others = [k for k in range(has_row_numbers, table.width) if k != column]
            return Nodes(table.take(rows >= 0), rows[rows >= 0], [], others)

    table = table.under_header()
    rows = matcher.rows(first)
    others = _label_columns(table, rows, len(ids), gaps)
    named = np.delete(np.arange(table.width), others)
    if not len(named):
        raise ValueError(f"The header names no node of the graph: {table.describe()}.")
    _check_matches(table, named, rows[named], ids, ignore_unknown)
    return Nodes(table, rows[rows >= 0], np.flatnonzero(rows >= 0).tolist(), others)


def _id_column(table: Table, matcher: Matcher, choice: str | int | None) -> tuple[int, Array]:
    """The column of the ids, and the graph's row for each of its cells, or -1.

    It is the chosen one, or the one that names the most nodes. A name like "id" counts for more.
    """
    if choice is not None:
        is_position = position(table.names, choice) is not None and choice != ""
        column = (table if is_position else table.under_header()).column("id_column", choice)
        return column, matcher.rows(table.texts(column))

    def matched(columns: Iterable[int]) -> dict[int, Array]:
        return {k: matcher.rows(table.texts(k)) for k in columns}

    def holds_measurements(column: int) -> bool:
        cells = table.sample.texts(column)[1:]
        return any(map(is_fraction, cells)) and not _count_nodes(matcher.rows(cells))

    first = table.row(0)
    body = slice(1 if len(table) > 1 else 0, None)
    found = matched(k for k, name in enumerate(first) if key(name) in set(IDS) - {"label"})
    if all((rows[body] < 0).all() for rows in found.values()):
        searched = range(min(table.width, _SEARCHED))
        found = matched(k for k in searched if k == 0 or not holds_measurements(k))
    counts = {k: _count_nodes(rows[body]) for k, rows in found.items()}
    best = max(counts, key=counts.__getitem__)
    if counts[best] == len(found[best][body]) and not key(first[best]):
        for k in found:
            differs = (found[k][body] != found[best][body]).any()
            if counts[k] == counts[best] and differs and is_text(first[k]):
                raise OptionError(
                    f"Both column {best} and column {first[k]!r} may hold the ids.",
                    "Pass `id_column=`.",
                )
    return best, found[best]


def _count_nodes(rows: Array) -> int:
    return int(np.count_nonzero(np.bincount(rows[rows >= 0])))


def _are_in_header(first: Row, column: int, down: Array, matcher: Matcher) -> bool:
    """Whether the first row names nodes better than a column does. A tie is an error."""
    across = matcher.rows(first)
    across = across if across[0] >= 0 else across[1:]
    down = down if is_number(first[column]) else down[1:]
    n_across, n_down = _count_nodes(across), _count_nodes(down)
    if not (n_across or n_down):
        raise OptionError(
            f"No row or column holds the graph's ids ({name_nodes(matcher.ids)}); the first row "
            f"reads {name_nodes(first)}.",
            f"{_BY_POSITION} {_OTHER_IDS}",
        )
    if not (n_across and n_down):
        return n_across > 0
    if key(first[column]) in IDS:
        return False
    if key(first[0]) in TIMES:
        return True
    # A miss is a cell that names no node, or repeats one.
    misses_across, misses_down = len(across) - n_across, len(down) - n_down
    equally_complete = (n_across == len(matcher.ids)) == (n_down == len(matcher.ids))
    may_be_data = is_number(first[0])  # then the first row may name nodes by chance
    if not misses_across and (may_be_data or not misses_down) and equally_complete:
        raise OptionError(
            "Both the first row and a column may hold node ids.",
            f"{_ROWS_OR_COLUMNS} {_BY_POSITION}",
        )
    return (not misses_across, n_across - misses_across) > (not misses_down, n_down - misses_down)


def _has_header(first: Row, column: int, rows: Array, n_nodes: int) -> bool:
    if is_node_header(first):
        return True
    if rows[0] >= 0:
        return False
    corner, others = first[column], [*first[:column], *first[column + 1 :]]
    if key(corner) in ("", *IDS) or any(map(is_text, others)):
        return True
    return is_text(corner) and _count_nodes(rows) == n_nodes


def _label_columns(table: Table, rows: Array, n_nodes: int, gaps: Sequence[str]) -> list[int]:
    """The columns that name no node but label each row, for example with its time."""
    is_complete = _count_nodes(rows) == n_nodes
    return [
        k
        for k in np.flatnonzero(rows < 0).tolist()
        if (any(table.names) and key(table.names[k]) in ("", *TIMES))
        or holds_words(table, k, gaps)
        or (k == 0 and is_complete and is_text(table.names[k]))
    ]


def _check_matches(
    table: Table, where: int | Array, rows: Array, ids: Sequence[Node], ignore_unknown: bool
) -> None:
    """Refuse ids that the graph lacks, and nodes that come twice.

    `where` is the column of the ids, or the columns that they name.
    """
    unknown = rows < 0
    counts = np.bincount(rows[~unknown], minlength=1)
    repeats = counts.max() > 1
    are_unknown = unknown.all() or (unknown.any() and not ignore_unknown)
    if not (are_unknown or repeats):
        return
    if isinstance(where, int):
        unit, places, cells = "Line", table.lines, table.texts(where)
    else:
        unit, places, cells = "Column", where, np.array(table.names, object)[where]
    if are_unknown:
        k, n = unknown.argmax(), len(ids)
        if cells[k] == str(n) and ids == range(n) and not repeats:
            advice = f"If the graph should count from 1, give it `nodes=` with 1 to {n}."
        elif unknown.all() or repeats or any(map(is_fraction, cells[unknown])):
            advice = f"{_BY_POSITION} {_OTHER_IDS}"
        else:
            advice = "Pass `ignore_unknown=True` to leave such ids out, or `skiprows=` for a title."
        raise OptionError(
            f"{unit} {places[k]} names {cells[k]!r}, which is not a node of the graph "
            f"({name_nodes(ids)}). {unknown.sum():,} of {len(rows):,} ids are unknown.",
            advice,
        )
    first, second, *_ = np.flatnonzero(rows == counts.argmax())
    raise OptionError(
        f"{unit} {places[first]} and {unit.lower()} {places[second]} both name {cells[first]!r}.",
        f"Give each node once, or pass `id_column=` if other cells hold the ids. {_BY_POSITION}",
    )


def nodes_by_position(
    table: Table, ids: Sequence[Node], nodes_in: str | None, gaps: Sequence[str]
) -> Nodes:
    """For a table without ids, find whether its rows or its columns match the number of nodes."""
    n, width = len(ids), table.width
    first = table.row(0)
    header = table.dialect.header
    if header is None:
        header = any(map(is_text, set(first) - set(gaps)))
        may_number_sensors = len(set(first)) == width == n > 1 and all(map(str.isdigit, first))
        if may_number_sensors:
            raise OptionError(
                f"Line {table.lines[0]} may hold values or the numbers of sensors.",
                "Pass `header=False` or `header=True`.",
            )
    table = table.under_header(or_data=True) if header else table
    labels = [] if width == n else _label_columns(table, np.full(width, -1), n, gaps)
    down = len(table) == n and nodes_in != "columns"
    across = width - len(labels) == n and nodes_in != "rows" and not (down and labels)
    if down == across:
        advice = _ROWS_OR_COLUMNS if down else "Give it one row or one column for each node."
        if len(table) == (n - 1 if header else n + 1):
            doubt = "data" if header else "a header"
            advice = f"If its first line is {doubt}, pass `header={not header}`."
        raise OptionError(
            f"The table has {len(table):,} rows of {width:,} values, for a graph of {n:,} nodes.",
            advice,
        )
    if down:
        if key(table.names[0]) in IDS or any(map(is_text, table.sample.texts(0))):
            _warn_of_other_order(table.texts(0), ids)
        return Nodes(table, np.arange(n), [], list(range(width)))
    columns = np.delete(np.arange(width), labels).tolist()
    _warn_of_other_order([table.names[k] for k in columns], ids)
    return Nodes(table, np.arange(n), columns, labels)


def _warn_of_other_order(cells: Iterable[str], ids: Sequence[Node]) -> None:
    rows = Matcher(ids).rows(cells)
    if _count_nodes(rows) == len(ids) and (np.diff(rows) < 0).any():
        warn(
            "The table holds the graph's ids in another order, but is read by position as asked.",
            UserWarning,
        )
