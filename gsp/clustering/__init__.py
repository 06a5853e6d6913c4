"""Spectral embedding and clustering."""

from gsp.clustering._clusters import cluster
from gsp.clustering._embedding import embed
from gsp.clustering._labels import propagate_labels

__all__ = ["cluster", "embed", "propagate_labels"]
