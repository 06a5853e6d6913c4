"""Charts of eigenvalues, and of what depends on them: densities, energies and filters."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from gsp._util.checks import check_count, check_number, finite_array
from gsp._util.typing import Array, Signal
from gsp.calculus import Operator, meaning_of
from gsp.filters import FrequencyResponse, Spectrogram, aligned, with_bound
from gsp.graphs import Graph, check_graph
from gsp.p_spectrum import PSpectrum, p_eigenvalue_bound
from gsp.plot._on_graph import one_channel
from gsp.plot._style import (
    BLUE,
    GREY,
    INK,
    MIST,
    ORANGE,
    chart,
    colour_bar,
    colour_scale,
    in_bands,
    legend,
    palette,
    second_axis,
)
from gsp.spectral import (
    Density,
    Response,
    Spectrum,
    filtering_basis,
    gains,
    spectral_density,
    spectrum_signal,
)
from gsp.timevertex import periodogram

Curve: TypeAlias = Response | FrequencyResponse

_MOST_BINS = 100_000  # far more than a figure has pixels across
_DOMINANT = 0.95  # a band with this share of the energy would flatten the others


def spectrum(spectrum: Any, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Plot eigenvalues against their index.

    Parameters
    ----------
    spectrum : Spectrum, PSpectrum or (k,) array
        Ritz values that have not converged get a bar of ± their residual, within which an
        eigenvalue is sure to lie.
    ax : Axes, optional
    label : str, optional
        A name for the legend, when several spectra share the axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = gsp.plot.spectrum(gsp.eigenpairs(gsp.datasets.load("karate").graph))
    """
    values = _eigenvalues(spectrum)
    ax = chart(ax, "index k", "eigenvalue λ")
    index, colour = np.arange(len(values)), palette(3)[len(ax.lines) % 3]
    size = np.clip(40 / np.sqrt(len(values) + 1), 1.5, 6)
    [dots] = ax.plot(index, values, "o", color=colour, markersize=size, mew=0)
    if isinstance(spectrum, Spectrum):
        loose = spectrum.residuals > 1e-3 * np.abs(values).max(initial=0)
        centre, radius = values[loose], spectrum.residuals[loose]
        ax.vlines(index[loose], centre - radius, centre + radius, color=colour, alpha=0.4)
    ax.locator_params("x", integer=True)
    if label is not None:
        earlier = zip(*ax.get_legend_handles_labels(), strict=True)
        legend(ax, [*earlier, (dots, label)], loc="upper left")
        dots.set_label(label)
    return ax


def density(
    density: Density | Graph | Operator, *, ax: Axes | None = None, bandwidth: float | None = None
) -> Axes:
    """Plot the density of the eigenvalues, and their running total.

    Parameters
    ----------
    density : Density, Graph or Operator
        From `gsp.spectral_density`, which is called with its defaults for a graph. The band around
        the running total is its ``error``.
    ax : Axes, optional
    bandwidth : float, optional
        The smoothing, as for `gsp.Density.pdf`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = gsp.plot.density(gsp.graphs.grid(30))
    """
    found = density if isinstance(density, Density) else spectral_density(density)
    grid = np.linspace(-0.06, 1.06, 400) * (found.values[-1] or 1)
    heights, total = found.pdf(grid, bandwidth=bandwidth), found.cdf(grid)

    ax = chart(ax, "eigenvalue λ", "density")
    ax.plot(grid, heights, color=BLUE)
    ax.fill_between(grid, heights, color=BLUE, alpha=0.3, linewidth=0)
    ax.set(xlim=grid[[0, -1]], ylim=0)
    band = total - found.error, total + found.error
    _running_total(ax, grid, total).fill_between(grid, *band, color=ORANGE, alpha=0.2, linewidth=0)
    return ax


def energy(
    spectrum: Graph | Operator | Spectrum, x: Signal, *, ax: Axes | None = None, bins: int = 50
) -> Axes:
    """Plot a signal's energy by frequency: the share in each band, and the running total.

    If the mean holds nearly all the energy, as for temperatures in kelvin, the bands are drawn on
    a logarithmic scale.

    Parameters
    ----------
    spectrum : Graph, Operator or Spectrum
        A graph's frequencies are those that `gsp.apply_filter` uses, so a constant lies at λ = 0.
        Beyond 1,000 nodes they are resolved to about 2 % of the spectrum, without eigenvectors.
        With a partial `Spectrum`, the total stops short of 1 by the share that it misses.
    x : (n,) or (n, channels) signal
        The energies of its channels add.
    ax : Axes, optional
    bins : int
        The number of bands, at most 100,000.

    Returns
    -------
    Axes

    Examples
    --------
    >>> karate = gsp.datasets.load("karate")
    >>> ax = gsp.plot.energy(karate.graph, karate.labels - 0.5)
    """
    bins = check_count("bins", bins, least=1)
    check_number("bins", bins, most=_MOST_BINS)
    x = np.column_stack([aligned(spectrum, x)]).astype(np.float64)
    x /= np.abs(x).max(initial=0) or 1
    if isinstance(spectrum, Spectrum):
        spectrum = filtering_basis(spectrum)
        values, energies = spectrum.values, np.sum(spectrum.transform(x) ** 2, axis=1)
        total = np.sum(x.T**2 * (1 if spectrum.measure is None else spectrum.measure))
    else:
        values, counts, power = periodogram(spectrum, x)
        energies = counts * power.sum(axis=1)
        total = energies.sum()
    shares = energies / (total or 1)

    ax = chart(ax, "eigenvalue λ", "share of energy")
    if isinstance(spectrum, Spectrum) or len(values) == len(x):
        heights, edges = np.histogram(values, bins, weights=shares)
    else:  # each value stands for a window, whose energy is spread evenly
        edges = np.linspace(0, values[-1] or 1, bins + 1)
        ends = np.r_[0, (values[1:-1] + values[2:]) / 2, values[-1]][: len(values)]
        heights = np.diff(np.interp(edges[1:], ends, shares.cumsum()), prepend=0)
    ax.stairs(heights, edges, fill=True, color=BLUE, alpha=0.75)
    if heights[0] > _DOMINANT and heights[1:].sum() > np.finfo(float).eps:
        ax.set_yscale("log")
    _running_total(ax, np.r_[edges[0], values], np.r_[0, shares.cumsum()])
    return ax


def response(
    response: Curve | Iterable[Curve] | Mapping[Any, Curve],
    *,
    ax: Axes | None = None,
    spectrum: Any = None,
    interval: tuple[float, float] | None = None,
) -> Axes:
    """Plot a filter's gain against frequency, or those of a bank, or measured responses.

    Parameters
    ----------
    response : callable or FrequencyResponse, or a sequence or dict of them
        A dict's keys name the curves. A sequence is a bank, and also shows √(Σ g²), which is flat
        for a tight frame. A single measured response also shows its leakage.
    ax : Axes, optional
    spectrum : Spectrum or (k,) array, optional
        Eigenvalues to mark along the axis: the only frequencies at which a filter acts.
    interval : (float, float), optional
        The range of λ. By default the one that the responses were made for or measured on, else
        (0, 2), which holds every spectrum but that of ``normalization="none"``. With `spectrum` it
        is the range of that, unless a partial spectrum would crop a bank.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = gsp.plot.response({f"t = {t}": gsp.filters.heat(t) for t in (1, 3, 10)})
    """
    values = np.empty(0) if spectrum is None else _eigenvalues(spectrum)
    named, curves = isinstance(response, Mapping), _by_name(response)
    functions = {name: g for name, g in curves.items() if not isinstance(g, FrequencyResponse)}
    is_bank = not named and len(functions) > 1
    end = _end_of_spectrum(curves.values(), spectrum, values)
    if interval is None:
        interval = values.min(initial=0), end if is_bank or not values.any() else values.max()
    low = check_number("The start of interval", interval[0])
    grid = np.linspace(low, check_number("The end of interval", interval[1], above=low), 600)
    sampled = {name: gains(with_bound(g, end), grid) for name, g in functions.items()}

    ax = chart(ax, "eigenvalue λ", "gain g(λ)" if functions else "measured gain")
    entries: list[tuple[Any, object]] = []
    colours = palette(len(curves), ordered=bool(functions))
    for (name, curve), colour in zip(curves.items(), colours, strict=True):
        if isinstance(curve, FrequencyResponse):
            [line] = ax.plot(curve.frequencies, curve.gain, "o-", color=colour, lw=1.8, ms=3.5)
        else:
            [line] = ax.plot(grid, sampled[name], color=colour, linewidth=1.8)
            if not named:
                ax.fill_between(grid, sampled[name], color=colour, alpha=0.12, linewidth=0)
        if named:
            entries.append((line, name))
    if is_bank:
        total = np.linalg.norm(list(sampled.values()), axis=0)
        entries.append((ax.plot(grid, total, "--", color=INK, linewidth=1)[0], "√(Σ g²)"))
    if measured := [each for each in curves.values() if isinstance(each, FrequencyResponse)]:
        entries += _mark_bands(ax, measured[0], with_leakage=len(curves) == 1)
    if not functions:
        ax.set_ylim(0, 1.08 * max(np.nanmax(each.gain) for each in measured) or 1)
    if values.size:
        ax.vlines(values, 0, 0.03, transform=ax.get_xaxis_transform(), color=INK, alpha=0.5, lw=0.6)
    ax.set_xlim(grid[0], grid[-1])
    legend(ax, entries, loc="best")
    return ax


def _end_of_spectrum(curves: Iterable[Any], spectrum: Any, values: Array) -> float:
    """The largest eigenvalue of a whole spectrum, or else the largest bound of some responses."""
    is_whole = isinstance(spectrum, Spectrum) and len(values) == len(spectrum.vectors)
    if is_whole and values.any():
        return float(values.max())
    ends = [
        each.edges[-1] if isinstance(each, FrequencyResponse) else getattr(each, "bound", None) or 0
        for each in curves
    ]
    return float(max(max(ends) or 2, values.max(initial=0)))


def _mark_bands(ax: Axes, measured: FrequencyResponse, with_leakage: bool) -> list[tuple[Any, str]]:
    """Shade the empty bands, and perhaps add the leakage. Return the entries for the legend."""
    entries: list[tuple[Any, str]] = []
    empty = np.flatnonzero(np.isnan(measured.gain))
    for band in empty:
        ax.axvspan(*measured.edges[band : band + 2], color=MIST, alpha=0.6, linewidth=0)
    if empty.size:
        entries.append((Patch(color=MIST, alpha=0.6), "no eigenvalues"))
    if with_leakage:
        right = second_axis(ax, "leakage out of the band", ORANGE)
        right.plot(measured.frequencies, measured.leakage, ".--", color=ORANGE, linewidth=1)
        right.set_ylim(0, 1.08)
    return entries


def spectrogram(
    transform: Spectrogram, *, ax: Axes | None = None, order: Signal | None = None, cmap: Any = None
) -> Axes:
    """Plot the power that a signal has at each eigenvalue, near each node.

    The power is the square of the transform, averaged in bands of λ.

    Parameters
    ----------
    transform : Spectrogram
        From `gsp.filters.windowed_fourier`.
    ax : Axes, optional
    order : (n,) signal, optional
        The nodes are sorted by it, so that neighbours stand side by side. A coordinate, cluster
        labels or the Fiedler vector will do. By default they are in the graph's order.
    cmap : str or Colormap, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> chirp = np.cos(np.arange(100) ** 2 / 80)
    >>> found = gsp.filters.windowed_fourier(gsp.graphs.path(100), chirp, gsp.filters.heat(30))
    >>> ax = gsp.plot.spectrogram(found)
    """
    if not isinstance(transform, Spectrogram):
        raise TypeError("transform must be a result of gsp.filters.windowed_fourier.")
    coefficients = transform.coefficients.astype(np.float64)
    if not coefficients.size:
        raise ValueError("The transform has no nodes, so there is nothing to draw.")
    if order is not None:
        keys = one_channel(spectrum_signal(transform.spectrum, order), "order")
        coefficients = coefficients[np.argsort(keys, kind="stable")]
    coefficients /= abs(coefficients).max() or 1  # the squares of any values then stay in range
    lambda_edges, power = in_bands(transform.spectrum.values, coefficients.T**2)
    power /= power.max() or 1

    ax = chart(ax, "node" if order is None else "node, in the given order", "eigenvalue λ")
    ax.grid(False)
    scale = colour_scale(power, (0, 1), cmap or "magma")
    node_edges = np.arange(len(coefficients) + 1) - 0.5
    cells = ax.pcolormesh(node_edges, lambda_edges, power, rasterized=True)
    cells.set(cmap=scale.cmap, norm=scale.norm)
    colour_bar(ax, scale, "power / peak")
    return ax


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
    spectra = _checked_p_spectra(check_graph(graph), spectra)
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


def _checked_p_spectra(graph: Graph, spectra: Any) -> list[PSpectrum]:
    spectra = list(spectra) if isinstance(spectra, Iterable) else [spectra]
    if not spectra or not all(isinstance(found, PSpectrum) for found in spectra):
        raise TypeError("spectra must be a list of results of gsp.p_eigenpairs.")
    if len({found.normalization for found in spectra}) > 1:
        raise ValueError("spectra must share one normalization, since the bound depends on it.")
    if any(len(found.vectors) != graph.n_nodes for found in spectra):
        raise ValueError(f"spectra must belong to this graph, which has {graph.n_nodes:,} nodes.")
    return spectra


def _running_total(ax: Axes, at: Array, total: Array) -> Axes:
    right = second_axis(ax, "running total", ORANGE)
    right.step(at, total, where="post", color=ORANGE, linewidth=1.8)
    right.set_ylim(0, 1.03)
    return right


def _eigenvalues(spectrum: Any) -> Array:
    if isinstance(spectrum, Graph | Operator):
        raise TypeError("spectrum must hold eigenvalues. Pass gsp.eigenpairs(graph).")
    values = finite_array("spectrum", getattr(spectrum, "values", spectrum))
    if values.ndim != 1:
        raise ValueError(f"spectrum must be a Spectrum or a (k,) array, got shape {values.shape}.")
    return values


def _by_name(response: Any) -> Mapping[Any, Curve]:
    if not isinstance(response, Mapping):
        response = dict(enumerate(response if isinstance(response, Iterable) else [response]))
    if not response or not all(
        callable(g) or isinstance(g, FrequencyResponse) for g in response.values()
    ):
        raise TypeError(
            "response must be a function of λ or a measured one, or a sequence or dict of them."
        )
    return response
