"""What rounding does to the eigenvalues of a dense solver."""

import numpy as np

from gsp._util.typing import Array

ROUNDING = 4 * np.finfo(float).eps  # of an ordinary solver, relative to the largest eigenvalue
LOST = 1e-7  # an eigenvalue below this share of the largest has lost half its digits to rounding

_GRADED_NODES = 500  # up to here, eigenvalues can be had to their own precision, in about a second


def is_graded(values: Array) -> Array:
    """Whether each of some full spectra, of shape (m, s), is one for a graded solver."""
    count, size = values.shape
    if not 2 < size <= _GRADED_NODES:
        return np.zeros(count, bool)
    return values[:, 1] < LOST * values[:, -1]
