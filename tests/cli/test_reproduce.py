from pathlib import Path

import pytest

from gsp.cli import main


@pytest.fixture
def gsp(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda arguments: (main(arguments.split()), *capsys.readouterr())


@pytest.mark.slow
def test_reproduce_prints_the_table_and_says_where_the_files_are(gsp):
    status, out, err = gsp("reproduce CSBM --quick --models GCN pgnn_2 --runs 1 --jobs 1")
    assert (status, err) == (0, "The results are in gsp-results.\n")
    firsts = [line.split("  ")[0] for line in out.strip().splitlines()[3:]]
    assert firsts == ["cSBM", "GCN", "pGNN, p = 2", "Largest class"]
    assert gsp("reproduce csbm --quick --models gcn pgnn-2 --runs 1 --no-train")[1] == out


@pytest.mark.slow
def test_failed_runs_are_listed_and_give_status_1(gsp):
    Path("gsp-results").mkdir()
    Path("gsp-results/settings.toml").write_text('["csbm random phi=1"]\ngcn = { lr = -1 }')
    status, out, err = gsp("reproduce csbm --quick --models gcn --runs 1 --jobs 1")
    assert (status, out.count("not run")) == (1, 1)
    assert "gcn on csbm random phi=1, seed 0: ValueError: lr must be at least 0" in err


@pytest.mark.slow
def test_search_prints_its_choices(gsp):
    status, out, _ = gsp("search csbm --quick --models sgc --jobs 1")
    assert (status, out.count("sgc"), out.count("steps=")) == (0, 2, 2)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ("reproduce table-9", "", "invalid choice"),
        ("reproduce all --models gcn", "", "go with one experiment"),
        ("reproduce csbm --out settings.toml", "", "is a file"),
        ("reproduce csbm --out .", "mu: 3", "not valid TOML"),
        ("reproduce csbm --out .", "mu = 3", "must be a task"),
        ("reproduce csbm --out .", '["corra pgnn"]\ngcn = { lr = 1 }', "no experiment has"),
        ("search qm8", "", "invalid choice"),
    ],
)
def test_an_error_is_one_line_with_status_2(gsp, arguments, settings, message):
    Path("settings.toml").write_text(settings)
    status, out, err = gsp(arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
