"""The models under torch's modes: autocast, compile, export, transforms, devices and precisions."""

import copy
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import gsp
from gsp.datasets import GraphDataset, csbm, split
from gsp.torch import (
    PGNN,
    AdaLanczosNet,
    GraphRegressor,
    LanczosConv,
    LanczosNet,
    SpectralConv,
    TensorGraph,
    fit,
    functional,
    predict_graphs,
)
from gsp.torch.operators import _features
from tests.support import assert_close, path, random_graph

SCALES = {"short_scales": (0, 2), "long_scales": (3,), "n_ritz": 2}
MODELS = {
    "pgnn": partial(PGNN, 3, 4, 2, p=1.5, mu=0.2, steps=2),
    "lanczosnet": partial(LanczosNet, 3, 4, 2, **SCALES),
    "adaptive": partial(AdaLanczosNet, 3, 4, 2, **SCALES),
    "spectral": partial(SpectralConv, 3, 2, order=3),
}
models = pytest.mark.parametrize("name", MODELS)

pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "ignore:.*torch.jit")


def build(name, **options):
    torch.manual_seed(0)
    return MODELS[name](**options).eval()


def new_graph(n=9):
    """Two components, with nothing yet in any cache."""
    return gsp.Graph(sp.block_diag([random_graph(n - 2, density=0.7).adjacency, path(2).adjacency]))


def features(n=9):
    return torch.arange(3.0 * n).square().cos().reshape(n, 3).relu()


def value_and_gradients(model, *args):
    torch.manual_seed(0)
    output = model(*args)
    return output, *torch.autograd.grad(output.square().sum(), list(model.parameters()))


class Operations(TorchDispatchMode):
    """Lists each operation with its arguments."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, _, args=(), kwargs=None):
        self.calls.append((function.__name__, args))
        return function(*args, **kwargs or {})


@pytest.mark.slow
def test_fit_under_autocast_is_as_good_on_digits():
    digits = gsp.datasets.load("digits")
    parts, accuracies = split(digits, "random"), []
    for enabled in (False, True):
        torch.manual_seed(0)
        model = PGNN(64, 16, 10, p=1.5, mu=0.1, steps=4)
        with torch.autocast("cpu", enabled=enabled):
            accuracies.append(fit(model, digits, parts, epochs=100).test_score)
    assert min(accuracies) > 0.95


@models
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.slow
def test_under_autocast_fit_sees_each_change_of_the_weights(name, form):
    data = csbm(0.6, n_nodes=60, n_features=3, degree=4)
    data = gsp.datasets.NodeDataset(data.graph, form(data.features), data.labels)
    run = partial(fit, dataset=data, split=split(data, "random", train=0.3), epochs=3, lr=0.1)
    model = build(name)
    with torch.autocast("cpu"):
        model(data.features, data.graph)  # whose casts autocast keeps
        history = run(model).history
        afterwards = model(data.features, data.graph)
        assert torch.is_autocast_cache_enabled()
    with torch.autocast("cpu", cache_enabled=False):
        assert history == run(build(name)).history
        assert torch.equal(afterwards, model(data.features, data.graph))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("pgnn", "edge_index"),
        ("pgnn", "learned weights"),
        ("lanczosnet", "graph"),
        ("lanczosnet", "sparse features"),
        ("adaptive", "graph"),
    ],
)
@pytest.mark.filterwarnings("ignore:The .grad attribute")  # torch's own, at any break in a graph
def test_a_compiled_model_takes_any_new_graph(name, form):
    torch.compiler.reset()
    model = build(name).train()
    compiled = torch.compile(model, backend="eager")
    for _ in range(2):
        x, graph = features(), new_graph()
        prepared = TensorGraph(graph)
        arguments = {
            "graph": (x, graph),
            "edge_index": (x, prepared.edge_index, prepared.edge_weight),
            "learned weights": (
                x,
                prepared.edge_index,
                prepared.edge_weight.requires_grad_(form == "learned weights"),
            ),
            "sparse features": (x.to_sparse_csr(), graph),
        }[form]
        result = value_and_gradients(compiled, *arguments)
        torch.testing.assert_close(result, value_and_gradients(model, arguments[0], new_graph()))


@pytest.mark.slow
@models
def test_a_graph_that_has_been_used_compiles_without_a_break(name):
    torch.compiler.reset()
    model, graph = build(name), TensorGraph(new_graph())
    expected = model(features(), graph)
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(features(), graph), expected)


class OnOneGraph(torch.nn.Module):
    def __init__(self, model, graph):
        super().__init__()
        self.model, self.graph = model, graph

    def forward(self, x, edge_weight=None, **options):
        return self.model(x, self.graph, edge_weight, **options)


@pytest.mark.slow
@models
def test_an_export_leaves_the_graph_as_it_found_it(name):
    model, graph, x = build(name), new_graph(), features()
    exported = torch.export.export(OnOneGraph(model, graph), (x,)).module()
    torch.testing.assert_close(exported(2 * x), model(2 * x, new_graph()))
    for other in map(build, MODELS):
        assert torch.equal(other(x, graph), other(x, new_graph()))


@pytest.mark.slow
def test_an_export_may_take_weights_and_types_but_no_edge_index():
    graph, x = TensorGraph(new_graph()), features()
    weights, types = graph.edge_weight.sqrt(), graph.edge_index.sum(0) % 2
    model = OnOneGraph(build("pgnn"), graph)
    exported = torch.export.export(model, (x, weights)).module()
    torch.testing.assert_close(exported(x, weights.sqrt()), model(x, weights.sqrt()))

    model = OnOneGraph(build("lanczosnet", n_edge_types=2), graph)
    exported = torch.export.export(model, (x,), {"edge_type": types}).module()
    torch.testing.assert_close(exported(x, edge_type=1 - types), model(x, edge_type=1 - types))
    with pytest.raises(ValueError, match="Put the weights in the graph"):
        torch.export.export(model, (x, weights), {"edge_type": types})
    with pytest.raises(ValueError, match="Keep a TensorGraph"):
        torch.export.export(build("pgnn"), (x, graph.edge_index))


@models
def test_torch_func_takes_a_new_edge_index(name):
    model, graph, x = build(name), TensorGraph(new_graph()), features()

    def loss(x, edge_index, weights):
        return model(x, edge_index, weights).square().sum()

    argnums = (0,) if name == "lanczosnet" else (0, 2)
    result = torch.func.grad(loss, argnums)(x, graph.edge_index, graph.edge_weight)
    arguments = x, graph.edge_index, graph.edge_weight
    leaves = [arguments[i].requires_grad_() for i in argnums]
    expected = torch.autograd.grad(loss(*arguments), leaves)
    torch.testing.assert_close(result, expected, rtol=1e-4, atol=1e-6)


@models
def test_vmap_and_a_vectorised_jacobian_give_what_a_loop_gives(name):
    model, xs = partial(build(name), graph=new_graph()), torch.stack([features(), features().cos()])
    torch.testing.assert_close(torch.vmap(model)(xs), torch.stack([model(x) for x in xs]))
    jacobian = partial(torch.autograd.functional.jacobian, model, xs[1])
    torch.testing.assert_close(jacobian(vectorize=True), jacobian())


@models
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_model_in_16_bits_gives_nearly_the_same_logits(name, dtype):
    model, graph = build(name).to(dtype), new_graph()
    expected = copy.deepcopy(model).float()(features(), graph).detach()
    for x in (features().to(dtype), sp.csr_array(features())):
        output = model(x, graph)
        assert output.dtype == dtype
        assert_close(output.detach().float(), expected, 0.03)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_pgnn_in_16_bits_shows_its_states_and_regimes(dtype):
    model, graph, x = build("pgnn").to(dtype), new_graph(), features().to(dtype)
    states = model.states(x, graph)
    assert_close(model.decoder(states[-1]).detach().float(), model(x, graph).detach().float(), 0.01)
    expected = gsp.filter_regimes(graph, states[-1].float().numpy(), p=1.5, mu=0.2, eps=1e-4)
    assert_close(model.regimes(x, graph).cutoff, expected.cutoff)


def test_sums_over_a_hub_do_not_stall_in_16_bits():
    star = gsp.Graph.from_edges([(0, leaf) for leaf in range(1, 2000)])
    torch.manual_seed(0)
    model = GraphRegressor(LanczosConv(1, 4, short_scales=[2], long_scales=()), 1).bfloat16()
    x, batch = torch.ones(2000, 1), torch.zeros(2000).long()
    result = model(x.bfloat16(), star, batch=batch).detach().float()
    assert_close(result, model.float()(x, star, batch=batch).detach(), 0.02)


def small_graphs():
    graphs = [path(n) for n in range(2, 12)]
    types = [np.zeros(graph.adjacency.nnz, int) for graph in graphs]
    x = [features(graph.n_nodes).numpy() for graph in graphs]
    return GraphDataset(graphs, x, np.arange(10), edge_types=types)


@models
@pytest.mark.slow
def test_a_default_device_does_not_touch_a_model_on_another(name):
    nodes, graphs = csbm(0.6, n_nodes=60, n_features=3, degree=4), small_graphs()
    options = {} if name in ("pgnn", "spectral") else {"n_edge_types": 1}

    def everything(classifier, regressor):
        first = fit(classifier, nodes, split(nodes, "random"), epochs=1)
        second = fit(regressor, graphs, split(graphs, "random"), epochs=1)
        logits = classifier(sp.csr_array(x.numpy()), new_graph())
        return (
            first.history,
            second.history,
            predict_graphs(regressor, graphs).tolist(),
            logits.tolist(),
        )

    x, both = features(), (build(name), GraphRegressor(build(name, **options), 1))
    expected = everything(*copy.deepcopy(both))
    with torch.device("meta"):
        assert everything(*both) == expected


def test_nor_does_it_touch_responses_or_lanczos():
    layer, matrix, start = build("lanczosnet").layers[0], torch.eye(3).flip(0), features()[1]
    gains, basis = layer.response()[3]([0, 1]), functional.lanczos(matrix, start, 2).basis
    with torch.device("meta"):
        assert_close(layer.response()[3]([0, 1]), gains, 0)
        assert torch.equal(functional.lanczos(matrix, start, 2).basis, basis)


@models
@pytest.mark.parametrize("form", ["Graph", "TensorGraph", "edge_index"])
@pytest.mark.slow
def test_a_graph_goes_to_the_models_device_once(name, form, monkeypatch):
    graph = new_graph() if form == "Graph" else TensorGraph(new_graph())
    given = graph.edge_index if form == "edge_index" else graph
    model, x = build(name).to("meta"), features().to("meta")
    assert model(x, given).shape == (9, 2)

    moved, real = [], torch.Tensor.to

    def to(tensor, *args, **options):
        result = real(tensor, *args, **options)
        moved.extend([tensor] if tensor.device != result.device else [])
        return result

    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(torch, "tensor", lambda *_, **__: pytest.fail("A tensor was made."))
    assert model(x, given).is_meta
    assert moved == []


@models
def test_a_device_without_csr_gets_dense_features_or_a_clear_error(name, monkeypatch):
    model, graph, x = build(name), new_graph(), features()
    monkeypatch.setattr(_features, "_DEVICES_WITHOUT_CSR", ("cpu",))
    for given in (sp.csr_array(x), x.to_sparse()):
        assert torch.equal(model(given, graph), model(x, graph))
    with pytest.raises(MemoryError, match=r"has no sparse CSR tensors.*Run on the CPU"):
        model(sp.coo_array((10**7, 10**7)), graph)


@models
@pytest.mark.slow
def test_the_gradient_for_sparse_features_needs_none_of_torchs_sparse_products(name):
    """Those are what a build without MKL lacks."""
    x = features().to_sparse_csr().requires_grad_()
    with Operations() as operations:
        build(name).train()(x, new_graph()).square().sum().backward()
    on_sparse = {
        operation
        for operation, args in operations.calls
        if any(isinstance(arg, torch.Tensor) and arg.layout != torch.strided for arg in args)
    }
    assert on_sparse
    assert [operation for operation in on_sparse if "mm" in operation or "mv" in operation] == []
    assert x.grad.to_dense().any()
