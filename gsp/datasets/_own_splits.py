"""Users' own splits: masks, lists of node ids, or a file."""

import os
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from gsp._util.typing import Array
from gsp.datasets._collections import GraphDataset
from gsp.datasets._labels import row_labels, values_of
from gsp.datasets._values import NodeDataset, Split, aligned_split
from gsp.graphs import Graph, check_graph, node_index
from gsp.io import SETS, FilePath, read_sets, set_named


def read_split(path: FilePath, graph: Graph, **options: Any) -> Split:
    r"""Read the training, validation and test sets from a file, and match them to a graph by id.

    A table has a row for a node, with its id and either the name of its set, or a column of 0 and 1
    for each set. Sets are named train, val or valid or validation or dev, and test, in any letter
    case. A node that is absent or blank is in none. So the predictions of ``gsp train`` are such a
    table.

    A ``.npz`` file has an array for each set, named as in ``train_mask`` or ``train_idx``. It holds
    node ids, or is a mask over the nodes 0 … n-1.

    Parameters
    ----------
    path : str or path
    graph : Graph
    **options
        For a table, those of `gsp.read_labels`.

    Returns
    -------
    Split

    Examples
    --------
    >>> path = getfixture("tmp_path") / "split.csv"
    >>> _ = path.write_text("node,set\n3,train\n1,Val\n0,test\n")
    >>> gsp.datasets.read_split(path, gsp.graphs.path(4)).train
    array([False, False, False,  True])
    """
    return Split(*read_sets(path, check_graph(graph), **options))


def as_split(given: Any, dataset: NodeDataset | GraphDataset) -> Split:
    """Any form of split that `gsp.torch.fit` takes, as masks in the order of a data set's rows."""
    graph = dataset.graph if isinstance(dataset, NodeDataset) else None
    if given is None:
        return _only_split(dataset)
    if isinstance(given, str | os.PathLike) and graph is not None:
        return read_split(given, graph)
    if not isinstance(given, Split):
        size = len(dataset) if isinstance(dataset, GraphDataset) else dataset.graph.n_nodes
        sets = _by_name(given)
        given = Split(*(_mask(name, sets.get(name, ()), size, graph) for name in SETS))
    return given if graph is None else aligned_split(given, graph)


def _only_split(dataset: NodeDataset | GraphDataset) -> Split:
    splits = dataset.splits if isinstance(dataset, NodeDataset) else ()
    if len(splits) == 1:
        return splits[0]
    has, protocol = (
        (f"{len(splits)} splits", '"fixed", index=0') if splits else ("no split", '"random"')
    )
    raise ValueError(
        f"The data set has {has} of its own. Pass one, such as "
        f"gsp.datasets.split(dataset, {protocol})."
    )


def _by_name(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        sets = {set_named(name): given[name] for name in given}
        if None in sets or len(sets) < len(list(given)):
            raise ValueError(
                f"The sets of a split are train, validation and test, each once; got {list(given)}."
            )
        return {str(name): members for name, members in sets.items()}
    if not isinstance(given, list | tuple) or len(given) not in (2, 3):
        raise TypeError(
            "split must be a gsp.datasets.Split, the three sets in a tuple or dict, or for nodes "
            f"a file; got {type(given).__name__}."
        )
    return dict(zip(SETS, given, strict=False))


def _mask(name: str, members: Any, size: int, graph: Graph | None) -> Any:
    """A mask as it is, with any ids that it has, or else the mask of a list of members."""
    if hasattr(members, "detach"):
        members = members.cpu().numpy()
    values = values_of(list(members) if isinstance(members, set | frozenset) else members)
    if values.ndim != 1:
        raise ValueError(f"{name} must be a mask or a list of ids, but has shape {values.shape}.")
    is_mask = values.dtype == bool or (len(values) == size and np.isin(values, (0, 1)).all())
    if is_mask and len(values):
        return members if row_labels(members) else values
    mask = np.zeros(size, bool)
    mask[_rows(name, values, size, graph)] = True
    return mask


def _rows(name: str, members: Array, size: int, graph: Graph | None) -> Array:
    """Members are node ids. Integers are row numbers only where they cannot be ids."""
    if not len(members):
        return np.arange(0)
    are_integers = members.dtype.kind in "iu"
    if are_integers and len(members) > 2 and np.isin(members, (0, 1)).all():
        raise ValueError(
            f"{name} is a mask of length {len(members):,}, but there are {size:,} rows."
        )
    if graph is not None:
        has_integer_ids = any(isinstance(node, Integral) for node in graph.nodes)
        if members.dtype.kind in "OU" or (are_integers and has_integer_ids):
            return node_index(graph).rows(members.tolist(), name)
    if not are_integers:
        raise ValueError(f"{name} must be a mask of length {size:,}, or hold ids.")
    outside = (members < 0) | (members >= size)
    if outside.any():
        raise ValueError(f"{name} has the row {members[outside][0]}, but rows are 0 to {size - 1}.")
    return members
