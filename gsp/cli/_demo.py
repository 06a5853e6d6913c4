"""``gsp demo``: a tour of the toolkit."""

import argparse
from pathlib import Path

from gsp.cli._outputs import check_files

HELP = """
Analyse built-in graphs, train three models, and save a figure, offline.

examples:
  gsp demo               # writes gsp-demo/demo.png
  gsp demo --out tour    # writes tour/demo.png
"""


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("gsp-demo"), metavar="DIR", help="default: gsp-demo"
    )


def run(args: argparse.Namespace) -> None:
    file = args.out / "demo.png"
    check_files({"--out": file})
    from gsp.demo import tour  # imports torch and Matplotlib

    for line in tour(file):
        print(line, flush=True)
    print(f"\nThe figure is {file}.")
