"""Pajek networks. NetworkX's reader stops at comments, relations and a second section."""

import re
from collections.abc import Iterator

import numpy as np

from gsp._errors import Option, OptionError, remedy
from gsp._typing import Array, Node
from gsp.graphs import arcs
from gsp.io._ids import typed_ids
from gsp.io._numbers import is_number, to_numbers
from gsp.io.formats._contents import Contents, check_declared

VERTICES = re.compile(r"^[ \t]*\*vertices([,;]?)[ \t]*(\d+)", re.IGNORECASE | re.MULTILINE)
_SECTIONS = ("*vertices", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")


def pajek(text: str, decimal: str | None) -> Contents:
    """Read every relation of a network as one graph, in which parallel edges add."""
    if not (declared := VERTICES.search(text)):
        raise OptionError(
            "There is no *Vertices line.",
            *remedy("For an edge list, pass {}.", Option("format", "edges")),
        )
    check_declared(n := int(declared[2]))
    labels, places = [str(k) for k in range(1, n + 1)], {}
    links: list[tuple[int, int, str, int]] = []
    for line, section, row, tokens in _records(text, declared.start(), declared[1]):
        if section == "*vertices":
            vertex = _vertex(tokens[0], n, line)
            labels[vertex] = tokens[1] if len(tokens) > 1 else labels[vertex]
            if len(tokens) > 3 and all(map(is_number, tokens[2:4])):
                places[vertex] = [*tokens[2:4], line]
            continue
        for *ends, weight in _links(section, row, tokens, n, line):
            tail, head = (_vertex(end, n, line) for end in ends)
            links.append((tail, head, weight, line))
            if section.startswith("*edges") and tail != head:
                links.append((head, tail, weight, line))

    table = np.array(links, object).reshape(-1, 4)
    weights = _numbers(table[:, 2:], decimal)[:, 0]
    entries = arcs(table[:, 0].astype(np.intp), table[:, 1].astype(np.intp), weights, n)
    coords = None
    if len(places) == n and len({tuple(place[:2]) for place in places.values()}) > 1:
        coords = _numbers(np.array([places[k] for k in range(n)], object), decimal)
    ids: list[Node] = typed_ids(labels)
    return Contents(entries, ids if len(set(ids)) == n else range(1, n + 1), coords)


def _records(text: str, start: int, sep: str) -> Iterator[tuple[int, str, int, list[str]]]:
    """Each line of data: its number, its section, its place there from 1, and its tokens."""
    token, section, row = re.compile(rf'"([^"]*)"|([^\s{sep}]+)'), "", 0
    for line, content in enumerate(text[start:].split("\n"), text.count("\n", 0, start) + 1):
        tokens = [quoted or bare for quoted, bare in token.findall(content)]
        if not tokens or tokens[0].startswith("%"):
            continue
        if not tokens[0].startswith("*"):
            yield line, section, (row := row + 1), tokens
        elif tokens[0].lower() in _SECTIONS[bool(section) :]:
            section, row = tokens[0].lower(), 0
        else:
            raise ValueError(
                f"Line {line} starts {tokens[0]}, which is not part of the network. "
                "Save the network alone, as a .net file."
            )


def _links(section: str, row: int, tokens: list[str], n: int, line: int) -> list[list[str]]:
    """The tail, head and weight of each link on a line."""
    if section == "*matrix":
        if len(tokens) != n:
            raise ValueError(f"Line {line} has {len(tokens)} entries, but there are {n} vertices.")
        return [[str(row), str(k), cell] for k, cell in enumerate(tokens, 1) if cell != "0"]
    if tokens[0].endswith(":"):  # the number of a relation
        tokens = tokens[1:]
    if section.endswith("list"):
        return [[tokens[0], head, "1"] for head in tokens[1:]]
    if len(tokens) < 2:
        raise ValueError(f"Line {line} must hold two vertex numbers, separated by blanks.")
    weighted = len(tokens) > 2 and not (tokens[2].isalpha() and len(tokens) > 3)  # as in "c Red"
    return [[*tokens[:2], tokens[2] if weighted else "1"]]


def _vertex(token: str, n: int, line: int) -> int:
    if not (token.isdecimal() and 1 <= int(token) <= n):
        raise ValueError(f"Line {line} names vertex {token!r}, but they are numbered 1 to {n}.")
    return int(token) - 1


def _numbers(rows: Array, decimal: str | None) -> Array:
    """Convert rows of text that end in their line number."""
    width = rows.shape[1] - 1
    return to_numbers(
        rows[:, :width],
        lambda k: f"Line {rows[k // width, -1]}",
        decimal=decimal,
        advice=remedy("Mend it."),
    ).values
