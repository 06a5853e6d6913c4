"""Pajek networks. NetworkX's reader stops at comments, relations and a second section."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gsp._util.errors import Option, OptionError, remedy
from gsp._util.limits import warn
from gsp._util.typing import Array, Node
from gsp.graphs import Graph
from gsp.io._ids import decode_references
from gsp.io._numbers import is_number, to_numbers
from gsp.io.formats._contents import Contents, Request
from gsp.io.formats._network import distinct_or_text, each_edge
from gsp.io.formats._numbered import Links

# The groups: a spreadsheet's separator, the vertices, and those of the first of two modes.
VERTICES = re.compile(
    r"^[ \t]*\*vertices([,;]?)[ \t]*(\d+)[ \t,;]*(\d*)", re.IGNORECASE | re.MULTILINE
)
_SECTIONS = ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
# NetworkX does not escape quotation marks in a label, so only the place after it shows its end.
_NETWORKX_VERTEX = re.compile(r'(\d+) "(.*?)" ([-+.\de]++) ([-+.\de]++) \w')
_MOST_UNLISTED = 10**6  # each gets its number as a label, which costs what the file did not


class _Record(NamedTuple):
    line: int
    tokens: list[str]


def read_pajek(text: str, request: Request) -> Contents:
    """Read every relation of a network as one graph, in which parallel edges add."""
    request.check_no_weight("pajek")
    declared = VERTICES.search(text)
    if not declared:
        advice = remedy("For an edge list, pass {}.", Option("format", "edges"))
        if "*" in text:
            advice = remedy("Put one, with the number of vertices, above the first section.")
        raise OptionError("There is no *Vertices line.", *advice)
    links = Links(int(declared[2]))
    (_, vertices), *sections = _sections(text, declared.start(), declared[1])
    for name, records in sections:
        if name == "*matrix":
            _add_matrix(links, records, int(declared[3] or 0))
        else:
            _add_lines(links, records, name)
    by_row = {links.row(record.tokens[0], record.line): record for record in vertices}
    decimal = request.dialect.decimal
    n = links.n_nodes
    return Contents(links.entries(decimal), _ids(by_row, n), _coords(by_row, n, decimal))


def _sections(text: str, start: int, sep: str) -> list[tuple[str, list[_Record]]]:
    """The name and the lines of each section, from *Vertices on."""
    token = re.compile(rf'"([^"]*)"|([^\s{sep}]+)')
    sections: list[tuple[str, list[_Record]]] = []
    for line, content in enumerate(text[start:].split("\n"), text.count("\n", 0, start) + 1):
        tokens = [quoted or bare for quoted, bare in token.findall(content)]
        if not tokens or tokens[0].startswith("%"):
            continue
        if not sections or tokens[0].lower() in _SECTIONS:
            sections.append((tokens[0].lower(), []))
        elif tokens[0].startswith("*"):
            raise ValueError(
                f"Line {line} starts {tokens[0]}, which is not part of the network. "
                "Save the network alone, as a .net file."
            )
        else:
            vertex = _NETWORKX_VERTEX.match(content) if len(sections) == 1 else None
            sections[-1][1].append(_Record(line, list(vertex.groups()) if vertex else tokens))
    return sections


def _add_lines(links: Links, records: list[_Record], section: str) -> None:
    directed = section.startswith("*arcs")
    for line, tokens in records:
        if tokens[0].endswith(":"):  # the number of a relation
            tokens = tokens[1:]
        if section.endswith("list"):
            for head in tokens[1:]:
                links.add(tokens[0], head, "1", line, directed=directed)
        elif len(tokens) < 2:
            raise ValueError(f"Line {line} must hold two vertex numbers, separated by blanks.")
        else:
            tail, head, *rest = tokens
            styled = len(rest) > 1 and rest[0].isalpha()  # as in "c Red"
            links.add(tail, head, rest[0] if rest and not styled else "1", line, directed=directed)


def _add_matrix(links: Links, records: list[_Record], first_mode: int) -> None:
    """A matrix of two modes has the first in its rows and the second in its columns."""
    n = links.n_nodes
    if not records:
        return
    two_mode = 0 < first_mode < n and len(records[0].tokens) != n
    offset = first_mode if two_mode else 0
    height = first_mode if two_mode else n
    for row, (line, tokens) in enumerate(records, 1):
        if len(tokens) != n - offset:
            raise ValueError(f"Line {line} has {len(tokens)} entries, but must have {n - offset}.")
        for column, weight in enumerate(tokens, offset + 1):
            if weight != "0":
                links.add(str(row), str(column), weight, line, directed=not two_mode)
    if len(records) != height:
        raise ValueError(f"The *Matrix has {len(records)} rows, but must have {height}.")


def _ids(vertices: dict[int, _Record], n: int) -> Sequence[Node]:
    """The labels if they are distinct, and otherwise the numbers."""
    numbers = range(1, n + 1)
    labels = {row: tokens[1] for row, (_, tokens) in vertices.items() if len(tokens) > 1}
    if not labels:
        return numbers
    if n - len(vertices) > _MOST_UNLISTED:
        warn(
            f"Only {len(labels):,} of {n:,} vertices have labels, so the ids are their numbers.",
            UserWarning,
        )
        return numbers
    names = [decode_references(labels.get(row, str(row + 1))) for row in range(n)]
    return distinct_or_text(names) if len(set(names)) == n else numbers


def _coords(vertices: dict[int, _Record], n: int, decimal: str | None) -> Array | None:
    """The x and y of the vertices, if all have them and they are not a placeholder."""
    if len(vertices) < n:
        return None
    places = [tuple(vertices[row].tokens[2:4]) for row in range(n)]
    if len(set(places)) < 2 or not all(len(xy) == 2 and all(map(is_number, xy)) for xy in places):
        return None
    return to_numbers(
        np.array(places, object),
        lambda k: f"Line {vertices[k // 2].line}",
        decimal=decimal,
        advice=remedy("Mend it."),
    ).values


def write_pajek(graph: Graph) -> bytes:
    """Ids are the labels. What would end one early is a character reference, as igraph has it."""
    planar = graph.coords is not None and graph.coords.shape[1] == 2
    places = np.asarray(graph.coords).tolist() if planar else [[]] * graph.n_nodes
    lines = [f"*Vertices {graph.n_nodes}"]
    for number, (node, place) in enumerate(zip(graph.nodes, places, strict=True), 1):
        label = re.sub(r'["\\\n\r]|&(?=#)', lambda mark: f"&#{ord(mark[0])};", str(node))
        lines.append(" ".join([f'{number} "{label}"', *map(repr, place)]))
    lines.append("*Edges")
    lines += [f"{i + 1} {j + 1} {weight!r}" for i, j, weight in each_edge(graph)]
    return "".join(f"{line}\n" for line in lines).encode()
