"""Graphs as tensors, and the differentiable operators on them. Nothing here has parameters."""

from gsp.torch.operators._affinity import affinities, affinities_by_type, affinity_of
from gsp.torch.operators._autograd import first_order
from gsp.torch.operators._calculus import (
    as_columns,
    divergence,
    gradient,
    p_laplacian,
    shaped_like,
    variation,
)
from gsp.torch.operators._chebyshev import ShiftedLaplacian, shifted_laplacian
from gsp.torch.operators._conversion import GraphLike, as_domain, as_tensor_graph, check_tensor
from gsp.torch.operators._differences import squared_distances
from gsp.torch.operators._encoding import positional_encoding
from gsp.torch.operators._features import as_features, as_matrix, dropout
from gsp.torch.operators._lanczos import BatchedLanczos, Batching, lanczos, tridiagonalize
from gsp.torch.operators._message_passing import check_propagation, each_state, message_passing
from gsp.torch.operators._modes import (
    at_least_float32,
    check_host_memory,
    has_values,
    is_differentiated,
    outside_transforms,
    uncompiled,
    unwrapped,
    values_of,
    widened,
    widest_float,
)
from gsp.torch.operators._ritz import RitzMethod, ritz_pairs
from gsp.torch.operators._sparse import Pattern, Sparse, scatter_sum
from gsp.torch.operators._tensor_graph import (
    TensorGraph,
    has_learned_weights,
    pattern_graph,
    per_pattern,
    per_weights,
    with_weights,
)

__all__ = [
    "BatchedLanczos",
    "Batching",
    "GraphLike",
    "Pattern",
    "RitzMethod",
    "ShiftedLaplacian",
    "Sparse",
    "TensorGraph",
    "affinities",
    "affinities_by_type",
    "affinity_of",
    "as_columns",
    "as_domain",
    "as_features",
    "as_matrix",
    "as_tensor_graph",
    "at_least_float32",
    "check_host_memory",
    "check_propagation",
    "check_tensor",
    "divergence",
    "dropout",
    "each_state",
    "first_order",
    "gradient",
    "has_learned_weights",
    "has_values",
    "is_differentiated",
    "lanczos",
    "message_passing",
    "outside_transforms",
    "p_laplacian",
    "pattern_graph",
    "per_pattern",
    "per_weights",
    "positional_encoding",
    "ritz_pairs",
    "scatter_sum",
    "shaped_like",
    "shifted_laplacian",
    "squared_distances",
    "tridiagonalize",
    "uncompiled",
    "unwrapped",
    "values_of",
    "variation",
    "widened",
    "widest_float",
    "with_weights",
]
