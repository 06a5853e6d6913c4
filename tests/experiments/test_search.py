import json
import tomllib

import pytest

from gsp.experiments import Model, _worker, reproduce, search
from gsp.experiments._catalogue import EXPERIMENTS
from gsp.experiments._settings import PGNNS, grid_of, read_chosen, settings_for, settings_of
from gsp.experiments._task import NodeTask
from tests.experiments import models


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

    monkeypatch.setattr(_worker, "carry_out", carry_out)
    monkeypatch.setattr(_worker, "fingerprint", lambda *_: "same")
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
    settings = settings_of(mine, NodeTask("actor", "pgnn"), read_chosen(tmp_path))
    assert (settings["bias"], settings["weight_decay"]) == (None, 5e-5)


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
def test_all_models_on_a_task_get_a_like_number_of_trials(name):
    experiment = EXPERIMENTS[name]
    for task in experiment.searched:
        counts = []
        for row in experiment.rows:
            start = settings_of(row, task, {})
            grid = list(grid_of(row, task).items())[: experiment.depth]
            assert all(start[key] in values for key, values in grid)
            counts.append(1 + sum(len(values) - 1 for _, values in grid))
        assert max(counts) - min(counts) <= 3


def test_gsp_train_starts_from_the_choice_for_its_data_set_and_p():
    chosen, task = read_chosen(), NodeTask("chameleon", "pgnn")
    for changes, row in [({}, "pgnn"), ({"p": 1}, "pgnn-1"), ({"p": 2.5}, "pgnn-2.5")]:
        settings = settings_for("pgnn", changes, "chameleon", "pgnn")
        assert settings.items() >= chosen["chameleon pgnn"][row].items()
        assert settings == settings_of(row, task, chosen)
    assert settings_for("pgnn", {}, "chameleon", "random") == settings_of("pgnn", task, chosen)
    assert settings_for("pgnn", {"mu": 5}, "chameleon", "pgnn")["mu"] == 5
    assert settings_for("pgnn", {}, "karate", "random") == settings_for("pgnn", {})
