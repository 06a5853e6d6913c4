"""A graph to a file. Reading the contents back shows exactly what a format loses."""

from dataclasses import replace

from gsp._util.checks import check_choice
from gsp._util.errors import OptionError
from gsp._util.files import replacing
from gsp._util.limits import check_memory, warn
from gsp.graphs import Graph, check_graph
from gsp.io._source import GROWTH, FilePath, blaming, packed, suffix
from gsp.io.formats import WRITABLE, Contents, Request, parse, writer


def write_graph(graph: Graph, path: FilePath, *, format: str | None = None) -> None:
    """Write a graph to a file, whole or not at all.

    `read_graph` gives back the same nodes in the same order, isolated ones included, with the
    same self-loops and exactly the same weights. This is checked before the file is written. If
    the format cannot hold the ids or the coords, a warning says so. ``.npz`` and ``.mat`` hold
    any coords, and ids that are numbers, text or tuples of them.

    Parameters
    ----------
    graph : Graph
    path : str or path
        It may end in ``.gz``, ``.bz2`` or ``.xz``. A file that is there is replaced.
    format : str, optional
        ``"edges"`` (``.csv``, ``.tsv``, ``.txt``), ``"adjacency"`` (a table), ``"mtx"``,
        ``"pajek"`` (``.net``), ``"graphml"``, ``"gexf"``, ``"gml"``, ``"npz"`` or ``"mat"``.
        By default the extension tells.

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
    check_choice("format", format, (None, *WRITABLE))
    with blaming(path):
        format, write = writer(format, suffix(path))
        try:
            data = write(graph)
            check_memory(GROWTH * len(data), "Reading it back", "Write it as .npz, or in parts.")
            stored = _read_back(graph, parse(data, Request(suffix(path), format)))
        except ValueError as error:
            cause = error.cause if isinstance(error, OptionError) else error
            raise ValueError(
                f"The format {format!r} cannot hold this graph or its ids, which would not read "
                f"back: {cause} Write it as .npz."
            ) from None
    _warn_of_losses(graph, stored, format)
    with replacing(path) as draft:
        draft.write_bytes(packed(data, path))


def _read_back(graph: Graph, contents: Contents) -> Graph:
    """The graph that a written file gives, which must have the right weights between its rows."""
    stored = contents.graph()
    # Ids such as "1" and "0" come back as integers, which moves their rows.
    same_ids = list(stored.nodes) == list(graph.nodes)
    matrix = (stored if same_ids else replace(contents, ids=None).graph()).adjacency
    if stored.n_nodes != graph.n_nodes:
        raise ValueError(f"It would have {stored.n_nodes:,} nodes, not {graph.n_nodes:,}.")
    if (matrix != graph.adjacency).nnz:
        raise ValueError("It would have other edges.")
    return stored


def _warn_of_losses(graph: Graph, stored: Graph, format: str) -> None:
    losses = []
    changed = [pair for pair in zip(graph.nodes, stored.nodes, strict=True) if pair[0] != pair[1]]
    if changed:
        node, other = changed[0]
        losses.append(f"ids (the row of {node!r} will read back as {other!r})")
    if graph.coords is not None and getattr(stored.coords, "shape", None) != graph.coords.shape:
        losses.append(f"{graph.coords.shape[1]}-D coords")
    if losses:
        warn(
            f"The format {format!r} cannot hold this graph's {' or its '.join(losses)}. "
            "In .npz and .mat, gsp keeps all coords, and ids that are numbers, text or tuples.",
            UserWarning,
        )
