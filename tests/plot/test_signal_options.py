from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LogNorm, to_rgba

import gsp
from gsp import plot
from tests.plot.test_on_graph import PATH, artists

SQUARE = gsp.Operator.from_mesh([[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 1, 2], [0, 2, 3]])
TETRAHEDRON = gsp.Operator.from_mesh(np.eye(4, 3), list(combinations(range(4), 3)))


def test_edges_can_be_hidden():
    assert not artists(plot.signal(PATH, [1, 2, 3], edges=False), LineCollection)


@pytest.mark.parametrize("chosen", [["c", "a"], [True, False, True]])
def test_chosen_nodes_get_a_ring(chosen):
    nodes, rings = artists(plot.signal(PATH, [1, 2, 3], highlight=chosen))
    assert sorted(rings.get_offsets().tolist()) == sorted(PATH.coords[[0, 2]].tolist())
    assert rings.get_sizes().min() > nodes.get_sizes().max()


def test_areas_are_in_proportion_to_a_value_and_matched_by_id():
    ax = plot.signal(PATH, [1, 2, 3], size_by={"c": 4, "a": 1, "b": 2}, node_size=100)
    assert artists(ax)[0].get_sizes().tolist() == [25, 50, 100]


def test_a_log_scale_keeps_zeros_at_its_lower_end():
    [nodes] = artists(plot.signal(PATH, [0, 1e-3, 10], log=True))
    assert isinstance(nodes.norm, LogNorm)
    assert nodes.norm(nodes.get_array()).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"x": [-1, 1, 2], "log": True}, ValueError, "must not be negative"),
        ({"x": [0, 0, 0], "log": True}, ValueError, "needs a positive value"),
        ({"x": [1, 2, 3], "log": True, "limits": (0, 1)}, ValueError, "limits must be positive"),
        ({"size_by": [1, -1, 1]}, ValueError, "size_by must not be negative"),
        ({"node_size": [1, 2, 3]}, TypeError, "use size_by"),
        ({"highlight": ["z"]}, ValueError, "highlight names 'z'"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_drawn(options, error, message):
    with pytest.raises(error, match=message):
        plot.signal(PATH, **options)
    assert not plt.get_fignums()


@pytest.mark.parametrize(("low", "limits"), [(-2, (-2, 25)), (-20, (-25, 25))])
def test_a_few_negative_values_do_not_centre_the_scale(low, limits):
    [nodes] = artists(plot.signal(gsp.graphs.path(50), np.linspace(low, 25, 50)))
    assert nodes.get_clim() == limits


def test_names_neither_overlap_nor_leave_a_small_panel():
    graph = gsp.datasets.load("les_miserables").graph
    figure = plt.figure(figsize=(7, 2.4), layout="constrained")
    ax = figure.subplots(1, 3)[2]
    plot.signal(graph, graph.degrees, ax=ax, names=True)
    figure.canvas.draw()
    boxes = [text.get_window_extent().shrunk(0.95, 0.8) for text in ax.texts if text.get_visible()]
    assert len(boxes) > 8
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def test_three_charts_fit_in_seven_inches(karate):
    check = gsp.verify_proposition1(karate, 0.1 * np.sin(np.arange(34)), p=1.5, mu=0.1)
    figure, panels = plt.subplots(1, 3, figsize=(7, 2.4), layout="constrained")
    plot.energy(gsp.eigenpairs(karate), karate.degrees, ax=panels[0])
    plot.verification(check, ax=panels[1])
    plot.node_responses(check.regimes, ax=panels[2])
    figure.canvas.draw()
    for ax in panels:
        assert ax.bbox.width > 1.3 * figure.dpi
        for box in (label.get_window_extent() for label in (ax.xaxis.label, ax.yaxis.label)):
            assert figure.bbox.contains(*box.min)
            assert figure.bbox.contains(*box.max)


def test_a_face_has_the_colour_of_the_mean_of_its_corners():
    [faces] = plot.signal(SQUARE, [0, 3, 6, 6]).collections
    np.testing.assert_allclose(faces.get_facecolor(), plt.get_cmap("viridis")([3 / 6, 4 / 6]))
    [faces] = plot.signal(SQUARE, [0, np.nan, 6, 6]).collections
    assert tuple(faces.get_facecolor()[0]) == to_rgba("#dde2e8")


def test_a_solid_is_drawn_in_3d_or_from_above():
    for ax in (None, plt.subplot()):
        ax = plot.signal(TETRAHEDRON, [1, 2, 3, 4], ax=ax, highlight=[0], names=True)
        ax.figure.canvas.draw()
        [faces] = artists(ax, PolyCollection)
        assert len(faces.get_paths()) == 4


def test_the_other_plots_take_an_operator():
    signed = gsp.Operator.from_signed([[0, 1, -1], [1, 0, -2], [-1, -2, 0]])
    friends, foes = artists(plot.classes(signed, ["a", "a", "b"]), LineCollection)
    assert (len(friends.get_segments()), len(foes.get_segments())) == (1, 2)
    assert len(plot.eigenvectors(SQUARE, gsp.eigenpairs(SQUARE)).child_axes) == 4
    assert plot.density(SQUARE).lines


def test_a_spectrogram_is_brightest_at_each_halfs_frequency():
    path, steps = gsp.graphs.path(60), np.arange(60) + 0.5
    x = np.cos(np.pi * steps * np.where(steps < 30, 12, 40) / 60)
    found = gsp.filters.windowed_fourier(path, x, gsp.filters.heat(20), normalization="none")
    [cells] = plot.spectrogram(found, order=-steps).collections
    edges = cells.get_coordinates()[:, 0, 1]
    for column, index in [(14, 40), (44, 12)]:
        band = cells.get_array()[:, column].argmax()
        assert edges[band] <= 2 - 2 * np.cos(np.pi * index / 60) <= edges[band + 1]
