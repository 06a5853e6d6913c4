"""The package as a user gets it."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gsp

ROOT = Path(__file__).parents[1]

WITHOUT_TORCH = """
import sys

class NoTorch:
    def find_spec(name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, NoTorch)
import gsp, gsp.cli
assert gsp.__file__.startswith(sys.argv[1]), gsp.__file__
karate = gsp.datasets.load("karate").graph
print(gsp.laplacian(karate).shape, "cora" in gsp.datasets.names(offline=True))
sys.exit(gsp.cli.main(["train", "karate"]))
"""


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


@pytest.mark.slow
def test_importing_is_light_and_compiles_nothing():
    code = """
import sys, numba.core.event
with numba.core.event.install_recorder("numba:compile") as compilations:
    import gsp
    from gsp import *
heavy = {"torch", "matplotlib", "pandas", "sklearn", "networkx"}
print(len(compilations.buffer), heavy & set(sys.modules))
print(gsp.plot.__name__, gsp.datasets.__name__, hasattr(gsp, "torch"))
"""
    assert python("-c", code).stdout == "0 set()\ngsp.plot gsp.datasets False\n"


def test_every_public_name_of_the_core_is_at_the_top():
    for package in (gsp.calculus, gsp.spectral, gsp.io):
        assert set(package.__all__) <= set(gsp.__all__)


@pytest.mark.slow
def test_a_wheel_is_whole_and_its_core_works_without_torch(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "gsp", source / "gsp", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    built = python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    files = [{file.relative_to(root) for file in root.glob("gsp/**/*")} for root in (source, site)]
    assert files[0] == files[1] >= {Path("gsp/py.typed")}

    env = os.environ | {"PYTHONPATH": str(site), "GSP_DATA": str(tmp_path)}
    run = python("-c", WITHOUT_TORCH, str(site), cwd=site, env=env)
    assert (run.stdout, run.returncode) == ("(34, 34) False\n", 2), run.stderr
    assert re.fullmatch(r"gsp: error: This needs torch.*pip install '\.\[torch\]'\n", run.stderr)


@pytest.mark.slow
def test_the_readme_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    readme, namespace = (ROOT / "README.md").read_text("utf-8"), {}
    for example in re.findall(r"^```python\n(.*?)^```", readme, re.M | re.S):
        exec(example, namespace)
    plt.close("all")
    assert "Proposition 1 holds at p = 1.5 on 60 nodes." in capsys.readouterr().out  # not empty
    truth = np.sin(3 * namespace["places"][:, 0])
    assert np.std(namespace["smooth"] - truth) < np.std(namespace["snapshot"] - truth)
    assert namespace["result"].test_score > 0.9


def test_each_headline_figure_stands_in_one_row_of_the_page_that_it_cites():
    readme = (ROOT / "README.md").read_text("utf-8")
    section = readme.split("## Beside the strongest rival")[1].split("\n## ")[0]
    headlines = re.findall(r"^\|[^|]+\|[^|]+\|([^|]+)\|[^|]+\((docs/\S+)\) \|$", section, re.M)
    assert len(headlines) == section.count("(docs/") > 0
    for result, page in headlines:
        rows = re.findall(r"^\|.*", (ROOT / page).read_text("utf-8"), re.M)
        assert figures_in(result)
        assert any(figures_in(result) <= figures_in(row) for row in rows), result


def figures_in(text):
    return set(re.findall(r"\d+(?:[./]\d+)?", text))


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
