"""One graph's spectrum, p-eigenvectors and filter regimes: the work behind ``gsp analyze``."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gsp._checks import check_count, check_number, check_p
from gsp._files import replacing
from gsp._typing import Array
from gsp.datasets import NodeDataset
from gsp.graphs import Graph, component_labels, neighbour_counts, node_index
from gsp.io import write_table
from gsp.nonlinear import (
    PSpectrum,
    Verification,
    inpaint,
    p_eigenpairs,
    p_eigenvalue_bound,
    verify_proposition1,
)
from gsp.spectral import Spectrum, eigenpairs

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = ("spectrum.png", "eigenvectors.png", "p_eigenvectors.png", "signal.png", "regimes.png")
_FILES = ("summary.txt", "summary.json", "nodes.csv", *_FIGURES)

_FULL_SPECTRUM_NODES = 3000
_REPORTED_PAIRS = 7  # the null pair, and the six that a figure shows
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


@contextmanager
def taking_notes() -> Iterator[list[str]]:
    """Collect warnings in place of showing them, so that they are kept with the results."""
    notes: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, *_, **__: notes.append(str(message))
        yield notes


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
    p, mu = check_p(p), check_number("mu", mu, above=0)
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
    spectrum = eigenpairs(core, None if core.n_nodes <= _FULL_SPECTRUM_NODES else _REPORTED_PAIRS)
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
    k = next((k for edges, k in _DEFAULT_P_PAIRS.items() if core.n_edges <= edges), 0)
    if not k:
        _note(f"p-eigenpairs are slow on {core.n_edges:,} edges, and were skipped. Try -k 2.")
    return min(k, 2) if p == 1 else k


def _completed(graph: Graph, signal: pd.DataFrame) -> Probe:
    """Fill the gaps by harmonic interpolation, in the components that allow it."""
    if (empty := signal.isna().all()).all():
        raise ValueError("The signal has no value for any node.")
    if empty.any():
        _note(f"Channels without any value were left out: {empty.sum():,}.")
    signal, labels = signal.loc[:, ~empty.to_numpy()], component_labels(graph)
    usable = signal.notna().groupby(labels).any().all(axis=1).to_numpy()[labels]
    if not usable.any():
        raise ValueError("No component has a value in every channel. Choose some with --columns.")
    if not usable.all():
        _note(f"Nodes left out of Proposition 1, as no value reaches them: {(~usable).sum():,}.")
    part = _part(graph, usable)
    values = signal.to_numpy(np.float64)[node_index(graph).rows(part.nodes, "nodes")]
    if (gaps := np.isnan(values)).any():
        _note(f"Gaps in the signal, filled by harmonic interpolation: {gaps.sum():,}.")
        values = inpaint(part, values, p=2).signal
    n = values.shape[1]
    return Probe(f"{n:,} channel{'s' * (n > 1)}", part, values, list(map(str, signal.columns)))


def summarise(analysis: Analysis, name: str, notes: Iterable[str]) -> dict[str, Any]:
    """The headline figures, in the types of JSON."""
    graph, spectrum, p_spectrum = analysis.graph, analysis.spectrum, analysis.p_spectrum
    check, regimes = analysis.verification, analysis.verification.regimes
    return {
        "name": name,
        "n_nodes": graph.n_nodes,
        "n_edges": graph.n_edges,
        "n_self_loops": int(np.count_nonzero(graph.adjacency.diagonal())),
        "n_components": int(component_labels(graph).max()) + 1,
        "largest_component": analysis.core.n_nodes,
        "weighted": bool((graph.adjacency.data != 1).any()),
        "p": regimes.p,
        "mu": regimes.mu,
        "eigenvalues": spectrum.values[:_REPORTED_PAIRS].tolist(),
        "residuals": spectrum.residuals[:_REPORTED_PAIRS].tolist(),
        "p_eigenvalues": [] if p_spectrum is None else p_spectrum.values.tolist(),
        "p_residuals": [] if p_spectrum is None else p_spectrum.residuals.tolist(),
        "p_eigenvalue_bound": float(p_eigenvalue_bound(analysis.core, p=regimes.p)),
        "proposition1": {
            "signal": analysis.probe.title,
            "n_nodes": analysis.probe.graph.n_nodes,
            "holds": bool(check.holds),
            "predicted_low_pass": int(check.predicted.sum()),
            "measured_low_pass": int(check.measured.sum()),
            "violations": int(check.violations.sum()),
            "misfit": check.misfit,
        },
        "notes": list(dict.fromkeys(notes)),
    }


def as_text(summary: dict[str, Any], verification: Verification) -> str:
    """The summary, for people."""

    def pairs(values: list[float], residuals: list[float]) -> str:
        listed = ", ".join(f"{value:.6g}" for value in values)
        return f"{listed} (largest residual {max(residuals):.0e})" if values else "not computed"

    rows = {
        "nodes": f"{summary['n_nodes']:,}",
        "edges": f"{summary['n_edges']:,}{', weighted' * summary['weighted']}",
        "self-loops": f"{summary['n_self_loops']:,}",
        "components": f"{summary['n_components']:,}",
        "eigenvalues": pairs(summary["eigenvalues"], summary["residuals"]),
        f"at p = {summary['p']:g}": pairs(summary["p_eigenvalues"], summary["p_residuals"]),
        "  all at most": f"{summary['p_eigenvalue_bound']:.6g}",
        "signal": summary["proposition1"]["signal"],
    }
    table = "\n".join([summary["name"], *(f"  {key:15}{value}" for key, value in rows.items())])
    notes = "\n".join(f"Note: {note}" for note in summary["notes"])
    return f"{table}\n\n{verification}\n\n{notes}".rstrip()


def node_table(analysis: Analysis) -> pd.DataFrame:
    """A row for each node, blank where a result does not cover it."""
    graph, core, check = analysis.graph, analysis.core, analysis.verification
    table = graph.label(graph.degrees).to_frame("degree").assign(component=component_labels(graph))
    for name, pairs in [("eigenvector", analysis.spectrum), ("p_eigenvector", analysis.p_spectrum)]:
        if pairs is not None:
            vectors = pairs.vectors[:, :_REPORTED_PAIRS] if name == "eigenvector" else pairs.vectors
            table = table.join(core.label(vectors).iloc[:, 1:].add_prefix(f"{name}_"))
    regime = np.array(["low-high-pass", "low-pass"])
    columns = {
        "gradient_norm": check.regimes.gradient_norm,
        "predicted_cutoff": check.predicted_cutoff,
        "measured_cutoff": check.measured_cutoff,
        "predicted_regime": regime[check.predicted.astype(int)],
        "measured_regime": regime[check.measured.astype(int)],
    }
    return table.assign(**{name: analysis.probe.graph.label(x) for name, x in columns.items()})


def check_folder(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse a folder that is a file, or where results would replace an input."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--out must be a folder, but {folder} is a file.")
    for path in inputs:
        if any((folder / name).exists() and path.samefile(folder / name) for name in _FILES):
            raise ValueError(f"The results would overwrite {path}. Choose another --out.")


def save(analysis: Analysis, summary: dict[str, Any], folder: Path, *, figures: bool) -> None:
    """Write the results. An earlier run's figures go, lest they pass for this one's."""
    for name in _FIGURES:
        (folder / name).unlink(missing_ok=True)
    write_table(node_table(analysis), folder / "nodes.csv")
    for name, text in [
        ("summary.txt", as_text(summary, analysis.verification)),
        ("summary.json", json.dumps(summary, indent=2)),
    ]:
        with replacing(folder / name) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
    if figures:
        from gsp.experiments._analysis_figures import save_figures  # imports Matplotlib

        save_figures(analysis, folder)
