import json
import tomllib
from collections import Counter
from dataclasses import replace
from importlib import resources

import pytest

import gsp
from gsp.experiments import EXPERIMENTS, Model, reproduce, search, train
from tests.experiments import models

PGNNS = ["pgnn-1", "pgnn-1.5", "pgnn-2", "pgnn-2.5"]


@pytest.fixture
def landscape(monkeypatch):
    """In place of training: validation has a known best, and the test set likes the opposite."""
    best, seen = {"mu": 1.0, "weight_decay": 5e-5, "lr": 0.05, "p": 2.5, "gain": 3}, []
    best["hidden"] = 32

    def carry_out(run, *_):
        seen.append(run)
        if run.settings["dropout"] == 0.2:
            raise FloatingPointError("diverged")
        hits = sum(run.settings.get(key) == value for key, value in best.items())
        loss = 1 / run.settings.get("steps", 1)  # only breaks ties
        scores = {"validation": hits / 10, "test": 1 - hits / 10, "validation_loss": loss}
        return {"figures": scores | {"largest_class_share": 0.5, "dropped_classes": []}}

    monkeypatch.setattr("gsp.experiments._worker.carry_out", carry_out)
    monkeypatch.setattr("gsp.experiments._worker.fingerprint", lambda *_: "same")
    monkeypatch.setattr("gsp.experiments._task.needs_download", lambda _: False)
    monkeypatch.setattr("gsp.experiments._sweep.require", lambda *_: None)
    return seen


@pytest.mark.slow
def test_the_search_climbs_on_validation_and_reproduce_uses_its_choice(landscape, tmp_path):
    options = {"models": ["pgnn"], "datasets": ["Actor"], "jobs": 1, "out": tmp_path}
    with pytest.warns(UserWarning, match="A run failed.*diverged"):
        chosen = search("heterophilic", **options)
    best = {"mu": 1.0, "weight_decay": 5e-5, "dropout": 0.5, "lr": 0.05, "steps": 8}
    final = {"p": 2.5, "hidden": 32} | best
    assert chosen == {"actor pgnn": dict.fromkeys(PGNNS, best) | {"pgnn": final}}
    assert tomllib.loads((tmp_path / "settings.toml").read_text()) == chosen
    assert len({run.key for run in landscape}) == len(landscape) == 4 * (12 + 9) + 10

    table = reproduce("heterophilic", **options).table.set_index("model")
    assert len(landscape) == 4 * (12 + 9) + 10
    assert table.validation.to_dict() == pytest.approx(
        dict.fromkeys(PGNNS, 30) | {"pgnn-2.5": 40, "pgnn": 50}
    )


def test_a_users_model_is_searched_too_and_earlier_choices_stay(landscape, tmp_path):
    mine = Model("größe.2", models.Linear, grid={"gain": (1, 3), "tag": ['a"b', ["\n"]]})
    options = {"datasets": ["actor"], "jobs": 1, "out": tmp_path}
    with pytest.warns(UserWarning, match="A run failed"):
        search("heterophilic", models=["sgc", "gcn"], **options)
    with pytest.warns(UserWarning, match="A run failed"):
        search("heterophilic", models=[], add=[mine], **options)
    rows = tomllib.loads((tmp_path / "settings.toml").read_text("utf-8"))["actor pgnn"]
    assert list(rows) == ["gcn", "sgc", "größe.2"]
    assert rows["größe.2"] == {"gain": 3, "weight_decay": 5e-5, "dropout": 0.5, "lr": 0.05}


def test_a_starting_value_of_none_may_win(landscape, tmp_path):
    mine = Model("mine", models.Linear, {"bias": None}, grid={"bias": [1]})
    options = {"models": [], "add": [mine], "datasets": ["actor"], "jobs": 1, "out": tmp_path}
    with pytest.warns(UserWarning, match="A run failed"):
        search("heterophilic", **options)
    reproduce("heterophilic", runs=2, **options)
    settings = landscape[-1].settings
    assert (landscape[-1].seed, settings["bias"], settings["weight_decay"]) == (1, None, 5e-5)


@pytest.mark.slow
def test_a_real_search_picks_the_best_stored_trial(tmp_path):
    chosen = search("csbm", models=["appnp"], quick=True, jobs=1, out=tmp_path)
    records = [json.loads(path.read_text()) for path in tmp_path.glob("runs/*.jsonl")]
    trials = {
        record["run"]["settings"]["alpha"]: record["figures"]["validation"]
        for record in records
        if record["run"]["task"]["phi"] == 1
    }
    assert len(trials) == 5
    assert trials[chosen["csbm random phi=1"]["appnp"]["alpha"]] == max(trials.values())
    assert not (tmp_path / "settings.toml").exists()


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if EXPERIMENTS[name].searched])
@pytest.mark.filterwarnings("ignore:A run failed")
def test_all_models_on_a_task_get_a_like_number_of_trials(name, landscape, tmp_path):
    search(name, runs=1, quick=True, jobs=1, out=tmp_path)
    first = landscape[0].task
    trials = Counter(run.row for run in landscape if run.task == first and run.row != "pgnn")
    assert max(trials.values()) - min(trials.values()) <= 3


@pytest.mark.slow
def test_train_starts_from_the_choice_for_its_data_set_and_p():
    def settings(name, protocol, **changes):
        data = replace(gsp.datasets.csbm(0.5, n_nodes=100, n_features=5), name=name)
        return train(data, model="pgnn", protocol=protocol, epochs=1, **changes).report["settings"]

    file = resources.files("gsp.experiments") / "settings.toml"
    chosen = tomllib.loads(file.read_text("utf-8"))["chameleon pgnn"]
    for changes, row in [({}, "pgnn"), ({"p": 1}, "pgnn-1"), ({"p": 2.5}, "pgnn-2.5")]:
        assert settings("chameleon", "pgnn", **changes).items() >= chosen[row].items()
    assert settings("chameleon", "random") == settings("chameleon", "pgnn")
    assert settings("chameleon", "pgnn", mu=5)["mu"] == 5
    assert settings("karate", "random") == settings(None, "random")
