"""PyTorch Geometric's data as gsp's, known by its attributes, so that neither is imported."""

from collections.abc import Sized
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._util.errors import AsymmetryError
from gsp._util.typing import Array
from gsp.datasets._collections import GraphDataset
from gsp.datasets._values import NodeDataset, Split
from gsp.graphs import Graph

_MASKS = ("train_mask", "val_mask", "test_mask")


def is_many_graphs(data: Any, *, least: int = 2) -> bool:
    """Whether it is a `GraphDataset`, or a list or ``Dataset`` of at least so many ``Data``."""
    if isinstance(data, GraphDataset):
        return True
    return _holds_data(data) and len(data) >= least


def as_node_dataset(data: Any) -> NodeDataset:
    """A `NodeDataset` as it is, or that of a ``Data``, with its masks as the splits."""
    if isinstance(data, NodeDataset):
        return data
    if _holds_data(data) and len(data) == 1:  # as Planetoid does
        data = data[0]
    if not _is_data(data):
        raise TypeError(
            "dataset must be a NodeDataset, a GraphDataset, or a Data of PyTorch Geometric with an "
            f"edge_index; got {type(data).__name__}."
        )
    labels = _array(data.y)
    if labels is not None and labels.dtype.kind in "iub" and labels.shape[1:] == (1,):
        labels = labels[:, 0]  # the Open Graph Benchmark keeps classes in a column
    elif labels is not None and labels.dtype.kind == "f" and (labels < 0).any():
        labels = np.column_stack([labels])  # so that -1 is a number, and not unknown
    return NodeDataset(_graph(data), _array(data.x), labels, splits=_splits(data))


def as_graph_dataset(data: Any) -> GraphDataset:
    """A `GraphDataset` as it is, or that of several ``Data``."""
    if isinstance(data, GraphDataset):
        return data
    items = [data[index] for index in range(len(data))]
    graphs = [_graph(item) for item in items]
    features = [np.ones(item.num_nodes) if item.x is None else _array(item.x) for item in items]
    has_targets = all(item.y is not None for item in items)
    targets = [np.ravel(_array(item.y)) for item in items] if has_targets else None
    return GraphDataset(graphs, features, targets)  # type: ignore[arg-type]


def edge_weights_of(data: Any) -> Any:
    """The ``edge_weight`` of a ``Data``, or else an ``edge_attr`` of one number for each edge.

    Wider attributes are features of the edges. Integers that include 0 number their types.
    """
    attributes = getattr(data, "edge_attr", None)
    if getattr(data, "edge_weight", None) is not None or attributes is None:
        return getattr(data, "edge_weight", None)
    if attributes.shape[1:] not in [(), (1,)]:
        return None
    are_types = not attributes.is_floating_point() and (attributes == 0).any()
    return None if are_types else attributes.reshape(-1)


def _is_data(value: Any) -> bool:
    return hasattr(value, "to_dict") and getattr(value, "edge_index", None) is not None


def _holds_data(value: Any) -> bool:
    is_collection = isinstance(value, list | tuple) or hasattr(value, "index_select")
    if not (is_collection and isinstance(value, Sized)) or hasattr(value, "to_dict"):
        return False
    return len(value) > 0 and _is_data(value[0])  # type: ignore[index]


def _graph(data: Any) -> Graph:
    arcs, weights = _array(data.edge_index), _array(edge_weights_of(data))
    try:
        return Graph.from_edge_index(arcs, weights, n_nodes=data.num_nodes)
    except AsymmetryError as error:
        raise ValueError(
            f"{error.cause} A Data must list each edge in both directions: apply "
            "torch_geometric.transforms.ToUndirected()."
        ) from None


def _splits(data: Any) -> tuple[Split, ...]:
    """One for each column of the masks. A mask without columns serves them all."""
    masks = [_array(getattr(data, name, None)) for name in _MASKS]
    if masks[0] is None:
        return ()
    none = np.zeros(data.num_nodes, bool)
    tables = np.broadcast_arrays(*(np.atleast_2d((none if m is None else m).T) for m in masks))
    return tuple(Split(*sets) for sets in zip(*tables, strict=True))


def _array(values: Any) -> Array | Any:
    """A tensor as an array, which stays sparse if it is."""
    if not hasattr(values, "detach"):
        return values
    values = values.detach().cpu()
    if values.is_floating_point() and values.element_size() < 4:  # NumPy has no bfloat16
        values = values.float()
    if "sparse" not in str(values.layout):
        return values.numpy()
    entries = values.to_sparse_coo().coalesce()
    return sp.coo_array((entries.values().numpy(), entries.indices().numpy()), shape=values.shape)
