import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import gsp
from gsp.cli import main

EDGES = "from;to;weight\n=a;007;1,5\n007;NA;2\nNA;$x^;1\n$x^;=a;0,5\nNA;e;3\ny;z;1\n"
SIGNAL = "node,$t^\ne,5\n=a,1\n007,\nNA,3\n$x^,0\n"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text(EDGES)
    Path("signal.csv").write_text(SIGNAL)


@pytest.fixture
def analyze(capsys):
    def run(*words):
        assert main(["analyze", *words, "--json", "--no-figures", "--out", "out"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_karate_agrees_with_networkx_and_the_eigen_equation(analyze, karate):
    summary = analyze("karate", "-k", "2")
    spectrum = np.sort(nx.normalized_laplacian_spectrum(nx.karate_club_graph(), weight=None))
    np.testing.assert_allclose(summary["eigenvalues"], spectrum[:7], atol=1e-12)
    assert (summary["n_nodes"], summary["n_edges"], summary["n_components"]) == (34, 78, 1)
    assert summary["proposition1"]["holds"]
    assert summary == json.loads(Path("out/summary.json").read_text())

    u = gsp.read_signal("out/nodes.csv", karate)["p_eigenvector_1"].to_numpy()
    expected = summary["p_eigenvalues"][1] * np.sign(u) * abs(u) ** 0.5
    np.testing.assert_allclose(gsp.p_laplacian(karate, u, p=1.5), expected, atol=1e-6)


@pytest.mark.slow
def test_a_users_files_with_gaps_components_and_awkward_names(capsys):
    assert main(["analyze", "edges.csv", "--signal", "signal.csv", "-p", "3", "-k", "2"]) == 0
    folder, printed = Path("edges-analysis"), capsys.readouterr().out
    assert printed == (folder / "summary.txt").read_text()
    for note in ("largest component (5 of 7", "interpolation: 1.", "reaches them: 2."):
        assert note in printed
    figures = sorted(folder.glob("*.png"))
    assert len(figures) == 5
    assert all(imread(figure).std() > 0 for figure in figures)

    graph = gsp.read_graph("edges.csv")
    table = gsp.read_signal(folder / "nodes.csv", graph)
    assert table["degree"].tolist() == [2, 3.5, 6, 1.5, 3, 1, 1]
    assert table.loc[["y", "z"]].isna().sum(axis=1).tolist() == [table.shape[1] - 2] * 2
    filled = [1, (1.5 * 1 + 2 * 3) / 3.5, 3, 0, 5]
    regimes = gsp.filter_regimes(graph.largest_component(), filled, p=3, mu=0.1)
    np.testing.assert_allclose(table["measured_cutoff"][:5], regimes.cutoff, rtol=1e-6)
    written = pd.read_csv(folder / "nodes.csv")
    assert written["node"][0] == "'=a"
    assert (written["measured_regime"][:5] == "low-pass").tolist() == regimes.low_pass.tolist()


def test_rows_keep_their_ids_when_a_component_is_renumbered(analyze):
    Path("g.txt").write_text("9 8\n2 0\n0 1\n")  # the component's ids are 0 to 2, so it is sorted
    Path("x.txt").write_text("0 0\n1 1\n2 5\n")
    analyze("g.txt", "--signal", "x.txt", "-k", "0")
    table = pd.read_csv("out/nodes.csv", index_col=0)
    assert table["eigenvector_1"][0] == pytest.approx(0, abs=1e-12)
    assert table["gradient_norm"][[1, 2]].tolist() == pytest.approx([1, 5], rel=1e-6)


@pytest.mark.slow
def test_a_graph_of_many_edges_gets_its_p_eigenpair():
    graph = gsp.Graph.from_points(np.random.default_rng(0).random((1500, 2)) * [3, 1], k=70)
    assert graph.n_edges > 50_000
    found = gsp.analysis.analyze(graph).p_spectrum
    u = found.vectors[:, 1]
    expected = found.values[1] * np.sign(u) * abs(u) ** 0.5
    np.testing.assert_allclose(gsp.p_laplacian(graph, u, p=1.5), expected, atol=1e-6)


def contents(folder="."):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", ["nodes.csv", "summary.txt", "summary.json", "signal.png"])
@pytest.mark.parametrize("text", ["mine", "[1]", '{"source": "edges.csv"}'])
def test_a_users_own_file_is_never_overwritten(name, text, capsys):
    Path(name).write_text(text)
    before = contents()
    assert main(["analyze", "edges.csv", "--out", "."]) == 2
    assert f"would overwrite {name}" in capsys.readouterr().err
    assert contents() == before


def test_only_unchanged_results_for_the_same_graph_are_replaced(analyze, capsys):
    quick = ["-k", "0", "--no-figures"]
    for year in (2023, 2024):
        Path(f"roads.{year}.csv").write_text(EDGES)
        assert main(["analyze", f"roads.{year}.csv", *quick]) == 0
        assert Path(f"roads.{year}-analysis/nodes.csv").exists()
    capsys.readouterr()

    Path("out").mkdir()
    Path("out/signal.png").write_text("mine")
    analyze("roads.2023.csv", "-k", "0")
    assert analyze("./roads.2023.csv", "-k", "0", "-p", "3")["p"] == 3
    assert main(["analyze", "roads.2024.csv", *quick, "--out", "out"]) == 2
    Path("out/nodes.csv").write_text("with my remarks")
    before = contents("out")
    assert main(["analyze", "roads.2023.csv", *quick, "--out", "out"]) == 2
    assert contents("out") == before
    assert Path("out/signal.png").read_text() == "mine"


@pytest.mark.slow
def test_python_saves_the_same_and_removes_its_stale_figures(analyze):
    found = gsp.analysis.analyze(gsp.datasets.load("karate"), k=2, name="karate")
    assert len(found.save("out")["files"]) == 7
    assert analyze("karate", "-k", "2").items() >= found.summary().items()
    assert sorted(map(str, contents("out"))) == [
        f"out/{name}" for name in ("nodes.csv", "summary.json", "summary.txt")
    ]


@pytest.mark.parametrize("p", ["1", "2"])
@pytest.mark.slow
def test_one_edge_has_its_closed_form(analyze, p):
    Path("edge.csv").write_text("a,b\n")
    summary = analyze("edge.csv", "-p", p)
    assert summary["p_eigenvalues"] == pytest.approx([0, 2 ** (float(p) - 1)])


@pytest.mark.parametrize(
    ("graph", "signal", "flags"),
    [
        ("a,b,1\nb,a,2", "a,1\nb,2", "--symmetrize max"),
        ("a,b,-1", "a,1\nb,2", "--weight none"),
        ("x,y\na,b", "a,1\nb,2", "--no-header"),
        ("a,b", "a,1\nb,2\nc,3", "--ignore-unknown"),
        ("a,b", "a;1,250\nb;2,500", '--signal-decimal ","'),
    ],
)
def test_an_error_names_the_flag_that_resolves_it(analyze, capsys, graph, signal, flags):
    Path("g.csv").write_text(graph)
    Path("x.csv").write_text(signal)
    words = ["g.csv", "--signal", "x.csv", "-k", "0"]
    assert main(["analyze", *words]) == 2
    assert flags in capsys.readouterr().err
    assert analyze(*words, *flags.replace('"', "").split())["proposition1"]["holds"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("nothing.csv", "neither a file nor a data set"),
        ("karate --weight none", "--weight goes with a graph file"),
        ("karate --ignore-unknown", "goes with --signal"),
        ("karate -p 0.5", "p must be at least 1"),
        ("karate --mu 0", "mu must be positive"),
        ("karate --out edges.csv", "Not a directory"),
        ("loop.csv", "no edge between two nodes"),
        ("edges.csv --signal nodes.csv --out .", "would overwrite nodes.csv"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(capsys, words, cause):
    Path("loop.csv").write_text("a,a\n")
    Path("nodes.csv").write_text(SIGNAL)
    before = sorted(Path().iterdir())
    assert main(["analyze", *words.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert sorted(Path().iterdir()) == before


@pytest.mark.slow
def test_it_needs_no_torch():
    script = (
        "import sys; from gsp.cli import main; "
        "sys.exit(main(['analyze', 'edges.csv', '-k', '2']) or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
