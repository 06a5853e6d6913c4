"""A table of features, as ``gsp train`` and ``gsp predict`` read it."""

import argparse
from collections.abc import Iterable
from typing import Any

import pandas as pd

from gsp.cli._reading import SIGNAL
from gsp.graphs import Graph
from gsp.io import read_signal


def read_features(args: argparse.Namespace, graph: Graph) -> pd.DataFrame:
    """The table of ``--features``, with a row for each node."""
    return SIGNAL.read(read_signal, args, args.features, graph)


def without(features: pd.DataFrame, names: Iterable[Any]) -> pd.DataFrame:
    """One table may hold the answers too, and must not give them away."""
    remaining = features.drop(columns=list(names), errors="ignore")
    if remaining.columns.empty:
        raise ValueError("The table of features has no column beside the labels and the split.")
    return remaining


def check_complete(features: pd.DataFrame) -> None:
    """Refuse a table with a gap."""
    gaps = features.isna().any(axis=1)
    if gaps.any():
        raise ValueError(
            f"The table of features lacks a value for {gaps.sum():,} of the nodes, such as "
            f"{gaps.index[gaps].tolist()[0]!r}. Fill the gaps first, for example with gsp.inpaint."
        )
