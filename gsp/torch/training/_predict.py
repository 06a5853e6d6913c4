"""`predict`, which turns a trained model's outputs into a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, softmax

from gsp._util.errors import OptionError
from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.datasets import NodeDataset, as_node_dataset
from gsp.graphs import Graph, counted, is_table, name_nodes
from gsp.io import Matcher
from gsp.torch.models import GraphRegressor
from gsp.torch.storage import usage_of
from gsp.torch.training._feature_tables import features_for, with_features_of
from gsp.torch.training._graphs import predict_graphs
from gsp.torch.training._nodes import predict_nodes

if TYPE_CHECKING:
    import pandas as pd


def predict(model: Any, data: Any, features: Any = None) -> pd.DataFrame:
    """Apply a trained model to a graph, or to many, as ``gsp predict`` does.

    Parameters
    ----------
    model : torch.nn.Module
        One of gsp's, as `fit`, `load` or `gsp.experiments.train` left it.
    data : Graph, NodeDataset, GraphDataset, or PyTorch Geometric's Data or a list of them
    features : DataFrame or (n, features) array, optional
        By default those of the data set. A table's rows are matched to the nodes by id, and its
        columns to the model's ``feature_names``. Columns of words are encoded as in training.

    Returns
    -------
    DataFrame
        A row for each node, or for each graph from 1. Classes give the column ``predicted`` and
        the probability of every class. Several labels give each label and its probability, and
        numbers a column for each target.

    Examples
    --------
    >>> from gsp.torch import PGNN, predict
    >>> model = PGNN(34, 8, 2, p=1.5, mu=0.1, steps=2)
    >>> list(predict(model, gsp.datasets.load("karate").graph, np.eye(34)))
    ['predicted', 'probability_0', 'probability_1']
    """
    usage = usage_of(model)
    if isinstance(model, GraphRegressor):
        graph, outputs = None, predict_graphs(model, data)
    elif hasattr(model, "out_channels"):
        data = NodeDataset(data, None, None) if isinstance(data, Graph) else as_node_dataset(data)
        graph = data.graph
        dataset = NodeDataset(graph, _features(model, data, features), None)
        outputs = predict_nodes(model, dataset, batched=usage.batched)
    else:
        raise TypeError(f"A {type(model).__name__} has no outputs of its own, so predicts nothing.")

    is_classifier = graph is not None and outputs.shape[1] > 1
    predicts = usage.predicts or ("classes" if is_classifier else "numbers")
    names = getattr(model, "class_names", None)
    if predicts == "classes" and outputs.shape[1] == 1 and names is None:
        outputs = np.column_stack([np.zeros(len(outputs)), outputs])  # the log-odds of class 1
    return prediction_table(outputs, predicts, names or range(outputs.shape[1]), graph)


def prediction_table(
    outputs: Array, predicts: str, names: Sequence[Any], graph: Graph | None
) -> pd.DataFrame:
    """The table of `predict`, for the nodes of a graph, or without one for many graphs."""
    import pandas as pd

    if not np.isfinite(outputs).all():
        raise OverflowError(
            "The model's outputs are not finite. Are the features in the units that it learned?"
        )
    index: pd.Index = pd.RangeIndex(1, len(outputs) + 1, name="row")
    if graph is not None:
        index = graph.label(graph.degrees).index
    if predicts == "numbers":
        return pd.DataFrame(outputs, index, list(names))
    logits = outputs.astype(np.float64)
    if predicts == "labels":
        decided = pd.DataFrame((logits > 0).astype(int), index, list(names))
        probabilities = expit(logits)
    else:
        decided = pd.DataFrame({"predicted": np.array(names, object)[logits.argmax(1)]}, index)
        probabilities = softmax(logits, axis=1)
    columns = [f"probability_{name}" for name in names]
    return pd.concat([decided, pd.DataFrame(probabilities, index, columns)], axis=1)


def _features(model: Any, dataset: NodeDataset, given: Any) -> Any:
    """The matrix or table that the model takes."""
    usage, names = usage_of(model), getattr(model, "feature_names", None)
    if usage.nodes is not None:
        if given is not None:
            warn("The model was trained without features, so these are not used.", UserWarning)
        return _identity(dataset.graph, usage.nodes)
    if given is None:
        dataset = with_features_of(model, dataset)
        if dataset.n_features != model.in_channels:
            listed = f" ({name_nodes(names)})" if names else ""
            raise OptionError(
                f"The model needs {counted(model.in_channels, 'feature')}{listed}.",
                "Give `features=`.",
            )
        return dataset.features
    if is_table(given) and given.ndim == 2:
        return features_for(given, names, usage.categories or {}, model.in_channels)
    return given


def _identity(graph: Graph, own_nodes: Sequence[Any]) -> sp.csr_array:
    """Each node is the feature that it was in training, wherever its row is now."""
    columns = Matcher(own_nodes).rows(map(str, graph.nodes))
    if (columns < 0).any():
        raise ValueError(
            "The model was trained without features, so it knows only the nodes of its own graph, "
            f"and not {graph.nodes[int(np.argmin(columns))]!r}. Train it with features."
        )
    rows = np.arange(graph.n_nodes)
    return sp.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(rows), len(own_nodes)))
