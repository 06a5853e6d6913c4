import io

import numpy as np
import pytest
from matplotlib.image import imread

import gsp
from tests.support import GRAPHS

pytestmark = pytest.mark.slow


def parts(widget):
    kind, sliders, image = widget.children
    return kind, *sliders.children, lambda: imread(io.BytesIO(image.value))


def test_the_pictures_follow_each_control_and_come_back():
    graph = gsp.graphs.sensor(200)
    x = 280 + (graph.coords[:, 0] > 0.5) + np.random.default_rng(0).normal(0, 0.1, 200)
    kind, cutoff, p, mu, picture = parts(gsp.plot.explore(graph, x))
    first = picture()
    seen = [first]
    for control, value, expected_kind in [
        (cutoff, 1, "low-pass"),
        (kind, "high-pass", "high-pass"),
        (kind, "band-pass", "band-pass"),
        (p, 1.1, "message passing"),
        (mu, 10, "message passing"),
    ]:
        control.value = value
        assert kind.value == expected_kind
        assert all((picture() != earlier).any() for earlier in seen)
        seen.append(picture())
    p.value, mu.value, cutoff.value = 1.5, 0.1, 0.2
    np.testing.assert_array_equal(picture(), first)


@pytest.mark.parametrize("graph", [gsp.Graph([[0]]), GRAPHS["disconnected"]])
def test_a_constant_stays_as_it_is_under_every_low_pass(graph):
    kind, _, _, _, picture = parts(gsp.plot.explore(graph, np.full(graph.n_nodes, 20.0)))
    on_graph = picture()[:300, :450]
    kind.value = "message passing"
    np.testing.assert_allclose(picture()[:300, :450], on_graph, atol=0.02)
