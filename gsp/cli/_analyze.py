"""``gsp analyze``: a graph's spectra and regimes, as a folder of results."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from gsp import datasets
from gsp.cli._console import taking_notes, tell
from gsp.cli._outputs import check_folder
from gsp.cli._reading import GRAPH, SIGNAL, Flags
from gsp.io import read_graph, read_signal

_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
_EXAMPLES = """
gsp analyze karate                                   # a built-in graph
gsp analyze roads.csv --signal noon.csv              # your edges, with measurements
gsp analyze citations.csv --symmetrize max -p 1.2    # a directed graph, and another p
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "analyze",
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
    add("-k", type=int, help="p-eigenpairs to find; default: 4, and 2 on large graphs")
    add("--out", type=Path, metavar="DIR", help="default: roads-analysis for roads.csv")
    add("--json", action="store_true", help="print the summary as JSON")
    add("--no-figures", dest="figures", action="store_false")
    GRAPH.add_to(parser)
    SIGNAL.add_to(parser)


def run(args: argparse.Namespace) -> None:
    from gsp.analysis import analyze, check_results_folder  # imports pandas

    name = _dataset_name(args.graph)
    if name:
        _refuse_flags(GRAPH, args, needed="a graph file")
    if not args.signal:
        _refuse_flags(SIGNAL, args, needed="--signal")
    path = Path(args.graph)
    file = None if name else path
    folder = args.out or Path(f"{name or _stem(path)}-analysis")
    check_folder(folder, ["nodes.csv"], [file, args.signal, getattr(args, "nodes", None)])
    check_results_folder(folder, name or path, figures=args.figures)

    caught: list[Warning] = []  # they are kept with the results
    with taking_notes(caught.append):
        data = datasets.load(name) if name else GRAPH.read(read_graph, args, path)
        graph = getattr(data, "graph", data)
        signal = SIGNAL.read(read_signal, args, args.signal, graph) if args.signal else None
        analysis = analyze(data, signal, p=args.p, mu=args.mu, k=args.k, name=name or path.name)
    analysis = replace(analysis, notes=(*dict.fromkeys(map(str, caught)), *analysis.notes))
    summary = analysis.save(folder, figures=args.figures, source=file)
    print(json.dumps(summary) if args.json else analysis)
    tell(f"The results are in {folder}.")


def _stem(file: Path) -> str:
    """The name without its extension: roads.2024 for roads.2024.csv or roads.2024.csv.gz."""
    return Path(file.stem).stem if file.suffix.lower() in _COMPRESSED else file.stem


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
