import re
import socket

import pytest
from matplotlib.image import imread

from gsp.cli import main


@pytest.mark.slow
def test_the_demo_runs_offline_and_its_story_is_true(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("GSP_DATA", str(tmp_path / "nothing"))
    monkeypatch.delattr(socket, "getaddrinfo")
    assert main(["demo", "--out", str(tmp_path / "out")]) == 0
    out = capsys.readouterr().out
    assert "Proposition 1 holds" in out
    smooth, sharp = map(float, re.findall(r"error ([\d.]+)", out))
    assert sharp < smooth < 0.3
    scores = re.findall(r"MLP ([\d.]+) %, pGNN ([\d.]+) %", out)
    assert [float(pgnn) > float(mlp) for mlp, pgnn in scores] == [True, True]
    assert [file.name for file in tmp_path.rglob("*.*")] == ["demo.png"]
    assert imread(tmp_path / "out" / "demo.png").std() > 0
