"""Exact filters and their gradients, from the eigendecomposition L = V diag(λ) Vᵀ.

Given the gradient b for the result, that for L is V (F ∘ (Vᵀb)(Vᵀx)ᵀ) Vᵀ, with the divided
differences F_ij = (g_i - g_j) / (λ_i - λ_j), and the slope of g where λ_i = λ_j. This formula of
Daleckii and Krein holds for repeated eigenvalues too, at which eigenvectors have no derivative.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator
from gsp.graphs import Graph, per_domain
from gsp.spectral import eigenpairs
from gsp.torch.implicit._responses import Gains, side_by_side
from gsp.torch.operators import ShiftedLaplacian, first_order, values_of

_STEP = 1e-6  # of each eigenvalue: slopes are central differences over it, right to about 1e-10
_CORNER = 1e-7  # of the peak: a second difference of a smooth response stays far below it
_BYTES_PER_SQUARE = 56  # the eigenvectors, and six arrays of their size


def exact_filters(
    domain: Graph | Operator,
    form: Normalization,
    laplacian: ShiftedLaplacian,
    bound: float,
    bank: Sequence[Gains],
    x: Tensor,
) -> Tensor:
    """Each response applied to an (n, channels) signal: (filters, n, channels)."""
    advice = 'Use a smooth response, with method="auto".'
    check_memory(_BYTES_PER_SQUARE * domain.n_nodes**2, "An exact filter", advice)
    values, vectors = _decomposition(domain, form)
    pattern, entries, _ = laplacian.matrix
    slopes = _slopes(bank, values) if entries.requires_grad else None

    # The inputs are x, the (n, filters, channels or 1) gains, and the entries of L, shifted.
    def filtered(x: Array, gains: Array, _: Array) -> list[Array]:
        return [vectors @ (gains.swapaxes(0, 1) * (vectors.T @ x))]

    def gradients(b: Array, _: Array, x: Array, gains: Array, entries: Array) -> list[Array]:
        x_hat, b_hat = (vectors.T @ x)[:, None], (vectors.T @ b).swapaxes(0, 1)
        for_x = vectors @ (gains * b_hat).sum(axis=1)
        for_gains = (b_hat * x_hat).sum(axis=() if gains.shape[2] > 1 else 2, keepdims=True)
        if slopes is None:
            return [for_x, for_gains, np.zeros_like(entries)]

        def paired(factors: Array, sign: int) -> Array:
            """Σ (f_i ± f_j) b_i x_j over the filters and the channels."""
            at_i = (factors * b_hat).sum(axis=1) @ x_hat[:, 0].T
            at_j = np.tensordot(b_hat, factors * x_hat, axes=((1, 2), (1, 2)))
            return at_i + sign * at_j

        gaps = np.subtract.outer(values, values)
        divided = paired(slopes, +1) / 2
        np.divide(paired(gains, -1), gaps, out=divided, where=abs(gaps) > _STEP * values)
        for_matrix = vectors @ divided @ vectors.T
        rows = np.arange(len(x)).repeat(np.diff(values_of(pattern.indptr)))
        return [for_x, for_gains, for_matrix[rows, values_of(pattern.indices)]]

    inputs = x * laplacian.root, side_by_side([g(values) for g in bank]), entries * (bound / 2)
    return first_order(filtered, gradients, *inputs) / laplacian.root


@per_domain
def _decomposition(domain: Graph | Operator, form: Normalization) -> tuple[Array, Array]:
    """The eigenvalues and orthonormal eigenvectors of the symmetric form."""
    spectrum = eigenpairs(domain, normalization=form)
    root = np.sqrt(domain.mass)[:, None] if isinstance(domain, Operator) else 1
    return spectrum.values, root * spectrum.vectors


@torch.no_grad()
def _slopes(bank: Sequence[Gains], values: Array) -> Array:
    """The slope at each eigenvalue. One that is zero stays so for any weights, and needs none."""
    below, at, above = (
        values_of(side_by_side([g(values * (1 + shift)) for g in bank]))
        for shift in (-_STEP, 0, _STEP)
    )
    is_abrupt = abs(above - 2 * at + below) > _CORNER * abs(at).max(axis=0, initial=0)
    if is_abrupt.any():
        warn(
            "The response has a jump or a corner at the eigenvalue "
            f"{values[is_abrupt.any(axis=(1, 2))][0]:.6g}, where the filter has no gradient for "
            "the weights. Smooth it, or move its edge."
        )
    widths = 2 * _STEP * values[:, None, None]
    return np.divide(above - below, widths, out=np.zeros_like(at), where=widths > 0)
