"""Ritz pairs of S for each connected component, so that a graph's pairs ignore its batch.

Both methods return an (n, 2, k) table: at each node, the values of its component and its own
entries of the vectors. NaN pads a component that has fewer than k pairs.
"""

import math
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gsp._linalg import permuted
from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array
from gsp.calculus import affinity, laplacian
from gsp.graphs import Components, Graph, components_of
from gsp.spectral import component_pairs, lanczos
from gsp.torch.operators._modes import lasting
from gsp.torch.operators._sparse import Pattern, Sparse
from gsp.torch.operators._tensor_graph import TensorGraph, node_table, per_weights

RitzMethod: TypeAlias = Literal["converged", "lanczos"]

VALUES, VECTORS = 0, 1  # the middle axis of a table
_TOLERANCE = 1e-9  # far below the rounding of float32, in which models mostly run
_SPECTRAL_RADIUS = 2  # of the Laplacian, to which the solver's tolerance is relative
_RESTARTS = 500
# Two frequencies are copies of one if they differ by this share of their size, which the rounding
# of weights to float32 explains, or by this amount, which the rounding of the Laplacian does.
_TIE_RTOL, _TIE_ATOL = 1e-6, 1e-13
_MOST_ANGLE = 1e-3  # by which the span of the pairs may be uncertain without a warning
_TABLE_COPIES = 4  # held at once while the residuals are found


class RitzPairs(NamedTuple):
    """S ≈ V diag(values) Vᵀ, where each column of V lives on one component."""

    values: Tensor
    vectors: Tensor | Sparse


@per_weights
@lasting
def ritz_pairs(graph: TensorGraph, k: int, method: RitzMethod, dtype: torch.dtype) -> RitzPairs:
    """At most k pairs of each component, found once per graph."""
    find = _converged_pairs if method == "converged" else _pairs_of_one_run
    table = node_table(graph, ("ritz", method, k), partial(find, k=k))
    components = components_of(graph.graph)
    values = table[components.order[components.starts], VALUES]  # (components, k)
    is_pair = ~np.isnan(values)

    # V has a column for each pair, and a node has entries in the columns of its component.
    column_of_pair = is_pair.cumsum().reshape(is_pair.shape) - 1
    is_entry = is_pair[components.labels]
    columns = column_of_pair[components.labels][is_entry]
    indptr = np.append(0, is_entry.sum(axis=1).cumsum())
    shape = graph.n_nodes, int(is_pair.sum())
    matrix = sp.csr_array((table[:, VECTORS][is_entry], columns, indptr), shape)
    tensor = partial(torch.tensor, dtype=dtype, device=graph.device)
    vectors = Sparse(Pattern.of(matrix, graph.device), tensor(matrix.data))
    return RitzPairs(tensor(values[is_pair]), vectors.dense_if_full())


def lowest_pairs(graph: Graph, k: int) -> tuple[Array, Array]:
    """The table of each component's k lowest frequencies, and the (components, k) residuals."""
    table = _empty_table(graph, k)
    matrix = laplacian(graph)
    components = components_of(graph)
    wanted = k + len(components.sizes) - 1  # k for each, plus the others' null vectors
    for rows, frequencies, vectors, _ in component_pairs(
        graph, matrix, "symmetric", wanted, rtol=_TOLERANCE, maxiter=_RESTARTS
    ):
        found = frequencies.shape[1]
        table[rows, VALUES, :found] = 1 - frequencies[:, None]
        table[rows, VECTORS, :found] = vectors

    residuals = _residuals(matrix, table, components)
    if not _has_converged(residuals):
        warn(f"Ritz pairs reached a residual of only {residuals.max():.1e}. Lower n_ritz.")
    return table, residuals


def _converged_pairs(graph: Graph, k: int) -> Array:
    """The eigenpairs of S = I - L with the largest values, in whole eigenspaces.

    A part of an eigenspace would be an arbitrary one, which changes with the order of the nodes.
    So one pair more is found, and all those that share its eigenvalue are left out with it.
    """
    if not graph.n_nodes:
        return _empty_table(graph, k)
    table, residuals = lowest_pairs(graph.with_self_loops(), k + 1)
    components = components_of(graph)
    frequencies = 1 - table[components.order[components.starts], VALUES]
    gaps = np.diff(frequencies)  # after each of the first k pairs; NaN if there is no next
    is_tie = gaps <= _TIE_RTOL * frequencies[:, 1:] + _TIE_ATOL
    is_tie[:, 0] = False  # the null vector is known exactly, however near the next pair is
    last_kept = k - 1 - is_tie[:, ::-1].argmin(axis=1)
    if _has_converged(residuals):
        _check_gaps(residuals, gaps, last_kept)

    is_kept = np.arange(k) <= last_kept[components.labels, None]
    return np.where(is_kept[:, None], table[:, :, :k], np.nan)


def _residuals(matrix: sp.csr_array, table: Array, components: Components) -> Array:
    """‖L v - λ v‖ for each pair of each component, and zero where there is no pair."""
    values, vectors = np.nan_to_num(table[:, VALUES]), np.nan_to_num(table[:, VECTORS])
    squares = np.square(matrix @ vectors - (1 - values) * vectors)
    return np.sqrt(np.add.reduceat(squares[components.order], components.starts))


def _has_converged(residuals: Array) -> bool:
    return bool(residuals.max() <= _SPECTRAL_RADIUS * _TOLERANCE)


def _check_gaps(residuals: Array, gaps: Array, last_kept: Array) -> None:
    """A vector's angle to the kept span is at most its residual over the gap (Davis, Kahan)."""
    each = np.arange(len(last_kept))
    gap = gaps[each, last_kept]
    is_uncertain = (last_kept > 0) & (residuals[each, last_kept] > _MOST_ANGLE * gap)
    if is_uncertain.any():
        warn(
            f"n_ritz falls between two eigenvalues that are only {gap[is_uncertain].min():.1e} "
            "apart, so the output may depend on the order of the nodes. Choose another n_ritz."
        )


def _pairs_of_one_run(graph: Graph, k: int) -> Array:
    """Algorithm 1 of Liao et al. as written: k steps from one random vector."""
    table = _empty_table(graph, k)
    components = components_of(graph)
    blocks = permuted(affinity(graph.with_self_loops()), components.order)
    for span in components.spans():
        rows = components.order[span]
        start = np.random.default_rng(0).standard_normal(len(rows))
        pairs = lanczos(blocks[span, span], start, k).ritz()
        found = len(pairs.values)
        table[rows, VALUES, :found] = pairs.values
        table[rows, VECTORS, :found] = pairs.vectors
    n_pairs = np.isfinite(table[:, VALUES]).sum(axis=1)
    if (n_pairs < components.sizes[components.labels]).any():  # or else the pairs are exact
        warn(
            "ritz='lanczos' finds pairs that depend on its start vector, so the output depends on "
            "the order of the nodes."
        )
    return table


def _empty_table(graph: Graph, k: int) -> Array:
    shape = graph.n_nodes, 2, k
    what = f"The Ritz pairs of {graph.n_nodes:,} nodes"
    check_memory(_TABLE_COPIES * 8 * math.prod(shape), what, "Lower n_ritz.")
    return np.full(shape, np.nan)
