"""``gsp predict``: its flags, the files that they name, and what it prints."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

from gsp import datasets
from gsp.cli._console import tell
from gsp.cli._outputs import check_files
from gsp.cli._reading import GRAPH, MOLECULES, SIGNAL, dataset_name, read_features
from gsp.graphs import counted
from gsp.io import read_graph, write_table

_MOST_SHOWN = 5  # classes in the summary
HELP = """
Apply a model that gsp train --save wrote. For each node, write its class and
the probability of every class, or its numbers.

examples:
  # Train and save a model, and then use it on another graph
  gsp train edges.csv --features x.csv --labels y.csv --save model.pt
  gsp predict model.pt new-edges.csv --features new-x.csv --out predicted.csv

  # A model of molecules takes a table of SMILES
  gsp predict model.pt molecules.csv --out predicted.csv
"""


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="the saved model")
    add("graph", metavar="GRAPH", help="a graph file, a name such as cora, or a table of SMILES")
    add("--features", type=Path, metavar="FILE", help="the columns that the model was trained on")
    add("--out", type=Path, metavar="FILE", required=True, help="the predictions")
    add("--device", metavar="D", help="such as cuda; default: cpu")
    GRAPH.add_to(parser)
    SIGNAL.add_to(parser)


def run(args: argparse.Namespace) -> None:
    inputs = [args.model, Path(args.graph), args.features, getattr(args, "nodes", None)]
    check_files({"--out": args.out}, inputs)
    from gsp.torch import GraphRegressor, check_device, load, predict

    model = load(args.model)
    if args.device:
        check_device(args.device)
        model.to(args.device)
    name = dataset_name(args.graph)
    if isinstance(model, GraphRegressor):
        table = predict(model, _read_molecules(args, name, model))
    else:
        table = predict(model, *_read_nodes(args, name))
    write_table(table, args.out)
    tell(f"{_summary(table)} The predictions are in {args.out}.")


def _read_molecules(args: argparse.Namespace, name: str | None, model: Any) -> Any:
    if model.embedding is None or args.features:
        raise ValueError(
            f"{args.model} is a model of whole graphs. Here it can predict only a table of SMILES, "
            "without --features. For other graphs, use gsp.torch.predict."
        )
    return MOLECULES[name]() if name in MOLECULES else datasets.read_smiles(args.graph, targets=[])


def _read_nodes(args: argparse.Namespace, name: str | None) -> tuple[Any, pd.DataFrame | None]:
    """A data set, and the table of features if there is one."""
    if name in MOLECULES:
        raise ValueError(f"{args.model} is a model of nodes, but {name} holds molecules.")
    if name:
        dataset = datasets.load(name)
    else:
        dataset = datasets.NodeDataset(GRAPH.read(read_graph, args, Path(args.graph)), None, None)
    return dataset, read_features(args, dataset.graph)


def _summary(table: pd.DataFrame) -> str:
    """How many rows there are, and how many of them fall to each class."""
    rows = counted(len(table), "molecule" if table.index.name == "row" else "node")
    if "predicted" not in table or table.shape[1] == 1:
        return f"{rows}."
    sizes = table["predicted"].value_counts()
    shown = [f"{size:,} of class {name!r}" for name, size in sizes[:_MOST_SHOWN].items()]
    return f"{rows}: {', '.join(shown)}{', and others' if len(sizes) > _MOST_SHOWN else ''}."
