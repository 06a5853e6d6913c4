"""scikit-learn estimators, which learn from some samples and then handle new ones."""

from gsp._util.pickles import publish as _publish
from gsp.estimators._imputer import SensorImputer
from gsp.estimators._on_neighbours import LabelPropagation, SpectralClustering, SpectralEmbedding

__all__ = ["LabelPropagation", "SensorImputer", "SpectralClustering", "SpectralEmbedding"]
_publish(__name__, __all__)
