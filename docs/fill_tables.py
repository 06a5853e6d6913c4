"""Rewrite the tables and figures of reproduction.md from the runs in results/runs."""

import re
from pathlib import Path

from gsp.experiments import names, reproduce

DOCS = Path(__file__).parent

page = (DOCS / "reproduction.md").read_text("utf-8")
for name in names():
    table = reproduce(name, train=False, out=DOCS / "results")._repr_markdown_()
    page = re.sub(rf"(?s)(<!-- {name} -->).*?(<!-- end -->)", rf"\1\n\n{table}\n\2", page)
(DOCS / "reproduction.md").write_text(page, "utf-8")
