"""Turn matrices, tables and lists of edges into a checked, symmetric adjacency matrix."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias, cast

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import check_choice, checked_sparse, real_array, unmatched_pair
from gsp._util.errors import AsymmetryError
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Node
from gsp.graphs._domain import Domain, is_networkx, type_and_remedy
from gsp.graphs._node_ids import NodeIndex, distinct_ids, is_table, labelled, name_nodes, plain_ids

Symmetrize: TypeAlias = Literal["max", "mean"] | None
Entries: TypeAlias = sp.coo_array | sp.csr_array  # repeated entries have not been added yet

_BYTES_PER_EDGE = 150  # at the peak of building a graph
_BYTES_PER_NODE = 40
# A computed matrix, such as an inverse, has errors in proportion to its large entries.
_COMPUTED_ERROR = 1e-11


def check_size(edges: float, advice: str = "Ask for a smaller graph.") -> None:
    """Refuse a graph with too many edges to build."""
    check_memory(_BYTES_PER_EDGE * edges, f"About {edges:,.0f} edges", advice)


def check_n_nodes(n: int) -> int:
    """Return n, or refuse it if that many nodes would not fit in memory even without edges."""
    advice = "If few of them have edges, use Graph.from_edges, which keeps only those."
    check_memory(_BYTES_PER_NODE * n, f"A graph of {n:,} nodes", advice)
    return n


def adjacency_matrix(entries: Entries, ids: Sequence[Node], symmetrize: Symmetrize) -> sp.csr_array:
    """Add repeated entries. Then symmetrize as asked, or check that the matrix is symmetric."""
    check_choice("symmetrize", symmetrize, (None, "max", "mean"))
    matrix = summed(entries, ids)
    if symmetrize == "max":
        return matrix.maximum(matrix.T)
    if symmetrize == "mean":
        return matrix / 2 + matrix.T / 2
    advice = "Pass `symmetrize='max'` or `symmetrize='mean'` to make it undirected."
    return checked_symmetric("The graph", matrix, entries.dtype, ids, advice)


def summed(entries: Entries, ids: Sequence[Node], *, signed: bool = False) -> sp.csr_array:
    """Check the weights, and add repeated entries, in float64. Compressed rows may be reused."""
    valid = np.isfinite(entries.data) & (signed | (entries.data >= 0))
    if not valid.all():
        wrong = valid.argmin()
        tail, head = (ids[ends[wrong]] for ends in entries.tocoo().coords)
        weight = entries.data[wrong]
        hint = " For a signed network, see gsp.Operator.from_signed." if weight < 0 else ""
        raise ValueError(
            f"Edge weights must be finite{'' if signed else ' and not negative'}, but the edge "
            f"({tail!r}, {head!r}) has weight {weight:g}. "
            f"Drop such edges, or map the weights to similarities.{hint}"
        )
    if entries.dtype != np.float64:  # astype would add them first, in float32
        entries = sp.coo_array((entries.data.astype(float), entries.tocoo().coords), entries.shape)
    matrix = entries.tocsr()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def checked_symmetric(
    name: str, matrix: sp.csr_array, precision: np.dtype, ids: Sequence[Node], advice: str
) -> sp.csr_array:
    """A `summed` matrix made exactly symmetric. More asymmetry than rounding is an error."""
    columns = matrix.tocsc()
    if (columns.indices == matrix.indices).all() and (columns.data == matrix.data).all():
        return matrix
    noise = max(_COMPUTED_ERROR, 8 * float(np.finfo(precision).eps))
    if pair := unmatched_pair(matrix, precision, atol=noise * abs(matrix).max(axis=1).toarray()):
        i, j = pair
        raise AsymmetryError(
            f"{name} is not symmetric: {ids[i]!r} -> {ids[j]!r} has weight {matrix[i, j]:.12g}, "
            f"but {ids[j]!r} -> {ids[i]!r} has {matrix[j, i]:.12g}.",
            advice,
        )
    return matrix / 2 + matrix.T / 2


def square_entries(
    name: str, matrix: Any, nodes: Iterable[Node] | None
) -> tuple[Entries, Sequence[Node]]:
    """The entries of a square matrix or DataFrame, and the id of each row."""
    if isinstance(matrix, Domain):
        raise TypeError(
            f"{name} must be a matrix, got {matrix!r}. Pass a Graph's .adjacency, "
            "gsp.laplacian(graph), or an Operator's .matrix."
        )
    if is_networkx(matrix):
        raise TypeError(f"{name} must be a matrix, got {type_and_remedy(matrix)}")
    matrix = labelled(matrix)
    if is_table(matrix) and matrix.ndim == 2:
        matrix, nodes = _by_labels(name, matrix, nodes)
    entries = checked_sparse(name, matrix)
    n = check_n_nodes(entries.shape[0])
    if entries.shape != (n, n):
        raise ValueError(f"{name} must be square, got shape {entries.shape}.")
    ids = range(n) if nodes is None else distinct_ids(nodes)
    if len(ids) != n:
        raise ValueError(f"nodes has {len(ids)} ids, but {name} has {n} rows.")
    return entries, ids


def _by_labels(name: str, table: Any, nodes: Iterable[Node] | None) -> tuple[Array, Sequence[Node]]:
    """The values in a DataFrame, with rows and columns in the order of `nodes` if given."""
    labels = distinct_ids(table.index)
    ids = labels if nodes is None else distinct_ids(nodes)
    if set(ids) != set(labels):
        if [*labels, *table.columns] == 2 * [*range(len(labels))]:
            return table.to_numpy(), ids  # pandas' default labels 0, 1, … are not ids
        raise ValueError(
            f"nodes must be the labels of {name}, {name_nodes(labels)}; got {name_nodes(ids)}. "
            f"To rename its rows by position, pass {name}.to_numpy()."
        )
    if len(table.columns) != len(labels):
        raise ValueError(f"{name} must be square, got shape {table.shape}.")
    index = NodeIndex(ids)
    # The caller refuses NaN, since it can name both ends of its edge.
    values = index.align(table.T, f"{name}.columns", allow_nan=True).T
    return values[np.argsort(index.rows(labels, f"{name}.index"))], ids


def in_order_of(edges: Any, weights: Any) -> Any:
    """Reorder a Series of weights to match a DataFrame of edges, if they have the same index."""
    if not (is_table(edges) and is_table(weights)) or edges.index.equals(weights.index):
        return weights
    if weights.index.is_unique and edges.index.symmetric_difference(weights.index).empty:
        return weights.reindex(edges.index)
    return weights


def arcs(tails: Array, heads: Array, weights: Any, n_nodes: int) -> sp.coo_array:
    """A sparse matrix with one entry for each arc (directed edge). Weights default to 1."""
    weights = np.ones(len(tails)) if weights is None else real_array("weights", weights)
    if weights.shape != tails.shape:
        raise ValueError(
            f"weights must have one number per edge, shape {tails.shape}, got {weights.shape}."
        )
    index = sp.get_index_dtype(maxval=n_nodes)
    rows_and_columns = tails.astype(index), heads.astype(index)
    return sp.coo_array((weights, rows_and_columns), shape=(n_nodes, n_nodes))


def undirected(entries: sp.coo_array, ids: Sequence[Node]) -> sp.csr_array:
    """Mirror the pairs that are listed in one direction only."""
    matrix = summed(entries, ids)
    # A pair of weight 0 is listed too, but the matrix has lost it.
    pairs = matrix if entries.data.all() else arcs(entries.row, entries.col, None, len(ids)).tocsr()
    listed = pairs.sign()
    mirror = matrix.T.tocsr()
    return (matrix + (mirror - mirror.multiply(listed))).astype(entries.dtype, copy=False)


def number_edges(edges: Any, nodes: Iterable[Node] | None) -> tuple[Array, Sequence[Node]]:
    """Turn pairs of ids into an (edges, 2) array of rows, and the id of each row.

    Without `nodes`, ids that are all numbers are sorted, and others come as they first appear.
    """
    ends = _ends(edges)
    if nodes is not None:
        ids = distinct_ids(nodes)
        check_n_nodes(len(ids))
    elif isinstance(ends, np.ndarray):
        rows, ids = _ranks(ends)
        return rows.reshape(-1, 2), ids
    else:
        ids = distinct_ids(dict.fromkeys(ends))
        if set(map(type, ids)) <= {int, float}:
            ids = sorted(cast(Sequence[float], ids))
    return NodeIndex(ids).rows(ends, "edges").reshape(-1, 2), ids


def _ranks(integers: Array) -> tuple[Array, Sequence[Node]]:
    """The place of each among the distinct integers, and those in ascending order."""
    if integers.min() < 0 or integers.max() >= len(integers):
        values, ranks = np.unique(integers, return_inverse=True)
        return ranks, values.tolist()
    occurs = np.bincount(integers) > 0  # small numbers need no sorting
    if occurs.all():
        return integers, range(len(occurs))
    return (np.cumsum(occurs) - 1)[integers], np.flatnonzero(occurs).tolist()


def checked_edge_index(edge_index: Any, n_nodes: int) -> Array:
    """Return a (2, edges) array of rows."""
    rows = np.asarray(_unmasked("edge_index", edge_index))
    if rows.ndim != 2 or len(rows) != 2:
        raise ValueError(f"edge_index must have shape (2, edges), got {rows.shape}.")
    if rows.size and rows.dtype.kind not in "iu":
        raise TypeError(f"edge_index must hold integers, got dtype {rows.dtype}.")
    if (outside := (rows < 0) | (rows >= n_nodes)).any():
        side, edge = np.argwhere(outside)[0]
        raise ValueError(
            f"edge_index is out of range: column {edge} names node {rows[side, edge]}, "
            f"but there are {n_nodes} nodes, numbered from 0."
        )
    return rows


def _ends(edges: Any) -> Array | list[Node]:
    """Both ends of each edge in turn. Integer arrays stay arrays, which is much faster."""
    edges = labelled(edges)
    if is_table(edges):
        values = edges.to_numpy()  # this merges unlike columns into floats, which round big ids
        edges = edges.astype(object).to_numpy() if values.dtype.kind == "f" else values
    edges = _unmasked("edges", edges)
    if isinstance(edges, np.ndarray) and edges.ndim == 2 and edges.size:
        if edges.shape[1] != 2:
            raise ValueError(
                f"edges must have shape (edges, 2), got {edges.shape}. Pass weights separately, "
                "and use Graph.from_edge_index for shape (2, edges)."
            )
        if np.issubdtype(edges.dtype, np.integer) and np.can_cast(edges.dtype, np.intp):
            return edges.ravel().astype(np.intp, copy=False)
        return plain_ids(np.ravel(edges))
    ends: list[Node] = []
    for number, pair in enumerate(edges.tolist() if hasattr(edges, "tolist") else edges):
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(
                f"edges must be pairs of node ids, but item {number} is {pair!r}. "
                "Pass weights separately."
            )
        ends.extend(pair)
    return plain_ids(ends)


def _unmasked(name: str, ids: Any) -> Any:
    if np.ma.is_masked(ids):
        raise ValueError(f"{name} has masked entries, which name no node. Drop those edges.")
    return ids
