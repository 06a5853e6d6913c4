"""The eigenvalues of the p-Laplacian, as p varies."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gsp.calculus import meaning_of
from gsp.graphs import Graph, check_graph
from gsp.p_spectrum import PSpectrum, p_eigenvalue_bound
from gsp.plot._style import BLUE, GREY, INK, MIST, chart, legend


def p_eigenvalues(graph: Graph, spectra: Iterable[PSpectrum], *, ax: Axes | None = None) -> Axes:
    """Plot p-eigenvalues against p, under `gsp.p_eigenvalue_bound`.

    The scale is logarithmic, so the zeros are left out. If each p has equally many values, lines
    join them in order of size. Those guide the eye, and need not follow one branch.

    Parameters
    ----------
    graph : Graph
    spectra : iterable of PSpectrum
        Results of `gsp.p_eigenpairs` under one normalization. Several may have the same p, such
        as those of both ends.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> path = gsp.graphs.path(4)
    >>> ax = gsp.plot.p_eigenvalues(path, [gsp.p_eigenpairs(path, 4, p=p) for p in (1.5, 2, 3)])
    """
    spectra = _checked(check_graph(graph), spectra)
    ps, normalization = sorted({found.p for found in spectra}), spectra[0].normalization
    pooled = (np.concatenate([s.values for s in spectra if s.p == p]) for p in ps)
    columns = [np.sort(values[values > 0]) for values in pooled]
    grid = np.linspace(
        *((ps[0], ps[-1]) if len(ps) > 1 else (max(ps[0] - 0.5, 1), ps[0] + 0.5)), 40
    )
    bounds = [p_eigenvalue_bound(graph, p=p, normalization=normalization) for p in grid]

    ax = chart(ax, "p", "eigenvalue λ")
    counts = [len(values) for values in columns]
    if len(set(counts)) == 1:
        ax.plot(ps, np.array(columns), color=BLUE, alpha=0.5, linewidth=1)
    dots = ax.scatter(np.repeat(ps, counts), np.concatenate(columns), s=16, color=BLUE, zorder=3)
    entries: list[tuple[Any, str]] = [(ax.plot(grid, bounds, color=INK, lw=1.2)[0], "bound")]
    if meaning_of(normalization).scales_by_degree:
        fine = np.linspace(grid[0], grid[-1], 400)  # this bound jumps at p = 2
        paper = [p_eigenvalue_bound(graph, p=p, method="paper") for p in fine]
        entries.insert(0, (ax.plot(fine, paper, "--", color=GREY)[0], "the paper's bound"))
    if any(bounds):
        ax.set_yscale("log")
    top = ax.set_ylim(ax.get_ylim())[1]
    ax.fill_between(grid, bounds, top, color=MIST, alpha=0.6, linewidth=0)
    legend(ax, [*entries, (dots, "eigenvalues")], loc="lower left")
    return ax


def _checked(graph: Graph, spectra: Any) -> list[PSpectrum]:
    spectra = list(spectra) if isinstance(spectra, Iterable) else [spectra]
    if not spectra or not all(isinstance(found, PSpectrum) for found in spectra):
        raise TypeError("spectra must be a list of results of gsp.p_eigenpairs.")
    if len({found.normalization for found in spectra}) > 1:
        raise ValueError("spectra must share one normalization, since the bound depends on it.")
    if any(len(found.vectors) != graph.n_nodes for found in spectra):
        raise ValueError(f"spectra must belong to this graph, which has {graph.n_nodes:,} nodes.")
    return spectra
