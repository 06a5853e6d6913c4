"""Laplacian eigenmaps."""

import numpy as np

from gsp._util.checks import check_count, ignoring_underflow
from gsp._util.limits import warn
from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator, blocks_of, form_of, root_masses
from gsp.graphs import Graph, check_domain, counted, domain_index
from gsp.spectral import Spectrum, eigenpairs

FEW = 0.01  # of the nodes that a cluster or a coordinate should be about
OUTLIER_REMEDY = (
    "Drop those nodes, or attach them more firmly: for points, with "
    'Graph.from_points(sigma="local") or a larger k.'
)

_NO_SPREAD = 1e-4  # of a coordinate's unit variance: nodes that share less lie at one point
_NO_SIGN = 1e-6  # of its largest entry: a vector's error is no change of sign


@ignoring_underflow
def embed(
    graph: Graph | Operator, dim: int, *, normalization: Normalization = "random_walk"
) -> Array:
    """Place the nodes so that neighbours are close: Belkin and Niyogi's Laplacian eigenmaps (2003).

    The coordinates are eigenvectors 2 … dim + 1, which by default solve (D - W) v = λ D v. With c
    components, the first c - 1 only tell those apart, and a warning says so. One also names
    outliers that take a coordinate for themselves. For a cloud of points that thins out, build the
    graph with ``sigma="local"``, or a few far points will stretch the picture.

    An `Operator`'s first eigenvector is left out likewise, unless it changes sign. That of a signed
    graph does, and it is then the first coordinate: the one that shows the two camps.

    Parameters
    ----------
    graph : Graph or Operator
    dim : int
        Less than the number of nodes.
    normalization : {"symmetric", "none", "random_walk"}

    Returns
    -------
    (n, dim) ndarray

    Examples
    --------
    >>> gsp.embed(gsp.graphs.path(4), 1).ravel()
    array([ 0.5774,  0.2887, -0.2887, -0.5774])
    """
    n = check_domain(graph).n_nodes
    if check_count("dim", dim, least=1) >= n:
        raise ValueError(f"dim must be less than the number of nodes, {n}; got {dim}.")
    is_operator = isinstance(graph, Operator)
    form = form_of(graph, normalization, default="random_walk")
    spectrum = eigenpairs(graph, dim + 1, normalization=form if is_operator else normalization)
    vectors = spectrum.vectors.copy()
    measure = np.ones(n) if spectrum.measure is None else spectrum.measure
    components = len(blocks_of(graph).sizes)
    n_trivial = _count_trivial(spectrum) if is_operator else components
    if components > 1:
        _warn_of_components(graph, components, min(n_trivial - 1, dim), dim)
    if n_trivial > 1:
        # Mix the null vectors, so that the one to drop is the trivial one of the whole graph.
        trivial = spectrum.transform(root_masses(graph, form) / np.sqrt(measure))[:n_trivial]
        rotation = np.linalg.qr(trivial[:, None], mode="complete").Q
        vectors[:, :n_trivial] = vectors[:, :n_trivial] @ rotation
    _warn_if_localised(graph, vectors[:, n_trivial:], measure)
    return vectors[:, 1:] if n_trivial else vectors[:, :-1]


def _count_trivial(spectrum: Spectrum) -> int:
    """How many of the first eigenvectors keep one sign, which is then the positive one."""
    vectors = spectrum.vectors
    keeps_sign = vectors.min(axis=0) >= -_NO_SIGN * vectors.max(axis=0)
    return int(np.cumprod(keeps_sign).sum())


def _warn_of_components(graph: Graph | Operator, components: int, wasted: int, dim: int) -> None:
    if wasted > 0:
        effect = f"{wasted} of the {dim} coordinates only tell them apart"
    else:
        effect = "each coordinate places the nodes of only one"
    parts = "each of graph.components()" if isinstance(graph, Graph) else "its largest_component()"
    warn(
        f"The graph has {components:,} components, and {effect}. Embed {parts} on its own.",
        UserWarning,
    )


def _warn_if_localised(graph: Graph | Operator, vectors: Array, measure: Array) -> None:
    """Say so if eigenvectors live on a few nodes of their component, and so place no others."""
    components = blocks_of(graph)
    outliers = np.zeros(graph.n_nodes, bool)
    n_localised = 0
    for vector in vectors.T:
        shares = (np.sqrt(measure) * vector) ** 2
        rows = np.flatnonzero(components.labels == components.labels[shares.argmax()])
        largest_first = rows[np.argsort(-shares[rows])]
        few, others = np.split(largest_first, [int(FEW * len(rows))])
        mean = np.average(vector[others], weights=measure[others])
        if few.size and measure[others] @ (vector[others] - mean) ** 2 < _NO_SPREAD:
            outliers[few[shares[few] > FEW * shares.max()]] = True
            n_localised += 1
    if n_localised:
        warn(
            f"{counted(n_localised, 'coordinate')} of the embedding went to a few outliers, "
            f"{domain_index(graph).name(outliers)}. {OUTLIER_REMEDY}",
            UserWarning,
        )
