"""Signals, flows and eigenvectors, drawn on their graph."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from numpy.typing import ArrayLike

from gsp._util.checks import check_count, check_number, finite_array
from gsp._util.typing import Array, Node, Signal
from gsp.calculus import Operator, check_flow_shape
from gsp.filters import apply_bank, name_of
from gsp.graphs import Graph, check_domain, check_graph, domain_index, is_table, labelled, signal_on
from gsp.plot._canvas import MOST_EDGES, Canvas, positions
from gsp.plot._style import (
    BLUE,
    INK,
    MIST,
    PLAIN,
    colour_bar,
    colour_scale,
    log_scale,
    palette,
    panels,
)
from gsp.spectral import Response

_MOST_CLASSES = 40
_MOST_ARROWS = 2000
_MOST_PANELS = 200
_LARGEST_NODE = 4  # times the usual area, where nodes are sized by a value
_LEAST_AREA = 1.0  # square points, so that a node with the value zero can still be seen
_FEW_PEAKS, _PEAK_AREA = 10, 50  # so few peaks are enlarged to so many square points
_FLOW_COLOURS = LinearSegmentedColormap.from_list("flow", [MIST, "#5fb8c9", BLUE, "#1d1147"])


def signal(
    graph: Graph | Operator,
    x: Signal | None = None,
    *,
    ax: Axes | None = None,
    coords: Signal | None = None,
    label: str | None = None,
    limits: tuple[float, float] | None = None,
    cmap: Any = None,
    colorbar: bool = True,
    node_size: float | None = None,
    names: bool | Iterable[Node] = False,
    edges: bool | None = None,
    highlight: Iterable[Node] = (),
    size_by: Signal | None = None,
    log: bool = False,
) -> Axes:
    """Draw a graph, with its nodes coloured by a signal. On a mesh, the faces are coloured.

    Beyond 30,000 edges a random sample of them is drawn, and the plot says so.

    Parameters
    ----------
    graph : Graph or Operator
    x : (n,) signal, optional
        NaN, or a node that a dict or Series leaves out, is drawn as an empty ring.
    ax : Axes, optional
        By default a new figure, in 3-D if the coords are. On 2-D axes a third coordinate is
        dropped.
    coords : (n, 2) or (n, 3) signal, optional
        By default those of the graph, or else its `layout`.
    label : str, optional
        For the colour bar. By default the name of a Series.
    limits : (float, float), optional
        The ends of the colour scale, so that panels can share one. By default the range of x. That
        is made symmetric about zero if the rarer sign has a fifth of the values, or reaches half
        as far as the other.
    cmap : str or Colormap, optional
        By default "coolwarm" if the scale is centred on zero, and otherwise "viridis".
    colorbar : bool
        Whether to add the colour bar.
    node_size : float, optional
        The area of a node in square points. By default it suits the graph and the axes.
    names : bool or iterable of node ids
        The nodes to name: all, none or these. Names keep clear of each other, and the plot says
        how many have found no room.
    edges : bool, optional
        Whether to draw the edges. By default they are drawn, except on a mesh with a signal.
    highlight : iterable of node ids, or (n,) mask
        Nodes to put a red ring around.
    size_by : (n,) signal, optional
        The areas of the nodes are in proportion to it. `node_size` is then that of the largest.
    log : bool
        Whether the colour scale is logarithmic. Zero has the colour of its lower end.

    Returns
    -------
    Axes
        With its frame hidden. ``ax.set_axis_on()`` shows the coordinates.

    Examples
    --------
    >>> karate = gsp.datasets.load("karate").graph
    >>> ax = gsp.plot.signal(karate, karate.degrees, label="degree", names=[0, 33])
    """
    values = None if x is None else one_channel(signal_on(graph, x, allow_nan=True), "x")
    limits, node_size = _checked_limits(limits), _checked_size(node_size)
    shares = None if size_by is None else _shares_of_largest(graph, size_by)
    highlighted = domain_index(graph).select(highlight, "highlight")
    if values is not None:
        scale = (log_scale if log else colour_scale)(values, limits, cmap)
        values = np.maximum(values, scale.get_clim()[0]) if log else values

    canvas = Canvas(graph, coords, ax)
    sizes: Any = node_size
    if shares is not None:
        sizes = np.maximum(shares * (node_size or _LARGEST_NODE * canvas.node_size), _LEAST_AREA)
    faces = graph.faces if isinstance(graph, Operator) else None
    if faces is not None:
        colours = np.tile(to_rgba(MIST), (len(faces), 1))  # also where a corner is unknown
        if values is not None:
            means = (values[faces] / 3).sum(axis=1)
            colours[~np.isnan(means)] = scale.to_rgba(means[~np.isnan(means)])
        canvas.draw_faces(faces, colours, outlined=values is None if edges is None else edges)
    elif edges is None or edges:
        canvas.draw_edges()
    if faces is None or shares is not None:
        if values is None:
            canvas.draw_nodes(size=sizes, color=BLUE)
        else:
            # A rare peak, such as an impulse, is drawn last and large enough to be seen.
            peaks = _peak_heights(values)
            known = np.flatnonzero(~np.isnan(values))
            rows = known[np.argsort(peaks[known], kind="stable")]
            if sizes is None and 0 < np.sum(peaks > 0.5) <= _FEW_PEAKS:
                sizes = np.maximum(canvas.node_size, _PEAK_AREA * peaks)
            canvas.draw_nodes(rows, sizes, c=values[rows], cmap=scale.cmap, norm=scale.norm)
            canvas.draw_unknown(np.isnan(values), sizes)
    canvas.draw_rings(highlighted, sizes)

    if values is not None and colorbar:
        name = getattr(x, "name", None)
        colour_bar(canvas.ax, scale, label or ("signal" if name is None else name))
    canvas.draw_names(names)
    return canvas.ax


def classes(
    graph: Graph | Operator,
    labels: Any,
    *,
    ax: Axes | None = None,
    coords: Signal | None = None,
    legend: bool = True,
    node_size: float | None = None,
    names: bool | Iterable[Node] = False,
) -> Axes:
    """Draw a graph, with one colour for each class, cluster or side of a cut.

    Parameters
    ----------
    graph : Graph or Operator
    labels : (n,) array, dict or Series
        Numbers, booleans or names, at most 40 distinct ones. None or NaN is an empty ring.
    ax, coords, node_size, names
        As for `signal`.
    legend : bool
        Whether to name the classes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> karate = gsp.datasets.load("karate")
    >>> ax = gsp.plot.classes(karate.graph, karate.labels)
    """
    import pandas as pd

    labels = labelled(labels)
    if not isinstance(labels, Iterable) or getattr(labels, "ndim", 1) != 1:
        raise ValueError("labels must give one class for each node.")
    table = pd.Series(labels)
    codes, distinct = pd.factorize(table, sort=True)
    if len(distinct) > _MOST_CLASSES:
        raise ValueError(
            f"labels has {len(distinct):,} classes, and at most {_MOST_CLASSES} can be told apart. "
            "For a quantity, use gsp.plot.signal."
        )
    numbers = pd.Series(np.where(codes < 0, np.nan, codes), table.index)
    by_id = isinstance(labels, Mapping) or is_table(labels)
    codes = signal_on(graph, numbers if by_id else numbers.to_numpy(), "labels", allow_nan=True)
    node_size = _checked_size(node_size)

    canvas, colours = Canvas(graph, coords, ax), palette(len(distinct))
    canvas.draw_edges()
    groups = [(codes == code, colours[code], name) for code, name in enumerate(distinct)]
    canvas.draw_classes(groups, node_size, key=legend)
    canvas.draw_unknown(np.isnan(codes), node_size)
    canvas.draw_names(names)
    return canvas.ax


def flow(
    graph: Graph,
    flow: ArrayLike,
    *,
    ax: Axes | None = None,
    coords: Signal | None = None,
    label: str = "size of the flow",
    cmap: Any = None,
    colorbar: bool = True,
    names: bool | Iterable[Node] = False,
) -> Axes:
    """Draw a flow on the edges: its size as colour and width, and its direction as arrows.

    Each edge shows (g[i, j] - g[j, i]) / 2, the part of the flow that `gsp.divergence` sees. For
    a gradient that is the gradient itself, and the arrows point uphill. The 30,000 strongest edges
    are drawn, and the strongest 2,000 have arrows.

    Parameters
    ----------
    graph : Graph
    flow : (entries,) array
        One value for each stored entry of ``graph.adjacency``, as `gsp.gradient` returns.
    ax, coords, label, cmap, colorbar, names
        As for `signal`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> karate = gsp.datasets.load("karate").graph
    >>> ax = gsp.plot.flow(karate, gsp.gradient(karate, karate.impulse(0)))
    """
    matrix, values = check_graph(graph).adjacency, finite_array("flow", flow)
    check_flow_shape(values.shape, matrix.nnz)
    matrix.data = one_channel(values, "flow") / 2
    net = sp.coo_array(matrix - matrix.T)
    order = np.argsort(-net.data, kind="stable")[: (net.data > 0).sum()]

    canvas = Canvas(graph, coords, ax)
    shown = canvas.at_most(order, "strongest flows")[::-1]  # the strongest on top
    tails, heads, sizes = net.row[shown], net.col[shown], net.data[shown]
    peak = sizes.max(initial=0) or 1
    scale = colour_scale(sizes, (0, peak), cmap or _FLOW_COLOURS)
    colours, strength = scale.to_rgba(sizes), 0.4 + 1.8 * sizes / peak
    if graph.n_edges <= MOST_EDGES:
        canvas.draw_edges()
    canvas.draw_lines(tails, heads, color=colours, lw=canvas.line_width * strength)
    strong = slice(-_MOST_ARROWS, None)
    canvas.draw_arrows(tails[strong], heads[strong], colours[strong])
    canvas.draw_nodes(size=canvas.node_size / 5, color=INK)
    if colorbar:
        colour_bar(canvas.ax, scale, label)
    canvas.draw_names(names)
    return canvas.ax


def eigenvectors(
    graph: Graph | Operator,
    spectrum: Any,
    *,
    ax: Axes | None = None,
    indices: Sequence[int] | None = None,
    columns: int = 3,
    coords: Signal | None = None,
) -> Axes:
    """Draw a gallery of eigenvectors, each under its eigenvalue and scaled to a peak of 1.

    Parameters
    ----------
    graph : Graph or Operator
    spectrum : Spectrum or PSpectrum
    ax : Axes, optional
        The space to fill. The panels are its ``child_axes``.
    indices : sequence of int, optional
        Which vectors, counted from 0, and at most 200. By default the first six.
    columns : int
        The most panels in a row.
    coords : (n, 2) or (n, 3) signal, optional
        As for `signal`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> karate = gsp.datasets.load("karate").graph
    >>> ax = gsp.plot.eigenvectors(karate, gsp.eigenpairs(karate), indices=[1, 2, -1])
    >>> [panel.get_title() for panel in ax.child_axes]
    ['vector 1: λ = 0.1323', 'vector 2: λ = 0.287', 'vector 33: λ = 1.715']
    """
    if not hasattr(spectrum, "vectors"):
        raise TypeError("spectrum must be a result of gsp.eigenpairs or gsp.p_eigenpairs.")
    vectors = in_graph_order(graph, spectrum, spectrum.vectors, "spectrum")
    k = vectors.shape[1]
    chosen = _at_most(range(min(k, 6)) if indices is None else indices, "vectors")
    if not chosen or not all(check_count("An index", i, least=-k) < k for i in chosen):
        raise ValueError(f"indices must pick some of the {k} vectors, got {chosen}.")
    points = positions(graph, coords)
    frame, gallery = panels(ax, len(chosen), columns, (2.9, 2.5), is_3d=points.shape[1] == 3)
    for panel, index in zip(gallery, (i % k for i in chosen), strict=True):
        vector = vectors[:, index] / (np.abs(vectors[:, index]).max() or 1)
        signal(graph, vector, ax=panel, coords=points, limits=(-1, 1), colorbar=False)
        panel.set_title(f"vector {index}: λ = {spectrum.values[index]:.4g}", size=10)
    colour_bar(frame, colour_scale(vectors[:0], (-1, 1), None), "value / peak")
    return frame


def bank(
    graph: Graph | Operator,
    x: Signal,
    bank: Iterable[Response],
    *,
    ax: Axes | None = None,
    columns: int = 3,
    coords: Signal | None = None,
) -> Axes:
    """Draw what each response of a bank makes of a signal: the bands of `gsp.apply_bank`.

    Parameters
    ----------
    graph : Graph or Operator
    x : (n,) signal
    bank : sequence of callable
    ax, columns, coords
        As for `eigenvectors`. Each panel has its own colour scale.

    Returns
    -------
    Axes

    Examples
    --------
    >>> grid = gsp.graphs.grid(12)
    >>> ax = gsp.plot.bank(grid, grid.impulse(66), gsp.filters.meyer(3))
    >>> [panel.get_title() for panel in ax.child_axes]
    ['meyer[0]', 'meyer[1]', 'meyer[2]']
    """
    bank = _at_most(bank, "bands") if isinstance(bank, Iterable) else bank
    bands = apply_bank(graph, one_channel(signal_on(graph, x), "x"), bank)
    points = positions(graph, coords)
    is_3d = points.shape[1] == 3
    frame, gallery = panels(ax, len(bands), columns, (3.4, 2.8), gap=0.2, is_3d=is_3d)
    for panel, band, response in zip(gallery, bands, bank, strict=True):
        peak = abs(band).max(initial=0)
        has_both_signs = band.min(initial=0) < 0 < band.max(initial=0)
        limits = (-peak, peak) if has_both_signs else None
        signal(graph, band, ax=panel, coords=points, limits=limits, label=" ")
        panel.set_title(name_of(response), size=10, **PLAIN)
    return frame


def one_channel(values: Array, name: str) -> Array:
    """Return an (n,) or (n, 1) array as (n,)."""
    if values.ndim == 2 and values.shape[1] != 1:
        raise ValueError(
            f"{name} has {values.shape[1]} channels, and a plot shows one. Pass one column."
        )
    return values.reshape(len(values))


def _at_most(items: Iterable[Any], what: str) -> list[Any]:
    first = list(islice(items, _MOST_PANELS + 1))
    if len(first) > _MOST_PANELS:
        raise ValueError(f"At most {_MOST_PANELS} {what} fit in a gallery. Pass fewer.")
    return first


def in_graph_order(graph: Graph | Operator, result: Any, values: Array, name: str) -> Array:
    """A result's values in the graph's order of nodes, which need not be the result's own."""
    if len(values) != check_domain(graph).n_nodes:
        raise ValueError(f"{name} has {len(values):,} nodes, but graph has {graph.n_nodes:,}.")
    nodes = getattr(result, "nodes", None) or ()
    if set(nodes) != set(graph.nodes):
        # Plain row numbers, or ids that were all renamed, leave the order as it is.
        if nodes == range(len(nodes)) or set(nodes).isdisjoint(graph.nodes):
            return values
        raise ValueError(f"{name} belongs to a graph with other nodes. Pass that graph.")
    return values[np.argsort(domain_index(graph).rows(nodes, name))]


def _peak_heights(values: Array) -> Array:
    """Up to 1 for values that lie far out from nine tenths of the others, and 0 for the rest."""
    heights = np.zeros(len(values))
    known = ~np.isnan(values)
    if known.any():
        halves = values[known] / 2  # whose differences cannot overflow
        distances = abs(halves - np.median(halves))
        is_peak = distances / 2 > np.quantile(distances, 0.9)
        heights[known] = is_peak * distances / (distances.max() or 1)
    return heights


def _shares_of_largest(graph: Graph | Operator, size_by: Signal) -> Array:
    sizes = one_channel(signal_on(graph, size_by, "size_by"), "size_by")
    if sizes.min(initial=0) < 0:
        raise ValueError(f"size_by must not be negative, but reaches {sizes.min():g}. Use abs().")
    return sizes / (sizes.max(initial=0) or 1)


def _checked_size(size: Any) -> float | None:
    if np.ndim(size):
        raise TypeError("node_size must be one number. To size each node by a value, use size_by.")
    return None if size is None else check_number("node_size", size, above=0)


def _checked_limits(limits: Any) -> tuple[float, float] | None:
    if limits is None:
        return None
    ends = finite_array("limits", limits)
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise ValueError(f"limits must be a pair (low, high) with low < high, got {limits}.")
    return float(ends[0]), float(ends[1])
