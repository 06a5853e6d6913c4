"""Rewrite the tables and figures of docs/reproduction.md from the runs in benchmarks/results."""

import re
import shutil
from pathlib import Path

from gsp.experiments import names, reproduce

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parents[1] / "docs"
FIGURES = ("csbm", "noisy-edges", "entropy")
MOST_RUNS = 10  # that any cell has


def main():
    page = (DOCS / "reproduction.md").read_text("utf-8")
    for name in names():
        table = reproduce(name, runs=MOST_RUNS, train=False, out=RESULTS)._repr_markdown_()
        page = re.sub(rf"(?s)(<!-- {name} -->).*?(<!-- end -->)", rf"\1\n\n{table}\n\2", page)
    (DOCS / "reproduction.md").write_text(page, "utf-8")
    for name in FIGURES:
        shutil.copy(RESULTS / f"{name}.png", DOCS / "figures")


if __name__ == "__main__":
    main()
