"""The flags of ``gsp predict``, and what it prints."""

import argparse
from pathlib import Path
from typing import Any

from gsp.cli._console import tell
from gsp.cli._outputs import check_files, check_named_as_text
from gsp.cli._reading import GRAPH, SIGNAL
from gsp.io import write_table

_EXAMPLES = """
# Train and save a model, and then use it on another graph
gsp train edges.csv --features x.csv --labels y.csv --save model.pt
gsp predict model.pt new-edges.csv --features new-x.csv --out predicted.csv

# A model of molecules takes a table of SMILES
gsp predict model.pt molecules.csv --out predicted.csv
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "predict",
        help="apply a saved model to a graph",
        description="Apply a model that gsp train --save wrote. For each node, write its class and "
        "the probability of every class, or its numbers.",
        examples=_EXAMPLES,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="the saved model")
    add("graph", metavar="GRAPH", help="a graph file, a name such as cora, or a table of SMILES")
    add("--features", type=Path, metavar="FILE", help="the columns that the model was trained on")
    add("--out", type=Path, metavar="CSV", required=True, help="the predictions")
    add("--device", metavar="D", help="such as cuda; default: cpu")
    GRAPH.add_to(parser)
    SIGNAL.add_to(parser)


def run(args: argparse.Namespace) -> None:
    inputs = [args.model, Path(args.graph), args.features, getattr(args, "nodes", None)]
    check_named_as_text("--out", args.out)
    check_files({"--out": args.out}, inputs)
    from gsp.cli._predict._predicting import predict, summary  # imports torch

    table = predict(args)
    write_table(table, args.out)
    tell(f"{summary(table)} The predictions are in {args.out}.")
