"""The picture of a windowed Fourier transform."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gsp._util.typing import Signal
from gsp.filters import Spectrogram
from gsp.plot._bands import in_bands
from gsp.plot._on_graph import one_channel
from gsp.plot._style import chart, colour_bar, colour_scale
from gsp.spectral import spectrum_signal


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
