from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from torch import nn

import gsp
from gsp.torch import TensorGraph, functional
from tests.support import assert_close, graphs, normalizations, random_graph, seeds
from tests.torch.implicit.support import dense_laplacian, gradients, leaf, weights_of

methods = pytest.mark.parametrize("method", ["chebyshev", "exact"])
SMALL = random_graph(6, density=0.7, decades=1, loops=True)


def heat(t):
    return lambda values: torch.exp(-t * values)


def assert_agrees_with_the_matrix_exponential(graph, normalization, method, rng, rtol=1e-10):
    x, t = leaf(rng.normal(size=(graph.n_nodes, 2))), leaf(0.7 / max(graph.degrees.max(), 1))
    w, symmetric = weights_of(graph)
    options = {"rtol": rtol, "method": method, "normalization": normalization}
    y = functional.apply_filter(graph, x, heat(t), edge_weight=symmetric(w), **options)
    exact = torch.matrix_exp(-t * dense_laplacian(graph, symmetric(w), normalization)) @ x
    assert_close(y.detach(), exact.detach(), 100 * rtol)
    for ours, theirs in zip(gradients(y, [x, t, w]), gradients(exact, [x, t, w]), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=100 * rtol, atol=100 * rtol)


@methods
def test_heat_and_its_gradients_are_those_of_the_matrix_exponential(
    graph, normalization, method, rng
):
    assert_agrees_with_the_matrix_exponential(graph, normalization, method, rng)


@pytest.mark.slow
@settings(max_examples=20)
@given(graphs, normalizations, seeds)
def test_so_they_are_on_any_graph(graph, normalization, seed):
    for method in ("chebyshev", "exact"):
        rng = np.random.default_rng(seed)
        assert_agrees_with_the_matrix_exponential(graph, normalization, method, rng, 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"method": "chebyshev", "rtol": 1e-10}])
def test_gradcheck(normalization, options, rng):
    w, symmetric = weights_of(SMALL)

    def filtered(x, theta, w):
        response = lambda values: theta[0] / (1 + theta[1] * values)  # noqa: E731
        return functional.apply_filter(
            SMALL, x, response, edge_weight=symmetric(w), normalization=normalization, **options
        )

    assert torch.autograd.gradcheck(filtered, (leaf(rng.normal(size=6)), leaf([2, 0.3]), w))


@pytest.mark.slow
@pytest.mark.parametrize(
    "response",
    [
        gsp.filters.heat(3),
        gsp.filters.lowpass(0.8),
        gsp.filters.lowpass(0),
        gsp.filters.appnp(),
        gsp.filters.meyer(3, bound=2)[1],
        lambda values: np.cos(values.astype(float)),
    ],
)
def test_the_cores_responses_have_its_values_and_a_gradient_for_the_weights(response, rng):
    graph = random_graph(150, density=0.05)
    x, (w, symmetric) = leaf(rng.normal(size=150)), weights_of(graph)
    y = functional.apply_filter(graph, x, response, edge_weight=symmetric(w))
    assert_close(y.detach(), gsp.apply_filter(graph, x.detach(), response, method="exact"), 1e-5)

    def loss(x, w):
        moved = gsp.Graph.from_edge_index(TensorGraph(graph).edge_index, symmetric(w), n_nodes=150)
        return np.sin(np.arange(150)) @ gsp.apply_filter(moved, x, response, method="exact")

    for_x, for_w = torch.autograd.grad(y, [x, w], torch.arange(150).double().sin())
    x, w = x.detach(), w.detach()
    dx, dw = (1e-6 * each * torch.tensor(rng.normal(size=len(each))) for each in (x, w))
    change = (loss(x + dx, w + dw) - loss(x - dx, w - dw)) / 2
    assert float(for_x @ dx + for_w @ dw) == pytest.approx(change, rel=1e-5)


def test_a_response_that_starts_as_zero_gets_its_whole_gradient(karate, rng):
    x, amplitude = rng.normal(size=34), leaf(0)
    response = lambda values: amplitude * torch.exp(-30 * values)  # noqa: E731
    y = functional.apply_filter(karate, torch.tensor(x), response, method="chebyshev")
    [found] = torch.autograd.grad(y[0], amplitude)
    assert found == pytest.approx(gsp.apply_filter(karate, x, gsp.filters.heat(30))[0], abs=1e-5)


@methods
def test_a_float32_module_can_be_the_response(karate, method):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Unflatten(0, (-1, 1)), nn.Linear(1, 4), nn.Tanh(), nn.Linear(4, 1))
    module.append(nn.Flatten(0))
    x, spectrum = torch.randn(34, 3), gsp.eigenpairs(karate)
    values, vectors = (torch.tensor(each).float() for each in (spectrum.values, spectrum.vectors))
    y = functional.apply_filter(karate, x, module, method=method, normalization="symmetric")
    exact = vectors @ (module(values)[:, None] * (vectors.T @ x))
    assert y.dtype == torch.float32
    assert_close(y.detach(), exact.detach(), 1e-5)
    parameters = list(module.parameters())
    for ours, theirs in zip(gradients(y, parameters), gradients(exact, parameters), strict=True):
        assert_close(ours, theirs, 1e-4)


@pytest.mark.parametrize(
    "written",
    [
        lambda t, values: 1 / (1 + values * t),
        lambda t, values: 1 / (1 + t * values),
        lambda t, values: (1 + t * values.float()).reciprocal(),
        lambda t, values: 1 / (torch.stack([values**0, values], 1) @ torch.stack([t**0, t])),
    ],
)
def test_however_it_is_written_its_parameter_gets_one_gradient(written):
    log_t, calls = torch.tensor(0.0, requires_grad=True), []
    t = log_t.exp()
    t.register_hook(calls.append)
    x, edge = torch.tensor([1.0, 0.0]), gsp.graphs.path(2)
    y = functional.apply_filter(edge, x, lambda values: written(t, values), method="chebyshev")
    y[0].backward()  # y_0 = (1 + 1 / (1 + 2t)) / 2
    assert log_t.grad == pytest.approx(-1 / 9, rel=1e-5)
    assert len(calls) == 1


@methods
def test_the_backward_pass_uses_the_response_as_it_was(karate, method):
    x, total = leaf(np.ones(34)), 0
    for t in (1, 5):
        response = lambda values: np.exp(-t * values)  # noqa: B023, E731
        total = total + functional.apply_filter(karate, x, response, method=method)[0]
    total.backward()
    expected = sum(gsp.apply_filter(karate, np.eye(34), gsp.filters.heat(t))[0] for t in (1, 5))
    assert_close(x.grad, expected, 1e-5)


def test_memory_does_not_grow_with_the_order():
    graph, sizes = gsp.graphs.ring(200), []
    for t in (1, 2000):
        x, (w, _) = leaf(np.sin(np.arange(200))), weights_of(graph)
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(kept.append, lambda _: None):
            functional.apply_filter(graph, x, gsp.filters.heat(t), edge_weight=w)
        sizes.append(sum(each.numel() for each in kept))
    assert sizes[1] < 1.2 * sizes[0]


@pytest.mark.slow
def test_it_warns_if_only_the_gradient_misses_the_tolerance(karate):
    x, (w, _) = torch.ones(34), weights_of(karate)
    options = {"method": "chebyshev", "rtol": 1e-2}
    corner = lambda values: abs(values - 0.7)  # noqa: E731
    functional.apply_filter(karate, x, corner, **options)
    with pytest.warns(gsp.ConvergenceWarning, match="filter's gradients"):
        functional.apply_filter(karate, x, corner, edge_weight=w, **options)


def test_it_warns_of_a_jump_at_an_eigenvalue():
    ring = gsp.graphs.ring(4)
    with pytest.warns(gsp.ConvergenceWarning, match="jump or a corner at the eigenvalue 1"):
        functional.apply_filter(
            ring, torch.ones(4), gsp.filters.lowpass(1), edge_weight=weights_of(ring)[0]
        )


@methods
@pytest.mark.parametrize("shape", [(0,), (1,), (3, 0), (3, 2)])
def test_without_edges_it_scales_by_the_gain_at_zero(shape, method):
    graph, x, gain = gsp.Graph(np.zeros((shape[0],) * 2)), leaf(np.ones(shape)), leaf(3)
    y = functional.apply_filter(graph, x, lambda values: gain + values, method=method)
    y.sum().backward()
    assert_close(y.detach(), np.full(shape, 3), 1e-9)
    assert_close(x.grad, np.full(shape, 3), 1e-9)
    assert gain.grad == pytest.approx(x.numel())


@pytest.mark.parametrize(
    ("response", "error", "message"),
    [
        ([1, 2], TypeError, "must be a function"),
        (gsp.filters.jackson(gsp.filters.heat(leaf(1)), 5), TypeError, "cannot pass a gradient"),
        ([], ValueError, "at least one response"),
        (lambda values: torch.ones(3, 3), ValueError, "one real gain per eigenvalue"),
        (lambda values: torch.log(values), ValueError, "must be finite"),
    ],
)
def test_bad_responses_are_refused(response, error, message):
    with pytest.raises(error, match=message):
        functional.apply_filter(SMALL, leaf(np.ones(6)), response)


@pytest.mark.parametrize("options", [{}, {"method": "chebyshev"}, {"order": 30}])
def test_by_default_a_constant_is_kept(karate, options):
    for x in (torch.full((34,), 20.0), leaf(np.full(34, 20))):
        y = functional.apply_filter(karate, x, gsp.filters.heat(5), **options)
        assert_close(y.detach(), np.full(34, 20), 2e-6)


@pytest.mark.parametrize("response", [gsp.filters.heat(3), heat(torch.tensor(3.0))])
@pytest.mark.parametrize("method", ["auto", "exact"])
def test_a_node_of_tiny_degree_follows_its_neighbour(response, method):
    graph = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4)], [1, 2, 1, 1, 1e-70])
    x, (w, _) = leaf([20, 21, 19, 20, 25]), weights_of(graph)
    exact = torch.matrix_exp(-3 * dense_laplacian(graph, w, "random_walk")) @ x
    y = functional.apply_filter(graph, x, response, method=method)
    assert_close(y.detach(), exact.detach(), 1e-5)
    if method == "auto":
        assert_close(gradients(y, [x])[0], gradients(exact, [x])[0], 1e-4)


@pytest.mark.parametrize("options", [{}, {"method": "chebyshev", "rtol": 1e-9}, {"order": 25}])
def test_a_bank_with_a_response_for_each_channel(options, normalization, rng):
    x, times, (w, symmetric) = (
        leaf(rng.normal(size=(6, 3))),
        leaf([0, 0.02, 0.1]),
        weights_of(SMALL),
    )
    bank = [lambda values: torch.exp(-values[:, None] * times), gsp.filters.heat(0.05)]
    y = functional.apply_filter(
        SMALL, x, bank, edge_weight=symmetric(w), normalization=normalization, **options
    )
    laplacian = dense_laplacian(SMALL, symmetric(w), normalization)
    first = [
        torch.matrix_exp(-t * laplacian) @ column for t, column in zip(times, x.T, strict=True)
    ]
    exact = torch.stack([torch.stack(first, 1), torch.matrix_exp(-0.05 * laplacian) @ x])
    assert_close(y.detach(), exact.detach(), 1e-8)
    inputs = [x, times, w]
    for ours, theirs in zip(gradients(y, inputs), gradients(exact, inputs), strict=True):
        assert_close(ours, theirs, 1e-7)


def test_the_hardest_channel_sets_the_order(karate, rng):
    x, times = rng.normal(size=(34, 20)), np.append(np.ones(19), 300)
    gains = lambda values: np.exp(-values[:, None] * times) * times**-2.0  # noqa: E731
    y = functional.apply_filter(karate, torch.tensor(x), gains, method="chebyshev")
    exact = gsp.apply_filter(karate, x[:, -1], gsp.filters.heat(300), method="exact")
    assert_close(y[:, -1] * 300**2, exact, 1e-5)


@pytest.mark.parametrize("order", [0, 1, 7])
def test_an_order_gives_the_cores_polynomial_and_warns_of_a_miss(karate, order, rng):
    x = rng.normal(size=34)
    for ours, theirs in [(heat(5), gsp.filters.heat(5)), (gsp.filters.lowpass(0.5),) * 2]:
        y = functional.apply_filter(karate, torch.tensor(x), ours, order=order, rtol=None)
        assert_close(y, gsp.apply_filter(karate, x, theirs, order=order, rtol=None), 1e-11)
    with pytest.warns(gsp.ConvergenceWarning, match="Raise order"):
        functional.apply_filter(karate, torch.tensor(x), heat(5), order=order)


def test_even_a_short_polynomial_has_its_own_gradient_for_the_weights(rng):
    x, (w, symmetric) = leaf(rng.normal(size=6)), weights_of(SMALL)
    short = partial(functional.apply_filter, SMALL, x, heat(5), order=2, rtol=None)
    assert torch.autograd.gradcheck(lambda w: short(edge_weight=symmetric(w)), w, fast_mode=True)


def test_a_polynomial_has_second_derivatives_and_runs_under_torch_func(rng):
    w, symmetric = weights_of(SMALL)

    def filtered(x, t, w, order=20):
        response = gsp.filters.heat(t)
        options = {"order": order, "method": "chebyshev", "edge_weight": symmetric(w)}
        return functional.apply_filter(SMALL, x, response, **options)

    inputs = leaf(rng.normal(size=6)), leaf(0.5), w
    assert torch.autograd.gradgradcheck(filtered, inputs, fast_mode=True)
    found = torch.func.jacrev(partial(filtered, order=None), (0, 1, 2))(*inputs)
    for ours, theirs in zip(
        found, torch.autograd.functional.jacobian(filtered, inputs), strict=True
    ):
        assert_close(ours.detach(), theirs, 1e-5)


@methods
@pytest.mark.parametrize(
    ("make", "value"),
    [
        (gsp.filters.heat, 2),
        (gsp.filters.pagerank, 0.5),
        (gsp.filters.polynomial, [1, -2, 0.5]),
        (partial(gsp.filters.appnp, steps=3), 0.2),
        (lambda a: 1 - a * gsp.filters.heat(a) * gsp.filters.pagerank(1), 2),
        (lambda t: lambda values: 2 * gsp.filters.heat(t)(values), 2),
    ],
)
def test_a_built_in_response_takes_a_tensor(karate, make, value, method, rng):
    x, parameter = rng.normal(size=34), leaf(value)
    core = partial(gsp.apply_filter, karate, x, method="exact")
    y = functional.apply_filter(karate, torch.tensor(x), make(parameter), method=method, rtol=1e-9)
    assert_close(y.detach(), core(make(value)), 1e-8)
    assert_close(core(make(parameter)), core(make(value)))
    change = core(make(np.add(value, 1e-6))) - core(make(np.subtract(value, 1e-6)))
    assert torch.autograd.grad(y[0], parameter)[0].sum() == pytest.approx(change[0] / 2e-6, 1e-6)


@methods
def test_on_a_mesh_it_is_the_cores_filter(method, rng):
    corners = rng.normal(size=(4, 3))
    mesh = gsp.Operator.from_mesh(corners, [(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3)])
    x, t = leaf(rng.normal(size=4)), leaf(0.1)
    y = functional.apply_filter(mesh, x, gsp.filters.heat(t), method=method, rtol=1e-9)
    laplacian = torch.tensor(mesh.matrix.toarray() / mesh.mass[:, None])
    exact = torch.matrix_exp(-t * laplacian) @ x
    assert_close(y.detach(), exact.detach(), 1e-8)
    for ours, theirs in zip(gradients(y, [x, t]), gradients(exact, [x, t]), strict=True):
        assert_close(ours, theirs, 1e-7)


def test_a_relu_network_on_a_large_graph_is_refused_with_a_remedy_that_works():
    slope, ring, x = leaf(3), gsp.graphs.ring(5001), torch.ones(5001)
    response = lambda values: (slope * values - 1).relu() + 2  # noqa: E731
    with pytest.raises(ValueError, match=r"ReLU.*order=30, rtol=None"):
        functional.apply_filter(ring, x, response)
    y = functional.apply_filter(ring, x, response, order=30, rtol=None)
    assert_close(y.detach(), 2 * x, 0.02)
