"""Graphs as tensors, and the differentiable operators on them. Nothing here has parameters."""

from gsp.torch.operators._affinity import affinities, affinities_by_type, affinity_of
from gsp.torch.operators._autograd import Fused, Pullback, as_torch_would
from gsp.torch.operators._calculus import (
    as_columns,
    divergence,
    gradient,
    p_laplacian,
    shaped_like,
    variation,
)
from gsp.torch.operators._conversion import GraphLike, as_tensor_graph, check_tensor
from gsp.torch.operators._distances import squared_distances
from gsp.torch.operators._encoding import positional_encoding
from gsp.torch.operators._features import as_features, as_matrix, dropout
from gsp.torch.operators._lanczos import BatchedLanczos, Batching, lanczos, tridiagonalize
from gsp.torch.operators._message_passing import check_propagation, each_state, message_passing
from gsp.torch.operators._modes import (
    at_least_float32,
    check_host_memory,
    has_values,
    is_differentiated,
    uncompiled,
    widened,
    widest_float,
)
from gsp.torch.operators._ritz import RitzMethod, ritz_pairs
from gsp.torch.operators._sparse import Pattern, Sparse, scatter_sum
from gsp.torch.operators._tensor_graph import (
    Reweighted,
    TensorGraph,
    has_learned_weights,
    per_pattern,
    per_weights,
)

__all__ = [
    "BatchedLanczos",
    "Batching",
    "Fused",
    "GraphLike",
    "Pattern",
    "Pullback",
    "Reweighted",
    "RitzMethod",
    "Sparse",
    "TensorGraph",
    "affinities",
    "affinities_by_type",
    "affinity_of",
    "as_columns",
    "as_features",
    "as_matrix",
    "as_tensor_graph",
    "as_torch_would",
    "at_least_float32",
    "check_host_memory",
    "check_propagation",
    "check_tensor",
    "divergence",
    "dropout",
    "each_state",
    "gradient",
    "has_learned_weights",
    "has_values",
    "is_differentiated",
    "lanczos",
    "message_passing",
    "p_laplacian",
    "per_pattern",
    "per_weights",
    "positional_encoding",
    "ritz_pairs",
    "scatter_sum",
    "shaped_like",
    "squared_distances",
    "tridiagonalize",
    "uncompiled",
    "variation",
    "widened",
    "widest_float",
]
