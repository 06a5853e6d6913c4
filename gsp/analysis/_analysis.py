"""One graph's spectrum, p-eigenvectors and filter regimes, and their report."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gsp._util.checks import check_count, check_number, check_p
from gsp._util.typing import Array, Signal
from gsp.analysis._folder import check_results_folder, write_results
from gsp.datasets import NodeDataset
from gsp.graphs import (
    Graph,
    check_graph,
    component_labels,
    counted,
    neighbour_counts,
    node_index,
    signal_on,
)
from gsp.io import write_table
from gsp.p_spectrum import PSpectrum, p_eigenpairs, p_eigenvalue_bound
from gsp.propagation import Verification, verify_proposition1
from gsp.regularization import inpaint
from gsp.spectral import Spectrum, eigenpairs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORTED_PAIRS = 7  # the null pair, and the six that a figure shows

# Limits that keep the defaults quick on a large graph.
_FULL_SPECTRUM_NODES = 3000
_FOUR_P_PAIRS_EDGES = 2000
_MOST_FEATURE_WORK = 5e7  # edges times channels


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The result of `analyze`. Print it for a report.

    Attributes
    ----------
    name : str
    graph : Graph
    core : Graph
        The largest component, to which both spectra belong.
    spectrum : Spectrum
        All pairs, or beyond 3,000 nodes the lowest seven.
    p_spectrum : PSpectrum or None
    signal_graph : Graph
        The components in which the signal is known.
    signal : DataFrame
        On `signal_graph`, with its gaps filled.
    verification : Verification
        Proposition 1, checked on that signal.
    notes : tuple of str
        What was left out or filled in.
    """

    name: str
    graph: Graph
    core: Graph
    spectrum: Spectrum
    p_spectrum: PSpectrum | None
    signal_graph: Graph
    signal: pd.DataFrame
    verification: Verification
    notes: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        """Return the headline figures, in the types of JSON."""
        graph, p_spectrum, check = self.graph, self.p_spectrum, self.verification
        channels = self.signal.columns
        return {
            "name": self.name,
            "n_nodes": graph.n_nodes,
            "n_edges": graph.n_edges,
            "n_self_loops": int(np.count_nonzero(graph.adjacency.diagonal())),
            "n_components": int(component_labels(graph).max()) + 1,
            "largest_component": self.core.n_nodes,
            "weighted": bool((graph.adjacency.data != 1).any()),
            "p": check.regimes.p,
            "mu": check.regimes.mu,
            "eigenvalues": self.spectrum.values[:REPORTED_PAIRS].tolist(),
            "residuals": self.spectrum.residuals[:REPORTED_PAIRS].tolist(),
            "p_eigenvalues": [] if p_spectrum is None else p_spectrum.values.tolist(),
            "p_residuals": [] if p_spectrum is None else p_spectrum.residuals.tolist(),
            "p_eigenvalue_bound": float(p_eigenvalue_bound(self.core, p=check.regimes.p)),
            "proposition1": {
                "signal": channels[0] if len(channels) == 1 else counted(len(channels), "channel"),
                "n_nodes": self.signal_graph.n_nodes,
                "holds": bool(check.holds),
                "predicted_low_pass": int(check.predicted.sum()),
                "measured_low_pass": int(check.measured.sum()),
                "violations": int(check.violations.sum()),
                "misfit": check.misfit,
            },
            "notes": list(self.notes),
        }

    def node_table(self) -> pd.DataFrame:
        """Return a row for each node, blank where a result does not cover it."""
        graph, check = self.graph, self.verification
        table = graph.label(graph.degrees).to_frame("degree")
        table["component"] = component_labels(graph)

        vectors = {"eigenvector_": self.spectrum.vectors[:, :REPORTED_PAIRS]}
        if self.p_spectrum is not None:
            vectors["p_eigenvector_"] = self.p_spectrum.vectors
        for prefix, columns in vectors.items():
            # The null vector says nothing that the degrees do not.
            table = table.join(self.core.label(columns).iloc[:, 1:].add_prefix(prefix))

        regimes = {
            "gradient_norm": check.regimes.gradient_norm,
            "predicted_cutoff": check.predicted_cutoff,
            "measured_cutoff": check.measured_cutoff,
            "predicted_regime": np.where(check.predicted, "low-pass", "low-high-pass"),
            "measured_regime": np.where(check.measured, "low-pass", "low-high-pass"),
        }
        return table.assign(**{name: self.signal_graph.label(x) for name, x in regimes.items()})

    def figures(self) -> "dict[str, Figure]":
        """Return each figure that there is something to show in, by name."""
        from gsp.analysis._figures import draw  # imports Matplotlib

        return draw(self)

    def save(
        self, folder: str | os.PathLike[str], *, figures: bool = True, source: Path | None = None
    ) -> dict[str, Any]:
        """Write summary.txt, summary.json, nodes.csv and the figures into a folder.

        Only the unchanged results of an earlier analysis of the same graph are replaced. Any other
        file in the way is a ``FileExistsError``, and then nothing is written.

        Parameters
        ----------
        folder : path
        figures : bool
        source : Path, optional
            The graph's file, which identifies the graph to later runs. By default `name` does.

        Returns
        -------
        dict
            What summary.json holds.
        """
        check_results_folder(Path(folder), source or self.name, figures=figures)
        with TemporaryDirectory() as scratch:
            table = Path(scratch, "nodes.csv")
            write_table(self.node_table(), table)
            files = {"nodes.csv": table.read_bytes(), "summary.txt": f"{self}\n".encode()}
        for name, figure in (self.figures() if figures else {}).items():
            image = io.BytesIO()
            figure.savefig(image, format="png", dpi=130)
            files[f"{name}.png"] = image.getvalue()
        return write_results(Path(folder), source or self.name, self.summary(), files)

    def __repr__(self) -> str:
        return f"Analysis({self.name}: {self.graph}, at p = {self.verification.regimes.p:g})"

    def __str__(self) -> str:
        summary = self.summary()
        rows = {
            "nodes": f"{summary['n_nodes']:,}",
            "edges": f"{summary['n_edges']:,}{', weighted' if summary['weighted'] else ''}",
            "self-loops": f"{summary['n_self_loops']:,}",
            "components": f"{summary['n_components']:,}",
            "eigenvalues": _listed(summary["eigenvalues"], summary["residuals"]),
            f"at p = {summary['p']:g}": _listed(summary["p_eigenvalues"], summary["p_residuals"]),
            "  all at most": f"{summary['p_eigenvalue_bound']:.6g}",
            "signal": summary["proposition1"]["signal"],
        }
        table = "\n".join([self.name, *(f"  {key:15}{value}" for key, value in rows.items())])
        notes = "\n".join(f"Note: {note}" for note in self.notes)
        return f"{table}\n\n{self.verification}\n\n{notes}".rstrip()


def analyze(
    graph: Graph | NodeDataset,
    signal: Signal | None = None,
    *,
    p: float = 1.5,
    mu: float = 0.1,
    k: int | None = None,
    name: str = "graph",
) -> Analysis:
    """Find a graph's spectrum, its p-eigenvectors, and the filter regime of each node.

    Parameters
    ----------
    graph : Graph or NodeDataset
    signal : (n,) or (n, channels) signal, optional
        Gaps (NaN) are filled by harmonic interpolation. By default a data set's features, or else
        the first eigenvector after the null vector, scaled to a peak of 1.
    p, mu : float
        As for `gsp.message_passing`.
    k : int, optional
        How many p-eigenpairs to find. By default 4, or 2 at p = 1 and beyond 2,000 edges.
    name : str
        The title of the report.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> found = gsp.analysis.analyze(gsp.graphs.path(4), [0, 1, np.nan, 3], k=0)
    >>> found.signal.to_numpy().ravel(), found.verification.holds
    (array([0., 1., 2., 3.]), True)
    """
    p = check_p(p)
    mu = check_number("mu", mu, above=0)
    notes: list[str] = []
    if isinstance(graph, NodeDataset):
        signal = _features_of(graph, notes) if signal is None else signal
        graph = graph.graph
    if not neighbour_counts(check_graph(graph)).any():
        raise ValueError("The graph has no edge between two nodes, so there is nothing to analyse.")
    core = _part(graph, component_labels(graph) == 0)
    if core is not graph:
        notes.append(
            "The graph is disconnected. The spectra are those of its largest component "
            f"({core.n_nodes:,} of {graph.n_nodes:,} nodes)."
        )
    if k is None:
        k = 4 if core.n_edges <= _FOUR_P_PAIRS_EDGES and p > 1 else 2
    k = min(check_count("k", k), core.n_nodes)
    completed = None if signal is None else _completed(graph, signal, notes)

    p_spectrum = p_eigenpairs(core, k, p=p) if k else None
    spectrum = eigenpairs(core, None if core.n_nodes <= _FULL_SPECTRUM_NODES else REPORTED_PAIRS)
    fiedler = spectrum.vectors[:, 1] / abs(spectrum.vectors[:, 1]).max()
    part, table = completed or (core, core.label(fiedler).to_frame("eigenvector 1"))
    check = verify_proposition1(part, table.to_numpy(), p=p, mu=mu)
    return Analysis(name, graph, core, spectrum, p_spectrum, part, table, check, tuple(notes))


def _features_of(dataset: NodeDataset, notes: list[str]) -> Signal | None:
    if dataset.graph.n_edges * dataset.n_features > _MOST_FEATURE_WORK:
        notes.append(f"The {dataset.n_features:,} features are too many to use as the signal.")
        return None
    return dataset.features if dataset.n_features else None


def _part(graph: Graph, mask: Array) -> Graph:
    """The graph itself if the mask is full, so that its figures share one layout."""
    return graph if mask.all() else graph.subgraph(mask)


def _completed(graph: Graph, signal: Signal, notes: list[str]) -> tuple[Graph, pd.DataFrame]:
    """The components that have a value in every channel, and the signal on them without gaps."""
    values = np.column_stack([signal_on(graph, signal, "signal", allow_nan=True)])
    table = pd.DataFrame(values, columns=getattr(signal, "columns", None), dtype=np.float64)
    table = table.rename(columns=str).dropna(axis=1, how="all")
    if table.columns.empty:
        raise ValueError("The signal has no value for any node.")
    if n_empty := values.shape[1] - table.shape[1]:
        notes.append(f"Channels without any value were left out: {n_empty:,}.")

    components = component_labels(graph)
    reached = table.notna().groupby(components).any().all(axis=1).to_numpy()[components]
    if not reached.any():
        raise ValueError("No component has a value in every channel. Choose fewer channels.")
    if n_left := (~reached).sum():
        notes.append(f"Nodes left out of Proposition 1, as no value reaches them: {n_left:,}.")
    part = _part(graph, reached)

    values = table.to_numpy()[node_index(graph).rows(part.nodes, "nodes")]
    if n_gaps := np.count_nonzero(np.isnan(values)):
        notes.append(f"Gaps in the signal, filled by harmonic interpolation: {n_gaps:,}.")
        values = inpaint(part, values, p=2).signal
    return part, part.label(values, columns=table.columns)


def _listed(values: list[float], residuals: list[float]) -> str:
    if not values:
        return "not computed"
    listed = ", ".join(f"{value:.6g}" for value in values)
    return f"{listed} (largest residual {max(residuals):.0e})"
