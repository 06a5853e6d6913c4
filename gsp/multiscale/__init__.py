"""Placeholder."""

Coarsening = Pyramid = coarsen = pyramid = sparsify = NotImplemented
