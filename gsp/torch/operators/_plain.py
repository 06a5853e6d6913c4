"""The operators in plain torch, for any device and any derivative. Signals are (n, channels).

The notation is that of the kernels: the gradient is ``weight^(1/p) (far x_j - near x_i)``.
Rows are gathered by ``index_select``, because the gradient of ``x[index]`` is summed in no fixed
order on several threads.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from gsp._util.typing import Normalization
from gsp.calculus import meaning_of, rounding_level
from gsp.torch.operators._sparse import scatter_sum
from gsp.torch.operators._tensor_graph import TensorGraph


class _Stencil(NamedTuple):
    """The gradient's coefficients on each entry from `tail` to `head`, as (entries, 1) columns.

    Weights and the measure keep the graph's precision. In float32 both may be zero at a node of
    tiny degree, though their ratio is near 1.
    """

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
    degrees = degrees.where(degrees > 0, 1)
    near = far = (tail != head)[:, None]  # a self-loop has no gradient
    if meaning.scales_by_degree:
        near = near * weight.sqrt() / degrees.sqrt().index_select(0, tail)
        far = far * weight.sqrt() / degrees.sqrt().index_select(0, head)
        weight = torch.ones_like(weight, dtype=dtype)
    measure = degrees if meaning.measures_by_degree else torch.ones_like(degrees, dtype=dtype)
    rounding = rounding_level(normalization, torch.finfo(dtype).eps)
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
    return (stencil.weight ** (1 / p)).to(x.dtype) * stencil.difference(x)


def divergence(graph: TensorGraph, flow: Tensor, p: float, normalization: Normalization) -> Tensor:
    stencil = _stencil(graph, normalization, flow.dtype)
    weighted = stencil.weight ** (1 / p) * flow
    outflow = stencil.total(stencil.near * weighted)
    inflow = scatter_sum(stencil.far * weighted, stencil.head, graph.n_nodes)
    return ((outflow - inflow) / stencil.measure).to(flow.dtype)


def variation(graph: TensorGraph, x: Tensor, p: float, normalization: Normalization) -> Tensor:
    stencil = _stencil(graph, normalization, x.dtype)
    g = stencil.difference(x)
    powers = _diffusivity(g, p) * g.square().sum(1, keepdim=True)
    return ((stencil.weight * powers).sum() / 2).to(x.dtype)


def p_laplacian(graph: TensorGraph, x: Tensor, p: float, normalization: Normalization) -> Tensor:
    stencil = _stencil(graph, normalization, x.dtype)
    g = stencil.difference(x)
    share = (stencil.weight / stencil.measure.index_select(0, stencil.tail)).to(x.dtype)
    return -stencil.total(share * stencil.near * _diffusivity(g, p) * g)


def message_passing(
    graph: TensorGraph,
    f: Tensor,
    x: Tensor,
    p: float | Tensor,
    kappa: float | Tensor,
    eps: float,
    steps: int,
) -> Tensor:
    stencil = _stencil(graph, "symmetric", x.dtype)._replace(rounding=0)  # ε does its job
    near, far = stencil.near, stencil.far
    for _ in range(steps):
        m = _power(stencil.difference(f).square().sum(1, keepdim=True) + eps**2, p / 2 - 1)
        neighbours = stencil.total(m * near * far * f.index_select(0, stencil.head))
        f = (neighbours + kappa * x) / (stencil.total(m * near**2) + kappa)
    return f


def _power(base: Tensor, exponent: float | Tensor) -> Tensor:
    """Torch's own power has a wrong second derivative where a tensor exponent is zero."""
    return (exponent * base.log()).exp() if isinstance(exponent, Tensor) else base**exponent
