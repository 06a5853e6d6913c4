"""A bank as a frame: how much of each frequency it keeps, and the responses that undo it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from gsp._util.checks import check_number, ignoring_underflow
from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator, form_of
from gsp.filters._responses import Named, cutoffs_of, jumps_of
from gsp.filters._series import SAMPLES, sample_points
from gsp.graphs import Graph
from gsp.spectral import Response, gains, largest_eigenvalue

_MISSED = 1e-12  # of the largest Σ g²: with less, the inverse would magnify errors a millionfold
_HEADROOM = 0.1  # of the range of Σ g²: with none, its complement would have a kink at the peak
_TIGHT = 1e-12  # a relative range of Σ g² that is only rounding
_ZOOMS, _ZOOM_SAMPLES = 2, 500  # they place an extreme to 1e-8, where a smooth Σ g² is flat


@ignoring_underflow
def frame_bounds(
    graph: Graph | Operator, bank: Iterable[Response], *, normalization: Normalization = "symmetric"
) -> tuple[float, float]:
    """Return A and B with A ‖x‖² ≤ ‖apply_bank(x)‖² ≤ B ‖x‖² for every signal.

    They are the extremes of Σ g(λ)² over [0, `spectral_bound`]. The frame is tight if A = B, and
    can be inverted if A > 0.

    Parameters
    ----------
    graph : Graph or Operator
    bank : sequence of callable
    normalization : {"symmetric", "none", "random_walk"}

    Examples
    --------
    >>> bank = gsp.filters.mexican_hat(4, bound=2)
    >>> np.array(gsp.filters.frame_bounds(gsp.graphs.path(8), bank))
    array([0.1094, 0.2476])
    """
    bank = check_bank(bank)
    frame = Frame.of(bank, largest_eigenvalue(graph, form_of(graph, normalization)).upper)
    return frame.lower, frame.upper


@ignoring_underflow
def tight_frame(
    bank: Iterable[Response], *, bound: float, energy: float | None = None
) -> tuple[Response, ...]:
    """Complete a bank to a tight frame, by adding the response √(energy - Σ g²).

    The bands of any signal x then have the squared norm energy · ‖x‖² in all, and no frequency is
    missed. A bank that already has that energy everywhere comes back as it is.

    Parameters
    ----------
    bank : sequence of callable
    bound : float
        The end of the spectrum: ``gsp.spectral_bound(graph)``.
    energy : float, optional
        Both frame bounds of the result: at least the greatest Σ g². By default that, plus a tenth
        of the range of Σ g². The new response is then smooth, and so cheap to apply.

    Examples
    --------
    >>> bank = gsp.filters.tight_frame(gsp.filters.mexican_hat(4, bound=2), bound=2, energy=1)
    >>> len(bank), sum(g([0, 0.7, 2]) ** 2 for g in bank)
    (5, array([1., 1., 1.]))
    """
    bank = tuple(check_bank(bank))
    bound = check_number("bound", bound, above=0)
    frame = Frame.of(bank, bound)
    if energy is None:
        energy = frame.upper + _HEADROOM * (frame.upper - frame.lower)
    energy = check_number("energy", energy, above=0)
    if energy < (1 - _TIGHT) * frame.upper:
        raise ValueError(
            f"energy must be at least the bank's greatest Σ g², {frame.upper:.12g}; got {energy}."
        )
    if frame.lower >= (1 - _TIGHT) * energy:
        return bank
    return (*bank, complement(bank, bound, energy))


def complement(bank: Sequence[Response], bound: float, energy: float) -> Response:
    """The response that `tight_frame` adds. Pickles call this."""
    return Named(
        "complement",
        partial(_remainder, bank, energy),
        jumps=sum(map(jumps_of, bank), ()),
        bound=bound,
        cutoffs=sum(map(cutoffs_of, bank), ()),
        recipe=(complement, (bank, bound, energy)),
    )


def _remainder(bank: Sequence[Response], energy: float, values: Array) -> Array:
    return np.sqrt(np.maximum(energy - _energy(bank, values), 0))


def check_bank(bank: Iterable[Response]) -> Sequence[Response]:
    """Return one or more responses."""
    if not isinstance(bank, Iterable):
        raise TypeError(f"bank must be a sequence of responses, got {bank!r}. Put one in a list.")
    if not (responses := tuple(bank)):
        raise ValueError("bank must hold at least one response.")
    return responses


@dataclass(frozen=True)
class Frame:
    """A bank, with the extremes of its Σ g² over the spectrum."""

    bank: Sequence[Response]
    lower: float
    upper: float
    weakest: float  # the λ at which Σ g² is lowest

    @classmethod
    def of(cls, bank: Sequence[Response], bound: float) -> Self:
        """Sample Σ g² on [0, bound], and again around its extremes."""
        edges = sorted(jump for g in bank for jump in jumps_of(g) if jump < bound)
        between = [(low + high) / 2 for low, high in pairwise(edges)]
        values = np.sort(np.r_[sample_points(bound, SAMPLES), edges, between])
        energy = _energy(bank, values)
        weakest, lower = _extreme(np.argmin, bank, values, energy)
        _, upper = _extreme(np.argmax, bank, values, energy)
        return cls(bank, lower, upper, weakest)

    @property
    def condition(self) -> float:
        """How much the inverse can magnify a relative error. Infinite if there is no inverse."""
        return math.sqrt(self.upper / self.lower) if self.lower > _MISSED * self.upper else math.inf

    @property
    def margin(self) -> float:
        """Relative errors of margin · ε in all bands, or all duals, move x by at most ε ‖x‖ / 2."""
        return 1 / (2 * math.sqrt(len(self.bank)) * self.condition)

    def duals(self) -> list[Response]:
        """The responses g / Σ g²."""
        if self.condition == math.inf:
            raise ValueError(
                f"bank cannot be inverted: it misses the frequencies near λ = {self.weakest:.4g}. "
                "Add a response there, or build it with bound=gsp.spectral_bound(graph)."
            )
        jumps = tuple(jump for g in self.bank for jump in jumps_of(g))
        cutoffs = tuple(cutoff for g in self.bank for cutoff in cutoffs_of(g))
        return [
            Named(f"dual of {g!r}", partial(self._dual, g), jumps, cutoffs=cutoffs)
            for g in self.bank
        ]

    def _dual(self, response: Response, values: Array) -> Array:
        return gains(response, values) / _energy(self.bank, values)


def _extreme(
    pick: Callable[[Array], np.intp], bank: Sequence[Response], values: Array, energy: Array
) -> tuple[float, float]:
    """Where Σ g² is lowest or highest, and its value there, by zooming in on the best sample."""
    best = int(pick(energy))
    for _ in range(_ZOOMS):
        before = values[max(best - 1, 0)]
        after = values[min(best + 1, len(values) - 1)]
        values = np.sort(np.r_[np.linspace(before, after, _ZOOM_SAMPLES), values[best]])
        energy = _energy(bank, values)
        best = int(pick(energy))
    return float(values[best]), float(energy[best])


def _energy(bank: Sequence[Response], values: Array) -> Array:
    return sum((gains(response, values) ** 2 for response in bank), np.zeros(values.shape))
