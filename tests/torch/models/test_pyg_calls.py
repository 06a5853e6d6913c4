"""The ways in which code that was written for PyTorch Geometric calls a layer."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch

import gsp
from gsp.torch import (
    PGNN,
    AdaLanczosNet,
    DeepPGNN,
    LanczosConv,
    LanczosNet,
    PLaplacianPropagation,
    Scaled,
    TensorGraph,
    explainable,
    positional_encoding,
)
from tests.support import assert_close, random_graph

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

GRAPH = random_graph(12, density=0.4)
ARCS, WEIGHTS = TensorGraph(GRAPH).edge_index, TensorGraph(GRAPH).edge_weight
X = torch.tensor(np.random.default_rng(0).normal(size=(12, 3)))
LEARNING_WEIGHTS = {
    "propagation": lambda **options: PLaplacianPropagation(p=1.5, mu=0.2, steps=2, **options),
    "limit": lambda **options: PLaplacianPropagation(p=1.5, mu=1, steps=None, eps=0.1, **options),
    "pgnn": lambda **options: PGNN(3, 4, 2, p=1.5, mu=0.2, steps=2, eps=0.1, **options),
    "deep": lambda **options: DeepPGNN(3, 4, 2, n_layers=2, **options),
    "adaptive": lambda **options: AdaLanczosNet(3, 4, 2, n_ritz=3, **options),
}
MODELS = LEARNING_WEIGHTS | {
    "conv": lambda **options: LanczosConv(3, 2, n_ritz=4, **options),
    "lanczosnet": lambda **options: LanczosNet(3, 4, 2, n_ritz=4, **options),
    "scaled": lambda **options: Scaled(LEARNING_WEIGHTS["pgnn"](**options), scale=[1, 2, 3]),
}
models = pytest.mark.parametrize("name", MODELS)


def build(name, **options):
    torch.manual_seed(0)
    return MODELS[name](**options).double().eval().requires_grad_(False)


@models
def test_each_form_of_a_graph_gives_one_answer(name):
    model = build(name)
    expected = model(X, GRAPH)
    adjacency = torch.tensor(GRAPH.adjacency.toarray())
    assert_close(model(x=X, edge_index=ARCS, edge_weight=WEIGHTS), expected)
    for sparse in (adjacency.to_sparse_coo(), adjacency.to_sparse_csr(), adjacency.to_sparse_csc()):
        assert_close(model(X, sparse), expected)


@models
def test_a_batch_is_each_signal_by_itself(name):
    model, batch = build(name), torch.stack([X, 2 - 3 * X])
    assert_close(model(batch, GRAPH), torch.stack([model(each, GRAPH) for each in batch]))


@models
@pytest.mark.parametrize("rule", ["mean", "max"])
def test_one_way_edges_and_unequal_weights_follow_the_stated_rule(name, rule, rng):
    kept = torch.tensor(rng.random(len(WEIGHTS)) < 0.7)
    arcs, weights = ARCS[:, kept], torch.tensor(rng.uniform(1, 2, int(kept.sum())))
    dense = sp.coo_array((weights.numpy(), arcs.numpy()), shape=(12, 12)).toarray()
    symmetric = (dense + dense.T) / 2 if rule == "mean" else np.maximum(dense, dense.T)
    expected = build(name)(X, gsp.Graph(symmetric))
    model = build(name, symmetrize=rule)
    assert_close(model(X, arcs, weights), expected, 1e-9)
    if name in LEARNING_WEIGHTS:
        assert_close(model(X, arcs, weights.requires_grad_()).detach(), expected, 1e-6)
    with pytest.raises(ValueError, match='symmetrize="mean"'):
        build(name)(X, arcs, weights.detach())


@pytest.mark.parametrize("name", ["propagation", "deep", "adaptive"])
@pytest.mark.parametrize("rule", ["mean", "max"])
def test_free_weights_have_the_right_gradient(name, rule, rng):
    model, arcs = build(name, symmetrize=rule), ARCS[:, ::2].flip(1)
    weights = torch.tensor(rng.uniform(1, 2, arcs.shape[1]), requires_grad=True)
    assert torch.autograd.gradcheck(lambda w: model(X, arcs, w), weights, fast_mode=True)


def test_a_sparse_adjacency_passes_its_gradient_on():
    model = build("pgnn", symmetrize="mean")
    weights = WEIGHTS.clone().requires_grad_()
    adjacency = torch.sparse_coo_tensor(ARCS, weights, (12, 12), check_invariants=True)
    [by_matrix] = torch.autograd.grad(model(X, adjacency).sum(), weights)
    assert_close(by_matrix, torch.autograd.grad(model(X, ARCS, weights).sum(), weights)[0])


def test_ritz_pairs_of_a_sparse_adjacency_are_found_once():
    model = build("lanczosnet", ritz="lanczos")  # which warns whenever it finds pairs
    adjacency = torch.tensor(GRAPH.adjacency.toarray()).to_sparse_csr()
    with pytest.warns(gsp.ConvergenceWarning, match="start vector") as caught:
        first, second = model(X, adjacency), model(X, adjacency)
    assert len(caught) == 1
    assert torch.equal(second, first)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: model(X), TypeError, "graph is missing"),
        (lambda model: model(X, ARCS, edge_index=ARCS), TypeError, "once"),
        (lambda model: model(X, torch.eye(3).to_sparse()), ValueError, "12 × 12"),
        (lambda model: model(X, torch.eye(12).to_sparse(), WEIGHTS), ValueError, "own weights"),
        (lambda _: build("pgnn", symmetrize="sum"), ValueError, "symmetrize"),
    ],
)
def test_a_wrong_call_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call(build("pgnn"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_gnnexplainer_finds_the_edge_that_carries_the_signal():
    from torch_geometric.explain import Explainer, GNNExplainer

    torch.manual_seed(0)
    star = TensorGraph(gsp.Graph.from_edges([(0, leaf) for leaf in range(1, 7)])).edge_index
    x = torch.zeros(7, 2)
    x[1:, 1], x[3] = 1, torch.tensor([6.0, 0])  # only node 3 speaks for class 0
    layer = PLaplacianPropagation(p=2, mu=0.1, steps=1, symmetrize="mean")
    explainer = Explainer(
        explainable(layer),
        GNNExplainer(epochs=200, lr=0.05),
        "model",
        {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"},
        edge_mask_type="object",
    )
    mask = explainer(x, star, index=0).edge_mask
    assert 3 in star[:, mask.argmax()]
    assert mask[(star != 3).all(dim=0)].max() < 0.5 < mask.max()


def test_each_component_is_encoded_by_its_own_eigenvectors():
    parts = [nx.path_graph(400), nx.empty_graph(1), nx.lollipop_graph(2, 2), nx.path_graph(9)]
    graph = gsp.Graph.from_networkx(nx.disjoint_union_all(parts))
    encoding = positional_encoding(graph, 5).numpy()
    blocks = np.split(encoding, np.cumsum([len(part) for part in parts[:-1]]))
    for part, block in zip(parts, blocks, strict=True):
        vectors = np.linalg.eigh(nx.normalized_laplacian_matrix(part).toarray())[1][:, 1:6]
        found = vectors.shape[1]
        np.testing.assert_allclose(abs(np.sum(vectors * block[:, :found], axis=0)), 1, atol=1e-5)
        assert not block[:, found:].any()
        assert (block.max(axis=0) >= -block.min(axis=0)).all()


def test_an_encoding_takes_any_form_of_a_graph():
    graph = gsp.Graph(GRAPH.adjacency.sign())
    expected = positional_encoding(graph, 3)
    assert expected.dtype == torch.get_default_dtype()
    assert torch.equal(positional_encoding(ARCS, 3), expected)
    assert torch.equal(positional_encoding(ARCS, 3, n_nodes=14)[:12], expected)
    assert torch.equal(positional_encoding(TensorGraph.batch([graph, graph]), 3)[12:], expected)
    assert positional_encoding(torch.zeros(2, 0, dtype=torch.long), 3).shape == (0, 3)
