"""Differences along the edges, on which the calculus and message passing are built.

Under the symmetric normalization they are taken of h = x/√d, and ‖∇x‖² = w ‖h_j - h_i‖². Every
formula is written in w, and not in √w, so that a weight of zero has a finite gradient.

Signals are (n, channels). Rows are gathered by ``index_select``, because the gradient of
``x[index]`` is summed in no fixed order on several threads.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from gsp._kernels.differences import inner_products, weighted_sums
from gsp._kernels.lanes import pack, unpack
from gsp._kernels.products import unsigned
from gsp._util.typing import Array
from gsp.graphs import entry_rows, stored_adjacency
from gsp.torch.operators._autograd import Fused, Wanted, either_form
from gsp.torch.operators._modes import is_readable, uncompiled, values_of, widest_float
from gsp.torch.operators._sparse import Pattern, row_sums
from gsp.torch.operators._tensor_graph import (
    TensorGraph,
    has_learned_weights,
    mirror_of,
    per_pattern,
    per_weights,
)

_FLOAT32_DEGREES = 1e-8, 1e8  # within this range, float32 has room for the squares of x/√d


class Coefficients(NamedTuple):
    """The weights and the degrees, through which a gradient reaches the graph's weights."""

    weights: Tensor  # (entries,), in the precision to work in, and zero on self-loops
    degrees: Tensor  # (n,), in the widest precision, and 1 at an isolated node

    def of_nodes(self, exponent: float) -> Tensor:
        """A power of the degrees, as a column in the precision to work in."""
        return (self.degrees**exponent).to(self.weights.dtype)[:, None]


@per_weights
def coefficients_of(graph: TensorGraph, dtype: torch.dtype) -> Coefficients:
    """Those for a signal of this precision. Degrees too large or small for it get float64."""
    weights = graph.edge_weight.to(torch.promote_types(graph.edge_weight.dtype, dtype))
    degrees = row_sums(pattern_of(graph), graph.edge_index[0], weights)
    degrees = degrees.where(degrees > 0, 1).to(widest_float(graph.device))
    precision = _working_precision(graph, degrees, dtype)
    weights = weights.to(precision)
    loops = _self_loops(graph)
    return Coefficients(weights.index_fill(0, loops, 0) if len(loops) else weights, degrees)


@per_pattern
def pattern_of(graph: TensorGraph) -> Pattern:
    """Where the adjacency matrix has entries."""
    return Pattern.of(stored_adjacency(graph.graph), graph.device)


@per_pattern
def compressed_rows(graph: TensorGraph) -> tuple[Array, Array]:
    """The same, as the kernels of the CPU take it."""
    matrix = stored_adjacency(graph.graph)
    return unsigned(matrix.indptr), unsigned(matrix.indices)


def differences(graph: TensorGraph, h: Tensor, rounding: float = 0) -> Tensor:
    """h_j - h_i on each entry, and zero where that is below `rounding` relative to its terms."""
    at_tail, at_head = (h.index_select(0, end) for end in graph.edge_index)
    difference = at_head - at_tail
    if not rounding:
        return difference
    is_rounding = difference.abs() < rounding * (at_head + at_tail).abs()
    return difference - difference.detach().where(is_rounding, 0)  # its derivative stays


def squared_distances(graph: TensorGraph, points: Tensor) -> Tensor:
    """‖points[i] - points[j]‖² for each entry (i, j)."""
    return either_form(partial(_plain_distances, graph), _SquaredDistances(graph), points)


def power(base: Tensor, exponent: float | Tensor) -> Tensor:
    """A power of a positive base. Torch's has a wrong second derivative at a tensor exponent 0."""
    return (exponent * base.log()).exp() if isinstance(exponent, Tensor) else base**exponent


def power_or_zero(base: Tensor, exponent: float | Tensor) -> Tensor:
    """The same for a base ≥ 0. At zero it is 0, or 1 if the exponent is 0, with no slope."""
    is_zero = base == 0
    # Zeros are masked before the power: afterwards, the gradient would be 0 · ∞.
    return torch.where(
        is_zero, 1.0 * (exponent == 0), power(base.masked_fill(is_zero, 1), exponent)
    )


def _working_precision(graph: TensorGraph, degrees: Tensor, dtype: torch.dtype) -> torch.dtype:
    if dtype == torch.float64 or not graph.n_nodes:
        return dtype
    if not has_learned_weights(graph):  # known on any device, even one without numbers
        fits = _fit_float32(graph.graph.degrees)
    else:
        fits = is_readable(degrees) and _fit_float32(values_of(degrees))
    return dtype if fits else widest_float(graph.device)


@uncompiled
def _fit_float32(degrees: Array) -> bool:
    least, most = _FLOAT32_DEGREES
    return bool(least <= degrees.min(where=degrees > 0, initial=1) and degrees.max() <= most)


@per_pattern
def _self_loops(graph: TensorGraph) -> Tensor:
    """The entries (i, i)."""
    [loops] = (entry_rows(graph.graph) == stored_adjacency(graph.graph).indices).nonzero()
    return torch.tensor(loops, device=graph.device)


def _plain_distances(graph: TensorGraph, points: Tensor) -> Tensor:
    return differences(graph, points).square().sum(1)


@dataclass
class _SquaredDistances(Fused):
    graph: TensorGraph

    def forward(self, _: Wanted, points: Array) -> list[Array]:
        packed = pack(points)
        return [inner_products(*compressed_rows(self.graph), packed, packed, 0.0)]

    def backward(self, _: Wanted, grad: Array, points: Array) -> list[Array]:
        of_edge = grad + grad.take(mirror_of(self.graph).numpy())
        sums = weighted_sums(*compressed_rows(self.graph), -2 * of_edge, pack(points), 0.0)
        return [unpack(sums, points)]
