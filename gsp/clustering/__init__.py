"""Spectral embedding, clustering, and classification from a few labels."""

from gsp._util.pickles import publish as _publish
from gsp.clustering._clusters import cluster
from gsp.clustering._clusters import search_clusters as search_clusters
from gsp.clustering._embedding import embed
from gsp.clustering._label_propagation import class_scores, propagate_labels

__all__ = ["class_scores", "cluster", "embed", "propagate_labels"]
_publish(__name__)
