"""`train` and `predict` do in Python what the commands do."""

import numpy as np
import pandas as pd
import pytest

import gsp
from gsp.experiments import reproduce, train
from gsp.torch import load, predict, save

N = 150
RNG = np.random.default_rng(0)
GRAPH = gsp.graphs.ring(N)
KINDS = pd.Series(RNG.choice(["ash", "elm", "oak"], N), name="kind")
TABLE = pd.DataFrame(
    {
        "girth": KINDS.map({"ash": 0, "elm": 1, "oak": 2}) + RNG.normal(0, 0.1, N),
        "price": RNG.normal(5e4, 2e4, N),
        "soil": RNG.choice(["clay", "sand"], N),
    }
)


@pytest.mark.slow
def test_a_table_trains_a_model_that_predicts_from_tables(tmp_path):
    known = KINDS.where(np.arange(N) % 5 > 0, "unknown")
    training = train(GRAPH, known, TABLE.assign(kind=KINDS), epochs=80)
    assert training.report["candidates"] == ["pgnn", "deep-pgnn"]
    assert "validation chose deep-pgnn" in str(training)  # the ring says nothing of the classes
    assert training.model.feature_names == ["girth", "price", "soil=clay", "soil=sand"]
    assert (training.predictions.predicted == KINDS)[::5].mean() > 0.9

    save(training.model, tmp_path / "model.pt")
    again = predict(load(tmp_path / "model.pt"), GRAPH, TABLE.iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(again, training.predictions[list(again)])


@pytest.mark.slow
def test_a_baseline_gets_standardised_features_too():
    tables = TABLE, TABLE.assign(price=TABLE.price / 1e4 - 5)
    first, second = (train(GRAPH, KINDS, x, model="gcn", epochs=3).predictions for x in tables)
    pd.testing.assert_frame_equal(first, second, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("normalize", [False, True])
def test_a_baseline_predicts_from_the_table_that_it_was_trained_on(normalize):
    training = train(GRAPH, KINDS, TABLE, model="gcn", epochs=3, normalize=normalize)
    again = predict(training.model, GRAPH, TABLE)
    pd.testing.assert_frame_equal(again, training.predictions[list(again)], atol=1e-5)


@pytest.mark.slow
def test_models_are_compared_on_standardised_features_of_ones_own_data(tmp_path):
    data = gsp.datasets.NodeDataset(GRAPH, TABLE[["girth", "price"]], pd.factorize(KINDS)[0])
    result = reproduce(data, models="mlp", runs=1, jobs=1, out=tmp_path)
    assert result.table["mean"].item() > 90


def test_pandas_own_types_are_encoded_as_the_plain_ones():
    plain = TABLE.assign(wet=TABLE.girth > 1, age=np.arange(N) % 7)
    own = plain.convert_dtypes().astype({"soil": "category", "price": object})
    first, second = (train(GRAPH, KINDS, x, model="mlp", epochs=1) for x in (plain, own))
    assert first.model.feature_names == second.model.feature_names
    np.testing.assert_array_equal(first.dataset.features, second.dataset.features)


@pytest.mark.parametrize(
    ("labels", "metric"),
    [(TABLE.price, "mae"), (TABLE.price.round(), "mae"), (10 * TABLE.girth.round(), "accuracy")],
)
def test_prices_are_numbers_and_a_few_codes_are_classes(labels, metric):
    assert train(GRAPH, labels, model="mlp", epochs=1).report["metric"] == metric


@pytest.mark.parametrize("answer", [TABLE.price + 1, (TABLE.girth > 1).astype(int), KINDS])
def test_the_labels_are_no_feature_under_another_name(answer):
    table = TABLE[["girth"]].assign(target=answer)
    training = train(GRAPH, answer.to_numpy(), table, model="mlp", epochs=1)
    assert training.model.feature_names == ["girth"]


def test_a_marker_among_numbers_to_predict_is_refused():
    girths = TABLE.girth.where(np.arange(N) % 10 > 0, -9999)
    with pytest.raises(ValueError, match="The label 'girth' holds -9999"):
        train(GRAPH, girths, model="mlp", epochs=1)
    training = train(GRAPH, girths, model="mlp", epochs=1, standardize=False)
    assert training.predictions.label_girth.min() == -9999


def test_labels_of_a_single_class_are_refused():
    with pytest.raises(ValueError, match=r"two classes or more, but have only \['oak'\]"):
        train(GRAPH, KINDS[KINDS == "oak"], model="mlp", epochs=1)


def test_classes_beside_a_gap_stay_whole_numbers():
    codes = pd.Series(np.arange(N) % 2).where(np.arange(N) > 5)
    training = train(GRAPH, codes, model="mlp", epochs=1, class_weight={1: 3})
    assert list(training.predictions)[-2:] == ["probability_0", "probability_1"]


def test_a_table_with_one_column_of_words_holds_classes():
    training = train(GRAPH, KINDS.to_frame(), TABLE, model="mlp", epochs=1)
    assert training.model.class_names == ["ash", "elm", "oak"]


def test_many_graphs_may_have_features_in_place_of_types():
    features = np.random.default_rng(0).normal(size=(20, 4, 3))
    data = gsp.datasets.GraphDataset([gsp.graphs.ring(4)] * 20, features, features.sum((1, 2)))
    training = train(data, epochs=1, hidden=4, n_layers=1)
    assert training.predictions.iloc[:, 0].to_numpy() == pytest.approx(
        predict(training.model, data).iloc[:, 0].to_numpy()
    )
