"""A linear system whose matrix is a Laplacian plus a diagonal."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._kernels.lanes import empty_like, pack
from gsp._kernels.laplacian import currents
from gsp._kernels.ordering import restrict
from gsp._linalg._orderings import channel_blocks
from gsp._linalg._patterns import EdgeList, on_kernels, rows_of_entries
from gsp._util.typing import Array


class LaplacianSystem(NamedTuple):
    """The matrix L + diag(ground), as a network of conductances.

    `weights` join the ends of the edges, and `ground` joins each node to the ground. None is
    negative. They are kept apart because their sum, the diagonal, can lose a weak link to rounding.
    """

    edges: EdgeList
    weights: Array
    ground: Array

    @classmethod
    def of(cls, adjacency: sp.csr_array, ground: Array) -> Self:
        """The system of a symmetric matrix of weights, whose diagonal is ignored."""
        return cls(*EdgeList.from_adjacency(adjacency), ground)

    def by_rows(self) -> "LaplacianRows":
        """The same system, with its weights in a symmetric matrix."""
        return LaplacianRows(self.edges.adjacency(self.weights), self.ground)

    def matrix(self) -> sp.csr_array:
        """L + diag(ground)."""
        diagonal = self.edges.degrees(self.weights) + self.ground
        return sp.diags_array(diagonal, format="csr") - self.by_rows().adjacency


class LaplacianRows(NamedTuple):
    """A `LaplacianSystem` whose weights are a symmetric matrix. Its diagonal is ignored."""

    adjacency: sp.csr_array
    ground: Array

    @classmethod
    def of_scaled(cls, matrix: sp.csr_array, null: Array, shift: float) -> Self:
        """N (A + shift · I) N, for N = diag(null). The rows of N A N sum to 0, as L's do."""
        weights = -matrix.data * null[rows_of_entries(matrix.indptr)] * null[matrix.indices]
        adjacency = sp.csr_array((weights, matrix.indices, matrix.indptr), shape=matrix.shape)
        return cls(adjacency, shift * null**2)

    def part(self, order: Array) -> Self:
        """The system of some nodes, in the order given, when all others are held at 0."""
        whole, n = self.adjacency, len(order)
        position = np.full(len(self.ground), -1, whole.indices.dtype)
        position[order] = np.arange(n)
        indptr = np.empty(n + 1, whole.indptr.dtype)
        indices, weights, cut = np.empty_like(whole.indices), np.empty(whole.nnz), np.empty(n)
        restrict(*on_kernels(whole), order, position, indptr, indices, weights, cut)
        used = indptr[-1]
        adjacency = sp.csr_array((weights[:used], indices[:used], indptr), shape=(n, n))
        return type(self)(adjacency, self.ground[order] + cut)


def outflow_and_power(adjacency: sp.csr_array, potentials: Array) -> tuple[Array, Array]:
    """L x and xᵀ L x for each channel of an (n, channels) array, with no weak edge rounded away."""
    outflow, power = np.empty_like(potentials), np.empty(potentials.shape[1])
    for channels in channel_blocks(len(power)):
        x = pack(potentials[:, channels])
        out, total = empty_like(x), empty_like(x, 1)
        currents(*on_kernels(adjacency), x, out, total)
        width = channels.stop - channels.start
        outflow[:, channels] = out.reshape(len(x), -1)[:, :width]
        power[channels] = total.ravel()[:width]
    return outflow, power


def centred(null: Array) -> Array:
    """A null vector scaled to lie as far below 1 as above it, so that it can be squared."""
    return null / np.sqrt(null.min()) / np.sqrt(null.max())
