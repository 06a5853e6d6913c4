"""Filtering by Lanczos: g(L) x ≈ ‖x‖ Q g(T) e_1, stopped by a bound on its error.

With T = S diag(θ) Sᵀ after m steps, the error is ‖x‖ β_m h(L) q_(m+1), where

    h(λ) = Σ_j S_1j S_mj (g(λ) - g(θ_j)) / (λ - θ_j).

So β_m max |h| bounds it, whether or not Q is still orthogonal. Comparing successive iterates would
not do: under long diffusion they agree on zero long before they are right. Q is not stored, but
computed a second time.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from scipy.linalg.blas import dnrm2

from gsp._kernels.products import Csr
from gsp._linalg import Reordered, Step, diagonalize, recurrence
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.filters._responses import jumps_of
from gsp.filters._series import SAMPLES, Series, sample_points
from gsp.spectral import Response, gains

_MOST_STEPS = 6000  # the eigenvectors of T take memory for the square of this
# The error is checked after this many more steps, plus this share of the steps so far.
_LEAST_STRIDE, _STRIDE_SHARE = 8, 0.25
_GRID_ENTRIES = 2**18  # pairs of a grid point and a Ritz value that are held at once
_COINCIDENT = 1e-16  # a grid point this close to a Ritz value is kept at that distance
_ROUNDING = 16 * np.finfo(float).eps  # of a difference of gains, which are at most 1


def analyse(
    operator: Reordered,
    bound: float,
    bank: Sequence[Response],
    series: Sequence[Series],
    x: Array,
    rtol: float,
) -> tuple[Array, float]:
    """Each response applied to an (n, channels) signal, and a bound on the relative error.

    Lanczos does about as well as any polynomial of its degree, so the series limit the steps.
    """
    out = np.zeros((len(bank), *x.shape))
    worst = 0.0
    for channel in progress(np.flatnonzero(x.any(axis=0)), "Channels"):
        start = x[operator.order, channel]
        coordinates, error = _coordinates(operator.matrix, bound, bank, series, start, rtol)
        worst = max(worst, error)
        filtered = np.zeros((len(bank), len(x)))
        steps = recurrence(operator.matrix, start, len(coordinates))
        for coordinate, step in progress(zip(coordinates, steps, strict=True), "Lanczos"):
            filtered += np.outer(coordinate, step.vector)
        out[:, operator.order, channel] = dnrm2(start) * filtered
    return out, worst


def _coordinates(
    matrix: Csr,
    bound: float,
    bank: Sequence[Response],
    series: Sequence[Series],
    start: Array,
    rtol: float,
) -> tuple[Array, float]:
    """g(T) e_1 as a column for each response, and the largest bound on their relative errors."""
    peaks = np.array([each.peak for each in series])
    rounding = np.array([each.rounding for each in series])
    order = max(each.order for each in series)

    def relative_gains(values: Array) -> Array:
        return np.column_stack([gains(response, values) for response in bank]) / peaks

    jumps = [jump for response in bank for jump in jumps_of(response) if jump < bound]
    grid = np.r_[sample_points(bound, max(SAMPLES, 2 * order)), jumps]
    on_grid = relative_gains(grid)

    steps = recurrence(matrix, start, min(order + 1, _MOST_STEPS))
    for entries in _in_strides(progress(steps, "Lanczos")):
        ritz_values, vectors = diagonalize(entries)
        ritz_values = np.clip(ritz_values, 0, bound)
        on_ritz_values = relative_gains(ritz_values)
        _, last_coupling = entries[-1]
        residues = last_coupling / bound * vectors[0] * vectors[-1]
        errors = _peak_of_h(grid / bound, on_grid, ritz_values / bound, on_ritz_values, residues)
        errors = np.minimum(errors + rounding, [_a_priori(each, len(entries)) for each in series])
        if errors.max() <= rtol:
            break
    return vectors @ (vectors[0, :, None] * on_ritz_values * peaks), float(errors.max())


def _in_strides(steps: Iterator[Step]) -> Iterator[list[tuple[float, float]]]:
    """The entries of T so far, each time that it has grown enough for another check."""
    entries: list[tuple[float, float]] = []
    while True:
        stride = _LEAST_STRIDE + int(_STRIDE_SHARE * len(entries))
        more = [(step.diagonal, step.coupling) for step in islice(steps, stride)]
        if not more:
            return
        entries += more
        yield entries


def _a_priori(series: Series, steps: int) -> float:
    """Lanczos errs by at most twice as much as any polynomial of lower degree, zero included."""
    return 2 * series.error if series.order < steps else 2


def _peak_of_h(
    grid: Array, on_grid: Array, ritz_values: Array, on_ritz_values: Array, residues: Array
) -> Array:
    """The largest β |h| on the grid, for each response."""
    peak = np.zeros(on_grid.shape[1])
    n_pieces = len(grid) * len(ritz_values) // _GRID_ENTRIES + 1
    for rows in np.array_split(np.arange(len(grid)), n_pieces):
        gaps = grid[rows, None] - ritz_values
        terms = residues / np.where(abs(gaps) > _COINCIDENT, gaps, _COINCIDENT)
        h = on_grid[rows] * terms.sum(axis=1, keepdims=True) - terms @ on_ritz_values
        # Next to a Ritz value the difference quotient is only rounding noise, so discount it.
        noise = _ROUNDING * abs(terms).sum(axis=1, keepdims=True)
        peak = np.maximum(peak, (abs(h) - noise).max(axis=0))
    return peak
