"""The highest eigenpairs of a symmetric operator, by the block Lanczos method with thick restarts.

The basis grows by a block of vectors at a time, because the kernels multiply four vectors in about
twice the time of one, and blocks are orthogonalised by matrix products. When the basis is full, it
is replaced by its best Ritz vectors (Wu and Simon, 2000). Vectors are the *rows* of arrays here.

A Krylov space with b random starts holds b directions of each eigenspace, or all of them if there
are fewer. So an eigenvalue that is found fewer than b times has no other copy. One that is found b
times ends the run, and the next run starts anew, orthogonal to everything found so far.
"""

import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from gsp._kernels.threads import one_blas_thread, over_rows
from gsp._linalg._krylov import LinearMap
from gsp._util.progress import progress
from gsp._util.typing import Array

_EPS = float(np.finfo(float).eps)
_TINY = float(np.finfo(float).tiny)
# Narrow blocks need fewer vectors in all. Wide ones are faster to orthogonalise, and for many pairs
# that is most of the work.
_WIDTH_FOR_PAIRS = {4: 16, 8: 64, 16: math.inf}  # each width, with the most pairs that it serves
_SPARE_BLOCKS = 6  # in the basis, beyond three times the number of pairs
_SAME = 10  # times the tolerance: eigenvalues that are closer may be copies of one
_BREAKDOWN = 1e-14  # of a block's image: a new direction that is shorter is only rounding
_STRIP = 2**19  # entries of the basis that a thread multiplies at a time


class Transformation(NamedTuple):
    """A symmetric map of (block, n) arrays. The wanted eigenvalues lie above its `floor`."""

    apply: LinearMap
    floor: float = 0.0


class _Ritz(NamedTuple):
    """The Ritz pairs of a basis, with the highest first."""

    values: Array
    images: Array  # each row combines the basis into the operator's image of one Ritz vector
    residuals: Array
    basis: Array  # a view, which the next step overwrites

    def appended_to(self, known: Array, count: int) -> Array:
        """The known vectors, and then so many new ones.

        The images of the Ritz vectors cost no more than those do, and are one step more accurate.
        """
        vectors = np.empty((len(known) + count, known.shape[1]))
        vectors[: len(known)] = known
        orthonormal, _ = np.linalg.qr(self.images[:count].T)
        _combine(orthonormal.T, self.basis, vectors[len(known) :])
        return vectors


@one_blas_thread()
def highest_vectors(
    transformation: Transformation,
    known: Array,
    k: int,
    rtol: float,
    restarts: int,
    rng: np.random.Generator,
) -> tuple[Array, int]:
    """Add to the known eigenvectors those of the highest other eigenvalues, until there are k.

    Also returns how many have converged. Those come first, and none is missing among them.
    """
    apply, floor = transformation
    width = min(width for width, most in _WIDTH_FOR_PAIRS.items() if k <= most)
    while remaining := k - len(known):
        for ritz in _ritz_pairs(apply, known, remaining, width, restarts, rng):
            wanted, tolerance = _reachable(ritz.values, floor, remaining, width, rtol)
            is_converged = ritz.residuals < tolerance * (ritz.values - floor)
            n_converged = int(np.cumprod(is_converged[:wanted]).sum())
            if n_converged == wanted:
                break
        else:
            return ritz.appended_to(known, remaining), len(known) + n_converged
        known = ritz.appended_to(known, wanted)
        del ritz  # the next run needs the memory of its basis
    return known, k


def _reachable(values: Array, floor: float, k: int, width: int, rtol: float) -> tuple[int, float]:
    """How many of k pairs one run can give, and the tolerance that they must meet."""
    # An eigenvalue that fills a block may have more copies, which must come before lower ones.
    firsts, lasts = values[: len(values) - width + 1], values[width - 1 :]
    repeated = firsts[firsts - lasts <= _SAME * rtol * firsts]
    if repeated.size:
        k = min(k, int(np.sum(values >= (1 - _SAME * rtol) * repeated[0])))
    # Rounding is relative to the highest eigenvalue. So those far above the unwanted ones get a run
    # of their own, and are deflated to full precision.
    span = max(rtol / (4 * _EPS), 10)
    lowest = max(values[: k + 1][-1], floor, values[0] / span**2)
    if values[0] > span * lowest:
        return int(np.sum(values > span * lowest)), _EPS
    return k, rtol


def _ritz_pairs(
    apply: LinearMap, known: Array, k: int, width: int, restarts: int, rng: np.random.Generator
) -> Iterator[_Ritz]:
    """One run, which yields its Ritz pairs as they improve. It keeps k or more at each restart."""
    first, n = known.shape  # the Krylov basis follows the known vectors
    capacity = 3 * k + _SPARE_BLOCKS * width
    basis = np.empty((first + capacity + width, n))
    basis[:first] = known
    start = rng.uniform(-1, 1, (width, n))
    # A start in the operator's range has no trace of the eigenvectors that it damps most.
    basis[first : first + width] = apply(start - start @ known.T @ known)
    del start
    _orthonormalise(basis[: first + width], width, 0, rng)
    projected = np.zeros((capacity, capacity))  # the lower triangle of Q A Qᵀ
    size, coupled_from = 0, 0
    for step in progress(count(1), "Eigenpairs"):
        size += width
        end = first + size
        basis[end : end + width] = apply(basis[end - width : end])
        overlaps, coupling = _orthonormalise(basis[: end + width], width, coupled_from, rng)
        projected[size - width : size, :size] = overlaps[:, first:]
        coupled_from = end - width

        is_full = size + width > capacity
        steps_per_test = 1 + 10 * size**2 // (n * width)  # which keeps the tests a small cost
        if not is_full and step % steps_per_test:
            continue
        values, vectors = np.linalg.eigh(projected[:size, :size])
        values, rotation = values[::-1], vectors.T[::-1].copy()
        residuals = rotation[:, -width:] @ coupling  # they lie in the span of the next block
        images = np.hstack([values[:, None] * rotation, residuals])
        yield _Ritz(values, images, np.linalg.norm(residuals, axis=1), basis[first : end + width])
        if is_full:
            restarts -= 1
            if not restarts:
                return
            size, coupled_from = k + k // 4 + 2 * width, 0
            _combine(rotation[:size], basis[first:end], basis[first : first + size])
            basis[first + size : first + size + width] = basis[end : end + width]
            projected[:size, :size] = np.diag(values[:size])


def _orthonormalise(
    basis: Array, width: int, coupled_from: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Make the last block W of a basis Q orthonormal, in place: W = C Q + R W'. Return C and R.

    But for rounding, W is already orthogonal to the rows before `coupled_from`, so the first pass
    skips those. Passes repeat until one has lost little to cancellation, usually the second.
    """
    block = basis[-width:]
    overlaps, coupling = np.zeros((width, len(basis) - width)), np.eye(width)
    while True:
        products = _inner_products(block, basis[coupled_from:])
        along, gram = products[:, :-width], products[:, -width:]
        # By Pythagoras, this is the Gram matrix of what the projection will leave.
        squares, axes = np.linalg.eigh(gram - along @ along.T)
        lengths = np.sqrt(np.maximum(squares, _EPS * gram.trace() + _TINY))
        projection = np.hstack([-along, np.eye(width)])
        _combine((axes / lengths).T @ projection, basis[coupled_from:], block)
        overlaps[:, coupled_from:] += coupling @ along
        coupling = coupling @ axes * lengths
        if not coupled_from and squares[0] > gram.trace() / (4 * width):
            return overlaps, coupling
        # Where the Krylov space has ended, it goes on in a random direction.
        scale = max(abs(overlaps).max(initial=0), abs(coupling).max())
        for row in np.flatnonzero(abs(coupling).max(axis=0) <= _BREAKDOWN * scale):
            block[row] = rng.standard_normal(block.shape[1]) / np.sqrt(block.shape[1])
            coupling[:, row] = 0
        coupled_from = 0


def _inner_products(block: Array, basis: Array) -> Array:
    """``block @ basis.T``, summed over the strips in their order on any number of threads."""
    parts = {}

    def multiply(strip: slice) -> None:
        parts[strip.start] = block[:, strip] @ basis[:, strip].T

    _for_each_strip(multiply, basis)
    return np.sum([parts[start] for start in sorted(parts)], axis=0)


def _combine(coefficients: Array, basis: Array, out: Array) -> None:
    """``out[:] = coefficients @ basis``. `out` may be a part of the basis, which is not copied."""

    def multiply(strip: slice) -> None:
        out[:, strip] = coefficients @ basis[:, strip]

    _for_each_strip(multiply, basis)


def _for_each_strip(work: Callable[[slice], None], basis: Array) -> None:
    """Share the columns among the kernels' threads, in the same strips for any number."""
    n_rows, n_columns = basis.shape
    n_strips = max(basis.size // _STRIP, 1)
    limits = np.linspace(0, n_columns, n_strips + 1).astype(int)

    def some(start: int, stop: int) -> None:
        for strip in range(start, stop):
            work(slice(limits[strip], limits[strip + 1]))

    # Each strip counts as one row of a sparse matrix, with as many entries as it has numbers.
    over_rows(some, limits * n_rows, limits)
