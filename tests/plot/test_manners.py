"""What every plot promises."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gsp
from gsp import plot
from tests.support import GRAPHS

PLOTS = {
    "signal": lambda g, x: (g, x),
    "bank": lambda g, x: (g, x, gsp.filters.meyer(2)),
    "smoothing": lambda g, x: (g, gsp.verify_proposition1(g, x, p=1.5, mu=1)),
    "classes": lambda g, x: (g, x > 0),
    "flow": lambda g, x: (g, gsp.gradient(g, x)),
    "eigenvectors": lambda g, x: (g, gsp.eigenpairs(g, 1)),
    "spectrogram": lambda g, x: (gsp.filters.windowed_fourier(g, x, gsp.filters.heat(1)),),
    "spectrum": lambda g, x: (gsp.eigenpairs(g),),
    "density": lambda g, x: (g,),
    "energy": lambda g, x: (g, x),
    "response": lambda g, x: (np.cos,),
    "p_eigenvalues": lambda g, x: (g, [gsp.p_eigenpairs(g, 1, p=3, which="largest")]),
    "regimes": lambda g, x: (g, gsp.filter_regimes(g, x, p=1.5, mu=1)),
    "node_responses": lambda g, x: (gsp.filter_regimes(g, x, p=3, mu=1),),
    "verification": lambda g, x: (gsp.verify_proposition1(g, x, p=1.5, mu=1),),
    "history": lambda g, x: ({"train_loss": x, "validation_accuracy": x},),
    "entropy": lambda g, x: (g, gsp.message_weights(g, x, p=1.5, mu=1)),
    "series": lambda g, x: (g, x, gsp.restore(g, x), g.nodes[0]),
    "joint_spectrum": lambda g, x: (g, np.outer(x, [1, 2, 0])),
}
AWKWARD = {
    "empty": gsp.Graph(np.zeros((0, 0))),
    "one node": gsp.Graph([[0]]),
    "loops and islands": GRAPHS["disconnected"],
}
NEED_A_NODE = (
    "eigenvectors",
    "density",
    "p_eigenvalues",
    "series",
    "joint_spectrum",
    "spectrogram",
)


def test_every_plot_is_listed():
    assert {*PLOTS, "layout", "explore"} == set(plot.__all__)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        pytest.param(name, kind, marks=() if kind == "loops and islands" else pytest.mark.slow)
        for name in PLOTS
        for kind in AWKWARD
        if kind != "empty" or name not in NEED_A_NODE
    ],
)
def test_it_draws_on_the_given_axes_and_nowhere_else(name, kind, monkeypatch):
    graph, settings = AWKWARD[kind], dict(plt.rcParams)
    (figure, ax), current = plt.subplots(figsize=(3, 3), dpi=30), plt.subplots()[1]
    monkeypatch.delattr(plt, "show")
    assert getattr(plot, name)(*PLOTS[name](graph, np.sin(range(graph.n_nodes))), ax=ax) is ax
    figure.canvas.draw()
    panels = ax.child_axes if name in ("eigenvectors", "bank", "smoothing") else [ax]
    assert all(panel.get_xlabel() and panel.get_ylabel() for panel in panels)
    assert (plt.gca(), current.has_data(), len(plt.get_fignums())) == (current, False, 2)
    assert {**plt.rcParams, "backend": None} == {**settings, "backend": None}
