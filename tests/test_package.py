"""The package as a user gets it."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import matplotlib.pyplot as plt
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
heavy = {"torch", "matplotlib", "pandas", "sklearn", "networkx"}
print(len(compilations.buffer), heavy & set(sys.modules))
print(gsp.plot.__name__, gsp.datasets.__name__, hasattr(gsp, "torch"))
"""
    assert python("-c", code).stdout == "0 set()\ngsp.plot gsp.datasets False\n"


def test_every_public_name_of_the_core_is_at_the_top():
    for package in (gsp.calculus, gsp.spectral, gsp.nonlinear, gsp.io):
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
    for name, text in re.findall(r"^\$ cat (\S+)\n(.*?)^(?=\$|```)", readme, re.M | re.S):
        Path(name).write_text(text, "utf-8")
    for example in re.findall(r"^```python\n(.*?)^```", readme, re.M | re.S):
        exec(example, namespace)
    plt.close("all")
    assert "Proposition 1 holds" in capsys.readouterr().out
    assert namespace["result"].test_accuracy > 0.9


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
