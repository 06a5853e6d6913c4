import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import gsp
from benchmarks.reproduction import DOCS, MOST_RUNS, RESULTS
from gsp.experiments import EXPERIMENTS, Model, names, reproduce
from gsp.torch import PGNN, LanczosNet, fit
from tests.experiments import models
from tests.support import data_path, public_dataset

PAGE = (DOCS / "reproduction.md").read_text("utf-8")
MINE = gsp.datasets.csbm(0.5, n_nodes=60, n_features=5)
TRAINED = [name for name in names() if name != "statistics"]


@pytest.mark.parametrize("name", TRAINED)
@pytest.mark.slow
def test_the_quick_mode_fills_every_cell_and_saves_its_files(name, tmp_path):
    if name != "csbm":
        data_path(EXPERIMENTS[name].quick)
    result = reproduce(name, quick=True, runs=1, jobs=1, out=tmp_path)
    assert result.failures == ()
    assert (result.table.runs == 1).all()
    assert sorted(result.files) == sorted(tmp_path.glob(f"{name}-quick*.*"))
    assert {path.suffix for path in result.files} == {".csv", ".md", ".png"}
    saved = pd.read_csv(tmp_path / f"{name}-quick.csv")
    np.testing.assert_allclose(saved["mean"], result.table["mean"], rtol=1e-5)
    assert not list(tmp_path.glob("checkpoints/*"))


@pytest.mark.slow
def test_a_cell_is_the_mean_and_deviation_of_runs_that_anyone_can_repeat(tmp_path):
    data = public_dataset("texas")
    result = reproduce(
        "heterophilic-fixed", models="pgnn-2", datasets="texas", runs=3, jobs=1, out=tmp_path
    )
    settings = json.loads(min(tmp_path.glob("runs/*")).read_text())["run"]["settings"]
    by_hand, shares = [], []
    for seed in range(3):
        split = gsp.datasets.split(data, "fixed", index=seed)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            model = PGNN(1703, 16, 5, **{k: settings[k] for k in ("p", "mu", "steps", "dropout")})
        options = {k: settings[k] for k in ("epochs", "patience", "lr", "weight_decay")}
        options["class_weight"] = None
        by_hand.append(100 * fit(model, data, split, seed=seed, **options).test_score)
        shares.append(100 * pd.Series(data.labels[split.test]).value_counts(normalize=True).max())
    [cell] = result.table.itertuples()
    expected = np.mean(by_hand), np.std(by_hand, ddof=1), np.mean(shares)
    assert (cell.mean, cell.deviation, cell.largest_class) == pytest.approx(expected)
    assert f"{expected[0]:.1f} ± {expected[1]:.1f}" in repr(result)


@pytest.mark.slow
def test_the_table_shows_the_published_figure_and_what_the_protocol_drops(tmp_path):
    data_path("texas")
    result = reproduce("heterophilic", models=["pgnn-2"], quick=True, jobs=1, out=tmp_path)
    text = " ".join(str(result).split())
    assert "(88.0 ± 6.3) Largest class 91.2 Classes dropped 2" in text


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:ritz=.lanczos. finds pairs that depend")
def test_a_users_model_joins_the_table_on_nodes_and_on_molecules(tmp_path):
    mine = Model("algorithm-1", LanczosNet, {"ritz": "lanczos", "n_ritz": 4})
    options = {"models": ["gcn"], "add": [mine], "quick": True, "jobs": 1, "out": tmp_path}
    assert reproduce("csbm", **options).runs.model.value_counts().to_dict() == {
        "gcn": 4,
        "algorithm-1": 4,
    }
    data_path("qm8")
    assert reproduce("qm8", runs=1, **options).runs.model.tolist() == ["gcn", "algorithm-1"]


@pytest.mark.slow
def test_the_loaders_give_table_2_but_for_its_three_slips(tmp_path):
    for task in EXPERIMENTS["statistics"].tasks:
        data_path(task.dataset)
    table = reproduce("statistics", out=tmp_path).table.set_index("dataset")
    assert table.homophily.round(3).tolist() == table.published_homophily.tolist()
    sizes = ["classes", "features", "nodes", "edges"]
    published = table[[f"published_{size}" for size in sizes]].set_axis(sizes, axis=1)
    slips = (table[sizes] != published).any(axis=1)
    assert slips.index[slips].tolist() == ["computers", "photo", "wisconsin"]
    for name in ("computers", "photo"):
        core = table.loc[name, ["core_nodes", "core_edges"]]
        assert core.tolist() == published.loc[name, ["nodes", "edges"]].tolist()
    assert table.loc["wisconsin", ["nodes", "features"]].tolist() == [251, 1703]
    assert (tmp_path / "statistics.md").read_text("utf-8") in PAGE


@pytest.mark.parametrize(("name", "rate", "count"), [("cora", 0.01, 27), ("pubmed", 0.0003, 6)])
@pytest.mark.slow
def test_a_low_label_rate_redraws_only_the_training_set(name, rate, count):
    public = public_dataset(name).splits[0]
    [task] = [
        task for task in EXPERIMENTS["citation"].tasks if (task.dataset, task.rate) == (name, rate)
    ]
    (data, first), (_, second) = task.data(0), task.data(1)
    assert abs(first.train.sum() - count) <= 1
    assert len(set(data.labels[first.train])) == data.n_classes
    assert (first.train != second.train).any()
    assert (first.validation == public.validation).all()
    assert (first.test == public.test).all()


@pytest.mark.parametrize("name", TRAINED)
@pytest.mark.slow
def test_the_manuals_tables_come_from_the_committed_runs(name, tmp_path):
    shutil.copytree(RESULTS / "runs", tmp_path / "runs")
    reproduce(name, runs=MOST_RUNS, train=False, out=tmp_path)
    ours, committed = (pd.read_csv(folder / f"{name}.csv") for folder in (tmp_path, RESULTS))
    assert ours.runs.all()  # no cell is only quoted
    pd.testing.assert_frame_equal(ours, committed)
    table = (tmp_path / f"{name}.md").read_text("utf-8")
    assert (f"figures/{name}.png" if name in ("csbm", "noisy-edges") else table) in PAGE


def test_the_chosen_pgnn_is_where_the_manual_says_beside_the_best_published_model():
    table = pd.concat(pd.read_csv(RESULTS / f"{kind}philic.csv") for kind in ("homo", "hetero"))
    chosen = table.query("model == 'pgnn'").set_index("dataset")
    best = table.dropna(subset="published").sort_values("published").groupby("dataset").last()
    lead = chosen["mean"] - best.published
    assert len(lead) == 13
    assert (chosen.runs == 10).all()
    assert (lead + best.published_deviation >= 0).all()
    assert (lead > 0).sum() == 8


@pytest.mark.slow
def test_columns_are_picked_by_data_set_or_by_task(tmp_path):
    columns = ["PubMed public rate=0.001", "cora"]
    table = reproduce("citation", models="gat", datasets=columns, train=False, out=tmp_path).table
    assert table.dataset.tolist() == ["cora"] * 4 + ["pubmed"]
    assert table.published.tolist() == [82.6, 56.8, 48.6, 41.4, 59.6]


@pytest.mark.slow
def test_ones_own_graph_joins_an_experiment_under_any_metric(tmp_path):
    options = {"models": "mlp", "quick": True, "runs": 1, "jobs": 1, "out": tmp_path}
    result = reproduce("noisy-edges", datasets={"mine": MINE}, metric="f1", **options)
    assert result.runs.task.tolist() == ["mine own", "mine own noise=1"]
    assert "Test F1 in %" in str(result)


@pytest.mark.slow
def test_with_nothing_stored_every_cell_says_so(tmp_path):
    for name in ("qm8", "csbm", "entropy"):
        result = reproduce(name, train=False, out=tmp_path)
        assert str(result).count("not run") == len(result.table)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"experiment": "table-9"}, ValueError, "experiment must be one of"),
        ({"models": ["ggnn"]}, ValueError, "In csbm, a model must be one of"),
        ({"datasets": ["cora"]}, ValueError, "a data set or task must be one of 'csbm'"),
        ({"models": []}, ValueError, "Nothing is left"),
        ({"metric": "f1"}, ValueError, "metric is for a data set of your own"),
        ({"datasets": MINE}, ValueError, "csbm cannot take a data set of your own"),
        ({"experiment": "deep", "datasets": [MINE, MINE]}, ValueError, "Two data sets are called"),
        ({"runs": 0}, ValueError, "runs must be at least 1"),
        ({"runs": 10**12}, MemoryError, "Ask for fewer runs"),
        ({"jobs": 0}, ValueError, "jobs must be at least 1"),
        ({"jobs": 2, "scheduler": "unused"}, ValueError, "not both"),
        ({"device": "abacus"}, ValueError, "not available"),
        ({"add": [models.Linear]}, TypeError, "Model values"),
        ({"add": [Model("gcn", models.Linear)]}, ValueError, "already a model called 'gcn'"),
        ({"experiment": "entropy", "add": Model("x", PGNN)}, ValueError, "compares no models"),
    ],
)
def test_bad_options_are_refused_before_any_run(options, error, message, tmp_path):
    with pytest.raises(error, match=message):
        reproduce(**{"experiment": "csbm", "out": tmp_path} | options)
    assert not list(tmp_path.rglob("*.*"))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("=HYPERLINK(1)", PGNN), ValueError, "name must start"),
        (("a|b", PGNN), ValueError, "name must start"),
        (("x", torch.nn.Identity()), TypeError, "a new module for each run"),
        (("x", PGNN, {"activation": torch.relu}), ValueError, "settings is stored with each run"),
        (("x", PGNN, {}, {"mu": 0.1}), ValueError, r"grid\['mu'\] must list"),
        (("x", PGNN, {}, {"mu": [None]}), ValueError, r"grid\['mu'\] must list"),
    ],
)
def test_a_model_that_could_not_be_stored_or_shown_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        Model(*arguments)
