"""The operators in plain torch, for any device and any derivative. Signals are (n, channels).

The notation is that of the kernels: the gradient is ``weight^(1/p) (far x_j - near x_i)``.
Rows are gathered by ``index_select``, because the gradient of ``x[index]`` is summed in no fixed
order on several threads.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from gsp._typing import Normalization
from gsp.calculus import meaning_of, rounding_level
from gsp.torch.operators._sparse import scatter_sum
from gsp.torch.operators._tensor_graph import TensorGraph


class _Stencil(NamedTuple):
    """The gradient's coefficients on each entry from `tail` to `head`, as (entries, 1) columns."""

    tail: Tensor
    head: Tensor
    near: Tensor
    far: Tensor
    weight: Tensor
    measure: Tensor  # ν, of shape (n, 1)
    rounding: float

    def difference(self, x: Tensor) -> Tensor:
        """Far x_j - near x_i, and zero where that is only the rounding of near and far."""
        at_head = self.far * x.index_select(0, self.head)
        at_tail = self.near * x.index_select(0, self.tail)
        difference = at_head - at_tail
        if not self.rounding:
            return difference
        is_rounding = difference.abs() < self.rounding * (at_head + at_tail).abs()
        return difference - difference.detach().where(is_rounding, 0)  # its derivative stays

    def total(self, values: Tensor) -> Tensor:
        """The sum over each node's entries."""
        return scatter_sum(values, self.tail, len(self.measure))


def _stencil(graph: TensorGraph, normalization: Normalization, dtype: torch.dtype) -> _Stencil:
    meaning = meaning_of(normalization)
    tail, head = graph.edge_index
    weight = graph.edge_weight[:, None]
    degrees = scatter_sum(weight, tail, graph.n_nodes)
    near = far = (tail != head)[:, None]  # a self-loop has no gradient
    if meaning.scales_by_degree:
        near = near * (weight / degrees.index_select(0, tail)).sqrt()
        far = far * (weight / degrees.index_select(0, head)).sqrt()
        weight = torch.ones_like(weight)
    if meaning.measures_by_degree:
        measure = degrees.where(degrees > 0, 1)
    else:
        measure = torch.ones_like(degrees)
    rounding = rounding_level(normalization, torch.finfo(dtype).eps)
    weight, measure = weight.to(dtype), measure.to(dtype)
    return _Stencil(tail, head, near.to(dtype), far.to(dtype), weight, measure, rounding)


def _diffusivity(g: Tensor, p: float) -> Tensor:
    """‖g‖^(p-2), and 0 at g = 0. Zeros are masked before the power, or its gradient is NaN."""
    squares = g.square().sum(1, keepdim=True)
    if p == 2:
        return torch.ones_like(squares)
    flat = squares == 0
    return (squares.masked_fill(flat, 1) ** (p / 2 - 1)).masked_fill(flat, 0)


def gradient(graph: TensorGraph, x: Tensor, p: float, normalization: Normalization) -> Tensor:
    stencil = _stencil(graph, normalization, x.dtype)
    return stencil.weight ** (1 / p) * stencil.difference(x)


def divergence(graph: TensorGraph, flow: Tensor, p: float, normalization: Normalization) -> Tensor:
    stencil = _stencil(graph, normalization, flow.dtype)
    weighted = stencil.weight ** (1 / p) * flow
    outflow = stencil.total(stencil.near * weighted)
    inflow = scatter_sum(stencil.far * weighted, stencil.head, graph.n_nodes)
    return (outflow - inflow) / stencil.measure


def variation(graph: TensorGraph, x: Tensor, p: float, normalization: Normalization) -> Tensor:
    stencil = _stencil(graph, normalization, x.dtype)
    g = stencil.difference(x)
    return (stencil.weight * _diffusivity(g, p) * g.square()).sum() / 2


def p_laplacian(graph: TensorGraph, x: Tensor, p: float, normalization: Normalization) -> Tensor:
    stencil = _stencil(graph, normalization, x.dtype)
    g = stencil.difference(x)
    return -stencil.total(stencil.weight * stencil.near * _diffusivity(g, p) * g) / stencil.measure


def message_passing(
    graph: TensorGraph, f: Tensor, x: Tensor, p: float, kappa: float, eps: float, steps: int
) -> Tensor:
    stencil = _stencil(graph, "symmetric", x.dtype)._replace(rounding=0)  # ε does its job
    near, far = stencil.near, stencil.far
    for _ in range(steps):
        m = (stencil.difference(f).square().sum(1, keepdim=True) + eps**2) ** (p / 2 - 1)
        neighbours = stencil.total(m * near * far * f.index_select(0, stencil.head))
        f = (neighbours + kappa * x) / (stencil.total(m * near**2) + kappa)
    return f
