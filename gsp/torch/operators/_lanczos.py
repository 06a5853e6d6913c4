"""The Lanczos process under autograd, for many graphs at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gsp._kernels import lanczos as kernels
from gsp._kernels.products import unsigned
from gsp._util.checks import check_count, check_number
from gsp._util.typing import Array
from gsp.torch.operators._autograd import Fused, Wanted, either_form
from gsp.torch.operators._modes import check_host_memory
from gsp.torch.operators._sparse import Pattern, Sparse, index_dtype, scatter_sum

_BREAKDOWN = 1e-8  # the β, relative to ‖A‖, below which half of the next vector's digits are lost
_NOISE = 2.0**-46  # the rounding error in an entry of S q, where both have norm 1: 64 roundings
_ASYMMETRY = 1e-4  # the ‖A - Aᵀ‖ / ‖A‖ that rounding in float32 cannot explain
_LIVE_BASES = 4  # arrays of the size of Q, or of T, that one step and its gradient hold at once


@dataclass(frozen=True, eq=False, repr=False)
class BatchedLanczos:
    """Q and T = QᵀAQ for each graph. After a graph's breakdown, its later columns are zero.

    Attributes
    ----------
    basis : (..., n, k) Tensor
    tridiagonal : (..., k, k) Tensor, or (graphs, k, k) if `batch` was given
    """

    basis: Tensor
    tridiagonal: Tensor

    def __repr__(self) -> str:
        shapes = (f"{name}={tuple(tensor.shape)}" for name, tensor in vars(self).items())
        return f"BatchedLanczos({', '.join(shapes)})"


def lanczos(
    operator: Any, start: Tensor, k: int, *, batch: Tensor | None = None, rtol: float = 1e-8
) -> BatchedLanczos:
    """The differentiable `gsp.lanczos`, for a batch: QᵀAQ = T, from q₁ = x / ‖x‖.

    Each graph breaks down on its own, and gradients stay finite and right through that. The
    recurrence runs in float64, since in float32 a breakdown cannot be told from a small β.

    Parameters
    ----------
    operator : (..., n, n) Tensor, or callable
        The symmetric A, dense or sparse, or a function that returns A x for a float64 x of the
        shape of `start`.
    start : (..., n) Tensor
    k : int
        The number of steps.
    batch : (n,) Tensor of int, optional
        For a disjoint union, the graph of each node, as in PyTorch Geometric. A must not
        join two graphs.
    rtol : float
        A graph breaks down once β ≤ rtol · ‖A‖.

    Returns
    -------
    BatchedLanczos
        In the dtype of `start`.

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> swap = torch.tensor([[0.0, 1.0], [1.0, 0.0]])
    >>> functional.lanczos(swap, torch.tensor([1.0, 0.0]), 3).tridiagonal
    tensor([[0., 1., 0.],
            [1., 0., 0.],
            [0., 0., 0.]])
    """
    k = check_count("k", k, least=1)
    rtol = check_number("rtol", rtol, above=0, most=1)
    if not (isinstance(start, Tensor) and start.is_floating_point() and start.ndim):
        raise TypeError("start must be a floating-point tensor of shape (..., n).")
    multiply = _as_function(operator, start.shape)
    if batch is None:
        graphs = start.shape[:-1]
        batch = torch.arange(graphs.numel(), device=start.device).repeat_interleave(start.shape[-1])
    elif not _numbers_graphs(batch, start):
        raise ValueError("batch must number the graph of each entry of a start of shape (n,).")
    else:
        batch = batch.long()
        graphs = torch.Size([int(batch.max()) + 1 if len(batch) else 0])

    def multiply_flat(x: Tensor) -> Tensor:
        return multiply(x.reshape(start.shape)).flatten()

    batching = Batching(batch, graphs.numel())
    check_host_memory(batching.n_bytes(k), start.device, "The Lanczos process", "Lower k.")
    first = start.double().flatten()
    sizes = first.detach().abs()
    largest = sizes.new_zeros(batching.n_graphs).scatter_reduce(0, batch, sizes, "amax")
    first = first / batching.spread(largest.where(largest > 0, 1))  # so that it can be squared
    squared_norm = _rough_squared_norm(multiply_flat, first, batching)
    q, t = _tridiagonalize(multiply_flat, first, k, batching, squared_norm, rtol)
    return BatchedLanczos(q.reshape(*start.shape, k).to(start), t.reshape(*graphs, k, k).to(start))


class Batching(NamedTuple):
    """Which graph of a disjoint union each node is in. A single graph needs no scattering."""

    graph_of_node: Tensor
    n_graphs: int

    def total(self, values: Tensor) -> Tensor:
        """The sum over each graph's nodes."""
        if self.n_graphs == 1:
            return values.sum(0, keepdim=True)
        return scatter_sum(values, self.graph_of_node, self.n_graphs)

    def spread(self, values: Tensor) -> Tensor:
        """Each graph's value at each of its nodes, or something that broadcasts to that."""
        if self.n_graphs == 1:
            return values
        return values.index_select(0, self.graph_of_node)

    def projection(self, basis: Tensor, z: Tensor) -> Tensor:
        """Q Qᵀ z, on each graph."""
        if self.n_graphs == 1:
            return basis @ (z @ basis)
        coefficients = self.total(basis * z[:, None])
        return (basis * self.spread(coefficients)).sum(1)

    def block_diagonal(self, basis: Tensor) -> Tensor | Sparse:
        """The (n, k) bases of all graphs as one matrix Q, with k columns for each graph."""
        if self.n_graphs == 1:
            return basis
        n, k = basis.shape
        count = partial(
            torch.arange, dtype=index_dtype(n * k, self.n_graphs * k), device=basis.device
        )
        indptr = count(n + 1) * k
        columns = self.graph_of_node.to(indptr.dtype)[:, None] * k + count(k)
        return Sparse(Pattern(indptr, columns.flatten(), self.n_graphs * k), basis.flatten())

    def n_bytes(self, k: int) -> int:
        """About what k steps need. For a gradient, the basis of each step is kept."""
        n = len(self.graph_of_node)
        n_bases = (k + 1) / 2 + _LIVE_BASES if torch.is_grad_enabled() else _LIVE_BASES
        copies = 1 if self.n_graphs == 1 else 3  # a projection on several graphs has two of its own
        return 8 * int(copies * n_bases * n * k + _LIVE_BASES * self.n_graphs * k**2)


def decomposed(affinity: Sparse, k: int, batching: Batching) -> tuple[Tensor | Sparse, Tensor]:
    """Q and the (graphs, k, k) matrices T, after k steps from the vector of ones, if ‖S‖ = 1."""
    n = affinity.pattern.n_rows

    def plain(values: Tensor) -> Tensor:
        def multiply(vector: Tensor) -> Tensor:
            return (Sparse(affinity.pattern, values) @ vector[:, None])[:, 0]

        start, squared_norm = values.new_ones(n), values.new_ones(batching.n_graphs)
        q, t = _tridiagonalize(multiply, start, k, batching, squared_norm, noise=_NOISE)
        return torch.cat([q.flatten(), t.flatten()])

    both = either_form(plain, _Lanczos(affinity.pattern, batching, k), affinity.values)
    q, t = both.split([n * k, batching.n_graphs * k**2])
    return batching.block_diagonal(q.reshape(n, k)), t.reshape(-1, k, k)


@dataclass
class _Lanczos(Fused):
    """The steps in kernels. A fused form returns one tensor: Q and then T, flattened."""

    pattern: Pattern
    batching: Batching
    k: int

    def forward(self, _: Wanted, values: Array) -> list[Array]:
        matrix, n_graphs = self.pattern.on_kernels(values), self.batching.n_graphs
        q, t = kernels.forward(matrix, self._graph_of, n_graphs, self.k, _BREAKDOWN, _NOISE)
        return [np.append(q, t), q, t]

    def backward(self, _: Wanted, grad: Array, values: Array, q: Array, t: Array) -> list[Array]:
        grad_q, grad_t = np.split(grad.copy(), [q.size])
        grads = grad_q.reshape(q.shape), grad_t.reshape(t.shape)
        return [kernels.backward(self.pattern.on_kernels(values), self._graph_of, q, t, *grads)]

    @property
    def _graph_of(self) -> Array:
        return unsigned(self.batching.graph_of_node.numpy())


def _tridiagonalize(
    multiply: Callable[[Tensor], Tensor],
    start: Tensor,
    k: int,
    batching: Batching,
    squared_norm: Tensor,
    rtol: float = _BREAKDOWN,
    *,
    noise: float = 0,
) -> tuple[Tensor, Tensor]:
    """The (n, k) basis and (graphs, k, k) tridiagonals of a disjoint union, on checked input.

    A step normalises the residual z to q = z / β, and takes the next residual from A q by
    projecting out the whole basis. T has γ = qᵀAq on its diagonal, and β beside it.
    `squared_norm` is a lower bound on each graph's ‖A‖², which the steps improve.

    Nodes that a symmetry exchanges have equal entries in each q, but for rounding. The steps
    magnify that as they do any eigenvector that the basis lacks, until the last columns depend on
    the order of the nodes. To prevent it, entries of z within `noise` of each other are made equal.
    """
    least_square = torch.zeros_like(squared_norm)  # any start will do, unless it is zero
    basis = start.new_zeros(len(start), 0)
    gammas, betas = [], []
    z = start
    for step in range(k):
        square = batching.total(z.square())
        broken_down = square <= least_square
        # Masked before the root and the division: afterwards, the gradient would be 0 · ∞.
        beta = square.masked_fill(broken_down, 1).sqrt()
        q = z * batching.spread(beta.reciprocal().masked_fill(broken_down, 0))
        basis = torch.cat([basis, q[:, None]], 1)
        z = multiply(q)
        gammas.append(batching.total(q * z))
        betas.append(beta.masked_fill(broken_down, 0))
        if step == k - 1:
            break

        squared_norm = torch.maximum(squared_norm, batching.total(z.detach().square()))
        z = z - batching.projection(basis, z)
        # If the second pass takes away most of what the first has left, z lay in the span.
        surviving = kernels.LEAST_SURVIVING * batching.total(z.detach().square())
        least_square = torch.maximum(rtol**2 * squared_norm, surviving)
        # A second pass removes what rounding left. That is zero in theory, and has no derivative.
        z = z - batching.projection(basis.detach(), z.detach())
        if noise:
            z = z + _shift_to_equal(z.detach(), noise)
    above = torch.stack(betas, 1)[:, 1:].diag_embed(1)
    return basis, torch.stack(gammas, 1).diag_embed() + above + above.mT


def _shift_to_equal(z: Tensor, noise: float) -> Tensor:
    """What moves each entry to the least one of its cluster, in which no gap exceeds `noise`."""
    ascending, order = z.sort()
    begins_cluster = ascending.diff(prepend=ascending[:1]) > noise
    least = ascending.where(begins_cluster, ascending[:1]).cummax(0).values
    steps = least - ascending
    steps = steps.where(steps >= -noise, 0)  # a long chain of small gaps is no rounding
    return torch.zeros_like(z).scatter(0, order, steps)


def _rough_squared_norm(
    multiply: Callable[[Tensor], Tensor], start: Tensor, batching: Batching
) -> Tensor:
    """A lower bound on each graph's ‖A‖². The start cannot give one, if it is a null vector."""
    with torch.no_grad():
        irregular = torch.arange(len(start), dtype=start.dtype, device=start.device).square().cos()
        image = multiply(irregular)
        return (batching.total(image.square()) / batching.total(irregular.square())).nan_to_num()


def _numbers_graphs(batch: Any, start: Tensor) -> bool:
    if not isinstance(batch, Tensor) or batch.is_floating_point():
        return False
    return batch.ndim == 1 and batch.shape == start.shape and not (batch < 0).any()


def _as_function(operator: Any, shape: torch.Size) -> Callable[[Tensor], Tensor]:
    if callable(operator):
        return operator
    if not isinstance(operator, Tensor):
        raise TypeError(f"operator must be a tensor or a function, got {type(operator).__name__}.")
    n, is_dense = shape[-1], operator.layout == torch.strided
    one_for_all = is_dense and operator.shape == (n, n)
    if not one_for_all and operator.shape != (*shape, n):
        raise ValueError(
            f"start has shape {tuple(shape)}, so operator must have {(*shape, n)}, "
            f"got {tuple(operator.shape)}."
        )
    matrix = operator.double() if is_dense else operator.double().to_sparse_coo()
    checked = matrix.detach()
    if (checked - checked.mT).square().sum() > _ASYMMETRY**2 * checked.square().sum():
        raise ValueError("operator must be symmetric.")
    if is_dense:
        return lambda x: (matrix @ x[..., None])[..., 0]
    matrix = matrix.coalesce()
    *graph, rows, columns = matrix.indices()
    values = matrix.values()
    return lambda x: torch.zeros_like(x).index_put(
        (*graph, rows), values * x[(*graph, columns)], accumulate=True
    )
