import copy
import io

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv, Sequential

import gsp
from gsp.torch import PGNN, PLaplacianPropagation, TensorGraph
from tests import dense
from tests.support import GRAPHS, assert_close, path, random_graph

SETTINGS = {"p": 1.5, "mu": 0.2, "steps": 3}
LAYER = PLaplacianPropagation(**SETTINGS)
EDGE = torch.tensor([[0, 1], [1, 0]])

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


@pytest.fixture
def model():
    torch.manual_seed(0)
    return PGNN(5, 4, 3, **SETTINGS).double().eval()


def features(graph):
    return torch.tensor(np.random.default_rng(0).normal(size=(graph.n_nodes, 5))).relu()


def test_the_model_is_the_papers(model, graph):
    x, weights = features(graph), {k: v.numpy() for k, v in model.state_dict().items()}
    first = np.maximum(x.numpy() @ weights["encoder.weight"].T + weights["encoder.bias"], 0)
    states = [dense.message_passing(graph, first, 1.5, 0.2, k, 1e-4) for k in range(4)]
    logits = states[-1] @ weights["decoder.weight"].T + weights["decoder.bias"]
    assert_close(model(x, graph).detach(), logits)
    assert_close(torch.stack(model.train().states(x, graph)), states)
    assert model.training
    for step in (0, -1):
        expected = gsp.filter_regimes(graph, states[step], p=1.5, mu=0.2, eps=1e-4)
        assert_close(model.regimes(x, graph, step=step).cutoff, expected.cutoff, 1e-9)


def test_loops_and_isolated_nodes_follow_the_core():
    graph, x = gsp.Graph([[3, 1, 0], [1, 0, 0], [0, 0, 0]]), np.array([1.0, 2.0, 3.0])
    limit = PLaplacianPropagation(p=2, mu=1, steps=60)(torch.tensor(x), graph)
    assert_close(limit, np.linalg.solve([[1.25, -0.5, 0], [-0.5, 2, 0], [0, 0, 1]], x))


def test_every_form_of_graph_gives_the_same_output(model, graph):
    x, prepared = features(graph), TensorGraph(graph)
    order = torch.randperm(2 * len(prepared.edge_weight))  # shuffled, and split in parallel halves
    edge_index, weights = (
        prepared.edge_index.repeat(1, 2)[:, order],
        prepared.edge_weight.repeat(2)[order] / 2,
    )
    for form in [
        (prepared,),
        (edge_index, weights),
        (edge_index.int(), weights.clone().requires_grad_()),
    ]:
        assert_close(model(x, *form).detach(), model(x, graph).detach())


def test_an_edge_index_that_changes_in_place_is_noticed():
    x, edge_index = torch.tensor([1.0, 2.0, 4.0]), EDGE.clone()
    before = LAYER(x, edge_index)
    edge_index.numpy()[:] *= 2
    assert_close(LAYER(x, edge_index), LAYER(x, 2 * EDGE), 0)
    assert before[2] == 4 != LAYER(x, edge_index)[2]


@pytest.mark.parametrize(
    "form", [torch.Tensor.to_sparse, torch.Tensor.to_sparse_csr, torch.Tensor.numpy, sp.csr_array]
)
def test_sparse_features_give_the_dense_output_and_gradients(model, form):
    graph = GRAPHS["weighted"]
    x = features(graph)
    expected, result = (
        (out := model(given, graph), *torch.autograd.grad(out.square().sum(), model.parameters()))
        for given in (x, form(x))
    )
    torch.testing.assert_close(result, expected)


@pytest.mark.slow
def test_sparse_features_stay_sparse():
    n = 300_000  # dense, they would take 360 GB
    graph = gsp.Graph.from_edges([(0, 1)], nodes=range(n))
    model = PGNN(n, 2, 2, **SETTINGS)
    model(sp.eye_array(n), graph).sum().backward()
    assert model.encoder.weight.grad.shape == (2, n)


def test_sparse_features_can_have_a_gradient(model):
    x = features(path(4))
    given = x.to_sparse().requires_grad_()
    model(given, path(4)).sum().backward()
    model(x.requires_grad_(), path(4)).sum().backward()
    assert_close(given.grad.to_dense() * (x != 0), x.grad * (x != 0))


def test_a_model_holds_parameters_only(model):
    x, first, second = features(path(12)), path(12), GRAPHS["weighted"]
    clone = copy.deepcopy(model)
    model(x, first)
    assert_close(model(x, second).detach(), clone(x, second).detach(), 0)
    # Stored state_dicts must keep loading, so these names are fixed.
    assert list(model.state_dict()) == [
        "encoder.weight",
        "encoder.bias",
        "decoder.weight",
        "decoder.bias",
    ]
    torch.save(model.state_dict(), file := io.BytesIO())
    clone.reset_parameters()
    assert not torch.equal(clone(x, first), model(x, first))
    clone.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert torch.equal(clone(x, first), model(x, first))


def sample(seed):
    graph = random_graph(6 + seed, seed)
    return Data(x=features(graph).float(), edge_index=TensorGraph(graph).edge_index)


@pytest.mark.slow
def test_the_layer_drops_into_a_geometric_model():
    call = "x, edge_index -> x"
    model = Sequential("x, edge_index", [(GCNConv(5, 8), call), (LAYER, call)])
    model.reset_parameters()
    samples = [sample(seed) for seed in range(3)]
    [batch] = DataLoader(samples, batch_size=3)
    out = model(batch.x, batch.edge_index)
    torch.testing.assert_close(out, torch.cat([model(s.x, s.edge_index) for s in samples]))
    out.sum().backward()
    assert all(parameter.grad.any() for parameter in model.parameters())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:This DataLoader")
@pytest.mark.slow
def test_the_layer_runs_in_forked_workers(rng):
    graph = TensorGraph(gsp.Graph.from_edges(rng.integers(9000, size=(99_000, 2))))
    x, threads = features(graph.graph), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        expected = LAYER(x, graph)  # starts the thread pool before the fork
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    loader = torch.utils.data.DataLoader(
        [x, x],
        collate_fn=lambda items: LAYER(items[0], graph),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert [torch.equal(result, expected) for result in loader] == [True, True]


def test_a_batch_is_the_disjoint_union():
    graphs = [*GRAPHS.values(), gsp.Graph(np.zeros((0, 0))), path(1)]
    union = TensorGraph.batch([TensorGraph(graphs[0]), *graphs[1:]]).graph.adjacency
    assert_close(union.toarray(), sp.block_diag([g.adjacency for g in graphs]).toarray(), 0)


def malformed():
    return torch.sparse_csr_tensor([0, 1, 1], [9], [1.0], (2, 5), check_invariants=False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LAYER(torch.ones(2), EDGE[:, :1]), r"0 -> 1.*symmetrize.*to_undirected"),
        (lambda: LAYER(torch.ones(2), 2 * EDGE), "out of range"),
        (lambda: LAYER(torch.ones(2), -EDGE), "out of range"),
        (lambda: LAYER(torch.ones(2), EDGE.float()), "integers"),
        (lambda: LAYER(torch.ones(2), EDGE, torch.ones(3)), "one number per edge"),
        (lambda: LAYER(torch.ones(2), EDGE, -torch.ones(2)), "not negative"),
        (
            lambda: LAYER(torch.ones(2), EDGE, -torch.ones(2, requires_grad=True)),
            "not negative",
        ),
        (lambda: LAYER(torch.ones(2), path(3)), "a row for each of 3 nodes"),
        (lambda: LAYER(torch.ones(2), np.eye(2)), "got numpy.ndarray"),
        (lambda: LAYER(torch.ones(2).long(), EDGE), "floating-point"),
        (lambda: PGNN(5, 4, 3, **SETTINGS)(torch.ones(2, 6), EDGE), r"shape \(nodes, 5\)"),
        (lambda: PGNN(5, 4, 3, **SETTINGS)(malformed(), EDGE), "malformed"),
        (lambda: PGNN(5, 4, 3, **SETTINGS).regimes(torch.ones(2, 5), EDGE, step=4), "at most 3"),
        (lambda: PGNN(5, 4, 3, **SETTINGS, dropout=1), "dropout must be below 1"),
        (lambda: PLaplacianPropagation(p=0.5, mu=1, steps=1), "p must be at least 1"),
        (lambda: PLaplacianPropagation(p=1, mu=0, steps=1), "mu must be positive"),
        (lambda: PLaplacianPropagation(p=1, mu=1, steps=1, eps=0), "eps must be positive"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
