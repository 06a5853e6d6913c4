"""From a saved model and a user's files to a table of predictions."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gsp import datasets
from gsp._util.limits import warn
from gsp.cli._features import check_complete, read_features
from gsp.cli._predictions import node_ids, predictions_table, row_numbers
from gsp.cli._reading import GRAPH, MOLECULES, dataset_name
from gsp.graphs import Graph, counted, name_nodes
from gsp.io import Matcher, clean, read_graph
from gsp.torch import GraphRegressor, check_device, load, predict_graphs, predict_nodes, usage_of

_MOST_SHOWN = 5  # classes in the summary


def predict(args: argparse.Namespace) -> pd.DataFrame:
    """A row for each node of the graph, or for each molecule."""
    model = load(args.model)
    if not (isinstance(model, GraphRegressor) or hasattr(model, "out_channels")):
        raise ValueError(f"{args.model} holds a {type(model).__name__}, which predicts nothing.")
    if args.device:
        check_device(args.device)
        model.to(args.device)
    usage = usage_of(model)
    if isinstance(model, GraphRegressor):
        outputs = predict_graphs(model, _molecules(args, model))
        index = row_numbers(len(outputs))
    else:
        graph, features = _graph_and_features(args, model, usage.nodes)
        outputs = predict_nodes(model, graph, features, batched=usage.batched)
        index = node_ids(graph)
    is_classifier = outputs.shape[1] > 1 and not isinstance(model, GraphRegressor)
    predicts = usage.predicts or ("classes" if is_classifier else "numbers")
    names = model.class_names or range(outputs.shape[1])
    if predicts == "classes" and outputs.shape[1] == 1 and model.class_names is None:
        outputs = np.column_stack([np.zeros(len(outputs)), outputs])  # the log-odds of class 1
        names = range(2)
    return predictions_table(outputs, predicts, names, index)


def summary(table: pd.DataFrame) -> str:
    """How many rows there are, and how many of them fall to each class."""
    rows = counted(len(table), "molecule" if table.index.name == "row" else "node")
    if "predicted" not in table or table.shape[1] == 1:
        return f"{rows}."
    sizes = table["predicted"].value_counts()
    shown = [f"{size:,} of class {name!r}" for name, size in sizes[:_MOST_SHOWN].items()]
    return f"{rows}: {', '.join(shown)}{', and others' if len(sizes) > _MOST_SHOWN else ''}."


def _molecules(args: argparse.Namespace, model: GraphRegressor) -> datasets.GraphDataset:
    if model.embedding is None or args.features:
        raise ValueError(
            f"{args.model} is a model of whole graphs. Here it can predict only a table of SMILES, "
            "without --features. For other graphs, use gsp.torch.predict_graphs."
        )
    name = dataset_name(args.graph, files_first=True)
    if name in MOLECULES:
        return MOLECULES[name]()
    return datasets.read_smiles(args.graph, targets=[])


def _graph_and_features(
    args: argparse.Namespace, model: Any, own_nodes: list[Any] | None
) -> tuple[Graph, Any]:
    name = dataset_name(args.graph, files_first=True)
    if name in MOLECULES:
        raise ValueError(f"{args.model} is a model of nodes, but {name} holds molecules.")
    dataset = datasets.load(name) if name else None
    graph = dataset.graph if dataset else GRAPH.read(read_graph, args, Path(args.graph))
    if own_nodes is not None:
        if args.features:
            warn("The model was trained without features, so --features is not used.", UserWarning)
        return graph, _identity(graph, own_nodes)
    if args.features:
        table = _in_order(read_features(args, graph), model)
        check_complete(table)
        return graph, table.to_numpy()
    if dataset is None or dataset.n_features != model.in_channels:
        names = f" ({name_nodes(model.feature_names)})" if model.feature_names else ""
        raise ValueError(
            f"The model needs {counted(model.in_channels, 'feature')}{names}. Give --features."
        )
    return graph, dataset.features


def _identity(graph: Graph, own_nodes: Sequence[Any]) -> sp.csr_array:
    """Each node is the feature that it was in training, wherever its row is now."""
    columns = Matcher(own_nodes).rows(map(str, graph.nodes))
    if (columns < 0).any():
        raise ValueError(
            "The model was trained without features, so it knows only the nodes of its own graph, "
            f"and not {graph.nodes[int(np.argmin(columns))]!r}. Train it with --features."
        )
    rows = np.arange(graph.n_nodes)
    return sp.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(rows), len(own_nodes)))


def _in_order(table: pd.DataFrame, model: Any) -> pd.DataFrame:
    """The model's columns by name, or all by position if it has no names."""
    found = [str(name) for name in table.columns]
    if model.feature_names is None:
        if len(found) != model.in_channels:
            raise ValueError(
                f"The model needs {counted(model.in_channels, 'feature')}, but the table has "
                f"{len(found)}: {name_nodes(found)}. Choose them with --columns."
            )
        return table
    wanted = [clean(str(name)) for name in model.feature_names]
    if wanted == found:
        return table
    columns = Matcher(found).rows(wanted)
    if (columns < 0).any():
        absent = [name for name, column in zip(wanted, columns, strict=True) if column < 0]
        raise ValueError(
            f"The table lacks {len(absent)} of the model's features: {name_nodes(absent)}. "
            f"Its columns of numbers are {name_nodes(found)}."
        )
    repeated = [found[column] for column in columns if found.count(found[column]) > 1]
    if repeated or len(set(columns)) < len(columns):
        raise ValueError(
            "Several features have one name, so the table must have the columns of the training "
            f"table, in their order: {name_nodes(wanted)}."
        )
    return table.iloc[:, columns]
