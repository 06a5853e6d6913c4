"""What a normalization means.

Along an edge, (∇x)[i, j] = c^(1/p) (σ_j x_j - σ_i x_i), and inner products of signals are weighted
by the node measure ν:

=============  ========  ========  ===
normalization  c         σ         ν
=============  ========  ========  ===
symmetric      w^(p/2)   d^(-1/2)  1
none           w         1         1
random_walk    w         1         d
=============  ========  ========  ===

An isolated node has σ = ν = 1. Kernels see the gradient as ``weight^(1/p) (far x_j - near x_i)``.
Under "symmetric" the weight is 1 and near = √(w/d_i). That lies in [0, 1] for weights of any size,
where σ alone would overflow float32.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gsp._kernels.calculus import Stencil
from gsp._kernels.message import PaddedGraph
from gsp._kernels.products import read_only, unsigned
from gsp._util.checks import check_choice
from gsp._util.typing import Array, Normalization
from gsp.graphs import Graph, entry_rows, per_graph, stored_adjacency

_ONES = read_only(np.empty(0))  # kernels read an empty array as a weight of 1 on every entry
_TINY = 1e-4  # of the mean of ν
_FLOAT32_SPAN = 1e8  # the largest ratio of √degree that float32 weights can serve


class Meaning(NamedTuple):
    """A row of the table above, for code that must form σ or ν itself."""

    scales_by_degree: bool  # σ = d^(-1/2) and c = w^(p/2), or else σ = 1 and c = w
    measures_by_degree: bool  # ν = d, or else 1


_MEANINGS = {
    "symmetric": Meaning(scales_by_degree=True, measures_by_degree=False),
    "none": Meaning(scales_by_degree=False, measures_by_degree=False),
    "random_walk": Meaning(scales_by_degree=False, measures_by_degree=True),
}


def check_normalization(normalization: Normalization) -> Normalization:
    """Return one of the three normalizations."""
    return check_choice("normalization", normalization, _MEANINGS)


def meaning_of(normalization: Normalization) -> Meaning:
    """What a normalization does."""
    return _MEANINGS[check_normalization(normalization)]


def symmetric_form(normalization: Normalization) -> Normalization:
    """The normalization whose Laplacian is √ν L / √ν: symmetric, with the same eigenvalues."""
    return "symmetric" if meaning_of(normalization).measures_by_degree else normalization


def safe_degrees(graph: Graph) -> Array:
    """The degrees, with 1 for an isolated node."""
    return np.where(graph.degrees > 0, graph.degrees, 1.0)


def node_scaling(graph: Graph, normalization: Normalization) -> Array:
    """σ. On each component, 1/σ is the null vector of Δ_p."""
    if meaning_of(normalization).scales_by_degree:
        return safe_degrees(graph) ** -0.5
    return np.ones(graph.n_nodes)


def node_measure(graph: Graph, normalization: Normalization) -> Array:
    """ν."""
    if meaning_of(normalization).measures_by_degree:
        return safe_degrees(graph)
    return np.ones(graph.n_nodes)


def has_tiny_measure(measure: Array) -> Array:
    """Whether each node's degree or mass ν is too small to count in a norm weighted by ν."""
    return measure < _TINY * measure.mean() if measure.size else np.zeros(0, bool)


def entry_weights(graph: Graph, normalization: Normalization, power: float = 1) -> Array:
    """The kernels' weight on each stored entry, to a power."""
    if meaning_of(normalization).scales_by_degree:
        return _ONES
    weights = stored_adjacency(graph).data
    return read_only(weights if power == 1 else weights**power)


def rounding_level(normalization: Normalization, machine_epsilon: float) -> float:
    """The relative size below which a difference is an artefact of rounding near and far."""
    return 3 * float(machine_epsilon) if meaning_of(normalization).scales_by_degree else 0.0


@per_graph
def stencil_of(graph: Graph, normalization: Normalization, dtype: np.dtype) -> Stencil:
    """The gradient's coefficients, in the precision of the signal."""
    matrix, rows = stored_adjacency(graph), entry_rows(graph)
    is_edge = rows != matrix.indices
    if meaning_of(normalization).scales_by_degree:
        near, far = (
            np.sqrt(is_edge * matrix.data / graph.degrees[end]).astype(dtype, copy=False)
            for end in (rows, matrix.indices)
        )
    else:
        near = far = is_edge.astype(dtype)
    rounding = rounding_level(normalization, np.finfo(dtype).eps)
    indptr, indices = unsigned(matrix.indptr), unsigned(matrix.indices)
    return Stencil(indptr, indices, read_only(near), read_only(far), rounding)


@per_graph
def network_of(graph: Graph, dtype: np.dtype) -> PaddedGraph:
    """The weights that message passing uses on a signal of this precision.

    A common factor in them changes nothing, so they are centred on 1. Degrees that span more than
    float32 can square get float64.
    """
    matrix, degrees = stored_adjacency(graph), graph.degrees[graph.degrees > 0]
    low, high = np.sqrt([degrees.min(), degrees.max()]) if degrees.size else (1.0, 1.0)
    weights = (entry_rows(graph) != matrix.indices) * (matrix.data / low / high)
    return PaddedGraph(
        unsigned(matrix.indptr),
        unsigned(matrix.indices),
        read_only(weights.astype(dtype if high < _FLOAT32_SPAN * low else np.float64, copy=False)),
        read_only(np.where(graph.degrees > 0, graph.degrees / low / high, 1.0)),
    )


def incidence(graph: Graph, normalization: Normalization, p: float) -> sp.csr_array:
    """The gradient as a matrix K with one row per edge i < j, so that S_p(x) = Σ ‖Kx‖^p."""
    stencil, rows = stencil_of(graph, normalization, np.dtype(np.float64)), entry_rows(graph)
    columns, weights = stored_adjacency(graph).indices, entry_weights(graph, normalization, 1 / p)
    upper = rows < columns
    data = np.column_stack([-stencil.near[upper], stencil.far[upper]])
    if weights.size:
        data *= weights[upper, None]
    ends = np.column_stack([rows[upper], columns[upper]])
    indptr = np.arange(0, ends.size + 1, 2, dtype=ends.dtype)
    return sp.csr_array((data.ravel(), ends.ravel(), indptr), shape=(len(ends), graph.n_nodes))
