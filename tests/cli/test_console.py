"""What all commands share: they print in any encoding, and check --out before they work."""

import io
import os
import stat
import sys
from pathlib import Path

import pytest

from gsp.cli import main

TRAIN = "train karate --epochs 1"
SWEEP = "csbm --quick --models sgc --runs 1 --jobs 1"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("図.csv").write_text("source,target\n" + "".join(f"n{i},n{i + 1}\n" for i in range(9)))
    Path("sides.csv").write_text("id,side\n" + "".join(f"n{i},{i // 5}\n" for i in range(10)))


@pytest.mark.parametrize(
    ("arguments", "status", "shown"),
    [
        ("analyze 図.csv -k 0 --no-figures", 0, "図.csv"),
        ("analyze 図.csv --signal λ.csv", 2, "λ.csv"),
        pytest.param(
            "train 図.csv --labels sides.csv --epochs 1", 0, "on 図", marks=pytest.mark.slow
        ),
        pytest.param(f"reproduce {SWEEP}", 0, "mean ± deviation", marks=pytest.mark.slow),
        pytest.param(f"search {SWEEP} --out 図", 0, "steps=", marks=pytest.mark.slow),
    ],
)
def test_output_that_is_redirected_in_cp1252_becomes_utf8(arguments, status, shown, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(sys, "stderr", stream)
    assert main(arguments.split()) == status
    stream.seek(0)
    assert shown in stream.read()


@pytest.mark.parametrize(
    "arguments",
    [
        f"{TRAIN} --out sides.csv/out.csv",
        f"{TRAIN} --out {'x' * 300}.csv",
        f"{TRAIN} --checkpoints sides.csv/saved",
        "analyze karate --out sides.csv/out",
        "analyze karate --out taken",
        "demo --out sides.csv/out",
        "demo --out taken",
        f"reproduce {SWEEP} --out sides.csv/out",
        f"reproduce {SWEEP} --out taken",
        f"search {SWEEP} --out taken",
        "search csbm --out sides.csv/out",
    ],
    ids=lambda arguments: arguments[:70],
)
def test_an_out_that_cannot_be_written_is_refused_before_the_work(arguments, monkeypatch, capsys):
    for work in [
        "torch.optim.Adam.step",
        "gsp.analysis.analyze",
        "gsp.demo.tour",
        "gsp.experiments._sweep.on_machine",
    ]:
        monkeypatch.setattr(work, lambda *_, **__: pytest.fail("The work began."))
    for name in ("regimes.png", "demo.png", "csbm-quick.png"):
        Path("taken", name).mkdir(parents=True)
    Path("taken/runs").touch()
    before = sorted(Path().rglob("*"))
    assert main(arguments.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("gsp: error: Cannot write ")
    assert sorted(Path().rglob("*")) == before


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
@pytest.mark.slow
def test_predictions_go_through_a_link_to_a_private_file_with_a_long_name():
    target = Path("x" * 230 + ".csv")
    target.touch(0o600)
    Path("link.csv").symlink_to(target)
    assert main([*TRAIN.split(), "--out", "link.csv"]) == 0
    assert Path("link.csv").is_symlink()
    assert len(target.read_text().splitlines()) == 1 + 34
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@pytest.mark.parametrize("flags", ["--out same.csv", "--nodes nodes.csv --out nodes.csv"])
def test_no_input_is_overwritten_under_any_name(flags, capsys):
    Path("same.csv").hardlink_to("sides.csv")
    Path("nodes.csv").write_text("id\nn0\n")
    assert main(f"train 図.csv --labels sides.csv {flags}".split()) == 2
    assert "one of the inputs" in capsys.readouterr().err


def test_a_reader_that_has_gone_costs_no_results(monkeypatch):
    class Abandoned(io.BytesIO):
        def write(self, _):
            raise BrokenPipeError

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Abandoned(), "utf-8"))
    assert main([*TRAIN.split(), "--out", "out.csv"]) == 0
    assert len(Path("out.csv").read_text().splitlines()) == 1 + 34
