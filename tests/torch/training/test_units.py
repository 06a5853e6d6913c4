"""A model learns the same from data in any units, and keeps those units."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from torch import nn

import gsp
from gsp.datasets import GraphDataset, NodeDataset, split
from gsp.torch import (
    PGNN,
    AdaLanczosNet,
    DeepPGNN,
    GraphRegressor,
    LanczosNet,
    fit,
    load,
    predict,
    predict_graphs,
    save,
)
from tests.support import assert_close

N = 120
GRAPH = gsp.graphs.ring(N)
X = np.random.default_rng(0).normal(size=(N, 4))
RAW = X * [1e-6, 1, 2e4, 40] + [0, -3, 5e4, 1.7e9]
CLASSES = (X[:, 0] + X[:, 3] > 0).astype(int)
SPLIT = split(NodeDataset(GRAPH, X, CLASSES), "random")
MODELS = {
    "pgnn": lambda width: PGNN(4, 16, width, p=2, mu=20, steps=1, dropout=0),
    "deep": lambda width: DeepPGNN(4, 8, width, n_layers=1),
    "lanczos": lambda width: LanczosNet(4, 8, width, n_ritz=3),
    "ada": lambda width: AdaLanczosNet(4, 8, width, n_ritz=3, long_scales=[4]),
}


def trained(features, labels=CLASSES, name="pgnn", **options):
    torch.manual_seed(0)
    model = MODELS[name](2 if labels is CLASSES else 1)
    data = NodeDataset(GRAPH, features, labels)
    return model, fit(model, data, SPLIT, **{"epochs": 3} | options)


def outputs(model, features):
    return model.eval()(features, GRAPH).detach()


@pytest.mark.parametrize("name", MODELS)
def test_the_units_of_features_change_nothing_and_stay_with_the_weights(name, tmp_path):
    expected = outputs(trained(X, name=name)[0], X)
    model, _ = trained(RAW, name=name)
    save(model, tmp_path / "model.pt")
    rebuilt = MODELS[name](2)
    rebuilt.load_state_dict(model.state_dict())
    pickled = pickle.loads(pickle.dumps(model))
    for each in (model, load(tmp_path / "model.pt"), rebuilt, pickled, pickled.double().float()):
        assert_close(outputs(each, RAW), expected, 1e-4)


def test_sparse_features_are_scaled_as_dense_ones_and_counts_are_left_alone():
    is_on = X[:, 0] > 1
    x = np.column_stack([is_on, is_on * (1 + (X[:, 1] > 0)), is_on * RAW[:, 2], RAW[:, 3]])
    dense, sparse = trained(x)[0], trained(sp.csr_array(x))[0]
    shift, factor = sparse.feature_units
    assert_close(shift, [0, 0, 0, x[:, 3].mean()])
    assert_close(1 / factor, [1, 1, np.sqrt(np.mean(x[is_on, 2] ** 2)), x[:, 3].std()])
    assert_close(outputs(sparse, sp.csr_array(x)), outputs(dense, x), 1e-5)


def test_trained_weights_keep_their_units_and_initial_ones_have_none_yet():
    other = NodeDataset(GRAPH, 3 * X + 1, CLASSES)
    for standardize in (True, False):
        model, _ = trained(X, standardize=standardize)
        expected = outputs(model, X)
        fit(model, other, SPLIT, epochs=1, lr=0)
        assert torch.equal(outputs(model, X), expected)

    initial = copy.deepcopy(MODELS["pgnn"](2).state_dict())
    for reset in (model.reset_parameters, lambda: model.load_state_dict(initial)):
        fit(model, NodeDataset(GRAPH, X, CLASSES), SPLIT, epochs=1)
        reset()
        fit(model, other, SPLIT, epochs=1)
        assert_close(model.feature_units[0], other.features.mean(0))


@pytest.mark.parametrize(
    ("features", "labels", "cause"),
    [(X[:, :3], CLASSES, "x must have shape"), (X, np.arange(N) % 3, "3 classes")],
)
def test_a_refused_run_leaves_the_units_to_the_next(features, labels, cause):
    model = MODELS["pgnn"](2)
    with pytest.raises(ValueError, match=cause):
        fit(model, NodeDataset(GRAPH, features, labels), SPLIT, epochs=1)
    fit(model, NodeDataset(GRAPH, RAW, CLASSES), SPLIT, epochs=1)
    assert_close(model.feature_units[0], RAW.mean(0))


def test_a_column_that_numbers_the_rows_has_no_effect():
    x = np.column_stack([X[:, :3], np.random.default_rng(0).permutation(N)])
    with pytest.warns(UserWarning, match="Feature 3 only numbers the rows"):
        model, _ = trained(x)
    assert torch.equal(outputs(model, x), outputs(model, x * [1, 1, 1, 0]))


def test_a_marker_of_missing_values_is_refused():
    x = X.copy()
    x[::40, 2] = -9999
    with pytest.raises(ValueError, match="Feature 2 holds -9999 in 3 rows"):
        trained(x)


@pytest.mark.slow
def test_targets_far_from_zero_are_learned_and_scored_in_float64(tmp_path):
    model, result = trained(X, RAW[:, 3], epochs=150)
    save(model, tmp_path / "model.pt")
    errors = abs(outputs(load(tmp_path / "model.pt"), X).numpy()[:, 0] - RAW[:, 3])
    assert result.test_score == pytest.approx(errors[SPLIT.test].mean(), rel=1e-4)
    assert result.test_score < 4  # guessing the mean is off by 32


def test_a_function_gets_such_targets_whole_and_their_run_resumes(tmp_path):
    def loss(outputs, labels):
        assert outputs.dtype == labels.dtype == torch.float64
        assert np.isin(labels, RAW[:, 3]).all()
        return (outputs - labels).abs().mean()

    options = {"loss": loss, "checkpoint": tmp_path / "run.pt"}
    (first, result), (second, resumed) = (trained(X, RAW[:, 3], **options) for _ in range(2))
    assert vars(resumed) == vars(result)
    assert torch.equal(outputs(second, X), outputs(first, X))
    assert result.validation_score < 50


@pytest.mark.slow
def test_such_targets_are_learned_for_graphs_with_features_in_any_units():
    graphs, features = [gsp.graphs.path(2)] * N, [np.array([row, row]) for row in RAW]
    torch.manual_seed(0)
    model, data = GraphRegressor(MODELS["pgnn"](8), 1), GraphDataset(graphs, features, RAW[:, 3])
    result = fit(model, data, SPLIT, epochs=80)
    errors = abs(predict_graphs(model, data) - data.targets)
    assert result.test_score == pytest.approx(errors[SPLIT.test].mean(), rel=1e-4)
    assert result.test_score < 6


def test_a_module_that_cannot_hold_such_targets_is_scored_honestly():
    class Linear(nn.Linear):
        def forward(self, x, graph):
            return super().forward(x)

    with pytest.warns(UserWarning, match="vary too little"):
        result = fit(model := Linear(4, 1), NodeDataset(GRAPH, X, RAW[:, 3]), SPLIT, epochs=2)
    errors = abs(outputs(model, torch.tensor(X).float()).double().numpy()[:, 0] - RAW[:, 3])
    assert result.test_score == pytest.approx(errors[SPLIT.test].mean())


@pytest.mark.parametrize("others", ["words", "tf-idf"])
def test_a_measurement_is_standardised_beside_sparse_columns(others):
    sparse = np.eye(6)[np.arange(N) % 6] * (1 if others == "words" else 0.3)
    measurement = 0.997 + 0.002 * X[:, 0]
    data = NodeDataset(GRAPH, np.column_stack([measurement, sparse]), X[:, 0] > 0)
    model = PGNN(7, 4, 2, p=2, mu=1, steps=0)
    fit(model, data, split(data, "random"), epochs=1)
    shift, factor = model.feature_units.numpy()
    assert_close(shift, [measurement.mean(), *[0] * 6])
    assert_close(factor, [1 / measurement.std(), *[1] * 6])


def test_a_constant_target_does_not_swell_the_loss():
    data = NodeDataset(GRAPH, X, np.column_stack([X[:, 0], np.full(N, 0.1)]))
    model = PGNN(4, 4, 2, p=2, mu=1, steps=0).double()
    fit(model, data, split(data, "random"), epochs=1)
    assert model(X, GRAPH)[:, 1].std() > 1e-6  # with a scale of 1e-17 it could not vary


def test_a_model_of_nodes_finds_its_features_by_name(tmp_path):
    table = pd.DataFrame(RAW, columns=["dose", "slope", "income", "time"])
    data = NodeDataset(GRAPH, table, X[:, 0] > 0)
    model = PGNN(4, 4, 2, p=2, mu=1, steps=1)
    fit(model, data, split(data, "random"), epochs=1)
    save(model, tmp_path / "model.pt")
    expected = model(RAW, GRAPH).softmax(1).detach().numpy()
    other = table.iloc[:, ::-1].assign(extra=1.0)
    for each in (model, load(tmp_path / "model.pt")):
        for arguments in ([GRAPH, other], [NodeDataset(GRAPH, other, None)], [GRAPH, RAW]):
            assert predict(each, *arguments).iloc[:, 1:].to_numpy() == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"lacks 1 of the model's features: 'dose'"):
        fit(model, NodeDataset(GRAPH, other.drop(columns="dose"), data.labels), data.splits)


def test_a_model_of_graphs_finds_its_features_by_name():
    tables = [pd.DataFrame(x, columns=list("abcd")) for x in X.reshape(-1, 6, 4)]
    graphs = [gsp.graphs.ring(6)] * len(tables)
    data = GraphDataset(graphs, tables, X[: len(tables), 0])
    model = GraphRegressor(LanczosNet(4, 4, 4), 1)
    fit(model, data, split(data, "random"), epochs=1)
    other = GraphDataset(graphs, [table.iloc[:, ::-1] for table in tables], None)
    assert_close(predict_graphs(model, other), predict_graphs(model, data))
