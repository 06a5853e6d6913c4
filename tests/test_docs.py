"""The manual builds, its examples run, and what it points to exists."""

import importlib
import re
import subprocess
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from sphinx.util.inventory import InventoryFile

import gsp
from tests.release.modules import MODULES
from tests.support import public_dataset

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page.read_text("utf-8") for page in sorted(ROOT.glob("docs/*.md"))}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


@pytest.mark.slow
def test_it_builds_without_a_warning_and_covers_every_public_name(tmp_path):
    command = [sys.executable, "-m", "sphinx", "-W", "-q", ROOT / "docs", tmp_path / "html"]
    build = subprocess.run(command, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr

    inventory = InventoryFile.loads((tmp_path / "html/objects.inv").read_bytes(), uri="").data
    documented = {name for names in inventory.values() for name in names}
    for module in map(importlib.import_module, set(MODULES) - {"gsp.cli"}):
        for name in module.__all__:
            # A name that the top level offers too is documented once, there.
            is_at_top = getattr(gsp, name, None) is getattr(module, name)
            assert f"{'gsp' if is_at_top else module.__name__}.{name}" in documented
    for target in re.findall(
        r"{(?:func|class|meth)}`(?:~|[^`]*<)?([\w.]+)", "".join(PAGES.values())
    ):
        assert any(target in names for names in inventory.values()), target


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")  # PyGSP's use of SciPy
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_the_examples_run(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pooch.retrieve", lambda url, *_, **__: pytest.skip(f"needs {url}"))
    torch.manual_seed(0)
    exec(examples("quickstart")[0], {})  # writes the two files that pages may read
    namespace = {"gsp": gsp, "np": np}  # as in docstrings
    with warnings.catch_warnings():
        for example in examples(page):
            exec(compile(example, f"{page}.md", "exec"), namespace)
    plt.close("all")


def test_each_test_that_the_papers_page_names_exists():
    named = re.findall(r"`([\w/]+/test_\w+\.py)`((?:, `test_\w+`)+)", PAGES["papers"])
    assert sum(tests.count(",") for _, tests in named) == PAGES["papers"].count("`test_") > 0
    for file, tests in named:
        defined = re.findall(
            r"^def (\w+)", (ROOT / "tests" / file).read_text("utf-8"), re.MULTILINE
        )
        assert set(re.findall(r"\w+", tests)) <= set(defined), file


@pytest.mark.slow
@pytest.mark.parametrize("name", gsp.datasets.names()[3:])
def test_the_table_of_data_sets_is_right(name):
    graph = public_dataset(name).graph
    assert f"| `{name}` | {graph.n_nodes:,} | {graph.n_edges:,} |" in PAGES["datasets"]
