"""The gradient of a signal, and the operators built on it."""

from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from gsp._util.checks import check_no_overflow, check_p, finite_array, ignoring_underflow
from gsp._util.typing import Array, Normalization, Signal
from gsp.calculus import _fused
from gsp.calculus._normalization import check_normalization
from gsp.graphs import Graph, as_signal, check_graph, stored_adjacency


@ignoring_underflow
@np.errstate(over="ignore")
def gradient(
    graph: Graph, x: Signal, *, p: float = 2, normalization: Normalization = "symmetric"
) -> Array:
    r"""Return the change of a signal along each edge.

    .. math:: (\nabla x)[i, j] = \sqrt{w_{ij}} \, (x_j / \sqrt{d_j} - x_i / \sqrt{d_i})

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
    p : float
        Unused under "symmetric".
    normalization : {"symmetric", "none", "random_walk"}
        The other two give :math:`w_{ij}^{1/p} (x_j - x_i)`.

    Returns
    -------
    (entries,) or (entries, channels) ndarray
        One row per stored entry of ``graph.adjacency``, in its order: each edge in both
        directions, and zero for each self-loop.

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2)])
    >>> gsp.gradient(path, [1, 2, 4], normalization="none")
    array([ 1., -1.,  2., -2.])
    """
    flow = _fused.gradient(graph, as_signal(graph, x), *_options(p, normalization))
    return check_no_overflow("The gradient", flow)


@ignoring_underflow
@np.errstate(over="ignore")
def divergence(
    graph: Graph, flow: ArrayLike, *, p: float = 2, normalization: Normalization = "symmetric"
) -> Array:
    r"""Return the net outflow at each node: the negative adjoint of `gradient`.

    .. math:: (\operatorname{div} g)_i = \sum_j \sqrt{w_{ij} / d_i} \, (g[i, j] - g[j, i])

    Parameters
    ----------
    graph : Graph
    flow : (entries,) or (entries, channels) array
        One row per stored entry of ``graph.adjacency``, as `gradient` returns.
    p : float
        Unused under "symmetric".
    normalization : {"symmetric", "none", "random_walk"}
        In each, ⟨∇x, g⟩ = -⟨x, div g⟩. Under "random_walk" the second is weighted by degree.

    Returns
    -------
    (n,) or (n, channels) ndarray

    Examples
    --------
    One unit flows from node 0 to node 1:

    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2)])
    >>> gsp.divergence(path, [1, 0, 0, 0], normalization="none")
    array([ 1., -1.,  0.])
    """
    entries, flow = stored_adjacency(check_graph(graph)).nnz, finite_array("flow", flow)
    check_flow_shape(flow.shape, entries)
    outflow = _fused.divergence(graph, flow, *_options(p, normalization))
    return check_no_overflow("The divergence", outflow)


@ignoring_underflow
@np.errstate(over="ignore")
def local_variation(
    graph: Graph, x: Signal, *, p: float = 2, normalization: Normalization = "symmetric"
) -> Array:
    r"""Return the norm of the gradient at each node.

    .. math:: \|\nabla x(i)\| = \Big( \sum_j \|(\nabla x)[i, j]\|^2 \Big)^{1/2}

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
    p, normalization
        They choose the gradient, as for `gradient`.

    Returns
    -------
    (n,) ndarray
        The norm runs over neighbours and channels.

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2)])
    >>> gsp.local_variation(path, [0, 3, 7], normalization="none")
    array([3., 5., 4.])
    """
    norms = _fused.local_variation(graph, as_signal(graph, x), *_options(p, normalization))
    return check_no_overflow("The local variation", norms)


@overload
def variation(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    normalization: Normalization = ...,
    by_channel: Literal[False] = ...,
) -> float: ...
@overload
def variation(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    normalization: Normalization = ...,
    by_channel: Literal[True],
) -> Array: ...
@ignoring_underflow
@np.errstate(over="ignore", invalid="ignore")
def variation(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    normalization: Normalization = "symmetric",
    by_channel: bool = False,
) -> float | Array:
    r"""Return S_p, the variation of a signal over the whole graph.

    .. math:: S_p(x) = \tfrac12 \sum_{i, j} \|(\nabla x)[i, j]\|^p

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
        The norm is the Euclidean one over channels.
    p : float
        At least 1. p = 1 is the total variation, and p = 2 is xᵀLx.
    normalization : {"symmetric", "none", "random_walk"}
        The other two both give the sum over edges of :math:`w_{ij} \|x_j - x_i\|^p`.
    by_channel : bool
        Give S_p of each channel alone, such as each time of a table.

    Returns
    -------
    float, or (channels,) ndarray

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2)])
    >>> gsp.variation(path, [1, 2, 4], p=3, normalization="none")
    9.0
    >>> gsp.variation(path, [[1, 0], [2, 0], [4, 1]], p=3, normalization="none", by_channel=True)
    array([9., 1.])
    """
    x = as_signal(graph, x)
    options = _options(p, normalization)
    if by_channel:
        totals = [_fused.variation(graph, channel, *options) for channel in np.column_stack([x]).T]
        return check_no_overflow("S_p(x)", np.array(totals))
    total = _fused.variation(graph, x, *options)
    return float(check_no_overflow("S_p(x)", np.array(total)))


@ignoring_underflow
@np.errstate(over="ignore")
def p_laplacian(
    graph: Graph, x: Signal, *, p: float, normalization: Normalization = "symmetric"
) -> Array:
    r"""Apply the p-Laplacian, which is the derivative of S_p / p.

    .. math:: \Delta_p x = -\tfrac12 \operatorname{div}(\|\nabla x\|^{p-2} \nabla x)

    An edge with zero gradient carries no flow. At p = 1, where any flow up to 1 would do, that is
    a choice.

    Parameters
    ----------
    graph : Graph
    x : (n,) or (n, channels) signal
        The norm couples the channels: for p ≠ 2 the result is not that of each column alone.
    p : float
        At least 1. At p = 2 the result is ``laplacian(graph) @ x``.
    normalization : {"symmetric", "none", "random_walk"}
        "random_walk" gives the result of "none" divided by the degree.

    Returns
    -------
    ndarray of the shape of x

    Examples
    --------
    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2)])
    >>> gsp.p_laplacian(path, [1, 2, 4], p=3, normalization="none")
    array([-1., -3.,  4.])
    """
    result = _fused.p_laplacian(graph, as_signal(graph, x), *_options(p, normalization))
    return check_no_overflow("Δ_p x", result)


def check_flow_shape(shape: tuple[int, ...], entries: int) -> None:
    """Demand one row for each stored entry."""
    if len(shape) not in (1, 2) or shape[0] != entries:
        raise ValueError(
            f"flow must have one row for each of the {entries} stored entries of the adjacency "
            f"matrix (each edge in both directions), but has shape {shape}."
        )


def _options(p: float, normalization: Normalization) -> tuple[float, Normalization]:
    return check_p(p), check_normalization(normalization)
