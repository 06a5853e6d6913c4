"""``gsp analyze``: a graph's spectra and regimes, as a folder of results."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from gsp import datasets
from gsp.cli._console import taking_notes, tell
from gsp.cli._outputs import check_files, stem
from gsp.cli._reading import GRAPH, SIGNAL, dataset_name
from gsp.io import read_graph, read_signal

HELP = """
Find a graph's spectrum, its p-eigenvectors and each node's filter regime
(Proposition 1). Write a summary, figures and a table by node.

examples:
  gsp analyze karate                                   # a built-in graph
  gsp analyze roads.csv --signal noon.csv              # your edges, with measurements
  gsp analyze citations.csv --symmetrize max -p 1.2    # a directed graph, and another p
"""


def add_flags(parser: argparse.ArgumentParser) -> None:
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

    name = dataset_name(args.graph, molecules=False)
    if name:
        GRAPH.refuse(args, needed="a graph file")
    if not args.signal:
        SIGNAL.refuse(args, needed="--signal")
    path = Path(args.graph)
    file = None if name else path
    folder = args.out or Path(f"{name or stem(path)}-analysis")
    check_files({"--out": folder / "nodes.csv"}, [file, args.signal, getattr(args, "nodes", None)])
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
