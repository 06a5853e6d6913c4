"""The flags of ``gsp analyze``, and what it prints."""

import argparse
import json
from pathlib import Path
from typing import Any

import pandas as pd

from gsp import datasets
from gsp.cli._analyze._analysis import analyze, features_of
from gsp.cli._analyze._saving import FILES, save
from gsp.cli._analyze._summary import as_text, summarise
from gsp.cli._console import taking_notes, tell
from gsp.cli._outputs import check_folder
from gsp.cli._reading import GRAPH, SIGNAL, Flags
from gsp.graphs import Graph
from gsp.io import read_graph, read_signal

_EXAMPLES = """
gsp analyze karate                                   # a built-in graph
gsp analyze roads.csv --signal noon.csv              # your edges, with measurements
gsp analyze citations.csv --symmetrize max -p 1.2    # a directed graph, and another p
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "analyze",
        help="analyse a graph",
        description="Find a graph's spectrum, its p-eigenvectors and each node's filter regime "
        "(Proposition 1). Write a summary, figures and a table by node.",
        examples=_EXAMPLES,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("graph", metavar="GRAPH", help="a graph file, or a name such as karate")
    add("--signal", type=Path, metavar="FILE", help="measurements by node id")
    add("-p", "--p", type=float, default=1.5, help="the exponent; default: 1.5")
    add("--mu", type=float, default=0.1, help="the weight of the input; default: 0.1")
    add("-k", type=int, help="p-eigenpairs to find; default: 4, and fewer on large graphs")
    add("--out", type=Path, metavar="DIR", help="default: NAME-analysis")
    add("--json", action="store_true", help="print the summary as JSON")
    add("--no-figures", dest="figures", action="store_false")
    GRAPH.add_to(parser)
    SIGNAL.add_to(parser)


def run(args: argparse.Namespace) -> None:
    name = _dataset_name(args.graph)
    if name:
        _refuse_flags(GRAPH, args, needed="a graph file")
    if not args.signal:
        _refuse_flags(SIGNAL, args, needed="--signal")
    title = name or Path(args.graph).name
    folder = args.out or Path(f"{title.partition('.')[0]}-analysis")
    inputs = [None if name else Path(args.graph), args.signal, getattr(args, "nodes", None)]
    check_folder(folder, FILES, inputs)

    notes: list[Warning] = []  # they are kept with the results
    with taking_notes(notes.append):
        graph, signal = _read(args, name)
        analysis = analyze(graph, signal, p=args.p, mu=args.mu, k=args.k)
    summary = summarise(analysis, title, map(str, notes))
    save(analysis, summary, folder, figures=args.figures)
    print(json.dumps(summary) if args.json else as_text(summary, analysis.verification))
    tell(f"The results are in {folder}.")


def _dataset_name(word: str) -> str | None:
    """The data set that a word names, or None if it names a file."""
    name = word.lower().replace("-", "_")
    if name in datasets.names() and not Path(word).is_file():
        return name
    if not Path(word).exists():
        known = ", ".join(datasets.names())
        raise ValueError(f"{word!r} is neither a file nor a data set ({known}).")
    return None


def _refuse_flags(flags: Flags, args: argparse.Namespace, *, needed: str) -> None:
    given = list(flags.given(args))
    if given:
        raise ValueError(f"--{flags.flag(given[0])} goes with {needed}.")


def _read(args: argparse.Namespace, name: str | None) -> tuple[Graph, pd.DataFrame | None]:
    dataset = datasets.load(name) if name else None
    graph = dataset.graph if dataset else GRAPH.read(read_graph, args, Path(args.graph))
    if args.signal:
        return graph, SIGNAL.read(read_signal, args, args.signal, graph)
    return graph, features_of(dataset) if dataset else None
