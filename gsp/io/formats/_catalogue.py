"""Which formats there are, and how a file shows its own."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gsp._util.errors import Option, OptionError, remedy
from gsp.graphs import Graph
from gsp.io._delimited import read_table
from gsp.io._source import decode
from gsp.io.formats import _arrays, _gml, _matrix_market, _neighbour_lists, _numbered, _pajek, _xml
from gsp.io.formats._adjacency_table import adjacency_table, is_adjacency, write_adjacency
from gsp.io.formats._contents import Contents, Request
from gsp.io.formats._edge_list import edge_list, names_ends, split_konect, write_edges

_BINARY = {"npz": _arrays.read_npz, "mat": _arrays.read_mat}
_TEXT = {
    "mtx": _matrix_market.read_mtx,
    "pajek": _pajek.read_pajek,
    "graphml": _xml.read_graphml,
    "gexf": _xml.read_gexf,
    "gml": _gml.read_gml,
    "networkx": _neighbour_lists.read_networkx,
    "adjlist": _neighbour_lists.read_adjlist,
    "sif": _neighbour_lists.read_sif,
    "lgl": _neighbour_lists.read_lgl,
    "leda": _numbered.read_leda,
    "dimacs": _numbered.read_dimacs,
    "graph6": _numbered.read_graph6,
    "hb": _matrix_market.read_harwell_boeing,
}
FORMATS = ("edges", "adjacency", *_TEXT, *_BINARY)

# The first that is found decides. XML and GML come early, since their text can hold anything.
_SIGNATURES = [
    ("graphml", re.compile(r"\A\s*+(?:<\?xml[^>]*+>\s*+)?<graphml\b")),
    ("gexf", re.compile(r"\A\s*+(?:<\?xml[^>]*+>\s*+)?<gexf\b")),
    ("gml", re.compile(r"\A(?:(?:Creator|Version)\b.*+\n)*+graph\s*\[")),
    ("mtx", _matrix_market.BANNER),
    ("pajek", _pajek.VERTICES),
    ("graphml", re.compile(r"<graphml\b")),
    ("gexf", re.compile(r"<gexf\b")),
    ("gml", _gml.GML_START),
    ("adjlist", _neighbour_lists.NETWORKX_STAMP),
    ("leda", _numbered.LEDA_START),
    ("dimacs", _numbered.DIMACS_START),
    ("graph6", _numbered.GRAPH6_START),
    ("hb", _matrix_market.HARWELL_BOEING),
    ("networkx", _neighbour_lists.NETWORKX_EDGE),
]
_FOREIGN = {
    "Graphviz's DOT": re.compile(
        r"\A(?:/\*.*+\n)?\s*+(?:strict )?(?:di)?graph\b[^\n{]*+\{(?!['}])"
    ),
    "JSON": re.compile(r'\A\s*+(?:\[\s*+)?\{\s*+"'),
}
_REACH = 2**16  # the characters in which a format may announce itself
_SUFFIXES = {
    **{f".{name}": name for name in ("mtx", "graphml", "gexf", "gml", "npz", "mat")},
    **{f".{name}": name for name in ("adjlist", "sif", "lgl", "graph6")},
    ".npy": "npz",
    ".g6": "graph6",
    ".s6": "graph6",
}

_WRITERS: dict[str, Callable[[Graph], bytes]] = {
    "mtx": _matrix_market.write_mtx,
    "pajek": _pajek.write_pajek,
    "graphml": _xml.write_graphml,
    "gexf": _xml.write_gexf,
    "gml": _gml.write_gml,
    "npz": _arrays.write_npz,
    "mat": _arrays.write_mat,
}
WRITABLE = ("edges", "adjacency", *_WRITERS)
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " ", ".edges": " ", ".edgelist": " "}
_WRITTEN_SUFFIXES = {
    **dict.fromkeys(_SEPARATORS, "edges"),
    **{f".{name}": name for name in _WRITERS},
    ".net": "pajek",
}


def parse(data: bytes, request: Request) -> Contents:
    """Read a file in the format that is asked for, or that its contents or its suffix show."""
    format = request.format or _SUFFIXES.get(request.suffix)
    text = "" if format in _BINARY else decode(data, request.encoding)
    format = request.format or _announced(text[:_REACH]) or format
    if request.id_attribute is not None and format not in ("graphml", "gexf", "gml"):
        raise ValueError("Only GraphML, GEXF and GML have attributes to choose the ids from.")
    if format in _BINARY:
        return _BINARY[format](data, request)
    if format in _TEXT:
        return _TEXT[format](text, request)

    konect, text = split_konect(text)
    if not konect and format != "adjacency":
        request = _without_sizes(text, request)
    table = read_table(text, request.dialect, names_ends)
    if format == "adjacency" or (not (format or request.ends or konect) and is_adjacency(table)):
        request.check_no_weight("adjacency")
        return adjacency_table(table)
    return edge_list(table, konect, request)


def _announced(start: str) -> str | None:
    for name, signature in _FOREIGN.items():
        if signature.match(start):
            raise ValueError(
                f"This is {name}, which is not supported. "
                "Load it with NetworkX, and call gsp.Graph.from_networkx."
            )
    return next((name for name, signature in _SIGNATURES if signature.search(start)), None)


def _without_sizes(text: str, request: Request) -> Request:
    """Skip Matrix Market's sizes above a list of edges, or ask if they may be a self-loop."""
    dialect = request.dialect
    if dialect.skiprows is not None or dialect.header is not None:
        return request
    line = _matrix_market.line_of_sizes(text)
    if line is None:
        return request
    if request.suffix != ".mtx" and not _matrix_market.BANNER.search(text, 0, _REACH):
        choices = Option("skiprows", line), Option("header", False)
        raise OptionError(
            f"Line {line} may be a self-loop, or the sizes of a Matrix Market file.",
            *remedy("Pass {} to leave it out, or {} to read it as an edge.", *choices),
        )
    return replace(request, dialect=replace(dialect, skiprows=line))


def writer(format: str | None, suffix: str) -> tuple[str, Callable[[Graph], bytes]]:
    """The format that is asked for or that a suffix names, and the function that writes it."""
    format = format or _WRITTEN_SUFFIXES.get(suffix)
    if format is None:
        raise OptionError(
            f"The suffix {suffix!r} names no format that gsp writes.",
            *remedy(f"Use one of {' '.join(_WRITTEN_SUFFIXES)}, or pass {{}}.", Option("format")),
        )
    if format in _WRITERS:
        return format, _WRITERS[format]
    write = write_edges if format == "edges" else write_adjacency
    return format, partial(write, sep=_SEPARATORS.get(suffix, ","))
