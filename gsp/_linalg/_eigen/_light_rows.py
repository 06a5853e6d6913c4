"""Eigenvectors of a normalised Laplacian that are right at nodes of tiny degree.

An eigensolver leaves errors of about one size in all entries of u. The vector that users see is
v = u / √d, so at a node of degree 1e-70 it is noise times 1e35. But that node's row of the equation
(I - D⁻¹W) v = λ v is well scaled, and gives its value from those of its neighbours. So v is kept at
the heavy nodes, and solved for at the light ones.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse.linalg import splu

from gsp._linalg._orderings import is_narrow
from gsp._util.typing import Array

_EPS = float(np.finfo(float).eps)
_GOOD_ENOUGH = 1e-12  # an error in a row, relative to the largest entry of v
_MAGNIFICATION = 30  # dividing by √d may magnify the solver's own error so far
_SIGNAL_TO_NOISE = 1000  # an entry of u that is so much larger than the residual is believed
_PURE_NOISE = 10  # and one that is no more than this much larger says nothing
_REACH = 10  # rows within this factor of failing are solved too, lest their errors pass inwards
_SHIFT = 1e-13  # the light rows may have the eigenvalue λ among themselves
_MOST_ROUNDS = 30  # one round removes 13 digits of noise, and √d spans at most 300
_MOST_CHANGE = 1e-2  # u may turn within its eigenspace, but must stay independent of the others
_SMALL_SYSTEM = 3000  # rows that can be factorised, however they are joined


def is_uneven(null: Array) -> Array:
    """Whether dividing by a null vector, along the last axis, can magnify errors too far."""
    return null.max(axis=-1) > _MAGNIFICATION * null.min(axis=-1)


def resolve_light_rows(matrix: sp.csr_array, null: Array, values: Array, vectors: Array) -> Array:
    """The eigenvectors u of a connected graph's symmetric Laplacian, mended where `null` is tiny.

    A vector that cannot be mended comes back as it was. The caller must judge the rows.
    """
    random_walk = (sp.diags_array(1 / null) @ matrix @ sp.diags_array(null)).tocsr()
    resolved = vectors.copy()
    for column, value in enumerate(values):
        u = vectors[:, column]
        mended = null * _resolved(random_walk, null, value, u / null)
        # Among nearly equal eigenvalues, mending the light rows can upset the heavy ones.
        is_better = _misfit(matrix, null, value, mended) <= _misfit(matrix, null, value, u)
        if is_better and np.linalg.norm(mended - u) <= _MOST_CHANGE:
            resolved[:, column] = mended
    if abs(resolved - vectors).max(initial=0) > _GOOD_ENOUGH:
        return _orthonormalised(resolved, null)
    return resolved


def _misfit(matrix: sp.csr_array, null: Array, value: float, u: Array) -> float:
    """The residual of u in norm, plus that of the worst row relative to the largest entry of v."""
    residual = matrix @ u - value * u
    return np.linalg.norm(residual) + abs(residual / null).max() / abs(u / null).max()


def _orthonormalised(vectors: Array, null: Array) -> Array:
    """Gram-Schmidt from the flattest v to the most peaked, which the former cannot spoil."""
    order = np.argsort(abs(vectors / null[:, None]).max(axis=0))
    ordered = vectors[:, order]
    triangle = cholesky(ordered.T @ ordered, lower=True)
    return solve_triangular(triangle, ordered.T, lower=True).T[:, np.argsort(order)]


def _resolved(random_walk: sp.csr_array, null: Array, value: float, v: Array) -> Array:
    """Solve for the light rows. Without their noise v is smaller, and more rows may show up."""
    solved = np.zeros(len(v), bool)
    for _ in range(_MOST_ROUNDS):
        errors = abs(random_walk @ v - value * v)
        sizes = abs(v) * null
        noise = max((errors * null).max(), _EPS * sizes.max())
        believed = solved | (sizes >= min(_SIGNAL_TO_NOISE * noise, sizes.max()))
        tolerance = max(_GOOD_ENOUGH, _MAGNIFICATION * noise / sizes.max())
        allowed = tolerance * abs(v[believed]).max()
        if errors.max() <= allowed:
            break
        light = _REACH * noise > allowed * null
        v = np.where(light & ~solved & (sizes <= _PURE_NOISE * noise), 0, v)
        try:
            v[light] = _inverse_iteration(random_walk, value, v, light)
        except RuntimeError:  # the rows are too many, or singular
            break
        solved |= light
    return v


def _inverse_iteration(random_walk: sp.csr_array, value: float, v: Array, light: Array) -> Array:
    """One step on the light rows, with the others held. It keeps only what belongs to λ itself."""
    rows = random_walk[light]
    own = rows[:, light]
    if own.shape[0] > _SMALL_SYSTEM and not is_narrow(own):
        raise RuntimeError("The factor would be dense.")
    shifted = own - (value - _SHIFT) * sp.eye_array(own.shape[0])
    from_heavy = rows @ np.where(light, 0, v)
    return splu(shifted.tocsc()).solve(_SHIFT * v[light] - from_heavy)
