"""From the names and files on the command line to a problem to train on."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

from gsp import datasets
from gsp._limits import warn
from gsp.cli._reading import GRAPH, LABELS, SIGNAL
from gsp.cli._train._training import Classification, Regression
from gsp.datasets import GraphDataset, NodeDataset
from gsp.graphs import Graph
from gsp.io import read_graph, read_labels, read_signal

_MOLECULES = {"qm8": datasets.load_qm8}


def dataset_name(word: str) -> str | None:
    """The data set that a word names, or None if it names a file."""
    known = (*datasets.names(), *_MOLECULES)
    name = word.lower().replace("-", "_")
    if name in known:
        return name
    if not Path(word).is_file():
        raise ValueError(f"{word!r} is neither a file nor a data set ({', '.join(known)}).")
    return None


def read_problem(args: argparse.Namespace, name: str | None) -> Classification | Regression:
    """A file is a graph if it comes with labels, and otherwise a table of molecules."""
    if name in _MOLECULES and args.labels:
        warn(f"{name} has its own targets, so --labels is not used.", UserWarning)
    if not args.labels and any(value is not None for value in LABELS.given(args).values()):
        warn("The flags for reading labels are not used without --labels.", UserWarning)
    if name in _MOLECULES:
        return Regression(_MOLECULES[name]())
    if args.labels:
        return _own_classes(args, name)
    if name is None:
        return Regression(_read_molecules(Path(args.dataset)))
    dataset = datasets.load(name)
    return Classification(dataset, range(dataset.n_classes))


def _own_classes(args: argparse.Namespace, name: str | None) -> Classification:
    graph: Graph = datasets.load(name).graph if name else GRAPH.read(read_graph, args, args.dataset)
    features = SIGNAL.read(read_signal, args, args.features, graph) if args.features else None
    labels = LABELS.read(read_labels, args, args.labels, graph)
    if features is not None:
        # One table may hold both, and must not give the answer away.
        features = features.drop(columns=[labels.name], errors="ignore")
        _check_complete(features)
    numbers, class_names = pd.factorize(labels, sort=True)
    _warn_of_minus_one(class_names.tolist(), args.labels)
    dataset = NodeDataset(graph, features, pd.Series(numbers, labels.index))
    return Classification(dataset, class_names.tolist())


def _warn_of_minus_one(class_names: list[Any], file: Path) -> None:
    """Many tools write -1 for an unknown class. Beside 1 alone, it is plainly a class."""
    names = {str(name) for name in class_names}
    if names & {"-1", "-1.0"} and not names <= {"-1", "-1.0", "1", "1.0", "+1"}:
        warn(
            f"In {file}, -1 is taken as a class. If it means unknown, leave those cells blank.",
            UserWarning,
        )


def _check_complete(features: pd.DataFrame) -> None:
    gaps = features.isna().any(axis=1)
    if gaps.any():
        raise ValueError(
            f"The table of features lacks a value for {gaps.sum():,} of the nodes, such as "
            f"{gaps.idxmax()!r}. Fill the gaps first, for example with gsp.inpaint."
        )


def _read_molecules(path: Path) -> GraphDataset:
    try:
        return datasets.read_smiles(path)
    except ValueError as error:
        error.add_note("(If the file is a graph, give --labels.)")
        raise
