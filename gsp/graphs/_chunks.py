"""Dask arrays and xarrays, for functions that treat each channel of a signal by itself.

A chunk holds all the nodes and some of the channels, so the chunks need nothing from each other.
Neither library is imported until it is used.
"""

import inspect
import operator
from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any, TypeVar, cast
from uuid import uuid4

import numpy as np

from gsp._util.checks import is_dask
from gsp._util.typing import Array
from gsp.graphs._domain import domain_index
from gsp.graphs._node_ids import NodeIndex

_Function = TypeVar("_Function", bound=Callable[..., Any])


def channelwise(takes: tuple[str, ...], gives: tuple[str, ...]) -> Callable[[_Function], _Function]:
    """Make ``function(graph, x, ...)`` lazy on a Dask array, and keep the labels of an xarray.

    `takes` and `gives` name the axes of x and of the result, before an optional axis of channels.
    """

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        graph_name, signal_name, *_ = signature.parameters

        @wraps(function)
        def dispatch(*args: Any, **options: Any) -> Any:
            x: Any = args[1] if len(args) > 1 else options.get(signal_name)
            if not (is_dask(x) or _is_data_array(x)):
                return function(*args, **options)
            if x.ndim - len(takes) not in (0, 1):
                raise ValueError(
                    f"{signal_name} must have the axes ({', '.join(takes)}), and perhaps one of "
                    f"channels, but has shape {x.shape}."
                )
            arguments = signature.bind(*args, **options).arguments
            graph, x = arguments.pop(graph_name), arguments.pop(signal_name)
            # Each chunk needs the whole of a bank that was given as a generator.
            rest = {k: list(v) if isinstance(v, Iterator) else v for k, v in arguments.items()}
            on_array = partial(dispatch, graph, **rest)
            if is_dask(x):
                return _on_chunks(on_array, x, len(takes))
            return _on_data_array(on_array, _index_of(graph), x, takes, gives)

        return cast(_Function, dispatch)

    return decorate


def shared_task(value: Any) -> Any:
    """A value as a Dask task of its own, so that it goes to each worker once, and not per chunk.

    Unlike scattered data, a task can be run again after the worker that held it has died.
    """
    from dask.delayed import delayed

    return delayed(value, traverse=False, name=f"shared-{uuid4().hex}")


def _on_chunks(function: Callable[[Array], Array], x: Any, n_axes: int) -> Any:
    """Apply a function lazily to each chunk of channels. The first `n_axes` axes stay whole."""
    import dask.array as da

    if x.ndim == n_axes:
        return _on_chunks(function, x[..., None], n_axes)[..., 0]
    # A call without channels checks the arguments now, and shows the result's shape and type.
    empty = function(np.empty((*x.shape[:-1], 0), x.dtype))
    whole = x
    if max(x.numblocks[:-1]) > 1:
        whole = x.rechunk((-1,) * n_axes + ("auto",))
    in_axes, out_axes = "ij"[:n_axes], "kl"[: empty.ndim - 1]
    result = da.blockwise(
        operator.call, out_axes + "c", shared_task(function), None, whole, in_axes + "c",
        new_axes=dict(zip(out_axes, empty.shape, strict=False)),
        concatenate=True,
        meta=np.empty((0,) * empty.ndim, empty.dtype),
    )  # fmt: skip
    keeps_rows = result.shape[-2] == x.shape[-2]
    return result.rechunk({-2: x.chunks[-2] if keeps_rows else -1, -1: x.chunks[-1]})


def _on_data_array(
    function: Callable[[Any], Any],
    index: NodeIndex,
    x: Any,
    takes: tuple[str, ...],
    gives: tuple[str, ...],
) -> Any:
    """Apply a function to an xarray's values, with the nodes in row order as in every result."""
    dimension_of = dict(zip(takes, x.dims, strict=False))
    if dimension_of.get("node") in x.indexes:
        x = _in_row_order(index, x, dimension_of["node"])
    values = _on_chunks(function, x.data, len(takes)) if is_dask(x.data) else function(x.data)

    dims = [dimension_of.get(axis) or _unused(axis, x.dims) for axis in gives]
    dims += x.dims[len(takes) :]
    coords = {name: c for name, c in x.coords.items() if set(c.dims) <= set(dims)}
    if "node" in gives and "node" not in takes:
        coords[dims[gives.index("node")]] = np.fromiter(index.ids, object)
    attrs = x.attrs if takes == gives else None
    return type(x)(values, coords, dims, name=x.name, attrs=attrs)


def _in_row_order(index: NodeIndex, x: Any, dimension: str) -> Any:
    """Sort an xarray along a dimension, whose labels must be the nodes. Its chunks stay."""
    import pandas as pd

    n = len(index.ids)
    of_nodes = [name for name, ids in x.indexes.items() if len(ids) == n and index.are_nodes(ids)]
    if of_nodes and dimension not in of_nodes:
        raise ValueError(
            f"x must have one row per node, but the nodes are along {of_nodes[0]!r}. Transpose it."
        )
    places = index.align(pd.Series(range(x.sizes[dimension]), x.indexes[dimension]), "x")
    if np.array_equal(places, range(n)):
        return x
    ordered = x.isel({dimension: places.astype(np.intp)})
    return ordered.chunk(x.chunksizes) if is_dask(x.data) else ordered


def _index_of(graph: Any) -> NodeIndex:
    """The ids of a graph, an operator, or a spectrum, which may have none."""
    if hasattr(graph, "vectors"):
        return NodeIndex(range(len(graph.vectors)) if graph.nodes is None else graph.nodes)
    return domain_index(graph)


def _is_data_array(x: Any) -> bool:
    return hasattr(x, "dims") and hasattr(x, "dtype") and hasattr(x, "coords")


def _unused(name: str, taken: tuple[str, ...]) -> str:
    return _unused(f"graph_{name}", taken) if name in taken else name
