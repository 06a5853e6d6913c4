"""Ritz pairs of S for each connected component, so that a graph's pairs ignore its batch."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from gsp._limits import warn
from gsp._typing import Array
from gsp.calculus import affinity, laplacian
from gsp.graphs import Graph, component_labels
from gsp.spectral import component_pairs, lanczos
from gsp.torch._graph import TensorGraph, lasting
from gsp.torch._sparse import Pattern, Sparse

RitzMethod: TypeAlias = Literal["converged", "lanczos"]

_TOLERANCE = 1e-9
_RESTARTS = 500


class RitzPairs(NamedTuple):
    """S ≈ V diag(values) Vᵀ, where each column of V lives on one component."""

    values: Tensor
    vectors: Sparse


@lasting
def ritz_pairs(graph: TensorGraph, k: int, method: RitzMethod, dtype: torch.dtype) -> RitzPairs:
    """At most k pairs of each component, found once per graph."""
    if (key := (ritz_pairs, k, method, dtype, graph.device)) not in graph._tensors:
        values, vectors = graph._prepare(_METHODS[method], k).transpose(1, 0, 2)
        found, labels = ~np.isnan(values), component_labels(graph.graph)
        first_nodes = np.unique(labels, return_index=True)[1]
        kept = found[first_nodes]
        columns = (kept.cumsum().reshape(kept.shape) - 1)[labels][found]
        pattern = Pattern(found.sum(axis=1), columns, int(kept.sum()), graph.device)
        r, v = (
            torch.tensor(array, dtype=dtype, device=graph.device)
            for array in (values[first_nodes][kept], vectors[found])
        )
        graph._tensors[key] = RitzPairs(r, Sparse(pattern, v))
    return graph._tensors[key]


# Both methods return an (n, 2, k) array: at each node, the values of its component and its own
# entries of the vectors. NaN pads a component that has fewer than k pairs.


def _converged(graph: Graph, k: int) -> Array:
    """The eigenpairs with the largest values."""
    looped, table = graph.with_self_loops(), np.full((graph.n_nodes, 2, k), np.nan)
    matrix, n_components = laplacian(looped), component_labels(looped).max(initial=0) + 1
    wanted = k + n_components - 1  # leaves k to each component, beside the others' null vectors
    for rows, frequencies, vectors in component_pairs(
        looped, matrix, "symmetric", wanted, False, _TOLERANCE, _RESTARTS
    ):
        table[rows, 0, : vectors.shape[2]] = 1 - frequencies[:, None]
        table[rows, 1, : vectors.shape[2]] = vectors
    values, vectors = np.nan_to_num(table).transpose(1, 0, 2)
    if (residual := abs(matrix @ vectors - (1 - values) * vectors).max(initial=0)) > 2 * _TOLERANCE:
        warn(
            f"Ritz pairs reached a residual of {residual:.1e}. Lower n_ritz, or use ritz='lanczos'."
        )
    return table


def _one_run(graph: Graph, k: int) -> Array:
    """Algorithm 1 as written: k steps from one random vector."""
    matrix, labels = affinity(graph.with_self_loops()), component_labels(graph)
    table, order = np.full((graph.n_nodes, 2, k), np.nan), np.argsort(labels, kind="stable")
    blocks, sizes = matrix[order][:, order], np.bincount(labels)
    for size, end in zip(sizes, sizes.cumsum(), strict=True):
        span, start = slice(end - size, end), np.random.default_rng(0).standard_normal(size)
        pairs = lanczos(blocks[span, span], start, k).ritz()
        table[order[span], 0, : len(pairs.values)] = pairs.values
        table[order[span], 1, : len(pairs.values)] = pairs.vectors
    return table


_METHODS = {"converged": _converged, "lanczos": _one_run}
