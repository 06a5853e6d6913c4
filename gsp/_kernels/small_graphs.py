"""The steps before and after LAPACK for a small graph. In NumPy they would take twice its time."""

import math

import numpy as np

from gsp._kernels.jit import kernel
from gsp._util.typing import Array


@kernel
def shift_laplacian(weights: Array) -> bool:
    """Overwrite dense weights with L - I, for the normalised Laplacian L.

    The null vector's eigenvalue is raised by 3, which puts it above all others. Returns False if a
    node is isolated, or W is not symmetric.
    """
    n = len(weights)
    roots, volume = np.empty(n), 0.0
    for i in range(n):
        degree = 0.0
        for j in range(n):
            if weights[i, j] != weights[j, i]:
                return False
            degree += weights[i, j]
        if degree == 0:
            return False
        roots[i] = math.sqrt(degree)
        volume += degree
    for i in range(n):
        for j in range(n):
            both = roots[i] * roots[j]
            weights[i, j] = 3 / volume * both - weights[i, j] / both
    return True


@kernel
def copy_signed(vectors: Array, count: int, out: Array) -> None:
    """Copy the first columns, each with the sign for which the largest |entry| is positive."""
    for j in range(count):
        lowest = highest = 0.0
        for i in range(len(out)):
            lowest, highest = min(lowest, vectors[i, j]), max(highest, vectors[i, j])
        for i in range(len(out)):
            out[i, j] = vectors[i, j] if highest + lowest >= 0 else -vectors[i, j]
