import networkx as nx
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from gsp.torch import PGNN, AdaLanczosNet, LanczosNet, TensorGraph, functional
from gsp.torch.operators import as_tensor_graph
from tests.support import GRAPHS, assert_close

CPU = torch.device("cpu")
EDGE = torch.tensor([[0, 1], [1, 0]])
MODELS = {
    "pgnn": lambda: PGNN(3, 4, 2, p=1.5, mu=0.2, steps=2),
    "short scales": lambda: LanczosNet(3, 4, 2, long_scales=()),
    "adaptive": lambda: AdaLanczosNet(3, 4, 2, n_ritz=3),
}


def learned_weights(graph):
    i, j = graph.edge_index
    return (1 + (i * j).double().cos().square()).requires_grad_()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", ["graph", "edge_index"])
def test_learned_weights_build_no_graph_after_the_first_pass(name, form, monkeypatch):
    torch.manual_seed(0)
    graph, model = TensorGraph(GRAPHS["loops"]), MODELS[name]().double().eval()
    x, weights, given = torch.randn(9, 3).double(), learned_weights(graph), getattr(graph, form)
    expected = model(x, given, 3 * weights.detach()).detach()
    model(x, given, weights)

    monkeypatch.setattr(
        sp.csr_array, "__init__", lambda *_, **__: pytest.fail("A graph was built.")
    )
    output = model(x, given, 3 * weights)
    assert_close(output.detach(), expected, 1e-9)
    assert torch.autograd.grad(output.square().sum(), weights)[0].any()
    with torch.no_grad():
        assert_close(model(x, given, weights.mul_(3)), expected, 1e-9)


def test_learned_weights_reach_the_core_where_no_gradient_is_taken():
    torch.manual_seed(0)
    graph, x = TensorGraph(GRAPHS["weighted"]), torch.randn(12, 3)
    weights, model, pgnn = learned_weights(graph), LanczosNet(3, 4, 2).eval(), MODELS["pgnn"]()
    with torch.no_grad():
        assert_close(model(x, graph, weights), model(x, graph, weights.detach()), 1e-6)
    expected = pgnn.regimes(x, graph, weights.detach()).cutoff
    assert_close(pgnn.regimes(x, graph, weights).cutoff, expected, 1e-4)


def test_learned_parallel_arcs_add_and_need_not_pair_up():
    weights = torch.tensor([3.0, 1.0, 2.0], requires_grad=True)
    graph = as_tensor_graph(torch.tensor([[1, 0, 0], [0, 1, 1]]), 2, CPU, weights)
    assert graph.edge_weight.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("edge_index", "weights", "message"),
    [
        (EDGE, [1.0, 2.0], r"1 -> 0 has weight 2.*both directions"),
        (EDGE[:, :1], [1.0], r"0 -> 1 has weight 1.*both directions"),
        (EDGE, [torch.inf, torch.inf], "finite"),
        (EDGE, [torch.nan, 1.0], "finite"),
        (EDGE, [-1.0, -1.0], "not negative, but it runs from -1"),
        (EDGE, [1.0, 1.0, 1.0], "one number per edge"),
        (2 * EDGE, [1.0, 1.0], "out of range"),
    ],
)
def test_bad_learned_weights_are_refused_with_their_cause(edge_index, weights, message):
    with pytest.raises(ValueError, match=message):
        as_tensor_graph(edge_index, 2, CPU, torch.tensor(weights, requires_grad=True))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("attribute", ["edge_weight", "edge_attr"])
def test_a_data_is_a_graph_with_its_weights(name, attribute):
    torch.manual_seed(0)
    graph, model, x = TensorGraph(GRAPHS["weighted"]), MODELS[name]().eval(), torch.randn(12, 3)
    data = Data(x, graph.edge_index, **{attribute: graph.edge_weight})
    assert torch.equal(model(x, data), model(x, graph))
    assert not torch.equal(model(x, data), model(x, graph.edge_index))
    assert torch.equal(functional.gradient(data, x), functional.gradient(graph, x))


def test_a_networkx_graph_is_named_with_the_way_to_convert_it():
    with pytest.raises(TypeError, match=r"got networkx\.Graph\. .*Graph\.from_networkx"):
        functional.p_laplacian(nx.path_graph(3), torch.ones(3), p=2)
