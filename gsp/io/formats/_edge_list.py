"""Tables with one edge in each row: CSV, SNAP, KONECT and Gephi."""

import re

import numpy as np

from gsp._errors import Option, OptionError, remedy
from gsp._typing import Array
from gsp.graphs import arcs, name_nodes
from gsp.io._delimited import blank_lines
from gsp.io._ids import as_integer, number_ids, warn_of_strays, warn_of_twins
from gsp.io._names import ENDS, WEIGHTS, find, find_group, key
from gsp.io._numbers import is_number, is_text
from gsp.io._table import Row, Table
from gsp.io.formats._contents import NOT_WEIGHTS, Contents, Request, Weight, usual_weight

_KONECT = re.compile(r'^"?%\W*(sym|asym|bip)\b', re.MULTILINE)
_TWINS = re.compile(r"(\w{2,})(?:1 \1[2]|a \1b)")
_SPREADSHEET_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"}
_KONECT_REACH = 1000  # the characters of title that may come before its first comment
_MOST_CANDIDATES = 4  # a table with more columns of unknown meaning is hardly an edge list
_SAMPLE = 1000  # the rows that decide what kind of thing a column holds


def names_ends(row: Row) -> bool:
    """Whether a row is the header of an edge list."""
    return bool(find_group(row, ENDS))


def split_konect(text: str) -> tuple[str | None, str]:
    """The kind of graph that a KONECT file declares, if any, and the text from there on."""
    declared = _KONECT.search(text, 0, _KONECT_REACH)
    if not declared:
        return None, text
    return declared[1], blank_lines(text, text.count("\n", 0, declared.start()))


def edge_list(table: Table, konect: str | None, request: Request) -> Contents:
    """Read the edges of a table. `konect` is from `split_konect`."""
    if table.cells.shape[1] < 2:
        raise OptionError(
            f"An edge needs two columns, but line {table.lines[0]} reads {table.cells[0, 0]!r}.",
            *remedy("Pass {} with the character between them.", Option("sep")),
        )
    header = table.dialect.header
    if header is None:
        named = any(choice in list(table.cells[0]) for choice in request.ends if choice)
        header = named or _has_header(table)
    if header:
        table = table.under_header()
        repeats = (table.cells == table.names).all(axis=1)  # in files joined end to end
        table = table.take(~repeats | repeats.all())

    ends = _end_columns(table, request.ends)
    table = _without_disabled(table, ends[0])
    pairs = table.cells[:, ends]
    if (pairs == "").any():
        row, side = np.argwhere(pairs == "")[0]
        raise OptionError(
            f"{table.place(row, ends[side])} is blank, but an edge needs two ends.",
            *remedy(
                "Delete the line, or pass {} for the last ones. Lone nodes go in {}.",
                Option("skipfooter"),
                Option("nodes"),
            ),
        )
    if konect == "bip":  # both sides count from 1
        pairs = np.array(["left ", "right "], object) + pairs
    rows, ids = number_ids(pairs)
    if errors := _SPREADSHEET_ERRORS.intersection(ids):
        raise ValueError(f"An end of an edge is the spreadsheet error {min(errors)}. Mend it.")
    warn_of_twins(ids)
    warn_of_strays(ids)

    column = _weight_column(table, ends, request.weight, konect=bool(konect))
    weights = np.ones(len(rows)) if column is None else _weights(table, column)
    directed = _directed(table, ends) | (konect == "asym")
    if directed.any():
        back = ~directed & (rows[:, 0] != rows[:, 1])
        rows = np.vstack([rows, rows[back, ::-1]])
        weights = np.append(weights, weights[back])
    entries = arcs(rows[:, 0], rows[:, 1], weights, len(ids))
    return Contents(entries, ids, pairs=not directed.any(), weighted=column is not None)


def _has_header(table: Table) -> bool:
    """Whether the first row names the columns. Where it may as well be an edge, ask."""
    first = table.cells[0]
    below = table.cells[1:]
    if names_ends(first) or find_group(first, [("id", "label")]):
        return True
    if any(map(is_number, first)):  # a word among numbered nodes may be a title, as in "Roads 2024"
        numbered = len(below) > 1 and all(map(str.isdigit, below[:_SAMPLE, :2].flat))
        if not (numbered and is_text(first[0])):
            return False
        raise _header_or_edge(table)
    if len(first) == 2 and not len(below):
        return False
    over_numbers = [name for k, name in enumerate(first) if name and _is_numeric(below[:, k])]
    if any((below[:, :2] == cell).any() for cell in first[:2]):
        return find(over_numbers, WEIGHTS) is not None
    if any(map(is_text, over_numbers)):
        return True
    # Twin names, such as gene1 and gene2, unless the nodes are named like that too.
    twins = _TWINS.fullmatch(" ".join(map(key, first[:2])))
    if twins and not any(key(cell).startswith(twins[1]) for cell in below[:_SAMPLE, 0]):
        return True
    raise _header_or_edge(table)


def _header_or_edge(table: Table) -> ValueError:
    return OptionError(
        f"Line {table.lines[0]} ({name_nodes(table.cells[0])}) may be a header or an edge.",
        *remedy("Pass {} or {}.", Option("header", True), Option("header", False)),
    )


def _is_numeric(column: Array) -> bool:
    """Whether most filled cells are numbers, so that a few bad ones are reported, not ignored."""
    filled = column[column != ""][:_SAMPLE]
    return 2 * sum(map(is_number, filled)) > len(filled)


def _end_columns(table: Table, chosen: tuple[str | int, ...]) -> list[int]:
    if chosen:
        ends = [table.column("source", chosen[0]), table.column("target", chosen[1])]
        if ends[0] == ends[1]:
            raise ValueError("source and target must be different columns.")
        return ends
    if ends := find_group(table.names, ENDS):
        return ends
    keys = [key(name) for name in table.names]
    ends = [0, 1]
    if any(keys) and len(keys) > 2:
        ends = [k for k, name in enumerate(keys) if name not in NOT_WEIGHTS - {"node"}]
        ends = [k for k in ends if keys[k] not in WEIGHTS]
    half_named = "source" in keys or "target" in keys
    lists_nodes = keys[:2] == ["id", "label"]
    if half_named or lists_nodes or not _may_be_ends(table, ends):
        raise OptionError(
            f"Cannot tell which columns hold the ends of the edges: {table.describe()}.",
            *remedy(
                "Pass {} and {} with their names or their positions from 0, or {} for a matrix. "
                "A table of nodes goes with its edges, as {}.",
                Option("source"),
                Option("target"),
                Option("format", "adjacency"),
                Option("nodes"),
            ),
        )
    return ends[:2]


def _may_be_ends(table: Table, candidates: list[int]) -> bool:
    """Whether the first two of some columns can be taken for the ends."""
    if not 2 <= len(candidates) <= _MOST_CANDIDATES:
        return False
    tails, heads = table.cells[:, candidates[:2]].T
    if len(candidates) > 2 and set(tails).isdisjoint(heads):
        return False
    return not (_holds_fractions(tails[:_SAMPLE]) or _holds_fractions(heads[:_SAMPLE]))


def _holds_fractions(column: Array) -> bool:
    fractions = (cell for cell in column if is_number(cell) and re.search("[.,]", cell))
    return _is_numeric(column) and any(as_integer(cell) is None for cell in fractions)


def _without_disabled(table: Table, column: int) -> Table:
    """Drop lines such as ``#3 4`` among numbered nodes. Among names, ``#tag`` is a node."""
    cells = table.cells[:, column]
    marked = np.array([cell[:1] in "#%" and cell[1:].isdigit() for cell in cells], bool)
    if marked.any() and not marked.all() and all(map(str.isdigit, cells[~marked])):
        return table.take(~marked)
    return table


def _weight_column(table: Table, ends: list[int], weight: Weight, *, konect: bool) -> int | None:
    if weight != "auto":
        return None if weight is None else table.column("weight", weight)
    others = [k for k in range(len(table.names)) if k not in ends]
    numeric = [k for k in others if _is_numeric(table.cells[:, k])]
    if any(table.names):
        names = [table.names[k] for k in others]
        found = usual_weight(names, [table.names[k] for k in numeric])
        return None if found is None else others[found]
    if not numeric:
        return None
    unix_times = all(re.fullmatch(r"\d{9,}", cell) for cell in table.cells[:_SAMPLE, numeric[0]])
    if not konect and (len(numeric) > 1 or unix_times):
        raise OptionError(
            f"Cannot tell whether column {numeric[0]} holds weights: {table.describe()}.",
            *remedy(
                "Pass {} (counting from 0) or {}, or {} for a matrix.",
                Option("weight", numeric[0]),
                Option("weight", None),
                Option("format", "adjacency"),
            ),
        )
    return numeric[0]


def _weights(table: Table, column: int) -> Array:
    advice = remedy(
        "Mend it, or pass {} with another column, or {} to ignore weights.",
        Option("weight"),
        Option("weight", None),
    )
    weights = table.numbers([column], advice).values[:, 0]
    absent = np.isnan(weights)
    if absent.any():
        raise OptionError(f"{table.place(int(absent.argmax()), column)} has no weight.", *advice)
    return weights


def _directed(table: Table, ends: list[int]) -> Array:
    """The rows that Gephi's Type column marks as arcs."""
    column = find(table.names, ["type"])
    if column is None or column in ends:
        return np.zeros(len(table.cells), bool)
    return np.array([cell.casefold() == "directed" for cell in table.cells[:, column]], bool)
