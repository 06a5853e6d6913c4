"""Ritz pairs of S for each connected component, so that a graph's pairs ignore its batch.

Both methods return an (n, 2, k) table: at each node, the values of its component and its own
entries of the vectors. NaN pads a component that has fewer than k pairs.
"""

from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from gsp._limits import warn
from gsp._linalg import permuted
from gsp._typing import Array
from gsp.calculus import affinity, laplacian
from gsp.graphs import Graph, components_of
from gsp.spectral import component_pairs, lanczos
from gsp.torch.operators._sparse import Pattern, Sparse
from gsp.torch.operators._tensor_graph import TensorGraph, node_table, per_weights

RitzMethod: TypeAlias = Literal["converged", "lanczos"]

_VALUES, _VECTORS = 0, 1  # the middle axis of a table
_TOLERANCE = 1e-9  # far below the rounding of float32, in which models mostly run
_SPECTRAL_RADIUS = 2  # of the Laplacian, to which the solver's tolerance is relative
_RESTARTS = 500


class RitzPairs(NamedTuple):
    """S ≈ V diag(values) Vᵀ, where each column of V lives on one component."""

    values: Tensor
    vectors: Sparse


@per_weights
def ritz_pairs(graph: TensorGraph, k: int, method: RitzMethod, dtype: torch.dtype) -> RitzPairs:
    """At most k pairs of each component, found once per graph."""
    find = _converged_pairs if method == "converged" else _pairs_of_one_run
    table = node_table(graph, ("ritz", method, k), partial(find, k=k))
    components = components_of(graph.graph)
    values = table[components.order[components.starts], _VALUES]  # (components, k)
    is_pair = ~np.isnan(values)

    # V has a column for each pair, and a node has entries in the columns of its component.
    column_of_pair = is_pair.cumsum().reshape(is_pair.shape) - 1
    is_entry = is_pair[components.labels]
    columns = column_of_pair[components.labels][is_entry]
    pattern = Pattern.of(is_entry.sum(axis=1), columns, int(is_pair.sum()), graph.device)
    tensor = partial(torch.tensor, dtype=dtype, device=graph.device)
    return RitzPairs(tensor(values[is_pair]), Sparse(pattern, tensor(table[:, _VECTORS][is_entry])))


def _converged_pairs(graph: Graph, k: int) -> Array:
    """The eigenpairs of S = I - L with the largest values."""
    table = _empty_table(graph, k)
    looped = graph.with_self_loops()
    matrix = laplacian(looped)
    n_components = len(components_of(looped).sizes)
    wanted = k + n_components - 1  # leaves k to each component, beside the others' null vectors
    for rows, frequencies, vectors in component_pairs(
        looped, matrix, "symmetric", wanted, rtol=_TOLERANCE, maxiter=_RESTARTS
    ):
        found = frequencies.shape[1]
        table[rows, _VALUES, :found] = 1 - frequencies[:, None]
        table[rows, _VECTORS, :found] = vectors

    values, vectors = np.nan_to_num(table[:, _VALUES]), np.nan_to_num(table[:, _VECTORS])
    residual = abs(matrix @ vectors - (1 - values) * vectors).max(initial=0)
    if residual > _SPECTRAL_RADIUS * _TOLERANCE:
        warn(
            f"Ritz pairs reached a residual of {residual:.1e}. Lower n_ritz, or use ritz='lanczos'."
        )
    return table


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
        table[rows, _VALUES, :found] = pairs.values
        table[rows, _VECTORS, :found] = pairs.vectors
    return table


def _empty_table(graph: Graph, k: int) -> Array:
    return np.full((graph.n_nodes, 2, k), np.nan)
