"""Proposition 1, checked against the real message-passing step.

With its weights frozen and X = 0, a step is linear. At node i it should turn any probe v into

    out_i = (s_i v_i - (L v)_i) / (s_i + κ),

where L is the frozen Laplacian. Regressing out_i on v_i and (L v)_i, over several probes, measures
the cut-off s_i without the formula for it. What the regression leaves over is the misfit.
"""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import fill
from typing import Any

import numpy as np
import scipy
import scipy.sparse as sp

from gsp._util.checks import check_count, ignoring_underflow
from gsp._util.display import card
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Node, Rng, Signal
from gsp.calculus import incidence, unit_of
from gsp.filters import FrequencyResponse
from gsp.graphs import Graph, as_signal, labelled_rows, neighbour_counts
from gsp.propagation import _report
from gsp.propagation._message_passing import fidelity, iterate
from gsp.propagation._regimes import Regimes, filter_regimes
from gsp.spectral import lanczos

_LINE_WIDTH = 100
_PROBE_SIZE = 2.0**-40  # relative to ε: too small to change M by one bit
_FEWEST_PROBES = 8  # with fewer, the regression is ill-conditioned at some node of a large graph
_BYTES_PER_PROBE_ENTRY = 96  # the fit holds about twelve arrays of the probes' shape
_LANCZOS_STEPS = 30  # enough for a few digits of the largest frequency
_ROUNDING = 1e-14  # a smaller share of L v is rounding noise
_CANCELLATION = 1e-5  # times the tolerance, this is the rounding allowed where two terms cancel
_DIGITS = 7  # cut-offs are measured to 1e-8, so those that agree in this many digits are tied
_NEGLIGIBLE = np.finfo(float).tiny ** 0.5  # the square of anything smaller underflows


@dataclass(frozen=True, eq=False, repr=False)
class Verification:
    """Proposition 1's prediction beside a measurement. Print it for a report.

    Attributes
    ----------
    regimes : Regimes
        The prediction's gradient norms, threshold and band Λ.
    measured_cutoff : (n,) ndarray
        The frequency at which each node's measured response changes sign.
    applies : (n,) boolean ndarray
        The nodes that the guarantee covers: those with a neighbour and no self-loop.
    exact : (n,) boolean ndarray
        Those among them whose cut-off the proposition gives exactly: leaves, and all at p = 2.
    misfit : float
        The largest relative distance, over nodes, between the step's output and a response of the
        form (s_i - λ) / (s_i + 2μ/p).
    largest_frequency : float
        The largest eigenvalue of the `frozen_laplacian`, estimated from below by Lanczos.
    homophily : (n,) ndarray or None
        With labels, the share of each node's labelled neighbours that have its class. NaN at a node
        without a label, or without such a neighbour.
    noise_cutoff : (n,) ndarray or None
        With labels, the cut-offs that standard Gaussian noise of the shape of x has.
    nodes : sequence or None
        The id of each row.
    response : FrequencyResponse or None
        For a model, the measured response of its propagation, from the first hidden state to the
        last.
    untrained, before : Verification or None
        For a model, two controls: the same check with new random weights, and on the hidden state
        before any message is passed.
    """

    regimes: Regimes
    measured_cutoff: Array
    applies: Array
    exact: Array
    misfit: float
    largest_frequency: float
    homophily: Array | None = None
    noise_cutoff: Array | None = None
    nodes: Sequence[Node] | None = None
    response: FrequencyResponse | None = None
    untrained: "Verification | None" = None
    before: "Verification | None" = None

    @property
    def predicted(self) -> Array:
        """Where Proposition 1 says "low-pass", from the gradient norms alone."""
        return self.regimes.predicted

    @property
    def predicted_cutoff(self) -> Array:
        """G_i^(p-2), which the proposition puts in place of the cut-off."""
        return self.regimes.gradient_norm ** (self.regimes.p - 2)

    @property
    def measured(self) -> Array:
        """Where the step was measured to be low-pass."""
        return self.measured_cutoff >= self.regimes.band

    @property
    def neighbour_share(self) -> Array:
        """How much each node smooths: the weight s_i / (s_i + 2μ/p) of its neighbours in a step."""
        kappa = fidelity(self.regimes.p, self.regimes.mu)
        return self.measured_cutoff / (self.measured_cutoff + kappa)

    @property
    def violations(self) -> Array:
        """The nodes whose measured cut-off is on the wrong side of the predicted one.

        It must be at least as large for p < 2, at most as large for p > 2, and equal where
        `exact`. So every node that contradicts the guaranteed half is among these.
        """
        excess = self.measured_cutoff - self.predicted_cutoff
        shortfall = np.where(self.exact, abs(excess), excess if self.regimes.p > 2 else -excess)
        allowed = _report.TOLERANCE * self.predicted_cutoff + _NEGLIGIBLE
        broken: Array = self.applies & ~(shortfall <= allowed)
        return broken

    @property
    def holds(self) -> bool:
        """Whether the misfit is below 1e-8 and there are no `violations`."""
        return self.misfit < _report.TOLERANCE and not self.violations.any()

    @property
    def is_empty(self) -> bool:
        """Whether the proposition gives every node that it covers the same regime.

        It then tells no two nodes apart, and `holds` says nothing about the signal.
        """
        predicted = self.predicted[self.applies]
        return bool(predicted.all() or not predicted.any())

    @property
    def cutoff_spread(self) -> Array:
        """The least, 5 %, median, 95 % and largest cut-off of the covered nodes, over the band.

        A node is low-pass from 1 upwards. The array is empty if no node is covered.
        """
        cutoffs = self.measured_cutoff[self.applies] / self.regimes.band
        return np.quantile(cutoffs, [0, 0.05, 0.5, 0.95, 1]) if len(cutoffs) else cutoffs

    @property
    def switching_scales(self) -> Array:
        """The factor on x and ε at which each node changes its regime: (Λ / s_i)^(1/(p-2)).

        A node is low-pass below it if p < 2, and above it if p > 2. At p = 2 it is infinite.
        """
        if self.regimes.p == 2:
            return np.full(len(self.applies), np.inf)
        with np.errstate(all="ignore"):
            return (self.regimes.band / self.measured_cutoff.clip(0)) ** (1 / (self.regimes.p - 2))

    @property
    def parting_scale(self) -> float | None:
        """The factor on x and ε that makes half of the covered nodes low-pass. None at p = 2."""
        if self.regimes.p == 2 or not self.applies.any():
            return None
        return float(np.median(self.switching_scales[self.applies]))

    @property
    def homophily_correlation(self) -> float | None:
        """Spearman's correlation of the measured cut-off with `homophily`, over the covered nodes.

        It is None without labels, or if either does not vary.
        """
        return self._correlation(self.measured_cutoff)

    @property
    def noise_correlation(self) -> float | None:
        """`homophily_correlation` for Gaussian noise in place of the signal.

        It need not be 0, since cut-offs and homophily may both depend on the degree. For a model,
        `untrained` and `before` are stronger controls.
        """
        return self._correlation(self.noise_cutoff)

    @property
    def verdict(self) -> str:
        """The report in a sentence or two."""
        return " ".join([_report.title(self), *_report.responses(self)[:1]])

    def _correlation(self, cutoff: Array | None) -> float | None:
        if self.homophily is None or cutoff is None:
            return None
        nodes = self.applies & ~np.isnan(self.homophily)
        mantissas, exponents = np.frexp([cutoff[nodes], self.homophily[nodes]])
        both = np.ldexp(mantissas.round(_DIGITS), exponents)
        if (both == both[:, :1]).all(axis=1).any():
            return None
        return float(scipy.stats.spearmanr(*both).statistic)

    def __repr__(self) -> str:
        return (
            f"Verification(p={self.regimes.p:g}, holds={self.holds}, low-pass: "
            f"{self.predicted.sum():,} predicted, {self.measured.sum():,} measured, "
            f"of {len(self.applies):,} nodes)"
        )

    def __str__(self) -> str:
        rows = ("  {:23}{:>19}{:>24}{:>11}".format(*row) for row in _report.table(self))
        notes = (
            fill(note, _LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
            for note in _report.notes(self)
        )
        return "\n".join([_report.title(self), *rows, *notes])

    def _repr_html_(self) -> str:
        return card(_report.title(self), _report.table(self), _report.notes(self))


@ignoring_underflow
def verify_proposition1(
    graph: Graph,
    x: Signal,
    *,
    p: float,
    mu: float,
    eps: float | None = None,
    labels: Any = None,
    n_probes: int = 8,
    rng: Rng = 0,
    step: Callable[[Array, Array], Array] | None = None,
) -> Verification:
    """Check Proposition 1 of Fu, Zhao and Bian (2022) against the real message-passing step.

    The *prediction* reads each node's regime off its gradient norm, as `filter_regimes` explains.
    The *measurement* treats the step as a black box. Random probes v pass through it as extra
    channels of x, too small to change M. At each node the output is regressed on v and L_x v,
    where L_x is built from the gradient matrix, and the ratio of the two coefficients is the
    cut-off. No eigendecomposition is needed, so time and memory grow with the number of edges.

    Only half of the proposition is a theorem. For p < 2 "low-pass" is always right, for p > 2
    "low-high-pass" is, and the other verdict may be wrong.

    The regimes depend on the units of x, and often every node falls in the same one. The report
    says so, and tells which nodes smooth more and which less all the same.

    Parameters
    ----------
    graph, x, p, mu, eps
        As for `message_passing`. The work is done in float64.
    labels : (n,) array, dict or Series, optional
        The class of each node, to correlate the cut-offs with local homophily. A node that is left
        out has no label, nor has None, NaN, "unknown", or in an array -1 unless the classes are ±1.
    n_probes : int
        At least 8.
    rng : int or Generator
        The source of the probes, and of the noise that labels are compared with.
    step : callable, optional
        Another implementation to check. ``step(F, X)`` takes two (n, channels) float64 arrays and
        returns the next F, using the same ε. By default the kernel behind `message_passing` and
        the torch layers.

    Returns
    -------
    Verification

    Examples
    --------
    >>> karate = gsp.datasets.load("karate").graph
    >>> gsp.verify_proposition1(karate, 0.1 * np.sin(np.arange(34)), p=1.5, mu=0.1)
    Verification(p=1.5, holds=True, low-pass: 4 predicted, 22 measured, of 34 nodes)
    >>> check = gsp.verify_proposition1(karate, 10 * np.sin(np.arange(34)), p=1.5, mu=0.1)
    >>> check.is_empty, round(check.parting_scale, 3)
    (True, 0.012)
    """
    x = np.column_stack([as_signal(graph, x)]).astype(np.float64, copy=False)
    regimes = filter_regimes(graph, x, p=p, mu=mu, eps=eps)
    homophily = None if labels is None else _local_homophily(graph, labels)
    p, eps = regimes.p, regimes.eps
    kappa = fidelity(p, mu)
    step = step or partial(iterate, graph, p=p, kappa=kappa, eps=eps, steps=1)

    shape = graph.n_nodes, check_count("n_probes", n_probes, least=_FEWEST_PROBES)
    size = _BYTES_PER_PROBE_ENTRY * graph.n_nodes * shape[1]
    check_memory(size, f"{n_probes:,} probes", "Lower n_probes; the default is enough.")
    rng = np.random.default_rng(rng)
    probes = rng.standard_normal(shape)
    amplitude = _PROBE_SIZE * eps
    state = np.hstack([x, amplitude * probes])
    next_state = np.asarray(step(state, np.zeros_like(state)))
    output = next_state[:, x.shape[1] :] / amplitude

    operator = _laplacian_from_gradient(graph, x, p, eps)
    cutoff, misfit = _fit_responses(probes, operator @ probes, output, kappa)
    frequencies = lanczos(operator, probes[:, 0], _LANCZOS_STEPS).ritz().values

    noise_cutoff = None
    if labels is not None:
        noise_cutoff = filter_regimes(graph, rng.standard_normal(x.shape), p=p, mu=mu).cutoff

    neighbours = neighbour_counts(graph)
    applies = (neighbours > 0) & (graph.adjacency.diagonal() == 0)
    return Verification(
        regimes=regimes,
        measured_cutoff=cutoff,
        applies=applies,
        exact=applies & ((neighbours == 1) | (p == 2)),
        misfit=float(misfit.max(initial=0)),
        largest_frequency=float(frequencies.max(initial=0)),
        homophily=homophily,
        noise_cutoff=noise_cutoff,
        nodes=graph.nodes,
    )


def _local_homophily(graph: Graph, labels: Any) -> Array:
    """The share of each node's labelled neighbours that have its class. NaN if there is none."""
    rows, given = labelled_rows(graph, labels)
    number_of = {label: number for number, label in enumerate(set(given))}
    if any(isinstance(label, numbers.Real) and label % 1 for label in number_of):
        raise ValueError("labels must be classes, but some are fractions. Sort them into bins.")
    classes = np.full(graph.n_nodes, -1)
    classes[rows] = [number_of[label] for label in given]
    tail, head = graph.adjacency.nonzero()
    counted = (tail != head) & (classes[tail] >= 0) & (classes[head] >= 0)
    neighbours = np.bincount(tail, counted, graph.n_nodes)
    alike = np.bincount(tail, counted & (classes[tail] == classes[head]), graph.n_nodes)
    return alike / np.where(neighbours > 0, neighbours, np.nan)


def _laplacian_from_gradient(graph: Graph, x: Array, p: float, eps: float) -> sp.csr_array:
    """Kᵀ diag(‖Kx‖^(p-2)) K by SciPy alone, so that it shares no kernel with the step."""
    gradient = incidence(graph, "symmetric", p)
    unit = unit_of(x)
    squares = np.zeros(gradient.shape[0])
    for channel in x.T:
        squares += (gradient @ (channel / unit)) ** 2
    diffusivity = np.hypot(unit * np.sqrt(squares), eps) ** (p - 2)
    return sp.csr_array(gradient.T @ sp.diags_array(diffusivity) @ gradient)


def _fit_responses(v: Array, lv: Array, out: Array, kappa: float) -> tuple[Array, Array]:
    """Fit out = (a - b L) v in each row. Return the cut-offs a/b and the relative misfits."""

    def along(rows: Array) -> Array:
        return np.vecdot(rows, v) / np.vecdot(v, v)

    # Split L v into a multiple of v and a part across it, which only the neighbours contribute.
    mean = along(lv)
    across = lv - mean[:, None] * v
    across -= along(across)[:, None] * v  # twice, since a tiny part keeps rounding errors
    across_size = _norms(across)
    has_slope = (across_size > _ROUNDING * _norms(lv)) & out.any(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = -np.vecdot(out, across / across_size[:, None]) / across_size
        cutoff = mean + np.where(has_slope, along(out) / slope, 0)
        # Judging the fit against κ as well catches a step that is right but for its μ.
        denominator = (cutoff + kappa)[:, None]
        passed = cutoff[:, None] * v / denominator
        removed = lv / denominator
    size = _norms(out) + _CANCELLATION * _norms(passed)
    return cutoff, _norms(out - (passed - removed)) / np.maximum(size, _NEGLIGIBLE)


def _norms(rows: Array) -> Array:
    return np.hypot.reduce(rows, axis=1)
