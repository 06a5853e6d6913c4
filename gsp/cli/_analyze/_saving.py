"""The folder of results."""

import json
from pathlib import Path
from typing import Any

from gsp._util.files import replacing, write_text
from gsp.cli._analyze._analysis import Analysis
from gsp.cli._analyze._summary import as_text, node_table
from gsp.io import write_table

_FIGURES = ("spectrum.png", "eigenvectors.png", "p_eigenvectors.png", "signal.png", "regimes.png")
FILES = ("summary.txt", "summary.json", "nodes.csv", *_FIGURES)


def save(analysis: Analysis, summary: dict[str, Any], folder: Path, *, figures: bool) -> None:
    """Write the results. An earlier run's other figures go, lest they pass for this one's."""
    write_table(node_table(analysis), folder / "nodes.csv")
    stale = set(_FIGURES)
    try:
        write_text(folder / "summary.txt", as_text(summary, analysis.verification) + "\n")
        write_text(folder / "summary.json", json.dumps(summary, indent=2) + "\n")
        if figures:
            from gsp.cli._analyze._figures import draw  # imports Matplotlib

            for name, figure in draw(analysis):
                with replacing(folder / name) as draft:
                    figure.savefig(draft, dpi=130)
                stale.remove(name)
    finally:
        for name in stale:
            (folder / name).unlink(missing_ok=True)
