"""Each node's value and gradient, on graphs with nodes of tiny degree, against the definitions."""

from functools import partial

import numpy as np
import pytest
import torch

import gsp
from gsp.torch import TensorGraph, functional
from tests.support import random_graph

STEPS = {"mu": 0.3, "steps": 2, "eps": 0.01}
OPERATORS = [
    *(
        (name, {"normalization": normalization})
        for name in ("gradient", "divergence", "variation", "p_laplacian")
        for normalization in ("symmetric", "none", "random_walk")
    ),
    ("message_passing", STEPS),
]


def with_outliers(weight):
    """A node hung by a tiny weight, a lighter one beyond it, and a triangle of tiny weights."""
    w = np.zeros((13, 13))
    w[:8, :8] = random_graph(8, density=0.6).adjacency.toarray()
    for i, j, share in [(7, 8, 1), (8, 9, 1e-9), (3, 10, 2), (10, 11, 3), (11, 12, 1), (10, 12, 5)]:
        w[i, j] = w[j, i] = share * weight
    return gsp.Graph(w)


def definition(name, graph, x, p, normalization="symmetric", mu=None, steps=None, eps=None):
    """In float64, which holds every power of these weights that occurs."""
    i, j = TensorGraph(graph).edge_index
    w, d = torch.tensor(graph.adjacency.data)[:, None], torch.tensor(graph.degrees)[:, None]
    c, sigma = (w ** (p / 2), d**-0.5) if normalization == "symmetric" else (w, d**0)
    nu = d if normalization == "random_walk" else d**0

    def total(values, ends):
        return values.new_zeros(len(d), values.shape[1]).index_add(0, ends, values)

    def gradient(x):
        return c ** (1 / p) * (sigma[j] * x[j] - sigma[i] * x[i])

    def divergence(flow):
        return sigma * (total(c ** (1 / p) * flow, i) - total(c ** (1 / p) * flow, j)) / nu

    if name == "divergence":
        return divergence(x)
    g = gradient(x)
    if name == "gradient":
        return g
    if name == "variation":
        return (g.norm(dim=1) ** p).sum() / 2
    if name == "p_laplacian":
        return -divergence(g.norm(dim=1, keepdim=True) ** (p - 2) * g) / 2
    f, kappa = x, 2 * mu / p
    for _ in range(steps):
        m = w * (gradient(f).square().sum(1, keepdim=True) + eps**2) ** (p / 2 - 1)
        f = (sigma * total(m * sigma[j] * f[j], i) + kappa * x) / (total(m, i) / d + kappa)
    return f


def value_and_gradient(function, x):
    x = x.clone().requires_grad_()
    value = function(x)
    direction = torch.arange(value.numel()).cos().reshape(value.shape).to(x.dtype)
    return value.detach(), torch.autograd.grad(value, x, direction)[0]


def assert_each_row_close(actual, expected, rtol):
    """Beside the row's own size, wherever the precision can hold that."""
    limits = torch.finfo(actual.dtype)
    actual, expected = torch.atleast_2d(actual).double(), torch.atleast_2d(expected)
    size, error = expected.abs().amax(1), (actual - expected).abs().amax(1)
    is_right = (error <= rtol * size + limits.tiny) | (size > limits.max)
    assert is_right.all(), (error / size).tolist()


@pytest.mark.parametrize(("name", "options"), OPERATORS)
@pytest.mark.parametrize("weight", [1e-6, 1e-30, 1e-50, 1e-80])
@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float32, 1e-4), (torch.float64, 1e-11)])
@pytest.mark.slow
def test_all_forms_are_right_at_every_node(name, options, weight, dtype, rtol, rng):
    graph = with_outliers(weight)
    n_rows = graph.adjacency.nnz if name == "divergence" else graph.n_nodes
    x, operator = torch.tensor(rng.normal(size=(n_rows, 3)), dtype=dtype), getattr(functional, name)
    expected = value_and_gradient(lambda x: definition(name, graph, x, 1.5, **options), x.double())
    fixed = partial(operator, graph, p=1.5, **options)
    learning = partial(fixed, edge_weight=TensorGraph(graph).edge_weight.requires_grad_())
    for form in (fixed, learning, lambda x: torch.vmap(fixed)(x[None])[0]):
        result = value_and_gradient(form, x)
        for actual, right in zip(result, expected, strict=True):
            assert_each_row_close(actual, right, rtol)


@pytest.mark.parametrize("weight", [1e-6, 1e-20])
def test_learned_weights_in_float32_get_their_gradient_however_small(weight, rng):
    graph, x = TensorGraph(with_outliers(weight)), torch.tensor(rng.normal(size=(13, 3)))

    def gradient(dtype):
        def propagate(w):
            return functional.message_passing(graph, x.to(dtype), p=1.5, edge_weight=w, **STEPS)

        return value_and_gradient(propagate, graph.edge_weight.float().to(dtype))[1]

    # The output depends on w / d, so d times the gradient is what compares across nodes.
    degrees = torch.tensor(graph.graph.degrees)[graph.edge_index].amin(0)
    scale = (degrees * graph.edge_weight).sqrt()
    expected = scale * gradient(torch.float64)
    torch.testing.assert_close(scale * gradient(torch.float32), expected, rtol=1e-3, atol=1e-5)
