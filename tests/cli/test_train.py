import json

import networkx as nx
import pandas as pd
import pytest

import gsp
from gsp.cli import main
from tests.support import data_path


@pytest.fixture
def train(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def train(arguments):
        status = main(["train", *arguments.split()])
        return status, *capsys.readouterr()

    return train


def report(train, arguments):
    status, out, err = train(f"{arguments} --json")
    assert status == 0, err
    return json.loads(out)


@pytest.mark.parametrize("model", ["pgnn", "mlp", "lanczosnet", "adalanczosnet"])
@pytest.mark.slow
def test_runs_are_seeded_and_flags_override_the_settings(train, model):
    both = report(train, f"digits --model {model} --runs 2 --epochs 3 --hidden 8")
    second = report(train, f"digits --model {model} --seed 1 --epochs 3 --hidden 8")
    assert (both["settings"]["hidden"], both["epochs_run"]) == (8, [3, 3])
    runs = [
        pair
        for figures in (both, second)
        for pair in zip(figures["validation_accuracy"], figures["test_accuracy"], strict=True)
    ]
    assert runs[0] != runs[1] == runs[2]


@pytest.mark.parametrize(("p", "published"), [(1, 0.776), (1.5, 0.789)])
@pytest.mark.slow
def test_pgnn_is_within_two_deviations_of_the_paper_on_cora(p, published, capsys):
    data_path("cora")
    assert main(["train", "cora", "--protocol", "pgnn", "-p", str(p), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["test_accuracy"][0] > published - 0.015


@pytest.mark.slow
def test_the_summary_says_when_the_protocol_drops_classes(capsys):
    data_path("texas")
    assert main(["train", "texas", "--protocol", "pgnn", "--epochs", "2"]) == 0
    out = " ".join(capsys.readouterr().out.split())
    assert "largest class share 91.2 %" in out
    assert "leaves out the classes 1, 2" in out


@pytest.fixture
def club(tmp_path):
    """The karate club in a user's files. Every third member's side is unknown."""
    g = nx.relabel_nodes(nx.karate_club_graph(), lambda i: f"=m{i}")
    nx.to_pandas_edgelist(g).to_csv(tmp_path / "club.csv", index=False)
    sides = pd.Series(dict(g.nodes(data="club")), name="side").rename_axis("id")
    sides.drop(sides.index[::3]).to_csv(tmp_path / "sides.csv")
    hints = pd.DataFrame({"a": sides == "Officer", "b": sides != "Officer"}).astype(float)
    hints[::-1].to_csv(tmp_path / "hints.csv")
    hints[1:].to_csv(tmp_path / "gaps.csv")
    (tmp_path / "chains.csv").write_text(
        "smiles,y\n" + "".join(f"{'C' * n},{n}\n" for n in range(1, 11))
    )
    return sides


@pytest.mark.parametrize("features", ["", "--features hints.csv"])
@pytest.mark.slow
def test_a_users_files_give_predictions_by_node_id(train, club, features):
    report(train, f"club.csv --labels sides.csv {features} --epochs 60")
    written = pd.read_csv("club-predictions.csv", index_col="node")
    assert written.index.str.startswith("'=m").all()  # a spreadsheet must not run them
    written.index = written.index.str[1:]
    unknown = club.index[::3]
    assert written.label.isna().sum() == written.label[unknown].isna().sum() == 12
    assert (written.predicted[unknown] == club[unknown]).mean() > 0.8


@pytest.mark.parametrize(
    ("labels", "classes"),
    [((0, -1, 1), [0, 1]), (("a", "unknown", "b"), ["a", "b"]), ((1, -1, 1), [-1, 1])],
)
def test_minus_one_and_unknown_are_no_classes_unless_the_labels_are_signs(train, labels, classes):
    pd.Series(labels * 10, name="class").rename_axis("id").to_csv("classes.csv")
    assert report(train, "karate --labels classes.csv --epochs 1")["classes"] == classes


@pytest.mark.slow
def test_the_better_model_is_chosen_where_neighbours_differ(train):
    data_path("texas")
    figures = report(train, "texas --protocol random")
    assert figures["model"] == "deep-pgnn"
    assert figures["test_accuracy"][0] > 0.75


def test_predictions_are_named_by_the_whole_stem(train, club, tmp_path):
    (tmp_path / "club.csv").rename("club.2024.csv")
    report(train, "club.2024.csv --labels sides.csv --model mlp --epochs 1")
    assert len(pd.read_csv("club.2024-predictions.csv")) == 34


@pytest.mark.slow
def test_a_table_of_smiles_trains_and_resumes(train, tmp_path):
    (tmp_path / "chains.csv").write_text(
        "smiles,length\n" + "".join(f"{'C' * n},{n}\n" for n in range(1, 21))
    )
    arguments = "chains.csv --epochs 2 --hidden 8 --n-layers 2 --out lengths.csv"
    first = report(train, arguments)
    [checkpoint] = (tmp_path / "gsp-checkpoints").iterdir()
    written = checkpoint.stat().st_mtime_ns
    assert report(train, arguments) == first
    assert checkpoint.stat().st_mtime_ns == written
    table = pd.read_csv("lengths.csv").query("set == 'test'")
    assert abs(table.length - table.row).mean() == pytest.approx(first["test_mae"][0], rel=1e-4)

    with (tmp_path / "chains.csv").open("a") as file:
        file.write("CCO,3\n")
    report(train, arguments.removesuffix("--out lengths.csv"))
    assert len(pd.read_csv("chains-predictions.csv")) == 21
    assert checkpoint.stat().st_mtime_ns == written  # that of the shorter table is kept


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("korra", "neither a file nor a data set"),
        ("karate -p 0.5", "p must be at least 1"),
        ("karate --mu 0", "mu must be positive"),
        ("karate --runs 0", "runs must be at least 1"),
        ("karate --hidden 1000000000", "fewer channels"),
        ("karate --model gcn --hidden 1000000000", "fewer channels"),
        ("chains.csv --hidden 1000000000", "would need"),
        ("club.csv --labels hints.csv", "--label-column"),
        ("karate --runs many", "invalid int"),
        ("karate --model mlp -p 2", "mlp has no setting 'p'"),
        ("karate --protocol public", "no public split"),
        ("karate --device abacus", "not available"),
        ("karate --label-column side", "--label-column goes with --labels"),
        ("les_miserables", "no labels"),
        ("club.csv", "give --labels"),
        ("club.csv --labels absent.csv", "absent.csv"),
        ("club.csv --labels sides.csv --out sides.csv", "one of the inputs"),
        ("club.csv --labels sides.csv --features gaps.csv", "lacks a value for 1 of the nodes"),
    ],
)
def test_an_error_is_one_line_with_status_2(train, club, arguments, message):
    status, out, err = train(arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_version(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"gsp {gsp.__version__}\n"


@pytest.mark.slow
@pytest.mark.parametrize("model", ["pgnn", "deep-pgnn"])
def test_verify_reports_the_response_and_replaces_only_its_own_figure(
    model, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    words = ["train", "karate", "--model", model, "--epochs", "2", "--verify"]
    figure = tmp_path / "karate-verify.png"
    figure.write_text("mine")
    assert main(words) == 2
    assert figure.read_text() == "mine"
    figure.unlink()
    assert main(words) == main(words) == 0
    assert "Measured response" in capsys.readouterr().out
    assert figure.read_bytes().startswith(b"\x89PNG")
