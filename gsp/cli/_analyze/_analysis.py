"""One graph's spectrum, p-eigenvectors and filter regimes."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gsp._util.checks import check_count, check_number, check_p
from gsp._util.typing import Array
from gsp.datasets import NodeDataset
from gsp.graphs import Graph, component_labels, counted, neighbour_counts, node_index
from gsp.p_spectrum import PSpectrum, p_eigenpairs
from gsp.propagation import Verification, verify_proposition1
from gsp.regularization import inpaint
from gsp.spectral import Spectrum, eigenpairs

REPORTED_PAIRS = 7  # the null pair, and the six that a figure shows

# What keeps the defaults quick on a large graph.
_FULL_SPECTRUM_NODES = 3000
_DEFAULT_P_PAIRS = {2000: 4, 50_000: 2}  # up to so many edges, so many pairs
_MOST_FEATURE_WORK = 5e7  # edges times channels


@dataclass(frozen=True, eq=False)
class Probe:
    """The signal that Proposition 1 is tried on, over the part of the graph where it is known."""

    title: str
    graph: Graph
    values: Array
    channels: list[str]


@dataclass(frozen=True, eq=False)
class Analysis:
    """The results. Both spectra are those of `core`, the largest component."""

    graph: Graph
    core: Graph
    spectrum: Spectrum
    p_spectrum: PSpectrum | None
    probe: Probe
    verification: Verification


def features_of(dataset: NodeDataset) -> pd.DataFrame | None:
    """A data set's features as its signal, unless they are too many."""
    if not dataset.n_features:
        return None
    if dataset.graph.n_edges * dataset.n_features > _MOST_FEATURE_WORK:
        _note(f"The {dataset.n_features:,} features are too many to use as the signal.")
        return None
    return dataset.graph.label(dataset.graph.signal(dataset.features))


def analyze(
    graph: Graph, signal: pd.DataFrame | None, *, p: float, mu: float, k: int | None = None
) -> Analysis:
    """Analyse a graph. `k` counts the p-eigenpairs, and by default falls as the graph grows."""
    p = check_p(p)
    mu = check_number("mu", mu, above=0)
    if not neighbour_counts(graph).any():
        raise ValueError("The graph has no edge between two nodes, so there is nothing to analyse.")
    core = _part(graph, component_labels(graph) == 0)
    if core is not graph:
        _note(
            "The graph is disconnected. The spectra are those of its largest component "
            f"({core.n_nodes:,} of {graph.n_nodes:,} nodes)."
        )
    k = _default_k(core, p) if k is None else check_count("k", k)
    probe = None if signal is None else _completed(graph, signal)

    p_spectrum = p_eigenpairs(core, min(k, core.n_nodes), p=p) if k else None
    spectrum = eigenpairs(core, None if core.n_nodes <= _FULL_SPECTRUM_NODES else REPORTED_PAIRS)
    if probe is None:
        fiedler = spectrum.vectors[:, 1:2] / abs(spectrum.vectors[:, 1]).max()
        probe = Probe("eigenvector 1, scaled to a peak of 1", core, fiedler, ["eigenvector 1"])
    verification = verify_proposition1(probe.graph, probe.values, p=p, mu=mu)
    return Analysis(graph, core, spectrum, p_spectrum, probe, verification)


def _note(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def _part(graph: Graph, mask: Array) -> Graph:
    """The graph itself if the mask is full, so that its figures share one layout."""
    return graph if mask.all() else graph.subgraph(mask)


def _default_k(core: Graph, p: float) -> int:
    for most_edges, k in _DEFAULT_P_PAIRS.items():
        if core.n_edges <= most_edges:
            return min(k, 2) if p == 1 else k
    _note(f"p-eigenpairs are slow on {core.n_edges:,} edges, and were skipped. Try -k 2.")
    return 0


def _completed(graph: Graph, signal: pd.DataFrame) -> Probe:
    """Fill the gaps by harmonic interpolation, in the components that allow it."""
    signal = _without_empty_channels(signal)
    part = _part(graph, _reached_by(signal, graph))
    values = signal.to_numpy(np.float64)[node_index(graph).rows(part.nodes, "nodes")]
    n_gaps = np.count_nonzero(np.isnan(values))
    if n_gaps:
        _note(f"Gaps in the signal, filled by harmonic interpolation: {n_gaps:,}.")
        values = inpaint(part, values, p=2).signal
    channels = [str(name) for name in signal.columns]
    return Probe(counted(len(channels), "channel"), part, values, channels)


def _without_empty_channels(signal: pd.DataFrame) -> pd.DataFrame:
    empty = signal.isna().all().to_numpy()
    if empty.all():
        raise ValueError("The signal has no value for any node.")
    if empty.any():
        _note(f"Channels without any value were left out: {empty.sum():,}.")
    return signal.loc[:, ~empty]


def _reached_by(signal: pd.DataFrame, graph: Graph) -> Array:
    """The mask of the nodes whose component has a value in every channel."""
    components = component_labels(graph)
    has_every_channel = signal.notna().groupby(components).any().all(axis=1).to_numpy()
    reached = has_every_channel[components]
    if not reached.any():
        raise ValueError("No component has a value in every channel. Choose some with --columns.")
    if not reached.all():
        _note(f"Nodes left out of Proposition 1, as no value reaches them: {(~reached).sum():,}.")
    return reached
