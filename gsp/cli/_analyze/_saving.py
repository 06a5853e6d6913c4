"""The folder of results."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gsp._files import replacing, write_text
from gsp.cli._analyze._analysis import Analysis
from gsp.cli._analyze._summary import as_text, node_table
from gsp.io import write_table

_TEXTS = ("summary.txt", "summary.json", "nodes.csv")
_FIGURES = ("spectrum.png", "eigenvectors.png", "p_eigenvectors.png", "signal.png", "regimes.png")


def check_folder(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse a folder that is a file, or where results would replace an input."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--out must be a folder, but {folder} is a file.")
    results = [folder / name for name in (*_TEXTS, *_FIGURES)]
    for path in inputs:
        if any(result.exists() and path.samefile(result) for result in results):
            raise ValueError(f"The results would overwrite {path}. Choose another --out.")


def save(analysis: Analysis, summary: dict[str, Any], folder: Path, *, figures: bool) -> None:
    """Write the results. An earlier run's figures go, lest they pass for this one's."""
    for name in _FIGURES:
        (folder / name).unlink(missing_ok=True)
    write_table(node_table(analysis), folder / "nodes.csv")
    write_text(folder / "summary.txt", as_text(summary, analysis.verification) + "\n")
    write_text(folder / "summary.json", json.dumps(summary, indent=2) + "\n")
    if figures:
        from gsp.cli._analyze._figures import draw  # imports Matplotlib

        for name, figure in draw(analysis):
            with replacing(folder / name) as draft:
                figure.savefig(draft, dpi=130)
