"""From what users have to a checked, symmetric adjacency matrix."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from gsp._checks import check_choice, real_array, unmatched_pair
from gsp._errors import AsymmetryError, Option
from gsp._typing import Array, Node
from gsp.graphs._nodes import NodeIndex, distinct_ids, is_table, plain_ids

Symmetrize: TypeAlias = Literal["max", "mean"] | None


def symmetric_matrix(
    entries: sp.coo_array, ids: Sequence[Node], symmetrize: Symmetrize
) -> sp.csr_array:
    """Add parallel entries, and demand or impose symmetry."""
    check_choice("symmetrize", symmetrize, (None, "max", "mean"))
    matrix = _summed(entries, ids)
    if symmetrize == "mean":
        return matrix / 2 + matrix.T / 2
    if symmetrize is None and (pair := unmatched_pair(matrix, entries.dtype)):
        i, j = pair
        raise AsymmetryError(
            f"The graph is not symmetric: {ids[i]!r} -> {ids[j]!r} has weight {matrix[i, j]:.12g}, "
            f"but {ids[j]!r} -> {ids[i]!r} has {matrix[j, i]:.12g}.",
            " Pass ",
            Option("symmetrize", "max"),
            " or ",
            Option("symmetrize", "mean"),
            " to make it undirected.",
        )
    return matrix.maximum(matrix.T)


def arcs(tails: Array, heads: Array, weights: Any, n_nodes: int) -> sp.coo_array:
    """One entry for each arc."""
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
    matrix = _summed(entries, ids)
    listed = arcs(entries.row, entries.col, None, len(ids)).tocsr().sign()
    return (matrix + (matrix.T - matrix.T.multiply(listed))).astype(entries.dtype)


def number_edges(edges: Any, nodes: Iterable[Node] | None) -> tuple[Array, Sequence[Node]]:
    """Turn pairs of ids into an (edges, 2) array of rows, and the id of each row."""
    ends = _ends(edges)
    if nodes is not None:
        ids = distinct_ids(nodes)
    elif isinstance(ends, np.ndarray):
        if ends.min() == 0 and ends.max() < len(ends) and np.bincount(ends).all():
            return ends.reshape(-1, 2), range(ends.max() + 1)
        values, first, rows = np.unique(ends, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return np.argsort(order)[rows].reshape(-1, 2), values[order].tolist()
    else:
        ids = list(dict.fromkeys(ends))
    return NodeIndex(ids).rows(ends, "edges").reshape(-1, 2), ids


def checked_edge_index(edge_index: Any, n_nodes: int) -> Array:
    """Return a (2, edges) array of rows."""
    rows = np.asarray(edge_index)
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
    if is_table(edges):
        edges = edges.to_numpy()
    if isinstance(edges, np.ndarray) and edges.ndim == 2 and edges.size:
        if edges.shape[1] != 2:
            raise ValueError(
                f"edges must have shape (edges, 2), got {edges.shape}. Pass weights separately, "
                "and use Graph.from_edge_index for shape (2, edges)."
            )
        if np.issubdtype(edges.dtype, np.integer) and np.can_cast(edges.dtype, np.intp):
            return edges.ravel()
    ends: list[Node] = []
    for number, pair in enumerate(edges.tolist() if hasattr(edges, "tolist") else edges):
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(
                f"edges must be pairs of node ids, but item {number} is {pair!r}. "
                "Pass weights separately."
            )
        ends.extend(pair)
    return plain_ids(ends)


def _summed(entries: sp.coo_array, ids: Sequence[Node]) -> sp.csr_array:
    weights = entries.data
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        k = valid.argmin()
        raise ValueError(
            f"Edge weights must be finite and not negative, but the edge "
            f"({ids[entries.row[k]]!r}, {ids[entries.col[k]]!r}) has weight {weights[k]:g}. "
            "Drop such edges, or map the weights to similarities."
        )
    return sp.csr_array((weights.astype(np.float64, copy=False), entries.coords), entries.shape)
