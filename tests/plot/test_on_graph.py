import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.quiver import Quiver

import gsp
from gsp import plot

PATH = gsp.Graph([[0, 1, 0], [1, 0, 1], [0, 1, 0]], nodes=list("abc"), coords=np.eye(3, 2))


def artists(ax, kind=PathCollection):
    return [artist for artist in ax.collections if isinstance(artist, kind)]


def test_values_are_matched_by_id_and_drawn_at_the_coords():
    ax = plot.signal(PATH, pd.Series({"c": 3, "a": 1}, name="height"))
    known, unknown = artists(ax)
    np.testing.assert_array_equal(known.get_array(), [1, 3])
    np.testing.assert_array_equal(known.get_offsets(), PATH.coords[[0, 2]])
    np.testing.assert_array_equal(unknown.get_offsets(), PATH.coords[[1]])
    [edges] = artists(ax, LineCollection)
    assert sorted(np.array(edges.get_segments()).tolist()) == [[[0, 1], [0, 0]], [[1, 0], [0, 1]]]
    assert ax.figure.axes[1].get_ylabel() == "height"


@pytest.mark.parametrize(
    ("x", "options", "limits", "colours"),
    [
        ([-1, 0, 4], {}, (-4, 4), "coolwarm"),
        ([1, 2, 4], {}, (1, 4), "viridis"),
        ([-1e-9, 2, 4], {}, (-1e-9, 4), "viridis"),
        ([2, 2, 2 + 1e-15], {}, (1, 3), "viridis"),
        ([1, 2, 4], {"limits": (-5, 5)}, (-5, 5), "coolwarm"),
        ([-1, 2, 4], {"limits": (-1, 5), "cmap": "magma"}, (-1, 5), "magma"),
    ],
)
def test_signed_data_is_centred_on_zero(x, options, limits, colours):
    [nodes] = artists(plot.signal(PATH, x, **options))
    assert nodes.get_clim() == pytest.approx(limits)
    assert nodes.get_cmap().name == colours


def test_three_coordinates_give_a_3d_plot_unless_the_axes_are_flat(karate):
    assert plot.signal(PATH, coords=np.eye(3)).name == "3d"
    [nodes] = artists(plot.signal(PATH, coords=np.eye(3), ax=plt.subplots()[1]))
    np.testing.assert_array_equal(nodes.get_offsets(), np.eye(3, 2))
    ax = plot.signal(karate, ax=plt.figure().add_subplot(projection="3d"))
    heights = gsp.plot.layout(karate, dim=3)[:, 2]
    assert ax.get_zlim() == pytest.approx((heights.min(), heights.max()))


@pytest.mark.slow
def test_points_with_many_dimensions_get_a_layout(rng):
    graph = gsp.Graph.from_points(rng.random((20, 5)), k=3)
    np.testing.assert_array_equal(artists(plot.signal(graph))[0].get_offsets(), plot.layout(graph))


@pytest.mark.parametrize("sharing", [{}, {"sharey": True}, {"sharex": True, "sharey": True}])
def test_the_whole_graph_is_in_view_and_to_scale(karate, sharing):
    figure, axes = plt.subplots(1, 3, **sharing)
    for ax in axes:
        plot.signal(karate, ax=ax)
    figure.canvas.draw()
    points = plot.layout(karate)
    pixels = ax.transData.transform(points)
    assert all(ax.bbox.contains(*pixel) for pixel in pixels)
    across, up = np.ptp(pixels, axis=0) / np.ptp(points, axis=0)
    assert across == pytest.approx(up, rel=0.01)


def test_users_text_stays_text():
    names = [r"$\nonsense{$", "<b>&", "_hidden"]
    graph = gsp.Graph(PATH.adjacency, nodes=names)
    _, (left, right) = plt.subplots(1, 2)
    plot.signal(graph, [1, 2, 3], ax=left, names=True, label=names[0])
    plot.classes(graph, names, ax=right)
    left.figure.savefig(io.BytesIO(), format="svg")  # mathematics would fail to parse here
    assert [text.get_text() for text in left.texts] == names
    assert [text.get_text() for text in right.get_legend().get_texts()] == sorted(names)


def test_classes_are_matched_by_id():
    ax = plot.classes(PATH, {"c": "x", "a": "y"})
    nodes, unknown = artists(ax)
    key = {
        t.get_text(): h for t, h in zip(ax.legend_.texts, ax.legend_.legend_handles, strict=True)
    }
    expected = to_rgba_array([key[name].get_color() for name in "yx"])
    np.testing.assert_array_equal(nodes.get_facecolors(), expected)
    np.testing.assert_array_equal(unknown.get_offsets(), PATH.coords[[1]])


def test_a_gradients_arrows_point_uphill():
    ax = plot.flow(PATH, gsp.gradient(PATH, [0, 5, 3], normalization="none"))
    [arrows] = artists(ax, Quiver)
    directions = np.column_stack([arrows.U, arrows.V])  # the weakest first
    np.testing.assert_allclose(directions, [[0, 1], np.array([-1, 1]) / np.sqrt(2)])
    assert ax.figure.axes[1].get_ylim() == (0, 5)


@pytest.mark.slow
def test_a_large_graph_says_how_many_edges_it_shows(rng):
    graph = gsp.Graph(np.ones((300, 300)) - np.eye(300), coords=rng.random((300, 2)))
    ax = plot.signal(graph)
    assert len(artists(ax, LineCollection)[0].get_segments()) == 30_000
    assert ax.texts[0].get_text() == "30,000 edges of 44,850 are drawn"


def test_a_gallery_shows_the_chosen_vectors(karate):
    spectrum = gsp.eigenpairs(karate)
    panels = plot.eigenvectors(karate, spectrum, indices=[1, -1]).child_axes
    for panel, vector in zip(panels, spectrum.vectors.T[[1, -1]], strict=True):
        np.testing.assert_allclose(artists(panel)[0].get_array(), vector / abs(vector).max())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.signal(PATH, np.ones((3, 2))), "2 channels.*Pass one column"),
        (lambda: plot.signal(PATH, [1, 2]), "one row per node"),
        (lambda: plot.signal(PATH, [1, 2, np.inf]), "node 'c'"),
        (lambda: plot.signal(PATH, [1, 2, 3], limits=(2, 1)), "low < high"),
        (lambda: plot.signal(PATH, coords=np.ones((3, 4))), "at most 3 columns"),
        (lambda: plot.signal(PATH, names=["z"]), "'z', which is not a node"),
        (lambda: plot.signal(PATH, names=0), "a list of node ids"),
        (lambda: plot.classes(PATH, np.eye(3)), "one class for each node"),
        (lambda: plot.classes(PATH, gsp.cheeger_cut(PATH)), "one class for each node"),
        (lambda: plot.signal(PATH.adjacency), "must be a gsp.Graph"),
        (lambda: plot.signal(PATH, ax=plt.subplots(2)[1]), "one Matplotlib Axes"),
        (lambda: plot.classes(gsp.Graph(np.eye(50)), range(50)), "use gsp.plot.signal"),
        (lambda: plot.flow(PATH, [1, 2]), "4 stored entries"),
        (lambda: plot.eigenvectors(PATH, gsp.eigenpairs(PATH), indices=[3]), "of the 3 vectors"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def node_colours(ax):
    return ax.collections[-1].get_facecolors()


@pytest.mark.slow
def test_an_xarray_of_classes_is_read_by_its_labels():
    xarray = pytest.importorskip("xarray")
    graph = gsp.Graph.from_edges([("a", "b"), ("b", "c")])
    shuffled = xarray.DataArray(["y", "x", "x"], coords={"node": ["c", "a", "b"]})
    expected = node_colours(plot.classes(graph, ["x", "x", "y"]))
    np.testing.assert_array_equal(node_colours(plot.classes(graph, shuffled)), expected)


def test_eigenvectors_follow_their_nodes_onto_a_graph_in_another_order():
    graph = gsp.Graph.from_edges([("a", "b"), ("b", "c"), ("c", "d")], [1, 2, 5])
    spectrum = gsp.eigenpairs(graph)
    order = [2, 0, 3, 1]
    shuffled = gsp.Graph(graph.adjacency[order][:, order], nodes=[graph.nodes[k] for k in order])
    [panel] = plot.eigenvectors(shuffled, spectrum, indices=[1]).child_axes
    vector = spectrum.vectors[order, 1]
    np.testing.assert_allclose(panel.collections[-1].get_array(), vector / abs(vector).max())
    with pytest.raises(ValueError, match="other nodes"):
        plot.eigenvectors(gsp.Graph(graph.adjacency, nodes=list("bcde")), spectrum)


def test_a_verification_follows_its_nodes_onto_a_graph_in_another_order():
    graph = gsp.Graph(gsp.graphs.path(4).adjacency, nodes=list("abcd"))
    check = gsp.verify_proposition1(graph, np.sqrt(graph.degrees) * [0, 0, 1, 9], p=1.5, mu=0.1)
    order = [2, 0, 3, 1]
    shuffled = graph.subgraph([graph.nodes[k] for k in order])
    before, after = (artists(plot.regimes(g, check))[0].get_facecolor() for g in (graph, shuffled))
    assert (before != after).any()
    np.testing.assert_array_equal(after, before[order])
    *_, panel = plot.smoothing(shuffled, check).child_axes
    np.testing.assert_allclose(artists(panel)[0].get_array(), check.neighbour_share[order])


def test_a_node_of_tiny_degree_is_drawn_like_any_other():
    edges = [(0, 1), (1, 2), (2, 0), (2, 3)]
    light = gsp.Graph.from_edges(edges, [1, 1, 1, 1e-300])
    np.testing.assert_array_equal(plot.layout(light), plot.layout(gsp.Graph.from_edges(edges)))
    widths = plot.signal(light).collections[0].get_linewidths()
    assert len(widths) == 4
    assert min(widths) > 0.25 * max(widths)


def test_oversized_requests_are_refused_before_a_figure_is_made(karate):
    spectrum = gsp.eigenpairs(karate)
    with pytest.raises(ValueError, match="At most 200 vectors"):
        plot.eigenvectors(karate, spectrum, indices=range(10**12))
    with pytest.raises(ValueError, match="bins must be at most"):
        plot.energy(spectrum, karate.degrees, bins=10**10)
    assert not plt.get_fignums()


def test_no_neighbour_is_painted_over_an_impulse():
    graph = gsp.Graph(
        gsp.graphs.path(50).adjacency, coords=np.c_[np.arange(50) // 25, np.zeros(50)]
    )
    ax = plot.signal(graph, graph.impulse(3), colorbar=False)
    ax.figure.canvas.draw()
    x, y = ax.transData.transform(graph.coords[3]).astype(int)
    red, green, blue, _ = np.asarray(ax.figure.canvas.buffer_rgba())[-y, x]
    assert min(red, green) > 200 > blue  # yellow, the top of the scale
