"""Denoising, inpainting and the limit of message passing, with gradients for all their inputs."""

from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from gsp._util.checks import check_number
from gsp._util.typing import Normalization
from gsp.torch.implicit._minimiser import Minimiser, Settings
from gsp.torch.operators import (
    GraphLike,
    as_columns,
    as_tensor_graph,
    first_order,
    has_learned_weights,
    pattern_graph,
    shaped_like,
    uncompiled,
)

Number: TypeAlias = float | Tensor


def regularize(
    graph: GraphLike,
    x: Tensor,
    *,
    p: Number,
    mu: Number,
    eps: float = 0.0,
    rtol: float = 1e-6,
    normalization: Normalization = "symmetric",
    edge_weight: Tensor | None = None,
) -> Tensor:
    r"""The differentiable `gsp.regularize`: message passing of infinite depth.

    .. math:: \min_F \; \sum_{\{i, j\}} (\|(\nabla F)[i, j]\|^2 + \varepsilon^2)^{p/2}
              + \mu \|F - X\|^2

    This is the fixed point of `message_passing` with the same p, μ and ε. The gradients for x, p,
    μ and the weights come from one linear solve at the minimiser, and no iterate is kept.

    Parameters
    ----------
    graph, x, p, mu, rtol, edge_weight
        As for `denoise`. The norm couples the channels.
    eps : float
        The smoothing of the gradient norms, in the units of x. By default there is none.
    normalization : {"symmetric", "none", "random_walk"}
        Under the last two, ε is added to ‖F_i - F_j‖, and the weight multiplies the power.

    Returns
    -------
    Tensor of the shape of x

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> edge, x = torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 0.0])
    >>> functional.regularize(edge, x, p=1.5, mu=1, eps=0.1)
    tensor([0.6302, 0.3698])
    >>> functional.message_passing(edge, x, p=1.5, mu=1, eps=0.1, steps=100)
    tensor([0.6302, 0.3698])
    """
    settings = Settings(True, rtol, normalization, eps=eps)
    return _solve(graph, x, p, mu, edge_weight, settings)


def denoise(
    graph: GraphLike,
    x: Tensor,
    *,
    p: Number,
    mu: Number,
    coupled: bool = False,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
    edge_weight: Tensor | None = None,
) -> Tensor:
    r"""The differentiable `gsp.denoise`, with gradients for x, p, μ and the edge weights.

    .. math:: \min_f \; \sum_{\{i, j\}} w_{ij} |f_i - f_j|^p + \mu \|f - x\|^2

    The gradients come from one linear solve at the minimiser, and no iterate is kept. At p = 1 each
    plateau moves as a whole, and the derivative for p is the one from above. There are no second
    derivatives: asking for one raises. The work is done on the CPU, in float64.

    Parameters
    ----------
    graph : TensorGraph, Graph, (2, entries) edge_index or PyTorch Geometric's Data
    x : (n,) or (n, channels) Tensor
    p : float or Tensor
        One number, from 1 to 10.
    mu : float or Tensor
        One positive number, or one for each node. A node with μ = 0 is filled in.
    coupled : bool
        Measure a difference by its norm over the channels. By default each is treated alone.
    rtol : float
        The error allowed in any value, relative to the range of x, and the relative residual
        allowed in the gradient's linear system. A `ConvergenceWarning` reports a miss of either.
    normalization : {"none", "symmetric", "random_walk"}
        The gradient for the weights includes what they do to the degrees.
    edge_weight : (entries,) Tensor, optional
        As for `gradient`.

    Returns
    -------
    Tensor of the shape of x

    Examples
    --------
    Total variation shrinks this step by 1/(2μ) on each side:

    >>> import torch
    >>> from gsp.torch import functional
    >>> mu = torch.tensor(2.0, requires_grad=True)
    >>> f = functional.denoise(gsp.graphs.path(2), torch.tensor([0.0, 1.0]), p=1, mu=mu)
    >>> f.detach(), torch.autograd.grad(f[0], mu)
    (tensor([0.2500, 0.7500]), (tensor(-0.1250),))
    """
    settings = Settings(coupled, rtol, normalization)
    return _solve(graph, x, p, mu, edge_weight, settings)


def inpaint(
    graph: GraphLike,
    x: Tensor,
    *,
    p: Number,
    mu: Number | None = None,
    coupled: bool = False,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
    edge_weight: Tensor | None = None,
) -> Tensor:
    r"""The differentiable `gsp.inpaint`, with gradients for x, p, μ and the edge weights.

    .. math:: \min_f \; \sum_{\{i, j\}} w_{ij} |f_i - f_j|^p + \mu \sum_{i\ known} (f_i - x_i)^2

    At p = 1 there may be many minimisers. A value that is free to lie anywhere between its
    neighbours is then taken to keep its place between them. It has no gradient for the weights,
    and a warning says so if they need one.

    Parameters
    ----------
    graph, p, coupled, rtol, normalization, edge_weight
        As for `denoise`.
    x : (n,) or (n, channels) Tensor
        NaN marks an unknown value, whose gradient is zero: ``x.masked_fill(hidden, torch.nan)``.
        A value that no path joins to a known one stays NaN, with a warning.
    mu : float or Tensor, optional
        Denoise the known values too. By default they are kept exact.

    Returns
    -------
    Tensor of the shape of x

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import functional
    >>> x = torch.tensor([3, torch.nan, torch.nan, 9], requires_grad=True)
    >>> f = functional.inpaint(gsp.graphs.path(4), x, p=2)
    >>> f.detach(), torch.autograd.grad(f[1], x)
    (tensor([3., 5., 7., 9.]), (tensor([0.6667, 0.0000, 0.0000, 0.3333]),))
    """
    settings = Settings(coupled, rtol, normalization, has_gaps=True)
    return _solve(graph, x, p, mu, edge_weight, settings)


def _as_tensor(name: str, value: Any) -> Tensor:
    if not isinstance(value, Tensor):
        if isinstance(value, str) or np.ndim(value):
            raise TypeError(f"{name} must be a number or a tensor, got {type(value).__name__}.")
        return torch.tensor(check_number(name, value), dtype=torch.float64, device="cpu")
    if value.is_complex():
        raise TypeError(f"{name} must be real, got {value.dtype}.")
    return value


@uncompiled
def _solve(
    graph: GraphLike,
    x: Tensor,
    p: Number,
    mu: Number | None,
    edge_weight: Tensor | None,
    settings: Settings,
) -> Tensor:
    columns, p = as_columns(x), _as_tensor("p", p)
    if p.numel() != 1:
        raise ValueError(f"p must be one number, got shape {tuple(p.shape)}.")
    converted = as_tensor_graph(graph, len(x), x.device, edge_weight)
    inputs = [columns, p.reshape(()), converted.edge_weight]
    if mu is not None or not settings.has_gaps:
        mu = _as_tensor("mu", mu)
        inputs.append(mu.reshape(()) if mu.numel() == 1 else mu)
    minimiser = Minimiser(pattern_graph(converted), settings, has_learned_weights(converted))
    return shaped_like(first_order(minimiser.solve, minimiser.gradients, *inputs), x)
