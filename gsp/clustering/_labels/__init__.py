"""Classification from a few labels, by the harmonic method or by Poisson learning."""

from gsp.clustering._labels._propagation import propagate_labels

__all__ = ["propagate_labels"]
