"""``gsp demo``: a tour of the toolkit."""

import argparse
from pathlib import Path
from typing import Any

from gsp.cli._outputs import check_folder

_FIGURE = "demo.png"
_EXAMPLES = """
gsp demo               # writes gsp-demo/demo.png
gsp demo --out tour    # writes tour/demo.png
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "demo",
        description="Analyse built-in graphs, train three models, and save a figure, offline.",
        examples=_EXAMPLES,
    )
    parser.add_argument(
        "--out", type=Path, default=Path("gsp-demo"), metavar="DIR", help="default: gsp-demo"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    check_folder(args.out, [_FIGURE])
    from gsp.demo import tour  # imports torch and Matplotlib

    file = args.out / _FIGURE
    for line in tour(file):
        print(line, flush=True)
    print(f"\nThe figure is {file}.")
