"""The rows of a graph, grouped by connected component."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._linalg import breadth_first_order
from gsp._util.typing import Array


class Components(NamedTuple):
    """Components are numbered by falling size, and then by first row."""

    labels: Array  # the component of each row
    order: Array  # the rows of component 0, then those of component 1, and so on
    sizes: Array

    @classmethod
    def of(cls, adjacency: sp.csr_array) -> Self:
        """Find the components of a symmetric matrix."""
        search = breadth_first_order(adjacency)
        found = np.empty(adjacency.shape[0], np.intp)
        found[search.order] = np.repeat(np.arange(len(search.sizes)), search.sizes)
        largest_first = np.argsort(-search.sizes, kind="stable")
        labels = np.argsort(largest_first)[found]
        components = cls(labels, np.argsort(labels, kind="stable"), np.bincount(labels))
        for array in components:
            array.flags.writeable = False
        return components

    @property
    def starts(self) -> Array:
        """Where each component begins in `order`."""
        return self.sizes.cumsum() - self.sizes

    def spans(self) -> list[slice]:
        """Each component's part of `order`, which is its block of a matrix in that order."""
        limits = zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        return [slice(start, start + size) for start, size in limits]

    def rows(self) -> list[Array]:
        """The rows of each component."""
        return [self.order[span] for span in self.spans()]
