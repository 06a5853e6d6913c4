"""Gradients for p and μ, and the layers that learn them."""

import copy
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gsp.torch import PGNN, PLaplacianPropagation, TensorGraph, functional
from tests import dense
from tests.support import GRAPHS, assert_close

BOTH = ("p", "mu")
EDGE = torch.tensor([[0, 1], [1, 0]])


def signal(graph, channels):
    return torch.tensor(np.random.default_rng(0).normal(size=(graph.n_nodes, channels)))


def scalars(*values, dtype=torch.float64):
    return [torch.tensor(value, dtype=dtype, requires_grad=True) for value in values]


@pytest.mark.parametrize("channels", [1, 3, 40])
@pytest.mark.parametrize("p", [1.0, 1.5, 1.7, 2.0, 3.0])
def test_the_gradients_are_the_slopes_of_the_dense_formula(graph, p, channels):
    x, step = signal(graph, channels), 1e-6
    direction = x.cos()

    def loss(p, mu):
        return (dense.message_passing(graph, x.numpy(), p, mu, 2, 0.1) * direction.numpy()).sum()

    slopes = [
        (loss(p + step, 0.3) - loss(p - step, 0.3)) / (2 * step),
        (loss(p, 0.3 + step) - loss(p, 0.3 - step)) / (2 * step),
    ]
    p, mu = scalars(p, 0.3)
    out = functional.message_passing(graph, x, p=p, mu=mu, steps=2, eps=0.1)
    assert_close(torch.stack(torch.autograd.grad(out, [p, mu], direction)), slopes, 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1.3, 2.0])
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_every_derivative_passes_gradcheck(p):
    graph = GRAPHS["loops"]

    def propagate(x, p, mu):
        return functional.message_passing(graph, x, p=p, mu=mu, steps=2, eps=0.1)

    inputs = signal(graph, 2).requires_grad_(), *scalars(p, [0.3])
    assert torch.autograd.gradcheck(propagate, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(propagate, inputs, fast_mode=True)


def test_float32_and_learned_weights_give_the_same_gradients():
    graph = TensorGraph(GRAPHS["weighted"])

    def gradients(dtype, edge_weight=None):
        x, (p, mu) = signal(graph, 3).to(dtype), scalars(1.4, 0.3, dtype=dtype)
        out = functional.message_passing(graph, x, p=p, mu=mu, steps=3, edge_weight=edge_weight)
        return torch.stack(torch.autograd.grad(out.square().sum(), [p, mu]))

    expected = gradients(torch.float64)
    assert_close(gradients(torch.float32), expected, 1e-4)
    assert_close(gradients(torch.float64, graph.edge_weight.clone().requires_grad_()), expected)


@pytest.mark.parametrize("learn", [("p",), "mu", ["mu", "p"]])
def test_a_learning_layer_starts_as_the_fixed_one(learn):
    graph, options = GRAPHS["weighted"], {"p": 1.5, "mu": 0.25, "steps": 2}
    layer, x = PLaplacianPropagation(**options, learn=learn), signal(graph, 3)
    assert_close(layer(x, graph).detach(), PLaplacianPropagation(**options)(x, graph), 1e-7)
    assert (layer.p, layer.mu) == (1.5, 0.25)
    assert len(list(layer.parameters())) == len(layer.learn)


@pytest.mark.slow
@pytest.mark.parametrize("start", [1, 2, 3])
def test_training_finds_the_settings_that_made_the_data(karate, start):
    x = signal(karate, 3)
    target = PLaplacianPropagation(p=1.4, mu=0.6, steps=2, eps=0.1)(x, karate)
    layer = PLaplacianPropagation(p=start, mu=0.1, steps=2, eps=0.1, learn=BOTH)
    optimizer = torch.optim.Adam(layer.parameters(), 0.1)
    for _ in range(400):
        optimizer.zero_grad()
        (layer(x, karate) - target).square().sum().backward()
        optimizer.step()
    assert (layer.p, layer.mu) == pytest.approx((1.4, 0.6), abs=0.01)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6))
def test_no_parameters_take_the_settings_out_of_their_ranges(a, b):
    graph, layer = GRAPHS["loops"], PLaplacianPropagation(p=1.5, mu=0.1, steps=2, learn=BOTH)
    for parameter, value in zip(layer.parameters(), (a, b), strict=True):
        torch.nn.init.constant_(parameter, value)
    assert 1 <= layer.p <= 8
    assert 0 < layer.mu < np.inf
    out = layer(signal(graph, 3).float(), graph)
    gradients = torch.autograd.grad(out.square().sum(), list(layer.parameters()))
    assert all(each.isfinite().all() for each in (out, *gradients))


def test_what_was_learned_is_stored_shown_and_reset():
    graph, model = GRAPHS["weighted"], PGNN(3, 4, 2, p=1.5, mu=0.5, steps=2, learn=BOTH).eval()
    x, layer, text = signal(graph, 3).float(), model.propagation, repr(model)
    for parameter in layer.parameters():
        torch.nn.init.constant_(parameter, np.log(2))
    assert (layer.p, layer.mu) == pytest.approx((2, 1))
    assert repr(model) == text
    assert "learn=('p', 'mu')" in text
    assert_close(model.decoder(model.states(x, graph)[-1]).detach(), model(x, graph).detach(), 1e-5)

    other = PGNN(3, 4, 2, p=3, mu=7, steps=2, learn=BOTH).eval()
    other.load_state_dict(model.state_dict())
    for clone in (other, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert torch.equal(clone(x, graph), model(x, graph))
    model.reset_parameters()
    assert (layer.p, layer.mu) == (1.5, 0.5)
    layer.p = 3
    assert layer.p == 3


def test_a_fixed_layer_has_no_state():
    layer = PLaplacianPropagation(p=1.5, mu=0.1, steps=2)
    assert repr(layer) == "PLaplacianPropagation(p=1.5, mu=0.1, steps=2, eps=0.0001)"
    assert not layer.state_dict()


def propagate(**options):
    options = {"p": 1.5, "mu": 1, "steps": 1} | options
    return functional.message_passing(EDGE, torch.ones(2), **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: propagate(p=torch.tensor(0.5)), "p must be at least 1"),
        (lambda: propagate(p=torch.tensor(np.nan)), "p must be finite"),
        (lambda: propagate(mu=torch.tensor(0.0)), "mu must be positive"),
        (lambda: propagate(mu=torch.ones(2)), "mu must be one real number"),
        (lambda: propagate(p=torch.tensor(1.5), eps=0), "eps must be positive"),
        (lambda: PLaplacianPropagation(p=2, mu=1, steps=1, learn=["eps"]), "'p', 'mu'"),
        (lambda: PLaplacianPropagation(p=2, mu=1, steps=1, learn=True), "must name settings"),
        (lambda: PLaplacianPropagation(p=9, mu=1, steps=1, learn="p"), "between 1 and 8"),
        (lambda: PLaplacianPropagation(p=2, mu=1, steps=1, eps=0, learn="p"), "learned p"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
