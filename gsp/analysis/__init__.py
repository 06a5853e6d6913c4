"""A first look at a graph, as ``gsp analyze`` gives it: spectra, p-eigenvectors and regimes."""

from gsp._util.pickles import publish as _publish
from gsp.analysis._analysis import Analysis, analyze
from gsp.analysis._folder import check_results_folder as check_results_folder

__all__ = ["Analysis", "analyze"]
_publish(__name__, __all__)
