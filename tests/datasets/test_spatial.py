import gzip

import numpy as np
import pandas as pd
import pygsp
import pytest

import gsp
from tests.support import data_path, public_dataset

# nodes, edges, components, dimensions, features
FACTS = {
    "minnesota": (2642, 3303, 2, 2, 0),
    "airfoil": (4253, 12289, 1, 2, 0),
    "bunny": (2503, 11091, 1, 3, 0),
    "molene": (32, 101, 1, 2, 744),
    "us_weather": (140, 478, 1, 2, 365),
}


@pytest.mark.parametrize("name", FACTS)
def test_sizes(name):
    data = public_dataset(name)
    graph = data.graph
    sizes = graph.n_nodes, graph.n_edges, len(graph.components()), graph.coords.shape[1]
    assert (*sizes, data.n_features) == FACTS[name]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("name", "theirs"),
    [("minnesota", lambda: pygsp.graphs.Minnesota(False)), ("airfoil", pygsp.graphs.Airfoil)],
)
def test_meshes_are_those_of_pygsp(name, theirs):
    ours, theirs = public_dataset(name).graph, theirs()
    assert (ours.adjacency != theirs.W.sign()).nnz == 0
    np.testing.assert_array_equal(ours.coords, theirs.coords)


def test_stations_keep_their_names_places_and_temperatures():
    brittany, states = public_dataset("molene"), public_dataset("us_weather")
    east, north = brittany.graph.coords.T
    assert brittany.graph.nodes[east.argmin()] == "PTE-DU-RAZ"
    assert brittany.graph.nodes[north.argmax()] == "ILE-DE-BREHAT"
    assert (brittany.features.min(), brittany.features.max()) == pytest.approx((-2.7, 16.4))
    january, latitude = states.features[:, :31].mean(axis=1), states.graph.coords[:, 1]
    assert np.corrcoef(january, latitude)[0, 1] < -0.7


def test_the_traffic_table_is_the_published_one_by_sensor():
    data = public_dataset("los_loop")
    graph = data.graph
    assert (graph.n_nodes, graph.n_edges, data.n_features) == (207, 1313, 2016)
    speeds = pd.read_csv(min(data_path("los_loop").glob("los_speed.csv*")))
    assert list(graph.nodes) == list(map(int, speeds.columns))
    np.testing.assert_allclose(data.features, speeds.T, rtol=1e-14)
    weights = pd.read_csv(data_path("los_loop/los_adj.csv"), header=None) - np.eye(207)
    np.testing.assert_allclose(graph.adjacency.toarray(), weights, rtol=1e-14)


def test_offline_names_are_those_that_need_no_download(monkeypatch, tmp_path):
    bunny = data_path("bunny/bunny.mat").read_bytes()
    monkeypatch.setenv("GSP_DATA", str(tmp_path))
    assert gsp.datasets.names(offline=True) == ("karate", "les_miserables", "digits")
    for file in ("bunny/bunny.mat.gz", "cora/ind.cora.y.gz"):  # Cora has six more files
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_bytes(gzip.compress(bunny))
    assert gsp.datasets.names(offline=True)[3:] == ("bunny",)
    assert gsp.datasets.load("bunny").graph.n_nodes == 2503
