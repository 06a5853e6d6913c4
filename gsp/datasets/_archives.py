"""The data sets that are published as text tables and NumPy archives."""

import io
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._util.typing import Array
from gsp.datasets._download import fetch
from gsp.datasets._edges import simple_graph
from gsp.datasets._values import NodeDataset, Split

_SPLIT_PREFIXES = {"actor": "film", "cornell_old": "cornell"}
_SHCHUR_FILES = {
    "computers": "amazon_electronics_computers.npz",
    "photo": "amazon_electronics_photo.npz",
    "cs": "ms_academic_cs.npz",
    "physics": "ms_academic_phy.npz",
}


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
