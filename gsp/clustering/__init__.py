"""Spectral embedding and clustering."""

from gsp.clustering._clusters import cluster
from gsp.clustering._embedding import embed

__all__ = ["cluster", "embed"]
