"""A bank's analysis and synthesis of checked signals, under any normalization.

A `Plan` knows only the symmetric form √ν L / √ν. Signals go there and back by √ν, and the nodes
that this makes too light for the plan's tolerance are then seen to on their own.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from gsp._util.limits import check_memory
from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator, form_of, measure_of
from gsp.filters._frames import Frame
from gsp.filters._light_nodes import filtered_at, judge_nodes, unvouched
from gsp.filters._plan import Plan, Request
from gsp.graphs import Graph
from gsp.spectral import Response, in_dtype, largest_eigenvalue


def analyse(
    graph: Graph | Operator,
    x: Array,
    bank: Sequence[Response],
    request: Request,
    normalization: Normalization,
    margin: float = 1,
) -> Array:
    """g(L) x for each response, aiming at `margin` times the tolerance."""
    form = form_of(graph, normalization)
    channels = math.prod(x.shape[1:])
    check_memory(8 * len(bank) * x.size, "The result", "Filter fewer channels at a time.")
    plan = Plan(graph, form, bank, request, channels, margin)
    measure = measure_of(graph, normalization)
    columns = _weighted(x.reshape(len(x), channels), measure)
    bands, error = plan.analyse(columns)
    is_met = plan.judge(error, x.dtype, columns)
    if measure is not None:
        bands /= np.sqrt(measure)[:, None]
        nodes = _nodes_to_check(plan, measure, error)
        if is_met and nodes.any() and channels:
            signals = [x.reshape(len(x), channels)] * len(bank)
            values, errors = _at_light_nodes(plan, nodes, signals)
            peaks = np.array([series.peak for series in plan.series])[:, None, None]
            _settle(plan, bands, nodes, values, errors, peaks * abs(x).max(axis=0))
    return in_dtype("The filtered signal", bands, x.dtype).reshape(len(bank), *x.shape)


def synthesise(
    graph: Graph | Operator,
    c: Array,
    bank: Sequence[Response],
    request: Request,
    normalization: Normalization,
) -> Array:
    """The sum of each dual response applied to its own band of coefficients."""
    form = form_of(graph, normalization)
    channels = math.prod(c.shape[2:])
    frame = Frame.of(bank, largest_eigenvalue(graph, form).upper)
    plan = Plan(graph, form, frame.duals(), request, channels, frame.margin)
    measure = measure_of(graph, normalization)
    bands = c.reshape(len(bank), graph.n_nodes, channels)
    x, error = plan.synthesise(_weighted(bands, measure))
    magnification = 1 / (2 * frame.margin)  # from an error in each dual to one in x
    is_met = plan.judge(magnification * error, c.dtype, condition=frame.condition)
    if measure is not None:
        x /= np.sqrt(measure)[:, None]
        nodes = _nodes_to_check(plan, measure, magnification * error)
        if is_met and nodes.any() and channels:
            values, errors = _at_light_nodes(plan, nodes, bands)
            total = values.sum(axis=0, keepdims=True)
            _settle(plan, x[None], nodes, total, magnification * errors, abs(x).max(axis=0))
    return in_dtype("The filtered signal", x, c.dtype).reshape(c.shape[1:])


def _nodes_to_check(plan: Plan, measure: Array, error: float) -> Array:
    nodes = unvouched(measure, error, plan.request.rtol)
    has_edges = nodes.any() and largest_eigenvalue(plan.graph, plan.form).upper > 0
    return nodes if has_edges else np.zeros(len(measure), bool)


def _at_light_nodes(plan: Plan, nodes: Array, signals: Iterable[Array]) -> tuple[Array, Array]:
    """Each response applied to its own signal at some nodes, and the worst error at each node."""
    may_decompose = plan.method == "exact"
    results = [
        filtered_at(plan.graph, nodes, response, x.astype(np.float64), plan.aim, may_decompose)
        for response, x in zip(plan.bank, signals, strict=True)
    ]
    values, errors = zip(*results, strict=True)
    return np.array(values), np.max(errors, axis=0)


def _settle(
    plan: Plan, result: Array, nodes: Array, values: Array, errors: Array, scales: Array
) -> None:
    """Put better values into a result of (bands, n, channels), unless the user fixed the order.

    The values then only measure its error, relative to `scales`.
    """
    if plan.request.order is None:
        result[:, nodes] = values
        remedy = "Smooth the response, narrow the range of the weights, or raise rtol."
    else:
        misses = abs(result[:, nodes] - values) / np.maximum(scales, np.finfo(float).tiny)
        errors = errors + misses.max(axis=(0, 2))
        remedy = "Leave out order to have it chosen, or pass rtol=None to accept this one."
    judge_nodes(plan.graph, nodes, errors, plan.request.rtol, remedy)


def _weighted(x: Array, measure: Array | None) -> Array:
    """√ν x, which is the signal in the symmetric form. None stands for ν = 1."""
    return x.astype(np.float64, copy=False) if measure is None else x * np.sqrt(measure)[:, None]
