"""Sliders for a filter or for message passing, beside pictures of what it does.

Matplotlib needs about half a second for a whole figure. So the axes, labels and edges are drawn
once, and a slider repaints only the curves and the nodes on a copy of that background.
"""

import io
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.image import imsave

from gsp._util.extras import require
from gsp._util.typing import Array, Signal
from gsp.calculus import safe_degrees
from gsp.filters import Bands, apply_filter, heat
from gsp.graphs import Graph, as_signal
from gsp.plot._canvas import Canvas
from gsp.plot._on_graph import one_channel
from gsp.plot._style import BLUE, GREY, ORANGE, chart, colour_bar, colour_scale, legend
from gsp.propagation import filter_regimes, message_passing

_MESSAGES = "message passing"
_STEPS = 10
_N_BANDS = 14  # with the signal, their probes fill one block of channels in the kernels
_PROBE_SIZE = 1e-9  # relative to the signal: too small to change the weights of message passing


def explore(graph: Graph, x: Signal, *, coords: Signal | None = None) -> Any:
    """Return a notebook widget with sliders for a filter, or for the p and μ of message passing.

    Four pictures follow the sliders: the response, the signal's energy by frequency without its
    mean, the filtered signal on the graph, and the regime of each node at this p.

    The low-pass filter is ``heat(1 / cutoff)``, the high-pass filter is 1 minus that, and the
    band-pass filter is 4 times their product. Message passing takes 10 steps on √degree · x, and so
    keeps a constant. Its response is measured, with the weights that it uses on this signal.

    Parameters
    ----------
    graph : Graph
    x : (n,) signal
    coords : (n, 2) signal, optional
        As for `signal`.

    Returns
    -------
    ipywidgets.VBox
        It needs the ``notebooks`` extra.

    Examples
    --------
    >>> sensors = gsp.graphs.sensor(100)
    >>> widget = gsp.plot.explore(sensors, sensors.coords[:, 0] > 0.5)
    """
    widgets = require("ipywidgets", "notebooks")
    x = one_channel(as_signal(graph, x), "x").astype(np.float64)
    if not x.size:
        raise ValueError("The graph has no nodes, so there is nothing to explore.")
    view = _View(graph, x, coords)
    kind = widgets.ToggleButtons(options=["low-pass", "band-pass", "high-pass", _MESSAGES])
    cutoff = widgets.FloatLogSlider(0.2, min=-2, max=0.3, step=0.02, description="cutoff λ")
    p = widgets.FloatSlider(1.5, min=1, max=3, step=0.05, description="p")
    mu = widgets.FloatLogSlider(0.1, min=-2, max=2, step=0.05, description="μ")
    image = widgets.Image(format="png", layout={"max_width": "100%", "width": "900px"})

    def update(change: Any = None) -> None:
        # A slider that the chosen kind does not use selects a kind that does, which redraws.
        moved = change and change["owner"]
        if moved is cutoff and kind.value == _MESSAGES:
            kind.value = "low-pass"
        elif (moved is p or moved is mu) and kind.value != _MESSAGES:
            kind.value = _MESSAGES
        else:
            image.value = view.picture(kind.value, cutoff.value, p.value, mu.value)

    for control in (kind, cutoff, p, mu):
        control.observe(update, "value")
    update()
    return widgets.VBox([kind, widgets.HBox([cutoff, p, mu]), image])


class _View:
    """The figure for one signal, with the artists that change."""

    def __init__(self, graph: Graph, x: Array, coords: Signal | None) -> None:
        self.graph, self.x = graph, x
        self.root = np.sqrt(safe_degrees(graph))
        self.bands = Bands.of(graph, "symmetric", _N_BANDS)
        self.probes = self.bands.split(np.random.default_rng(0).standard_normal((len(x), 4)))
        self.frequencies = self.bands.mean_frequencies(self.probes)
        self.unit = np.ptp(x) or 1.0
        energies = self._energies(x)
        self.total = energies.sum() or 1.0

        figure = Figure((9, 6), dpi=100, layout="constrained")
        self.canvas: Any = FigureCanvasAgg(figure)
        maps, (left, right) = figure.subplots(2, 2, height_ratios=[3, 2])
        self._prepare_maps(maps[0], maps[1], coords)
        self._prepare_charts(left, right, energies / self.total)
        self.moving = [self.nodes, self.regimes, self.counts, self.gain, self.energy, self.bar.ax]
        for artist in self.moving:
            artist.set_animated(True)
        self.canvas.draw()
        self.background = self.canvas.copy_from_bbox(figure.bbox)

    def _prepare_maps(self, on_graph: Any, on_regimes: Any, coords: Signal | None) -> None:
        for ax in (on_graph, on_regimes):
            canvas = Canvas(self.graph, coords, ax)
            canvas.draw_edges()
            canvas.draw_nodes(linewidths=0)
        self.nodes, self.regimes = on_graph.collections[-1], on_regimes.collections[-1]
        self.bar = colour_bar(on_graph, colour_scale(self.x, None, None), "")
        on_graph.set_title("The filtered signal", size="medium")
        self.counts = on_regimes.set_title("Regimes", size="medium")

    def _prepare_charts(self, response: Any, energy: Any, shares: Array) -> None:
        edges = self.bands.edges
        chart(response, "eigenvalue λ", "gain").set(xlim=edges[[0, -1]], ylim=(0, 1.1))
        [self.gain] = response.plot([], [], color=BLUE, linewidth=2)
        chart(energy, "eigenvalue λ", "share of energy")
        energy.set(xlim=edges[[0, -1]], ylim=(1e-5, 1.5), yscale="log")
        before = energy.stairs(shares, edges, fill=True, color=GREY, alpha=0.4)
        self.energy = energy.stairs(shares, edges, color=BLUE, linewidth=2)
        legend(energy, [(before, "input"), (self.energy, "filtered")], loc="upper right")

    def picture(self, kind: str, cutoff: float, p: float, mu: float) -> bytes:
        """The figure at these settings, as a PNG."""
        if kind == _MESSAGES:
            y, frequencies, gains = self._by_messages(p, mu)
        else:
            low = heat(1 / cutoff)
            g = {"low-pass": low, "high-pass": 1 - low, "band-pass": 4 * low * (1 - low)}[kind]
            frequencies = np.linspace(0, self.bands.edges[-1], 300)
            y, gains = apply_filter(self.graph, self.x, g), g(frequencies)
        self.gain.set(data=(frequencies, gains), marker="o" if kind == _MESSAGES else "")
        self.energy.set_data(self._energies(y) / self.total)
        # What keeps the mean is shown on the scale of the input, and the rest on its own.
        scale = colour_scale(self.x if kind in ("low-pass", _MESSAGES) else y, None, None)
        self.bar.update_normal(scale)
        self.nodes.set_facecolor(scale.to_rgba(y))

        low_pass = filter_regimes(self.graph, self.root * self.x, p=p, mu=mu).low_pass
        self.regimes.set_facecolor(to_rgba_array([ORANGE, BLUE])[low_pass.astype(int)])
        share = 100 * low_pass.mean()
        self.counts.set_text(f"Regimes at p = {p:g}: {share:.0f} % low-pass, in blue")

        self.canvas.restore_region(self.background)
        for artist in self.moving:
            self.canvas.figure.draw_artist(artist)
        file = io.BytesIO()
        imsave(file, self.canvas.buffer_rgba(), format="png", pil_kwargs={"compress_level": 1})
        return file.getvalue()

    def _by_messages(self, p: float, mu: float) -> tuple[Array, Array, Array]:
        """The result, and the frequencies and gains of probes that pass as extra channels."""
        probes = _PROBE_SIZE * self.unit * self.probes[:, :, 0].T
        signals = np.column_stack([self.root * self.x, probes])
        result = message_passing(self.graph, signals, p=p, mu=mu, steps=_STEPS)
        is_filled = ~np.isnan(self.frequencies)
        leaving, entering = (
            np.hypot.reduce(each[:, is_filled]) for each in (result[:, 1:], probes)
        )
        return result[:, 0] / self.root, self.frequencies[is_filled], leaving / entering

    def _energies(self, x: Array) -> Array:
        centred = (x - np.average(x, weights=self.root**2)) / self.unit
        return self.bands.energies((self.root * centred)[:, None])[:, 0].clip(0)
