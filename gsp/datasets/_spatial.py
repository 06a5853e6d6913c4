"""Roads, meshes and networks of sensors: the data sets whose nodes lie in space."""

import io
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._util.typing import Array
from gsp.datasets._download import fetch
from gsp.datasets._node_benchmarks import simple_graph
from gsp.datasets._values import NodeDataset
from gsp.graphs import Graph

_ZERO_CELSIUS = 273.15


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
    data = np.load(io.BytesIO(fetch(name, "us_weather_2025.npz")), allow_pickle=False)
    weights = sp.csr_array(
        tuple(data[f"adjacency_{part}"] for part in ("data", "indices", "indptr"))
    )
    graph = Graph(weights, nodes=data["station_names"], coords=data["coordinates"][:, ::-1])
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
    graph = Graph(simple_graph(edges, len(coords)).adjacency, coords=coords)
    return NodeDataset(graph, None, None, name=name)


def _matlab(folder: str, file: str) -> Any:
    from scipy.io import loadmat

    return loadmat(io.BytesIO(fetch(folder, file)), simplify_cells=True, spmatrix=False)
