"""Partitions by METIS (Karypis and Kumar, 1998), as starts for a local search."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import scipy.sparse as sp

from gsp._util.typing import Array

_TOTAL = 2**29  # METIS adds its weights as integers, which may have only 32 bits
# METIS prints a complaint if a bisection leaves one side empty. A very heavy node can cause that,
# and so can recursive bisection with much imbalance.
_NODES_PER_PART = 3
# Whether to bisect recursively, and the thousandths by which a part may be too heavy.
_VARIANTS = ((False, 300), (False, 1000), (True, 100), (False, 30))


def metis_partitions(
    weights: sp.csr_array, masses: Array, k: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Endless partitions of a graph without self-loops. None of their k parts is empty.

    The first two are what METIS gives by default, for parts of equal mass and of equal size. The
    others have new seeds, and some allow uneven parts, as the normalised cut does.
    """
    import pymetis

    index = pymetis.zero_copy_dtype()
    pattern = pymetis.CSRAdjacency(weights.indptr.astype(index), weights.indices.astype(index))
    edge_weights = _as_integers(weights.data).astype(index)
    node_weights = _as_integers(_capped(masses, k)).astype(index)

    def partition(**options: object) -> Array:
        parts = pymetis.part_graph(k, pattern, eweights=edge_weights, **options).vertex_part
        return _filled(np.array(parts, np.intp), k, rng)

    yield partition(vweights=node_weights)
    yield partition()
    for recursive, imbalance in cycle(_VARIANTS):
        options = pymetis.Options(seed=int(rng.integers(2**31)), ufactor=imbalance)
        yield partition(vweights=node_weights, recursive=recursive, options=options)


def _as_integers(values: Array) -> Array:
    """Positive integers in nearly the same proportions. Those that fit stay as they are."""
    if values.max() <= _TOTAL / len(values) and (values == np.rint(values)).all():
        return values
    relative = values / values.max()
    return np.maximum(np.rint(relative * (_TOTAL / relative.sum())), 1)


def _capped(masses: Array, k: int) -> Array:
    """Lighten the heaviest nodes, until a part needs several of them."""
    least = masses.min()
    while masses.max() > max(masses.sum() / (_NODES_PER_PART * k), least):
        masses = np.minimum(masses, max(masses.max() / 2, least))
    return masses


def _filled(labels: Array, k: int, rng: np.random.Generator) -> Array:
    """METIS leaves parts of a small graph empty. Give each a node from the largest, in place."""
    for empty in np.flatnonzero(np.bincount(labels, minlength=k) == 0):
        labels[rng.choice(np.flatnonzero(labels == np.bincount(labels).argmax()))] = empty
    return labels
