"""Rewrite the tables and figures of docs/reproduction.md from the runs in benchmarks/results."""

import re
import shutil
from pathlib import Path

from gsp.experiments import names, reproduce

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parents[1] / "docs"
FIGURES = ("csbm", "noisy-edges", "entropy")


def main():
    page = (DOCS / "reproduction.md").read_text("utf-8")
    for name in names():
        table = without_empty_cells(reproduce(name, train=False, out=RESULTS)._repr_markdown_())
        page = re.sub(rf"(?s)(<!-- {name} -->).*?(<!-- end -->)", rf"\1\n\n{table}\n\2", page)
    (DOCS / "reproduction.md").write_text(page, "utf-8")
    for name in FIGURES:
        shutil.copy(RESULTS / f"{name}.png", DOCS / "figures")


def without_empty_cells(table):
    """Where there is no run, keep only the published figure. Drop a row that has neither."""
    table = re.sub(r"not run(<br>)?", "", table)
    table = re.sub(r"(?m)^\|[^|]+\| 0 (\|  )+\|\n", "", table)
    return re.sub(r"(?m)^(\|[^|]+)\| 0 \|", r"\1|  |", table)


if __name__ == "__main__":
    main()
