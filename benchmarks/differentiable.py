"""Denoising with its gradients for the signal, μ and the edge weights."""

from functools import partial

import numpy as np

import gsp
from benchmarks.harness import Case, Contest, agree
from benchmarks.workloads import noise

MU = 1.0
STEP = 1e-6  # of each input, for central differences


def conic_layer(tails, heads, n, p):
    """The same problem for cvxpylayers, whose rules ask for √μ and √μ x as the parameters."""
    import cvxpy as cp
    from cvxpylayers.torch import CvxpyLayer

    f, target = cp.Variable(n), cp.Parameter(n)
    root, weights = cp.Parameter(nonneg=True), cp.Parameter(len(tails), nonneg=True)
    jumps = cp.abs(f[heads] - f[tails])
    variation = weights @ (jumps if p == 1 else cp.power(jumps, p))
    problem = cp.Problem(cp.Minimize(variation + cp.sum_squares(root * f - target)))
    return CvxpyLayer(problem, [target, root, weights], [f])


def denoising(p, n):
    """A forward and a backward pass, each side with its defaults. The peer compiles beforehand."""
    import torch

    from gsp.torch import TensorGraph, functional

    graph = gsp.graphs.sensor(n)
    clean = torch.tensor(np.sign(graph.coords - 0.5).sum(axis=1))
    x = clean + 0.5 * torch.tensor(noise(graph))
    tensors = TensorGraph(graph)
    is_upper = tensors.edge_index[0] < tensors.edge_index[1]
    edges, weights = tensors.edge_index[:, is_upper], tensors.edge_weight[is_upper]
    both_ways = torch.cat([edges, edges.flip(0)], dim=1)
    layer = conic_layer(*edges.numpy(), n, p)

    def ours(x, mu, weights):
        return functional.denoise(both_ways, x, p=p, mu=mu, edge_weight=weights.repeat(2))

    def peer(x, mu, weights):
        return layer(mu.sqrt() * x, mu.sqrt(), weights)[0]

    given = x, x.new_tensor(MU), weights

    def loss(f):
        return (f - clean).square().sum()

    def with_gradients(solve):
        inputs = [each.clone().requires_grad_() for each in given]
        f = solve(*inputs)
        return [f.detach(), *torch.autograd.grad(loss(f), inputs)]

    def check(found, peers):
        """The peer's own gradients can be 0.7 % off, so gsp's are held to central differences."""
        agree(1e-3)(found[0], peers[0])
        for i, gradient in enumerate(found[1:]):
            step = STEP * given[i] * torch.cos(torch.arange(gradient.numel())).view_as(gradient)
            above, below = (
                loss(ours(*given[:i], given[i] + change, *given[i + 1 :]))
                for change in (step, -step)
            )
            agree(1e-3)((gradient * step).sum(), (above - below) / 2)

    return Contest(partial(with_gradients, ours), partial(with_gradients, peer), check)


CASES = [
    Case(
        f"Denoising with gradients, p = {p}, {n:,} nodes",
        "cvxpylayers",
        partial(denoising, p, n),
        needs=("cvxpylayers", "torch"),
    )
    for p, n in [(1, 1000), (1.5, 500)]
]
