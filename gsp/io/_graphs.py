"""A graph from a file, in any of the formats."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gsp._util.checks import check_choice
from gsp._util.errors import Option, OptionError, remedy
from gsp._util.typing import Array, Node
from gsp.graphs import Graph, Symmetrize, arcs, distinct_ids, name_nodes
from gsp.io._delimited import read_table
from gsp.io._ids import Matcher, protect, typed_ids, warn_of_strays, warn_of_twins
from gsp.io._names import IDS, find, find_axes
from gsp.io._source import FilePath, blaming, read_bytes, read_text, suffix
from gsp.io._table import Dialect
from gsp.io.formats import FORMATS, Contents, Request, Weight, parse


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
    ``007`` and ``NA`` do. The rows of a matrix without labels are the nodes 0 … n-1.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed as ``.gz``, ``.bz2`` or ``.xz``.
    format : str, optional
        ``"edges"`` (CSV, SNAP, KONECT, Gephi), ``"adjacency"`` (a table), ``"mtx"``, ``"pajek"``,
        ``"graphml"``, ``"gexf"``, ``"gml"``, ``"networkx"`` (from ``write_edgelist``),
        ``"adjlist"``, ``"sif"``, ``"lgl"``, ``"leda"``, ``"dimacs"``, ``"graph6"``, ``"hb"``,
        ``"npz"`` or ``"mat"``. By default the contents and the extension tell.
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
        suffix=suffix(path),
        format=format,
        weight=weight,
        ends=() if source is None or target is None else (source, target),
        variable=variable,
        id_attribute=id_attribute,
        dialect=Dialect(sep, decimal, header, skiprows, skipfooter),
        encoding=encoding,
    )
    coords = None
    if isinstance(nodes, str | os.PathLike):
        with blaming(nodes):
            nodes, coords = _node_table(read_text(nodes, encoding), decimal)

    with blaming(path):
        contents = parse(read_bytes(path), request)
        if contents.typed and contents.ids and isinstance(contents.ids[0], str):
            warn_of_twins(contents.ids)
            warn_of_strays(contents.ids)
        if nodes is not None:
            contents = _on_nodes(contents, distinct_ids(nodes), coords)
        if weight is None:
            contents = replace(contents, weighted=False)
        return contents.graph(symmetrize)


def _node_table(text: str, decimal: str | None) -> tuple[list[Node], Array | None]:
    """The ids and coordinates in a list of nodes, such as Gephi's."""
    single = not re.search(r"[,;\t]", text)  # one name on each line, perhaps with spaces in it
    dialect = Dialect(sep="," if single else None, decimal=decimal)
    try:
        table = read_table(text, dialect, lambda row: find(row, IDS) is not None)
    except OptionError as error:  # its options would apply to the graph's file, not to this one
        advice = remedy("Mend it, or pass {} with a plain list of ids.", Option("nodes"))
        raise OptionError(error.cause, *advice) from None
    column = find(table.cells[0].tolist(), IDS)
    if column is not None:
        table = table.under_header()
    elif table.cells.shape[1] > 1:
        raise ValueError(f'A table of nodes needs a column called "id", but {table.describe()}.')
    ids = table.cells[:, column or 0]
    if (ids == "").any():
        raise ValueError(f"{table.place(int((ids == '').argmax()), column or 0)} has no id.")
    advice = remedy("Rename the column if it is not a coordinate.")
    coords = table.numbers(find_axes(table.names), advice).values
    return typed_ids(ids), coords if coords.size and not np.isnan(coords).any() else None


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
