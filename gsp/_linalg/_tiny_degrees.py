"""Eigenvectors of a normalised Laplacian that are accurate at nodes of tiny degree.

An eigensolver leaves errors of about one size in all entries of u. The vector that users see is
v = u / √d, so at a node of degree 1e-70 it is noise times 1e35. But that node's row of the equation
(I - D⁻¹W) v = λ v is well scaled, and gives its value from those of its neighbours. So v is kept
where it is accurate, and the other entries are solved for.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse.linalg import splu

from gsp._linalg._orderings import is_narrow
from gsp._util.typing import Array

_EPS = float(np.finfo(float).eps)
_ROW_TOLERANCE = 1e-12  # an error in a row, relative to the largest entry of v
_MAGNIFICATION = 30  # dividing by √d may magnify the solver's own error so far
_SIGNAL_TO_NOISE = 1000  # an entry of u that is so many times the residual is reliable
_PURE_NOISE = 10  # and one that is at most so many times the residual carries no information
_MARGIN = 10  # rows within this factor of failing are solved too, so that errors do not spread
_SHIFT = 1e-13  # the rows that are solved may have the eigenvalue λ among themselves
_MOST_ROUNDS = 30  # one round removes 13 digits of noise, and √d spans at most 300
_MOST_CHANGE = 1e-2  # u may turn within its eigenspace, but must stay independent of the others
_SMALL_SYSTEM = 3000  # rows that can be factorised, however they are joined


def has_wide_range(roots: Array) -> Array:
    """Whether dividing by √d, along the last axis, can magnify an eigensolver's errors too far."""
    return roots.max(axis=-1) > _MAGNIFICATION * roots.min(axis=-1)


def refined_eigenvectors(
    matrix: sp.csr_array, roots: Array, values: Array, vectors: Array
) -> Array:
    """The eigenvectors u of a connected graph's symmetric Laplacian, corrected where √d is tiny.

    A vector that cannot be improved comes back as it was. The caller must check the rows.
    """
    random_walk = (sp.diags_array(1 / roots) @ matrix @ sp.diags_array(roots)).tocsr()
    refined, change = vectors.T.copy(), 0.0
    for value, u in zip(values, refined, strict=True):
        v = u / roots
        corrected = _corrected(random_walk, roots, value, v)
        if corrected is v:
            continue
        new = roots * corrected
        # Among nearly equal eigenvalues, correcting some rows can spoil the others.
        is_better = _misfit(matrix, roots, value, new) <= _misfit(matrix, roots, value, u)
        if is_better and np.linalg.norm(new - u) <= _MOST_CHANGE:
            change = max(change, abs(new - u).max())
            u[:] = new
    return _orthonormalised(refined.T, roots) if change > _ROW_TOLERANCE else refined.T


def _misfit(matrix: sp.csr_array, roots: Array, value: float, u: Array) -> float:
    """The residual of u in norm, plus that of the worst row relative to the largest entry of v."""
    residual = matrix @ u - value * u
    return np.linalg.norm(residual) + abs(residual / roots).max() / abs(u / roots).max()


def _orthonormalised(vectors: Array, roots: Array) -> Array:
    """Gram-Schmidt, with the v that have the highest peaks last, so that no flat v gets a peak."""
    order = np.argsort(abs(vectors / roots[:, None]).max(axis=0))
    ordered = vectors[:, order]
    triangle = cholesky(ordered.T @ ordered, lower=True)
    return solve_triangular(triangle, ordered.T, lower=True).T[:, np.argsort(order)]


def _corrected(random_walk: sp.csr_array, roots: Array, value: float, v: Array) -> Array:
    """Solve for the noisy entries. Without their noise v is smaller, so more rows may then fail."""
    is_solved = np.zeros(len(v), bool)
    for _ in range(_MOST_ROUNDS):
        errors = abs(random_walk @ v - value * v)
        sizes = abs(v) * roots
        noise = max((errors * roots).max(), _EPS * sizes.max())
        is_reliable = is_solved | (sizes >= min(_SIGNAL_TO_NOISE * noise, sizes.max()))
        tolerance = max(_ROW_TOLERANCE, _MAGNIFICATION * noise / sizes.max())
        allowed = tolerance * abs(v[is_reliable]).max()
        if errors.max() <= allowed:
            break
        is_noisy = _MARGIN * noise > allowed * roots
        v = np.where(is_noisy & ~is_solved & (sizes <= _PURE_NOISE * noise), 0, v)
        try:
            v[is_noisy] = _inverse_iteration(random_walk, value, v, is_noisy)
        except RuntimeError:  # the rows are too many, or singular
            break
        is_solved |= is_noisy
    return v


def _inverse_iteration(random_walk: sp.csr_array, value: float, v: Array, free: Array) -> Array:
    """One step of inverse iteration on the free entries of v, with the others held fixed."""
    rows = random_walk[free]
    own = rows[:, free]
    if own.shape[0] > _SMALL_SYSTEM and not is_narrow(own):
        raise RuntimeError("The factor would be dense.")
    shifted = own - (value - _SHIFT) * sp.eye_array(own.shape[0])
    from_fixed = rows @ np.where(free, 0, v)
    return splu(shifted.tocsc()).solve(_SHIFT * v[free] - from_fixed)
