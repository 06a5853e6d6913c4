from dataclasses import replace

import numpy as np
import pytest
import torch

from gsp.datasets import GraphDataset, split
from gsp.torch import (
    PGNN,
    AdaLanczosNet,
    GraphRegressor,
    LanczosNet,
    TensorGraph,
    fit,
    predict_graphs,
)
from tests.support import assert_close, random_graph

GRAPHS = [random_graph(3 + seed % 5, seed, density=0.6, decades=0) for seed in range(60)]
TYPES = [np.random.default_rng(seed).integers(3, size=g.n_nodes) for seed, g in enumerate(GRAPHS)]
TARGETS = np.array([[100 + 10 * (x == 0).mean(), (x == 1).mean()] for x in TYPES])
DATA = GraphDataset(
    GRAPHS, TYPES, TARGETS, edge_types=[np.add(*g.adjacency.nonzero()) % 2 for g in GRAPHS]
)
SPLIT = split(DATA, "random", train=0.6, validation=0.2)


def new_model(kind=LanczosNet, n_targets=2):
    torch.manual_seed(0)
    options = {"short_scales": [0], "long_scales": [3], "n_ritz": 3, "dropout": 0}
    return GraphRegressor(
        kind(8, 8, 8, n_layers=1, n_edge_types=2, **options), n_targets, n_node_types=3
    )


def test_the_readout_is_a_gated_mean_over_each_graph():
    model = new_model().double().requires_grad_(False)
    model.target_mean += 5
    model.target_scale *= 2
    expected = []
    for graph, x, types in zip(GRAPHS[:3], TYPES, DATA.edge_types, strict=False):
        h = model.backbone(model.embedding.weight[x], graph, edge_type=torch.tensor(types)).relu()
        expected.append(5 + 2 * (model.gate(h).sigmoid() * model.output(h)).mean(0))
    x, types = (torch.tensor(np.concatenate(arrays[:3])) for arrays in (TYPES, DATA.edge_types))
    batch = torch.arange(3).repeat_interleave(torch.tensor([3, 4, 5]))
    assert_close(
        model(x, TensorGraph.batch(GRAPHS[:3]), edge_type=types, batch=batch), torch.stack(expected)
    )


@pytest.mark.parametrize(("kind", "loss"), [(LanczosNet, "squared"), (AdaLanczosNet, "absolute")])
@pytest.mark.slow
def test_training_learns_and_reports_errors_in_the_targets_units(kind, loss):
    targets = TARGETS.copy()
    targets[::7, 0] = np.nan
    data, model = replace(DATA, targets=targets), new_model(kind)
    result = fit(model, data, SPLIT, epochs=25, lr=0.03, batch_size=12, loss=loss)
    errors = abs(predict_graphs(model, data) - targets)
    assert result.test_score == pytest.approx(np.nanmean(errors[SPLIT.test]), rel=1e-3)
    assert result.validation_score == min(result.history["validation_mae"])
    assert result.test_score < 0.3 * np.nanmean(abs(targets - np.nanmean(targets, 0))[SPLIT.test])


@pytest.mark.slow
def test_a_pgnn_can_be_the_backbone_and_leaves_edge_types_aside():
    torch.manual_seed(0)
    # The targets are shares of node types, which a small μ would blur.
    model = GraphRegressor(PGNN(8, 8, 8, p=1.5, mu=50, steps=2, dropout=0), 2, n_node_types=3)
    result = fit(model, DATA, SPLIT, epochs=25, lr=0.03, batch_size=12)
    assert result.test_score < 0.3 * abs(TARGETS - TARGETS.mean(0))[SPLIT.test].mean()
    untyped = replace(DATA, edge_types=None)
    assert_close(predict_graphs(model, untyped), predict_graphs(model, DATA), 0)


@pytest.mark.slow
def test_by_default_few_graphs_get_enough_epochs():
    result = fit(new_model(), DATA, SPLIT, patience=40)
    assert result.test_score < 0.1 * abs(TARGETS - TARGETS.mean(0))[SPLIT.test].mean()


@pytest.mark.slow
def test_a_list_of_one_graph_is_predicted_as_in_a_longer_list():
    from torch_geometric.data import Data

    items = [
        Data(torch.tensor(x[:, None]), TensorGraph(graph).edge_index)
        for graph, x in zip(GRAPHS[:2], TYPES, strict=False)
    ]
    model = GraphRegressor(LanczosNet(8, 8, 8), 2, n_node_types=3)
    assert_close(predict_graphs(model, items[:1]), predict_graphs(model, items)[:1], 1e-5)


def test_a_backbone_must_tell_its_width():
    with pytest.raises(TypeError, match="attribute out_channels"):
        GraphRegressor(torch.nn.Identity(), 1)


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    def interrupt(*_):
        next(calls)

    options = {"epochs": 4, "batch_size": 12}
    unbroken = fit(new_model(), DATA, SPLIT, **options)
    calls, model = iter(range(10)), new_model()  # four calls an epoch
    model.register_forward_hook(interrupt)
    with pytest.raises(StopIteration):
        fit(model, DATA, SPLIT, checkpoint=tmp_path / "run.pt", **options)
    calls, model = iter(range(9)), new_model()
    model.register_forward_hook(interrupt)
    resumed = fit(model, DATA, SPLIT, checkpoint=tmp_path / "run.pt", **options)
    assert (resumed.history, resumed.test_score) == (unbroken.history, unbroken.test_score)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(new_model(n_targets=3), DATA, SPLIT), "2 targets, but the model 3"),
        (
            lambda: fit(new_model(), replace(DATA, targets=TARGETS * [1, np.nan]), SPLIT),
            "Target 1",
        ),
        (
            lambda: predict_graphs(new_model(), replace(DATA, features=[x + 1 for x in TYPES])),
            "0 to 2",
        ),
        (lambda: replace(DATA, targets=TARGETS[1:]), "60 graphs, but targets for 59"),
        (lambda: replace(DATA, features=TYPES[::-1]), r"features\[0\] must have one row per node"),
        (lambda: replace(DATA, edge_types=TYPES), r"edge_types\[0\] must hold"),
        (lambda: split(DATA, "public"), "For graphs, protocol"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
