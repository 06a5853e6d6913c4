"""Each baseline against a dense transcription of its paper, or against PyG as it comes."""

import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
import torch_geometric.nn as pyg

import gsp
from gsp.experiments import BASELINES, train
from gsp.torch import TensorGraph, predict_graphs
from tests.support import assert_close

GRAPH = gsp.Graph.from_edges([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (5, 6)], nodes=range(8))
X = sp.random_array((8, 5), density=0.6, rng=0).tocsr()
DATA = gsp.datasets.NodeDataset(GRAPH, X, np.arange(8) % 3)

A, EYE = torch.tensor(GRAPH.adjacency.toarray()), torch.eye(8, dtype=torch.float64)
DEGREES = A.sum(1, keepdim=True)
S = (A + EYE) / ((DEGREES + 1) * (DEGREES.T + 1)).sqrt()
WALK = A / DEGREES.clamp(min=1)
NORMALISED = A / (DEGREES * DEGREES.T).clamp(min=1).sqrt()
EDGES = A.nonzero().T


def untrained(name, data=DATA, **settings):
    split = {"train": [0, 1], "validation": [2]}
    return train(data, model=name, split=split, epochs=1, lr=0, standardize=False, **settings).model


def build(name, **changes):
    model = untrained(name, **changes).double()
    generator = torch.Generator().manual_seed(1)
    for parameter in model.parameters():  # biases start at zero, which would hide their place
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    return model


def two_layers(layer):
    return lambda m, x: layer(m.layers[1], layer(m.layers[0], m.encoder(x)).relu())


def powers(matrix, n):
    return [torch.linalg.matrix_power(matrix, k) for k in range(n)]


def gcn(conv, x):
    return S @ conv.lin(x) + conv.bias


def gat(conv, x):
    h = conv.lin(x).view(8, conv.heads, -1)
    scores = (h * conv.att_dst).sum(-1)[:, None] + (h * conv.att_src).sum(-1)
    scores = torch.nn.functional.leaky_relu(scores, 0.2) + (A + EYE).log()[..., None]
    return torch.einsum("ijh,jhc->ihc", scores.softmax(1), h).flatten(1) + conv.bias


def chebyshev(conv, x):
    terms = [EYE, -NORMALISED, 2 * NORMALISED @ NORMALISED - EYE]  # of L - I
    return sum(lin(t @ x) for lin, t in zip(conv.lins, terms, strict=True)) + conv.bias


def diffusion(conv, x):
    return sum(lin(p @ x) for lin, p in zip(conv.lins, powers(WALK, 4), strict=True)) + conv.bias


def fingerprint(conv, x):
    degrees = DEGREES.flatten().int().tolist()
    rows = [conv.lins_l[d]((A @ x)[i]) + conv.lins_r[d](x[i]) for i, d in enumerate(degrees)]
    return torch.stack(rows)


def jknet(m, x):
    first = gcn(m.layers[0], x).relu()
    return m.decoder(torch.cat([first, gcn(m.layers[1], first).relu()], 1))


def pagerank(weights):
    def model(m, x):
        mixed = sum(w * p for w, p in zip(weights(m), powers(S, 11), strict=True))
        return mixed @ m.decoder(m.encoder(x).relu())

    return model


def ggnn(m, x):
    state = m.encoder(x)
    for weight in m.gated.weight:
        state = m.gated.rnn(A @ state @ weight, state)
    return m.decoder(state)


def mpnn(m, x):
    state = m.encoder(x)
    for _ in range(2):
        state = m.update(WALK @ state @ m.message.weight[0], state)
    return m.decoder(state)


def gpnn(m, x):
    """With two parts, the seeds are the nodes 2 and 0, and 5 and 6. Node 1 is as near to both."""
    parts = torch.tensor([1, 0, 0, 0, 0, 0, 1, 0])
    inside, across = A * (parts[:, None] == parts), A * (parts[:, None] != parts)

    def step(edges, state):
        mean = edges / edges.sum(1, keepdim=True).clamp(min=1)
        return m.update(mean @ state @ m.message.weight[0], state)

    state = m.encoder(x)
    for _ in range(2):
        state = step(inside, step(inside, state))
        state = torch.where(across.any(1, keepdim=True), step(across, state), state)
    return m.decoder(state)


PAGERANK = [0.1 * 0.9**k for k in range(10)] + [0.9**10]
FORMULAS = {
    "gcn": two_layers(gcn),
    "gat": lambda m, x: gat(m.layers[1], torch.nn.functional.elu(gat(m.layers[0], x))),
    "chebynet": two_layers(chebyshev),
    "graphsage": two_layers(lambda conv, x: conv.lin_l(WALK @ x) + conv.lin_r(x)),
    "gcn-fp": two_layers(fingerprint),
    "dcnn": two_layers(diffusion),
    "appnp": pagerank(lambda _: PAGERANK),
    "gprgnn": pagerank(lambda m: m.propagation.gamma),
    "jknet": jknet,
    "sgc": lambda m, x: m.linear(S @ S @ x),
    "ggnn": ggnn,
    "mpnn": mpnn,
    "gpnn": gpnn,
}
SETTINGS = {"chebynet": {"steps": 2}, "gpnn": {"steps": 2, "n_parts": 2}}


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("name", sorted(BASELINES))
def test_values_and_gradients_are_those_of_the_dense_formula(name, sparse):
    model = build(name, **SETTINGS.get(name, {}))
    ours = model(X if sparse else X.toarray(), GRAPH)
    dense = FORMULAS[name](model, torch.tensor(X.toarray()))
    assert_close(ours.detach(), dense.detach(), 1e-10)
    gradients = (
        torch.autograd.grad(y.sin().sum(), list(model.parameters()), materialize_grads=True)
        for y in (ours, dense)
    )
    assert_close(*(torch.cat([*map(torch.flatten, g)]).detach() for g in gradients), 1e-10)


@pytest.mark.slow
def test_gcn_sgc_and_gat_equal_pygs_layers_on_a_bare_edge_index():
    x = torch.tensor(X.toarray())
    for name, stock in [("gcn", pyg.GCNConv(5, 3)), ("gat", pyg.GATConv(5, 3))]:
        model = build(name, n_layers=1)
        stock.double().load_state_dict(model.layers[0].state_dict())
        assert_close(model(X, GRAPH).detach(), stock(x, EDGES).detach(), 1e-10)
    model, stock = build("sgc"), pyg.SGConv(5, 3, K=2).double()
    stock.lin.load_state_dict(model.linear.state_dict())
    assert_close(model(X, GRAPH).detach(), stock(x, EDGES).detach(), 1e-10)


def test_gcn_fp_shares_its_weights_from_max_degree_on():
    model, x = build("gcn-fp", max_degree=0), torch.tensor(X.toarray())
    shared = two_layers(lambda conv, x: conv.lins_l[0](A @ x) + conv.lins_r[0](x))
    assert_close(model(X, GRAPH).detach(), shared(model, x).detach(), 1e-10)
    with pytest.raises(ValueError, match="max_degree must be at least 0"):
        build("gcn-fp", max_degree=-1)


def test_gprgnn_starts_as_appnp():
    outputs = [untrained(name)(X, GRAPH).detach() for name in ("gprgnn", "appnp")]
    assert_close(*outputs, 1e-5)


@pytest.mark.parametrize("name", sorted(BASELINES))
def test_a_model_keeps_no_graph_and_drops_out_only_in_training(name):
    model = build(name, input_dropout=0.5)
    fresh, ring = copy.deepcopy(model), TensorGraph(gsp.graphs.ring(8))
    first = model(X, GRAPH)
    assert torch.equal(model(X, ring), fresh(X, ring))
    assert torch.equal(model(X, GRAPH), first)
    assert not torch.equal(model.train()(X, GRAPH), first)


@pytest.mark.parametrize("name", sorted(BASELINES))
@pytest.mark.slow
def test_a_model_matches_a_table_by_label_and_runs_under_autocast(name):
    model = build(name).float()
    expected = model(X.toarray(), GRAPH).detach()
    assert torch.equal(model(pd.DataFrame(X.toarray()).iloc[::-1], GRAPH), expected)
    with torch.autocast("cpu"):
        assert_close(model(X, GRAPH).detach().float(), expected, 0.05)


@pytest.mark.parametrize("name", sorted(BASELINES))
def test_a_huge_model_is_refused_at_once(name):
    depth = "steps" if name in ("sgc", "appnp", "gprgnn") else "n_layers"
    for setting in ("hidden", depth):
        with pytest.raises(MemoryError, match="fewer channels or layers"):
            build(name, **{setting: 10**13})


def test_the_mean_over_neighbours_holds_at_any_degree():
    model, faint = build("graphsage"), gsp.Graph(1e-320 * GRAPH.adjacency)
    assert_close(model(X, faint).detach(), model(X, GRAPH).detach())


STACKS = ["gcn", "gat", "chebynet", "graphsage", "gcn-fp", "dcnn"]


@pytest.mark.parametrize("name", STACKS)
@pytest.mark.slow
def test_on_molecules_growing_weights_cannot_shut_the_readouts_gate(name):
    data = gsp.datasets.GraphDataset(
        [GRAPH] * 3, [np.arange(8)] * 3, [2, 3, 4], edge_types=[[0] * 12] * 3
    )
    model, gates = untrained(name, data), []
    for weight in model.backbone.parameters():
        weight.data *= 5
    model.gate.register_forward_hook(lambda _, __, output: gates.append(output.sigmoid()))
    predict_graphs(model, data)
    assert gates[0].min() > 0.1


@pytest.mark.parametrize("name", [*STACKS, "ggnn", "mpnn", "gpnn"])
@pytest.mark.slow
def test_on_molecules_a_baseline_sees_bond_types_and_not_the_rest_of_its_batch(name):
    star, edge = gsp.Graph.from_edges([(0, 1), (0, 2), (0, 3)]), gsp.Graph.from_edges([(0, 1)])
    graphs, types = [edge, edge, star], [[0, 0], [1, 1], [0] * 6]

    def data(n):
        atoms = [[0, 1], [0, 1], [0, 1, 1, 1]]
        parts = graphs[:n], atoms[:n], np.arange(n)
        return gsp.datasets.GraphDataset(*parts, edge_types=types[:n], n_edge_types=2)

    model = untrained(name, data(3), hidden=8, n_layers=2)
    together = predict_graphs(model, data(3))
    assert abs(together[0] - together[1]) > 1e-4
    assert_close(predict_graphs(model, data(1)), together[:1], 1e-5)
