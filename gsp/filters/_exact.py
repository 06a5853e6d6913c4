"""Filtering by the full eigendecomposition of each connected component.

It is exact but for the rounding of the eigenvalues, which a steep response magnifies.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gsp._util.limits import check_memory
from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator, matrix_of
from gsp.filters._responses import cutoffs_of
from gsp.filters._series import SAMPLES, sample_points
from gsp.graphs import Graph, components_of, per_domain
from gsp.spectral import Batch, Response, component_pairs, gains

_SMALL_NODES = 5000  # a dense eigendecomposition of this size takes some seconds
# A cut-off is often an eigenvalue from another solver, with a rounding error of its own. So an
# eigenvalue counts as lying on a cut-off if their distance is within both of these:
_ON_THE_CUTOFF = 16  # times the eigenvalue's rounding error
_SHARP_CUTOFF = 1e-3  # times the cut-off


class Gains(NamedTuple):
    """A response at the eigenvalues of some components, with the errors that rounding may cause."""

    values: Array
    errors: Array  # of each gain, from the rounding of its eigenvalue
    mixing: float  # the largest error of the filter from that of the eigenvectors


def is_small(graph: Graph | Operator) -> bool:
    """Whether decomposing all components is about as quick as for one of 5,000 nodes."""
    return bool(np.sum(_sizes(graph) ** 3) <= 1.001 * _SMALL_NODES**3)


def cost(graph: Graph | Operator, n_responses: int, channels: int) -> float:
    """Rough nanoseconds for the eigenvectors, a transform, and an inverse for each response."""
    sizes = _sizes(graph)
    lapack = 0.15 * sizes**3 + 100 * sizes**2
    transforms = 0.1 * channels * (1 + n_responses) * sizes**2
    return float(np.sum(lapack + transforms))


def analyse(
    graph: Graph | Operator, form: Normalization, bank: Sequence[Response], x: Array
) -> tuple[Array, float]:
    """Each response applied to an (n, channels) signal, and the largest relative error."""
    batches = decomposition(graph, form)
    table, error = _gains_of_bank(batches, bank)
    out = np.empty((len(bank), *x.shape))
    for (rows, _, vectors, _), of_batch in zip(batches, table, strict=True):
        coefficients = vectors.mT @ x[rows]
        for band, g in zip(out, of_batch, strict=True):
            band[rows] = vectors @ (g[:, :, None] * coefficients)
    return out, error


def diagonal(
    graph: Graph | Operator, form: Normalization, bank: Sequence[Response]
) -> tuple[Array, float]:
    """The diagonal of each filter, as (n, responses), and the largest relative error."""
    batches = decomposition(graph, form)
    table, error = _gains_of_bank(batches, bank)
    out = np.empty((graph.n_nodes, len(bank)))
    for (rows, _, vectors, _), of_batch in zip(batches, table, strict=True):
        out[rows] = vectors**2 @ np.stack(of_batch, axis=-1)
    return out, error


@per_domain
def decomposition(graph: Graph | Operator, form: Normalization) -> list[Batch]:
    """All eigenpairs of a symmetric form."""
    advice = 'Use method="auto", which needs no eigenvectors.'
    check_memory(40 * np.sum(_sizes(graph) ** 2), "The full spectrum", advice)
    return list(component_pairs(graph, matrix_of(graph, form), form, graph.n_nodes))


def gains_at(response: Response, batch: Batch) -> Gains:
    """Evaluate a response on the full spectra of some components, and a little to each side.

    The eigenvalues are those of a matrix that is off by their rounding. That also mixes two
    neighbouring eigenvectors, by the rounding over their gap, which matters if their gains differ.
    """
    eigenvalues, rounding = batch.values, batch.rounding
    values, margin = eigenvalues, rounding
    for cutoff in cutoffs_of(response):
        reach = _ON_THE_CUTOFF * rounding
        is_on = (abs(eigenvalues - cutoff) <= reach) & (reach <= _SHARP_CUTOFF * cutoff)
        values = np.where(is_on, cutoff, values)
        margin = np.where(is_on, 0, margin)

    g = gains(response, values)
    below = gains(response, np.maximum(values - margin, 0))
    above = gains(response, np.minimum(values + margin, values[:, -1:]))
    errors = np.maximum(abs(below - g), abs(above - g))

    gaps = np.maximum(np.diff(eigenvalues), rounding[:, 1:])
    angles = rounding[:, 1:] / np.maximum(gaps, np.finfo(float).tiny)
    angles[eigenvalues[:, :-1] == 0] = 0  # a null vector is exact, and mixes with none
    return Gains(g, errors, float(np.max(angles * abs(np.diff(g)), initial=0)))


def _gains_of_bank(
    batches: Sequence[Batch], bank: Sequence[Response]
) -> tuple[list[list[Array]], float]:
    """The gains for each batch and response, and the largest error relative to its peak."""
    table: list[list[Array]] = [[] for _ in batches]
    top = max((batch.values.max() for batch in batches), default=0.0)
    worst = 0.0
    for response in bank:
        peak, error = _sampled_peak(response, top), 0.0
        for batch, of_batch in zip(batches, table, strict=True):
            g = gains_at(response, batch)
            of_batch.append(g.values)
            peak = max(peak, abs(g.values).max())
            error = max(error, g.errors.max(), g.mixing)
        worst = max(worst, error / (peak or 1))
    return table, worst


def _sampled_peak(response: Response, top: float) -> float:
    with suppress(ValueError):  # this method needs a response at the eigenvalues only
        return float(abs(gains(response, sample_points(top, SAMPLES))).max())
    return 0.0


def _sizes(graph: Graph | Operator) -> Array:
    return components_of(graph).sizes.astype(float)
