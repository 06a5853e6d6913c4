"""The figures of an analysis."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gsp import plot
from gsp.analysis._analysis import REPORTED_PAIRS, Analysis
from gsp.graphs import Graph
from gsp.p_spectrum import PSpectrum
from gsp.spectral import Spectrum, spectral_density

_VECTORS_IN_A_ROW = 3


def draw(analysis: Analysis) -> dict[str, Figure]:
    """Each figure that there is something to show in, by name."""
    core, p_spectrum = analysis.core, analysis.p_spectrum
    figures = {
        "spectrum": _spectrum(analysis),
        "eigenvectors": _eigenvectors(core, analysis.spectrum, 2),
        "signal": _signal(analysis),
        "regimes": _regimes(analysis),
    }
    if p_spectrum is not None and len(p_spectrum.values) > 1:
        figures["p_eigenvectors"] = _eigenvectors(core, p_spectrum, p_spectrum.p)
    return figures


def _spectrum(analysis: Analysis) -> Figure:
    figure, (left, right) = _side_by_side()
    plot.spectrum(analysis.spectrum, ax=left)
    plot.density(spectral_density(analysis.core), ax=right)
    return figure


def _eigenvectors(graph: Graph, pairs: Spectrum | PSpectrum, p: float) -> Figure:
    shown = range(1, min(len(pairs.values), REPORTED_PAIRS))
    columns = min(len(shown), _VECTORS_IN_A_ROW)
    rows = math.ceil(len(shown) / _VECTORS_IN_A_ROW)
    figure = Figure((3.4 * columns + 1, 3.2 * rows), layout="constrained")
    figure.suptitle(f"Eigenvectors at p = {p:g}")
    plot.eigenvectors(graph, pairs, ax=figure.add_subplot(), indices=shown)
    return figure


def _signal(analysis: Analysis) -> Figure:
    """The first channel that is not constant, and the energy of all by frequency."""
    graph, values = analysis.signal_graph, analysis.signal.to_numpy()
    figure, (left, right) = _side_by_side(graph)
    channel = int(np.argmax(np.ptp(values, axis=0) > 0))
    plot.signal(graph, values[:, channel], ax=left, label=analysis.signal.columns[channel])
    plot.energy(graph, values, ax=right)
    return figure


def _regimes(analysis: Analysis) -> Figure:
    figure, (left, right) = _side_by_side(analysis.signal_graph)
    plot.regimes(analysis.signal_graph, analysis.verification, ax=left)
    plot.verification(analysis.verification, ax=right)
    return figure


def _side_by_side(graph: Graph | None = None) -> tuple[Figure, list[Any]]:
    """Two axes. The first is 3-D if the graph that it will show is."""
    is_solid = graph is not None and graph.coords is not None and graph.coords.shape[1] == 3
    figure = Figure((11.2, 4.6), layout="constrained")
    first = figure.add_subplot(1, 2, 1, projection="3d" if is_solid else None)
    return figure, [first, figure.add_subplot(1, 2, 2)]
