"""Plots, in Matplotlib.

Each function draws on ``ax``, or else in a new figure, and returns the axes. None shows the figure
or changes a global setting. `explore` returns a widget for a notebook.
"""

from gsp._util.pickles import publish as _publish
from gsp.plot._explorer import explore
from gsp.plot._layout import layout
from gsp.plot._on_graph import bank, classes, eigenvectors, flow, signal
from gsp.plot._over_time import joint_spectrum, series
from gsp.plot._over_time import restoration_figure as restoration_figure
from gsp.plot._proposition import node_responses, regimes, smoothing, verification
from gsp.plot._spectra import density, energy, p_eigenvalues, response, spectrogram, spectrum
from gsp.plot._style import BLUE as BLUE
from gsp.plot._style import GREY as GREY
from gsp.plot._style import INK as INK
from gsp.plot._style import ORANGE as ORANGE
from gsp.plot._style import chart as chart
from gsp.plot._style import legend as legend
from gsp.plot._style import palette as palette
from gsp.plot._training import entropy, history

__all__ = [
    "bank",
    "classes",
    "density",
    "eigenvectors",
    "energy",
    "entropy",
    "explore",
    "flow",
    "history",
    "joint_spectrum",
    "layout",
    "node_responses",
    "p_eigenvalues",
    "regimes",
    "response",
    "series",
    "signal",
    "smoothing",
    "spectrogram",
    "spectrum",
    "verification",
]
_publish(__name__, __all__)
