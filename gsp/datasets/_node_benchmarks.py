"""Readers of the public benchmarks for node classification, each in its authors' format."""

import io
import pickle
from collections import defaultdict
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._util.typing import Array
from gsp.datasets._download import fetch
from gsp.datasets._values import NodeDataset, Split
from gsp.graphs import Graph

_SPLIT_PREFIXES = {"actor": "film", "cornell_old": "cornell"}
_SHCHUR_FILES = {
    "computers": "amazon_electronics_computers.npz",
    "photo": "amazon_electronics_photo.npz",
    "cs": "ms_academic_cs.npz",
    "physics": "ms_academic_phy.npz",
}
_VALIDATION_NODES = 500


def simple_graph(edges: Array, n_nodes: int) -> Graph:
    """Undirected and unweighted, without repeats or self-loops, as the papers count edges."""
    return Graph.from_edges(edges[edges[:, 0] != edges[:, 1]], nodes=range(n_nodes))


def geom_gcn(name: str) -> NodeDataset:
    """The web and actor graphs of Pei et al. (2020)."""
    lines = fetch(name, "out1_node_feature_label.txt").decode().splitlines()[1:]
    rows = sorted((line.split("\t") for line in lines), key=lambda row: int(row[0]))
    _, words, labels = zip(*rows, strict=True)
    if name == "actor":  # lists the positions of its ones
        ones = [(i, int(word)) for i, row in enumerate(words) for word in row.split(",")]
        features = sp.csr_array((np.ones(len(ones), np.float32), np.transpose(ones))).sign()
    else:
        features = sp.csr_array(np.loadtxt(words, np.float32, delimiter=","))

    prefix = _SPLIT_PREFIXES.get(name, name)
    masks = (_archive(name, f"{prefix}_split_0.6_0.2_{index}.npz") for index in range(10))
    splits = tuple(Split(m["train_mask"], m["val_mask"], m["test_mask"]) for m in masks)
    graph = simple_graph(geom_gcn_arcs(name), len(rows))
    return NodeDataset(graph, features, np.array(labels, np.int64), name=name, splits=splits)


def geom_gcn_arcs(name: str) -> Array:
    """The directed edges as published, with their self-loops and repeats."""
    return np.loadtxt(io.BytesIO(fetch(name, "out1_graph_edges.txt")), np.intp, skiprows=1)


def platonov(name: str) -> NodeDataset:
    """Minesweeper, and Chameleon and Squirrel without duplicated nodes (Platonov et al. 2023)."""
    data = _archive(name, f"{name}.npz")
    splits = tuple(map(Split, data["train_masks"], data["val_masks"], data["test_masks"]))
    features = sp.csr_array(data["node_features"], dtype=np.float32)
    labels = data["node_labels"]
    graph = simple_graph(data["edges"], len(labels))
    return NodeDataset(graph, features, labels, name=name, splits=splits)


def shchur(name: str) -> NodeDataset:
    """The co-purchase and co-author graphs of Shchur et al. (2018)."""
    data = _archive(name, _SHCHUR_FILES[name])
    arcs, counts = (
        sp.csr_array(
            (data[f"{part}_data"], data[f"{part}_indices"], data[f"{part}_indptr"]),
            shape=data[f"{part}_shape"],
        )
        for part in ("adj", "attr")
    )
    graph = simple_graph(np.column_stack(arcs.nonzero()), arcs.shape[0])
    return NodeDataset(graph, (counts > 0).astype(np.float32), data["labels"], name=name)


def _archive(folder: str, file: str) -> Any:
    return np.load(io.BytesIO(fetch(folder, file)), allow_pickle=False)


class _PickledCsr:
    """Receives a pickled matrix's fields, so that none of SciPy's code runs on them unchecked."""

    data: Any
    indices: Any
    indptr: Any
    _shape: Any

    def matrix(self) -> sp.csr_array:
        matrix = sp.csr_array((self.data, self.indices, self.indptr), shape=self._shape)
        matrix.check_format(full_check=True)
        return matrix


_ALLOWED = {
    ("__builtin__", "list"): list,
    ("collections", "defaultdict"): defaultdict,
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("scipy.sparse.csr", "csr_matrix"): _PickledCsr,
}


class _DataUnpickler(pickle.Unpickler):
    """Builds arrays and containers only: any other name in a pickle could run code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"Refused to load {module}.{name}: it is not plain data.")
        return _ALLOWED[module, name]


def unpickle(contents: bytes) -> Any:
    """Read a Python 2 pickle of plain data."""
    return _DataUnpickler(io.BytesIO(contents), encoding="latin1").load()


def planetoid(name: str) -> NodeDataset:
    """Cora, CiteSeer and PubMed, from the pickles of Yang, Cohen and Salakhutdinov (2016)."""
    first_x, first_y, test_x, test_y, train_y, neighbours = (
        unpickle(fetch(name, f"ind.{name}.{part}"))
        for part in ("allx", "ally", "tx", "ty", "y", "graph")
    )
    test_rows = np.array(fetch(name, f"ind.{name}.test.index").split(), dtype=np.intp)
    n = len(neighbours)
    rows = np.concatenate([np.arange(len(first_y)), test_rows])

    # 15 nodes of CiteSeer are in neither part. As is usual, they get zero features and class 0.
    listed = sp.vstack([first_x.matrix(), test_x.matrix()], format="coo")
    features = sp.coo_array((listed.data, (rows[listed.row], listed.col)), (n, listed.shape[1]))
    labels = np.zeros(n, np.int64)
    labels[rows] = np.vstack([first_y, test_y]).argmax(axis=1)

    node = np.arange(n)
    train = node < len(train_y)
    validation = ~train & (node < len(train_y) + _VALIDATION_NODES)
    public = Split(train, validation, np.isin(node, test_rows))
    graph = simple_graph(np.array([(i, j) for i in neighbours for j in neighbours[i]]), n)
    return NodeDataset(graph, features, labels, name=name, splits=(public,))
