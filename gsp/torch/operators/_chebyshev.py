"""Polynomial filters Σ c_k T_k(A) x, in Chebyshev's basis and the matrix A = 2L/bound - I.

Given the gradient b for the result, Clenshaw's recurrence β_k = c_k b + 2A β_(k+1) - β_(k+2) runs
down from the last term. With t_k = T_k(A) x, the gradients are

    x:  c_0 b + A β_1 - β_2        c_k:  ⟨b, t_k⟩        A:  β_1 t_0ᵀ + 2 Σ_(k>1) β_k t_(k-1)ᵀ

The recurrence for t_k runs backwards as well as forwards, so memory does not grow with the order.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import scipy.sparse as sp
import torch
from torch import Tensor

from gsp._util.typing import Normalization
from gsp.calculus import Operator, matrix_of, meaning_of
from gsp.graphs import per_domain
from gsp.torch.operators._affinity import with_loops
from gsp.torch.operators._autograd import Fused, Wanted, either_form
from gsp.torch.operators._differences import coefficients_of, pattern_of
from gsp.torch.operators._modes import lasting
from gsp.torch.operators._sparse import Pattern, Sparse, row_sums
from gsp.torch.operators._tensor_graph import TensorGraph, per_weights


class ShiftedLaplacian(NamedTuple):
    """2L/bound - I, as ν^(-1/2) A ν^(1/2) with a symmetric A. Its spectrum lies in [-1, 1]."""

    matrix: Sparse  # A
    root: Tensor  # √ν, as a column

    def series(self, coefficients: Tensor, x: Tensor) -> Tensor:
        """Apply (order + 1, filters, channels or 1) coefficients: (filters, n, channels)."""
        pattern, values, _ = self.matrix
        c = coefficients.to(values.dtype).to(values.device)[:, :, None]
        if len(c) == 1:
            c = torch.cat([c, torch.zeros_like(c)])
        fused = _Series(pattern)
        return either_form(fused.plain, fused, x * self.root, c, 2 * values) / self.root


def shifted_laplacian(
    graph: TensorGraph | Operator, normalization: Normalization, bound: float, like: Tensor
) -> ShiftedLaplacian:
    """That of a graph or an operator, for signals of the device and the precision of `like`."""
    if isinstance(graph, Operator):
        return _of_operator(graph, bound, like.dtype, like.device)
    return _of_graph(graph, normalization, bound, like.dtype)


@per_weights
def _of_graph(
    graph: TensorGraph, normalization: Normalization, bound: float, dtype: torch.dtype
) -> ShiftedLaplacian:
    meaning, coefficients = meaning_of(normalization), coefficients_of(graph, dtype)
    weights, (tail, head) = coefficients.weights, graph.edge_index
    diagonal = row_sums(pattern_of(graph), tail, weights)  # a self-loop cancels in D - W
    if any(meaning):
        scale = coefficients.of_nodes(-0.5)[:, 0]
        weights = weights * scale.index_select(0, tail) * scale.index_select(0, head)
        diagonal = diagonal * scale * scale
    looped = with_loops(graph)
    values = looped.summed(-2 / bound * weights, 2 / bound * diagonal - 1)
    root = coefficients.of_nodes(0.5 if meaning.measures_by_degree else 0)
    return ShiftedLaplacian(Sparse(looped.pattern, values), root)


@per_domain
@lasting
def _of_operator(
    operator: Operator, bound: float, dtype: torch.dtype, device: torch.device
) -> ShiftedLaplacian:
    laplacian = matrix_of(operator, "symmetric")
    if not sp.issparse(laplacian):
        raise ValueError(
            "This Operator is dense, as teleportation makes that of a directed graph, and torch's "
            "filters need a sparse one. gsp.apply_filter takes it, without gradients."
        )
    n = operator.n_nodes
    matrix = sp.csr_array(laplacian * (2 / bound) - sp.eye_array(n))
    matrix.sort_indices()
    pattern = Pattern.of(matrix, device)
    values, root = (
        torch.tensor(each, dtype=dtype, device=device)
        for each in (matrix.data, operator.mass[:, None] ** 0.5)
    )
    return ShiftedLaplacian(Sparse(pattern, values), root)


@dataclass
class _Series(Fused):
    """Its inputs are x, the (order + 1, filters, 1, channels or 1) c, and the values of 2A."""

    takes_tensors: ClassVar[bool] = True
    pattern: Pattern

    def plain(self, x: Tensor, c: Tensor, values: Tensor) -> Tensor:
        doubled = Sparse(self.pattern, values)
        lower, upper = x, doubled @ x / 2
        total = c[0] * lower + c[1] * upper
        for c_k in c[2:]:
            lower, upper = upper, doubled @ upper - lower
            total = total + c_k * upper
        return total

    def forward(self, _: Wanted, x: Tensor, c: Tensor, values: Tensor) -> list[Tensor]:
        """The same in place. It keeps the last two terms."""
        doubled = Sparse(self.pattern, values.detach())
        lower, upper = x, (doubled @ x).div_(2)
        total = (c[0] * lower).addcmul_(c[1], upper)
        for c_k in c[2:]:
            lower, upper = upper, (doubled @ upper).sub_(lower)
            total.addcmul_(c_k, upper)
        return [total, lower, upper]

    def backward(self, wanted: Wanted, b: Tensor, *saved: Tensor) -> list[Tensor | None]:
        x, c, values, lower, upper = (each.detach() for each in saved)  # t_(k-1) and t_k
        doubled = Sparse(self.pattern, values)
        for_c = torch.empty_like(c) if wanted[1] else None
        for_values = torch.zeros_like(values) if wanted[2] else None
        beta, previous = _weighted(c[-1], b), torch.zeros_like(x)
        for k in reversed(range(1, len(c))):
            half = 0.5 if k == 1 else 1  # t_1 is A t_0, where later terms have 2A
            if for_c is not None:
                for_c[k] = (b * upper).sum_to_size(c[k].shape)
            if for_values is not None:
                for_values.add_(_sampled_product(doubled, beta, lower), alpha=half)
            if k > 1 and any(wanted[1:]):
                lower, upper = (doubled @ lower).sub_(upper), lower
            following = _weighted(c[k - 1], b).sub_(previous).add_(doubled @ beta, alpha=half)
            beta, previous = following, beta
        if for_c is not None:
            for_c[0] = (b * x).sum_to_size(c[0].shape)
        return [beta, for_c, for_values]


def _weighted(c_k: Tensor, b: Tensor) -> Tensor:
    """Σ c b over the filters."""
    return c_k[0] * b[0] if len(b) == 1 else (c_k * b).sum(0)


@torch.enable_grad()
def _sampled_product(matrix: Sparse, left: Tensor, right: Tensor) -> Tensor:
    """``left @ right.T`` at the entries of a matrix: the gradient of ⟨left, matrix @ right⟩."""
    values = matrix.values.detach().requires_grad_()
    return torch.autograd.grad(Sparse(matrix.pattern, values) @ right, values, left)[0]
