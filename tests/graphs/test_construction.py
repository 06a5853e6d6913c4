import copy
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from scipy.spatial.distance import cdist

import gsp
from gsp import Graph
from tests.support import assert_close, graphs

P3 = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


def weights(graph):
    return graph.adjacency.toarray()


def with_column(index):
    entries = sp.coo_array(P3)
    entries.col[0] = index
    return entries


def spectrum(graph, normalization):
    return np.linalg.eigvalsh(gsp.laplacian(graph, normalization=normalization).toarray())


@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, pd.DataFrame, sp.csc_matrix, sp.dok_array, sp.lil_array]
)
def test_every_kind_of_matrix_gives_the_same_graph(form):
    graph = Graph(form(P3))
    assert isinstance(graph.adjacency, sp.csr_array)
    assert (graph.n_nodes, graph.n_edges, list(graph.nodes)) == (3, 2, [0, 1, 2])
    assert_close(weights(graph), P3)


def test_a_table_is_read_by_its_labels():
    graph = Graph(pd.DataFrame(P3, index=list("abc"), columns=list("abc"))[["b", "c", "a"]])
    assert graph.nodes == ("a", "b", "c")
    assert_close(weights(graph), P3)


@pytest.mark.parametrize(
    "build",
    [
        lambda **options: Graph(np.roll(np.eye(3), 1, axis=1), **options),
        lambda **options: Graph.from_networkx(nx.cycle_graph(3, nx.DiGraph), **options),
        lambda **options: Graph.from_edge_index([[0, 1, 2], [1, 2, 0]], n_nodes=3, **options),
    ],
)
def test_a_directed_graph_is_refused_unless_symmetrized(build):
    with pytest.raises(ValueError, match=r"0 -> 1 has weight 1, but 1 -> 0 has 0.*symmetrize"):
        build()
    assert_close(spectrum(build(symmetrize="mean"), "none"), [0, 1.5, 1.5])
    assert_close(spectrum(build(symmetrize="max"), "none"), [0, 3, 3])


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_symmetry_is_judged_relative_to_each_weight(scale):
    rounded = weights(Graph(scale * np.array([[0, 1], [1 + 1e-15, 0]])))
    np.testing.assert_array_equal(rounded, rounded.T)
    with pytest.raises(ValueError, match="not symmetric"):
        Graph(scale * np.array([[0, 1, 1e-18], [1, 0, 0], [0, 0, 0]]))


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize(("matrix", "scale"), [((200 * P3).astype(np.uint8), 200), (P3 > 0, 1)])
def test_integer_weights_do_not_wrap_round(form, matrix, scale):
    assert_close(spectrum(Graph(form(matrix)), "none"), scale * np.array([0, 1, 3]))
    assert_close(spectrum(Graph(form(matrix)), "symmetric"), [0, 1, 2])


@pytest.mark.parametrize("weight", [-2, np.nan, np.inf])
def test_a_bad_weight_is_refused_with_its_edge(weight):
    with pytest.raises(ValueError, match=r"edge \(1, 2\) has weight"):
        Graph([[0, 1, 0], [1, 0, weight], [0, weight, 0]])
    with pytest.raises(ValueError, match=r"edge \('b', 'c'\) has weight"):
        Graph.from_edges([("a", "b"), ("b", "c"), ("b", "c")], [1, weight, 5])


def test_parallel_entries_add():
    coo = sp.coo_array((np.full(4, 200, np.uint8), ([0, 0, 1, 1], [1, 1, 0, 0])))
    assert weights(Graph(coo))[0, 1] == 400
    assert weights(Graph.from_edge_index([[0, 0, 1, 1], [1, 1, 0, 0]], n_nodes=2))[0, 1] == 2
    multigraph = nx.MultiGraph([(0, 1), (1, 0, {"weight": 3}), (0, 0)])
    assert_close(weights(Graph.from_networkx(multigraph)), [[1, 4], [4, 0]])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_repeated_entries_of_compressed_rows_add_in_float64(dtype):
    source = sp.csr_array((np.array([200, 100, 100, 200], dtype), [1, 1, 0, 0], [0, 2, 4]))
    assert weights(Graph(source)).tolist() == [[0, 300], [300, 0]]
    assert source.nnz == 4


def test_an_edge_list_is_undirected():
    edges = [(0, 1), (0, 1), (1, 0), (2, 1), (2, 2)]
    assert_close(weights(Graph.from_edges(edges)), [[0, 1, 0], [1, 0, 1], [0, 1, 1]])
    assert_close(
        weights(Graph.from_edges(edges, [1, 2, 3, 4, 5])), [[0, 3, 0], [3, 0, 4], [0, 4, 5]]
    )
    mean = Graph.from_edges(edges, [1, 1, 4, 4, 5], symmetrize="mean")
    assert_close(weights(mean), [[0, 3, 0], [3, 0, 4], [0, 4, 5]])
    for disagreeing in ([1, 1, 3, 4, 5], [1, 1, 0, 4, 5]):
        with pytest.raises(ValueError, match="not symmetric"):
            Graph.from_edges(edges, disagreeing)


@pytest.mark.parametrize("form", [list, iter, np.array, pd.DataFrame])
def test_integer_ids_are_sorted(form):
    named = Graph.from_edges(form([(30, -1), (-1, 7)]))
    assert named.nodes == (-1, 7, 30)
    assert_close(named.degrees, [2, 1, 1])
    numbered = Graph.from_edges(form([(2, 0), (0, 1)]))
    assert list(numbered.nodes) == [0, 1, 2]
    assert_close(numbered.degrees, [2, 1, 1])


def test_coords_move_with_their_nodes():
    graph = Graph(P3, nodes=[2, 0, 1], coords=[[2], [0], [1]])
    assert_close(graph.degrees, [2, 1, 1])
    assert_close(graph.coords, [[0], [1], [2]])


def test_ids_can_be_any_hashable():
    graph = Graph.from_edges([((0, 1), "1"), ("1", 1)], nodes=[1, "1", (0, 1), 2.5])
    assert graph.label(graph.degrees).to_dict() == {1: 1, "1": 2, (0, 1): 1, 2.5: 0}


@given(graphs)
def test_networkx_round_trip(graph):
    ids = [f"n{i}" for i in reversed(range(graph.n_nodes))]
    graph = Graph(graph.adjacency, nodes=ids, coords=np.arange(2 * len(ids)).reshape(-1, 2))
    g = graph.to_networkx()
    assert g.number_of_edges() == graph.n_edges
    assert_close(nx.to_numpy_array(g), weights(graph))
    back = Graph.from_networkx(g)
    assert back.nodes == graph.nodes
    assert_close(weights(back), weights(graph), 0)
    assert_close(back.coords, graph.coords, 0)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_neighbour_graphs_equal_the_dense_formula(metric, rng):
    points = rng.random((40, 3))
    points[1] = points[0]
    d = cdist(points, points, metric) + np.diag(np.full(40, np.inf))
    kernel = np.exp(-((d / 0.5) ** 2))
    within = Graph.from_points(points, radius=0.4, sigma=0.5, metric=metric)
    assert_close(weights(within), kernel * (d <= 0.4))
    assert weights(within)[0, 1] == 1

    d, kernel = d[1:, 1:], kernel[1:, 1:]
    near = d <= np.sort(d, axis=1)[:, 3:4]
    nearest = Graph.from_points(points[1:], k=4, metric=metric)
    assert_close(
        weights(nearest), np.exp(-(np.minimum(d / d[near].mean(), 2) ** 2)) * (near | near.T)
    )


@pytest.mark.parametrize(
    "clone", [lambda g: g, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))]
)
def test_a_graph_cannot_be_changed(clone):
    source = sp.csr_array(P3.astype(float))
    graph = clone(Graph(source, coords=np.eye(3)))
    source.data[:] = 9
    for array in (graph.degrees, graph.coords):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 7
    graph.adjacency.data[:] = 7
    graph.adjacency.indices[:] = 10**6
    with pytest.raises(AttributeError):
        graph.degrees = None
    assert_close(weights(graph), P3)


@pytest.mark.slow
def test_the_adjacency_goes_into_pygsp(karate):
    pygsp = pytest.importorskip("pygsp")
    assert_close(pygsp.graphs.Graph(karate.adjacency).dw, karate.degrees)


def test_the_input_matrix_is_not_modified():
    source = sp.csr_array(([1.0, 0.0, 1.0], [1, 0, 0], [0, 2, 3]))
    assert Graph(source).adjacency.nnz == 2
    assert source.indices.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Graph(np.ones((2, 3))), "square"),
        (lambda: Graph(np.ones(3)), "must be a matrix"),
        (lambda: Graph(1j * P3), "complex"),
        (lambda: Graph(sp.csr_array(([1.0], [7], [0, 1, 1]), shape=(2, 2))), "malformed"),
        (lambda: Graph(with_column(7)), "malformed"),
        (lambda: Graph(P3, nodes=["a", "b"]), "2 ids.*3 rows"),
        (lambda: Graph(P3, nodes=["a", "b", "a"]), "'a' is repeated"),
        (lambda: Graph(P3, coords=np.ones((2, 2))), "coords must have one row per node"),
        (lambda: Graph(P3, symmetrize="sum"), "symmetrize must be one of"),
        (lambda: Graph.from_edges([(0, 1, 2.0)]), "pairs"),
        (lambda: Graph.from_edges(np.zeros((2, 5), int)), "from_edge_index"),
        (lambda: Graph.from_edges([(0, 1)], [1, 2]), "one number per edge"),
        (lambda: Graph.from_edges([("a", "z")], nodes=["a"]), "'z', which is not a node"),
        (lambda: Graph.from_edges([("a", np.nan)]), "cannot be a node id"),
        (lambda: Graph.from_edge_index([[0, 3], [3, 0]], n_nodes=3), "out of range.*node 3"),
        (lambda: Graph.from_edge_index([[0, -1], [-1, 0]], n_nodes=3), "out of range.*node -1"),
        (lambda: Graph.from_edge_index([[0.5], [1]], n_nodes=3), "integers"),
        (lambda: Graph.from_networkx(nx.path_graph(2), weight="lenght"), "No edge has"),
        (lambda: Graph.from_points(np.eye(3)), "either k"),
        (lambda: Graph.from_points(np.eye(3), k=3), "less than the number of points"),
        (lambda: Graph.from_points([[0, np.nan], [1, 1]], k=1), r"points\[0, 1\] is nan"),
        (lambda: gsp.laplacian(nx.path_graph(2)), "from_networkx"),
    ],
)
def test_bad_input_is_refused_with_its_cause(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@pytest.mark.parametrize("n", [0, 1])
def test_every_constructor_makes_the_smallest_graphs(n):
    for graph in [
        Graph(np.zeros((n, n))),
        Graph.from_edges([], nodes=range(n)),
        Graph.from_edges([], [], nodes=range(n)),
        Graph.from_edge_index(np.empty((2, 0)), n_nodes=n),
        Graph.from_networkx(nx.empty_graph(n)),
        Graph.from_points(np.zeros((n, 2)), k=1),
    ]:
        assert (graph.n_nodes, graph.n_edges, len(graph.components())) == (n, 0, n)
        assert graph.largest_component().n_nodes == len(graph.to_networkx()) == n
        assert graph.with_self_loops().n_edges == n


@pytest.mark.parametrize("convert", [list, np.array, lambda edges: np.array(edges, float)])
def test_numbers_from_a_list_of_edges_are_sorted(convert):
    graph = gsp.Graph.from_edges(convert([(3, 1), (1, 2)]), [5, 7])
    assert graph.label(np.array([10, 20, 30])).to_dict() == {1: 10, 2: 20, 3: 30}
    assert graph.degrees.tolist() == [12, 7, 5]
    assert gsp.Graph.from_edges(convert([(3, 1), (1, 2)]), nodes=[3, 1, 2]).nodes == (3, 1, 2)


@pytest.mark.parametrize("g", [nx.path_graph(3), nx.MultiDiGraph([(0, 1)])])
def test_a_networkx_graph_is_named_with_the_way_to_convert_it(g):
    for function in gsp.laplacian, gsp.eigenpairs, gsp.Graph:
        with pytest.raises(TypeError, match=r"got a NetworkX graph.*gsp.Graph.from_networkx"):
            function(g)


@pytest.mark.parametrize(("least", "most"), [(0, 20), (0, 150), (5, 60), (-9, 9), (0, 10**12)])
def test_an_array_of_integer_ids_gives_the_graph_of_the_same_list(least, most):
    edges = np.random.default_rng(0).integers(least, most, (100, 2))
    from_array, from_list = gsp.Graph.from_edges(edges), gsp.Graph.from_edges(edges.tolist())
    assert list(from_array.nodes) == list(from_list.nodes) == np.unique(edges).tolist()
    assert (from_array.adjacency != from_list.adjacency).nnz == 0
