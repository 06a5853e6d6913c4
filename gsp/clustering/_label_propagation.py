"""Classification from a few labels: score each class at each node, and take the largest.

The harmonic method fixes a class's score at the labelled nodes, and interpolates. With few labels
each score is nearly constant, with a spike at each label, and the largest constant wins almost
everywhere. Subtracting each score's mean cures that, and so does Poisson learning, in which each
label is a source of current. But both favour classes of equal size, so the default compares them
with the harmonic method on the graph at hand.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
import scipy.sparse as sp

from gsp._linalg import EXACT, DenseFactorError, LaplacianRows, laplacian_solver, outflow_and_power
from gsp._util.checks import check_choice, check_no_overflow, check_number, ignoring_underflow
from gsp._util.limits import check_memory, warn
from gsp._util.typing import Array, Normalization
from gsp.clustering._clusters import penalised_cut
from gsp.graphs import (
    Graph,
    component_labels,
    components_of,
    is_table,
    labelled_rows,
    name_nodes,
    node_index,
    plain_ids,
    stored_adjacency,
)
from gsp.regularization import inpaint

if TYPE_CHECKING:
    import pandas as pd

Method: TypeAlias = Literal["auto", "harmonic", "poisson"]

_BYTES_PER_SCORE = 48  # inpaint holds about six copies of its signal
_CLEARLY_LOWER = 0.98  # times the harmonic method's cut
_FOLDS = 5
_ENOUGH_HELD_OUT = 100  # labels, after which no more folds are needed
_SOLVER_MARGIN = 1e-2  # the solver's tolerance is on a norm, and ours is on every node
_WIDE = 1e6  # a range of weights in which the residual can miss an error at a node of low degree
_SHARE_TOLERANCE = 0.01  # of the nodes, by which a class may miss its share without a warning
_MOST_SWEEPS = 200  # in the search for the shares. A few dozen are usual


@ignoring_underflow
def propagate_labels(
    graph: Graph,
    labels: Any,
    *,
    method: Method = "auto",
    shares: Mapping[Any, float] | None = None,
    p: float = 2,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
) -> Array:
    r"""Give every node a class, from the classes of a few.

    Each class gets a score u at each node, and a node takes the class whose score is largest.

    ``"harmonic"`` fills in the class's indicator y by `inpaint`: at p = 2 the method of Zhu,
    Ghahramani and Lafferty (2003). ``"poisson"`` (Calder, Cook, Thorpe and Slepčev, 2020) solves,
    on each component,

    .. math:: (D - W) u = \sum_{j\ labelled} (y_j - \bar y) \delta_j, \qquad \sum_i d_i u_i = 0.

    ``"auto"`` works from one label a class. It starts from the harmonic scores. If subtracting
    their means, or Poisson learning, gives classes with a lower normalised cut, it takes those,
    unless they predict held-out labels worse.

    Parameters
    ----------
    graph : Graph
    labels : (n,) array, dict, Series or DataArray
        The class of some nodes: by row in an array, and otherwise by id. A class is any hashable
        value. None, NaN and masked entries mean no label. Except in a dict, so do ``"unknown"``,
        empty text, and -1 unless the labels are exactly -1 and +1.
    method : {"auto", "harmonic", "poisson"}
    shares : dict or Series, optional
        How common each class is, as a fraction or a count. A constant is then added to each class's
        scores, so that it gets its share of the nodes that labels reach. A warning says if one
        misses by over 1 % of them, as when many nodes have equal scores.
    p, rtol, normalization
        As for `inpaint`. ``"poisson"`` takes only `rtol`, which bounds the residual at each node.

    Returns
    -------
    (n,) ndarray
        The classes, in row order. Labelled nodes keep theirs. A node that no path joins to a label
        gets None, in an array of objects, and a warning names it.

    Examples
    --------
    >>> path = gsp.graphs.path(4)
    >>> gsp.propagate_labels(path, [0, -1, -1, 2])
    array([0, 0, 2, 2])
    >>> ends = {0: "left", 3: "right"}
    >>> gsp.propagate_labels(path, ends, shares={"left": 3, "right": 1}).tolist()
    ['left', 'left', 'left', 'right']
    """
    problem, classes = _checked_problem(graph, labels, method, p, rtol, normalization)
    fractions = None if shares is None else _checked_shares(shares, classes)
    reached = problem.allowed.any(axis=1)
    scores = np.where(problem.allowed, _scores(problem, method)[0], -np.inf)
    winners = scores.argmax(axis=1)
    if fractions is not None:
        winners[reached] = _by_shares(scores[reached], fractions, classes)

    has_one_plain_type = {type(label) for label in classes} in ({bool}, {int}, {float}, {str})
    if has_one_plain_type and reached.all():
        return np.array(classes)[winners]
    winners[~reached] = len(classes)
    return np.fromiter([*classes, None], object)[winners]


@ignoring_underflow
def class_scores(
    graph: Graph,
    labels: Any,
    *,
    method: Method = "auto",
    p: float = 2,
    rtol: float = 1e-6,
    normalization: Normalization = "none",
) -> pd.DataFrame:
    """Return the scores by which `propagate_labels` decides, scaled to sum to 1 at each node.

    A harmonic score at p = 2 is the probability that a random walk meets that class first. Scores
    of mean zero go through a softmax, in units of their root mean square. Neither is calibrated.

    Parameters
    ----------
    graph, labels, method, p, rtol, normalization
        As for `propagate_labels`.

    Returns
    -------
    (n, classes) DataFrame
        By node id and by class. A node that no path joins to a label has NaN.

    Examples
    --------
    >>> gsp.class_scores(gsp.graphs.path(5), {0: "left", 4: "right"})["left"].to_numpy()
    array([1.  , 0.75, 0.5 , 0.25, 0.  ])
    """
    problem, classes = _checked_problem(graph, labels, method, p, rtol, normalization)
    allowed = problem.allowed
    scores, are_centred = _scores(problem, method)
    if are_centred:
        scores = np.where(allowed, scores / (np.sqrt(np.mean(scores**2)) or 1), -np.inf)
        scores = np.exp(scores - np.nan_to_num(scores.max(axis=1, keepdims=True)))
    scores = np.where(allowed, np.maximum(scores, np.finfo(float).tiny), 0)
    with np.errstate(invalid="ignore"):
        return graph.label(scores / scores.sum(axis=1, keepdims=True), columns=classes)


@dataclass(frozen=True)
class _Problem:
    """A graph, the rows that have a label, the number of each one's class, and the options."""

    graph: Graph
    rows: Array
    columns: Array
    p: float
    rtol: float
    normalization: Normalization

    @cached_property
    def allowed(self) -> Array:
        """For each node and class, whether it may take it: its own, or one from its component."""
        components = component_labels(self.graph)
        present = np.zeros((components.max() + 1, self.columns.max() + 1), bool)
        present[components[self.rows], self.columns] = True
        allowed = present[components]
        allowed[self.rows] = False
        allowed[self.rows, self.columns] = True
        return allowed

    def winners(self, scores: Array) -> Array:
        """The allowed class with the largest score, at each node."""
        return np.where(self.allowed, scores, -np.inf).argmax(axis=1)

    def cut(self, scores: Array) -> float:
        """The penalised normalised cut between the classes that these scores give."""
        return penalised_cut(self.graph, self.winners(scores))

    def interpolated(self, scores: Array) -> Array:
        """Scores that are filled in from the labelled rows, in each component that has any."""
        is_unknown = self.allowed.sum(axis=1) > 0
        is_unknown[self.rows] = False
        known = np.where(is_unknown[:, None], np.nan, scores)
        return inpaint(
            self.graph, known, p=self.p, rtol=self.rtol, normalization=self.normalization
        ).signal

    def harmonic(self) -> Array:
        """The (n, classes) interpolated indicators. In a component without a label they are 0."""
        return self.interpolated(self.allowed)

    def centred(self, scores: Array) -> Array:
        """Harmonic scores, less their mean over each component."""
        totals = scores.sum(axis=1, keepdims=True)  # 1, except at p ≠ 2 or under "symmetric"
        fractions = scores / np.where(totals > 0, totals, 1)
        return _centred(fractions, self.graph.degrees, component_labels(self.graph))


def _checked_problem(
    graph: Graph, labels: Any, method: Method, p: float, rtol: float, normalization: Normalization
) -> tuple[_Problem, list[Hashable]]:
    """The problem, and the class that each column stands for."""
    check_choice("method", method, get_args(Method))
    if method == "poisson" and (p != 2 or normalization != "none"):
        raise ValueError('p and normalization do not apply to method="poisson".')
    rtol = check_number("rtol", rtol, above=0, most=1)
    rows, given = labelled_rows(graph, labels)
    if not given:
        raise ValueError("labels is empty. Give the class of at least one node.")
    classes = list(dict.fromkeys(given))
    size = _BYTES_PER_SCORE * graph.n_nodes * len(classes)
    check_memory(size, f"Scores for {len(classes):,} classes", "For numeric values, use inpaint.")
    components = component_labels(graph)
    if (unreached := ~np.isin(components, components[rows])).any():
        warn(
            f"No label reaches {node_index(graph).name(unreached)}, so there is no result there. "
            "Give a label in each connected component.",
            UserWarning,
        )
    column_of = {label: column for column, label in enumerate(classes)}
    columns = np.array([column_of[label] for label in given])
    return _Problem(graph, rows, columns, p, rtol, normalization), classes


def _scores(problem: _Problem, method: Method) -> tuple[Array, bool]:
    """The (n, classes) scores, and whether they have a mean of zero."""
    if method == "poisson":
        return _poisson(problem), True
    harmonic = problem.harmonic()
    if method == "harmonic":
        return harmonic, False
    centred = problem.centred(harmonic)
    cut_to_beat = _CLEARLY_LOWER * problem.cut(harmonic)
    # Below p = 2 the scores can be exactly flat, and centring them then changes nothing.
    if problem.cut(centred) >= cut_to_beat and problem.p >= 2:
        return harmonic, False
    rival = min(centred, _poisson(problem), key=problem.cut)
    if problem.cut(rival) >= cut_to_beat or _centring_predicts_worse(problem):
        return harmonic, False
    return rival, True


def _centring_predicts_worse(problem: _Problem) -> bool:
    """Cross-validate the harmonic scores with and without their means. Each class keeps a label."""
    folds = np.argsort(np.argsort(problem.columns, kind="stable")) % _FOLDS
    can_be_spared = np.bincount(problem.columns)[problem.columns] > 1
    lead, n_held_out = 0, 0  # lead: how many more labels the plain scores get right
    for fold in np.unique(folds[can_be_spared]):
        held = can_be_spared & (folds == fold)
        rest = replace(problem, rows=problem.rows[~held], columns=problem.columns[~held])
        scores = rest.harmonic()
        rows, truth = problem.rows[held], problem.columns[held]
        lead += np.sum(rest.winners(scores)[rows] == truth)
        lead -= np.sum(rest.winners(rest.centred(scores))[rows] == truth)
        n_held_out += len(rows)
        if n_held_out >= _ENOUGH_HELD_OUT:
            break
    return bool(lead > 0)


def _poisson(problem: _Problem) -> Array:
    """The (n, classes) Poisson potentials. In a component without a label they are 0."""
    graph, rows, rtol = problem.graph, problem.rows, problem.rtol
    components = component_labels(graph)
    weights = stored_adjacency(graph) - sp.diags_array(stored_adjacency(graph).diagonal())
    degrees = weights.sum(axis=1)
    sources = np.zeros(problem.allowed.shape)
    sources[rows] = _centred(1.0 * problem.allowed[rows], np.ones(len(rows)), components[rows])
    if not sources.any():
        return sources

    # Potentials are known up to a constant, so the heaviest node of each component is grounded.
    free = np.isin(components, components[sources.any(axis=1)])
    free[components_of(graph).heaviest(degrees)] = False
    potentials = check_no_overflow("A score", _solve(weights, free, sources, rtol))
    if weights.data.max() / _WIDE > weights.data.min():
        # Between the labels u is harmonic, and `inpaint` gets that right at every scale.
        potentials = replace(problem, p=2, normalization="none").interpolated(potentials)
    return _centred(potentials, degrees, components)


def _centred(values: Array, masses: Array, groups: Array) -> Array:
    """Subtract from each row the weighted mean of its group."""
    totals = np.bincount(groups, masses)[groups]
    shares = np.divide(masses, totals, out=np.zeros(len(masses)), where=totals > 0)
    averaging = sp.csr_array((shares, (groups, np.arange(len(groups)))))
    return values - (averaging @ values)[groups]


@np.errstate(over="ignore", invalid="ignore")  # a failure shows in the residual
def _solve(weights: sp.csr_array, free: Array, sources: Array, rtol: float) -> Array:
    """Potentials whose residual is at most `rtol` at every free node. The others are at 0."""
    system = LaplacianRows(weights, np.where(free, 0, np.inf))
    potentials = laplacian_solver(system, _SOLVER_MARGIN * rtol, columns=sources.shape[1])(sources)
    outflow, _ = outflow_and_power(weights, potentials)
    residual = abs(outflow - sources)[free].max()
    if not residual <= rtol:
        with suppress(DenseFactorError):
            return laplacian_solver(system, EXACT)(sources)
        warn(
            f"Poisson learning reached a residual of {residual:.1e}, not rtol={rtol:g}. "
            "Narrow the range of the weights, or raise rtol."
        )
    return potentials


def _checked_shares(shares: Any, classes: list[Hashable]) -> Array:
    """The fraction of the nodes for each class."""
    if not isinstance(shares, Mapping) and not (is_table(shares) and shares.ndim == 1):
        raise TypeError(
            f"shares must be a dict or Series of numbers by class, got {type(shares).__name__}."
        )
    amounts = {
        label: check_number(f"The share of {label!r}", amount, least=0)
        for label, amount in shares.items()
    }
    if len(amounts) < len(shares):
        raise ValueError("shares has more than one number for a class.")
    if missing := [label for label in classes if label not in amounts]:
        raise ValueError(f"shares has no number for {name_nodes(missing)}. Give every class.")
    values = np.array([amounts.pop(label) for label in classes])
    if unlabelled := [label for label, amount in amounts.items() if amount]:
        raise ValueError(
            f"shares names {name_nodes(plain_ids(unlabelled))}, which no node has as its label. "
            "Label a node of each class."
        )
    if not values.any():
        raise ValueError("shares must not all be zero.")
    values /= values.max()
    return values / values.sum()


def _by_shares(scores: Array, fractions: Array, classes: list[Hashable]) -> Array:
    """The class of each node, with unlabelled ones assigned to meet the `fractions`."""
    n, k = scores.shape
    winners = scores.argmax(axis=1)
    contested = np.isfinite(scores).sum(axis=1) > 1
    if contested.any():
        lacking = np.maximum(n * fractions - np.bincount(winners[~contested], minlength=k), 0)
        ends = np.rint(contested.sum() * np.cumsum(lacking) / lacking.sum())
        quotas = np.diff(ends, prepend=0).astype(np.intp)
        winners[contested] = _assign_by_quota(scores[contested], quotas)
    reached = np.bincount(winners, minlength=k) / n
    worst = abs(reached - fractions).argmax()
    if abs(reached - fractions)[worst] > max(_SHARE_TOLERANCE, 1 / n):
        warn(
            f"The class {classes[worst]!r} got {reached[worst]:.1%} of the nodes, not its share of "
            f"{fractions[worst]:.1%}. The labels leave too few nodes free, or too many of those "
            "have equal scores."
        )
    return winners


def _assign_by_quota(scores: Array, quotas: Array) -> Array:
    """A class for each row of scores, in numbers near the quotas. A score of -inf forbids a class.

    This is a transport problem. Its dual has an offset for each class's scores, and coordinate
    descent sets each in turn so that the class wins its quota. Rows with equal scores stay
    together. Every row must allow at least two classes.
    """
    offset_scores = np.array(scores.T, order="C")
    k = len(quotas)
    best = scores.argmax(axis=1)
    least_miss = abs(np.bincount(best, minlength=k) - quotas).sum()
    for _ in range(_MOST_SWEEPS):
        if not least_miss:
            break
        # Running maxima over the later and the earlier classes keep a sweep linear in k.
        later = np.full(offset_scores.shape, -np.inf)
        later[:-1] = np.maximum.accumulate(offset_scores[:0:-1])[::-1]
        earlier = np.full(len(scores), -np.inf)
        for own, others, quota in zip(offset_scores, later, quotas, strict=True):
            own -= _threshold(own - np.maximum(earlier, others), quota)
            earlier = np.maximum(earlier, own)
        winners = offset_scores.argmax(axis=0)
        miss = abs(np.bincount(winners, minlength=k) - quotas).sum()
        if miss < least_miss:
            best, least_miss = winners, miss
    return best


def _threshold(leads: Array, quota: int) -> float:
    """A value that `quota` of the finite leads exceed, halfway between two of them."""
    leads = leads[np.isfinite(leads)]
    if not leads.size:
        return 0.0
    beyond = abs(leads).max() or 1.0
    leads = np.concatenate([[leads.min() - beyond], leads, [leads.max() + beyond]])
    last_loser = max(len(leads) - 2 - quota, 0)
    around = [last_loser, last_loser + 1]
    return float(np.partition(leads, around)[around].mean())
