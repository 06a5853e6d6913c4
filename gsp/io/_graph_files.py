"""Read and write a graph in any of the formats, and tell which one a file has."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from gsp._util.checks import check_choice
from gsp._util.errors import OptionError
from gsp._util.files import replacing
from gsp._util.limits import warn
from gsp._util.typing import Array, Node
from gsp.graphs import Graph, Symmetrize, arcs, check_graph, distinct_ids, name_nodes
from gsp.io import _edge_lists, _gml, _matrix_files, _neighbour_lists, _numbered, _xml
from gsp.io._adjacency_tables import is_adjacency, read_adjacency, write_adjacency
from gsp.io._contents import Contents, Request, Weight
from gsp.io._read_table import as_text, split_table
from gsp.io._source import FilePath, blaming, packed, read_bytes, suffix
from gsp.io._spelling import (
    IDS,
    Matcher,
    find,
    find_axes,
    protect,
    typed_ids,
    warn_of_similar_ids,
    warn_of_stray_ids,
)
from gsp.io._table import Dialect
from gsp.io._workbooks import WORKBOOKS

_XML = ("graphml", "gexf")
_BINARY = {"npz": _matrix_files.read_npz, "mat": _matrix_files.read_mat}
_TEXT = {
    "mtx": _matrix_files.read_mtx,
    "pajek": _numbered.read_pajek,
    "gml": _gml.read_gml,
    "networkx": _neighbour_lists.read_networkx,
    "adjlist": _neighbour_lists.read_adjlist,
    "sif": _neighbour_lists.read_sif,
    "lgl": _neighbour_lists.read_lgl,
    "leda": _numbered.read_leda,
    "dimacs": _numbered.read_dimacs,
    "graph6": _numbered.read_graph6,
    "hb": _matrix_files.read_harwell_boeing,
}
FORMATS = ("edges", "adjacency", *_XML, *_TEXT, *_BINARY)

# The first that matches decides. XML and GML come early, since their text can hold anything.
_XML_START = re.compile(r"\A[\s\ufeff\ufffd]*+<(?:[?!]|(?:[\w.-]+:)?(?:graphml|gexf)\b)")
_SIGNATURES = [
    ("gml", re.compile(r"\A(?:(?:Creator|Version)\b.*+\n)*+graph\s*\[")),
    ("mtx", _matrix_files.BANNER),
    ("pajek", _numbered.PAJEK_START),
    ("gml", _gml.GML_START),
    ("adjlist", _neighbour_lists.NETWORKX_BANNER),
    ("leda", _numbered.LEDA_START),
    ("dimacs", _numbered.DIMACS_START),
    ("graph6", _numbered.GRAPH6_START),
    ("hb", _matrix_files.HARWELL_BOEING),
    ("networkx", _neighbour_lists.NETWORKX_EDGE),
]
_UNSUPPORTED = {
    "Graphviz's DOT": re.compile(
        r"\A(?:/\*.*+\n)?\s*+(?:strict )?(?:di)?graph\b[^\n{]*+\{(?!['}])"
    ),
    "JSON": re.compile(r'\A\s*+(?:\[\s*+)?\{\s*+"'),
}
_SIGNATURE_RANGE = 2**16  # the first characters, which are searched for a format's signature
_SUFFIXES = {
    **{f".{name}": name for name in ("mtx", "graphml", "gexf", "gml", "npz", "mat")},
    **{f".{name}": name for name in ("adjlist", "sif", "lgl", "graph6")},
    ".npy": "npz",
    ".g6": "graph6",
    ".s6": "graph6",
}

_WRITERS: dict[str, Callable[[Graph], bytes]] = {
    "mtx": _matrix_files.write_mtx,
    "pajek": _numbered.write_pajek,
    "graphml": _xml.write_graphml,
    "gexf": _xml.write_gexf,
    "gml": _gml.write_gml,
    "npz": _matrix_files.write_npz,
    "mat": _matrix_files.write_mat,
}
_TABLE_WRITERS = {"edges": _edge_lists.write_edges, "adjacency": write_adjacency}
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " ", ".edges": " ", ".edgelist": " "}
_WRITTEN_SUFFIXES = {
    **dict.fromkeys(_SEPARATORS, "edges"),
    **{f".{name}": name for name in _WRITERS},
    ".net": "pajek",
}
# Characters that an id cannot have in a text format.
_UNWRITABLE = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def read_graph(
    path: FilePath,
    *,
    format: str | None = None,
    weight: Weight = "auto",
    symmetrize: Symmetrize = None,
    nodes: FilePath | Iterable[Node] | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    variable: str | None = None,
    id_attribute: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skiprows: int | None = None,
    skipfooter: int | None = None,
    encoding: str = "utf-8",
) -> Graph:
    r"""Read a graph from a file.

    Most files need no option. Where a file can be read in two ways, the error names the option
    that decides. Ids become integers if all are plain integers, and otherwise stay text, as
    ``007`` does. Integer ids from a list of edges are sorted. The rows of a matrix without labels
    are the nodes 0 … n-1.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed as ``.gz``, ``.bz2`` or ``.xz``. A table may also be
        ``.xlsx`` or ``.parquet``.
    format : str, optional
        ``"edges"`` (CSV, SNAP, KONECT, Gephi), ``"adjacency"`` (a table), ``"mtx"``, ``"pajek"``,
        ``"graphml"``, ``"gexf"``, ``"gml"``, ``"networkx"`` (from ``write_edgelist``),
        ``"adjlist"``, ``"sif"``, ``"lgl"``, ``"leda"``, ``"dimacs"``, ``"graph6"``, ``"hb"``,
        ``"npz"`` or ``"mat"``. By default it is detected from the contents and the extension.
    weight : str, int or None
        The column or edge attribute that holds the weights. By default the one with a name like
        "weight", or the third column if there is no header. None gives every edge weight 1.
    symmetrize : {None, "max", "mean"}
        As for `Graph`. A directed graph needs it.
    nodes : path or iterable of ids, optional
        All the nodes in row order, including those without edges. They name the rows of a matrix
        without labels. A file is a table with an id column, and perhaps x and y for the coords.
    source, target : str or int, optional
        The columns that hold the ends of the edges, by name or by position from 0.
    variable : str, optional
        The array to read from a NumPy or MATLAB file that holds several.
    id_attribute : str, optional
        The attribute that names the nodes of GraphML, GEXF or GML, such as ``"label"``, or
        ``"id"`` for the file's own ids.
    sep : str, optional
        The character between cells, or ``" "`` for runs of blanks.
    decimal : {None, ".", ","}
        The decimal mark.
    header : bool, optional
        Whether the first row of the table names its columns.
    skiprows, skipfooter : int, optional
        The number of lines to ignore at the top and at the bottom.
    encoding : str
        The encoding of text.

    Returns
    -------
    Graph

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "roads.csv")
    >>> _ = path.write_text("From;To;Weight\nOslo;Bergen;1,5\nBergen;007;2\n")
    >>> graph = gsp.read_graph(path)
    >>> graph.nodes, graph.degrees
    (('Oslo', 'Bergen', '007'), array([1.5, 3.5, 2. ]))
    """
    check_choice("format", format, (None, *FORMATS))
    check_choice("symmetrize", symmetrize, (None, "max", "mean"))
    if (source is None) != (target is None):
        raise ValueError("Give both source and target, or neither.")
    request = Request(
        format=format,
        weight=weight,
        ends=() if source is None or target is None else (source, target),
        variable=variable,
        id_attribute=id_attribute,
        dialect=Dialect(sep, decimal, header, skiprows, skipfooter, encoding),
    )
    coords = None
    if isinstance(nodes, str | os.PathLike):
        with blaming(nodes):
            nodes, coords = _node_table(nodes, Dialect(decimal=decimal, encoding=encoding))

    with blaming(path):
        contents = _parse(read_bytes(path), suffix(path), request)
        if nodes is not None:
            contents = _on_nodes(contents, distinct_ids(nodes), coords)
        if weight is None:
            contents = replace(contents, weighted=False)
        return contents.graph(symmetrize)


def _parse(data: bytes, suffix: str, request: Request) -> Contents:
    """Read a file in the format that is asked for, or that its contents or its suffix show."""
    # XML names its own encoding. Dropping the NULs makes the start of UTF-16 readable too.
    start = data[:_SIGNATURE_RANGE].replace(b"\0", b"").decode(errors="replace")
    is_xml = request.format is None and _XML_START.match(start)
    format = "graphml" if is_xml else request.format or _SUFFIXES.get(suffix)
    if format in _XML:
        return _xml.read_xml(data, request)
    text = "" if format in _BINARY else as_text(data, suffix, request.dialect.encoding)
    if request.format is None and suffix not in WORKBOOKS:
        format = _format_by_signature(text[:_SIGNATURE_RANGE]) or format
    if request.id_attribute is not None and format != "gml":
        raise ValueError("Only GraphML, GEXF and GML have attributes to choose the ids from.")
    if format in _BINARY:
        return _BINARY[format](data, request)
    if format in _TEXT:
        return _TEXT[format](text, request)

    konect, text = _edge_lists.split_konect(text)
    table = split_table(text, suffix, request.dialect, _edge_lists.is_edge_header)
    lists_edges = format or request.ends or konect or _edge_lists.is_edge_header(table.row(0))
    if format == "adjacency" or (not lists_edges and is_adjacency(table)):
        contents = read_adjacency(table, request)
    else:
        contents = _edge_lists.read_edges(table, konect, request)
    if contents.ids and isinstance(contents.ids[0], str):  # tables are often typed by hand
        warn_of_similar_ids(contents.ids)
        warn_of_stray_ids(contents.ids)
    return contents


def _format_by_signature(start: str) -> str | None:
    """The format that the start of a text shows, if any. Refuse one that gsp cannot read."""
    for name, signature in _UNSUPPORTED.items():
        if signature.match(start):
            raise ValueError(
                f"This is {name}, which is not supported. "
                "Load it with NetworkX, and call gsp.Graph.from_networkx."
            )
    return next((name for name, signature in _SIGNATURES if signature.search(start)), None)


def _node_table(path: FilePath, dialect: Dialect) -> tuple[list[Node], Array | None]:
    """The ids and coordinates in a list of nodes, such as Gephi's."""
    text = as_text(read_bytes(path), suffix(path), dialect.encoding)
    if not re.search(r"[,;\t]", text):  # one name on each line, perhaps with blanks in it
        dialect = replace(dialect, sep=",")
    try:
        table = split_table(text, suffix(path), dialect, lambda row: find(row, IDS) is not None)
    except OptionError as error:  # its options would apply to the graph's file, not to this one
        raise OptionError(error.cause, "Correct it, or pass `nodes=` with a list of ids.") from None
    column = find(table.row(0), IDS)
    if column is not None:
        table = table.under_header()
    elif table.width > 1:
        raise ValueError(f'A table of nodes needs a column called "id", but {table.describe()}.')
    ids = table.texts(column or 0)
    if (ids == "").any():
        raise ValueError(f"{table.place((ids == '').argmax(), column or 0)} has no id.")
    advice = "Rename the column if it is not a coordinate."
    coords = table.numbers(find_axes(table.names), advice).values
    is_missing = np.isnan(coords).any(axis=1)
    if is_missing.any() and not is_missing.all():
        line = table.lines[is_missing.argmax()]
        warn(f"Line {line} of the nodes lacks a coordinate, so the graph gets none.", UserWarning)
    return typed_ids(ids), coords if coords.size and not is_missing.any() else None


def _on_nodes(contents: Contents, ids: Sequence[Node], coords: Array | None) -> Contents:
    """Renumber the arcs to follow the given nodes."""
    entries = contents.entries
    n = entries.shape[0]
    if contents.ids is None:
        if len(ids) != n:
            raise ValueError(f"nodes has {len(ids):,} ids, but the matrix has {n:,} rows.")
        rows = np.arange(n)
    else:
        rows = Matcher(ids).rows(protect(str(node)) for node in contents.ids)
        absent = [node for node, row in zip(contents.ids, rows, strict=True) if row < 0]
        if absent:
            raise ValueError(f"nodes must list every node, but lacks {name_nodes(absent)}.")
    if coords is None and contents.coords is not None and len(set(rows)) == len(ids) == n:
        coords = contents.coords[np.argsort(rows)]
    entries = arcs(rows[entries.row], rows[entries.col], entries.data, len(ids))
    return replace(contents, entries=entries, ids=ids, coords=coords)


def write_graph(graph: Graph, path: FilePath, *, format: str | None = None) -> None:
    """Write a graph to a file, whole or not at all.

    `read_graph` gives back the same nodes in the same order, isolated ones included, with the
    same self-loops and exactly the same weights. It is an error if the format cannot hold the ids.
    If it changes their type or cannot hold the coords, a warning says so. ``.npz`` and ``.mat``
    hold any coords, and ids that are numbers, text or tuples of them.

    Parameters
    ----------
    graph : Graph
    path : str or path
        It may end in ``.gz``, ``.bz2`` or ``.xz``. An existing file is replaced.
    format : str, optional
        ``"edges"`` (``.csv``, ``.tsv``, ``.txt``), ``"adjacency"`` (a table), ``"mtx"``,
        ``"pajek"`` (``.net``), ``"graphml"``, ``"gexf"``, ``"gml"``, ``"npz"`` or ``"mat"``.
        By default it follows from the extension.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "roads.csv")
    >>> gsp.write_graph(gsp.Graph.from_edges([("Oslo", "Bergen")], [1.5]), path)
    >>> print(path.read_text())
    source,target,weight
    "Oslo","Bergen",1.5
    >>> gsp.read_graph(path).nodes
    ('Oslo', 'Bergen')
    """
    check_graph(graph)
    check_choice("format", format, (None, *_TABLE_WRITERS, *_WRITERS))
    with blaming(path):
        format = format or _WRITTEN_SUFFIXES.get(suffix(path))
        is_workbook = suffix(path) in WORKBOOKS
        if format is None or is_workbook:
            other = "" if is_workbook else ", or pass `format=`"
            raise OptionError(
                f"The suffix {suffix(path)!r} names no format that gsp writes graphs in.",
                f"Use one of {' '.join(_WRITTEN_SUFFIXES)}{other}.",
            )
        sep = _SEPARATORS.get(suffix(path), ",")
        stored_ids = _stored_ids(graph.nodes, format, sep)
        data = _WRITERS[format](graph) if format in _WRITERS else _TABLE_WRITERS[format](graph, sep)
    _warn_of_losses(graph, stored_ids, format)
    with replacing(path) as draft:
        draft.write_bytes(packed(data, path))


def _stored_ids(ids: Sequence[Node], format: str, sep: str) -> Sequence[Node]:
    """The ids as they will read back. Refuse those that would be lost, or would merge."""
    if isinstance(ids, range):
        return ids
    bad: list[Node | None] = []
    if format in _BINARY:
        stored = _matrix_files.from_json(_matrix_files.as_json(ids))
    else:
        names = [str(node) for node in ids]
        is_table = format in _TABLE_WRITERS
        stored = typed_ids(map(protect, names) if is_table else names)
        bad += [name for name in names if not name.strip() or _UNWRITABLE.search(name)]
        if is_table:
            # The second line of an id must not look like a comment.
            breaks = re.compile(r"[\t\n]" if sep == " " else r"\n\W")
            bad += [name for name in names if breaks.search(name)]
            bad.append(_edge_lists.missing_id(stored))
    bad += [node for node, count in Counter(stored).items() if count > 1]
    if any(node is not None for node in bad):
        raise ValueError(
            f"The format {format!r} cannot hold the id {next(n for n in bad if n is not None)!r}, "
            "or cannot tell it from another. Write the graph as .npz, or rename that node."
        )
    return stored


def _warn_of_losses(graph: Graph, stored_ids: Sequence[Node], format: str) -> None:
    losses = []
    changed = [pair for pair in zip(graph.nodes, stored_ids, strict=True) if pair[0] != pair[1]]
    if changed:
        node, other = changed[0]
        losses.append(f"ids (the row of {node!r} will read back as {other!r})")
    if graph.coords is not None and not _holds_coords(format, graph.coords):
        losses.append(f"{graph.coords.shape[1]}-D coords")
    if losses:
        warn(
            f"The format {format!r} cannot hold this graph's {' or its '.join(losses)}. "
            "In .npz and .mat, gsp keeps all coords, and ids that are numbers, text or tuples.",
            UserWarning,
        )


def _holds_coords(format: str, coords: Array) -> bool:
    dimensions = coords.shape[1]
    if format == "pajek":  # the reader ignores a layout with all nodes at one place
        return dimensions == 2 and bool((coords != coords[:1]).any())
    if format in (*_XML, "gml"):  # the reader drops a z that is zero throughout
        return dimensions == 2 or (dimensions == 3 and bool(coords[:, 2].any()))
    return format in _BINARY
