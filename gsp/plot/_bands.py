"""Cells for a picture over unevenly spaced eigenvalues or times."""

import numpy as np

from gsp._util.typing import Array

_LAMBDA_BANDS = 60  # at most


def in_bands(values: Array, power: Array) -> tuple[Array, Array]:
    """The edges of bands of λ, none of them empty, and the mean of the rows in each."""
    # Rounding to the nearest band keeps the copies of an eigenvalue such as 0 or 1 together.
    bands = np.round(_LAMBDA_BANDS * values / (values[-1] or 1))
    _, starts, counts = np.unique(bands, return_index=True, return_counts=True)
    centres = np.add.reduceat(values, starts) / counts
    return edges_round(centres), np.add.reduceat(power, starts) / counts[:, None]


def edges_round(centres: Array) -> Array:
    """Edges halfway between increasing centres, and as far beyond the first and the last."""
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[:-1] + padded[1:]) / 2
