import tracemalloc
from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.autograd.functional import jacobian
from torch.utils.checkpoint import checkpoint

import gsp
from gsp.torch import TensorGraph, functional
from tests.support import GRAPHS, assert_close, path, random_graph

STEPS = {"mu": 0.3, "steps": 3, "eps": 0.01}
OPERATORS = [
    *(
        (name, {"normalization": normalization})
        for name in ("gradient", "divergence", "variation", "p_laplacian")
        for normalization in ("symmetric", "none", "random_walk")
    ),
    ("message_passing", STEPS),
]
operators = pytest.mark.parametrize(("name", "options"), OPERATORS)


def argument(name, graph, channels=(2,), dtype=torch.float64):
    rows = graph.adjacency.nnz if name == "divergence" else graph.n_nodes
    values = np.random.default_rng(0).normal(size=(rows, *channels))
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def value_and_gradient(function, x):
    value = function(x)
    direction = torch.cos(torch.arange(value.numel(), dtype=x.dtype)).reshape(value.shape)
    return value.detach(), torch.autograd.grad(value, x, direction)[0]


def plain(function):
    """Under vmap, an operator takes its plain form."""
    return lambda x: torch.vmap(function)(x[None])[0]


def learning(function, graph):
    """Weights that need a gradient select other kernels."""
    return partial(function, edge_weight=TensorGraph(graph).edge_weight.requires_grad_())


@operators
@pytest.mark.parametrize("p", [1, 1.3, 2, 3])
@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float32, 1e-4), (torch.float64, 1e-11)])
@pytest.mark.slow
def test_all_forms_agree_with_the_core_and_each_other(graph, name, options, p, dtype, rtol):
    x = argument(name, graph, dtype=dtype)
    function = partial(getattr(functional, name), graph, p=p, **options)
    expected = getattr(gsp, name)(graph, x.detach().numpy(), p=p, **options)
    reference = value_and_gradient(plain(function), x)[1]
    for form in (function, learning(function, graph), plain(function)):
        value, gradient = value_and_gradient(form, x)
        assert value.dtype == dtype
        assert_close(value, expected, rtol)
        assert_close(gradient, reference, rtol)


@pytest.mark.parametrize(("name", "options"), [("message_passing", STEPS), ("p_laplacian", {})])
@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float32, 1e-4), (torch.float64, 1e-11)])
@pytest.mark.slow
def test_the_backward_kernels_for_every_number_of_channels(name, options, dtype, rtol):
    graph = random_graph(40, loops=True)
    function = partial(getattr(functional, name), graph, p=2.6, **options)
    for channels in [(), *((c,) for c in range(1, 41))]:
        x = argument(name, graph, channels, dtype)
        expected = value_and_gradient(plain(function), x)[1]
        assert_close(value_and_gradient(function, x)[1], expected, rtol)
        assert_close(value_and_gradient(learning(function, graph), x)[1], expected, rtol)


@pytest.mark.parametrize("p", [1.5, 2])
@pytest.mark.slow
def test_message_passing_on_a_graph_that_is_renumbered_in_several_windows(p):
    graph = gsp.Graph.from_edges(np.random.default_rng(0).integers(10_000, size=(20_000, 2)))
    function, x = partial(functional.message_passing, graph, p=p, **STEPS), argument("x", graph)
    results = value_and_gradient(function, x), value_and_gradient(plain(function), x)
    for fused, reference in zip(*results, strict=True):
        assert_close(fused, reference, 1e-11)


@pytest.mark.parametrize("decades", [14, 100])
def test_the_backward_kernel_in_float32_for_weights_of_any_size(decades):
    graph = random_graph(60, density=0.03, decades=decades)
    function = partial(functional.message_passing, graph, p=1.5, **STEPS)
    _, expected = value_and_gradient(plain(function), argument("x", graph))
    _, result = value_and_gradient(function, argument("x", graph, dtype=torch.float32))
    assert_close(result, expected, 1e-4)


@operators
@pytest.mark.slow
def test_first_and_second_derivatives(name, options):
    graph = GRAPHS["disconnected"]
    function = partial(getattr(functional, name), graph, p=1.5, **options)
    assert gradcheck(function, argument(name, graph))
    assert gradgradcheck(function, argument(name, graph), fast_mode=True)


@operators
@pytest.mark.parametrize("p", [1.5, 2])
def test_derivatives_for_the_edge_weights_and_p(name, options, p):
    graph = TensorGraph(GRAPHS["loops"])
    x, (i, j) = argument(name, graph.graph), graph.edge_index

    def function(root, p=p):
        weights = (root + root.T)[i, j]
        return getattr(functional, name)(graph, x, p=p, edge_weight=weights, **options)

    root = torch.linspace(1, 2, 81, dtype=torch.float64).reshape(9, 9).requires_grad_()
    assert gradcheck(function, root, fast_mode=True)
    assert gradcheck(function, (root, torch.tensor(p).double().requires_grad_()), fast_mode=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("message_passing", STEPS | {"p": 1.5, "eps": 0.3}),
        ("message_passing", STEPS | {"p": 2}),
        ("p_laplacian", {"p": 2}),
        ("p_laplacian", {"p": 1.5, "normalization": "random_walk"}),
        ("variation", {"p": 1, "normalization": "none"}),
        ("denoise", {"p": 1.5, "mu": 1, "rtol": 1e-10}),
        ("denoise", {"p": 2, "mu": 1, "rtol": 1e-10, "normalization": "symmetric"}),
        ("regularize", {"p": 1.5, "mu": 1, "eps": 0.3, "rtol": 1e-10}),
        ("apply_filter", {"response": gsp.filters.heat(1)}),
        ("apply_filter", {"response": gsp.filters.heat(1), "method": "chebyshev", "rtol": 1e-13}),
    ],
)
def test_a_zero_weight_is_no_edge_and_has_the_derivative_from_above(name, options):
    graph = TensorGraph(random_graph(8, density=0.8))
    x, (i, j) = 3 * argument(name, graph.graph).detach(), graph.edge_index
    is_absent = (i + j) % 4 == 0

    def loss(weights):
        return getattr(functional, name)(graph, x, edge_weight=weights, **options).sin().sum()

    weights = graph.edge_weight.masked_fill(is_absent, 0).requires_grad_()
    value, [slopes] = loss(weights), torch.autograd.grad(loss(weights), weights)
    assert_close(value.detach(), loss(weights.detach()), 1e-8)
    change = loss(weights.detach() + 1e-7 * is_absent) - loss(weights.detach())
    assert slopes[is_absent].sum() == pytest.approx(change.item() / 1e-7, rel=1e-3)


@pytest.mark.parametrize("form", [partial, plain])
def test_a_high_power_of_a_small_step_on_a_large_offset_is_right(form):
    edge, options = path(2), {"p": 14, "normalization": "none"}
    for values, step in [([10_000, 10_001], 1), ([10_000, 10_000], 0), ([3e12, 3e12], 0)]:
        x = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        total = form(partial(functional.variation, edge, **options))(x)
        assert total.item() == pytest.approx(step) == gsp.variation(edge, x.detach(), **options)
        assert_close(torch.autograd.grad(total, x)[0], [-14 * step, 14 * step], 1e-5)
        flows = form(partial(functional.p_laplacian, edge, **options))(x).detach()
        assert_close(flows, [-step, step], 1e-5)
        assert_close(gsp.p_laplacian(edge, x.detach(), **options), [-step, step], 1e-5)


@pytest.mark.parametrize("form", [partial, plain])
def test_a_step_on_free_weights_keeps_them_symmetric(form):
    graph = TensorGraph(GRAPHS["weighted"])
    x, weights = argument("x", graph.graph), graph.edge_weight.requires_grad_()
    form(partial(functional.message_passing, graph, p=1.5, **STEPS))(x)[0, 0].backward()
    dense = torch.zeros(12, 12).double().index_put(tuple(graph.edge_index), weights.grad)
    assert dense.any()
    assert torch.equal(dense, dense.T)


@operators
def test_a_vectorised_jacobian_is_the_one_by_rows(name, options):
    graph = GRAPHS["loops"]
    function = partial(getattr(functional, name), graph, p=1.5, **options)
    x = argument(name, graph).detach()
    assert_close(jacobian(function, x, vectorize=True), jacobian(function, x))
    assert_close(torch.func.jacrev(function)(x), jacobian(function, x))


@pytest.mark.slow
def test_what_a_pass_keeps_is_freed_by_backward_and_dropped_by_checkpoint():
    graph = TensorGraph(gsp.graphs.ring(5000))
    x = argument("x", graph.graph, (16,))
    propagate = partial(functional.message_passing, graph, p=1.5, mu=0.3, steps=10)
    expected = value_and_gradient(propagate, x)[1]

    def signals_held():
        return tracemalloc.get_traced_memory()[0] / x.nbytes  # it sees NumPy's arrays

    tracemalloc.start()
    try:
        loss = propagate(x).sum()
        assert signals_held() > 10
        loss.backward()
        assert signals_held() < 2
    finally:
        tracemalloc.stop()

    checkpointed = partial(checkpoint, propagate, use_reentrant=False)
    assert_close(value_and_gradient(checkpointed, x)[1], expected, 0)
    tracemalloc.start()
    try:
        loss = checkpointed(x).sum()
        assert signals_held() < 2
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.slow
def test_torch_func_and_compile_get_the_right_derivatives():
    graph = TensorGraph(GRAPHS["weighted"])
    x = argument("x", graph.graph)

    def loss(x):
        return functional.message_passing(graph, x, p=1.5, **STEPS).square().sum()

    [expected] = torch.autograd.grad(loss(x), x)
    assert_close(torch.func.grad(loss)(x.detach()), expected)
    assert_close(torch.func.jvp(loss, (x.detach(),), (expected,))[1], expected.square().sum())
    assert_close(torch.vmap(loss)(x.detach().expand(2, -1, -1)), loss(x).detach().expand(2))
    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    assert_close(torch.autograd.grad(compiled(x), x)[0], expected)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(loss(forward_ad.make_dual(x.detach(), expected))).tangent
        assert_close(tangent, expected.square().sum())


@pytest.mark.parametrize("form", [partial, plain, partial(learning, graph=path(3))])
def test_the_energy_has_a_finite_gradient_at_equal_neighbours(form):
    x = torch.tensor([1.0, 1.0, 3.0], dtype=torch.float64, requires_grad=True)
    (form(partial(functional.variation, path(3), p=1.5, normalization="none"))(x) / 1.5).backward()
    assert_close(x.grad, [0, -(2**0.5), 2**0.5])


@pytest.mark.parametrize("p", [1, 1.5, 2, 2.5])
@pytest.mark.parametrize("values", [[0, 0, 0], [1, 1, 1], [1, 2**0.5, 1], [1, 1, 3]])
@pytest.mark.parametrize(
    ("name", "options"),
    [("message_passing", {"mu": 0.1, "steps": 4}), ("p_laplacian", {"normalization": "none"})],
)
def test_both_forms_stay_finite_at_equal_neighbours(name, options, p, values):
    function = partial(getattr(functional, name), path(3), p=p, **options)
    x = torch.tensor(values, dtype=torch.float32).requires_grad_()
    reference = value_and_gradient(plain(function), x)
    for form in (function, learning(function, path(3))):
        fused = value_and_gradient(form, x)
        assert all(part.isfinite().all() for part in (*fused, *reference))
        assert_close(fused[0], reference[0], 1e-5)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_p_laplacian_is_homogeneous_where_float32_cannot_hold_the_squares(scale):
    graph = GRAPHS["weighted"]
    function = partial(functional.p_laplacian, graph, p=1.5)
    x = argument("x", graph, dtype=torch.float32)
    scaled = value_and_gradient(lambda x: function(scale * x) / scale**0.5, x)
    for found, expected in zip(scaled, value_and_gradient(function, x), strict=True):
        assert_close(found, expected, 1e-4)


def test_the_result_may_be_changed_in_place_but_the_input_may_not():
    graph = GRAPHS["weighted"]
    x, propagate = (
        argument("x", graph, (16,)),
        partial(functional.message_passing, graph, p=1.5, **STEPS),
    )
    expected = value_and_gradient(lambda x: propagate(x).relu(), x)[1]
    assert_close(value_and_gradient(lambda x: propagate(x).relu_(), x)[1], expected, 0)
    out = propagate(y := x.clone())
    y.mul_(2)
    with pytest.raises(RuntimeError, match="inplace"):
        out.sum().backward()


@operators
def test_other_devices_and_precisions(name, options):
    graph = GRAPHS["weighted"]
    function = partial(getattr(functional, name), graph, p=1.5, **options)
    x = argument(name, graph, dtype=torch.float16).detach()
    assert function(x).dtype == torch.float16
    assert_close(function(x).float(), function(x.float()), 1e-3)
    assert function(x.to("meta")).shape == function(x).shape


@operators
@pytest.mark.parametrize("n", [0, 1])
def test_the_smallest_graphs(name, options, n):
    graph = gsp.Graph(np.zeros((n, n)))
    x = argument(name, graph)
    value, _ = value_and_gradient(partial(getattr(functional, name), graph, p=1.5, **options), x)
    assert_close(value, getattr(gsp, name)(graph, x.detach().numpy(), p=1.5, **options))


def test_flows_need_a_sorted_edge_index():
    with pytest.raises(ValueError, match="coalesce"):
        functional.gradient(torch.tensor([[1, 0], [0, 1]]), torch.ones(2))
    with pytest.raises(ValueError, match="each of the 4 stored entries"):
        functional.divergence(path(3), torch.ones(3))
