"""The Lanczos process under autograd, for many graphs at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gsp._checks import check_count, check_number
from gsp.torch._plain import scatter_sum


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
        For a disjoint union, the graph of each node, as in PyTorch Geometric.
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
    k, rtol = check_count("k", k, least=1), check_number("rtol", rtol, above=0, most=1)
    if not (isinstance(start, Tensor) and start.is_floating_point() and start.ndim):
        raise TypeError("start must be a floating-point tensor of shape (..., n).")
    multiply = _as_function(operator, start.shape)
    if batch is None:
        graphs = start.shape[:-1]
        batch = torch.arange(graphs.numel(), device=start.device).repeat_interleave(start.shape[-1])
    elif batch.shape != start.shape or batch.ndim != 1 or (batch < 0).any():
        raise ValueError("batch must number the graph of each entry of a start of shape (n,).")
    else:
        graphs = torch.Size([int(batch.max()) + 1 if len(batch) else 0])

    def flat(x: Tensor) -> Tensor:
        return multiply(x.reshape(start.shape)).flatten()

    q, t = tridiagonalize(flat, start.double().flatten(), k, batch, graphs.numel(), rtol)
    return BatchedLanczos(q.reshape(*start.shape, k).to(start), t.reshape(*graphs, k, k).to(start))


def tridiagonalize(
    multiply: Callable[[Tensor], Tensor],
    start: Tensor,
    k: int,
    batch: Tensor,
    n_graphs: int,
    rtol: float = 1e-8,
) -> tuple[Tensor, Tensor]:
    """The (n, k) basis and (graphs, k, k) tridiagonals of a disjoint union, on checked input."""

    def total(values: Tensor) -> Tensor:
        if n_graphs == 1:
            return values.sum(0, keepdim=True)
        return scatter_sum(values, batch, n_graphs)

    def spread(values: Tensor) -> Tensor:
        return values if n_graphs == 1 else values.index_select(0, batch)

    def projection(basis: Tensor, z: Tensor) -> Tensor:
        if n_graphs == 1:
            return basis @ (z @ basis)
        return (basis * spread(total(basis * z[:, None]))).sum(1)

    with torch.no_grad():  # A x tells nothing of ‖A‖ when x is a null vector
        probe = torch.arange(len(start)).to(start).square().cos()
        scale = (total(multiply(probe).square()) / total(probe.square())).nan_to_num()

    basis, gammas, betas = start.new_zeros(len(start), 0), [], []
    z, floor = start, torch.zeros_like(scale)
    for step in range(k):
        # Masked before the root and the division: afterwards, the gradient would be 0 · ∞.
        square = total(z.square())
        ended = square <= floor
        beta = square.masked_fill(ended, 1).sqrt()
        q = z * spread(~ended / beta)
        basis, z = torch.column_stack([basis, q]), multiply(q)
        scale = torch.maximum(scale, total(z.detach().square()))
        floor = rtol**2 * scale
        gammas.append(total(q * z))
        betas.append(beta * ~ended)
        for _ in range(2 if step + 1 < k else 0):
            z = z - projection(basis, z)
    above = torch.stack(betas, 1)[:, 1:].diag_embed(1)
    return basis, torch.stack(gammas, 1).diag_embed() + above + above.mT


def _as_function(operator: Any, shape: torch.Size) -> Callable[[Tensor], Tensor]:
    if callable(operator):
        return operator
    if not isinstance(operator, Tensor):
        raise TypeError(f"operator must be a tensor or a function, got {type(operator).__name__}.")
    dense = operator.layout == torch.strided
    if operator.shape not in [(*shape, shape[-1]), *[(shape[-1], shape[-1])] * dense]:
        raise ValueError(
            f"start has shape {tuple(shape)}, so operator must have {(*shape, shape[-1])}, "
            f"got {tuple(operator.shape)}."
        )
    matrix = operator.double() if dense else operator.double().to_sparse_coo()
    checked = matrix.detach()
    if (checked - checked.mT).square().sum() > 1e-8 * checked.square().sum():
        raise ValueError("operator must be symmetric.")
    if dense:
        return lambda x: (matrix @ x[..., None])[..., 0]
    matrix = matrix.coalesce()
    (*graph, rows, columns), values = matrix.indices(), matrix.values()
    return lambda x: torch.zeros_like(x).index_put(
        (*graph, rows), values * x[(*graph, columns)], accumulate=True
    )
