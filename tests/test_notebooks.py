"""The notebooks run, with the public data and without, and are saved fit to read."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.output_widget import OutputWidget
from nbformat.v4 import new_code_cell, new_notebook

import gsp

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))

# No download can start, and a warning of gsp's or NumPy's stops the notebook.
STRICTLY = """
import warnings, pooch
del pooch.retrieve
for category in (UserWarning, RuntimeWarning):
    warnings.simplefilter("error", category)
"""


def code(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def figures(notebook):
    outputs = (output for cell in code(notebook) for output in cell.outputs)
    return sum("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.slow
@pytest.mark.parametrize("data", ["built-in", "public"])
def test_they_run_and_draw_their_figures(data, monkeypatch, tmp_path):
    if data == "built-in":
        monkeypatch.setenv("GSP_DATA", str(tmp_path))
    elif gsp.datasets.names(offline=True) != gsp.datasets.names():
        pytest.skip("needs the data sets in the folder that GSP_DATA names")
    monkeypatch.delenv("MPLBACKEND")
    # Sending a slider's output back to the kernel can swallow the signal that the cell has ended,
    # and nbclient then sits out its whole timeout.
    monkeypatch.setattr(OutputWidget, "send", lambda *_, **__: None)
    notebooks = [nbformat.read(path, as_version=4) for path in NOTEBOOKS]
    saved = [figures(notebook) for notebook in notebooks]

    # They share a kernel, to import once, but each starts from an empty namespace.
    run = new_notebook(cells=[new_code_cell(STRICTLY)])
    for notebook in notebooks:
        run.cells += [new_code_cell("%reset -f"), *notebook.cells]
    NotebookClient(run, timeout=600).execute(cwd=str(tmp_path))

    assert [figures(notebook) for notebook in notebooks] == saved
    assert min(saved) > 0
    assert "'output_type': 'error'" not in str(run.metadata)  # sliders keep their errors here
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_was_saved_after_one_clean_run(path):
    cells, text = code(nbformat.read(path, as_version=4)), path.read_text("utf-8")
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not re.search(r'"stderr"|"error"|site-packages|\.ipynb_|ipykernel_', text)
    assert len(text) < 1_000_000
