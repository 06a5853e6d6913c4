"""The operators in plain torch, for any device and any derivative. Signals are (n, channels).

The notation is that of the kernels: the gradient is ``weight^(1/p) (far x_j - near x_i)``.
Rows are gathered by ``index_select``, because the gradient of ``x[index]`` is summed in no fixed
order on several threads.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from gsp._typing import Normalization
from gsp.calculus import rounding_level
from gsp.torch._graph import TensorGraph


class _Edges(NamedTuple):
    tail: Tensor
    head: Tensor
    near: Tensor
    far: Tensor
    weight: Tensor
    measure: Tensor
    rounding: float

    def difference(self, x: Tensor) -> Tensor:
        head = self.far * x.index_select(0, self.head)
        tail = self.near * x.index_select(0, self.tail)
        if not self.rounding:
            return head - tail
        step, size = (head - tail).detach(), (head + tail).detach()
        return head - tail - step * (step.abs() < self.rounding * size.abs())

    def total(self, values: Tensor) -> Tensor:
        """The sum over each node's entries."""
        return scatter_sum(values, self.tail, len(self.measure))


def scatter_sum(values: Tensor, index: Tensor, n: int) -> Tensor:
    """Row i is the sum of the rows of `values` whose index is i."""
    return values.new_zeros((n, *values.shape[1:])).index_add(0, index, values)


def measure(graph: TensorGraph, normalization: Normalization) -> Tensor:
    """ν, of shape (n, 1)."""
    degrees = scatter_sum(graph.edge_weight[:, None], graph.edge_index[0], graph.n_nodes)
    return torch.where((degrees > 0) & (normalization == "random_walk"), degrees, 1)


def _edges(graph: TensorGraph, normalization: Normalization, dtype: torch.dtype) -> _Edges:
    (tail, head), weight = graph.edge_index, graph.edge_weight[:, None]
    near = far = (tail != head)[:, None]
    if normalization == "symmetric":
        degrees = scatter_sum(weight, tail, graph.n_nodes)
        near, far = (near * (weight / degrees.index_select(0, end)).sqrt() for end in (tail, head))
        weight = torch.ones_like(weight)
    near, far, weight, nu = (
        t.to(dtype) for t in (near, far, weight, measure(graph, normalization))
    )
    rounding = rounding_level(normalization, torch.finfo(dtype).eps)
    return _Edges(tail, head, near, far, weight, nu, rounding)


def _stiffness(g: Tensor, p: float) -> Tensor:
    """‖g‖^(p-2), and 0 at g = 0. Zeros are masked before the power, or its gradient is NaN."""
    squares = g.square().sum(1, keepdim=True)
    flat = squares == 0
    return torch.where(flat, float(p == 2), squares.masked_fill(flat, 1) ** (p / 2 - 1))


def gradient(graph: TensorGraph, x: Tensor, p: float, normalization: Normalization) -> Tensor:
    edges = _edges(graph, normalization, x.dtype)
    return edges.weight ** (1 / p) * edges.difference(x)


def divergence(graph: TensorGraph, flow: Tensor, p: float, normalization: Normalization) -> Tensor:
    edges = _edges(graph, normalization, flow.dtype)
    flow = edges.weight ** (1 / p) * flow
    inflow = scatter_sum(edges.far * flow, edges.head, graph.n_nodes)
    return (edges.total(edges.near * flow) - inflow) / edges.measure


def variation(graph: TensorGraph, x: Tensor, p: float, normalization: Normalization) -> Tensor:
    edges = _edges(graph, normalization, x.dtype)
    g = edges.difference(x)
    return (edges.weight * _stiffness(g, p) * g.square()).sum() / 2


def p_laplacian(graph: TensorGraph, x: Tensor, p: float, normalization: Normalization) -> Tensor:
    edges = _edges(graph, normalization, x.dtype)
    g = edges.difference(x)
    return -edges.total(edges.weight * edges.near * _stiffness(g, p) * g) / edges.measure


def message_passing(
    graph: TensorGraph, f: Tensor, x: Tensor, p: float, kappa: float, eps: float, steps: int
) -> Tensor:
    edges = _edges(graph, "symmetric", x.dtype)._replace(rounding=0)
    for _ in range(steps):
        m = (edges.difference(f).square().sum(1, keepdim=True) + eps**2) ** (p / 2 - 1)
        neighbours = edges.total(m * edges.near * edges.far * f.index_select(0, edges.head))
        f = (neighbours + kappa * x) / (edges.total(m * edges.near**2) + kappa)
    return f
