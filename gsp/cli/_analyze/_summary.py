"""An analysis in figures: a summary for programs and for people, and a table by node."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gsp._util.typing import Array
from gsp.cli._analyze._analysis import REPORTED_PAIRS, Analysis
from gsp.graphs import Graph, component_labels
from gsp.p_spectrum import p_eigenvalue_bound
from gsp.propagation import Verification


def summarise(analysis: Analysis, name: str, notes: Iterable[str]) -> dict[str, Any]:
    """The headline figures, in the types of JSON."""
    graph = analysis.graph
    p_spectrum = analysis.p_spectrum
    check = analysis.verification
    return {
        "name": name,
        "n_nodes": graph.n_nodes,
        "n_edges": graph.n_edges,
        "n_self_loops": int(np.count_nonzero(graph.adjacency.diagonal())),
        "n_components": int(component_labels(graph).max()) + 1,
        "largest_component": analysis.core.n_nodes,
        "weighted": bool((graph.adjacency.data != 1).any()),
        "p": check.regimes.p,
        "mu": check.regimes.mu,
        "eigenvalues": analysis.spectrum.values[:REPORTED_PAIRS].tolist(),
        "residuals": analysis.spectrum.residuals[:REPORTED_PAIRS].tolist(),
        "p_eigenvalues": [] if p_spectrum is None else p_spectrum.values.tolist(),
        "p_residuals": [] if p_spectrum is None else p_spectrum.residuals.tolist(),
        "p_eigenvalue_bound": float(p_eigenvalue_bound(analysis.core, p=check.regimes.p)),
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
    weighted = ", weighted" if summary["weighted"] else ""
    rows = {
        "nodes": f"{summary['n_nodes']:,}",
        "edges": f"{summary['n_edges']:,}{weighted}",
        "self-loops": f"{summary['n_self_loops']:,}",
        "components": f"{summary['n_components']:,}",
        "eigenvalues": _listed(summary["eigenvalues"], summary["residuals"]),
        f"at p = {summary['p']:g}": _listed(summary["p_eigenvalues"], summary["p_residuals"]),
        "  all at most": f"{summary['p_eigenvalue_bound']:.6g}",
        "signal": summary["proposition1"]["signal"],
    }
    table = "\n".join([summary["name"], *(f"  {key:15}{value}" for key, value in rows.items())])
    notes = "\n".join(f"Note: {note}" for note in summary["notes"])
    return f"{table}\n\n{verification}\n\n{notes}".rstrip()


def node_table(analysis: Analysis) -> pd.DataFrame:
    """A row for each node, blank where a result does not cover it."""
    graph = analysis.graph
    table = graph.label(graph.degrees).to_frame("degree").assign(component=component_labels(graph))

    vectors = analysis.spectrum.vectors[:, :REPORTED_PAIRS]
    table = table.join(_columns(analysis.core, vectors, "eigenvector_"))
    if analysis.p_spectrum is not None:
        table = table.join(_columns(analysis.core, analysis.p_spectrum.vectors, "p_eigenvector_"))

    check = analysis.verification
    columns = {
        "gradient_norm": check.regimes.gradient_norm,
        "predicted_cutoff": check.predicted_cutoff,
        "measured_cutoff": check.measured_cutoff,
        "predicted_regime": np.where(check.predicted, "low-pass", "low-high-pass"),
        "measured_regime": np.where(check.measured, "low-pass", "low-high-pass"),
    }
    return table.assign(**{name: analysis.probe.graph.label(x) for name, x in columns.items()})


def _listed(values: list[float], residuals: list[float]) -> str:
    if not values:
        return "not computed"
    listed = ", ".join(f"{value:.6g}" for value in values)
    return f"{listed} (largest residual {max(residuals):.0e})"


def _columns(graph: Graph, vectors: Array, prefix: str) -> pd.DataFrame:
    """All but the null vector, which says nothing that the degrees do not."""
    return graph.label(vectors).iloc[:, 1:].add_prefix(prefix)
