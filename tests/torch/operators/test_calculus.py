from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck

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


def plain(function, graph):
    """Weights that need a gradient select the plain form."""
    return partial(function, edge_weight=TensorGraph(graph).edge_weight.requires_grad_())


@operators
@pytest.mark.parametrize("p", [1, 1.3, 2, 3])
@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float32, 1e-4), (torch.float64, 1e-11)])
@pytest.mark.slow
def test_both_forms_agree_with_the_core_and_each_other(graph, name, options, p, dtype, rtol):
    x = argument(name, graph, dtype=dtype)
    function = partial(getattr(functional, name), graph, p=p, **options)
    expected = getattr(gsp, name)(graph, x.detach().numpy(), p=p, **options)
    fused, reference = (
        value_and_gradient(function, x),
        value_and_gradient(plain(function, graph), x),
    )
    assert fused[0].dtype == reference[0].dtype == dtype
    assert_close(fused[0], expected, rtol)
    assert_close(reference[0], expected, rtol)
    assert_close(fused[1], reference[1], rtol)


@pytest.mark.parametrize(("name", "options"), [("message_passing", STEPS), ("p_laplacian", {})])
@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float32, 1e-4), (torch.float64, 1e-11)])
@pytest.mark.slow
def test_the_backward_kernels_for_every_number_of_channels(name, options, dtype, rtol):
    graph = random_graph(40, loops=True)
    function = partial(getattr(functional, name), graph, p=2.6, **options)
    for channels in [(), *((c,) for c in range(1, 41))]:
        x = argument(name, graph, channels, dtype)
        expected = value_and_gradient(plain(function, graph), x)[1]
        assert_close(value_and_gradient(function, x)[1], expected, rtol)


@pytest.mark.parametrize("p", [1.5, 2])
@pytest.mark.slow
def test_message_passing_on_a_graph_that_is_renumbered_in_several_windows(p):
    graph = gsp.Graph.from_edges(np.random.default_rng(0).integers(10_000, size=(20_000, 2)))
    function, x = partial(functional.message_passing, graph, p=p, **STEPS), argument("x", graph)
    results = value_and_gradient(function, x), value_and_gradient(plain(function, graph), x)
    for fused, reference in zip(*results, strict=True):
        assert_close(fused, reference, 1e-11)


@pytest.mark.parametrize("decades", [14, 100])
def test_the_backward_kernel_in_float32_for_weights_of_any_size(decades):
    graph = random_graph(60, density=0.03, decades=decades)
    function = partial(functional.message_passing, graph, p=1.5, **STEPS)
    _, expected = value_and_gradient(plain(function, graph), argument("x", graph))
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
def test_derivatives_for_edge_weights(name, options):
    graph = TensorGraph(GRAPHS["loops"])
    x, (i, j) = argument(name, graph.graph), graph.edge_index

    def function(root):
        return getattr(functional, name)(
            graph, x, p=1.5, edge_weight=(root + root.T)[i, j], **options
        )

    root = torch.linspace(1, 2, 81, dtype=torch.float64).reshape(9, 9).requires_grad_()
    assert gradcheck(function, root, fast_mode=True)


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


@pytest.mark.parametrize("form", [lambda function, graph: function, plain])
def test_the_energy_has_a_finite_gradient_at_equal_neighbours(form):
    x = torch.tensor([1.0, 1.0, 3.0], dtype=torch.float64, requires_grad=True)
    (form(functional.variation, path(3))(path(3), x, p=1.5, normalization="none") / 1.5).backward()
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
    fused, reference = (
        value_and_gradient(function, x),
        value_and_gradient(plain(function, path(3)), x),
    )
    assert all(part.isfinite().all() for part in (*fused, *reference))
    assert_close(fused[0], reference[0], 1e-5)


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
