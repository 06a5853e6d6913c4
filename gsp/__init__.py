"""Spectral graph signal processing, with the p-Laplacian.

Each name is imported when it is first used, so a program pays only for the parts that it needs.
`gsp.torch` and `gsp.experiments` need their own import.
"""

import lazy_loader

from gsp._util.pickles import publish as _publish

__version__ = "0.2.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# ``from gsp import *`` should not import pandas, Matplotlib and scikit-learn.
__all__ = [name for name in _names if name not in ("analysis", "datasets", "estimators", "plot")]
_publish(__name__)
