"""One level of a pyramid, by Sweldens's lifting scheme.

    detail = x[dropped] - predict(x[kept]),    coarse = x[kept] + update(detail).

Each step adds to one half a function of the other, so it is undone by subtracting the same. The
inverse is therefore exact, however rough the prediction is, and it solves no system.
"""

import numpy as np
import scipy.sparse as sp

from gsp._linalg import rows_of_entries
from gsp._util.typing import Array
from gsp.graphs import Graph
from gsp.multiscale._halving import with_unit_row_sums

# Of Jacobi's iteration, towards the harmonic interpolation. More gain little, since each dropped
# node is firmly tied to a kept one. A pickled pyramid needs the number that it was made with.
_SWEEPS = 6


class Lifting:
    """The steps between a graph and some of its rows. A node stands for `masses` original nodes."""

    def __init__(self, graph: Graph, kept: Array, masses: Array) -> None:
        self.kept = kept
        self.dropped = np.setdiff1d(np.arange(graph.n_nodes), kept, assume_unique=True)
        self.dropped_masses = masses.copy()  # zero at the kept nodes, as a detail is
        self.dropped_masses[kept] = 0
        weights = graph.adjacency[self.dropped]
        weights.data[self.dropped[rows_of_entries(weights.indptr)] == weights.indices] = 0
        walk = with_unit_row_sums(weights)
        self._to_kept = walk[:, kept]
        self._to_dropped = walk[:, self.dropped]
        self._first_guess = with_unit_row_sums(weights[:, kept])

        # A dropped node hands its mass to its kept neighbours, and its detail with it. So a coarse
        # value is a local mean, and does not carry one node's noise to every later level.
        handed = self._first_guess.T @ sp.diags_array(masses[self.dropped])
        self.coarse_masses = masses[kept] + handed.sum(axis=1)
        self._update = sp.diags_array(1 / self.coarse_masses) @ handed

    def split(self, x: Array) -> tuple[Array, Array]:
        """The coarse signal, and the detail, which is zero at the kept nodes."""
        detail = np.zeros(x.shape)
        detail[self.dropped] = x[self.dropped] - self._predict(x[self.kept])
        return x[self.kept] + self._update @ detail[self.dropped], detail

    def join(self, coarse: Array, detail: Array) -> Array:
        """The inverse of `split`."""
        x = np.empty(detail.shape)
        x[self.kept] = coarse - self._update @ detail[self.dropped]
        x[self.dropped] = detail[self.dropped] + self._predict(x[self.kept])
        return x

    def _predict(self, at_kept: Array) -> Array:
        """Make each dropped node nearly the mean of its neighbours."""
        from_kept = self._to_kept @ at_kept
        guess = self._first_guess @ at_kept
        for _ in range(_SWEEPS):
            guess = from_kept + self._to_dropped @ guess
        return guess
