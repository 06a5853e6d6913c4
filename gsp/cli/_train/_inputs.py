"""From the names and files on the command line to a problem to train on."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gsp import datasets
from gsp._util.errors import OptionError
from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.cli._features import check_complete, read_features, without
from gsp.cli._predictions import row_numbers
from gsp.cli._reading import GRAPH, LABELS, MOLECULES, SPLIT
from gsp.cli._train._molecules import Molecules
from gsp.cli._train._nodes import Nodes
from gsp.datasets import GraphDataset, NodeDataset, Split, is_labelled, read_split
from gsp.graphs import Graph, counted
from gsp.io import is_number, read_graph, read_labels, read_signal, set_named

_FEW_LABELS = 20  # up to which most of them may well be classes of their own
_VALIDATION_SHARE = 0.2  # of the training set, where a split has no validation set


def read_problem(args: argparse.Namespace, name: str | None) -> Nodes | Molecules:
    """A file is a graph if it comes with labels, and otherwise a table of molecules."""
    if name in MOLECULES and args.labels:
        warn(f"{name} has its own targets, so --labels is not used.", UserWarning)
    if not args.labels and any(value is not None for value in LABELS.given(args).values()):
        warn("The flags for reading labels are not used without --labels.", UserWarning)
    if name in MOLECULES:
        return _molecules(args, MOLECULES[name]())
    if args.labels:
        problem = _own_nodes(args, name)
    elif name is None:
        return _molecules(args, _read_molecules(Path(args.dataset)))
    elif _asks_for_numbers(args):
        raise ValueError(f"{name} has classes, so it needs a metric and a loss for classes.")
    else:
        dataset = datasets.load(name)
        problem = Nodes(dataset, range(dataset.n_classes), has_features=dataset.n_features > 0)
    if not args.split or problem.dataset.labels is None:
        return problem
    return replace(problem, split=_own_split(args, problem.dataset.graph, problem.dataset.labels))


def _own_nodes(args: argparse.Namespace, name: str | None) -> Nodes:
    graph: Graph = datasets.load(name).graph if name else GRAPH.read(read_graph, args, args.dataset)
    features = read_features(args, graph) if args.features else None
    labels = _read_labels(args, graph)
    are_classes = isinstance(labels, pd.Series)
    if features is not None:
        answers = [labels.name] if are_classes else list(labels.columns)
        if not args.features.samefile(args.labels):  # where a header is lacking, names are numbers
            answers = [answer for answer in answers if isinstance(answer, str)]
        if args.split and args.split.samefile(args.features):
            answers += [column for column in features.columns if set_named(column)]
        features = without(features, answers)
        check_complete(features)
    feature_names = None if features is None else list(features.columns)

    if not are_classes:
        x = sp.eye_array(graph.n_nodes) if features is None else features
        names = [column if isinstance(column, str) else f"y{column}" for column in labels.columns]
        dataset = NodeDataset(graph, x, labels)
        return Nodes(dataset, names, feature_names, has_features=features is not None)
    numbers, class_names = _numbered(labels, rarer_last=args.metric == "f1")
    _warn_of_minus_one(class_names, args.labels)
    dataset = NodeDataset(graph, features, pd.Series(numbers, labels.index))
    return Nodes(dataset, class_names, feature_names, has_features=features is not None)


def _read_labels(args: argparse.Namespace, graph: Graph) -> pd.Series | pd.DataFrame:
    """A series of classes, or a table of numbers or of several labels."""
    if args.label_columns:
        return _read_columns(args, graph, args.label_columns)
    try:
        labels = read_labels(args.labels, graph, **LABELS.given(args))
    except OptionError as error:
        asks_which = any(option.name == "column" for option in error.options)
        others = " To predict several, name them with --label-columns." if asks_which else ""
        raise ValueError(error.spelled(LABELS.spell) + others) from None
    if not _asks_for_numbers(args):
        if not _are_measurements(labels):
            return labels
        warn(f"Most labels in {args.labels} differ, so they are taken as numbers.", UserWarning)
    column = labels.name or args.label_column
    return _read_columns(args, graph, None if column is None else [column])


def _read_columns(args: argparse.Namespace, graph: Graph, columns: list[Any] | None) -> Any:
    options = {key: value for key, value in LABELS.given(args).items() if key != "column"}
    try:
        return read_signal(args.labels, graph, columns=columns, nodes_in="rows", **options)
    except OptionError as error:
        raise ValueError(error.spelled(LABELS.spell)) from None


def _asks_for_numbers(args: argparse.Namespace) -> bool:
    return args.metric == "mae" or args.loss in ("absolute", "squared")


def _are_measurements(labels: pd.Series) -> bool:
    """Whether the labels are numbers, too many of which differ for them to be classes."""
    if len(labels) <= _FEW_LABELS or 2 * labels.nunique() <= len(labels):
        return False
    return all(is_number(str(label)) for label in labels)


def _numbered(labels: pd.Series, *, rarer_last: bool) -> tuple[Array, list[Any]]:
    """Classes in the order of their names. F1 is that of class 1, so of two it gets the rarer."""
    numbers, names = pd.factorize(labels, sort=True)
    are_words = len(names) == 2 and isinstance(names[0], str)
    if rarer_last and are_words and 2 * numbers.sum() > len(numbers):
        return 1 - numbers, names.tolist()[::-1]
    return numbers, names.tolist()


def _warn_of_minus_one(class_names: list[Any], file: Path) -> None:
    """Many tools write -1 for an unknown class. Beside 1 alone, it is plainly a class."""
    names = {str(name) for name in class_names}
    if names & {"-1", "-1.0"} and not names <= {"-1", "-1.0", "1", "1.0", "+1"}:
        warn(
            f"In {file}, -1 is taken as a class. If it means unknown, leave those cells blank.",
            UserWarning,
        )


def _own_split(args: argparse.Namespace, graph: Graph, labels: Array) -> Split:
    """The file's sets, as far as they have labels, and with a validation set in any case."""
    given = SPLIT.read(read_split, args, args.split, graph)
    known = is_labelled(labels)
    if n_unknown := np.sum((given.train | given.validation | given.test) & ~known):
        rows = counted(int(n_unknown), "row")
        warn(f"{args.split} has {rows} without a label, which are only predicted.", UserWarning)
    train, validation = given.train & known, given.validation & known
    if not validation.any():
        shuffled = np.random.default_rng(0).permutation(np.flatnonzero(train))
        validation[shuffled[: round(_VALIDATION_SHARE * len(shuffled))]] = True
        warn(
            f"{args.split} has no validation set, so {validation.sum():,} rows of its training set "
            "serve as one.",
            UserWarning,
        )
    return Split(train & ~validation, validation, given.test & known)


def _molecules(args: argparse.Namespace, dataset: GraphDataset) -> Molecules:
    if not args.split:
        return Molecules(dataset, None)
    # A split names molecules by their row from 1, as the predictions do.
    rows = Graph(sp.csr_array((len(dataset), len(dataset))), nodes=row_numbers(len(dataset)))
    return Molecules(dataset, _own_split(args, rows, dataset.targets))


def _read_molecules(path: Path) -> GraphDataset:
    try:
        return datasets.read_smiles(path)
    except ValueError as error:
        error.add_note("(If the file is a graph, give --labels.)")
        raise
