"""Which formats there are, and how a file shows its own."""

import re

from gsp.io._delimited import read_table
from gsp.io._source import decode
from gsp.io.formats._adjacency_table import adjacency_table, is_adjacency
from gsp.io.formats._arrays import BANNER, array_file, matrix_market
from gsp.io.formats._contents import Contents, Request
from gsp.io.formats._edge_list import edge_list, names_ends, split_konect
from gsp.io.formats._networkx import GML_START, networkx_file
from gsp.io.formats._pajek import VERTICES, pajek

_SIGNATURES = {
    "mtx": BANNER,
    "pajek": VERTICES,
    "graphml": re.compile(r"<graphml\b"),
    "gexf": re.compile(r"<gexf\b"),
    "gml": GML_START,
    "networkx": re.compile(r"\A\s*\S+ \S+ \{.*\}$", re.MULTILINE),
}
_SUFFIXES = {".npz": "npz", ".npy": "npz", ".mat": "mat"} | {
    f".{name}": name for name in ("mtx", "graphml", "gexf", "gml")
}
_REACH = 2**16  # the characters in which a format may announce itself
FORMATS = ("edges", "adjacency", *_SIGNATURES, "npz", "mat")


def parse(data: bytes, suffix: str, request: Request) -> Contents:
    """Read a file in the format that is asked for, or that its contents or its suffix show."""
    format = request.format or _SUFFIXES.get(suffix)
    if format in ("npz", "mat"):
        request.check_no_weight(format)
        return array_file(data, format, request.variable, list(request.ends))
    text = decode(data, request.encoding)
    announced = (name for name, mark in _SIGNATURES.items() if mark.search(text, 0, _REACH))
    format = request.format or next(announced, format)
    if format == "mtx":
        request.check_no_weight(format)
        return matrix_market(text)
    if format == "pajek":
        request.check_no_weight(format)
        return pajek(text, request.dialect.decimal)
    if format in _SIGNATURES:
        return networkx_file(text, format, request.weight, request.dialect.decimal)

    konect, text = split_konect(text)
    table = read_table(text, request.dialect, names_ends)
    if format == "adjacency" or (not (format or request.ends or konect) and is_adjacency(table)):
        request.check_no_weight("adjacency")
        return adjacency_table(table)
    return edge_list(table, konect, request)
