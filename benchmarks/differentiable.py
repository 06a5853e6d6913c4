"""Denoising with its gradients for the signal, μ and the edge weights."""

from functools import partial

import numpy as np

import gsp
from benchmarks.harness import Case, Contest, agree
from benchmarks.workloads import noise

MU = 1.0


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

    def with_gradients(solve):
        inputs = [each.clone().requires_grad_() for each in (x, x.new_tensor(MU), weights)]
        f = solve(*inputs)
        return [f.detach(), *torch.autograd.grad((f - clean).square().sum(), inputs)]

    return Contest(partial(with_gradients, ours), partial(with_gradients, peer), agree(1e-3))


CASES = [
    Case(
        f"Denoising with gradients, p = {p}, {n:,} nodes",
        "cvxpylayers",
        partial(denoising, p, n),
        needs=("cvxpylayers", "torch"),
    )
    for p, n in [(1, 1000), (1.5, 500)]
]
