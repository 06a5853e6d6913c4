"""Readers of the public data sets, each in its authors' format."""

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
from gsp.io import read_arrays

_SPLIT_PREFIXES = {"actor": "film", "cornell_old": "cornell"}
_SHCHUR_FILES = {
    "computers": "amazon_electronics_computers.npz",
    "photo": "amazon_electronics_photo.npz",
    "cs": "ms_academic_cs.npz",
    "physics": "ms_academic_phy.npz",
}
_VALIDATION_NODES = 500
_ZERO_CELSIUS = 273.15


def _simple_graph(edges: Array, n_nodes: int) -> Graph:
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
    graph = _simple_graph(geom_gcn_arcs(name), len(rows))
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
    graph = _simple_graph(data["edges"], len(labels))
    return NodeDataset(graph, features, labels, name=name, splits=splits)


def shchur(name: str) -> NodeDataset:
    """The co-purchase and co-author graphs of Shchur et al. (2018)."""
    data = _archive(name, _SHCHUR_FILES[name])
    arcs, counts = data["adj"], data["attr"]
    graph = _simple_graph(np.column_stack(arcs.nonzero()), arcs.shape[0])
    return NodeDataset(graph, (counts > 0).astype(np.float32), data["labels"], name=name)


def _archive(folder: str, file: str) -> dict[str, Any]:
    return read_arrays(fetch(folder, file))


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
    graph = _simple_graph(np.array([(i, j) for i in neighbours for j in neighbours[i]]), n)
    return NodeDataset(graph, features, labels, name=name, splits=(public,))


def minnesota(name: str) -> NodeDataset:
    """The road network, by longitude and latitude."""
    data = _matlab(name, "minnesota.mat")
    return _mesh(name, np.column_stack(data["A"].nonzero()), data["xy"])


def airfoil(name: str) -> NodeDataset:
    """A finite-element mesh round a wing and its flaps."""
    data = _matlab(name, "airfoil.mat")
    edges = np.column_stack([data["i_inds"], data["j_inds"]]) - 1
    return _mesh(name, edges, np.column_stack([data["x"], data["y"]]))


def bunny(name: str) -> NodeDataset:
    """Points on the Stanford bunny, turned so that z is up."""
    x, up, front = _matlab(name, "bunny.mat")["bunny"].T
    graph = Graph.from_points(np.column_stack([x, -front, up]), k=8)
    return NodeDataset(graph, None, None, name=name)


def molene(name: str) -> NodeDataset:
    """Hourly temperatures in Brittany in January 2014, in °C, at positions in km."""
    data = _matlab(name, "meteo_molene_t.mat")
    _, stations, north, east, _ = data["info"]
    near = Graph.from_points(np.column_stack([east, north]) / 10, k=5)
    graph = Graph(near.adjacency, nodes=stations, coords=near.coords)
    return NodeDataset(graph, data["value"] - _ZERO_CELSIUS, None, name=name)


def us_weather(name: str) -> NodeDataset:
    """Daily temperatures in 2025, in °C, at the stations that missed no day."""
    data = _archive(name, "us_weather_2025.npz")
    coords = data["coordinates"][:, ::-1]
    graph = Graph(data["adjacency"], nodes=data["station_names"], coords=coords)
    temperatures = data["daily_temperature_midrange_c"].T.astype(np.float64)
    complete = ~np.isnan(temperatures).any(axis=1)
    return NodeDataset(graph.subgraph(complete), temperatures[complete], None, name=name)


def los_loop(name: str) -> NodeDataset:
    """Speeds on the highways of Los Angeles, in miles an hour, every five minutes for a week."""
    weights = np.loadtxt(io.BytesIO(fetch(name, "los_adj.csv")), delimiter=",")
    np.fill_diagonal(weights, 0)  # the file gives each sensor a weight of 1 with itself
    table = np.loadtxt(io.BytesIO(fetch(name, "los_speed.csv")), delimiter=",")
    sensors = table[0].astype(np.int64)
    speeds = table[1:].T
    return NodeDataset(Graph(weights, nodes=sensors), speeds, None, name=name)


def _mesh(name: str, edges: Array, coords: Array) -> NodeDataset:
    graph = Graph(_simple_graph(edges, len(coords)).adjacency, coords=coords)
    return NodeDataset(graph, None, None, name=name)


def _matlab(folder: str, file: str) -> Any:
    from scipy.io import loadmat

    return loadmat(io.BytesIO(fetch(folder, file)), simplify_cells=True, spmatrix=False)


READERS = {
    **dict.fromkeys(["cora", "citeseer", "pubmed"], planetoid),
    **dict.fromkeys(["computers", "photo", "cs", "physics"], shchur),
    **dict.fromkeys(["chameleon", "squirrel", "actor"], geom_gcn),
    **dict.fromkeys(["wisconsin", "texas", "cornell", "cornell_old"], geom_gcn),
    **dict.fromkeys(["chameleon_filtered", "squirrel_filtered", "minesweeper"], platonov),
    "minnesota": minnesota,
    "airfoil": airfoil,
    "bunny": bunny,
    "molene": molene,
    "us_weather": us_weather,
    "los_loop": los_loop,
}
