"""The Gaussian process behind `restore`: its parts, their estimation, and its predictions."""
