"""The figures of an analysis."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gsp import plot
from gsp.cli._analyze._analysis import REPORTED_PAIRS, Analysis
from gsp.graphs import Graph
from gsp.p_spectrum import PSpectrum
from gsp.spectral import Spectrum, spectral_density

_VECTORS_IN_A_ROW = 3


def draw(analysis: Analysis) -> Iterator[tuple[str, Figure]]:
    """Each figure that there is something to show in, with the name of its file."""
    yield "spectrum.png", _spectrum(analysis)
    yield "eigenvectors.png", _eigenvectors(analysis.core, analysis.spectrum, 2)
    if analysis.p_spectrum is not None and len(analysis.p_spectrum.values) > 1:
        p = analysis.verification.regimes.p
        yield "p_eigenvectors.png", _eigenvectors(analysis.core, analysis.p_spectrum, p)
    yield "signal.png", _signal(analysis)
    yield "regimes.png", _regimes(analysis)


def _spectrum(analysis: Analysis) -> Figure:
    figure, (left, right) = _side_by_side(2)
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
    probe = analysis.probe
    # The energy needs the whole spectrum of the graph that the signal lives on.
    has_spectrum = (
        probe.graph is analysis.core and len(analysis.spectrum.values) == probe.graph.n_nodes
    )
    figure, axes = _side_by_side(2 if has_spectrum else 1, probe.graph)
    channel = int(np.argmax(np.ptp(probe.values, axis=0) > 0))
    plot.signal(probe.graph, probe.values[:, channel], ax=axes[0], label=probe.channels[channel])
    if has_spectrum:
        plot.energy(analysis.spectrum, probe.values, ax=axes[1])
    return figure


def _regimes(analysis: Analysis) -> Figure:
    figure, (left, right) = _side_by_side(2, analysis.probe.graph)
    plot.regimes(analysis.probe.graph, analysis.verification, ax=left)
    plot.verification(analysis.verification, ax=right)
    return figure


def _side_by_side(n: int, graph: Graph | None = None) -> tuple[Figure, list[Any]]:
    """A row of axes. The first is 3-D if the graph that it will show is."""
    is_solid = graph is not None and graph.coords is not None and graph.coords.shape[1] == 3
    figure = Figure((5.6 * n, 4.6), layout="constrained")
    first = figure.add_subplot(1, n, 1, projection="3d" if is_solid else None)
    return figure, [first, *(figure.add_subplot(1, n, place) for place in range(2, n + 1))]
