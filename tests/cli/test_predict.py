"""From CSV files through ``gsp train --save`` to ``gsp predict`` on a new graph."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import gsp
from gsp.cli import main
from gsp.torch import PGNN, PLaplacianPropagation, load, save

TRAIN = "train old.csv --features old-x.csv --labels old-y.csv --save model.pt"
PREDICT = "predict model.pt new.csv --features new-x.csv --out new-p.csv"


def write_town(name, seed, n=240):
    """One household in five commits fraud. They know one another, and spend more."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"{name}{i}" for i in range(n)], name="id")
    fraud = np.arange(n) < n // 5
    alike = np.where(fraud, rng.integers(n // 5, size=(3, n)), rng.integers(n // 5, n, (3, n)))
    edges = {"source": np.tile(ids, 3), "target": ids[alike.ravel()]}
    pd.DataFrame(edges).query("source != target").to_csv(f"{name}.csv", index=False)
    spent, age = 3e4 + 5e3 * (1.5 * fraud + rng.normal(size=n)), rng.uniform(0, 1, n)
    pd.DataFrame({"spent": spent, "age": age}, ids).to_csv(f"{name}-x.csv")
    truth = pd.DataFrame({"class": np.where(fraud, "fraud", "honest")}, ids)
    truth = truth.assign(rent=900 + 300 * age, old=age > 0.5, rich=spent > 3e4)
    truth.to_csv(f"{name}-y.csv")
    return truth


@pytest.fixture(autouse=True)
def towns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_town("old", 0), write_town("new", 1, n=150)


@pytest.fixture
def run(capsys):
    def run(arguments, status=0):
        words = arguments.split()
        if {"old.csv", "new.csv"} & set(words):
            words += ["--symmetrize", "max"]
        actual, (out, err) = main(words), capsys.readouterr()
        assert actual == status, err
        return " ".join(out.split()), err

    return run


def table(path="new-p.csv"):
    return pd.read_csv(path, index_col=0)


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--model lanczosnet --hidden 8"])
def test_a_saved_model_classifies_a_new_graph(run, towns, flags):
    out, _ = run(f"{TRAIN} {flags} --epochs 40")
    assert "The model beats always guessing the largest class" in out
    features = table("new-x.csv")
    features.assign(note="text", other=1).iloc[::-1, ::-1].to_csv("new-x.csv", sep=";")
    run(PREDICT)
    predicted = table().loc[features.index]
    assert list(predicted) == ["predicted", "probability_fraud", "probability_honest"]
    assert (predicted.predicted == towns[1]["class"]).mean() > 0.9

    model, graph = load("model.pt"), gsp.read_graph("new.csv", symmetrize="max")
    assert (model.class_names, model.feature_names) == (["fraud", "honest"], ["spent", "age"])
    shift, _ = model.feature_units
    np.testing.assert_allclose(shift, table("old-x.csv").mean())  # not the new graph's
    expected = model(features, graph).softmax(1).detach()
    np.testing.assert_allclose(table().iloc[:, 1:], expected, atol=1e-6)

    run("predict model.pt old.csv --features old-x.csv --out again.csv")
    again = table("again.csv")
    pd.testing.assert_frame_equal(again, table("old-predictions.csv")[list(again)], atol=1e-6)


@pytest.mark.slow
def test_one_class_for_all_is_said_aloud_and_f1_is_that_of_the_rarer_class(run):
    out, err = run(f"{TRAIN} --epochs 30 --no-standardize --model pgnn --metric accuracy")
    assert "NO BETTER than always guessing the largest class" in out
    assert "predicts a single class" in err

    out, err = run(f"{TRAIN} --epochs 30 --model pgnn --class-weight balanced --metric f1 --json")
    assert "single class" not in err
    test = table("old-predictions.csv").query("set == 'test'")
    [score] = json.loads(out)["test_f1"]
    assert score == pytest.approx(f1_score(test.label, test.predicted, pos_label="fraud"))
    assert score > 0.8


@pytest.mark.slow
def test_words_are_encoded_and_ids_and_answers_are_no_features(run, towns):
    for name, truth in zip(("old", "new"), towns, strict=True):
        shop = truth["class"].map({"fraud": "casino", "honest": "baker"})
        extra = {"serial": 500 + np.arange(len(truth)), "verdict": truth["class"], "shop": shop}
        features = table(f"{name}-x.csv")[["age"]].assign(**extra)
        features.iloc[-3:, -1] = "butcher" if name == "old" else "florist"
        features.to_csv(f"{name}-x.csv")
    assert "are no features: 'serial'" in run(f"{TRAIN} --model mlp --epochs 60")[1]
    assert load("model.pt").feature_names == ["age", "shop=baker", "shop=butcher", "shop=casino"]
    run(PREDICT)
    assert (table().predicted[towns[1].index] == towns[1]["class"]).mean() > 0.95


def test_a_marker_of_missing_values_is_refused(run):
    features = table("old-x.csv")
    features.iloc[::50, 1] = -9999
    features.to_csv("old-x.csv")
    assert "Feature 'age' holds -9999 in 5 rows" in run(TRAIN, 2)[1]


@pytest.mark.slow
def test_a_users_split_is_followed(run, towns):
    sets = pd.Series(["Train", "train", "val", "test", ""] * 48, towns[0].index, name="part")
    sets[::-1].to_csv("sets.csv")
    flags = "--split sets.csv --metric roc-auc --class-weight fraud=4 --epochs 12"
    figures = json.loads(run(f"{TRAIN} {flags} --json")[0])
    written = table("old-predictions.csv").loc[sets.index]
    assert written.set.fillna("").tolist() == ["train", "train", "validation", "test", ""] * 48
    test = written.query("set == 'test'")
    auc = roc_auc_score(test.label == "fraud", test.probability_fraud)
    assert (figures["test_roc_auc"], figures["guess_score"]) == ([pytest.approx(auc)], [0.5])
    assert figures["settings"]["class_weight"] == [4, 1]

    sets.replace("val", "train").to_csv("sets.csv")
    assert "29 rows of its training set serve as one" in run(f"{TRAIN} {flags}")[1]


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--metric mae --batch-size 50"])
def test_numbers_are_predicted_in_their_units(run, towns, flags):
    out, _ = run(f"{TRAIN} --label-column rent --model mlp --epochs 50 {flags}")
    assert "The model beats always guessing the mean" in out
    run(PREDICT)
    assert abs(table().rent - towns[1].rent).mean() < 25  # guessing the mean is off by 75


@pytest.mark.slow
def test_several_labels_each_get_a_probability(run, towns):
    run(f"{TRAIN} --label-columns old rich --model mlp --epochs 60")
    run(PREDICT)
    predicted = table().loc[towns[1].index]
    assert list(predicted) == ["old", "rich", "probability_old", "probability_rich"]
    assert (predicted[["old", "rich"]] == towns[1][["old", "rich"]]).mean().min() > 0.85


@pytest.mark.slow
def test_a_model_without_features_knows_its_own_nodes_in_any_order(run):
    out, _ = run("train old.csv --labels old-y.csv --save model.pt --epochs 30 --normalize -p 1.5")
    assert "Proposition 1 holds at p = 1.5" in out
    pd.read_csv("old.csv")[::-1].to_csv("old.csv", index=False)
    run("predict model.pt old.csv --out again.csv")
    first, again = table("old-predictions.csv"), table("again.csv")
    assert first.index.tolist() != again.index.tolist()
    assert abs(first.probability_fraud - again.probability_fraud).max() < 1e-5
    assert "knows only the nodes" in run("predict model.pt new.csv --out p.csv", 2)[1]


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--metric accuracy"])
def test_a_model_of_molecules_predicts_other_molecules(run, flags):
    smiles = pd.Series(["C" * (1 + n // 2) + "O" * (n % 2) for n in range(20)], name="smiles")
    smiles.to_frame().assign(alcohol=smiles.index % 2).to_csv("known.csv", index=False)
    smiles.to_csv("unknown.csv", index=False)
    run(f"train known.csv --epochs 2 --hidden 8 --n-layers 1 --out p.csv --save model.pt {flags}")
    run("predict model.pt unknown.csv --out again.csv")
    assert ("probability_alcohol" in table("again.csv")) == bool(flags)
    pd.testing.assert_frame_equal(table("again.csv"), table("p.csv").drop(columns="set"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (PREDICT.replace("new-x", "new-y"), "lacks 2 of the model's features: 'spent', 'age'"),
        ("predict model.pt new.csv --out p.csv", "needs 2 features ('spent', 'age'). Give --feat"),
        (PREDICT.replace("model.pt", "old-x.csv"), "is not a model that"),
        (PREDICT.replace("model.pt", "layer.pt"), "predicts nothing"),
        (PREDICT.replace("new-p.csv", "model.pt"), "one of the inputs"),
        (PREDICT.replace("new-p.csv", "p.xls"), "cannot be written as .xls"),
        (f"{TRAIN} --model gcn", "gcn is a baseline to compare with, and cannot be saved"),
        (f"{TRAIN} --out model.pt", "--out and --save are both model.pt"),
        (TRAIN.replace("model.pt", "old-y.csv"), "Choose another --save"),
        (f"{TRAIN} --class-weight rare=3", "The classes are 'fraud', 'honest'"),
        (f"{TRAIN} --split old-x.csv", "No column holds the words train"),
        (f"{TRAIN} --split old-x.csv --protocol random", "takes the place of --protocol"),
        (f"{TRAIN} --metric mae", "holds 'fraud'"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, arguments, message):
    save(PGNN(2, 4, 2, p=2, mu=1, steps=1), "model.pt", feature_names=["spent", "age"])
    save(PLaplacianPropagation(p=2, mu=1, steps=1), "layer.pt")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    _, err = run(arguments, 2)
    assert message in err
    assert err.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
